//! The names and values that C passes beside a message.

use std::ffi::c_char;

use xsieve::Message;

use crate::arguments::array;
use crate::error::Result;

/// cbindgen cannot write this value, so `tests/header.rs` does.
const XSIEVE_NO_MESSAGE: usize = usize::MAX;

/// A value that subscriptions read as `$name`, such as a topic, a header or a column. Both parts are
/// UTF-8, and need no terminator.
#[repr(C)]
pub struct xsieve_property {
    pub name: *const c_char,
    pub name_length: usize,
    pub value: *const c_char,
    pub value_length: usize,
}

impl xsieve_property {
    /// # Safety
    /// As for [`array`], with both pointers.
    #[inline]
    unsafe fn parts(&self) -> Result<(&[u8], &[u8])> {
        // SAFETY: the caller's duty.
        unsafe {
            Ok((
                array(self.name.cast(), self.name_length, "name")?,
                array(self.value.cast(), self.value_length, "value")?,
            ))
        }
    }
}

/// A message's bytes, and its properties.
#[repr(C)]
pub struct xsieve_envelope {
    pub data: *const c_char,
    pub length: usize,
    pub properties: *const xsieve_property,
    pub property_count: usize,
}

/// An envelope whose pointers have all been checked.
pub(crate) struct Opened<'a> {
    pub(crate) message: Message<'a>,
    properties: &'a [xsieve_property],
}

// SAFETY: its pointers are only read through, and what they point to is unchanged for its lifetime.
unsafe impl Sync for Opened<'_> {}

impl xsieve_envelope {
    /// Errors call its data `data_name`.
    ///
    /// # Safety
    /// As for [`array`], with its own pointers and those of its properties.
    #[inline]
    pub(crate) unsafe fn open(&self, data_name: &str) -> Result<Opened<'_>> {
        let is_absent = self.data.is_null() && self.length == XSIEVE_NO_MESSAGE;
        // SAFETY: the caller's duty.
        unsafe {
            let message = if is_absent {
                Message::Absent
            } else {
                Message::Bytes(array(self.data.cast(), self.length, data_name)?)
            };
            let properties = array(self.properties, self.property_count, "properties")?;
            properties.iter().try_for_each(|property| property.parts().map(drop))?;
            Ok(Opened { message, properties })
        }
    }
}

impl Opened<'_> {
    #[inline]
    pub(crate) fn properties(&self) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
        // SAFETY: the duty of the caller of `open`, which also saw each of these succeed.
        self.properties.iter().map(|property| unsafe { property.parts() }.unwrap_or_default())
    }
}
