//! Statuses, the last error of each thread, and the barrier that stops a panic.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use xsieve::{MessageError, SubscriptionError, SubscriptionErrorKind};

use crate::arguments::terminated;
use xsieve_status::*;

/// How a call ended. With any but XSIEVE_OK, xsieve_last_error() says more.
/// The numbers are fixed. Later versions may add failures.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum xsieve_status {
    /// Success.
    #[default]
    XSIEVE_OK = 0,
    /// The ids are valid, but other subscriptions ran out of their work budget or of time: see xsieve_undecided().
    XSIEVE_UNDECIDED = 1,
    /// The message is malformed, or past a limit: see xsieve_last_error_is_past_limit().
    XSIEVE_BAD_MESSAGE = 2,
    /// The expression or the namespace binding is refused.
    XSIEVE_BAD_SUBSCRIPTION = 3,
    /// Another subscription has the id.
    XSIEVE_ID_IN_USE = 4,
    /// No subscription has the id, there is no file to load, or no more records have closed.
    XSIEVE_NOT_FOUND = 5,
    /// A null pointer, a string that is not UTF-8, or a number out of range.
    XSIEVE_BAD_ARGUMENT = 6,
    /// The matcher is in another call, which goes on unharmed.
    XSIEVE_BUSY = 7,
    /// A bug in xsieve stopped the call. A matcher is usable again afterwards.
    XSIEVE_INTERNAL_ERROR = 8,
    /// The file cannot be read or written.
    XSIEVE_IO_ERROR = 9,
    /// The file is cut, damaged, in a later version's format, or not a saved engine; or a text file has bad lines.
    XSIEVE_BAD_FILE = 10,
    /// xsieve_until_cut() needs more bytes of the message. If there are none, the message is malformed.
    XSIEVE_INCOMPLETE = 11,
}

#[derive(Default)]
pub(crate) struct Error {
    status: xsieve_status,
    text: CString,
    line: usize,
    column: usize,
    id: Option<u32>,
    is_past_limit: bool,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Box<Error>>;

thread_local! {
    static LAST: RefCell<Error> = RefCell::default();
}

impl Error {
    #[cold]
    pub(crate) fn new(status: xsieve_status, text: impl Display) -> Box<Self> {
        Box::new(Self { status, text: terminated(&text.to_string()), ..Self::default() })
    }

    #[cold]
    pub(crate) fn of_message(error: &MessageError) -> Box<Self> {
        let mut new = Self::new(if error.is_incomplete() { XSIEVE_INCOMPLETE } else { XSIEVE_BAD_MESSAGE }, error);
        (new.line, new.column, new.is_past_limit) = (error.line(), error.column(), error.is_past_limit());
        new
    }

    #[cold]
    pub(crate) fn of_panic(payload: Box<dyn Any + Send>) -> Box<Self> {
        let cause = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::new(XSIEVE_INTERNAL_ERROR, format_args!("a bug in xsieve: {}", cause.unwrap_or("no cause is known")))
    }

    pub(crate) fn with_text(mut self: Box<Self>, text: impl Display) -> Box<Self> {
        self.text = Self::new(self.status, text).text;
        self
    }

    pub(crate) fn with_id(mut self: Box<Self>, id: u32) -> Box<Self> {
        self.id = Some(id);
        self
    }

    /// Makes it the thread's last error, unless the thread is exiting and has none any more.
    #[cold]
    #[inline(never)]
    fn record(self: Box<Self>) -> xsieve_status {
        let status = self.status;
        _ = LAST.try_with(|last| last.replace(*self));
        status
    }
}

impl From<SubscriptionError> for Box<Error> {
    fn from(error: SubscriptionError) -> Self {
        let is_in_use = error.kind() == SubscriptionErrorKind::IdInUse;
        let mut new = Error::new(if is_in_use { XSIEVE_ID_IN_USE } else { XSIEVE_BAD_SUBSCRIPTION }, &error);
        (new.line, new.column, new.id) = (error.line().unwrap_or(0) as usize, error.column().unwrap_or(0), error.id());
        new
    }
}

#[inline]
pub(crate) fn check_decided(undecided: &[u32]) -> Result {
    match undecided.len() {
        0 => Ok(()),
        count => {
            Err(Error::new(XSIEVE_UNDECIDED, format_args!("{count} subscription(s) ran out of their work budget")))
        }
    }
}

/// Runs the body of a C function.
#[inline(always)]
pub(crate) fn status_of(body: impl FnOnce() -> Result) -> xsieve_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => XSIEVE_OK,
        Ok(Err(error)) => error.record(),
        Err(payload) => Error::of_panic(payload).record(),
    }
}

/// Runs the body of a C constructor, which returns null if it fails.
pub(crate) fn handle_of<T>(body: impl FnOnce() -> Result<T>) -> Option<Box<T>> {
    let mut handle = None;
    status_of(|| body().map(|value| handle = Some(Box::new(value))));
    handle
}

/// Runs the body of a C destructor.
pub(crate) fn free<T>(handle: Option<Box<T>>) {
    status_of(|| {
        drop(handle);
        Ok(())
    });
}

fn last<T>(read: impl FnOnce(&Error) -> T) -> Option<T> {
    LAST.try_with(|last| read(&last.borrow())).ok()
}

/// Why this thread's last unsuccessful call failed, in UTF-8, with the place if there is one.
/// It is never null, and is empty before any failure. The library owns it. It is valid until this
/// thread's next failure; calls that succeed leave it alone.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_last_error() -> *const c_char {
    last(|error| error.text.as_ptr()).unwrap_or(c"".as_ptr())
}

/// The status of the last error, for the constructors, which return none.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_last_error_status() -> xsieve_status {
    last(|error| error.status).unwrap_or_default()
}

/// The line of the last error in its message or subscriptions file, from 1. It is 0 if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_last_error_line() -> usize {
    last(|error| error.line).unwrap_or(0)
}

/// The column of the last error in its message or expression, in characters from 1. It is 0 if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_last_error_column() -> usize {
    last(|error| error.column).unwrap_or(0)
}

/// Whether the last error is a message that was refused for its size, its depth or another limit. Unlike the other
/// messages that give XSIEVE_BAD_MESSAGE, it may be well-formed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_last_error_is_past_limit() -> bool {
    last(|error| error.is_past_limit).unwrap_or(false)
}

/// Whether the last error is about one subscription. If so, its id is written to `id`, unless that is null.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_last_error_id(id: Option<&mut MaybeUninit<u32>>) -> bool {
    last(|error| error.id).flatten().map(|found| id.map(|id| id.write(found))).is_some()
}
