//! Remembers what the parser made of each piece of a tag.
//!
//! Markup is cut into tokens at the attribute values, as in `<a>`, `</a>`, `<a b="`, `" c="` and `"/>`. Within one
//! namespace scope a token always means the same, so finding it here stands for every check of its spelling.

use std::hash::BuildHasher;

use fearless_simd::{prelude::*, u8x32, u64x2};

use super::index::{READ_AHEAD, WINDOW, Window};
use crate::tape::{NameId, ScopeId};

const SLOT_BITS: u32 = 15;
const SLOTS: usize = 1 << SLOT_BITS;
const MAX_TOKENS: usize = SLOTS / 2;
/// A token that finds no slot in this many is not kept, so that collisions cost little.
const PROBES: usize = 4;
/// The part of a token that is hashed.
const HEAD: usize = 32;
/// The most tokens that are looked up at once.
pub(super) const MAX_BATCH: usize = 256;

/// A bit of a context: the token follows an attribute's value.
const IN_TAG: u32 = 1;
/// A bit of a context: the token is longer than its head.
const HAS_TAIL: u32 = 2;

/// What a token does.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    /// The element that it belongs to.
    pub(super) name: NameId,
    /// The attribute whose value follows, and a number that a repeated attribute would share.
    pub(super) attribute: Option<(NameId, u32)>,
    pub(super) closes: bool,
}

/// An [`Effect`] as operands, in one cache line with its key.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Token {
    head: [u8; HEAD],
    /// The scope, shifted up, with [`IN_TAG`] and [`HAS_TAIL`]: of this token, and of the one after it.
    context: u32,
    next_context: u32,
    /// All ones in an end tag.
    pub(super) end_tag: u32,
    pub(super) name: NameId,
    pub(super) attribute: NameId,
    pub(super) identity: u16,
    /// How many elements it opens and closes, and how many attributes it starts: 0 or 1.
    pub(super) opens: u8,
    pub(super) closes: u8,
    pub(super) attributes: u8,
    /// `opens` less `closes`.
    pub(super) descent: i8,
}

/// The start of a token in the text, with zeros after its end.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Head([u8; HEAD]);

pub(super) struct Tokens {
    slots: Box<[u16; SLOTS]>,
    /// The first matches nothing, and stands in every empty slot.
    tokens: Vec<Token>,
    tails: Vec<[u8; READ_AHEAD - HEAD]>,
    multiplier: u64,
    heads: Box<[Head; MAX_BATCH]>,
    found: Box<[u32; MAX_BATCH]>,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            slots: vec![0; SLOTS].try_into().expect("the lengths agree"),
            tokens: vec![Token::default()],
            tails: vec![[0; _]],
            multiplier: foldhash::quality::RandomState::default().hash_one(0) | 1,
            heads: Box::new([Head::default(); _]),
            found: Box::new([0; _]),
        }
    }
}

/// Tokens that were found, in the order of the text.
pub(super) struct Found<'a> {
    tokens: &'a [Token],
    /// In bytes.
    offsets: &'a [u32],
}

impl<'a> Found<'a> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.offsets.len()
    }

    /// # Safety
    /// `number` must be less than [`Self::len`].
    #[inline(always)]
    pub(super) unsafe fn get_unchecked(&self, number: usize) -> &'a Token {
        // SAFETY: the offsets are those of tokens.
        unsafe { &*self.tokens.as_ptr().byte_add(*self.offsets.get_unchecked(number) as usize) }
    }

    /// Leaves out the tokens of a last tag that is unfinished.
    #[inline(always)]
    pub(super) fn whole_tags(&self) -> Self {
        let ends_tag = |&offset: &u32| self.tokens[offset as usize / size_of::<Token>()].attributes == 0;
        let len = self.offsets.iter().rposition(ends_tag).map_or(0, |last| last + 1);
        Self { tokens: self.tokens, offsets: &self.offsets[..len] }
    }
}

