//! Compiles the state of a label path from the states of its ancestors.

use std::ops::Range;

use super::compiled::{DEAD_END, Feed, Join, Program, State};
use crate::index::lanes::{Group, Lanes, Plane, WORDS};
use crate::plan::Class;
use crate::support::memory::bytes;

const WORK_TO_TEST: i64 = 6;
const WORK_TO_EXPAND: i64 = 80;

/// Lanes of one word that wait for an element to meet their step at a plane.
#[derive(Clone, Copy)]
struct Item {
    lanes: u64,
    /// The word's number above, the plane's in the low byte.
    place: u32,
    /// The input where the path that the step belongs to ends up.
    target: u32,
}

impl Item {
    fn word(self) -> usize {
        self.place as usize >> 8
    }

    fn plane(self) -> usize {
        self.place as usize & 0xff
    }
}

/// The items that a state starts.
#[derive(Default)]
struct Waiting {
    for_children: Range<usize>,
    for_descendants: Range<usize>,
    /// The nearest ancestor that has items for descendants.
    above: Option<u32>,
}

/// A pair of inputs, and the joins that read it. Inputs are numbered apart here, but share accumulators.
struct Pair {
    state: u32,
    /// Absent until it is fed. Most never are, and so need no clearing.
    accumulator: Option<u32>,
    outlets: Range<u32>,
}

#[derive(Default)]
pub(super) struct Compiler {
    waiting: Vec<Waiting>,
    for_children: Vec<Item>,
    for_descendants: Vec<Item>,
    pairs: Vec<Pair>,
    /// Each with whether it is linked.
    outlets: Vec<(Feed, bool)>,
    /// For each input, the lanes that anything compiled so far can set.
    fed: Vec<u64>,
    /// For each group, the row of the name at hand.
    rows: Vec<u16>,
    met: Vec<Item>,
    feeds: Vec<Feed>,
    flips: Vec<Feed>,
}

impl Compiler {
    /// Compiles the document's state, and returns the work.
    pub(super) fn start(&mut self, lanes: &Lanes, program: &mut Program) -> i64 {
        let words = lanes.groups.len() * WORDS;
        self.fed.resize(words, !0);
        self.pairs.extend((0..words as u32).step_by(2).map(|accumulator| Pair {
            state: 0,
            accumulator: Some(accumulator),
            outlets: 0..0,
        }));
        self.met.extend((0..words).map(|word| Item {
            lanes: lanes.groups[word / WORDS].planes[0].used.0[word % WORDS],
            place: (word as u32) << 8,
            target: word as u32,
        }));
        self.expand(lanes, program, None, words as u32).1
    }

    /// Returns the new state and the work.
    pub(super) fn add(
        &mut self,
        lanes: &Lanes,
        program: &mut Program,
        parent: u32,
        class: Class,
        is_leaf: bool,
    ) -> (u32, i64) {
        self.rows.clear();
        self.rows.resize(lanes.groups.len(), 0);
        lanes.rows_for(class, |group, row| self.rows[group] = row);
        let waiting = |state: u32| &self.waiting[state as usize];
        let ancestors = std::iter::successors(Some(waiting(parent)), |below| below.above.map(waiting));
        let inherited = ancestors.map(|ancestor| &self.for_descendants[ancestor.for_descendants.clone()]);
        let mut tested = lanes.groups.len();
        self.met.clear();
        for items in inherited.chain([&self.for_children[waiting(parent).for_children.clone()]]) {
            tested += items.len();
            self.met.extend(items.iter().filter_map(|&item| {
                let group = &lanes.groups[item.word() / WORDS];
                let named = group.masks(self.rows[item.word() / WORDS])(item.plane());
                Some(Item { lanes: item.lanes & named.0[item.word() % WORDS], ..item }).filter(|item| item.lanes != 0)
            }));
        }
        let above = if waiting(parent).for_descendants.is_empty() { waiting(parent).above } else { Some(parent) };
        let first = program.states[parent as usize].room_end;
        let (state, work) =
            if is_leaf { self.end_at_leaf(lanes, program, first) } else { self.expand(lanes, program, above, first) };
        (state, work + WORK_TO_TEST * tested as i64)
    }

