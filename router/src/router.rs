//! What the tasks of a router share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::{mpsc, oneshot, watch};
use xsieve::{Engine, Summary};

use crate::error::{Error, Result};
use crate::link::{self, interests::Interests};
use crate::monitor::metrics::Metrics;
use crate::names::{ROLE, Recipient, fingerprint};
use crate::nats::connection::Nats;
use crate::settings::Settings;
use crate::site::presence::{Asker, Status, shared_options};

/// What is left to wait for, once the link has done its part for the changes so far.
#[derive(Clone)]
pub(crate) enum Awaited {
    /// The routers upstream, up to this revision of their bucket.
    Upstream(Box<Asker>, u64),
    /// The replica that writes the summary.
    Writer(String),
}

pub(crate) type Question = oneshot::Sender<Awaited>;

/// How far a router has followed the bucket.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Progress {
    pub(crate) revision: u64,
    /// The connection over which it has caught up.
    pub(crate) session: Option<u64>,
}

/// What a router knows from the bucket, beside the subscriptions in its engine.
#[derive(Default)]
pub(crate) struct Roster {
    /// Those of its partition who have a subscription.
    pub(crate) recipients: HashSet<Recipient>,
    /// The recipients of all partitions that have a retention of their own. Zero is no limit.
    pub(crate) retentions: HashMap<Recipient, Duration>,
    /// Why each refused key is.
    pub(crate) refused: BTreeMap<String, String>,
}

impl Roster {
    /// `usual` is that of a recipient with none of its own. `None` is no limit.
    pub(crate) fn retention(&self, recipient: &Recipient, usual: Duration) -> Option<Duration> {
        Some(*self.retentions.get(recipient).unwrap_or(&usual)).filter(|retention| !retention.is_zero())
    }

    pub(crate) fn shortest_retention(&self, usual: Duration) -> Option<Duration> {
        self.retentions.values().chain([&usual]).filter(|retention| !retention.is_zero()).min().copied()
    }
}

/// An input or a link that a router is taking messages from.
#[derive(Clone)]
pub(crate) struct OpenSource {
    /// Changing it stops the source's pipeline.
    pub(crate) stop: watch::Sender<()>,
    /// A connection to its server, and the stream and the consumer that it is read through, unless that is core NATS.
    pub(crate) consumer: Option<(Nats, String, String)>,
}

/// If a task panics, the router ends, so a poisoned lock needs no care.
pub(crate) struct Router {
    pub(crate) settings: Arc<Settings>,
    /// For the bucket and for questions.
    pub(crate) nats: Nats,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) progress: watch::Sender<Progress>,
    pub(crate) engine: Engine,
    /// Whether any subscription has ever asked for results. It is set before the engine gets the first that does.
    pub(crate) has_results: AtomicBool,
    roster: Mutex<Roster>,
    /// By the input, or the link's name.
    sources: Mutex<BTreeMap<String, OpenSource>>,
    /// What it wants from upstream, if it has a link.
    interests: Option<Mutex<Interests>>,
    status: Mutex<Status>,
    link: mpsc::UnboundedSender<Question>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Router {
    pub(crate) async fn connect(settings: Arc<Settings>, link: mpsc::UnboundedSender<Question>) -> Result<Self> {
        let options = &settings.options;
        let summary = settings.upstream.as_ref().map(|_| Summary::with_options(options.clone()));
        let status = Status {
            id: format!(
                "{:014x}{:08x}",
                SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros(),
                fastrand::u32(..)
            ),
            inputs: settings.inputs.clone(),
            partition: settings.partition,
            at_most_once: settings.at_most_once,
            dialect: fingerprint(&format!("{} {:?}", options.ignore_namespaces, options.costs)),
            options: shared_options(&settings),
            version: env!("CARGO_PKG_VERSION").into(),
            link_version: link::VERSION,
            process: std::process::id(),
            is_starting: true,
            ..Status::default()
        };
        let summary = summary.transpose().map_err(Error::new)?;
        let interests = summary.map(|summary| Mutex::new(Interests::new(summary, status.terms())));
        let (nats, mut options) = (Nats::connect(&settings.connection, ROLE).await?, options.clone());
        // A subscriber's results must fit one message. The engine counts 16 bytes for each, of which JSON needs fewer.
        options.max_total_result_bytes = options.max_total_result_bytes.min(8 * nats.client.max_payload());
        Ok(Self {
            engine: Engine::with_options(options).map_err(Error::new)?,
            has_results: AtomicBool::new(false),
            roster: Mutex::default(),
            sources: Mutex::default(),
            interests,
            nats,
            settings,
            metrics: Arc::default(),
            progress: watch::Sender::default(),
            status: Mutex::new(status),
            link,
        })
    }

    /// Asks the routers of its own site.
    pub(crate) fn peers(&self) -> Asker {
        Asker::as_router(&self.nats)
    }

    pub(crate) fn roster(&self) -> MutexGuard<'_, Roster> {
        lock(&self.roster)
    }

    pub(crate) fn sources(&self) -> MutexGuard<'_, BTreeMap<String, OpenSource>> {
        lock(&self.sources)
    }

    pub(crate) fn interests(&self) -> Option<MutexGuard<'_, Interests>> {
        self.interests.as_ref().map(lock)
    }

    pub(crate) fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    /// Whether it has followed the bucket to its end since it last connected.
    pub(crate) fn is_current(&self) -> bool {
        self.has_reached(&self.progress.borrow(), 0)
    }

    /// Why it is not ready, unless it is.
    pub(crate) fn unreadiness(&self) -> Option<&'static str> {
        if !self.status().is_routing {
            Some("it is starting or stopping")
        } else if self.nats.session().is_none() {
            Some("it is not connected")
        } else {
            (!self.is_current()).then_some("it is reading the subscriptions")
        }
    }

    fn has_reached(&self, progress: &Progress, revision: u64) -> bool {
        progress.session.is_some() && progress.session == self.nats.session() && progress.revision >= revision
    }

    pub(crate) async fn wait_until_current(&self) {
        _ = self.progress.subscribe().wait_for(|progress| self.has_reached(progress, 0)).await;
    }

    /// Waits until this router has applied a revision of the bucket, and all routers upstream its summary.
    pub(crate) async fn wait_until_applied(&self, revision: u64) -> Result<()> {
        _ = self.progress.subscribe().wait_for(|progress| self.has_reached(progress, revision)).await;
        while self.interests.is_some() {
            let (question, answer) = oneshot::channel();
            _ = self.link.send(question);
            match answer.await.map_err(|_| Error::new("the link has ended"))? {
                Awaited::Upstream(asker, revision) => return asker.wait_for_all(revision).await.map(drop),
                Awaited::Writer(id) if self.peers().wait_for(id.clone(), revision).await?.is_some() => {
                    break;
                }
                Awaited::Writer(_) => {}
            }
        }
        Ok(())
    }
}
