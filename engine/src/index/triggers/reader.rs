//! Reads one watched value: notes its facts, looks it up and tries its checks.
//!
//! For `<sku>tea</sku>` it notes the fact `sku = 'tea'`, probes the table for the list of that test, searches the
//! field's dictionaries for prefixes, suffixes and substrings of `tea`, and runs the checks of the paths that lead
//! there. What it finds is only collected. The sieve takes it up once all facts are known.

use super::computed::Scalar;
use super::keys::{self, Fact, Found, NO_FACT};
use super::paths::mode;
use super::probes::{self, Probe, Probes};
use super::reading::{Reading, Readings, Watch};
use super::sift::Sieve;
use super::value_cache::ValueCache;
use super::verify::Verifier;
use super::woken::{Hit, Woken};
use crate::expression::eval::Focus;
use crate::expression::number;
use crate::plan::twig::Kind;
use crate::plan::values;
use crate::tuning::{Mechanism, Threshold};

const RECENT: usize = 256;

pub(super) struct ReaderScratch {
    buffer: Vec<u8>,
    /// The computed text that is being read.
    computed: String,
    /// Lists that dictionaries have found, by their hash, each with the number of the search.
    recent: [(u32, u64); RECENT],
    searches: u64,
    /// What one value wakes, while its outcome is worked out.
    alone: Woken,
}

impl Default for ReaderScratch {
    fn default() -> Self {
        Self {
            buffer: Vec::new(),
            computed: String::new(),
            recent: [(0, 0); RECENT],
            searches: 0,
            alone: Woken::default(),
        }
    }
}

pub(super) struct Reader<'a, 'd> {
    pub(super) sieve: Sieve<'a, 'd>,
    pub(super) cache: &'a mut ValueCache,
    pub(super) scratch: &'a mut ReaderScratch,
    pub(super) probes: Probes<'d>,
}

/// A string of an element or of an attribute of it, or one that is computed there.
#[derive(Clone, Copy)]
pub(super) struct Value<'v, 'd> {
    pub(super) element: u32,
    pub(super) text: &'v str,
    /// The same, if it is one of the message's own strings. Those last, so their look-ups can wait.
    pub(super) stored: Option<&'d str>,
    /// It is the element's value and its one text node.
    pub(super) is_own_text: bool,
}

