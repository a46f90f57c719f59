//! Threads of the engine's own, which start when first needed and again after `fork`.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use core_affinity::CoreId;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::affinity;
pub(crate) use super::affinity::count as cores;
use crate::support::fork;

/// Starts one of the engine's threads. It may run on every core of the process, even if the caller is pinned.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(unpinned(work))
}

/// As [`spawn`], within a scope.
fn spawn_scoped<'scope, T: Send + 'scope>(
    name: &str,
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().name(name.into()).spawn_scoped(scope, unpinned(work))
}

fn unpinned<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    || {
        affinity::unpin();
        work()
    }
}

#[derive(Default)]
pub(crate) struct LazyPool(Mutex<Option<Arc<Pool>>>);

impl LazyPool {
    #[cfg(test)]
    pub(crate) fn started(&self) -> Option<std::sync::Weak<Pool>> {
        fork::lock(&self.0).as_ref().map(Arc::downgrade)
    }

    /// A pool of at least `size` threads. A smaller one is replaced, as the process may have gained cores.
    pub(crate) fn get(&self, size: usize, start: impl FnOnce(usize) -> Pool) -> Arc<Pool> {
        // Dropping a pool waits for its threads, so this outlives the lock.
        let _replaced;
        let mut pool = fork::lock(&self.0);
        _replaced = pool.take_if(|pool| !pool.is_usable() || pool.threads.len() < size);
        Arc::clone(pool.get_or_insert_with(|| Arc::new(start(size))))
    }
}

/// A caller looks out for its workers this long before it sleeps, as being woken takes a good part of that.
const VIGIL: Duration = Duration::from_micros(50);

pub(crate) struct Pool {
    /// One of helpers, or one for each pinned thread. There is none if the system would not start the threads.
    teams: Vec<ThreadPool>,
    /// By team.
    pins: Vec<CoreId>,
    threads: Vec<JoinHandle<()>>,
    /// The fork count when it was started. In a later process the threads are gone.
    forks: u64,
}

impl Pool {
    /// Threads that help a caller. There are at least `size`, and enough to keep every core busy.
    pub(crate) fn of_helpers(size: usize) -> Self {
        Self::start("xsieve-batch", 1, size.max(cores() - 1), Vec::new())
    }

    /// Threads that each keep to a core, where the system allows that.
    pub(crate) fn pinned(size: usize) -> Self {
        // Engines take the cores in turn, or all would crowd on the first.
        static NEXT_CORE: AtomicUsize = AtomicUsize::new(0);
        let mut allowed = Some(affinity::allowed()).filter(|allowed| allowed.len() >= size).unwrap_or_default();
        let first = NEXT_CORE.fetch_add(size, Ordering::Relaxed).checked_rem(allowed.len());
        allowed.rotate_left(first.unwrap_or(0));
        allowed.truncate(size);
        Self::start("xsieve-shard", size, 1, allowed)
    }

    fn start(name: &str, teams: usize, team_size: usize, pins: Vec<CoreId>) -> Self {
        let mut threads = Vec::new();
        let team = |number: usize| {
            let pin = pins.get(number).copied();
            let builder = ThreadPoolBuilder::new().num_threads(team_size).spawn_handler(|worker| {
                threads.push(spawn(name, move || {
                    // A thread that may not be pinned works all the same.
                    if pin.is_some_and(core_affinity::set_for_current) {
                        wake_gently();
                    }
                    worker.run();
                })?);
                Ok(())
            });
            builder.build()
        };
        let teams = (0..teams).map(team).collect::<Result<_, _>>().unwrap_or_default();
        Self { teams, pins, threads, forks: fork::count() }
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.teams.is_empty() && self.forks == fork::count()
    }

    /// A thread of the host's rayon pool does all the work itself. While it waited for ours, it would take up
    /// the host's other jobs, and those could nest without end.
    fn serves_this_thread(&self) -> bool {
        !self.teams.is_empty() && rayon::current_thread_index().is_none()
    }

    /// Runs `work` on the calling thread and on `helpers` others, and waits for them all.
    pub(crate) fn run(&self, helpers: usize, work: impl Fn() + Sync) {
        if !self.serves_this_thread() {
            return work();
        }
        self.teams[0].in_place_scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| work());
            }
            work();
        });
    }

    /// Runs `work(n)` on the core of pinned thread `n` of `size`, and waits for them all. The caller stands in
    /// for the thread whose core it is on, which saves both a switch.
    pub(crate) fn run_on_each(&self, size: usize, work: impl Fn(usize) + Sync) {
        if !self.serves_this_thread() {
            return (0..size).for_each(work);
        }
        let own = current_core().and_then(|core| self.pins.iter().position(|pin| pin.id == core));
        let unfinished = AtomicUsize::new(size);
        let work = |number: usize| {
            work(number);
            unfinished.fetch_sub(1, Ordering::Relaxed);
        };
        self.hand_out((0..size).filter(|&number| Some(number) != own), &work, || {
            own.into_iter().for_each(work);
            let start = Instant::now();
            while unfinished.load(Ordering::Relaxed) > 0 && start.elapsed() < VIGIL {
                thread::yield_now();
            }
        });
    }

    /// Has some teams work while the caller runs `meanwhile`.
    fn hand_out(
        &self,
        mut teams: impl Iterator<Item = usize>,
        work: &(impl Fn(usize) + Sync),
        meanwhile: impl FnOnce(),
    ) {
        let Some(team) = teams.next() else { return meanwhile() };
        self.teams[team].in_place_scope(|scope| {
            scope.spawn(move |_| work(team));
            self.hand_out(teams, work, meanwhile);
        });
    }
}

fn current_core() -> Option<usize> {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no argument, and changes nothing.
    return usize::try_from(unsafe { libc::sched_getcpu() }).ok();
    #[cfg(not(target_os = "linux"))]
    None
}

/// Keeps this thread from taking its core the moment that it is woken. The waker may be on that core,
/// with more to wake, or a matcher may be.
pub(crate) fn wake_gently() {
    #[cfg(target_os = "linux")]
    // SAFETY: the call reads a parameter that outlives it, all zeros as the policy asks, and affects only this thread.
    unsafe {
        libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let (teams, threads) = (std::mem::take(&mut self.teams), std::mem::take(&mut self.threads));
        if self.forks != fork::count() {
            return std::mem::forget((teams, threads));
        }
        drop(teams);
        // A host may unload the library next, so no thread may still be in its code.
        for thread in threads {
            _ = thread.join();
        }
    }
}

/// Does two long jobs, if `in_parallel` side by side. Without a thread from the system, it does them in turn.
pub(crate) fn join<A: Send, B>(in_parallel: bool, first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let thread = in_parallel.then(|| spawn_scoped("xsieve-build", scope, &first));
        let second = second();
        match thread {
            Some(Ok(thread)) => (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second),
            _ => (first(), second),
        }
    })
}

/// Does one or more long jobs side by side, and returns their results in order.
pub(crate) fn in_parallel<T: Send>(jobs: usize, job: &(impl Fn(usize) -> T + Sync)) -> Vec<T> {
    if jobs == 1 {
        return vec![job(0)];
    }
    let (last, mut results) = join(true, || job(jobs - 1), || in_parallel(jobs - 1, job));
    results.push(last);
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_is_kept_until_more_threads_are_wanted() {
        let pool = LazyPool::default();
        let first = pool.get(1, Pool::of_helpers);
        let size = first.threads.len();
        assert!(Arc::ptr_eq(&first, &pool.get(size, Pool::of_helpers)));
        assert_eq!(pool.get(size + 1, Pool::of_helpers).threads.len(), size + 1);
    }
}
