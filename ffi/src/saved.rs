//! Saving an engine, and loading it.

use std::ffi::c_char;

use xsieve::Engine;

use crate::arguments::{self, required};
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_IO_ERROR};
use crate::error::{Error, handle_of, status_of};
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
    handle_of(|| {
        // SAFETY: the caller's duty.
        Engine::load(unsafe { arguments::path(path) }?)
            .map(xsieve_engine)
            .map_err(|error| file_error(error.io_error(), &error))
    })
}
