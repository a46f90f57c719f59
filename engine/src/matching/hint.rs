//! Spots the commonest reason for no match: a name that is in another namespace than the subscriptions say.

use std::fmt;

use foldhash::HashMap;

use crate::plan::PROPERTIES;
use crate::store::Version;
use crate::tape::Tape;

/// An element that the subscriptions name only in another namespace. An empty URI is no namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamespaceHint {
    /// The element's local name.
    pub name: String,
    /// Its namespace in the message.
    pub in_message: String,
    /// Its namespace in a subscription.
    pub in_subscriptions: String,
}

impl fmt::Display for NamespaceHint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let place =
            |uri: &str| if uri.is_empty() { "no namespace".to_owned() } else { format!("the namespace {uri:?}") };
        let (found, wanted) = (place(&self.in_message), place(&self.in_subscriptions));
        write!(formatter, "the message has {:?} in {found}, but the subscriptions look for it in {wanted}", self.name)
    }
}

pub(super) fn find(version: &Version, tape: Tape) -> Option<NamespaceHint> {
    let mut tested: HashMap<&str, Vec<Option<&str>>> = HashMap::default();
    for (uri, local) in
        version.runs.iter().flat_map(|run| run.indexes[0].symbols.iter()).filter(|name| name.0 != Some(PROPERTIES))
    {
        tested.entry(local).or_default().push(uri);
    }
    tape.elements()[1..].iter().find_map(|element| {
        let (uri, local) = (tape.names().uri(element.name), tape.names().local(element.name));
        let uris = tested.get(local).filter(|uris| !uris.contains(&None) && !uris.contains(&Some(uri)))?;
        Some(NamespaceHint { name: local.into(), in_message: uri.into(), in_subscriptions: uris[0]?.into() })
    })
}
