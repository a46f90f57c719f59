//! Runs residual tests on the document.
//!
//! A test is a twig, and is run from the element where its trigger fired. `Up 1 [Child price [AtMost 5]]` goes to the
//! parent, finds its `price` children, and holds if the number of one is 5 or less. A *view* is such a chain of steps
//! with no test at its end, and gives the least and the greatest number that it selects.

use foldhash::HashMap;

use super::budget::{Account, BYTES_PER_STEP, Budget, reset};
use super::children::{Children, Named};
use super::computed::{ComputedCache, Nodes, Scalar};
use super::keys::Fact;
use super::woken::Facts;
use crate::document::Tape;
use crate::expression::eval::Focus;
use crate::index::message::Message;
use crate::plan::computed::Input;
use crate::plan::twig::{Kind, Op, Twig, split_first};
use crate::plan::{Symbol, values};
use crate::tuning::{Mechanism, Threshold};

const MOST_REMEMBERED: usize = 100_000;
const EXTENTS: usize = 8;
/// The least and the greatest of no numbers.
const NO_NUMBERS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

/// Whether testing it takes too few steps to be remembered.
#[inline(always)]
fn is_short(value: &str) -> bool {
    value.len() < BYTES_PER_STEP * Threshold::LongSearch.get()
}

/// What the verifier knows of the message at hand.
#[derive(Default)]
pub(super) struct Memory {
    pub(super) computed: Box<ComputedCache>,
    pub(super) budget: Budget,
    pub(super) facts: Facts,
    /// The results of long searches, by the address of an op and an element.
    searches: HashMap<(usize, u32), [u64; 2]>,
    /// A bit for each of their elements, modulo 64, which spares most look-ups.
    searched: u64,
    /// The last views and elements that were asked for, and the extent of each there.
    extents: [(u32, u32, [f64; 2]); EXTENTS],
}

impl Memory {
    #[inline(always)]
    pub(super) fn restart(&mut self, tape: Tape, facts: usize) {
        self.facts.restart(facts);
        self.computed.restart();
        self.budget.restart(tape);
        self.extents.iter_mut().for_each(|known| known.0 = 0);
        if std::mem::take(&mut self.searched) != 0 {
            reset!(self.searches);
        }
    }
}

pub(super) struct Verifier<'a, 'd> {
    pub(super) message: Message<'a, 'd>,
    pub(super) code: &'a [u64],
    pub(super) children: &'a mut Children,
    pub(super) memory: &'a mut Memory,
}

