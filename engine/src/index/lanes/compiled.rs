//! Lanes compiled for each label path: a state lists only the words of 64 lanes that can change there.
//!
//! A twig is cut at its branches into plain paths. Where a path ends, a *feed* sets its lanes in an
//! input of the join at the element where the path began. When that element is done, the *join*
//! passes on the lanes that have both inputs. The first words of the accumulators are the result.

use std::ops::Range;

use fearless_simd::dispatch;

use super::compile::Compiler;
use crate::document::{Element, NameId};
use crate::index::lanes::{Lanes, WORDS};
use crate::index::message::Message;
use crate::index::transitions::{Transitions, next_element};
use crate::support::memory::bytes;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Feed {
    pub(super) lanes: u64,
    pub(super) target: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Join {
    pub(super) lanes: u64,
    pub(super) target: u32,
    /// The first of its two inputs, which stand side by side.
    pub(super) inputs: u32,
}

#[derive(Default)]
pub(super) struct State {
    /// Those that feed the nearest ancestors come first.
    pub(super) feeds: Range<u32>,
    /// Inputs to invert before the joins, for `not()`.
    pub(super) flips: Range<u32>,
    /// Only those that anything can reach. More are linked as states below are compiled.
    pub(super) joins: Vec<Join>,
    /// Its inputs among the accumulators. They are left clear.
    pub(super) inputs: Range<u32>,
    /// As far as its inputs may grow. Those of its children start here.
    pub(super) room_end: u32,
    /// The last element that was in this state, counted over all messages.
    pub(super) last_seen: u64,
}

#[derive(Default)]
pub(super) struct Program {
    pub(super) states: Vec<State>,
    pub(super) feeds: Vec<Feed>,
    pub(super) accumulators: Vec<u64>,
    pub(super) linked: usize,
}

/// The elements of a message that matter to the lanes.
#[derive(Default)]
pub(super) struct Route {
    visited: Vec<u32>,
    /// By element.
    states: Vec<u32>,
    tasks: Vec<Task>,
}

/// What is to be done for one element.
struct Task {
    state: u32,
    /// Feeds to lower accumulators have been made for another element in this state.
    lowest_target: u32,
}

/// Set in a state's number if no twig goes on below it.
pub(super) const DEAD_END: u32 = 1 << 31;
/// Set in the parent's number in the transitions for an element without children.
const TO_LEAF: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Compiled {
    program: Program,
    compiler: Compiler,
    transitions: Transitions,
    elements_seen: u64,
    /// Elements that got a state in messages that it did not get through, from the first new state on.
    /// Those before it say little, as the top of a message is nearly always known.
    elements_tried: u64,
    cache_bytes: usize,
}

impl Compiled {
    pub(super) fn new(cache_bytes: usize) -> Self {
        Self { cache_bytes, ..Self::default() }
    }

    /// Finds each element's state, compiling as long as `credit` lasts. Returns whether it got through.
    pub(super) fn visit(&mut self, lanes: &Lanes, message: &Message, route: &mut Route, credit: &mut i64) -> bool {
        let (elements, Route { visited, states, .. }) = (message.document.tape().elements(), route);
        if self.program.states.is_empty() {
            if *credit <= 0 || self.cache_bytes == 0 {
                return false;
            }
            *credit -= self.compiler.start(lanes, &mut self.program);
        }
        states.resize(states.len().max(elements.len()), 0);
        visited.clear();
        visited.push(0);
        let (mut number, mut first_new) = (1, None);
        while let Some(element) = elements.get(number) {
            let parent = states[element.parent as usize] | (u32::from(element.end as usize == number + 1) * TO_LEAF);
            let known = self.transitions.get(parent, element.name.0).or_else(|| {
                first_new.get_or_insert(visited.len());
                self.add(lanes, message, parent, element.name, credit)
            });
            let Some(state) = known else {
                self.elements_tried += first_new.map_or(0, |first| visited.len() - first) as u64;
                return false;
            };
            states[number] = state & !DEAD_END;
            visited.push(number as u32);
            number = next_element(number, element, state & DEAD_END != 0);
        }
        true
    }

    /// Whether its states have served two elements each, on average.
    pub(super) fn is_reused(&self) -> bool {
        self.elements_seen + self.elements_tried > 2 * self.program.states.len() as u64
    }

    #[cold]
    #[inline(never)]
    fn add(&mut self, lanes: &Lanes, message: &Message, parent: u32, name: NameId, credit: &mut i64) -> Option<u32> {
        if *credit <= 0 {
            return None;
        }
        // States that are seldom used twice are not worth the whole cache.
        if self.memory() > self.cache_bytes / if self.is_reused() { 1 } else { 3 } {
            *self = Self::new(self.cache_bytes);
            return None;
        }
        let class = message.class(name);
        let compile = |this: &mut Self| {
            let (state, work) =
                this.compiler.add(lanes, &mut this.program, parent & !TO_LEAF, class, parent & TO_LEAF != 0);
            *credit -= work;
            state
        };
        let keys = [name.0, lanes.narrowest(class).0];
        Some(Transitions::learn(self, |this| &mut this.transitions, parent, keys, compile))
    }

    fn memory(&self) -> usize {
        let Program { states, feeds, accumulators, linked } = &self.program;
        let program = bytes(states) + bytes(feeds) + bytes(accumulators) + linked * size_of::<Join>() * 3 / 2;
        program + self.compiler.memory() + self.transitions.memory()
    }

    /// Returns a bit for each lane that matches.
    pub(super) fn run(&mut self, lanes: &Lanes, message: &Message, route: &mut Route) -> &[u64] {
        let result = lanes.groups.len() * WORDS;
        self.list_tasks(message.document.tape().elements(), route);
        self.program.accumulators[..result].fill(0);
        dispatch!(message.level, _ => self.program.perform(&route.tasks));
        &self.program.accumulators[..result]
    }

    /// Backwards, so that each element comes after all below it.
    fn list_tasks(&mut self, elements: &[Element], route: &mut Route) {
        let states = &mut self.program.states[..];
        let base = self.elements_seen + 1;
        self.elements_seen += elements.len() as u64;
        route.tasks.clear();
        route.tasks.extend(route.visited.iter().rev().map(|&element| {
            let state = route.states[element as usize];
            let last_seen = std::mem::replace(&mut states[state as usize].last_seen, base + u64::from(element));
            // An ancestor that this path has been met under before has had its feeds.
            let mut lowest_target = 0;
            if let Some(last) = last_seen.checked_sub(base) {
                let mut shared = elements[element as usize].parent;
                while u64::from(elements[shared as usize].end) <= last {
                    shared = elements[shared as usize].parent;
                }
                lowest_target = states[route.states[shared as usize] as usize].room_end;
            }
            Task { state, lowest_target }
        }));
    }
}

impl Program {
    #[inline(always)]
    fn perform(&mut self, tasks: &[Task]) {
        let (states, all_feeds, accumulators) = (&self.states[..], &self.feeds[..], &mut self.accumulators[..]);
        for &Task { state, lowest_target } in tasks {
            let state = &states[state as usize];
            let feeds = &all_feeds[state.feeds.start as usize..state.feeds.end as usize];
            // SAFETY: the compiler names only the accumulators of a state and its ancestors, and makes room for them.
            unsafe {
                let mut apply = |feed: &Feed| *accumulators.get_unchecked_mut(feed.target as usize) |= feed.lanes;
                if lowest_target == 0 {
                    let (blocks, rest) = feeds.as_chunks::<4>();
                    for block in blocks {
                        block.iter().for_each(&mut apply);
                    }
                    rest.iter().for_each(apply);
                } else {
                    feeds.iter().take_while(|feed| feed.target >= lowest_target).for_each(apply);
                }
                if state.inputs.is_empty() {
                    continue;
                }
                for flip in &all_feeds[state.flips.start as usize..state.flips.end as usize] {
                    accumulators[flip.target as usize] ^= flip.lanes;
                }
                for join in &state.joins {
                    let inputs = accumulators.get_unchecked(join.inputs as usize..join.inputs as usize + 2);
                    let passed = join.lanes & inputs[0] & inputs[1];
                    *accumulators.get_unchecked_mut(join.target as usize) |= passed;
                }
            }
            accumulators[state.inputs.start as usize..state.inputs.end as usize].fill(0);
        }
    }
}
