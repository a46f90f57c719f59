//! Gives each twig's answer once a message, however often its triggers fire.

use foldhash::HashMap;

use super::budget::reset;
use super::lists::Answer;
use super::tables::Triggers;
use crate::index::answers::Answers;
use crate::index::deferred::Target;
use crate::support::simd::prefetch;

pub(super) struct Marks {
    /// A bit for each twig with a posting.
    bits: Vec<u64>,
    /// The answers whose bits are set, and then room for more.
    given: Vec<Answer>,
    count: usize,
    has_batches: bool,
    /// For each threshold list, how many of its ids this message has been given.
    given_ids: HashMap<u32, usize>,
}

impl Marks {
    pub(super) fn new(triggers: &Triggers) -> Self {
        Self {
            bits: vec![0; triggers.marks.div_ceil(64)],
            given: Vec::new(),
            count: 0,
            has_batches: triggers.has_batches,
            given_ids: HashMap::default(),
        }
    }

    #[inline(always)]
    pub(super) fn has(&self, answer: Answer) -> bool {
        self.bits[answer.mark() / 64] >> (answer.mark() % 64) & 1 != 0
    }

    #[inline(always)]
    pub(super) fn give_new(&mut self, answer: Answer) {
        self.bits[answer.mark() / 64] |= 1 << (answer.mark() % 64);
        match self.given.get_mut(self.count) {
            Some(place) => *place = answer,
            None => self.given.push(answer),
        }
        self.count += 1;
    }

    /// Written without a branch, as which answers are new cannot be predicted.
    #[inline(always)]
    pub(super) fn give(&mut self, answers: &[Answer]) {
        if self.given.len() < self.count + answers.len() {
            self.given.resize(2 * (self.count + answers.len()), Answer::default());
        }
        let (bits, given, mut count) = (&mut self.bits[..], &mut self.given[..], self.count);
        for &answer in answers {
            let (word, bit) = (&mut bits[answer.mark() / 64], answer.mark() % 64);
            given[count] = answer;
            count += (!*word >> bit & 1) as usize;
            *word |= 1 << bit;
        }
        self.count = count;
    }

    /// How many ids of the threshold list at this offset have been given.
    #[inline(always)]
    pub(super) fn given_ids(&mut self, at: u32) -> &mut usize {
        self.given_ids.entry(at).or_default()
    }

    #[inline(never)]
    fn open_batches(&mut self, lists: &[u64]) {
        for at in 0..self.count {
            let answer = self.given[at];
            if answer.is_batch() {
                self.give(answer.members(lists));
            }
        }
    }

    /// Writes out what was given, and clears the marks for the next message.
    #[inline(always)]
    pub(super) fn flush(&mut self, lists: &[u64], answers: &mut Answers) {
        reset!(self.given_ids);
        if self.has_batches {
            self.open_batches(lists);
        }
        let given = &mut self.given[..std::mem::take(&mut self.count)];
        if given.is_empty() {
            return;
        }
        let start = answers.ids.len();
        answers.ids.resize(start + given.len(), 0);
        // Most are one id. Those are parted from the others without a branch.
        let (ids, bits, mut others) = (&mut answers.ids[start..], &mut self.bits[..], 0);
        for at in 0..given.len() {
            let answer = given[at];
            bits[answer.mark() / 64] = 0;
            (ids[at - others], given[others]) = (answer.operand(), answer);
            others += usize::from(!answer.is_one_id());
        }
        answers.ids.truncate(start + given.len() - others);
        given[..others].iter().for_each(|answer| prefetch(lists, answer.operand() as usize));
        for answer in given[..others].iter().filter(|answer| !answer.is_batch()) {
            match answer.target(lists) {
                Target::Ids(ids) => answers.ids.extend_from_slice(ids),
                Target::Deferred(entry) => answers.woken.push(entry),
            }
        }
    }
}
