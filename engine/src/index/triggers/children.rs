//! Finds an element's children by name, with one look at each however often it is asked.

use super::epoch::Epoch;
use crate::index::message::Message;
use crate::plan::Symbol;

/// So many times a message, an element with few descendants is searched as it stands.
const MOST_SCANS: u32 = 2;
const FEW: u32 = 10;
/// And always, once there are so many entries.
const MOST_FOR_FEW: usize = 4096;

/// The first and the last child of one element that pass one name test. Without any, both are 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Named {
    pub(super) first: u32,
    pub(super) last: u32,
}

impl Named {
    #[inline(always)]
    pub(super) fn iter<'a>(self, message: Message<'a, '_>, symbol: Symbol) -> impl Iterator<Item = u32> {
        let mut next = self.first;
        std::iter::from_fn(move || {
            while next != 0 && next <= self.last {
                let child = next;
                next = message.element(child).end;
                if message.is_named(child, symbol) {
                    return Some(child);
                }
            }
            None
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    key: u64,
    named: Named,
}

/// The children of the elements that have been searched, in open addressing. `*` has an entry for each such element.
pub(super) struct Children {
    cells: Vec<Cell>,
    len: usize,
    scans: u32,
    /// The cell of an earlier message's key is vacant.
    epoch: Epoch,
    multiplier: u64,
}

impl Default for Children {
    fn default() -> Self {
        Self::with_cells(256)
    }
}

impl Children {
    fn with_cells(count: usize) -> Self {
        let multiplier = std::hash::BuildHasher::hash_one(&foldhash::fast::RandomState::default(), count) | 1;
        Self { cells: vec![Cell::default(); count], len: 0, scans: 0, epoch: Epoch::default(), multiplier }
    }

    /// Forgets all, and makes ready for a message of so many elements.
    #[inline(always)]
    pub(super) fn restart(&mut self, elements: usize) {
        self.epoch.advance(elements, || self.cells.fill(Cell::default()));
        (self.len, self.scans) = (0, 0);
    }

    /// The cell with this key, or else the vacant one where it belongs.
    #[inline(always)]
    fn cell(&mut self, parent: u32, symbol: Symbol) -> (&mut Cell, u64) {
        let place = u64::from(parent) << 32 | u64::from(symbol.0);
        let (key, product) = (self.epoch.lowest_key + place, u128::from(place) * u128::from(self.multiplier));
        let mut at = ((product >> 64) as u64 ^ product as u64 >> 32) as usize;
        loop {
            at &= self.cells.len() - 1;
            if self.cells[at].key == key || self.cells[at].key < self.epoch.lowest_key {
                return (&mut self.cells[at], key);
            }
            at += 1;
        }
    }

    #[inline(always)]
    fn get(&mut self, parent: u32, symbol: Symbol) -> Option<Named> {
        let (cell, key) = self.cell(parent, symbol);
        (cell.key == key).then_some(cell.named)
    }

    #[inline(always)]
    pub(super) fn named(&mut self, message: &Message, parent: u32, symbol: Symbol) -> Named {
        self.get(parent, symbol).unwrap_or_else(|| self.enter(message, parent, symbol))
    }

    #[inline(never)]
    fn enter(&mut self, message: &Message, parent: u32, symbol: Symbol) -> Named {
        let end = message.element(parent).end;
        // A small message may well ask just once, and for a large one the entries would outgrow the CPU's cache.
        if end - parent <= FEW && (self.scans < MOST_SCANS || self.len > MOST_FOR_FEW)
            || !crate::tuning::Mechanism::ChildTable.is_on()
        {
            self.scans = self.scans.saturating_add(1);
            let mut all = Named { first: parent + 1, last: end - 1 }.iter(*message, symbol);
            return all.next().map_or_else(Named::default, |first| Named { first, last: all.last().unwrap_or(first) });
        }
        if end == parent + 1 || self.get(parent, Symbol::ANY).is_some() {
            return Named::default();
        }
        let (mut last, mut child) = (0, parent + 1);
        while child < end {
            if self.len * (if self.cells.len() < 1 << 12 { 8 } else { 3 }) > self.cells.len() {
                self.grow();
            }
            let class = message.class(message.element(child).name);
            for symbol in [class.exact, class.local] {
                if symbol != Symbol::ANY {
                    self.add(parent, symbol, Named { first: child, last: child });
                }
            }
            (last, child) = (child, message.element(child).end);
        }
        self.add(parent, Symbol::ANY, Named { first: parent + 1, last });
        self.get(parent, symbol).unwrap_or_default()
    }

    #[inline(always)]
    fn add(&mut self, parent: u32, symbol: Symbol, named: Named) {
        let (cell, key) = self.cell(parent, symbol);
        if cell.key == key {
            cell.named.last = named.last;
        } else {
            *cell = Cell { key, named };
            self.len += 1;
        }
    }

    #[cold]
    fn grow(&mut self) {
        let grown = Self { epoch: self.epoch, ..Self::with_cells(2 * self.cells.len()) };
        for Cell { key, named } in std::mem::replace(self, grown).cells {
            if let Some(place) = key.checked_sub(self.epoch.lowest_key) {
                self.add((place >> 32) as u32, Symbol(place as u32), named);
            }
        }
    }
}
