//! Checks what C passes in, and writes what it gets back.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr::NonNull;

use crate::error::xsieve_status::XSIEVE_BAD_ARGUMENT;
use crate::error::{Error, Result};

#[cold]
pub(crate) fn refuse(name: &str, why: impl Display) -> Box<Error> {
    Error::new(XSIEVE_BAD_ARGUMENT, format_args!("`{name}` {why}"))
}

#[inline]
pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| refuse(name, "is null"))
}

/// # Safety
/// `pointer` is null, or its `T` lives for `'a`.
#[inline]
pub(crate) unsafe fn shared<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller's duty.
    required(unsafe { pointer.as_ref() }, name)
}

/// # Safety
/// `pointer` is null, or its zero-terminated string is unchanged for `'a`.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's duty.
    let text = required((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }), name)?;
    text.to_str().map_err(|error| refuse(name, format_args!("is not UTF-8 at byte offset {}", error.valid_up_to())))
}

/// As [`text`], where null stands for none.
///
/// # Safety
/// As for [`text`].
pub(crate) unsafe fn optional_text<'a>(pointer: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the caller's duty.
    (!pointer.is_null()).then(|| unsafe { text(pointer, name) }).transpose()
}

/// A string for C. A zero byte, which only another language can have given, is spelled out.
pub(crate) fn terminated(text: &str) -> CString {
    CString::new(text).or_else(|_| CString::new(text.replace('\0', "\\0"))).unwrap_or_default()
}

/// Fills a struct as an older or a newer header laid it out. Fields that this library lacks become zero.
///
/// # Safety
/// `out` is null, or has room for `size` bytes. `T` has no padding.
pub(crate) unsafe fn write_struct<T>(out: *mut T, size: usize, name: &str, make: impl FnOnce() -> Result<T>) -> Result {
    let out = required(NonNull::new(out), name)?.as_ptr().cast::<u8>();
    check_struct_size(size)?;
    let value = make()?;
    // SAFETY: the caller's struct has `size` bytes, and no more is read than ours has.
    unsafe {
        out.write_bytes(0, size);
        out.copy_from_nonoverlapping((&raw const value).cast(), size.min(size_of::<T>()));
    }
    Ok(())
}

/// Checks the `sizeof` that a caller gave for a struct made of whole words.
pub(crate) fn check_struct_size(size: usize) -> Result {
    let is_plausible = (1..=4096).contains(&size) && size.is_multiple_of(size_of::<usize>());
    is_plausible.then_some(()).ok_or_else(|| refuse("size", format_args!("is {size}; pass the sizeof of the struct")))
}

/// On Unix a path may be any bytes.
///
/// # Safety
/// As for [`text`].
pub(crate) unsafe fn path<'a>(pointer: *const c_char) -> Result<&'a Path> {
    #[cfg(unix)]
    let path: &std::ffi::OsStr = {
        // SAFETY: the caller's duty.
        let path = required((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }), "path")?;
        std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes())
    };
    #[cfg(not(unix))]
    // SAFETY: the caller's duty.
    let path = unsafe { text(pointer, "path") }?;
    if path.is_empty() { Err(refuse("path", "is empty")) } else { Ok(Path::new(path)) }
}

/// An empty array may be null.
///
/// # Safety
/// `pointer` is null, or its `count` items are unchanged for `'a`.
#[inline]
pub(crate) unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if pointer.is_null() {
        return required((count == 0).then_some(&[]), name);
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(refuse(name, "is longer than memory; is its length negative?"));
    }
    // SAFETY: the caller's duty, and the checks above.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// Where a list goes.
pub(crate) struct ListOut<'a, T> {
    items: &'a mut *const T,
    count: &'a mut usize,
}

pub(crate) type IdsOut<'a> = ListOut<'a, u32>;

impl<'a> IdsOut<'a> {
    #[inline]
    pub(crate) fn new(
        ids: Option<&'a mut MaybeUninit<*const u32>>,
        count: Option<&'a mut MaybeUninit<usize>>,
    ) -> Result<Self> {
        Self::named("ids", ids, count)
    }
}

impl<'a, T> ListOut<'a, T> {
    /// Writes the empty list, so that a caller who overlooks a failure reads no stale items.
    #[inline]
    pub(crate) fn named(
        name: &str,
        items: Option<&'a mut MaybeUninit<*const T>>,
        count: Option<&'a mut MaybeUninit<usize>>,
    ) -> Result<Self> {
        let (items, count) = (items.map(|items| items.write([].as_ptr())), count.map(|count| count.write(0)));
        Ok(Self { items: required(items, name)?, count: required(count, "count")? })
    }

    #[inline]
    pub(crate) fn set(self, items: *const [T]) {
        (*self.items, *self.count) = (items.cast(), items.len());
    }
}
