//! The layout of a record: a key and all that it wakes, side by side so that one fetch brings them.
//!
//! In order: the header, the key's test, the rows, the ladders, then the ladders' rungs and the lists of ids.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};

use super::keys::Fact;
use crate::plan::twig::Twig;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    pub(super) channel: u32,
    pub(super) rows: u32,
    pub(super) ladders: u32,
    pub(super) boxes: u32,
    pub(super) first_boxes: u32,
    /// So many of the rows, the last ones, give the same for all children of one parent.
    pub(super) outward_rows: u32,
}

/// What must hold of a triggering element, cheapest test first.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Guard {
    pub(crate) facts: [Fact; 4],
    pub(crate) slot: u32,
    pub(crate) residual: u32,
}

/// One twig under one trigger.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Row {
    pub(crate) guard: Guard,
    pub(crate) answer: Answer,
}

/// A twig's mark, by which it is answered only once a message, and its target.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Answer {
    mark_and_tag: u32,
    operand: u32,
}

pub(crate) enum Target {
    Id(u32),
    /// The place in the records of a count, and that many ids.
    Ids(u32),
    Deferred(u32),
}

impl Answer {
    pub(super) fn new(mark: usize, target: Target) -> Self {
        let (tag, operand) = match target {
            Target::Id(id) => (0, id),
            Target::Ids(at) => (1, at),
            Target::Deferred(entry) => (2, entry),
        };
        Self { mark_and_tag: (mark as u32) << 2 | tag, operand }
    }

    #[inline]
    pub(crate) fn mark(self) -> usize {
        (self.mark_and_tag >> 2) as usize
    }

    #[inline]
    pub(crate) fn is_one_id(self) -> bool {
        self.mark_and_tag & 3 == 0
    }

    #[inline]
    pub(crate) fn operand(self) -> u32 {
        self.operand
    }

    #[inline]
    pub(crate) fn target(self) -> Target {
        match self.mark_and_tag & 3 {
            0 => Target::Id(self.operand),
            1 => Target::Ids(self.operand),
            _ => Target::Deferred(self.operand),
        }
    }
}

/// Twigs that differ only in one threshold, sorted so that those a number passes are a prefix.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Ladder {
    pub(crate) guard: Guard,
    pub(crate) view: u32,
    /// 1 if the thresholds are upper limits, negated, and 0 if they are lower limits.
    pub(super) is_upper: u32,
    pub(crate) rungs: u32,
    /// The place of the thresholds. After them stand how many ids each one ends, and then the ids.
    pub(crate) at: u32,
}

const FEW_RUNGS: usize = 12;

/// The first ids of a stretch of the records.
#[derive(Clone, Copy)]
pub(crate) struct IdList<'a> {
    from: &'a [u32],
    pub(crate) len: usize,
}

impl IdList<'_> {
    #[inline(always)]
    pub(crate) fn skip(self, count: usize) -> Self {
        Self { from: &self.from[count..], len: self.len - count }
    }

    /// A short list is copied as a block of one size, as a branch on its length would be mispredicted.
    #[inline(always)]
    pub(crate) fn append_to(self, ids: &mut Vec<u32>) {
        let end = ids.len() + self.len;
        match self.from.first_chunk::<16>().filter(|block| self.len <= block.len()) {
            Some(block) => ids.extend_from_slice(block),
            None => ids.extend_from_slice(&self.from[..self.len]),
        }
        ids.truncate(end);
    }
}

impl Ladder {
    /// The ids that a view with this least and greatest number passes.
    #[inline]
    pub(crate) fn passed<'a>(&self, records: &'a [u64], [least, greatest]: [f64; 2]) -> IdList<'a> {
        let (words, rungs) = (&records[self.at as usize..], self.rungs as usize);
        let rest = &words[rungs..];
        let (ends, ids) = cast_slice::<u64, u32>(rest).split_at(rungs + 1);
        let number = if self.is_upper == 0 { greatest } else { -least };
        let thresholds = cast_slice::<u64, f64>(words);
        // A few are compared all at once, with what follows them, which takes no branch and no chain of loads.
        let passed = match thresholds.first_chunk::<FEW_RUNGS>().filter(|_| rungs <= FEW_RUNGS) {
            Some(few) => {
                let passes =
                    few.iter().rev().fold(0_u32, |passes, &threshold| 2 * passes + u32::from(threshold <= number));
                (passes.trailing_ones() as usize).min(rungs)
            }
            None => thresholds[..rungs].partition_point(|&threshold| threshold <= number),
        };
        IdList { from: ids, len: ends[passed] as usize }
    }
}

pub(crate) struct Record<'a> {
    pub(crate) rows: &'a [Row],
    header: &'a Header,
    after_rows: &'a [u64],
}

const fn words<T>() -> usize {
    size_of::<T>() / 8
}

#[inline]
fn header(records: &[u64], at: u32) -> &Header {
    &cast_slice(&records[at as usize..][..words::<Header>()])[0]
}

/// Starts to fetch the first cache lines of a record.
#[inline(always)]
pub(crate) fn prefetch<const LINES: usize>(records: &[u64], at: u32) {
    (0..LINES).for_each(|line| crate::support::simd::prefetch(records, at as usize + 8 * line));
}

/// A record's channel and test.
#[inline]
pub(crate) fn key(records: &[u64], at: u32) -> (u32, Twig<'_>) {
    (header(records, at).channel, Twig::at(records, at as usize + words::<Header>()))
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(crate) fn at(records: &'a [u64], at: u32) -> Self {
        let header = header(records, at);
        let body = &records[at as usize + words::<Header>() + key(records, at).1.size()..];
        let (rows, rest) = body.split_at(header.rows as usize * words::<Row>());
        Self { rows: cast_slice(rows), header, after_rows: rest }
    }

    #[inline(always)]
    pub(crate) fn outward_rows(&self) -> usize {
        self.header.outward_rows as usize
    }

    #[inline(always)]
    pub(crate) fn has_ranges(&self) -> bool {
        self.header.ladders | self.header.boxes != 0
    }

    #[inline(always)]
    pub(crate) fn ladders(&self) -> &'a [Ladder] {
        cast_slice(&self.after_rows[..self.header.ladders as usize * words::<Ladder>()])
    }

    pub(crate) fn boxes(&self) -> Range<usize> {
        self.header.first_boxes as usize..(self.header.first_boxes + self.header.boxes) as usize
    }
}

#[inline]
pub(crate) fn id_list(records: &[u64], at: u32) -> IdList<'_> {
    let list: &[u32] = cast_slice(&records[at as usize..]);
    IdList { from: &list[1..], len: list[0] as usize }
}

/// Appends `items`, padded to a whole word, and returns their place.
pub(super) fn append<T: Pod>(records: &mut Vec<u64>, items: &[T]) -> u32 {
    let at = records.len();
    records.resize(at + size_of_val(items).div_ceil(8), 0);
    overwrite(records, at as u32, items);
    u32::try_from(at).expect("the records of one index stay below 32 GiB")
}

pub(super) fn overwrite<T: Pod>(records: &mut [u64], at: u32, items: &[T]) {
    bytemuck::cast_slice_mut::<u64, u8>(&mut records[at as usize..])[..size_of_val(items)]
        .copy_from_slice(cast_slice(items));
}
