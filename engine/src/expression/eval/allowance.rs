//! Shares one message's allowance of work among the runs that their granted steps did not suffice for.
//!
//! The allowance is split evenly among the owners, and an owner's part evenly among its runs. What one leaves goes to
//! the others. Say that it is 900, that owner A has a run which needs 400, and that B has three which would never end.
//! A gets 450 and uses 400. B's runs then get a third of 500 each. However many B had, A would get its 450.
//!
//! A run cannot be resumed, so it is started again, and only with clearly more steps than it has had. A crowd of runs
//! has already taken long in its first tries, so it leaves less to share.

use super::{Bounds, Steps};
use crate::document::Document;
use crate::expression::Expression;

/// A first try costs the message about this many times its steps, as the index may have tried too.
const FIRST_TRY_COST: u64 = 3;
/// First tries leave at least one part in this many of the allowance.
const LEAST_PART: u64 = 4;

/// The costly runs of one message, known by their numbers.
#[derive(Default)]
pub(crate) struct Allowance {
    /// The largest whole budget among them, so that a lone run has all of its own.
    steps: u64,
    /// The most steps that each has been given, or `u64::MAX` once it has ended.
    tried: Vec<u64>,
    /// Each run with each owner that waits for it. All subscriptions without an owner count as one owner's.
    claims: Vec<(Option<u64>, usize)>,
}

impl Allowance {
    /// Notes a run that has used up its granted steps, and returns its number.
    pub(crate) fn add(&mut self, bounds: &Bounds, expression: &Expression, document: &Document) -> usize {
        self.steps = self.steps.max(bounds.limit(Steps::Whole, expression, document));
        self.tried.push(bounds.limit(Steps::Granted, expression, document));
        self.tried.len() - 1
    }

    pub(crate) fn claim(&mut self, owner: Option<u64>, run: usize) {
        self.claims.push((owner, run));
    }

    /// `start` makes a run with at most so many steps. It returns whether the run ended, and the steps that it took.
    pub(crate) fn share(mut self, mut start: impl FnMut(usize, Steps) -> (bool, u64)) {
        self.claims.sort_unstable();
        self.claims.dedup();
        let tried = &mut self.tried;
        let of_others = tried.iter().skip(1).fold(0_u64, |sum, &steps| sum.saturating_add(steps));
        let steps = self.steps.saturating_sub(of_others.saturating_mul(FIRST_TRY_COST)).max(self.steps / LEAST_PART);
        split(steps, self.claims.chunk_by(|one, other| one.0 == other.0).collect(), |claims, for_owner| {
            let spent = split(for_owner, claims.iter().map(|claim| claim.1).collect(), |run, share| {
                if share <= tried[run].saturating_add(tried[run] / 2) {
                    return (tried[run] == u64::MAX, 0);
                }
                let (has_ended, spent) = start(run, Steps::AtMost(share));
                tried[run] = if has_ended { u64::MAX } else { share };
                (has_ended, spent.clamp(1, share))
            });
            (claims.iter().all(|claim| tried[claim.1] == u64::MAX), spent)
        });
    }
}

/// Offers each of `waiting` an even share of what is left, round after round while any takes some. `offer` returns
/// whether that one is done, and what it took. Returns what all took.
fn split<T: Copy>(steps: u64, mut waiting: Vec<T>, mut offer: impl FnMut(T, u64) -> (bool, u64)) -> u64 {
    let mut left = steps;
    loop {
        let (before, mut to_come) = (left, waiting.len() as u64);
        waiting.retain(|&one| {
            let (is_done, spent) = offer(one, left / to_come);
            (left, to_come) = (left - spent, to_come - 1);
            !is_done
        });
        if left == before {
            return steps - left;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_within_its_even_share_is_served_and_all_keep_within_the_allowance() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (steps, owners, greedy) = (1_000_000, rng.u64(2..8), rng.usize(1..300));
            // The first run is the only one of a modest owner, who may stand anywhere in the order.
            let modest = rng.u64(..owners);
            let needs: Vec<_> = [steps / owners].into_iter().chain((0..greedy).map(|_| rng.u64(..steps))).collect();
            let mut allowance = Allowance { steps, tried: vec![0; needs.len()], claims: Vec::new() };
            allowance.claim(Some(modest), 0);
            (1..needs.len()).for_each(|run| allowance.claim(Some((modest + rng.u64(1..owners)) % owners), run));
            let (mut ended, mut total) = (vec![false; needs.len()], 0);
            allowance.share(|run, given| {
                let Steps::AtMost(given) = given else { panic!("a share is a number") };
                assert!(!std::mem::replace(&mut ended[run], needs[run] <= given));
                total += needs[run].min(given);
                (ended[run], needs[run].min(given))
            });
            assert!(ended[0] && total <= steps, "{total}");
        }
    }
}
