//! Turns what the values have woken into answers.
//!
//! The list of `sku = 'tea'` may have the postings of `/order[sku = 'tea'][to = 'a']`, `/order[sku = 'tea'][to = 'b']`
//! and `/return[sku = 'tea']`. In an order to `a`, the third is dropped by its slot and the second by its fact, both
//! without a branch. Only the first is a *candidate*, whose residual test is run.

use smallvec::SmallVec;

use super::boxes::Descents;
use super::budget::Account;
use super::keys::{HAS_NOTES, NO_FACT};
use super::lists::{self, Answer, Posting, PostingList, ThresholdList, copy_ids};
use super::marks::Marks;
use super::reading::{Reading, Readings};
use super::tables::Triggers;
use super::value_cache::{Outcome, Parts, ValueCache};
use super::verify::Verifier;
use super::woken::{Hit, Woken};
use crate::index::answers::{Answers, Targets};
use crate::index::deferred::Target;
use crate::support::simd::prefetch;
use crate::tuning::{Mechanism, Threshold};

/// Candidates are verified this many at a time, so that fetching their tests overlaps.
const CANDIDATES: usize = 64;
/// More lists than this would push each other out of the CPU's cache.
const PREFETCHED: usize = 2048;

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Candidate {
    residual: u32,
    element: u32,
    answer: Answer,
}

pub(super) struct SieveScratch {
    pub(super) woken: Woken,
    candidates: [Candidate; CANDIDATES],
    waiting: usize,
    descents: Descents,
}

impl Default for SieveScratch {
    fn default() -> Self {
        Self {
            woken: Woken::default(),
            candidates: bytemuck::Zeroable::zeroed(),
            waiting: 0,
            descents: Descents::default(),
        }
    }
}

pub(super) struct Sieve<'a, 'd> {
    pub(super) triggers: &'a Triggers,
    pub(super) scratch: &'a mut SieveScratch,
    pub(super) verifier: Verifier<'a, 'd>,
    pub(super) marks: &'a mut Marks,
    pub(super) answers: &'a mut Answers,
    /// Of this message. With just one, no threshold list is met twice, and what it has given need not be noted.
    pub(super) hits: usize,
}

impl<'a, 'd> Sieve<'a, 'd> {
    /// Sorts what one value has woken into the parts of its outcome. If the value is the element's one text node, the
    /// tests on that are made now.
    pub(super) fn distil(&mut self, woken: &Woken, is_own_text: bool, readings: &Readings, parts: &mut Parts) {
        let (triggers, Parts { facts, hits, answers, postings }) = (self.triggers, parts);
        let mut keep = |mut posting: Posting, element: u32| {
            if is_own_text {
                let Some(rest) = self.verifier.after_own_tests(posting.guard.residual, element) else { return };
                posting.guard.residual = rest;
            }
            if posting.guard.residual == 0 { answers.push(posting.answer) } else { postings.push(posting) }
        };
        for &[check, element] in &woken.checks {
            match triggers.checks.note(check) {
                Some(fact) => facts.push(fact),
                None => keep(triggers.checks.postings[check as usize], element),
            }
        }
        for hit in woken.hits.iter().chain(woken.strings.iter().map(|(hit, _)| hit)) {
            let (list, leads_here) = (PostingList::at(&triggers.lists, hit.list), readings.leads_here(hit.slots));
            facts.extend(list.notes.iter().filter(|note| leads_here(note.slot)).map(|note| note.fact as u16));
            if list.postings.len() > Threshold::MostCachedPostings.get() || list.has_ranges() {
                hits.push(*hit);
            } else {
                list.postings.iter().filter(|own| leads_here(own.guard.slot)).for_each(|own| keep(*own, hit.element));
            }
        }
    }

