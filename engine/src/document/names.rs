//! The names and namespace scopes that a scanner has met. They outlive a message, so that their ids can key caches.

use std::sync::atomic::{AtomicU64, Ordering};

use super::flat::Flattening;
use super::{Interner, JsonType, NameId};
use crate::support::words::{starts_with, word_at};

pub(crate) const XML_NAMESPACE: &str = "http://www.w3.org/XML/1998/namespace";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct UriId(pub(crate) u32);

impl UriId {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const XML: Self = Self(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PrefixId(pub(crate) u32);

impl PrefixId {
    /// The empty prefix, of the default namespace.
    pub(crate) const DEFAULT: Self = Self(0);
    pub(crate) const XML: Self = Self(1);
}

/// A chain of namespace declarations. Within one scope, one spelling is always one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ScopeId(pub(crate) u32);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub(crate) prefix: PrefixId,
    pub(crate) uri: UriId,
}

/// The tag of the document node's name and of the outermost scope.
const NO_TAG: u32 = u32::MAX;
/// The tag of a JSON name is this and its type, and `ITEM` if its element is an item of an array.
const JSON: u32 = 1 << 31;
const ITEM: u32 = 8;

/// Whether a name's tag is the number of a URI.
#[inline(always)]
fn is_uri(tag: u32) -> bool {
    (1..JSON).contains(&tag)
}

#[derive(Clone)]
pub(crate) struct Names {
    generation: u64,
    /// Qualified names, tagged with their URI or their JSON type.
    names: Interner,
    /// Links the name of an array and those of its items in a ring, so that its key is not hashed for each item.
    rings: Vec<NameId>,
    flattenings: Vec<Flattening>,
    /// The [key](Self::key_of) of each one's local name.
    keys: Vec<u64>,
    uris: Interner,
    prefixes: Interner,
    /// Declarations as they are written, tagged with the scope that they extend.
    scopes: Interner,
    /// The last binding of each scope, and how many it has.
    bindings: Vec<(Binding, u32)>,
}

impl Default for Names {
    fn default() -> Self {
        static GENERATIONS: AtomicU64 = AtomicU64::new(1);
        let mut names = Self {
            generation: GENERATIONS.fetch_add(1, Ordering::Relaxed),
            names: Interner::default(),
            rings: vec![NameId(0)],
            flattenings: vec![Flattening::Stays],
            keys: vec![0],
            uris: Interner::default(),
            prefixes: Interner::default(),
            scopes: Interner::default(),
            bindings: Vec::new(),
        };
        names.names.intern(NO_TAG, "");
        names.uris.intern(0, "");
        names.prefixes.intern(0, "");
        names.add_scope(ScopeId(NO_TAG), "", "xml", XML_NAMESPACE);
        names
    }
}

impl Names {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    /// Changes when ids are given out anew. It is never 0, and no two scanners share one.
    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.generation
    }

    pub(crate) fn uri(&self, id: NameId) -> &str {
        Some(self.names.tag(id.0)).filter(|&tag| is_uri(tag)).map_or("", |tag| self.uris.text(tag))
    }

    pub(crate) fn uri_id(&self, id: NameId) -> UriId {
        Some(self.names.tag(id.0)).filter(|&tag| is_uri(tag)).map_or(UriId::NONE, UriId)
    }

    pub(crate) fn local(&self, id: NameId) -> &str {
        let qualified = self.qualified(id);
        // A colon in a name without a namespace is part of a JSON key.
        match is_uri(self.names.tag(id.0)) {
            false => qualified,
            true => qualified.split_once(':').map_or(qualified, |(_, local)| local),
        }
    }

    /// The start and the length of a local name, which tell nearly all names apart with one comparison.
    #[inline(always)]
    pub(crate) fn key_of(local: &[u8]) -> u64 {
        word_at(local, 0) << 8 | local.len().min(255) as u64
    }

    /// Whether [`Self::local`] is this name, whose key is given.
    #[inline(always)]
    pub(crate) fn has_local(&self, id: NameId, key: u64, local: &[u8]) -> bool {
        self.keys[id.0 as usize] == key && (local.len() < 8 || self.has_long_local(id, local))
    }

    #[inline(never)]
    fn has_long_local(&self, id: NameId, local: &[u8]) -> bool {
        let own = if local.len() < 255 { self.names.text_bytes(id.0) } else { self.local(id).as_bytes() };
        (local.len() < 255 || own.len() == local.len()) && starts_with(&own[own.len() - local.len()..], local)
    }

    /// Whether [`Self::uri`] is this, for any node but the document.
    #[inline(always)]
    pub(crate) fn has_uri(&self, id: NameId, uri: &[u8]) -> bool {
        match self.names.tag(id.0) {
            own if is_uri(own) => !uri.is_empty() && self.uris.text_bytes(own) == uri,
            _ => uri.is_empty(),
        }
    }

