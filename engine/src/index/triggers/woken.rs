//! What the values that have been read of a message have woken, and the facts that they have noted.

use super::keys::{Fact, NO_FACT};

/// A posting list whose test holds at an element, or at an attribute or text of it.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Hit {
    pub(super) list: u32,
    pub(super) element: u32,
    /// Where the bits of the slots that lead there start.
    pub(super) slots: u32,
}

#[derive(Default)]
pub(super) struct Woken {
    pub(super) hits: Vec<Hit>,
    /// Those from dictionaries, each with the facts of which its list needs one.
    pub(super) strings: Vec<(Hit, [Fact; 2])>,
    /// Checks that passed, each with its element.
    pub(super) checks: Vec<[u32; 2]>,
    /// Postings in the value cache, with their element.
    pub(super) cached: Vec<([u32; 2], u32)>,
}

impl Woken {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.hits.len() + self.strings.len() + self.checks.len() + self.cached.len()
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.hits.clear();
        self.strings.clear();
        self.checks.clear();
        self.cached.clear();
    }
}

/// A fact holds if it bears the stamp of the message, which spares clearing them for the next.
pub(super) struct Facts {
    stamps: Box<[u8; 1 << Fact::BITS]>,
    stamp: u8,
    /// The most facts that any index has had. The stamps past those are never read, and need no clearing.
    used: usize,
    /// Some values are not read, or not yet. Any fact may be among them, so all count as holding.
    are_presumed: bool,
}

impl Default for Facts {
    fn default() -> Self {
        // An array would be made on the stack first, which a host's thread may have little of.
        let stamps = vec![0; 1 << Fact::BITS].try_into().expect("the lengths agree");
        Self { stamps, stamp: 0, used: 0, are_presumed: false }
    }
}

impl Facts {
    /// Makes ready for an index with so many facts.
    #[inline(always)]
    pub(super) fn restart(&mut self, count: usize) {
        (self.stamp, self.used, self.are_presumed) = (self.stamp.wrapping_add(1), self.used.max(count), false);
        if self.stamp == 0 {
            self.stamps[..self.used].fill(0);
            self.stamp = 1;
        }
        self.note(NO_FACT);
    }

    #[inline(always)]
    pub(super) fn note(&mut self, fact: Fact) {
        self.stamps[usize::from(fact)] = self.stamp;
    }

    pub(super) fn presume_all(&mut self) {
        if !std::mem::replace(&mut self.are_presumed, true) {
            self.stamps[..self.used].fill(self.stamp);
        }
    }

    /// Whether an exact fact holds, if all values have been read.
    #[inline(always)]
    pub(super) fn known(&self, fact: Fact) -> Option<bool> {
        (!self.are_presumed).then(|| self.has(fact))
    }

    #[inline(always)]
    pub(super) fn has(&self, fact: Fact) -> bool {
        self.stamps[usize::from(fact)] == self.stamp
    }

    #[inline(always)]
    pub(super) fn has_all(&self, facts: [Fact; 4]) -> bool {
        facts.iter().fold(0, |missing, &fact| missing | self.stamps[usize::from(fact)] ^ self.stamp) == 0
    }
}
