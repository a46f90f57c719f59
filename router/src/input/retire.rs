//! Ends an input, once all that it has accepted is routed.
//!
//! First the input's stream is closed to publishers, by a change of its subjects. The running routers drain it, and
//! are then told to leave it, since they would make anew a stream that just went. Last, the stream is deleted. Of a
//! stream that the user made, only the routers' consumers are.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::error::{Error, Result, code, inform, unless_missing};
use crate::input::consumers::mark_of;
use crate::input::source::streams_of;
use crate::names::{RETIRED, ROLE, check_inputs, fingerprint, input_of};
use crate::nats::connection::{Connection, Nats, PAUSE, number, strings, unacknowledged, with_nats};
use crate::nats::streams::{INPUT_PREFIX, Stream};
use crate::router::Router;
use crate::site::presence::{Asker, LONGEST_WAIT, Request};

/// Ends an input: publishers are refused, the running routers route what waits and leave it, and its stream is deleted.
///
/// With `discards`, it waits for nothing. Returns how many messages were left unrouted.
///
/// # Errors
/// If the site has no such input, messages wait that no router takes or that are not routed in `wait`, or NATS fails.
pub fn retire(connection: &Connection, input: &str, discards: bool, wait: Duration) -> Result<u64> {
    check_inputs(&[input.into()])?;
    with_nats(connection, ROLE, async |nats| {
        let asker = Asker::as_router(nats);
        let mut routers = asker.survey().await?;
        routers.retain(|router| router.inputs.iter().any(|own| own == input));
        let queue = Queue::find(nats, input).await?;
        if let Some(queue) = &queue {
            let is_served = routers.iter().any(|router| !router.at_most_once);
            queue.close_and_drain(nats, is_served, (!discards).then_some(wait)).await?;
        } else if routers.is_empty() {
            return Err(Error::new(format_args!("this site has no input {input}; xsieve status lists them")));
        }
        for router in routers {
            let request = Request { revision: None, retire: Some(input.into()) };
            let answer = asker.ask(&router.id, &request, LONGEST_WAIT).await?;
            if answer.is_some_and(|answer| answer.inputs.iter().any(|own| own == input)) {
                return Err(Error::new(format_args!("the router {} cannot leave {input}; stop it first", router.id)));
            }
        }
        let Some(queue) = queue else { return Ok(0) };
        let left = queue.waiting(nats, u64::MAX).await?;
        queue.delete(nats).await.map(|()| left)
    })
}

/// Has a router finish the messages of an input that it has in hand, and take no more.
pub(crate) async fn leave(router: &Router, input: &str) {
    let source = router.sources().get(input).cloned();
    if let Some(source) = source {
        source.stop.send_replace(());
        source.stop.closed().await;
        router.sources().remove(input);
        router.status().inputs.retain(|own| own != input);
        inform(format_args!("the input {input} is retired; a router that starts with it would bring it back"));
    }
}

/// Where an input's messages wait.
struct Queue<'a> {
    input: &'a str,
    stream: String,
    /// Whether routers have made the stream.
    is_own: bool,
    consumers: Vec<String>,
}

impl<'a> Queue<'a> {
    async fn find(nats: &Nats, input: &'a str) -> Result<Option<Self>> {
        for stream in streams_of(nats, input).await? {
            let Some(info) = (Stream::Input { name: &stream, subject: input }).info(nats).await? else { continue };
            let is_own =
                stream.starts_with(INPUT_PREFIX) && strings(&info["config"]["subjects"]).map(input_of).eq([input]);
            let names = nats.names(&format!("CONSUMER.NAMES.{stream}"), Value::Null, "consumers").await?;
            let is_its = |name: &String| match stream.starts_with(INPUT_PREFIX) {
                true => is_own && mark_of(name).is_some(),
                false => mark_of(name) == Some(&fingerprint(input)),
            };
            let consumers = Vec::from_iter(names.into_iter().filter(is_its));
            if is_own || !consumers.is_empty() {
                return Ok(Some(Self { input, stream, is_own, consumers }));
            }
        }
        Ok(None)
    }

    /// How many messages wait for the partition that is furthest behind, of those that have not passed `end`.
    async fn waiting(&self, nats: &Nats, end: u64) -> Result<u64> {
        let mut most = 0;
        for name in &self.consumers {
            let info = nats.consumer(&self.stream, name).await?;
            if number(&info["ack_floor"]["stream_seq"]) < end {
                most = most.max(unacknowledged(&info));
            }
        }
        Ok(most)
    }

    /// Without `wait`, it only closes the stream.
    async fn close_and_drain(&self, nats: &Nats, is_served: bool, wait: Option<Duration>) -> Result<()> {
        let (Self { input, .. }, start) = (self, Instant::now());
        let stream = Stream::Input { name: &self.stream, subject: input };
        let unrouted = |count, state| {
            let advice = "serve it until they are routed, or discard them with --purge";
            Err(Error::new(format_args!("{count} messages wait on {input}, {state}; {advice}")))
        };
        if let (count @ 1.., false, Some(_)) = (self.waiting(nats, u64::MAX).await?, is_served, wait) {
            return unrouted(count, "which no router serves");
        }
        let mut info = stream.info(nats).await?.unwrap_or_default();
        // The user's stream stays open, so what comes from now on is not waited for.
        let end = if self.is_own { u64::MAX } else { number(&info["state"]["last_seq"]) };
        if self.is_own {
            info["config"]["subjects"] = json!([format!("{RETIRED}{input}")]);
            stream.update(nats, info["config"].take()).await?;
        }
        let Some(wait) = wait else { return Ok(()) };
        loop {
            // A publish that was under way as the stream closed gets time to arrive.
            sleep(PAUSE).await;
            match self.waiting(nats, end).await? {
                0 => return Ok(()),
                count if start.elapsed() > wait && self.is_own => {
                    return unrouted(count, "which now refuses publishers");
                }
                count if start.elapsed() > wait => return unrouted(count, "after the timeout"),
                _ => {}
            }
        }
    }

    async fn delete(&self, nats: &Nats) -> Result<()> {
        if self.is_own {
            let deleted = nats.api(&format!("STREAM.DELETE.{}", self.stream), Value::Null).await;
            return unless_missing(deleted, code::NO_STREAM).map(drop);
        }
        for name in &self.consumers {
            nats.delete_consumer(&self.stream, name).await?;
        }
        Ok(())
    }
}
