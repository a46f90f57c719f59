//! `--recursive`: the files under a folder.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::standard_streams;

/// Puts the files of each folder in its place, by their names. Links to folders within it are not followed.
///
/// The run's own output is left out: the folder `split` unless it is named itself, and a file that standard output
/// goes to.
pub(super) fn expand(paths: Vec<PathBuf>, split: Option<&Path>) -> Vec<PathBuf> {
    let (split, mut files) = (split.and_then(|folder| folder.canonicalize().ok()), Vec::new());
    let is_split = |entry: &DirEntry| {
        split.is_some() && entry.depth() > 0 && entry.file_type().is_dir() && entry.path().canonicalize().ok() == split
    };
    // A link that leads nowhere stays, to be reported.
    let is_wanted =
        |path: &Path| path.metadata().map_or(true, |file| file.is_file()) && !standard_streams::is_stdout(path);
    for path in paths {
        if crate::input::is_stdin(&path) || !path.is_dir() {
            files.push(path);
            continue;
        }
        for entry in WalkDir::new(&path).sort_by_file_name().into_iter().filter_entry(|entry| !is_split(entry)) {
            files.extend(match entry {
                Ok(entry) => Some(entry.into_path()).filter(|path| is_wanted(path)),
                // Reading it will fail too, and is reported in its turn.
                Err(error) => Some(error.path().unwrap_or(&path).into()),
            });
        }
    }
    files
}
