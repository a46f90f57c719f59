//! The internal DTD subset. A document that has one is rewritten into plain XML, off the hot path.
//!
//! The same reader takes a DTD file, for what it says of valid messages.

mod declarations;
mod entities;
mod file;
pub(crate) mod grammar;
mod rewrite;

use hashbrown::HashMap;

pub(super) use rewrite::Rewritten;

use entities::Entities;

/// What a DTD says that changes a document's content.
struct Dtd {
    entities: Entities,
    /// By the qualified name of their element.
    attributes: HashMap<String, AttributeList>,
}

#[derive(Default)]
struct AttributeList {
    kinds: HashMap<String, AttributeKind>,
    /// Pairs of a name and its normalised value.
    defaults: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum AttributeKind {
    Text,
    Id,
    /// Any other type: its spaces are collapsed, as an ID's are.
    Tokens,
}

impl AttributeKind {
    fn normalise(self, value: String) -> String {
        match self {
            Self::Text => value,
            Self::Id | Self::Tokens => value.split(' ').filter(|token| !token.is_empty()).collect::<Vec<_>>().join(" "),
        }
    }
}
