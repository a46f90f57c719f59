//! Postings with ranges on one or two numbers, in a packed R-tree.
//!
//! `//point[@x > 1 and @x < 3 and @y > 5]` is the box from (1, 5) to (3, ∞). A node of the tree has the bounding boxes
//! of 16 children side by side, so four vector comparisons tell which of them a message's point may be in.

use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*};

use super::lists::Posting;
use crate::support::memory::bytes;

const FAN_OUT: usize = 16;

pub(super) struct Boxed {
    pub(super) low: [f64; 2],
    pub(super) high: [f64; 2],
    pub(super) posting: Posting,
}

/// The least and the greatest number of each view.
pub(super) type Extents = [[f64; 2]; 2];

impl Boxed {
    #[inline]
    pub(super) fn admits(&self, extents: &Extents) -> bool {
        (0..2)
            .fold(true, |all, axis| all & (extents[axis][1] >= self.low[axis]) & (extents[axis][0] <= self.high[axis]))
    }

    fn centre(&self, axis: usize) -> f64 {
        match (self.low[axis], self.high[axis]) {
            (f64::NEG_INFINITY, limit) | (limit, f64::INFINITY) => limit,
            (low, high) => low.midpoint(high),
        }
    }
}

/// The boxes of 16 children. Rounding to `f32` keeps order, so it loses no match. A missing child is NaN.
#[derive(Clone)]
#[repr(align(64))]
struct Branch {
    low: [[f32; FAN_OUT]; 2],
    high: [[f32; FAN_OUT]; 2],
}

type Corners = ([f32; 2], [f32; 2]);

impl Branch {
    fn of(children: &[Corners]) -> Self {
        let side =
            |pick: &dyn Fn(&Corners) -> f32| std::array::from_fn(|child| children.get(child).map_or(f32::NAN, pick));
        Self {
            low: [0, 1].map(|axis| side(&|corners| corners.0[axis])),
            high: [0, 1].map(|axis| side(&|corners| corners.1[axis])),
        }
    }

    fn corners(&self) -> Corners {
        (
            self.low.map(|side| side.into_iter().fold(f32::NAN, f32::min)),
            self.high.map(|side| side.into_iter().fold(f32::NAN, f32::max)),
        )
    }
}

pub(super) struct Boxes {
    pub(super) slot: u32,
    /// The second is 0 if there is only one.
    pub(super) views: [u32; 2],
    pub(super) entries: Vec<Boxed>,
    /// From the root down. The children of node `n` are `16n..16n + 16` of the next level, or of the entries.
    levels: Vec<Vec<Branch>>,
}

impl Boxes {
    pub(super) fn new(slot: u32, views: [u32; 2], mut entries: Vec<Boxed>) -> Self {
        arrange(&mut entries, 0, if views[1] == 0 { 1 } else { 2 });
        let mut corners: Vec<Corners> =
            entries.iter().map(|boxed| (boxed.low.map(|low| low as f32), boxed.high.map(|high| high as f32))).collect();
        let mut levels = Vec::new();
        while levels.is_empty() || corners.len() > 1 {
            let level: Vec<Branch> = corners.chunks(FAN_OUT).map(Branch::of).collect();
            corners = level.iter().map(Branch::corners).collect();
            levels.push(level);
        }
        levels.reverse();
        Self { slot, views, entries, levels }
    }

    /// Leaves the entries that may admit `extents` at the end of `queue`, and returns where they start.
    pub(super) fn search(&self, level: Level, extents: &Extents, queue: &mut Vec<u32>) -> usize {
        dispatch!(level, simd => self.descend(simd, extents, queue))
    }

    /// Goes level by level, so that the nodes of one level are fetched together.
    #[inline(always)]
    fn descend<S: Simd>(&self, simd: S, extents: &Extents, queue: &mut Vec<u32>) -> usize {
        let [[x_least, x_greatest], [y_least, y_greatest]] = *extents;
        queue.clear();
        queue.push(0);
        let mut first = 0;
        for level in &self.levels {
            for at in std::mem::replace(&mut first, queue.len())..queue.len() {
                let number = queue[at];
                let Branch { low, high } = &level[number as usize];
                let inside = f32x16::from_slice(simd, &low[0]).simd_le(x_greatest as f32)
                    & f32x16::from_slice(simd, &high[0]).simd_ge(x_least as f32)
                    & f32x16::from_slice(simd, &low[1]).simd_le(y_greatest as f32)
                    & f32x16::from_slice(simd, &high[1]).simd_ge(y_least as f32);
                let mut children = inside.to_bitmask();
                while children != 0 {
                    queue.push(number * FAN_OUT as u32 + children.trailing_zeros());
                    children &= children - 1;
                }
            }
        }
        first
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.entries) + self.levels.iter().map(bytes).sum::<usize>()
    }
}

/// Orders boxes so that each aligned run of a power of two lies close together, halving the axes in turn.
fn arrange(entries: &mut [Boxed], axis: usize, axes: usize) {
    if entries.len() > FAN_OUT {
        let half = entries.len().next_power_of_two() / 2;
        entries.select_nth_unstable_by(half, |a, b| a.centre(axis).total_cmp(&b.centre(axis)));
        let (left, right) = entries.split_at_mut(half);
        arrange(left, (axis + 1) % axes, axes);
        arrange(right, (axis + 1) % axes, axes);
    }
}
