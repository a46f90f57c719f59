//! The two background threads that all engines of a process share: one for short jobs, and one for long ones.
//!
//! Each is started when it gets a job, and ends soon after its last. Both are joined when the last engine goes, since
//! a host may unload the library next.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{fork, pool};

/// How long a thread waits for another job.
const LINGER: Duration = Duration::from_millis(100);

/// Keeps the threads in service. No job may hold it, as dropping the last one waits for the jobs.
#[derive(Default)]
pub(crate) struct Background {
    pub(crate) queues: Queues,
}

#[derive(Clone, Default)]
pub(crate) struct Queues {
    pub(crate) short: Queue,
    pub(crate) long: Queue,
}

impl Background {
    pub(crate) fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Background>> = Mutex::new(Weak::new());
        fork::shared(&SHARED)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.queues.long.close();
        self.queues.short.close();
    }
}

/// Jobs for one thread, which runs them in the order in which they fall due.
#[derive(Clone, Default)]
pub(crate) struct Queue(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// By the time that each is due, and then by its number.
    jobs: BTreeMap<(Instant, u64), Box<dyn FnOnce() + Send>>,
    count: u64,
    thread: Option<JoinHandle<()>>,
    is_running: bool,
    /// When the thread will next look at the jobs. It is `None` while the thread is awake.
    sleeps_until: Option<Instant>,
    is_closed: bool,
    /// The fork count of the process that the jobs and the thread belong to.
    forks: u64,
}

impl Queue {
    fn lock(&self) -> fork::Locked<'_, State> {
        let mut state = fork::lock(&self.0);
        if state.forks != fork::count() {
            // A forked child has lost the thread and the job that it was in. Those who gave it jobs start afresh.
            std::mem::forget(std::mem::replace(&mut *state, State { forks: fork::count(), ..State::default() }));
        }
        state
    }

    /// Runs `job` after `delay`. If the system refuses a thread, the job waits for the next one to be given.
    pub(crate) fn schedule(&self, delay: Duration, job: impl FnOnce() + Send + 'static) {
        let (due, mut state) = (Instant::now() + delay, self.lock());
        if state.is_closed {
            return;
        }
        state.count += 1;
        let number = state.count;
        state.jobs.insert((due, number), Box::new(job));
        if !state.is_running {
            _ = state.thread.take().map(JoinHandle::join);
            let queue = self.clone();
            state.thread = pool::spawn("xsieve-merge", move || queue.work()).ok();
            state.is_running = state.thread.is_some();
        } else if let Some(thread) = state.sleeps_until.take_if(|until| due < *until).and(state.thread.as_ref()) {
            let thread = thread.thread().clone();
            drop(state);
            thread.unpark();
        }
    }

    fn work(&self) {
        pool::wake_gently();
        let mut last_job = Instant::now();
        loop {
            let (now, mut state) = (Instant::now(), self.lock());
            if let Some(due) = state.jobs.first_entry().filter(|first| first.key().0 <= now) {
                let job = due.remove();
                state.sleeps_until = None;
                drop(state);
                // The panic has been printed, and the other engines' jobs must go on.
                _ = panic::catch_unwind(AssertUnwindSafe(job));
                last_job = Instant::now();
                continue;
            }
            let until = state.jobs.first_key_value().map_or(last_job + LINGER, |(first, _)| first.0);
            if until <= now || state.is_closed {
                state.is_running = false;
                return;
            }
            state.sleeps_until = Some(until);
            drop(state);
            thread::park_timeout(until - now);
        }
    }

    fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        let (_jobs, thread) = (std::mem::take(&mut state.jobs), state.thread.take());
        drop(state);
        if let Some(thread) = thread {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn jobs_run_as_they_fall_due_and_outlive_a_panic() {
        let (background, (sender, done)) = (Background::default(), mpsc::channel());
        for (name, delay) in [("never", Duration::from_secs(1000)), ("now", Duration::ZERO)] {
            let sender = sender.clone();
            background.queues.short.schedule(Duration::ZERO, || panic!("a fault in a job"));
            background.queues.short.schedule(delay, move || sender.send(name).unwrap());
        }
        assert_eq!(done.recv(), Ok("now"));
        drop((background, sender));
        assert!(done.recv().is_err());
    }
}
