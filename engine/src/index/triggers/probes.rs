//! Look-ups of values among the keys, made several at a time so that their cache misses overlap.

use arrayvec::ArrayVec;

use super::formed::Formed;
use super::sift::Hit;
use super::values;
use crate::expression::text::Form;
use crate::index::triggers::{Triggers, record};
use crate::plan::twig::Kind;

const MOST: usize = 32;

pub(super) struct Probe<'d> {
    pub(super) hash: u64,
    /// A value of the message, and the form of it that is looked up.
    pub(super) source: (&'d str, Option<Form>),
    pub(super) channel: u32,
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
    pub(super) fn look_up(&mut self, triggers: &Triggers, formed: &mut Formed, hits: &mut Vec<Hit>) {
        let Triggers { table, records, .. } = triggers;
        // Those that find nothing drop out without a branch.
        let (mut found, mut count) = ([0_u8; MOST], 0);
        for (probe, number) in self.0.iter_mut().zip(0..) {
            probe.hit.record = table.first_candidate(probe.hash);
            record::prefetch::<2>(records, probe.hit.record);
            found[count % MOST] = number;
            count += usize::from(probe.hit.record != 0);
        }
        for &number in &found[..count] {
            let probe = &self.0[usize::from(number)];
            // With few look-ups there is nothing else to overlap, and time to fetch what may not be needed.
            if count <= 2 {
                record::prefetch::<4>(records, probe.hit.record + 16);
            }
            if probe.has_key(records, probe.hit.record, formed) {
                hits.push(probe.hit);
            } else {
                hits.extend(probe.search(triggers, formed));
            }
        }
        self.0.clear();
    }
}

impl Probe<'_> {
    #[inline(always)]
    fn has_key(&self, records: &[u64], record: u32, formed: &mut Formed) -> bool {
        let (channel, test) = record::key(records, record);
        (channel == self.channel) & (test.kind() == self.kind)
            && match self.source {
                (value, None) if self.kind == Kind::Equals => values::equals(test, value),
                (value, None) => values::passes(test, value, formed),
                (value, Some(form)) => formed.with(form, value, |text, formed| values::passes(test, text, formed)),
            }
    }

    #[cold]
    fn search(&self, Triggers { table, records, .. }: &Triggers, formed: &mut Formed) -> Option<Hit> {
        let record = table.candidates(self.hash).find(|&record| self.has_key(records, record, formed))?;
        Some(Hit { record, ..self.hit })
    }
}
