//! Tests of values that the evaluator works out, and the place in the twig where it is asked to.
//!
//! A value that reads only the string of one node is computed there. So `substring(/a/b, 1, 3) = 'x'` is a test on the
//! first `/a/b`, and shares `substring(given, 1, 3)` with every other path.
//!
//! Any other value reads its context. It hangs under a *gate*: steps that it needs, so that a message without them
//! does not pay for it. `/a/price - /a/cost > 5` becomes `/a/price[(/a/price - /a/cost) > 5]`. Whether a test needs its
//! value's nodes is not reasoned out for each function. The value is computed for an empty message, and tested.

use smallvec::SmallVec;

use super::inner::parsed_text;
use super::values::Test;
use super::{Lowering, Node, Place, Purpose, Then, WORD};
use crate::document::{Decoded, Document, Tape};
use crate::expression::eval::{Focus, Value};
use crate::expression::{Axis, Expr, ExprId, Expression, Function, NodeTest, Open, Start, Step, Type};
use crate::plan::computed::Input;
use crate::plan::history::Sharing;
use crate::plan::twig::{Kind, Write};
use crate::plan::{PROPERTIES, Symbol, values};
use crate::tuning::{Mechanism, Threshold};

/// A value with more node-sets is not computed.
const MOST_SOURCES: usize = 64;

/// A part of the expression that a test is about, with a function that is applied to it first.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub(super) id: ExprId,
    pub(super) function: Option<Function>,
    /// The number that the part, a comparison, is solved for.
    pub(super) unknown: Option<ExprId>,
}

impl Subject {
    pub(super) fn of(id: ExprId) -> Self {
        Self { id, function: None, unknown: None }
    }
}

/// A node-set that a value reads, outside any predicate.
#[derive(Clone, Copy)]
struct Source {
    id: ExprId,
    /// Only the string of its first node is read.
    is_string: bool,
    /// If it is empty, the value is NaN.
    is_vital: bool,
}

#[derive(Default)]
struct Sources {
    all: SmallVec<[Source; 4]>,
    /// The value also reads the message in another way, as `lang()` does.
    has_others: bool,
}

pub(super) type Gate = SmallVec<[(Kind, Symbol); 4]>;

