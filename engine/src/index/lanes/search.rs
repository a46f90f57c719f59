//! Runs the lanes: compiled for each label path where that pays, and without a cache where it does not.
//!
//! Without a cache, a message runs on `sets` if it is short, and takes a `sweep` if it is long or
//! the sets turn out dearer. Work is counted in nanoseconds, roughly.

use fearless_simd::{Simd, prelude::*, u64x4};

use super::compiled::{Compiled, Route};
use super::{sets, sweep};
use crate::index::Life;
use crate::index::lanes::{Bits, Lanes, WORDS};
use crate::index::message::Message;

/// Compiling may take as much work as this many runs without a cache before it has saved anything.
const ADVANCE: i64 = 256;
/// An index that is soon replaced would not earn that back.
const SHORT_LIVED_ADVANCE: i64 = 4;
/// No message waits for more compiling than this many such runs of it.
const MOST_AT_ONCE: i64 = 16;
/// After that, a message earns one part in this many of such a run for compiling,
const SHARE: i64 = 2;
/// or one in this many while states are seldom used twice.
const RETRY_SHARE: i64 = 128;
/// A message counts as this much work at least, so that a few twigs and a tiny message can pay for a state.
const LEAST_WORK: i64 = 1000;

pub(in crate::index) struct LaneSearch {
    compiled: Compiled,
    /// The work of a sweep for one element.
    sweep_work: usize,
    /// The work for one element of the last run without a cache.
    work: usize,
    /// The work that compiling may still take. Absent until the first message has run.
    credit: Option<i64>,
    advance: i64,
}

#[derive(Default)]
pub(in crate::index) struct LaneScratch {
    route: Route,
    sets: sets::Scratch,
    sweep: sweep::Scratch,
    matched: Vec<u64>,
}

impl LaneSearch {
    pub(in crate::index) fn new(lanes: &Lanes, life: Life, cache_bytes: usize) -> Self {
        let advance = if life == Life::Long { ADVANCE } else { SHORT_LIVED_ADVANCE };
        Self { compiled: Compiled::new(cache_bytes), sweep_work: sweep::work(lanes), work: 0, credit: None, advance }
    }

    pub(in crate::index) fn run(
        &mut self,
        lanes: &Lanes,
        message: &Message,
        scratch: &mut LaneScratch,
        ids: &mut Vec<u32>,
    ) {
        let LaneScratch { route, sets, sweep, matched } = scratch;
        let matched = if self.compile(lanes, message, route) {
            self.compiled.run(lanes, message, route)
        } else {
            let elements = message.document.tape().elements().len();
            matched.clear();
            matched.resize(lanes.groups.len() * WORDS, 0);
            let work = sets::run(&lanes.parts, message, sets, matched, self.sweep_work * elements);
            if work.is_none() {
                sweep::run(lanes, message, sweep, matched);
            }
            self.work = work.map_or(self.sweep_work, |work| work.div_ceil(elements));
            matched
        };
        lanes.ids.write(message.level, matched, ids);
    }

    /// Compiles as much of what the message needs as can be afforded. Returns whether that is all.
    fn compile(&mut self, lanes: &Lanes, message: &Message, route: &mut Route) -> bool {
        let elements = message.document.tape().elements().len();
        // The document's state is that of a parent.
        if self.work == 0 || elements == 1 {
            return false;
        }
        let work = ((self.work * elements) as i64).max(LEAST_WORK);
        let credit = self.credit.get_or_insert(self.advance * work);
        let allowance = (MOST_AT_ONCE * work).min(*credit);
        let mut left = allowance;
        let is_compiled = self.compiled.visit(lanes, message, route, &mut left);
        let earned = work / if is_compiled || self.compiled.is_reused() { SHARE } else { RETRY_SHARE };
        *credit = (*credit - (allowance - left) + earned).min((self.advance * work).max(*credit));
        is_compiled
    }
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, bits: &Bits) -> u64x4<S> {
    u64x4::from_slice(simd, &bits.0)
}
