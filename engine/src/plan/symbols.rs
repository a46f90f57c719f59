//! The names and the computed values that subscriptions test, as small numbers.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::computed::ComputedValues;
use crate::document::JsonType;

/// The namespace of properties. No message can have it.
pub(crate) const PROPERTIES: &str = "\0";
/// Stands in the place of a namespace for a name as the message writes it, with any prefix. No message can have it.
pub(crate) const WRITTEN: &str = "\0\0";
/// These stand in the place of a namespace for a JSON key whose value has a type, in the order of [`JsonType::ALL`].
const TYPED: [&str; 6] = ["\0o", "\0a", "\0s", "\0n", "\0b", "\0z"];

pub(crate) fn typed(own_type: JsonType) -> &'static str {
    TYPED[own_type as usize]
}

/// The opposite of [`typed`].
pub(crate) fn type_for(uri: &str) -> Option<JsonType> {
    JsonType::ALL.into_iter().find(|&own| typed(own) == uri)
}

/// A name test: any name, a local name in any namespace, a local name in one namespace, what `name()` gives, or a JSON
/// key with a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol(pub(crate) u32);

impl Symbol {
    pub(crate) const ANY: Self = Self(0);
}

/// The tests that one name of a message passes, besides `*`. A missing one is [`Symbol::ANY`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub(crate) exact: Symbol,
    pub(crate) local: Symbol,
    pub(crate) written: Symbol,
    pub(crate) typed: Symbol,
    /// Names with the same one pass the same tests. It may be past the last symbol.
    pub(crate) key: Symbol,
}

impl Class {
    #[inline]
    pub(crate) fn passes(self, test: Symbol) -> bool {
        (test == self.exact)
            | (test == self.local)
            | (test == self.written)
            | (test == self.typed)
            | (test == Symbol::ANY)
    }

    pub(crate) const fn only(symbol: Symbol) -> Self {
        Self { exact: symbol, local: Symbol::ANY, written: Symbol::ANY, typed: Symbol::ANY, key: symbol }
    }

    /// Its tests that name something.
    pub(crate) fn named(self) -> impl Iterator<Item = Symbol> {
        [self.exact, self.local, self.written, self.typed].into_iter().filter(|&symbol| symbol != Symbol::ANY)
    }

    /// Those of which one implies the next, the narrower first. Lanes have no others.
    pub(crate) fn nested(self) -> impl Iterator<Item = Symbol> {
        [self.exact, self.local].into_iter().filter(|&symbol| symbol != Symbol::ANY)
    }
}

struct Name {
    uri: Option<Box<str>>,
    local: Box<str>,
}

#[derive(Default)]
pub(crate) struct Symbols {
    /// Symbol `n` is `names[n - 1]`.
    names: Vec<Name>,
    table: HashTable<Symbol>,
    hasher: RandomState,
    longest_uri: usize,
    has_written: bool,
    has_typed: bool,
    pub(crate) has_properties: bool,
    pub(crate) computed: ComputedValues,
}

fn hash(hasher: &RandomState, uri: Option<&str>, local: &str) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(local.as_bytes());
    if let Some(uri) = uri.filter(|uri| !uri.is_empty()) {
        hasher.write(uri.as_bytes());
    }
    hasher.finish()
}

impl Symbols {
    #[inline]
    pub(crate) fn intern(&mut self, uri: Option<&str>, local: &str) -> Symbol {
        if let Some(symbol) = self.find(uri, local) {
            return symbol;
        }
        self.longest_uri = self.longest_uri.max(uri.map_or(0, str::len));
        self.has_written |= uri == Some(WRITTEN);
        self.has_properties |= uri == Some(PROPERTIES);
        self.has_typed |= uri.and_then(type_for).is_some();
        self.names.push(Name { uri: uri.map(Box::from), local: local.into() });
        let symbol = Symbol(self.names.len() as u32);
        self.table.insert_unique(hash(&self.hasher, uri, local), symbol, |symbol| {
            let name = &self.names[symbol.0 as usize - 1];
            hash(&self.hasher, name.uri.as_deref(), &name.local)
        });
        symbol
    }

    #[inline(always)]
    fn find(&self, uri: Option<&str>, local: &str) -> Option<Symbol> {
        self.table.find(hash(&self.hasher, uri, local), |&symbol| self.name(symbol) == (uri, local)).copied()
    }

    pub(crate) fn name(&self, symbol: Symbol) -> (Option<&str>, &str) {
        let name = &self.names[symbol.0 as usize - 1];
        (name.uri.as_deref(), &name.local)
    }

    pub(crate) fn property(&self, name: &str) -> Option<Symbol> {
        self.find(Some(PROPERTIES), name)
    }

    #[inline]
    pub(crate) fn is_written(&self, symbol: Symbol) -> bool {
        self.has_written && symbol != Symbol::ANY && self.name(symbol).0 == Some(WRITTEN)
    }

    #[inline]
    pub(crate) fn json_type(&self, symbol: Symbol) -> Option<JsonType> {
        (self.has_typed && symbol != Symbol::ANY).then(|| self.name(symbol).0.and_then(type_for))?
    }

    /// Its key holds only if it passes no test of the written name or of the type.
    pub(crate) fn class(&self, uri: &str, local: &str, written: &str, own_type: Option<JsonType>) -> Class {
        let typed = own_type.filter(|_| self.has_typed).and_then(|own| self.find(Some(typed(own)), local));
        // One long URI may serve many names, and would be hashed for each.
        let exact = if uri.len() <= self.longest_uri { self.find(Some(uri), local) } else { None };
        let (local, written) =
            (self.find(None, local), self.has_written.then(|| self.find(Some(WRITTEN), written)).flatten());
        let [exact, local, written, typed, key] =
            [exact, local, written, typed, exact.or(local)].map(Option::unwrap_or_default);
        Class { exact, local, written, typed, key }
    }

    /// The `*:name` test that every name passing `symbol` passes too, if there is another such.
    pub(crate) fn wider(&self, symbol: Symbol) -> Option<Symbol> {
        let (uri, local) = self.name(symbol);
        uri.and_then(|_| self.find(None, local))
    }

    /// Each test's namespace, if it names one, and local name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        let is_namespace = |&uri: &&str| uri != WRITTEN && type_for(uri).is_none();
        self.names.iter().map(move |name| (name.uri.as_deref().filter(is_namespace), &*name.local))
    }

    /// One more than the highest symbol.
    pub(crate) fn len(&self) -> usize {
        self.names.len() + 1
    }

    pub(crate) fn memory(&self) -> usize {
        let text: usize = self.iter().map(|(uri, local)| uri.map_or(0, str::len) + local.len()).sum();
        text + size_of_val(&*self.names) + self.table.allocation_size() + self.computed.memory()
    }
}
