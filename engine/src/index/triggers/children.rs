//! Finds an element's children by name, with one look at each however often it is asked.
//!
//! The first time that a residual test looks for a `price` under an element, all its children are entered in a hash
//! table, under the element and their name. The next thousand tests, for any name, take one look-up each. So do
//! those of the next message, if it has the same template.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::document::{Tape, TemplateId};
use crate::index::message::Message;
use crate::plan::Symbol;
use crate::tuning::{Mechanism, Threshold};

/// The first and the last child of one element that pass one name test. Without any, both are 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Named {
    pub(super) first: u32,
    pub(super) last: u32,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    key: u64,
    named: Named,
}

/// In open addressing. `*` has an entry for each element whose children have been entered.
pub(super) struct Children {
    cells: Vec<Cell>,
    len: usize,
    /// How many more times a small element is searched as it stands, before its children too get entries.
    scans_left: u32,
    /// A key is an element and a symbol, and elements are counted on from one message to the next. So a cell with a key
    /// below this one is vacant, and the table need not be cleared.
    lowest_key: u64,
    next_lowest_key: u64,
    multiplier: u64,
    template: Option<TemplateId>,
}

const FIRST_KEY: u64 = 1 << 32;
/// Past so many entries, small elements get none.
const MOST_FOR_SMALL: usize = 4096;

impl Default for Children {
    fn default() -> Self {
        Self::with_cells(256)
    }
}

impl Children {
    pub(super) fn memory(&self) -> usize {
        size_of_val(&*self.cells)
    }

    fn with_cells(count: usize) -> Self {
        let (cells, multiplier) = (vec![Cell::default(); count], RandomState::default().hash_one(count) | 1);
        Self {
            cells,
            len: 0,
            scans_left: 0,
            lowest_key: FIRST_KEY,
            next_lowest_key: FIRST_KEY,
            multiplier,
            template: None,
        }
    }

    /// Makes ready for a message. One with the template of the last has the same elements, and keeps its entries.
    #[inline(always)]
    pub(super) fn restart(&mut self, tape: Tape) {
        if std::mem::replace(&mut self.template, tape.template()).is_some_and(|last| Some(last) == self.template) {
            return;
        }
        if self.next_lowest_key >= 1 << 63 {
            *self = Self::default();
        }
        (self.lowest_key, self.len, self.scans_left) = (self.next_lowest_key, 0, 2);
        self.next_lowest_key += (tape.elements().len() as u64) << 32;
    }

    /// The cell with this key, or else the vacant one where it belongs.
    #[inline(always)]
    fn cell(&mut self, parent: u32, symbol: Symbol) -> (&mut Cell, u64) {
        let place = u64::from(parent) << 32 | u64::from(symbol.0);
        let (key, product) = (self.lowest_key + place, u128::from(place) * u128::from(self.multiplier));
        let mut at = ((product >> 64) as u64 ^ product as u64 >> 32) as usize;
        loop {
            at &= self.cells.len() - 1;
            if self.cells[at].key == key || self.cells[at].key < self.lowest_key {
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
        let children = std::iter::successors(Some(parent + 1).filter(|&first| first < end), |&child| {
            Some(message.element(child).end).filter(|&next| next < end)
        });
        // A small message may well ask just once, and for a large one the entries would outgrow the CPU's cache.
        let is_small = (end - parent) as usize <= Threshold::MostScannedChildren.get();
        if is_small && (self.scans_left > 0 || self.len > MOST_FOR_SMALL) || !Mechanism::ChildTable.is_used() {
            self.scans_left = self.scans_left.saturating_sub(1);
            let mut all = children.filter(|&child| message.is_named(child, symbol));
            return all.next().map_or_else(Named::default, |first| Named { first, last: all.last().unwrap_or(first) });
        }
        if end > parent + 1 && self.get(parent, Symbol::ANY).is_none() {
            let mut last = 0;
            for child in children {
                // A small table is kept sparse, as each collision is a mispredicted branch.
                if self.len * (if self.cells.len() < 1 << 12 { 8 } else { 3 }) > self.cells.len() {
                    self.grow();
                }
                for symbol in message.class(message.element(child).name).named() {
                    self.add(parent, symbol, Named { first: child, last: child });
                }
                last = child;
            }
            self.add(parent, Symbol::ANY, Named { first: parent + 1, last });
        }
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
        let Self { lowest_key, next_lowest_key, template, .. } = *self;
        let grown = Self { lowest_key, next_lowest_key, template, ..Self::with_cells(2 * self.cells.len()) };
        for Cell { key, named } in std::mem::replace(self, grown).cells {
            if let Some(place) = key.checked_sub(lowest_key) {
                self.add((place >> 32) as u32, Symbol(place as u32), named);
            }
        }
    }
}
