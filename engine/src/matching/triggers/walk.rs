//! Walks the elements with the DFA, and has each watched node read.

use smallvec::SmallVec;

use super::dfa::{Dfa, StateId};
use super::outcomes::Outcomes;
use super::reader::{Node, Reader};
use super::reading::{Reading, Readings};
use crate::matching::transitions::next_element;

#[inline(always)]
pub(super) fn walk(dfa: &mut Dfa, cache_bytes: usize, reader: &mut Reader, states: &mut Vec<StateId>) {
    let elements = reader.sieve.message.document.tape().elements();
    if states.len() < elements.len() {
        states.resize(elements.len(), StateId::default());
    }
    let states = &mut states[..elements.len()];
    let (mut number, mut state) = (0, dfa.start);
    loop {
        states[number] = state;
        if state.watches() {
            read_element(dfa, reader, number as u32, state);
        }
        if state.watches_attributes() {
            read_attributes(dfa, reader, number as u32, state);
        }
        number = next_element(number, &elements[number], !state.leads_on());
        let Some(element) = elements.get(number) else { break };
        let known = dfa.known_child(states[element.parent as usize], element.name);
        state = known.unwrap_or_else(|| add_child(dfa, cache_bytes, reader, number, states));
    }
    reader.look_up();
    reader.sieve.finish(&dfa.readings, reader.outcomes);
}

#[cold]
#[inline(never)]
fn add_child(dfa: &mut Dfa, cache_bytes: usize, reader: &mut Reader, number: usize, states: &mut [StateId]) -> StateId {
    let (triggers, message) = (reader.sieve.triggers, reader.sieve.message);
    let elements = message.document.tape().elements();
    let mut chain: SmallVec<[usize; 16]> = smallvec::smallvec![number];
    let is_full = dfa.memory() > cache_bytes.max(dfa.floor);
    if is_full {
        reader.drain_early(&dfa.readings);
        (*dfa, *reader.outcomes) = (Dfa::new(triggers), Outcomes::new(cache_bytes));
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
    if is_full {
        dfa.floor = 2 * dfa.memory();
    }
    states[number]
}

#[inline(always)]
fn read_element(dfa: &Dfa, reader: &mut Reader, element: u32, state: StateId) {
    let (document, state) = (reader.sieve.message.document, dfa.state(state));
    match (document.sole_text(element), state.apart) {
        (Some(value), _) if !value.is_empty() => {
            reader.read(&dfa.readings, &state.whole, Node { element, value, is_own_text: true })
        }
        (_, Some(apart)) => read_apart(
            &dfa.readings,
            &dfa.apart[apart as usize][0],
            Some(&dfa.apart[apart as usize][1]),
            reader,
            element,
        ),
        (_, None) => read_apart(&dfa.readings, &state.whole, None, reader, element),
    }
}

#[inline(never)]
fn read_apart(readings: &Readings, of_value: &Reading, of_text: Option<&Reading>, reader: &mut Reader, element: u32) {
    let document = reader.sieve.message.document;
    let value = if of_value.needs_value { document.element_value(element) } else { "" };
    reader.read(readings, of_value, Node { element, value, is_own_text: false });
    let Some(of_text) = of_text else { return };
    let mut last = "";
    document.find_text(element, |value| {
        // Indentation repeats, and tells nothing new.
        if std::mem::replace(&mut last, value) != value {
            reader.read(readings, of_text, Node { element, value, is_own_text: false });
        }
        None::<()>
    });
}

#[inline(always)]
fn read_attributes(dfa: &mut Dfa, reader: &mut Reader, element: u32, owner: StateId) {
    let message = reader.sieve.message;
    let tape = message.document.tape();
    for attribute in tape.attributes_of(element) {
        let name = tape.attributes()[attribute as usize].name;
        let known = dfa.known_attribute(owner, name);
        let state = known.unwrap_or_else(|| dfa.add_attribute(reader.sieve.triggers, owner, name, message.class(name)));
        if state.watches() {
            reader.read(
                &dfa.readings,
                &dfa.state(state).whole,
                Node { element, value: message.document.attribute_value(attribute), is_own_text: false },
            );
        }
    }
}
