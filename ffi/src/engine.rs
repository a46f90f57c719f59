//! An engine's life, and its size.

use std::ffi::c_char;

use xsieve::{Engine, Stats};

use crate::arguments::{required, write_struct};
use crate::error::xsieve_status::{self, XSIEVE_BAD_ARGUMENT};
use crate::error::{Error, free, handle_of, status_of};
use crate::options::{self, xsieve_options};

/// A set of subscriptions. Any number of threads may use it at once, and change it while others match.
pub struct xsieve_engine(pub(crate) Engine);

/// The size of an engine. Later versions add fields at the end.
#[repr(C)]
pub struct xsieve_stats {
    /// The subscriptions that it holds.
    pub subscriptions: usize,
    /// The distinct expressions in its index. Those of removed subscriptions count until the index is rebuilt.
    pub expressions: usize,
    /// Of those, the ones that the index can only narrow down, and the evaluator must answer.
    pub evaluated: usize,
    /// The bytes of the index and the subscriptions' text, without the matchers' caches.
    pub memory_bytes: usize,
}

/// The version of the library that is running, such as "1.2.3". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// An empty engine with the default options. Free it with xsieve_engine_free().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_engine_new() -> Option<Box<xsieve_engine>> {
    handle_of(|| Ok(xsieve_engine(Engine::new())))
}

/// An empty engine, or null if the options are refused. `size` is `sizeof(xsieve_options)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_engine_new_with(
    options: *const xsieve_options,
    size: usize,
) -> Option<Box<xsieve_engine>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let options = unsafe { options::read(options, size) }?;
        Engine::with_options(options).map(xsieve_engine).map_err(|error| Error::new(XSIEVE_BAD_ARGUMENT, error))
    })
}

/// Frees the handle, which no other call may be using. Null is allowed. The engine itself lives
/// until its last matcher is freed too.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_engine_free(engine: Option<Box<xsieve_engine>>) {
    free(engine);
}

/// Indexes what has been added, now. Otherwise the first match does it. After either, no match waits for a change.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_prepare(engine: Option<&xsieve_engine>) -> xsieve_status {
    status_of(|| required(engine, "engine").map(|engine| engine.0.prepare()))
}

/// Indexes what has been added, and fills in `stats`. `size` is `sizeof(xsieve_stats)`.
/// Fields that the running library lacks become zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_engine_stats(
    engine: Option<&xsieve_engine>,
    stats: *mut xsieve_stats,
    size: usize,
) -> xsieve_status {
    let make = || {
        let Stats { subscriptions, expressions, evaluated, memory_bytes, .. } = required(engine, "engine")?.0.stats();
        Ok(xsieve_stats { subscriptions, expressions, evaluated, memory_bytes })
    };
    // SAFETY: the caller's duty.
    status_of(|| unsafe { write_struct(stats, size, "stats", make) })
}
