//! The fast path: remembers what the parser made of each piece of a tag, and does the same when it comes again.
//!
//! Markup is cut into tokens at the attribute values, as in `<a>`, `</a>`, `<a b="`, `" c="` and `"/>`. One loop
//! applies them all with the same instructions, so the order of the tags costs no mispredicted branch. It stops at the
//! first token that is unknown or out of place, and leaves that tag to the parser.

use std::hash::BuildHasher;

use fearless_simd::{prelude::*, u8x32, u64x2};

use super::characters::Checked;
use super::index::{Index, READ_AHEAD, keep_first};
use crate::tape::{Attribute, Element, NameId, Nodes, ScopeId, Span};

const SLOT_BITS: u32 = 13;
const SLOTS: usize = 1 << SLOT_BITS;
const MAX_TOKENS: usize = SLOTS / 4;
/// A token that finds no slot in this many is not kept, so that collisions cost little.
const PROBES: usize = 4;
const HALF: usize = READ_AHEAD / 2;

/// An element whose end tag is still to come.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub(super) element: u32,
    /// The name of an end tag that the fast path may close it with.
    pub(super) closer: NameId,
}

impl Open {
    /// The closer of an element that only the parser may close.
    pub(super) const PARSER_ONLY: NameId = NameId(0);
}

/// What a token does.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    /// The element that it starts or ends.
    pub(super) name: NameId,
    /// The attribute whose value follows, and a number that a repeated attribute would share.
    pub(super) attribute: Option<(NameId, u32)>,
    pub(super) closes: bool,
}

/// An [`Effect`] as operands, in one cache line with its key.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Token {
    head: [u8; HALF],
    /// All ones in an end tag.
    end_tag: u64,
    attribute_bit: u64,
    /// Twice the scope, plus one if the token follows an attribute's value.
    context: u32,
    name: NameId,
    attribute: NameId,
    opens: u8,
    closes: u8,
    attributes: u8,
}

pub(super) struct Tokens {
    slots: Box<[u16; SLOTS]>,
    /// The first matches nothing, and stands in every empty slot.
    tokens: Vec<Token>,
    /// The second half of each token.
    tails: Vec<[u8; HALF]>,
    multiplier: u64,
    /// Longer tokens are not learnt.
    pub(super) longest: usize,
    index: Index,
    /// The first entry of the index that has not been read.
    next: usize,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            slots: Box::new([0; SLOTS]),
            tokens: vec![Token::default()],
            tails: vec![[0; HALF]],
            multiplier: foldhash::quality::RandomState::default().hash_one(0) | 1,
            longest: 2 * HALF,
            index: Index::default(),
            next: 0,
        }
    }
}

/// The tape and the open elements, which the fast path and the parser take turns to extend.
pub(super) struct Tree<'a> {
    pub(super) nodes: &'a mut Nodes,
    pub(super) open: &'a mut Vec<Open>,
    pub(super) scope: ScopeId,
    pub(super) max_depth: usize,
}

impl Tokens {
    pub(super) fn restart(&mut self) {
        (self.index.len, self.next) = (0, 0);
    }

    /// Remembers a token that the parser has found well-formed in `scope`.
    pub(super) fn learn(&mut self, written: &[u8], scope: ScopeId, effect: Effect) {
        if written.len() > self.longest {
            return;
        }
        let mut halves = [[0; HALF]; 2];
        halves.as_flattened_mut()[..written.len()].copy_from_slice(written);
        let [head, tail] = halves;
        let context = scope.0 * 2 + u32::from(written[0] == b'"');
        if self.tokens.len() == MAX_TOKENS {
            self.slots.fill(0);
            self.tokens.truncate(1);
            self.tails.truncate(1);
        }
        let words = halves.as_flattened().as_chunks().0.iter();
        let first = slot(words.fold(0, |sum, word| sum ^ u64::from_ne_bytes(*word)), scope, self.multiplier);
        for probe in first..first + PROBES {
            let number = usize::from(self.slots[probe % SLOTS]);
            if number == 0 {
                self.slots[probe % SLOTS] = self.tokens.len() as u16;
                let is_end_tag = written.starts_with(b"</");
                self.tokens.push(Token {
                    head,
                    end_tag: if is_end_tag { !0 } else { 0 },
                    attribute_bit: effect.attribute.map_or(0, |(_, identity)| 1 << (identity % 64)),
                    context,
                    name: effect.name,
                    attribute: effect.attribute.unwrap_or_default().0,
                    opens: u8::from(written[0] == b'<' && !is_end_tag),
                    closes: effect.closes.into(),
                    attributes: effect.attribute.is_some().into(),
                });
                self.tails.push(tail);
            }
            let known = &self.tokens[number];
            if number == 0 || (known.context == context && known.head == head && self.tails[number] == tail) {
                return;
            }
        }
    }

    /// Reads on from `at`, in content, for as long as it can. Returns where the parser must go on, again in content.
    #[inline(always)]
    pub(super) fn run<S: Simd>(&mut self, simd: S, checked: Checked, mut at: usize, tree: &mut Tree) -> usize {
        while self.next < self.index.len && (self.index.positions[self.next] as usize) < at {
            self.next += 1;
        }
        let mut is_exhausted = self.next + 2 > self.index.len;
        loop {
            if is_exhausted {
                self.index.fill(simd, checked, at);
                self.next = 1;
            }
            self.index.positions[self.next - 1] = at as u32 - 1;
            let (first, available) = (self.next, (self.index.len - self.next) / 2);
            // No token adds more than one level.
            let count = available.min(tree.max_depth - tree.open.len());
            let applied = self.apply(simd, checked.text, count, tree);
            at = self.index.positions[self.next - 1] as usize + 1;
            if applied < count || self.next == first {
                return at;
            }
            is_exhausted = count == available;
        }
    }

