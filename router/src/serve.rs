//! The start and the end of a router.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::backlog::dispatcher::Dispatcher;
use crate::backlog::election;
use crate::backlog::stream::Backlog;
use crate::error::{Error, Result, inform, warn};
use crate::input::intake::Intake;
use crate::input::source::Source;
use crate::link::writer::Writer;
use crate::link::{hiring, receiver};
use crate::matching::cut::Cutter;
use crate::matching::pipeline;
use crate::monitor::http;
use crate::names::{LINK, ROLE, ask_subject, check_inputs, check_token};
use crate::nats::connection::{Connection, Nats, runtime};
use crate::nats::streams::Stream;
use crate::output::reserve::Keeper;
use crate::router::{OpenSource, Question, Router};
use crate::settings::Settings;
use crate::site::{crossing, heartbeat, peers};
use crate::subscriptions;

const DRAIN_TIME: Duration = Duration::from_secs(10);

/// Routes until SIGTERM or SIGINT, and then finishes the messages in hand.
///
/// It calls `ready`, with a description, once it has every subscription and takes messages.
///
/// # Errors
/// If the settings are refused, or it cannot start. Once ready, it outlasts lost connections and full streams.
pub fn serve(settings: Settings, ready: impl FnOnce(&str)) -> Result<()> {
    check_inputs(&settings.inputs)?;
    if settings.inputs.is_empty() && settings.upstream.is_none() {
        return Err(Error::new("a router needs an input or an upstream"));
    }
    if let Some(site) = settings.upstream.as_ref().and_then(|upstream| upstream.site.as_ref()) {
        check_token("site", site)?;
    }
    let runtime = runtime()?;
    let outcome = runtime.block_on(run(Arc::new(settings), ready));
    runtime.shutdown_background();
    outcome
}

async fn run(settings: Arc<Settings>, ready: impl FnOnce(&str)) -> Result<()> {
    let (mut signalled, (questions, asked)) = (std::pin::pin!(signal()?), mpsc::unbounded_channel());
    let router = tokio::select! {
        router = Router::connect(settings, questions) => Arc::new(router?),
        () = &mut signalled => return Ok(()),
    };
    let ((stop, stopping), (spawn, mut spawned)) = (watch::channel(()), mpsc::unbounded_channel::<Task>());
    let (mut starting, mut ready) = (std::pin::pin!(start(&router, asked, spawn, stopping)), Some(ready));
    // Services end with the router. Workers have messages in hand, and get time to finish them.
    let (mut services, mut workers) = (JoinSet::new(), JoinSet::new());
    loop {
        tokio::select! {
            Some(task) = spawned.recv() => drop(services.spawn(task)),
            started = &mut starting, if ready.is_some() => {
                let description;
                (workers, description) = started?;
                router.status().is_routing = true;
                ready.take().into_iter().for_each(|ready| ready(&description));
            }
            Some(ended) = services.join_next() => return ended.map_err(Error::new)?,
            // The pipeline of a retired input ends alone.
            Some(ended) = workers.join_next() => ended.map_err(Error::new)??,
            () = &mut signalled => break,
        }
    }
    inform("stopping");
    router.status().is_routing = false;
    router.sources().values().for_each(|source| source.stop.send_replace(()));
    stop.send_replace(());
    match timeout(DRAIN_TIME, workers.join_all()).await {
        Ok(outcomes) => outcomes.into_iter().collect(),
        Err(_) => {
            warn("some messages could not be finished; those from a stream will be delivered again");
            Ok(())
        }
    }
}

#[cfg(unix)]
fn signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::new)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::new)?;
    Ok(async move { _ = tokio::select! { got = terminate.recv() => got, got = interrupt.recv() => got } })
}

#[cfg(not(unix))]
fn signal() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

/// Runs for as long as the router does, unless it fails.
type Task = futures_util::future::BoxFuture<'static, Result<()>>;

