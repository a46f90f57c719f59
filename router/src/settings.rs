//! The settings of a router.

use std::net::SocketAddr;
use std::time::Duration;

use xsieve::Options;

use crate::connection::Connection;
use crate::names::Partition;
use crate::streams::Storage;

/// The settings of a router. Start from the default, and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The NATS of this site.
    pub connection: Connection,
    /// The subjects that publishers use.
    pub inputs: Vec<String>,
    /// Another site to get messages from.
    pub upstream: Option<Upstream>,
    /// The subscribers that it serves.
    pub partition: Partition,
    /// Uses core NATS, and stores neither messages nor copies.
    pub at_most_once: bool,
    /// How streams are kept.
    pub storage: Storage,
    /// How soon the messages of a router that died go to another. The default is 10 s, and 30 s over a link.
    pub ack_wait: Option<Duration>,
    /// Where to serve Prometheus metrics.
    pub metrics: Option<SocketAddr>,
    /// The engine's options.
    pub options: Options,
}

/// A site that sends this one what its subscribers may want.
#[derive(Clone)]
pub struct Upstream {
    /// The NATS of that site.
    pub connection: Connection,
    /// What this site is called there. By default it is an id that this site's JetStream keeps.
    pub site: Option<String>,
}
