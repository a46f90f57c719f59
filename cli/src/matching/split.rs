//! `--split`: a file for each label, or for each id that has none.
//!
//! There may be more of them than a process can keep open. So messages are gathered in memory, and each file is opened
//! only to append what it has got.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use xsieve::Engine;
use xsieve::files::Labels;

use super::report::Findings;
use crate::Failure;
use crate::standard_streams::file_id;

const MOST_GATHERED_BYTES: usize = 32 << 20;
/// A slow input has its messages appended as they come, as long as that takes no more than this part of the time.
const TIME_PART: u32 = 10;
/// File systems allow 255 bytes.
const LONGEST_NAME: usize = 200;

pub(super) struct Split {
    folder: PathBuf,
    labels: Labels,
    gathered: HashMap<u32, Vec<u8>>,
    bytes: usize,
    next_due: Instant,
}

impl Split {
    /// Refuses an input that it would append to, since reading that would never end.
    pub(super) fn new(folder: &Path, labels: Labels, engine: &Engine, inputs: &[PathBuf]) -> Result<Self, Failure> {
        let listed = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
        let listed = listed.map_err(|error| format!("cannot make the folder {}: {error}", folder.display()))?;
        let within: HashMap<_, _> =
            listed.flatten().filter_map(|file| Some((file_id(&file.path())?, file.file_name()))).collect();
        let inputs = inputs.iter().take_while(|_| !within.is_empty());
        let read: HashMap<_, _> = inputs.filter_map(|input| Some((within.get(&file_id(input)?)?, input))).collect();
        let is_read = |id| read.get(&OsString::from(file_name(&labels, id)));
        if !read.is_empty()
            && let Some(input) = engine.subscriptions().iter().find_map(|(id, _)| is_read(id))
        {
            return Err(format!("{} is an input, and --split would append to it", input.display()).into());
        }
        Ok(Self { folder: folder.into(), labels, gathered: HashMap::new(), bytes: 0, next_due: Instant::now() })
    }

    pub(super) fn take(&mut self, findings: &Findings) -> io::Result<()> {
        let mut starts = [0; 2];
        for &ends in &findings.ends {
            let message = &findings.text[starts[0]..ends[0]];
            for &id in &findings.ids[starts[1]..ends[1]] {
                self.gathered.entry(id).or_default().extend_from_slice(message);
                self.bytes += message.len();
                if self.bytes > MOST_GATHERED_BYTES {
                    self.append()?;
                }
            }
            starts = ends;
        }
        Ok(())
    }

    pub(super) fn append_if_due(&mut self) -> io::Result<()> {
        if Instant::now() < self.next_due { Ok(()) } else { self.append() }
    }

    pub(super) fn append(&mut self) -> io::Result<()> {
        let start = Instant::now();
        for (id, messages) in self.gathered.drain() {
            let path = self.folder.join(file_name(&self.labels, id));
            if path.is_symlink() {
                return Err(io::Error::other(format!(
                    "{} is a link, which may lead out of the folder",
                    path.display()
                )));
            }
            let appended =
                File::options().append(true).create(true).open(&path).and_then(|mut file| file.write_all(&messages));
            appended.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        }
        (self.bytes, self.next_due) = (0, start + start.elapsed() * TIME_PART);
        Ok(())
    }
}

/// Any character that could lead out of the folder, hide the file or trouble a shell is written as in a URL.
fn file_name(labels: &Labels, id: u32) -> String {
    let Some(label) = labels.get(id) else { return id.to_string() };
    let mut name = String::new();
    for (at, character) in label.char_indices() {
        if character.is_alphanumeric() || character == '_' || at > 0 && "-. ".contains(character) {
            name.push(character);
        } else {
            character.to_string().bytes().for_each(|byte| _ = write!(name, "%{byte:02X}"));
        }
    }
    if name.len() > LONGEST_NAME {
        name.truncate(name.floor_char_boundary(LONGEST_NAME));
        _ = write!(name, "~{:08x}", crc32fast::hash(label.as_bytes()));
    }
    name
}
