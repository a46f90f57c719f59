//! The twigs again, as a graph of their distinct parts. A part is a step with all that hangs from it.
//!
//! A part extends its tallest branch and may have one more on the side. A step with further
//! branches takes a chain of parts.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::shape::{Shape, Step};
use crate::grouping::Groups;
use crate::index::bytes;
use crate::plan::Symbol;

/// What a part makes of the elements where it holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lift {
    Parents,
    Ancestors,
    /// Themselves, for the next part of a chain.
    Stay,
    /// As `Stay`, for a whole twig.
    Accept,
}

/// The depths at which a step can be met: twice the least, plus one if any greater will do.
#[derive(Clone, Copy)]
pub(crate) struct Depths(pub(crate) u8);

impl Depths {
    const DOCUMENT: Self = Self(0);

    fn below(self, step: Step) -> Self {
        Self((self.0 + 2) | u8::from(step.descendant))
    }

    fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0) | u8::from(self.0 != other.0))
    }
}

/// A *slot* names a set of elements. The first are the symbols, and the rest the side branches.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) name: u32,
    pub(crate) side: u32,
    /// The parts that extend it stand from here up to those of the next part.
    pub(crate) extensions: u32,
    /// Its lane if it accepts. Otherwise its slot, or 0 if it is no side branch.
    pub(crate) outlet: u32,
    pub(crate) depths: Depths,
    pub(crate) lift: Lift,
    pub(crate) negated: bool,
}

pub(crate) struct Parts {
    /// By height. The first holds everywhere, and the last only ends the extensions of the one before.
    pub(crate) parts: Vec<Part>,
    /// For each slot, 1 if it has all elements until it is set, and 0 if none.
    pub(crate) slots: Vec<u32>,
    /// No part's depths are a greater number.
    pub(crate) deepest: Depths,
}

impl Parts {
    pub(super) fn memory(&self) -> usize {
        bytes(&self.parts) + bytes(&self.slots)
    }
}

#[derive(Clone, Copy, Default)]
struct Known {
    number: u32,
    height: u32,
}

/// While parts are collected, `extensions` holds the part that each extends.
pub(super) struct Collector {
    parts: Vec<Part>,
    slots: Vec<u32>,
    numbers: HashMap<([u32; 3], u8), u32>,
}

impl Collector {
    pub(super) fn new(symbols: usize, steps: usize) -> Self {
        let mut slots = vec![0; symbols];
        slots[Symbol::ANY.0 as usize] = 1;
        let numbers = HashMap::with_capacity_and_hasher(steps / 3, Default::default());
        Self { parts: vec![Self::plain(0, Depths::DOCUMENT)], slots, numbers }
    }

    fn plain(extended: u32, depths: Depths) -> Part {
        Part { name: 0, side: 0, extensions: extended, outlet: 0, depths, lift: Lift::Stay, negated: false }
    }

    pub(super) fn add(&mut self, lane: u32, twig: Shape) {
        let mut branches = twig.branches();
        let (part, _) = match (branches.next(), branches.next()) {
            (Some(top), None) if !top.step().negated => self.chain(top, Depths::DOCUMENT.below(top.step())),
            _ => self.chain(twig, Depths::DOCUMENT),
        };
        self.parts.push(Part { outlet: lane, lift: Lift::Accept, ..part });
    }

    fn branch(&mut self, shape: Shape, above: Depths) -> Known {
        let step = shape.step();
        let (part, height) = self.chain(shape, above.below(step));
        let lift = if step.descendant { Lift::Ancestors } else { Lift::Parents };
        self.intern(Part { lift, negated: step.negated, ..part }, height)
    }

    /// Returns the last part of a step's chain, which is not yet among the parts, and its height.
    fn chain(&mut self, shape: Shape, depths: Depths) -> (Part, u32) {
        let mut branches = shape.branches().peekable();
        let main =
            branches.next_if(|main| !main.step().negated).map(|main| self.branch(main, depths)).unwrap_or_default();
        let (mut part, mut height) =
            (Part { name: shape.step().symbol.0, ..Self::plain(main.number, depths) }, main.height + 1);
        for branch in branches {
            let side = self.branch(branch, depths);
            // Parts are tried by height, and a side branch must be known by then.
            while part.side != 0 || side.height >= height {
                (part, height) = (Self::plain(self.intern(part, height).number, depths), height + 1);
            }
            let Part { outlet, negated, .. } = &mut self.parts[side.number as usize];
            if *outlet == 0 {
                *outlet = self.slots.len() as u32;
                self.slots.push(u32::from(*negated));
            }
            part.side = *outlet;
        }
        (part, height)
    }

    fn intern(&mut self, part: Part, height: u32) -> Known {
        let key = ([part.extensions, part.name, part.side], 2 * part.lift as u8 + u8::from(part.negated));
        let number = match self.numbers.entry(key) {
            Entry::Occupied(known) => {
                let depths = &mut self.parts[*known.get() as usize].depths;
                *depths = depths.or(part.depths);
                *known.get()
            }
            Entry::Vacant(fresh) => {
                self.parts.push(part);
                *fresh.insert(self.parts.len() as u32 - 1)
            }
        };
        Known { number, height }
    }

    pub(super) fn finish(self) -> Parts {
        let Self { parts: found, slots, numbers } = self;
        drop(numbers);
        let extensions =
            Groups::new(found.len(), found.iter().zip(0_u32..).skip(1).map(|(part, at)| (part.extensions, at)));
        let mut order = Vec::with_capacity(found.len());
        order.push(0);
        let mut parts = Vec::with_capacity(found.len() + 1);
        while let Some(&number) = order.get(parts.len()) {
            parts.push(Part { extensions: order.len() as u32, ..found[number as usize] });
            order.extend_from_slice(extensions.get(number as usize));
        }
        parts.push(Self::plain(order.len() as u32, Depths::DOCUMENT));
        let deepest = Depths(parts.iter().map(|part| part.depths.0).max().unwrap_or(0));
        Parts { parts, slots, deepest }
    }
}
