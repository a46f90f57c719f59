//! Saving an engine, and loading it.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use xsieve::{Engine, LoadError, LoadOptions};

use crate::arguments::{self, ListOut, array, required};
use crate::buffer::xsieve_buffer;
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_IO_ERROR};
use crate::error::{Error, Result, handle_of, status_of};
use crate::file_errors::file_error;

/// Writes the options, prefixes and subscriptions to a file, as they are at one moment. Other threads may go on
/// matching. The file is replaced in one step: a reader, or a crash, finds the old one or the new one whole.
/// Fails with XSIEVE_IO_ERROR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_engine_save(engine: Option<&xsieve_engine>, path: *const c_char) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let (engine, path) = (required(engine, "engine")?, unsafe { arguments::path(path) }?);
        engine.0.save(path).map_err(|error| Error::new(XSIEVE_IO_ERROR, format_args!("{}: {error}", path.display())))
    })
}

/// A new engine from a file that was saved in any language, indexed on all cores. Free it with xsieve_engine_free().
///
/// If it is null, xsieve_last_error_status() is XSIEVE_NOT_FOUND when there is no such file, XSIEVE_IO_ERROR when it
/// cannot be read, and XSIEVE_BAD_FILE when its content is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_engine_load(path: *const c_char) -> Option<Box<xsieve_engine>> {
    // SAFETY: the caller's duty.
    unsafe { xsieve_engine_load_with(path, 0, 0) }
}

/// As xsieve_engine_load(), with the two options that belong to this machine. With zero, one stays as it was saved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_engine_load_with(
    path: *const c_char,
    shards: usize,
    cache_bytes: usize,
) -> Option<Box<xsieve_engine>> {
    // SAFETY: the caller's duty.
    handle_of(|| loaded(Engine::load_with(unsafe { arguments::path(path) }?, for_machine(shards, cache_bytes))))
}

/// Gives the `*count` bytes that xsieve_engine_save() would write. Free the result with xsieve_buffer_free().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_engine_to_bytes(
    engine: Option<&xsieve_engine>,
    bytes: Option<&mut MaybeUninit<*const u8>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> Option<Box<xsieve_buffer>> {
    handle_of(|| {
        let (out, saved) = (ListOut::named("bytes", bytes, count)?, required(engine, "engine")?.0.to_bytes());
        out.set(&saved[..]);
        Ok(xsieve_buffer::new(saved))
    })
}

/// As xsieve_engine_load_with(), from memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_engine_from_bytes(
    bytes: *const u8,
    count: usize,
    shards: usize,
    cache_bytes: usize,
) -> Option<Box<xsieve_engine>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let bytes = unsafe { array(bytes, count, "bytes") }?;
        loaded(Engine::from_bytes_with(bytes, for_machine(shards, cache_bytes)))
    })
}

fn for_machine(shards: usize, cache_bytes: usize) -> LoadOptions {
    let mut options = LoadOptions::default();
    (options.shards, options.cache_bytes) = ((shards > 0).then_some(shards), (cache_bytes > 0).then_some(cache_bytes));
    options
}

fn loaded(engine: std::result::Result<Engine, LoadError>) -> Result<xsieve_engine> {
    engine.map(xsieve_engine).map_err(|error| file_error(error.io_error(), &error))
}
