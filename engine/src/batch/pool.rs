//! The threads that help a caller with its batch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::fork;

/// The cores that this process may use. It is asked once, as the answer comes from several files.
pub(super) fn cores() -> usize {
    // Not a `OnceLock`, which `fork` could copy while it is locked.
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Ordering::Relaxed) == 0 {
        CORES.store(thread::available_parallelism().map_or(1, usize::from), Ordering::Relaxed);
    }
    CORES.load(Ordering::Relaxed)
}

pub(super) struct Pool {
    /// `None` if the system would not start the threads.
    pool: Option<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
    /// The fork count when it was started. In a later process the threads are gone.
    forks: u64,
}

impl Pool {
    pub(super) fn start(size: usize) -> Self {
        let mut threads = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(size).spawn_handler(|worker| {
            threads.push(thread::Builder::new().name("xsieve-batch".into()).spawn(|| worker.run())?);
            Ok(())
        });
        Self { pool: builder.build().ok(), threads, forks: fork::count() }
    }

    pub(super) fn is_usable(&self) -> bool {
        self.pool.is_some() && self.forks == fork::count()
    }

    /// Runs `work` on the calling thread and on `helpers` others, and waits for them all.
    pub(super) fn run(&self, helpers: usize, work: impl Fn() + Sync) {
        let Some(pool) = &self.pool else { return work() };
        pool.in_place_scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| work());
            }
            work();
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let (pool, threads) = (self.pool.take(), std::mem::take(&mut self.threads));
        if self.forks != fork::count() {
            return std::mem::forget((pool, threads));
        }
        drop(pool);
        // A host may unload the library next, so no thread may still be in its code.
        for thread in threads {
            _ = thread.join();
        }
    }
}
