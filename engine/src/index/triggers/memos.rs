//! What the verifier remembers of the message at hand, as triggers tend to ask the same again.

use foldhash::HashMap;

use super::children::Children;
use super::epoch::Epoch;
use super::formed::Formed;
use super::meter::Meter;
use crate::document::{Tape, TemplateId};

const MOST_RESULTS: usize = 100_000;

/// Empties a map or a set, and gives back its room if clearing that would cost far more than its entries did.
macro_rules! reset {
    ($table:expr) => {{
        let table = &mut $table;
        if !table.is_empty() {
            if table.capacity() > 256 * table.len().max(256) { *table = Default::default() } else { table.clear() }
        }
    }};
}
pub(super) use reset;

#[derive(Default)]
pub(super) struct Memos {
    pub(super) children: Children,
    /// They stay right for as long as the template and the index do.
    children_of: Option<(TemplateId, u64)>,
    /// By element.
    pub(super) numbers: Recent<f64>,
    /// Whether the tests at an anchor hold, by the op's place and the anchor.
    pub(super) anchors: Recent<bool>,
    pub(super) formed: Formed,
    pub(super) meter: Meter,
    /// Of long searches, by the address of an op and an element. These are never displaced.
    pub(super) results: HashMap<(usize, u32), [u64; 2]>,
}

impl Memos {
    #[inline(always)]
    pub(super) fn restart(&mut self, tape: Tape, index: u64) {
        let (elements, owner) = (tape.elements().len(), tape.template().map(|template| (template, index)));
        if std::mem::replace(&mut self.children_of, owner) != owner || owner.is_none() {
            self.children.restart(elements);
        }
        self.numbers.restart(elements);
        self.anchors.restart(elements);
        self.formed.restart();
        self.meter.restart(tape);
        reset!(self.results);
    }

    pub(super) fn keep_result(&mut self, key: (usize, u32), result: [u64; 2]) {
        if self.results.len() >= MOST_RESULTS {
            self.results.clear();
        }
        self.results.insert(key, result);
    }
}

const CELLS: usize = 1024;

/// Some values by an element and a number. Each displaces the last that fell in its cell.
pub(super) struct Recent<T> {
    cells: Box<[(u64, T); CELLS]>,
    epoch: Epoch,
}

impl<T: Copy + Default> Default for Recent<T> {
    fn default() -> Self {
        Self { cells: Box::new([(0, T::default()); CELLS]), epoch: Epoch::default() }
    }
}

impl<T: Copy + Default> Recent<T> {
    #[inline(always)]
    fn restart(&mut self, elements: usize) {
        self.epoch.advance(elements, || self.cells.fill(Default::default()));
    }

    #[inline(always)]
    fn place(&self, element: u32, number: u32) -> (usize, u64) {
        ((element ^ number) as usize % CELLS, self.epoch.lowest_key + (u64::from(element) << 32 | u64::from(number)))
    }

    #[inline(always)]
    pub(super) fn get(&self, element: u32, number: u32) -> Option<T> {
        let (at, key) = self.place(element, number);
        (self.cells[at].0 == key).then_some(self.cells[at].1)
    }

    #[inline(always)]
    pub(super) fn put(&mut self, element: u32, number: u32, value: T) -> T {
        let (at, key) = self.place(element, number);
        self.cells[at] = (key, value);
        value
    }
}
