//! Turns hits into answers: by facts and path first, which most rows fail, and then by residual tests.

use std::ops::Range;

use foldhash::HashSet;

use super::facts::Facts;
use super::marks::Marks;
use super::memos::{Memos, reset};
use super::meter::Account;
use super::outcomes::{Outcome, Outcomes};
use super::reading::Readings;
use super::verify::Verifier;
use crate::index::answers::Answers;
use crate::index::message::Message;
use crate::index::triggers::Triggers;
use crate::index::triggers::keys::Fact;
use crate::index::triggers::record::{self, Answer, Guard, Ladder, Record, Row};
use crate::support::grouping::slice;
use crate::support::simd::prefetch;

/// Candidates are verified this many at a time, so that fetching their tests overlaps.
const CANDIDATES: usize = 64;
/// More records than this would push each other out of the cache.
const PREFETCHED: usize = 2048;
/// A record with more rows is not copied into an outcome.
const MOST_KEPT_ROWS: usize = 512;

/// A key that holds at an element, or at an attribute or text of it.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) record: u32,
    pub(super) element: u32,
    /// Where the bits of the slots that lead to it start.
    pub(super) slots: u32,
}

/// What the nodes read so far have woken.
#[derive(Default)]
pub(super) struct Woken {
    pub(super) hits: Vec<Hit>,
    /// Prefixes and substrings, each with the facts of which its record needs one.
    pub(super) strings: Vec<(Hit, [Fact; 2])>,
    /// Checks that passed, each with its element.
    pub(super) checks: Vec<[u32; 2]>,
    /// Rows of known outcomes, with their element.
    kept: Vec<(Range<u32>, u32)>,
}

impl Woken {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.hits.len() + self.strings.len() + self.checks.len() + self.kept.len()
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.hits.clear();
        self.strings.clear();
        self.checks.clear();
        self.kept.clear();
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Candidate {
    residual: u32,
    element: u32,
    answer: Answer,
}

/// All that sifting writes to, but for the marks.
pub(super) struct SieveScratch {
    pub(super) facts: Facts,
    pub(super) woken: Woken,
    candidates: [Candidate; CANDIDATES],
    waiting: usize,
    queue: Vec<u32>,
    /// Records with outward rows, each with the slots and the parent that it was sifted for.
    sifted: HashSet<[u32; 3]>,
}

impl Default for SieveScratch {
    fn default() -> Self {
        Self {
            facts: Facts::default(),
            woken: Woken::default(),
            candidates: bytemuck::Zeroable::zeroed(),
            waiting: 0,
            queue: Vec::new(),
            sifted: HashSet::default(),
        }
    }
}

pub(super) struct Sieve<'a, 'd> {
    pub(super) triggers: &'a Triggers,
    pub(super) message: &'a Message<'a, 'd>,
    pub(super) scratch: &'a mut SieveScratch,
    pub(super) verifier: Verifier<'a, 'd>,
    pub(super) marks: &'a mut Marks,
    pub(super) answers: &'a mut Answers,
    is_drained: bool,
    /// The whole message has one hit, so no ladder is climbed twice.
    has_one_hit: bool,
}

#[inline(always)]
fn leads_here(slot_bits: &[u64], slot: u32) -> bool {
    slot_bits[slot as usize / 64] >> (slot % 64) & 1 != 0
}

impl<'a, 'd> Sieve<'a, 'd> {
    #[inline(always)]
    pub(super) fn new(
        triggers: &'a Triggers,
        message: &'a Message<'a, 'd>,
        marks: &'a mut Marks,
        (scratch, memos): (&'a mut SieveScratch, &'a mut Memos),
        answers: &'a mut Answers,
    ) -> Self {
        scratch.facts.restart();
        Self {
            triggers,
            message,
            scratch,
            verifier: Verifier::new(message, &triggers.code, memos),
            marks,
            answers,
            is_drained: false,
            has_one_hit: false,
        }
    }

