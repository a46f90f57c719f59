//! Reads subscriptions and messages from files and pipes, by the rules of the `xsieve` command.

mod labels;
mod lines;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::io::{self, Read};
use std::path::Path;

pub use labels::Labels;
pub use lines::{Line, LineChunk, LineReader};
pub use subscriptions::{BadLine, LoadError, load_subscriptions};

use crate::MessageError;
use crate::tape::Span;

/// Whether the file's name says that each line is a message: it ends in `.jsonl` or `.ndjson`.
pub fn has_line_messages(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl") || ending.eq_ignore_ascii_case("ndjson"))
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
    buffer.clear();
    reader.take(max_bytes as u64 + 1).read_to_end(buffer)?;
    Ok(if buffer.len() > max_bytes { Err(MessageError::too_long(max_bytes)) } else { Ok(buffer) })
}
