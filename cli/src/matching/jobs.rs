//! Cuts the inputs into numbered jobs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xsieve::files::{LineChunk, LineReader, has_line_messages};

use crate::input::{self, Reader};

pub(super) struct Job {
    /// Its place in the output, from 0.
    pub(super) turn: u64,
    pub(super) path: Arc<Path>,
    pub(super) work: Work,
}

pub(super) enum Work {
    /// The file is one message. The worker reads it, so that files are read side by side.
    File,
    /// The worker's chunk has been filled.
    Lines,
    Unreadable(io::Error),
}

pub(super) struct Jobs {
    paths: std::vec::IntoIter<PathBuf>,
    are_all_lines: bool,
    max_message_bytes: usize,
    open: Option<(Arc<Path>, LineReader<Reader>)>,
    drawn: u64,
}

impl Jobs {
    pub(super) fn new(paths: Vec<PathBuf>, are_all_lines: bool, max_message_bytes: usize) -> Self {
        Self { paths: paths.into_iter(), are_all_lines, max_message_bytes, open: None, drawn: 0 }
    }

    /// How many there can be.
    pub(super) fn most(&self) -> usize {
        if self.paths.as_slice().iter().any(|path| self.is_lines(path)) { usize::MAX } else { self.paths.len() }
    }

    pub(super) fn draw(&mut self, chunk: &mut LineChunk, wanted_bytes: usize) -> Option<Job> {
        let (path, work) = self.next_work(chunk, wanted_bytes)?;
        self.drawn += 1;
        Some(Job { turn: self.drawn - 1, path, work })
    }

    fn next_work(&mut self, chunk: &mut LineChunk, wanted_bytes: usize) -> Option<(Arc<Path>, Work)> {
        loop {
            if let Some((path, mut reader)) = self.open.take() {
                match reader.read(chunk, wanted_bytes) {
                    Ok(true) => return Some((Arc::clone(&self.open.insert((path, reader)).0), Work::Lines)),
                    Ok(false) => {}
                    Err(error) => return Some((path, Work::Unreadable(error))),
                }
            }
            let path = Arc::from(self.paths.next()?);
            if !self.is_lines(&path) {
                return Some((path, Work::File));
            }
            match input::open(&path) {
                Ok(reader) => self.open = Some((path, LineReader::new(reader, self.max_message_bytes))),
                Err(error) => return Some((path, Work::Unreadable(error))),
            }
        }
    }

    fn is_lines(&self, path: &Path) -> bool {
        self.are_all_lines || has_line_messages(path)
    }
}
