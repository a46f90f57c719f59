//! Look-ups of values in the table of equalities, made several at a time so that their cache misses overlap.

use arrayvec::ArrayVec;

use super::lists;
use super::tables::Triggers;
use super::woken::Hit;
use crate::expression::number;
use crate::plan::twig::{Kind, Twig};
use crate::plan::values;

const MOST: usize = 32;

pub(super) struct Probe<'d> {
    pub(super) hash: u64,
    pub(super) text: &'d str,
    pub(super) field: u32,
    pub(super) kind: Kind,
    pub(super) hit: Hit,
}

#[derive(Default)]
pub(super) struct Probes<'d>(ArrayVec<Probe<'d>, MOST>);

impl<'d> Probes<'d> {
    /// Returns whether there is room for another.
    #[inline(always)]
    pub(super) fn push_if(&mut self, is_wanted: bool, probe: Probe<'d>, triggers: &Triggers) -> bool {
        let waiting = self.0.len();
        triggers.table.prefetch(std::hint::select_unpredictable(is_wanted, probe.hash, 0));
        self.0.push(probe);
        // SAFETY: this keeps the probe or drops it, as `truncate` would with a branch that cannot be predicted.
        unsafe { self.0.set_len(waiting + usize::from(is_wanted)) };
        !self.0.is_full()
    }

    /// Makes the look-ups that wait.
    #[inline(always)]
    pub(super) fn look_up(&mut self, triggers: &Triggers, hits: &mut Vec<Hit>) {
        let Triggers { table, lists, .. } = triggers;
        // Those that find nothing drop out without a branch.
        let (mut found, mut count) = ([0_u8; MOST], 0);
        for (probe, number) in self.0.iter_mut().zip(0..) {
            probe.hit.list = table.first_candidate(probe.hash);
            lists::prefetch::<2>(lists, probe.hit.list);
            found[count % MOST] = number;
            count += usize::from(probe.hit.list != 0);
        }
        for &number in &found[..count] {
            let probe = &self.0[usize::from(number)];
            // With few look-ups there is nothing else to overlap, and time to fetch what may not be needed.
            if count <= 2 {
                lists::prefetch::<4>(lists, probe.hit.list + 16);
            }
            if has_key(lists, probe.hit.list, (probe.field, probe.kind), |test| probe.passes(test)) {
                hits.push(probe.hit);
            } else {
                hits.extend(probe.search(triggers));
            }
        }
        self.0.clear();
    }
}

impl Probe<'_> {
    #[inline(always)]
    fn passes(&self, test: Twig) -> bool {
        match self.kind {
            Kind::NumberIs => number::parse(self.text) == test.number(),
            _ => values::text_passes(test, self.text),
        }
    }

    /// Makes the look-up by itself.
    #[inline(never)]
    pub(super) fn search(&self, triggers: &Triggers) -> Option<Hit> {
        let list = find(triggers, self.hash, (self.field, self.kind), |test| self.passes(test))?;
        Some(Hit { list, ..self.hit })
    }
}

/// The list with this hash whose test is on this field, is of this kind and `passes`.
#[inline]
pub(super) fn find(triggers: &Triggers, hash: u64, key: (u32, Kind), passes: impl Fn(Twig) -> bool) -> Option<u32> {
    triggers.table.candidates(hash).find(|&list| has_key(&triggers.lists, list, key, &passes))
}

#[inline(always)]
fn has_key(lists: &[u64], list: u32, (field, kind): (u32, Kind), passes: impl Fn(Twig) -> bool) -> bool {
    let (own_field, test) = lists::key(lists, list);
    (own_field == field) & (test.kind() == kind) && passes(test)
}
