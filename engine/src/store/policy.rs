//! Says what a scope needs next, from its sizes and times alone.
//!
//! Each segment costs every message some time, and each merge indexes all its subscriptions afresh. So a segment is
//! merged with all smaller ones only once they make a quarter of it. Of `[1000, 100, 20, 10]`, the last three become
//! one: the 30 are over a quarter of the 100, but the 130 are under a quarter of the 1,000. After a lull in the changes
//! a sixteenth is enough, and then these two become one as well. A segment is also rebuilt once a quarter of it is
//! dead. So the work that a change causes is bounded by a few dozen times its own size, for each size of segment.

use std::time::Duration;

/// A segment is merged with all smaller ones once it is at most this many times as large as they are together.
const BUSY_RATIO: usize = 4;
const QUIET_RATIO: usize = 16;
/// It is rebuilt once one in this many of its subscriptions is dead.
const DEAD_RATIO: usize = 4;
/// A lull lasts at least this long, and this much longer for each subscription to merge, some ten times the work.
const SHORTEST_LULL: Duration = Duration::from_millis(100);
const LULL_PER_SUBSCRIPTION: Duration = Duration::from_micros(25);
/// A write buffer is sealed after the longer time. It is sealed after the shorter one if it has many subscriptions, or a
/// few that the prefilter cannot spare a message. Each new segment costs the matchers its cold caches.
pub(super) const BUFFER_TIME: Duration = Duration::from_millis(16);
const LONGEST_BUFFER_TIME: Duration = Duration::from_millis(250);
const MANY_BUFFERED: usize = 300;
const FEW_UNFILTERED: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub(super) live: usize,
    pub(super) dead: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Buffered {
    pub(super) len: usize,
    pub(super) unfiltered: usize,
    /// That of the first change since the last seal.
    pub(super) age: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Task {
    Seal,
    /// Merge the segments from this one on.
    Merge(usize),
    /// Ask again after this long.
    Wait(Duration),
    Rest,
}

/// `sizes` has the largest first, and `quiet` is the time since the last change.
pub(super) fn next(sizes: &[Size], buffered: Option<Buffered>, quiet: Duration) -> Task {
    if let Some(Buffered { len, unfiltered, age }) = buffered
        && age >= if len >= MANY_BUFFERED || unfiltered >= FEW_UNFILTERED { BUFFER_TIME } else { LONGEST_BUFFER_TIME }
    {
        return Task::Seal;
    }
    let much_dead = sizes.iter().position(|size| size.dead * DEAD_RATIO >= size.live + size.dead);
    if let Some(first) = lopsided(sizes, BUSY_RATIO, usize::MAX).into_iter().chain(much_dead).min() {
        return Task::Merge(first);
    }
    if let Some(Buffered { age, .. }) = buffered {
        return Task::Wait(BUFFER_TIME.max(quiet / 2).min(LONGEST_BUFFER_TIME - age));
    }
    let Some(first) = lopsided(sizes, QUIET_RATIO, usize::MAX) else { return Task::Rest };
    let lull = SHORTEST_LULL + LULL_PER_SUBSCRIPTION.mul_f64(live(&sizes[first..]) as f64);
    // A change may come meanwhile, and must not wait in the buffer for long.
    if quiet >= lull { Task::Merge(first) } else { Task::Wait((lull - quiet).min(SHORTEST_LULL)) }
}

/// The segments to merge at once, if the background thread has fallen behind: those from this one on, which have
/// `most` subscriptions at most.
pub(super) fn light_merge(sizes: &[Size], most: usize) -> Option<usize> {
    lopsided(sizes, BUSY_RATIO, most)
}

pub(super) fn live(sizes: &[Size]) -> usize {
    sizes.iter().map(|size| size.live).sum()
}

/// The largest segment that is at most `ratio` times all smaller ones, and with them has `most` subscriptions at most.
fn lopsided(sizes: &[Size], ratio: usize, most: usize) -> Option<usize> {
    let (mut smaller, mut largest) = (0, None);
    for (number, size) in sizes.iter().enumerate().rev() {
        if smaller > 0 && smaller * ratio >= size.live && smaller + size.live <= most {
            largest = Some(number);
        }
        smaller += size.live;
    }
    largest
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(86_400);

    fn whole(sizes: &[usize]) -> Vec<Size> {
        sizes.iter().map(|&live| Size { live, dead: 0 }).collect()
    }

    #[test]
    fn small_segments_merge_at_once_and_larger_ones_after_a_lull() {
        assert_eq!(next(&whole(&[1000, 100, 20, 10]), None, Duration::ZERO), Task::Merge(1));
        assert_eq!(next(&whole(&[1000, 130]), None, Duration::ZERO), Task::Wait(SHORTEST_LULL));
        assert_eq!(next(&whole(&[1000, 130]), None, Duration::from_secs(1)), Task::Merge(0));
        assert_eq!(light_merge(&whole(&[1000, 900, 20, 10]), 100), Some(2));
    }

    #[test]
    fn a_few_changes_never_rebuild_a_large_segment() {
        assert_eq!(next(&whole(&[200_000, 600]), None, LONG), Task::Rest);
        assert_eq!(next(&[Size { live: 199_000, dead: 1000 }], None, LONG), Task::Rest);
        assert_eq!(next(&[Size { live: 150_000, dead: 50_000 }], None, Duration::ZERO), Task::Merge(0));
    }

    #[test]
    fn a_write_buffer_is_sealed_sooner_if_it_costs_messages_much() {
        let task = |len, unfiltered, age| next(&[], Some(Buffered { len, unfiltered, age }), Duration::ZERO);
        assert_eq!(task(400, 400, Duration::ZERO), Task::Wait(BUFFER_TIME));
        assert_eq!([task(400, 0, BUFFER_TIME), task(40, 40, BUFFER_TIME)], [Task::Seal; 2]);
        assert_eq!(task(40, 1, BUFFER_TIME), Task::Wait(BUFFER_TIME));
        assert_eq!(task(1, 0, LONGEST_BUFFER_TIME), Task::Seal);
        let late = Buffered { len: 1, unfiltered: 0, age: LONGEST_BUFFER_TIME - BUFFER_TIME };
        assert_eq!(next(&[], Some(late), late.age), Task::Wait(BUFFER_TIME));
    }

    #[test]
    fn under_any_churn_segments_stay_few_and_the_work_for_a_change_is_bounded() {
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (start, burst) = (1 << rng.u32(..21), 1 << rng.u32(..9));
            let (quiet, mut sizes) = (if rng.bool() { LONG } else { Duration::ZERO }, whole(&[start]));
            let (mut changes, mut work) = (0, 0);
            for _ in 0..5000 {
                let (added, victim) = (rng.usize(1..=burst), rng.usize(..sizes.len()));
                let removed = rng.usize(..=burst).min(sizes[victim].live - 1);
                sizes[victim] = Size { live: sizes[victim].live - removed, dead: sizes[victim].dead + removed };
                sizes.extend(whole(&[added]));
                changes += added + removed;
                while let Task::Merge(first) = {
                    sizes.sort_by_key(|size| std::cmp::Reverse(size.live));
                    next(&sizes, None, quiet)
                } {
                    let merged = live(&sizes.split_off(first));
                    sizes.extend(whole(&[merged]));
                    work += merged;
                }
                let dead: usize = sizes.iter().map(|size| size.dead).sum();
                assert!(sizes.len() <= 11 && dead * 3 <= live(&sizes), "{sizes:?}");
            }
            assert!(work <= 50 * changes, "{work} for {changes} changes to {start}");
        }
    }
}
