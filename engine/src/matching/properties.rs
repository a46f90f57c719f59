//! Checks the names and values that are passed beside a message.

use crate::scan::MessageError;

/// What a property counts for beyond its text, so that the limit on bytes bounds their number too.
const PROPERTY_BYTES: usize = 8;
/// A longer list's memory is not kept for the next message.
const MOST_KEPT: usize = 32 << 10;

pub(super) type Properties<'a> = Vec<(&'a str, &'a str)>;

/// Appends `given` to `list`. They and the message share `limit`.
#[inline]
pub(super) fn check<'a>(
    list: &mut Properties<'a>,
    given: impl Iterator<Item = (&'a str, &'a str)>,
    message_len: usize,
    limit: usize,
) -> Result<(), MessageError> {
    let mut room = limit.saturating_sub(message_len);
    for (name, value) in given {
        room = room
            .checked_sub(name.len().saturating_add(value.len() + PROPERTY_BYTES))
            .ok_or_else(|| MessageError::too_long(limit))?;
        list.push((name, value));
    }
    Ok(())
}

/// The list's memory, free of what it borrowed. Collecting a vector into one of the same layout reuses its block.
#[inline]
pub(super) fn emptied(mut list: Properties) -> Properties<'static> {
    if list.capacity() > MOST_KEPT {
        return Vec::new();
    }
    list.clear();
    list.into_iter().map(|_| ("", "")).collect()
}
