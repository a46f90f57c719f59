//! The cores that the process may use, whichever of its threads asks.
//!
//! Linux keeps an affinity only for each thread, and a new thread inherits that of the thread that starts it. So the
//! engine's threads would all crowd on the core of a caller that is pinned. The affinity of the process is taken to be
//! that of its main thread, which is the one that `taskset` sets and reports, together with the caller's. The kernel
//! keeps both within the cpuset. With the main thread on cores 0 to 3 and the caller on core 2, that is cores 0 to 3.
//!
//! It is read afresh each time, because a host can change it, as a child often does after `fork`.

use std::thread;

pub(crate) use system::{allowed, count, unpin};

/// The least of this thread's number of cores and the CPU quota.
fn parallelism_of_this_thread() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

#[cfg(target_os = "linux")]
mod system {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use core_affinity::CoreId;
    use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

    use super::*;

    /// It is empty if the system does not tell.
    fn of_thread(thread: Option<Pid>) -> CpuSet {
        sched_getaffinity(thread).unwrap_or_default()
    }

    fn members(set: CpuSet) -> impl Iterator<Item = usize> {
        (0..CpuSet::MAX_CPU).filter(move |&core| set.is_set(core)).take(set.count() as usize)
    }

    fn of_process() -> CpuSet {
        let mut set = of_thread(Pid::from_raw(std::process::id() as i32));
        members(of_thread(None)).for_each(|core| set.set(core));
        set
    }

    pub(crate) fn allowed() -> Vec<CoreId> {
        members(of_process()).map(|id| CoreId { id }).collect()
    }

    /// Lets a thread that the engine has just started run on every core of the process.
    pub(crate) fn unpin() {
        // If the system refuses, the thread works where it is.
        _ = sched_setaffinity(None, &of_process());
    }

    /// How many threads the process can keep busy, by its affinity and its CPU quota.
    pub(crate) fn count() -> usize {
        // The quota comes from several files, so the answer for the largest affinity so far is kept. It also gives the
        // answer for any smaller one. These are atomics because `fork` could copy a lock while it is held.
        static LARGEST_AFFINITY: AtomicUsize = AtomicUsize::new(0);
        static ITS_PARALLELISM: AtomicUsize = AtomicUsize::new(1);
        let affinity = match of_process().count() {
            0 => usize::MAX,
            cores => cores as usize,
        };
        if affinity > LARGEST_AFFINITY.load(Ordering::Acquire)
            && let Some(parallelism) = parallelism_with(affinity)
        {
            ITS_PARALLELISM.fetch_max(parallelism, Ordering::Relaxed);
            LARGEST_AFFINITY.fetch_max(affinity, Ordering::Release);
        }
        ITS_PARALLELISM.load(Ordering::Relaxed).min(affinity)
    }

    /// The standard library tells the quota only as far as the asking thread has cores. So a pinned caller has a new
    /// thread ask, and is not moved itself.
    fn parallelism_with(affinity: usize) -> Option<usize> {
        if of_thread(None).count() as usize == affinity {
            return Some(parallelism_of_this_thread());
        }
        let ask = || {
            unpin();
            parallelism_of_this_thread()
        };
        thread::Builder::new().spawn(ask).ok()?.join().ok()
    }
}

/// On macOS a thread cannot be confined to a core, and on Windows a new thread gets the affinity of the process.
#[cfg(not(target_os = "linux"))]
mod system {
    pub(crate) fn allowed() -> Vec<core_affinity::CoreId> {
        core_affinity::get_core_ids().unwrap_or_default()
    }

    pub(crate) fn unpin() {}

    pub(crate) fn count() -> usize {
        super::parallelism_of_this_thread()
    }
}