impl<'d> Reader<'_, 'd> {
    #[inline(always)]
    pub(super) fn read(&mut self, readings: &Readings, reading: &Reading, value: Value<'_, 'd>) {
        if reading.is_cached && value.text.len() <= Threshold::LongestCachedValue.get() && Mechanism::ValueCache.is_on()
        {
            self.read_by_cache(readings, reading, value);
        } else {
            self.read_afresh::<false>(readings, reading, value);
        }
        if self.sieve.scratch.woken.len() > Threshold::MostWoken.get() {
            self.drain_early(readings);
        }
    }

    /// Reads a text that is computed from a node's own. Few residual tests ask for it again, so it is not kept.
    #[inline(always)]
    pub(super) fn read_rewritten(
        &mut self,
        readings: &Readings,
        reading: &Reading,
        element: u32,
        value: u32,
        focus: Focus,
    ) {
        let mut text = std::mem::take(&mut self.scratch.computed);
        let compute = |Verifier { message, memory, .. }: &mut Verifier| {
            text.clear();
            memory.computed.worker.compute(message, value, focus, &mut memory.budget, (&mut text, &mut Vec::new()))
        };
        if self.sieve.on_account_of(readings, reading, compute).is_some() {
            self.read(readings, reading, Value { element, text: &text, stored: None, is_own_text: false });
        }
        self.scratch.computed = text;
    }

    /// Reads any other computed text or number. If it `repeats` at many nodes, the reading takes it up only once.
    #[inline(never)]
    pub(super) fn read_kept(
        &mut self,
        readings: &Readings,
        reading: &Reading,
        element: u32,
        (value, repeats): (u32, bool),
        focus: Focus,
    ) {
        let (mut text, mut number) = (std::mem::take(&mut self.scratch.computed), None);
        let is_news = self.sieve.on_account_of(readings, reading, |verifier| {
            let (scalar, last_reading) = verifier.scalar(value, focus)?;
            match scalar {
                _ if repeats && std::mem::replace(last_reading, reading.number) == reading.number => {
                    return Some(false);
                }
                Scalar::Number(own) => number = Some(own),
                Scalar::Text(own) => own.clone_into(&mut text),
            }
            Some(true)
        });
        match (is_news, number) {
            (Some(true), Some(number)) => self.read_number(readings, reading, element, number),
            (Some(true), None) => {
                self.read(readings, reading, Value { element, text: &text, stored: None, is_own_text: false })
            }
            _ => {}
        }
        self.scratch.computed = text;
    }

    /// Reads a computed number, which has only tests of numbers.
    fn read_number(&mut self, readings: &Readings, reading: &Reading, element: u32, number: f64) {
        let Sieve { triggers, verifier, scratch, .. } = &mut self.sieve;
        for watch in readings.watches(reading) {
            let hit = Hit { list: triggers.fields[watch.field as usize].present, element, slots: watch.slots };
            scratch.woken.hits.extend((watch.modes & mode::WAKES != 0).then_some(hit));
            if watch.modes & mode::NUMBER != 0 {
                let hash = keys::hash(watch.salt, Kind::NumberIs, (number + 0.0).to_bits());
                verifier.memory.facts.note(keys::fact(hash));
                let list = probes::find(triggers, hash, (watch.field, Kind::NumberIs), |test| test.number() == number);
                scratch.woken.hits.extend(list.map(|list| Hit { list, ..hit }));
            }
        }
        if reading.has_checks() {
            triggers.checks.run_on_number(readings.checks(reading), number, element, &mut scratch.woken.checks);
        }
        if scratch.woken.len() > Threshold::MostWoken.get() {
            self.drain_early(readings);
        }
    }

    #[cold]
    pub(super) fn drain_early(&mut self, readings: &Readings) {
        self.look_up();
        self.sieve.drain_early(readings, self.cache);
    }

    #[inline(never)]
    fn read_by_cache(&mut self, readings: &Readings, reading: &Reading, value: Value<'_, 'd>) {
        let (text, number) = (value.text.as_bytes(), 2 * reading.number + u32::from(value.is_own_text));
        let hash = keys::hash(number.into(), Kind::All, keys::digest(text));
        if let Some(known) = self.cache.find(hash, number, text) {
            Mechanism::ValueCache.count();
            return self.sieve.replay(self.cache.visit(known), value.element);
        }
        if self.sieve.answers.trace.is_some() || !self.cache.admits(hash) {
            return self.read_afresh::<false>(readings, reading, value);
        }
        self.look_up();
        std::mem::swap(&mut self.sieve.scratch.woken, &mut self.scratch.alone);
        self.read_afresh::<true>(readings, reading, value);
        self.look_up();
        std::mem::swap(&mut self.sieve.scratch.woken, &mut self.scratch.alone);
        self.sieve.distil(&self.scratch.alone, value.is_own_text, readings, &mut self.cache.next);
        self.scratch.alone.clear();
        let new = self.cache.insert(hash, number, text);
        self.sieve.replay(self.cache.visit(new), value.element);
    }

    /// If `KEEP`, facts go to the outcome that is being worked out.
    #[inline(always)]
    fn note<const KEEP: bool>(&mut self, fact: Fact) {
        if KEEP { self.cache.next.facts.push(fact) } else { self.sieve.verifier.memory.facts.note(fact) }
    }

    #[inline(always)]
    fn read_afresh<const KEEP: bool>(&mut self, readings: &Readings, reading: &Reading, value: Value<'_, 'd>) {
        let may_equal = reading.modes & mode::EQUALS != 0 && value.text.len() <= reading.longest as usize;
        let digest = if may_equal { keys::digest(value.text.as_bytes()) } else { 0 };
        for watch in readings.watches(reading) {
            if may_equal && watch.modes & mode::EQUALS != 0 {
                self.probe::<KEEP>(watch, Kind::Equals, digest, value);
            }
            if !KEEP || watch.modes & mode::PRESENT != 0 {
                self.note::<KEEP>(keys::fact(watch.salt));
            }
            if watch.modes & !(mode::PRESENT | mode::EQUALS) != 0 {
                self.read_more::<KEEP>(readings, watch, value);
            }
        }
        if reading.has_checks() {
            let Sieve { triggers, verifier, scratch, .. } = &mut self.sieve;
            let (lists, text) = (readings.checks(reading), (value.text, value.element));
            triggers.checks.run(
                verifier.message.level,
                lists,
                text,
                &mut self.scratch.buffer,
                &mut scratch.woken.checks,
            );
        }
    }

    #[inline(never)]
    fn read_more<const KEEP: bool>(&mut self, readings: &Readings, watch: &Watch, value: Value<'_, 'd>) {
        let (field, has) = (&self.sieve.triggers.fields[watch.field as usize], |mode| watch.modes & mode != 0);
        let hit = Hit { list: field.present, element: value.element, slots: watch.slots };
        if has(mode::WAKES) {
            self.sieve.scratch.woken.hits.push(hit);
        }
        if has(mode::NUMBER) {
            self.probe::<KEEP>(watch, Kind::NumberIs, (number::parse(value.text) + 0.0).to_bits(), value);
        }
        // Normalizing keeps the count of letters, so a value whose count no test has need not be normalized.
        if has(mode::NORMALIZED)
            && let Some(letters) = values::count_letters(value.text.as_bytes(), field.longest as usize)
            && (watch.filter.may_have(keys::hash_of_letters(watch.salt, letters)) || !Mechanism::KeyFilter.is_used())
            && let Some(normal) = values::normalize(value.text, field.longest as usize, &mut self.scratch.buffer)
        {
            let digest = keys::digest(normal);
            self.probe::<KEEP>(watch, Kind::Normalized, digest, value);
        }
        if has(mode::PREFIX | mode::SUFFIX | mode::CONTAINS) {
            Mechanism::Dictionaries.count();
            let (level, text) = (self.sieve.verifier.message.level, value.text.as_bytes());
            self.scratch.searches += 1;
            let mut report = |found: &[Found]| self.report::<KEEP>(readings, found, hit);
            for (affixes, mode) in [(&field.prefixes, mode::PREFIX), (&field.suffixes, mode::SUFFIX)] {
                if let Some(affixes) = affixes.as_ref().filter(|_| has(mode)) {
                    affixes.search(text, |found| report(&[found]));
                }
            }
            if let Some(substrings) = field.substrings.as_ref().filter(|_| has(mode::PREFIX)) {
                substrings.search(text, |found| report(&[found]));
            }
            if let Some(needles) = field.needles.as_ref().filter(|_| has(mode::CONTAINS)) {
                needles.search(level, text, &mut report);
            }
        }
    }

    /// One value can have a string many times. A repeat that slips through costs only time.
    #[inline(always)]
    fn report<const KEEP: bool>(&mut self, readings: &Readings, found: &[Found], hit: Hit) {
        found.iter().for_each(|found| self.note::<KEEP>(found.fact));
        let strings = &mut self.sieve.scratch.woken.strings;
        let mut count = strings.len();
        strings.resize(count + found.len(), (hit, [NO_FACT; 2]));
        for &Found { list, needs, .. } in found {
            let recent = &mut self.scratch.recent[(list.wrapping_mul(0x9e37_79b9) >> 24) as usize % RECENT];
            let last = std::mem::replace(recent, (list, self.scratch.searches));
            (strings[count].0.list, strings[count].1) = (list, needs);
            count += usize::from((list != 0) & (last != *recent));
        }
        strings.truncate(count);
        if !KEEP && count > Threshold::MostWoken.get() {
            self.drain_early(readings);
        }
    }

    #[inline(always)]
    fn probe<const KEEP: bool>(&mut self, watch: &Watch, kind: Kind, constant: u64, value: Value<'_, 'd>) {
        let hash = keys::hash(watch.salt, kind, constant);
        self.note::<KEEP>(keys::fact(hash));
        let hit = Hit { list: 0, element: value.element, slots: watch.slots };
        let is_wanted = watch.filter.may_have(hash) || !Mechanism::KeyFilter.is_used();
        match value.stored {
            Some(text) => {
                let probe = Probe { hash, text, field: watch.field, kind, hit };
                if !self.probes.push_if(is_wanted, probe, self.sieve.triggers) {
                    self.look_up();
                }
            }
            None if is_wanted => {
                let probe = Probe { hash, text: value.text, field: watch.field, kind, hit };
                self.sieve.scratch.woken.hits.extend(probe.search(self.sieve.triggers));
            }
            None => {}
        }
    }

    #[inline(never)]
    pub(super) fn look_up(&mut self) {
        self.probes.look_up(self.sieve.triggers, &mut self.sieve.scratch.woken.hits);
    }
}
