//! The prefixes in force while a document is read, and the rules of Namespaces in XML.
//!
//! Each declaration makes a new scope of the one around it, so `<a xmlns="u" xmlns:p="v">` goes from scope 0 to 1 to 2.
//! The same declarations lead to the same scopes in later messages, which lets a scope key what was learnt in it.

use super::cursor::split_name;
use crate::document::{
    Binding, Interner, NameId, Names, PrefixId, ScopeId, UriId, XML_NAMESPACE, push_attribute_value,
};
use crate::parse::error::{Excerpt, ONLY_LATER, Scanned, fault};

const XMLNS_NAMESPACE: &str = "http://www.w3.org/2000/xmlns/";

#[derive(Default)]
pub(super) struct Namespaces {
    pub(super) scope: ScopeId,
    /// What each prefix is bound to, and by which element.
    bound: Vec<(UriId, u32)>,
    undo: Vec<Undo>,
    /// Attributes' local names tagged with their URI: two with the same number cannot share an element.
    identities: Interner,
    /// For each identity, the last tag that had it.
    last_seen: Vec<u64>,
    tags: u64,
}

struct Undo {
    element: u32,
    scope: ScopeId,
    prefix: PrefixId,
    bound: (UriId, u32),
}

pub(super) fn is_declaration(attribute: &str) -> bool {
    matches!(attribute.as_bytes().strip_prefix(b"xmlns"), Some([] | [b':', ..]))
}

impl Namespaces {
    pub(super) fn restart(&mut self) {
        if self.bound.is_empty() {
            self.bound.resize(2, (UriId::NONE, 0));
            self.bound[PrefixId::XML.0 as usize].0 = UriId::XML;
        }
        self.leave(0);
    }

    /// Applies a declaration: `written` is all of it, from `name` to the quote after `value`.
    pub(super) fn declare(
        &mut self,
        names: &mut Names,
        element: u32,
        at: usize,
        [written, name, value]: [&str; 3],
    ) -> Scanned<()> {
        let scope = match names.find_scope(self.scope, written) {
            Some(scope) => scope,
            None => {
                let mut uri = String::new();
                push_attribute_value(&mut uri, value);
                names.add_scope(self.scope, written, declared_prefix(at, name, &uri)?, &uri)
            }
        };
        let Binding { prefix, uri } = names.binding(scope);
        if self.bound.len() <= prefix.0 as usize {
            self.bound.resize(prefix.0 as usize + 1, (UriId::NONE, 0));
        }
        let bound = std::mem::replace(&mut self.bound[prefix.0 as usize], (uri, element));
        self.undo.push(Undo { element, scope: self.scope, prefix, bound });
        self.scope = scope;
        if bound.1 == element { repeated(at, name) } else { Ok(()) }
    }

    /// Ends the declarations of `element` and of all within it.
    #[inline]
    pub(super) fn leave(&mut self, element: u32) {
        while let Some(undo) = self.undo.pop_if(|undo| undo.element >= element) {
            self.bound[undo.prefix.0 as usize] = undo.bound;
            self.scope = undo.scope;
        }
    }

    /// Starts a tag, whose attributes follow.
    pub(super) fn element_name(&mut self, names: &mut Names, at: usize, name: &str) -> Scanned<NameId> {
        self.tags += 1;
        let uri = match split_name(at, name)? {
            ("", _) => self.bound[PrefixId::DEFAULT.0 as usize].0,
            (prefix, _) => self.resolve(names, at, prefix)?,
        };
        Ok(names.intern(uri, name))
    }

    /// Also returns a number that only attributes of the same namespace and local name share.
    pub(super) fn attribute_name(&mut self, names: &mut Names, at: usize, name: &str) -> Scanned<(NameId, u32)> {
        let (prefix, local) = split_name(at, name)?;
        let uri = if prefix.is_empty() { UriId::NONE } else { self.resolve(names, at, prefix)? };
        // The name is interned even if it is repeated, so that its bytes stand for the identity's in the budget.
        let (id, identity) = (names.intern(uri, name), self.identities.intern(uri.0, local));
        self.last_seen.resize(self.identities.len(), 0);
        if std::mem::replace(&mut self.last_seen[identity as usize], self.tags) == self.tags {
            return repeated(at, name);
        }
        Ok((id, identity))
    }

    fn resolve(&self, names: &Names, at: usize, prefix: &str) -> Scanned<UriId> {
        match names.find_prefix(prefix).and_then(|prefix| self.bound.get(prefix.0 as usize)) {
            Some(&(uri, _)) if uri != UriId::NONE => Ok(uri),
            _ => fault(at, format!("the prefix {} is not declared", Excerpt(prefix))),
        }
    }
}

#[cold]
fn repeated<T>(at: usize, name: &str) -> Scanned<T> {
    fault(at, format!("the attribute {} is repeated", Excerpt(name)))
}

fn declared_prefix<'a>(at: usize, name: &'a str, uri: &str) -> Scanned<&'a str> {
    let prefix = if name == "xmlns" { "" } else { split_name(at, name)?.1 };
    if prefix == "xmlns" || uri == XMLNS_NAMESPACE {
        fault(at, "the prefix xmlns and its namespace cannot be declared")
    } else if (prefix == "xml") != (uri == XML_NAMESPACE) {
        fault(at, format!("the prefix xml and the namespace {XML_NAMESPACE} belong only to each other"))
    } else if uri.is_empty() && !prefix.is_empty() {
        fault(at, format!("the prefix {} cannot be bound to an empty namespace; {ONLY_LATER}", Excerpt(prefix)))
    } else {
        Ok(prefix)
    }
}
