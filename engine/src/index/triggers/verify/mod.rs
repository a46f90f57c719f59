//! Runs residual tests on the tape.

mod first;
mod views;

use super::children::Named;
use super::formed::Formed;
use super::memos::Memos;
use super::meter::{Account, BYTES_PER_STEP, Meter};
use super::values;
use crate::index::message::Message;
use crate::plan::twig::{Kind, Twig, split_first};
use crate::plan::{PROPERTIES, Symbol};
use views::NO_NUMBERS;

/// A search over more elements than this is remembered, as the next trigger may well repeat it.
const LARGE: u32 = 256;
/// So is a test on more bytes than this.
const LONG: usize = 4096;
/// After so many searches in one test, all are remembered, which keeps nested `//` from taking exponential time.
const PATIENCE: u32 = 512;
/// The tests at an anchor with more descendants are remembered, as several triggers may lie below it.
const SHARED_ANCHOR: u32 = 24;

pub(super) struct Verifier<'a, 'd> {
    message: Message<'a, 'd>,
    code: &'a [u64],
    memos: &'a mut Memos,
    searches: u32,
    /// The last view and element asked for, and the extent there.
    last_extent: (u32, u32, [f64; 2]),
}

impl<'a, 'd> Verifier<'a, 'd> {
    #[inline(always)]
    pub(super) fn new(message: &Message<'a, 'd>, code: &'a [u64], memos: &'a mut Memos) -> Self {
        Self { message: *message, code, memos, searches: 0, last_extent: (0, 0, NO_NUMBERS) }
    }

    pub(super) fn formed(&mut self) -> &mut Formed {
        &mut self.memos.formed
    }

    pub(super) fn meter(&mut self) -> &mut Meter {
        &mut self.memos.meter
    }

    /// Runs a program on the pool of work, or once that is spent on an account, unless that is spent too.
    #[inline(always)]
    fn metered<T>(&mut self, account: Account, run: impl Fn(&mut Self) -> T) -> Option<T> {
        if !self.meter().is_exhausted() {
            let result = run(self);
            if !self.meter().is_exhausted() {
                return Some(result);
            }
        }
        self.on_own_account(account, run)
    }

    #[cold]
    fn on_own_account<T>(&mut self, account: Account, run: impl Fn(&mut Self) -> T) -> Option<T> {
        self.meter().swap(account);
        let result = (!self.meter().is_exhausted()).then(|| run(self)).filter(|_| !self.meter().is_exhausted());
        self.meter().swap(account);
        result
    }

    #[inline(always)]
    pub(super) fn residual_holds(&mut self, account: Account, residual: u32, element: u32) -> Option<bool> {
        if residual == 0 {
            return Some(true);
        }
        self.metered(account, |this| {
            this.searches = 0;
            let mut program = Twig::at(this.code, residual as usize);
            while this.hold(program.body(), element) {
                match program.operand() {
                    0 | 1 => return true,
                    rest => program = Twig::at(this.code, rest as usize - 1),
                }
            }
            false
        })
    }

    /// Makes the tests of a residual that read only the element's own value, and returns the rest if they hold.
    pub(super) fn after_own_tests(&mut self, residual: u32, element: u32) -> Option<u32> {
        let program = Twig::at(self.code, residual as usize);
        let Some(rest) = program.operand().checked_sub(1) else { return Some(residual) };
        // The value is short, so nothing is searched or remembered that the meter could stop.
        self.hold(program.body(), element).then_some(rest)
    }

    #[inline(always)]
    fn all_hold(&mut self, parent: Twig, element: u32) -> bool {
        parent.body().is_empty() || self.hold(parent.body(), element)
    }

