//! Remembers what the parser made of each piece of a tag.
//!
//! Markup is cut into tokens at the attribute values, as in `<a>`, `</a>`, `<a b="`, `" c="` and `"/>`. Within one
//! namespace scope a token always means the same, so finding it here stands for every check of its spelling.

use std::hash::BuildHasher;

use fearless_simd::{prelude::*, u8x32, u64x2};

use super::index::{READ_AHEAD, WINDOW, Window};
use super::tally::{Lists, MAX_BATCH, Sorted, Tally};
use crate::document::{NameId, ScopeId};
use crate::tuning::Threshold;

const SLOT_BITS: u32 = 15;
const SLOTS: usize = 1 << SLOT_BITS;
/// A token that finds no slot in this many is not kept, so that collisions cost little.
const PROBES: usize = 4;
/// The part of a token that is hashed.
const HEAD: usize = 32;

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
    tally: Tally,
    pub(super) name: NameId,
    pub(super) attribute: NameId,
    pub(super) identity: u16,
    /// All ones in an end tag.
    pub(super) end_tag: i8,
    closes: bool,
}

/// The start of a token in the text, with zeros after its end.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Head([u8; HEAD]);

#[derive(Default)]
pub(super) struct Tokens {
    table: Table,
    batch: Box<Batch>,
}

struct Table {
    /// Offsets of tokens, in bytes.
    slots: Box<[u32; SLOTS]>,
    /// The first matches nothing, and stands in every empty slot.
    tokens: Vec<Token>,
    tails: Vec<[u8; READ_AHEAD - HEAD]>,
    multiplier: u64,
}

struct Batch {
    heads: [Head; MAX_BATCH],
    offsets: [u32; MAX_BATCH],
    lists: Lists,
}

impl Default for Batch {
    fn default() -> Self {
        Self { heads: [Head::default(); _], offsets: [0; _], lists: Lists::default() }
    }
}

impl Default for Table {
    fn default() -> Self {
        Self {
            slots: vec![0; SLOTS].try_into().expect("the lengths agree"),
            tokens: vec![Token::default()],
            tails: vec![[0; _]],
            multiplier: foldhash::quality::RandomState::default().hash_one(0) | 1,
        }
    }
}

/// The tokens of whole tags that were found, in the order of the text.
pub(super) struct Found<'a> {
    tokens: &'a [Token],
    offsets: &'a [u32; MAX_BATCH],
    pub(super) sorted: Sorted<'a>,
    /// Whether the look-up ended at a token that it could not take.
    pub(super) is_stuck: bool,
}

impl<'a> Found<'a> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.sorted.total.tokens()
    }

    /// # Safety
    /// `number` must be less than [`Self::len`].
    #[inline(always)]
    pub(super) unsafe fn get_unchecked(&self, number: usize) -> &'a Token {
        // SAFETY: the offsets are those of tokens.
        unsafe { &*self.tokens.as_ptr().byte_add(*self.offsets.get_unchecked(number) as usize) }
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
            scope.0 << 2 | (u32::from(written[0] != b'<') * IN_TAG) | (u32::from(!rest.is_empty()) * HAS_TAIL);
        let table = &mut self.table;
        if table.tokens.len() >= Threshold::MostTokens.get() {
            table.slots.fill(0);
            table.tokens.truncate(1);
            table.tails.truncate(1);
        }
        let folded = head.as_chunks().0.iter().fold(0, |sum, word| sum ^ u64::from_ne_bytes(*word));
        let first = slot(folded, table.multiplier_in(scope));
        for probe in first..first + PROBES {
            let number = table.slots[probe % SLOTS] as usize / size_of::<Token>();
            if number == 0 {
                table.slots[probe % SLOTS] = size_of_val(&table.tokens[..]) as u32;
                let is_end_tag = written.starts_with(b"</");
                let opens = written[0] == b'<' && !is_end_tag;
                let (attribute, identity) = effect.attribute.unwrap_or_default();
                table.tokens.push(Token {
                    head,
                    context,
                    next_context: scope.0 << 2 | effect.attribute.map_or(0, |_| IN_TAG),
                    end_tag: if is_end_tag { !0 } else { 0 },
                    name: effect.name,
                    attribute,
                    identity: identity as u16,
                    tally: Tally::of_token(opens, effect.attribute.is_some(), effect.closes),
                    closes: effect.closes,
                });
                table.tails.push(tail);
            }
            let known = &table.tokens[number];
            if number == 0 || (known.context == context && known.head == head && table.tails[number] == tail) {
                return;
            }
        }
    }

    /// Looks up the tokens of `window`, up to one that is unknown, cannot follow the last, or closes more than `depth`
    /// of the open elements.
    ///
    /// Hashing and comparing are separate loops, as the processor overlaps far more rounds of a short one. They
    /// take turns after `stride` tokens.
    #[inline(always)]
    pub(super) fn look_up<S: Simd>(
        &mut self,
        simd: S,
        window: Window,
        scope: ScopeId,
        depth: usize,
        stride: usize,
    ) -> Found<'_> {
        let (table, count, multiplier) = (&self.table, window.len(), self.table.multiplier_in(scope));
        let Batch { heads, offsets, lists } = &mut *self.batch;
        let (mut sorted, mut context, mut hashed) = (Sorted::new(lists, depth), scope.0 << 2, 0);
        let mut known = 0;
        while known < count {
            if known == hashed {
                hashed = count.min(known + stride);
                let (heads, offsets) = (&mut heads[known..hashed], &mut offsets[known..hashed]);
                hash(simd, window.part(known..hashed), &table.slots, multiplier, heads, offsets);
            }
            context =
                take_fitting(simd, &table.tokens, &heads[known..hashed], &offsets[known..hashed], context, &mut sorted);
            known = sorted.total.tokens();
            if known < hashed {
                let Some(number) = table.probe(simd, window.token(known), multiplier, context) else { break };
                let token = &table.tokens[number];
                // SAFETY: `known` tokens were pushed, and `hashed` is at most a batch.
                if !unsafe { sorted.push(token.tally, token.closes) } {
                    break;
                }
                offsets[known] = (number * size_of::<Token>()) as u32;
                (known, context) = (known + 1, token.next_context);
            }
        }
        let tallies = offsets[..known].iter().map(|&offset| table.tokens[offset as usize / size_of::<Token>()].tally);
        for unfinished in tallies.rev().take_while(|tally| tally.attributes() != 0) {
            sorted.pop(unfinished);
        }
        Found { tokens: &table.tokens, offsets, sorted, is_stuck: known < count }
    }
}

