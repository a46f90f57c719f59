//! The quick reader: one pass from JSON to the tape, without a copy or an index of the message.
//!
//! Each turn of its loop reads one value, the brackets that close after it, and the comma and key before the next. So
//! `{"a":[1],"b":2}` takes the turns `{"a":`, `[`, `1],"b":` and `2}`. It gives up at a fault, at a number with an
//! exponent or of 32 bytes, and at a message that is only a scalar. simd-json then reads the message from its start.

use fearless_simd::{prelude::*, u8x32};

use super::layout::Layout;
use super::scalars::{boolean, number, string};
use crate::document::{JsonType, Span};
use crate::parse::padded::Padded;
use crate::support::characters::UTF8_MARK;

#[inline(always)]
pub(super) fn read<S: Simd>(simd: S, message: &[u8], max_depth: usize, mut layout: Layout) -> Option<()> {
    let zeros = &mut [0; _];
    let (input, is_utf8) = (Padded::new(message, zeros), &mut false);
    let start = if message.starts_with(UTF8_MARK) { UTF8_MARK.len() } else { 0 };
    let (mut at, mut byte) = next_token(simd, input, start)?;
    loop {
        if let b'{' | b'[' = byte {
            if layout.depth() >= max_depth {
                return None;
            }
            layout.open(byte == b'[', usize::from(if byte == b'[' { b']' } else { b'}' }));
            (at, byte) = next_token(simd, input, at + 1)?;
            if usize::from(byte) != layout.container.end {
                (at, byte) = start_member(simd, input, is_utf8, (at, byte), &mut layout)?;
                continue;
            }
        } else {
            let (value, end) = match byte {
                b'"' => {
                    let (end, has_escapes) = string(simd, input, at + 1, is_utf8)?;
                    (Span::new(at + 1..end, has_escapes), end + 1)
                }
                b'n' if message[at..].starts_with(b"null") => (Span::default(), at + "null".len()),
                _ => {
                    let (end, is_encoded) =
                        if let b't' | b'f' = byte { boolean(input, at)? } else { number(simd, input, at)? };
                    (Span::new(at..end, is_encoded), end)
                }
            };
            layout.scalar(value);
            (at, byte) = next_token(simd, input, end)?;
        }
        while usize::from(byte) == layout.container.end {
            layout.close();
            if layout.depth() == 0 {
                return message[at + 1..].iter().all(|byte| b" \n\r\t".contains(byte)).then_some(());
            }
            (at, byte) = next_token(simd, input, at + 1)?;
        }
        if byte != b',' || layout.depth() == 0 {
            return None;
        }
        let next = next_token(simd, input, at + 1)?;
        (at, byte) = start_member(simd, input, is_utf8, next, &mut layout)?;
    }
}

/// The offset and the first byte of a token.
type Token = (usize, u8);

#[inline(always)]
fn next_token<S: Simd>(simd: S, input: Padded, mut at: usize) -> Option<Token> {
    while let b' ' | b'\n' | b'\r' | b'\t' = *input.message().get(at)? {
        // Indentation is passed in one step.
        let bytes = u8x32::from_slice(simd, input.bytes(at + 1));
        at += 1 + (!bytes.simd_eq(b' ').to_bitmask()).trailing_zeros() as usize;
    }
    Some((at, input.message()[at]))
}

/// Reads the key, if the container is an object, and returns the first token of the value.
#[inline(always)]
fn start_member<S: Simd>(
    simd: S,
    input: Padded,
    is_utf8: &mut bool,
    token: Token,
    layout: &mut Layout,
) -> Option<Token> {
    if let Some(array) = layout.container.items {
        layout.item(array, JsonType::starting_with(token.1));
        return Some(token);
    }
    let (at, b'"') = token else { return None };
    let (end, has_escapes) = string(simd, input, at + 1, is_utf8)?;
    let (colon, b':') = next_token(simd, input, end + 1)? else { return None };
    let value = next_token(simd, input, colon + 1)?;
    let own_type = JsonType::starting_with(value.1);
    if has_escapes {
        layout.escaped_member(input.message(), at + 1..end, own_type);
    } else {
        // SAFETY: a string is ASCII, or stands between quotes in a message that was found to be UTF-8.
        layout.member(unsafe { str::from_utf8_unchecked(&input.message()[at + 1..end]) }, own_type);
    }
    Some(value)
}
