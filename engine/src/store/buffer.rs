//! The newest changes, which no index has yet.

use std::sync::Arc;

use super::prefilter::{NeededValue, Prefilter};
use crate::expression::{Expression, Namespaces};

/// With more changes than this, the write buffer is indexed by the writer, or left to the next match.
pub(super) const MOST_BUFFERED: usize = 256;

pub(crate) struct Added {
    pub(crate) expression: Expression,
    pub(crate) id: u32,
    pub(super) text: Box<str>,
    pub(super) namespaces: Arc<Namespaces>,
}

#[derive(Clone)]
pub(crate) struct WriteBuffer {
    pub(crate) unfiltered: Vec<Arc<Added>>,
    /// Each with the key of its needed_value.
    pub(crate) filtered: Vec<(u64, Arc<Added>)>,
    pub(super) prefilter: Prefilter,
    /// Taken out of the segments.
    pub(crate) removed: Vec<u32>,
}

impl Default for WriteBuffer {
    fn default() -> Self {
        Self {
            unfiltered: Vec::new(),
            filtered: Vec::new(),
            prefilter: Prefilter::with_room(MOST_BUFFERED),
            removed: Vec::new(),
        }
    }
}

impl WriteBuffer {
    pub(super) fn add(&mut self, added: Added, needed_value: Option<NeededValue>) {
        let added = Arc::new(added);
        let Some(needed_value) = needed_value else { return self.unfiltered.push(added) };
        self.prefilter.add(needed_value);
        self.filtered.push((needed_value.key, added));
    }

    pub(super) fn remove(&mut self, id: u32) {
        let before = self.unfiltered.len() + self.filtered.len();
        self.unfiltered.retain(|added| added.id != id);
        self.filtered.retain(|(_, added)| added.id != id);
        if self.unfiltered.len() + self.filtered.len() == before {
            self.removed.push(id);
        }
    }
}
