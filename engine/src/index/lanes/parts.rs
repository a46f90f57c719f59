//! The twigs again, as a graph of their distinct parts. A part is a step with all that hangs from it.
//!
//! A part extends its tallest branch and may have one more on the side. A step with further
//! branches takes a chain of parts.

use foldhash::HashMap;

use super::shape::{Shape, Step};
use crate::plan::Symbol;
use crate::support::grouping::Groups;
use crate::support::memory::bytes;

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

/// What must hold at an element for a part to, besides the part that it extends.
///
/// A *slot* names a set of elements. The first are the symbols, and the rest the side branches.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(crate) struct Test {
    pub(crate) name: u32,
    pub(crate) side: u32,
    pub(crate) depths: Depths,
}

/// What follows if a part holds somewhere.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(crate) struct Outcome {
    /// The parts that extend it stand from here up to those of the next part.
    pub(crate) extensions: u32,
    /// Its lane if it accepts. Otherwise its slot, or 0 if it is no side branch.
    pub(crate) outlet: u32,
    pub(crate) lift: Lift,
    pub(crate) negated: bool,
}

/// Parts are numbered by height. The first holds everywhere.
pub(crate) struct Parts {
    pub(crate) tests: Vec<Test>,
    /// One more follows, to end the extensions of the last.
    pub(crate) outcomes: Vec<Outcome>,
    /// For each slot, 1 if it has all elements until it is set, and 0 if none.
    pub(crate) slots: Vec<u32>,
    /// No part's depths are a greater number.
    pub(crate) deepest: Depths,
}

impl Parts {
    pub(crate) fn memory(&self) -> usize {
        bytes(&self.tests) + bytes(&self.outcomes) + bytes(&self.slots)
    }
}

#[derive(Clone, Copy, Default)]
struct Known {
    number: u32,
    height: u32,
}

#[derive(Clone, Copy)]
struct Part {
    extended: u32,
    /// Most parts have only one, which is then found without hashing. 0 if it has none.
    first_extension: u32,
    name: u32,
    side: u32,
    outlet: u32,
    depths: Depths,
    lift: Lift,
    negated: bool,
}

pub(super) struct Collector {
    parts: Vec<Part>,
    slots: Vec<u32>,
    numbers: HashMap<([u32; 3], u8), u32>,
}

impl Collector {
    pub(super) fn new(symbols: usize, steps: usize) -> Self {
        let mut slots = vec![0; symbols];
        slots[Symbol::ANY.0 as usize] = 1;
        let numbers = HashMap::with_capacity_and_hasher(steps / 8, Default::default());
        let mut parts = Vec::with_capacity(steps / 2);
        parts.push(Self::plain(0, Depths::DOCUMENT));
        Self { parts, slots, numbers }
    }

    fn plain(extended: u32, depths: Depths) -> Part {
        Part { first_extension: 0, name: 0, side: 0, extended, outlet: 0, depths, lift: Lift::Stay, negated: false }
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
        let key = |part: Part| ([part.extended, part.name, part.side], 2 * part.lift as u8 + u8::from(part.negated));
        let fresh = self.parts.len() as u32;
        let number = match self.parts[part.extended as usize].first_extension {
            0 => {
                self.parts[part.extended as usize].first_extension = fresh;
                fresh
            }
            first if key(self.parts[first as usize]) == key(part) => first,
            _ => *self.numbers.entry(key(part)).or_insert(fresh),
        };
        match self.parts.get_mut(number as usize) {
            Some(known) => known.depths = known.depths.or(part.depths),
            None => self.parts.push(part),
        }
        Known { number, height }
    }

    pub(super) fn finish(self) -> Parts {
        let Self { parts: found, slots, numbers } = self;
        drop(numbers);
        let extensions =
            Groups::new(found.len(), found.iter().zip(0_u32..).skip(1).map(|(part, at)| (part.extended, at)));
        let mut order = Vec::with_capacity(found.len());
        order.push(0);
        let (mut tests, mut outcomes) = (Vec::with_capacity(found.len()), Vec::with_capacity(found.len() + 1));
        while let Some(&number) = order.get(tests.len()) {
            let Part { name, side, depths, outlet, lift, negated, .. } = found[number as usize];
            tests.push(Test { name, side, depths });
            outcomes.push(Outcome { extensions: order.len() as u32, outlet, lift, negated });
            order.extend_from_slice(extensions.get(number as usize));
        }
        outcomes.push(Outcome { extensions: order.len() as u32, ..outcomes[0] });
        let deepest = Depths(tests.iter().map(|test| test.depths.0).max().unwrap_or(0));
        Parts { tests, outcomes, slots, deepest }
    }
}