    /// Sorts what one value has woken into the lists of `outcomes`. If the value is the element's one
    /// text node, the tests on that are made now.
    pub(super) fn distil(&mut self, woken: &Woken, is_own_text: bool, readings: &Readings, outcomes: &mut Outcomes) {
        let mut keep = |mut row: Row, element: u32| {
            if is_own_text {
                let Some(rest) = self.verifier.after_own_tests(row.guard.residual, element) else { return };
                row.guard.residual = rest;
            }
            if row.guard.residual == 0 { outcomes.answers.push(row.answer) } else { outcomes.rows.push(row) }
        };
        woken.checks.iter().for_each(|&[check, element]| keep(self.triggers.checks.rows[check as usize], element));
        for hit in woken.hits.iter().chain(woken.strings.iter().map(|(hit, _)| hit)) {
            let record = Record::at(&self.triggers.records, hit.record);
            if record.rows.len() > MOST_KEPT_ROWS || record.has_ranges() {
                outcomes.hits.push(*hit);
                continue;
            }
            let slot_bits = &readings.slot_bits[hit.slots as usize..];
            record
                .rows
                .iter()
                .filter(|row| leads_here(slot_bits, row.guard.slot))
                .for_each(|row| keep(*row, hit.element));
        }
    }

    /// Does for an element what reading its value would.
    #[inline(always)]
    pub(super) fn replay(&mut self, outcomes: &Outcomes, outcome: &Outcome, element: u32) {
        let SieveScratch { facts, woken, .. } = self.scratch;
        [0, 3, 5].into_iter().for_each(|row| prefetch(&outcomes.rows, outcome.rows.start as usize + row));
        woken.hits.extend(slice(&outcomes.hits, &outcome.hits).iter().map(|&hit| Hit { element, ..hit }));
        woken.kept.push((outcome.rows.clone(), element));
        if outcomes.is_news(outcome) {
            slice(&outcomes.facts, &outcome.facts).iter().for_each(|&fact| facts.note(fact));
            self.marks.give(slice(&outcomes.answers, &outcome.answers));
        }
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, readings: &Readings, outcomes: &Outcomes) {
        if self.scratch.woken.len() > 0 {
            self.has_one_hit =
                !self.is_drained && self.scratch.woken.hits.len() + self.scratch.woken.strings.len() == 1;
            self.drain(readings, outcomes);
        }
        self.marks.flush(&self.triggers.records, self.answers);
    }

    pub(super) fn drain(&mut self, readings: &Readings, outcomes: &Outcomes) {
        let triggers = self.triggers;
        self.is_drained = true;
        if !self.scratch.woken.strings.is_empty() {
            self.pick_strings();
        }
        for at in 0..self.scratch.woken.hits.len() {
            let hit @ Hit { record, element, slots } = self.scratch.woken.hits[at];
            let (record, slot_bits) = (Record::at(&triggers.records, record), &readings.slot_bits[slots as usize..]);
            let repeats =
                if record.outward_rows() > 0 && self.came_for_a_sibling(hit) { record.outward_rows() } else { 0 };
            self.offer(&record.rows[..record.rows.len() - repeats], |row, _| {
                (row, element, leads_here(slot_bits, row.guard.slot))
            });
            if record.has_ranges() {
                self.sift_ranges(&record, slot_bits, element);
            }
        }
        for at in 0..self.scratch.woken.kept.len() {
            let (rows, element) = self.scratch.woken.kept[at].clone();
            self.offer(slice(&outcomes.rows, &rows), |row, marks| (row, element, !marks.has(row.answer)));
        }
        if !self.scratch.woken.checks.is_empty() {
            let checks = std::mem::take(&mut self.scratch.woken.checks);
            self.offer(&checks, |&[check, element], _| (&triggers.checks.rows[check as usize], element, true));
            self.scratch.woken.checks = checks;
        }
        self.scratch.woken.clear();
        reset!(self.scratch.sifted);
        if let count @ 1.. = std::mem::take(&mut self.scratch.waiting) {
            self.verify(count);
        }
    }

    #[inline(never)]
    fn came_for_a_sibling(&mut self, hit: Hit) -> bool {
        let parent = self.message.element(hit.element).parent;
        !self.scratch.sifted.insert([hit.record, hit.slots, parent])
    }

