//! Fires the triggers that a message holds, and tests what they wake.
//!
//! The walk reads the watched nodes, notes facts and collects hits. Once all facts are known, each
//! hit's record is sifted by facts and path, and what is left is verified.

mod children;
mod dfa;
mod reader;
mod reading;
mod sift;
mod values;
mod verify;
mod walk;

use super::answers::Answers;
use super::search::Message;
use crate::index::triggers::Triggers;
use dfa::{Dfa, StateId};
use reader::Reader;
use sift::{Sieve, SieveScratch};

pub(super) struct TriggerSearch {
    dfa: Dfa,
    cache_bytes: usize,
    /// A bit for each twig with a row: it has been answered for this message.
    marks: Vec<u64>,
    /// For each ladder, how many of its ids this message has been given.
    heights: Vec<u32>,
}

#[derive(Default)]
pub(super) struct TriggerScratch {
    /// By element.
    states: Vec<StateId>,
    normalized: Vec<u8>,
    sieve: SieveScratch,
}

impl TriggerSearch {
    pub(super) fn new(triggers: &Triggers, cache_bytes: usize) -> Self {
        Self {
            dfa: Dfa::new(triggers),
            cache_bytes,
            marks: vec![0; triggers.marks.div_ceil(64)],
            heights: vec![0; triggers.ladders],
        }
    }

    #[inline]
    pub(super) fn run(
        &mut self,
        triggers: &Triggers,
        message: &Message,
        scratch: &mut TriggerScratch,
        answers: &mut Answers,
    ) {
        let Self { dfa, cache_bytes, marks, heights } = self;
        // Attributes add to the DFA without a look at the budget, which is made up for here.
        if std::mem::take(&mut dfa.has_new_attributes) && dfa.memory() > *cache_bytes {
            *dfa = Dfa::new(triggers);
        }
        let sieve = Sieve::new(triggers, message, marks, heights, &mut scratch.sieve, answers);
        walk::walk(dfa, *cache_bytes, &mut Reader::new(sieve, &mut scratch.normalized), &mut scratch.states);
    }
}
