//! XML's classes of characters, and the check that a text holds only those that XML allows.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use crate::parse::error::{Scanned, fault, utf8};
use crate::support::characters::{self, is_name_character, is_name_start, is_xml_character};

pub(super) fn is_space(byte: u8) -> bool {
    characters::is_space(byte.into())
}

pub(super) const fn starts_name(character: char) -> bool {
    character == ':' || is_name_start(character)
}

pub(super) const fn continues_name(character: char) -> bool {
    character == ':' || is_name_character(character)
}

/// The ASCII bytes that may stand in a name.
pub(super) static NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = continues_name(byte as u8 as char);
        byte += 1;
    }
    table
};

/// Text that holds only characters which XML allows.
#[derive(Clone, Copy)]
pub(in crate::parse) struct Checked<'a> {
    pub(super) text: &'a str,
    /// Whether it has a tab, CR or LF.
    pub(super) has_controls: bool,
    pub(super) has_returns: bool,
}

impl Checked<'_> {
    pub(super) fn has_return_in(self, range: Range<usize>) -> bool {
        self.has_returns && memchr::memchr(b'\r', &self.text.as_bytes()[range]).is_some()
    }
}

#[derive(Default)]
struct Census {
    controls: bool,
    returns: bool,
    forbidden: bool,
    beyond_ascii: bool,
}

pub(in crate::parse) fn check(level: Level, bytes: &[u8]) -> Scanned<Checked<'_>> {
    let census = dispatch!(level, simd => take_census(simd, bytes));
    let text = if census.beyond_ascii {
        utf8(bytes, "; a message in another encoding must name it in its XML declaration")?
    } else {
        // SAFETY: every byte is ASCII.
        unsafe { str::from_utf8_unchecked(bytes) }
    };
    let noncharacter = |at: usize| matches!(bytes[at..], [_, 0xBF, 0xBE | 0xBF, ..]);
    if (census.forbidden || (census.beyond_ascii && memchr::memchr_iter(0xEF, bytes).any(noncharacter)))
        && let Some((at, character)) = text.char_indices().find(|&(_, character)| !is_xml_character(character))
    {
        return fault(at, format!("XML does not allow the character U+{:04X}", character as u32));
    }
    Ok(Checked { text, has_controls: census.controls, has_returns: census.returns })
}

#[inline(always)]
fn take_census<S: Simd>(simd: S, bytes: &[u8]) -> Census {
    let mut short = [b' '; 128];
    let last = bytes.last_chunk().unwrap_or_else(|| {
        short[..bytes.len()].copy_from_slice(bytes);
        &short
    });
    let zero = u8x32::splat(simd, 0);
    let none = zero.simd_eq(1);
    let (mut controls, mut returns, mut forbidden, mut union) = (none, none, none, zero);
    for block in bytes.as_chunks::<128>().0.iter().chain([last]) {
        let load = |at: usize| u8x32::from_slice(simd, &block[at..at + 32]);
        let parts = [load(0), load(32), load(64), load(96)];
        union |= parts[0] | parts[1] | parts[2] | parts[3];
        if parts[0].min(parts[1]).min(parts[2].min(parts[3])).simd_lt(b' ').any_true() {
            for part in parts {
                let (control, cr) = (part.simd_lt(b' '), part.simd_eq(b'\r'));
                forbidden |= control ^ (cr | part.simd_eq(b'\n') | part.simd_eq(b'\t'));
                controls |= control;
                returns |= cr;
            }
        }
    }
    Census {
        controls: controls.any_true(),
        returns: returns.any_true(),
        forbidden: forbidden.any_true(),
        beyond_ascii: union.simd_gt(0x7F).any_true(),
    }
}