    /// Makes the state of an element without children that meets the steps of the items in `met`.
    fn end_at_leaf(&mut self, lanes: &Lanes, program: &mut Program, first: u32) -> (u32, i64) {
        self.feeds.extend(self.met.iter().filter_map(|item| {
            let plane = &lanes.groups[item.word() / WORDS].planes[item.plane()];
            feed(item.lanes & plane.at_leaves.0[item.word() % WORDS], item.target)
        }));
        let work = WORK_TO_EXPAND * (self.feeds.len() as i64 + 4);
        (self.finish(program, first..first, Waiting::default()), work)
    }

    /// Makes the state of an element with children that does. Its accumulators start at `first`.
    fn expand(&mut self, lanes: &Lanes, program: &mut Program, above: Option<u32>, first: u32) -> (u32, i64) {
        let state = program.states.len() as u32;
        let (children_from, descendants_from) = (self.for_children.len(), self.for_descendants.len());
        let inputs_from = self.fed.len();
        let mut met = std::mem::take(&mut self.met);
        // A stable sort is the quick one here, as each ancestor's items come nearly in order.
        met.sort_by_key(|item| u64::from(item.place) << 32 | u64::from(item.target));
        met.dedup_by(|next, kept| {
            let is_same = (next.place, next.target) == (kept.place, kept.target);
            kept.lanes |= if is_same { next.lanes } else { 0 };
            is_same
        });
        for items in met.chunk_by(|a, b| a.place == b.place) {
            self.expand_plane(&lanes.groups[items[0].word() / WORDS], items, state);
        }
        let work = WORK_TO_EXPAND * (met.len() as i64 + 4);
        self.met = met;
        let (for_children, for_descendants) =
            (children_from..self.for_children.len(), descendants_from..self.for_descendants.len());
        let is_dead_end = for_children.is_empty() && for_descendants.is_empty() && above.is_none();
        let room = first..first + (self.fed.len() - inputs_from) as u32;
        self.finish(program, room, Waiting { for_children, for_descendants, above });
        (if is_dead_end { state | DEAD_END } else { state }, work)
    }

    /// Adds a state with the feeds and flips at hand.
    fn finish(&mut self, program: &mut Program, room: Range<u32>, waiting: Waiting) -> u32 {
        self.feeds.sort_by_key(|feed| std::cmp::Reverse(feed.target));
        let start = program.feeds.len() as u32;
        let merged = |feeds: &[Feed]| Feed { lanes: feeds.iter().fold(0, |all, feed| all | feed.lanes), ..feeds[0] };
        program.feeds.extend(self.feeds.chunk_by(|a, b| a.target == b.target).map(merged));
        self.feeds.clear();
        let feeds = start..program.feeds.len() as u32;
        program.feeds.append(&mut self.flips);
        let flips = feeds.end..program.feeds.len() as u32;
        program.accumulators.resize(program.accumulators.len().max(room.end as usize), 0);
        program.states.push(State {
            feeds,
            flips,
            inputs: room.start..room.start,
            room_end: room.end,
            ..State::default()
        });
        self.waiting.push(waiting);
        for at in start as usize..program.feeds.len() {
            self.note_fed(program.feeds[at], program);
            program.feeds[at].target = self.accumulator(program.feeds[at].target, program);
        }
        program.states.len() as u32 - 1
    }

    fn accumulator(&mut self, input: u32, program: &mut Program) -> u32 {
        let Pair { state, accumulator, .. } = &mut self.pairs[input as usize / 2];
        let first = accumulator.get_or_insert_with(|| {
            let inputs = &mut program.states[*state as usize].inputs;
            inputs.end += 2;
            inputs.end - 2
        });
        *first + input % 2
    }