impl Table {
    #[inline(always)]
    fn multiplier_in(&self, scope: ScopeId) -> u64 {
        self.multiplier.wrapping_mul(u64::from(scope.0) * 2 + 1)
    }

    /// The number of a token that may be long, or not in its first slot.
    #[inline(always)]
    fn probe<S: Simd>(&self, simd: S, (written, last): (&[u8], usize), multiplier: u64, context: u32) -> Option<usize> {
        if last >= READ_AHEAD {
            return None;
        }
        // SAFETY: a window is longer than `READ_AHEAD`.
        let (head, tail) = unsafe {
            (keep_through(simd, written, last), keep_through(simd, &written[HEAD..], last.saturating_sub(HEAD)))
        };
        let (first, context) = (slot(fold(head), multiplier), context | (u32::from(last >= HEAD) * HAS_TAIL));
        for probe in first..first + PROBES {
            let number = self.slots[probe % SLOTS] as usize / size_of::<Token>();
            if self.tokens[number].fits(simd, head, context)
                && (last < HEAD || tail.simd_eq(u8x32::from_slice(simd, &self.tails[number])).all_true())
            {
                return Some(number);
            }
        }
        None
    }
}

impl Token {
    #[inline(always)]
    fn fits<S: Simd>(&self, simd: S, head: u8x32<S>, context: u32) -> bool {
        self.context == context && head.simd_eq(u8x32::from_slice(simd, &self.head)).to_bitmask() as u32 == !0
    }
}

/// Writes the head of each token, and what stands in its first slot. Inlined, this loop and the next run out of
/// registers.
#[inline(never)]
fn hash<S: Simd>(
    simd: S,
    window: Window,
    slots: &[u32; SLOTS],
    multiplier: u64,
    heads: &mut [Head],
    offsets: &mut [u32],
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let count = window.len();
            for (number, (head, offset)) in heads[..count].iter_mut().zip(&mut offsets[..count]).enumerate() {
                let (written, last) = window.token(number);
                // SAFETY: a token is within a window.
                let key = unsafe { keep_through(simd, written, last) };
                key.store_slice(&mut head.0);
                *offset = slots[slot(fold(key), multiplier)];
            }
        },
    );
}

/// Pushes the tokens that stand in their first slots, up to one that does not, and returns the context after them.
#[inline(never)]
fn take_fitting<S: Simd>(
    simd: S,
    tokens: &[Token],
    heads: &[Head],
    offsets: &[u32],
    mut context: u32,
    sorted: &mut Sorted,
) -> u32 {
    assert!(sorted.total.tokens() + heads.len() <= MAX_BATCH);
    simd.vectorize(
        #[inline(always)]
        move || {
            sorted.in_registers(
                #[inline(always)]
                |sorted| {
                    for (head, &offset) in heads.iter().zip(offsets) {
                        // SAFETY: a slot holds the offset of a token.
                        let token = unsafe { &*tokens.as_ptr().byte_add(offset as usize) };
                        let fits = token.fits(simd, u8x32::from_slice(simd, &head.0), context);
                        // SAFETY: there is room for all the heads.
                        if !(fits && unsafe { sorted.push(token.tally, token.closes) }) {
                            break;
                        }
                        context = token.next_context;
                    }
                },
            );
            context
        },
    )
}

/// The first bytes of `written` up to and with the one at `last`, and then zeros.
///
/// # Safety
/// `last` must be less than [`WINDOW`].
#[inline(always)]
unsafe fn keep_through<S: Simd>(simd: S, written: &[u8], last: usize) -> u8x32<S> {
    static MASKS: [u8; WINDOW + HEAD] = {
        let mut masks = [0; _];
        masks.split_at_mut(WINDOW).0.copy_from_slice(&[0xFF; WINDOW]);
        masks
    };
    // SAFETY: the caller vouches for `last`.
    let mask = unsafe { MASKS.get_unchecked(WINDOW - 1 - last..WINDOW - 1 - last + HEAD) };
    u8x32::from_slice(simd, &written[..HEAD]) & u8x32::from_slice(simd, mask)
}

#[inline(always)]
fn fold<S: Simd>(head: u8x32<S>) -> u64 {
    let (low, high) = head.split();
    let words: u64x2<S> = (low ^ high).bitcast();
    words[0] ^ words[1]
}

#[inline(always)]
fn slot(folded: u64, multiplier: u64) -> usize {
    (folded.wrapping_mul(multiplier) >> (64 - SLOT_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_that_collide_take_only_a_few_slots() {
        let (mut tokens, effect) = (Tokens::default(), Effect { name: NameId(1), attribute: None, closes: false });
        for number in 0..1000 {
            // Two equal words cancel out in the fold, whatever the multiplier.
            tokens.learn(format!("<nnnnnnn{number:08}{number:08}>").as_bytes(), ScopeId(0), effect);
        }
        assert_eq!(tokens.table.tokens.len(), 1 + PROBES);
    }
}
