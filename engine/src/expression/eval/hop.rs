//! Reads the steps of a path as the hops that are run.

use super::{Outcome, Run};
use crate::expression::{Axis, ExprId, NodeTest, Step, Steps};

/// A step as it is run: `//a` is one hop, and `.` none.
pub(super) struct Hop<'r> {
    pub(super) axis: Axis,
    pub(super) test: &'r NodeTest,
    /// Whether a text node, comment or processing instruction could lead to a result.
    pub(super) sees_leaves: bool,
    predicates: &'r [ExprId],
    plain_count: u32,
    pub(super) rest: Steps,
}

impl<'r> Hop<'r> {
    /// The number of its step in the expression.
    pub(super) fn number(&self) -> usize {
        self.rest.number() - 1
    }

    /// The predicates before the first that is positional or reads a variable.
    pub(super) fn plain(&self) -> &'r [ExprId] {
        &self.predicates[..self.plain_count as usize]
    }

    /// The other predicates.
    pub(super) fn positional(&self) -> &'r [ExprId] {
        &self.predicates[self.plain_count as usize..]
    }

    pub(super) fn has_positions(&self) -> bool {
        self.predicates.len() > self.plain_count as usize
    }

    pub(super) fn goes_up(&self) -> bool {
        matches!(self.axis, Axis::Parent | Axis::Ancestor | Axis::AncestorOrSelf)
    }
}

impl<'r> Run<'r, '_> {
    /// The first hop of `steps`, if they make any.
    pub(super) fn hop(&mut self, mut steps: Steps) -> Outcome<Option<Hop<'r>>> {
        let expression = self.expression;
        let is_any = |step: &Step| matches!(step.test, NodeTest::Node) && expression.list(step.predicates).is_empty();
        let mut is_deep = false;
        while let [step, later @ ..] = expression.steps(steps) {
            let predicates = expression.list(step.predicates);
            self.budget.spend(2 + predicates.len())?;
            steps = steps.rest();
            let next_axis = later.first().map(|next| next.axis);
            if is_any(step) && step.axis == Axis::Itself {
                continue;
            }
            if is_any(step) && step.axis == Axis::DescendantOrSelf && next_axis == Some(Axis::Child) {
                let predicates = expression.list(later[0].predicates);
                self.budget.spend(predicates.len())?;
                is_deep = !predicates.iter().any(|&predicate| expression.is_positional(predicate));
                if is_deep {
                    continue;
                }
            }
            let axis = if is_deep { Axis::Descendant } else { step.axis };
            let leads_down =
                matches!(next_axis, Some(Axis::Child | Axis::Descendant | Axis::Attribute | Axis::Namespace));
            let sees_leaves =
                !(matches!(step.test, NodeTest::Name { .. }) || is_any(step) && leads_down) && meets_leaves(axis);
            // A table can list the nodes that pass only if that is the same each time.
            let is_plain =
                |&&predicate: &&ExprId| !expression.is_positional(predicate) && !expression.reads_variable(predicate);
            let plain = predicates.iter().take_while(is_plain).count();
            return Ok(Some(Hop {
                axis,
                test: &step.test,
                sees_leaves,
                predicates,
                plain_count: plain as u32,
                rest: steps,
            }));
        }
        Ok(None)
    }
}

/// Whether the axis can lead to a leaf other than the node that it starts from.
fn meets_leaves(axis: Axis) -> bool {
    !matches!(
        axis,
        Axis::Itself | Axis::Parent | Axis::Ancestor | Axis::AncestorOrSelf | Axis::Attribute | Axis::Namespace
    )
}
