//! Walks the elements with the DFA to list the watched nodes, and has those read.

use smallvec::SmallVec;

use super::dfa::{Dfa, StateId};
use super::outcomes::Outcomes;
use super::reader::Reader;
use super::reading::{Reading, Readings};
use super::tours::Stop;
use crate::document::NameId;
use crate::index::transitions::next_element;
use crate::plan::{Class, Symbol};

/// Watched nodes are read once so many are listed.
const STOPS: usize = 1024;
/// Reading this much for each element is no great work, however they nest.
const SHORT_VALUE: usize = 512;

pub(super) struct WalkScratch {
    /// By element.
    states: Vec<StateId>,
    stops: Box<[Stop; STOPS]>,
}

impl Default for WalkScratch {
    fn default() -> Self {
        Self { states: Vec::new(), stops: Box::new([Stop::default(); STOPS]) }
    }
}

#[inline(always)]
pub(super) fn walk(dfa: &mut Dfa, cache_bytes: usize, reader: &mut Reader, scratch: &mut WalkScratch) {
    if dfa.start.watches_attributes() {
        read_properties(dfa, reader);
    }
    let template =
        reader.sieve.message.document.tape().template().filter(|_| crate::tuning::Mechanism::Tours.is_used());
    match dfa.tours.get(template) {
        Some(stops) => read(dfa, reader, stops),
        None => {
            let (count, is_whole) = list(dfa, cache_bytes, reader, scratch);
            dfa.tours.keep(template.filter(|_| is_whole), &scratch.stops[..count]);
            read(dfa, reader, &scratch.stops[..count]);
        }
    }
    reader.look_up();
    reader.sieve.finish(&dfa.readings, reader.outcomes);
}

/// In the DFA, a property's symbol stands for its name.
#[inline(never)]
fn read_properties(dfa: &mut Dfa, reader: &mut Reader) {
    let (triggers, message) = (reader.sieve.triggers, reader.sieve.message);
    for &(name, value) in message.document.properties() {
        let Some(symbol) = message.symbols.property(name) else { continue };
        let (name, class) = (NameId(symbol.0), Class { exact: symbol, local: Symbol::ANY });
        let state =
            dfa.known_attribute(dfa.start, name).unwrap_or_else(|| dfa.add_attribute(triggers, dfa.start, name, class));
        if state.watches() {
            reader.read(&dfa.readings, &dfa.state(state).whole, 0, value, false);
        }
    }
}

/// Returns how many stops are left to read, and whether that is all of them.
#[inline(never)]
fn list(dfa: &mut Dfa, cache_bytes: usize, reader: &mut Reader, scratch: &mut WalkScratch) -> (usize, bool) {
    let message = reader.sieve.message;
    let tape = message.document.tape();
    let (elements, WalkScratch { states, stops }) = (tape.elements(), scratch);
    if states.len() < elements.len() {
        states.resize(elements.len(), StateId::default());
    }
    let states = &mut states[..elements.len()];
    let (mut count, mut is_whole) = (0, true);
    let (mut number, mut state) = (0, dfa.start);
    loop {
        states[number] = state;
        let mut note = |dfa: &Dfa, reader: &mut Reader, state: StateId, attribute: u32| {
            stops[count % STOPS] = Stop { state, element: number as u32, attribute };
            count += usize::from(state.watches());
            if count == STOPS {
                read(dfa, reader, &stops[..]);
                (count, is_whole) = (0, false);
            }
        };
        note(dfa, reader, state, Stop::NO_ATTRIBUTE);
        if state.watches_attributes() {
            for attribute in tape.attributes_of(number as u32) {
                let name = tape.attributes()[attribute as usize].name;
                let known = dfa.known_attribute(state, name);
                let own =
                    known.unwrap_or_else(|| dfa.add_attribute(reader.sieve.triggers, state, name, message.class(name)));
                note(dfa, reader, own, attribute);
            }
        }
        number = next_element(number, &elements[number], !state.leads_on());
        let Some(element) = elements.get(number) else { return (count, is_whole) };
        state = dfa.known_child(states[element.parent as usize], element.name).unwrap_or_else(|| {
            let is_full = dfa.memory() > cache_bytes.max(dfa.floor);
            if is_full {
                read(dfa, reader, &stops[..count]);
                (count, is_whole) = (0, false);
                reader.drain_early(&dfa.readings);
                reader.sieve.verifier.meter().forget_readings();
                (*dfa, *reader.outcomes) = (Dfa::new(reader.sieve.triggers), Outcomes::new(cache_bytes));
            }
            add_child(dfa, is_full, reader, number, states)
        });
    }
}

/// A DFA that `is_new` first needs the states of the element's ancestors.
#[cold]
#[inline(never)]
fn add_child(dfa: &mut Dfa, is_new: bool, reader: &Reader, number: usize, states: &mut [StateId]) -> StateId {
    let (triggers, message) = (reader.sieve.triggers, reader.sieve.message);
    let elements = message.document.tape().elements();
    let mut chain: SmallVec<[usize; 16]> = smallvec::smallvec![number];
    if is_new {
        states[0] = dfa.start;
        let parent = |number: &usize| Some(elements[*number].parent as usize).filter(|&parent| parent != 0);
        chain.extend(std::iter::successors(parent(&number), parent));
    }
    for &number in chain.iter().rev() {
        let element = &elements[number];
        let parent = states[element.parent as usize];
        let known = dfa.known_child(parent, element.name);
        states[number] =
            known.unwrap_or_else(|| dfa.add_child(triggers, parent, element.name, message.class(element.name)));
    }
    if is_new {
        dfa.floor = 2 * dfa.memory();
    }
    states[number]
}

#[inline(never)]
fn read(dfa: &Dfa, reader: &mut Reader, stops: &[Stop]) {
    let (document, readings) = (reader.sieve.message.document, &dfa.readings);
    for stop @ &Stop { state, element, attribute } in stops {
        let (state, is_own_text) = (dfa.state(state), attribute == Stop::NO_ATTRIBUTE);
        match (stop.simple_value(document), state.apart.map(|apart| &dfa.apart[apart as usize])) {
            (Some(value), _) => reader.read(readings, &state.whole, element, value, is_own_text),
            (None, Some([of_value, of_text])) => read_apart(readings, of_value, Some(of_text), reader, element),
            (None, None) => read_apart(readings, &state.whole, None, reader, element),
        }
    }
}

#[inline(never)]
fn read_apart(readings: &Readings, of_value: &Reading, of_text: Option<&Reading>, reader: &mut Reader, element: u32) {
    let document = reader.sieve.message.document;
    let value = if of_value.needs_value { document.element_value(element) } else { "" };
    if value.len() > SHORT_VALUE && document.tape().elements()[element as usize].end > element + 1 {
        reader.read_nested(readings, of_value, element, value);
    } else {
        reader.read(readings, of_value, element, value, false);
    }
    let Some(of_text) = of_text else { return };
    let mut last = None;
    document.find_text(element, |value| {
        // Indentation repeats, and tells nothing new.
        if last.replace(value) != Some(value) {
            reader.read(readings, of_text, element, value, false);
        }
        None::<()>
    });
}