async fn start(
    router: &Arc<Router>,
    asked: mpsc::UnboundedReceiver<Question>,
    services: mpsc::UnboundedSender<Task>,
    stop: watch::Receiver<()>,
) -> Result<(JoinSet<Result<()>>, String)> {
    let (settings, spawn) = (&router.settings, |task: Task| _ = services.send(task));
    settings.cut.iter().try_for_each(|cut| Cutter::new(&router.engine, cut).map(drop))?;
    let mut notes = vec![format!("partition {}", settings.partition)];
    if let Some(address) = settings.metrics {
        let unavailable = |error| Error::new(error).within(format_args!("cannot serve metrics on {address}"));
        let listener = TcpListener::bind(address).await.map_err(unavailable)?;
        notes.push(format!("metrics at http://{}/metrics", listener.local_addr().map_err(unavailable)?));
        spawn(Box::pin(http::serve(Arc::clone(router), listener)));
    }
    if let Some(bytes) = settings.storage.max_backlog.filter(|&bytes| bytes < router.nats.least_stream_bytes()) {
        let least = router.nats.least_stream_bytes();
        return Err(Error::new(format_args!("--max-backlog is {bytes}, and needs 8 times max_payload, {least} bytes")));
    }
    crossing::check(router).await?;
    for stream in [Stream::Bucket, Stream::Routers] {
        stream.establish(&router.nats, &settings.storage).await?;
    }
    let own_subject = ask_subject("*", &router.status().id);
    let questions = router.nats.client.subscribe(own_subject).await.map_err(Error::new)?;
    spawn(Box::pin(heartbeat::keep_answering(Arc::clone(router), questions)));
    heartbeat::beat(router).await?;
    spawn(Box::pin(heartbeat::keep_beating(Arc::clone(router))));
    spawn(Box::pin(crossing::keep_checking(Arc::clone(router))));
    let link = match &settings.upstream {
        Some(upstream) => Some((Writer::connect(router, upstream).await?, upstream)),
        None => None,
    };
    peers::check(router).await?;
    spawn(Box::pin(peers::keep_checking(Arc::clone(router))));

    let link = link.map(|((writer, name), upstream)| {
        spawn(Box::pin(writer.run(asked)));
        notes.push(format!("known upstream as {LINK}{name}"));
        (name, &upstream.connection)
    });
    spawn(Box::pin(subscriptions::watch::run(Arc::clone(router))));
    router.wait_until_current().await;
    let workers = open(router, link, stop).await?;
    if !settings.at_most_once {
        spawn(Box::pin(Keeper::start(Arc::clone(router)).await.run()));
    }
    router.wait_until_applied(0).await?;
    Ok((workers, format!("{} subscriptions, {}", router.engine.len(), notes.join(", "))))
}

/// Makes the streams, and starts the mover, the couriers, and a pipeline for each input and for the link of that name.
async fn open(
    router: &Arc<Router>,
    link: Option<(String, &Connection)>,
    stop: watch::Receiver<()>,
) -> Result<JoinSet<Result<()>>> {
    let (settings, mut workers, mut intakes) = (&router.settings, JoinSet::new(), Vec::new());
    let storage = (!settings.at_most_once).then_some(&settings.storage);
    for stream in [Stream::Out, Stream::Hop, Stream::Dead, Stream::Ledger].into_iter().filter(|_| storage.is_some()) {
        stream.establish(&router.nats, &settings.storage).await?;
    }
    // Each way in and out has a connection of its own, so that what breaks or fills one leaves the others alone.
    for input in &settings.inputs {
        let (nats, (stop, stopping)) = (Nats::connect(&settings.connection, ROLE).await?, watch::channel(()));
        let source = Source::Subjects(input.clone());
        let intake = Intake::open(nats, source, Arc::clone(settings), router.metrics.clone(), stopping).await?;
        // An intake takes any traffic on its connection as a sign that its pull is alive, so metrics must use another.
        let consumer = intake.consumer.clone().map(|(stream, consumer)| (router.nats.clone(), stream, consumer));
        router.sources().insert(input.clone(), OpenSource { stop, consumer });
        intakes.push(intake);
    }
    workers.spawn(hiring::provide(Arc::clone(router), hiring::listen(router).await?, stop.clone()));
    if storage.is_some() {
        // It comes last, since it takes what room the servers have left.
        let info = Stream::Backlog.establish(&router.nats, &settings.storage).await?;
        let backlog = Backlog::of(&router.nats, &info);
        let (bytes, time) = (backlog.kept_bytes(), backlog.retention);
        let time = if time.is_zero() { String::new() } else { format!(" for {}", humantime::format_duration(time)) };
        inform(format_args!(
            "copies wait for their subscribers{time}, within a backlog of {:.1} MiB",
            bytes as f64 / 1048576.0
        ));
        let nats = Nats::connect(&settings.connection, ROLE).await?;
        workers.spawn(election::run(Arc::clone(router), nats, stop));
    }
    let dispatcher = async || {
        Dispatcher::open(Nats::connect(&settings.connection, ROLE).await?, storage, router.metrics.clone()).await
    };
    for intake in intakes {
        let (router, mut dispatcher) = (Arc::clone(router), dispatcher().await?);
        workers.spawn(async move { pipeline::run(&router, intake, &mut dispatcher, false).await });
    }
    if let Some((name, connection)) = link {
        let (role, (stop, stopping)) = (format!("{LINK}{name}"), watch::channel(()));
        let nats = Nats::connect(connection, &role).await?;
        let (consumer, _) = Source::Link(name.clone()).consumer(&nats, settings, true).await?;
        router
            .sources()
            .insert(role, OpenSource { stop, consumer: Some((nats.clone(), consumer.stream, consumer.name)) });
        workers.spawn(receiver::run(Arc::clone(router), nats, name, dispatcher().await?, stopping));
    }
    Ok(workers)
}
