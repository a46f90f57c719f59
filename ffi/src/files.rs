//! Subscriptions files, and their labels.

use std::collections::HashMap;
use std::ffi::{CString, c_char};

use xsieve::files::load_subscriptions;

use crate::arguments::{self, shared};
use crate::engine::xsieve_engine;
use crate::error::{free, handle_of};
use crate::file_errors::read_file;

/// The labels of a subscriptions file. They never change, so any number of threads may read them at once.
pub struct xsieve_labels(HashMap<u32, CString>);

/// Adds all subscriptions of a file in one step, or none. Each has its line's number as its id.
/// Free the result with xsieve_labels_free().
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
        let labels = read_file(path, |file| load_subscriptions(&engine.0, file))?;
        let terminated = |(id, label)| (id, CString::new(label).expect("a line with a zero byte is refused"));
        Ok(xsieve_labels(labels.iter().map(terminated).collect()))
    })
}

/// A subscription's label, which `labels` owns, or null if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_label(labels: Option<&xsieve_labels>, id: u32) -> *const c_char {
    labels.and_then(|labels| labels.0.get(&id)).map_or(std::ptr::null(), |label| label.as_ptr())
}

/// Frees labels. The subscriptions stay. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_labels_free(labels: Option<Box<xsieve_labels>>) {
    free(labels);
}
