//! Runs residual tests on the tape.

use foldhash::HashMap;

use super::children::{Children, Named, reset};
use super::values;
use crate::matching::search::Message;
use crate::plan::Symbol;
use crate::plan::twig::{Kind, Twig, split_first};
use crate::xpath::number;

/// A search over more elements than this is remembered, as the next trigger may well repeat it.
const LARGE: u32 = 256;
/// After so many searches in one test, all are remembered, which keeps nested `//` from taking exponential time.
const PATIENCE: u32 = 512;
const MOST_MEMOS: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Memos {
    /// By the address of an op, and an element.
    results: HashMap<(usize, u32), [u64; 2]>,
    children: Children,
}

/// The least and greatest of no numbers.
const NO_NUMBERS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

pub(super) struct Verifier<'a, 'd> {
    message: Message<'a, 'd>,
    code: &'a [u64],
    memos: &'a mut Memos,
    searches: u32,
    /// The last view and anchor asked for, and the extent there.
    last_extent: (u32, u32, [f64; 2]),
}

impl<'a, 'd> Verifier<'a, 'd> {
    #[inline(always)]
    pub(super) fn new(message: &Message<'a, 'd>, code: &'a [u64], memos: &'a mut Memos) -> Self {
        reset(&mut memos.results);
        memos.children.restart();
        Self { message: *message, code, memos, searches: 0, last_extent: (0, 0, NO_NUMBERS) }
    }

    #[inline(always)]
    pub(super) fn residual_holds(&mut self, mut residual: u32, element: u32) -> bool {
        self.searches = 0;
        while residual != 0 {
            let program = Twig::at(self.code, residual as usize);
            if !self.hold(program.body(), element) {
                return false;
            }
            residual = program.operand().saturating_sub(1);
        }
        true
    }

    /// Makes the tests of a residual that read only the element's own value, and returns the rest if they hold.
    pub(super) fn after_own_tests(&mut self, residual: u32, element: u32) -> Option<u32> {
        let program = Twig::at(self.code, residual as usize);
        program
            .operand()
            .checked_sub(1)
            .map_or(Some(residual), |rest| self.hold(program.body(), element).then_some(rest))
    }

    #[inline(always)]
    fn all_hold(&mut self, parent: Twig, element: u32) -> bool {
        parent.body().is_empty() || self.hold(parent.body(), element)
    }

