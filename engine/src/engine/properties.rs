//! Checks the names and values that are passed beside a message.

use crate::parse::MessageError;
use crate::support::words;

/// What a property counts for beyond its text, so that the limit on bytes bounds their number too.
const PROPERTY_BYTES: usize = 8;
/// A longer list's memory is not kept for the next message.
const MOST_KEPT: usize = 32 << 10;
const LONGEST_SHOWN_NAME: usize = 80;

pub(crate) type Properties<'a> = Vec<(&'a str, &'a str)>;

/// Appends `given` to `list`. They and the message share `limit`.
#[inline]
pub(crate) fn check<'a>(
    list: &mut Properties<'a>,
    given: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    message_len: usize,
    limit: usize,
) -> Result<(), MessageError> {
    let mut room = limit.saturating_sub(message_len);
    for (name, value) in given {
        room =
            room.checked_sub(name.len().saturating_add(value.len() + PROPERTY_BYTES)).ok_or_else(|| too_long(limit))?;
        let name = text(name).map_err(|error| not_utf8("name", name, name[error.valid_up_to()]))?;
        let refusal = |error: std::str::Utf8Error| not_utf8("value", name.as_bytes(), value[error.valid_up_to()]);
        list.push((name, text(value).map_err(refusal)?));
    }
    Ok(())
}

/// Properties are short, and the general check takes longer to start than this one to finish.
#[inline(always)]
fn text(bytes: &[u8]) -> Result<&str, std::str::Utf8Error> {
    // SAFETY: ASCII is UTF-8.
    if words::is_ascii(bytes) { Ok(unsafe { str::from_utf8_unchecked(bytes) }) } else { str::from_utf8(bytes) }
}

/// The list's memory, free of what it borrowed. Collecting a vector into one of the same layout reuses its block.
#[inline]
pub(crate) fn emptied(mut list: Properties) -> Properties<'static> {
    if list.capacity() > MOST_KEPT {
        return Vec::new();
    }
    list.clear();
    list.into_iter().map(|_| ("", "")).collect()
}

#[cold]
fn too_long(limit: usize) -> MessageError {
    let cause =
        format!("the message and its properties are longer than the limit of {limit} bytes (max_message_bytes)");
    MessageError::at_start(cause)
}

#[cold]
fn not_utf8(part: &str, name: &[u8], byte: u8) -> MessageError {
    let name = String::from_utf8_lossy(&name[..name.len().min(LONGEST_SHOWN_NAME)]);
    MessageError::at_start(format!("the byte 0x{byte:02X} in the {part} of the property {name:?} is not valid UTF-8"))
}
