//! Matching one message at a time.

use std::cell::UnsafeCell;
use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use xsieve::{Engine, Matcher, Matches, MessageError};

use crate::arguments::{IdsOut, array, required, shared};
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_BUSY};
use crate::error::{Error, Result, check_decided, free, handle_of, status_of};
use crate::properties::{xsieve_envelope, xsieve_property};
use crate::results::Laid;
use crate::{entries, locations};

/// One thread's working memory and caches. Make one a thread, and keep it. It may move between
/// threads, but a call that overlaps another gives XSIEVE_BUSY.
pub struct xsieve_matcher {
    /// Not a `Mutex`, whose unlocking is a second atomic exchange for each message.
    is_busy: AtomicBool,
    state: UnsafeCell<State>,
    engine: Engine,
}

pub(crate) struct State {
    pub(crate) matcher: Matcher,
    /// Of the last match. It points into `matcher`, and only C reads through it.
    pub(crate) undecided: *const [u32],
    pub(crate) results: Laid,
    pub(crate) locations: locations::Laid,
    /// What xsieve_names() and xsieve_matcher_entry() last gave.
    pub(crate) names: (Vec<*const c_char>, entries::Laid),
    pub(crate) entry: entries::Laid,
}

impl State {
    fn new(engine: &Engine) -> Self {
        let (results, locations, names, entry) = Default::default();
        Self { matcher: engine.matcher(), undecided: &[], results, locations, names, entry }
    }
}

struct Release<'a>(&'a AtomicBool);

impl Drop for Release<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}

impl xsieve_matcher {
    /// Lends the state to one call at a time. A panic may leave its caches half-written, so it gets new ones.
    #[inline(always)]
    pub(crate) fn lend(&self, work: impl FnOnce(&mut State) -> Result) -> Result {
        if self.is_busy.swap(true, Ordering::Acquire) {
            return Err(Error::new(XSIEVE_BUSY, "the matcher is in another call; give each thread its own"));
        }
        let _release = Release(&self.is_busy);
        // SAFETY: this call set `is_busy`, so no other has the state until `_release` is dropped.
        let state = unsafe { &mut *self.state.get() };
        catch_unwind(AssertUnwindSafe(|| work(state))).unwrap_or_else(|payload| {
            let spoilt = std::mem::replace(state, State::new(&self.engine));
            state.matcher.set_scope(spoilt.matcher.scope());
            state.matcher.set_timeout(spoilt.matcher.timeout());
            Err(Error::of_panic(payload))
        })
    }

    #[inline(always)]
    fn answer(
        &self,
        out: IdsOut,
        run: impl FnOnce(&mut Matcher) -> std::result::Result<Matches<'_>, MessageError>,
    ) -> Result {
        self.lend(|state| {
            state.undecided = &[];
            let matches = run(&mut state.matcher).map_err(|error| Error::of_message(&error))?;
            out.set(matches.ids());
            state.undecided = matches.undecided();
            check_decided(matches.undecided())
        })
    }
}

/// A matcher, which keeps its engine alive, or null if `engine` is. Free it with xsieve_matcher_free().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_matcher_new(engine: Option<&xsieve_engine>) -> Option<Box<xsieve_matcher>> {
    handle_of(|| {
        let engine = required(engine, "engine")?.0.clone();
        Ok(xsieve_matcher { is_busy: AtomicBool::new(false), state: UnsafeCell::new(State::new(&engine)), engine })
    })
}

/// Frees a matcher, which no other call may be using. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_matcher_free(matcher: Option<Box<xsieve_matcher>>) {
    free(matcher);
}

/// Matches one XML or JSON message, which needs no padding or terminator, and is never written to.
///
/// With XSIEVE_OK and XSIEVE_UNDECIDED, `*ids` has the `*count` ids that match, each once, in no set
/// order. The matcher owns them, and they are valid until its next match or until it is freed.
/// With any other status `*count` is 0. After XSIEVE_BAD_MESSAGE the next message is unaffected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_match(
    matcher: *mut xsieve_matcher,
    message: *const c_char,
    length: usize,
    ids: Option<&mut MaybeUninit<*const u32>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = IdsOut::new(ids, count)?;
        // SAFETY: the caller's duty.
        let (matcher, message) = unsafe { (shared(matcher, "matcher")?, array(message.cast(), length, "message")?) };
        matcher.answer(out, |matcher| matcher.matches(message))
    })
}

