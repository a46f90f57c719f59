//! Compiles the state of a label path from the states of its ancestors.
//!
//! A state leaves *items* for the states below it: lanes that wait for a child or a descendant to meet their next step.
//! A new state takes the items whose name test it passes. Where the twig ends, the item becomes a feed. Where it goes
//! straight on, the item moves one plane down. Where it branches, the state gets a *pair* of inputs, each branch gets
//! an item with one input as its target, and a join leads from the pair to the old target. For `/a[b][c/d]`:
//!
//! ```text
//! state     takes the item    leaves
//! /                           a → result
//! /a        a → result        b → x, c → y, and the join x & y → result
//! /a/b      b → x             a feed to x
//! /a/c      c → y             d → y
//! /a/c/d    d → y             a feed to y, which links the join, now that both its inputs can be set
//! ```

use std::ops::Range;

use super::Lanes;
use super::compiled::{Feed, Join, Program, State};
use super::groups::{Group, Plane, WORDS};
use crate::plan::Class;
use crate::support::memory::bytes;

/// The nanoseconds that it takes to test an item against a name, and to act on one that passes.
const WORK_TO_TEST: i64 = 6;
const WORK_TO_EXPAND: i64 = 80;

/// Lanes of one word that wait for an element to meet their step at a plane.
#[derive(Clone, Copy)]
struct Item {
    lanes: u64,
    /// The low byte is the number of the plane, and the rest is the number of the word.
    word_and_plane: u32,
    /// The input that the lanes feed when their plain path ends.
    target: u32,
}

impl Item {
    fn word(self) -> usize {
        self.word_and_plane as usize >> 8
    }

    fn plane(self) -> usize {
        self.word_and_plane as usize & 0xff
    }
}

/// The items that a state leaves for the states below it.
#[derive(Default)]
struct Waiting {
    for_children: Range<usize>,
    for_descendants: Range<usize>,
    /// The nearest ancestor that has items for descendants.
    above: Option<u32>,
}

/// A pair of inputs, and the joins that read it. Every input has its own number here, though states that are never open
/// together share accumulators.
struct Pair {
    state: u32,
    /// A pair gets its two accumulators when it is first fed. Most never are, and so need no clearing.
    accumulator: Option<u32>,
    outlets: Range<u32>,
}