    /// Whether all twigs in `code` hold. The commonest ops are here, and most steps lead to just one
    /// element, so that the last of a row is a jump and not a call.
    fn hold(&mut self, mut code: &[u64], mut element: u32) -> bool {
        while let Some((twig, rest)) = split_first(code) {
            code = rest;
            let holds = 'op: {
                let next = match twig.kind() {
                    Kind::Child => match self.named(element, twig.symbol()) {
                        Named { count: 1, first, .. } => first,
                        Named { count: 0, .. } => return false,
                        named => break 'op self.holds_for_one_of(twig, element, named),
                    },
                    Kind::Up => self.up(element, twig.operand()),
                    Kind::AtDepth => self.at_depth(element, twig.operand()),
                    Kind::Parent => match self.parent(element) {
                        parent if parent != 0 && self.message.is_named(parent, twig.symbol()) => parent,
                        _ => return false,
                    },
                    Kind::Equals => break 'op values::equals(twig, self.message.document.element_value(element)),
                    Kind::Not => break 'op !self.all_hold(twig, element),
                    Kind::IsTop => break 'op self.parent(element) == 0,
                    _ => break 'op self.holds_other(twig, element),
                };
                if rest.is_empty() {
                    (code, element) = (twig.body(), next);
                    break 'op true;
                }
                self.all_hold(twig, next)
            };
            if !holds {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn holds_other(&mut self, twig: Twig, element: u32) -> bool {
        match twig.kind() {
            Kind::Attribute => self.holds_for_attribute(twig, element),
            Kind::Position => self.has_position(twig, element),
            Kind::StartsWith | Kind::AtLeast | Kind::AtMost | Kind::NumberIs | Kind::Normalized => {
                values::passes(twig, self.message.document.element_value(element))
            }
            _ => self.holds_rare(twig, element),
        }
    }

    #[inline(never)]
    fn holds_for_one_of(&mut self, step: Twig, parent: u32, named: Named) -> bool {
        step.body().is_empty()
            || self.search(step, parent, |this| {
                this.find(named, step.symbol(), |this, child| this.hold(step.body(), child).then_some(())).is_some()
            })
    }

    #[inline(never)]
    fn holds_for_attribute(&mut self, step: Twig, element: u32) -> bool {
        self.attributes(element, step.symbol()).any(|value| values::all_pass(step, value))
    }

    #[inline(never)]
    fn has_position(&mut self, position: Twig, element: u32) -> bool {
        let (parent, symbol) = (self.parent(element), position.symbol());
        let named = self.named(parent, symbol);
        let nth = |this: &mut Self, place: u64| {
            (1..place).fold(named.first, |child, _| Named::after(&this.message, child, symbol))
        };
        element
            == match position.body()[0] {
                0 => named.last,
                1 => named.first,
                place if place > u64::from(named.count) => 0,
                place if self.is_large(parent) => {
                    self.remember(position, parent, |this| [nth(this, place).into(), 0])[0] as u32
                }
                place => nth(self, place),
            }
    }

    #[inline(never)]
    fn holds_rare(&mut self, twig: Twig, element: u32) -> bool {
        let document = self.message.document;
        match twig.kind() {
            Kind::All => self.all_hold(twig, element),
            Kind::Any => twig.children().any(|twig| self.hold(twig.words(), element)),
            Kind::Descendant => self.search(twig, element, |this| {
                this.descendants(element, twig.symbol()).any(|below| this.all_hold(twig, below))
            }),
            Kind::Text => self.search(twig, element, |_| {
                values::find_text(document, element, |text| values::all_pass(twig, text).then_some(())).is_some()
            }),
            Kind::First => self.first(Twig::at(twig.body(), 0), element) == Some(true),
            Kind::Children => u64::from(self.named(element, twig.symbol()).count) >= twig.body()[0],
            Kind::Ancestor => self.search(twig, element, |this| {
                this.ancestors(element)
                    .any(|above| this.message.is_named(above, twig.symbol()) && this.all_hold(twig, above))
            }),
            _ => match document.element_value(element) {
                long if long.len() > 16 * LARGE as usize => {
                    self.remember(twig, element, |_| [values::passes(twig, long).into(), 0])[0] != 0
                }
                value => values::passes(twig, value),
            },
        }
    }

    #[inline(always)]
    fn parent(&self, element: u32) -> u32 {
        self.message.element(element).parent
    }

    #[inline(always)]
    fn up(&self, mut element: u32, mut levels: u32) -> u32 {
        while levels > 0 {
            // Keeps this short loop from being unrolled.
            (element, levels) = (self.parent(element), std::hint::black_box(levels) - 1);
        }
        element
    }

    #[inline(always)]
    fn at_depth(&self, element: u32, depth: u32) -> u32 {
        if depth == 0 {
            0
        } else {
            self.up(element, (self.ancestors(element).count() as u32 + 1).saturating_sub(depth))
        }
    }

    /// Without the document node.
    #[inline(always)]
    fn ancestors(&self, element: u32) -> impl Iterator<Item = u32> + use<'a, 'd> {
        let message = self.message;
        std::iter::successors(Some(self.parent(element)), move |&above| Some(message.element(above).parent))
            .take_while(|&above| above != 0)
    }

    #[inline(always)]
    fn named(&mut self, parent: u32, symbol: Symbol) -> Named {
        self.memos.children.named(&self.message, parent, symbol)
    }

    /// The first result that `visit` gives for these children.
    #[inline(always)]
    fn find<T>(
        &mut self,
        named: Named,
        symbol: Symbol,
        mut visit: impl FnMut(&mut Self, u32) -> Option<T>,
    ) -> Option<T> {
        let mut child = Some(named.first).filter(|&first| first != 0)?;
        loop {
            let found = visit(self, child);
            if found.is_some() || child == named.last {
                return found;
            }
            child = Named::after(&self.message, child, symbol);
        }
    }

    #[inline(always)]
    fn descendants(&self, top: u32, symbol: Symbol) -> impl Iterator<Item = u32> + use<'a, 'd> {
        let message = self.message;
        (top + 1..message.element(top).end).filter(move |&below| message.is_named(below, symbol))
    }

    #[inline(always)]
    fn attributes(&self, element: u32, symbol: Symbol) -> impl Iterator<Item = &'d str> + use<'a, 'd> {
        let (message, tape) = (self.message, self.message.document.tape());
        let named = tape
            .attributes_of(element)
            .filter(move |&attribute| message.class(tape.attributes()[attribute as usize].name).passes(symbol));
        named.map(move |attribute| message.document.attribute_value(attribute))
    }

    /// Whether the tests at the end of a chain of steps hold for the first node that it selects, if there is one.
    fn first(&mut self, mut twig: Twig, mut element: u32) -> Option<bool> {
        loop {
            let named = match twig.kind() {
                Kind::Child => self.named(element, twig.symbol()),
                Kind::Attribute => {
                    return self.attributes(element, twig.symbol()).next().map(|value| values::all_pass(twig, value));
                }
                Kind::Descendant | Kind::Text => Named { count: u32::MAX, ..Named::default() },
                _ => return Some(self.hold(twig.words(), element)),
            };
            if named.count == 1 {
                (twig, element) = (Twig::at(twig.body(), 0), named.first);
            } else if self.is_large(element) {
                let [is_there, holds] = self.remember(twig, element, |this| {
                    this.first_of_many(twig, element, named).map_or([0; 2], |holds| [1, holds.into()])
                });
                return (is_there != 0).then_some(holds != 0);
            } else {
                return self.first_of_many(twig, element, named);
            }
        }
    }

    #[inline(never)]
    fn first_of_many(&mut self, step: Twig, element: u32, named: Named) -> Option<bool> {
        let next = || Twig::at(step.body(), 0);
        match step.kind() {
            Kind::Child => self.find(named, step.symbol(), |this, child| this.first(next(), child)),
            Kind::Descendant => self.descendants(element, step.symbol()).find_map(|below| self.first(next(), below)),
            _ => values::find_text(self.message.document, element, |text| Some(values::all_pass(step, text))),
        }
    }

    /// The least and the greatest number that a view selects.
    #[inline(always)]
    pub(super) fn extent(&mut self, view: u32, element: u32) -> [f64; 2] {
        if view == 0 {
            return NO_NUMBERS;
        }
        let twig = Twig::at(self.code, view as usize);
        let anchor = if twig.kind() == Kind::Up {
            self.up(element, twig.operand())
        } else {
            self.at_depth(element, twig.operand())
        };
        if (view, anchor) != (self.last_extent.0, self.last_extent.1) {
            self.last_extent = (view, anchor, self.numbers(twig.body(), anchor));
        }
        self.last_extent.2
    }

    /// The extent of what a chain of steps selects from `element`.
    fn numbers(&mut self, mut steps: &[u64], mut element: u32) -> [f64; 2] {
        while let Some((step, _)) = split_first(steps) {
            if step.kind() == Kind::Attribute {
                return self
                    .attributes(element, step.symbol())
                    .fold(NO_NUMBERS, |extent, text| widen(extent, [number::parse(text); 2]));
            }
            match self.named(element, step.symbol()) {
                Named { count: 1, first, .. } => (steps, element) = (step.body(), first),
                named => return self.numbers_of_many(step, element, named),
            }
        }
        widen(NO_NUMBERS, [number::parse(self.message.document.element_value(element)); 2])
    }

    #[inline(never)]
    fn numbers_of_many(&mut self, step: Twig, parent: u32, named: Named) -> [f64; 2] {
        let gather = |this: &mut Self| {
            let mut extent = NO_NUMBERS;
            this.find(named, step.symbol(), |this, child| {
                extent = widen(extent, this.numbers(step.body(), child));
                None::<()>
            });
            extent.map(f64::to_bits)
        };
        if self.is_large(parent) { self.remember(step, parent, gather) } else { gather(self) }.map(f64::from_bits)
    }

    #[inline(always)]
    fn is_large(&self, element: u32) -> bool {
        self.message.element(element).end - element > LARGE
    }

    #[inline(always)]
    fn search(&mut self, twig: Twig, element: u32, run: impl FnOnce(&mut Self) -> bool) -> bool {
        self.searches = self.searches.saturating_add(1);
        if self.searches > PATIENCE || self.is_large(element) {
            self.remember(twig, element, |this| [run(this).into(), 0])[0] != 0
        } else {
            run(self)
        }
    }

    #[inline(never)]
    fn remember(&mut self, twig: Twig, element: u32, run: impl FnOnce(&mut Self) -> [u64; 2]) -> [u64; 2] {
        let key = (twig.words().as_ptr().addr(), element);
        if let Some(&known) = self.memos.results.get(&key) {
            return known;
        }
        let result = run(self);
        if self.memos.results.len() >= MOST_MEMOS {
            self.memos.results.clear();
        }
        self.memos.results.insert(key, result);
        result
    }
}

/// These comparisons are false for NaN, which is how text that is no number drops out.
#[inline(always)]
fn widen([least, greatest]: [f64; 2], [low, high]: [f64; 2]) -> [f64; 2] {
    [if low < least { low } else { least }, if high > greatest { high } else { greatest }]
}