    #[inline]
    pub(crate) fn qualified(&self, id: NameId) -> &str {
        self.names.text(id.0)
    }

    #[inline]
    pub(super) fn qualified_len(&self, id: NameId) -> usize {
        self.names.text_bytes(id.0).len()
    }

    #[inline]
    pub(crate) fn intern(&mut self, uri: UriId, qualified: &str) -> NameId {
        self.intern_tagged(uri.0, qualified)
    }

    /// The name of a JSON object's member. That of an array is on no tape, and serves to name its [items](Self::item).
    #[inline]
    pub(crate) fn member(&mut self, key: &str, own_type: JsonType) -> NameId {
        self.intern_tagged(JSON | own_type as u32, key)
    }

    /// The name of an item of this type, given that of its array or of another of its items.
    #[inline]
    pub(crate) fn item(&mut self, array: NameId, own_type: JsonType) -> NameId {
        let (tag, mut name) = (JSON | ITEM | own_type as u32, array);
        while self.names.tag(name.0) != tag {
            name = self.rings[name.0 as usize];
            if name == array {
                return self.add_item(array, tag);
            }
        }
        name
    }

    #[cold]
    fn add_item(&mut self, array: NameId, tag: u32) -> NameId {
        let key = self.qualified(array).to_owned();
        let item = self.intern_tagged(tag, &key);
        self.rings.swap(array.0 as usize, item.0 as usize);
        item
    }

    #[inline]
    fn intern_tagged(&mut self, tag: u32, qualified: &str) -> NameId {
        let id = NameId(self.names.intern(tag, qualified));
        if id.0 as usize == self.keys.len() {
            self.describe(id);
        }
        id
    }

    #[cold]
    fn describe(&mut self, new: NameId) {
        self.keys.push(Self::key_of(self.local(new).as_bytes()));
        self.rings.push(new);
        self.flattenings.push(match self.json_type(new) {
            Some(own) if own == JsonType::Array || self.qualified(new).contains('.') => Flattening::Changes,
            Some(JsonType::Object) if !self.is_item(new) => Flattening::Merges,
            _ => Flattening::Stays,
        });
    }

    #[inline]
    pub(crate) fn json_type(&self, id: NameId) -> Option<JsonType> {
        JsonType::ALL.get((self.names.tag(id.0).checked_sub(JSON)? % ITEM) as usize).copied()
    }

    /// For a JSON name.
    pub(super) fn is_item(&self, id: NameId) -> bool {
        self.names.tag(id.0) & ITEM != 0
    }

    #[inline(always)]
    pub(super) fn flattening(&self, id: NameId) -> Flattening {
        self.flattenings[id.0 as usize]
    }

    pub(crate) fn find(&self, uri: UriId, qualified: &str) -> Option<NameId> {
        self.names.find(uri.0, qualified).map(NameId)
    }

    pub(crate) fn find_prefix(&self, prefix: &str) -> Option<PrefixId> {
        self.prefixes.find(0, prefix).map(PrefixId)
    }

    /// The scope that `declaration`, as it is written, makes of `outer`.
    pub(crate) fn find_scope(&self, outer: ScopeId, declaration: &str) -> Option<ScopeId> {
        self.scopes.find(outer.0, declaration).map(ScopeId)
    }

    pub(crate) fn add_scope(&mut self, outer: ScopeId, declaration: &str, prefix: &str, uri: &str) -> ScopeId {
        let binding =
            Binding { prefix: PrefixId(self.prefixes.intern(0, prefix)), uri: UriId(self.uris.intern(0, uri)) };
        let scope = self.scopes.intern(outer.0, declaration);
        let outer_count = self.bindings.get(outer.0 as usize).map_or(0, |&(_, count)| count);
        self.bindings.resize(self.scopes.len(), (binding, outer_count + 1));
        ScopeId(scope)
    }

    pub(crate) fn binding(&self, scope: ScopeId) -> Binding {
        self.bindings[scope.0 as usize].0
    }

    pub(super) fn declaration_count(&self, scope: ScopeId) -> usize {
        self.bindings[scope.0 as usize].1 as usize
    }

    /// The prefix and URI of each declaration in a scope, innermost first, the hidden ones included.
    pub(super) fn declarations(&self, scope: ScopeId) -> impl Iterator<Item = (&str, &str)> {
        let outer = |scope: &ScopeId| Some(self.scopes.tag(scope.0)).filter(|&tag| tag != NO_TAG).map(ScopeId);
        std::iter::successors(Some(scope), outer).map(|scope| {
            let Binding { prefix, uri } = self.binding(scope);
            (self.prefixes.text(prefix.0), self.uris.text(uri.0))
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.names.bytes() + self.uris.bytes() + self.prefixes.bytes() + self.scopes.bytes()
    }
}
