//! Matches XML and JSON messages against XPath subscriptions.

mod tape;
mod xpath;

pub use xpath::{Namespaces, SubscriptionError, SubscriptionErrorKind};
