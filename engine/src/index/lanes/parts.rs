//! Keeps the twigs as a graph of their distinct *parts*, for `sets`. A part is a step with all its branches.
//!
//! A part *extends* its tallest branch, and may have one more on the *side*. A step with further branches takes a chain
//! of parts. Twigs share the parts that they have in common, as `//a[b/c][d]` and `/x/b/c` do here:
//!
//! ```text
//! part  name  extends  side  then
//! 1     c     0              propagate to the parents
//! 2     d     0              propagate to the parents
//! 3     b     1              propagate to the parents
//! 4     a     3        2     accept the first twig
//! 5     x     3              accept the second twig
//! ```

use foldhash::HashMap;

use super::normal::{NormalForm, Step};
use crate::plan::Symbol;
use crate::support::grouping::Groups;
use crate::support::memory::bytes;

/// Which elements a part hands on, given those where it holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Propagation {
    Parents,
    Ancestors,
    /// The elements themselves, for the next part of a chain.
    Stay,
    /// None that matter: the part is a whole twig, which matches if the part holds anywhere.
    Accept,
}

/// The depths at which a step can be met: twice the least, plus one if any greater will do.
#[derive(Clone, Copy)]
pub(super) struct Depths(pub(super) u8);

impl Depths {
    const DOCUMENT: Self = Self(0);

    fn below(self, step: Step) -> Self {
        Self((self.0 + 2) | u8::from(step.descendant))
    }

    fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0) | u8::from(self.0 != other.0))
    }
}

/// What an element must pass for a part to hold there, besides being in the set of the extended part.
///
/// `name` and `side` are *slots*, which name sets of elements. The symbols have the first slots, and the side branches
/// have the rest. Slot 0 has every element.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Test {
    pub(super) name: u32,
    pub(super) side: u32,
    pub(super) depths: Depths,
}

/// What follows if a part holds somewhere.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(super) struct Consequence {
    /// The first of the parts that extend this one. They end where those of the next part begin.
    pub(super) extensions: u32,
    /// The lane of a part that accepts. Any other part has its slot here, or 0 if it is no side branch.
    pub(super) outlet: u32,
    pub(super) propagation: Propagation,
    pub(super) negated: bool,
}

/// Parts are numbered by height. Part 0 holds everywhere, and is what the leaves of the twigs extend.
pub(super) struct Parts {
    pub(super) tests: Vec<Test>,
    /// There is one more than there are parts, to end the extensions of the last.
    pub(super) consequences: Vec<Consequence>,
    /// What each slot starts as: 1 for every element, as `*` and negated branches do, and 0 for none.
    pub(super) slots: Vec<u32>,
    /// The greatest `Depths` of any part.
    pub(super) deepest: Depths,
}

impl Parts {
    pub(super) fn memory(&self) -> usize {
        bytes(&self.tests) + bytes(&self.consequences) + bytes(&self.slots)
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
    test: Test,
    then: Consequence,
}

impl Part {
    /// Makes a link of a chain, which has no side branch yet.
    fn new(extended: u32, name: Symbol, depths: Depths) -> Self {
        let then = Consequence { extensions: 0, outlet: 0, propagation: Propagation::Stay, negated: false };
        Self { extended, test: Test { name: name.0, side: 0, depths }, then }
    }
}

pub(super) struct PartsBuilder {
    parts: Vec<Part>,
    slots: Vec<u32>,
    numbers: HashMap<([u32; 3], u8), u32>,
}

impl PartsBuilder {
    pub(super) fn new(symbols: usize, steps: usize) -> Self {
        let mut slots = vec![0; symbols];
        slots[Symbol::ANY.0 as usize] = 1;
        let numbers = HashMap::with_capacity_and_hasher(steps / 4, Default::default());
        let mut parts = Vec::with_capacity(steps / 2);
        parts.push(Part::new(0, Symbol::ANY, Depths::DOCUMENT));
        Self { parts, slots, numbers }
    }

    pub(super) fn add(&mut self, lane: u32, twig: NormalForm) {
        let mut branches = twig.branches();
        let (mut part, _) = match (branches.next(), branches.next()) {
            (Some(top), None) if !top.step().negated => self.chain(top, Depths::DOCUMENT.below(top.step())),
            _ => self.chain(twig, Depths::DOCUMENT),
        };
        (part.then.outlet, part.then.propagation) = (lane, Propagation::Accept);
        self.parts.push(part);
    }

    fn branch(&mut self, form: NormalForm, above: Depths) -> Known {
        let step = form.step();
        let (mut part, height) = self.chain(form, above.below(step));
        part.then.propagation = if step.descendant { Propagation::Ancestors } else { Propagation::Parents };
        part.then.negated = step.negated;
        self.intern(part, height)
    }

    /// Returns the last part of a step's chain, which is not yet among the parts, and its height.
    fn chain(&mut self, form: NormalForm, depths: Depths) -> (Part, u32) {
        let mut branches = form.branches().peekable();
        let main =
            branches.next_if(|main| !main.step().negated).map(|main| self.branch(main, depths)).unwrap_or_default();
        let (mut part, mut height) = (Part::new(main.number, form.step().symbol, depths), main.height + 1);
        for branch in branches {
            let side = self.branch(branch, depths);
            // Parts are tried by height, and a side branch must be known by then.
            while part.test.side != 0 || side.height >= height {
                (part, height) = (Part::new(self.intern(part, height).number, Symbol::ANY, depths), height + 1);
            }
            let then = &mut self.parts[side.number as usize].then;
            if then.outlet == 0 {
                then.outlet = self.slots.len() as u32;
                self.slots.push(u32::from(then.negated));
            }
            part.test.side = then.outlet;
        }
        (part, height)
    }

    fn intern(&mut self, part: Part, height: u32) -> Known {
        let Part { extended, test, then } = part;
        let key = ([extended, test.name, test.side], 2 * then.propagation as u8 + u8::from(then.negated));
        let number = *self.numbers.entry(key).or_insert(self.parts.len() as u32);
        match self.parts.get_mut(number as usize) {
            Some(known) => known.test.depths = known.test.depths.or(test.depths),
            None => self.parts.push(part),
        }
        Known { number, height }
    }

    /// Numbers the parts breadth first, so that the extensions of each part stand together.
    pub(super) fn finish(self) -> Parts {
        let Self { parts: found, slots, numbers } = self;
        drop(numbers);
        let extensions =
            Groups::new(found.len(), found.iter().zip(0_u32..).skip(1).map(|(part, at)| (part.extended, at)));
        let mut order = Vec::with_capacity(found.len());
        order.push(0);
        let (mut tests, mut consequences) = (Vec::with_capacity(found.len()), Vec::with_capacity(found.len() + 1));
        while let Some(&number) = order.get(tests.len()) {
            let Part { test, then, .. } = found[number as usize];
            tests.push(test);
            consequences.push(Consequence { extensions: order.len() as u32, ..then });
            order.extend_from_slice(extensions.get(number as usize));
        }
        consequences.push(Consequence { extensions: order.len() as u32, ..consequences[0] });
        let deepest = Depths(tests.iter().map(|test| test.depths.0).max().unwrap_or(0));
        Parts { tests, consequences, slots, deepest }
    }
}
