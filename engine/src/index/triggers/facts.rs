//! The facts that hold in the message at hand.

use crate::index::triggers::keys::{FACTS, Fact, NO_FACT};

/// A fact holds if it bears the stamp of the message, which spares clearing them.
pub(super) struct Facts {
    stamps: [u8; FACTS],
    stamp: u8,
}

impl Default for Facts {
    fn default() -> Self {
        Self { stamps: [0; FACTS], stamp: 0 }
    }
}

impl Facts {
    #[inline(always)]
    pub(super) fn restart(&mut self) {
        self.stamp = self.stamp.wrapping_add(1);
        if self.stamp == 0 {
            self.stamps.fill(0);
            self.stamp = 1;
        }
        self.note(NO_FACT);
    }

    #[inline(always)]
    pub(super) fn note(&mut self, fact: Fact) {
        self.stamps[usize::from(fact) % FACTS] = self.stamp;
    }

    pub(super) fn note_all(&mut self) {
        self.stamps.fill(self.stamp);
    }

    #[inline(always)]
    pub(super) fn has(&self, fact: Fact) -> bool {
        self.stamps[usize::from(fact) % FACTS] == self.stamp
    }

    #[inline(always)]
    pub(super) fn hold(&self, facts: [Fact; 4]) -> bool {
        facts.iter().fold(0, |missing, &fact| missing | self.stamps[usize::from(fact) % FACTS] ^ self.stamp) == 0
    }
}
