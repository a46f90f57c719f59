//! The start and the end of a router.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::connection::{Nats, runtime};
use crate::error::{Error, Result, tell};
use crate::heartbeat;
use crate::input::Source;
use crate::intake::Intake;
use crate::link::Link;
use crate::names::{ASK, LINK, ROLE, check_inputs, check_token};
use crate::outbox::Outbox;
use crate::peers;
use crate::pipeline;
use crate::prometheus;
use crate::reserve::Keeper;
use crate::router::Router;
use crate::settings::Settings;
use crate::streams::Stream;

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
    let mut signalled = std::pin::pin!(signal()?);
    let ((stop, stopping), (spawn, mut spawned)) = (watch::channel(()), mpsc::unbounded_channel::<Task>());
    let (mut starting, mut ready) = (std::pin::pin!(start(settings, spawn, stopping)), Some(ready));
    let (mut services, mut pipelines) = (JoinSet::new(), JoinSet::new());
    loop {
        tokio::select! {
            Some(task) = spawned.recv() => drop(services.spawn(task)),
            started = &mut starting, if ready.is_some() => {
                let description;
                (pipelines, description) = started?;
                ready.take().into_iter().for_each(|ready| ready(&description));
            }
            Some(ended) = services.join_next() => return ended.map_err(Error::new)?,
            Some(ended) = pipelines.join_next() => return ended.map_err(Error::new)?,
            () = &mut signalled => break,
        }
    }
    stop.send_replace(());
    match timeout(DRAIN_TIME, pipelines.join_all()).await {
        Ok(outcomes) => outcomes.into_iter().collect(),
        Err(_) => {
            tell("some messages could not be finished; those from a stream will be delivered again");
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
    settings: Arc<Settings>,
    services: mpsc::UnboundedSender<Task>,
    stop: watch::Receiver<()>,
) -> Result<(JoinSet<Result<()>>, String)> {
    let spawn = |task: Task| _ = services.send(task);
    let (questions, asked) = mpsc::unbounded_channel();
    let router = Arc::new(Router::connect(Arc::clone(&settings), questions).await?);
    let mut notes = vec![format!("partition {}", settings.partition)];
    if let Some(address) = settings.metrics {
        let unavailable = |error| Error::new(error).within(format_args!("cannot serve metrics on {address}"));
        let listener = TcpListener::bind(address).await.map_err(unavailable)?;
        notes.push(format!("metrics at http://{}/metrics", listener.local_addr().map_err(unavailable)?));
        spawn(Box::pin(prometheus::serve(Arc::clone(&router), listener)));
    }
    for stream in [Stream::Bucket, Stream::Routers] {
        stream.establish(&router.nats, &settings.storage).await?;
    }
    let own_subject = format!("{ASK}*.{}", router.status().id);
    let questions = router.nats.client.subscribe(own_subject).await.map_err(Error::new)?;
    spawn(Box::pin(heartbeat::keep_answering(Arc::clone(&router), questions)));
    heartbeat::beat(&router).await?;
    spawn(Box::pin(heartbeat::keep_beating(Arc::clone(&router))));
    let link = match &settings.upstream {
        Some(upstream) => Some((Link::connect(&router, upstream).await?, upstream)),
        None => None,
    };
    peers::check(&router).await?;
    spawn(Box::pin(peers::keep_checking(Arc::clone(&router))));

    // Each way in and out has a connection of its own, so that what breaks or fills one leaves the others alone.
    let mut sources: Vec<_> = settings
        .inputs
        .iter()
        .map(|input| (Source::Subjects(input.clone()), &settings.connection, ROLE.into()))
        .collect();
    if let Some(((link, name), upstream)) = link {
        spawn(Box::pin(link.run(asked)));
        notes.push(format!("known upstream as {LINK}{name}"));
        sources.push((Source::Link(name.clone()), &upstream.connection, format!("{LINK}{name}")));
    }
    spawn(Box::pin(crate::watch::run(Arc::clone(&router))));
    router.wait_until_current().await;
    let mut pipelines = JoinSet::new();
    for (source, connection, role) in sources {
        let (storage, is_link) =
            ((!settings.at_most_once).then_some(&settings.storage), matches!(source, Source::Link(_)));
        let outbox =
            Outbox::open(&Nats::connect(&settings.connection, ROLE).await?, storage, router.metrics.clone()).await?;
        let nats = Nats::connect(connection, &role).await?;
        let intake = Intake::open(nats, source, Arc::clone(&settings), router.metrics.clone(), stop.clone()).await?;
        pipelines.spawn(pipeline::run(Arc::clone(&router), intake, outbox, is_link));
    }
    if !settings.at_most_once {
        spawn(Box::pin(Keeper::start(Arc::clone(&router)).await.run()));
    }
    router.wait_until_applied(0).await?;
    Ok((pipelines, format!("{} subscriptions, {}", router.table().engine.len(), notes.join(", "))))
}
