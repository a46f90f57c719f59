//! A file named on the command line, where `-` is standard input. One that is compressed is decompressed.

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use xsieve::files::{self, Compression, Line, LineChunk, LineReader, read_message, read_message_file};
use xsieve::{Engine, MessageError, Stream, StreamChunk};

use crate::compressed::decompressed;
use crate::{Failure, standard_streams, tell};

pub(crate) type Reader = Box<dyn Read + Send>;

const CHUNK_BYTES: usize = 64 << 10;

const HOW_TO_END: &str = if cfg!(windows) {
    "reading standard input; end it with Ctrl-Z and Enter"
} else {
    "reading standard input; end it with Ctrl-D"
};

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Refuses to read standard input twice, and tells a user at a terminal that it is being read.
pub(crate) fn claim_stdin<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<(), Failure> {
    match paths.filter(|path| is_stdin(path)).count() {
        2.. => return Err("standard input can be read only once; name a file".into()),
        1 if io::stdin().is_terminal() => tell(HOW_TO_END),
        _ => {}
    }
    Ok(())
}

pub(crate) fn open(path: &Path) -> io::Result<Reader> {
    if is_stdin(path) {
        standard_streams::check_stdin()?;
        return decompressed(Box::new(io::stdin()));
    }
    decompressed(Box::new(File::open(path)?))
}

/// Reads all of it as one message.
pub(crate) fn read<'a>(
    path: &Path,
    max_bytes: usize,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Result<&'a [u8], MessageError>> {
    if is_stream(path) {
        return read_message(open(path)?, max_bytes, buffer);
    }
    match read_message_file(path, max_bytes, buffer)?.map(Compression::of) {
        Ok(Some(_)) => read_message(decompressed(Box::new(Cursor::new(std::mem::take(buffer))))?, max_bytes, buffer),
        plain => Ok(plain.map(|_| &buffer[..])),
    }
}

/// Its length, unless it is a stream.
pub(crate) fn size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && !is_stream(path)).map(|metadata| metadata.len())
}

fn is_stream(path: &Path) -> bool {
    is_stdin(path) || files::is_named_compressed(path)
}

/// How an input holds more than one message.
#[derive(Args, Clone, Copy)]
pub(crate) struct Framing {
    /// Take each non-blank line as a message, as is always done for .jsonl and .ndjson files
    #[arg(short, long, conflicts_with = "no_message")]
    lines: bool,

    /// Take JSON values or XML documents that follow one another, on any number of lines
    #[arg(long, conflicts_with_all = ["lines", "no_message"])]
    stream: bool,
}

impl Framing {
    pub(crate) fn of_lines(lines: bool) -> Self {
        Self { lines, stream: false }
    }

    pub(crate) fn is_given(self) -> bool {
        self.lines || self.stream
    }

    pub(crate) fn has_several(self, path: &Path) -> bool {
        self.is_given() || files::has_line_messages(path)
    }

    /// What the number of a message counts.
    pub(crate) fn unit(self) -> &'static str {
        if self.stream { "document" } else { "line" }
    }

    /// For an input that has several messages.
    pub(crate) fn open(self, path: &Path, engine: &Engine) -> io::Result<Messages> {
        Ok(match self.stream {
            true => Messages::Stream(open(path)?, Box::new(engine.stream())),
            false => Messages::Lines(Box::new(LineReader::new(open(path)?, engine.options().max_message_bytes))),
        })
    }

    /// Visits the file's one message, or each with its number, until `visit` returns false. Returns whether none did.
    pub(crate) fn each_message(
        self,
        path: &Path,
        engine: &Engine,
        mut visit: impl FnMut(Option<u64>, Result<&[u8], MessageError>) -> bool,
    ) -> io::Result<bool> {
        if !self.has_several(path) {
            return Ok(visit(None, read(path, engine.options().max_message_bytes, &mut Vec::new())?));
        }
        let (mut messages, mut chunk, mut goes_on) = (self.open(path, engine)?, Chunk::default(), true);
        while goes_on && messages.read(&mut chunk, CHUNK_BYTES)? {
            chunk.for_each(|line| goes_on = goes_on && visit(Some(line.number), line.message));
        }
        Ok(goes_on)
    }
}

pub(crate) enum Messages {
    Lines(Box<LineReader<Reader>>),
    Stream(Reader, Box<Stream>),
}

/// Some of an input's messages. A run fills only one of the two.
#[derive(Default)]
pub(crate) struct Chunk {
    lines: LineChunk,
    documents: StreamChunk,
}

impl Messages {
    /// Returns false at the end.
    pub(crate) fn read(&mut self, chunk: &mut Chunk, wanted_bytes: usize) -> io::Result<bool> {
        match self {
            Self::Lines(reader) => reader.read(&mut chunk.lines, wanted_bytes),
            Self::Stream(reader, stream) => stream.read(reader, &mut chunk.documents, wanted_bytes),
        }
    }
}

impl Chunk {
    #[inline(always)]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Line)) {
        let (mut lines, mut documents) = (self.lines.lines(), self.documents.messages());
        while let Some(message) = lines.next().or_else(|| documents.next()) {
            visit(message);
        }
    }

    pub(crate) fn byte_count(&self) -> usize {
        self.lines.byte_count() + self.documents.byte_count()
    }
}
