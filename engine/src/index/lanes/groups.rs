//! Lays up to 256 twigs over one tree of *planes*, so that one operation on bits takes a step of them all.
//!
//! Plane 0 is the document, and the `n`th branch of a step lies on the `n`th child of the step's plane. Each twig has
//! one bit, its lane, in every mask. With `/a/b` in lane 0 and `/*[.//c][d]` in lane 1:
//!
//! ```text
//! plane  children  lane 0  lane 1   used  descendant   lanes that an element `b` passes
//! 1      2, 3      a       *        0, 1               1
//! 2                b       //c      0, 1  1            0
//! 3                        d        1                  0
//! ```
//!
//! Every name passes where a lane does not use the plane, so a branch that a twig lacks never holds it back.

use fearless_simd::{Simd, prelude::*, u64x4};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::normal::NormalForm;
use crate::plan::{Symbol, Symbols};
use crate::support::memory::bytes;

pub(super) const WORDS: usize = 4;
pub(super) const BITS: usize = 64 * WORDS;
/// A group takes no more twigs once it has this many planes, so that a plane's number fits in a byte.
const FULL_PLANES: usize = 96;

/// A bit for each lane of a group, or for each of 256 elements.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct Bits(pub(super) [u64; WORDS]);

impl Bits {
    pub(super) const FULL: Self = Self([!0; WORDS]);

    pub(super) fn set_if(&mut self, bit: usize, condition: bool) {
        self.0[bit / 64] |= u64::from(condition) << (bit % 64);
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> u64x4<S> {
        u64x4::from_slice(simd, &self.0)
    }
}

/// One step of each twig of a group.
#[derive(Default)]
pub(super) struct Plane {
    /// The lanes that have a step here.
    pub(super) used: Bits,
    pub(super) descendant: Bits,
    pub(super) negated: Bits,
    /// The lanes whose step is `*` without branches, which any child meets.
    pub(super) any_child: Bits,
    /// The lanes whose step has a branch that is not negated, so that no leaf of a message meets it.
    pub(super) needs_children: Bits,
    pub(super) children: SmallVec<[u8; 16]>,
}

/// A name's *row* tells which lanes the name passes at each plane. Row 0 is for the names that only `*` passes.
pub(super) struct Group {
    pub(super) planes: Vec<Plane>,
    masks: Vec<Bits>,
    /// Each row has an index into `masks` for each plane, because most rows share most masks with row 0.
    rows: Vec<u16>,
}

impl Group {
    /// Returns a function from a plane to the lanes that the name with this row passes there.
    #[inline(always)]
    pub(super) fn masks<'a>(&'a self, row: u16) -> impl Fn(usize) -> &'a Bits {
        let (row, masks) = (&self.rows[usize::from(row) * self.planes.len()..][..self.planes.len()], &self.masks[..]);
        move |plane| &masks[usize::from(row[plane])]
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.planes) + bytes(&self.masks) + bytes(&self.rows)
    }
}

#[derive(Default)]
pub(super) struct GroupBuilder {
    planes: Vec<Plane>,
    /// The lanes that test for a name at a plane.
    tests: HashMap<(Symbol, u8), Bits>,
}

impl GroupBuilder {
    pub(super) fn has_room(&self) -> bool {
        self.planes.len() < FULL_PLANES
    }

    /// Lays a step on the plane `at`, and its branches below it. The plane is added if it is the next one.
    pub(super) fn lay(&mut self, at: usize, lane: usize, form: NormalForm) {
        self.planes.resize_with(self.planes.len().max(at + 1), Plane::default);
        let (plane, step) = (&mut self.planes[at], form.step());
        plane.used.set_if(lane, true);
        plane.descendant.set_if(lane, step.descendant);
        plane.negated.set_if(lane, step.negated);
        plane.any_child.set_if(lane, step.symbol == Symbol::ANY && form.branches().next().is_none());
        plane.needs_children.set_if(lane, form.branches().any(|branch| !branch.step().negated));
        if step.symbol != Symbol::ANY {
            self.tests.entry((step.symbol, at as u8)).or_default().set_if(lane, true);
        }
        for (number, branch) in form.branches().enumerate() {
            if number == self.planes[at].children.len() {
                let next = self.planes.len() as u8;
                self.planes[at].children.push(next);
            }
            self.lay(self.planes[at].children[number].into(), lane, branch);
        }
    }

    /// Returns the group, and the row of each name that it tests for.
    pub(super) fn finish(mut self, symbols: &Symbols) -> (Group, HashMap<Symbol, u16>) {
        self.planes.shrink_to_fit();
        let count = self.planes.len();
        let mut masks = Vec::with_capacity(count + self.tests.len());
        masks.resize(count, Bits::FULL);
        for (&(_, plane), lanes) in &self.tests {
            masks[usize::from(plane)].0.iter_mut().zip(lanes.0).for_each(|(word, named)| *word &= !named);
        }
        let mut tests: Vec<_> = self.tests.iter().map(|(&(symbol, plane), lanes)| (symbol, plane, lanes)).collect();
        tests.sort_unstable_by_key(|test| (test.0, test.1));
        let mut names: Vec<_> = tests.chunk_by(|a, b| a.0 == b.0).map(|own| (symbols.wider(own[0].0), own)).collect();
        // An element that passes `p:a` passes `*:a` too, so the row of `p:a` starts as a copy of that earlier row.
        names.sort_by_key(|(wider, _)| wider.is_some());
        let (mut rows, mut row_of) = (Vec::with_capacity((names.len() + 1) * count), HashMap::<_, u16>::default());
        rows.extend(0..count as u16);
        for ((wider, own), row) in names.into_iter().zip(1..) {
            let from = wider.and_then(|wider| row_of.get(&wider)).map_or(0, |&row| usize::from(row) * count);
            rows.extend_from_within(from..from + count);
            row_of.insert(own[0].0, row);
            for &(_, plane, lanes) in own {
                let mask = &mut rows[usize::from(row) * count + usize::from(plane)];
                masks.push(lanes.or(masks[usize::from(*mask)]));
                *mask = masks.len() as u16 - 1;
            }
        }
        (Group { planes: self.planes, masks, rows }, row_of)
    }
}
