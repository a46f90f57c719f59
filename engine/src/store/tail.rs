//! The newest changes, which no index has yet.

use std::sync::Arc;

use crate::index::triggers::keys;
use crate::plan::twig::Kind;
use crate::xpath::Expression;

const GATE_WORDS: usize = 64;

/// A name and value that a subscription needs, which spares nearly all messages its evaluation.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    name_bit: u64,
    pub(crate) key: u64,
    len: usize,
}

impl Gate {
    pub(crate) fn name_bit(local_name: &str) -> u64 {
        1 << (keys::digest(local_name.as_bytes()) % 64)
    }

    #[inline]
    pub(crate) fn new(name_bit: u64, value: &[u8]) -> Self {
        Self { name_bit, key: keys::hash(name_bit, Kind::Equals, keys::digest(value)), len: value.len() }
    }
}

pub(crate) struct Added {
    pub(crate) expression: Expression,
    pub(crate) id: u32,
}

#[derive(Clone)]
pub(crate) struct Tail {
    pub(crate) open: Vec<Arc<Added>>,
    /// Each with the key of its gate.
    pub(crate) gated: Vec<(u64, Arc<Added>)>,
    /// Taken out of the runs.
    pub(crate) removed: Vec<u32>,
    pub(crate) gate_names: u64,
    /// No longer value opens a gate.
    pub(crate) longest_gate: usize,
    gate_filter: [u64; GATE_WORDS],
}

impl Default for Tail {
    fn default() -> Self {
        Self {
            open: Vec::new(),
            gated: Vec::new(),
            removed: Vec::new(),
            gate_names: 0,
            longest_gate: 0,
            gate_filter: [0; GATE_WORDS],
        }
    }
}

fn filter_bit(key: u64) -> (usize, u64) {
    ((key / 64) as usize % GATE_WORDS, 1 << (key % 64))
}

impl Tail {
    pub(super) fn add(&mut self, id: u32, expression: Expression, gate: Option<Gate>) {
        let added = Arc::new(Added { expression, id });
        let Some(Gate { name_bit, key, len }) = gate else { return self.open.push(added) };
        self.gate_names |= name_bit;
        self.longest_gate = self.longest_gate.max(len);
        self.gate_filter[filter_bit(key).0] |= filter_bit(key).1;
        self.gated.push((key, added));
    }

    pub(super) fn remove(&mut self, id: u32) {
        let before = self.open.len() + self.gated.len();
        self.open.retain(|added| added.id != id);
        self.gated.retain(|(_, added)| added.id != id);
        if self.open.len() + self.gated.len() == before {
            self.removed.push(id);
        }
    }

    #[inline]
    pub(crate) fn may_have_gate(&self, key: u64) -> bool {
        self.gate_filter[filter_bit(key).0] & filter_bit(key).1 != 0
    }
}
