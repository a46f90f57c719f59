//! Comparisons and string functions, as tests of one node's value.

use super::{Lowering, Node, Place, Then, WORD};
use crate::expression::text::Form;
use crate::expression::{Axis, Comparison, Expr, ExprId, Function, NodeTest, Start, Step, Type, number};
use crate::plan::twig::{Kind, Write};

#[derive(Clone, Copy)]
pub(super) struct Test<'a> {
    pub(super) form: Option<Form>,
    pub(super) kind: Kind,
    pub(super) constant: Constant<'a>,
    pub(super) negated: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Constant<'a> {
    Text(&'a str),
    Number(f64),
    /// A whole twig of value tests, which fails for no text.
    Written(&'a [u64]),
}

impl<'a> Test<'a> {
    pub(super) fn written(form: Option<Form>, code: &'a [u64], negated: bool) -> Self {
        Self { form, kind: Kind::All, constant: Constant::Written(code), negated }
    }

    /// `value <comparison> constant`, unless the constant is not a finite number where it must be.
    pub(super) fn comparing(comparison: Comparison, constant: Constant<'a>) -> Option<Self> {
        let negated = comparison == Comparison::NotEqual;
        let is_equality = negated || comparison == Comparison::Equal;
        let number = match constant {
            Constant::Text(_) if is_equality => {
                return Some(Self { form: None, kind: Kind::Equals, constant, negated });
            }
            Constant::Text(text) => number::parse(text),
            Constant::Number(number) => number,
            Constant::Written(_) => return None,
        };
        let (kind, bound) = match comparison {
            // Adding zero turns -0 into 0, so that equal numbers have equal bits.
            Comparison::Equal | Comparison::NotEqual => (Kind::NumberIs, number + 0.0),
            Comparison::Less => (Kind::AtMost, number.next_down()),
            Comparison::LessOrEqual => (Kind::AtMost, number),
            Comparison::Greater => (Kind::AtLeast, number.next_up()),
            Comparison::GreaterOrEqual => (Kind::AtLeast, number),
        };
        number.is_finite().then_some(Self { form: None, kind, constant: Constant::Number(bound), negated })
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
        let at = self.form.map(|form| code.open(Kind::As, form as u32));
        match self.constant {
            Constant::Text(text) => code.put_text(self.kind, text.as_bytes()),
            Constant::Number(number) => code.put(self.kind, 0, number.to_bits()),
            Constant::Written(words) => code.extend_from_slice(words),
        }
        at.into_iter().for_each(|at| code.close(at));
    }

    fn holds_for_no_text(self) -> bool {
        matches!(self.constant, Constant::Text("")) != self.negated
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

    pub(super) fn compare(&mut self, comparison: Comparison, sides: [ExprId; 2], negated: bool, place: Place) -> bool {
        let (expression, [left, right]) = (self.expression, sides);
        for (subject, comparison, other) in [(left, comparison, right), (right, comparison.mirrored(), left)] {
            if let Some(instant) = expression.instant(other) {
                return self.date_test(subject, comparison, instant, negated, place);
            } else if let Some(constant) = self.constant(other) {
                return self.comparison(subject, comparison, constant, negated, place);
            }
        }
        self.not_if(negated, place, |this, place| {
            // Two node-sets, or one and a number or string, compare true only by way of a node.
            let by_nodes = sides.iter().all(|&side| expression.type_of(side) != Type::Boolean);
            let mut sets = sides.into_iter().filter(|&side| expression.type_of(side) == Type::Nodes);
            this.unknown(place) && (!by_nodes || sets.all(|set| this.nodes(set, &Then::Exists, place)))
        })
    }

    fn comparison(
        &mut self,
        id: ExprId,
        comparison: Comparison,
        constant: Constant,
        negated: bool,
        place: Place,
    ) -> bool {
        let Some(test) = Test::comparing(comparison, constant) else { return self.unknown(place) };
        let Expr::Call(function, arguments) = *self.expression.expr(id) else {
            return self.not_if(negated, place, |this, place| this.nodes(id, &Then::Test(test), place));
        };
        let test = Test { negated: test.negated != negated, ..test };
        match (function, self.expression.list(arguments), test.constant) {
            (Function::Number, &[nodes], Constant::Number(_)) => self.first(nodes, test, place),
            (Function::String | Function::NormalizeSpace | Function::LowerCase | Function::UpperCase, ..) => {
                self.first(id, test, place)
            }
            (Function::Count, &[nodes], Constant::Number(bound)) => {
                let (least, most) = match test.kind {
                    Kind::AtLeast => (bound.ceil(), f64::INFINITY),
                    Kind::AtMost => (0.0, bound.floor()),
                    _ => (bound.ceil(), bound.floor()),
                };
                if least <= 0.0 && test.negated {
                    return self.count(nodes, most + 1.0, place);
                }
                self.not_if(test.negated, place, |this, place| {
                    this.count(nodes, least, place)
                        && this.not_if(true, place, |this, place| this.count(nodes, most + 1.0, place))
                })
            }
            _ => self.unknown(place),
        }
    }

    /// `count(id) >= least`
    fn count(&mut self, id: ExprId, least: f64, place: Place) -> bool {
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
        (steps.is_empty() || place.node != Node::Value).then_some(steps)
    }

    /// Moves the functions that are applied to some text into its test, as far as a test can say them.
    fn absorb<'t>(&self, mut id: ExprId, mut test: Test<'t>) -> (ExprId, Test<'t>) {
        while let Expr::Call(function, arguments) = *self.expression.expr(id) {
            self.spend(1);
            match (function, test.form) {
                (Function::String, _) => {}
                (Function::LowerCase, None) => test.form = Some(Form::Lower),
                (Function::UpperCase, None) => test.form = Some(Form::Upper),
                (Function::NormalizeSpace, _) if test.kind == Kind::Equals => test.kind = Kind::Normalized,
                _ => break,
            }
            id = self.expression.list(arguments)[0];
        }
        (id, test)
    }

    /// The test holds for the string value of `id`, which is its first node's, or empty.
    pub(super) fn first(&mut self, id: ExprId, test: Test, place: Place) -> bool {
        let (id, test) = self.absorb(id, test);
        let steps = self.bare_steps(id, place);
        if let Some([]) = steps {
            return self.then(&Then::Test(test), place);
        }
        let by_absence = test.holds_for_no_text();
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
