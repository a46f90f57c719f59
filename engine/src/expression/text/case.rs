//! Letter case.

use std::sync::atomic::{AtomicU32, Ordering};

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

/// No character from here on has a case.
const CASED: usize = 0x20000;

pub(super) fn push_lower(text: &str, out: &mut String) {
    let start = out.len();
    let mut has_sigma = false;
    push_mapped(text, out, |character, out| {
        has_sigma |= character == 'Σ';
        out.extend(character.to_lowercase());
    });
    // Only this letter depends on its neighbours.
    if has_sigma {
        out.truncate(start);
        out.push_str(&text.to_lowercase());
    }
    out[start..].make_ascii_lowercase();
}

pub(super) fn push_upper(text: &str, out: &mut String) {
    let start = out.len();
    push_mapped(text, out, |character, out| out.extend(character.to_uppercase()));
    out[start..].make_ascii_uppercase();
}

pub(super) fn push_folded(text: &str, out: &mut String) {
    let start = out.len();
    push_mapped(text, out, |character, out| out.push(fold(character)));
    out[start..].make_ascii_lowercase();
}

/// Copies ASCII as it is, and hands the other characters to `push`.
#[inline]
fn push_mapped(mut text: &str, out: &mut String, mut push: impl FnMut(char, &mut String)) {
    while !text.is_empty() {
        let (ascii, rest) = text.split_at(encoding_rs::Encoding::ascii_valid_up_to(text.as_bytes()));
        out.push_str(ascii);
        let (wide, rest) = rest.split_at(rest.bytes().take_while(|byte| !byte.is_ascii()).count());
        wide.chars().for_each(|character| push(character, out));
        text = rest;
    }
}

/// The one character that stands for all cases of this one.
#[inline]
pub(super) fn fold(character: char) -> char {
    // Filled as characters are met, since the crate's own table is private. Untouched pages take no memory.
    static KNOWN: [AtomicU32; CASED] = [const { AtomicU32::new(0) }; CASED];
    let Some(known) = KNOWN.get(character as usize) else { return character };
    match char::from_u32(known.load(Ordering::Relaxed)) {
        None | Some('\0') => {
            let folded = look_up(character);
            known.store(folded.into(), Ordering::Relaxed);
            folded
        }
        Some(folded) => folded,
    }
}

#[cold]
fn look_up(character: char) -> char {
    let mut cases = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    cases.case_fold_simple();
    let cases = cases.iter().flat_map(|range| range.start()..=range.end());
    cases.min_by_key(|&case| (!case.is_lowercase(), case)).unwrap_or(character)
}
