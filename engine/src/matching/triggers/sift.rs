//! Turns hits into answers: by facts and path first, which most rows fail, and then by residual tests.

use std::ops::Range;

use super::reading::{Readings, Trial};
use super::verify::{Memos, Verifier};
use crate::index::triggers::Triggers;
use crate::index::triggers::boxes::Boxes;
use crate::index::triggers::keys::{FACTS, Fact, NO_FACT};
use crate::index::triggers::record::{self, Answer, Guard, Ladder, Outcome, Record, Row};
use crate::matching::answers::Answers;
use crate::matching::search::Message;
use crate::simd::prefetch;

/// A message with more hits has them sifted on the way, without the help of facts.
const MOST_HITS: usize = 1 << 16;
/// Candidates are verified this many at a time, so that fetching their tests overlaps.
const CANDIDATES: usize = 64;
const RECENT: usize = 256;

/// A key that holds at an element, or at an attribute or text of it.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) record: u32,
    pub(super) element: u32,
    /// Where the bits of the slots that lead to it start.
    pub(super) slots: u32,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Candidate {
    residual: u32,
    element: u32,
    answer: Answer,
}

/// A fact holds if it bears the stamp of the message, which spares clearing them.
struct Facts {
    stamps: Box<[u8; FACTS]>,
    stamp: u8,
}

impl Facts {
    #[inline(always)]
    fn restart(&mut self) {
        self.stamp = self.stamp.wrapping_add(1);
        if self.stamp == 0 {
            self.stamps.fill(0);
            self.stamp = 1;
        }
        self.stamps[usize::from(NO_FACT)] = self.stamp;
    }

    #[inline(always)]
    fn hold(&self, facts: [Fact; 4]) -> bool {
        facts.iter().fold(0, |missing, &fact| missing | self.stamps[usize::from(fact) % FACTS] ^ self.stamp) == 0
    }
}

pub(super) struct SieveScratch {
    facts: Facts,
    hits: Vec<Hit>,
    /// Trials that passed, each with its element.
    passed: Vec<[u32; 2]>,
    /// Places in `hits`, by a hash of the record.
    recent: Box<[u32; RECENT]>,
    candidates: Box<[Candidate; 2 * CANDIDATES]>,
    queue: Vec<u32>,
    marked: Vec<u32>,
    climbed: Vec<u32>,
    memos: Memos,
}

impl Default for SieveScratch {
    fn default() -> Self {
        Self {
            facts: Facts { stamps: Box::new([0; FACTS]), stamp: 0 },
            hits: Vec::new(),
            passed: Vec::new(),
            recent: Box::new([0; RECENT]),
            candidates: Box::new(bytemuck::Zeroable::zeroed()),
            queue: Vec::new(),
            marked: Vec::new(),
            climbed: Vec::new(),
            memos: Memos::default(),
        }
    }
}

