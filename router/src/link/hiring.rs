//! How a site gets a [courier](super::courier) from a router upstream.
//!
//! The site sends a token of its choice to `xsieve.ask.hop=paris.courier1-ROUTER`, where 1 is the [`VERSION`]. Its
//! permissions let it use no other name than its own there. The router replies with nothing, or with why it refuses.
//! An earlier release does not listen there, which the server says at once. The courier then takes orders on
//! `xsieve.ask.hop=paris.TOKEN`, and sends its chunks where the reply went.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::error::{Error, Result, Warning};
use crate::link::VERSION;
use crate::link::courier::Courier;
use crate::names::{LINK, ROLE, ask_subject, asker_of, check_token};
use crate::nats::connection::{Nats, number};
use crate::nats::streams::Stream;
use crate::router::Router;
use crate::site::presence::{Asker, LONGEST_WAIT};

/// How many couriers one link may have at a router. Each replica of the site needs one.
const MAX_COURIERS: usize = 32;

fn hiring_subject(asker: &str, router: &str) -> String {
    ask_subject(asker, &format!("courier{VERSION}-{router}"))
}

/// How a site reaches its courier.
pub(super) struct Hired {
    pub(super) orders: Subject,
    pub(super) inbox: Subject,
    pub(super) chunks: Subscriber,
}

/// Asks each router upstream in turn, and waits this long for its reply. `None` if none of them has couriers.
pub(super) async fn hire(upstream: &Asker, patience: Duration) -> Result<Option<Hired>> {
    let (Asker { nats: Nats { client, .. }, name }, mut ids) = (upstream, upstream.list().await?);
    let mut outcome = Ok(None);
    fastrand::shuffle(&mut ids);
    for id in ids {
        // Each order has the token in its subject, so it is short.
        let (token, inbox) = (String::from_iter((0..10).map(|_| fastrand::alphanumeric())), client.new_inbox());
        let (orders, inbox) = (ask_subject(name, &token).into(), Subject::from(inbox));
        let mut chunks = client.subscribe(inbox.clone()).await.map_err(Error::new)?;
        client.publish_with_reply(hiring_subject(name, &id), inbox.clone(), token.into()).await.map_err(Error::new)?;
        match timeout(patience, chunks.next()).await.ok().flatten() {
            Some(reply) if reply.status.is_some() => {}
            Some(reply) if reply.payload.is_empty() => return Ok(Some(Hired { orders, inbox, chunks })),
            Some(reply) => outcome = Err(Error::new(String::from_utf8_lossy(&reply.payload))),
            None => outcome = Err(Error::new("a router there does not answer")),
        }
    }
    outcome
}

/// Where this router hears the sites below that want a courier.
pub(crate) async fn listen(router: &Router) -> Result<Subscriber> {
    let subject = hiring_subject("*", &router.status().id);
    router.nats.client.subscribe(subject).await.map_err(Error::new)
}

/// Starts couriers on request. Once `stop` changes, it returns when all have closed.
pub(crate) async fn provide(
    router: Arc<Router>,
    mut requests: Subscriber,
    mut stop: watch::Receiver<()>,
) -> Result<()> {
    let (mut couriers, mut trouble) = (JoinSet::new(), Warning::default());
    let mut places = HashMap::<String, Arc<Semaphore>>::new();
    loop {
        tokio::select! {
            Some(request) = requests.next() => {
                let asker = asker_of(&request.subject).unwrap_or_default().to_string();
                places.retain(|_, own| Arc::strong_count(own) > 1);
                let own = Arc::clone(places.entry(asker.clone()).or_insert_with(|| Semaphore::new(MAX_COURIERS).into()));
                let (router, stop) = (Arc::clone(&router), stop.clone());
                couriers.spawn(async move {
                    let outcome = employ(&router, &asker, request, &own, stop).await;
                    outcome.map_err(|error| error.within(format_args!("{asker} has no courier here")))
                });
            }
            Some(ended) = couriers.join_next() => ended.map_err(Error::new)?.unwrap_or_else(|error| trouble.tell(error)),
            _ = stop.changed() => break,
        }
    }
    drop(requests);
    couriers.join_all().await;
    Ok(())
}

/// Answers a request, and runs its courier to the end.
async fn employ(
    router: &Router,
    asker: &str,
    request: Message,
    places: &Semaphore,
    mut stop: watch::Receiver<()>,
) -> Result<()> {
    // Any other subject would let the site have its copies published where it may not publish.
    let is_its_own = |reply: &Subject| reply.starts_with(&format!("_INBOX.{asker}."));
    let inbox = request.reply.filter(is_its_own).ok_or_else(|| Error::new("the inbox is not its own"))?;
    let (link, token) = (asker.strip_prefix(LINK).unwrap_or_default(), String::from_utf8_lossy(&request.payload));
    let prepare = async {
        check_token("site", link).and_then(|()| check_token("courier", &token))?;
        let place = places.try_acquire().map_err(|_| Error::new(format_args!("it has {MAX_COURIERS} already")))?;
        // The site makes its consumer, and chooses how long that waits for acknowledgements.
        let consumer = router.nats.consumer(Stream::Hop.name(), link).await?;
        let nats = Nats::connect(&router.settings.connection, ROLE).await?;
        let orders = nats.client.subscribe(ask_subject(asker, &token)).await.map_err(Error::new)?;
        Ok::<_, Error>((place, Duration::from_nanos(number(&consumer["config"]["ack_wait"])), nats, orders))
    };
    let (_place, ack_wait, nats, mut orders) = match prepare.await {
        Ok(prepared) => prepared,
        Err(error) => {
            _ = router.nats.client.publish(inbox, error.to_string().into()).await;
            return Err(error);
        }
    };
    _ = nats.client.publish(inbox.clone(), Bytes::new()).await;
    // The site may first have to finish the messages that it has taken from the stream itself. Its first order only
    // says that it has.
    tokio::select! {
        Some(_) = orders.next() => {}
        _ = timeout(LONGEST_WAIT, stop.changed()) => return Ok(()),
    }
    let last_reply = Courier::open(nats.clone(), link, ack_wait, inbox).await?.run(orders, stop).await?;
    if let Some(reply) = last_reply.filter(is_its_own) {
        _ = nats.client.publish(reply, Bytes::new()).await;
        nats.round_trip().await;
    }
    Ok(())
}
