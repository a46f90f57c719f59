//! Writes an expression as a twig. What a twig cannot say is left out in the direction that loses no match.

use super::twig::{Kind, Op, Twig, Write};
use super::{LONG_CHOICE, Symbol, Symbols};
use crate::xpath::{Axis, Comparison, Expr, ExprId, Expression, Function, NodeTest, Start, Step, Type, number};

/// Deeper twigs are cut off, so that all recursion over a twig is shallow.
const MAX_NESTING: u32 = 48;
/// What follows a union is written once for each of its sides, so nested unions would take exponential time.
/// A twig is cut off after this many visits for each part of its expression.
const VISITS_PER_PART: usize = 64;

/// What the context node is, and which way to err.
#[derive(Clone, Copy)]
struct Place {
    node: Node,
    /// Under an odd number of negations, a twig must hold too seldom rather than too often.
    negative: bool,
    nesting: u32,
    /// A name test that the step's symbol already makes.
    implied: Option<ExprId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Document,
    Element,
    /// An attribute or a text node.
    Value,
}

impl Place {
    fn inside(self, node: Node) -> Self {
        Self { node, nesting: self.nesting + 1, ..self }
    }
}

/// What must hold for a node that a path selects.
#[derive(Clone, Copy)]
enum Then<'a> {
    Exists,
    Test(Test<'a>),
    Steps(&'a [Step], &'a Then<'a>),
    Predicates(&'a [ExprId], &'a Then<'a>),
}

#[derive(Clone, Copy)]
struct Test<'a> {
    kind: Kind,
    constant: Constant<'a>,
    negated: bool,
}

#[derive(Clone, Copy)]
enum Constant<'a> {
    Text(&'a str),
    Number(f64),
}

impl<'a> Test<'a> {
    /// `value <comparison> constant`, unless the constant is not a finite number where it must be.
    fn comparing(comparison: Comparison, constant: Constant<'a>) -> Option<Self> {
        let negated = comparison == Comparison::NotEqual;
        let is_equality = negated || comparison == Comparison::Equal;
        let number = match constant {
            Constant::Text(_) if is_equality => return Some(Self { kind: Kind::Equals, constant, negated }),
            Constant::Text(text) => number::parse(text),
            Constant::Number(number) => number,
        };
        let (kind, bound) = match comparison {
            // Adding zero turns -0 into 0, so that equal numbers have equal bits.
            Comparison::Equal | Comparison::NotEqual => (Kind::NumberIs, number + 0.0),
            Comparison::Less => (Kind::AtMost, number.next_down()),
            Comparison::LessOrEqual => (Kind::AtMost, number),
            Comparison::Greater => (Kind::AtLeast, number.next_up()),
            Comparison::GreaterOrEqual => (Kind::AtLeast, number),
        };
        number.is_finite().then_some(Self { kind, constant: Constant::Number(bound), negated })
    }

    fn holds_for_no_text(self) -> bool {
        matches!(self.constant, Constant::Text("")) != self.negated
    }
}

/// Each method appends conjuncts to the op that is open, and returns false if they can never hold.
pub(super) struct Lowering<'a> {
    expression: &'a Expression,
    symbols: &'a mut Symbols,
    code: &'a mut Vec<u64>,
    start: usize,
    visits_left: usize,
    has_long_choice: bool,
    exact: bool,
}

impl<'a> Lowering<'a> {
    /// Returns whether the twig is exact.
    pub(super) fn run(
        expression: &'a Expression,
        negated: bool,
        symbols: &'a mut Symbols,
        code: &'a mut Vec<u64>,
    ) -> bool {
        let start = code.open(Kind::All, 0);
        let visits_left = VISITS_PER_PART * (expression.expr_count() + expression.step_count());
        let mut lowering = Self { expression, symbols, code, start, visits_left, has_long_choice: false, exact: true };
        let place = Place { node: Node::Document, negative: false, nesting: 0, implied: None };
        if !lowering.condition(expression.root(), negated, place) {
            lowering.code.truncate(start + 1);
            lowering.code.open(Kind::Any, 0);
        }
        lowering.code.close(start);
        lowering.exact
    }

    fn unknown(&mut self, place: Place) -> bool {
        self.exact = false;
        !place.negative
    }

