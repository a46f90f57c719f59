//! Paths into the message inside a string, as values that the evaluator selects.
//!
//! In `parse-json(/body)/order/state = 'open'`, all of `parse-json(/body)/order/state` is one computed node-set, which
//! each subscription to that path shares. Its nodes are then looked up like the message's own.
//!
//! A predicate on the way is split off. `parse-json(/body)/line[sku = 'tea']/qty > 2` needs a `line/sku` of `tea` and a
//! `line/qty` over 2. That they are of one line is left to the evaluator.

use super::{Lowering, Node, Place, Then, WORD};
use crate::expression::{Axis, Expr, ExprId, Expression, Function, NodeTest, Start, Step};
use crate::plan::history::Sharing;
use crate::plan::twig::Kind;

/// The way from a call of `parse-json()` or `parse-xml()` to the context node.
pub(super) struct Way {
    call: ExprId,
    /// Where the call stands.
    host: Place,
    steps: Vec<Step>,
}

/// The string that is parsed, if a node-set starts from the message in one.
pub(super) fn parsed_text(expression: &Expression, id: ExprId) -> Option<ExprId> {
    match *expression.expr(id) {
        Expr::Call(Function::ParseJson | Function::ParseXml, arguments) => Some(expression.list(arguments)[0]),
        Expr::Path(Start::Nodes(nodes), _) | Expr::Filter(nodes, _) => parsed_text(expression, nodes),
        _ => None,
    }
}

impl Lowering<'_> {
    /// The document that `call` gives passes `then`.
    pub(super) fn parsed(&mut self, call: ExprId, then: &Then, place: Place) -> bool {
        if !self.can_compute(place) {
            return self.unknown(place);
        }
        self.way = Some(Way { call, host: place, steps: Vec::new() });
        self.inside(then, place.inside(Node::Inner))
    }

    /// A relative path in a predicate on the way.
    pub(super) fn branch(&mut self, steps: &[Step], then: &Then, place: Place) -> bool {
        // That one line lacks a value does not mean that all do.
        if place.negative && !self.way().steps.is_empty() {
            return self.unknown(place);
        }
        self.inside(&Then::Steps(steps, then), place)
    }

    fn way(&mut self) -> &mut Way {
        self.way.as_mut().expect("an inner place has a way to it")
    }

    fn inside(&mut self, then: &Then, place: Place) -> bool {
        if self.is_too_big(place) {
            return self.unknown(place);
        }
        let (expression, deeper) = (self.expression, place.inside(Node::Inner));
        match *then {
            Then::Exists | Then::Test(_) => self.select_at_end(then, place),
            Then::Nodes(..) | Then::Compares(..) => self.unknown(place) && self.select_at_end(&Then::Exists, place),
            Then::Steps([], then) | Then::Predicates([], then) => self.inside(then, place),
            Then::Steps([step, rest @ ..], then) => {
                let before = self.way().steps.len();
                self.way().steps.extend(((step.axis, step.test) != (Axis::Itself, NodeTest::Node)).then_some(*step));
                let possible =
                    self.inside(&Then::Predicates(expression.list(step.predicates), &Then::Steps(rest, then)), deeper);
                self.way().steps.truncate(before);
                possible
            }
            Then::Predicates(predicates, after) => {
                self.if_exact(|this| this.select_at_end(then, place)).unwrap_or_else(|| {
                    (self.way().steps.is_empty() || self.unknown(place))
                        && self.predicates(predicates, deeper)
                        && self.inside(after, deeper)
                })
            }
        }
    }

    /// Keeps what `write` writes only if it leaves nothing out.
    fn if_exact(&mut self, write: impl FnOnce(&mut Self) -> bool) -> Option<bool> {
        let (start, was_exact) = (self.code.len(), std::mem::replace(&mut self.exact, true));
        let possible = Some(write(self)).filter(|_| self.exact);
        self.exact = was_exact;
        self.code.truncate(possible.map_or(start, |_| self.code.len()));
        possible
    }

    /// Some node at the end of the way passes `then`, which can test only its value.
    fn select_at_end(&mut self, then: &Then, place: Place) -> bool {
        let Some(Way { call, host, steps }) = &self.way else { unreachable!("an inner place has a way to it") };
        let (call, host) = (*call, *host);
        let Some(copy) = self.workshop.copier.copy_path(self.expression, Some(call), steps, []) else {
            return self.unknown(place);
        };
        let size = copy.part_count() as usize + copy.text_len() / WORD;
        self.spend(size);
        self.computes = true;
        if self.sharing() == Sharing::None {
            self.has_declined = true;
            return !place.negative;
        }
        let gate = self.leading_steps(call, host);
        let number = self.intern_gated(&gate, host);
        self.gated(&gate, |this| {
            this.wrap(Kind::Select, number, |this| {
                this.framed(None, place.inside(Node::Value), |this, place| this.then(then, place))
            })
        })
    }
}
