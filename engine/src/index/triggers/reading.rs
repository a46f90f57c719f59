//! What is to be done with a value in one state: the look-ups and the checks of all its nodes, in flat lists.
//!
//! A `price` that `/a/price`, `//price` and `/a/*` lead to has two *watches*: one on the field `price`, with the slots
//! of the first two paths, and one on the field `*`.

use std::ops::Range;

use super::checks::{CheckLists, NeedleGroup};
use super::keys::KeyFilter;
use super::paths::{computes, mode};
use super::tables::Triggers;
use crate::support::memory::bytes;
use crate::tuning::Threshold;

/// Which tests of an element a string is read for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subjects {
    Value = 1,
    Text = 2,
    /// The element's value is its one text node.
    Both = 3,
}

/// One field in one state.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    pub(super) salt: u64,
    pub(super) filter: KeyFilter,
    pub(super) field: u32,
    /// Where the bits of the field's slots that lead here start.
    pub(super) slots: u32,
    pub(super) modes: u8,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    /// From 1.
    pub(super) number: u32,
    watches: [u32; 2],
    /// Where its checks of each kind start, and where the last end.
    checks: [u32; 4],
    first_group: u32,
    /// Where the count of the values that are computed here stands, with their numbers after it. 0 is none.
    pub(super) computed: u32,
    /// No longer value is tested for equality.
    pub(super) longest: u32,
    pub(super) modes: u8,
    /// If not, it only matters that the node is there.
    pub(super) needs_value: bool,
    pub(super) is_cached: bool,
}

impl Reading {
    #[inline(always)]
    pub(super) fn has_checks(&self) -> bool {
        self.checks[0] != self.checks[3]
    }

    /// It has nothing to do, as for a value that is tested only on an element's text nodes.
    pub(super) fn is_empty(&self) -> bool {
        self.modes == 0 && !self.has_checks() && self.computed == 0
    }
}

#[derive(Default)]
pub(super) struct Readings {
    watches: Vec<Watch>,
    slot_bits: Vec<u64>,
    checks: Vec<u32>,
    groups: Vec<NeedleGroup>,
    computed: Vec<u32>,
    count: u32,
    by_kind: [Vec<u32>; 3],
}

impl Readings {
    #[inline(always)]
    pub(super) fn watches(&self, reading: &Reading) -> &[Watch] {
        &self.watches[reading.watches[0] as usize..reading.watches[1] as usize]
    }

    /// Tells whether a slot is among those of a watch.
    #[inline(always)]
    pub(super) fn leads_here(&self, slots: u32) -> impl Fn(u32) -> bool {
        let bits = &self.slot_bits[slots as usize..];
        move |slot| bits[slot as usize / 64] >> (slot % 64) & 1 != 0
    }

    #[inline(always)]
    pub(super) fn checks(&self, reading: &Reading) -> CheckLists<'_> {
        let list = |kind: usize| &self.checks[reading.checks[kind] as usize..reading.checks[kind + 1] as usize];
        let (ranges, affixes, needles) = (list(0), list(1), list(2));
        CheckLists { ranges, affixes, needles, groups: &self.groups[reading.first_group as usize..] }
    }

    /// The value at this place among those that are computed for a reading.
    #[inline]
    pub(super) fn computed(&self, reading: &Reading, place: u32) -> Option<u32> {
        let at = reading.computed as usize;
        (at != 0 && place < self.computed[at]).then(|| self.computed[at + 1 + place as usize])
    }

    #[cold]
    fn add_computed(&mut self, triggers: &Triggers, nodes: &[u32]) -> u32 {
        let mut values: Vec<u32> =
            nodes.iter().flat_map(|&node| triggers.paths.computed.get(node as usize)).copied().collect();
        values.sort_unstable();
        values.dedup();
        let at = self.computed.len().max(1);
        self.computed.resize(at + 1, values.len() as u32);
        self.computed.extend(values);
        at as u32
    }

    pub(super) fn add(&mut self, triggers: &Triggers, nodes: &[u32], subjects: Subjects) -> Reading {
        let (paths, first_watch) = (&triggers.paths, self.watches.len());
        let pick = |[of_value, of_text]: [u8; 2]| (of_value * (subjects as u8 & 1)) | (of_text * (subjects as u8 >> 1));
        self.count += 1;
        let mut reading = Reading { number: self.count, first_group: self.groups.len() as u32, ..Reading::default() };
        let mut computes = 0;
        for &number in nodes {
            let node = &paths.nodes[number as usize];
            self.by_kind.iter_mut().zip(paths.checks(number)).for_each(|(list, own)| append(list, own));
            computes |= pick(node.computes);
            let modes @ 1.. = pick(node.modes) else { continue };
            let known = self.watches[first_watch..].iter().position(|watch| watch.field == node.field);
            let watch = match known {
                Some(known) => &mut self.watches[first_watch + known],
                None => {
                    let (field, slots) = (&triggers.fields[node.field as usize], self.slot_bits.len() as u32);
                    self.slot_bits.resize((slots + field.slots.div_ceil(32)) as usize, 0);
                    reading.longest = reading.longest.max(field.longest);
                    let (salt, filter) = (field.salt, KeyFilter::default());
                    self.watches.push(Watch { salt, filter, field: node.field, slots, modes: 0 });
                    self.watches.last_mut().expect("it was just added")
                }
            };
            (watch.modes, reading.modes) = (watch.modes | modes, reading.modes | modes);
            watch.filter = watch.filter.union(&paths.filters[number as usize]);
            self.slot_bits[(watch.slots + node.slot / 32) as usize] |= (subjects as u64) << (node.slot % 32 * 2);
        }
        reading.watches = [first_watch as u32, self.watches.len() as u32];
        reading.checks[0] = self.checks.len() as u32;
        for (list, end) in self.by_kind.iter_mut().zip(&mut reading.checks[1..]) {
            if subjects != Subjects::Both {
                list.retain(|&check| triggers.checks.is_for_text(check) == (subjects == Subjects::Text));
            }
            self.checks.append(list);
            *end = self.checks.len() as u32;
        }
        triggers.checks.group_needles(&self.checks[reading.checks[2] as usize..], &mut self.groups);
        let is_looked_up = reading.modes & !(mode::PRESENT | mode::WAKES) != 0;
        if computes != 0 {
            reading.computed = self.add_computed(triggers, nodes);
        }
        reading.needs_value =
            is_looked_up || computes & computes::FROM_TEXT != 0 || triggers.checks.need_value(self.checks(&reading));
        reading.is_cached = (reading.checks[3] - reading.checks[0]) as usize >= Threshold::FewestCachedChecks.get();
        reading
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.watches)
            + bytes(&self.slot_bits)
            + bytes(&self.checks)
            + bytes(&self.groups)
            + bytes(&self.computed)
    }
}

/// Most nodes have a few checks or none. Writing four and taking some back saves a mispredicted branch.
#[inline(always)]
fn append(list: &mut Vec<u32>, numbers: Range<u32>) {
    let end = list.len() + numbers.len();
    list.extend_from_slice(&[numbers.start, numbers.start + 1, numbers.start + 2, numbers.start + 3]);
    if numbers.len() > 4 {
        list.extend(numbers.start + 4..numbers.end);
    }
    list.truncate(end);
}
