//! Makes one router of a site the mover, and another if that one goes.
//!
//! Each router asks for the mover once a second. If there is none, or it has been silent for too long, the router
//! loads the ledger and saves it again. Only one of several such saves succeeds, and the former mover's next one fails.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subscriber};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::backlog::mover::Mover;
use crate::backlog::question::{self, Answer, Question, checksum};
use crate::backlog::stream::Backlog;
use crate::error::{Error, Result, Warning, code};
use crate::nats::connection::{Nats, PAUSE, inbox_of};
use crate::nats::streams::Stream;
use crate::router::Router;

const PERIOD: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// After a round that did something, the mover rests this long, and twice as long after each that did nothing.
const SHORTEST_REST: Duration = Duration::from_millis(2);

/// Runs until `stop` changes. `nats` is a connection of its own.
pub(crate) async fn run(router: Arc<Router>, nats: Nats, mut stop: watch::Receiver<()>) -> Result<()> {
    let (mut heard, mut trouble) = (Instant::now(), Warning::default());
    loop {
        let turn = async {
            let backlog = Backlog::of(&nats, &Stream::Backlog.restore(&nats, &router.settings.storage).await?);
            match Question::default().ask(&nats, backlog.id).await {
                Err(error) if error.code == code::NO_RESPONDERS || heard.elapsed() > LONGEST_SILENCE => {
                    Ok(Some(backlog))
                }
                Err(_) => Ok(None),
                Ok(_) => {
                    heard = Instant::now();
                    Ok(None)
                }
            }
        };
        let vacancy: Result<_> = tokio::select! {
            vacancy = turn => vacancy,
            _ = stop.changed() => return Ok(()),
        };
        if let Ok(Some(backlog)) = vacancy {
            match hold_office(&router, &nats, backlog, &mut stop).await {
                Ok(Ending::Stopped) => return Ok(()),
                Ok(Ending::NewStream) => {}
                // Another router has saved the ledger, and is the mover.
                Err(error) if error.is_conflict() => {}
                Err(error) => trouble.tell(error.within("cannot serve the backlog for now")),
            }
            heard = Instant::now();
        }
        tokio::select! {
            () = sleep(PERIOD) => {}
            _ = stop.changed() => return Ok(()),
        }
    }
}

enum Ending {
    Stopped,
    /// The backlog's stream has been made anew, and its mover is asked on another subject.
    NewStream,
}

async fn hold_office(
    router: &Arc<Router>,
    nats: &Nats,
    backlog: Backlog,
    stop: &mut watch::Receiver<()>,
) -> Result<Ending> {
    let id = backlog.id;
    let mut questions = nats.client.subscribe(question::subject(id)).await.map_err(Error::new)?;
    let mut mover = Mover::take_over(router, nats, backlog).await?;
    let (mut rest, mut asked, mut trouble) = (Duration::ZERO, Vec::new(), Warning::default());
    loop {
        // Until the router is current, it does not know each subscriber's retention.
        let is_current = router.is_current();
        tokio::select! {
            Some(first) = questions.next(), if is_current => asked.extend(gather(first, &mut questions)),
            () = sleep(if is_current { rest } else { PAUSE }) => {}
            _ = stop.changed() => {
                // A ledger that is not saved only makes the next mover repeat some copies.
                _ = mover.finish().await;
                return Ok(Ending::Stopped);
            }
        }
        if !router.is_current() {
            continue;
        }
        rest = match mover.round().await {
            Ok(true) => Duration::ZERO,
            Ok(false) => (rest * 2).clamp(SHORTEST_REST, PAUSE),
            Err(error) if mover.is_deposed => return Err(error),
            Err(error) => {
                trouble.tell(error.within("cannot serve the backlog for now"));
                PAUSE
            }
        };
        if mover.backlog.id != id {
            return mover.finish().await.map(|()| Ending::NewStream);
        }
        if asked.iter().any(|(_, question)| question.saves) {
            mover.save().await?;
        }
        // A question about pages that the stream no longer has is answered too, once the mover has nothing to scan.
        let is_ready =
            |(_, question): &mut (_, Question)| !mover.has_unscanned || question.through <= Some(mover.ledger.scanned);
        for (reply, question) in Vec::from_iter(asked.extract_if(.., is_ready)) {
            let waiting = mover.ledger.recipients.iter().filter(|(_, lag)| lag.waiting > 0);
            let waiting = question.through.map(|_| waiting.map(|(recipient, _)| checksum(recipient)).collect());
            let answer = Some(serde_json::json!(Answer { waiting }).to_string());
            let answer = answer.filter(|answer| answer.len() <= nats.client.max_payload()).unwrap_or("{}".into());
            _ = nats.client.publish(reply, answer.into()).await;
        }
    }
}

/// The questions that have come, each with its reply subject.
fn gather(first: Message, more: &mut Subscriber) -> Vec<(async_nats::Subject, Question)> {
    let rest = std::iter::from_fn(|| more.next().now_or_never().flatten());
    let read = |message: Message| Some((inbox_of(&message)?, serde_json::from_slice(&message.payload).ok()?));
    std::iter::once(first).chain(rest).filter_map(read).collect()
}
