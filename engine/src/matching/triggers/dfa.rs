//! A lazy DFA over label paths. An element's state says what is to be read of it.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::index::bytes;
use crate::index::triggers::paths::{Paths, Slot, Subject};
use crate::matching::transitions::Transitions;
use crate::plan::Class;
use crate::tape::NameId;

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

/// One channel at one state.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    pub(super) channel: u32,
    /// Where the bits of the channel's slots that lead here start.
    pub(super) slots: u32,
    pub(super) modes: u8,
    pub(super) subject: Subject,
}

struct State {
    /// Its nodes of the trie, in `sets`.
    nodes: Range<u32>,
    own: Range<u32>,
    attributes: Range<u32>,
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
    watches: Vec<Watch>,
    pub(super) slot_bits: Vec<u64>,
    transitions: Transitions,
    by_set: HashTable<StateId>,
    hasher: RandomState,
    active: Vec<u32>,
    slots: Vec<Slot>,
}

fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

impl Dfa {
    pub(super) fn new(paths: &Paths) -> Self {
        let mut dfa = Self::default();
        paths.enter(Paths::DOCUMENT, &mut dfa.active);
        dfa.start = dfa.intern_active(paths);
        dfa
    }

    #[inline(always)]
    pub(super) fn known_child(&self, parent: StateId, name: NameId) -> Option<StateId> {
        self.transitions.get(parent.0, name.0).map(StateId)
    }

    pub(super) fn add_child(&mut self, paths: &Paths, parent: StateId, name: NameId, class: Class) -> StateId {
        self.active.clear();
        for &node in slice(&self.sets, &self.states[parent.number()].nodes) {
            paths.advance(node, class, &mut self.active);
        }
        let child = self.intern_active(paths);
        self.transitions.insert(parent.0, name.0, child.0);
        child
    }

    /// The watches on an element's value and text.
    #[inline(always)]
    pub(super) fn watches(&self, state: StateId) -> Range<u32> {
        self.states[state.number()].own.clone()
    }

    #[inline(always)]
    pub(super) fn watch(&self, at: u32) -> Watch {
        self.watches[at as usize]
    }

    /// A state whose own watches are those on this attribute of an element.
    #[inline(always)]
    pub(super) fn known_attribute(&self, element: StateId, name: NameId) -> Option<StateId> {
        self.transitions.get(element.0, name.0 | ATTRIBUTE).map(StateId)
    }

    #[cold]
    pub(super) fn add_attribute(&mut self, element: StateId, name: NameId, class: Class) -> StateId {
        self.has_new_attributes = true;
        let start = self.watches.len() as u32;
        for at in self.states[element.number()].attributes.clone() {
            let watch = self.watch(at);
            if matches!(watch.subject, Subject::Attribute(symbol) if class.passes(symbol)) {
                self.watches.push(watch);
            }
        }
        let own = start..self.watches.len() as u32;
        let state =
            if own.is_empty() { StateId(0) } else { self.push(State { nodes: 0..0, own, attributes: 0..0 }, false) };
        self.transitions.insert(element.0, name.0 | ATTRIBUTE, state.0);
        state
    }

    fn push(&mut self, state: State, leads_on: bool) -> StateId {
        let flag = |flag: u32, is_set: bool| if is_set { flag } else { 0 };
        let flags = flag(StateId::WATCHES, !state.own.is_empty())
            | flag(StateId::WATCHES_ATTRIBUTES, !state.attributes.is_empty())
            | flag(StateId::LEADS_ON, leads_on);
        self.states.push(state);
        StateId(flags | (self.states.len() as u32 - 1))
    }

    fn intern_active(&mut self, paths: &Paths) -> StateId {
        self.active.sort_unstable();
        self.active.dedup();
        let hash = self.hasher.hash_one(&self.active[..]);
        if let Some(&known) =
            self.by_set.find(hash, |known| slice(&self.sets, &self.states[known.number()].nodes) == self.active)
        {
            return known;
        }
        let is_attribute = |subject: Subject| matches!(subject, Subject::Attribute(_));
        self.slots.clear();
        self.slots.extend(self.active.iter().flat_map(|&node| paths.slots(node)));
        self.slots.sort_unstable_by_key(|slot| (is_attribute(slot.subject), slot.channel));
        let first = self.watches.len();
        for slots in self.slots.chunk_by(|a, b| a.channel == b.channel) {
            let (Slot { channel, subject, .. }, start) = (slots[0], self.slot_bits.len());
            self.slot_bits.resize(start + paths.width(channel).div_ceil(64), 0);
            slots.iter().for_each(|slot| self.slot_bits[start + slot.number as usize / 64] |= 1 << (slot.number % 64));
            let modes = slots.iter().fold(0, |modes, slot| modes | slot.modes);
            self.watches.push(Watch { channel, slots: start as u32, modes, subject });
        }
        let split = (first + self.watches[first..].partition_point(|watch| !is_attribute(watch.subject))) as u32;
        let nodes = self.sets.len() as u32..(self.sets.len() + self.active.len()) as u32;
        self.sets.extend_from_slice(&self.active);
        let leads_on = self.active.iter().any(|&node| paths.leads_on(node));
        let state = self
            .push(State { nodes, own: first as u32..split, attributes: split..self.watches.len() as u32 }, leads_on);
        self.by_set.insert_unique(hash, state, |known| {
            self.hasher.hash_one(slice(&self.sets, &self.states[known.number()].nodes))
        });
        state
    }

    pub(super) fn memory(&self) -> usize {
        let arrays = bytes(&self.states) + bytes(&self.sets) + bytes(&self.watches) + bytes(&self.slot_bits);
        arrays + self.transitions.memory() + self.by_set.allocation_size()
    }
}
