//! Evaluates parts of expressions at chosen nodes, for explanations. All its runs share one allowance of work.

use super::budget::{Budget, Steps};
pub(crate) use super::node::Node;
use super::node::{Kind, Tree};
use super::{Context, Evaluator, Outcome, OverBudget, Run};
use crate::costs::Cost;
use crate::document::{Document, NameId};
use crate::expression::{Expr, ExprId, Expression, Reads, Start, with_stack_for};

/// The allowance, in budgets of the expression that is explained.
const BUDGETS: u64 = 3;

pub(crate) struct Probe<'r, 'd> {
    evaluator: Evaluator,
    tree: Tree<'r, 'd>,
    /// The most that one run may spend.
    pub(crate) limit: u64,
    left: u64,
}

impl<'r, 'd> Probe<'r, 'd> {
    pub(crate) fn new(evaluator: Evaluator, expression: &Expression, document: &'r Document<'d>) -> Self {
        let limit = evaluator.bounds.limit(Steps::Whole, expression, document);
        Self { evaluator, tree: Tree::new(document), limit, left: limit.saturating_mul(BUDGETS) }
    }

    /// Charges work that is done outside the evaluator.
    pub(crate) fn pay(&mut self, work: usize) -> Outcome<()> {
        self.left = self.left.checked_sub(work as u64).ok_or(OverBudget)?;
        Ok(())
    }

    fn run<T>(&mut self, expression: &Expression, work: impl FnOnce(&mut Run) -> Outcome<T>) -> Outcome<T> {
        let (document, memory) = (self.tree.document, &mut self.evaluator.memory);
        let steps = Steps::AtMost(self.limit.min(self.left));
        let mut budget = Budget::new(&self.evaluator.bounds, steps, expression, document);
        let mut run = Run::new(expression, document, &mut budget, memory);
        let answer = with_stack_for(expression.depth(), || work(&mut run));
        run.forget();
        self.left = self.left.saturating_sub(budget.spent.min(budget.limit));
        answer
    }

    /// The nodes that `id` selects from any of `contexts`, which are in document order.
    pub(crate) fn select(&mut self, expression: &Expression, id: ExprId, contexts: &[Node]) -> Outcome<Vec<Node>> {
        self.run(expression, |run| {
            let mut nodes = run.new_list();
            if let Expr::Path(Start::Context, steps) = *expression.expr(id) {
                run.budget.extend(&mut nodes, contexts)?;
                return run.follow(steps, &mut nodes).map(|()| nodes);
            }
            let distinct = if expression.reads(id) == Reads::NOTHING { 1 } else { usize::MAX };
            for &node in contexts.iter().take(distinct) {
                let found = run.select(id, Context::alone(node))?;
                run.budget.extend(&mut nodes, &found)?;
                run.release_list(found);
            }
            run.budget.sort_by_key(&mut nodes, |&node| node)?;
            nodes.dedup();
            Ok(nodes)
        })
    }

    /// The contexts where `id` is true.
    pub(crate) fn filter(&mut self, expression: &Expression, id: ExprId, contexts: &[Node]) -> Outcome<Vec<Node>> {
        self.run(expression, |run| {
            let mut kept = Vec::new();
            for &node in contexts {
                kept.extend(run.boolean(id, Context::alone(node))?.then_some(node));
            }
            Ok(kept)
        })
    }

    /// The string of `id` at each of `contexts`, as `keep` shortens it.
    pub(crate) fn strings(
        &mut self,
        expression: &Expression,
        id: ExprId,
        contexts: &[Node],
        keep: impl Fn(&str) -> String,
    ) -> Outcome<Vec<String>> {
        self.run(expression, |run| {
            let read = |&node: &Node| {
                let text = run.string(id, Context::alone(node))?;
                let kept = keep(&text);
                run.release_text(text);
                Ok(kept)
            };
            contexts.iter().map(read).collect()
        })
    }

    /// The least cost at which the twig of an `approximately()` matches at any of `contexts`.
    pub(crate) fn cheapest(
        &mut self,
        expression: &Expression,
        twig: ExprId,
        contexts: &[Node],
    ) -> Outcome<Option<Cost>> {
        self.run(expression, |run| {
            let least = |least: Option<Cost>, &node: &Node| {
                Ok(run.cheapest(twig, Context::alone(node))?.into_iter().chain(least).min())
            };
            contexts.iter().try_fold(None, least)
        })
    }

    pub(crate) fn document(&self) -> &'r Document<'d> {
        self.tree.document
    }

    pub(crate) fn value(&self, node: Node) -> &'d str {
        self.tree.value(node)
    }

    pub(crate) fn parent(&self, node: Node) -> Option<Node> {
        self.tree.parent(node)
    }

    /// The name of an element or an attribute, and whether it is an attribute.
    pub(crate) fn name(&self, node: Node) -> Option<(NameId, bool)> {
        let is_named = matches!(node.kind(), Kind::Element | Kind::Attribute) && node != Node::DOCUMENT;
        is_named.then(|| (self.tree.name_id(node), node.kind() == Kind::Attribute))
    }

    pub(crate) fn has_child_elements(&self, node: Node) -> bool {
        node.kind() == Kind::Element && self.tree.elements[node.anchor() as usize].end > node.anchor() + 1
    }
}
