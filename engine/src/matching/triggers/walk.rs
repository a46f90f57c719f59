//! Walks the elements with the DFA, and looks up each watched node.

use smallvec::SmallVec;

use super::dfa::{Dfa, StateId, Watch};
use super::sift::{Hit, Sieve};
use super::values;
use crate::index::triggers::keys::{self, Found};
use crate::index::triggers::paths::{Subject, mode};
use crate::index::triggers::{Channel, record};
use crate::matching::transitions::next_element;
use crate::plan::twig::Kind;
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

pub(super) struct Walk<'w, 'a, 'd> {
    dfa: &'w mut Dfa,
    cache_bytes: usize,
    sieve: &'w mut Sieve<'a, 'd>,
    normalized: &'w mut Vec<u8>,
    probes: SmallVec<[Probe<'d>; PROBES]>,
}

impl<'w, 'a, 'd> Walk<'w, 'a, 'd> {
    #[inline(always)]
    pub(super) fn new(
        dfa: &'w mut Dfa,
        cache_bytes: usize,
        sieve: &'w mut Sieve<'a, 'd>,
        normalized: &'w mut Vec<u8>,
    ) -> Self {
        Self { dfa, cache_bytes, sieve, normalized, probes: SmallVec::new() }
    }

    #[inline(always)]
    pub(super) fn run(&mut self, states: &mut Vec<StateId>) {
        let elements = self.sieve.message.document.tape().elements();
        if states.len() < elements.len() {
            states.resize(elements.len(), StateId::default());
        }
        let states = &mut states[..elements.len()];
        states[0] = self.dfa.start;
        if self.dfa.start.watches() {
            self.read_element(0, self.dfa.start);
        }
        let mut number = 1;
        while let Some(element) = elements.get(number) {
            let state = match self.dfa.known_child(states[element.parent as usize], element.name) {
                Some(state) => state,
                None => self.add_child(number, states),
            };
            states[number] = state;
            if state.watches() {
                self.read_element(number as u32, state);
            }
            if state.watches_attributes() {
                self.read_attributes(number as u32, state);
            }
            number = next_element(number, element, !state.leads_on());
        }
        self.look_up();
        self.sieve.finish(&self.dfa.slot_bits);
    }

    #[cold]
    #[inline(never)]
    fn add_child(&mut self, number: usize, states: &mut [StateId]) -> StateId {
        let (paths, message) = (&self.sieve.triggers.paths, self.sieve.message);
        let elements = message.document.tape().elements();
        let mut chain: SmallVec<[usize; 16]> = smallvec::smallvec![number];
        let is_full = self.dfa.memory() > self.cache_bytes.max(self.dfa.floor);
        if is_full {
            self.look_up();
            self.sieve.drain_early(&self.dfa.slot_bits);
            *self.dfa = Dfa::new(paths);
            states[0] = self.dfa.start;
            let parent = |number: &usize| Some(elements[*number].parent as usize).filter(|&parent| parent != 0);
            chain.extend(std::iter::successors(parent(&number), parent));
        }
        for &number in chain.iter().rev() {
            let element = &elements[number];
            let parent = states[element.parent as usize];
            let known = self.dfa.known_child(parent, element.name);
            states[number] =
                known.unwrap_or_else(|| self.dfa.add_child(paths, parent, element.name, message.class(element.name)));
        }
        if is_full {
            self.dfa.floor = 2 * self.dfa.memory();
        }
        states[number]
    }

    #[inline(always)]
    fn read_element(&mut self, element: u32, state: StateId) {
        let document = self.sieve.message.document;
        for at in self.dfa.watches(state) {
            let watch = self.dfa.watch(at);
            if watch.subject == Subject::Text {
                self.read_texts(element, watch);
            } else {
                self.read(element, watch, || document.element_value(element));
            }
        }
    }

    #[inline(never)]
    fn read_texts(&mut self, element: u32, watch: Watch) {
        values::find_text(self.sieve.message.document, element, |text| {
            self.read(element, watch, || text);
            None::<()>
        });
    }

    #[inline(always)]
    fn read_attributes(&mut self, element: u32, owner: StateId) {
        let message = self.sieve.message;
        let tape = message.document.tape();
        for attribute in tape.attributes_of(element) {
            let name = tape.attributes()[attribute as usize].name;
            let known = self.dfa.known_attribute(owner, name);
            let state = known.unwrap_or_else(|| self.dfa.add_attribute(owner, name, message.class(name)));
            if state.watches() {
                for at in self.dfa.watches(state) {
                    self.read(element, self.dfa.watch(at), || message.document.attribute_value(attribute));
                }
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, element: u32, watch: Watch, value: impl FnOnce() -> &'d str) {
        let channel = &self.sieve.triggers.channels[watch.channel as usize];
        let hit = Hit { record: channel.present, element, slots: watch.slots };
        self.sieve.note(keys::fact(channel.salt));
        if watch.modes & mode::WAKES != 0 {
            self.sieve.push(hit, &self.dfa.slot_bits);
        }
        if watch.modes & mode::READS_VALUE == 0 {
            return;
        }
        let value = value();
        if watch.modes & mode::EQUALS != 0 && value.len() <= channel.longest {
            self.probe(watch, Kind::Equals, keys::hash(channel.salt, Kind::Equals, value.as_bytes()), value, hit);
        }
        if watch.modes & mode::READS_VALUE != mode::EQUALS {
            self.read_more(watch, channel, value, hit);
        }
    }

    #[inline(never)]
    fn read_more(&mut self, watch: Watch, channel: &Channel, value: &'d str, hit: Hit) {
        if watch.modes & mode::NUMBER != 0 {
            let number = number::parse(value) + 0.0;
            self.probe(
                watch,
                Kind::NumberIs,
                keys::hash(channel.salt, Kind::NumberIs, &number.to_ne_bytes()),
                value,
                hit,
            );
        }
        if watch.modes & mode::NORMALIZED != 0
            && let Some(normalized) = values::normalize(value, channel.longest, self.normalized)
        {
            let hash = keys::hash(channel.salt, Kind::Normalized, normalized);
            self.probe(watch, Kind::Normalized, hash, value, hit);
        }
        let level = self.sieve.message.level;
        let mut report = |found: Found| {
            self.sieve.note(found.fact);
            if found.record != 0 {
                self.sieve.push_unless_recent(Hit { record: found.record, ..hit }, &self.dfa.slot_bits);
            }
        };
        if let Some(prefixes) = channel.prefixes.as_ref().filter(|_| watch.modes & mode::PREFIX != 0) {
            prefixes.search(value.as_bytes(), &mut report);
        }
        if let Some(needles) = channel.needles.as_ref().filter(|_| watch.modes & mode::CONTAINS != 0) {
            needles.search(level, value.as_bytes(), &mut report);
        }
    }

    #[inline(always)]
    fn probe(&mut self, watch: Watch, kind: Kind, hash: u64, value: &'d str, hit: Hit) {
        self.sieve.note(keys::fact(hash));
        if watch.modes & mode::PROBES != 0 {
            self.sieve.triggers.table.prefetch(hash);
            if self.probes.len() == PROBES {
                self.look_up();
            }
            self.probes.push(Probe { hash, value, channel: watch.channel, kind, hit });
        }
    }

    #[inline(never)]
    fn look_up(&mut self) {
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
                self.sieve.push(Hit { record, ..probe.hit }, &self.dfa.slot_bits);
            }
        }
        self.probes.clear();
    }
}
