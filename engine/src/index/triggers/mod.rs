//! Twigs filed under a value or node that they need, each with a residual test for the rest.
//!
//! A *channel* is a kind of node: an element name with its value, its text or one attribute, in one form.
//! A *slot* is one linear path to a channel. A *key* is a test on a channel, and has a *record*
//! with all that it wakes. Where a slot has only a few tests that a hash cannot answer, they are
//! *checks*, and are simply tried.

pub(crate) mod boxes;
pub(crate) mod checks;
mod children;
pub(super) mod chosen;
mod dfa;
mod doubt;
mod epoch;
mod facts;
mod formed;
pub(crate) mod keys;
mod marks;
mod memos;
mod meter;
pub(crate) mod needles;
mod outcomes;
mod pack;
pub(crate) mod paths;
mod postings;
pub(crate) mod prefixes;
mod probes;
mod reader;
mod reading;
pub(crate) mod record;
mod residual;
mod search;
mod sift;
mod survey;
mod tours;
mod values;
mod verify;
mod walk;

use super::Life;
use crate::plan::twig::Twig;
use crate::support::memory::bytes;
use boxes::Boxes;
use checks::Checks;
use keys::KeyTable;
use needles::Needles;
use paths::Paths;
use postings::Postings;
use prefixes::Prefixes;
pub(super) use search::{TriggerScratch, TriggerSearch};

/// What it means that a twig holds.
#[derive(Clone, Copy)]
pub(super) enum Filing<'a> {
    Ids(&'a [u32]),
    Deferred(u32),
}

pub(crate) struct Triggers {
    /// No others of this process have the same.
    pub(crate) id: u64,
    pub(crate) paths: Paths,
    pub(crate) channels: Vec<Channel>,
    pub(crate) checks: Checks,
    pub(crate) table: KeyTable,
    /// The records. Offset 0 is none.
    pub(crate) records: Vec<u64>,
    /// Residual tests and views, as twigs. Offset 0 is the test that always holds.
    pub(crate) code: Vec<u64>,
    pub(crate) boxes: Vec<Boxes>,
    /// How many subscriptions' rows there are to mark as answered.
    pub(crate) marks: usize,
}

#[derive(Default)]
pub(crate) struct Channel {
    pub(crate) salt: u64,
    /// The record that any node here wakes.
    pub(crate) present: u32,
    /// All its records, and how many postings they hold.
    pub(crate) records: Vec<u32>,
    pub(crate) postings: u32,
    pub(crate) prefixes: Option<Box<Prefixes>>,
    pub(crate) needles: Option<Box<Needles>>,
}

impl Triggers {
    pub(super) fn build(twigs: &[(Twig, Filing)], life: Life) -> Self {
        pack::pack(Postings::collect(twigs, life), twigs)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.channels.is_empty()
    }

    pub(super) fn memory(&self) -> usize {
        let dictionaries = self.channels.iter().map(|channel| {
            bytes(&channel.records)
                + channel.prefixes.as_deref().map_or(0, Prefixes::memory)
                + channel.needles.as_deref().map_or(0, Needles::memory)
        });
        let parts: usize = dictionaries.chain(self.boxes.iter().map(Boxes::memory)).sum();
        parts
            + self.paths.memory()
            + self.checks.memory()
            + self.table.memory()
            + bytes(&self.channels)
            + bytes(&self.records)
            + bytes(&self.code)
    }
}