    /// Counts a visit.
    fn is_too_big(&mut self, place: Place) -> bool {
        self.visits_left = self.visits_left.saturating_sub(1);
        self.visits_left == 0 || place.nesting > MAX_NESTING || self.code.len() - self.start > Op::MAX_SIZE
    }

    fn wrap(&mut self, kind: Kind, operand: u32, body: impl FnOnce(&mut Self) -> bool) -> bool {
        let at = self.code.open(kind, operand);
        let possible = body(self);
        self.code.close(at);
        possible
    }

    fn not_if(&mut self, negated: bool, place: Place, body: impl FnOnce(&mut Self, Place) -> bool) -> bool {
        if !negated {
            return body(self, place);
        }
        let at = self.code.len();
        let inner = Place { negative: !place.negative, ..place.inside(place.node) };
        let possible = self.wrap(Kind::Not, 0, |this| body(this, inner));
        let certain = possible && self.code.len() == at + 1;
        if !possible {
            self.code.truncate(at);
        }
        !certain
    }

    fn any<T>(&mut self, items: impl IntoIterator<Item = T>, mut body: impl FnMut(&mut Self, T) -> bool) -> bool {
        let any = self.code.open(Kind::Any, 0);
        for item in items {
            let at = self.code.len();
            if !self.wrap(Kind::All, 0, |this| body(this, item)) {
                self.code.truncate(at);
            } else if self.code.len() == at + 1 {
                self.code.truncate(any);
                return true;
            } else if Twig::at(self.code, at).sole_child().is_some() {
                self.code.remove(at);
            }
        }
        self.code.close(any);
        self.code.len() > any + 1
    }

    fn condition(&mut self, id: ExprId, negated: bool, place: Place) -> bool {
        if self.is_too_big(place) {
            return self.unknown(place);
        }
        let expression = self.expression;
        let inner = place.inside(place.node);
        match *expression.expr(id) {
            _ if place.implied == Some(id) => !negated,
            whole @ (Expr::And(list) | Expr::Or(list)) => {
                let operands = expression.list(list);
                if operands.len() > LONG_CHOICE && expression.choice(id).is_some() {
                    // As a twig's trigger it is one look-up. Anywhere else, the evaluator's search is quicker.
                    if negated || place.negative || std::mem::replace(&mut self.has_long_choice, true) {
                        return self.unknown(place);
                    }
                }
                if matches!(whole, Expr::And(_)) != negated {
                    operands.iter().all(|&operand| self.condition(operand, negated, inner))
                } else {
                    self.any(operands, |this, &operand| this.condition(operand, negated, inner))
                }
            }
            Expr::Call(Function::Not, arguments) => self.condition(expression.list(arguments)[0], !negated, inner),
            Expr::Call(Function::Boolean, arguments) => self.condition(expression.list(arguments)[0], negated, inner),
            Expr::Call(Function::True, _) => !negated,
            Expr::Call(Function::False, _) => negated,
            Expr::Call(function @ (Function::Contains | Function::StartsWith), arguments) => {
                let kind = if function == Function::Contains { Kind::Contains } else { Kind::StartsWith };
                let arguments = expression.list(arguments);
                match self.constant(arguments[1]) {
                    Some(Constant::Text("")) => !negated,
                    Some(constant @ Constant::Text(_)) => {
                        self.first(arguments[0], Test { kind, constant, negated }, place)
                    }
                    _ => self.unknown(place),
                }
            }
            Expr::Compare(comparison, left, right) => match (self.constant(left), self.constant(right)) {
                (None, Some(constant)) => self.comparison(left, comparison, constant, negated, place),
                (Some(constant), None) => self.comparison(right, comparison.mirrored(), constant, negated, place),
                _ => self.not_if(negated, place, |this, place| {
                    // Two node-sets, or one and a number or string, compare true only by way of a node.
                    let by_nodes = [left, right].iter().all(|&side| expression.type_of(side) != Type::Boolean);
                    let mut sets = [left, right].into_iter().filter(|&side| expression.type_of(side) == Type::Nodes);
                    this.unknown(place) && (!by_nodes || sets.all(|set| this.nodes(set, &Then::Exists, place)))
                }),
            },
            _ => self.not_if(negated, place, |this, place| this.nodes(id, &Then::Exists, place)),
        }
    }

