//! What a state has done with a node's value: the look-ups and the checks of all its slots, in flat lists.

use std::ops::Range;

use crate::expression::text::Form;
use crate::index::triggers::Triggers;
use crate::index::triggers::checks::CheckKind;
use crate::index::triggers::keys::KeyFilter;
use crate::index::triggers::paths::{Slot, mode};
use crate::support::memory::bytes;

/// With this many checks, a look-up among known outcomes is the quicker way.
const MANY_CHECKS: u32 = 2;

/// One channel at one state.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    pub(super) salt: u64,
    pub(super) filter: KeyFilter,
    pub(super) channel: u32,
    /// Where the bits of the channel's slots that lead here start.
    pub(super) slots: u32,
    pub(super) longest: u32,
    pub(super) modes: u8,
}

#[derive(Clone)]
pub(super) struct Reading {
    pub(super) number: u32,
    pub(super) watches: Range<u32>,
    /// Where its checks of each kind start, and where the last end.
    pub(super) checks: [u32; CheckKind::ALL.len() + 1],
    /// No longer value is tested for equality.
    pub(super) longest: u32,
    /// The readings of the value's other forms.
    pub(super) forms: Range<u32>,
    pub(super) modes: u8,
    pub(super) needs_value: bool,
    pub(super) keeps_outcomes: bool,
}

impl Reading {
    #[inline(always)]
    pub(super) fn has_checks(&self) -> bool {
        self.checks.first() != self.checks.last()
    }
}

#[derive(Default)]
pub(super) struct Readings {
    pub(super) watches: Vec<Watch>,
    pub(super) slot_bits: Vec<u64>,
    pub(super) checks: Vec<u32>,
    pub(super) forms: Vec<(Form, Reading)>,
    count: u32,
}

impl Readings {
    pub(super) fn add(&mut self, triggers: &Triggers, slots: &mut [Slot]) -> Reading {
        slots.sort_unstable_by_key(|slot| (slot.form, slot.channel));
        let (plain, formed) = slots.split_at(slots.partition_point(|slot| slot.form.is_none()));
        let first = self.forms.len() as u32;
        for slots in formed.chunk_by(|a, b| a.form == b.form) {
            let reading = self.add_one(triggers, slots);
            self.forms.extend(slots[0].form.map(|form| (form, reading)));
        }
        let reading = self.add_one(triggers, plain);
        Reading {
            forms: first..self.forms.len() as u32,
            needs_value: reading.needs_value || !formed.is_empty(),
            ..reading
        }
    }

    fn add_one(&mut self, triggers: &Triggers, slots: &[Slot]) -> Reading {
        let (first, mut all_modes, mut longest) = (self.watches.len() as u32, 0, 0);
        for slots in slots.chunk_by(|a, b| a.channel == b.channel) {
            let (channel, start) = (slots[0].channel, self.slot_bits.len());
            let modes = slots.iter().fold(0, |modes, slot| modes | slot.modes);
            if modes == 0 {
                continue;
            }
            self.slot_bits.resize(start + triggers.paths.width(channel).div_ceil(64), 0);
            slots.iter().for_each(|slot| self.slot_bits[start + slot.number as usize / 64] |= 1 << (slot.number % 64));
            let salt = triggers.channels[channel as usize].salt;
            let own_longest = slots.iter().fold(0, |longest, slot| slot.longest.max(longest));
            let filters = slots.iter().map(|slot| &triggers.paths.filters[slot.id as usize]);
            let filter = filters.fold(KeyFilter::default(), KeyFilter::union);
            self.watches.push(Watch { salt, filter, longest: own_longest, channel, slots: start as u32, modes });
            (all_modes, longest) = (all_modes | modes, longest.max(own_longest));
        }
        let mut checks = [self.checks.len() as u32; CheckKind::ALL.len() + 1];
        for kind in CheckKind::ALL {
            self.checks.extend(slots.iter().flat_map(|slot| triggers.checks.of(slot.id, kind)));
            checks[kind as usize + 1] = self.checks.len() as u32;
        }
        let [start, on_values, .., end] = checks;
        let needs_value = all_modes & mode::READS_VALUE != 0 || on_values < end;
        self.count += 1;
        let watches = first..self.watches.len() as u32;
        Reading {
            number: self.count,
            watches,
            checks,
            longest,
            forms: 0..0,
            modes: all_modes,
            needs_value,
            keeps_outcomes: end - start >= MANY_CHECKS && crate::tuning::Mechanism::ValueCache.is_on(),
        }
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.watches) + bytes(&self.slot_bits) + bytes(&self.checks) + bytes(&self.forms)
    }
}
