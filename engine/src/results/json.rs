//! Writes JSON's strings and numbers.

use std::fmt::Write;

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use crate::expression::number;

/// The first bytes of U+0085, and of U+2028 and U+2029. Some readers end a line at those characters.
const WIDE_BREAKS: [u8; 2] = [0xC2, 0xE2];

/// JSON has no NaN and no infinity, so those are `null`.
pub(super) fn push_number(out: &mut String, value: f64) {
    if value.is_finite() { _ = number::write(value, out) } else { out.push_str("null") }
}

pub(super) fn push_string(out: &mut String, mut text: &str) {
    out.reserve(text.len() + 2);
    out.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_len(text.as_bytes()));
        out.push_str(plain);
        let mut characters = rest.chars();
        match characters.next() {
            None => return out.push('"'),
            Some('"') => out.push_str("\\\""),
            Some('\\') => out.push_str("\\\\"),
            Some('\n') => out.push_str("\\n"),
            Some('\r') => out.push_str("\\r"),
            Some('\t') => out.push_str("\\t"),
            Some(other @ ('\0'..' ' | '\u{80}'..'\u{A0}' | '\u{2028}' | '\u{2029}')) => {
                _ = write!(out, "\\u{:04x}", u32::from(other));
            }
            Some(other) => out.push(other),
        }
        text = characters.as_str();
    }
}

/// How many bytes come before the first character that may need an escape.
#[inline(always)]
fn plain_len(bytes: &[u8]) -> usize {
    let mut len = 0;
    while let Some(chunk) = bytes[len..].first_chunk::<32>() {
        let stops = dispatch!(Level::baseline(), simd => {
            let chunk = u8x32::from_slice(simd, chunk);
            let wide = chunk.simd_eq(WIDE_BREAKS[0]) | chunk.simd_eq(WIDE_BREAKS[1]);
            (chunk.simd_lt(b' ') | chunk.simd_eq(b'"') | chunk.simd_eq(b'\\') | wide).to_bitmask() as u32
        });
        if stops != 0 {
            return len + stops.trailing_zeros() as usize;
        }
        len += chunk.len();
    }
    let is_plain = |byte: &&u8| !matches!(byte, ..b' ' | b'"' | b'\\') && !WIDE_BREAKS.contains(byte);
    len + bytes[len..].iter().take_while(is_plain).count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_character_reads_back_from_every_place_and_ends_no_line() {
        for (character, place) in ('\0'..'\u{2100}').chain(['\u{10FFFF}']).zip((0..70).cycle()) {
            let (text, mut out) =
                (format!("{}{character}{}", "a".repeat(place), "b".repeat(70 - place)), String::new());
            super::push_string(&mut out, &text);
            assert_eq!(serde_json::from_str::<String>(&out).unwrap(), text);
            assert!(!out.contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']), "{out}");
        }
    }
}
