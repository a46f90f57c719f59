//! Short strings read eight bytes at a time, where a library call would cost more than the work.

use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x16};
use memchr::memmem;

/// The 8 bytes at `at`, the first lowest, with zeros past the end.
#[inline(always)]
pub(crate) fn word_at(text: &[u8], at: usize) -> u64 {
    let rest = &text[at..];
    if let Some(last) = text.last_chunk() {
        return match rest.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => u64::from_le_bytes(*last).unbounded_shr(8 * (8 - rest.len() as u32)),
        };
    }
    match (rest.first_chunk(), rest.last_chunk(), rest.len()) {
        (Some(first), Some(last), len) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4))
        }
        (_, _, 0) => 0,
        (_, _, len) => [0, len / 2, len - 1].iter().fold(0, |word, &at| word | u64::from(rest[at]) << (8 * at)),
    }
}

/// The bits of a word that its first `len` bytes take.
#[inline(always)]
pub(crate) fn mask(len: usize) -> u64 {
    !u64::MAX.unbounded_shl(8 * len.min(8) as u32)
}

#[inline(always)]
pub(crate) fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    let len = prefix.len();
    let Some(text) = text.get(..len) else { return false };
    match len {
        ..=8 => word_at(text, 0) == word_at(prefix, 0),
        9..=16 => (word_at(text, 0) ^ word_at(prefix, 0)) | (word_at(text, len - 8) ^ word_at(prefix, len - 8)) == 0,
        _ => text == prefix,
    }
}

#[inline(always)]
pub(crate) fn is_ascii(text: &[u8]) -> bool {
    if text.len() > 16 {
        text.is_ascii()
    } else {
        (word_at(text, 0) | word_at(text, text.len().saturating_sub(8))) & 0x8080_8080_8080_8080 == 0
    }
}

/// Past this many bytes, setting up a proper searcher pays, and its linear bound matters.
const SHORT_TEXT: usize = 512;

#[inline]
pub(crate) fn contains(text: &[u8], needle: &[u8]) -> bool {
    if text.len() > SHORT_TEXT || needle.is_empty() {
        return text.len() >= needle.len() && memmem::find(text, needle).is_some();
    }
    text.len() >= needle.len() && dispatch!(Level::baseline(), simd => contains_short(simd, text, needle))
}

#[inline(always)]
fn contains_short<S: Simd>(simd: S, text: &[u8], needle: &[u8]) -> bool {
    let last = needle.len() - 1;
    let places = text.len() - last;
    let is_at = |at: usize| starts_with(&text[at..], needle);
    let chunk = |at: usize| match text[at..].first_chunk::<16>() {
        Some(bytes) => u8x16::from_slice(simd, bytes),
        None => u8x16::from_slice(
            simd,
            bytemuck::cast_slice(&[at, text.len().min(at + 8)].map(|at| word_at(text, at).to_le())),
        ),
    };
    for start in (0..places).step_by(16) {
        let ends_fit = chunk(start).simd_eq(needle[0]) & chunk(start + last).simd_eq(needle[last]);
        let mut candidates = ends_fit.to_bitmask() & !(u64::MAX << (places - start).min(16));
        while candidates != 0 {
            if is_at(start + candidates.trailing_zeros() as usize) {
                return true;
            }
            candidates &= candidates - 1;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_beyond_ascii_is_found_at_every_place() {
        for (len, place) in (0..20).flat_map(|len| (0..=len).map(move |place| (len, place))) {
            let text: Vec<u8> = (0..len).map(|at| if at == place { 0x80 } else { 0x7F }).collect();
            assert_eq!(is_ascii(&text), place == len);
        }
    }

    #[test]
    fn agree_with_the_standard_library_at_every_length() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..20_000 {
            let mut letters = |len: usize| (0..len).map(|_| ['a', 'a', 'a', '\0'][rng.usize(..4)]).collect::<String>();
            let (text, needle) = (letters(round % 41), letters(round % 19));
            assert_eq!(contains(text.as_bytes(), needle.as_bytes()), text.contains(&needle), "{text:?} {needle:?}");
            assert_eq!(
                starts_with(text.as_bytes(), needle.as_bytes()),
                text.starts_with(&needle),
                "{text:?} {needle:?}"
            );
        }
    }
}
