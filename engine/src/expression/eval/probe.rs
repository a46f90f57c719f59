//! Evaluates parts of expressions at chosen nodes, for explanations. All its runs share one allowance of work.

use super::bindings::Variable;
use super::budget::{Budget, Steps};
pub(crate) use super::node::Node;
use super::node::{Kind, Tree};
use super::sequence::{Item, Sequence};
use super::{Context, Evaluator, Outcome, OverBudget, Run};
use crate::costs::Cost;
use crate::document::{Document, Flat, JsonType, NameId, Tape};
use crate::expression::{Expr, ExprId, Expression, Reads, Start, with_stack_for};

/// The allowance, in budgets of the expression that is explained.
const BUDGETS: u64 = 3;

pub(crate) struct Probe<'r, 'd> {
    evaluator: Evaluator,
    tree: Tree<'r, 'd>,
    /// The most that one run may spend.
    pub(crate) limit: u64,
    left: u64,
    /// The values of the variables around the part that is being explained, innermost last.
    variables: Vec<Variable>,
}

/// One item, as an explanation shows it.
pub(crate) enum Shown {
    Node(Node),
    Text(String),
    Other(String),
}

impl<'r, 'd> Probe<'r, 'd> {
    pub(crate) fn new(evaluator: Evaluator, expression: &Expression, document: &'r Document<'d>) -> Self {
        let limit = evaluator.bounds.limit(Steps::Whole, expression, document);
        Self { evaluator, tree: Tree::new(document), limit, left: limit.saturating_mul(BUDGETS), variables: Vec::new() }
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
        std::mem::swap(&mut run.memory.variables, &mut self.variables);
        let answer = with_stack_for(expression.depth(), || work(&mut run));
        std::mem::swap(&mut run.memory.variables, &mut self.variables);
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
                return run.follow_anywhere(steps, &mut nodes).map(|()| nodes);
            }
            let distinct = if expression.reads(id) == Reads::NOTHING { 1 } else { usize::MAX };
            for &node in contexts.iter().take(distinct) {
                let (mut found, (.., base)) =
                    (run.at(Context::alone(node), |run, context| run.select(id, context))?, run.tree.any_home_of(node));
                let are_local = found.iter_mut().filter(|node| !node.is_foreign() && !node.is_property());
                are_local.for_each(|node| *node = node.moved_to(base));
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
                kept.extend(run.at(Context::alone(node), |run, context| run.boolean(id, context))?.then_some(node));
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
                let text = run.at(Context::alone(node), |run, context| run.string(id, context))?;
                let kept = keep(&text);
                run.release_text(text);
                Ok(kept)
            };
            contexts.iter().map(read).collect()
        })
    }

    /// How many items `id` has at a node, and the first few.
    pub(crate) fn items(
        &mut self,
        expression: &Expression,
        id: ExprId,
        node: Node,
        most: usize,
    ) -> Outcome<(usize, Vec<Shown>)> {
        self.run(expression, |run| {
            let mut items = run.new_sequence();
            run.items_at(id, Context::alone(node), &mut items)?;
            let shown = (0..items.len().min(most)).map(|place| run.shown(&items, place));
            Ok((items.len(), shown.collect::<Outcome<_>>()?))
        })
    }

    /// Gives the next variable the items of `id` at a node, until [`Self::unbind`]. Returns how many there are.
    pub(crate) fn bind(&mut self, expression: &Expression, id: ExprId, node: Node) -> Outcome<usize> {
        self.run(expression, |run| {
            let mut items = run.new_sequence();
            run.items_at(id, Context::alone(node), &mut items)?;
            let count = items.len();
            run.memory.variables.push(Variable::of(items));
            Ok(count)
        })
    }

    /// Narrows the last variable to one of those items at a time, and leaves it at the first for which `body` has this
    /// truth.
    pub(crate) fn seek(
        &mut self,
        expression: &Expression,
        body: ExprId,
        node: Node,
        truth: bool,
    ) -> Outcome<Option<Shown>> {
        self.run(expression, |run| {
            let last = run.memory.variables.len() - 1;
            for place in 0..run.memory.variables[last].sequence.len() {
                run.memory.variables[last].places = place..place + 1;
                if run.at(Context::alone(node), |run, context| run.boolean(body, context))? == truth {
                    let mut item = run.new_sequence();
                    run.read_variable(0, &mut item)?;
                    return run.shown(&item, 0).map(Some);
                }
            }
            Ok(None)
        })
    }

    pub(crate) fn unbind(&mut self) {
        self.variables.pop();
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
                Ok(run
                    .at(Context::alone(node), |run, context| run.cheapest(twig, context))?
                    .into_iter()
                    .chain(least)
                    .min())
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
        let (tree, node, base) = self.tree.any_home_of(node);
        tree.parent(node).map(|parent| parent.moved_to(base))
    }

    /// Whether it is the document node of the message, or of an inner document.
    pub(crate) fn is_top(&self, node: Node) -> bool {
        self.tree.any_home_of(node).1 == Node::DOCUMENT
    }

    /// The document nodes above these, which may be in several documents.
    pub(crate) fn tops_of(&self, nodes: &[Node]) -> Vec<Node> {
        let mut tops: Vec<_> =
            nodes.iter().map(|&node| Node::DOCUMENT.moved_to(self.tree.any_home_of(node).2)).collect();
        tops.dedup();
        tops
    }

    pub(crate) fn tape_of(&self, node: Node) -> Tape<'d> {
        self.tree.any_home_of(node).0.tape
    }

    pub(crate) fn json_type(&self, node: Node) -> Option<JsonType> {
        self.tree.json_type(node)
    }

    /// The document node that `flattened()` starts from, if there is one.
    pub(crate) fn flattened(&self) -> Outcome<Option<Node>> {
        Ok(match self.document().flattened() {
            Flat::None => None,
            Flat::Itself => Some(Node::DOCUMENT),
            Flat::Other(flat) => Some(Node::DOCUMENT.moved_to(flat.numbered()?)),
        })
    }

    /// The name of an element or an attribute, and whether it is an attribute.
    pub(crate) fn name(&self, node: Node) -> Option<(NameId, bool)> {
        let (tree, node, _) = self.tree.any_home_of(node);
        let is_named = matches!(node.kind(), Kind::Element | Kind::Attribute) && node != Node::DOCUMENT;
        is_named.then(|| (tree.name_id(node), node.kind() == Kind::Attribute))
    }

    pub(crate) fn has_child_elements(&self, node: Node) -> bool {
        let (tree, node, _) = self.tree.any_home_of(node);
        node.kind() == Kind::Element && tree.elements[node.anchor() as usize].end > node.anchor() + 1
    }
}

impl Run<'_, '_> {
    fn shown(&mut self, items: &Sequence, place: usize) -> Outcome<Shown> {
        if let Item::Node(node) = items.items[place] {
            return Ok(Shown::Node(node));
        }
        let (value, mut text) = (self.atomize(items, place)?, String::new());
        value.write(&mut text);
        Ok(if value.text().is_some() { Shown::Text(text) } else { Shown::Other(text) })
    }
}