impl Lowering<'_> {
    /// Whether a value can have the node at `place` as its context.
    pub(super) fn can_compute(&self, place: Place) -> bool {
        self.is_for_index() && !matches!(place.node, Node::Value | Node::Inner) && Mechanism::ComputedValues.is_on()
    }

    /// Leaves a copy with the copier, unless the part cannot be copied.
    #[must_use]
    pub(super) fn copy(&mut self, id: ExprId, open: Open, functions: impl IntoIterator<Item = Function>) -> Option<()> {
        let copy = self.workshop.copier.copy(self.expression, id, open, functions)?;
        let size = copy.part_count() as usize + copy.text_len() / WORD;
        self.spend(size);
        Some(())
    }

    /// The number of the last copy as a value.
    fn intern_copy(&mut self, input: Input) -> u32 {
        let workshop = &mut *self.workshop;
        let user = (workshop.history.expressions - 1) as u32;
        workshop.symbols.computed.intern(workshop.copier.last(), input, user, &mut workshop.shapes)
    }

    /// The test holds for the value of `subject`.
    pub(super) fn computed(&mut self, subject: Subject, test: Test, place: Place) -> bool {
        let expression = self.expression;
        let is_allowed = !self.is_for_index() || Mechanism::ComputedValues.is_on();
        if self.is_too_big(place) || expression.reads_position(subject.id) || !is_allowed {
            return self.unknown(place);
        }
        let own_type = subject.function.and_then(Function::result).unwrap_or(expression.type_of(subject.id));
        let conversion = match (test.is_of_number(), own_type) {
            (true, Type::String | Type::Nodes | Type::Items(_)) => Some(Function::Number),
            (false, Type::Number | Type::Boolean | Type::Nodes | Type::Items(_)) => Some(Function::String),
            _ => None,
        };
        let functions = [subject.function, conversion].into_iter().flatten();
        let mut sources = Sources::default();
        let is_vital = test.is_of_number() && subject.function.is_none_or(passes_nan_on);
        self.list_sources(
            Source { id: subject.id, is_string: subject.function.is_none_or(Function::takes_strings), is_vital },
            subject,
            &mut sources,
        );
        if sources.all.len() > MOST_SOURCES {
            return self.unknown(place);
        }

        let only = self.only_string(&sources).filter(|_| subject.unknown.is_none());
        let open = if only.is_some() { Open::Nodes } else { Open::Constants(subject.unknown.as_slice()) };
        let Some(passes_nothing) =
            self.copy(subject.id, open, functions.clone()).and_then(|()| self.passes_nothing(test))
        else {
            return self.unknown(place);
        };
        if let Some(nodes) = only {
            if self.suits_first(nodes, test, passes_nothing, place) {
                if self.sharing() == Sharing::None {
                    return self.declined(&sources, passes_nothing != test.negated, place);
                }
                let number = self.intern_copy(Input::Text);
                if !self.is_for_index() && self.workshop.symbols.computed.get(number).form().is_none() {
                    return self.unknown(place);
                }
                let code = self.written(number, test);
                return self.first(nodes, Test::written(test.kind, &code, test.negated), passes_nothing, place);
            }
            if self.copy(subject.id, Open::Nothing, functions).is_none() {
                return self.unknown(place);
            }
        }
        if !self.can_compute(place) {
            return self.unknown(place);
        }

        // In `count(line[sku = 'tea']) < 2`, it is better to wait for `tea` than to count each subscriber's lines.
        let holds_by_absence = passes_nothing != test.negated;
        let has_own_filter = || holds_by_absence && sources.all.iter().any(|source| is_filtered(expression, source.id));
        match self.sharing() {
            Sharing::Usual => {}
            Sharing::Some if !has_own_filter() => {}
            _ => return self.declined(&sources, holds_by_absence, place),
        }

        let needs_nodes = !passes_nothing && !sources.has_others;
        let gate = if needs_nodes { self.gate(&sources.all, place) } else { Gate::new() };
        let number = self.intern_gated(&gate, place);
        let code = self.written(number, test);
        self.not_if(test.negated, place, |this, place| {
            this.write_gated(&gate, &code);
            !needs_nodes
                || place.is_implied
                || this.implied(place, |this, place| this.filtered_sources(&sources.all, place))
        })
    }

    /// The number of the last copy as a value that has its context at `place`, and is asked for behind `gate`.
    pub(super) fn intern_gated(&mut self, gate: &Gate, place: Place) -> u32 {
        self.intern_copy(match (place.node, &gate[..]) {
            (Node::Document, _) => Input::Document,
            (_, []) => Input::Node,
            (_, gate) => Input::Up(gate.iter().filter(|(kind, _)| *kind == Kind::Child).count() as u32),
        })
    }

    pub(super) fn gated<T>(&mut self, gate: &Gate, write: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.code.len();
        gate.iter().for_each(|&(kind, symbol)| _ = self.code.open(kind, symbol.0));
        let result = write(self);
        (start..start + gate.len()).for_each(|at| self.code.close(at));
        self.spend(gate.len());
        result
    }

    fn write_gated(&mut self, gate: &Gate, code: &[u64]) {
        self.gated(gate, |this| this.code.extend_from_slice(code));
        self.spend(code.len());
    }

    /// How widely the last copy is likely to be shared.
    pub(super) fn sharing(&mut self) -> Sharing {
        let workshop = &mut *self.workshop;
        if workshop.purpose == Purpose::Index {
            workshop.history.sharing(workshop.copier.last())
        } else {
            Sharing::Usual
        }
    }

    /// Leaves a test to the evaluator, which is quicker for a value that is one subscriber's own. The twig says only
    /// that the answer is that of an empty message unless the value's nodes are there.
    fn declined(&mut self, sources: &Sources, holds_by_absence: bool, place: Place) -> bool {
        let was_exact = self.exact;
        let possible = self.not_if(holds_by_absence, place, |this, place| {
            this.unknown(place)
                && (sources.has_others || {
                    let gate = this.gate(&sources.all, place);
                    this.write_gated(&gate, &[]);
                    this.filtered_sources(&sources.all, place)
                })
        });
        // The kind that the host is told must not depend on which expressions came before.
        (self.exact, self.computes, self.has_declined) = (was_exact, true, true);
        possible
    }

    /// The twig that a value passes a test, but for the test's negation.
    fn written(&mut self, number: u32, test: Test) -> Vec<u64> {
        self.computes = true;
        let mut code = Vec::with_capacity(3 + test.words());
        let at = code.open(Kind::Computed, number);
        test.write(&mut code);
        code.close(at);
        code
    }

    /// Whether the last copy passes a test, apart from its negation, for a message with no nodes.
    fn passes_nothing(&mut self, test: Test) -> Option<bool> {
        let (value, evaluator) = (self.workshop.copier.last(), self.workshop.evaluator.get_or_insert_default());
        let (mut decoded, mut text, mut code) = (Decoded::default(), String::new(), Vec::new());
        let (document, most_steps) = (Document::new(Tape::empty(), &mut decoded), 64 * self.visits_left.get() as u64);
        let (value, steps) = evaluator.compute(
            value,
            value.root(),
            &document,
            Focus::DOCUMENT,
            most_steps,
            (&mut text, &mut Vec::new()),
        );
        self.spend(steps as usize / 64);
        test.write(&mut code);
        Some(match value.ok()? {
            Value::Number(number) => values::all_pass(&code, &mut |test| values::number_passes(test, number)),
            _ => values::all_pass(&code, &mut |test| values::text_passes(test, &text)),
        })
    }

    /// Lists the node-sets of a part of `subject`, given how that part is read.
    fn list_sources(&self, part: Source, subject: Subject, sources: &mut Sources) {
        let (expression, expr) = (self.expression, *self.expression.expr(part.id));
        self.spend(1);
        if sources.all.len() > MOST_SOURCES || self.visits_left.get() == 0 {
            sources.has_others = true;
            return;
        }
        let is_items = expression.type_of(part.id).is_items();
        let (is_string, is_vital) = match expr {
            _ if expression.type_of(part.id) == Type::Nodes => {
                sources.has_others |= parses_computed_text(expression, part.id);
                return sources.all.push(part);
            }
            Expr::Arithmetic(..) | Expr::Negate(_) => (!is_items, part.is_vital),
            // Its body is evaluated only for the nodes of its domain.
            Expr::Bind(binder, domain, _) if binder.moves_focus() && expression.type_of(domain) == Type::Nodes => {
                (false, false)
            }
            Expr::Bind(..) => return sources.has_others = true,
            Expr::Compare(..) => (false, subject.unknown.is_some() && part.id == subject.id),
            Expr::Call(function, _) => {
                sources.has_others |= !function.is_pure();
                let is_rounded_exactly = is_items && function.result().is_none();
                (function.takes_strings() && !is_rounded_exactly, part.is_vital && passes_nan_on(function))
            }
            _ => (false, false),
        };
        // The comparisons of a choice all read the same.
        let mut left = if expression.choice(part.id).is_some() { 1 } else { usize::MAX };
        expression.for_each_operand(expr, |id| {
            if left > 0 {
                left -= 1;
                self.list_sources(Source { id, is_string, is_vital }, subject, sources);
            }
        });
    }

    /// The node-set whose string is all that a value reads, if there is one.
    fn only_string(&self, sources: &Sources) -> Option<ExprId> {
        let (expression, (first, others)) = (self.expression, sources.all.split_first()?);
        let is_same = |other: &Source| other.is_string && expression.is_same_bare_path(first.id, other.id);
        (!sources.has_others && first.is_string && others.iter().all(is_same)).then_some(first.id)
    }

    /// Steps from `place` without which the value is that of an empty message, or NaN.
    fn gate(&mut self, sources: &[Source], place: Place) -> Gate {
        for source in sources.iter().filter(|source| source.is_vital) {
            let steps = self.leading_steps(source.id, place);
            if !steps.is_empty() {
                return steps;
            }
        }
        let common = |mut common: Gate, steps: Gate| {
            common.truncate(common.iter().zip(&steps).take_while(|(one, other)| one == other).count());
            common
        };
        sources.iter().map(|source| self.leading_steps(source.id, place)).reduce(common).unwrap_or_default()
    }

    /// The steps down with which a node-set starts, without their predicates. From the end of them, the way back to
    /// `place` is known.
    pub(super) fn leading_steps(&mut self, id: ExprId, place: Place) -> Gate {
        let (expression, at_document, mut gate) = (self.expression, place.node == Node::Document, Gate::new());
        let steps = match *expression.expr(id) {
            Expr::Path(Start::Context, steps) if place.node.has_children() => expression.steps(steps),
            Expr::Path(Start::Document, steps) if at_document => expression.steps(steps),
            Expr::Property(name) if at_document => {
                return Gate::from_iter([(Kind::Attribute, self.intern(Some(PROPERTIES), expression.str(name)))]);
            }
            _ => return parsed_text(expression, id).map_or(gate, |text| self.leading_steps(text, place)),
        };
        let mut is_deep = false;
        for step in steps.iter().take((super::MAX_NESTING - place.nesting.min(super::MAX_NESTING)) as usize) {
            let kind = match (step.axis, step.test) {
                (Axis::Itself, NodeTest::Node) => continue,
                (Axis::DescendantOrSelf, NodeTest::Node) if at_document => {
                    is_deep = true;
                    continue;
                }
                (Axis::Child, _) if !is_deep => Kind::Child,
                (Axis::Child | Axis::Descendant, _) if at_document => Kind::Descendant,
                (Axis::Attribute, _) if !(is_deep || at_document && gate.is_empty()) => Kind::Attribute,
                _ => break,
            };
            let Some(symbol) = self.symbol(step.test) else { break };
            gate.push((kind, symbol));
            is_deep = false;
            if kind == Kind::Attribute {
                break;
            }
        }
        gate
    }

    /// Writes that the node-sets which a value needs are there, if they have predicates. A subscriber's constant may
    /// stand in those, as in `sum(line[sku = 'tea']/qty)`, and can then wake the twig.
    fn filtered_sources(&mut self, sources: &[Source], place: Place) -> bool {
        let expression = self.expression;
        let is_filtered = |source: &&Source| is_filtered(expression, source.id);
        let exists = |this: &mut Self, source: &Source, place| this.nodes(source.id, &Then::Exists, place);
        let inner = place.inside(place.node);
        match sources {
            _ if sources.len() == 1 || sources.iter().any(|source| source.is_vital) => {
                let mut needed =
                    sources.iter().filter(|source| source.is_vital || sources.len() == 1).filter(is_filtered);
                needed.all(|source| exists(self, source, inner))
            }
            [_, ..] if sources.iter().all(|source| is_filtered(&source)) => self.any(sources, inner, exists),
            _ => true,
        }
    }

    /// The child at a late position needs so many children. The index can sort by that, and not by the position.
    pub(super) fn enough_children(&mut self, step: &Step, position: u64, place: Place) {
        if position > Threshold::MostCountedChildren.get() as u64 && self.can_compute(place) {
            self.workshop.copier.copy_path(self.expression, None, std::slice::from_ref(step), [Function::Count]);
            self.spend(self.workshop.copier.last().text_len() / WORD);
            let number = self.intern_copy(Input::Node);
            let code = self.written(number, Test::number(Kind::AtLeast, position as f64, false));
            self.code.extend(code);
        }
    }

    /// Steps down to nodes that a twig has no step for, such as comments. The evaluator selects those of `steps`, and
    /// the twig goes on from each.
    pub(super) fn selected(&mut self, steps: &[Step], rest: &[Step], then: &Then, place: Place) -> bool {
        if !self.can_compute(place) {
            return self.unknown(place);
        }
        self.workshop.copier.copy_path(self.expression, None, steps, []);
        self.spend(self.workshop.copier.last().text_len() / WORD);
        let (number, predicates) =
            (self.intern_copy(Input::Node), self.expression.list(steps[steps.len() - 1].predicates));
        let after = Then::Predicates(predicates, &Then::Steps(rest, then));
        self.computes = true;
        self.wrap(Kind::Select, number, |this| {
            this.framed(None, place.inside(Node::Leaf), |this, place| this.then(&after, place))
        })
    }

    /// As `test`. But if the twig cannot say all of it, and an earlier expression had it too, its truth is computed.
    pub(super) fn shared_test(&mut self, id: ExprId, negated: bool, place: Place) -> bool {
        let (start, was_exact) = (self.code.len(), std::mem::replace(&mut self.exact, true));
        self.spend(self.lifted.values().map(Vec::len).sum::<usize>() * usize::from(place.negative));
        let lifted = place.negative.then(|| self.lifted.clone());
        let possible = self.test(id, negated, place);
        let is_shared = !self.exact
            && (possible || place.negative)
            && !self.is_too_big(place)
            && self.copy(id, Open::Nothing, []).is_some()
            && self.workshop.history.is_shared(self.workshop.copier.last());
        if !is_shared {
            self.exact &= was_exact;
            return possible;
        }
        Mechanism::SharedConditions.count();
        // What was written holds too often, and may still wake the twig. Under a `not` it holds too seldom, and must
        // go.
        if let Some(lifted) = lifted {
            self.code.truncate(start);
            self.lifted = lifted;
        }
        self.exact = was_exact;
        let truth = Test::number(Kind::NumberIs, f64::from(!negated), false);
        self.computed(
            Subject { id, function: Some(Function::Boolean), unknown: None },
            truth,
            Place { is_implied: true, ..place },
        )
    }
}

