//! The prefixes in force while a document is read, and the rules of Namespaces in XML.
//!
//! Each declaration makes a new scope of the one around it, so `<a xmlns="u" xmlns:p="v">` goes from scope 0 to 1 to 2.
//! The same declarations lead to the same scopes in later messages, which lets a scope key what was learnt in it.

use super::cursor::{Cursor, split_name};
use crate::document::{
    Binding, Interner, NameId, Names, PrefixId, ScopeId, UriId, XML_NAMESPACE, push_attribute_value,
};
use crate::parse::error::{Excerpt, Scanned, fault};
use crate::support::words::word_at;

const XMLNS_NAMESPACE: &str = "http://www.w3.org/2000/xmlns/";
const RECENT_BITS: u32 = 11;

#[derive(Default)]
pub(super) struct Namespaces {
    pub(super) scope: ScopeId,
    /// What each prefix is bound to, and by which element.
    bound: Vec<(UriId, u32)>,
    undo: Vec<Undo>,
    /// For each scope, the one that was last made of it, or the outermost.
    successors: Vec<ScopeId>,
    /// Attributes' local names tagged with their URI: two with the same number cannot share an element.
    identities: Interner,
    /// For each identity, the last tag that had it.
    last_seen: Vec<u64>,
    tags: u64,
    /// Names of elements and of attributes, by a cheap hash. A collision only costs the full look-up.
    recent: Vec<[Recent; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Recent {
    scope: ScopeId,
    name: NameId,
    identity: u32,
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
            self.recent.resize(1 << RECENT_BITS, Default::default());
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
        let outer = self.scope.0 as usize;
        if self.successors.len() <= outer {
            self.successors.resize(outer + 1, ScopeId::default());
        }
        self.successors[outer] = scope;
        if self.enter(names, element, scope) { Ok(()) } else { repeated(at, name) }
    }

    /// Reads and applies the next part of a tag, if it is the very declaration that came next in this scope last time.
    #[inline]
    pub(super) fn declare_as_before(&mut self, names: &Names, element: u32, cursor: &mut Cursor) -> Scanned<bool> {
        let mut ahead = *cursor;
        if !(ahead.skip_space() && ahead.rest().starts_with(b"xmlns")) {
            return Ok(false);
        }
        let (mut name, scope) = (ahead, self.successors.get(self.scope.0 as usize).copied().unwrap_or_default());
        if scope == ScopeId::default() || !ahead.eat(names.declaration(scope)) {
            return Ok(false);
        }
        *cursor = ahead;
        if self.enter(names, element, scope) { Ok(true) } else { repeated(name.at, name.name_token()) }
    }

    /// False if `element` has bound the scope's prefix already.
    #[inline]
    fn enter(&mut self, names: &Names, element: u32, scope: ScopeId) -> bool {
        let Binding { prefix, uri } = names.binding(scope);
        if self.bound.len() <= prefix.0 as usize {
            self.bound.resize(prefix.0 as usize + 1, (UriId::NONE, 0));
        }
        let bound = std::mem::replace(&mut self.bound[prefix.0 as usize], (uri, element));
        self.undo.push(Undo { element, scope: self.scope, prefix, bound });
        self.scope = scope;
        bound.1 != element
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
        let (slot, scope) = (self.slot(name), self.scope);
        if self.recent[slot][0].scope != scope || !names.is_spelt(self.recent[slot][0].name, name) {
            let uri = match split_name(at, name)? {
                ("", _) => self.bound[PrefixId::DEFAULT.0 as usize].0,
                (prefix, _) => self.resolve(names, at, prefix)?,
            };
            self.recent[slot][0] = Recent { scope, name: names.intern(uri, name), identity: 0 };
        }
        Ok(self.recent[slot][0].name)
    }

    /// Also returns a number that only attributes of the same namespace and local name share.
    pub(super) fn attribute_name(&mut self, names: &mut Names, at: usize, name: &str) -> Scanned<(NameId, u32)> {
        let (slot, scope) = (self.slot(name), self.scope);
        if self.recent[slot][1].scope != scope || !names.is_spelt(self.recent[slot][1].name, name) {
            let (prefix, local) = split_name(at, name)?;
            let uri = if prefix.is_empty() { UriId::NONE } else { self.resolve(names, at, prefix)? };
            let identity = self.identities.intern(uri.0, local);
            self.last_seen.resize(self.identities.len(), 0);
            self.recent[slot][1] = Recent { scope, name: names.intern(uri, name), identity };
        }
        let Recent { name: id, identity, .. } = self.recent[slot][1];
        if std::mem::replace(&mut self.last_seen[identity as usize], self.tags) == self.tags {
            return repeated(at, name);
        }
        Ok((id, identity))
    }

    #[inline(always)]
    fn slot(&self, name: &str) -> usize {
        let ending = word_at(name.as_bytes(), name.len().saturating_sub(8));
        let key = ending ^ u64::from(self.scope.0) << 8 ^ name.len() as u64;
        (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - RECENT_BITS)) as usize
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
        fault(at, format!("the prefix {} cannot be bound to an empty namespace", Excerpt(prefix)))
    } else {
        Ok(prefix)
    }
}
