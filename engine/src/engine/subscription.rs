//! A subscription with all that it may have beside its id, and the list of an engine's subscriptions.

use std::fmt;
use std::sync::Arc;

use crate::store::Version;
use crate::{Engine, Namespaces};

/// An expression, with what a broker knows about it. A plain `&str` converts to one.
///
/// ```
/// let big = xsieve::Subscription { owner: Some(42), scope: Some("acme"), ..xsieve::Subscription::new("/total > 100") };
/// let (id, _) = xsieve::Engine::new().subscribe(None, big)?;
/// assert_eq!(id, 1);
/// # Ok::<(), xsieve::SubscriptionError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscription<'a> {
    /// The expression.
    pub xpath: &'a str,
    /// Its own prefixes, in place of the engine's. A listed subscription has those that it was added under.
    pub namespaces: Option<&'a Namespaces>,
    /// Any text, such as a file's label. Several may share one.
    pub name: Option<&'a str>,
    /// Any number, such as a connection. Owners share the work of a message evenly.
    pub owner: Option<u64>,
    /// Any text, such as a tenant. Only messages that are [matched in that scope](crate::Matcher::set_scope) meet it.
    /// Without one, all messages do.
    pub scope: Option<&'a str>,
}

impl<'a> Subscription<'a> {
    /// Just an expression.
    pub const fn new(xpath: &'a str) -> Self {
        Self { xpath, namespaces: None, name: None, owner: None, scope: None }
    }
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Subscription<'a> {
    fn from(xpath: &'a T) -> Self {
        Self::new(xpath.as_ref())
    }
}

/// An engine's subscriptions at one moment. It keeps their memory until it is dropped.
pub struct Subscriptions(Arc<Version>);

impl Engine {
    /// Its subscriptions as they are now, in all scopes. Before the first match, this indexes what has been added.
    pub fn subscriptions(&self) -> Subscriptions {
        Subscriptions(self.store().whole())
    }
}

impl Subscriptions {
    /// Each with its id, by ascending id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u32, Subscription<'_>)> {
        let by_scope = self.0.all_scopes().flat_map(|scope| scope.list().map(move |(id, ..)| (id, scope)));
        let mut ids: Vec<_> = by_scope.collect();
        ids.sort_unstable_by_key(|&(id, _)| id);
        ids.into_iter().map(|(id, scope)| (id, scope.subscription(id).expect("the scope has listed it")))
    }
}

impl fmt::Debug for Subscriptions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}
