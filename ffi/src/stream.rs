//! Messages cut out of a stream of JSON values or XML documents.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use xsieve::Stream;

use crate::arguments::{ListOut, array, required, shared};
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_NOT_FOUND};
use crate::error::{Error, free, handle_of, status_of};
use crate::records::{for_c, lock};

/// JSON values or XML documents one after another, as from a socket. A call that overlaps another gives XSIEVE_BUSY.
pub struct xsieve_stream(Mutex<Stream>);

/// Starts a stream, with the engine's `max_message_bytes`. White space, zero bytes or the record separators of
/// RFC 7464 may stand between its messages. Free it with xsieve_stream_free().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_stream_new(engine: Option<&xsieve_engine>) -> Option<Box<xsieve_stream>> {
    handle_of(|| Ok(xsieve_stream(Mutex::new(required(engine, "engine")?.0.stream()))))
}

/// Frees a stream, which no other call may be using. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_stream_free(stream: Option<Box<xsieve_stream>>) {
    free(stream);
}

/// Takes a copy of the next bytes, which may be split anywhere. After the end they are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_stream_feed(
    stream: *mut xsieve_stream,
    chunk: *const c_char,
    length: usize,
) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let (stream, chunk) = unsafe { (shared(stream, "stream")?, array(chunk.cast(), length, "chunk")?) };
        lock(&stream.0).map(|mut stream| stream.feed(chunk))
    })
}

/// Says that no more bytes will come. Call xsieve_stream_next() once more: a number, or a document that is cut
/// off, ends only here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_stream_finish(stream: *mut xsieve_stream) -> xsieve_status {
    // SAFETY: the caller's duty.
    status_of(|| lock(&unsafe { shared(stream, "stream") }?.0).map(|mut stream| stream.finish()))
}

/// Gives the next message, for any of the calls that match, which alone check it. It is valid until the stream is
/// next fed, finished or asked for a message.
///
/// XSIEVE_NOT_FOUND says that none has closed yet, or that the stream has ended. XSIEVE_BAD_MESSAGE says that the
/// message is too long, or that the stream is no text. Go on calling after that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_stream_next(
    stream: *mut xsieve_stream,
    message: Option<&mut MaybeUninit<*const c_char>>,
    length: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("message", message, length)?;
        // SAFETY: the caller's duty.
        let mut stream = lock(&unsafe { shared(stream, "stream") }?.0)?;
        let next = stream.next_message().map_err(|error| Error::of_message(&error))?;
        out.set(for_c(next.ok_or_else(|| Error::new(XSIEVE_NOT_FOUND, "no more messages have closed"))?));
        Ok(())
    })
}
