//! Runs residual tests on the tape.

use foldhash::HashMap;

use super::children::{ChildLists, Children};
use super::values;
use crate::matching::search::Message;
use crate::plan::Symbol;
use crate::plan::twig::{Kind, Twig, split_first};
use crate::tape::Element;
use crate::xpath::number;

/// A search over more elements than this is remembered, as the next trigger may well repeat it.
const LARGE: u32 = 256;
/// After so many searches in one test, all are remembered, which keeps nested `//` from taking exponential time.
const PATIENCE: u32 = 512;
const MOST_MEMOS: usize = 1 << 20;

/// Results by the address of an op and an element.
#[derive(Default)]
pub(super) struct Memos {
    results: HashMap<(usize, u32), [u64; 2]>,
    children: ChildLists,
}

/// The least and greatest of no numbers.
const NO_NUMBERS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

pub(super) struct Verifier<'a, 'd> {
    message: &'a Message<'a, 'd>,
    code: &'a [u64],
    elements: &'d [Element],
    memos: &'a mut Memos,
    searches: u32,
    /// The last view and element asked for, and the extent there.
    last_extent: (u32, u32, [f64; 2]),
    /// The last parent, name test and position asked for, and the child there.
    last_position: (u32, Symbol, u64, u32),
}

impl<'a, 'd> Verifier<'a, 'd> {
    #[inline(always)]
    pub(super) fn new(message: &'a Message<'a, 'd>, code: &'a [u64], memos: &'a mut Memos) -> Self {
        if !memos.results.is_empty() {
            memos.results.clear();
        }
        memos.children.restart();
        let elements = message.document.tape().elements();
        Self {
            message,
            code,
            elements,
            memos,
            searches: 0,
            last_extent: (0, 0, NO_NUMBERS),
            last_position: (u32::MAX, Symbol::ANY, 0, 0),
        }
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

    /// Whether all twigs in `code` hold. The commonest ops are here, and the last of a row is a jump, not a call.
    fn hold(&mut self, mut code: &[u64], mut element: u32) -> bool {
        while let Some((twig, rest)) = split_first(code) {
            code = rest;
            let holds = match twig.kind() {
                kind @ (Kind::Up | Kind::AtDepth | Kind::Parent) => {
                    let above = if kind == Kind::Parent { self.parent(element) } else { self.anchor(twig, element) };
                    if kind == Kind::Parent && (above == 0) | !self.is_named(above, twig.symbol()) {
                        return false;
                    }
                    if rest.is_empty() {
                        (code, element) = (twig.body(), above);
                        continue;
                    }
                    self.all_hold(twig, above)
                }
                Kind::Child => self.search(twig, element, |this| {
                    this.find_child(element, twig.symbol(), |this, child| this.all_hold(twig, child)) != 0
                }),
                Kind::Not => !self.all_hold(twig, element),
                Kind::Attribute => self.attributes(element, twig.symbol()).any(|value| values::all_pass(twig, value)),
                Kind::Text => match self.message.document.sole_text(element) {
                    Some(text) => !text.is_empty() && values::all_pass(twig, text),
                    None => self.holds_other(twig, element),
                },
                Kind::Equals | Kind::StartsWith | Kind::AtLeast | Kind::AtMost => {
                    values::passes(twig, self.message.document.element_value(element))
                }
                Kind::Position => self.child_at(twig, self.parent(element)) == element,
                Kind::IsTop => self.parent(element) == 0,
                _ => self.holds_other(twig, element),
            };
            if !holds {
                return false;
            }
        }
        true
    }

    #[inline(never)]
    fn holds_other(&mut self, twig: Twig, element: u32) -> bool {
        match twig.kind() {
            Kind::All => self.all_hold(twig, element),
            Kind::Any => twig.children().any(|twig| self.hold(twig.words(), element)),
            Kind::Descendant => self.search(twig, element, |this| {
                this.descendants(element, twig.symbol()).any(|below| this.all_hold(twig, below))
            }),
            Kind::Text => self.search(twig, element, |this| {
                values::find_text(this.message.document, element, |text| values::all_pass(twig, text).then_some(()))
                    .is_some()
            }),
            Kind::First => {
                self.search(twig, element, |this| this.first(Twig::at(twig.body(), 0), element) == Some(true))
            }
            Kind::Children => {
                self.search(twig, element, |this| this.nth_child(element, twig.symbol(), twig.body()[0]) != 0)
            }
            Kind::Ancestor => self.search(twig, element, |this| {
                this.ancestors(element).any(|above| this.is_named(above, twig.symbol()) && this.all_hold(twig, above))
            }),
            Kind::Contains if self.message.document.element_value(element).len() > 16 * LARGE as usize => {
                self.remember(twig, element, |this| {
                    [values::passes(twig, this.message.document.element_value(element)).into(), 0]
                })[0]
                    != 0
            }
            _ => values::passes(twig, self.message.document.element_value(element)),
        }
    }

    #[inline(always)]
    fn parent(&self, element: u32) -> u32 {
        self.elements[element as usize].parent
    }

    #[inline(always)]
    fn is_named(&self, element: u32, symbol: Symbol) -> bool {
        self.message.class(self.elements[element as usize].name).passes(symbol)
    }

    /// Without the document node.
    #[inline(always)]
    fn ancestors(&self, element: u32) -> impl Iterator<Item = u32> + use<'d> {
        let elements = self.elements;
        std::iter::successors(Some(self.parent(element)), |&above| Some(elements[above as usize].parent))
            .take_while(|&above| above != 0)
    }

