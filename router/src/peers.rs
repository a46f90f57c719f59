//! Keeps routers that would treat the same message differently from running together.
//!
//! Replicas take the messages of an input or a link in turn, so if one of two ignores namespaces, half the copies go
//! missing. Partitions must agree too, since only the first reports a message that it refuses.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use tokio::time::sleep;
use xsieve::Options;

use crate::error::{Error, Result};
use crate::names::overlap;
use crate::presence::{Asker, BEAT_PERIOD, Status};
use crate::router::Router;

/// The options that change answers, by their names in `serve`, but for the two in [`Status::dialect`].
pub(crate) fn shared_options(options: &Options) -> BTreeMap<String, String> {
    let limits = [
        ("--max-depth", options.max_depth),
        ("--max-message-bytes", options.max_message_bytes),
        ("--max-expansion-bytes", options.max_expansion_bytes),
        ("--max-expansion-ratio", options.max_expansion_ratio),
        ("--max-expression-depth", options.max_expression_depth),
        ("--max-expression-bytes", options.max_expression_bytes),
        ("--max-pattern-bytes", options.max_pattern_bytes),
        ("--work-budget", options.work_budget),
    ];
    let format = ("--format".into(), format!("{:?}", options.format).to_lowercase());
    limits.into_iter().map(|(name, limit)| (name.into(), limit.to_string())).chain([format]).collect()
}

/// Refuses to start beside a running router that disagrees.
pub(crate) async fn check(router: &Router) -> Result<()> {
    let peers = Asker::among_peers(router).survey().await?;
    let mut own = router.status();
    peers.iter().try_for_each(|peer| compare(&own, peer))?;
    own.is_starting = false;
    Ok(())
}

/// Ends this router if it finds an older one that disagrees. One that hung or was cut off escapes [`check`].
pub(crate) async fn keep_checking(router: Arc<Router>) -> Result<()> {
    let (asker, own, mut agreed) = (Asker::among_peers(&router), router.status().clone(), HashSet::new());
    loop {
        sleep(BEAT_PERIOD).await;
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
