//! A sequence of items, which keeps the text of its own strings.

use std::ops::Range;

use super::budget::Budget;
use super::node::Node;
use super::{Outcome, Run};
use crate::expression::{Atomic, LONGEST_ATOMIC, Typed};

#[derive(Clone, Copy)]
pub(super) enum Item {
    Node(Node),
    /// Its place in the text of its sequence.
    Text {
        start: usize,
        end: usize,
        is_untyped: bool,
    },
    Typed(Typed),
}

#[derive(Default)]
pub(super) struct Sequence {
    pub(super) items: Vec<Item>,
    pub(super) text: String,
    /// The hashes of the values with their places, sorted, once a comparison has filed them.
    pub(super) hashes: Vec<(u64, usize)>,
}

/// How long a sequence was.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) items: usize,
    text: usize,
}

impl Sequence {
    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.items) + self.text.len()
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { items: self.items.len(), text: self.text.len() }
    }

    pub(super) fn cut_to(&mut self, mark: Mark) {
        self.items.truncate(mark.items);
        self.text.truncate(mark.text);
    }
}

impl Budget {
    #[inline]
    pub(super) fn push_value(&mut self, out: &mut Sequence, value: Atomic) -> Outcome<()> {
        let item = match value.typed() {
            Some(typed) => Item::Typed(typed),
            None => {
                let start = out.text.len();
                self.append_value(&mut out.text, value)?;
                Item::Text { start, end: out.text.len(), is_untyped: matches!(value, Atomic::Untyped(_)) }
            }
        };
        self.push(&mut out.items, item)
    }

    /// Appends the string of a value.
    pub(super) fn append_value(&mut self, out: &mut String, value: Atomic) -> Outcome<()> {
        if let Some(text) = value.text() {
            return self.append(out, text);
        }
        self.reserve(out, LONGEST_ATOMIC)?;
        value.write(out);
        self.spend(48)
    }

    pub(super) fn copy_items(&mut self, out: &mut Sequence, from: &Sequence, places: Range<usize>) -> Outcome<()> {
        self.spend(places.len())?;
        from.items[places].iter().try_for_each(|&item| match item {
            Item::Text { start, end, is_untyped } => {
                self.push_value(out, text_value(&from.text[start..end], is_untyped))
            }
            item => self.push(&mut out.items, item),
        })
    }
}

fn text_value(text: &str, is_untyped: bool) -> Atomic<'_> {
    if is_untyped { Atomic::Untyped(text) } else { Atomic::Text(text) }
}

impl<'d> Run<'_, 'd> {
    #[inline]
    pub(super) fn new_sequence(&mut self) -> Sequence {
        Sequence {
            items: self.memory.items.take(self.budget),
            text: self.memory.item_texts.take(self.budget),
            hashes: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn release_sequence(&mut self, Sequence { items, text, hashes }: Sequence) {
        self.memory.places.give_back(hashes, self.budget);
        self.memory.items.give_back(items, self.budget);
        self.memory.item_texts.give_back(text, self.budget);
    }

    /// The value of an item, which for a node is its text. It pays for reading that once.
    #[inline]
    pub(super) fn atomize<'s>(&mut self, sequence: &'s Sequence, place: usize) -> Outcome<Atomic<'s>>
    where
        'd: 's,
    {
        let value = match sequence.items[place] {
            Item::Node(node) => Atomic::Untyped(self.tree.value(node)),
            Item::Text { start, end, is_untyped } => text_value(&sequence.text[start..end], is_untyped),
            Item::Typed(typed) => typed,
        };
        self.budget.spend(4 + value.text().map_or(0, str::len) / 8)?;
        Ok(value)
    }
}
