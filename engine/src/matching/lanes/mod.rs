//! Runs the lanes: compiled for each label path where that pays, and statelessly where it does not.

mod compile;
mod compiled;
mod stateless;

use super::search::Message;
use crate::index::lanes::Lanes;
use compiled::{Compiled, Route};

/// Compiling may take as much work as this many stateless runs before it has saved anything.
const ADVANCE: i64 = 128;
/// No message waits for more compiling than this many stateless runs of it.
const MOST_AT_ONCE: i64 = 16;
/// Stateless runs spend one part in this many on trying to compile again.
const RETRY_SHARE: i64 = 64;

pub(super) struct LaneSearch {
    compiled: Compiled,
    /// The work of a stateless run for one element.
    planes: i64,
    /// The work that compiling may still take. Absent until the first message.
    credit: Option<i64>,
}

#[derive(Default)]
pub(super) struct LaneScratch {
    route: Route,
    stateless: stateless::Scratch,
}

impl LaneSearch {
    pub(super) fn new(lanes: &Lanes, cache_bytes: usize) -> Self {
        let planes = lanes.groups.iter().map(|group| group.planes.len() as i64).sum();
        Self { compiled: Compiled::new(cache_bytes), planes, credit: None }
    }

    pub(super) fn run(&mut self, lanes: &Lanes, message: &Message, scratch: &mut LaneScratch, ids: &mut Vec<u32>) {
        let elements = message.document.tape().elements();
        // The floor lets a few twigs and a tiny message pay for a state.
        let stateless_work = (self.planes * elements.len() as i64).max(256);
        let credit = self.credit.get_or_insert(ADVANCE * stateless_work);
        let allowance = (MOST_AT_ONCE * stateless_work).min(*credit);
        let mut left = allowance;
        let is_compiled = self.compiled.visit(lanes, message, &mut scratch.route, &mut left);
        let earned = stateless_work / if is_compiled { 2 } else { RETRY_SHARE };
        *credit = (*credit - (allowance - left) + earned).min((ADVANCE * stateless_work).max(*credit));
        let matched = match is_compiled {
            true => self.compiled.run(lanes, elements, &scratch.route),
            false => stateless::run(lanes, message, &mut scratch.stateless),
        };
        lanes.write_ids(message.level, matched, ids);
    }
}
