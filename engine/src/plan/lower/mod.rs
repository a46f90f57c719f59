//! Writes an expression as a twig. What a twig cannot say is left out in the direction that loses no match.

mod paths;
mod values;

use super::twig::{Kind, Op, Twig, Write};
use super::{LONG_CHOICE, Symbols};
use crate::xpath::{Expr, ExprId, Expression, Function, Step, Type};
use values::{Constant, Test};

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

/// Each method appends conjuncts to the op that is open, and returns false if they can never hold.
pub(super) struct Lowering<'a> {
    expression: &'a Expression,
    symbols: &'a mut Symbols,
    code: &'a mut Vec<u64>,
    start: usize,
    visits_left: usize,
    has_long_choice: bool,
    exact: bool,
    negates: bool,
}

impl<'a> Lowering<'a> {
    /// Returns whether the twig is exact, and whether it negates anything.
    pub(super) fn run(
        expression: &'a Expression,
        negated: bool,
        symbols: &'a mut Symbols,
        code: &'a mut Vec<u64>,
    ) -> (bool, bool) {
        let start = code.open(Kind::All, 0);
        let visits_left = VISITS_PER_PART * (expression.expr_count() + expression.step_count());
        let mut lowering =
            Self { expression, symbols, code, start, visits_left, has_long_choice: false, exact: true, negates: false };
        let place = Place { node: Node::Document, negative: false, nesting: 0, implied: None };
        if !lowering.condition(expression.root(), negated, place) {
            lowering.code.truncate(start + 1);
            lowering.code.open(Kind::Any, 0);
        }
        lowering.code.close(start);
        (lowering.exact, lowering.negates)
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
        self.negates = true;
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
}
