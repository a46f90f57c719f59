//! The fast path: one pass from JSON to the tape. It gives up at an escape, an exponent or a fault.

use fearless_simd::{prelude::*, u8x32};

use super::layout::Layout;
use crate::document::Span;
use crate::parse::templates::holes::{CloserLook, Input, STRING};

#[inline(always)]
pub(super) fn read<S: Simd>(simd: S, message: &[u8], max_depth: usize, mut layout: Layout) -> Option<()> {
    let zeros = &mut [0; _];
    let (input, closer) = (Input::new(message, zeros), &mut CloserLook::new(simd.level(), message));
    let (mut at, mut byte) = next_token(simd, input, message, 0)?;
    loop {
        if let b'{' | b'[' = byte {
            if layout.depth() >= max_depth {
                return None;
            }
            layout.open(byte == b'[', usize::from(if byte == b'[' { b']' } else { b'}' }));
            (at, byte) = next_token(simd, input, message, at + 1)?;
            if usize::from(byte) != layout.container.end {
                (at, byte) = start_member(simd, input, message, closer, (at, byte), &mut layout)?;
                continue;
            }
        } else {
            let (value, end) = match byte {
                b'"' => {
                    let end = string_end(simd, input, message, closer, at)?;
                    (Span::plain(at + 1..end), end + 1)
                }
                b'n' if message[at..].starts_with(b"null") => (Span::default(), at + "null".len()),
                _ => {
                    let (end, is_encoded) =
                        if let b't' | b'f' = byte { input.boolean(at)? } else { input.number(simd, at)? };
                    (Span::new(at..end, is_encoded), end)
                }
            };
            layout.scalar(value);
            (at, byte) = next_token(simd, input, message, end)?;
        }
        while usize::from(byte) == layout.container.end {
            layout.close();
            if layout.depth() == 0 {
                return message[at + 1..].iter().all(|byte| b" \n\r\t".contains(byte)).then_some(());
            }
            (at, byte) = next_token(simd, input, message, at + 1)?;
        }
        if byte != b',' || layout.depth() == 0 {
            return None;
        }
        let next = next_token(simd, input, message, at + 1)?;
        (at, byte) = start_member(simd, input, message, closer, next, &mut layout)?;
    }
}

/// The offset and the first byte of a token.
type Token = (usize, u8);

#[inline(always)]
fn next_token<S: Simd>(simd: S, input: Input, message: &[u8], mut at: usize) -> Option<Token> {
    while let b' ' | b'\n' | b'\r' | b'\t' = *message.get(at)? {
        let bytes = u8x32::from_slice(simd, input.bytes(at + 1));
        at += 1 + (!bytes.simd_eq(b' ').to_bitmask()).trailing_zeros() as usize;
    }
    Some((at, message[at]))
}

/// The offset of the quote that closes the one at `at`.
#[inline(always)]
fn string_end<S: Simd>(simd: S, input: Input, message: &[u8], closer: &mut CloserLook, at: usize) -> Option<usize> {
    let (end, _) = input.text(simd, at + 1, &STRING, closer)?;
    (message[end] == b'"').then_some(end)
}

/// Reads the key, if the container is an object, and returns the first token of the value.
#[inline(always)]
fn start_member<S: Simd>(
    simd: S,
    input: Input,
    message: &[u8],
    closer: &mut CloserLook,
    mut token: Token,
    layout: &mut Layout,
) -> Option<Token> {
    if layout.container.items.is_none() {
        let (at, b'"') = token else { return None };
        let end = string_end(simd, input, message, closer, at)?;
        // SAFETY: a string is ASCII, or stands between quotes in a message that was found to be UTF-8.
        layout.key(unsafe { str::from_utf8_unchecked(&message[at + 1..end]) });
        let (colon, b':') = next_token(simd, input, message, end + 1)? else { return None };
        token = next_token(simd, input, message, colon + 1)?;
    }
    layout.member();
    Some(token)
}
