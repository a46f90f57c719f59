//! Keeps `fork` from copying a lock that another thread holds, which the child could never take.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard, TryLockError, Weak};

/// Read-locked under every lock of the engine, and write-locked across `fork`.
static GATE: RwLock<()> = RwLock::new(());
static FORKS: AtomicU64 = AtomicU64::new(0);

/// Differs between a process and its child, where the parent's threads are gone.
pub(crate) fn count() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

thread_local! {
    /// How many locks this thread holds. Only the outermost takes the gate, since a `fork` that waits for it would keep
    /// an inner one from getting it.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Holds off `fork` while it lives.
struct Hold {
    _gate: Option<RwLockReadGuard<'static, ()>>,
}

impl Hold {
    #[inline]
    fn new() -> Self {
        let is_outermost = DEPTH.replace(DEPTH.get() + 1) == 0;
        #[cfg(unix)]
        handlers::install();
        Self { _gate: is_outermost.then(|| GATE.read().unwrap_or_else(PoisonError::into_inner)) }
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

pub(crate) struct Locked<'a, T> {
    guard: MutexGuard<'a, T>,
    _hold: Hold,
}

/// Locks `mutex`, and holds off `fork` until it is released. Nested locks must be released from the inside out.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    let hold = Hold::new();
    Locked { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _hold: hold }
}

/// As [`lock`], unless another thread has the mutex.
pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<Locked<'_, T>> {
    let hold = Hold::new();
    let guard = match mutex.try_lock() {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return None,
    };
    Some(Locked { guard, _hold: hold })
}

/// Fills `cell` if it is empty, which counts as holding a [`lock`].
#[inline]
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let _hold = Hold::new();
        cell.get_or_init(make)
    })
}

/// The value that all engines of the process share. It is made when the first asks, and ends with the last.
pub(crate) fn shared<T: Default>(place: &Mutex<Weak<T>>) -> Arc<T> {
    let mut known = lock(place);
    known.upgrade().unwrap_or_else(|| {
        let fresh = Arc::default();
        *known = Arc::downgrade(&fresh);
        fresh
    })
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

#[cfg(unix)]
mod handlers {
    use std::sync::{Once, RwLockWriteGuard};

    use super::*;

    thread_local! {
        static CLOSED_GATE: Cell<Option<RwLockWriteGuard<'static, ()>>> = const { Cell::new(None) };
    }

    extern "C" fn before() {
        _ = CLOSED_GATE.try_with(|gate| gate.set(GATE.write().ok()));
    }

    extern "C" fn in_parent() {
        _ = CLOSED_GATE.try_with(Cell::take);
    }

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
        in_parent();
    }

    #[inline]
    pub(super) fn install() {
        static ONCE: Once = Once::new();
        // SAFETY: the handlers take no arguments, do not unwind, and in the child touch only atomics and a futex.
        ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) });
    }
}
