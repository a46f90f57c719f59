//! The subscriptions of one router: the engine, and whose each id is.

use std::collections::HashMap;

use async_nats::Subject;
use xsieve::{Engine, Namespaces, SubscriptionError};

use crate::error::{Error, Result};
use crate::names::{HOP, LINK, TO};

/// Refuses an expression with a map. A copy has the whole payload, with the fields that the map leaves out.
pub(crate) fn refuse_map(engine: &Engine, xpath: &str) -> Result<()> {
    // Few expressions have the sign, and the others need not be parsed twice.
    if xpath.contains('!') && engine.has_map(xpath) {
        return Err(Error::new(
            "a router cannot deliver the results of ! map{...}, only whole messages; leave the map out",
        ));
    }
    Ok(())
}

/// A subscriber, or a link to a downstream site.
#[derive(Default)]
pub(crate) struct Recipient {
    pub(crate) name: String,
    /// `None` in a free place.
    pub(crate) subject: Option<Subject>,
    pub(crate) is_link: bool,
    subscriptions: usize,
}

#[derive(Default)]
pub(crate) struct Owned {
    pub(crate) recipient: u32,
    pub(crate) name: Box<str>,
}

/// Ids are used again, so a match and the look-up of its ids must happen under one lock.
pub(crate) struct Table {
    pub(crate) engine: Engine,
    pub(crate) subscriptions: Slab<Owned>,
    pub(crate) recipients: Slab<Recipient>,
    by_name: HashMap<String, u32>,
}

impl Table {
    pub(crate) fn new(engine: Engine) -> Self {
        Self { engine, subscriptions: Slab::default(), recipients: Slab::default(), by_name: HashMap::new() }
    }

    pub(crate) fn add(
        &mut self,
        (owner, name): (&str, &str),
        xpath: &str,
        namespaces: &Namespaces,
    ) -> Result<u32, SubscriptionError> {
        self.engine.add_with(self.subscriptions.next(), xpath, namespaces)?;
        let recipient = *self.by_name.entry(owner.into()).or_insert_with(|| {
            let link = owner.strip_prefix(LINK);
            let subject = Some(link.map_or_else(|| format!("{TO}{owner}"), |link| format!("{HOP}{link}")).into());
            self.recipients.insert(Recipient { name: owner.into(), subject, is_link: link.is_some(), subscriptions: 0 })
        });
        self.recipients.items[recipient as usize].subscriptions += 1;
        Ok(self.subscriptions.insert(Owned { recipient, name: name.into() }))
    }

    /// Whether the subscriber or the link that gets its copies under this subject has any subscription.
    pub(crate) fn serves(&self, subject: &str) -> bool {
        match subject.strip_prefix(HOP) {
            Some(link) => self.by_name.contains_key(&format!("{LINK}{link}")),
            None => subject.strip_prefix(TO).is_some_and(|name| self.by_name.contains_key(name)),
        }
    }

    pub(crate) fn remove(&mut self, id: u32) {
        self.engine.remove(id);
        let place = self.subscriptions.remove(id).recipient;
        let recipient = &mut self.recipients.items[place as usize];
        recipient.subscriptions -= 1;
        if recipient.subscriptions == 0 {
            self.by_name.remove(&self.recipients.remove(place).name);
        }
    }
}

/// Items under small numbers, which are used again.
#[derive(Default)]
pub(crate) struct Slab<T> {
    pub(crate) items: Vec<T>,
    free: Vec<u32>,
}

impl<T: Default> Slab<T> {
    fn next(&self) -> u32 {
        self.free.last().copied().unwrap_or(self.items.len() as u32)
    }

    fn insert(&mut self, item: T) -> u32 {
        let place = self.next();
        match self.free.pop() {
            Some(_) => self.items[place as usize] = item,
            None => self.items.push(item),
        }
        place
    }

    fn remove(&mut self, place: u32) -> T {
        self.free.push(place);
        std::mem::take(&mut self.items[place as usize])
    }
}
