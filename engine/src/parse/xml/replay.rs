//! The fast path: applies known tokens to the tape.
//!
//! Every token runs the same instructions, so the order of the tags costs no mispredicted branch. What only some tokens
//! need is put on lists, for loops of their own. For `<a b="1"><c/></a>`, one loop starts `a` and `c`, the next adds
//! `b`, and the last closes `c` and `a`. An unknown token ends a run, and its tag is left to the parser, which teaches
//! it.

use std::hint::select_unpredictable;

use fearless_simd::Simd;

use super::characters::Checked;
use super::index::{Index, Window};
use super::tally::MAX_BATCH;
use super::tokens::{Found, Tokens};
use crate::document::{Attribute, Element, Nodes, ScopeId, Span};
use crate::tuning::Mechanism;

/// What is hashed beyond the end of a run is wasted, so a run starts by hashing this many tokens at a time.
const FIRST_STRIDE: usize = 32;
/// Two attributes of a tag whose identities agree in this modulus cause a [`Fallback`].
const IDENTITIES: usize = 1024;

/// The tape and the open elements, which the fast path and the parser take turns to extend.
pub(super) struct Tree<'a> {
    pub(super) nodes: &'a mut Nodes,
    pub(super) open: &'a mut Vec<u32>,
    /// This many of the open elements, the root at least, are left for the parser to close.
    pub(super) floor: usize,
    pub(super) scope: ScopeId,
    pub(super) max_depth: usize,
}

/// An end tag did not match, or an attribute seems repeated. The tape is spoilt, and the parser must start again alone.
pub(super) struct Fallback;

#[derive(Default)]
pub(super) struct Replay {
    pub(super) tokens: Tokens,
    pub(super) index: Index,
    repeats: Box<Repeats>,
}

/// Finds attributes that a tag has twice.
struct Repeats {
    /// For each identity of an attribute, the last tag that had it.
    last_seen: [u32; IDENTITIES],
    tags: u32,
}

impl Default for Repeats {
    fn default() -> Self {
        Self { last_seen: [0; _], tags: 0 }
    }
}

impl Replay {
    pub(super) fn restart(&mut self) {
        self.index.clear();
    }

    /// Reads on from `at`, in content, for as long as it can. Returns where the parser must go on, again in content.
    #[inline(always)]
    pub(super) fn run<S: Simd>(
        &mut self,
        simd: S,
        checked: Checked,
        mut at: usize,
        tree: &mut Tree,
    ) -> Result<usize, Fallback> {
        let (mut stride, mut is_exhausted) = (FIRST_STRIDE, self.index.seek(at) == 0);
        loop {
            if is_exhausted {
                self.index.fill(simd, checked.text, at);
            }
            let window = self.index.window(checked.text);
            // No token adds more than one level.
            let count = window.len().min(MAX_BATCH).min(tree.max_depth - tree.open.len());
            let depth = (tree.open.len() - tree.floor).min(MAX_BATCH);
            let found = self.tokens.look_up(simd, window.part(0..count), tree.scope, depth, stride);
            is_exhausted = count == window.len();
            if found.len() == 0 {
                return Ok(at);
            }
            let (innermost, first) = (tree.open[tree.open.len() - 1], tree.nodes.elements.len());
            start_elements(&found, depth, tree);
            let are_distinct = add_attributes(&found, window, &mut self.repeats, tree.nodes);
            if !(close_elements(&found, window, innermost, first, tree.nodes) && are_distinct) {
                return Err(Fallback);
            }
            Mechanism::TagReplay.count();
            if checked.has_controls {
                mark_white_space(simd, &found, window, tree.nodes);
            }
            at = self.index.advance(found.len());
            if found.is_stuck {
                return Ok(at);
            }
            stride = MAX_BATCH;
        }
    }
}

/// `depth` is the one that the look-up started from.
#[inline(never)]
fn start_elements(found: &Found, depth: usize, tree: &mut Tree) {
    let Tree { nodes: Nodes { elements, attributes, .. }, open, .. } = tree;
    let (starts, floor, first_attribute) = (found.sorted.starts(), open.len() - depth, attributes.len());
    open.reserve(starts.len());
    elements.reserve(starts.len());
    assert!((1..=open.len()).contains(&floor));
    let (lowest, all_elements) = (open.as_mut_ptr().wrapping_add(floor - 1), elements.as_mut_ptr());
    let mut number = elements.len();
    // SAFETY: there is room for one more element and level for each start, and each level up to the depth is written.
    // Each element is written whole, although its `end` and `value` mean nothing until it closes.
    unsafe {
        for before in starts {
            let top = lowest.add(before.depth());
            all_elements.add(number).write(Element {
                name: found.get_unchecked(before.tokens()).name,
                parent: *top,
                first_attribute: (first_attribute + before.attributes()) as u32,
                ..Element::default()
            });
            top.add(1).write(number as u32);
            number += 1;
        }
        elements.set_len(number);
        open.set_len(floor + found.sorted.total.depth());
    }
}

/// Returns false if a tag seems to have the same attribute twice.
#[inline(never)]
fn add_attributes(found: &Found, window: Window, repeats: &mut Repeats, nodes: &mut Nodes) -> bool {
    let (mut is_repeated, tags) = (false, repeats.tags);
    nodes.attributes.extend(found.sorted.attributes().iter().map(|after| {
        // SAFETY: the tally counts found tokens, which are in the window.
        let (token, value) = unsafe { (found.get_unchecked(after.tokens() - 1), window.gap_before(after.tokens())) };
        let tag = tags.wrapping_add(after.elements() as u32);
        is_repeated |= std::mem::replace(&mut repeats.last_seen[usize::from(token.identity) % IDENTITIES], tag) == tag;
        Attribute { name: token.attribute, value: Span::plain(value) }
    }));
    repeats.tags = tags.wrapping_add(found.sorted.total.elements() as u32);
    !is_repeated
}

/// Marks the new attributes that hold a tab or a line end, which reads as a space.
#[inline(always)]
fn mark_white_space<S: Simd>(simd: S, found: &Found, window: Window, nodes: &mut Nodes) {
    let first = nodes.attributes.len() - found.sorted.total.attributes();
    for Attribute { value, .. } in &mut nodes.attributes[first..] {
        if window.has_controls_in(simd, value.range()) {
            *value = Span::new(value.range(), true);
        }
    }
}

/// Before the batch, `innermost` was open and the tape had `first` elements. False if an end tag has the wrong name.
#[inline(never)]
fn close_elements(found: &Found, window: Window, mut innermost: u32, first: usize, nodes: &mut Nodes) -> bool {
    let (elements, mut difference, mut last_end) = (nodes.elements.as_mut_ptr(), 0, first as u32);
    for after in found.sorted.ends() {
        let end = (first + after.elements()) as u32;
        // It closes the last element, unless none has started since the last one closed.
        let number = select_unpredictable(end == last_end, innermost, end - 1);
        // SAFETY: the tally counts found tokens, which are in the window, and elements on the tape.
        unsafe {
            let (token, content) = (found.get_unchecked(after.tokens() - 1), window.gap_before(after.tokens() - 1));
            // An empty-element tag has no name to check, and no content.
            let (closed, end_tag): (*mut Element, _) = (elements.add(number as usize), token.end_tag as usize);
            difference |= ((*closed).name.0 ^ token.name.0) & end_tag as u32;
            (innermost, last_end) = ((*closed).parent, end);
            (*closed).end = end;
            (*closed).value = Span::plain(content.start & end_tag..content.end & end_tag);
        }
    }
    difference == 0
}
