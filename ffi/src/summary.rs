//! Covers and summaries.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::sync::{Mutex, TryLockError};

use xsieve::{Dtd, Message, Namespaces, Summary, SummaryLine};

use crate::arguments::{ListOut, array, refuse, required, text};
use crate::batch::xsieve_message;
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_BAD_ARGUMENT, XSIEVE_BUSY, XSIEVE_INTERNAL_ERROR};
use crate::error::{Error, Result, free, handle_of, status_of};
use crate::subscriptions::{found, read_namespaces, read_xpath, xsieve_namespace};

/// A few lines that stand for many subscriptions. One thread uses it at a time; another gets XSIEVE_BUSY.
pub struct xsieve_summary(Mutex<State>);

/// A subscription that stands for some of a summary's, with the prefixes to give xsieve_add_with().
#[repr(C)]
pub struct xsieve_summary_line {
    /// Names the line among the removed ones of xsieve_summary_take_changes().
    pub key: u64,
    pub xpath: *const c_char,
    pub namespaces: *const xsieve_namespace,
    pub namespace_count: usize,
}

struct State {
    summary: Summary,
    namespaces: Namespaces,
    lent: Lent,
}

/// The last lists that were handed out, and what they point to.
#[derive(Default)]
struct Lent {
    lines: Vec<xsieve_summary_line>,
    removed: Vec<u64>,
    bindings: Vec<Vec<xsieve_namespace>>,
    strings: Vec<CString>,
}

impl Lent {
    fn of(lines: Vec<SummaryLine>) -> Self {
        let mut lent = Self::default();
        for SummaryLine { key, xpath, namespaces } in lines {
            let mut keep = |text: &str| {
                lent.strings.push(CString::new(text).expect("it is made of C strings"));
                lent.strings[lent.strings.len() - 1].as_ptr()
            };
            let bindings: Vec<_> = namespaces
                .iter()
                .map(|(prefix, uri)| xsieve_namespace { prefix: keep(prefix), uri: keep(uri) })
                .collect();
            let (xpath, namespaces, namespace_count) = (keep(&xpath), bindings.as_ptr(), bindings.len());
            lent.bindings.push(bindings);
            lent.lines.push(xsieve_summary_line { key, xpath, namespaces, namespace_count });
        }
        lent
    }
}

fn with_state(summary: Option<&xsieve_summary>, body: impl FnOnce(&mut State) -> Result) -> Result {
    match required(summary, "summary")?.0.try_lock() {
        Ok(mut state) => body(&mut state),
        Err(TryLockError::WouldBlock) => Err(Error::new(XSIEVE_BUSY, "the summary is in another call")),
        Err(TryLockError::Poisoned(_)) => Err(Error::new(XSIEVE_INTERNAL_ERROR, "a bug stopped an earlier call")),
    }
}

fn lend(
    summary: Option<&xsieve_summary>,
    lines: Option<&mut MaybeUninit<*const xsieve_summary_line>>,
    count: Option<&mut MaybeUninit<usize>>,
    make: impl FnOnce(&mut Summary) -> Result<Vec<SummaryLine>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("lines", lines, count)?;
        with_state(summary, |state| {
            state.lent = Lent::of(make(&mut state.summary)?);
            out.set(&*state.lent.lines);
            Ok(())
        })
    })
}

/// Writes whether every message that matches `specific` is proved to match `general`. False means only "not proved".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_covers(
    general: *const c_char,
    specific: *const c_char,
    namespaces: *const xsieve_namespace,
    namespace_count: usize,
    is_proved: Option<&mut MaybeUninit<bool>>,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe {
        let (is_proved, namespaces) =
            (required(is_proved, "is_proved")?.write(false), read_namespaces(namespaces, namespace_count)?);
        *is_proved = xsieve::covers(text(general, "general")?, text(specific, "specific")?, &namespaces)?;
        Ok(())
    })
}

/// An empty summary, with the options and the prefixes that `like` has now. Free it with xsieve_summary_free().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_summary_new(like: Option<&xsieve_engine>) -> Option<Box<xsieve_summary>> {
    handle_of(|| {
        let engine = &required(like, "like")?.0;
        let summary =
            Summary::with_options(engine.options().clone()).map_err(|error| Error::new(XSIEVE_BAD_ARGUMENT, error))?;
        Ok(xsieve_summary(Mutex::new(State { summary, namespaces: engine.namespaces(), lent: Lent::default() })))
    })
}

/// Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_summary_free(summary: Option<Box<xsieve_summary>>) {
    free(summary);
}

