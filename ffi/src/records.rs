//! Messages cut out of a document: its records, or its start up to one element.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, TryLockError};

use xsieve::{Origin, Records, Until};

use crate::arguments::{IdsOut, ListOut, array, required, shared, text};
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_BUSY, XSIEVE_INTERNAL_ERROR, XSIEVE_NOT_FOUND};
use crate::error::{Error, Result, check_decided, free, handle_of, status_of};
use crate::locations::xsieve_origin;
use crate::matcher::xsieve_matcher;
use crate::properties::{xsieve_envelope, xsieve_property};

/// One document that is read as records. A call that overlaps another gives XSIEVE_BUSY.
pub struct xsieve_records(Mutex<Cutter<Records>>);

/// One thread's working memory for cutting messages short. A call that overlaps another gives XSIEVE_BUSY.
pub struct xsieve_until(Mutex<Cutter<Until>>);

struct Cutter<T> {
    inner: T,
    /// Of the last record. It points into `inner`, and only C reads through it.
    message: *const [c_char],
    hint: CString,
}

fn cutter<T>(inner: T) -> Mutex<Cutter<T>> {
    Mutex::new(Cutter { inner, message: &[], hint: CString::default() })
}

#[inline]
pub(crate) fn lock<T>(cutter: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    cutter.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Error::new(XSIEVE_BUSY, "the handle is in another call; give each thread its own"),
        TryLockError::Poisoned(_) => Error::new(XSIEVE_INTERNAL_ERROR, "a bug in xsieve has spoilt the handle"),
    })
}

fn hint_of<T>(cutter: Option<&Mutex<Cutter<T>>>, hint: impl FnOnce(&T) -> Option<String>) -> *const c_char {
    let mut pointer = std::ptr::null();
    status_of(|| {
        let mut cutter = lock(required(cutter, "handle")?)?;
        if let Some(text) = hint(&cutter.inner) {
            cutter.hint = CString::new(text).unwrap_or_default();
            pointer = cutter.hint.as_ptr();
        }
        Ok(())
    });
    pointer
}

pub(crate) fn for_c(bytes: &[u8]) -> *const [c_char] {
    std::ptr::slice_from_raw_parts(bytes.as_ptr().cast(), bytes.len())
}

/// Starts an XML or JSON document of any length, whose records are the outermost elements at `path`.
///
/// The path is names and wildcards joined by `/` and `//`, with the engine's prefixes. Any other gives null and
/// XSIEVE_BAD_SUBSCRIPTION. A record is seen inside its ancestors, with their earlier children, but for those
/// that hold records or are named like one that does. Subscriptions may read `max_context_bytes` of that
/// context, or 1 MiB for 0. It keeps the engine alive. Free it with xsieve_records_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_records_new(
    engine: Option<&xsieve_engine>,
    path: *const c_char,
    max_context_bytes: usize,
) -> Option<Box<xsieve_records>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let records = required(engine, "engine")?.0.records(unsafe { text(path, "path") }?)?;
        let limit = if max_context_bytes == 0 { Records::DEFAULT_MAX_CONTEXT_BYTES } else { max_context_bytes };
        Ok(xsieve_records(cutter(records.with_max_context_bytes(limit))))
    })
}

/// Frees a document's records, which no other call may be using. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_records_free(records: Option<Box<xsieve_records>>) {
    free(records);
}

/// Takes a copy of the next bytes of the document, which may be split anywhere. After its end or a fault
/// they are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_records_feed(
    records: *mut xsieve_records,
    chunk: *const c_char,
    length: usize,
) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let (records, chunk) = unsafe { (shared(records, "records")?, array(chunk.cast(), length, "chunk")?) };
        lock(&records.0).map(|mut records| records.inner.feed(chunk))
    })
}

/// Says that no more bytes will come. Call xsieve_records_next() once more: a cut-off document is a fault.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_records_finish(records: *mut xsieve_records) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| lock(&unsafe { shared(records, "records") }?.0).map(|mut records| records.inner.finish()))
}

/// Matches the next record, and answers as xsieve_match() does.
///
/// XSIEVE_NOT_FOUND says that no record has closed yet, or that the document has ended. XSIEVE_BAD_MESSAGE
/// comes at its first fault, with the line and column in the document, and from every call after that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_records_next(
    records: *mut xsieve_records,
    matcher: *mut xsieve_matcher,
    ids: Option<&mut MaybeUninit<*const u32>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    unsafe { xsieve_records_next_with(records, matcher, std::ptr::null(), 0, ids, count) }
}

