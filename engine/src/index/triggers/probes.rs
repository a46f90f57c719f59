//! Look-ups of values in the table of equalities, made several at a time so that their cache misses overlap.

use arrayvec::ArrayVec;

use super::forms::Forms;
use super::lists;
use super::tables::Triggers;
use super::values;
use super::woken::Hit;
use crate::expression::text::Form;
use crate::plan::twig::Kind;

const MOST: usize = 32;

pub(super) struct Probe<'d> {
    pub(super) hash: u64,
    /// A value of the message, and the form of it that is looked up.
    pub(super) source: (&'d str, Option<Form>),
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
    pub(super) fn look_up(&mut self, triggers: &Triggers, forms: &mut Forms, hits: &mut Vec<Hit>) {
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
            if probe.has_key(lists, probe.hit.list, forms) {
                hits.push(probe.hit);
            } else {
                hits.extend(probe.search(triggers, forms));
            }
        }
        self.0.clear();
    }
}

impl Probe<'_> {
    #[inline(always)]
    fn has_key(&self, lists: &[u64], list: u32, forms: &mut Forms) -> bool {
        let (field, test) = lists::key(lists, list);
        (field == self.field) & (test.kind() == self.kind)
            && match self.source {
                (value, None) if self.kind == Kind::Equals => values::equals(test, value),
                (value, None) => values::passes(test, value, forms),
                (value, Some(form)) => forms.with(form, value, |text, forms| values::passes(test, text, forms)),
            }
    }

    #[cold]
    fn search(&self, Triggers { table, lists, .. }: &Triggers, forms: &mut Forms) -> Option<Hit> {
        let list = table.candidates(self.hash).find(|&list| self.has_key(lists, list, forms))?;
        Some(Hit { list, ..self.hit })
    }
}