    /// Makes hits of the strings whose records are worth fetching.
    #[inline(never)]
    fn pick_strings(&mut self) {
        let SieveScratch { facts, woken: Woken { hits, strings, .. }, .. } = self.scratch;
        let (first, mut count) = (hits.len(), hits.len());
        hits.resize(first + strings.len(), strings[0].0);
        for &(hit, needs) in &*strings {
            hits[count] = hit;
            count += usize::from(facts.has(needs[0]) | facts.has(needs[1]));
        }
        hits.truncate(count);
        hits[first..].iter().take(PREFETCHED).for_each(|hit| record::prefetch::<2>(&self.triggers.records, hit.record));
    }

    #[inline(never)]
    fn sift_ranges(&mut self, record: &Record, slot_bits: &[u64], element: u32) {
        let triggers = self.triggers;
        record.ladders().iter().take(8).for_each(|ladder| prefetch(&triggers.records, ladder.at as usize));
        for ladder in record.ladders() {
            let Guard { facts, slot, .. } = ladder.guard;
            if self.scratch.facts.hold(facts) & leads_here(slot_bits, slot) {
                self.climb(ladder, element);
            }
        }
        for number in record.boxes().filter(|&number| leads_here(slot_bits, triggers.boxes[number].slot)) {
            self.search(number, element);
        }
    }

    /// Makes candidates of the rows that `pick` lets through and whose facts hold. It takes no branch
    /// on that, as which rows pass cannot be predicted.
    #[inline(always)]
    fn offer<'i, 'r, T>(&mut self, items: &'i [T], pick: impl Fn(&'i T, &Marks) -> (&'r Row, u32, bool)) {
        let mut count = self.scratch.waiting;
        for item in items {
            let (row, element, passes) = pick(item, self.marks);
            self.scratch.candidates[count % CANDIDATES] =
                Candidate { residual: row.guard.residual, element, answer: row.answer };
            count += usize::from(passes & self.scratch.facts.hold(row.guard.facts));
            if count == CANDIDATES {
                self.verify(std::mem::take(&mut count));
            }
        }
        self.scratch.waiting = count;
    }

    #[inline(never)]
    fn verify(&mut self, count: usize) {
        let candidates = &self.scratch.candidates[..count];
        for candidate in candidates {
            [0, 7].into_iter().for_each(|word| prefetch(&self.triggers.code, candidate.residual as usize + word));
        }
        for at in 0..count {
            let Candidate { residual, element, answer } = self.scratch.candidates[at % CANDIDATES];
            if !self.marks.has(answer) {
                match self.verifier.residual_holds(Account::Twig { mark: answer.mark() }, residual, element) {
                    Some(true) => self.marks.give_new(answer),
                    Some(false) => {}
                    None => self.doubt(answer),
                }
            }
        }
    }

    #[inline]
    fn climb(&mut self, ladder: &Ladder, element: u32) {
        let account = Account::of_ladder(ladder);
        let Some(extent) = self.verifier.extent(account, ladder.view, element) else {
            return self.doubt_ladder(ladder);
        };
        let ids = ladder.passed(&self.triggers.records, extent);
        if self.has_one_hit && ladder.guard.residual == 0 {
            return ids.append_to(&mut self.answers.ids);
        }
        if ids.len == 0 {
            return;
        }
        let height = self.marks.height(ladder.at);
        if ids.len > *height {
            match self.verifier.residual_holds(account, ladder.guard.residual, element) {
                Some(true) => ids.skip(std::mem::replace(height, ids.len)).append_to(&mut self.answers.ids),
                Some(false) => {}
                None => self.doubt_ladder(ladder),
            }
        }
    }

    fn search(&mut self, number: usize, element: u32) {
        let (boxes, account) = (&self.triggers.boxes[number], self.account_of_boxes(number));
        let [Some(first), Some(second)] = boxes.views.map(|view| self.verifier.extent(account, view, element)) else {
            return self.doubt_boxes(number);
        };
        let extents = [first, second];
        let mut queue = std::mem::take(&mut self.scratch.queue);
        let first = boxes.search(self.message.level, &extents, &mut queue);
        self.offer(&queue[first..], |&number, _| {
            let boxed = &boxes.rows[number as usize];
            (&boxed.row, element, boxed.admits(&extents))
        });
        self.scratch.queue = queue;
    }
}
