//! The prefixes that a subscriber has bound.

use super::SubscriptionError;
use super::cursor::Cursor;
use super::error::shown;
use crate::document::XML_NAMESPACE;
use crate::support::characters::is_name_character;

const MANY: usize = 128;

/// Prefixes with their URIs, and the default element namespace, whose prefix is empty.
/// `xml` is always bound.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Namespaces {
    /// Sorted by prefix.
    bindings: Vec<(Box<str>, Box<str>)>,
}

impl Namespaces {
    /// No bindings, and no default element namespace.
    pub fn new() -> Self {
        Self::default()
    }

    /// Binds `prefix` to `uri`, in place of any earlier binding. The empty prefix sets the default
    /// element namespace, or clears it if `uri` is empty too.
    ///
    /// # Errors
    /// If the prefix is not a name without a colon, is reserved, or is given an empty URI.
    pub fn bind(&mut self, prefix: &str, uri: &str) -> Result<(), SubscriptionError> {
        let refuse = |why: &str| Err(SubscriptionError::new(format!("cannot bind `{}`: {why}", shown(prefix))));
        match prefix {
            "" => {}
            "xml" if uri == XML_NAMESPACE => return Ok(()),
            "xml" => return refuse(&format!("it always stands for {XML_NAMESPACE}")),
            "xmlns" => return refuse("it is reserved; the empty prefix sets the default namespace"),
            _ if Cursor::new(prefix).name() != prefix => {
                return refuse("a prefix is an XML name without a colon, such as `cap`");
            }
            _ if uri.is_empty() => return refuse("the URI is empty; for no namespace, write names without a prefix"),
            _ => {}
        }
        match (self.position(prefix), uri) {
            (Ok(index), "") => drop(self.bindings.remove(index)),
            (Ok(index), _) => self.bindings[index].1 = uri.into(),
            (Err(_), "") => {}
            (Err(index), _) => self.bindings.insert(index, (prefix.into(), uri.into())),
        }
        Ok(())
    }

    /// The URI of `prefix`, or for the empty prefix the default element namespace.
    pub fn get(&self, prefix: &str) -> Option<&str> {
        self.numbered(prefix).map(|(_, uri)| uri)
    }

    /// The prefixes that [`bind`](Self::bind) has bound, with their URIs, in order. `xml` is left out.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.bindings.iter().map(|(prefix, uri)| (&**prefix, &**uri))
    }

    /// Whether it is better to keep a subscription with just the prefixes that it [may use](Self::used_by). Each set
    /// is kept whole, so binding ever more between adds would take quadratic room.
    pub(crate) fn are_many(&self) -> bool {
        self.bindings.len() > MANY
    }

    /// The default namespace, and each prefix that stands before a colon in `xpath`.
    pub(crate) fn used_by(&self, xpath: &str) -> Self {
        let mut used = Vec::from_iter(self.position(""));
        for before in xpath.split(':').rev().skip(1) {
            // A name may follow a number without a gap, as in `1e5-p:a`.
            let starts = before.char_indices().rev().take_while(|&(_, character)| is_name_character(character));
            used.extend(starts.filter_map(|(start, _)| self.position(&before[start..]).ok()));
        }
        used.sort_unstable();
        used.dedup();
        Self { bindings: used.into_iter().map(|index| self.bindings[index].clone()).collect() }
    }

    /// The URI of `prefix`, and a small number that no other prefix has.
    pub(super) fn numbered(&self, prefix: &str) -> Option<(usize, &str)> {
        // Every unprefixed name asks for the default namespace, which sorts first.
        let position = if prefix.is_empty() {
            self.bindings.first().filter(|first| first.0.is_empty()).map(|_| 0).ok_or(0)
        } else {
            self.position(prefix)
        };
        match position {
            Ok(index) => Some((index + 1, &self.bindings[index].1)),
            Err(_) => (prefix == "xml").then_some((0, XML_NAMESPACE)),
        }
    }

    fn position(&self, prefix: &str) -> Result<usize, usize> {
        // Prefixes are a few bytes long, so a loop beats a call to `memcmp`.
        self.bindings.binary_search_by(|(bound, _)| bound.bytes().cmp(prefix.bytes()))
    }
}
