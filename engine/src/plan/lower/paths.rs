//! Location paths, as steps of a twig.

use super::values::{Constant, Test};
use super::{Lowering, Node, Place, Then, WORD};
use crate::document::JsonType;
use crate::expression::{Axis, Binder, Comparison, Expr, ExprId, Function, NodeTest, Start, Step};
use crate::plan::twig::{Kind, Write};
use crate::plan::{PROPERTIES, Symbol, WRITTEN, typed};

impl<'a> Lowering<'a> {
    pub(super) fn symbol(&mut self, test: NodeTest) -> Option<Symbol> {
        let expression = self.expression;
        match test {
            NodeTest::Name { uri: None, local: None } => Some(Symbol::ANY),
            NodeTest::Name { uri, local: Some(local) } => {
                Some(self.intern(uri.map(|uri| expression.str(uri)), expression.str(local)))
            }
            _ => None,
        }
    }

    pub(super) fn intern(&mut self, uri: Option<&str>, local: &str) -> Symbol {
        self.spend((uri.map_or(0, str::len) + local.len()) / WORD);
        self.workshop.symbols.intern(uri, local)
    }

    /// Some node of `id` passes `then`.
    pub(super) fn nodes(&mut self, id: ExprId, then: &Then, place: Place) -> bool {
        if self.is_too_big(place) {
            return self.unknown(place);
        }
        let expression = self.expression;
        let inner = place.inside(place.node);
        match *expression.expr(id) {
            Expr::Path(Start::Document, _) if place.node != Node::Document => self.unknown(place),
            Expr::Path(Start::Context, steps) if place.node == Node::Inner => {
                self.branch(expression.steps(steps), then, inner)
            }
            Expr::Path(Start::Document | Start::Context, steps) => self.steps(expression.steps(steps), then, place),
            Expr::Path(Start::Nodes(start), steps) => {
                self.nodes(start, &Then::Steps(expression.steps(steps), then), inner)
            }
            Expr::Filter(nodes, predicates) => {
                self.nodes(nodes, &Then::Predicates(expression.list(predicates), then), inner)
            }
            Expr::Property(name) if place.node == Node::Document => {
                let symbol = self.intern(Some(PROPERTIES), expression.str(name));
                self.step(Kind::Attribute, symbol, place.inside(Node::Value), |this, place| this.then(then, place))
            }
            Expr::Union(list) => {
                self.any(expression.list(list), inner, |this, &nodes, place| this.nodes(nodes, then, place))
            }
            Expr::Call(Function::ParseJson | Function::ParseXml, _) => self.parsed(id, then, place),
            Expr::Bind(Binder::Step, domain, body) if self.is_for_each_node(domain, body) => {
                self.nodes(domain, &Then::Nodes(body, then), inner)
            }
            Expr::If(condition, first, second) => {
                self.branches(condition, [first, second], inner, |this, branch, place| this.nodes(branch, then, place))
            }
            Expr::Call(Function::Except | Function::Intersect, sides) => {
                self.unknown(place) && self.nodes(expression.list(sides)[0], then, inner)
            }
            _ => self.unknown(place),
        }
    }

    pub(super) fn then(&mut self, then: &Then, place: Place) -> bool {
        match *then {
            Then::Exists => true,
            Then::Test(test) if self.is_too_long(test, place) => self.unknown(place),
            Then::Test(test) => self.not_if(test.negated, place, |this, _| {
                test.write(this.code);
                true
            }),
            Then::Steps(steps, then) => self.steps(steps, then, place),
            Then::Nodes(nodes, then) => self.nodes(nodes, then, place),
            Then::Compares(id, comparison, value) => self.compare_with(id, comparison, value, place),
            Then::Predicates([], then) => self.then(then, place),
            Then::Predicates(predicates, then) => {
                self.spend(predicates.len());
                if self.is_too_big(place) {
                    return self.unknown(place);
                }
                self.predicates(predicates, place) && self.then(then, place)
            }
        }
    }

    pub(super) fn predicates(&mut self, predicates: &[ExprId], place: Place) -> bool {
        predicates.iter().all(|&predicate| match self.expression.is_positional(predicate) {
            true => self.unknown(place),
            false => self.condition(predicate, false, place),
        })
    }

