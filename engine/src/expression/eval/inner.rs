//! Evaluates within the documents that `parse-json()`, `parse-xml()` and `flattened()` make.
//!
//! A run has one document at a time, and its tables and memos are that one's. The nodes of other documents are
//! *foreign*: they have values and names, and can be sorted and counted with the rest, but no step starts from them.
//! For `parse-json(body)/a[b]`, the run moves into the document in `body`, follows `a[b]` there, and comes back with
//! the nodes as foreign ones.

use std::mem::{replace, take};

use super::goal::Goal;
use super::node::{Node, Tree};
use super::sequence::{Item, Sequence};
use super::{Context, Outcome, OverBudget, Run};
use crate::document::{Document, Flat, NoRoom, Source};
use crate::expression::{ExprId, Steps, Type};
use crate::parse::{Format, InnerScanner};

/// The work of a scan apart from its bytes, and that of moving into a document.
const SCAN: usize = 64;
const MOVE: usize = 8;

impl From<NoRoom> for OverBudget {
    fn from(_: NoRoom) -> Self {
        Self
    }
}

impl<'r, 'd> Run<'r, 'd> {
    /// The document node of the message in a string, if it holds one.
    pub(super) fn parse(&mut self, text: ExprId, is_json: bool, context: Context) -> Outcome<Vec<Node>> {
        let (mut nodes, mut computed) = (self.new_list(), "".into());
        let source = if self.expression.type_of(text) == Type::Nodes {
            Source::Stored(self.first(text, context, &Goal::FirstValue)?.map_or("", |node| self.tree.value(node)))
        } else {
            computed = self.string(text, context)?;
            self.budget.spend(computed.len() / 16)?;
            Source::Computed(&computed)
        };
        if !matches!(source, Source::Stored("")) {
            let (memory, budget) = (&mut *self.memory, &mut *self.budget);
            let inner = self.tree.document.parsed(source, is_json, |text| {
                budget.spend(SCAN + text.len() / 8)?;
                let format = if is_json { Format::Json } else { Format::Xml };
                let new = || Box::new(InnerScanner::new(budget.scanning, format));
                Ok::<_, OverBudget>(memory.scanners[usize::from(is_json)].get_or_insert_with(new).scan(text))
            })?;
            if let Some(inner) = inner {
                self.budget.push(&mut nodes, Node::DOCUMENT.moved_to(inner.base))?;
            }
        }
        self.release_text(computed);
        Ok(nodes)
    }

    /// The function `flattened()`.
    pub(super) fn holds_when_flat(&mut self, condition: ExprId) -> Outcome<bool> {
        let holds = |run: &mut Self| run.boolean(condition, Context::alone(Node::DOCUMENT));
        match self.tree.document.flattened() {
            Flat::None => Ok(false),
            Flat::Itself => holds(self),
            Flat::Other(document) => self.within(document, holds),
        }
    }

    /// As [`Self::follow`], for nodes in document order of which some may be foreign.
    pub(super) fn follow_anywhere(&mut self, steps: Steps, nodes: &mut Vec<Node>) -> Outcome<()> {
        if !nodes.last().is_some_and(|last| last.is_foreign()) {
            return self.follow(steps, nodes);
        }
        let all = replace(nodes, self.new_list());
        let (own, mut foreign) = all.split_at(all.partition_point(|node| !node.is_foreign()));
        self.budget.extend(nodes, own)?;
        self.follow(steps, nodes)?;
        while let Some(first) = foreign.first() {
            let inner = self.tree.document.inner(first.anchor());
            let end = Tree::new(inner.document).end().moved_to(inner.base);
            let together;
            (together, foreign) = foreign.split_at(foreign.partition_point(|&node| node <= end));
            let mut found = self.within(inner.document, |run| {
                if let [only] = together
                    && let Some(path) = run.plain_steps(only.moved_from(inner.base), steps)
                {
                    return run.select_plain(path);
                }
                let mut found = run.new_list();
                together.iter().try_for_each(|node| run.budget.push(&mut found, node.moved_from(inner.base)))?;
                run.follow(steps, &mut found).map(|()| found)
            })?;
            found.iter_mut().for_each(|node| *node = node.moved_to(inner.base));
            self.budget.extend(nodes, &found)?;
            self.release_list(found);
        }
        self.release_list(all);
        Ok(())
    }

    /// Runs `work` in the document of a context, which may be foreign.
    pub(super) fn at<T>(&mut self, context: Context, work: impl FnOnce(&mut Self, Context) -> T) -> T {
        if !context.node.is_foreign() {
            return work(self, context);
        }
        let (tree, node) = self.tree.home_of(context.node);
        self.within(tree.document, |run| work(run, Context { node, ..context }))
    }

    /// As [`Self::items`], in a context that may be foreign.
    pub(super) fn items_at(&mut self, id: ExprId, context: Context, out: &mut Sequence) -> Outcome<()> {
        let start = out.len();
        self.at(context, |run, context| run.items(id, context, out))?;
        if context.node.is_foreign() {
            renumber(&mut out.items[start..], self.tree.home_of(context.node).0.document, self.tree.document)?;
        }
        Ok(())
    }

    /// Makes another document the one at hand. The variables must go on holding the same nodes.
    fn enter(&mut self, document: &'r Document<'d>) -> &'r Document<'d> {
        let outer = replace(&mut self.tree, Tree::new(document)).document;
        for variable in &mut self.memory.variables {
            self.budget.spent += 1 + variable.items().len() as u64;
            if renumber(variable.items(), outer, document).is_err() {
                self.budget.exhaust();
            }
        }
        outer
    }

    fn within<T>(&mut self, document: &'d Document<'d>, work: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, was_within) = (self.enter(document), replace(&mut self.is_within, true));
        let remembered = (take(&mut self.memory.memos), take(&mut self.memory.uses), take(&mut self.memory.languages));
        let result = work(self);
        self.budget.spent += (MOVE + self.memory.memos.len() + self.memory.uses.len()) as u64;
        self.forget();
        (self.memory.memos, self.memory.uses, self.memory.languages) = remembered;
        self.enter(outer);
        self.is_within = was_within;
        result
    }
}

/// Gives nodes, as they are numbered in a run on one document, the numbers that they have in a run on another.
fn renumber(items: &mut [Item], from: &Document, to: &Document) -> Result<(), NoRoom> {
    for item in items {
        let Item::Node(node) = item else { continue };
        if !node.is_foreign() && !node.is_property() {
            *node = node.moved_to(from.numbered()?);
        }
        if let Some(base) = to.base().filter(|&base| node.is_foreign() && to.inner(node.anchor()).base == base) {
            *node = node.moved_from(base);
        }
    }
    Ok(())
}