    /// Whether all twigs in `code` hold.
    fn hold(&mut self, mut code: &[u64], element: u32) -> bool {
        while let Some((mut twig, rest)) = split_first(code) {
            let mut at = element;
            // Most steps lead to just one element, and have just one op below them. Those need no call.
            let holds = loop {
                at = match twig.kind() {
                    Kind::Child => match self.named(at, twig.symbol()) {
                        Named { first: 0, .. } => return false,
                        Named { first, last } if first == last => first,
                        named => break self.holds_for_one_of(twig, at, named),
                    },
                    Kind::Up | Kind::AtDepth => match self.anchor(twig, at) {
                        anchor
                            if self.message.element(anchor).end - anchor > SHARED_ANCHOR
                                && crate::tuning::Mechanism::AnchorMemo.is_on() =>
                        {
                            break self.holds_at_anchor(twig, anchor);
                        }
                        anchor => anchor,
                    },
                    Kind::Parent => match self.parent(at) {
                        parent if parent != 0 && self.message.is_named(parent, twig.symbol()) => parent,
                        _ => return false,
                    },
                    Kind::Equals => break values::equals(twig, self.message.document.element_value(at)),
                    Kind::AtLeast => break self.number(at) >= twig.number(),
                    Kind::AtMost => break self.number(at) <= twig.number(),
                    Kind::Not => break !self.hold(twig.body(), at),
                    Kind::Any => break twig.children().any(|twig| self.hold(twig.words(), at)),
                    Kind::IsTop => break self.parent(at) == 0,
                    Kind::Attribute => break self.holds_for_attribute(twig, at),
                    Kind::Position => break self.has_position(twig, at),
                    Kind::First => break self.first::<false>(twig.body(), at) == Some(1),
                    Kind::StartsWith | Kind::Contains | Kind::Normalized => break self.holds_for_value(twig, at),
                    _ => break self.holds_rare(twig, at),
                };
                match split_first(twig.body()) {
                    None => break true,
                    Some((only, [])) => twig = only,
                    Some(_) => break self.hold(twig.body(), at),
                }
            };
            if !holds {
                return false;
            }
            code = rest;
        }
        true
    }

    #[inline(always)]
    fn holds_at_anchor(&mut self, op: Twig, anchor: u32) -> bool {
        let place = ((op.words().as_ptr().addr() - self.code.as_ptr().addr()) / 8) as u32;
        self.memos.anchors.get(anchor, place).unwrap_or_else(|| {
            let holds = self.hold(op.body(), anchor);
            !self.meter().is_exhausted() && self.memos.anchors.put(anchor, place, holds)
        })
    }

    #[inline(never)]
    fn holds_for_one_of(&mut self, step: Twig, parent: u32, named: Named) -> bool {
        step.body().is_empty()
            || self.search(step, parent, |this| {
                named.iter(this.message, step.symbol()).any(|child| this.hold(step.body(), child))
            })
    }

    #[inline(never)]
    fn holds_for_attribute(&mut self, step: Twig, element: u32) -> bool {
        self.read_attributes(step, element, |this| {
            [this.attributes(element, step.symbol()).any(|value| this.all_pass(step, value)).into(), 0]
        })[0]
            != 0
    }

    /// Runs `read`, just once if the element's attributes are many or long.
    #[inline(always)]
    fn read_attributes(&mut self, step: Twig, element: u32, read: impl FnOnce(&mut Self) -> [u64; 2]) -> [u64; 2] {
        let tape = self.message.document.tape();
        if element == 0 {
            self.memos.meter.spend(self.message.document.properties().len());
        }
        let numbers = tape.attributes_of(element);
        let own = &tape.attributes()[numbers.start as usize..numbers.end as usize];
        match (own.first(), own.last()) {
            (Some(first), Some(last)) if last.value.range().end > first.value.range().start + LONG => {
                self.remember(step, element, read)
            }
            _ => read(self),
        }
    }

    #[inline(never)]
    fn has_position(&mut self, position: Twig, element: u32) -> bool {
        element == self.child_at(position, self.parent(element))
    }

    /// The child that has the op's name and place, or 0. Place 0 is the last.
    #[inline(always)]
    fn child_at(&mut self, op: Twig, parent: u32) -> u32 {
        let named = self.named(parent, op.symbol());
        let nth = |this: &mut Self, place: u64| {
            named.iter(this.message, op.symbol()).nth(usize::try_from(place - 1).unwrap_or(usize::MAX)).unwrap_or(0)
        };
        match op.body()[0] {
            0 => named.last,
            1 => named.first,
            place if self.is_large(parent) => self.remember(op, parent, |this| [nth(this, place).into(), 0])[0] as u32,
            place => nth(self, place),
        }
    }

    #[inline(never)]
    fn holds_rare(&mut self, twig: Twig, element: u32) -> bool {
        let document = self.message.document;
        match twig.kind() {
            Kind::All => self.all_hold(twig, element),
            Kind::Descendant => self.search(twig, element, |this| {
                this.find_below(element, twig.symbol(), |this, below| this.all_hold(twig, below).then_some(()))
                    .is_some()
            }),
            Kind::Text => {
                let holds =
                    |this: &mut Self| document.find_text(element, |text| this.all_pass(twig, text).then_some(()));
                match document.sole_text(element) {
                    Some(text) if text.len() <= LONG => holds(self).is_some(),
                    _ => self.remember(twig, element, |this| [holds(this).is_some().into(), 0])[0] != 0,
                }
            }
            Kind::Above => element != 0 && self.all_hold(twig, self.parent(element)),
            Kind::FollowingSibling | Kind::PrecedingSibling | Kind::Following | Kind::Preceding => {
                self.search(twig, element, |this| this.holds_beside(twig, element))
            }
            Kind::Children => self.child_at(twig, element) != 0,
            Kind::Ancestor => self.search(twig, element, |this| {
                this.ancestors(element).any(|above| {
                    this.meter().spend(1);
                    this.message.is_named(above, twig.symbol()) && this.all_hold(twig, above)
                })
            }),
            _ => self.holds_for_value(twig, element),
        }
    }

