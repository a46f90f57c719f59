//! Saving an engine, and loading it.

use std::ffi::c_char;
use std::fmt::Display;
use std::io::{self, ErrorKind};

use xsieve::Engine;

use crate::arguments::{self, required};
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_BAD_FILE, XSIEVE_IO_ERROR, XSIEVE_NOT_FOUND};
use crate::error::{Error, handle_of, status_of};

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

/// Without a cause from the system, the file was read and refused.
pub(crate) fn file_error(cause: Option<&io::Error>, text: impl Display) -> Box<Error> {
    let status = match cause.map(io::Error::kind) {
        Some(ErrorKind::NotFound) => XSIEVE_NOT_FOUND,
        Some(_) => XSIEVE_IO_ERROR,
        None => XSIEVE_BAD_FILE,
    };
    Error::new(status, text)
}
