//! Comparisons and string functions, as tests of one node's value.

use super::computed::Subject;
use super::inner::parsed_text;
use super::{Lowering, Node, Place, Then, WORD};
use crate::expression::{Axis, Comparison, Expr, ExprId, Function, Interval, NodeTest, Start, Step, Type, number};
use crate::plan::twig::{Kind, Write};
use crate::tuning::Threshold;

#[derive(Clone, Copy)]
pub(super) struct Test<'a> {
    pub(super) kind: Kind,
    pub(super) constant: Constant<'a>,
    pub(super) negated: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Constant<'a> {
    Text(&'a str),
    Number(f64),
    /// A whole twig of value tests. The kind is that of one of its leaves.
    Written(&'a [u64]),
}

impl<'a> Test<'a> {
    pub(super) fn text(kind: Kind, text: &'a str, negated: bool) -> Self {
        Self { kind, constant: Constant::Text(text), negated }
    }

    pub(super) fn number(kind: Kind, number: f64, negated: bool) -> Self {
        // Adding zero turns -0 into 0, so that equal numbers have equal bits.
        Self { kind, constant: Constant::Number(if kind == Kind::NumberIs { number + 0.0 } else { number }), negated }
    }

    pub(super) fn written(kind: Kind, code: &'a [u64], negated: bool) -> Self {
        Self { kind, constant: Constant::Written(code), negated }
    }

    /// That a number is in an interval, which is not empty. It takes two tests if it has two ends.
    pub(super) fn within(Interval { least, greatest }: Interval) -> (Self, Option<Self>) {
        let (lower, upper) = (Self::number(Kind::AtLeast, least, false), Self::number(Kind::AtMost, greatest, false));
        match (least, greatest) {
            _ if least == greatest => (Self::number(Kind::NumberIs, least, false), None),
            (_, f64::INFINITY) => (lower, None),
            (f64::NEG_INFINITY, _) => (upper, None),
            _ => (lower, Some(upper)),
        }
    }

    pub(super) fn is_of_number(self) -> bool {
        self.kind == Kind::NumberIs || self.kind.is_limit()
    }

    /// About how many it takes in a twig.
    pub(super) fn words(self) -> usize {
        match self.constant {
            Constant::Text(text) => text.len() / WORD,
            Constant::Number(_) => 1,
            Constant::Written(code) => code.len(),
        }
    }

    /// Writes it, but for its negation.
    pub(super) fn write(self, code: &mut Vec<u64>) {
        match self.constant {
            Constant::Text(text) => code.put_text(self.kind, text.as_bytes()),
            Constant::Number(number) => code.put(self.kind, 0, number.to_bits()),
            Constant::Written(words) => code.extend_from_slice(words),
        }
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn constant(&self, id: ExprId) -> Option<Constant<'a>> {
        match *self.expression.expr(id) {
            Expr::Literal(text) => Some(Constant::Text(self.expression.str(text))),
            Expr::Number(number) => Some(Constant::Number(number)),
            _ => None,
        }
    }

    /// `id` is the comparison.
    pub(super) fn compare(
        &mut self,
        id: ExprId,
        comparison: Comparison,
        sides: [ExprId; 2],
        negated: bool,
        place: Place,
    ) -> bool {
        let (expression, [left, right]) = (self.expression, sides);
        if sides.iter().any(|&side| expression.type_of(side).is_items()) {
            return self.not_if(negated, place, |this, place| this.compare_items(comparison, sides, place));
        }
        if let Some(solved) = self.solved(id, comparison, sides, negated, place) {
            return solved;
        }
        for (subject, comparison, other) in [(left, comparison, right), (right, comparison.mirrored(), left)] {
            if let Some(instant) = expression.instant(other) {
                return self.date_test(subject, comparison, instant, negated, place);
            } else if let Some(constant) = self.constant(other) {
                return self.comparison(subject, comparison, constant, negated, place);
            } else if let Expr::Call(truth @ (Function::True | Function::False), _) = *expression.expr(other)
                && comparison.is_equality()
            {
                let is_denied = (truth == Function::True) != (comparison == Comparison::Equal);
                return self.condition(subject, negated != is_denied, place.inside(place.node));
            }
        }
        self.not_if(negated, place, |this, place| {
            // Two node-sets, or one and a number or string, compare true only by way of a node.
            let by_nodes = sides.iter().all(|&side| expression.type_of(side) != Type::Boolean);
            this.each_exists(if by_nodes { &sides } else { &[] }, place)
        })
    }

    pub(super) fn comparison(
        &mut self,
        id: ExprId,
        comparison: Comparison,
        constant: Constant,
        negated: bool,
        place: Place,
    ) -> bool {
        let (own_type, is_unequal) = (self.expression.type_of(id), comparison == Comparison::NotEqual);
        let test = match (constant, own_type) {
            (_, Type::Boolean | Type::Date) | (Constant::Written(_), _) => return self.unknown(place),
            (Constant::Text(text), Type::Nodes | Type::String) if comparison.is_equality() => {
                Test::text(Kind::Equals, text, is_unequal)
            }
            (constant, _) => {
                let number = match constant {
                    Constant::Text(text) => number::parse(text),
                    Constant::Number(number) => number,
                    Constant::Written(_) => f64::NAN,
                };
                if !number.is_finite() {
                    return self.unknown(place);
                }
                let interval = Interval::of(comparison, number);
                if own_type != Type::Nodes {
                    return self.number_test(id, interval, negated != is_unequal, place);
                }
                Test { negated: is_unequal, ..Test::within(interval).0 }
            }
        };
        match own_type {
            Type::Nodes => self.not_if(negated, place, |this, place| this.nodes(id, &Then::Test(test), place)),
            _ => self.value_test(Subject::of(id), Test { negated: is_unequal != negated, ..test }, place),
        }
    }

    /// The number of `id` is in an interval.
    pub(super) fn number_test(&mut self, id: ExprId, interval: Interval, negated: bool, place: Place) -> bool {
        let (id, interval) = self.peeled(id, interval);
        if let Expr::Call(Function::Count, arguments) = *self.expression.expr(id)
            && self.expression.type_of(self.expression.list(arguments)[0]) == Type::Nodes
            && !interval.is_empty()
        {
            let (nodes, least, most) =
                (self.expression.list(arguments)[0], interval.least.ceil(), interval.greatest.floor());
            if [least, most + 1.0].into_iter().all(|count| self.counts_itself(nodes, count, place)) {
                if least <= 0.0 && negated {
                    return self.count(nodes, most + 1.0, place);
                }
                return self.not_if(negated, place, |this, place| {
                    this.count(nodes, least, place)
                        && this.not_if(true, place, |this, place| this.count(nodes, most + 1.0, place))
                });
            }
        }
        self.is_in(Subject::of(id), interval, negated, place)
    }

    pub(super) fn is_in(&mut self, subject: Subject, interval: Interval, negated: bool, place: Place) -> bool {
        match Test::within(interval) {
            _ if interval.is_empty() => negated,
            (only, None) => self.value_test(subject, Test { negated, ..only }, place),
            (lower, Some(upper)) => self.not_if(negated, place, |this, place| {
                this.value_test(subject, lower, place) && this.value_test(subject, upper, place)
            }),
        }
    }

    /// A number, a string or a date as a condition.
    pub(super) fn truth_of_value(&mut self, id: ExprId, negated: bool, place: Place) -> bool {
        let above_zero = Interval::of(Comparison::Greater, 0.0);
        match (self.expression.type_of(id), self.expression.expr(id)) {
            (_, &Expr::Number(number)) => (number != 0.0 && !number.is_nan()) != negated,
            (_, &Expr::Literal(text)) => self.expression.str(text).is_empty() == negated,
            (Type::String, _) => self.value_test(Subject::of(id), Test::text(Kind::Equals, "", !negated), place),
            (_, Expr::Call(Function::Count, _)) => self.number_test(id, above_zero, negated, place),
            _ => self.unknown(place),
        }
    }

    /// Whether `count(id) >= least` is better said by steps than by a computed value.
    fn counts_itself(&mut self, id: ExprId, least: f64, place: Place) -> bool {
        let is_few = least <= Threshold::MostCountedChildren.get() as f64;
        least <= 1.0
            || least == f64::INFINITY
            || !self.can_compute(place)
            || is_few && matches!(self.bare_steps(id, place), Some([Step { axis: Axis::Child, .. }]))
    }

    /// `count(id) >= least`
    pub(super) fn count(&mut self, id: ExprId, least: f64, place: Place) -> bool {
        if least <= 0.0 || least == f64::INFINITY {
            return least <= 0.0;
        }
        if least > 1.0 {
            if let Some([step @ Step { axis: Axis::Child, .. }]) = self.bare_steps(id, place)
                && let Some(symbol) = self.symbol(step.test)
            {
                self.code.put(Kind::Children, symbol.0, least as u64);
                return true;
            }
            if !self.unknown(place) {
                return false;
            }
        }
        self.nodes(id, &Then::Exists, place)
    }

    /// The steps of a path that starts at the context element and has no predicate.
    pub(super) fn bare_steps(&self, id: ExprId, place: Place) -> Option<&'a [Step]> {
        let expression = self.expression;
        let mut steps = match (*expression.expr(id), place.node) {
            (_, Node::Inner) => return None,
            (Expr::Path(Start::Context, steps), _) | (Expr::Path(Start::Document, steps), Node::Document) => {
                expression.steps(steps)
            }
            _ => return None,
        };
        self.spend(steps.len());
        if self.is_too_big(place) || steps.iter().any(|step| !expression.list(step.predicates).is_empty()) {
            return None;
        }
        while let [Step { axis: Axis::Itself, test: NodeTest::Node, .. }, rest @ ..] = steps {
            steps = rest;
        }
        (steps.is_empty() || place.node.has_children()).then_some(steps)
    }

    /// The test holds for a string, a number or a date, or for the string of a node-set's first node.
    pub(super) fn value_test(&mut self, mut subject: Subject, mut test: Test, place: Place) -> bool {
        let expression = self.expression;
        // What a test does to a string anyway need not be computed.
        while let Expr::Call(function, arguments) = *expression.expr(subject.id)
            && let &[argument] = expression.list(arguments)
            && matches!(expression.type_of(argument), Type::Nodes | Type::String)
        {
            self.spend(1);
            match (function, subject.function) {
                (Function::String, _) => {}
                (Function::Number, None) if test.is_of_number() => {}
                (Function::NormalizeSpace, None) if test.kind == Kind::Equals => test.kind = Kind::Normalized,
                _ => break,
            }
            subject.id = argument;
        }
        let is_stored = subject.function.is_none() && expression.type_of(subject.id) == Type::Nodes;
        let passes_nothing = test.kind == Kind::Within || matches!(test.constant, Constant::Text(""));
        if is_stored && self.suits_first(subject.id, test, passes_nothing, place) {
            return self.first(subject.id, test, passes_nothing, place);
        }
        self.computed(subject, test, place)
    }

    /// Whether a test of the first node of `id` is best written as one of its nodes. If not, that string is computed.
    pub(super) fn suits_first(&mut self, id: ExprId, test: Test, passes_nothing: bool, place: Place) -> bool {
        match self.bare_steps(id, place) {
            _ if !self.can_compute(place) => true,
            Some([]) => true,
            _ if parsed_text(self.expression, id).is_some() => false,
            // `string-length(a) < 5` holds without an `a`, so no `a` can wake it. Nor `string(a) = ''`, but few ask
            // that.
            _ if passes_nothing && !matches!(test.kind, Kind::Equals | Kind::Normalized) => false,
            // If a twig cannot tell which node is the first, any that passes wakes the evaluator. For a text that is
            // rare, and for a limit it is not.
            _ if !test.is_of_number() || matches!(self.expression.expr(id), Expr::Property(_)) => true,
            steps => steps.is_some_and(|steps| self.comes_in_order(steps)),
        }
    }

    /// The test holds for the string of `id`, which is its first node's, or empty. `passes_nothing` says whether the
    /// empty one passes it, apart from its negation.
    pub(super) fn first(&mut self, id: ExprId, test: Test, passes_nothing: bool, place: Place) -> bool {
        let steps = self.bare_steps(id, place);
        if let Some([]) = steps {
            return self.then(&Then::Test(test), place);
        }
        let by_absence = passes_nothing != test.negated;
        let then = Then::Test(Test { negated: test.negated != by_absence, ..test });
        self.not_if(by_absence, place, |this, place| match steps {
            Some([Step { axis: Axis::Attribute, test: NodeTest::Name { uri: Some(_), local: Some(_) }, .. }]) => {
                this.nodes(id, &then, place)
            }
            Some([step @ Step { axis: Axis::Child, .. }]) if this.symbol(step.test).is_some() => {
                let symbol = this.symbol(step.test).unwrap_or_default();
                this.wrap(Kind::Child, symbol.0, |this| {
                    this.code.put(Kind::Position, symbol.0, 1);
                    this.then(&then, place.inside(Node::Element))
                })
            }
            Some(steps) if this.comes_in_order(steps) => this.first_of_chain(id, &then, place),
            _ if matches!(this.expression.expr(id), Expr::Property(_)) => this.first_of_chain(id, &then, place),
            _ => this.unknown(place) && this.nodes(id, &then, place),
        })
    }

    fn first_of_chain(&mut self, id: ExprId, then: &Then, place: Place) -> bool {
        let (at, was_exact) = (self.code.len(), std::mem::replace(&mut self.exact, true));
        let possible = self.wrap(Kind::First, 0, |this| this.nodes(id, then, place));
        if !self.exact {
            // The chain was cut off, and what is left of it is needed of some node.
            self.code.remove(at);
        }
        self.exact &= was_exact;
        possible
    }

    /// Whether the steps make a plain chain that a walk from the top selects in document order.
    fn comes_in_order(&mut self, steps: &[Step]) -> bool {
        let (leading, last) = match steps {
            [leading @ .., Step { axis: Axis::DescendantOrSelf, test: NodeTest::Node, .. }, last]
                if last.axis == Axis::Child =>
            {
                (leading, last)
            }
            [leading @ .., Step { axis: Axis::Child, test: NodeTest::Text, .. }] => (leading, &steps[steps.len() - 1]),
            [leading @ .., last] => (leading, last),
            [] => return false,
        };
        let is_own_text =
            matches!((last.axis, last.test), (Axis::Child, NodeTest::Text)) && leading.len() + 1 == steps.len();
        let is_named =
            matches!(last.axis, Axis::Child | Axis::Descendant | Axis::Attribute) && self.symbol(last.test).is_some();
        (is_own_text || is_named)
            && leading.iter().all(|step| step.axis == Axis::Child && self.symbol(step.test).is_some())
    }
}