    fn holds_beside(&mut self, step: Twig, element: u32) -> bool {
        let (message, parent) = (self.message, self.parent(element));
        let end = |element: u32| message.element(element).end;
        let is_sibling = matches!(step.kind(), Kind::FollowingSibling | Kind::PrecedingSibling);
        let named = if is_sibling { self.named(parent, step.symbol()) } else { Named { first: 1, last: end(0) } };
        let (from, limit) = match step.kind() {
            Kind::FollowingSibling | Kind::Following => (end(element), end(0)),
            _ => (1, element),
        };
        if step.kind() == Kind::FollowingSibling && step.body().is_empty() {
            return element != 0 && named.last > element;
        }
        let mut other = from.max(named.first);
        while other < limit.min(named.last + 1) && !self.meter().is_exhausted() {
            self.meter().spend(1);
            // An ancestor starts before the element, but does not precede it.
            if end(other) <= limit && message.is_named(other, step.symbol()) && self.all_hold(step, other) {
                return true;
            }
            other = if is_sibling { end(other) } else { other + 1 };
        }
        false
    }

    #[inline(always)]
    fn holds_for_value(&mut self, test: Twig, element: u32) -> bool {
        match self.message.document.element_value(element) {
            long if long.len() > LONG => {
                self.remember(test, element, |this| [this.passes(test, long).into(), 0])[0] != 0
            }
            value => self.passes(test, value),
        }
    }

    #[inline(always)]
    fn passes(&mut self, test: Twig, value: &str) -> bool {
        self.meter().spend(value.len() / BYTES_PER_STEP);
        values::passes(test, value, self.formed())
    }

    #[inline(always)]
    fn all_pass(&mut self, parent: Twig, value: &str) -> bool {
        self.meter().spend(value.len() / BYTES_PER_STEP);
        values::all_pass(parent, value, self.formed())
    }

    #[inline(always)]
    fn parent(&self, element: u32) -> u32 {
        self.message.element(element).parent
    }

    /// Where an `Up` or `AtDepth` leads.
    #[inline(always)]
    fn anchor(&mut self, op: Twig, mut element: u32) -> u32 {
        let mut levels = match (op.kind(), op.operand()) {
            (Kind::Up, levels) => levels,
            (_, 0) => return 0,
            (_, depth) => (self.ancestors(element).count() as u32 + 1).saturating_sub(depth),
        };
        self.meter().spend(levels as usize);
        while levels > 0 {
            // Keeps this short loop from being unrolled.
            (element, levels) = (self.parent(element), std::hint::black_box(levels) - 1);
        }
        element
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

    /// The first result that `visit` gives for a descendant of this name.
    #[inline(always)]
    fn find_below<T>(&mut self, top: u32, symbol: Symbol, visit: impl Fn(&mut Self, u32) -> Option<T>) -> Option<T> {
        let (message, mut below) = (self.message, top + 1..self.message.element(top).end);
        let found =
            below.by_ref().filter(|&below| message.is_named(below, symbol)).find_map(|below| visit(self, below));
        self.meter().spend((below.start - top) as usize);
        found
    }

    #[inline(always)]
    fn attributes(&self, element: u32, symbol: Symbol) -> impl Iterator<Item = &'d str> + use<'a, 'd> {
        let (message, tape) = (self.message, self.message.document.tape());
        let named = tape
            .attributes_of(element)
            .filter(move |&attribute| message.class(tape.attributes()[attribute as usize].name).passes(symbol));
        let properties = if element == 0 { message.document.properties() } else { &[] };
        let properties = properties
            .iter()
            .filter(move |(name, _)| symbol != Symbol::ANY && message.symbols.name(symbol) == (Some(PROPERTIES), name));
        named
            .map(move |attribute| message.document.attribute_value(attribute))
            .chain(properties.map(|(_, value)| *value))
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
        if !crate::tuning::Mechanism::SearchMemo.is_on() {
            return run(self);
        }
        let key = (twig.words().as_ptr().addr(), element);
        if let Some(&known) = self.memos.results.get(&key) {
            return known;
        }
        let result = if self.meter().is_exhausted() { [0; 2] } else { run(self) };
        if !self.meter().is_exhausted() {
            self.memos.keep_result(key, result);
        }
        result
    }
}