    fn constant(&self, id: ExprId) -> Option<Constant<'a>> {
        match *self.expression.expr(id) {
            Expr::Literal(text) => Some(Constant::Text(self.expression.str(text))),
            Expr::Number(number) => Some(Constant::Number(number)),
            _ => None,
        }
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
            (Function::String, &[nodes], _) | (Function::Number, &[nodes], Constant::Number(_)) => {
                self.first(nodes, test, place)
            }
            (Function::NormalizeSpace, &[nodes], Constant::Text(_)) => {
                self.first(nodes, Test { kind: Kind::Normalized, ..test }, place)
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
    fn bare_steps(&self, id: ExprId, place: Place) -> Option<&'a [Step]> {
        let expression = self.expression;
        let mut steps = match (*expression.expr(id), place.node) {
            (Expr::Path(Start::Context, steps), _) | (Expr::Path(Start::Document, steps), Node::Document) => {
                expression.steps(steps)
            }
            _ => return None,
        };
        if steps.iter().any(|step| !expression.list(step.predicates).is_empty()) {
            return None;
        }
        while let [Step { axis: Axis::Itself, test: NodeTest::Node, .. }, rest @ ..] = steps {
            steps = rest;
        }
        (steps.is_empty() || place.node != Node::Value).then_some(steps)
    }

