//! Cuts the inputs into numbered jobs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use xsieve::{Engine, RecordChunk, Records};

use super::cutting::Cutting;
use crate::input::{self, Chunk, Framing, Messages, Reader};

pub(super) struct Job {
    /// Its place in the output, from 0.
    pub(super) turn: u64,
    pub(super) source: Arc<Source>,
    pub(super) work: Work,
}

/// An input, which several jobs may share.
pub(super) struct Source {
    pub(super) path: PathBuf,
    pub(super) is_last: bool,
    /// A fault has ended it, and the answers of its later jobs are void.
    pub(super) has_failed: AtomicBool,
}

pub(super) enum Work {
    /// The file is one message. The worker reads it, so that files are read side by side.
    File,
    /// The worker's chunk of lines or documents has been filled.
    Messages,
    /// The worker's chunk of records has been filled.
    Records,
    /// The document has ended without a record, and this is the hint.
    NoRecord(String),
    Unreadable(io::Error),
}

#[derive(Default)]
pub(super) struct Chunks {
    pub(super) messages: Chunk,
    pub(super) records: RecordChunk,
}

enum Open {
    Messages(Messages),
    Records(Reader, Box<Records>),
}

pub(super) struct Jobs {
    paths: std::vec::IntoIter<PathBuf>,
    framing: Framing,
    engine: Engine,
    open: Option<(Arc<Source>, Open)>,
    drawn: u64,
}

impl Jobs {
    pub(super) fn new(paths: Vec<PathBuf>, framing: Framing, engine: &Engine) -> Self {
        Self { paths: paths.into_iter(), framing, engine: engine.clone(), open: None, drawn: 0 }
    }

    /// How many there can be.
    pub(super) fn most(&self, cutting: &Cutting) -> usize {
        let has_stream =
            cutting.has_records() || self.paths.as_slice().iter().any(|path| self.framing.has_several(path));
        if has_stream { usize::MAX } else { self.paths.len() }
    }

    pub(super) fn draw(&mut self, cutting: &Cutting, chunks: &mut Chunks, wanted_bytes: usize) -> Option<Job> {
        let (source, work) = self.next_work(cutting, chunks, wanted_bytes)?;
        self.drawn += 1;
        Some(Job { turn: self.drawn - 1, source, work })
    }

    fn next_work(&mut self, cutting: &Cutting, chunks: &mut Chunks, wanted: usize) -> Option<(Arc<Source>, Work)> {
        loop {
            if let Some((source, mut stream)) = self.open.take().filter(|open| !open.0.has_failed.load(Relaxed)) {
                match stream.read(chunks, wanted).unwrap_or_else(|error| Some(Work::Unreadable(error))) {
                    Some(work @ (Work::Messages | Work::Records)) => {
                        return Some((Arc::clone(&self.open.insert((source, stream)).0), work));
                    }
                    Some(last_work) => return Some((source, last_work)),
                    None => {}
                }
            }
            let (path, is_last) = (self.paths.next()?, self.paths.len() == 0);
            let source = Arc::new(Source { path, is_last, has_failed: AtomicBool::new(false) });
            let opened = if self.framing.has_several(&source.path) {
                self.framing.open(&source.path, &self.engine).map(Open::Messages)
            } else if let Some(records) = cutting.records() {
                input::open(&source.path).map(|reader| Open::Records(reader, Box::new(records)))
            } else {
                return Some((source, Work::File));
            };
            match opened {
                Ok(open) => self.open = Some((source, open)),
                Err(error) => return Some((source, Work::Unreadable(error))),
            }
        }
    }
}

impl Open {
    fn read(&mut self, chunks: &mut Chunks, wanted_bytes: usize) -> io::Result<Option<Work>> {
        Ok(match self {
            Self::Messages(reader) => reader.read(&mut chunks.messages, wanted_bytes)?.then_some(Work::Messages),
            Self::Records(reader, records) => match records.read(reader, &mut chunks.records, wanted_bytes)? {
                true => Some(Work::Records),
                false => records.hint().map(Work::NoRecord),
            },
        })
    }
}
