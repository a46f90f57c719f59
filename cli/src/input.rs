//! A file named on the command line, where `-` is standard input, and one that ends in `.gz` is decompressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::GzDecoder;
use xsieve::MessageError;
use xsieve::files::{LineChunk, LineReader, has_line_messages, is_gzip, read_message, read_message_file};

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
        return Ok(Box::new(io::stdin()));
    }
    let file = File::open(path)?;
    Ok(if is_gzip(path) {
        Box::new(Members(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, file)))))
    } else {
        Box::new(file)
    })
}

/// The members of a gzip file. Unlike flate2's own reader it passes the zeros that pad a file to whole blocks.
struct Members(Option<GzDecoder<BufReader<File>>>);

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.buffer().is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Reads all of it as one message.
pub(crate) fn read<'a>(
    path: &Path,
    max_bytes: usize,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Result<&'a [u8], MessageError>> {
    if is_stream(path) {
        read_message(open(path)?, max_bytes, buffer)
    } else {
        read_message_file(path, max_bytes, buffer)
    }
}

/// Visits the file's one message, or each line with its number, until `visit` returns false. Returns whether none did.
pub(crate) fn each_message(
    path: &Path,
    are_all_lines: bool,
    max_bytes: usize,
    mut visit: impl FnMut(Option<u64>, Result<&[u8], MessageError>) -> bool,
) -> io::Result<bool> {
    if !are_all_lines && !has_line_messages(path) {
        return Ok(visit(None, read(path, max_bytes, &mut Vec::new())?));
    }
    let (mut reader, mut chunk) = (LineReader::new(open(path)?, max_bytes), LineChunk::default());
    while reader.read(&mut chunk, CHUNK_BYTES)? {
        if !chunk.lines().all(|line| visit(Some(line.number), line.message)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Its length, unless it is a stream.
pub(crate) fn size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && !is_stream(path)).map(|metadata| metadata.len())
}

fn is_stream(path: &Path) -> bool {
    is_stdin(path) || is_gzip(path)
}
