//! The names that a subscriptions file gives to its lines.

use crate::Namespaces;
use crate::support::strings::Strings;

/// The labels of a subscriptions file, by id. Several ids may have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    /// The lines that have a label, ascending, and their labels.
    lines: Vec<u32>,
    labels: Strings,
    /// What is added to a line's number to make its id.
    pub(crate) base: u32,
    pub(super) namespaces: Namespaces,
}

impl Labels {
    /// Labels one more id.
    ///
    /// # Panics
    /// If it is not above all that have a label.
    pub fn push(&mut self, id: u32, label: &str) {
        let line = id.wrapping_sub(self.base);
        assert!(self.lines.last().is_none_or(|&last| last < line), "labels go by ascending id");
        self.lines.push(line);
        self.labels.push(label);
    }

    /// The label of a subscription, if it has one.
    #[inline]
    pub fn get(&self, id: u32) -> Option<&str> {
        self.lines.binary_search(&id.wrapping_sub(self.base)).ok().map(|number| self.labels.get(number as u32))
    }

    /// The id of the subscription on a line. That is the line's number, unless the engine had one of those in use.
    pub fn id_of_line(&self, line: u32) -> u32 {
        self.base.wrapping_add(line)
    }

    /// The ids that have a label, ascending, each with it.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &str)> {
        self.lines.iter().zip(0..).map(|(&line, number)| (self.id_of_line(line), self.labels.get(number)))
    }

    /// The prefixes in force at the end of the file, for a path that is given beside it.
    pub fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }

    /// Whether no subscription has a label.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}
