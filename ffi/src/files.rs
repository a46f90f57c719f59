//! Subscriptions files, and their labels.

use std::collections::HashMap;
use std::ffi::{CString, c_char};

use xsieve::files::{Labels, load_subscriptions};

use crate::arguments::{self, shared, terminated};
use crate::engine::xsieve_engine;
use crate::error::{free, handle_of};
use crate::file_errors::read_file;

/// The labels of a subscriptions file. They never change, so any number of threads may read them at once.
pub struct xsieve_labels {
    by_id: HashMap<u32, CString>,
    /// The id that line 0 would have.
    base: u32,
}

impl xsieve_labels {
    pub(crate) fn new(labels: Labels) -> Self {
        Self { by_id: labels.iter().map(|(id, label)| (id, terminated(label))).collect(), base: labels.id_of_line(0) }
    }
}

/// Adds all subscriptions of a file in one step, or none. Each has its label as its name, and its line's number
/// as its id, unless one of those is in use: see xsieve_id_of_line(). Free the result with xsieve_labels_free().
///
/// If it is null, xsieve_last_error_status() is XSIEVE_NOT_FOUND when there is no such file, XSIEVE_IO_ERROR when it
/// cannot be read, and XSIEVE_BAD_FILE when it has bad lines. xsieve_last_error() then has a line for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_add_file(
    engine: *mut xsieve_engine,
    path: *const c_char,
) -> Option<Box<xsieve_labels>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let (engine, path) = unsafe { (shared(engine, "engine")?, arguments::path(path)?) };
        read_file(path, |file| load_subscriptions(&engine.0, file)).map(xsieve_labels::new)
    })
}

/// A subscription's label, which `labels` owns, or null if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_label(labels: Option<&xsieve_labels>, id: u32) -> *const c_char {
    labels.and_then(|labels| labels.by_id.get(&id)).map_or(std::ptr::null(), |label| label.as_ptr())
}

/// The id of the subscription on a line. If any of a file's line numbers was in use as an id, the engine has picked a
/// number to add to them all. For null it is the line's number.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_id_of_line(labels: Option<&xsieve_labels>, line: u32) -> u32 {
    labels.map_or(0, |labels| labels.base).wrapping_add(line)
}

/// Frees labels. The subscriptions stay. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_labels_free(labels: Option<Box<xsieve_labels>>) {
    free(labels);
}
