//! Reads one watched node: notes its facts, looks up its value and tries its checks.

use smallvec::SmallVec;

use super::reading::{Reading, Readings, Watch};
use super::sift::{Hit, Sieve};
use super::values;
use crate::index::triggers::keys::{self, Found};
use crate::index::triggers::paths::mode;
use crate::index::triggers::record;
use crate::plan::twig::{Kind, Twig};
use crate::words;
use crate::xpath::number;

/// Look-ups are made this many at a time, so that their cache misses overlap.
const PROBES: usize = 32;

struct Probe<'d> {
    hash: u64,
    value: &'d str,
    channel: u32,
    kind: Kind,
    hit: Hit,
}

pub(super) struct Reader<'a, 'd> {
    pub(super) sieve: Sieve<'a, 'd>,
    normalized: &'a mut Vec<u8>,
    probes: SmallVec<[Probe<'d>; PROBES]>,
}

impl<'a, 'd> Reader<'a, 'd> {
    #[inline(always)]
    pub(super) fn new(sieve: Sieve<'a, 'd>, normalized: &'a mut Vec<u8>) -> Self {
        Self { sieve, normalized, probes: SmallVec::new() }
    }

    #[inline(always)]
    pub(super) fn read(
        &mut self,
        readings: &Readings,
        reading: &Reading,
        element: u32,
        value: impl FnOnce() -> &'d str,
    ) {
        let value = if reading.needs_value { value() } else { "" };
        let may_equal = reading.modes & mode::EQUALS != 0 && value.len() <= reading.longest as usize;
        let digest = if may_equal { keys::digest(value.as_bytes()) } else { 0 };
        for watch in &readings.watches[reading.watches.start as usize..reading.watches.end as usize] {
            self.sieve.note(keys::fact(watch.salt));
            if may_equal && watch.modes & mode::EQUALS != 0 {
                self.probe(readings, watch, Kind::Equals, digest, element, value);
            }
            if watch.modes & !(mode::PRESENT | mode::EQUALS | mode::PROBES) != 0 {
                self.read_more(readings, watch, element, value);
            }
        }
        if reading.trials[0] < reading.trials[4] {
            self.try_checks(readings, reading.trials, element, value);
        }
    }

    #[inline(never)]
    fn read_more(&mut self, readings: &Readings, watch: &Watch, element: u32, value: &'d str) {
        let channel = &self.sieve.triggers.channels[watch.channel as usize];
        let hit = Hit { record: channel.present, element, slots: watch.slots };
        if watch.modes & mode::WAKES != 0 {
            self.sieve.push(hit, readings);
        }
        if watch.modes & mode::NUMBER != 0 {
            self.probe(readings, watch, Kind::NumberIs, (number::parse(value) + 0.0).to_bits(), element, value);
        }
        if watch.modes & mode::NORMALIZED != 0
            && let Some(digest) = values::normalize(value, channel.longest, self.normalized).map(keys::digest)
        {
            self.probe(readings, watch, Kind::Normalized, digest, element, value);
        }
        let level = self.sieve.message.level;
        let mut report = |found: Found| {
            self.sieve.note(found.fact);
            if found.record != 0 {
                self.sieve.push_unless_recent(Hit { record: found.record, ..hit }, readings);
            }
        };
        if let Some(prefixes) = channel.prefixes.as_ref().filter(|_| watch.modes & mode::PREFIX != 0) {
            prefixes.search(value.as_bytes(), &mut report);
        }
        if let Some(needles) = channel.needles.as_ref().filter(|_| watch.modes & mode::CONTAINS != 0) {
            needles.search(level, value.as_bytes(), &mut report);
        }
    }

    #[inline(never)]
    fn try_checks(
        &mut self,
        readings: &Readings,
        [present, ranges, prefixes, substrings, end]: [u32; 5],
        element: u32,
        value: &str,
    ) {
        let (code, bytes) = (&self.sieve.triggers.code[..], value.as_bytes());
        let text = |test: u32| Twig::at(code, test as usize).text();
        self.sieve.try_each(readings, present..ranges, element, |_| true);
        if ranges < prefixes {
            let bits = number::parse(value).to_bits();
            self.sieve.try_each(readings, ranges..prefixes, element, |trial| {
                f64::from_bits(bits ^ trial.mask) >= f64::from_bits(trial.constant)
            });
        }
        let head = words::word_at(bytes, 0);
        self.sieve.try_each(readings, prefixes..substrings, element, |trial| {
            let heads_agree = (head & trial.mask == trial.constant) & (trial.len as usize <= bytes.len());
            if trial.len <= 8 { heads_agree } else { heads_agree && words::starts_with(bytes, text(trial.test)) }
        });
        self.sieve.try_each(readings, substrings..end, element, |trial| words::contains(bytes, text(trial.test)));
    }

    #[inline(always)]
    fn probe(&mut self, readings: &Readings, watch: &Watch, kind: Kind, constant: u64, element: u32, value: &'d str) {
        let hash = keys::hash(watch.salt, kind, constant);
        self.sieve.note(keys::fact(hash));
        if watch.modes & mode::PROBES != 0 {
            self.sieve.triggers.table.prefetch(hash);
            if self.probes.len() == PROBES {
                self.look_up(readings);
            }
            self.probes.push(Probe {
                hash,
                value,
                channel: watch.channel,
                kind,
                hit: Hit { record: 0, element, slots: watch.slots },
            });
        }
    }

    /// Makes the look-ups that wait.
    #[inline(never)]
    pub(super) fn look_up(&mut self, readings: &Readings) {
        let triggers = self.sieve.triggers;
        for probe in &mut self.probes {
            probe.hit.record = triggers.table.candidates(probe.hash).next().unwrap_or(0);
            record::prefetch(&triggers.records, probe.hit.record);
        }
        for probe in self.probes.iter().filter(|probe| probe.hit.record != 0) {
            let is_its_key = |&at: &u32| {
                let (channel, test) = record::key(&triggers.records, at);
                channel == probe.channel && test.kind() == probe.kind && values::passes(test, probe.value)
            };
            if let Some(record) = Some(probe.hit.record)
                .filter(is_its_key)
                .or_else(|| triggers.table.candidates(probe.hash).find(is_its_key))
            {
                self.sieve.push(Hit { record, ..probe.hit }, readings);
            }
        }
        self.probes.clear();
    }
}
