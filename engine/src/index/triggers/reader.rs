//! Reads one watched node: notes its facts, looks up its value and tries its checks.

use super::outcomes::{LONGEST_VALUE, Outcomes};
use super::probes::{Probe, Probes};
use super::reading::{Reading, Readings, Watch};
use super::sift::{Hit, Sieve, Woken};
use super::values;
use crate::expression::number;
use crate::expression::text::Form;
use crate::index::triggers::checks::Test;
use crate::index::triggers::keys::{self, Fact, Found, NO_FACT};
use crate::index::triggers::paths::mode;
use crate::plan::twig::Kind;
use crate::support::grouping::slice;
use crate::support::words;

/// A message that wakes more has that sifted on the way, without the help of facts.
const MOST_WOKEN: usize = 1 << 16;
const RECENT: usize = 256;

pub(super) struct ReaderScratch {
    normalized: Vec<u8>,
    /// Records that were found, by their hash, each with the number of the search.
    recent: [(u32, u64); RECENT],
    searches: u64,
    /// What one value wakes, while its outcome is worked out.
    alone: Woken,
}

impl Default for ReaderScratch {
    fn default() -> Self {
        Self { normalized: Vec::new(), recent: [(0, 0); RECENT], searches: 0, alone: Woken::default() }
    }
}

pub(super) struct Reader<'a, 'd> {
    pub(super) sieve: Sieve<'a, 'd>,
    pub(super) outcomes: &'a mut Outcomes,
    scratch: &'a mut ReaderScratch,
    probes: Probes<'d>,
}

/// A node to read.
#[derive(Clone, Copy)]
struct Node<'v, 'd> {
    element: u32,
    value: &'v str,
    /// The message's own value, and the form that `value` is of it.
    source: (&'d str, Option<Form>),
    /// It is the element itself, and the value is its one text node.
    is_own_text: bool,
}

impl<'a, 'd> Reader<'a, 'd> {
    #[inline(always)]
    pub(super) fn new(sieve: Sieve<'a, 'd>, outcomes: &'a mut Outcomes, scratch: &'a mut ReaderScratch) -> Self {
        Self { sieve, outcomes, scratch, probes: Probes::default() }
    }

    /// Reads a value of an element, or of an attribute of it.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        readings: &Readings,
        reading: &Reading,
        element: u32,
        value: &'d str,
        is_own_text: bool,
    ) {
        self.read_node(readings, reading, Node { element, value, source: (value, None), is_own_text });
        if !reading.forms.is_empty() {
            self.read_forms(readings, reading, element, value, false);
        }
    }

    /// Reads a long value of an element that has others in it, as far as the meter allows.
    #[cold]
    pub(super) fn read_nested(&mut self, readings: &Readings, reading: &Reading, element: u32, value: &'d str) {
        let is_quick = reading.modes & mode::READS_ALL == 0 && !reading.has_checks();
        if is_quick || self.sieve.may_read(readings, reading, value.len()) {
            self.read_node(readings, reading, Node { element, value, source: (value, None), is_own_text: false });
        }
        self.read_forms(readings, reading, element, value, true);
    }

    #[inline(never)]
    fn read_forms(&mut self, readings: &Readings, reading: &Reading, element: u32, value: &'d str, is_metered: bool) {
        for &(form, ref reading) in slice(&readings.forms, &reading.forms) {
            // Changing its case leaves a third of a text at least.
            let is_too_long = matches!(form, Form::Lower | Form::Upper) && value.len() > 3 * reading.longest as usize;
            if is_too_long && reading.modes == mode::EQUALS && !reading.has_checks() {
                continue;
            }
            if !is_metered || self.sieve.may_read(readings, reading, value.len()) {
                let loan = self.sieve.verifier.formed().borrow(form, value);
                let node = Node { element, value: &loan.text, source: (value, Some(form)), is_own_text: false };
                self.read_node(readings, reading, node);
                self.sieve.verifier.formed().give_back(loan);
            }
        }
    }

