//! The kinds of hole in a template, and the check of the value that a message has in one.

use fearless_simd::{Level, i8x32, prelude::*, u8x32};

use crate::document::Span;
use crate::parse::padded::{Padded, ValueEnd, WIDTH};
use crate::parse::xml::{self, Checked};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Hole {
    /// The literal goes on in the next step.
    #[default]
    None,
    /// XML text that ends at the first of these bytes. The other two call for a closer look.
    Text([u8; 3]),
    String,
    Number,
    Boolean,
    /// The message ends.
    End,
}

const CONTENT: [u8; 3] = *b"<&>";
const CDATA: [u8; 3] = *b"]]]";

impl Hole {
    /// The hole that `value` fills in `message`, or none if the value is too odd to fit one.
    pub(super) fn of(message: &[u8], value: Span, is_json: bool) -> Option<Self> {
        let written = &message[value.range()];
        Some(match (is_json, message[..value.range().start].last()) {
            (true, Some(b'"')) => Self::String,
            (true, _) if written[0].is_ascii_alphabetic() => Self::Boolean,
            (true, _) => Self::Number,
            (false, Some(b'>')) if !written.contains(&b'<') => Self::Text(CONTENT),
            (false, Some(b'[')) => Self::Text(CDATA),
            (false, Some(&quote @ (b'"' | b'\''))) => Self::Text([quote, b'<', b'&']),
            _ => return None,
        })
    }
}

/// Reads the value in a [`Hole::Text`]. `checked` remembers that the characters of the whole message have been
/// checked, which the first value with more than printable ASCII calls for.
#[inline(always)]
pub(super) fn text<'a, S: Simd>(
    simd: S,
    input: Padded<'a>,
    start: usize,
    stops: &[u8; 3],
    checked: &mut Option<Checked<'a>>,
) -> Option<ValueEnd> {
    let mut at = start;
    loop {
        let bytes = u8x32::from_slice(simd, input.bytes(at));
        // As signed numbers, the bytes beyond ASCII are below a space too.
        let unusual =
            bytes.bitcast::<i8x32<S>>().simd_lt(b' ' as i8) | bytes.simd_eq(stops[1]) | bytes.simd_eq(stops[2]);
        let (ends, unusual) = (bytes.simd_eq(stops[0]).to_bitmask() as u32, unusual.to_bitmask() as u32);
        if unusual & (ends ^ ends.wrapping_sub(1)) != 0 {
            let value = look_closer(simd.level(), input.message(), start, stops, checked)?;
            return Some((value.range().end, value.is_encoded()));
        }
        if ends != 0 {
            return Some((at + ends.trailing_zeros() as usize, false));
        }
        at += WIDTH;
    }
}

/// Reads a value by the parser's own rules.
#[cold]
fn look_closer<'a>(
    level: Level,
    message: &'a [u8],
    start: usize,
    stops: &[u8; 3],
    checked: &mut Option<Checked<'a>>,
) -> Option<Span> {
    if checked.is_none() {
        *checked = xml::check(level, message).ok();
    }
    match *stops {
        CONTENT => xml::content_at((*checked)?, start),
        CDATA => xml::cdata_at((*checked)?, start),
        _ => xml::attribute_value_at((*checked)?, start),
    }
}