    #[inline(always)]
    fn anchor(&self, twig: Twig, element: u32) -> u32 {
        let levels = match (twig.kind(), twig.operand()) {
            (Kind::Up, levels) => levels,
            (_, 0) => return 0,
            (_, depth) => (self.ancestors(element).count() as u32 + 1).saturating_sub(depth),
        };
        (0..levels).fold(element, |below, _| self.parent(below))
    }

    /// The first child that passes the name test and that `accepts`, or 0.
    #[inline(always)]
    fn find_child(&mut self, parent: u32, symbol: Symbol, mut accepts: impl FnMut(&mut Self, u32) -> bool) -> u32 {
        let mut children = Children::of(&mut self.memos.children, self.message, parent, symbol);
        while let Some(child) = children.next(&self.memos.children, self.elements) {
            if self.is_named(child, symbol) && accepts(self, child) {
                return child;
            }
        }
        0
    }

    #[inline(always)]
    fn descendants(&self, top: u32, symbol: Symbol) -> impl Iterator<Item = u32> + use<'a, 'd> {
        let (message, elements) = (self.message, self.elements);
        (top + 1..elements[top as usize].end)
            .filter(move |&below| message.class(elements[below as usize].name).passes(symbol))
    }

    #[inline(always)]
    fn attributes(&self, element: u32, symbol: Symbol) -> impl Iterator<Item = &'d str> + use<'a, 'd> {
        let (message, tape) = (self.message, self.message.document.tape());
        let named = tape
            .attributes_of(element)
            .filter(move |&attribute| message.class(tape.attributes()[attribute as usize].name).passes(symbol));
        named.map(|attribute| message.document.attribute_value(attribute))
    }

    /// Whether the tests at the end of a chain of steps hold for the first node that it selects, if there is one.
    fn first(&mut self, twig: Twig, element: u32) -> Option<bool> {
        let next = || Twig::at(twig.body(), 0);
        match twig.kind() {
            Kind::Child => {
                let mut found = None;
                self.find_child(element, twig.symbol(), |this, child| {
                    found = this.first(next(), child);
                    found.is_some()
                });
                found
            }
            Kind::Descendant => self.descendants(element, twig.symbol()).find_map(|below| self.first(next(), below)),
            Kind::Attribute => {
                self.attributes(element, twig.symbol()).next().map(|value| values::all_pass(twig, value))
            }
            Kind::Text => values::find_text(self.message.document, element, |text| Some(values::all_pass(twig, text))),
            _ => Some(self.hold(twig.words(), element)),
        }
    }

    /// The child with this place among those that pass the name test, or 0. Place 0 is the last.
    #[inline]
    fn nth_child(&mut self, parent: u32, symbol: Symbol, place: u64) -> u32 {
        let (mut seen, mut last) = (0, 0);
        let found = self.find_child(parent, symbol, |_, child| {
            (seen, last) = (seen + 1, child);
            seen == place
        });
        if place == 0 { last } else { found }
    }

    fn child_at(&mut self, position: Twig, parent: u32) -> u32 {
        let (symbol, place) = (position.symbol(), position.body()[0]);
        if (parent, symbol, place) != (self.last_position.0, self.last_position.1, self.last_position.2) {
            let child = match self.is_large(parent) {
                true => {
                    self.remember(position, parent, |this| [this.nth_child(parent, symbol, place).into(), 0])[0] as u32
                }
                false => self.nth_child(parent, symbol, place),
            };
            self.last_position = (parent, symbol, place, child);
        }
        self.last_position.3
    }

    /// The least and the greatest number that a view selects.
    #[inline]
    pub(super) fn extent(&mut self, view: u32, element: u32) -> [f64; 2] {
        if view == 0 {
            return NO_NUMBERS;
        }
        if (view, element) != (self.last_extent.0, self.last_extent.1) {
            let twig = Twig::at(self.code, view as usize);
            let anchor = self.anchor(twig, element);
            let extent = match self.is_large(anchor) {
                true => self
                    .remember(twig, anchor, |this| this.numbers_below(twig, anchor).map(f64::to_bits))
                    .map(f64::from_bits),
                false => self.numbers_below(twig, anchor),
            };
            self.last_extent = (view, element, extent);
        }
        self.last_extent.2
    }

    /// The extent of what the steps below `link` select from `element`.
    fn numbers_below(&mut self, link: Twig, element: u32) -> [f64; 2] {
        // These comparisons are false for NaN, which is how text that is no number drops out.
        let widen = |[least, greatest]: [f64; 2], [low, high]: [f64; 2]| {
            [if low < least { low } else { least }, if high > greatest { high } else { greatest }]
        };
        let of_text = |text: &str| [number::parse(text); 2];
        match link.children().next() {
            None => widen(NO_NUMBERS, of_text(self.message.document.element_value(element))),
            Some(step) if step.kind() == Kind::Attribute => {
                self.attributes(element, step.symbol()).map(of_text).fold(NO_NUMBERS, widen)
            }
            Some(step) => {
                let mut extent = NO_NUMBERS;
                self.find_child(element, step.symbol(), |this, child| {
                    extent = widen(extent, this.numbers_below(step, child));
                    false
                });
                extent
            }
        }
    }

    #[inline(always)]
    fn is_large(&self, element: u32) -> bool {
        self.elements[element as usize].end - element > LARGE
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
        let key = (twig.body().as_ptr().addr(), element);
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
