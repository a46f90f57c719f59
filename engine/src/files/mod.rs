//! Reads subscriptions and messages from files and pipes, by the rules of the `xsieve` command.

mod costs;
mod labels;
mod lines;
mod subscriptions;
mod summaries;
#[cfg(test)]
mod tests;
mod writing;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use labels::Labels;
pub use lines::{Line, LineChunk, LineReader};
pub(crate) use subscriptions::read_entries;
pub use subscriptions::{BadLine, FileError, load_subscriptions, read_subscriptions};
pub use summaries::{load_summary, write_summary};
pub use writing::write_subscriptions;

use crate::MessageError;
use crate::document::Span;
pub use crate::parse::Compression;

/// Whether the file's name says that each line is a message: it ends in `.jsonl` or `.ndjson`, perhaps before the
/// ending of a compressed file.
pub fn has_line_messages(path: &Path) -> bool {
    let name = if is_named_compressed(path) { path.file_stem().map_or(path, Path::new) } else { path };
    has_ending(name, "jsonl") || has_ending(name, "ndjson")
}

/// Whether the file's name says that it is compressed: it ends in `.gz`, `.zst`, `.bz2` or `.xz`.
pub fn is_named_compressed(path: &Path) -> bool {
    ["gz", "zst", "zstd", "bz2", "xz"].iter().any(|ending| has_ending(path, ending))
}

fn has_ending(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(wanted))
}

/// Reads all of `reader` into `buffer` as one message, or refuses it as soon as it is longer than `max_bytes`.
///
/// # Errors
/// The outer one if reading fails.
pub fn read_message(
    reader: impl Read,
    max_bytes: usize,
    buffer: &mut Vec<u8>,
) -> io::Result<Result<&[u8], MessageError>> {
    let max_bytes = max_bytes.min(Span::MAX_TEXT);
    recycle(buffer);
    reader.take(max_bytes as u64 + 1).read_to_end(buffer)?;
    Ok(if buffer.len() > max_bytes { Err(MessageError::too_long(max_bytes)) } else { Ok(buffer) })
}

/// As [`read_message`], but a file that is too long is refused by its size, unread.
///
/// # Errors
/// The outer one if opening or reading fails.
pub fn read_message_file<'a>(
    path: &Path,
    max_bytes: usize,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Result<&'a [u8], MessageError>> {
    let (file, max_bytes) = (File::open(path)?, max_bytes.min(Span::MAX_TEXT));
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > max_bytes as u64 {
        recycle(buffer);
        return Ok(Err(MessageError::too_long(max_bytes)));
    }
    read_message(file, max_bytes, buffer)
}

/// Empties a buffer, and gives back its room if the last message used little of it.
pub(crate) fn recycle(buffer: &mut Vec<u8>) {
    if is_oversized(buffer) {
        *buffer = Vec::new();
    }
    buffer.clear();
}

#[inline]
pub(crate) fn is_oversized(buffer: &Vec<u8>) -> bool {
    buffer.capacity() > 4 * buffer.len().max(1 << 20)
}
