//! The names that subscriptions test for, as small numbers.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// The namespace of properties. No message can have it.
pub(crate) const PROPERTIES: &str = "\0";

/// A name test: any name, a local name in any namespace, or a local name in one namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol(pub(crate) u32);

impl Symbol {
    pub(crate) const ANY: Self = Self(0);
}

/// The tests that one name of a message passes, besides `*`. A missing one is [`Symbol::ANY`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Class {
    pub(crate) exact: Symbol,
    pub(crate) local: Symbol,
}

impl Class {
    #[inline]
    pub(crate) fn passes(self, test: Symbol) -> bool {
        (test == self.exact) | (test == self.local) | (test == Symbol::ANY)
    }

    /// The test that tells most about it. Names with the same one pass the same tests.
    #[inline(always)]
    pub(crate) fn narrowest(self) -> Symbol {
        if self.exact == Symbol::ANY { self.local } else { self.exact }
    }

    /// Its tests that name something, the narrower first.
    pub(crate) fn named(self) -> impl Iterator<Item = Symbol> {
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

    pub(crate) fn class(&self, uri: &str, local: &str) -> Class {
        // One long URI may serve many names, and would be hashed for each.
        let exact = if uri.len() <= self.longest_uri { self.find(Some(uri), local) } else { None };
        Class { exact: exact.unwrap_or(Symbol::ANY), local: self.find(None, local).unwrap_or(Symbol::ANY) }
    }

    /// The `*:name` test that every name passing `symbol` passes too, if there is another such.
    pub(crate) fn wider(&self, symbol: Symbol) -> Option<Symbol> {
        let (uri, local) = self.name(symbol);
        uri.and_then(|_| self.find(None, local))
    }

    /// Each test's namespace, if it names one, and local name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.names.iter().map(|name| (name.uri.as_deref(), &*name.local))
    }

    /// One more than the highest symbol.
    pub(crate) fn len(&self) -> usize {
        self.names.len() + 1
    }

    pub(crate) fn memory(&self) -> usize {
        let text: usize = self.iter().map(|(uri, local)| uri.map_or(0, str::len) + local.len()).sum();
        text + size_of_val(&*self.names) + self.table.allocation_size()
    }
}
