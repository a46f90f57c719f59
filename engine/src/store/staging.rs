//! Adds that are checked and planned without the writer's lock, and that matchers see all at once or never.

use std::sync::Arc;

use super::Store;
use super::pending::Pending;
use crate::expression::{Namespaces, SubscriptionError};

/// Subscriptions on their way into a store. Dropping it leaves the store as it was.
pub(crate) struct Staging<'a> {
    store: &'a Store,
    pending: Pending,
}

impl<'a> Staging<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store, pending: Pending::new(store.0.lock().layout.clone()) }
    }

    pub(crate) fn add(&mut self, id: u32, xpath: &str, namespaces: &Namespaces) -> Result<(), SubscriptionError> {
        let bindings = self.pending.bindings(xpath, namespaces, || Arc::new(namespaces.clone()));
        let text = self.pending.intern(xpath, bindings)?;
        if self.store.contains(id) {
            return Err(SubscriptionError::id_in_use(id));
        }
        self.pending.add(id, text);
        Ok(())
    }

    /// Fails with an id that has come into use since it was added here.
    pub(crate) fn publish(self) -> Result<(), u32> {
        self.store.change(|writer| writer.adopt(self.pending, &self.store.0))
    }
}
