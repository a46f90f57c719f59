//! A lazy automaton over the trie of paths. The *state* of an element lists the nodes of the trie that lead to it.
//!
//! With the paths `/a/b`, `/a//c` and `//b`, the `b` of `<a><b>` has the nodes `/a/b` and `//b`. Its children also need
//! to know that `/a` and the document are active above them, for `//c` and `//b`. A state does not copy those, but
//! names its *context*: the nearest state above it that has such nodes. So making a state takes time only for its own
//! nodes, which matters because an unfamiliar message has a new state for most of its elements.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::keys::spread;
use super::paths::{Paths, Step, flag};
use super::reading::{Reading, Readings, Subjects};
use super::tables::Triggers;
use crate::index::transitions::Transitions;
use crate::plan::{Class, Symbol};
use crate::support::grouping::slice;
use crate::support::memory::bytes;
use crate::support::simd::prefetch;

/// A state's number, above the [`flag`]s of its nodes, which spare the walk a look at the state.
#[derive(Clone, Copy, Default)]
pub(super) struct StateId(u32);

impl StateId {
    const FLAG_BITS: u32 = 6;

    #[inline(always)]
    fn number(self) -> u32 {
        self.0 >> Self::FLAG_BITS
    }

    #[inline(always)]
    pub(super) fn has(self, flags: u8) -> bool {
        self.0 & u32::from(flags) != 0
    }
}

/// As a context: no descendant step is under way.
const NONE: u32 = u32::MAX;

struct State {
    /// It is made when it is first needed, and until then its number is 0.
    whole: Reading,
    /// Where its readings for the value alone and the text alone stand, once they are needed.
    apart: u32,
    nodes: Range<u32>,
    context: u32,
    /// How many contexts there are above it.
    depth: u32,
}

#[derive(Default)]
pub(super) struct States {
    pub(super) start: StateId,
    pub(super) readings: Readings,
    states: Vec<State>,
    nodes: Vec<u32>,
    apart: Vec<[Reading; 2]>,
    transitions: Transitions,
    /// Paths that no twig tells apart share a state, and with it their reading and what the value cache knows.
    by_nodes: HashTable<(u32, StateId)>,
    hasher: RandomState,
    parents: Parents,
    /// Set when it grows, for the walk to compare it with its budget.
    pub(super) has_grown: bool,
}

/// The nodes that a step starts from, as sets. New states come in document order, so from one to the next little of
/// this changes.
#[derive(Default)]
struct Parents {
    /// The nodes of the state `loaded`, and then those of all `contexts`.
    bits: Vec<u64>,
    loaded: u32,
    /// Outermost first, each with the lengths of `inherited` and `stars` before it.
    contexts: Vec<(u32, usize, usize)>,
    /// The nodes that the contexts have added to the second set, and the nodes after their `//*`.
    inherited: Vec<u32>,
    stars: Vec<u32>,
    missing: Vec<u32>,
}

impl States {
    pub(super) fn new(paths: &Paths) -> Self {
        let mut this = Self { nodes: vec![Paths::DOCUMENT], ..Self::default() };
        this.parents.bits = vec![0; 2 * paths.words()];
        this.parents.bits[0] = 1 << Paths::DOCUMENT;
        this.start = this.intern(paths, 0, NONE);
        this
    }

    /// The state after a step that has been taken from `from` before. For a name, that is the step of its [`Class`].
    #[inline(always)]
    pub(super) fn known(&self, from: StateId, step: Step) -> Option<StateId> {
        self.transitions.get(from.0, step.label()).map(StateId)
    }

    #[inline(always)]
    pub(super) fn child(&mut self, paths: &Paths, parent: StateId, class: Class) -> StateId {
        self.known(parent, Step::Child(class.key)).unwrap_or_else(|| self.add_child(paths, parent, class))
    }

    #[inline(always)]
    pub(super) fn attribute(&mut self, paths: &Paths, element: StateId, class: Class) -> StateId {
        let steps = || {
            [class.key]
                .into_iter()
                .chain(class.named().chain([Symbol::ANY]).filter(|&test| test != class.key))
                .map(Step::Attribute)
        };
        self.known(element, Step::Attribute(class.key)).unwrap_or_else(|| self.add_leaf(paths, element, steps()))
    }

    /// The state after a key or a computed value.
    #[inline(always)]
    pub(super) fn after(&mut self, paths: &Paths, from: StateId, step: Step) -> StateId {
        self.known(from, step).unwrap_or_else(|| self.add_leaf(paths, from, [step].into_iter()))
    }

    #[inline(always)]
    pub(super) fn reading(&mut self, triggers: &Triggers, state: StateId, subjects: Subjects) -> Reading {
        match self.states[state.number() as usize].whole {
            whole if whole.number != 0 && (subjects == Subjects::Both || !state.has(flag::TEXT)) => whole,
            _ => self.other_reading(triggers, state, subjects),
        }
    }

    #[inline(never)]
    fn other_reading(&mut self, triggers: &Triggers, id: StateId, subjects: Subjects) -> Reading {
        let state = &mut self.states[id.number() as usize];
        let nodes = slice(&self.nodes, &state.nodes);
        if subjects == Subjects::Both || !id.has(flag::TEXT) {
            (state.whole, self.has_grown) = (self.readings.add(triggers, nodes, Subjects::Both), true);
            return state.whole;
        }
        if state.apart == NONE {
            (state.apart, self.has_grown) = (self.apart.len() as u32, true);
            self.apart.push(Default::default());
        }
        let reading = &mut self.apart[state.apart as usize][usize::from(subjects == Subjects::Text)];
        if reading.number == 0 {
            *reading = self.readings.add(triggers, nodes, subjects);
        }
        *reading
    }

