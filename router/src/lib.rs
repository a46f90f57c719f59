//! Routes messages by content across machines. NATS carries and stores them, and xsieve decides who gets each.
//!
//! [`serve`] runs a router, and a [`Subscriber`] changes what it delivers. [`status`] and [`subscriptions()`] show what
//! a site has, and [`retire`] ends an input. Each call blocks, on a runtime of its own, and logs through `tracing`.
//!
//! ```no_run
//! use xsieve_router::{Connection, Subscriber, Subscription};
//!
//! let alice = Subscriber::new(Connection::new("nats://127.0.0.1:4222"), "alice");
//! let namespaces = xsieve::Namespaces::new();
//! alice.subscribe(&[Subscription { name: "storms".into(), xpath: "//event = 'storm'".into(), namespaces }])?;
//! # Ok::<(), xsieve_router::Error>(())
//! ```

#![warn(missing_docs)]

mod backlog;
mod error;
mod input;
mod link;
mod matching;
mod monitor;
mod names;
mod nats;
mod output;
mod router;
mod serve;
mod settings;
mod site;
mod subscriptions;

pub use error::Error;
pub use input::retire::retire;
pub use matching::cut::Cut;
pub use monitor::status::{InputStatus, RouterStatus, SiteStatus, StreamStatus, SubscriberStatus, status};
pub use names::Partition;
pub use nats::connection::Connection;
pub use nats::streams::Storage;
pub use serve::serve;
pub use settings::{LinkFormat, Settings, Upstream};
pub use subscriptions::subscriber::{Delivery, Subscriber, Subscription, subscriptions};

/// For the benchmarks in this repository, which build a relay from it. It is no part of the API.
#[doc(hidden)]
pub mod transport {
    pub use crate::backlog::dispatcher::Dispatcher;
    pub use crate::input::intake::{Intake, Receipts};
    pub use crate::input::original::Original;
    pub use crate::input::source::Source;
    pub use crate::names::Recipient;
    pub use crate::nats::connection::Nats;
    pub use crate::output::copies::Outgoing;
}
