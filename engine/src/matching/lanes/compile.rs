//! Compiles the state of a label path from the states of its ancestors.

use std::ops::Range;

use super::compiled::{DEAD_END, Feed, Join, Program, State};
use crate::index::bytes;
use crate::index::lanes::{Lanes, Plane, WORDS};
use crate::plan::Class;

/// What a step of compiling costs, where one plane of a stateless run costs 1.
const WORK_TO_TEST: i64 = 2;
const WORK_TO_EXPAND: i64 = 40;

/// Lanes of one word that wait for an element to meet their step at a plane.
#[derive(Clone, Copy)]
struct Item {
    lanes: u64,
    /// The word's number above, the plane's in the low byte.
    place: u32,
    /// The accumulator where the path that the step belongs to ends up.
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
struct Waiting {
    for_children: Range<usize>,
    for_descendants: Range<usize>,
    /// The nearest ancestor that has items for descendants.
    above: Option<u32>,
}

/// A pair of inputs, and the joins that read it.
struct Pair {
    state: u32,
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
    /// For each accumulator, the lanes that anything compiled so far can set.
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
        self.pairs.resize_with(words / 2, || Pair { state: 0, outlets: 0..0 });
        self.met.extend((0..words).map(|word| Item {
            lanes: lanes.groups[word / WORDS].planes[0].used.0[word % WORDS],
            place: (word as u32) << 8,
            target: word as u32,
        }));
        self.expand(lanes, program, None).1
    }

    /// Returns the new state and the work.
    pub(super) fn add(&mut self, lanes: &Lanes, program: &mut Program, parent: u32, class: Class) -> (u32, i64) {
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
                let named = &group.masks[usize::from(group.row(self.rows[item.word() / WORDS])[item.plane()])];
                Some(Item { lanes: item.lanes & named.0[item.word() % WORDS], ..item }).filter(|item| item.lanes != 0)
            }));
        }
        let above = if waiting(parent).for_descendants.is_empty() { waiting(parent).above } else { Some(parent) };
        let (state, work) = self.expand(lanes, program, above);
        (state, work + WORK_TO_TEST * tested as i64)
    }

    /// Makes the state at which the steps of the items in `met` are met.
    fn expand(&mut self, lanes: &Lanes, program: &mut Program, above: Option<u32>) -> (u32, i64) {
        let state = program.states.len() as u32;
        let (children_from, descendants_from, inputs_from) =
            (self.for_children.len(), self.for_descendants.len(), self.fed.len());
        let mut met = std::mem::take(&mut self.met);
        // A stable sort is the quick one here, as each ancestor's items come nearly in order.
        met.sort_by_key(|item| u64::from(item.place) << 32 | u64::from(item.target));
        met.dedup_by(|next, kept| {
            let is_same = (next.place, next.target) == (kept.place, kept.target);
            kept.lanes |= if is_same { next.lanes } else { 0 };
            is_same
        });
        for items in met.chunk_by(|a, b| a.place == b.place) {
            self.expand_plane(&lanes.groups[items[0].word() / WORDS].planes, items, state);
        }
        let work = WORK_TO_EXPAND * (met.len() as i64 + 4);
        self.met = met;

        self.feeds.sort_by_key(|feed| std::cmp::Reverse(feed.target));
        let start = program.feeds.len() as u32;
        let merged = |feeds: &[Feed]| Feed { lanes: feeds.iter().fold(0, |all, feed| all | feed.lanes), ..feeds[0] };
        program.feeds.extend(self.feeds.chunk_by(|a, b| a.target == b.target).map(merged));
        self.feeds.clear();
        let feeds = start..program.feeds.len() as u32;
        program.feeds.append(&mut self.flips);
        let (flips, inputs) = (feeds.end..program.feeds.len() as u32, inputs_from as u32..self.fed.len() as u32);
        program.accumulators.resize(self.fed.len(), 0);
        program.states.push(State { feeds, flips, inputs, ..State::default() });
        for at in start as usize..program.feeds.len() {
            self.note_fed(program.feeds[at], program);
        }
        let (for_children, for_descendants) =
            (children_from..self.for_children.len(), descendants_from..self.for_descendants.len());
        let is_dead_end = for_children.is_empty() && for_descendants.is_empty() && above.is_none();
        self.waiting.push(Waiting { for_children, for_descendants, above });
        (if is_dead_end { state | DEAD_END } else { state }, work)
    }

    /// `items` are those of one word and plane, and differ in their targets.
    fn expand_plane(&mut self, planes: &[Plane], items: &[Item], state: u32) {
        let (place, word) = (items[0].place & !0xff, items[0].word() % WORDS);
        let children = planes[items[0].plane()].children.clone();
        let child = |branch: u16| {
            Some(children.start + branch)
                .filter(|child| children.contains(child))
                .map(|child| &planes[usize::from(child)])
        };
        let used = |branch: u16| child(branch).map_or(0, |plane| plane.used.0[word]);
        let negated = |branch: u16| child(branch).map_or(0, |plane| plane.negated.0[word]);
        let wait = |this: &mut Self, branch: u16, lanes: u64, target: u32| {
            let descendant = child(branch).map_or(0, |plane| plane.descendant.0[word]);
            let item = |lanes: u64| {
                (lanes != 0).then_some(Item { lanes, place: place | u32::from(children.start + branch), target })
            };
            this.for_children.extend(item(lanes & !descendant));
            this.for_descendants.extend(item(lanes & descendant));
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
            self.pairs.push(Pair { state, outlets: first..self.outlets.len() as u32 });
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
        let Pair { state, ref outlets } = self.pairs[inputs as usize / 2];
        for at in outlets.clone() {
            let (outlet, is_linked) = &mut self.outlets[at as usize];
            let Some(passed) = feed(outlet.lanes & both, outlet.target) else { continue };
            if !std::mem::replace(is_linked, true) {
                let state = &mut program.states[state as usize];
                // A state without joins has left its inputs as they were.
                if state.joins.is_empty() {
                    program.accumulators[state.inputs.start as usize..state.inputs.end as usize].fill(0);
                }
                // A pair that feeds the next is linked before it, so this order is right.
                state.joins.push(Join { lanes: outlet.lanes, target: outlet.target, inputs });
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
