//! Subscriptions as they were given, from which any index can be built again.

use std::sync::{Arc, OnceLock};

use super::details::{Columns, Details};
use super::slots::Slots;
use crate::expression::Namespaces;
use crate::support::fork;
use crate::support::grouping::Groups;
use crate::support::memory::bytes;
use crate::support::paged_bits::PagedBits;
use crate::support::strings::Strings;

/// An expression, with the prefixes that it was added under.
pub(crate) type Source<'a> = (&'a str, &'a Arc<Namespaces>);

/// Distinct expressions, known by their numbers.
#[derive(Default)]
pub(super) struct Texts {
    strings: Strings,
    /// For each text, the number of its prefixes.
    bindings: Vec<u32>,
    pub(super) namespaces: Vec<Arc<Namespaces>>,
}

impl Texts {
    pub(super) fn len(&self) -> usize {
        self.strings.len()
    }

    /// Appends a text, and returns its number.
    pub(super) fn push(&mut self, text: &str, bindings: u32) -> u32 {
        self.bindings.push(bindings);
        self.strings.push(text)
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.strings.shrink_to_fit();
        self.bindings.shrink_to_fit();
    }

    pub(super) fn get(&self, number: u32) -> (&str, u32) {
        (self.strings.get(number), self.bindings[number as usize])
    }

    pub(super) fn source(&self, number: u32) -> Source<'_> {
        let (text, bindings) = self.get(number);
        (text, &self.namespaces[bindings as usize])
    }

    pub(super) fn memory(&self) -> usize {
        self.strings.memory() + bytes(&self.bindings)
    }
}

pub(super) struct Sources {
    pub(super) texts: Texts,
    /// Grouped by the number of their text.
    pub(super) ids: Groups<u32>,
    pub(super) slots: Slots,
    pub(super) columns: Columns,
    /// The number of each slot's text. It is seldom needed, so it is worked out on demand.
    pub(super) text_numbers: OnceLock<Vec<u32>>,
}

impl Sources {
    pub(super) fn text_number(&self, slot: usize) -> u32 {
        let by_slot = || {
            let mut numbers = vec![0; self.slots.len()];
            for text in 0..self.texts.len() {
                self.ids.get(text).iter().for_each(|&id| numbers[self.slots.of(id)] = text as u32);
            }
            numbers
        };
        fork::once(&self.text_numbers, by_slot)[slot]
    }

    /// A bit for each slot that is not vacant.
    pub(super) fn all_bits(&self) -> PagedBits {
        PagedBits::new(self.slots.len(), self.ids.all().iter().map(|&id| self.slots.of(id)))
    }

    /// Each expression that is left, with its subscriptions that are.
    pub(super) fn list<'a>(
        &'a self,
        live: &'a PagedBits,
    ) -> impl Iterator<Item = (Source<'a>, impl Iterator<Item = (u32, Details<'a>)>)> {
        (0..self.texts.len()).filter_map(move |text| {
            let slots = self.ids.get(text).iter().map(|&id| (id, self.slots.of(id)));
            let mut left = slots.filter(|&(_, slot)| live.has(slot)).peekable();
            left.peek()?;
            Some((self.texts.source(text as u32), left.map(|(id, slot)| (id, self.columns.get(slot)))))
        })
    }

    pub(super) fn memory(&self) -> usize {
        self.texts.memory() + self.ids.memory() + self.slots.memory() + self.slots.len() / 8 + self.columns.memory()
    }
}
