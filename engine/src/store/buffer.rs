//! The write buffer holds the newest changes, which no segment has yet. The evaluator answers its subscriptions.

use std::sync::Arc;

use super::prefilter::{NeededValue, Prefilter};
use crate::expression::{Expression, Namespaces};
use crate::tuning::Threshold;

pub(super) struct Added {
    pub(super) expression: Expression,
    pub(super) id: u32,
    pub(super) text: Box<str>,
    pub(super) namespaces: Arc<Namespaces>,
}

/// Each change publishes a clone, so the subscriptions are shared between the clones.
#[derive(Clone)]
pub(super) struct WriteBuffer {
    /// Each subscription comes with its key in the prefilter, if it needs a value.
    pub(super) added: Vec<(Option<u64>, Arc<Added>)>,
    /// Whether a subscription was added that needs no value, and so must be evaluated for every message.
    pub(super) has_unfiltered: bool,
    pub(super) prefilter: Prefilter,
    /// The ids that were removed from the segments.
    pub(super) removed: Vec<u32>,
}

impl Default for WriteBuffer {
    fn default() -> Self {
        let prefilter = Prefilter::with_room(Threshold::MostBuffered.get());
        Self { added: Vec::new(), has_unfiltered: false, prefilter, removed: Vec::new() }
    }
}

impl WriteBuffer {
    pub(super) fn add(&mut self, added: Added, needed: Option<NeededValue>) {
        match needed {
            Some(needed) => self.prefilter.add(needed),
            None => self.has_unfiltered = true,
        }
        self.added.push((needed.map(|needed| needed.key), Arc::new(added)));
    }

    pub(super) fn remove(&mut self, id: u32) {
        match self.added.iter().position(|(_, added)| added.id == id) {
            Some(at) => _ = self.added.remove(at),
            None => self.removed.push(id),
        }
    }
}
