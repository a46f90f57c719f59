//! Tests that belong further up the twig than where the expression makes them.
//!
//! `a[following-sibling::b]` needs a `b` under the parent of `a`, and `a[/c]` needs a `c` at the top.

use super::{Lowering, Node, Place, Then};
use crate::expression::{Axis, ExprId, NodeTest, Step};
use crate::plan::Symbol;
use crate::plan::twig::Kind;

/// An open op whose children must all hold.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    node: Node,
    /// The frame that needs this one to hold, and the step between them. Nothing is lifted past an `Any` or a `Not`.
    outer: Option<(usize, Kind)>,
}

impl Lowering<'_> {
    /// Runs `body` for an op that has just been opened, and then appends what was lifted to it.
    #[inline]
    pub(super) fn framed(
        &mut self,
        step: Option<Kind>,
        place: Place,
        body: impl FnOnce(&mut Self, Place) -> bool,
    ) -> bool {
        let frame = self.frames.len();
        self.frames.push(Frame { node: place.node, outer: step.map(|step| (place.frame, step)) });
        let possible = body(self, Place { frame, ..place });
        self.frames.pop();
        if !self.lifted.is_empty() {
            self.code.extend(self.lifted.remove(&frame).into_iter().flatten());
        }
        possible
    }

    fn lift(&mut self, frame: usize, place: Place, body: impl FnOnce(&mut Self, Place) -> bool) -> bool {
        let start = self.code.len();
        let possible = body(self, Place { frame, ..place.inside(self.frames[frame].node) });
        self.lifted.entry(frame).or_default().extend(self.code.drain(start..));
        possible
    }

    fn document_frame(&self, place: Place) -> Option<usize> {
        let mut frames = std::iter::successors(Some(place.frame), |&frame| Some(self.frames[frame].outer?.0));
        frames.find(|&frame| self.frames[frame].node == Node::Document)
    }

    /// A condition that does not depend on its context node.
    pub(super) fn at_document(&mut self, id: ExprId, negated: bool, place: Place) -> bool {
        let test = |this: &mut Self, place| this.condition(id, negated, place);
        match (self.document_frame(place), place.node) {
            (Some(frame), _) => self.lift(frame, place, test),
            (None, Node::Leaf | Node::Value | Node::Inner) => self.unknown(place),
            (None, _) => self.wrap(Kind::AtDepth, 0, |this| this.framed(None, place.inside(Node::Document), test)),
        }
    }

    /// A step that does not lead down. No trigger is taken from it, so what it needs in any order is written too.
    pub(super) fn other_step(&mut self, step: &Step, rest: &[Step], then: &Then, place: Place) -> bool {
        let Some((kind, symbol)) = self.op_for(step).filter(|_| place.node == Node::Element && !place.is_implied)
        else {
            return self.unknown(place) && self.unordered(step, rest, then, place);
        };
        let after = Then::Predicates(self.expression.list(step.predicates), &Then::Steps(rest, then));
        let test = |this: &mut Self, place| this.then(&after, place);
        if !self.wrap(kind, symbol.0, |this| this.framed(None, place.inside(Node::Element), test)) {
            return false;
        }
        self.implied(place, |this, place| this.unordered(step, rest, then, place))
    }

    fn op_for(&mut self, step: &Step) -> Option<(Kind, Symbol)> {
        let kind = match (step.axis, step.test) {
            (Axis::Parent, NodeTest::Node) => return Some((Kind::Above, Symbol::ANY)),
            (Axis::Parent, _) => Kind::Parent,
            (Axis::Ancestor, _) => Kind::Ancestor,
            _ if self.is_for_index() => return None,
            (Axis::FollowingSibling, _) => Kind::FollowingSibling,
            (Axis::PrecedingSibling, _) => Kind::PrecedingSibling,
            (Axis::Following, _) => Kind::Following,
            (Axis::Preceding, _) => Kind::Preceding,
            _ => return None,
        };
        Some((kind, self.symbol(step.test)?))
    }

    fn unordered(&mut self, step: &Step, rest: &[Step], then: &Then, place: Place) -> bool {
        let (predicates, after) = (self.expression.list(step.predicates), Then::Steps(rest, then));
        let stay = |this: &mut Self, place| this.then(&Then::Predicates(predicates, &after), place);
        let is_named = matches!(step.test, NodeTest::Name { .. });
        let is_sibling = matches!(step.axis, Axis::FollowingSibling | Axis::PrecedingSibling);
        match (step.axis, self.frames[place.frame].outer, rest) {
            (Axis::Itself, ..) => stay(self, place.inside(place.node)),
            (Axis::Parent, Some((frame, Kind::Child | Kind::Attribute | Kind::Text)), _) => {
                self.lift(frame, place, stay)
            }
            (
                Axis::Parent,
                Some((frame, _)),
                [next @ Step { axis: Axis::Child, test: NodeTest::Name { .. }, .. }, rest @ ..],
            ) if !is_named => self.lift(frame, place, |this, place| {
                this.named_step(Kind::Descendant, next, &Then::Steps(rest, then), place)
            }),
            _ if !is_named || matches!(step.axis, Axis::Attribute | Axis::Namespace) => true,
            (_, Some((frame, above)), _) if is_sibling => {
                let kind = if above == Kind::Descendant { above } else { Kind::Child };
                self.lift(frame, place, |this, place| this.named_step(kind, step, &after, place))
            }
            _ => self.document_frame(place).is_none_or(|frame| {
                self.lift(frame, place, |this, place| this.named_step(Kind::Descendant, step, &after, place))
            }),
        }
    }
}