/// From now on, a subscription that is added is left out of the lines if no XML that is valid by this DTD can match it.
/// `root` names the root element, or is null for any. A malformed DTD gives XSIEVE_BAD_MESSAGE, with its place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_summary_set_dtd(
    summary: Option<&xsieve_summary>,
    dtd: *const c_char,
    length: usize,
    root: *const c_char,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| unsafe {
        let mut dtd = Dtd::parse(array(dtd.cast(), length, "dtd")?).map_err(|error| Error::of_message(&error))?;
        if !root.is_null() {
            dtd = dtd.with_root(text(root, "root")?).map_err(|error| Error::new(XSIEVE_BAD_ARGUMENT, error))?;
        }
        with_state(summary, |state| {
            state.summary.set_dtd(dtd);
            Ok(())
        })
    })
}

/// Adds a subscription. Fails with XSIEVE_BAD_SUBSCRIPTION or XSIEVE_ID_IN_USE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_summary_add(
    summary: Option<&xsieve_summary>,
    id: u32,
    xpath: *const c_char,
) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let xpath = unsafe { read_xpath(id, xpath) }?;
        with_state(summary, |state| Ok(state.summary.add(id, xpath, &state.namespaces)?))
    })
}

/// As xsieve_summary_add(), with a subscriber's own prefixes in place of the summary's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_summary_add_with(
    summary: Option<&xsieve_summary>,
    id: u32,
    xpath: *const c_char,
    namespaces: *const xsieve_namespace,
    namespace_count: usize,
) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let (xpath, namespaces) = unsafe { (read_xpath(id, xpath)?, read_namespaces(namespaces, namespace_count)?) };
        with_state(summary, |state| Ok(state.summary.add(id, xpath, &namespaces)?))
    })
}

/// Removes a subscription and brings back what only it covered, or gives XSIEVE_NOT_FOUND.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_summary_remove(summary: Option<&xsieve_summary>, id: u32) -> xsieve_status {
    status_of(|| with_state(summary, |state| found(id, state.summary.remove(id))))
}

/// The lines that together match just what the subscriptions do. Lines from this and the next three functions
/// belong to the summary, and are valid until one of the four is called again.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_summary_lines(
    summary: Option<&xsieve_summary>,
    lines: Option<&mut MaybeUninit<*const xsieve_summary_line>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    lend(summary, lines, count, |summary| Ok(summary.lines()))
}

/// The lines that have appeared since the last call, and the keys of those that have vanished.
/// Add before removing, and no match is lost in between.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_summary_take_changes(
    summary: Option<&xsieve_summary>,
    added: Option<&mut MaybeUninit<*const xsieve_summary_line>>,
    added_count: Option<&mut MaybeUninit<usize>>,
    removed: Option<&mut MaybeUninit<*const u64>>,
    removed_count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let outs = (ListOut::named("added", added, added_count), ListOut::named("removed", removed, removed_count));
        let (added, removed) = (outs.0?, outs.1?);
        with_state(summary, |state| {
            let changes = state.summary.take_changes();
            state.lent = Lent { removed: changes.removed, ..Lent::of(changes.added) };
            added.set(&*state.lent.lines);
            removed.set(&*state.lent.removed);
            Ok(())
        })
    })
}

/// As xsieve_summary_lines(), but merged lines merge in their turn, so there may be fewer. The keys count from 0.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_summary_compacted(
    summary: Option<&xsieve_summary>,
    lines: Option<&mut MaybeUninit<*const xsieve_summary_line>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    lend(summary, lines, count, |summary| Ok(summary.compacted()))
}

/// At most `max` lines that lose no match, and add few among messages like the samples, of which there may be none.
/// The keys count from 0. A malformed sample gives XSIEVE_BAD_MESSAGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_summary_reduced(
    summary: Option<&xsieve_summary>,
    max: usize,
    samples: *const xsieve_message,
    sample_count: usize,
    lines: Option<&mut MaybeUninit<*const xsieve_summary_line>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    lend(summary, lines, count, |summary| {
        let max = NonZeroUsize::new(max).ok_or_else(|| refuse("max", "must be at least 1"))?;
        // SAFETY: the caller's duty.
        let samples: Result<Vec<_>> = unsafe {
            let read = |sample: &xsieve_message| array(sample.data.cast(), sample.length, "data").map(Message::Bytes);
            array(samples, sample_count, "samples")?.iter().map(read).collect()
        };
        summary.reduced(max, &samples?).map_err(|refused| Error::of_message(&refused.error).with_text(refused))
    })
}
