//! Puts the bucket's entries into a router's engine.
//!
//! Each recipient is an owner there, under a number that is never used again, and each subscription has its key as its
//! name. So a match tells whose it is from the same moment as its ids, and matching takes no lock.
//!
//! Of a subscriber's entries, only the oldest `--max-subscriptions` are in force. The others wait, in the order of their
//! revisions, so that all routers choose the same ones, whenever they started.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use xsieve::Subscription;

use crate::error::{Error, Result, Warning, warn};
use crate::link::answers::Member;
use crate::matching::hit::RESULTS;
use crate::names::{LINK, Recipient, check_recipient, split_key};
use crate::router::Router;
use crate::subscriptions::bucket::{self, Entry};

/// What has become of a key.
#[derive(Clone, Copy, Default)]
pub(super) enum Slot {
    /// It is deleted, refused, or another partition's.
    #[default]
    Empty,
    /// It is in the engine, under this id.
    InForce(u32),
    /// It waits, under this revision.
    Queued(u64),
}

#[derive(Default)]
struct Owner {
    number: u64,
    in_force: usize,
    /// The keys and values that are past its limit, by their revisions.
    queue: BTreeMap<u64, (String, Bytes)>,
}

pub(super) struct Table {
    router: Arc<Router>,
    owners: HashMap<String, Owner>,
    last_owner: u64,
    /// Ids that are free, and the lowest one that has never been used.
    free: Vec<u32>,
    next_id: u32,
    /// Replaced lines of links, with their owners. They stay until the watch has caught up: a reader that lags never
    /// sees a line that was itself replaced, and so may meet a removal before the line that makes up for it.
    retired: Vec<(u32, String)>,
    /// Owners whose queues may be able to move.
    relieved: Vec<String>,
    excess: Warning,
    /// The router gives answers only for the lines whose tags have these.
    terms: String,
}

impl Table {
    pub(super) fn new(router: Arc<Router>) -> Self {
        let (owners, free, retired, relieved, excess) = Default::default();
        let terms = router.status().terms();
        Self { router, owners, last_owner: 0, free, next_id: 0, retired, relieved, excess, terms }
    }

    /// Takes a key's new value, or its deletion.
    pub(super) fn put(&mut self, key: String, value: Option<Bytes>, revision: u64, slot: &mut Slot) {
        let Some((name, _)) = key.split_once('.') else { return self.put_retention(&key, value) };
        if !self.router.settings.partition.has(name) {
            return;
        }
        // A link's lines stand for many subscribers.
        let most = if name.starts_with(LINK) { usize::MAX } else { self.router.settings.most_subscriptions() };
        let is_past_limit = self.owners.get_mut(name).is_some_and(|owner| {
            if let Slot::Queued(revision) = *slot {
                owner.queue.remove(&revision);
            }
            !owner.queue.is_empty() || owner.in_force >= most && !matches!(slot, Slot::InForce(_))
        });
        match value {
            Some(value) if is_past_limit => {
                self.install(&key, None, revision, slot);
                let cause = format!("{name} has {most} older subscriptions, which is the limit (--max-subscriptions)");
                self.excess.tell(format_args!("the entry {key} is refused, and it is ignored: {cause}"));
                self.router.roster().refused.insert(key.clone(), cause);
                self.owner(name).queue.insert(revision, (key.clone(), value));
                *slot = Slot::Queued(revision);
            }
            value => self.install(&key, value, revision, slot),
        }
        if is_past_limit {
            self.relieved.push(name.into());
        }
    }

    /// The next queued key and value that has room, under its revision, for [`install`](Self::install).
    pub(super) fn next_admitted(&mut self) -> Option<(u64, (String, Bytes))> {
        loop {
            let owner = self.owners.get_mut(self.relieved.last()?);
            let with_room = owner.filter(|owner| owner.in_force < self.router.settings.most_subscriptions());
            match with_room.and_then(|owner| owner.queue.pop_first()) {
                Some(entry) => return Some(entry),
                None => _ = self.relieved.pop(),
            }
        }
    }

    fn put_retention(&mut self, name: &str, value: Option<Bytes>) {
        let retention = value.map(|value| check_recipient(name).and_then(|()| bucket::decode_retention(&value)));
        match retention.clone().and_then(Result::ok) {
            Some(retention) => self.router.roster().retentions.insert(Recipient::named(name), retention),
            None => self.router.roster().retentions.remove(&Recipient::named(name)),
        };
        self.report(name, retention.and_then(Result::err), "it is ignored");
    }

    fn report(&self, key: &str, refusal: Option<Error>, outcome: &str) {
        match refusal {
            Some(error) => {
                warn(format_args!("the entry {key} is refused, and {outcome}: {error}"));
                self.router.roster().refused.insert(key.into(), error.to_string());
            }
            None => _ = self.router.roster().refused.remove(key),
        }
    }