impl<'a, 'd> Verifier<'a, 'd> {
    /// Gives nothing if the account has run out.
    #[inline(always)]
    pub(super) fn residual_holds(&mut self, account: Account, residual: u32, element: u32) -> Option<bool> {
        if residual == 0 {
            return Some(true);
        }
        self.within_budget(account, |this| {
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

    /// Makes the tests of a residual that read only the element's own value, which is short. Returns the rest if they
    /// hold.
    pub(super) fn after_own_tests(&mut self, residual: u32, element: u32) -> Option<u32> {
        let program = Twig::at(self.code, residual as usize);
        let Some(rest) = program.operand().checked_sub(1) else { return Some(residual) };
        let left = std::mem::replace(&mut self.memory.budget.left, i64::MAX);
        let holds = self.hold(program.body(), element);
        self.memory.budget.left = left;
        holds.then_some(rest)
    }

    /// The least and the greatest number that a view selects. Under a `Not` they change places.
    #[inline(always)]
    pub(super) fn extent(&mut self, account: Account, view: u32, element: u32) -> Option<[f64; 2]> {
        if view == 0 {
            return Some(NO_NUMBERS);
        }
        let place = (view.wrapping_mul(0x9e37_79b9) >> 24) as usize % EXTENTS;
        let (known_view, known_element, _) = self.memory.extents[place];
        if (view, element) != (known_view, known_element) || !Mechanism::SearchMemo.is_used() {
            let is_negated = Op(self.code[view as usize]).kind() == Kind::Not;
            let twig = Twig::at(self.code, view as usize + usize::from(is_negated));
            let [least, greatest] = self.within_budget(account, |this| {
                let anchor = this.anchor(twig, element);
                this.numbers(twig.body(), anchor)
            })?;
            self.memory.extents[place] =
                (view, element, if is_negated { [greatest, least] } else { [least, greatest] });
        }
        Some(self.memory.extents[place].2)
    }

    /// Runs a program on the pool of work, or once that is spent on an account, unless that is spent too.
    #[inline(always)]
    fn within_budget<T>(&mut self, account: Account, run: impl Fn(&mut Self) -> T) -> Option<T> {
        self.unless_exhausted(&run).or_else(|| self.on_own_account(account, run))
    }

    #[cold]
    pub(super) fn on_own_account<T>(&mut self, account: Account, run: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.memory.budget.swap(account);
        let result = self.unless_exhausted(run);
        self.memory.budget.swap(account);
        result
    }

    #[inline(always)]
    pub(super) fn unless_exhausted<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.memory.budget.is_exhausted() {
            return None;
        }
        Some(run(self)).filter(|_| !self.memory.budget.is_exhausted())
    }

    /// Runs an op that may look at many nodes or bytes. If it does, its result is remembered, as each of a trigger's
    /// siblings may ask the same. That also keeps nested `//` from taking exponential time.
    #[inline(always)]
    fn search(&mut self, op: Twig, element: u32, run: impl FnOnce(&mut Self) -> [u64; 2]) -> [u64; 2] {
        let (key, before) = ((op.words().as_ptr().addr(), element), self.memory.budget.left);
        if self.memory.searched >> (element % 64) & 1 != 0
            && let Some(&known) = self.memory.searches.get(&key)
        {
            Mechanism::SearchMemo.count();
            return known;
        }
        let Some(result) = self.unless_exhausted(run) else { return [0; 2] };
        if (before - self.memory.budget.left) as usize > Threshold::LongSearch.get() && Mechanism::SearchMemo.is_on() {
            self.remember(key, result);
        }
        result
    }

    #[cold]
    fn remember(&mut self, key: (usize, u32), result: [u64; 2]) {
        if self.memory.searches.len() >= MOST_REMEMBERED {
            self.memory.searches.clear();
        }
        self.memory.searches.insert(key, result);
        self.memory.searched |= 1 << (key.1 % 64);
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
                        _ => break twig.body().is_empty() || self.holds_by_search(twig, at),
                    },
                    Kind::Up | Kind::AtDepth => self.anchor(twig, at),
                    Kind::Parent => match self.parent(at) {
                        parent if parent != 0 && self.message.is_named(parent, twig.symbol()) => parent,
                        _ => return false,
                    },
                    Kind::Above if at == 0 => return false,
                    Kind::Above => self.parent(at),
                    Kind::Noted => match self.memory.facts.known(twig.operand() as Fact) {
                        Some(holds) => break holds,
                        None => at,
                    },
                    Kind::All => at,
                    Kind::Not => break !self.hold(twig.body(), at),
                    Kind::Any => break twig.children().any(|twig| self.hold(twig.words(), at)),
                    Kind::IsTop => break self.parent(at) == 0,
                    Kind::Position => break at == self.child_at(twig, self.parent(at)),
                    Kind::Children => break self.child_at(twig, at) != 0,
                    Kind::Equals => break values::equals(twig, self.message.document.element_value(at)),
                    Kind::Computed => break self.holds_for_computed(twig, self.focus_for(twig, at)),
                    Kind::Attribute => break self.holds_for_attribute(twig, at),
                    Kind::AtLeast | Kind::AtMost | Kind::StartsWith | Kind::Contains => {
                        match self.message.document.element_value(at) {
                            value if is_short(value) => break self.passes(twig, Focus::element(at, value)),
                            _ => break self.holds_by_search(twig, at),
                        }
                    }
                    Kind::Text => match self.message.document.sole_text(at) {
                        Some(text) if is_short(text) => {
                            break !text.is_empty() && self.all_pass(twig.body(), Focus::element(at, text));
                        }
                        _ => break self.holds_by_search(twig, at),
                    },
                    _ => break self.holds_by_search(twig, at),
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

    #[inline(never)]
    fn holds_for_attribute(&mut self, step: Twig, element: u32) -> bool {
        let passes = |this: &mut Self, value| this.all_pass(step.body(), value).then_some(());
        self.search(step, element, |this| [this.find_attribute(step.symbol(), element, passes).is_some().into(), 0])[0]
            != 0
    }

    #[inline(never)]
    fn holds_by_search(&mut self, op: Twig, element: u32) -> bool {
        let holds = |this: &mut Self| match op.kind() {
            Kind::Child | Kind::Descendant | Kind::Ancestor => {
                this.find_element(op, element, |this, found| this.hold(op.body(), found).then_some(())).is_some()
            }
            Kind::Text => {
                this.find_value(op, element, |this, value| this.all_pass(op.body(), value).then_some(())).is_some()
            }
            Kind::First => this.first(op.body(), element).is_some_and(|(value, tests)| this.all_pass(tests, value)),
            Kind::Select => this.passes(op, Focus::element(element, "")),
            _ => this.all_pass(op.words(), this.focus(element)),
        };
        self.search(op, element, |this| [holds(this).into(), 0])[0] != 0
    }

    #[inline(always)]
    fn focus(&self, element: u32) -> Focus<'d> {
        Focus::element(element, self.message.document.element_value(element))
    }

    /// The string of an element may take long to put together, so only a computed value that reads it gets it.
    #[inline(always)]
    fn focus_for(&self, op: Twig, element: u32) -> Focus<'d> {
        let reads_text = self.message.symbols.computed.get(op.operand()).input == Input::Text;
        if reads_text { self.focus(element) } else { Focus::element(element, "") }
    }

