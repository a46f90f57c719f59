//! The settings of a router.

use std::net::SocketAddr;
use std::time::Duration;

use xsieve::Options;

use crate::matching::cut::Cut;
use crate::names::Partition;
use crate::nats::connection::Connection;
use crate::nats::streams::Storage;

/// The settings of a router. Start from the default, and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The NATS of this site.
    pub connection: Connection,
    /// The subjects that publishers use.
    pub inputs: Vec<String>,
    /// What part of each message on the inputs is matched. By default it is all of it.
    pub cut: Option<Cut>,
    /// Another site to get messages from.
    pub upstream: Option<Upstream>,
    /// How that site is to send them.
    pub link_format: LinkFormat,
    /// The subscribers that it serves.
    pub partition: Partition,
    /// Uses core NATS, and stores neither messages nor copies.
    pub at_most_once: bool,
    /// How streams are kept.
    pub storage: Storage,
    /// How soon the messages of a router that died go to another. The default is 10 s, and 30 s over a link.
    pub ack_wait: Option<Duration>,
    /// How many subscriptions of one subscriber are in force. The default is a million.
    pub max_subscriptions: Option<usize>,
    /// Where to serve Prometheus metrics, and the answers on health and readiness.
    pub metrics: Option<SocketAddr>,
    /// The engine's options.
    pub options: Options,
}

impl Settings {
    pub(crate) fn most_subscriptions(&self) -> usize {
        self.max_subscriptions.unwrap_or(1_000_000)
    }
}

/// A site that sends this one what its subscribers may want.
#[derive(Clone)]
pub struct Upstream {
    /// The NATS of that site.
    pub connection: Connection,
    /// What this site is called there. By default it is an id that this site's JetStream keeps.
    pub site: Option<String>,
}

/// How a site gets its messages from upstream. Each way includes those before it, and all give the same copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LinkFormat {
    /// Each message comes alone, as it was published.
    Whole,
    /// Messages come in compressed batches.
    Batches,
    /// Of a message that is wanted only for its results, only those come.
    Results,
    /// A message comes with what it matches here, if the routers upstream can tell, and is then not parsed again.
    #[default]
    Hints,
}