pub(super) struct Sieve<'a, 'd> {
    pub(super) triggers: &'a Triggers,
    pub(super) message: &'a Message<'a, 'd>,
    verifier: Verifier<'a, 'd>,
    facts: &'a mut Facts,
    hits: &'a mut Vec<Hit>,
    passed: &'a mut Vec<[u32; 2]>,
    passed_len: usize,
    recent: &'a mut [u32; RECENT],
    candidates: &'a mut [Candidate; 2 * CANDIDATES],
    waiting: usize,
    queue: &'a mut Vec<u32>,
    marks: &'a mut [u64],
    marked: &'a mut Vec<u32>,
    heights: &'a mut [u32],
    climbed: &'a mut Vec<u32>,
    answers: &'a mut Answers,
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
        marks: &'a mut [u64],
        heights: &'a mut [u32],
        scratch: &'a mut SieveScratch,
        answers: &'a mut Answers,
    ) -> Self {
        let SieveScratch { facts, hits, passed, recent, candidates, queue, marked, climbed, memos } = scratch;
        facts.restart();
        let verifier = Verifier::new(message, memos);
        Self {
            triggers,
            message,
            verifier,
            facts,
            hits,
            passed,
            passed_len: 0,
            recent,
            candidates,
            waiting: 0,
            queue,
            marks,
            marked,
            heights,
            climbed,
            answers,
        }
    }

    #[inline(always)]
    pub(super) fn note(&mut self, fact: Fact) {
        self.facts.stamps[usize::from(fact) % FACTS] = self.facts.stamp;
    }

    #[inline(always)]
    pub(super) fn push(&mut self, hit: Hit, readings: &Readings) {
        if self.hits.len() == MOST_HITS {
            self.drain_early(readings);
        }
        self.hits.push(hit);
    }

    /// Keeps the trials in `range` that pass.
    #[inline(always)]
    pub(super) fn try_each(
        &mut self,
        readings: &Readings,
        range: Range<u32>,
        element: u32,
        mut passes: impl FnMut(&Trial) -> bool,
    ) {
        if self.passed_len + range.len() > self.passed.len() {
            self.make_room(readings, range.len());
        }
        let (passed, mut count) = (&mut self.passed[self.passed_len..], 0);
        for (trial, number) in readings.trials[range.start as usize..range.end as usize].iter().zip(range) {
            passed[count] = [number, element];
            count += usize::from(passes(trial));
        }
        self.passed_len += count;
    }

    #[cold]
    fn make_room(&mut self, readings: &Readings, more: usize) {
        if self.passed_len > MOST_HITS {
            self.drain_early(readings);
        }
        self.passed.resize(self.passed.len().max(2 * (self.passed_len + more)), [0; 2]);
    }

    /// For keys that one value can hit many times. A repeat that slips through costs only time.
    #[inline(always)]
    pub(super) fn push_unless_recent(&mut self, hit: Hit, readings: &Readings) {
        let recent = &mut self.recent[(hit.record.wrapping_mul(0x9e37_79b9) >> 24) as usize % RECENT];
        if self.hits.get(*recent as usize).is_none_or(|last| (last.record, last.element) != (hit.record, hit.element)) {
            *recent = self.hits.len() as u32;
            record::prefetch(&self.triggers.records, hit.record);
            self.push(hit, readings);
        }
    }

    /// Sifts the hits before the walk is over. Any fact may yet turn up, so all count as holding.
    #[cold]
    pub(super) fn drain_early(&mut self, readings: &Readings) {
        self.facts.stamps.fill(self.facts.stamp);
        self.drain(readings);
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, readings: &Readings) {
        if !self.hits.is_empty() || self.passed_len > 0 {
            self.drain(readings);
        }
        self.marked.iter().for_each(|&mark| self.marks[mark as usize / 64] = 0);
        self.marked.clear();
        self.climbed.iter().for_each(|&ladder| self.heights[ladder as usize] = 0);
        self.climbed.clear();
    }

    fn drain(&mut self, readings: &Readings) {
        let triggers = self.triggers;
        for at in 0..self.hits.len() {
            let Hit { record, element, slots } = self.hits[at];
            let (record, slot_bits) = (Record::at(&triggers.records, record), &readings.slot_bits[slots as usize..]);
            for rows in record.rows.chunks(CANDIDATES) {
                for row in rows {
                    self.offer(row, element, self.admits(&row.guard, slot_bits));
                }
                self.verify_if_full();
            }
            for ladder in record.ladders {
                if self.admits(&ladder.guard, slot_bits) {
                    self.climb(ladder, element);
                }
            }
            for boxes in &triggers.boxes[record.boxes] {
                if leads_here(slot_bits, boxes.slot) {
                    self.search(boxes, element);
                }
            }
        }
        self.hits.clear();
        for at in 0..std::mem::take(&mut self.passed_len) {
            let [trial, element] = self.passed[at];
            let row = &readings.rows[trial as usize];
            self.offer(row, element, self.facts.hold(row.guard.facts));
            self.verify_if_full();
        }
        self.verify();
    }

    #[inline(always)]
    fn admits(&self, guard: &Guard, slot_bits: &[u64]) -> bool {
        self.facts.hold(guard.facts) & leads_here(slot_bits, guard.slot)
    }

    /// Written without a branch, as which rows pass cannot be predicted.
    #[inline(always)]
    fn offer(&mut self, row: &Row, element: u32, passes: bool) {
        self.candidates[self.waiting % (2 * CANDIDATES)] =
            Candidate { residual: row.guard.residual, element, answer: row.answer };
        self.waiting += usize::from(passes);
    }

    #[inline(always)]
    fn verify_if_full(&mut self) {
        if self.waiting >= CANDIDATES {
            self.verify();
        }
    }

    fn verify(&mut self) {
        let Triggers { code, records, .. } = self.triggers;
        let candidates = &self.candidates[..std::mem::take(&mut self.waiting)];
        candidates.iter().for_each(|candidate| prefetch(code, candidate.residual as usize));
        for &Candidate { residual, element, answer } in candidates {
            let (word, bit) = (&mut self.marks[answer.mark() / 64], 1 << (answer.mark() % 64));
            if *word & bit == 0 && self.verifier.residual_holds(code, residual, element) {
                *word |= bit;
                self.marked.push(answer.mark() as u32);
                match answer.outcome() {
                    Outcome::Id(id) => self.answers.ids.push(id),
                    Outcome::Ids(at) => self.answers.ids.extend_from_slice(record::id_list(records, at)),
                    Outcome::Deferred(entry) => self.answers.woken.push(entry),
                }
            }
        }
    }

    #[inline]
    fn climb(&mut self, ladder: &Ladder, element: u32) {
        let Triggers { code, records, .. } = self.triggers;
        let number = ladder.number / 2;
        prefetch(records, ladder.at as usize);
        prefetch(self.heights, number as usize);
        let ids = ladder.passed(records, self.verifier.extent(code, ladder.view, element));
        if ids.is_empty() {
            return;
        }
        let height = &mut self.heights[number as usize];
        if ids.len() > *height as usize && self.verifier.residual_holds(code, ladder.guard.residual, element) {
            self.answers.ids.extend_from_slice(&ids[*height as usize..]);
            *height = ids.len() as u32;
            self.climbed.push(number);
        }
    }

    fn search(&mut self, boxes: &Boxes, element: u32) {
        let extents = boxes.views.map(|view| self.verifier.extent(&self.triggers.code, view, element));
        for at in boxes.search(self.message.level, &extents, self.queue)..self.queue.len() {
            let boxed = &boxes.rows[self.queue[at] as usize];
            self.offer(&boxed.row, element, boxed.admits(&extents) & self.facts.hold(boxed.row.guard.facts));
            self.verify_if_full();
        }
    }
}
