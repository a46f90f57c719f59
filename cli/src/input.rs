//! A file named on the command line, where `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use xsieve::MessageError;
use xsieve::files::{read_message, read_message_file};

pub(crate) type Reader = Box<dyn Read + Send>;

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(crate) fn open(path: &Path) -> io::Result<Reader> {
    Ok(if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// Reads all of it as one message.
pub(crate) fn read<'a>(
    path: &Path,
    max_bytes: usize,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Result<&'a [u8], MessageError>> {
    if is_stdin(path) {
        read_message(io::stdin(), max_bytes, buffer)
    } else {
        read_message_file(path, max_bytes, buffer)
    }
}

/// Its length, unless it is a stream.
pub(crate) fn size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && !is_stdin(path)).map(|metadata| metadata.len())
}
