//! Matches XML and JSON messages against XPath subscriptions.

mod eval;
mod scan;
mod simd;
mod tape;
mod xpath;

pub use scan::{Format, MessageError};
pub use xpath::{Namespaces, SubscriptionError, SubscriptionErrorKind};
