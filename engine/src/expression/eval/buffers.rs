//! A run's lists and strings. Their capacity counts against its budget, and small ones are used again.

use std::borrow::Cow;

use super::budget::Budget;
use super::node::Node;
use super::{Outcome, Run};

/// What is kept of each type of buffer.
pub(super) const SPARE_BYTES: usize = 2 << 20;

pub(super) trait Buffer: Default {
    const ITEM_BYTES: usize;

    fn len(&self) -> usize;
    fn capacity(&self) -> usize;
    fn reserve_exact(&mut self, more: usize);
    fn clear(&mut self);

    fn bytes(&self) -> usize {
        self.capacity() * Self::ITEM_BYTES
    }
}

impl<T> Buffer for Vec<T> {
    const ITEM_BYTES: usize = size_of::<T>();

    fn len(&self) -> usize {
        self.len()
    }

    fn capacity(&self) -> usize {
        self.capacity()
    }

    fn reserve_exact(&mut self, more: usize) {
        self.reserve_exact(more);
    }

    fn clear(&mut self) {
        self.clear();
    }
}

impl Buffer for String {
    const ITEM_BYTES: usize = 1;

    fn len(&self) -> usize {
        self.len()
    }

    fn capacity(&self) -> usize {
        self.capacity()
    }

    fn reserve_exact(&mut self, more: usize) {
        self.reserve_exact(more);
    }

    fn clear(&mut self) {
        self.clear();
    }
}

#[derive(Default)]
pub(super) struct Spares<B> {
    buffers: Vec<B>,
    pub(super) bytes: usize,
}

impl<B: Buffer> Spares<B> {
    #[inline]
    pub(super) fn take(&mut self, budget: &mut Budget) -> B {
        let buffer = self.buffers.pop().unwrap_or_default();
        self.bytes -= buffer.bytes();
        budget.held += buffer.bytes() as u64;
        buffer
    }

    #[inline]
    pub(super) fn give_back(&mut self, mut buffer: B, budget: &mut Budget) {
        budget.held -= buffer.bytes() as u64;
        if buffer.capacity() > 0 && self.bytes + buffer.bytes() <= SPARE_BYTES {
            buffer.clear();
            self.bytes += buffer.bytes();
            self.buffers.push(buffer);
        }
    }
}

impl Budget {
    /// Makes room for `more` items. A buffer must grow in no other way.
    #[inline]
    pub(super) fn reserve(&mut self, buffer: &mut impl Buffer, more: usize) -> Outcome<()> {
        if buffer.capacity() - buffer.len() < more { self.grow(buffer, more) } else { Ok(()) }
    }

    #[cold]
    fn grow<B: Buffer>(&mut self, buffer: &mut B, more: usize) -> Outcome<()> {
        let capacity = (buffer.len() + more).max(2 * buffer.len()).max(16);
        let bytes = capacity * B::ITEM_BYTES - buffer.bytes();
        self.hold(bytes)?;
        // Fresh pages take time too.
        self.spend(bytes / 8)?;
        buffer.reserve_exact(capacity - buffer.len());
        Ok(())
    }

    #[inline]
    pub(super) fn push<T>(&mut self, list: &mut Vec<T>, item: T) -> Outcome<()> {
        self.reserve(list, 1)?;
        list.push(item);
        Ok(())
    }

    pub(super) fn extend(&mut self, list: &mut Vec<Node>, nodes: &[Node]) -> Outcome<()> {
        self.spend(nodes.len() / 2)?;
        self.reserve(list, nodes.len())?;
        list.extend_from_slice(nodes);
        Ok(())
    }

    pub(super) fn append(&mut self, string: &mut String, text: &str) -> Outcome<()> {
        self.spend(1 + text.len() / 8)?;
        self.reserve(string, text.len())?;
        string.push_str(text);
        Ok(())
    }
}

impl Run<'_, '_> {
    pub(super) fn new_list(&mut self) -> Vec<Node> {
        self.memory.lists.take(self.budget)
    }

    pub(super) fn release_list(&mut self, list: Vec<Node>) {
        self.memory.lists.give_back(list, self.budget);
    }

    pub(super) fn new_string(&mut self) -> String {
        self.memory.strings.take(self.budget)
    }

    pub(super) fn copy_of(&mut self, text: &str) -> Outcome<String> {
        let mut copy = self.new_string();
        self.budget.append(&mut copy, text)?;
        Ok(copy)
    }

    #[inline]
    pub(super) fn release_text(&mut self, text: Cow<str>) {
        if let Cow::Owned(string) = text {
            self.memory.strings.give_back(string, self.budget);
        }
    }
}
