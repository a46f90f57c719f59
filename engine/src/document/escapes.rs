//! The escapes of JSON strings: what each one means, and a string with all of them resolved.

use std::ops::Range;

use bumpalo::Bump;

use super::search::{CHUNK, first_stop};

/// For the byte after a backslash, the byte that the two stand for, or 0.
static SHORT_ESCAPES: [u8; 256] = {
    let (written, meant) = (b"\"\\/bfnrt", b"\"\\/\x08\x0C\n\r\t");
    let (mut table, mut index) = ([0; 256], 0);
    while index < written.len() {
        table[written[index] as usize] = meant[index];
        index += 1;
    }
    table
};

/// The meaning and the length of the escape that `text` starts with. Half a surrogate pair, as is left where a
/// sender has cut a string short, means U+FFFD.
#[inline(always)]
pub(crate) fn json_escape(text: &[u8]) -> Option<(char, usize)> {
    match SHORT_ESCAPES[usize::from(*text.get(1)?)] {
        0 => unicode_escape(text),
        byte => Some((byte.into(), 2)),
    }
}

fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let first = code_unit(text)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, 6));
    }
    let pair = code_unit(&text[6..]).and_then(|second| char::decode_utf16([first, second]).next()?.ok());
    Some(pair.map_or((char::REPLACEMENT_CHARACTER, 6), |character| (character, 12)))
}

/// The number in the `\uXXXX` that `text` starts with.
fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.get(..6)?.strip_prefix(b"\\u")?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)? as u16))
}

/// Resolves the escapes in the checked string that stands at `string` in `message`.
///
/// Whole chunks are copied, and the next write covers whatever came after an escape. That is why it takes the whole
/// message: a chunk may reach past the string.
pub(crate) fn unescape<'a>(message: &[u8], string: Range<usize>, arena: &'a Bump) -> &'a [u8] {
    // No escape is shorter than its meaning.
    let out = arena.alloc_slice_fill_copy(string.len() + CHUNK, 0);
    let (mut at, mut len, mut last_chunk) = (string.start, 0, [0; CHUNK]);
    loop {
        let rest = &message[at..];
        let chunk = rest.first_chunk().unwrap_or_else(|| {
            last_chunk[..rest.len()].copy_from_slice(rest);
            &last_chunk
        });
        out[len..len + CHUNK].copy_from_slice(chunk);
        let plain = first_stop(chunk, *b"\\");
        if at + plain >= string.end {
            return &out[..len + string.end - at];
        }
        (at, len) = (at + plain, len + plain);
        if plain < CHUNK {
            let (character, written) = json_escape(&message[at..]).expect("the scanner checked it");
            (at, len) = (at + written, len + character.encode_utf8(&mut out[len..]).len());
        }
    }
}