    /// Does for an element what reading its value would.
    #[inline(always)]
    pub(super) fn replay(&mut self, outcome: Outcome, element: u32) {
        let (facts, woken) = (&mut self.verifier.memory.facts, &mut self.scratch.woken);
        woken.hits.extend(outcome.hits.iter().map(|&hit| Hit { element, ..hit }));
        woken.cached.push((outcome.postings, element));
        if outcome.is_news {
            outcome.facts.iter().for_each(|&fact| facts.note(fact));
            self.marks.give(outcome.answers);
        }
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, readings: &Readings, cache: &ValueCache) {
        if self.scratch.woken.len() > 0 {
            self.drain(readings, cache);
        }
        self.marks.flush(&self.triggers.lists, self.answers);
    }

    /// Sifts before the walk is over.
    #[cold]
    pub(super) fn drain_early(&mut self, readings: &Readings, cache: &ValueCache) {
        self.verifier.memory.facts.presume_all();
        // More hits may follow, so none of these may pass for the only one.
        self.hits += 2;
        self.drain(readings, cache);
    }

    fn drain(&mut self, readings: &Readings, cache: &ValueCache) {
        let triggers = self.triggers;
        if triggers.has_notes {
            self.take_notes(readings);
        }
        if self.answers.trace.is_some() {
            self.trace(readings);
        }
        if !self.scratch.woken.strings.is_empty() {
            self.pick_strings();
        }
        self.hits += self.scratch.woken.hits.len();
        for at in 0..self.scratch.woken.hits.len() {
            let Hit { list, element, slots } = self.scratch.woken.hits[at];
            let (list, leads_here) = (PostingList::at(&triggers.lists, list), readings.leads_here(slots));
            self.offer(list.postings, |posting, _| (posting, element, leads_here(posting.guard.slot)));
            if list.has_ranges() {
                self.sift_ranges(&list, &leads_here, element);
            }
        }
        for at in 0..self.scratch.woken.cached.len() {
            let (postings, element) = self.scratch.woken.cached[at];
            self.offer(cache.postings(postings), |posting, marks| (posting, element, !marks.has(posting.answer)));
        }
        if !self.scratch.woken.checks.is_empty() {
            let checks = std::mem::take(&mut self.scratch.woken.checks);
            self.offer(&checks, |&[check, element], _| (&triggers.checks.postings[check as usize], element, true));
            self.scratch.woken.checks = checks;
        }
        self.scratch.woken.clear();
        if let count @ 1.. = std::mem::take(&mut self.scratch.waiting) {
            self.verify(count);
        }
    }

    /// Notes the fact of each `or` that has a string which was found. The checks that do only that are dropped.
    #[inline(never)]
    fn take_notes(&mut self, readings: &Readings) {
        let (triggers, facts, woken) = (self.triggers, &mut self.verifier.memory.facts, &mut self.scratch.woken);
        let with_notes = woken.strings.iter().filter(|(_, needs)| *needs == HAS_NOTES).map(|(hit, _)| hit);
        for hit in woken.hits.iter().chain(with_notes) {
            let leads_here = readings.leads_here(hit.slots);
            for note in PostingList::at(&triggers.lists, hit.list).notes {
                Mechanism::ListFacts.count();
                facts.note(std::hint::select_unpredictable(leads_here(note.slot), note.fact as u16, NO_FACT));
            }
        }
        let mut count = 0;
        for at in 0..woken.checks.len() {
            let note = triggers.checks.note(woken.checks[at][0]).inspect(|_| Mechanism::ListFacts.count());
            facts.note(note.unwrap_or(NO_FACT));
            woken.checks[count] = woken.checks[at];
            count += usize::from(note.is_none());
        }
        woken.checks.truncate(count);
    }

    /// Tells `explain` of all that is woken, before facts and ranges drop most of it.
    #[cold]
    fn trace(&mut self, readings: &Readings) {
        let (triggers, woken) = (self.triggers, &self.scratch.woken);
        let Some(trace) = &mut self.answers.trace else { return };
        for hit in woken.hits.iter().chain(woken.strings.iter().map(|(hit, _)| hit)) {
            let leads_here = readings.leads_here(hit.slots);
            triggers.visit_list(hit.list, |slot, _, target| trace.woken.extend(leads_here(slot).then_some(target)));
        }
        let checks = woken.checks.iter().map(|&[check, _]| &triggers.checks.postings[check as usize]);
        trace.woken.extend(checks.map(|posting| posting.answer.target(&triggers.lists)));
    }

