//! A set of changes that matchers see whole or not at all. `Engine::add` and its like are short forms of it.
//!
//! Until the commit it is only a list, so gathering it holds up no other thread. The list is packed into bytes, since
//! it may be a whole file of millions of lines.

use std::fmt;
use std::io::{self, Read};

use crate::files::{self, Labels};
use crate::store::{Change, Claim, IdSet, Line, OnRefusal};
use crate::{Engine, Namespaces, Subscription, SubscriptionError, SubscriptionKind};

/// Adds, replacements and removals that take effect together, in their order. Dropping it changes nothing.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.add(7, "/old")?;
///
/// let mut changes = engine.changes();
/// changes.remove(7);
/// changes.add(Some(8), "/new");
/// let picked = changes.add(None, "/new/id");
/// changes.commit()?;
/// assert_eq!(engine.subscriptions().iter().map(|(id, _)| id).collect::<Vec<_>>(), [picked, 8]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing changes until it is committed"]
pub struct Changes {
    engine: Engine,
    /// The changes so far. Those that are not from a file stand between the files.
    runs: Vec<Run>,
    namespaces: Vec<Namespaces>,
    /// The ids that it adds or replaces, which it must not pick.
    ids: IdSet,
    /// Those that it removes by their number, which a file may then have for its lines.
    removed: IdSet,
    removes_all: bool,
    claim: Claim,
}

#[derive(Default)]
struct Run {
    /// [`Packed`] changes, one after another.
    bytes: Vec<u8>,
    /// For a file: what is added to a line's number to make its id.
    base: Option<u32>,
    /// The lines of the file that are no subscriptions.
    faults: Vec<SubscriptionError>,
}

/// A verb, an id or a line, the characters before the expression in that line, and the fields of a [`Subscription`].
type Packed<'a> = (u8, u32, usize, &'a str, Option<usize>, Option<&'a str>, Option<u64>, Option<&'a str>);

const ADD: u8 = 0;
const REPLACE: u8 = 1;
const REMOVE: u8 = 2;
const REMOVE_OWNER: u8 = 3;
const REMOVE_SCOPE: u8 = 4;
const REMOVE_ALL: u8 = 5;

/// What a set of changes has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Applied {
    /// How many subscriptions came. A replacement of one that was there counts here and in `removed`.
    pub added: usize,
    /// How many went.
    pub removed: usize,
    /// The costliest kind among those that came.
    pub kind: SubscriptionKind,
    /// The changes that [`Changes::commit_valid`] has left out, in order.
    pub refused: Vec<SubscriptionError>,
}

/// Every change of a set that is refused, in order. They display one to a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(SubscriptionError::to_string).collect::<Vec<_>>().join("\n"))]
pub struct ChangesError(pub Vec<SubscriptionError>);

impl Engine {
    /// Starts a set of changes.
    pub fn changes(&self) -> Changes {
        let (runs, namespaces, ids, removed, claim) = Default::default();
        Changes { engine: self.clone(), runs, namespaces, ids, removed, removes_all: false, claim }
    }
}

