//! Finds an element's children by name, without a look at each when it has many.

use foldhash::HashMap;

use crate::matching::search::Message;
use crate::plan::Symbol;

/// An element with no more descendants than this is searched as it stands.
const FEW: u32 = 10;

/// The children of one element that pass one name test. Without any, all is 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Named {
    pub(super) first: u32,
    pub(super) last: u32,
    pub(super) count: u32,
}

impl Named {
    #[inline(always)]
    fn add(&mut self, child: u32) {
        *self = Self { first: if self.count == 0 { child } else { self.first }, last: child, count: self.count + 1 };
    }

    /// The one after `child`, which must not be the last.
    #[inline(always)]
    pub(super) fn after(message: &Message, mut child: u32, symbol: Symbol) -> u32 {
        loop {
            child = message.element(child).end;
            if message.is_named(child, symbol) {
                return child;
            }
        }
    }
}

/// The children of the elements that have been searched in this message. `*` has an entry for each such element.
#[derive(Default)]
pub(super) struct Children(HashMap<u64, Named>);

fn key(parent: u32, symbol: Symbol) -> u64 {
    u64::from(parent) << 32 | u64::from(symbol.0)
}

/// Empties a table, and gives back its room if clearing that would cost far more than its entries did.
#[inline(always)]
pub(super) fn reset<K, V>(table: &mut HashMap<K, V>) {
    if !table.is_empty() {
        if table.capacity() > 256 * table.len().max(256) { *table = HashMap::default() } else { table.clear() }
    }
}

impl Children {
    #[inline(always)]
    pub(super) fn restart(&mut self) {
        reset(&mut self.0);
    }

    #[inline(always)]
    pub(super) fn named(&mut self, message: &Message, parent: u32, symbol: Symbol) -> Named {
        let end = message.element(parent).end;
        if end - parent > FEW + 1 {
            return self.0.get(&key(parent, symbol)).copied().unwrap_or_else(|| self.enter(message, parent, symbol));
        }
        let (mut named, mut child) = (Named::default(), parent + 1);
        while child < end {
            let mut with_child = named;
            with_child.add(child);
            named = std::hint::select_unpredictable(message.is_named(child, symbol), with_child, named);
            child = message.element(child).end;
        }
        named
    }

    #[inline(never)]
    fn enter(&mut self, message: &Message, parent: u32, symbol: Symbol) -> Named {
        if self.0.contains_key(&key(parent, Symbol::ANY)) {
            return Named::default();
        }
        let (mut all, mut child) = (Named::default(), parent + 1);
        while child < message.element(parent).end {
            all.add(child);
            message
                .class(message.element(child).name)
                .named()
                .for_each(|symbol| self.0.entry(key(parent, symbol)).or_default().add(child));
            child = message.element(child).end;
        }
        self.0.insert(key(parent, Symbol::ANY), all);
        self.0.get(&key(parent, symbol)).copied().unwrap_or_default()
    }
}
