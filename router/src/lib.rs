//! Routes messages by content across machines. NATS carries and stores them, and xsieve decides who gets each.
//!
//! [`serve`] runs a router, and a [`Subscriber`] changes what it delivers. Each call blocks, on a runtime of its
//! own, and writes its warnings to standard error.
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

mod bucket;
mod connection;
mod consumers;
mod copies;
mod error;
mod heartbeat;
mod input;
mod intake;
mod link;
mod metrics;
mod names;
mod outbox;
mod peers;
mod pipeline;
mod presence;
mod prometheus;
mod pull;
mod reserve;
mod router;
mod serve;
mod settings;
mod streams;
mod subscriber;
mod table;
mod unreadable;
mod user_stream;
mod watch;

pub use connection::Connection;
pub use error::Error;
pub use names::Partition;
pub use serve::serve;
pub use settings::{Settings, Upstream};
pub use streams::Storage;
pub use subscriber::{Subscriber, Subscription};

/// For the benchmarks in this repository, which build a relay from it. It is no part of the API.
#[doc(hidden)]
pub mod transport {
    pub use crate::connection::Nats;
    pub use crate::copies::{Original, Outgoing};
    pub use crate::input::Source;
    pub use crate::intake::Intake;
    pub use crate::outbox::Outbox;
}
