//! Fires the triggers that a message holds, and tests what they wake.
//!
//! The walk has the watched nodes read, which notes facts and collects hits. Once all facts are known,
//! each hit's record is sifted by facts and path, and what is left is verified.

use super::dfa::Dfa;
use super::marks::Marks;
use super::memos::Memos;
use super::outcomes::Outcomes;
use super::reader::{Reader, ReaderScratch};
use super::sift::{Sieve, SieveScratch};
use super::walk::{self, WalkScratch};
use crate::index::answers::Answers;
use crate::index::message::Message;
use crate::index::triggers::Triggers;

pub(in crate::index) struct TriggerSearch {
    dfa: Dfa,
    outcomes: Outcomes,
    marks: Marks,
    /// For the DFA, and as much again for the outcomes.
    cache_bytes: usize,
}

#[derive(Default)]
pub(in crate::index) struct TriggerScratch {
    walk: WalkScratch,
    reader: Box<ReaderScratch>,
    sieve: Box<SieveScratch>,
    memos: Memos,
}

impl TriggerSearch {
    pub(in crate::index) fn new(triggers: &Triggers, cache_bytes: usize) -> Self {
        let cache_bytes = cache_bytes / 2;
        Self { dfa: Dfa::new(triggers), outcomes: Outcomes::new(cache_bytes), marks: Marks::new(triggers), cache_bytes }
    }

    #[inline]
    pub(in crate::index) fn run(
        &mut self,
        triggers: &Triggers,
        message: &Message,
        scratch: &mut TriggerScratch,
        answers: &mut Answers,
    ) {
        let Self { dfa, outcomes, marks, cache_bytes } = self;
        // Attributes add to the DFA without a look at the budget, which is made up for here.
        if std::mem::take(&mut dfa.has_new_attributes) && dfa.memory() > *cache_bytes {
            (*dfa, *outcomes) = (Dfa::new(triggers), Outcomes::new(*cache_bytes));
        }
        outcomes.restart();
        scratch.memos.restart(message.document.tape(), triggers.id);
        let sieve = Sieve::new(triggers, message, marks, (&mut scratch.sieve, &mut scratch.memos), answers);
        walk::walk(dfa, *cache_bytes, &mut Reader::new(sieve, outcomes, &mut scratch.reader), &mut scratch.walk);
    }
}