    #[inline(always)]
    fn read_node(&mut self, readings: &Readings, reading: &Reading, node: Node<'_, 'd>) {
        if reading.keeps_outcomes && node.value.len() <= LONGEST_VALUE {
            self.read_by_outcome(readings, reading, node);
        } else {
            self.read_afresh::<false>(readings, reading, node);
        }
        if self.sieve.scratch.woken.len() > MOST_WOKEN {
            self.drain_early(readings);
        }
    }

    /// Sifts before the walk is over. Any fact may yet turn up, so all count as holding.
    #[cold]
    pub(super) fn drain_early(&mut self, readings: &Readings) {
        self.look_up();
        self.sieve.scratch.facts.note_all();
        self.sieve.drain(readings, self.outcomes);
    }

    #[inline(never)]
    fn read_by_outcome(&mut self, readings: &Readings, reading: &Reading, node: Node<'_, 'd>) {
        let (value, number) = (node.value.as_bytes(), 2 * reading.number + u32::from(node.is_own_text));
        let hash = keys::hash(number.into(), Kind::All, keys::digest(value));
        if let Some(outcome) = self.outcomes.get(hash, number, value) {
            return self.sieve.replay(self.outcomes, outcome, node.element);
        }
        if !self.outcomes.admits(hash) {
            return self.read_afresh::<false>(readings, reading, node);
        }
        self.look_up();
        let outcome = self.outcomes.begin(hash, number, value);
        std::mem::swap(&mut self.sieve.scratch.woken, &mut self.scratch.alone);
        self.read_afresh::<true>(readings, reading, node);
        self.look_up();
        std::mem::swap(&mut self.sieve.scratch.woken, &mut self.scratch.alone);
        self.sieve.distil(&self.scratch.alone, node.is_own_text, readings, self.outcomes);
        self.scratch.alone.clear();
        let outcome = self.outcomes.finish(outcome);
        self.sieve.replay(self.outcomes, &outcome, node.element);
    }

    /// If `KEEP`, facts go to the outcome that is being worked out.
    #[inline(always)]
    fn note<const KEEP: bool>(&mut self, fact: Fact) {
        if KEEP { self.outcomes.facts.push(fact) } else { self.sieve.scratch.facts.note(fact) }
    }

    #[inline(always)]
    fn read_afresh<const KEEP: bool>(&mut self, readings: &Readings, reading: &Reading, node: Node<'_, 'd>) {
        let may_equal = reading.modes & mode::EQUALS != 0 && node.value.len() <= reading.longest as usize;
        let digest = if may_equal { keys::digest(node.value.as_bytes()) } else { 0 };
        for watch in slice(&readings.watches, &reading.watches) {
            if may_equal && watch.modes & mode::EQUALS != 0 {
                self.probe::<KEEP>(watch, Kind::Equals, digest, node);
            }
            if !KEEP || watch.modes & mode::PRESENT != 0 {
                self.note::<KEEP>(keys::fact(watch.salt));
            }
            if watch.modes & !(mode::PRESENT | mode::EQUALS) != 0 {
                self.read_more::<KEEP>(readings, watch, node);
            }
        }
        if reading.has_checks() {
            self.try_checks(readings, reading.checks, node);
        }
    }

    #[inline(never)]
    fn read_more<const KEEP: bool>(&mut self, readings: &Readings, watch: &Watch, node: Node<'_, 'd>) {
        let channel = &self.sieve.triggers.channels[watch.channel as usize];
        let hit = Hit { record: channel.present, element: node.element, slots: watch.slots };
        if watch.modes & mode::WAKES != 0 {
            self.sieve.scratch.woken.hits.push(hit);
        }
        if watch.modes & mode::NUMBER != 0 {
            self.probe::<KEEP>(watch, Kind::NumberIs, (number::parse(node.value) + 0.0).to_bits(), node);
        }
        if watch.modes & mode::NORMALIZED != 0
            && let Some(digest) =
                values::normalize(node.value, watch.longest as usize, &mut self.scratch.normalized).map(keys::digest)
        {
            self.probe::<KEEP>(watch, Kind::Normalized, digest, node);
        }
        let level = self.sieve.message.level;
        self.scratch.searches += 1;
        let mut report = |found: &[Found]| self.report::<KEEP>(readings, found, hit);
        if let Some(prefixes) = channel.prefixes.as_ref().filter(|_| watch.modes & mode::PREFIX != 0) {
            prefixes.search(node.value.as_bytes(), |found| report(&[found]));
        }
        if let Some(needles) = channel.needles.as_ref().filter(|_| watch.modes & mode::CONTAINS != 0) {
            needles.search(level, node.value.as_bytes(), &mut report);
        }
    }

