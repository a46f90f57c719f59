//! Writes an expression as a twig. What a twig cannot say is left out in the direction that loses no match.

mod arithmetic;
mod computed;
mod functions;
mod inner;
mod items;
mod lifts;
mod paths;
mod values;

use std::cell::Cell;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::history::History;
use super::twig::{Kind, Op, Twig, Write};
use super::{LONG_CHOICE, Symbol, Symbols};
use crate::expression::eval::Evaluator;
use crate::expression::{Atomic, Comparison, Copier, Expr, ExprId, Expression, Function, Reads, Shapes, Step, Type};
use lifts::Frame;
use values::Test;

/// Deeper twigs are cut off, so that all recursion over a twig is shallow.
const MAX_NESTING: u32 = 48;
/// What follows a union is written once for each of its sides, so nested unions would take exponential time.
/// A twig is cut off after this many visits for each part of its expression.
const VISITS_PER_PART: usize = 64;
/// A word of a name or a literal counts as a part, and reading it as a visit.
const WORD: usize = size_of::<u64>();

/// Who is to read the twigs.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Purpose {
    /// The nodes of the sibling, `following` and `preceding` axes are needed in any order. The evaluator does the rest,
    /// as few subscriptions use them.
    #[default]
    Index,
    /// Those axes are steps, and the only computed values are the forms, which a summary can reason about.
    Summary,
}

/// What outlives one expression.
#[derive(Default)]
pub(super) struct Workshop {
    pub(super) purpose: Purpose,
    pub(super) symbols: Symbols,
    pub(super) history: History,
    copier: Copier,
    shapes: Shapes,
    evaluator: Option<Box<Evaluator>>,
}

impl Workshop {
    pub(super) fn new(purpose: Purpose) -> Self {
        Self { purpose, ..Self::default() }
    }
}

/// What is known of a finished twig.
#[derive(Clone, Copy)]
pub(super) struct Lowered {
    pub(super) exact: bool,
    pub(super) negates: bool,
    pub(super) computes: bool,
    /// A comparison that the twig could say is left out all the same, as no other subscription would share its value.
    pub(super) has_declined: bool,
}

/// What the context node is, and which way to err.
#[derive(Clone, Copy)]
struct Place {
    node: Node,
    /// Under an odd number of negations, a twig must hold too seldom rather than too often.
    negative: bool,
    nesting: u32,
    frame: usize,
    /// What is written follows from other parts of the twig, and serves only to wake it.
    is_implied: bool,
    /// A test of the name or the type that the step's symbol already makes.
    name_test: Option<ExprId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Document,
    Element,
    /// An attribute, or a node that the evaluator has selected. No step of a twig leads on from it.
    Leaf,
    /// A text node or a property, of which the index knows only the string.
    Value,
    /// A node of the message inside a string, at the end of [`Lowering::way`].
    Inner,
}

impl Node {
    fn has_children(self) -> bool {
        matches!(self, Self::Document | Self::Element)
    }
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
    /// With it as the context, some node of this node-set passes.
    Nodes(ExprId, &'a Then<'a>),
    /// With it as the context, some item of this expression compares so with a constant.
    Compares(ExprId, Comparison, Atomic<'a>),
}

/// Each method appends conjuncts to the op that is open, and returns false if they can never hold.
pub(super) struct Lowering<'a> {
    expression: &'a Expression,
    root: ExprId,
    workshop: &'a mut Workshop,
    /// A condition that an earlier expression had may become a computed value.
    shares: bool,
    code: &'a mut Vec<u64>,
    visits_left: Cell<usize>,
    frames: SmallVec<[Frame; 16]>,
    /// By frame, the twigs that wait for it to close.
    lifted: BTreeMap<usize, Vec<u64>>,
    way: Option<inner::Way>,
    has_long_choice: bool,
    exact: bool,
    negates: bool,
    computes: bool,
    has_declined: bool,
}

impl<'a> Lowering<'a> {
    pub(super) fn run(
        expression: &'a Expression,
        root: ExprId,
        negated: bool,
        shares: bool,
        workshop: &'a mut Workshop,
        code: &'a mut Vec<u64>,
    ) -> Lowered {
        let start = code.open(Kind::All, 0);
        let visits =
            VISITS_PER_PART * (expression.expr_count() + expression.step_count() + expression.text_len() / WORD);
        let (visits_left, frames, lifted) = (Cell::new(visits.min(Op::MAX_SIZE)), SmallVec::new(), BTreeMap::new());
        let mut lowering = Self {
            expression,
            root,
            workshop,
            shares,
            code,
            visits_left,
            frames,
            lifted,
            way: None,
            has_long_choice: false,
            exact: true,
            negates: false,
            computes: false,
            has_declined: false,
        };
        let place =
            Place { node: Node::Document, negative: false, nesting: 0, frame: 0, is_implied: false, name_test: None };
        if !lowering.framed(None, place, |this, place| this.condition(root, negated, place)) {
            lowering.code.truncate(start + 1);
            lowering.code.open(Kind::Any, 0);
        }
        lowering.code.close(start);
        let Self { exact, negates, computes, has_declined, .. } = lowering;
        Lowered { exact, negates, computes, has_declined }
    }

    fn is_for_index(&self) -> bool {
        self.workshop.purpose == Purpose::Index
    }