    /// Makes hits of the strings whose lists are worth fetching.
    #[inline(never)]
    fn pick_strings(&mut self) {
        let (facts, Woken { hits, strings, .. }) = (&self.verifier.memory.facts, &mut self.scratch.woken);
        let (first, mut count) = (hits.len(), hits.len());
        hits.resize(first + strings.len(), strings[0].0);
        for &(hit, needs) in &*strings {
            hits[count] = hit;
            count += usize::from(facts.has(needs[0]) | facts.has(needs[1]));
        }
        hits.truncate(count);
        hits[first..].iter().take(PREFETCHED).for_each(|hit| lists::prefetch::<2>(&self.triggers.lists, hit.list));
    }

    #[inline(never)]
    fn sift_ranges(&mut self, list: &PostingList, leads_here: impl Fn(u32) -> bool, element: u32) {
        let triggers = self.triggers;
        list.threshold_lists().iter().take(8).for_each(|thresholds| prefetch(&triggers.lists, thresholds.at as usize));
        for thresholds in list.threshold_lists() {
            if self.verifier.memory.facts.has_all(thresholds.guard.facts) & leads_here(thresholds.guard.slot) {
                let account = Account::ThresholdList { at: thresholds.at, twigs: thresholds.limits };
                if self.give_passed(account, thresholds, element).is_none() {
                    self.fall_back(account, |all| all.extend([Target::Ids(thresholds.all_ids(&triggers.lists))]));
                }
            }
        }
        for number in list.boxes().filter(|&number| leads_here(triggers.boxes[number].slot)) {
            self.search_boxes(number, element);
        }
    }

    /// Makes candidates of the postings that `pick` lets through and whose facts hold. It takes no branch on that,
    /// as which ones pass cannot be predicted.
    #[inline(always)]
    fn offer<'i, 'p, T>(&mut self, items: &'i [T], pick: impl Fn(&'i T, &Marks) -> (&'p Posting, u32, bool)) {
        let mut count = self.scratch.waiting;
        for item in items {
            let (&Posting { guard, answer }, element, passes) = pick(item, self.marks);
            if passes && !self.verifier.memory.facts.has_all(guard.facts) {
                Mechanism::Facts.count();
            }
            self.scratch.candidates[count % CANDIDATES] = Candidate { residual: guard.residual, element, answer };
            count += usize::from(passes & self.verifier.memory.facts.has_all(guard.facts));
            if count == CANDIDATES {
                self.verify(std::mem::take(&mut count));
            }
        }
        self.scratch.waiting = count;
    }

    #[inline(never)]
    fn verify(&mut self, count: usize) {
        for candidate in &self.scratch.candidates[..count] {
            [0, 7].into_iter().for_each(|word| prefetch(&self.triggers.code, candidate.residual as usize + word));
        }
        for at in 0..count {
            let Candidate { residual, element, answer } = self.scratch.candidates[at % CANDIDATES];
            if !self.marks.has(answer) {
                if let Some(removed) = self.verifier.message.removed.filter(|_| residual != 0)
                    && answer.targets(&self.triggers.lists).all(|target| removed.has_target(target))
                {
                    // Giving it marks it, so that its later candidates end at once.
                    self.marks.give_new(answer);
                    continue;
                }
                match self.verifier.residual_holds(Account::Twig { mark: answer.mark() }, residual, element) {
                    Some(false) => continue,
                    Some(true) => {}
                    None => self.answers.fallbacks.extend(answer.targets(&self.triggers.lists)),
                }
                self.marks.give_new(answer);
            }
        }
    }