impl Changes {
    /// Adds a subscription, and returns its id. With `None`, the engine picks one that is free.
    pub fn add<'a>(&mut self, id: Option<u32>, subscription: impl Into<Subscription<'a>>) -> u32 {
        let id = id.unwrap_or_else(|| self.engine.store().pick_ids(&mut self.claim, 1, &self.ids));
        self.ids.insert(id);
        self.push(ADD, id, subscription.into());
        id
    }

    /// Gives `id` a new expression, or adds it. It keeps the name, the owner and the scope that are not given.
    pub fn replace<'a>(&mut self, id: u32, subscription: impl Into<Subscription<'a>>) {
        self.ids.insert(id);
        self.push(REPLACE, id, subscription.into());
    }

    /// Removes a subscription, if it is there.
    pub fn remove(&mut self, id: u32) {
        self.removed.insert(id);
        self.push(REMOVE, id, Subscription::new(""));
    }

    /// Removes all subscriptions of an owner.
    pub fn remove_owner(&mut self, owner: u64) {
        self.push(REMOVE_OWNER, 0, Subscription { owner: Some(owner), ..Subscription::new("") });
    }

    /// Removes all subscriptions of a scope.
    pub fn remove_scope(&mut self, scope: &str) {
        self.push(REMOVE_SCOPE, 0, Subscription::new(scope));
    }

    /// Removes all subscriptions, so that those which it adds next take their place.
    pub fn remove_all(&mut self) {
        (self.removes_all, self.ids) = (true, IdSet::default());
        self.push(REMOVE_ALL, 0, Subscription::new(""));
    }

    /// Adds each subscription of a file, with its label as its name and with this owner and scope. Its bad lines are
    /// reported by the commit.
    ///
    /// Each id is the line's number. If any of those is in use, or another set that is still open may need it, the
    /// engine picks a number to add to them all: see [`Labels::id_of_line`]. The file starts with the engine's prefixes,
    /// and what it binds holds for it alone.
    ///
    /// # Errors
    /// If the file cannot be read. The set is then as it was.
    pub fn add_file(&mut self, reader: impl Read, owner: Option<u64>, scope: Option<&str>) -> io::Result<Labels> {
        let (mut run, mut lines) = (Run::default(), Vec::new());
        let (namespaces, max_bytes) = (self.engine.namespaces(), self.engine.options().max_expression_bytes);
        let (mut labels, faults) = files::read_entries(reader, namespaces, max_bytes, |line, indent, subscription| {
            lines.push(line);
            run.push(ADD, (line, indent), Subscription { owner, scope, ..subscription }, &mut self.namespaces);
            Ok(())
        })?;
        let store = self.engine.store();
        let is_free = |&id: &u32| {
            !self.ids.contains(id) && (self.removes_all || self.removed.contains(id) || !store.contains(id))
        };
        let base = match lines.last() {
            Some(&last) if !store.claim_lines(&mut self.claim, last, || lines.iter().all(is_free)) => {
                store.pick_ids(&mut self.claim, last, &self.ids).wrapping_sub(1)
            }
            _ => 0,
        };
        lines.iter().for_each(|line| _ = self.ids.insert(base.wrapping_add(*line)));
        labels.base = base;
        self.runs.push(Run { base: Some(base), faults, ..run });
        Ok(labels)
    }

    fn push(&mut self, verb: u8, id: u32, subscription: Subscription) {
        if self.runs.last().is_none_or(|run| run.base.is_some()) {
            self.runs.push(Run::default());
        }
        self.runs.last_mut().expect("there is one now").push(verb, (id, 0), subscription, &mut self.namespaces);
    }

    /// Makes all the changes in one step, or none.
    ///
    /// # Errors
    /// With every change that is refused: for a bad expression, or for an id that is in use.
    pub fn commit(self) -> Result<Applied, ChangesError> {
        let applied = self.apply(OnRefusal::ReportAll);
        if applied.refused.is_empty() { Ok(applied) } else { Err(ChangesError(applied.refused)) }
    }

    /// As [`commit`](Self::commit), but leaves out the changes that are refused, and makes the others.
    pub fn commit_valid(self) -> Applied {
        self.apply(OnRefusal::LeaveOut)
    }

    fn apply(&self, on_refusal: OnRefusal) -> Applied {
        self.engine.store().apply(self.runs.iter().flat_map(|run| run.changes(&self.namespaces)), on_refusal)
    }
}

impl Run {
    fn push(&mut self, verb: u8, (id, indent): (u32, usize), subscription: Subscription, sets: &mut Vec<Namespaces>) {
        let Subscription { xpath, namespaces, name, owner, scope } = subscription;
        let set = namespaces.map(|given| {
            // Each set is kept whole, so many prefixes that keep changing would take quadratic room.
            let used = given.are_many().then(|| given.used_by(xpath));
            if sets.last() != Some(used.as_ref().unwrap_or(given)) {
                sets.push(used.unwrap_or_else(|| given.clone()));
            }
            sets.len() - 1
        });
        let packed: Packed = (verb, id, indent, xpath, set, name, owner, scope);
        postcard::to_io(&packed, &mut self.bytes).expect("strings and numbers can be written to a vector");
    }

    fn changes<'a>(&'a self, sets: &'a [Namespaces]) -> impl Iterator<Item = (Change<'a>, Option<Line>)> {
        let (mut rest, mut faults) = (&self.bytes[..], self.faults.iter().peekable());
        std::iter::from_fn(move || {
            let next: Option<(Packed, _)> = postcard::take_from_bytes(rest).ok();
            if let Some(fault) = faults.next_if(|fault| next.is_none_or(|(next, _)| fault.line() < Some(next.1.into())))
            {
                return Some((Change::Refused(fault.clone()), None));
            }
            let ((verb, id, indent, xpath, set, name, owner, scope), after) = next?;
            rest = after;
            let subscription = Subscription { xpath, namespaces: set.map(|set| &sets[set]), name, owner, scope };
            let change = match verb {
                ADD => Change::Add(id.wrapping_add(self.base.unwrap_or(0)), subscription),
                REPLACE => Change::Replace(id, subscription),
                REMOVE => Change::Remove(id),
                REMOVE_OWNER => Change::RemoveOwner(owner?),
                REMOVE_SCOPE => Change::RemoveScope(xpath),
                _ => Change::RemoveAll,
            };
            Some((change, self.base.map(|_| (id.into(), indent))))
        })
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        self.engine.store().release(std::mem::take(&mut self.claim));
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Changes").finish_non_exhaustive()
    }
}