#[derive(Default)]
pub(super) struct Compiler {
    waiting: Vec<Waiting>,
    for_children: Vec<Item>,
    for_descendants: Vec<Item>,
    pairs: Vec<Pair>,
    /// Where the pairs lead, each with whether its join has been linked.
    outlets: Vec<(Feed, bool)>,
    /// For each input, the lanes that anything compiled so far can set.
    fed: Vec<u64>,
    /// For each group, the row of the name at hand.
    rows: Vec<u16>,
    /// The items that the name at hand passes, and the feeds and flips of its state so far.
    met: Vec<Item>,
    feeds: Vec<Feed>,
    flips: Vec<Feed>,
    /// The one state of all elements that no item waits for.
    dead: Option<u32>,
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
            word_and_plane: (word as u32) << 8,
            target: word as u32,
        }));
        self.expand(lanes, program, None, words as u32)
    }

    /// Compiles the state of a child of `parent`. Returns its number and the work.
    pub(super) fn add(
        &mut self,
        lanes: &Lanes,
        program: &mut Program,
        parent: u32,
        class: Class,
        is_leaf: bool,
    ) -> (u32, i64) {
        // Where anything nests in anything, few label paths come twice, but with few twigs most of them are dead.
        let Waiting { for_children, for_descendants, above } = &self.waiting[parent as usize];
        if for_children.is_empty() && for_descendants.is_empty() && above.is_none() {
            if self.dead.is_none() {
                self.dead = Some(program.states.len() as u32);
                self.finish(program, 0..0, Waiting::default());
            }
            return (self.dead.expect("it was just made"), 0);
        }
        self.rows.clear();
        self.rows.resize(lanes.groups.len(), 0);
        // The narrower test comes last, so that its row is the one that stays.
        for symbol in [class.local, class.exact] {
            lanes.rows_of.get(symbol.0 as usize).iter().for_each(|&(group, row)| self.rows[group as usize] = row);
        }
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
        let work =
            if is_leaf { self.end_at_leaf(lanes, program, first) } else { self.expand(lanes, program, above, first) };
        (program.states.len() as u32 - 1, work + WORK_TO_TEST * tested as i64)
    }

    /// Makes the state of an element without children from the items in `met`, and returns the work.
    fn end_at_leaf(&mut self, lanes: &Lanes, program: &mut Program, first: u32) -> i64 {
        self.feeds.extend(self.met.iter().filter_map(|item| {
            let plane = &lanes.groups[item.word() / WORDS].planes[item.plane()];
            feed(item.lanes & !plane.needs_children.0[item.word() % WORDS], item.target)
        }));
        let work = WORK_TO_EXPAND * (self.feeds.len() as i64 + 4);
        self.finish(program, first..first, Waiting::default());
        work
    }

    /// Does the same for an element with children, whose accumulators start at `first`.
    fn expand(&mut self, lanes: &Lanes, program: &mut Program, above: Option<u32>, first: u32) -> i64 {
        let state = program.states.len() as u32;
        let (children_from, descendants_from) = (self.for_children.len(), self.for_descendants.len());
        let inputs_from = self.fed.len();
        let mut met = std::mem::take(&mut self.met);
        // A stable sort is the quick one here, as each ancestor's items come nearly in order.
        met.sort_by_key(|item| u64::from(item.word_and_plane) << 32 | u64::from(item.target));
        met.dedup_by(|next, kept| {
            let is_same = (next.word_and_plane, next.target) == (kept.word_and_plane, kept.target);
            kept.lanes |= if is_same { next.lanes } else { 0 };
            is_same
        });
        for items in met.chunk_by(|a, b| a.word_and_plane == b.word_and_plane) {
            self.expand_plane(&lanes.groups[items[0].word() / WORDS], items, state);
        }
        let work = WORK_TO_EXPAND * (met.len() as i64 + 4);
        self.met = met;
        let (for_children, for_descendants) =
            (children_from..self.for_children.len(), descendants_from..self.for_descendants.len());
        let room = first..first + (self.fed.len() - inputs_from) as u32;
        self.finish(program, room, Waiting { for_children, for_descendants, above });
        work
    }

    /// Adds a state with the feeds and flips at hand.
    fn finish(&mut self, program: &mut Program, room: Range<u32>, waiting: Waiting) {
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
    }

    /// Returns the accumulator of an input, and gives its pair two if it has none yet.
    fn accumulator(&mut self, input: u32, program: &mut Program) -> u32 {
        let Pair { state, accumulator, .. } = &mut self.pairs[input as usize / 2];
        let first = accumulator.get_or_insert_with(|| {
            let inputs = &mut program.states[*state as usize].inputs;
            inputs.end += 2;
            inputs.end - 2
        });
        *first + input % 2
    }

    /// Takes the branches of a step that has been met. `items` share their word and plane, and differ in their targets.
    fn expand_plane(&mut self, group: &Group, items: &[Item], state: u32) {
        let (word_bits, word) = (items[0].word_and_plane & !0xff, items[0].word() % WORDS);
        let children = &group.planes[items[0].plane()].children[..];
        let child = |branch: usize| children.get(branch).map(|&number| (number, &group.planes[usize::from(number)]));
        let used = |branch: usize| child(branch).map_or(0, |(_, plane)| plane.used.0[word]);
        let negated = |branch: usize| child(branch).map_or(0, |(_, plane)| plane.negated.0[word]);
        let wait = |this: &mut Self, branch: usize, lanes: u64, target: u32| {
            let Some((number, Plane { descendant, any_child, .. })) = child(branch) else { return };
            this.feeds.extend(feed(lanes & any_child.0[word], target));
            let lanes = lanes & !any_child.0[word];
            let word_and_plane = word_bits | u32::from(number);
            let item = |lanes: u64| (lanes != 0).then_some(Item { lanes, word_and_plane, target });
            this.for_children.extend(item(lanes & !descendant.0[word]));
            this.for_descendants.extend(item(lanes & descendant.0[word]));
        };
        // A negated branch needs an input to flip, even if it is the only branch.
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
                // Joins run in the order of linking. That is right, as a pair that feeds another is linked before it.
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