    /// Applies up to `count` tokens, and returns how many fitted. It takes back those of an unfinished tag.
    #[inline(always)]
    fn apply<S: Simd>(&mut self, simd: S, text: &str, count: usize, tree: &mut Tree) -> usize {
        let Tree { nodes: Nodes { elements, attributes, .. }, open, scope, .. } = tree;
        assert!(open.first().is_some_and(|root| root.closer == Open::PARSER_ONLY));
        // Each token writes one of each, whether or not it then counts them.
        elements.reserve(count);
        attributes.reserve(count);
        open.reserve(count);
        let (origin, scope) = (self.index.origin(text), *scope);
        let (all_elements, all_attributes) = (elements.as_mut_ptr(), attributes.as_mut_ptr());
        let (mut element_count, mut attribute_count) = (elements.len(), attributes.len());
        let (mut in_tag, mut seen_attributes) = (0, 0);
        let first = self.index.positions[self.next - 1..self.next + 2 * count + 1].as_ptr().wrapping_add(1);
        let mut position = first;

        // SAFETY: the slice above holds `count` pairs of positions and one more on either side. Each position of a pair
        // has `READ_AHEAD` bytes after it. Room for `count` more nodes is reserved, each is written before it is
        // counted, and `top` never passes below the root, since no token closes it or follows its start.
        unsafe {
            let mut top = open.as_mut_ptr().add(open.len() - 1);
            while position < first.add(2 * count) {
                let (start, end) = (*position as usize, *position.add(1) as usize);
                let written = &*origin.wrapping_add(start).cast::<[[u8; HALF]; 2]>();
                let Some(token) = self.find(simd, written, end - start, scope, in_tag) else { break };
                let Open { element: parent, closer } = *top;
                if (closer.0 ^ token.name.0) & token.end_tag as u32 != 0 || seen_attributes & token.attribute_bit != 0 {
                    break;
                }
                let Token { name, end_tag, .. } = *token;
                let started = all_elements.add(element_count);
                (*started).name = name;
                (*started).parent = parent;
                (*started).first_attribute = attribute_count as u32;
                top.add(1).write(Open { element: element_count as u32, closer: name });
                top = top.add(token.opens.into());
                element_count += usize::from(token.opens);

                // The token that closes an element is the last to write these.
                let innermost = all_elements.add((*top).element as usize);
                (*innermost).end = element_count as u32;
                (*innermost).value = Span::between(position.sub(1).cast::<[u32; 2]>().read(), end_tag);
                top = top.sub(token.closes.into());

                let value = Span::between(position.add(1).cast::<[u32; 2]>().read(), !0);
                all_attributes.add(attribute_count).write(Attribute { name: token.attribute, value });
                in_tag = u32::from(token.attributes);
                attribute_count += in_tag as usize;
                seen_attributes = (seen_attributes | token.attribute_bit) & u64::from(in_tag).wrapping_neg();
                position = position.add(2);
            }
            let applied = position.offset_from_unsigned(first) / 2;
            self.next += 2 * applied;
            if in_tag != 0 {
                element_count -= 1;
                let given = attribute_count - (*all_elements.add(element_count)).first_attribute as usize;
                attribute_count -= given;
                self.next -= 2 * given;
                top = top.sub(1);
            }
            elements.set_len(element_count);
            attributes.set_len(attribute_count);
            open.set_len(top.offset_from_unsigned(open.as_ptr()) + 1);
            applied
        }
    }

    /// Looks up the token whose last byte is at `last` in `written`.
    #[inline(always)]
    fn find<S: Simd>(
        &self,
        simd: S,
        written: &[[u8; HALF]; 2],
        last: usize,
        scope: ScopeId,
        in_tag: u32,
    ) -> Option<&Token> {
        let (head, context) = (u8x32::from_slice(simd, &written[0]), scope.0 * 2 + in_tag);
        if last < HALF {
            let head = keep_first(head, last + 1);
            self.probe(head, scope, |token, _| {
                token.context == context && head.simd_eq(u8x32::from_slice(simd, &token.head)).all_true()
            })
        } else if last < 2 * HALF {
            let tail = keep_first(u8x32::from_slice(simd, &written[1]), last + 1 - HALF);
            self.probe(head ^ tail, scope, |token, number| {
                token.context == context
                    && (head.simd_eq(u8x32::from_slice(simd, &token.head))
                        & tail.simd_eq(u8x32::from_slice(simd, &self.tails[number])))
                    .all_true()
            })
        } else {
            None
        }
    }

    #[inline(always)]
    fn probe<S: Simd>(&self, key: u8x32<S>, scope: ScopeId, fits: impl Fn(&Token, usize) -> bool) -> Option<&Token> {
        let (low, high) = key.split();
        let words: u64x2<S> = (low ^ high).bitcast();
        let first = slot(words[0] ^ words[1], scope, self.multiplier);
        let at = |slot: usize| {
            let number = usize::from(self.slots[slot % SLOTS]);
            // SAFETY: a slot holds the number of a token.
            Some(unsafe { self.tokens.get_unchecked(number) }).filter(|token| fits(token, number))
        };
        if let Some(token) = at(first) {
            return Some(token);
        }
        unlikely();
        for slot in first + 1..first + PROBES {
            if let Some(token) = at(slot) {
                return Some(token);
            }
        }
        None
    }
}

#[cold]
fn unlikely() {}

/// `folded` is the XOR of the token's words.
#[inline(always)]
fn slot(folded: u64, scope: ScopeId, multiplier: u64) -> usize {
    (folded.wrapping_add(scope.0.into()).wrapping_mul(multiplier) >> (64 - SLOT_BITS)) as usize
}
