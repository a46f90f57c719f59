//! Times a switch while subscriptions come and go.
//!
//! One thread both changes and matches, so that both sides see the same subscriptions at each message. An engine's
//! background thread would run on into the other side's turn, so a turn is a whole run with a new engine.

use xsieve::Mechanism;
use xsieve_bench::Result;
use xsieve_bench::measure::{checksum, ids, match_all, timed};

use crate::workload::{PATIENCE, Trial, Workload, answer_within, without};

/// A step adds one subscription, removes another, and matches for so many seconds. That is 10,000 changes a second.
const STEP: f64 = 2e-4;

pub struct Changing<'a> {
    workload: &'a Workload<'a>,
    steps: usize,
    messages_a_step: usize,
}

/// The checksum of one answer after a step, and the step's time.
type Step = (u64, f64);

impl<'a> Changing<'a> {
    pub fn new(workload: &'a Workload<'a>) -> Result<Self> {
        let count = workload.subscriptions.expressions.len();
        let (answers, spent) =
            answer_within(workload.seconds, &mut workload.load(count)?.matcher(), &workload.messages);
        let messages_a_step = (STEP * answers.len() as f64 / spent).ceil() as usize;
        // A run is as long as the two passes of a run at rest.
        let steps = ((2.0 * workload.seconds / STEP) as usize).min(count / 2);
        let changing = Self { workload, steps, messages_a_step };
        changing.run()?;
        Ok(changing)
    }

    fn run(&self) -> Result<Vec<Step>> {
        let Workload { subscriptions, messages, seconds, .. } = self.workload;
        let (loaded, spare) = subscriptions.expressions.split_at(subscriptions.expressions.len() - self.steps);
        let engine = self.workload.load(loaded.len())?;
        let mut matcher = engine.matcher();
        let (seen, unseen) = messages.split_at(messages.len() / 2);
        answer_within(seconds / 2.0, &mut matcher, seen);
        let (mut steps, mut spent) = (vec![], 0.0);
        for ((&(new, xpath), &(old, _)), batch) in
            spare.iter().zip(loaded).zip(unseen.chunks(self.messages_a_step).cycle())
        {
            let (added, time) = timed(|| {
                let added = engine.add(new, xpath);
                assert!(engine.remove(old));
                match_all(&mut matcher, batch);
                added
            });
            added?;
            steps.push((checksum(ids(&mut matcher, &batch[0])), time));
            spent += time;
            if spent > PATIENCE * 2.0 * seconds {
                break;
            }
        }
        Ok(steps)
    }
}

impl Trial for Changing<'_> {
    fn slowdown(&self, mechanism: Mechanism) -> Result<Option<f64>> {
        let run_without = || without(Some(mechanism), || self.run());
        // In this order a steady drift of the machine's speed cancels.
        let runs = [self.run()?, run_without()?, run_without()?, self.run()?];
        let common = runs.iter().map(Vec::len).min().unwrap_or(0);
        let agree = (0..common).all(|step| runs.iter().all(|run| run[step].0 == runs[0][step].0));
        let [first, second, third, last] = runs.map(|run| run[..common].iter().map(|step| step.1).sum::<f64>());
        Ok(agree.then_some((second + third) / (first + last)))
    }
}
