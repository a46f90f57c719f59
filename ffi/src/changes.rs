//! A set of changes that is seen whole or not at all.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use xsieve::files::FileError;
use xsieve::{Applied, Changes, ChangesError, Engine};

use crate::arguments::{self, ListOut, optional_text, refuse, required, shared, text};
use crate::engine::xsieve_engine;
use crate::entries::{Laid, xsieve_entry};
use crate::error::{Error, Result, free, handle_of, status_of, xsieve_status};
use crate::file_errors::read_file;
use crate::files::xsieve_labels;
use crate::subscriptions::LAST_KIND;

/// Adds, replacements and removals that take effect together, in their order. It is for one thread at a time, and holds
/// up no other until its commit. It keeps its engine alive.
pub struct xsieve_changes {
    engine: Engine,
    changes: Changes,
    refusals: (Vec<xsieve_refusal>, Laid),
}

/// A change that was refused.
#[repr(C)]
pub struct xsieve_refusal {
    /// One line, with the place and the cause.
    pub text: *const c_char,
    /// The line of a subscriptions file, or 0.
    pub line: usize,
    /// In the expression or in that line, in characters from 1, or 0.
    pub column: usize,
    /// It is 0 for a line that is no subscription.
    pub id: u32,
}

impl xsieve_changes {
    /// Leaves it empty. Returns the refusals.
    fn commit(&mut self, commit: impl FnOnce(Changes) -> std::result::Result<Applied, ChangesError>) -> ChangesError {
        let committed = commit(std::mem::replace(&mut self.changes, self.engine.changes()));
        let refused =
            committed.inspect(|applied| LAST_KIND.set(applied.kind)).map_or_else(|all| all.0, |done| done.refused);
        let mut strings = Laid::default();
        let refusals = refused.iter().map(|error| xsieve_refusal {
            text: strings.keep(&error.to_string()),
            line: error.line().unwrap_or(0) as usize,
            column: error.column().unwrap_or(0),
            id: error.id().unwrap_or(0),
        });
        self.refusals = (refusals.collect(), strings);
        ChangesError(refused)
    }
}

fn gather(changes: Option<&mut xsieve_changes>, change: impl FnOnce(&mut Changes) -> Result) -> xsieve_status {
    status_of(|| change(&mut required(changes, "changes")?.changes))
}

/// An empty set of changes. Free it with xsieve_changes_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_changes_new(engine: *mut xsieve_engine) -> Option<Box<xsieve_changes>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let engine = unsafe { shared(engine, "engine") }?.0.clone();
        Ok(xsieve_changes { changes: engine.changes(), engine, refusals: Default::default() })
    })
}

/// Frees a set. Changes that were not committed never happen. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_changes_free(changes: Option<Box<xsieve_changes>>) {
    free(changes);
}

/// As xsieve_subscribe(), at the commit. The id is known at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_changes_add(
    changes: Option<&mut xsieve_changes>,
    entry: Option<&xsieve_entry>,
    id: Option<&mut MaybeUninit<u32>>,
) -> xsieve_status {
    gather(changes, |changes| {
        let entry = required(entry, "entry")?;
        // SAFETY: the caller's duty.
        let given = unsafe { entry.read(|subscription| Ok(changes.add(entry.id(), subscription))) }?;
        _ = id.map(|id| id.write(given));
        Ok(())
    })
}

/// Gives the entry's id a new expression, or adds it. It keeps the name, the owner and the scope that the entry lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_changes_replace(
    changes: Option<&mut xsieve_changes>,
    entry: Option<&xsieve_entry>,
) -> xsieve_status {
    gather(changes, |changes| {
        let entry = required(entry, "entry")?;
        let id = entry.id().ok_or_else(|| refuse("entry", "has no id; for the id 0, set `has_id`"))?;
        let replace = |subscription: xsieve::Subscription| {
            changes.replace(id, subscription);
            Ok(())
        };
        // SAFETY: the caller's duty.
        unsafe { entry.read(replace) }
    })
}

/// Removes a subscription, if it is there.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_changes_remove(changes: Option<&mut xsieve_changes>, id: u32) -> xsieve_status {
    status_of(|| required(changes, "changes").map(|set| set.changes.remove(id)))
}

/// Removes all subscriptions of an owner.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_changes_remove_owner(changes: Option<&mut xsieve_changes>, owner: u64) -> xsieve_status {
    status_of(|| required(changes, "changes").map(|set| set.changes.remove_owner(owner)))
}

/// Removes all subscriptions of a scope.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_changes_remove_scope(
    changes: Option<&mut xsieve_changes>,
    scope: *const c_char,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    gather(changes, |changes| unsafe { text(scope, "scope") }.map(|scope| changes.remove_scope(scope)))
}

/// Removes all subscriptions, so that those which the set adds next take their place.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_changes_remove_all(changes: Option<&mut xsieve_changes>) -> xsieve_status {
    status_of(|| required(changes, "changes").map(|set| set.changes.remove_all()))
}

/// As xsieve_add_file(), at the commit, which reports the bad lines. Its subscriptions get the owner and the scope of
/// `like`, which may be null. Free the result with xsieve_labels_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_changes_add_file(
    changes: Option<&mut xsieve_changes>,
    path: *const c_char,
    like: Option<&xsieve_entry>,
) -> Option<Box<xsieve_labels>> {
    handle_of(|| {
        let scope = like.map_or(std::ptr::null(), |like| like.scope);
        // SAFETY: the caller's duty.
        let (path, scope) = unsafe { (arguments::path(path)?, optional_text(scope, "scope")?) };
        let (changes, owner) = (&mut required(changes, "changes")?.changes, like.and_then(xsieve_entry::owner));
        read_file(path, |file| changes.add_file(file, owner, scope).map_err(FileError::Io)).map(xsieve_labels::new)
    })
}

/// Makes all the changes in one step, or none. Either way the set is then empty, and can be used again.
///
/// It fails with the status of the first change that is refused: XSIEVE_BAD_SUBSCRIPTION or XSIEVE_ID_IN_USE.
/// xsieve_last_error() then has a line for each, and xsieve_changes_refusals() lists them.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_changes_commit(changes: Option<&mut xsieve_changes>) -> xsieve_status {
    status_of(|| {
        let refused = required(changes, "changes")?.commit(Changes::commit);
        refused.0.first().map_or(Ok(()), |first| Err(Box::<Error>::from(first.clone()).with_text(&refused)))
    })
}

/// As xsieve_changes_commit(), but leaves out the changes that are refused, and makes the others.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_changes_commit_valid(changes: Option<&mut xsieve_changes>) -> xsieve_status {
    status_of(|| required(changes, "changes").map(|set| _ = set.commit(|changes| Ok(changes.commit_valid()))))
}

/// What the last commit refused, in order. The set owns the list until its next commit.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_changes_refusals(
    changes: Option<&xsieve_changes>,
    refusals: Option<&mut MaybeUninit<*const xsieve_refusal>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        ListOut::named("refusals", refusals, count)?.set(&required(changes, "changes")?.refusals.0[..]);
        Ok(())
    })
}
