//! Runs the lanes without a cache, in a time that only the sizes decide: every element goes through every plane.
//!
//! Elements are taken from the last to the first, so each comes after all its descendants. For each depth and plane,
//! the sweep keeps the lanes whose step has been met there. An element meets a step if it passes the name test and
//! the step's branches were met one level down. For `/a[b][.//c]` on `<a><b/><x><c/></x></a>`, `c` meets `//c` at
//! depth 3, `x` hands that up to depth 2, `b` meets `b` at depth 2, and so `a` finds both its branches met.

use std::cell::Cell;

use fearless_simd::{Simd, dispatch, prelude::*, u64x4};

use super::Lanes;
use super::groups::{Bits, Group, Plane, WORDS};
use crate::document::NameId;
use crate::index::message::Message;

/// Stands in the place of the row of a name that the message does not have.
const ABSENT: u16 = u16::MAX;

/// An element, or the document.
#[derive(Clone, Copy)]
struct Visit {
    name: NameId,
    is_leaf: bool,
    /// The level of `met` that its children write to, which is one more than its depth.
    level: u32,
    /// The level that has what its later siblings have met. A last child reads level 0, which stays empty.
    siblings: u32,
}

#[derive(Default)]
pub(super) struct Sweep {
    visits: Vec<Visit>,
    /// The distinct names of the message.
    names: Vec<NameId>,
    /// The row of each name in the group at hand.
    rows: Vec<u16>,
    /// For each level and plane, the lanes whose step has been met.
    met: Vec<Bits>,
}

/// Estimates the nanoseconds that a sweep takes for one element, at two for each plane.
pub(super) fn work(lanes: &Lanes) -> usize {
    lanes.groups.iter().map(|group| 2 * (group.planes.len() + 2)).sum()
}

impl Sweep {
    /// Writes a bit for each lane, which is set if the lane matches.
    pub(super) fn run(&mut self, lanes: &Lanes, message: &Message, matched: &mut [u64]) {
        let levels = self.read(message);
        for (number, (group, matched)) in lanes.groups.iter().zip(matched.as_chunks_mut().0).enumerate() {
            for &name in &self.names {
                self.rows[name.0 as usize] = lanes.row(number, message.class(name));
            }
            self.met.resize(self.met.len().max(levels * group.planes.len()), Bits::default());
            self.met[..group.planes.len()].fill(Bits::default());
            *matched = dispatch!(message.level, simd => self.run_group(simd, group));
        }
    }

    /// Lists the visits and the distinct names, and returns the number of levels.
    fn read(&mut self, message: &Message) -> usize {
        let elements = message.document.tape().elements();
        self.names.drain(..).for_each(|name| self.rows[name.0 as usize] = ABSENT);
        self.rows.resize(self.rows.len().max(message.document.tape().names().len()), ABSENT);
        self.visits.clear();
        self.visits.push(Visit { name: elements[0].name, is_leaf: elements.len() == 1, level: 1, siblings: 0 });
        let mut levels = 2;
        for (number, element) in elements.iter().enumerate().skip(1) {
            if std::mem::replace(&mut self.rows[element.name.0 as usize], 0) == ABSENT {
                self.names.push(element.name);
            }
            let above = self.visits[element.parent as usize].level;
            levels = levels.max(above as usize + 2);
            self.visits.push(Visit {
                name: element.name,
                is_leaf: element.end as usize == number + 1,
                level: above + 1,
                siblings: if element.end == elements[element.parent as usize].end { 0 } else { above },
            });
        }
        levels
    }

    #[inline(always)]
    fn run_group<S: Simd>(&mut self, simd: S, group: &Group) -> [u64; WORDS] {
        let (planes, met) = (&group.planes[..], Cell::from_mut(&mut self.met[..]).as_slice_of_cells());
        let level = |level: u32| &met[level as usize * planes.len()..][..planes.len()];
        for visit in self.visits[1..].iter().rev() {
            let (above, siblings, own) = (level(visit.level - 1), level(visit.siblings), level(visit.level));
            let masks = group.masks(self.rows[visit.name.0 as usize]);
            // A leaf has had no children to write its level, which still holds what another element left there.
            if visit.is_leaf {
                for at in 1..planes.len() {
                    let here = masks(at).load(simd) & !planes[at].needs_children.load(simd);
                    above[at].set(Bits((siblings[at].get().load(simd) | here).to_array()));
                }
                continue;
            }
            for at in 1..planes.len() {
                let here = masks(at).load(simd) & branches_met(simd, planes, at, own);
                let handed_up = own[at].get().load(simd) & planes[at].descendant.load(simd);
                above[at].set(Bits((siblings[at].get().load(simd) | here | handed_up).to_array()));
            }
        }
        let holds = match self.visits[0].is_leaf {
            true => !planes[0].needs_children.load(simd),
            false => branches_met(simd, planes, 0, level(1)),
        };
        (holds & planes[0].used.load(simd)).to_array()
    }
}

/// Returns the lanes for which each branch of the step at a plane is met, or is not met if it is negated.
#[inline(always)]
fn branches_met<S: Simd>(simd: S, planes: &[Plane], at: usize, met: &[Cell<Bits>]) -> u64x4<S> {
    let mut all = u64x4::splat(simd, !0);
    for &child in &planes[at].children {
        all &= met[usize::from(child)].get().load(simd) ^ planes[usize::from(child)].negated.load(simd);
    }
    all
}