    /// Gives the ids of a threshold list that are passed and have not been given yet, unless the account runs out.
    #[inline]
    fn give_passed(&mut self, account: Account, thresholds: &ThresholdList, element: u32) -> Option<()> {
        Mechanism::ThresholdLists.count();
        let extent = self.verifier.extent(account, thresholds.view, element)?;
        let (count, ids) = thresholds.passed(&self.triggers.lists, extent);
        if self.hits == 1 && thresholds.guard.residual == 0 {
            copy_ids(ids, count, &mut self.answers.ids);
        } else if count > 0 {
            let given = self.marks.given_ids(thresholds.at);
            if count > *given && self.verifier.residual_holds(account, thresholds.guard.residual, element)? {
                copy_ids(&ids[*given..], count - *given, &mut self.answers.ids);
                *given = count;
            }
        }
        Some(())
    }

    fn search_boxes(&mut self, number: usize, element: u32) {
        Mechanism::Boxes.count();
        let (triggers, boxes) = (self.triggers, &self.triggers.boxes[number]);
        let account = Account::Boxes { number, twigs: boxes.len() as u32 };
        let mut extents = SmallVec::<[[f64; 2]; 4]>::new();
        for &view in &boxes.views {
            let Some(extent) = self.verifier.extent(account, view, element) else {
                let targets = boxes.postings().flat_map(|posting| posting.answer.targets(&triggers.lists));
                return self.fall_back(account, |all| all.extend(targets));
            };
            extents.push(extent);
        }
        let (extents, mut descents) = (&extents[..], std::mem::take(&mut self.scratch.descents));
        self.offer(boxes.search(self.verifier.message.level, extents, &mut descents), |&number, _| {
            let (posting, admits) = boxes.entry(number, extents);
            (posting, element, admits)
        });
        self.scratch.descents = descents;
    }

    /// Whether a value of this length, which others may contain, is to be read. If not, all that it might wake falls
    /// back.
    #[cold]
    pub(super) fn may_read(&mut self, readings: &Readings, reading: &Reading, len: usize) -> bool {
        let account = self.account_of(readings, reading);
        let is_paid = self.verifier.memory.budget.pays(account, len);
        if !is_paid {
            self.give_up(readings, reading);
        }
        is_paid
    }

    /// Does work that a reading needs. If its twigs cannot pay for that, they fall back.
    #[inline(always)]
    pub(super) fn on_account_of<T>(
        &mut self,
        readings: &Readings,
        reading: &Reading,
        mut work: impl FnMut(&mut Verifier<'a, 'd>) -> Option<T>,
    ) -> Option<T> {
        self.verifier.unless_exhausted(&mut work).flatten().or_else(|| {
            let done = self.verifier.on_own_account(self.account_of(readings, reading), work).flatten();
            if done.is_none() {
                self.give_up(readings, reading);
            }
            done
        })
    }

    #[cold]
    fn account_of(&self, readings: &Readings, reading: &Reading) -> Account {
        let fields = readings.watches(reading).iter().map(|watch| &self.triggers.fields[watch.field as usize]);
        let twigs = readings.checks(reading).count() as u32 + fields.map(|field| field.postings).sum::<u32>();
        Account::Reading { number: reading.number, twigs }
    }

    /// Leaves all that a reading might wake to the evaluator.
    #[cold]
    pub(super) fn give_up(&mut self, readings: &Readings, reading: &Reading) {
        let triggers = self.triggers;
        self.verifier.memory.facts.presume_all();
        self.fall_back(self.account_of(readings, reading), |all| {
            let checks = readings.checks(reading).all().filter(|&check| triggers.checks.note(check).is_none());
            all.extend(checks.map(|check| triggers.checks.postings[check as usize].answer.target(&triggers.lists)));
            for &list in readings.watches(reading).iter().flat_map(|watch| &triggers.fields[watch.field as usize].lists)
            {
                triggers.visit_list(list, |_, _, target| all.extend([target]));
            }
        });
    }

    /// Leaves the twigs of an account to the evaluator. `list` names them, the first time.
    #[cold]
    fn fall_back(&mut self, account: Account, list: impl FnOnce(&mut Targets)) {
        if self.verifier.memory.budget.fall_back(account) {
            list(&mut self.answers.fallbacks);
        }
    }
}