    /// Writes what follows from other parts of the twig, and so cannot make it less exact.
    fn implied(&mut self, place: Place, body: impl FnOnce(&mut Self, Place) -> bool) -> bool {
        let was_exact = self.exact;
        let possible = place.negative || body(self, Place { is_implied: true, ..place });
        self.exact = was_exact;
        possible
    }

    /// As a twig's trigger, a long `or` of values is one look-up. Anywhere else, the evaluator's search is quicker.
    fn takes_long_choice(&mut self, negated: bool, place: Place) -> bool {
        !(negated || place.negative || std::mem::replace(&mut self.has_long_choice, true))
    }

    fn unknown(&mut self, place: Place) -> bool {
        self.exact = false;
        !place.negative
    }

    fn spend(&self, visits: usize) {
        self.visits_left.set(self.visits_left.get().saturating_sub(visits));
    }

    /// Counts a visit.
    fn is_too_big(&self, place: Place) -> bool {
        self.spend(1);
        self.visits_left.get() == 0 || place.nesting > MAX_NESTING
    }

    fn wrap(&mut self, kind: Kind, operand: u32, body: impl FnOnce(&mut Self) -> bool) -> bool {
        let at = self.code.open(kind, operand);
        let possible = body(self);
        self.code.close(at);
        possible
    }

    /// Writes a step, below which `body` tests the node at `inner`.
    fn step(&mut self, kind: Kind, symbol: Symbol, inner: Place, body: impl FnOnce(&mut Self, Place) -> bool) -> bool {
        self.wrap(kind, symbol.0, |this| this.framed(Some(kind), inner, body))
    }

    fn not_if(&mut self, negated: bool, place: Place, body: impl FnOnce(&mut Self, Place) -> bool) -> bool {
        if !negated {
            return body(self, place);
        }
        self.negates = true;
        let at = self.code.len();
        let inner = Place { negative: !place.negative, ..place.inside(place.node) };
        let possible = self.wrap(Kind::Not, 0, |this| this.framed(None, inner, body));
        let certain = possible && self.code.len() == at + 1;
        if !possible {
            self.code.truncate(at);
        }
        !certain
    }

    fn any<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        place: Place,
        mut body: impl FnMut(&mut Self, T, Place) -> bool,
    ) -> bool {
        let any = self.code.open(Kind::Any, 0);
        for item in items {
            let at = self.code.len();
            if !self.wrap(Kind::All, 0, |this| this.framed(None, place, |this, place| body(this, item, place))) {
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
            _ if place.name_test == Some(id) => !negated,
            // There `/` is the top of the inner message.
            _ if place.node == Node::Inner && expression.reads(id) == Reads::NOTHING => self.unknown(place),
            _ if place.node != Node::Document && expression.reads(id) == Reads::NOTHING => {
                self.at_document(id, negated, place)
            }
            whole @ (Expr::And(list) | Expr::Or(list)) => {
                let operands = expression.list(list);
                if operands.len() > LONG_CHOICE
                    && expression.choice(id).is_some()
                    && !self.takes_long_choice(negated, place)
                {
                    return self.unknown(place);
                }
                if matches!(whole, Expr::And(_)) != negated {
                    operands.iter().all(|&operand| self.condition(operand, negated, inner))
                } else {
                    self.any(operands, inner, |this, &operand, place| this.condition(operand, negated, place))
                }
            }
            Expr::Call(Function::Not, arguments) => self.condition(expression.list(arguments)[0], !negated, inner),
            Expr::Call(Function::Boolean, arguments) => self.condition(expression.list(arguments)[0], negated, inner),
            Expr::Call(Function::Approximately, arguments) => self.not_if(negated, place, |this, place| {
                // The conditions that it implies may nest far deeper than the expression, so they must not be copied.
                let (implied, shares) =
                    (expression.approximation(expression.list(arguments)[0]).implied, std::mem::take(&mut this.shares));
                let possible = this.unknown(place) && this.condition(implied, false, place);
                this.shares = shares;
                possible
            }),
            Expr::Call(function @ (Function::Exists | Function::Empty), arguments)
                if expression.type_of(expression.list(arguments)[0]) == Type::Nodes =>
            {
                self.condition(expression.list(arguments)[0], negated != (function == Function::Empty), inner)
            }
            Expr::Call(Function::True, _) => !negated,
            Expr::Call(Function::False, _) => negated,
            _ if self.shares && id != self.root && !place.is_implied => self.shared_test(id, negated, place),
            _ => self.test(id, negated, place),
        }
    }

    /// A condition that is not made of others.
    #[inline]
    fn test(&mut self, id: ExprId, negated: bool, place: Place) -> bool {
        match *self.expression.expr(id) {
            Expr::Compare(comparison, left, right) => self.compare(id, comparison, [left, right], negated, place),
            _ if self.expression.type_of(id) == Type::Nodes => {
                self.not_if(negated, place, |this, place| this.nodes(id, &Then::Exists, place))
            }
            Expr::Call(function, arguments) if self.expression.type_of(id) == Type::Boolean => {
                self.text_test(id, function, self.expression.list(arguments), negated, place)
            }
            _ if matches!(self.expression.type_of(id), Type::Boolean | Type::Items(_)) => {
                self.later_test(id, negated, place)
            }
            _ => self.truth_of_value(id, negated, place),
        }
    }
}
