//! The fast path: applies known tokens to the tape.
//!
//! Every token runs the same instructions, so the order of the tags costs no mispredicted branch. What only some tokens
//! need is put on lists, for loops of their own. An unknown token ends a run, and its tag is left to the parser.

use fearless_simd::Simd;

use super::characters::Checked;
use super::index::{Index, Window};
use super::tokens::{Found, MAX_BATCH, Tokens};
use crate::tape::{Attribute, Nodes, ScopeId, Span};

/// The fewest tokens that a run starts by looking up.
const MIN_BATCH: usize = 8;
/// Two attributes of a tag whose identities agree in this modulus raise a [`Doubt`].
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
pub(super) struct Doubt;

#[derive(Default)]
pub(super) struct Replay {
    pub(super) tokens: Tokens,
    index: Index,
    lists: Box<Lists>,
    /// The tokens of the last run. What is looked up beyond the end of a run is wasted, so this sizes the first batch.
    last_run: usize,
}

#[derive(Clone, Copy, Default)]
struct Closing {
    /// The innermost open element before the token.
    element: u32,
    end: u32,
    token: u32,
}

struct Lists {
    closings: [Closing; MAX_BATCH],
    attribute_tokens: [u16; MAX_BATCH],
    /// For each identity of an attribute, the last tag that had it.
    last_seen: [u32; IDENTITIES],
    tags: u32,
}

impl Default for Lists {
    fn default() -> Self {
        Self { closings: [Closing::default(); _], attribute_tokens: [0; _], last_seen: [0; _], tags: 0 }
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
    ) -> Result<usize, Doubt> {
        let mut batch = (4 * std::mem::take(&mut self.last_run)).clamp(MIN_BATCH, MAX_BATCH);
        let mut is_exhausted = self.index.seek(at) == 0;
        loop {
            if is_exhausted {
                self.index.fill(simd, checked, at);
            }
            let window = self.index.window(checked.text);
            // No token adds more than one level.
            let count = window.len().min(batch).min(tree.max_depth - tree.open.len());
            let found = self.tokens.look_up(simd, window.first(count), tree.scope);
            let (is_stuck, whole_tags) = (found.len() < count, found.whole_tags());
            is_exhausted = count == window.len();
            // A tag with many attributes may need a larger batch.
            if whole_tags.len() == 0 && (is_stuck || count < batch || batch == MAX_BATCH) {
                return Ok(at);
            }
            let applied = self.lists.apply(&whole_tags, window, tree)?;
            at = self.index.advance(applied);
            self.last_run += applied;
            if is_stuck || applied < whole_tags.len() {
                return Ok(at);
            }
            batch = MAX_BATCH.min(batch * 4);
        }
    }
}

impl Lists {
    /// Returns how many tokens were applied: all, but for an end tag below the floor.
    #[inline(always)]
    fn apply(&mut self, found: &Found, window: Window, tree: &mut Tree) -> Result<usize, Doubt> {
        let (applied, closings, attributes) = self.start_elements(found, tree);
        let are_distinct = self.add_attributes(attributes, found, window, tree.nodes);
        if self.close_elements(closings, found, window, tree.nodes) && are_distinct { Ok(applied) } else { Err(Doubt) }
    }

    /// Also returns the lengths of the lists of closings and attributes.
    #[inline(never)]
    fn start_elements(&mut self, found: &Found, tree: &mut Tree) -> (usize, usize, usize) {
        let Tree { nodes: Nodes { elements, attributes, .. }, open, floor, .. } = tree;
        assert!((1..=open.len()).contains(floor) && found.len() <= MAX_BATCH);
        elements.reserve(found.len());
        open.reserve(found.len());
        let (all_elements, mut element_count) = (elements.as_mut_ptr(), elements.len());
        let (known_attributes, mut attribute_count) = (attributes.len(), attributes.len());
        let (mut applied, attribute_tokens) = (0, self.attribute_tokens.as_mut_ptr().wrapping_sub(known_attributes));

        // SAFETY: each token writes one of everything, whether or not it then counts it, and there is room for that.
        // `top` stays at or above the floor. An element's `end` and `value` are written when it closes, and no
        // one reads them before.
        unsafe {
            let (bottom, mut closing) = (open.as_mut_ptr(), self.closings.as_mut_ptr());
            let (lowest, mut top) = (bottom.add(*floor - 1), bottom.add(open.len() - 1));
            while applied < found.len() {
                let token = found.get_unchecked(applied);
                let next_top = top.wrapping_offset(token.descent.into());
                if next_top < lowest {
                    break;
                }
                let (started, innermost) = (all_elements.add(element_count), *top);
                (*started).name = token.name;
                (*started).parent = innermost;
                (*started).first_attribute = attribute_count as u32;
                top.add(1).write(element_count as u32);
                element_count += usize::from(token.opens);
                closing.write(Closing { element: innermost, end: element_count as u32, token: applied as u32 });
                closing = closing.byte_add(usize::from(token.closes) * size_of::<Closing>());
                attribute_tokens.wrapping_add(attribute_count).write(applied as u16);
                attribute_count += usize::from(token.attributes);
                (top, applied) = (next_top, applied + 1);
            }
            elements.set_len(element_count);
            open.set_len(top.offset_from_unsigned(bottom) + 1);
            (applied, closing.offset_from_unsigned(self.closings.as_ptr()), attribute_count - known_attributes)
        }
    }

    /// False if one seems to be repeated.
    #[inline(never)]
    fn add_attributes(&mut self, count: usize, found: &Found, window: Window, nodes: &mut Nodes) -> bool {
        let (mut is_repeated, mut tag, last_seen) = (false, self.tags, &mut self.last_seen);
        nodes.attributes.extend(self.attribute_tokens[..count].iter().map(|&number| {
            // SAFETY: the list holds numbers of found tokens, which are in the window.
            let (token, value) =
                unsafe { (found.get_unchecked(number.into()), window.gap_before(usize::from(number) + 1)) };
            tag = tag.wrapping_add(token.opens.into());
            is_repeated |= std::mem::replace(&mut last_seen[usize::from(token.identity) % IDENTITIES], tag) == tag;
            Attribute { name: token.attribute, value: Span::plain(value) }
        }));
        self.tags = tag;
        !is_repeated
    }

    /// False if an end tag has the wrong name.
    #[inline(never)]
    fn close_elements(&self, count: usize, found: &Found, window: Window, nodes: &mut Nodes) -> bool {
        let (elements, mut difference) = (nodes.elements.as_mut_ptr(), 0);
        for &Closing { element, end, token: number } in &self.closings[..count] {
            // SAFETY: the list holds numbers of found tokens, which are in the window, and of elements on the tape.
            unsafe {
                let (token, content) = (found.get_unchecked(number as usize), window.gap_before(number as usize));
                // An empty-element tag closes the last element, and has no content.
                let closed = elements.add(((element & token.end_tag) | ((end - 1) & !token.end_tag)) as usize);
                difference |= ((*closed).name.0 ^ token.name.0) & token.end_tag;
                (*closed).end = end;
                (*closed).value =
                    Span::plain(content.start & token.end_tag as usize..content.end & token.end_tag as usize);
            }
        }
        difference == 0
    }
}