    /// One value can have a string many times. A repeat that slips through costs only time.
    #[inline(always)]
    fn report<const KEEP: bool>(&mut self, readings: &Readings, found: &[Found], hit: Hit) {
        found.iter().for_each(|found| self.note::<KEEP>(found.fact));
        let strings = &mut self.sieve.scratch.woken.strings;
        let mut count = strings.len();
        strings.resize(count + found.len(), (hit, [NO_FACT; 2]));
        for &Found { record, needs, .. } in found {
            let recent = &mut self.scratch.recent[(record.wrapping_mul(0x9e37_79b9) >> 24) as usize % RECENT];
            let last = std::mem::replace(recent, (record, self.scratch.searches));
            (strings[count].0.record, strings[count].1) = (record, needs);
            count += usize::from((record != 0) & (last != *recent || !crate::tuning::Mechanism::RecentStrings.is_on()));
        }
        strings.truncate(count);
        if !KEEP && count > MOST_WOKEN {
            self.drain_early(readings);
        }
    }

    #[inline(never)]
    fn try_checks(&mut self, readings: &Readings, [present, ranges, prefixes, substrings, end]: [u32; 5], node: Node) {
        let (checks, value, passed) =
            (&self.sieve.triggers.checks, node.value.as_bytes(), &mut self.sieve.scratch.woken.checks);
        let mut count = passed.len();
        passed.resize(count + (end - present) as usize, [0; 2]);
        #[inline(always)]
        fn keep(
            numbers: &[u32],
            tests: &[Test],
            element: u32,
            passed: &mut [[u32; 2]],
            passes: impl Fn(&Test) -> bool,
        ) -> usize {
            numbers.iter().fold(0, |count, &check| {
                passed[count] = [check, element];
                count + usize::from(passes(&tests[check as usize]))
            })
        }
        let (numbers, tests) = (|range| slice(&readings.checks, &range), &checks.tests[..]);
        let (number, head) =
            (if ranges < prefixes { number::parse(node.value) } else { f64::NAN }, words::word_at(value, 0));
        count += keep(numbers(present..ranges), tests, node.element, &mut passed[count..], |_| true);
        if !number.is_nan() {
            count += keep(numbers(ranges..prefixes), tests, node.element, &mut passed[count..], |test| {
                checks.is_in_range(test, number)
            });
        }
        count += keep(numbers(prefixes..substrings), tests, node.element, &mut passed[count..], |test| {
            checks.is_prefix(test, value, head)
        });
        count += keep(numbers(substrings..end), tests, node.element, &mut passed[count..], |test| {
            checks.is_substring(test, value)
        });
        passed.truncate(count);
    }

    #[inline(always)]
    fn probe<const KEEP: bool>(
        &mut self,
        watch: &Watch,
        kind: Kind,
        constant: u64,
        Node { element, source, .. }: Node<'_, 'd>,
    ) {
        let hash = keys::hash(watch.salt, kind, constant);
        self.note::<KEEP>(keys::fact(hash));
        let hit = Hit { record: 0, element, slots: watch.slots };
        let probe = Probe { hash, source, channel: watch.channel, kind, hit };
        if !self.probes.push_if(
            watch.filter.may_have(hash) | !crate::tuning::Mechanism::KeyFilter.is_on(),
            probe,
            self.sieve.triggers,
        ) {
            self.look_up();
        }
    }

    #[inline(never)]
    pub(super) fn look_up(&mut self) {
        let Sieve { triggers, verifier, scratch, .. } = &mut self.sieve;
        self.probes.look_up(triggers, verifier.formed(), &mut scratch.woken.hits);
    }
}
