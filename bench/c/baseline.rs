//! The loop that a Rust program would write. `compare.c` calls it once for many messages, so that both
//! sides take turns in one process.

use std::slice;

use xsieve::{Engine, Matcher};

/// As `xsieve_message`.
#[repr(C)]
struct Bytes(*const u8, usize);

/// # Safety
/// `list` points to `count` items, and each item to its bytes.
unsafe fn slices<'a>(list: *const Bytes, count: usize) -> impl Iterator<Item = &'a [u8]> {
    // SAFETY: the caller's duty.
    unsafe { slice::from_raw_parts(list, count).iter().map(|bytes| slice::from_raw_parts(bytes.0, bytes.1)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn baseline_new(expressions: *const Bytes, count: usize) -> Box<Matcher> {
    let engine = Engine::new();
    // SAFETY: `compare.c` passes a list that it has read.
    for (id, xpath) in (0..).zip(unsafe { slices(expressions, count) }) {
        engine.add(id, str::from_utf8(xpath).expect("UTF-8")).expect("a valid subscription");
    }
    Box::new(engine.matcher())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn baseline_match(matcher: &mut Matcher, messages: *const Bytes, count: usize) -> usize {
    // SAFETY: `compare.c` passes a list that it has read.
    let messages = unsafe { slices(messages, count) };
    messages.map(|message| matcher.matches(message).expect("a valid message").ids().len()).sum()
}
