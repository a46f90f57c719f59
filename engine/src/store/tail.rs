//! The newest changes, which no index has yet.

use std::sync::Arc;

use super::gates::{Gate, Gates};
use crate::expression::{Expression, Namespaces};

/// With more changes than this, the tail is indexed by the writer, or left to the next match.
pub(super) const LONGEST_TAIL: usize = 256;

pub(crate) struct Added {
    pub(crate) expression: Expression,
    pub(crate) id: u32,
    pub(super) text: Box<str>,
    pub(super) namespaces: Arc<Namespaces>,
}

#[derive(Clone)]
pub(crate) struct Tail {
    pub(crate) open: Vec<Arc<Added>>,
    /// Each with the key of its gate.
    pub(crate) gated: Vec<(u64, Arc<Added>)>,
    pub(crate) gates: Gates,
    /// Taken out of the runs.
    pub(crate) removed: Vec<u32>,
}

impl Default for Tail {
    fn default() -> Self {
        Self { open: Vec::new(), gated: Vec::new(), gates: Gates::with_room(LONGEST_TAIL), removed: Vec::new() }
    }
}

impl Tail {
    pub(super) fn add(&mut self, added: Added, gate: Option<Gate>) {
        let added = Arc::new(added);
        let Some(gate) = gate else { return self.open.push(added) };
        self.gates.add(gate);
        self.gated.push((gate.key, added));
    }

    pub(super) fn remove(&mut self, id: u32) {
        let before = self.open.len() + self.gated.len();
        self.open.retain(|added| added.id != id);
        self.gated.retain(|(_, added)| added.id != id);
        if self.open.len() + self.gated.len() == before {
            self.removed.push(id);
        }
    }
}