/// As xsieve_records_next(), with properties as for xsieve_match_with().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_records_next_with(
    records: *mut xsieve_records,
    matcher: *mut xsieve_matcher,
    properties: *const xsieve_property,
    property_count: usize,
    ids: Option<&mut MaybeUninit<*const u32>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = IdsOut::new(ids, count)?;
        let envelope = xsieve_envelope { data: std::ptr::null(), length: 0, properties, property_count };
        // SAFETY: the caller's duty.
        let (records, matcher, opened) =
            unsafe { (shared(records, "records")?, shared(matcher, "matcher")?, envelope.open("message")?) };
        let Cutter { inner, message, .. } = &mut *lock(&records.0)?;
        matcher.lend(|state| {
            (state.undecided, *message) = (&[], &[]);
            let next = inner.next_record(&mut state.matcher, opened.properties());
            let next = next.map_err(|error| Error::of_message(&error))?;
            let (bytes, matches) = next.ok_or_else(|| Error::new(XSIEVE_NOT_FOUND, "no more records have closed"))?;
            out.set(matches.ids());
            (state.undecided, *message) = (matches.undecided(), for_c(bytes));
            check_decided(matches.undecided())
        })
    })
}

/// The record that the last xsieve_records_next() matched, in its context, as a message of its own: for
/// xsieve_results(), or to pass on. It is valid until the next such call, and empty if that matched none.
/// Of a context over 8 KiB it has only what the matcher's subscriptions can read.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_records_message(
    records: Option<&xsieve_records>,
    message: Option<&mut MaybeUninit<*const c_char>>,
    length: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("message", message, length)?;
        lock(&required(records, "records")?.0).map(|records| out.set(records.message))
    })
}

/// Writes where the record that xsieve_records_next() has just matched stands in its document, for xsieve_locate().
/// The status is XSIEVE_NOT_FOUND if that matched none, or more bytes have been fed since.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_records_origin(
    records: *mut xsieve_records,
    origin: Option<&mut MaybeUninit<xsieve_origin>>,
) -> xsieve_status {
    status_of(|| {
        let out = required(origin, "origin")?.write(Origin::default().into());
        // SAFETY: the caller's duty.
        let origin = lock(&unsafe { shared(records, "records") }?.0)?.inner.origin();
        *out = origin.ok_or_else(|| Error::new(XSIEVE_NOT_FOUND, "no record has just been matched"))?.into();
        Ok(())
    })
}

/// How many records have been matched, which is the number of the last one.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_records_count(records: Option<&xsieve_records>) -> u64 {
    let mut count = 0;
    status_of(|| lock(&required(records, "records")?.0).map(|records| count = records.inner.count()));
    count
}

/// Null, unless a well-formed document has ended without a record. It then says what the document has
/// where the path fails, and is valid until this is called again.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_records_hint(records: Option<&xsieve_records>) -> *const c_char {
    hint_of(records.map(|records| &records.0), Records::hint)
}

/// Cuts messages short after the first element at `path`, which is as for xsieve_records_new().
/// Free it with xsieve_until_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_until_new(
    engine: Option<&xsieve_engine>,
    path: *const c_char,
) -> Option<Box<xsieve_until>> {
    // SAFETY: the caller's duty.
    handle_of(|| Ok(xsieve_until(cutter(required(engine, "engine")?.0.until(unsafe { text(path, "path") }?)?))))
}

/// Frees a cutter, which no other call may be using. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_until_free(until: Option<Box<xsieve_until>>) {
    free(until);
}

/// Gives the message as if it ended with the element, for any of the calls that match. The rest is not read.
///
/// `*start` is valid until the next cut, and must not be given to that. A message with no such element is
/// given whole: see xsieve_until_hint(). XSIEVE_INCOMPLETE says that the bytes stop before the element or the
/// document ends: call again once more have come, with all of them. XSIEVE_BAD_MESSAGE says that a fault or a
/// limit comes first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_until_cut(
    until: *mut xsieve_until,
    message: *const c_char,
    length: usize,
    start: Option<&mut MaybeUninit<*const c_char>>,
    start_length: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("start", start, start_length)?;
        // SAFETY: the caller's duty.
        let (until, message) = unsafe { (shared(until, "until")?, array(message.cast::<u8>(), length, "message")?) };
        let mut until = lock(&until.0)?;
        out.set(for_c(until.inner.cut(message).map_err(|error| Error::of_message(&error))?));
        Ok(())
    })
}

/// Null, unless the last message had no element at the path. It then says what the message has where the
/// path fails, and is valid until this is called again.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_until_hint(until: Option<&xsieve_until>) -> *const c_char {
    hint_of(until.map(|until| &until.0), Until::hint)
}
