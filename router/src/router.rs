//! What the tasks of a router share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::SystemTime;

use tokio::sync::{mpsc, oneshot, watch};
use xsieve::{Engine, Namespaces, Summary};

use crate::connection::Nats;
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::names::{ROLE, fingerprint};
use crate::presence::{Asker, Status, shared_options};
use crate::settings::Settings;
use crate::table::Table;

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

/// If a task panics, the router ends, so a poisoned lock needs no care.
pub(crate) struct Router {
    pub(crate) settings: Arc<Settings>,
    /// For the bucket and for questions.
    pub(crate) nats: Nats,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) progress: watch::Sender<Progress>,
    table: RwLock<Table>,
    summary: Option<Mutex<Summary>>,
    status: Mutex<Status>,
    /// Why each refused key of the bucket is.
    refused: Mutex<BTreeMap<String, String>>,
    link: mpsc::UnboundedSender<Question>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Router {
    pub(crate) async fn connect(settings: Arc<Settings>, link: mpsc::UnboundedSender<Question>) -> Result<Self> {
        let options = &settings.options;
        let summary = settings.upstream.as_ref().map(|_| Summary::with_options(options.clone()).map(Mutex::new));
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
            options: shared_options(options),
            is_starting: true,
            ..Status::default()
        };
        Ok(Self {
            table: RwLock::new(Table::new(Engine::with_options(options.clone()).map_err(Error::new)?)),
            summary: summary.transpose().map_err(Error::new)?,
            nats: Nats::connect(&settings.connection, ROLE).await?,
            settings,
            metrics: Arc::default(),
            progress: watch::Sender::default(),
            status: Mutex::new(status),
            refused: Mutex::default(),
            link,
        })
    }

    /// Asks the routers of its own site.
    pub(crate) fn peers(&self) -> Asker {
        Asker { nats: self.nats.clone(), name: ROLE.into() }
    }

    pub(crate) fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn table_mut(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn summary(&self) -> Option<MutexGuard<'_, Summary>> {
        self.summary.as_ref().map(lock)
    }

    pub(crate) fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    pub(crate) fn refused(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        lock(&self.refused)
    }

    /// Makes in the summary, in one step, a change that the table has taken.
    pub(crate) fn summarise(&self, removed: Option<u32>, added: Option<(u32, String, Namespaces)>) {
        let Some(mut summary) = self.summary() else { return };
        if let Some((id, xpath, namespaces)) = added {
            _ = summary.add(id, &xpath, &namespaces).or_else(|_| summary.add(id, "true()", &namespaces));
        }
        removed.into_iter().for_each(|id| _ = summary.remove(id));
    }

    /// Whether it has followed the bucket to its end since it last connected.
    pub(crate) fn is_current(&self) -> bool {
        self.has_reached(&self.progress.borrow(), 0)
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
        while self.summary.is_some() {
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