    #[inline(always)]
    fn all_pass(&mut self, tests: &[u64], value: Focus<'d>) -> bool {
        self.memory.budget.spend(value.text.len() / BYTES_PER_STEP);
        values::all_pass(tests, &mut |test| self.passes(test, value))
    }

    #[inline(always)]
    fn passes(&mut self, test: Twig, value: Focus<'d>) -> bool {
        match test.kind() {
            Kind::AtLeast | Kind::AtMost | Kind::NumberIs => {
                values::number_passes(test, self.memory.computed.number(value.text))
            }
            Kind::Computed => self.holds_for_computed(test, value),
            Kind::Select => self.holds_for_selected(test, value),
            _ => values::text_passes(test, value.text),
        }
    }

    #[inline(never)]
    fn holds_for_computed(&mut self, op: Twig, focus: Focus) -> bool {
        let (holds, len) = match self.scalar(op.operand(), focus) {
            Some((Scalar::Text(text), _)) => {
                (values::all_pass(op.body(), &mut |test| values::text_passes(test, text)), text.len())
            }
            Some((Scalar::Number(number), _)) => {
                (values::all_pass(op.body(), &mut |test| values::number_passes(test, number)), 0)
            }
            None => (false, 0),
        };
        self.memory.budget.spend(1 + len / BYTES_PER_STEP);
        holds
    }

    #[inline(never)]
    fn holds_for_selected(&mut self, op: Twig, focus: Focus) -> bool {
        let (mut nodes, document) = (self.select(op.operand(), focus).into_iter().flatten(), self.message.document);
        nodes.any(|node| !self.memory.budget.is_exhausted() && self.all_pass(op.body(), Focus::of(node, document)))
    }

    /// A computed value, and the last reading that has taken it up. If there is none, the budget is exhausted.
    #[inline(always)]
    pub(super) fn scalar(&mut self, value: u32, focus: Focus) -> Option<(Scalar<'_>, &mut u32)> {
        self.memory.computed.scalar(&self.message, value, focus, &mut self.memory.budget)
    }

