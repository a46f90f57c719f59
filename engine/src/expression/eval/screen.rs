//! Passes quickly over the nodes that fail a test such as `[price > 3]` or `[@kind = 'tea']`.
//!
//! Results need every node of a path, and most candidates fail such a test. It is decoded once for them all.

use super::axis::Walk;
use super::goal::Test;
use super::hop::Hop;
use super::node::Node;
use super::step::NameTest;
use super::{Outcome, Run};
use crate::expression::{Axis, Expr, ExprId, NodeTest, Start, Step};

/// A child or an attribute that a node must have, if it is to pass a step's predicates.
pub(super) struct Screen<'r> {
    axis: Axis,
    name: NameTest<'r>,
    test: Test<'r>,
}

impl<'r> Run<'r, '_> {
    /// Only the outermost path gets one. Its steps down meet each node once, so they need no table.
    #[inline]
    pub(super) fn screen(&self, hop: &Hop) -> Option<Screen<'r>> {
        let expression = self.expression;
        let predicates = Some(hop.plain()).filter(|predicates| !predicates.is_empty())?;
        let Expr::Path(_, steps) = *expression.expr(expression.root()) else { return None };
        let is_outermost = (steps.number()..steps.number() + expression.steps(steps).len()).contains(&hop.number());
        if !is_outermost || hop.has_positions() || !matches!(hop.axis, Axis::Child | Axis::Descendant) {
            return None;
        }
        predicates.iter().find_map(|&predicate| match *expression.expr(predicate) {
            Expr::And(parts) => expression.list(parts).iter().find_map(|&part| self.screen_of(part)),
            _ => self.screen_of(predicate),
        })
    }

    fn screen_of(&self, condition: ExprId) -> Option<Screen<'r>> {
        let expression = self.expression;
        let Expr::Compare(comparison, left, right) = *expression.expr(condition) else { return None };
        let test = match *expression.expr(right) {
            Expr::Literal(text) if comparison.is_equality() => Test::Text(comparison, expression.str(text)),
            Expr::Number(number) => Test::Number(comparison, number),
            _ => return None,
        };
        let Expr::Path(Start::Context, steps) = *expression.expr(left) else { return None };
        let [Step { axis: axis @ (Axis::Child | Axis::Attribute), test: NodeTest::Name { uri, local }, .. }] =
            *expression.steps(steps)
        else {
            return None;
        };
        Some(Screen { axis, name: NameTest::new(expression, axis, uri, local), test })
    }

    #[inline]
    pub(super) fn may_pass(&mut self, screen: &Screen, node: Node) -> Outcome<bool> {
        let Screen { axis, ref name, ref test } = *screen;
        let mut walk = Walk::new(&self.tree, axis, node, &[]);
        loop {
            let mut visits = 0;
            let found = walk.next(&self.tree, &[], &mut visits, |node| name.admits(&self.tree, node));
            self.budget.spend(visits * name.cost())?;
            match found {
                None => return Ok(false),
                Some(found) if self.value_passes(self.tree.value(found), test)? => return Ok(true),
                Some(_) => {}
            }
        }
    }
}
