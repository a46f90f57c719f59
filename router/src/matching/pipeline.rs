//! Matches the messages of one source on every core, and acknowledges each once its copies are stored.
//!
//! The messages that have come are split into jobs, at least one for each core. A job runs on a thread of its own, so that a
//! long match holds up no heartbeat or signal. The jobs' copies are sent in the order of the jobs, which is that of the
//! messages, and the next jobs run meanwhile.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::backlog::dispatcher::Dispatcher;
use crate::error::{Error, Result};
use crate::input::intake::Intake;
use crate::input::original::Original;
use crate::matching::sieve::Sieve;
use crate::monitor::metrics::Times;
use crate::nats::pull::BATCH;
use crate::output::copies::Outgoing;
use crate::router::{Router, lock};

/// A job has at most this much in payloads, unless it is one message.
const JOB_BYTES: usize = 512 << 10;
/// A job hands over its copies, and waits until they are taken, when it has this many, or about this many bytes of them.
const MAX_COPIES: usize = 2048;
const MAX_BYTES: usize = 8 << 20;
/// While jobs keep coming, finished messages are acknowledged at least this often.
const SETTLING_PERIOD: Duration = Duration::from_millis(20);

struct Job {
    messages: usize,
    /// Its copies, but for the last ones, which its thread returns.
    early: mpsc::Receiver<Vec<Outgoing>>,
    thread: JoinHandle<Vec<Outgoing>>,
    _turn: OwnedSemaphorePermit,
}

pub(crate) async fn run(
    router: &Arc<Router>,
    intake: Intake,
    dispatcher: &mut Dispatcher,
    is_link: bool,
) -> Result<()> {
    let shared = Arc::clone(router);
    dispatcher.outbox.is_served = Box::new(move |recipient| shared.roster().recipients.contains(recipient));
    let (started, mut jobs) = mpsc::unbounded_channel();
    let starter = tokio::spawn(start_jobs(Arc::clone(router), intake.arrivals, started, is_link));
    let (mut finished, mut settled) = (0, Instant::now());
    while let Some(mut job) = jobs.recv().await {
        while let Some(copies) = job.early.recv().await {
            send_all(dispatcher, copies).await;
        }
        send_all(dispatcher, job.thread.await.map_err(Error::new)?).await;
        finished += job.messages;
        // A parked message takes its room twice until it is acknowledged, which a full store cannot afford for many.
        if jobs.is_empty()
            || dispatcher.unsettled_bytes >= JOB_BYTES
            || finished >= BATCH
            || settled.elapsed() > SETTLING_PERIOD
        {
            dispatcher.settle().await;
            router.metrics.messages.add(finished as u64);
            intake.receipts.acknowledge(finished);
            (finished, settled) = (0, Instant::now());
        }
    }
    starter.await.map_err(Error::new)??;
    dispatcher.outbox.flush().await;
    intake.receipts.close().await
}

async fn send_all(dispatcher: &mut Dispatcher, copies: Vec<Outgoing>) {
    for copy in copies {
        dispatcher.send(copy).await;
    }
}

async fn start_jobs(
    router: Arc<Router>,
    mut arrivals: mpsc::UnboundedReceiver<Arc<Original>>,
    started: mpsc::UnboundedSender<Job>,
    is_link: bool,
) -> Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // One job more than cores, since one may only be waiting for its copies to be sent.
    let (turns, idle) = (Arc::new(Semaphore::new(cores + 1)), Arc::new(Mutex::new(Vec::new())));
    let mut batch = Vec::new();
    while arrivals.recv_many(&mut batch, BATCH).await > 0 {
        router.wait_until_current().await;
        let size = batch.len().div_ceil(cores);
        while !batch.is_empty() {
            let turn = Arc::clone(&turns).acquire_owned().await.map_err(Error::new)?;
            let mut bytes = 0;
            let has_room = |original: &&Arc<Original>| {
                bytes += original.payload.len();
                bytes <= JOB_BYTES
            };
            let count = batch.iter().take(size).take_while(has_room).count().max(1);
            let (originals, (hand_over, early)) = (Vec::from_iter(batch.drain(..count)), mpsc::channel(1));
            let (router, idle, messages) = (Arc::clone(&router), Arc::clone(&idle), originals.len());
            let thread = spawn_blocking(move || {
                // The sieve that was used last has the warmest caches.
                let spare = lock(&idle).pop();
                let mut sieve = spare.unwrap_or_else(|| Sieve::new(&router, is_link));
                let last = route_all(&router, &mut sieve, &originals, &hand_over);
                lock(&idle).push(sieve);
                last
            });
            started
                .send(Job { messages, early, thread, _turn: turn })
                .map_err(|_| Error::new("the pipeline has ended"))?;
        }
    }
    Ok(())
}

/// Returns the copies that it has not handed over.
fn route_all(
    router: &Router,
    sieve: &mut Sieve,
    originals: &[Arc<Original>],
    hand_over: &mpsc::Sender<Vec<Outgoing>>,
) -> Vec<Outgoing> {
    let (mut copies, mut bytes, mut times, mut start) = (Vec::new(), 0, Times::default(), Instant::now());
    for original in originals {
        sieve.route(original, &mut |copy| {
            // Results and records have payloads of their own.
            bytes += if Arc::ptr_eq(&copy.original, original) { 0 } else { copy.original.payload.len() };
            bytes += copy.list.as_ref().map_or(0, |list| list.names.len());
            copies.push(copy);
            if copies.len() >= MAX_COPIES || bytes >= MAX_BYTES {
                let waiting = Instant::now();
                _ = hand_over.blocking_send(std::mem::take(&mut copies));
                (bytes, start) = (0, start + waiting.elapsed());
            }
        });
        let end = Instant::now();
        times.add(end - std::mem::replace(&mut start, end));
    }
    lock(&router.metrics.match_times).merge(&times);
    copies
}