/// As xsieve_match(), with properties beside the message. A name may repeat.
///
/// Each property counts toward `max_message_bytes`, with its name, its value and 8 bytes more. One that is
/// not UTF-8 gives XSIEVE_BAD_MESSAGE. For properties alone, pass a null message and XSIEVE_NO_MESSAGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_match_with(
    matcher: *mut xsieve_matcher,
    message: *const c_char,
    length: usize,
    properties: *const xsieve_property,
    property_count: usize,
    ids: Option<&mut MaybeUninit<*const u32>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = IdsOut::new(ids, count)?;
        let envelope = xsieve_envelope { data: message, length, properties, property_count };
        // SAFETY: the caller's duty.
        let (matcher, opened) = unsafe { (shared(matcher, "matcher")?, envelope.open("message")?) };
        matcher.answer(out, |matcher| matcher.matches_with(opened.message, opened.properties()))
    })
}

/// The subscriptions that ran out of their work budget or of time in the matcher's last match. They may or may not
/// match. The list is valid as long as that match's ids, and empty unless it gave XSIEVE_UNDECIDED.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_undecided(
    matcher: Option<&xsieve_matcher>,
    ids: Option<&mut MaybeUninit<*const u32>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = IdsOut::new(ids, count)?;
        required(matcher, "matcher")?.lend(|state| {
            out.set(state.undecided);
            Ok(())
        })
    })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::error::xsieve_status::{XSIEVE_INTERNAL_ERROR, XSIEVE_OK};
    use crate::error::{xsieve_last_error, xsieve_last_error_status};

    fn matcher() -> Box<xsieve_matcher> {
        let engine = xsieve_engine(Engine::new());
        engine.0.add(7, "/a").unwrap();
        xsieve_matcher_new(Some(&engine)).unwrap()
    }

    fn status_and_count(matcher: &xsieve_matcher) -> (xsieve_status, usize) {
        let (mut ids, mut count) = (MaybeUninit::uninit(), MaybeUninit::new(usize::MAX));
        let matcher = std::ptr::from_ref(matcher).cast_mut();
        // SAFETY: the matcher is only read through, the message has four bytes, and `count` has a value.
        unsafe { (xsieve_match(matcher, c"<a/>".as_ptr(), 4, Some(&mut ids), Some(&mut count)), count.assume_init()) }
    }

    #[test]
    fn a_panic_is_a_status_and_the_matcher_is_replaced() {
        let matcher = matcher();
        let spoil = |state: &mut State| {
            state.matcher = Engine::new().matcher();
            panic!("zero\0byte")
        };
        assert_eq!(status_of(|| matcher.lend(spoil)), XSIEVE_INTERNAL_ERROR);
        // SAFETY: the last error is a string, valid until the next failure.
        assert_eq!(unsafe { CStr::from_ptr(xsieve_last_error()) }, c"a bug in xsieve: zero\\0byte");
        assert_eq!(status_and_count(&matcher), (XSIEVE_OK, 1));
    }

    #[test]
    fn a_panic_in_a_constructor_gives_null() {
        assert!(handle_of::<u8>(|| panic!("{}", 1)).is_none());
        assert_eq!(xsieve_last_error_status(), XSIEVE_INTERNAL_ERROR);
    }

    #[test]
    fn a_call_within_a_call_is_refused() {
        let matcher = matcher();
        let within = |_: &mut State| {
            assert_eq!([status_and_count(&matcher), status_and_count(&matcher)], [(XSIEVE_BUSY, 0); 2]);
            Ok(())
        };
        assert_eq!(status_of(|| matcher.lend(within)), XSIEVE_OK);
        assert_eq!(status_and_count(&matcher), (XSIEVE_OK, 1));
    }
}
