//! Times a switch while the subscriptions stay as they are.
//!
//! A mechanism may act when the index is built, so the side without it gets an engine of its own. The two sides then
//! take turns on the same messages, so that a change in the machine's speed falls on both.

use std::ops::Range;

use xsieve::{Engine, Mechanism};
use xsieve_bench::Result;
use xsieve_bench::input::Message;
use xsieve_bench::measure::{match_all, median, timed, touch};

use crate::workload::{PATIENCE, Trial, Workload, answer_within, without};

/// In one round. It is even, so that each side goes first equally often.
const TURNS: usize = 10;
/// Noise could put such a slowdown on the wrong side of the goal, so it gets further rounds.
const CLOSE_CALLS: Range<f64> = 1.05..1.25;
const MOST_ROUNDS: usize = 3;

pub struct Resting<'a> {
    workload: &'a Workload<'a>,
    engine: Engine,
    /// The messages that there is time for, each with the checksum of its answer.
    cases: Vec<(&'a Message, u64)>,
    /// Each turn then has new matchers, and another half of the messages to warm them up.
    is_first_sight: bool,
}

impl<'a> Resting<'a> {
    pub fn new(workload: &'a Workload<'a>, is_first_sight: bool) -> Result<Self> {
        let engine = workload.load(workload.subscriptions.expressions.len())?;
        let (answers, _) = answer_within(2.0 * workload.seconds, &mut engine.matcher(), &workload.messages);
        Ok(Self { workload, engine, cases: workload.messages.iter().zip(answers).collect(), is_first_sight })
    }

    /// Adds the slowdown of each of so many turns to `ratios`. Returns none if an answer differed.
    fn split(
        &self,
        sides: [(&Engine, Option<Mechanism>); 2],
        cases: &[(&Message, u64)],
        turns: usize,
        ratios: &mut Vec<f64>,
    ) -> Option<()> {
        let (messages, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
        let (seen, unseen) = messages.split_at(messages.len() / 2);
        let allowed = PATIENCE * self.workload.seconds * turns as f64 / TURNS as f64;
        let mut matchers = sides.map(|(engine, off)| without(off, || engine.matcher()));
        let order = |turn: usize| [turn % 2, 1 - turn % 2];
        let mut count = unseen.len();
        for side in order(ratios.len()) {
            let warm_up = || answer_within(allowed, &mut matchers[side], seen.iter().copied());
            let (answers, _) = without(sides[side].1, warm_up);
            expected.starts_with(&answers).then_some(())?;
            // A side that was too slow to warm up in full has time for no more messages than it got through.
            count = count.min(answers.len());
        }
        for slice in unseen[..count].chunks(count.div_ceil(turns)) {
            touch(slice);
            let mut results = [(0, 0.0); 2];
            for side in order(ratios.len()) {
                results[side] = without(sides[side].1, || timed(|| match_all(&mut matchers[side], slice)));
            }
            let [(ids_with, time_with), (ids_without, time_without)] = results;
            (ids_with == ids_without).then_some(())?;
            ratios.push(time_without / time_with);
        }
        Some(())
    }
}

impl Trial for Resting<'_> {
    fn slowdown(&self, mechanism: Mechanism) -> Result<Option<f64>> {
        let other = without(Some(mechanism), || self.workload.load(self.engine.len()))?;
        let sides = [(&self.engine, None), (&other, Some(mechanism))];
        let splits = if self.is_first_sight { TURNS } else { 1 };
        let (mut cases, mut rng, mut ratios) = (self.cases.clone(), fastrand::Rng::with_seed(0), vec![]);
        for _ in 0..MOST_ROUNDS {
            for _ in 0..splits {
                if self.is_first_sight {
                    rng.shuffle(&mut cases);
                }
                if self.split(sides, &cases, TURNS / splits, &mut ratios).is_none() {
                    return Ok(None);
                }
            }
            if !CLOSE_CALLS.contains(&middle(&ratios)) {
                break;
            }
        }
        Ok(Some(middle(&ratios)))
    }
}

/// The side that goes second finds the branches predicted. That cancels in the geometric mean of two turns in a row.
fn middle(ratios: &[f64]) -> f64 {
    median(ratios.chunks_exact(2).map(|pair| (pair[0] * pair[1]).sqrt()).collect())
}