impl Tokens {
    /// Remembers a token that the parser has found well-formed in `scope`.
    pub(super) fn learn(&mut self, written: &[u8], scope: ScopeId, effect: Effect) {
        if written.len() > READ_AHEAD {
            return;
        }
        let (mut head, mut tail) = ([0; HEAD], [0; _]);
        let (first, rest) = written.split_at(written.len().min(HEAD));
        head[..first.len()].copy_from_slice(first);
        tail[..rest.len()].copy_from_slice(rest);
        let context =
            scope.0 << 2 | (u32::from(written[0] == b'"') * IN_TAG) | (u32::from(!rest.is_empty()) * HAS_TAIL);
        if self.tokens.len() == MAX_TOKENS {
            self.slots.fill(0);
            self.tokens.truncate(1);
            self.tails.truncate(1);
        }
        let folded = head.as_chunks().0.iter().fold(0, |sum, word| sum ^ u64::from_ne_bytes(*word));
        let first = slot(folded, scope, self.multiplier);
        for probe in first..first + PROBES {
            let number = usize::from(self.slots[probe % SLOTS]);
            if number == 0 {
                self.slots[probe % SLOTS] = self.tokens.len() as u16;
                let is_end_tag = written.starts_with(b"</");
                let opens = written[0] == b'<' && !is_end_tag;
                let (attribute, identity) = effect.attribute.unwrap_or_default();
                self.tokens.push(Token {
                    head,
                    context,
                    next_context: scope.0 << 2 | effect.attribute.map_or(0, |_| IN_TAG),
                    end_tag: if is_end_tag { !0 } else { 0 },
                    name: effect.name,
                    attribute,
                    identity: identity as u16,
                    opens: opens.into(),
                    closes: effect.closes.into(),
                    attributes: effect.attribute.is_some().into(),
                    descent: i8::from(opens) - i8::from(effect.closes),
                });
                self.tails.push(tail);
            }
            let known = &self.tokens[number];
            if number == 0 || (known.context == context && known.head == head && self.tails[number] == tail) {
                return;
            }
        }
    }

    /// Looks up the tokens of `window`, up to one that is unknown or cannot follow the last.
    ///
    /// Hashing and comparing are separate loops, as the processor overlaps far more rounds of a short one.
    #[inline(always)]
    pub(super) fn look_up<S: Simd>(&mut self, simd: S, window: Window, scope: ScopeId) -> Found<'_> {
        let (slots, tokens, multiplier) = (&*self.slots, &self.tokens[..], self.multiplier);
        let count = window.len();
        let (heads, found) = (&mut self.heads[..count], &mut self.found[..count]);
        for (number, (head, offset)) in heads.iter_mut().zip(&mut *found).enumerate() {
            let (written, last) = window.token(number);
            let key = keep_through(simd, written, last);
            key.store_slice(&mut head.0);
            *offset = u32::from(slots[slot(fold(key), scope, multiplier)]) * size_of::<Token>() as u32;
        }
        let (mut known, mut context) = (0, scope.0 << 2);
        while known < count {
            let key = u8x32::from_slice(simd, &heads[known].0);
            let fits = |token: &Token, context| {
                token.context == context && key.simd_eq(u8x32::from_slice(simd, &token.head)).to_bitmask() as u32 == !0
            };
            // SAFETY: a slot holds the number of a token.
            let mut token = unsafe { &*tokens.as_ptr().byte_add(found[known] as usize) };
            if !fits(token, context) {
                unlikely();
                let (written, last @ ..READ_AHEAD) = window.token(known) else { break };
                let tail = (last >= HEAD).then(|| keep_through(simd, &written[HEAD..], last - HEAD));
                let (first, context) = (slot(fold(key), scope, multiplier), context | tail.map_or(0, |_| HAS_TAIL));
                let mut number = 0;
                for probe in first..first + PROBES {
                    let candidate = usize::from(slots[probe % SLOTS]);
                    let known_tail = u8x32::from_slice(simd, &self.tails[candidate]);
                    if fits(&tokens[candidate], context) && tail.is_none_or(|tail| tail.simd_eq(known_tail).all_true())
                    {
                        number = candidate;
                        break;
                    }
                }
                if number == 0 {
                    break;
                }
                (found[known], token) = ((number * size_of::<Token>()) as u32, &tokens[number]);
            }
            context = token.next_context;
            known += 1;
        }
        Found { tokens, offsets: &found[..known] }
    }
}

#[cold]
fn unlikely() {}

/// The first bytes of `written` up to and with the one at `last`, which is within a window, and then zeros.
#[inline(always)]
fn keep_through<S: Simd>(simd: S, written: &[u8], last: usize) -> u8x32<S> {
    static MASKS: [u8; WINDOW + HEAD] = {
        let mut masks = [0; _];
        masks.split_at_mut(WINDOW).0.copy_from_slice(&[0xFF; WINDOW]);
        masks
    };
    u8x32::from_slice(simd, &written[..HEAD]) & u8x32::from_slice(simd, &MASKS[WINDOW - 1 - last % WINDOW..][..HEAD])
}

#[inline(always)]
fn fold<S: Simd>(head: u8x32<S>) -> u64 {
    let (low, high) = head.split();
    let words: u64x2<S> = (low ^ high).bitcast();
    words[0] ^ words[1]
}

#[inline(always)]
fn slot(folded: u64, scope: ScopeId, multiplier: u64) -> usize {
    (folded.wrapping_mul(multiplier.wrapping_mul(u64::from(scope.0) * 2 + 1)) >> (64 - SLOT_BITS)) as usize
}
