//! Hands the subscriptions whose tests the meter has stopped over to the evaluator.

use super::outcomes::slice;
use super::reading::{Reading, Readings};
use super::sift::Sieve;
use crate::index::triggers::record::{self, Answer, Ladder, Record, Target};

/// What has been doubted as a whole.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Doubted {
    Ladder(u32),
    Boxes(usize),
    Reading(u32),
}

impl Sieve<'_, '_> {
    fn is_news(&mut self, doubted: Doubted) -> bool {
        self.scratch.doubted.insert(doubted, ()).is_none()
    }

    #[cold]
    pub(super) fn doubt(&mut self, answer: Answer) {
        let doubts = &mut self.answers.doubts;
        match answer.target() {
            Target::Id(id) => doubts.ids.push(id),
            Target::Ids(at) => doubts.ids.extend_from_slice(record::id_list(&self.triggers.records, at)),
            Target::Deferred(entry) => doubts.entries.push(entry),
        }
        self.marks.give(&[answer]);
    }

    #[cold]
    pub(super) fn doubt_ladder(&mut self, ladder: &Ladder) {
        if self.is_news(Doubted::Ladder(ladder.at)) {
            let all = ladder.passed(&self.triggers.records, [f64::NEG_INFINITY, f64::INFINITY]);
            self.answers.doubts.ids.extend_from_slice(all);
        }
    }

    #[cold]
    pub(super) fn doubt_boxes(&mut self, number: usize) {
        if self.is_news(Doubted::Boxes(number)) {
            self.triggers.boxes[number].rows.iter().for_each(|boxed| self.doubt(boxed.row.answer));
        }
    }

    /// Whether a value of this length, which others may contain, is to be read. If not, all that it might wake is doubted.
    #[cold]
    pub(super) fn may_read(&mut self, readings: &Readings, reading: &Reading, len: usize) -> bool {
        let triggers = self.triggers;
        let checks = &readings.checks[reading.checks[0] as usize..reading.checks[4] as usize];
        let channels = slice(&readings.watches, &reading.watches).iter();
        let records = channels.map(|watch| &triggers.channels[watch.channel as usize].records);
        let sharers = checks.len() + records.clone().map(Vec::len).sum::<usize>();
        if self.verifier.meter().pays_for_reading(reading.number, len, sharers.max(1)) {
            return true;
        }
        if self.is_news(Doubted::Reading(reading.number)) {
            self.scratch.facts.note_all();
            checks.iter().for_each(|&check| self.doubt(triggers.checks.rows[check as usize].answer));
            for record in records.flatten().map(|&record| Record::at(&triggers.records, record)) {
                record.rows.iter().for_each(|row| self.doubt(row.answer));
                record.ladders().iter().for_each(|ladder| self.doubt_ladder(ladder));
                record.boxes().for_each(|boxes| self.doubt_boxes(boxes));
            }
        }
        false
    }
}