/// Whether a node-set needs more than the steps of its gate, and selects nothing in a message with no nodes.
fn is_filtered(expression: &Expression, id: ExprId) -> bool {
    let is_bare = |step: &Step| step.predicates.is_empty();
    match *expression.expr(id) {
        Expr::Path(Start::Document | Start::Context, steps) if expression.steps(steps).iter().all(is_bare) => false,
        Expr::Property(_) => false,
        _ => leads_down(expression, id),
    }
}

/// Whether a node-set may have nodes that are made from a computed string, and so stem from no node of the message.
fn parses_computed_text(expression: &Expression, id: ExprId) -> bool {
    match *expression.expr(id) {
        Expr::Call(Function::ParseJson | Function::ParseXml, arguments) => {
            let text = expression.list(arguments)[0];
            expression.type_of(text) != Type::Nodes || parses_computed_text(expression, text)
        }
        Expr::Path(Start::Nodes(nodes), _) | Expr::Filter(nodes, _) => parses_computed_text(expression, nodes),
        Expr::Union(sides) => expression.list(sides).iter().any(|&side| parses_computed_text(expression, side)),
        Expr::Path(..) | Expr::Property(_) | Expr::Call(Function::Id, _) => false,
        // The forms of XPath 2.0 may hold such a call anywhere.
        _ => true,
    }
}

/// Whether a node-set is sure to be empty for a message with no nodes.
fn leads_down(expression: &Expression, id: ExprId) -> bool {
    let is_down = |step: &Step| matches!(step.axis, Axis::Child | Axis::Descendant | Axis::Attribute);
    match *expression.expr(id) {
        Expr::Path(_, steps) if expression.steps(steps).iter().any(is_down) => true,
        Expr::Path(Start::Nodes(nodes), _) | Expr::Filter(nodes, _) => leads_down(expression, nodes),
        Expr::Union(sides) => expression.list(sides).iter().all(|&side| leads_down(expression, side)),
        expr => matches!(expr, Expr::Property(_)),
    }
}

/// Whether it gives NaN for an empty node-set and for NaN.
fn passes_nan_on(function: Function) -> bool {
    use Function::*;
    matches!(function, Number | Round | Floor | Ceiling | Date | DateTime | Ipv4)
        || matches!(function, Abs | ReadDate | ReadDateTime | SortKey | ToDecimal | ToDouble | ToInteger)
}
