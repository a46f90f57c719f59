//! Keeps routers that would treat the same message differently from running together.
//!
//! Replicas take the messages of an input or a link in turn, so if one of two ignores namespaces, half the copies go
//! missing. Partitions must agree too, since only the first reports a message that it refuses.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::time::sleep;

use crate::error::{Error, Result};
use crate::names::overlap;
use crate::router::Router;
use crate::site::heartbeat::BEAT_PERIOD;
use crate::site::presence::Status;

/// Refuses to start beside a running router that disagrees.
pub(crate) async fn check(router: &Router) -> Result<()> {
    let peers = router.peers().survey().await?;
    let mut own = router.status();
    peers.iter().try_for_each(|peer| compare(&own, peer))?;
    own.is_starting = false;
    Ok(())
}

/// Ends this router if it finds an older one that disagrees. One that hung or was cut off escapes [`check`].
pub(crate) async fn keep_checking(router: Arc<Router>) -> Result<()> {
    let (asker, mut agreed) = (router.peers(), HashSet::new());
    loop {
        sleep(BEAT_PERIOD).await;
        // Its inputs change when one is retired.
        let own = router.status().clone();
        let Ok(mut ids) = asker.list().await else { continue };
        agreed.retain(|id| ids.contains(id));
        ids.retain(|id| *id < own.id && !agreed.contains(id));
        // A router that is still starting makes the comparison itself, and leaves if it disagrees.
        for peer in asker.survey_of(ids).await.into_iter().flatten().filter(|peer| !peer.is_starting) {
            compare(&own, &peer)?;
            agreed.insert(peer.id);
        }
    }
}

fn compare(own: &Status, peer: &Status) -> Result<()> {
    let refuse = |source: &str, difference: &str| {
        Err(Error::new(format_args!("a running router takes {source}{difference}; do likewise, or stop it first")))
    };
    let mut shared = (own.link.is_some() && own.link == peer.link).then_some("this link");
    for theirs in &peer.inputs {
        for ours in own.inputs.iter().filter(|ours| overlap(ours, theirs)) {
            // The stored messages of one input pass to the other, which would leave its router without them.
            if ours != theirs && !(own.at_most_once && peer.at_most_once) {
                return refuse(theirs, &format!(", which overlaps {ours}"));
            }
            shared = Some(theirs);
        }
    }
    let Some(source) = shared else { return Ok(()) };
    if peer.partition.count() != own.partition.count() || peer.at_most_once != own.at_most_once {
        let mode = if peer.at_most_once { "with" } else { "without" };
        return refuse(source, &format!(" as partition {}, {mode} --at-most-once", peer.partition));
    }
    if peer.dialect != own.dialect {
        return refuse(source, " with other --ignore-namespaces or --costs");
    }
    // A router of another release may tell of fewer options, or of more.
    match peer.options.iter().find(|(name, theirs)| own.options.get(*name).is_some_and(|ours| ours != *theirs)) {
        Some((name, theirs)) => refuse(source, &format!(" with {name} {theirs}")),
        None => Ok(()),
    }
}
