//! Keeps the value of a subexpression that is the same for all nodes, for all children of one parent, or for all
//! items of a loop.

use std::borrow::Cow;
use std::ops::Range;

use super::buffers::SPARE_BYTES;
use super::goal::ValueSet;
use super::node::Node;
use super::sequence::Sequence;
use super::table::Use;
use super::{Context, Run};
use crate::expression::{ExprId, Reads};

#[derive(Default)]
pub(super) struct Memo {
    key: Node,
    value: Kept,
}

/// A subexpression is always asked the same question, so one of these is enough for each.
#[derive(Default)]
pub(super) enum Kept {
    #[default]
    Nothing,
    Boolean(bool),
    Number(f64),
    String(String),
    First(Option<Node>),
    Nodes(Vec<Node>),
    Values(ValueSet),
    Sighting(Sighting),
    Items(Sequence),
}

/// The addresses that were last searched for a constant, and where it first stands in them.
/// An element's text is part of its parent's, so one search often answers for all descendants.
pub(super) struct Sighting {
    pub(super) searched: Range<usize>,
    pub(super) found: Option<usize>,
    /// The bytes that other texts may still take to search before one replaces it.
    pub(super) credit: usize,
}

impl Run<'_, '_> {
    #[inline]
    pub(super) fn remembers(&mut self) -> bool {
        if self.budget.spent < self.budget.patience {
            return false;
        }
        if self.memory.memos.is_empty() {
            self.start_remembering();
        }
        true
    }

    #[cold]
    fn start_remembering(&mut self) {
        self.memory.memos.resize_with(self.expression.expr_count(), Memo::default);
        self.memory.uses.resize_with(self.expression.step_count(), Use::default);
    }

    #[inline]
    pub(super) fn forget(&mut self) {
        if !self.memory.memos.is_empty() {
            self.stop_remembering();
        }
    }

    #[cold]
    fn stop_remembering(&mut self) {
        while let Some(memo) = self.memory.memos.pop() {
            self.discard(memo.value);
        }
        while let Some(used) = self.memory.uses.pop() {
            self.release_use(used);
        }
        let languages = std::mem::take(&mut self.memory.languages);
        self.release_use(languages);
        self.memory.scopes.clear();
        self.memory.scopes.shrink_to(1 << 10);
        self.memory.memos.shrink_to(SPARE_BYTES / size_of::<Memo>());
        self.memory.uses.shrink_to(SPARE_BYTES / size_of::<Use>());
    }

    pub(super) fn is_shared(&self, id: ExprId) -> bool {
        !self.expression.reads(id).any_of(Reads::NODE | Reads::POSITION | Reads::SIZE | Reads::VARIABLE)
    }

    /// What the contexts that share the value of `id` have in common, if it is to be kept.
    #[inline]
    pub(super) fn memo_key(&mut self, id: ExprId, context: Context) -> Option<Node> {
        if !self.is_shared(id) {
            let is_invariant = context.node == self.looping_at
                && !self.expression.reads(id).any_of(Reads::POSITION | Reads::SIZE | Reads::VARIABLE);
            (is_invariant && self.remembers()).then_some(context.node)
        } else if !self.remembers() {
            None
        } else if self.expression.reads(id) == Reads::PARENT {
            self.tree.parent(context.node)
        } else {
            Some(Node::DOCUMENT)
        }
    }

    #[inline]
    pub(super) fn recall(&mut self, id: ExprId, key: Option<Node>) -> Option<&mut Kept> {
        let memo = self.memory.memos.get_mut(id.0 as usize)?;
        (Some(memo.key) == key).then_some(&mut memo.value)
    }

    pub(super) fn keep(&mut self, id: ExprId, key: Option<Node>, value: Kept) {
        let unwanted = match key {
            Some(key) => std::mem::replace(&mut self.memory.memos[id.0 as usize], Memo { key, value }).value,
            None => value,
        };
        self.discard(unwanted);
    }

    fn discard(&mut self, value: Kept) {
        match value {
            Kept::String(string) => self.release_text(Cow::Owned(string)),
            Kept::Nodes(nodes) => self.release_list(nodes),
            Kept::Values(values) => self.release_values(values),
            Kept::Items(items) => self.release_sequence(items),
            _ => {}
        }
    }
}
