//! What a state has done with a node's value: the look-ups and the checks of all its slots, in flat lists.

use std::ops::Range;

use crate::index::bytes;
use crate::index::triggers::Triggers;
use crate::index::triggers::paths::{Slot, mode};
use crate::index::triggers::record::{Check, Row};
use crate::plan::twig::{Kind, Twig};
use crate::words;

/// One channel at one state.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    pub(super) salt: u64,
    pub(super) channel: u32,
    /// Where the bits of the channel's slots that lead here start.
    pub(super) slots: u32,
    pub(super) modes: u8,
}

/// A check's test, made ready.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    /// The first bytes of a text, or the bits of a lower limit.
    pub(super) constant: u64,
    /// Which of those bytes count, or the sign bit if the number is to be negated first.
    pub(super) mask: u64,
    pub(super) test: u32,
    pub(super) len: u32,
}

#[derive(Clone)]
pub(super) struct Reading {
    pub(super) watches: Range<u32>,
    /// Where its trials start for presence, ranges, prefixes and substrings, and where they end.
    pub(super) trials: [u32; 5],
    /// No longer value is tested for equality.
    pub(super) longest: u32,
    pub(super) modes: u8,
    pub(super) needs_value: bool,
}

#[derive(Default)]
pub(super) struct Readings {
    pub(super) watches: Vec<Watch>,
    pub(super) slot_bits: Vec<u64>,
    pub(super) trials: Vec<Trial>,
    /// One for each trial.
    pub(super) rows: Vec<Row>,
    checks: Vec<Check>,
}

impl Readings {
    pub(super) fn add(&mut self, triggers: &Triggers, slots: &mut [Slot]) -> Reading {
        slots.sort_unstable_by_key(|slot| slot.channel);
        let (first, mut all_modes, mut longest) = (self.watches.len() as u32, 0, 0);
        for slots in slots.chunk_by(|a, b| a.channel == b.channel) {
            let (channel, start) = (slots[0].channel, self.slot_bits.len());
            let modes = slots.iter().fold(0, |modes, slot| modes | slot.modes);
            if modes == 0 {
                continue;
            }
            self.slot_bits.resize(start + triggers.paths.width(channel).div_ceil(64), 0);
            slots.iter().for_each(|slot| self.slot_bits[start + slot.number as usize / 64] |= 1 << (slot.number % 64));
            let of_channel = &triggers.channels[channel as usize];
            self.watches.push(Watch { salt: of_channel.salt, channel, slots: start as u32, modes });
            (all_modes, longest) = (all_modes | modes, longest.max(of_channel.longest as u32));
        }
        let trials = self.add_trials(triggers, slots);
        let needs_value = all_modes & mode::READS_VALUE != 0 || trials[1] < trials[4];
        Reading { watches: first..self.watches.len() as u32, trials, longest, modes: all_modes, needs_value }
    }

    fn add_trials(&mut self, triggers: &Triggers, slots: &[Slot]) -> [u32; 5] {
        let test = |check: &Check| Twig::at(&triggers.code, check.test as usize);
        let rank = |check: &Check| match test(check).kind() {
            Kind::AtLeast | Kind::AtMost => 1,
            Kind::StartsWith => 2,
            Kind::Contains => 3,
            _ => 0,
        };
        self.checks.clear();
        self.checks.extend(slots.iter().flat_map(|slot| triggers.checks.get(slot.id as usize)));
        // Like tests side by side make for predictable branches.
        self.checks.sort_by_cached_key(|check| (rank(check), check.row.guard.residual != 0, test(check).operand()));
        let start = self.trials.len();
        for check in &self.checks {
            let test = test(check);
            let (constant, mask) = match test.kind() {
                Kind::AtLeast => (test.number().to_bits(), 0),
                Kind::AtMost => ((-test.number()).to_bits(), 1 << 63),
                _ => (words::word_at(test.text(), 0), words::mask(test.text().len())),
            };
            self.trials.push(Trial { constant, mask, test: check.test, len: test.operand() });
            self.rows.push(check.row);
        }
        std::array::from_fn(|kind| (start + self.checks.partition_point(|check| rank(check) < kind)) as u32)
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.watches) + bytes(&self.slot_bits) + bytes(&self.trials) + bytes(&self.rows)
    }
}
