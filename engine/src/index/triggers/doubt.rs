//! Hands the subscriptions whose tests the meter has stopped over to the evaluator.

use super::meter::Account;
use super::reading::{Reading, Readings};
use super::sift::Sieve;
use crate::index::triggers::record::{self, Answer, Ladder, Record, Target};
use crate::support::grouping::slice;

impl Account {
    #[inline(always)]
    pub(super) fn of_ladder(ladder: &Ladder) -> Self {
        Self::Ladder { at: ladder.at, twigs: ladder.rungs }
    }
}

impl Sieve<'_, '_> {
    #[inline(always)]
    pub(super) fn account_of_boxes(&self, number: usize) -> Account {
        Account::Boxes { number, twigs: self.triggers.boxes[number].rows.len() as u32 }
    }

    #[cold]
    pub(super) fn doubt(&mut self, answer: Answer) {
        if self.marks.has(answer) {
            return;
        }
        let doubts = &mut self.answers.doubts;
        match answer.target() {
            Target::Id(id) => doubts.ids.push(id),
            Target::Ids(at) => record::id_list(&self.triggers.records, at).append_to(&mut doubts.ids),
            Target::Deferred(entry) => doubts.entries.push(entry),
        }
        self.marks.give_new(answer);
    }

    #[cold]
    pub(super) fn doubt_ladder(&mut self, ladder: &Ladder) {
        if self.verifier.meter().hand_over(Account::of_ladder(ladder)) {
            let all = ladder.passed(&self.triggers.records, [f64::NEG_INFINITY, f64::INFINITY]);
            all.append_to(&mut self.answers.doubts.ids);
        }
    }

    #[cold]
    pub(super) fn doubt_boxes(&mut self, number: usize) {
        let account = self.account_of_boxes(number);
        if self.verifier.meter().hand_over(account) {
            self.triggers.boxes[number].rows.iter().for_each(|boxed| self.doubt(boxed.row.answer));
        }
    }

    /// Whether a value of this length, which others may contain, is to be read. If not, all that it might wake is doubted.
    #[cold]
    pub(super) fn may_read(&mut self, readings: &Readings, reading: &Reading, len: usize) -> bool {
        let triggers = self.triggers;
        let checks = &readings.checks[reading.checks[0] as usize..reading.checks[4] as usize];
        let channels =
            slice(&readings.watches, &reading.watches).iter().map(|watch| &triggers.channels[watch.channel as usize]);
        let twigs = checks.len() as u32 + channels.clone().map(|channel| channel.postings).sum::<u32>();
        let (account, meter) = (Account::Reading { number: reading.number, twigs }, self.verifier.meter());
        if meter.pays(account, len) {
            return true;
        }
        if meter.hand_over(account) {
            self.scratch.facts.note_all();
            checks.iter().for_each(|&check| self.doubt(triggers.checks.rows[check as usize].answer));
            for &record in channels.flat_map(|channel| &channel.records) {
                let record = Record::at(&triggers.records, record);
                record.rows.iter().for_each(|row| self.doubt(row.answer));
                record.ladders().iter().for_each(|ladder| self.doubt_ladder(ladder));
                record.boxes().for_each(|boxes| self.doubt_boxes(boxes));
            }
        }
        false
    }
}
