//! The layout of a *posting list*: all that one test wakes, side by side in one array so that one fetch brings it.
//!
//! The list of `symbol = 'TEA'` has, in order:
//!
//! | Part | For example |
//! |---|---|
//! | A header | The field `symbol`, and the counts of what follows |
//! | The test, if it is an equality | `= 'TEA'`, to tell it from others with the same hash |
//! | Notes | The fact of `symbol = 'TEA' or symbol = 'COF'`, which holds if this test does |
//! | Postings | For `/quote[symbol = 'TEA'][venue = 'X']`: its slot, the fact `venue = 'X'`, its residual test and its id |
//! | Threshold lists | For all `/quote[symbol = 'TEA'][price > N]` |
//! | Their limits and ids | 10, 20 and 30, with the ids of each in that order, so a price of 25 copies the first two |

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};

use super::keys::Fact;
use crate::index::deferred::Target;
use crate::plan::twig::Twig;
use crate::support::simd;
use crate::tuning::Threshold;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    pub(super) field: u32,
    pub(super) notes: u32,
    pub(super) postings: u32,
    pub(super) threshold_lists: u32,
    pub(super) boxes: u32,
    pub(super) first_boxes: u32,
}

/// A fact that is noted if the list's test holds on the path with this slot.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Note {
    pub(super) slot: u32,
    pub(super) fact: u32,
}

/// What must hold where a trigger has fired, cheapest test first.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Guard {
    pub(super) facts: [Fact; 4],
    pub(super) slot: u32,
    pub(super) residual: u32,
}

/// One twig under one trigger, or many that have the same guard there.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Posting {
    pub(super) guard: Guard,
    pub(super) answer: Answer,
}

/// A twig's mark, by which it is answered only once for a message, and its [`Target`]. Or a *batch* of those, which has
/// a mark of its own.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Answer {
    mark_and_tag: u32,
    /// By the tag: an id, the offset of a count and that many ids, the number of a deferred entry, or the offset of a
    /// count and that many other answers.
    operand: u32,
}

impl Answer {
    /// Several ids are appended to `lists`.
    pub(super) fn new(mark: usize, target: Target, lists: &mut Vec<u64>) -> Self {
        let (tag, operand) = match target {
            Target::Ids(&[id]) => (0, id),
            Target::Ids(ids) => (1, append(lists, &[&[ids.len() as u32], ids].concat())),
            Target::Deferred(entry) => (2, entry),
        };
        Self { mark_and_tag: (mark as u32) << 2 | tag, operand }
    }

    /// None of `answers` may be a batch.
    pub(super) fn batch(mark: usize, answers: &[Self], lists: &mut Vec<u64>) -> Self {
        let operand = append(lists, &[answers.len() as u64]);
        append(lists, answers);
        Self { mark_and_tag: (mark as u32) << 2 | 3, operand }
    }

    #[inline]
    pub(super) fn is_batch(self) -> bool {
        self.mark_and_tag & 3 == 3
    }

    /// Those of a batch, or else itself.
    pub(super) fn members<'a>(&'a self, lists: &'a [u64]) -> &'a [Self] {
        if !self.is_batch() {
            return std::slice::from_ref(self);
        }
        let (count, rest) = lists[self.operand as usize..].split_first().expect("a batch has a count");
        cast_slice(&rest[..*count as usize])
    }

    pub(super) fn targets<'a>(&'a self, lists: &'a [u64]) -> impl Iterator<Item = Target<'a>> {
        self.members(lists).iter().map(|member| member.target(lists))
    }

    #[inline]
    pub(super) fn mark(self) -> usize {
        (self.mark_and_tag >> 2) as usize
    }

    #[inline]
    pub(super) fn is_one_id(self) -> bool {
        self.mark_and_tag & 3 == 0
    }

    #[inline]
    pub(super) fn operand(self) -> u32 {
        self.operand
    }

    /// It must not be a batch.
    #[inline]
    pub(super) fn target<'a>(&'a self, lists: &'a [u64]) -> Target<'a> {
        match self.mark_and_tag & 3 {
            0 => Target::Ids(std::slice::from_ref(&self.operand)),
            1 => {
                let ids: &[u32] = cast_slice(&lists[self.operand as usize..]);
                Target::Ids(&ids[1..][..ids[0] as usize])
            }
            _ => Target::Deferred(self.operand),
        }
    }
}

/// Twigs that differ only in one limit, sorted so that those which a number passes come first.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ThresholdList {
    pub(super) guard: Guard,
    pub(super) view: u32,
    /// 1 if they are upper limits, which are stored negated, and 0 if they are lower limits.
    pub(super) is_upper: u32,
    pub(super) limits: u32,
    /// The offset of the limits. After them stands how many ids come before each, and then the ids.
    pub(super) at: u32,
}

