//! Twigs of structure alone, one bit each, laid 256 at a time over a tree of bit planes.
//!
//! A plane stands for one step of each twig in its group. Plane 0 is the document.
//! The same twigs are also kept as a graph of their distinct parts.

mod compile;
mod compiled;
mod ids;
mod overlay;
mod parts;
mod search;
mod sets;
mod shape;
mod sweep;

use std::ops::{BitOr, Not};

use crate::plan::twig::Twig;
use crate::plan::{Class, Symbol, Symbols};
use crate::support::grouping::Groups;
use crate::support::memory::bytes;
use ids::Ids;
use overlay::Overlay;
use parts::Collector;
pub(crate) use parts::{Lift, Outcome, Parts, Test};
pub(super) use search::{LaneScratch, LaneSearch};
use shape::Shape;

pub(crate) const WORDS: usize = 4;
const LANES: usize = 64 * WORDS;
/// A group takes no more twigs once it has this many planes.
const FULL_PLANES: usize = 96;

/// One bit for each lane of a group.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(32))]
pub(crate) struct Bits(pub(crate) [u64; WORDS]);

impl Bits {
    pub(crate) fn set(&mut self, lane: usize, value: bool) {
        self.0[lane / 64] |= u64::from(value) << (lane % 64);
    }
}

impl BitOr for Bits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for Bits {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(u64::not))
    }
}

/// Every element meets the step of a lane that does not use the plane.
#[derive(Clone, Default)]
pub(crate) struct Plane {
    /// The lanes that have this step. A lane uses its step's child planes from the first on.
    pub(crate) used: Bits,
    pub(crate) descendant: Bits,
    pub(crate) negated: Bits,
    /// The step is `*`, and nothing hangs from it.
    pub(crate) any_child: Bits,
    /// What hangs from the step holds for an element without children.
    pub(crate) at_leaves: Bits,
    /// One past the last plane below it, as planes stand in prefix order.
    pub(crate) end: u16,
    /// Its first two child planes, with 0 for a missing one.
    pub(crate) first_two: [u16; 2],
}

pub(crate) struct Group {
    pub(crate) planes: Vec<Plane>,
    masks: Vec<Bits>,
    /// For a name, a row with the place in `masks` of the lanes that it passes at each plane.
    /// The first row is for names that only `*` passes.
    rows: Vec<u16>,
    /// No step is negated or has more than two branches.
    pub(crate) is_plain: bool,
}

impl Group {
    /// For each plane, the lanes that the name with this row passes.
    #[inline(always)]
    pub(crate) fn masks<'a>(&'a self, row: u16) -> impl Fn(usize) -> &'a Bits {
        let (row, masks) = (&self.rows[usize::from(row) * self.planes.len()..][..self.planes.len()], &self.masks[..]);
        move |plane| &masks[usize::from(row[plane])]
    }

    #[inline(always)]
    pub(crate) fn children(&self, plane: usize) -> impl Iterator<Item = (usize, &Plane)> {
        let (mut next, planes) = (plane + 1, &self.planes[..usize::from(self.planes[plane].end)]);
        std::iter::from_fn(move || {
            let child = planes.get(next)?;
            Some((std::mem::replace(&mut next, usize::from(child.end)), child))
        })
    }
}

pub(crate) struct Lanes {
    pub(crate) groups: Vec<Group>,
    /// For each symbol, the groups that test for it and its row in each.
    rows_of: Groups<(u32, u16)>,
    pub(crate) parts: Parts,
    pub(crate) ids: Ids,
}

impl Lanes {
    pub(super) fn build(twigs: &[(Twig, &[u32])], symbols: &Symbols) -> Self {
        let mut steps = Vec::with_capacity(twigs.iter().map(|(twig, _)| twig.size()).sum());
        let mut sorted = Vec::with_capacity(twigs.len());
        for &(twig, ids) in twigs {
            let start = steps.len();
            shape::flatten(twig, &mut steps);
            sorted.push((Shape::at(&steps, start).rank(), start, ids));
        }
        let shape = |start: usize| Shape::at(&steps, start);
        sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| shape(a.1).cmp(&shape(b.1))));

        let (mut groups, mut rows_of, mut starts, mut ids) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut parts = Collector::new(symbols.len(), steps.len());
        let mut lanes = sorted.chunk_by(|a, b| a.0 == b.0 && shape(a.1) == shape(b.1)).peekable();
        while lanes.peek().is_some() {
            let mut overlay = Overlay::default();
            for lane in 0..LANES {
                starts.push(ids.len() as u32);
                if let Some(equal) = lanes.next_if(|_| overlay.planes() < FULL_PLANES) {
                    overlay.lay(lane, shape(equal[0].1));
                    parts.add(starts.len() as u32 - 1, shape(equal[0].1));
                    equal.iter().for_each(|(_, _, own)| ids.extend_from_slice(own));
                }
            }
            let number = groups.len() as u32;
            groups.push(overlay.finish(symbols, |symbol, row| rows_of.push((symbol.0, (number, row)))));
        }
        let rows_of = Groups::new(symbols.len(), rows_of.into_iter());
        Self { groups, rows_of, parts: parts.finish(), ids: Ids::new(starts, ids) }
    }

    /// The narrowest test of any twig that a name passes.
    pub(crate) fn narrowest(&self, class: Class) -> Symbol {
        class.named().find(|symbol| !self.rows_of.get(symbol.0 as usize).is_empty()).unwrap_or(Symbol::ANY)
    }

    /// Reports the row of a name in each group where it is not the first. A later report overrides an earlier.
    #[inline]
    pub(crate) fn rows_for(&self, class: Class, mut report: impl FnMut(usize, u16)) {
        for symbol in [class.local, class.exact] {
            self.rows_of.get(symbol.0 as usize).iter().for_each(|&(group, row)| report(group as usize, row));
        }
    }

    pub(super) fn memory(&self) -> usize {
        let groups: usize =
            self.groups.iter().map(|group| bytes(&group.planes) + bytes(&group.masks) + bytes(&group.rows)).sum();
        groups + self.rows_of.memory() + self.parts.memory() + self.ids.memory()
    }
}
