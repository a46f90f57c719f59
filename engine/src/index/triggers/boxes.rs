//! Postings with ranges on any number of views, in packed R-trees.
//!
//! `//point[@x > 1 and @x < 3 and @y > 5]` is the box from (1, 5) to (3, ∞). A node of a tree has the bounding boxes
//! of 16 children side by side, so two vector comparisons for each axis tell which of them a point may be in.
//!
//! One tree splits on all axes in turn, which is best when they rule out about as much. But if only narrow ranges on
//! `@y` do, a search must go into both halves of every split on `@x`. The subscriptions cannot tell which it will be,
//! so each axis also has a tree of its own. A search goes down them all together, always in the one that has taken the
//! least work so far.

use std::ops::Range;

use bytemuck::cast_slice;
use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*};

use super::lists::{Posting, append};
use crate::plan::view::Bound;
use crate::support::memory::bytes;
use crate::tuning::Mechanism;

const FAN_OUT: usize = 16;
/// The tree of all axes may visit so many nodes before the others are tried.
const HEAD_START: usize = 24;
const POSTING_WORDS: usize = size_of::<Posting>() / 8;

/// The limits of 16 children on one axis. Rounding to `f32` keeps order, so it loses no match. A missing child is NaN.
#[derive(Clone)]
#[repr(align(64))]
struct Sides {
    low: [f32; FAN_OUT],
    high: [f32; FAN_OUT],
}

impl Sides {
    fn of(children: impl Iterator<Item = [f32; 2]>) -> Self {
        let mut sides = Self { low: [f32::NAN; FAN_OUT], high: [f32::NAN; FAN_OUT] };
        children.enumerate().for_each(|(child, [low, high])| (sides.low[child], sides.high[child]) = (low, high));
        sides
    }

    fn hull(&self) -> [f32; 2] {
        [self.low.into_iter().fold(f32::NAN, f32::min), self.high.into_iter().fold(f32::NAN, f32::max)]
    }
}

struct Tree {
    axes: Range<usize>,
    /// From the root down, each node as its sides on each axis. The children of node `n` are `16n..16n + 16` of the
    /// next level, or of the entries in the tree's order.
    levels: Vec<Vec<Sides>>,
    /// The number of each entry. The first tree has them as they stand, and needs none.
    order: Vec<u32>,
}

impl Tree {
    fn new(axes: Range<usize>, bounds: &[&[Bound]], mut order: Vec<u32>) -> Self {
        arrange(&mut order, bounds, axes.clone(), 0);
        let side = |entry: &u32, axis: usize| bounds[*entry as usize][axis];
        let leaves = order.chunks(FAN_OUT).flat_map(|children| {
            let limits = move |axis| children.iter().map(move |entry| side(entry, axis));
            axes.clone().map(move |axis| Sides::of(limits(axis).map(|bound| [bound.low as f32, bound.high as f32])))
        });
        let (mut levels, width) = (vec![leaves.collect::<Vec<_>>()], axes.len());
        while let Some(below) = levels.last().filter(|below| below.len() > width) {
            let nodes = below.chunks(FAN_OUT * width).flat_map(|children| {
                (0..width).map(move |axis| Sides::of(children[axis..].iter().step_by(width).map(Sides::hull)))
            });
            levels.push(nodes.collect());
        }
        levels.reverse();
        Self { axes, levels, order }
    }

    /// Takes a descent one level down. The nodes of one level are fetched together.
    #[inline(always)]
    fn descend<S: Simd>(&self, simd: S, extents: &[[f64; 2]], descent: &mut Descent) {
        let (Descent { queue, first, level }, extents) = (descent, &extents[self.axes.clone()]);
        let nodes = &self.levels[std::mem::replace(level, *level + 1)];
        for at in std::mem::replace(first, queue.len())..queue.len() {
            let (number, mut children) = (queue[at], u64::MAX);
            for (Sides { low, high }, &[least, greatest]) in
                nodes[number as usize * extents.len()..].iter().zip(extents)
            {
                let inside = f32x16::from_slice(simd, low).simd_le(greatest as f32)
                    & f32x16::from_slice(simd, high).simd_ge(least as f32);
                children &= inside.to_bitmask();
            }
            while children != 0 {
                queue.push(number * FAN_OUT as u32 + children.trailing_zeros());
                children &= children - 1;
            }
        }
    }
}

/// How far a search has come in one tree.
#[derive(Default)]
struct Descent {
    /// The nodes that it has reached. Those of the level at hand start at `first`.
    queue: Vec<u32>,
    first: usize,
    level: usize,
}

impl Descent {
    #[inline(always)]
    fn restart(&mut self) {
        self.queue.clear();
        self.queue.push(0);
        (self.first, self.level) = (0, 0);
    }
}

/// Memory for searches: one descent for each tree.
#[derive(Default)]
pub(super) struct Descents(Vec<Descent>);

pub(super) struct Boxes {
    pub(super) slot: u32,
    /// One for each axis.
    pub(super) views: Vec<u32>,
    /// Each is a posting, and then its low and its high limit on each axis.
    entries: Vec<u64>,
    trees: Vec<Tree>,
}