    fn is_too_long(&self, test: Test, place: Place) -> bool {
        self.spend(test.words());
        self.is_too_big(place)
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
            _ if !place.node.has_children() => self.other_step(step, rest, then, place),
            (Axis::Attribute, ..) if place.node == Node::Document => {
                // The name is kept for the hint that a JSON key such as `@type` was meant.
                self.symbol(step.test);
                false
            }
            (Axis::DescendantOrSelf, NodeTest::Node, [next, rest @ ..]) if predicates.is_empty() => {
                match (next.axis, next.test) {
                    (Axis::Child | Axis::Descendant, NodeTest::Name { .. }) => {
                        self.named_step(Kind::Descendant, next, &Then::Steps(rest, then), place)
                    }
                    (Axis::Child, NodeTest::Text) | (Axis::Attribute, _) => {
                        let here = |this: &mut Self, place: Place| this.then(&after, place.inside(place.node));
                        let below = |this: &mut Self, place: Place| {
                            this.step(Kind::Descendant, Symbol::ANY, place.inside(Node::Element), here)
                        };
                        // The document has no attributes, but it has text if the message is a bare JSON value.
                        match (place.node, next.axis) {
                            (Node::Document, Axis::Attribute) => below(self, place),
                            _ => self.any([true, false], place, |this, is_here, place| {
                                if is_here { here(this, place) } else { below(this, place) }
                            }),
                        }
                    }
                    (Axis::Child | Axis::Descendant | Axis::Namespace, _) => {
                        self.selected(&steps[..2], rest, then, place)
                    }
                    _ => self.unknown(place),
                }
            }
            (Axis::Child, NodeTest::Text, _) => {
                self.step(Kind::Text, Symbol::ANY, place.inside(Node::Value), |this, place| {
                    this.then(&Then::Predicates(predicates, &after), place)
                })
            }
            (Axis::Child, NodeTest::Name { .. }, _) => self.named_step(Kind::Child, step, &after, place),
            (Axis::Descendant, NodeTest::Name { .. }, _) => self.named_step(Kind::Descendant, step, &after, place),
            (Axis::Attribute, NodeTest::Name { .. }, _) => self.named_step(Kind::Attribute, step, &after, place),
            (Axis::Child | Axis::Descendant | Axis::Attribute | Axis::Namespace, ..) if self.can_compute(place) => {
                self.selected(&steps[..1], rest, then, place)
            }
            _ => self.other_step(step, rest, then, place),
        }
    }

    pub(super) fn named_step(&mut self, kind: Kind, step: &Step, then: &Then, place: Place) -> bool {
        let mut predicates = self.expression.list(step.predicates);
        let mut inner = place.inside(if kind == Kind::Attribute { Node::Leaf } else { Node::Element });
        let tested = self.symbol(step.test);
        if tested.is_none() && !self.unknown(place) {
            return false;
        }
        let mut symbol = tested.unwrap_or(Symbol::ANY);
        if let Some((uri, local, name_test)) =
            predicates.first().and_then(|&first| self.name_tested_by(first, step, inner))
        {
            (symbol, inner.name_test) = (self.intern(uri, local), name_test);
        }
        let position = predicates.first().and_then(|&first| self.position(first));
        let position = position.filter(|_| step.axis == Axis::Child && tested.is_some());
        if let Some(position) = position.filter(|_| kind == Kind::Child) {
            self.enough_children(step, position, place);
        }
        self.step(kind, symbol, inner, |this, inner| {
            if let Some(position) = position {
                this.code.put(Kind::Position, symbol.0, position);
                predicates = &predicates[1..];
            }
            this.then(&Then::Predicates(predicates, then), inner)
        })
    }

    fn position(&self, predicate: ExprId) -> Option<u64> {
        match *self.expression.expr(predicate) {
            Expr::Number(number) if number >= 1.0 && number.fract() == 0.0 => Some(number as u64),
            Expr::Call(Function::Last, _) => Some(0),
            Expr::Compare(Comparison::Equal, left, right) => {
                match [left, right].map(|side| *self.expression.expr(side)) {
                    [Expr::Call(Function::Position, _), Expr::Number(_) | Expr::Call(..)] => self.position(right),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The name that a step asks for with a predicate such as `local-name()='a'` or `json-type()='string'`, as a symbol
    /// has it, and the test, if that is all it asks.
    fn name_tested_by(
        &self,
        predicate: ExprId,
        step: &Step,
        place: Place,
    ) -> Option<(Option<&'a str>, &'a str, Option<ExprId>)> {
        let expression = self.expression;
        match *expression.expr(predicate) {
            _ if self.is_too_big(place) => None,
            Expr::And(list) => expression
                .list(list)
                .iter()
                .find_map(|&operand| self.name_tested_by(operand, step, place.inside(place.node))),
            Expr::Compare(Comparison::Equal, left, right) => {
                let (call, name) = if self.constant(left).is_some() { (right, left) } else { (left, right) };
                let (Expr::Call(function, arguments), Constant::Text(name)) =
                    (*expression.expr(call), self.constant(name)?)
                else {
                    return None;
                };
                let tested = match (function, step.test) {
                    (Function::JsonType, NodeTest::Name { uri, local: Some(key) })
                        if place.node == Node::Element && uri.is_none_or(|uri| expression.str(uri).is_empty()) =>
                    {
                        (Some(typed(JsonType::named(name)?)), expression.str(key), Some(predicate))
                    }
                    (_, NodeTest::Name { local: Some(_), .. }) => return None,
                    (Function::LocalName, _) => (None, name, Some(predicate)),
                    (Function::Name, _) if self.is_for_index() => (Some(WRITTEN), name, Some(predicate)),
                    (Function::Name, _) if !name.contains(':') => (None, name, None),
                    _ => return None,
                };
                self.bare_steps(expression.list(arguments)[0], place)?.is_empty().then_some(tested)
            }
            _ => None,
        }
    }
}
