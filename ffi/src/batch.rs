//! Matching many messages at once.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use xsieve::{Batch, Matches, MessageError};

use crate::arguments::{IdsOut, array, optional_text, refuse, required};
use crate::engine::xsieve_engine;
use crate::error::{Error, Result, check_decided, free, handle_of, status_of, xsieve_status};
use crate::properties::xsieve_envelope;

/// The answers for many messages. It never changes, so any number of threads may read it at once.
pub struct xsieve_batch(Batch);

/// A message's bytes.
#[repr(C)]
pub struct xsieve_message {
    pub data: *const c_char,
    pub length: usize,
}

fn row(batch: Option<&xsieve_batch>, index: usize) -> Result<std::result::Result<Matches<'_>, &MessageError>> {
    let batch = &required(batch, "batch")?.0;
    batch.get(index).ok_or_else(|| refuse("index", format_args!("is {index} in a batch of {}", batch.len())))
}

/// Matches each message, on at most `threads` threads, or with 0 on every core. The calling thread is one
/// of them, and all engines share the others. A malformed message fails only its own row.
/// The result needs neither the messages nor the engine. Free it with xsieve_batch_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_match_batch(
    engine: Option<&xsieve_engine>,
    messages: *const xsieve_message,
    count: usize,
    threads: usize,
) -> Option<Box<xsieve_batch>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let messages: Result<Vec<&[u8]>> = unsafe {
            array(messages, count, "messages")?.iter().map(|one| array(one.data.cast(), one.length, "data")).collect()
        };
        Ok(xsieve_batch(required(engine, "engine")?.0.match_batch(&messages?, Some(threads))))
    })
}

/// As xsieve_match_batch(), with each message's own properties, which follow the rules of xsieve_match_with().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_match_batch_with(
    engine: Option<&xsieve_engine>,
    messages: *const xsieve_envelope,
    count: usize,
    threads: usize,
) -> Option<Box<xsieve_batch>> {
    // SAFETY: the caller's duty.
    unsafe { xsieve_match_batch_in(engine, messages, std::ptr::null(), count, threads) }
}

/// As xsieve_match_batch_with(), with each message matched in its own of `count` scopes. Any of them may be null, and
/// so may the array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_match_batch_in(
    engine: Option<&xsieve_engine>,
    messages: *const xsieve_envelope,
    scopes: *const *const c_char,
    count: usize,
    threads: usize,
) -> Option<Box<xsieve_batch>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let opened: Vec<_> = unsafe {
            let (messages, scopes) =
                (array(messages, count, "messages")?, array(scopes, count, "scopes").unwrap_or_default());
            let scope = |at: usize| optional_text(scopes.get(at).copied().unwrap_or(std::ptr::null()), "scope");
            messages.iter().enumerate().map(|(at, one)| Ok((one.open("data")?, scope(at)?))).collect::<Result<_>>()?
        };
        let (engine, mut batch) = (&required(engine, "engine")?.0, Batch::new());
        engine.extend_batch_in(
            &mut batch,
            &opened,
            |one| one.1,
            |(one, _)| (one.message, one.properties()),
            Some(threads),
        );
        Ok(xsieve_batch(batch))
    })
}

/// Frees a batch, and with it the ids that were read from it. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_batch_free(batch: Option<Box<xsieve_batch>>) {
    free(batch);
}

/// The number of messages in a batch, or 0 for null.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_batch_size(batch: Option<&xsieve_batch>) -> usize {
    batch.map_or(0, |batch| batch.0.len())
}

/// The status, the ids and the last error that xsieve_match() would give for one message. The batch owns the ids.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_batch_matches(
    batch: Option<&xsieve_batch>,
    index: usize,
    ids: Option<&mut MaybeUninit<*const u32>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = IdsOut::new(ids, count)?;
        let matches = row(batch, index)?.map_err(Error::of_message)?;
        out.set(matches.ids());
        check_decided(matches.undecided())
    })
}

/// What xsieve_undecided() would give after one message. The batch owns the ids.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_batch_undecided(
    batch: Option<&xsieve_batch>,
    index: usize,
    ids: Option<&mut MaybeUninit<*const u32>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        IdsOut::new(ids, count)?.set(row(batch, index)?.map_or(&[][..], |matches| matches.undecided()));
        Ok(())
    })
}

/// All the answers as compressed sparse rows, which the batch owns: message `i` matches the ids from
/// `offsets[i]` up to `offsets[i + 1]`.
///
/// XSIEVE_BAD_MESSAGE says that some row is empty because its message was refused, and otherwise
/// XSIEVE_UNDECIDED that some row may lack ids. The rows are valid with both, and xsieve_batch_matches()
/// tells which they are.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_batch_rows(
    batch: Option<&xsieve_batch>,
    offsets: Option<&mut MaybeUninit<*const i64>>,
    ids: Option<&mut MaybeUninit<*const u32>>,
) -> xsieve_status {
    status_of(|| {
        let batch = &required(batch, "batch")?.0;
        required(offsets, "offsets")?.write(batch.offsets().as_ptr());
        required(ids, "ids")?.write(batch.ids().as_ptr());
        batch.errors().first().map_or(Ok(()), |(_, error)| Err(Error::of_message(error)))?;
        batch.undecided().first().map_or(Ok(()), |(_, undecided)| check_decided(undecided))
    })
}