impl Boxes {
    /// Each posting has one bound for each view.
    pub(super) fn new(slot: u32, views: Vec<u32>, postings: &[Posting], bounds: &[&[Bound]]) -> Self {
        let all = || (0..postings.len() as u32).collect();
        let (mut joint, mut entries) = (Tree::new(0..views.len(), bounds, all()), Vec::new());
        let order = std::mem::take(&mut joint.order);
        let bounds: Vec<_> = order.iter().map(|&entry| bounds[entry as usize]).collect();
        entries.reserve_exact(order.len() * (POSTING_WORDS + 2 * views.len()));
        for (&entry, own) in order.iter().zip(&bounds) {
            append(&mut entries, &[postings[entry as usize]]);
            entries.extend(own.iter().flat_map(|bound| [bound.low.to_bits(), bound.high.to_bits()]));
        }
        let has_choice = views.len() > 1 && order.len() > FAN_OUT && Mechanism::AxisTrees.is_on();
        let single = (0..views.len()).filter(|_| has_choice).map(|axis| Tree::new(axis..axis + 1, &bounds, all()));
        let trees = [joint].into_iter().chain(single).collect();
        Self { slot, views, entries, trees }
    }

    fn stride(&self) -> usize {
        POSTING_WORDS + 2 * self.views.len()
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len() / self.stride()
    }

    pub(super) fn postings(&self) -> impl Iterator<Item = &Posting> {
        self.entries.chunks(self.stride()).map(|entry| &cast_slice(&entry[..POSTING_WORDS])[0])
    }

    /// The posting of an entry, and whether it admits the least and the greatest number of each view.
    #[inline(always)]
    pub(super) fn entry(&self, number: u32, extents: &[[f64; 2]]) -> (&Posting, bool) {
        let (posting, limits) =
            self.entries[number as usize * self.stride()..][..self.stride()].split_at(POSTING_WORDS);
        let sides = cast_slice::<u64, [f64; 2]>(limits).iter().zip(extents);
        let admits =
            sides.fold(true, |all, ([low, high], [least, greatest])| all & (greatest >= low) & (least <= high));
        (&cast_slice(posting)[0], admits)
    }

    /// The entries that may admit `extents`.
    pub(super) fn search<'a>(
        &self,
        level: Level,
        extents: &[[f64; 2]],
        Descents(descents): &'a mut Descents,
    ) -> &'a [u32] {
        if descents.len() < self.trees.len() {
            descents.resize_with(self.trees.len(), Descent::default);
        }
        let winner = dispatch!(level, simd => self.race(simd, extents, &mut descents[..self.trees.len()]));
        let Descent { queue, first, .. } = &mut descents[winner];
        if winner != 0 {
            Mechanism::AxisTrees.count();
            queue[*first..].iter_mut().for_each(|entry| *entry = self.trees[winner].order[*entry as usize]);
        }
        &queue[*first..]
    }

    /// The number of the tree whose descent has reached its entries with the least work.
    #[inline(always)]
    fn race<S: Simd>(&self, simd: S, extents: &[[f64; 2]], descents: &mut [Descent]) -> usize {
        let (depth, mut started) = (self.trees[0].levels.len(), 1);
        descents[0].restart();
        // The first tree tests all axes, so no other can find fewer entries.
        while descents[0].level < depth {
            let mut next = 0;
            if descents[0].queue.len() > HEAD_START {
                descents[std::mem::replace(&mut started, self.trees.len())..].iter_mut().for_each(Descent::restart);
                next = (0..descents.len()).min_by_key(|&tree| descents[tree].queue.len()).unwrap_or(0);
            }
            if descents[next].level == depth {
                return next;
            }
            self.trees[next].descend(simd, extents, &mut descents[next]);
        }
        0
    }

    pub(super) fn memory(&self) -> usize {
        let trees = self.trees.iter().map(|tree| bytes(&tree.order) + tree.levels.iter().map(bytes).sum::<usize>());
        bytes(&self.entries) + trees.sum::<usize>()
    }
}

/// Orders entries so that each aligned run of a power of two lies close together. It halves them by the low limit of
/// each axis in turn, and then by the high ones, passing over the limits that they all share.
fn arrange(entries: &mut [u32], bounds: &[&[Bound]], axes: Range<usize>, turn: usize) {
    if entries.len() <= FAN_OUT {
        return;
    }
    let limit = |entry: u32, turn: usize| {
        let bound = &bounds[entry as usize][axes.start + turn % axes.len()];
        if (turn / axes.len()).is_multiple_of(2) { bound.low } else { bound.high }
    };
    let varies = |&turn: &usize| entries.iter().any(|&entry| limit(entry, turn) != limit(entries[0], turn));
    let Some(turn) = (turn..turn + 2 * axes.len()).find(varies) else { return };
    let half = entries.len().next_power_of_two() / 2;
    entries.select_nth_unstable_by(half, |&a, &b| limit(a, turn).total_cmp(&limit(b, turn)));
    let (left, right) = entries.split_at_mut(half);
    arrange(left, bounds, axes.clone(), turn + 1);
    arrange(right, bounds, axes, turn + 1);
}
