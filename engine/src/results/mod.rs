//! What matched: for each subscription its nodes, its records, its value or its cost.

mod cache;
mod collector;
mod json;
mod location;
mod map;
mod output;
mod path;
mod ranks;
mod spelling;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use crate::Matches;
use crate::expression::eval::OverBudget;
pub(crate) use collector::{Collector, Selection};
pub(crate) use location::Sent;
pub use location::{Location, Origin};
pub(crate) use output::{Output, Scalar};
pub(crate) use spelling::Spelling;

#[derive(Default)]
struct Found {
    /// Both ascending.
    ids: Vec<u32>,
    undecided: Vec<u32>,
    /// For each of `ids`, the number of its list.
    numbers: Vec<u32>,
    /// Ranges of `entries`.
    lists: Vec<Result<Range<usize>, ResultError>>,
    entries: Vec<Entry>,
    /// Ascending by their entries, and empty unless they were asked for.
    locations: Vec<Located>,
    text: String,
}

struct Entry {
    kind: ItemKind,
    text: Range<usize>,
}

/// The location of one of the entries.
struct Located {
    entry: usize,
    line: usize,
    column: usize,
    path: Range<usize>,
}

/// The results of one message, from [`Matcher::results`](crate::Matcher::results).
#[derive(Clone, Copy)]
pub struct Results<'a>(&'a Found);

impl<'a> Results<'a> {
    /// The ids that match and those that are undecided, both ascending. The undecided have no results.
    pub fn matches(&self) -> Matches<'a> {
        Matches::new(&self.0.ids, &self.0.undecided)
    }

    /// Each id that matches, ascending, with its results or the reason that it has none.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u32, Result<Items<'a>, ResultError>)> + use<'a> {
        let this = *self;
        self.0.ids.iter().zip(&self.0.numbers).map(move |(&id, &number)| (id, this.list(number)))
    }

    /// Those of one subscription, if it matches.
    pub fn get(&self, id: u32) -> Option<Result<Items<'a>, ResultError>> {
        self.0.ids.binary_search(&id).ok().map(|index| self.list(self.0.numbers[index]))
    }

    /// Whether nothing is undecided, and every match has its results.
    pub fn is_complete(&self) -> bool {
        self.0.undecided.is_empty() && self.0.lists.iter().all(Result::is_ok)
    }

    fn list(&self, number: u32) -> Result<Items<'a>, ResultError> {
        let (group, found) = (number as usize, self.0);
        found.lists[group].clone().map(|range| Items {
            group,
            first: range.start,
            entries: &found.entries[range],
            found,
        })
    }
}

impl fmt::Debug for Results<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}

/// The results of one subscription, in document order.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    group: usize,
    /// The place of `entries` among all.
    first: usize,
    entries: &'a [Entry],
    found: &'a Found,
}

impl<'a> Items<'a> {
    /// Each of them.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Item<'a>> + use<'a> {
        let text = &*self.found.text;
        self.entries.iter().map(move |entry| Item { kind: entry.kind, text: &text[entry.text.clone()] })
    }

    /// The location of each, if they come from [`Matcher::locate`](crate::Matcher::locate). A record has that of its
    /// node.
    ///
    /// A value, a cost and a property have none. Nor has a node within `parse-json()` or `parse-xml()`, or one before
    /// the message's [`Origin`].
    pub fn locations(&self) -> impl ExactSizeIterator<Item = Option<Location<'a>>> + use<'a> {
        let Found { locations, text, .. } = self.found;
        let mut own = locations[locations.partition_point(|located| located.entry < self.first)..].iter().peekable();
        (self.first..self.first + self.entries.len()).map(move |entry| {
            let &Located { line, column, ref path, .. } = own.next_if(|located| located.entry == entry)?;
            Some(Location { line, column, path: &text[path.clone()] })
        })
    }

    /// Duplicates of a subscription have the same number here, so that their results need be converted only once.
    /// It holds for one message, and is less than its number of matches.
    pub fn group(&self) -> usize {
        self.group
    }

    /// Appends them as a JSON array, on one line. Nodes and texts are strings, and a cost is `{"cost":1}`.
    pub fn write_json(&self, out: &mut String) {
        out.push('[');
        for (index, Item { kind, text }) in self.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            match kind {
                ItemKind::Xml | ItemKind::Json | ItemKind::Text => json::push_string(out, text),
                ItemKind::Number if text.ends_with("Infinity") => out.push_str("null"),
                ItemKind::Record | ItemKind::Number => out.push_str(text),
                ItemKind::Cost => out.extend([r#"{"cost":"#, text, "}"]),
            }
        }
        out.push(']');
    }

    /// Appends their [locations](Self::locations) as a JSON array of `{"line":1,"column":4,"path":"/a/b"}` and `null`.
    pub fn write_locations_json(&self, out: &mut String) {
        out.push('[');
        for (index, location) in self.locations().enumerate() {
            if index > 0 {
                out.push(',');
            }
            let Some(Location { line, column, path }) = location else {
                out.push_str("null");
                continue;
            };
            out.extend([r#"{"line":"#, itoa::Buffer::new().format(line)]);
            out.extend([r#","column":"#, itoa::Buffer::new().format(column), r#","path":"#]);
            json::push_string(out, path);
            out.push('}');
        }
        out.push(']');
    }
}

impl fmt::Debug for Items<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// One result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item<'a> {
    /// How to read the text.
    pub kind: ItemKind,
    /// It stands alone, whatever the message's encoding, namespaces and DTD.
    pub text: &'a str,
}

/// What an [`Item`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// An element with the namespaces in scope declared, a comment or a processing instruction.
    /// The document node gives its root element.
    Xml,
    /// A value of a JSON message, as the message writes it.
    Json,
    /// The plain value of an attribute, a text node, a namespace, a property or an expression that gives a string.
    Text,
    /// The JSON object that `! map{...}` makes of one node.
    Record,
    /// The value of an expression that gives a number, as `string()` writes it. `str::parse` reads it.
    Number,
    /// What the cheapest edits of `approximately()` cost, written as a number is.
    Cost,
}

/// Why a subscription that matches has no results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResultError {
    /// Finding them all takes more than the work budget.
    #[error("the results take more than the work budget (work_budget)")]
    OverBudget,
    /// They are past [`max_result_bytes`](crate::Options::max_result_bytes), which this gives.
    #[error("the results are longer than the limit of {0} bytes (max_result_bytes)")]
    TooLarge(usize),
    /// With those that count before them, they are past [`max_total_result_bytes`](crate::Options::max_total_result_bytes).
    #[error("the message's results together are longer than the limit of {0} bytes (max_total_result_bytes)")]
    TotalTooLarge(usize),
}

impl From<OverBudget> for ResultError {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}
