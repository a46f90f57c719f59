//! Runs the lanes as a lazy DFA over label paths. A state lists only the words of 64 lanes that can change there.
//!
//! A twig is cut at its branches into plain paths. Where a path ends, a *feed* sets the lane in an *accumulator* of the
//! element where the path began. When that element is done, a *join* passes on the lanes that are set in both of two
//! accumulators. With `/a/b` in lane 0 and `/a[b][c/d]` in lane 1:
//!
//! ```text
//! state     feeds                       joins
//! /a                                    result |= 0b10 & x & y
//! /a/b      x |= 0b10, result |= 0b01
//! /a/c
//! /a/c/d    y |= 0b10
//! ```
//!
//! A message's elements are taken from the last to the first, so that each comes after all its descendants. The
//! accumulators form a stack: first the result, and then those of each state above those of its parent.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Lanes;
use super::compiler::Compiler;
use super::groups::WORDS;
use crate::document::{Element, NameId};
use crate::index::message::Message;
use crate::index::transitions::Transitions;
use crate::support::grouping::slice;
use crate::support::memory::bytes;
use crate::tuning::Mechanism;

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
    /// The first of the two accumulators that it reads, which stand side by side.
    pub(super) inputs: u32,
}

#[derive(Default)]
pub(super) struct State {
    /// The feeds are sorted so that those to the nearest ancestors come first.
    pub(super) feeds: Range<u32>,
    /// These feeds invert their lanes before the joins run, for `not()`.
    pub(super) flips: Range<u32>,
    /// A join is linked only once compiled states feed both its inputs, so this list grows.
    pub(super) joins: Vec<Join>,
    /// The accumulators that the joins read. They are cleared after each element.
    pub(super) inputs: Range<u32>,
    /// The end of the room that `inputs` may grow into. The accumulators of the children start here.
    pub(super) room_end: u32,
    /// The last element that was in this state, counted over all messages.
    pub(super) last_seen: u64,
}

#[derive(Default)]
pub(super) struct Program {
    pub(super) states: Vec<State>,
    pub(super) feeds: Vec<Feed>,
    pub(super) accumulators: Vec<u64>,
    /// The number of joins in all states.
    pub(super) linked: usize,
}

/// An element without children has a cheaper state. This bit in its parent's number marks the transition to it.
const TO_LEAF: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Compiled {
    program: Program,
    compiler: Compiler,
    transitions: Transitions,
    elements_seen: u64,
    /// Counts the elements that got a state in messages that ran out of credit, from the first new state on.
    /// Those before it say little about reuse, as the top of a message is nearly always known.
    elements_tried: u64,
    cache_bytes: usize,
}

impl Compiled {
    fn new(cache_bytes: usize) -> Self {
        Self { cache_bytes, ..Self::default() }
    }

    pub(super) fn set_cache_bytes(&mut self, cache_bytes: usize) {
        self.cache_bytes = cache_bytes;
        if self.memory() > cache_bytes {
            *self = Self::new(cache_bytes);
        }
    }

    /// Writes each element's state to `route`, compiling while `credit` lasts. Returns whether all have a state.
    pub(super) fn find_states(
        &mut self,
        lanes: &Lanes,
        message: &Message,
        route: &mut Vec<u32>,
        credit: &mut i64,
    ) -> bool {
        if self.program.states.is_empty() {
            if *credit <= 0 || self.cache_bytes == 0 {
                return false;
            }
            *credit -= self.compiler.start(lanes, &mut self.program);
        }
        let elements = message.document.tape().elements();
        route.resize(elements.len(), 0);
        let (states, mut first_new) = (&mut route[..], None);
        for (number, element) in elements.iter().enumerate().skip(1) {
            let parent = states[element.parent as usize] | (u32::from(element.end as usize == number + 1) * TO_LEAF);
            let known = self.transitions.get(parent, element.name.0).or_else(|| {
                first_new.get_or_insert(number);
                self.add(lanes, message, parent, element.name, credit)
            });
            let Some(state) = known else {
                self.elements_tried += first_new.map_or(0, |first| number - first) as u64;
                return false;
            };
            states[number] = state;
        }
        true
    }

    /// Whether the states have served two elements each, on average.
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

    pub(super) fn memory(&self) -> usize {
        let Program { states, feeds, accumulators, linked } = &self.program;
        let program = bytes(states) + bytes(feeds) + bytes(accumulators) + linked * size_of::<Join>() * 3 / 2;
        program + self.compiler.memory() + self.transitions.memory()
    }

    /// Returns a bit for each lane that matches. `route` must have the states of all the message's elements.
    pub(super) fn run(&mut self, lanes: &Lanes, message: &Message, route: &[u32]) -> &[u64] {
        let (result, first) = (lanes.groups.len() * WORDS, self.elements_seen + 1);
        self.elements_seen += route.len() as u64;
        self.program.accumulators[..result].fill(0);
        dispatch!(message.level, _ => self.program.run(message.document.tape().elements(), route, first));
        &self.program.accumulators[..result]
    }
}

impl Program {
    /// `first` is the number of the message's first element, counted over all messages.
    #[inline(always)]
    fn run(&mut self, elements: &[Element], route: &[u32], first: u64) {
        let (states, all_feeds, accumulators) = (&mut self.states[..], &self.feeds[..], &mut self.accumulators[..]);
        let skips_repeats = Mechanism::RepeatedFeeds.is_on();
        for (element, &state) in route.iter().enumerate().rev() {
            let last_seen = std::mem::replace(&mut states[state as usize].last_seen, first + element as u64);
            // A later element in the same state has already fed the ancestors that the two have in common.
            let mut lowest_target = 0;
            if skips_repeats && last_seen >= first {
                Mechanism::RepeatedFeeds.count();
                let mut common = elements[element].parent as usize;
                while u64::from(elements[common].end) <= last_seen - first {
                    common = elements[common].parent as usize;
                }
                lowest_target = states[route[common] as usize].room_end;
            }
            let state = &states[state as usize];
            for feed in slice(all_feeds, &state.feeds).iter().take_while(|feed| feed.target >= lowest_target) {
                // SAFETY: the compiler names only the accumulators of a state and its ancestors, and has room for them.
                unsafe { *accumulators.get_unchecked_mut(feed.target as usize) |= feed.lanes };
            }
            if state.inputs.is_empty() {
                continue;
            }
            slice(all_feeds, &state.flips).iter().for_each(|flip| accumulators[flip.target as usize] ^= flip.lanes);
            for join in &state.joins {
                // SAFETY: the compiler has made room for a join's inputs and target, as for those of a feed.
                unsafe {
                    let inputs = accumulators.get_unchecked(join.inputs as usize..join.inputs as usize + 2);
                    let passed = join.lanes & inputs[0] & inputs[1];
                    *accumulators.get_unchecked_mut(join.target as usize) |= passed;
                }
            }
            accumulators[state.inputs.start as usize..state.inputs.end as usize].fill(0);
        }
    }
}
