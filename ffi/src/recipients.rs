//! A matcher's scope and timeout, and whom its last match was for.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::time::Duration;

use crate::arguments::{ListOut, optional_text, required, shared};
use crate::entries::{Laid, xsieve_entry};
use crate::error::{status_of, xsieve_status};
use crate::matcher::xsieve_matcher;
use crate::subscriptions::found;

/// From now on the matcher's messages meet the subscriptions of this scope, and those that have none. With null, as at
/// first and after XSIEVE_BAD_ARGUMENT, they meet only the latter. It is cheap enough to call for each message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_matcher_set_scope(matcher: *mut xsieve_matcher, scope: *const c_char) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        let (matcher, scope) = unsafe { (shared(matcher, "matcher")?, optional_text(scope, "scope")) };
        matcher.lend(|state| {
            state.matcher.set_scope(scope.as_ref().ok().copied().flatten());
            scope.map(drop)
        })
    })
}

/// From now on each match has a deadline: this long after its message has been parsed. Any subscription that needs the
/// evaluator after that is undecided. Zero, as at first, means no deadline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_matcher_set_timeout(matcher: *mut xsieve_matcher, microseconds: u64) -> xsieve_status {
    status_of(|| {
        // SAFETY: the caller's duty.
        unsafe { shared(matcher, "matcher") }?.lend(|state| {
            state.matcher.set_timeout((microseconds > 0).then(|| Duration::from_micros(microseconds)));
            Ok(())
        })
    })
}

/// The distinct owners of the subscriptions that the matcher's last message matched, ascending. They are from the same
/// moment as the ids, whatever has changed since. They are valid until the next match, or the next call of this.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_owners(
    matcher: Option<&xsieve_matcher>,
    owners: Option<&mut MaybeUninit<*const u64>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("owners", owners, count)?;
        required(matcher, "matcher")?.lend(|state| {
            out.set(state.matcher.owners());
            Ok(())
        })
    })
}

/// As xsieve_owners(), for their names, in the order of strcmp().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_names(
    matcher: Option<&xsieve_matcher>,
    names: Option<&mut MaybeUninit<*const *const c_char>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("names", names, count)?;
        required(matcher, "matcher")?.lend(|state| {
            let mut strings = Laid::default();
            state.names = (state.matcher.names().into_iter().map(|name| strings.keep(name)).collect(), strings);
            out.set(&state.names.0[..]);
            Ok(())
        })
    })
}

/// A subscription that the matcher's last message met, as it was then, or XSIEVE_NOT_FOUND. It tells whose an undecided
/// id is, for example. Its strings are valid until the next match, or the next call of this.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_matcher_entry(
    matcher: Option<&xsieve_matcher>,
    id: u32,
    entry: Option<&mut MaybeUninit<xsieve_entry>>,
) -> xsieve_status {
    status_of(|| {
        let out = required(entry, "entry")?;
        required(matcher, "matcher")?.lend(|state| {
            state.entry = Laid::default();
            state.matcher.subscription(id).into_iter().for_each(|subscription| state.entry.push(id, subscription));
            found(id, state.entry.entries.pop().map(|entry| out.write(entry)).is_some())
        })
    })
}
