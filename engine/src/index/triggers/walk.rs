//! Walks the elements with the automaton to list the watched nodes, and has their values read.
//!
//! With only `/order/head/to = 'a'`, the walk goes into `order` and `head`, lists `to`, and passes over all that `body`
//! holds in one step. Listing first and reading after keeps a branch on each element out of the walk, and
//! lets the next message of the same template skip it.

use std::cell::Cell;

use smallvec::SmallVec;

use super::paths::{Step, flag, mode};
use super::reader::{Reader, Value};
use super::reading::Subjects;
use super::states::{StateId, States};
use crate::document::TemplateId;
use crate::expression::text::Form;
use crate::index::transitions::next_element;
use crate::plan::{Class, Symbol};
use crate::tuning::{Mechanism, Threshold};

/// Watched nodes are read once so many are listed.
const STOPS: usize = 1024;
const TEMPLATES: usize = 64;
const NO_ATTRIBUTE: u32 = u32::MAX;

/// A watched element, or an attribute of it.
#[derive(Clone, Copy, Default)]
struct Stop {
    state: StateId,
    element: u32,
    attribute: u32,
}

/// The stops of the templates that came lately. Each displaces the last that fell in its place.
#[derive(Default)]
pub(super) struct StopCache(Vec<(Option<TemplateId>, Vec<Stop>)>);

pub(super) struct WalkScratch {
    by_element: Vec<StateId>,
    stops: Box<[Stop; STOPS]>,
}

impl Default for WalkScratch {
    fn default() -> Self {
        Self { by_element: Vec::new(), stops: Box::new([Stop::default(); STOPS]) }
    }
}

pub(super) struct Walk<'a, 'd> {
    pub(super) states: &'a mut States,
    pub(super) stop_cache: &'a mut StopCache,
    /// The states are dropped when they take more.
    pub(super) most_bytes: usize,
    pub(super) reader: Reader<'a, 'd>,
}

