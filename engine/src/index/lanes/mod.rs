//! Twigs of structure alone, one bit each, laid 256 at a time over a tree of bit planes.
//!
//! A plane stands for one step of each twig in its group. Plane 0 is the document.

mod shape;

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use foldhash::HashMap;

use super::bytes;
use crate::grouping::Groups;
use crate::plan::twig::Twig;
use crate::plan::{Class, Symbol, Symbols};
use shape::Step;

pub(crate) const WORDS: usize = 4;
pub(crate) const LANES: usize = 64 * WORDS;
/// A group takes no more twigs once it has this many planes.
const FULL_PLANES: usize = 96;
/// A lane has at most this many ids, so that one fixed copy writes them. As many spare ones follow the last.
const ID_BLOCK: usize = 8;

/// One bit for each lane of a group.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(32))]
pub(crate) struct Bits(pub(crate) [u64; WORDS]);

impl Bits {
    fn set(&mut self, lane: usize, value: bool) {
        self.0[lane / 64] |= u64::from(value) << (lane % 64);
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Plane {
    /// The lanes that have this step. A lane uses its step's child planes from the first on.
    pub(crate) used: Bits,
    pub(crate) descendant: Bits,
    pub(crate) negated: Bits,
    /// Planes are numbered level by level within their group.
    pub(crate) children: Range<u16>,
    depth: u16,
}

#[derive(Default)]
pub(crate) struct Group {
    pub(crate) planes: Vec<Plane>,
    /// For each depth, how many planes are no deeper.
    pub(crate) reach: Vec<u16>,
    pub(crate) masks: Vec<Bits>,
    /// For a name, a row with the place in `masks` of the lanes that it passes at each plane.
    /// The first row is for names that only `*` passes.
    rows: Vec<u16>,
}

impl Group {
    #[inline]
    pub(crate) fn row(&self, row: u16) -> &[u16] {
        &self.rows[usize::from(row) * self.planes.len()..][..self.planes.len()]
    }
}

pub(crate) struct Lanes {
    pub(crate) groups: Vec<Group>,
    /// For each symbol, the groups that test for it and its row in each.
    rows_of: Groups<(u32, u16)>,
    /// The ids of lane `n` are `ids[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    ids: Vec<u32>,
}

impl Lanes {
    pub(super) fn build(twigs: &[(Twig, &[u32])], symbols: &Symbols) -> Self {
        let mut steps = Vec::new();
        let mut flat: Vec<(u64, Range<usize>, &[u32])> = Vec::with_capacity(twigs.len());
        for &(twig, ids) in twigs {
            let start = steps.len();
            flat.push((shape::flatten(twig, &mut steps), start..steps.len(), ids));
        }
        let key = |(branching, range, _): &(u64, Range<usize>, _)| (*branching, &steps[range.clone()]);
        flat.sort_unstable_by(|a, b| key(a).cmp(&key(b)));

        let (mut groups, mut rows_of, mut starts, mut ids) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut lanes: Vec<(&[Step], usize)> = Vec::new();
        for equal in flat.chunk_by(|a, b| key(a) == key(b)) {
            let start = ids.len();
            equal.iter().for_each(|(_, _, own)| ids.extend_from_slice(own));
            lanes.extend((start..ids.len()).step_by(ID_BLOCK).map(|start| (key(&equal[0]).1, start)));
        }
        let mut lanes = lanes.into_iter().peekable();
        while lanes.peek().is_some() {
            let mut overlay = Overlay::default();
            for lane in 0..LANES {
                starts.push(lanes.peek().map_or(ids.len(), |next| next.1) as u32);
                if let Some((steps, _)) = lanes.next_if(|_| overlay.planes.len() < FULL_PLANES) {
                    overlay.lay(lane, steps);
                }
            }
            let number = groups.len() as u32;
            groups.push(overlay.finish(symbols, |symbol, row| rows_of.push((symbol.0, (number, row)))));
        }
        starts.push(ids.len() as u32);
        ids.extend([0; ID_BLOCK]);
        ids.shrink_to_fit();
        Self { groups, rows_of: Groups::new(symbols.len(), rows_of.into_iter()), starts, ids }
    }

    /// Appends the ids of the lanes whose bits are set.
    pub(crate) fn write_ids(&self, level: Level, matched: &[u64], ids: &mut Vec<u32>) {
        ids.reserve(self.ids.len());
        let (from, to) = (self.ids.as_ptr(), ids.spare_capacity_mut().as_mut_ptr().cast::<u32>());
        let written = dispatch!(level, _ => {
            let mut written = 0;
            for (&(mut word), starts) in matched.iter().zip(self.starts.array_windows::<65>().step_by(64)) {
                while word != 0 {
                    let lane = word.trailing_zeros() as usize;
                    word &= word - 1;
                    // SAFETY: `starts` rises by at most a block a lane, and ends a block short of `self.ids`.
                    // So `written` is at most `starts[lane]`, and both blocks are within that length.
                    unsafe { from.add(starts[lane] as usize).copy_to_nonoverlapping(to.add(written), ID_BLOCK) };
                    written += (starts[lane + 1] - starts[lane]) as usize;
                }
            }
            written
        });
        // SAFETY: the blocks have filled the first `written` spare places.
        unsafe { ids.set_len(ids.len() + written) };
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
        groups + self.rows_of.memory() + bytes(&self.starts) + bytes(&self.ids)
    }
}

/// A group while twigs are laid over it. Its planes are in no order yet.
#[derive(Default)]
struct Overlay {
    planes: Vec<(Plane, Vec<usize>)>,
    tests: HashMap<(Symbol, usize), Bits>,
    queue: Vec<usize>,
}

impl Overlay {
    fn lay(&mut self, lane: usize, steps: &[Step]) {
        self.planes.resize(self.planes.len().max(1), Default::default());
        self.queue.clear();
        self.queue.push(0);
        for (number, step) in steps.iter().enumerate() {
            let at = self.queue[number];
            for branch in 0..usize::from(step.branches) {
                if branch == self.planes[at].1.len() {
                    let fresh = self.planes.len();
                    self.planes[at].1.push(fresh);
                    self.planes.push((Plane { depth: self.planes[at].0.depth + 1, ..Plane::default() }, Vec::new()));
                }
                self.queue.push(self.planes[at].1[branch]);
            }
            let plane = &mut self.planes[at].0;
            plane.used.set(lane, true);
            plane.descendant.set(lane, step.descendant);
            plane.negated.set(lane, step.negated);
            if at != 0 {
                self.tests.entry((step.symbol, at)).or_default().set(lane, true);
            }
        }
    }

    fn finish(self, symbols: &Symbols, mut report_row: impl FnMut(Symbol, u16)) -> Group {
        let count = self.planes.len();
        let mut group = Group {
            planes: Vec::with_capacity(count),
            reach: Vec::new(),
            masks: vec![Bits::default()],
            rows: vec![0; count],
        };
        let (mut order, mut place) = (vec![0], vec![0; count]);
        for number in 0..count {
            let (plane, children) = &self.planes[order[number]];
            place[order[number]] = number;
            group
                .planes
                .push(Plane { children: order.len() as u16..(order.len() + children.len()) as u16, ..plane.clone() });
            order.extend(children);
            group.reach.resize(usize::from(plane.depth) + 1, 0);
            group.reach[usize::from(plane.depth)] = number as u16 + 1;
        }
        // Wider tests come first, as a name's row starts as a copy of the next wider one.
        let mut tests: Vec<_> =
            self.tests.into_iter().map(|((symbol, at), lanes)| (symbol, place[at], lanes)).collect();
        tests.sort_unstable_by_key(|test| (test.0, test.1));
        let mut named: Vec<_> = tests
            .chunk_by(|a, b| a.0 == b.0)
            .map(|tests| {
                (
                    Some(tests[0].0).filter(|&symbol| symbol != Symbol::ANY).and_then(|symbol| symbols.wider(symbol)),
                    tests,
                )
            })
            .collect();
        named.sort_by_key(|(wider, _)| wider.is_some());
        let mut rows: HashMap<Symbol, usize> = HashMap::default();
        for (wider, tests) in named {
            let symbol = tests[0].0;
            if symbol != Symbol::ANY {
                let from = wider.and_then(|wider| rows.get(&wider)).map_or(0, |row| row * count);
                group.rows.extend_from_within(from..from + count);
                rows.insert(symbol, group.rows.len() / count - 1);
                report_row(symbol, rows[&symbol] as u16);
            }
            let row = group.rows.len() - count;
            for &(_, plane, lanes) in tests {
                group.masks.push(lanes.or(group.masks[usize::from(group.rows[row + plane])]));
                group.rows[row + plane] = group.masks.len() as u16 - 1;
            }
        }
        group.masks.shrink_to_fit();
        group.rows.shrink_to_fit();
        group
    }
}