    /// `items` are those of one word and plane, and differ in their targets.
    fn expand_plane(&mut self, group: &Group, items: &[Item], state: u32) {
        let (place, word) = (items[0].place & !0xff, items[0].word() % WORDS);
        let child = |branch: usize| group.children(items[0].plane()).nth(branch);
        let used = |branch: usize| child(branch).map_or(0, |(_, plane)| plane.used.0[word]);
        let negated = |branch: usize| child(branch).map_or(0, |(_, plane)| plane.negated.0[word]);
        let wait = |this: &mut Self, branch: usize, lanes: u64, target: u32| {
            let Some((number, Plane { descendant, any_child, .. })) = child(branch) else { return };
            this.feeds.extend(feed(lanes & any_child.0[word], target));
            let lanes = lanes & !any_child.0[word];
            let item = |lanes: u64| (lanes != 0).then_some(Item { lanes, place: place | number as u32, target });
            this.for_children.extend(item(lanes & !descendant.0[word]));
            this.for_descendants.extend(item(lanes & descendant.0[word]));
        };
        let branching = used(1) | negated(0);
        for item in items {
            self.feeds.extend(feed(item.lanes & !used(0), item.target));
            wait(self, 0, item.lanes & used(0) & !branching, item.target);
        }
        // The first pair takes branches 0 and 1. Each later one takes the pair before it and one more branch.
        let mut lanes = items.iter().fold(0, |all, item| all | item.lanes) & branching;
        let mut branch = 1;
        while lanes != 0 {
            let inputs = self.fed.len() as u32;
            self.fed.extend([0; 2]);
            if branch == 1 {
                wait(self, 0, lanes, inputs);
                self.flips.extend(feed(lanes & negated(0), inputs));
            }
            wait(self, branch, lanes & used(branch), inputs + 1);
            self.flips.extend(feed(lanes & (negated(branch) | !used(branch)), inputs + 1));
            let (first, going_on) = (self.outlets.len() as u32, lanes & used(branch + 1));
            let outlets = items.iter().filter_map(|item| feed(item.lanes & lanes & !going_on, item.target));
            self.outlets.extend(outlets.chain(feed(going_on, inputs + 2)).map(|outlet| (outlet, false)));
            self.pairs.push(Pair { state, accumulator: None, outlets: first..self.outlets.len() as u32 });
            (lanes, branch) = (going_on, branch + 1);
        }
    }

    /// Links the joins that a feed lets pass something on for the first time.
    fn note_fed(&mut self, Feed { lanes, target }: Feed, program: &mut Program) {
        if lanes & !self.fed[target as usize] == 0 {
            return;
        }
        self.fed[target as usize] |= lanes;
        let inputs = target & !1;
        let both = self.fed[inputs as usize] & self.fed[inputs as usize + 1];
        let Pair { state, ref outlets, .. } = self.pairs[inputs as usize / 2];
        for at in outlets.clone() {
            let outlet = self.outlets[at as usize].0;
            let Some(passed) = feed(outlet.lanes & both, outlet.target) else { continue };
            if !std::mem::replace(&mut self.outlets[at as usize].1, true) {
                // A pair that feeds the next is linked before it, so this order is right.
                let [target, inputs] = [outlet.target, inputs].map(|input| self.accumulator(input, program));
                let join = Join { lanes: outlet.lanes, target, inputs };
                program.states[state as usize].joins.push(join);
                program.linked += 1;
            }
            self.note_fed(passed, program);
        }
    }

    pub(super) fn memory(&self) -> usize {
        let items = bytes(&self.waiting) + bytes(&self.for_children) + bytes(&self.for_descendants);
        items + bytes(&self.pairs) + bytes(&self.outlets) + bytes(&self.fed)
    }
}

fn feed(lanes: u64, target: u32) -> Option<Feed> {
    (lanes != 0).then_some(Feed { lanes, target })
}
