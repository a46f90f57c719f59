//! What the tests at the leaves of a twig mean for one value.

use super::twig::{Kind, Twig, split_first};
use crate::expression::{is_space, normalize_space};
use crate::support::words;

#[inline(always)]
pub(crate) fn equals(test: Twig, value: &str) -> bool {
    value.len() == test.operand() as usize
        && match *test.body() {
            // A constant is padded with zeros, as `word_at` pads.
            [word] => words::word_at(value.as_bytes(), 0) == u64::from_le(word),
            _ => words::starts_with(value.as_bytes(), test.text()),
        }
}

#[inline(always)]
pub(crate) fn text_passes(test: Twig, value: &str) -> bool {
    match test.kind() {
        Kind::Equals => equals(test, value),
        Kind::StartsWith => words::starts_with(value.as_bytes(), test.text()),
        _ => text_passes_other(test, value),
    }
}

#[inline(never)]
fn text_passes_other(test: Twig, value: &str) -> bool {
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
        Kind::Within => !value.is_empty() && words::contains(test.text(), value.as_bytes()),
        kind => unreachable!("the planner tests no text by {kind:?}"),
    }
}

#[inline(always)]
pub(crate) fn number_passes(test: Twig, number: f64) -> bool {
    match test.kind() {
        Kind::AtLeast => number >= test.number(),
        Kind::AtMost => number <= test.number(),
        _ => number == test.number(),
    }
}

/// Whether all the tests that stand one after another in `code` pass. `leaf` answers all but `All`, `Any` and `Not`.
#[inline(always)]
pub(crate) fn all_pass(mut code: &[u64], leaf: &mut impl FnMut(Twig) -> bool) -> bool {
    while let Some((test, rest)) = split_first(code) {
        let is_connective = matches!(test.kind(), Kind::All | Kind::Any | Kind::Not);
        if !if is_connective { connective_passes(test, leaf) } else { leaf(test) } {
            return false;
        }
        code = rest;
    }
    true
}

#[inline(never)]
fn connective_passes(test: Twig, leaf: &mut impl FnMut(Twig) -> bool) -> bool {
    match test.kind() {
        Kind::Any => test.children().any(|test| all_pass(test.words(), leaf)),
        kind => all_pass(test.body(), leaf) != (kind == Kind::Not),
    }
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

/// How many bytes are neither spaces nor control characters, unless that is over `most`. `normalize-space` keeps them
/// all, and counting them is vectorised, so it is a cheap way to rule out the text of a whole subtree.
pub(crate) fn count_letters(value: &[u8], most: usize) -> Option<usize> {
    let count = |chunk: &[u8]| usize::from(chunk.iter().fold(0_u8, |count, &byte| count + u8::from(byte > b' ')));
    value.chunks(128).try_fold(0, |sum, chunk| Some(sum + count(chunk)).filter(|&sum| sum <= most))
}

/// `normalize-space(value)`, unless it is longer than `longest`.
pub(crate) fn normalize<'a>(value: &'a str, longest: usize, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    if is_normal(value) {
        return Some(value.as_bytes());
    }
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