    /// The test holds for the string value of `id`, which is its first node's, or empty.
    fn first(&mut self, id: ExprId, test: Test, place: Place) -> bool {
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
            Some(steps) if this.comes_in_order(steps, place) => {
                this.wrap(Kind::First, 0, |this| this.nodes(id, &then, place))
            }
            _ => this.unknown(place) && this.nodes(id, &then, place),
        })
    }

    /// Whether the steps make a plain chain that a walk from the top selects in document order.
    fn comes_in_order(&mut self, steps: &[Step], place: Place) -> bool {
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
        // The chain must be written whole, so leave room below the limits.
        let fits = place.nesting as usize + 2 * steps.len() + 4 < MAX_NESTING as usize
            && self.visits_left > 2 * MAX_NESTING as usize
            && self.code.len() - self.start < Op::MAX_SIZE / 2;
        fits && (is_own_text || is_named)
            && leading.iter().all(|step| step.axis == Axis::Child && self.symbol(step.test).is_some())
    }

    fn symbol(&mut self, test: NodeTest) -> Option<Symbol> {
        let expression = self.expression;
        match test {
            NodeTest::Name { uri: None, local: None } => Some(Symbol::ANY),
            NodeTest::Name { uri, local: Some(local) } => {
                Some(self.symbols.intern(uri.map(|uri| expression.str(uri)), expression.str(local)))
            }
            _ => None,
        }
    }

    /// Some node of `id` passes `then`.
    fn nodes(&mut self, id: ExprId, then: &Then, place: Place) -> bool {
        if self.is_too_big(place) {
            return self.unknown(place);
        }
        let expression = self.expression;
        let inner = place.inside(place.node);
        match *expression.expr(id) {
            Expr::Path(Start::Document, _) if place.node != Node::Document => self.unknown(place),
            Expr::Path(Start::Document | Start::Context, steps) => self.steps(expression.steps(steps), then, place),
            Expr::Path(Start::Nodes(start), steps) => {
                self.nodes(start, &Then::Steps(expression.steps(steps), then), inner)
            }
            Expr::Filter(nodes, predicates) => {
                self.nodes(nodes, &Then::Predicates(expression.list(predicates), then), inner)
            }
            Expr::Union(list) => self.any(expression.list(list), |this, &nodes| this.nodes(nodes, then, inner)),
            _ => self.unknown(place),
        }
    }

    fn then(&mut self, then: &Then, place: Place) -> bool {
        match *then {
            Then::Exists => true,
            Then::Test(_) if self.is_too_big(place) => self.unknown(place),
            Then::Test(test) => self.not_if(test.negated, place, |this, _| {
                match test.constant {
                    Constant::Text(text) => this.code.put_text(test.kind, text.as_bytes()),
                    Constant::Number(number) => this.code.put(test.kind, 0, number.to_bits()),
                }
                true
            }),
            Then::Steps(steps, then) => self.steps(steps, then, place),
            Then::Predicates(predicates, then) => {
                let mut holds = |&predicate: &ExprId| match self.expression.is_positional(predicate) {
                    true => self.unknown(place),
                    false => self.condition(predicate, false, place),
                };
                predicates.iter().all(&mut holds) && self.then(then, place)
            }
        }
    }

    fn steps(&mut self, steps: &[Step], then: &Then, place: Place) -> bool {
        let [step, rest @ ..] = steps else { return self.then(then, place) };
        if self.is_too_big(place) {
            return self.unknown(place);
        }
        let predicates = self.expression.list(step.predicates);
        let after = Then::Steps(rest, then);
        match (step.axis, step.test, rest) {
            (Axis::Itself, NodeTest::Node, _) => {
                self.then(&Then::Predicates(predicates, &after), place.inside(place.node))
            }
            _ if place.node == Node::Value => self.unknown(place),
            (Axis::DescendantOrSelf, NodeTest::Node, [next, rest @ ..]) if predicates.is_empty() => {
                match (next.axis, next.test) {
                    (Axis::Child, NodeTest::Name { .. }) => {
                        self.named_step(Kind::Descendant, next, &Then::Steps(rest, then), place)
                    }
                    (Axis::Child, NodeTest::Text) | (Axis::Attribute, _) => {
                        let below = |this: &mut Self| {
                            this.wrap(Kind::Descendant, Symbol::ANY.0, |this| {
                                this.then(&after, place.inside(Node::Element))
                            })
                        };
                        match place.node {
                            Node::Document => below(self),
                            _ => self.any([true, false], |this, here| {
                                if here { this.then(&after, place.inside(place.node)) } else { below(this) }
                            }),
                        }
                    }
                    _ => self.unknown(place),
                }
            }
            (Axis::Child, NodeTest::Text, _) => self.wrap(Kind::Text, 0, |this| {
                this.then(&Then::Predicates(predicates, &after), place.inside(Node::Value))
            }),
            (Axis::Child, NodeTest::Name { .. }, _) => self.named_step(Kind::Child, step, &after, place),
            (Axis::Descendant, NodeTest::Name { .. }, _) => self.named_step(Kind::Descendant, step, &after, place),
            (Axis::Attribute, NodeTest::Name { .. }, _) => self.named_step(Kind::Attribute, step, &after, place),
            _ => self.unknown(place),
        }
    }

    fn named_step(&mut self, kind: Kind, step: &Step, then: &Then, place: Place) -> bool {
        let mut predicates = self.expression.list(step.predicates);
        let mut inner = place.inside(if kind == Kind::Attribute { Node::Value } else { Node::Element });
        let tested = self.symbol(step.test);
        if tested.is_none() && !self.unknown(place) {
            return false;
        }
        let mut symbol = tested.unwrap_or(Symbol::ANY);
        if symbol == Symbol::ANY
            && let Some((local, implied)) = predicates.first().and_then(|&first| self.name_tested_by(first, inner))
        {
            (symbol, inner.implied) = (self.symbols.intern(None, local), implied);
        }
        self.wrap(kind, symbol.0, |this| {
            if let (Axis::Child, Some(_), [first, rest @ ..]) = (step.axis, tested, predicates)
                && let Some(position) = this.position(*first)
            {
                this.code.put(Kind::Position, symbol.0, position);
                predicates = rest;
            }
            this.then(&Then::Predicates(predicates, then), inner)
        })
    }

    fn position(&self, predicate: ExprId) -> Option<u64> {
        match *self.expression.expr(predicate) {
            Expr::Number(number) if number >= 1.0 && number.fract() == 0.0 => Some(number as u64),
            Expr::Call(Function::Last, _) => Some(0),
            _ => None,
        }
    }

    /// The local name that a predicate such as `local-name()='a'` asks for, and the test, if that is all it asks.
    fn name_tested_by(&self, predicate: ExprId, place: Place) -> Option<(&'a str, Option<ExprId>)> {
        let expression = self.expression;
        match *expression.expr(predicate) {
            Expr::And(list) => expression.list(list).iter().find_map(|&operand| self.name_tested_by(operand, place)),
            Expr::Compare(Comparison::Equal, left, right) => match (*expression.expr(left), self.constant(right)?) {
                (Expr::Call(function @ (Function::LocalName | Function::Name), arguments), Constant::Text(name))
                    if self.bare_steps(expression.list(arguments)[0], place)?.is_empty() =>
                {
                    match function {
                        Function::LocalName => Some((name, Some(predicate))),
                        _ => (!name.contains(':')).then_some((name, None)),
                    }
                }
                _ => None,
            },
            _ => None,
        }
    }
}