impl<'d> Walk<'_, 'd> {
    #[inline(always)]
    pub(super) fn run(&mut self, scratch: &mut WalkScratch) {
        if std::mem::take(&mut self.states.has_grown) && self.states.memory() > self.most_bytes {
            self.start_afresh();
        }
        if self.states.start.has(flag::ATTRIBUTES) {
            self.read_properties();
        }
        let template = self.reader.sieve.verifier.message.document.tape().template();
        let place = template.map_or(TEMPLATES, |template| template.0.get() as usize % TEMPLATES);
        if let Some((_, stops)) = self.stop_cache.0.get_mut(place).filter(|known| known.0 == template) {
            Mechanism::StopCache.count();
            let stops = std::mem::take(stops);
            self.read(&stops);
            self.stop_cache.0[place].1 = stops;
        } else {
            let (count, is_for_template) = self.list(scratch);
            self.read(&scratch.stops[..count]);
            if template.is_some() && is_for_template && Mechanism::StopCache.is_on() {
                self.stop_cache.0.resize(TEMPLATES, (None, Vec::new()));
                self.stop_cache.0[place].0 = template;
                scratch.stops[..count].clone_into(&mut self.stop_cache.0[place].1);
            }
        }
        self.reader.look_up();
        self.reader.sieve.finish(&self.states.readings, self.reader.cache);
    }

    #[cold]
    fn start_afresh(&mut self) {
        *self.states = States::new(&self.reader.sieve.triggers.paths);
        self.stop_cache.0.clear();
        self.reader.cache.clear();
        self.reader.sieve.verifier.memory.budget.forget_readings();
    }

    #[inline(never)]
    fn read_properties(&mut self) {
        let (paths, message) = (&self.reader.sieve.triggers.paths, self.reader.sieve.verifier.message);
        for &(name, value) in message.document.properties() {
            let Some(exact) = message.symbols.property(name) else { continue };
            let state = self.states.attribute(paths, self.states.start, Class { exact, local: Symbol::ANY });
            if state.has(flag::WATCHED) {
                self.read_value(state, Subjects::Both, 0, value, false);
            }
        }
    }

    /// Returns how many stops are left to read, and whether those are all that a message of this template can have.
    #[inline(never)]
    fn list(&mut self, WalkScratch { by_element, stops }: &mut WalkScratch) -> (usize, bool) {
        let (paths, message) = (&self.reader.sieve.triggers.paths, self.reader.sieve.verifier.message);
        let tape = message.document.tape();
        let elements = tape.elements();
        if by_element.len() < elements.len() {
            by_element.resize(elements.len(), StateId::default());
        }
        let by_element = &mut by_element[..elements.len()];
        let (mut count, mut number, mut state) = (0, 0, self.states.start);
        let is_for_template = Cell::new(true);
        loop {
            by_element[number] = state;
            let mut note = |this: &mut Self, state: StateId, attribute: u32| {
                stops[count % STOPS] = Stop { state, element: number as u32, attribute };
                count += usize::from(state.has(flag::WATCHED));
                if count == STOPS {
                    is_for_template.set(false);
                    this.read(&stops[..std::mem::take(&mut count)]);
                }
            };
            note(self, state, NO_ATTRIBUTE);
            if state.has(flag::ATTRIBUTES | flag::KEYS) {
                for attribute in tape.attributes_of(number as u32) {
                    let class = message.class(tape.attributes()[attribute as usize].name);
                    let own = self.states.attribute(paths, state, class);
                    note(self, own, attribute);
                    if state.has(flag::KEYS) {
                        is_for_template.set(false);
                        let value = message.document.attribute_value(attribute).as_bytes();
                        for key in class.named().filter_map(|symbol| paths.key(symbol, value)) {
                            Mechanism::KeySteps.count();
                            let keyed = self.states.after(paths, state, Step::Key(key));
                            note(self, keyed, NO_ATTRIBUTE);
                        }
                    }
                }
            }
            number = next_element(number, &elements[number], !state.has(flag::CHILDREN | flag::DESCENDANTS));
            let Some(element) = elements.get(number) else { return (count, is_for_template.get()) };
            let (parent, class) = (by_element[element.parent as usize], message.class(element.name));
            state = self.states.known(parent, Step::Child(class.narrowest())).unwrap_or_else(|| {
                if self.states.memory() > self.most_bytes {
                    is_for_template.set(false);
                    self.read(&stops[..std::mem::take(&mut count)]);
                    self.start_afresh_at(element.parent, by_element);
                }
                self.states.child(paths, by_element[element.parent as usize], class)
            });
        }
    }

    /// Drops all states in the middle of a message, and makes those of `parent` and its ancestors again.
    #[cold]
    fn start_afresh_at(&mut self, parent: u32, by_element: &mut [StateId]) {
        let (paths, message) = (&self.reader.sieve.triggers.paths, self.reader.sieve.verifier.message);
        self.reader.drain_early(&self.states.readings);
        self.start_afresh();
        let way_up = std::iter::successors(Some(parent), |&below| Some(message.element(below).parent));
        let ancestors: SmallVec<[u32; 16]> = way_up.take_while(|&ancestor| ancestor != 0).collect();
        by_element[0] = self.states.start;
        for &number in ancestors.iter().rev() {
            let element = message.element(number);
            by_element[number as usize] =
                self.states.child(paths, by_element[element.parent as usize], message.class(element.name));
        }
        // With no room to spare, each element would make its ancestors' states again.
        self.most_bytes = self.most_bytes.max(2 * self.states.memory());
    }

    #[inline(never)]
    fn read(&mut self, stops: &[Stop]) {
        let document = self.reader.sieve.verifier.message.document;
        for &Stop { state, element, attribute } in stops {
            let text = match attribute {
                NO_ATTRIBUTE => document.sole_text(element).filter(|text| !text.is_empty()),
                _ => Some(document.attribute_value(attribute)),
            };
            match text {
                Some(text) => self.read_value(state, Subjects::Both, element, text, attribute == NO_ATTRIBUTE),
                None => self.read_apart(state, element),
            }
        }
    }

    /// For an element whose value is not its one text node.
    #[inline(never)]
    fn read_apart(&mut self, state: StateId, element: u32) {
        let (triggers, document) = (self.reader.sieve.triggers, self.reader.sieve.verifier.message.document);
        let needs_value = self.states.reading(triggers, state, Subjects::Value).needs_value;
        let text = if needs_value { document.element_value(element) } else { "" };
        let is_nested = document.tape().elements()[element as usize].end > element + 1;
        if is_nested && text.len() > Threshold::LongestUnchargedValue.get() {
            self.read_nested(state, element, text);
        } else {
            self.read_value(state, Subjects::Value, element, text, false);
        }
        if state.has(flag::TEXT) {
            let mut last = None;
            document.find_text(element, |text| {
                // Indentation repeats, and tells nothing new.
                if last.replace(text) != Some(text) {
                    self.read_value(state, Subjects::Text, element, text, false);
                }
                None::<()>
            });
        }
    }

    #[inline(always)]
    fn read_value(&mut self, state: StateId, subjects: Subjects, element: u32, text: &'d str, is_own_text: bool) {
        let reading = self.states.reading(self.reader.sieve.triggers, state, subjects);
        self.reader.read(&self.states.readings, &reading, Value { element, text, source: (text, None), is_own_text });
        if reading.forms != 0 {
            self.read_forms((state, subjects), reading.forms, element, text, false);
        }
    }

    /// The value of an element with others in it is read again for each ancestor, so a long one is charged to the
    /// budget.
    #[cold]
    fn read_nested(&mut self, state: StateId, element: u32, text: &'d str) {
        let reading = self.states.reading(self.reader.sieve.triggers, state, Subjects::Value);
        let is_quick = reading.modes & mode::READS_ALL == 0 && !reading.has_checks();
        if is_quick || self.reader.sieve.may_read(&self.states.readings, &reading, text.len()) {
            let value = Value { element, text, source: (text, None), is_own_text: false };
            self.reader.read(&self.states.readings, &reading, value);
        }
        self.read_forms((state, Subjects::Value), reading.forms, element, text, true);
    }

    #[inline(never)]
    fn read_forms(
        &mut self,
        (from, subjects): (StateId, Subjects),
        mut forms: u8,
        element: u32,
        text: &'d str,
        is_charged: bool,
    ) {
        let triggers = self.reader.sieve.triggers;
        while forms != 0 {
            let form = Form::ALL[forms.trailing_zeros() as usize];
            forms &= forms - 1;
            let state = self.states.after(&triggers.paths, from, Step::Form(form));
            let (reading, readings) = (self.states.reading(triggers, state, subjects), &self.states.readings);
            // Changing its case leaves a third of a text at least.
            let is_too_long = matches!(form, Form::Lower | Form::Upper) && text.len() > 3 * reading.longest as usize;
            let can_pass = !is_too_long || reading.modes != mode::EQUALS || reading.has_checks();
            if can_pass && (!is_charged || self.reader.sieve.may_read(readings, &reading, text.len())) {
                let loan = self.reader.sieve.verifier.memory.forms.borrow(form, text);
                let value = Value { element, text: &loan.text, source: (text, Some(form)), is_own_text: false };
                self.reader.read(readings, &reading, value);
                self.reader.sieve.verifier.memory.forms.give_back(loan);
            }
        }
    }
}
