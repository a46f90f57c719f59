//! Walks the elements with the automaton to list the watched nodes, and has their values read.
//!
//! With only `/order/head/to = 'a'`, the walk goes into `order` and `head`, lists `to`, and passes over all that `body`
//! holds in one step. Listing first and reading after keeps a branch on each element out of the walk, and
//! lets the next message of the same template skip it.

use std::cell::Cell;

use smallvec::SmallVec;

use super::paths::{Step, flag, mode};
use super::reader::{Reader, Value};
use super::reading::{Reading, Subjects};
use super::states::{StateId, States};
use crate::document::TemplateId;
use crate::expression::Type;
use crate::expression::eval::Focus;
use crate::expression::text::Form;
use crate::index::transitions::next_element;
use crate::plan::Class;
use crate::plan::computed::{Computed, Input};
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

impl StopCache {
    /// Without the stops, which are few beside the states that they come from.
    pub(super) fn memory(&self) -> usize {
        size_of_val(&*self.0)
    }
}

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
        self.reader.sieve.verifier.memory.computed.clear();
    }

    #[inline(never)]
    fn read_properties(&mut self) {
        let (paths, message) = (&self.reader.sieve.triggers.paths, self.reader.sieve.verifier.message);
        for (&(_, value), &symbol) in message.document.properties().iter().zip(message.properties) {
            let Some(exact) = symbol else { continue };
            let state = self.states.attribute(paths, self.states.start, Class::only(exact));
            if state.has(flag::WATCHED) {
                self.read_value(state, Subjects::Both, (0, NO_ATTRIBUTE), value, false);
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
            state = self.states.known(parent, Step::Child(class.key)).unwrap_or_else(|| {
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
                Some(text) => {
                    self.read_value(state, Subjects::Both, (element, attribute), text, attribute == NO_ATTRIBUTE)
                }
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
            self.read_nested(state, element, Focus::element(element, text));
        } else {
            self.read_value(state, Subjects::Value, (element, NO_ATTRIBUTE), text, false);
        }
        if state.has(flag::TEXT) {
            let mut last = None;
            document.find_text(element, |text| {
                // Indentation repeats, and tells nothing new.
                if last.replace(text) != Some(text) {
                    self.read_value(state, Subjects::Text, (element, NO_ATTRIBUTE), text, false);
                }
                None::<()>
            });
        }
    }

    #[inline(always)]
    fn read_value(
        &mut self,
        state: StateId,
        subjects: Subjects,
        (element, attribute): (u32, u32),
        text: &'d str,
        is_own_text: bool,
    ) {
        let reading = self.states.reading(self.reader.sieve.triggers, state, subjects);
        self.reader.read(&self.states.readings, &reading, Value { element, text, stored: Some(text), is_own_text });
        if reading.computed != 0 {
            let focus = match attribute {
                NO_ATTRIBUTE => Focus::element(element, text),
                _ => Focus::attribute(element, attribute, text),
            };
            self.read_computed((state, subjects), &reading, element, focus);
        }
    }

    /// The value of a node with others in it is read again for each ancestor, so a long one is charged to the budget.
    #[inline(never)]
    fn read_nested(&mut self, state: StateId, element: u32, focus: Focus<'d>) {
        let (reading, text) = (self.states.reading(self.reader.sieve.triggers, state, Subjects::Value), focus.text);
        let is_short = text.len() <= Threshold::LongestUnchargedValue.get();
        let is_quick = is_short || reading.modes & mode::READS_ALL == 0 && !reading.has_checks();
        if is_quick || self.reader.sieve.may_read(&self.states.readings, &reading, text.len()) {
            let value = Value { element, text, stored: Some(text), is_own_text: false };
            self.reader.read(&self.states.readings, &reading, value);
        }
        self.read_computed((state, Subjects::Value), &reading, element, focus);
    }

    /// Reads each value that is computed for a node, in the state after that value's step.
    #[inline(never)]
    fn read_computed(
        &mut self,
        (from, subjects): (StateId, Subjects),
        outer: &Reading,
        element: u32,
        focus: Focus<'d>,
    ) {
        let (triggers, message) = (self.reader.sieve.triggers, self.reader.sieve.verifier.message);
        let mut place = 0;
        while let Some(value) = self.states.readings.computed(outer, place) {
            place += 1;
            let state = self.states.after(&triggers.paths, from, Step::Computed(value));
            let (reading, readings) = (self.states.reading(triggers, state, subjects), &self.states.readings);
            let computed = message.symbols.computed.get(value);
            if reading.is_empty() || subjects == Subjects::Text && !state.has(flag::TEXT) {
                continue;
            }
            if let Some(function) = computed.own_name.filter(|_| Mechanism::StoredNames.is_used()) {
                let text = focus.name(function, message.document);
                // A long name may stand for many elements, and is charged to the budget as other values are.
                if text.len() <= Threshold::LongestCachedValue.get() {
                    self.reader.read(
                        readings,
                        &reading,
                        Value { element, text, stored: Some(text), is_own_text: false },
                    );
                    continue;
                }
            }
            match (computed.expression.type_of(computed.expression.root()), computed.input) {
                (Type::Nodes, _) => {
                    match self.reader.sieve.on_account_of(readings, &reading, |verifier| verifier.select(value, focus))
                    {
                        Some(nodes) => nodes
                            .into_iter()
                            .for_each(|node| self.read_nested(state, element, Focus::of(node, message.document))),
                        None => self.give_up_below(state, &reading),
                    }
                }
                (Type::String, Input::Text) if is_too_long_to_equal(computed, &reading, focus.text) => {}
                (Type::String, Input::Text) => self.reader.read_rewritten(readings, &reading, element, value, focus),
                (_, input) => {
                    // Each node of a gate gives the same value, and then wakes the same.
                    let repeats = matches!(input, Input::Up(_) | Input::Document) && triggers.has_whole_paths;
                    self.reader.read_kept(readings, &reading, element, (value, repeats), focus);
                }
            }
        }
    }

    /// Leaves to the evaluator all that the values which are computed for a reading might have woken.
    #[cold]
    fn give_up_below(&mut self, from: StateId, outer: &Reading) {
        let triggers = self.reader.sieve.triggers;
        let values: Vec<_> = (0..).map_while(|place| self.states.readings.computed(outer, place)).collect();
        for value in values {
            let state = self.states.after(&triggers.paths, from, Step::Computed(value));
            let reading = self.states.reading(triggers, state, Subjects::Value);
            self.reader.sieve.give_up(&self.states.readings, &reading);
        }
    }
}

/// Changing its case leaves a third of a text at least. So the text of a whole subtree seldom needs it for an equality.
#[inline]
fn is_too_long_to_equal(value: &Computed, reading: &Reading, text: &str) -> bool {
    text.len() > 3 * reading.longest as usize
        && reading.modes == mode::EQUALS
        && !reading.has_checks()
        && matches!(value.form(), Some(Form::Lower | Form::Upper))
}
