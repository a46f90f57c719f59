//! Writes results one after another into one string, within their limits.

use std::ops::Range;

use foldhash::HashMap;

use super::location::Locator;
use super::{Entry, ItemKind, Located, ResultError, json};
use crate::costs::Cost;
use crate::document::{Document, Leaf, LeafKind, NodeIndex};
use crate::expression::eval::OverBudget;
use crate::expression::number;
use crate::{Namespaces, Options};

/// What a result or a location counts for beyond its text, so that the limits bound their number too.
const ITEM_BYTES: usize = 16;

type Written = Result<(), ResultError>;

/// The value of a record's field.
pub(crate) enum Scalar<'a> {
    Null,
    Boolean(bool),
    Number(f64),
    /// Its digits.
    Decimal(&'a str),
    Text(&'a str),
}

/// The results of one message.
pub(crate) struct Output<'a, 'd> {
    text: &'a mut String,
    entries: &'a mut Vec<Entry>,
    locations: &'a mut Vec<Located>,
    /// Only if locations are asked for.
    locator: Option<Box<Locator<'a, 'd>>>,
    /// Those of the subscription in hand.
    prefixes: Option<&'a Namespaces>,
    options: &'a Options,
    /// Where the result in hand starts.
    start: usize,
    /// The size that the subscription in hand may bring them to, and what it is to go past that.
    limit: (usize, ResultError),
    /// The size of each owner's results, where the total limit is for each owner apart.
    by_owner: HashMap<u64, usize>,
}

impl<'a, 'd> Output<'a, 'd> {
    pub(super) fn new(
        text: &'a mut String,
        entries: &'a mut Vec<Entry>,
        locations: &'a mut Vec<Located>,
        locator: Option<Box<Locator<'a, 'd>>>,
        options: &'a Options,
    ) -> Self {
        let limit = (0, ResultError::OverBudget);
        Self {
            text,
            entries,
            locations,
            locator,
            prefixes: None,
            options,
            start: 0,
            limit,
            by_owner: HashMap::default(),
        }
    }

    /// Has `write` add the results of one subscription, which has these prefixes, and takes them back if it fails.
    /// With an `owner`, only that owner's results count toward the total limit.
    pub(super) fn list(
        &mut self,
        prefixes: &'a Namespaces,
        owner: Option<u64>,
        write: impl FnOnce(&mut Self) -> Written,
    ) -> Result<Range<usize>, ResultError> {
        self.prefixes = Some(prefixes);
        let Options { max_result_bytes: own, max_total_result_bytes: total, .. } = *self.options;
        let before = self.size();
        let counted = owner.map_or(before, |owner| self.by_owner.get(&owner).copied().unwrap_or(0));
        self.limit = match total.saturating_sub(counted) {
            room if own <= room => (before.saturating_add(own), ResultError::TooLarge(own)),
            room => (before.saturating_add(room), ResultError::TotalTooLarge(total)),
        };
        let (start, first, located) = (self.start, self.entries.len(), self.locations.len());
        write(self).inspect_err(|_| {
            self.start = start;
            self.text.truncate(start);
            self.entries.truncate(first);
            self.locations.truncate(located);
        })?;
        if let Some(owner) = owner {
            self.by_owner.insert(owner, counted + self.size() - before);
        }
        Ok(first..self.entries.len())
    }

    fn size(&self) -> usize {
        self.text.len() + ITEM_BYTES * (self.entries.len() + self.locations.len())
    }

    fn check_room(&self, more: usize) -> Written {
        if self.size() + ITEM_BYTES + more <= self.limit.0 { Ok(()) } else { Err(self.limit.1) }
    }

    /// Ends the result in hand with `parts`.
    fn close(&mut self, kind: ItemKind, parts: &[&str]) -> Written {
        self.check_room(parts.iter().map(|part| part.len()).sum())?;
        self.text.extend(parts.iter().copied());
        self.entries.push(Entry { kind, text: self.start..self.text.len() });
        self.start = self.text.len();
        Ok(())
    }

    #[inline]
    pub(crate) fn wants_locations(&self) -> bool {
        self.locator.is_some()
    }

    /// Gives the last result the location of a node of `home`, if that has one.
    pub(crate) fn locate(&mut self, home: &Document, node: NodeIndex) -> Written {
        let room = self.limit.0.saturating_sub(self.size() + ITEM_BYTES);
        let (Some(locator), Some(prefixes)) = (&mut self.locator, self.prefixes) else { return Ok(()) };
        let Some((line, column)) = locator.line_and_column(home, node) else { return Ok(()) };
        self.text.push_str(locator.path(node, prefixes, room).ok_or(self.limit.1)?);
        self.locations.push(Located { entry: self.entries.len() - 1, line, column, path: self.start..self.text.len() });
        self.start = self.text.len();
        Ok(())
    }

    pub(crate) fn text(&mut self, text: &str) -> Written {
        self.close(ItemKind::Text, &[text])
    }

    pub(crate) fn number(&mut self, value: f64) -> Written {
        _ = number::write(value, self.text);
        self.close(ItemKind::Number, &[])
    }

    pub(crate) fn decimal(&mut self, digits: &str) -> Written {
        self.close(ItemKind::Number, &[digits])
    }

    pub(crate) fn cost(&mut self, cost: Cost) -> Written {
        _ = number::write(cost.number(), self.text);
        self.close(ItemKind::Cost, &[])
    }

    pub(crate) fn leaf(&mut self, &Leaf { kind, target, value, .. }: &Leaf) -> Written {
        match kind {
            LeafKind::Text => self.text(value),
            LeafKind::Comment => self.close(ItemKind::Xml, &["<!--", value, "-->"]),
            LeafKind::Instruction if value.is_empty() => self.close(ItemKind::Xml, &["<?", target, "?>"]),
            LeafKind::Instruction => self.close(ItemKind::Xml, &["<?", target, " ", value, "?>"]),
        }
    }

    /// Copies an element, or the document node, from the message. `spend` hears of work that leaves no text.
    pub(crate) fn element(
        &mut self,
        document: &Document,
        element: u32,
        spend: impl FnOnce(usize) -> Result<(), OverBudget>,
    ) -> Written {
        let tape = document.tape();
        if tape.is_json() {
            return self.close(ItemKind::Json, &[document.json(element)]);
        }
        let element = element.max(1);
        let markup = document.markup(element);
        let (name, rest) =
            markup.split_at("<".len() + tape.names().qualified(tape.elements()[element as usize].name).len());
        self.check_room(markup.len())?;
        self.text.push_str(name);
        if tape.declares_namespaces() {
            spend(document.declarations_around(element))?;
            for (prefix, uri) in document.inherited_namespaces(element) {
                self.check_room(prefix.len() + uri.len())?;
                self.text.extend([if prefix.is_empty() { " xmlns" } else { " xmlns:" }, prefix, "=\""]);
                push_attribute_value(self.text, uri);
                self.text.push('"');
            }
        }
        self.close(ItemKind::Xml, &[rest])
    }

    pub(crate) fn open_record(&mut self) {
        self.text.push('{');
    }

    pub(crate) fn field(&mut self, key: &str, value: Scalar) -> Written {
        self.check_room(key.len() + if let Scalar::Text(text) = value { text.len() } else { 0 })?;
        if self.text.len() > self.start + "{".len() {
            self.text.push(',');
        }
        json::push_string(self.text, key);
        self.text.push(':');
        match value {
            Scalar::Null => self.text.push_str("null"),
            Scalar::Boolean(value) => self.text.push_str(if value { "true" } else { "false" }),
            Scalar::Number(value) => json::push_number(self.text, value),
            Scalar::Decimal(digits) => self.text.push_str(digits),
            Scalar::Text(text) => json::push_string(self.text, text),
        }
        Ok(())
    }

    pub(crate) fn close_record(&mut self) -> Written {
        self.close(ItemKind::Record, &["}"])
    }
}

/// A reader would turn a plain tab or line end into a space.
fn push_attribute_value(out: &mut String, mut text: &str) {
    while let Some(at) = text.bytes().position(|byte| matches!(byte, b'&' | b'<' | b'"' | b'\t' | b'\n' | b'\r')) {
        out.extend([&text[..at], "&#", itoa::Buffer::new().format(text.as_bytes()[at]), ";"]);
        text = &text[at + 1..];
    }
    out.push_str(text);
}
