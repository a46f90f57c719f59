//! Writes the name of an element or an attribute as a subscription would have to.

use crate::Namespaces;
use crate::document::XML_NAMESPACE;
use crate::support::characters::{is_name_character, is_name_start};

/// How a name is written under some prefixes.
pub(crate) enum Spelling<'a> {
    /// It is a JSON key that is no XML name, and so goes in quotes after `?`.
    Key,
    Local,
    Prefixed(&'a str),
    /// No prefix is bound to its namespace, or it is in none although there is a default.
    Unbound,
}

impl<'a> Spelling<'a> {
    /// There are no `prefixes` if namespaces are ignored.
    pub(crate) fn of(uri: &str, local: &str, is_attribute: bool, prefixes: Option<&'a Namespaces>) -> Self {
        if !(local.starts_with(is_name_start) && local.chars().all(is_name_character)) {
            return Self::Key;
        }
        let Some(prefixes) = prefixes else { return Self::Local };
        if uri == prefixes.get("").filter(|_| !is_attribute).unwrap_or("") {
            return Self::Local;
        }
        let mut bindings = prefixes.iter().chain([("xml", XML_NAMESPACE)]);
        let binding = bindings.find(|&(prefix, bound)| !prefix.is_empty() && bound == uri);
        binding.map_or(Self::Unbound, |(prefix, _)| Self::Prefixed(prefix))
    }
}
