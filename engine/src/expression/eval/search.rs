//! Looks for one node of a path, depth first, and stops when it has it.

use super::goal::Goal;
use super::hop::Hop;
use super::node::{Kind, Node};
use super::step::Reach;
use super::{Context, Outcome, Run};
use crate::expression::{Axis, Expr, ExprId, NodeTest, Start, Step, Steps};

/// A search recurses on each step. Paths past this many, those around them included, are selected whole.
const MAX_SEARCHED_STEPS: usize = 32;

impl Run<'_, '_> {
    /// Finds a node of the node-set `id`. The goal must be the same each time that a run asks this of `id`.
    pub(super) fn find(&mut self, id: ExprId, context: Context, goal: &Goal) -> Outcome<Option<Node>> {
        if let Some(found) = self.find_by_plain_path(id, context, goal) {
            return found;
        }
        match *self.expression.expr(id) {
            // A search would list the nodes from which the rest of the path leads somewhere, and that may change.
            Expr::Path(..) if self.expression.reads_variable(id) => self.find_in_selection(id, context, goal),
            Expr::Path(start @ (Start::Document | Start::Context), steps) if self.can_search(steps, goal) => {
                let from = if matches!(start, Start::Document) { Node::DOCUMENT } else { context.node };
                let count = self.expression.steps(steps).len();
                self.searched_steps += count;
                let found = self.search(steps, from, goal);
                self.searched_steps -= count;
                found
            }
            Expr::Path(Start::Context, steps) if goal.wants_first() && self.is_one_step_back(steps) => {
                let (hop, mut nodes) = (self.hop(steps)?.expect("it has a step"), self.new_list());
                self.gather_within(Reach::Last, &hop, context.node, Node::NONE, &mut nodes)?;
                self.search_each(nodes, Steps::default(), goal)
            }
            Expr::Union(operands) if !goal.wants_first() => {
                for &operand in self.expression.list(operands) {
                    if let Some(node) = self.find(operand, context, goal)? {
                        return Ok(Some(node));
                    }
                }
                Ok(None)
            }
            _ => self.find_in_selection(id, context, goal),
        }
    }

    /// Like [`Self::find`], for a goal that may differ from call to call.
    pub(super) fn find_in_selection(&mut self, id: ExprId, context: Context, goal: &Goal) -> Outcome<Option<Node>> {
        if let Some(found) = self.find_by_plain_path(id, context, goal) {
            return found;
        }
        let nodes = self.select(id, context)?;
        self.search_each(nodes, Steps::default(), goal)
    }

    #[inline(always)]
    fn find_by_plain_path(&mut self, id: ExprId, context: Context, goal: &Goal) -> Option<Outcome<Option<Node>>> {
        let path = self.plain_path(id, context).filter(|path| path.is_ordered || !goal.wants_first())?;
        Some(self.find_plain(path, &mut |run, node| Ok(run.arrive(node, goal)?.is_some())))
    }

    #[inline]
    fn can_search(&self, steps: Steps, goal: &Goal) -> bool {
        let steps = self.expression.steps(steps);
        self.searched_steps + steps.len() <= MAX_SEARCHED_STEPS && (!goal.wants_first() || self.is_met_in_order(steps))
    }

    /// The first node of such a path is the last along its axis.
    fn is_one_step_back(&self, steps: Steps) -> bool {
        matches!(self.expression.steps(steps), [Step { axis: Axis::Preceding | Axis::PrecedingSibling, predicates, .. }]
            if !self.expression.list(*predicates).iter().any(|&predicate| self.expression.is_positional(predicate)))
    }

    /// Whether a search meets the nodes of a path in document order.
    fn is_met_in_order(&self, steps: &[Step]) -> bool {
        let expression = self.expression;
        let is_single = |step: &Step| matches!(step.axis, Axis::Itself | Axis::Parent);
        let keeps_level = |step: &Step| matches!(step.axis, Axis::Itself | Axis::Child | Axis::Attribute);
        let steps = &steps[steps.iter().take_while(|step| is_single(step)).count()..];
        let deeper = &steps[steps.iter().take_while(|step| keeps_level(step)).count()..];
        match deeper {
            [] | [Step { axis: Axis::Descendant | Axis::DescendantOrSelf, .. }] => true,
            [Step { axis: Axis::Following | Axis::FollowingSibling, .. }] => steps.len() == 1,
            [any @ Step { axis: Axis::DescendantOrSelf, test: NodeTest::Node, .. }, last] => {
                last.axis == Axis::Child
                    && expression.list(any.predicates).is_empty()
                    && expression.list(last.predicates).is_empty()
            }
            _ => false,
        }
    }

    pub(super) fn reaches(&mut self, steps: Steps, from: Node, goal: &Goal) -> Outcome<bool> {
        Ok(self.search(steps, from, goal)?.is_some())
    }

    fn search(&mut self, steps: Steps, from: Node, goal: &Goal) -> Outcome<Option<Node>> {
        // Finding the leaves would read the whole message again, so a simple element stands in for its text.
        if let Some(text) = self.sole_text(steps, from, goal) {
            return if text.is_empty() { Ok(None) } else { self.arrive(from, goal) };
        }
        match &self.hop(steps)? {
            None => self.arrive(from, goal),
            Some(hop) if !hop.has_positions() => self.search_along(hop, from, goal),
            Some(hop) => {
                let mut nodes = self.new_list();
                self.gather(hop, from, Node::NONE, &mut nodes)?;
                self.search_each(nodes, hop.rest, goal)
            }
        }
    }

    #[inline]
    fn sole_text(&self, steps: Steps, from: Node, goal: &Goal) -> Option<&str> {
        match self.expression.steps(steps) {
            [Step { axis: Axis::Child, test: NodeTest::Text, predicates }]
                if from.kind() == Kind::Element
                    && self.expression.list(*predicates).is_empty()
                    && !matches!(goal, Goal::FirstNode) =>
            {
                self.tree.document.sole_text(from.anchor())
            }
            _ => None,
        }
    }

    #[inline]
    fn search_along(&mut self, hop: &Hop, from: Node, goal: &Goal) -> Outcome<Option<Node>> {
        let (spent, mut found) = (self.budget.spent, None);
        let mut candidates = self.candidates(hop, from, Some(goal))?;
        let is_listed = candidates.is_listed();
        while found.is_none()
            && let Some(node) = self.next_candidate(hop, &mut candidates)?
        {
            if is_listed && !goal.wants_first() {
                found = Some(node);
            } else if is_listed || self.passes(hop.plain(), node)? {
                found = self.search(hop.rest, node, goal)?;
            }
        }
        self.count_climb(hop, spent);
        Ok(found)
    }

    fn search_each(&mut self, nodes: Vec<Node>, steps: Steps, goal: &Goal) -> Outcome<Option<Node>> {
        let mut found = None;
        for &node in &nodes {
            found = self.search(steps, node, goal)?;
            if found.is_some() {
                break;
            }
        }
        self.release_list(nodes);
        Ok(found)
    }

    #[inline(always)]
    fn arrive(&mut self, node: Node, goal: &Goal) -> Outcome<Option<Node>> {
        match goal {
            Goal::Passes(test) => Ok(self.value_passes(self.tree.value(node), test)?.then_some(node)),
            _ => self.budget.spend(1).map(|()| Some(node)),
        }
    }
}
