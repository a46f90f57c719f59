//! Applies a set of changes under the store's lock: all of them, or none.
//!
//! Each change is written to the directory and to its scope's log as it is checked, so the later ones see it. Nobody
//! else does until the commit. To take the changes back, the logs are cut and the ids are toggled again, the last first.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use super::details::{Details, MatchCount};
use super::directory::Entry;
use super::writer::{Shared, Writer};
use crate::{Applied, Subscription, SubscriptionError};

pub(crate) enum Change<'a> {
    Add(u32, Subscription<'a>),
    Replace(u32, Subscription<'a>),
    Remove(u32),
    RemoveOwner(u64),
    RemoveScope(&'a str),
    RemoveAll,
    /// A line of a file that could not be read as a change.
    Refused(SubscriptionError),
}

/// Where a change stands in a file: the number of its line, and the characters before its expression.
pub(crate) type Line = (u64, usize);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnRefusal {
    /// Take all back, and look no further.
    Stop,
    /// Take all back, once the others are checked too.
    ReportAll,
    LeaveOut,
}

/// What it takes to undo a transaction. It is kept from one to the next, for its room.
#[derive(Default)]
pub(super) struct Journal {
    /// Each id that has come into use or gone out of it, in order.
    pub(super) toggled: Vec<u32>,
    /// What the directory had for those that went.
    removed: Vec<Entry>,
}

pub(super) fn run<'a>(
    writer: &mut Writer,
    shared: &Arc<Shared>,
    changes: impl IntoIterator<Item = (Change<'a>, Option<Line>)>,
    on_refusal: OnRefusal,
) -> Applied {
    let mut applied = Applied::default();
    let checked = panic::catch_unwind(AssertUnwindSafe(|| {
        for (change, line) in changes {
            if let Err(error) = writer.apply(change, &mut applied) {
                applied.refused.push(line.into_iter().fold(error, |error, (line, indent)| error.in_line(line, indent)));
                if on_refusal == OnRefusal::Stop {
                    break;
                }
            }
        }
    }));
    if checked.is_err() || !applied.refused.is_empty() && on_refusal != OnRefusal::LeaveOut {
        writer.undo();
    }
    writer.journal.removed = Vec::new();
    writer.commit(shared);
    checked.map_or_else(|panic| panic::resume_unwind(panic), |()| applied)
}

impl Writer {
    fn apply(&mut self, change: Change, applied: &mut Applied) -> Result<(), SubscriptionError> {
        let doomed: Vec<u32> = match change {
            Change::Add(id, subscription) => return self.add(id, subscription, false, applied),
            Change::Replace(id, subscription) => return self.replace(id, subscription, applied),
            Change::Refused(error) => return Err(error),
            Change::Remove(id) => {
                self.remove(id, applied);
                return Ok(());
            }
            Change::RemoveOwner(owner) => self.directory.ids_of(owner).collect(),
            Change::RemoveScope(name) => {
                let Some(&scope) = self.numbers.get(name) else { return Ok(()) };
                let is_here = |&id: &u32| self.directory.get(id).is_some_and(|entry| entry.scope == scope);
                self.drafts[scope as usize].candidates().filter(is_here).collect()
            }
            Change::RemoveAll => self.directory.ids.iter().collect(),
        };
        doomed.into_iter().for_each(|id| self.remove(id, applied));
        Ok(())
    }

    #[inline]
    fn add(
        &mut self,
        id: u32,
        Subscription { xpath, namespaces, name, owner, scope }: Subscription,
        replaces: bool,
        applied: &mut Applied,
    ) -> Result<(), SubscriptionError> {
        let scope = self.number_of(scope);
        let (pending, parser, own) = self.log(scope);
        let text = match namespaces {
            Some(given) => pending.intern(parser, xpath, given, || Arc::new(given.clone())),
            None => pending.intern(parser, xpath, own, || Arc::clone(own)),
        };
        let text = text.map_err(|error| error.with_id(id))?;
        if replaces {
            self.remove(id, applied);
        }
        if !self.directory.insert(id, Entry { scope, owner }) {
            return Err(SubscriptionError::id_in_use(id));
        }
        self.journal.toggled.push(id);
        let count = self.layout.count_matches.then(MatchCount::default);
        let pending = self.log(scope).0;
        pending.add(id, text, Details { name, owner, count: count.as_ref() });
        (applied.added, applied.kind) = (applied.added + 1, applied.kind.max(pending.kind(text)));
        Ok(())
    }

    /// What the new subscription leaves out stays as it was, or a new expression could move it out of its scope.
    fn replace(&mut self, id: u32, given: Subscription, applied: &mut Applied) -> Result<(), SubscriptionError> {
        let Some(old) = self.directory.get(id) else { return self.add(id, given, false, applied) };
        let draft = &mut self.drafts[old.scope as usize];
        let (scope, name) = (draft.name.clone(), draft.name_of(id).map(String::from));
        let (scope, name) = (given.scope.or(scope.as_deref()), given.name.or(name.as_deref()));
        self.add(id, Subscription { name, owner: given.owner.or(old.owner), scope, ..given }, true, applied)
    }

    fn remove(&mut self, id: u32, applied: &mut Applied) {
        let Some(entry) = self.directory.remove(id) else { return };
        self.journal.toggled.push(id);
        self.journal.removed.push(entry);
        self.log(entry.scope).0.remove(id);
        applied.removed += 1;
    }

    fn undo(&mut self) {
        for id in self.journal.toggled.drain(..).rev() {
            if self.directory.remove(id).is_none() {
                self.directory.insert(id, self.journal.removed.pop().expect("an id that is free was removed"));
            }
        }
        for &scope in &self.touched {
            let draft = &mut self.drafts[scope as usize];
            draft.pending.iter_mut().for_each(|pending| pending.truncate(draft.committed));
        }
    }
}
