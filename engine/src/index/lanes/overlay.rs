//! Lays twigs over each other to make a group.

use foldhash::HashMap;

use super::shape::Shape;
use super::{Bits, Group, Plane};
use crate::plan::{Symbol, Symbols};

/// A group while twigs are laid over it. Its planes are in no order yet.
#[derive(Default)]
pub(super) struct Overlay {
    /// Each with its child planes.
    planes: Vec<(Plane, Vec<usize>)>,
    tests: HashMap<(Symbol, u32), Bits>,
}

impl Overlay {
    pub(super) fn planes(&self) -> usize {
        self.planes.len()
    }

    pub(super) fn lay(&mut self, lane: usize, twig: Shape) {
        self.planes.resize_with(self.planes.len().max(1), Default::default);
        self.lay_at(0, lane, twig);
    }

    fn lay_at(&mut self, at: usize, lane: usize, shape: Shape) {
        let (plane, step) = (&mut self.planes[at].0, shape.step());
        plane.used.set(lane, true);
        plane.descendant.set(lane, step.descendant);
        plane.negated.set(lane, step.negated);
        plane.any_child.set(lane, step.symbol == Symbol::ANY && shape.branches().next().is_none());
        plane.at_leaves.set(lane, shape.branches().all(|branch| branch.step().negated));
        self.tests.entry((step.symbol, at as u32)).or_default().set(lane, true);
        for (number, branch) in shape.branches().enumerate() {
            if number == self.planes[at].1.len() {
                let fresh = self.planes.len();
                self.planes[at].1.push(fresh);
                self.planes.push(Default::default());
            }
            self.lay_at(self.planes[at].1[number], lane, branch);
        }
    }

    /// Appends a plane and all below it, and notes the place of each.
    fn arrange(&self, at: usize, planes: &mut Vec<Plane>, places: &mut [usize]) {
        let (plane, children) = &self.planes[at];
        places[at] = planes.len();
        planes.push(Plane { at_leaves: plane.at_leaves | !plane.used, ..plane.clone() });
        children.iter().for_each(|&child| self.arrange(child, planes, places));
        planes[places[at]].end = planes.len() as u16;
        planes[places[at]].first_two =
            [0, 1].map(|branch| children.get(branch).map_or(0, |&child| places[child] as u16));
    }

    pub(super) fn finish(self, symbols: &Symbols, mut report_row: impl FnMut(Symbol, u16)) -> Group {
        let count = self.planes.len();
        let (mut planes, mut places) = (Vec::with_capacity(count), vec![0; count]);
        self.arrange(0, &mut planes, &mut places);
        let is_plain =
            self.planes.iter().all(|(plane, children)| plane.negated == Bits::default() && children.len() <= 2);
        let mut masks: Vec<Bits> = planes.iter().map(|plane| !plane.used).collect();
        let mut tests = Vec::with_capacity(self.tests.len());
        for (&(symbol, at), &lanes) in &self.tests {
            let place = places[at as usize];
            if symbol == Symbol::ANY {
                masks[place] = masks[place] | lanes;
            } else {
                tests.push((symbol, place as u32, lanes));
            }
        }
        tests.sort_unstable_by_key(|test| (test.0, test.1));
        // Wider tests come first, as a name's row starts as a copy of the next wider one.
        let mut named: Vec<_> =
            tests.chunk_by(|a, b| a.0 == b.0).map(|tests| (symbols.wider(tests[0].0), tests)).collect();
        named.sort_by_key(|(wider, _)| wider.is_some());
        masks.reserve_exact(tests.len());
        let mut rows = Vec::with_capacity((named.len() + 1) * count);
        rows.extend(0..count as u16);
        let mut row_of: HashMap<Symbol, usize> = HashMap::default();
        for ((wider, tests), row) in named.into_iter().zip(1..) {
            let from = wider.and_then(|wider| row_of.get(&wider)).map_or(0, |row| row * count);
            rows.extend_from_within(from..from + count);
            row_of.insert(tests[0].0, row);
            report_row(tests[0].0, row as u16);
            for &(_, plane, lanes) in tests {
                let place = &mut rows[row * count + plane as usize];
                masks.push(lanes | masks[usize::from(*place)]);
                *place = masks.len() as u16 - 1;
            }
        }
        Group { planes, masks, rows, is_plain }
    }
}