    fn owner(&mut self, name: &str) -> &mut Owner {
        if !self.owners.contains_key(name) {
            self.last_owner += 1;
            self.owners.insert(name.into(), Owner { number: self.last_owner, ..Owner::default() });
        }
        self.owners.get_mut(name).expect("it was just inserted")
    }

    /// Puts a value in force in place of the key's last one, in one step.
    pub(super) fn install(&mut self, key: &str, value: Option<Bytes>, revision: u64, slot: &mut Slot) {
        let name = key.split_once('.').map_or(key, |(name, _)| name);
        let is_link = name.starts_with(LINK) && split_key(key).is_ok();
        let mut old = if let Slot::InForce(id) = std::mem::take(slot) { Some(id) } else { None };
        self.retired.extend(old.take_if(|_| is_link).map(|id| (id, name.into())));

        let entry = value.map(|value| split_key(key).and_then(|_| bucket::decode(&value))).map(|entry| {
            // Few expressions have the sign, and the others need not be parsed twice.
            let has_map = |xpath: &str| xpath.contains('!') && self.router.engine.has_map(xpath);
            entry.and_then(|entry| match &entry.tag {
                None => Ok(Entry { results: entry.results || has_map(&entry.xpath), ..entry }),
                Some(_) if !is_link => Err(Error::new("only a line of a link has a tag")),
                Some(_) => Ok(entry),
            })
        });
        // No site writes such a line, so a link loses nothing by it.
        let is_misplaced = is_link && entry.iter().flatten().any(|entry| entry.results && entry.tag.is_none());
        let added = entry.map(|entry| match is_misplaced {
            true => Err(Error::new("a link gets whole messages, and no results")),
            false => self.add(key, name, &entry?, revision, old),
        });
        let (mut id, refusal) = added.transpose().map_or_else(|error| (None, Some(error)), |id| (id, None));
        // A link must lose nothing, and its site matches again.
        let gets_all = is_link && !is_misplaced && refusal.is_some();
        if gets_all {
            id = self.add(key, name, &Entry::everything(), revision, None).ok();
        }
        match (id, old) {
            (Some(id), _) => *slot = Slot::InForce(id),
            (None, Some(old)) => self.remove(old, name),
            (None, None) => self.forget_if_idle(name),
        }
        self.report(key, refusal, if gets_all { "its link gets every message" } else { "it is ignored" });
    }

    fn add(&mut self, key: &str, name: &str, entry: &Entry, revision: u64, replaced: Option<u32>) -> Result<u32> {
        let (id, owner) = (self.free.last().copied().unwrap_or(self.next_id), self.owner(name).number);
        let label = match &entry.tag {
            Some(tag) if tag.terms == self.terms => &tag.name(key, entry.results),
            None if entry.results => {
                self.router.has_results.store(true, Ordering::SeqCst);
                &format!("{RESULTS}{key}")
            }
            _ => key,
        };
        let (name_in_engine, namespaces) = (Some(label), Some(&entry.namespaces));
        let subscription =
            Subscription { name: name_in_engine, owner: Some(owner), namespaces, ..(&entry.xpath).into() };
        let added = match replaced {
            None => self.router.engine.subscribe(Some(id), subscription).map(drop),
            Some(replaced) => {
                let mut changes = self.router.engine.changes();
                changes.add(Some(id), subscription);
                changes.remove(replaced);
                changes.commit().map(drop).map_err(|mut refused| refused.0.remove(0))
            }
        };
        added.map_err(|error| Error::new(error.cause()))?;
        self.next_id += u32::from(self.free.pop().is_none());
        self.free.extend(replaced);
        if let Some(mut interests) = self.router.interests() {
            interests.add(entry, Member { id, name: label.into(), owner, revision });
            replaced.into_iter().for_each(|id| interests.remove(id));
        }
        if replaced.is_none() {
            self.owner(name).in_force += 1;
            if self.owner(name).in_force == 1 {
                self.router.roster().recipients.insert(Recipient::named(name));
            }
        }
        Ok(id)
    }

    fn remove(&mut self, id: u32, name: &str) {
        self.router.engine.remove(id);
        self.router.interests().into_iter().for_each(|mut interests| interests.remove(id));
        self.free.push(id);
        self.owner(name).in_force -= 1;
        self.forget_if_idle(name);
    }

    fn forget_if_idle(&mut self, name: &str) {
        if self.owners.get(name).is_some_and(|owner| owner.in_force == 0 && owner.queue.is_empty()) {
            self.owners.remove(name);
            self.router.roster().recipients.remove(&Recipient::named(name));
        }
    }

    /// Removes the replaced lines of links, once the watch has caught up.
    pub(super) fn remove_retired(&mut self) {
        for (id, name) in std::mem::take(&mut self.retired) {
            self.remove(id, &name);
        }
    }
}
