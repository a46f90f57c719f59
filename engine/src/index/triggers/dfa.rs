//! A lazy DFA over label paths. An element's state says what is to be read of it.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::reading::{Reading, Readings};
use super::tours::Tours;
use crate::document::NameId;
use crate::index::transitions::Transitions;
use crate::index::triggers::Triggers;
use crate::index::triggers::paths::{Paths, Slot, Subject};
use crate::plan::Class;
use crate::support::grouping::slice;
use crate::support::memory::bytes;

/// A state's number, under flags that spare the walk a look at it.
#[derive(Clone, Copy, Default)]
pub(super) struct StateId(u32);

impl StateId {
    const WATCHES: u32 = 1 << 31;
    const WATCHES_ATTRIBUTES: u32 = 1 << 30;
    const LEADS_ON: u32 = 1 << 29;

    fn number(self) -> usize {
        (self.0 & (Self::LEADS_ON - 1)) as usize
    }

    pub(super) fn watches(self) -> bool {
        self.0 & Self::WATCHES != 0
    }

    pub(super) fn watches_attributes(self) -> bool {
        self.0 & Self::WATCHES_ATTRIBUTES != 0
    }

    /// Whether anything below the element may be watched.
    pub(super) fn leads_on(self) -> bool {
        self.0 & Self::LEADS_ON != 0
    }
}

pub(super) struct State {
    /// Of an attribute, or of an element whose value is its one text node or whose text is not watched.
    pub(super) whole: Reading,
    /// Where the readings of the value alone and the text alone stand, if the text is watched.
    pub(super) apart: Option<u32>,
    /// Its nodes of the trie, in `sets`.
    nodes: Range<u32>,
}

/// Sets the name of an attribute apart from an element's.
const ATTRIBUTE: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Dfa {
    pub(super) start: StateId,
    /// It may grow to this size whatever the budget, so that the states of the open elements fit.
    pub(super) floor: usize,
    pub(super) has_new_attributes: bool,
    states: Vec<State>,
    sets: Vec<u32>,
    pub(super) apart: Vec<[Reading; 2]>,
    pub(super) readings: Readings,
    pub(super) tours: Tours,
    transitions: Transitions,
    by_set: HashTable<StateId>,
    hasher: RandomState,
    active: Vec<u32>,
    slots: Vec<Slot>,
}

impl Dfa {
    pub(super) fn new(triggers: &Triggers) -> Self {
        let mut dfa = Self::default();
        triggers.paths.enter(Paths::DOCUMENT, &mut dfa.active);
        dfa.start = dfa.intern_active(triggers);
        dfa
    }

    #[inline(always)]
    pub(super) fn state(&self, id: StateId) -> &State {
        &self.states[id.number()]
    }

    #[inline(always)]
    pub(super) fn known_child(&self, parent: StateId, name: NameId) -> Option<StateId> {
        self.transitions.get(parent.0, name.0).map(StateId)
    }

    pub(super) fn add_child(&mut self, triggers: &Triggers, parent: StateId, name: NameId, class: Class) -> StateId {
        self.add_transition(parent, name.0, 0, class, |dfa| {
            dfa.active.clear();
            for &node in slice(&dfa.sets, &dfa.states[parent.number()].nodes) {
                triggers.paths.advance(node, class, &mut dfa.active);
            }
            dfa.intern_active(triggers)
        })
    }

    fn add_transition(
        &mut self,
        from: StateId,
        name: u32,
        flag: u32,
        class: Class,
        make: impl FnOnce(&mut Self) -> StateId,
    ) -> StateId {
        let keys = [name | flag, class.named().next().unwrap_or_default().0 | flag];
        StateId(Transitions::learn(self, |dfa| &mut dfa.transitions, from.0, keys, |dfa| make(dfa).0))
    }

    #[inline(always)]
    pub(super) fn known_attribute(&self, element: StateId, name: NameId) -> Option<StateId> {
        self.transitions.get(element.0, name.0 | ATTRIBUTE).map(StateId)
    }

    #[cold]
    pub(super) fn add_attribute(
        &mut self,
        triggers: &Triggers,
        element: StateId,
        name: NameId,
        class: Class,
    ) -> StateId {
        self.has_new_attributes = true;
        self.add_transition(element, name.0, ATTRIBUTE, class, |dfa| {
            let nodes = slice(&dfa.sets, &dfa.states[element.number()].nodes);
            dfa.slots.clear();
            dfa.slots.extend(nodes.iter().flat_map(|&node| triggers.paths.attribute_slots(node, class)));
            if dfa.slots.is_empty() { StateId(0) } else { dfa.push(triggers, 0..0, 0) }
        })
    }

    /// Makes a state that reads for `self.slots`.
    fn push(&mut self, triggers: &Triggers, nodes: Range<u32>, flags: u32) -> StateId {
        let whole = self.readings.add(triggers, &mut self.slots);
        self.slots.sort_by_key(|slot| slot.subject == Subject::Text);
        let for_value = self.slots.partition_point(|slot| slot.subject != Subject::Text);
        let apart = (for_value < self.slots.len()).then(|| {
            let (value, text) = self.slots.split_at_mut(for_value);
            self.apart.push([value, text].map(|slots| self.readings.add(triggers, slots)));
            self.apart.len() as u32 - 1
        });
        self.states.push(State { whole, apart, nodes });
        StateId(flags | if self.slots.is_empty() { 0 } else { StateId::WATCHES } | (self.states.len() as u32 - 1))
    }

    fn intern_active(&mut self, triggers: &Triggers) -> StateId {
        self.active.sort_unstable();
        self.active.dedup();
        let hash = self.hasher.hash_one(&self.active[..]);
        if let Some(&known) =
            self.by_set.find(hash, |known| slice(&self.sets, &self.states[known.number()].nodes) == self.active)
        {
            return known;
        }
        let (paths, mut flags) = (&triggers.paths, 0);
        self.slots.clear();
        for &node in &self.active {
            flags |= if paths.leads_on(node) { StateId::LEADS_ON } else { 0 };
            flags |= if paths.watches_attributes(node) { StateId::WATCHES_ATTRIBUTES } else { 0 };
            self.slots.extend(paths.slots(node));
        }
        let nodes = self.sets.len() as u32..(self.sets.len() + self.active.len()) as u32;
        self.sets.extend_from_slice(&self.active);
        let state = self.push(triggers, nodes, flags);
        self.by_set.insert_unique(hash, state, |known| {
            self.hasher.hash_one(slice(&self.sets, &self.states[known.number()].nodes))
        });
        state
    }

    pub(super) fn memory(&self) -> usize {
        let arrays = bytes(&self.states) + bytes(&self.sets) + bytes(&self.apart);
        arrays + self.readings.memory() + self.transitions.memory() + self.by_set.allocation_size()
    }
}