    #[inline(never)]
    fn add_child(&mut self, paths: &Paths, parent: StateId, class: Class) -> StateId {
        self.load(parent.number());
        let (context, first) = (self.load_contexts(paths, parent.number()), self.nodes.len());
        for symbol in class.named() {
            paths.follow(Step::Child(symbol).label(), &self.parents.bits, &mut self.nodes);
        }
        self.nodes.extend_from_slice(&self.parents.stars);
        // Few nodes have a `/*` after them, and which ones do cannot be predicted.
        let (own, mut end) = (self.states[parent.number() as usize].nodes.clone(), self.nodes.len());
        self.nodes.resize(end + own.len(), 0);
        for at in own {
            self.nodes[end] = paths.nodes[self.nodes[at as usize] as usize].stars[0];
            end += usize::from(self.nodes[end] != 0);
        }
        self.nodes.truncate(end);
        let state = self.intern(paths, first, context);
        self.transitions.insert(parent.0, Step::Child(class.key).label(), state.0);
        state
    }

    /// Takes all of `steps`, of which the first names the transition.
    #[inline(never)]
    fn add_leaf(&mut self, paths: &Paths, from: StateId, steps: impl Iterator<Item = Step>) -> StateId {
        self.load(from.number());
        let (first, mut labels) = (self.nodes.len(), steps.map(Step::label).peekable());
        let name = *labels.peek().expect("there is a step");
        labels.for_each(|label| paths.follow(label, &self.parents.bits, &mut self.nodes));
        let state = self.intern(paths, first, NONE);
        self.transitions.insert(from.0, name, state.0);
        state
    }

    /// The state with the nodes from `first` on, which are dropped if it exists.
    fn intern(&mut self, paths: &Paths, first: usize, context: u32) -> StateId {
        self.has_grown = true;
        let (own, states) = (&self.nodes[first..], &self.states);
        let hash = self.hasher.hash_one((context, own)) as u32;
        let is_same = |&(other, known): &(u32, StateId)| {
            let known = &states[known.number() as usize];
            other == hash && known.context == context && slice(&self.nodes, &known.nodes) == own
        };
        if let Some(&(_, known)) = self.by_nodes.find(spread(hash), is_same) {
            self.nodes.truncate(first);
            return known;
        }
        let inherited = if context == NONE { 0 } else { flag::DESCENDANTS };
        let flags = own.iter().fold(inherited, |flags, &node| flags | paths.flags[node as usize]);
        // Its reading is made once the walk has listed all that is watched, and by then these have come.
        for &node in own {
            prefetch(&paths.nodes, node as usize);
            prefetch(&paths.filters, node as usize);
        }
        let id = StateId((states.len() as u32) << StateId::FLAG_BITS | u32::from(flags));
        let depth = states.get(context as usize).map_or(0, |above| above.depth + 1);
        let nodes = first as u32..self.nodes.len() as u32;
        self.states.push(State { whole: Reading::default(), apart: NONE, nodes, context, depth });
        self.by_nodes.insert_unique(spread(hash), (hash, id), |known| spread(known.0));
        id
    }

    /// Puts the nodes of a state in the first set.
    fn load(&mut self, state: u32) {
        let (before, bits) = (std::mem::replace(&mut self.parents.loaded, state), &mut self.parents.bits);
        if before != state {
            let [before, own] = [before, state].map(|state| slice(&self.nodes, &self.states[state as usize].nodes));
            before.iter().for_each(|&node| bits[node as usize / 64] = 0);
            own.iter().for_each(|&node| bits[node as usize / 64] |= 1 << (node % 64));
        }
    }

    /// Puts the nodes of `parent` and of its contexts in the second set. Returns the context of its children.
    fn load_contexts(&mut self, paths: &Paths, parent: u32) -> u32 {
        let Parents { bits, contexts, inherited, stars, missing, .. } = &mut self.parents;
        let (bits, mut kept, mut above) = (&mut bits[paths.words()..], 0, parent);
        while let Some(state) = self.states.get(above as usize) {
            if contexts.get(state.depth as usize).is_some_and(|loaded| loaded.0 == above) {
                kept = state.depth as usize + 1;
                break;
            }
            missing.push(above);
            above = state.context;
        }
        if let Some((_, inherited_len, stars_len)) = contexts.drain(kept..).next() {
            inherited.drain(inherited_len..).for_each(|node| bits[node as usize / 64] &= !(1 << (node % 64)));
            stars.truncate(stars_len);
        }
        while let Some(state) = missing.pop() {
            contexts.push((state, inherited.len(), stars.len()));
            let (own, first) = (slice(&self.nodes, &self.states[state as usize].nodes), inherited.len());
            let mut end = first;
            inherited.resize(first + own.len(), 0);
            for &node in own {
                let (word, bit) = (&mut bits[node as usize / 64], node % 64);
                let is_new = u64::from(paths.flags[node as usize] / flag::DESCENDANTS) & !*word >> bit & 1;
                (*word, inherited[end]) = (*word | is_new << bit, node);
                end += is_new as usize;
            }
            inherited.truncate(end);
            stars.extend(
                inherited[first..].iter().map(|&node| paths.nodes[node as usize].stars[1]).filter(|&star| star != 0),
            );
        }
        // One that adds nothing is passed over, so that elements nested in their like come to share a state.
        let adds_nothing = contexts.last().is_some_and(|own| own.1 == inherited.len());
        if adds_nothing { self.states[parent as usize].context } else { parent }
    }

    pub(super) fn memory(&self) -> usize {
        let arrays = bytes(&self.states) + bytes(&self.nodes) + bytes(&self.apart);
        arrays + self.readings.memory() + self.transitions.memory() + self.by_nodes.allocation_size()
    }
}