/// So many limits are compared all at once, with whatever follows them, which takes no branch and no chain of loads.
const FEW_LIMITS: usize = 12;

impl ThresholdList {
    /// How many ids a view with this least and greatest number passes, and all words from the first id on.
    #[inline]
    pub(super) fn passed<'a>(&self, lists: &'a [u64], [least, greatest]: [f64; 2]) -> (usize, &'a [u32]) {
        let (words, count) = (&lists[self.at as usize..], self.limits as usize);
        let (ends, ids) = cast_slice::<u64, u32>(&words[count..]).split_at(count + 1);
        let (limits, number) = (cast_slice::<u64, f64>(words), if self.is_upper == 0 { greatest } else { -least });
        let passed = match limits
            .first_chunk::<FEW_LIMITS>()
            .filter(|_| count <= FEW_LIMITS.min(Threshold::MostComparedLimits.get()))
        {
            Some(few) => {
                let passes = few.iter().rev().fold(0_u32, |passes, &limit| 2 * passes + u32::from(limit <= number));
                (passes.trailing_ones() as usize).min(count)
            }
            None => limits[..count].partition_point(|&limit| limit <= number),
        };
        (ends[passed] as usize, ids)
    }

    pub(super) fn all_ids<'a>(&self, lists: &'a [u64]) -> &'a [u32] {
        let (count, ids) = self.passed(lists, [f64::NEG_INFINITY, f64::INFINITY]);
        &ids[..count]
    }
}

/// Appends the first `count` of `from`. A few are copied as a block of one size, to save a mispredicted branch.
#[inline(always)]
pub(super) fn copy_ids(from: &[u32], count: usize, ids: &mut Vec<u32>) {
    let end = ids.len() + count;
    match from.first_chunk::<16>().filter(|block| count <= block.len()) {
        Some(block) => ids.extend_from_slice(block),
        None => ids.extend_from_slice(&from[..count]),
    }
    ids.truncate(end);
}

pub(super) struct PostingList<'a> {
    pub(super) notes: &'a [Note],
    pub(super) postings: &'a [Posting],
    header: &'a Header,
    after_postings: &'a [u64],
}

const fn words<T>() -> usize {
    size_of::<T>() / 8
}

#[inline]
fn header(lists: &[u64], at: u32) -> &Header {
    &cast_slice(&lists[at as usize..][..words::<Header>()])[0]
}

/// Starts to fetch the first cache lines of a list.
#[inline(always)]
pub(super) fn prefetch<const LINES: usize>(lists: &[u64], at: u32) {
    (0..LINES).for_each(|line| simd::prefetch(lists, at as usize + 8 * line));
}

/// A list's field and test.
#[inline]
pub(super) fn key(lists: &[u64], at: u32) -> (u32, Twig<'_>) {
    (header(lists, at).field, Twig::at(lists, at as usize + words::<Header>()))
}

impl<'a> PostingList<'a> {
    #[inline(always)]
    pub(super) fn at(lists: &'a [u64], at: u32) -> Self {
        let header = header(lists, at);
        let body = &lists[at as usize + words::<Header>() + key(lists, at).1.size()..];
        let (notes, rest) = body.split_at(header.notes as usize);
        let (postings, after_postings) = rest.split_at(header.postings as usize * words::<Posting>());
        Self { notes: cast_slice(notes), postings: cast_slice(postings), header, after_postings }
    }

    #[inline(always)]
    pub(super) fn has_ranges(&self) -> bool {
        self.header.threshold_lists | self.header.boxes != 0
    }

    #[inline(always)]
    pub(super) fn threshold_lists(&self) -> &'a [ThresholdList] {
        cast_slice(&self.after_postings[..self.header.threshold_lists as usize * words::<ThresholdList>()])
    }

    /// Its trees among those of all lists.
    pub(super) fn boxes(&self) -> Range<usize> {
        self.header.first_boxes as usize..(self.header.first_boxes + self.header.boxes) as usize
    }
}

/// Appends `items`, padded to a whole word, and returns their offset.
pub(super) fn append<T: Pod>(lists: &mut Vec<u64>, items: &[T]) -> u32 {
    let at = lists.len();
    lists.resize(at + size_of_val(items).div_ceil(8), 0);
    overwrite(lists, at as u32, items);
    u32::try_from(at).expect("the lists of one index stay below 32 GiB")
}

pub(super) fn overwrite<T: Pod>(lists: &mut [u64], at: u32, items: &[T]) {
    bytemuck::cast_slice_mut::<u64, u8>(&mut lists[at as usize..])[..size_of_val(items)]
        .copy_from_slice(cast_slice(items));
}
