//! Keeps `fork` from copying a lock that another thread holds, which the child could never take.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};

/// Read-locked under every lock of the engine, and write-locked across `fork`.
static GATE: RwLock<()> = RwLock::new(());
static FORKS: AtomicU64 = AtomicU64::new(0);

/// Differs between a process and its child, where the parent's threads are gone.
pub(crate) fn count() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

pub(crate) struct Locked<'a, T> {
    guard: MutexGuard<'a, T>,
    _gate: RwLockReadGuard<'static, ()>,
}

/// Locks `mutex`, and holds off `fork` until it is released. A thread must not hold two at once.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    let gate = hold_off();
    Locked { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _gate: gate }
}

/// Fills `cell` if it is empty, which counts as holding a [`lock`].
#[inline]
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let _gate = hold_off();
        cell.get_or_init(make)
    })
}

#[inline]
fn hold_off() -> RwLockReadGuard<'static, ()> {
    #[cfg(unix)]
    handlers::install();
    GATE.read().unwrap_or_else(PoisonError::into_inner)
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
    use std::cell::Cell;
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
