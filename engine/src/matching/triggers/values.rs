//! Tests on one node's string value.

use memchr::memmem;

use crate::plan::twig::{Kind, Twig};
use crate::tape::{Document, LeafKind};
use crate::xpath::{normalize_space, number};

#[inline]
pub(super) fn passes(test: Twig, value: &str) -> bool {
    match test.kind() {
        Kind::Equals => value.as_bytes() == test.text(),
        Kind::StartsWith => value.as_bytes().starts_with(test.text()),
        Kind::NumberIs => number::parse(value) == test.number(),
        Kind::AtLeast => number::parse(value) >= test.number(),
        Kind::AtMost => number::parse(value) <= test.number(),
        _ => passes_other(test, value),
    }
}

fn passes_other(test: Twig, value: &str) -> bool {
    match test.kind() {
        Kind::Contains => memmem::find(value.as_bytes(), test.text()).is_some(),
        Kind::Normalized => spaced_words(value)
            .try_fold(test.text(), |rest, part| rest.strip_prefix(part))
            .is_some_and(<[u8]>::is_empty),
        Kind::Any => test.children().any(|test| passes(test, value)),
        Kind::Not => !all_pass(test, value),
        Kind::All => all_pass(test, value),
        kind => unreachable!("the planner puts no {kind:?} below an attribute or text"),
    }
}

/// Whether all children of `parent` pass.
#[inline]
pub(super) fn all_pass(parent: Twig, value: &str) -> bool {
    parent.children().all(|test| passes(test, value))
}

/// The parts of `normalize-space(value)`.
fn spaced_words(value: &str) -> impl Iterator<Item = &[u8]> {
    normalize_space(value).flat_map(|word| [b" ", word.as_bytes()]).skip(1)
}

/// `normalize-space(value)`, unless it is longer than `longest`.
pub(super) fn normalize<'a>(value: &'a str, longest: usize, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    if value.len() <= longest && value.bytes().fold(true, |plain, byte| plain & (byte > b' ')) {
        return Some(value.as_bytes());
    }
    buffer.clear();
    for part in spaced_words(value) {
        if buffer.len() + part.len() > longest {
            return None;
        }
        buffer.extend_from_slice(part);
    }
    Some(buffer)
}

/// The first result that `visit` gives for the element's own text nodes.
pub(super) fn find_text<'d, T>(
    document: &Document<'d>,
    element: u32,
    mut visit: impl FnMut(&'d str) -> Option<T>,
) -> Option<T> {
    if let Some(text) = document.sole_text(element) {
        return Some(text).filter(|text| !text.is_empty()).and_then(visit);
    }
    let (leaves, end) = (document.leaves(), document.tape().elements()[element as usize].end);
    let inside = leaves[leaves.partition_point(|leaf| leaf.next_element <= element)..]
        .iter()
        .take_while(|leaf| leaf.next_element <= end);
    inside.filter(|leaf| leaf.parent == element && leaf.kind == LeafKind::Text).find_map(|leaf| visit(leaf.value))
}
