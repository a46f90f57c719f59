//! Chooses how to run the lanes for each message, and how much to spend on compiling.
//!
//! A compiled message is several times quicker, but compiling its label paths takes far longer than a run without a
//! cache, and some traffic never repeats a path. So compiling starts only after a warm-up, and draws on a credit that
//! messages earn. If a run without a cache takes 100 µs, the credit starts at 25,600 µs, and one message may spend
//! 1,600 µs of it. A message earns 50 µs, or under 1 µs while states are seldom used twice.
//!
//! *Work* is an estimate in nanoseconds. It is counted and not timed, so that every run makes the same choices.

use super::Lanes;
use super::compiled::Compiled;
use super::groups::WORDS;
use super::sets::Sets;
use super::sweep::{self, Sweep};
use crate::index::message::Message;
use crate::tuning::{Mechanism, Threshold};

/// The credit starts at the work of this many runs without a cache, and grows no further.
const ADVANCE: i64 = 256;
/// No message waits for more compiling than this many such runs of it.
const MOST_AT_ONCE: i64 = 16;
/// A message earns one part in this many of such a run.
const SHARE: i64 = 2;
/// While states are seldom used twice, it earns only enough to notice if the traffic changes.
const RETRY_SHARE: i64 = 128;
/// A message counts as this much work at least, so that a few twigs and a tiny message can pay for a state.
const LEAST_WORK: usize = 2000;

/// One matcher's cache for the lanes of one index.
pub(in crate::index) struct LaneSearch {
    compiled: Compiled,
    /// The work of a sweep for one element.
    sweep_work: usize,
    /// The work for one element in the last run without a cache.
    work: usize,
    /// The work that must still be done without a cache before compiling starts.
    warm_up: usize,
    /// The work that compiling may still take. It is set by the first message after the warm-up.
    credit: Option<i64>,
}

#[derive(Default)]
pub(in crate::index) struct LaneScratch {
    /// The compiled state of each element.
    route: Vec<u32>,
    sets: Sets,
    sweep: Sweep,
    matched: Vec<u64>,
}

impl LaneSearch {
    pub(in crate::index) fn new(lanes: &Lanes) -> Self {
        let (compiled, warm_up) = (Compiled::default(), Threshold::LaneWarmUp.get());
        Self { compiled, sweep_work: sweep::work(lanes), work: 0, warm_up, credit: None }
    }

    pub(in crate::index) fn set_cache_bytes(&mut self, cache_bytes: usize) {
        self.compiled.set_cache_bytes(cache_bytes);
    }

    pub(in crate::index) fn memory(&self) -> usize {
        self.compiled.memory()
    }

    /// Returns a bit for each lane that matches.
    pub(in crate::index) fn run<'a>(
        &'a mut self,
        lanes: &Lanes,
        message: &Message,
        scratch: &'a mut LaneScratch,
    ) -> &'a [u64] {
        let LaneScratch { route, sets, sweep, matched } = scratch;
        if self.warm_up == 0 && Mechanism::CompiledLanes.is_on() && self.compile(lanes, message, route) {
            Mechanism::CompiledLanes.count();
            return self.compiled.run(lanes, message, route);
        }
        let elements = message.document.tape().elements().len();
        matched.clear();
        matched.resize(lanes.groups.len() * WORDS, 0);
        let parts = lanes.parts.as_ref().filter(|_| Mechanism::LaneSets.is_on());
        if let Some(work) = parts.and_then(|parts| sets.run(parts, message, matched, self.sweep_work * elements)) {
            Mechanism::LaneSets.count();
            self.work = work.div_ceil(elements);
        } else {
            sweep.run(lanes, message, matched);
            self.work = self.sweep_work;
        }
        self.warm_up = self.warm_up.saturating_sub((self.work * elements).max(LEAST_WORK));
        matched
    }

    /// Compiles as many of the message's paths as the credit allows. Returns whether all of them are now compiled.
    fn compile(&mut self, lanes: &Lanes, message: &Message, route: &mut Vec<u32>) -> bool {
        let elements = message.document.tape().elements().len();
        // The document's compiled state assumes that it has a child.
        if elements == 1 {
            return false;
        }
        let work = (self.work * elements).max(LEAST_WORK) as i64;
        let credit = self.credit.get_or_insert(ADVANCE * work);
        let allowance = (MOST_AT_ONCE * work).min(*credit);
        let mut left = allowance;
        let is_compiled = self.compiled.find_states(lanes, message, route, &mut left);
        let earned = work / if is_compiled || self.compiled.is_reused() { SHARE } else { RETRY_SHARE };
        *credit = (*credit - (allowance - left) + earned).min((ADVANCE * work).max(*credit));
        is_compiled
    }
}
