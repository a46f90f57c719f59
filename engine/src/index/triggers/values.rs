//! Tests on one node's string value.

use super::formed::Formed;
use crate::expression::{is_space, normalize_space, number};
use crate::plan::twig::{Kind, Twig};
use crate::support::words;

#[inline(always)]
pub(super) fn equals(test: Twig, value: &str) -> bool {
    value.len() == test.operand() as usize
        && match *test.body() {
            // A constant is padded with zeros, as `word_at` pads.
            [word] => words::word_at(value.as_bytes(), 0) == u64::from_le(word),
            _ => words::starts_with(value.as_bytes(), test.text()),
        }
}

pub(super) fn passes(test: Twig, value: &str, formed: &mut Formed) -> bool {
    match test.kind() {
        Kind::Equals => equals(test, value),
        Kind::StartsWith => words::starts_with(value.as_bytes(), test.text()),
        Kind::NumberIs => number::parse(value) == test.number(),
        Kind::AtLeast => number::parse(value) >= test.number(),
        Kind::AtMost => number::parse(value) <= test.number(),
        _ => passes_other(test, value, formed),
    }
}

#[inline(never)]
fn passes_other(test: Twig, value: &str, formed: &mut Formed) -> bool {
    match test.kind() {
        Kind::Contains => words::contains(value.as_bytes(), test.text()),
        Kind::Normalized if is_normal(value) => value.as_bytes() == test.text(),
        Kind::Normalized => {
            let mut rest = test.text();
            normalize_space(value).enumerate().all(|(number, word)| {
                let after_space = if number == 0 { Some(rest) } else { rest.strip_prefix(b" ") };
                after_space.and_then(|text| text.strip_prefix(word.as_bytes())).map(|after| rest = after).is_some()
            }) && rest.is_empty()
        }
        Kind::EndsWith => value.as_bytes().ends_with(test.text()),
        Kind::As => formed.with(test.form(), value, |text, formed| all_pass(test, text, formed)),
        Kind::Any => test.children().any(|test| passes(test, value, formed)),
        Kind::Not => !all_pass(test, value, formed),
        Kind::All => all_pass(test, value, formed),
        kind => unreachable!("the planner puts no {kind:?} below an attribute or text"),
    }
}

/// Whether all children of `parent` pass.
#[inline]
pub(super) fn all_pass(parent: Twig, value: &str, formed: &mut Formed) -> bool {
    parent
        .children()
        .all(|test| if test.kind() == Kind::Equals { equals(test, value) } else { passes(test, value, formed) })
}

/// Whether it is short, and `normalize-space` leaves it as it is.
#[inline]
fn is_normal(value: &str) -> bool {
    let bytes = value.as_bytes();
    // Without an early exit, this is vectorised.
    let has_odd_space = || {
        bytes
            .iter()
            .zip(&bytes[1..])
            .fold(false, |odd, (&byte, &next)| odd | (byte < b' ') | (byte == b' ') & (next == b' '))
    };
    (1..256).contains(&bytes.len()) && bytes[0] > b' ' && bytes[bytes.len() - 1] > b' ' && !has_odd_space()
}

/// `normalize-space(value)`, unless it is longer than `longest`.
pub(super) fn normalize<'a>(value: &'a str, longest: usize, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    if is_normal(value) {
        return Some(value.as_bytes());
    }
    // Counting is vectorised, and rules out most values that are all the text of an element.
    let count = |chunk: &[u8]| usize::from(chunk.iter().fold(0_u8, |count, &byte| count + u8::from(byte > b' ')));
    value.as_bytes().chunks(128).try_fold(longest, |left, chunk| left.checked_sub(count(chunk)))?;
    buffer.clear();
    // Chunks keep the loop free of branches, and stop it soon after the limit.
    let (mut len, mut after_space) = (0, true);
    for chunk in value.as_bytes().chunks(64) {
        buffer.resize(len + chunk.len(), 0);
        for &byte in chunk {
            let is_space = is_space(byte.into());
            buffer[len] = if is_space { b' ' } else { byte };
            len += usize::from(!(is_space & after_space));
            after_space = is_space;
        }
        if len > longest + 1 {
            return None;
        }
    }
    Some(&buffer[..len.saturating_sub(usize::from(after_space))])
}
