//! Memory that a call hands over.

use std::any::Any;

use crate::error::free;

/// Owns the array that a call has given, with its strings. Any number of threads may read them until it is freed.
pub struct xsieve_buffer(#[expect(dead_code, reason = "only C reads it")] Box<dyn Any>);

impl xsieve_buffer {
    /// What was handed out must point into the heap, where moving `owner` leaves it.
    pub(crate) fn new(owner: impl Any) -> Self {
        Self(Box::new(owner))
    }
}

/// Frees a buffer. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_buffer_free(buffer: Option<Box<xsieve_buffer>>) {
    free(buffer);
}