    pub(super) fn select(&mut self, value: u32, focus: Focus) -> Option<Nodes> {
        self.memory.computed.nodes(&self.message, value, focus, &mut self.memory.budget)
    }

    /// The first result that `visit` gives for the elements that a step selects.
    #[inline(always)]
    fn find_element<T>(
        &mut self,
        step: Twig,
        from: u32,
        mut visit: impl FnMut(&mut Self, u32) -> Option<T>,
    ) -> Option<T> {
        let message = self.message;
        let Named { first: mut at, last } = match step.kind() {
            Kind::Ancestor => Named { first: self.parent(from), last: from },
            Kind::Descendant => Named { first: from + 1, last: message.element(from).end - 1 },
            _ => self.named(from, step.symbol()),
        };
        while at != 0 && at <= last {
            self.memory.budget.spend(1);
            if message.is_named(at, step.symbol())
                && let found @ Some(_) = visit(self, at)
            {
                return found;
            }
            at = match step.kind() {
                Kind::Ancestor => self.parent(at),
                Kind::Descendant => at + 1,
                _ => message.element(at).end,
            };
        }
        None
    }

    /// The same for the attributes or the text nodes that a step selects.
    #[inline(always)]
    fn find_value<T>(
        &mut self,
        step: Twig,
        from: u32,
        mut visit: impl FnMut(&mut Self, Focus<'d>) -> Option<T>,
    ) -> Option<T> {
        if step.kind() == Kind::Attribute {
            return self.find_attribute(step.symbol(), from, visit);
        }
        // Finding them goes past each child.
        self.memory.budget.spend((self.message.element(from).end - from) as usize);
        self.message.document.find_text(from, |text| {
            self.memory.budget.spend(1);
            visit(self, Focus::element(from, text))
        })
    }

    /// The document's attributes are the properties.
    #[inline(always)]
    fn find_attribute<T>(
        &mut self,
        symbol: Symbol,
        from: u32,
        mut visit: impl FnMut(&mut Self, Focus<'d>) -> Option<T>,
    ) -> Option<T> {
        let (message, tape) = (self.message, self.message.document.tape());
        if from == 0 {
            let properties = message.document.properties();
            self.memory.budget.spend(properties.len());
            let mut named = properties.iter().zip(message.properties).filter(|(_, own)| **own == Some(symbol));
            return named.find_map(|((_, value), _)| visit(self, Focus::element(0, value)));
        }
        self.memory.budget.spend(tape.attributes_of(from).len());
        let is_named = |attribute: &u32| message.class(tape.attributes()[*attribute as usize].name).passes(symbol);
        tape.attributes_of(from)
            .filter(is_named)
            .find_map(|number| visit(self, Focus::attribute(from, number, message.document.attribute_value(number))))
    }

    /// The value of the first node that the steps at the start of `chain` select, which is the one that a function
    /// reads, and what stands after those steps.
    fn first<'c>(&mut self, mut chain: &'c [u64], mut element: u32) -> Option<(Focus<'d>, &'c [u64])> {
        while let Some((step, _)) = split_first(chain).filter(|(step, _)| step.is_step()) {
            if matches!(step.kind(), Kind::Attribute | Kind::Text) {
                return self.find_value(step, element, |_, value| Some((value, step.body())));
            }
            let named = if step.kind() == Kind::Child { self.named(element, step.symbol()) } else { Named::default() };
            element = if named.first != 0 && named.first == named.last {
                named.first
            } else {
                self.first_of_many(step, element)?
            };
            chain = step.body();
        }
        Some((self.focus(element), chain))
    }

    /// The first element of a step from which the rest of its chain leads to a node.
    #[inline(never)]
    fn first_of_many(&mut self, step: Twig, from: u32) -> Option<u32> {
        let leads_on = |this: &mut Self, element| this.first(step.body(), element).map(|_| element);
        let [found, _] =
            self.search(step, from, |this| [this.find_element(step, from, leads_on).unwrap_or(0).into(), 0]);
        (found != 0).then_some(found as u32)
    }

    /// The least and the greatest number that the steps of a view select.
    fn numbers(&mut self, mut steps: &[u64], mut element: u32) -> [f64; 2] {
        while let Some((step, _)) = split_first(steps).filter(|(step, _)| step.kind() == Kind::Child) {
            match self.named(element, step.symbol()) {
                Named { first, last } if first != 0 && first == last => (steps, element) = (step.body(), first),
                _ => break,
            }
        }
        match split_first(steps) {
            Some((op, _)) if op.kind() == Kind::Computed => self.number(steps, self.focus_for(op, element)),
            Some((op, _)) => self.numbers_by_search(op, element),
            None => self.number(&[], self.focus(element)),
        }
    }

    #[inline(never)]
    fn numbers_by_search(&mut self, op: Twig, element: u32) -> [f64; 2] {
        let gather = |this: &mut Self| {
            let mut extent = NO_NUMBERS;
            let mut widen = |[least, greatest]: [f64; 2]| {
                extent = [extent[0].min(least), extent[1].max(greatest)];
                None::<()>
            };
            match op.kind() {
                Kind::Child | Kind::Descendant => {
                    this.find_element(op, element, |this, child| widen(this.numbers(op.body(), child)))
                }
                Kind::Attribute | Kind::Text => {
                    this.find_value(op, element, |this, value| widen(this.number(op.body(), value)))
                }
                Kind::First => this.first(op.body(), element).and_then(|(value, rest)| widen(this.number(rest, value))),
                _ => this.select(op.operand(), Focus::element(element, "")).and_then(|nodes| {
                    nodes
                        .into_iter()
                        .find_map(|node| widen(this.number(op.body(), Focus::of(node, this.message.document))))
                }),
            };
            extent.map(f64::to_bits)
        };
        self.search(op, element, gather).map(f64::from_bits)
    }

    /// The extent of one value, which is empty if that is no number. `computed` is a `Computed`, or nothing.
    #[inline(always)]
    fn number(&mut self, computed: &[u64], value: Focus) -> [f64; 2] {
        self.memory.budget.spend(value.text.len() / BYTES_PER_STEP);
        let number = match computed.first() {
            None => self.memory.computed.number(value.text),
            Some(&op) => match self.scalar(Op(op).operand(), value) {
                Some((Scalar::Number(number), _)) => number,
                _ => f64::NAN,
            },
        };
        if number.is_nan() { NO_NUMBERS } else { [number; 2] }
    }

    /// The child that has the op's name and place, or 0. Place 0 is the last.
    #[inline(never)]
    fn child_at(&mut self, op: Twig, parent: u32) -> u32 {
        match op.body()[0] {
            0 => self.named(parent, op.symbol()).last,
            1 => self.named(parent, op.symbol()).first,
            mut place => {
                let count_down = |_: &mut Self, child| {
                    place -= 1;
                    (place == 0).then_some(child)
                };
                self.search(op, parent, |this| [this.find_element(op, parent, count_down).unwrap_or(0).into(), 0])[0]
                    as u32
            }
        }
    }

    /// Where an `Up` or an `AtDepth` leads.
    #[inline(always)]
    fn anchor(&mut self, op: Twig, mut element: u32) -> u32 {
        let mut levels = match (op.kind(), op.operand()) {
            (Kind::Up, levels) => levels,
            (_, 0) => return 0,
            (_, depth) => {
                let way_up = std::iter::successors(Some(element), |&below| Some(self.parent(below)));
                (way_up.take_while(|&above| above != 0).count() as u32).saturating_sub(depth)
            }
        };
        self.memory.budget.spend(levels as usize);
        while levels > 0 {
            // Keeps this short loop from being unrolled.
            (element, levels) = (self.parent(element), std::hint::black_box(levels) - 1);
        }
        element
    }

    #[inline(always)]
    fn parent(&self, element: u32) -> u32 {
        self.message.element(element).parent
    }

    #[inline(always)]
    fn named(&mut self, parent: u32, symbol: Symbol) -> Named {
        self.children.named(&self.message, parent, symbol)
    }
}
