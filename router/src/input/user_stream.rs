//! Reads an input from a stream that the user made. Its configuration and its messages are never changed, so a
//! router refuses a stream on which it would miss messages, or remove those that are not its own.

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::input::consumers::{Consumer, Consumers, Group};
use crate::names::{fingerprint, includes, overlap};
use crate::nats::connection::{number, strings};
use crate::nats::stored::Stored;
use crate::nats::streams::Stream;

/// `state` is the stream's, from before any of its consumers was looked at.
pub(crate) async fn consumer(consumers: &Consumers<'_>, state: &Value, input: &str) -> Result<Consumer> {
    let Consumers { stream, config, is_starting, .. } = *consumers;
    let mut wanted = json!({});
    if !strings(&config["subjects"]).eq([input]) {
        if may_rename(&config["subject_transform"], input) {
            return Err(Error::new(format_args!(
                "the stream {stream} has a subject_transform, so its messages on {input} cannot be told from its \
                 others; remove the transform, or give the input a stream of its own"
            )));
        }
        wanted["filter_subject"] = input.into();
    }
    let (mark, mut others) = (fingerprint(input), consumers.list().await?);
    let existing = others.remove(&mark).unwrap_or_default();
    if config["retention"] == "workqueue" {
        check_work_queue(consumers, input, is_starting && existing.is_empty()).await?;
        return consumers.for_partitions(&mark, &existing, wanted).await;
    }
    let mut formers = if is_starting { consumers.groups(others).await? } else { Vec::new() };
    formers.retain(|former| overlap(&former.input, input));
    let own = consumers.groups([(mark.clone(), existing.clone())].into()).await?;
    let end = number(&state["last_seq"]) + 1;
    wanted["deliver_policy"] = "by_start_sequence".into();
    wanted["opt_start_seq"] = start(consumers, if own.is_empty() { &formers } else { &own }, input, end).await?.into();
    let pinning =
        if config["retention"] == "interest" { replaced(consumers, formers, input).await? } else { Vec::new() };
    let consumer = consumers.for_partitions(&mark, &existing, wanted).await?;
    consumers.delete(&pinning).await?;
    Ok(consumer)
}

/// Whether a stream's transform may move a message out of the input's subjects, or into them.
fn may_rename(transform: &Value, input: &str) -> bool {
    let Some(destination) = transform["dest"].as_str() else { return false };
    let source = transform["src"].as_str().filter(|source| !source.is_empty()).unwrap_or(">");
    // A function, as in `kept.{{split(1,-)}}` or `kept.$1`, can stand for any tokens.
    let tokens = destination.split('.').map(|token| if token.starts_with(['{', '$']) { ">" } else { token });
    overlap(source, input) || overlap(&tokens.collect::<Vec<_>>().join("."), input)
}

/// A work queue has one consumer for each subject, which must start at the oldest message and removes what it reads.
async fn check_work_queue(consumers: &Consumers<'_>, input: &str, is_new: bool) -> Result<()> {
    let Consumers { nats, settings, stream, .. } = *consumers;
    let fault = if settings.partition.count() > 1 {
        "can give each message to only one partition"
    } else if is_new && Stored::fetch(nats, stream, input, 1).await?.is_some() {
        "a router would remove the messages that it already holds"
    } else {
        return Ok(());
    };
    Err(Error::new(format_args!(
        "the stream {stream} is a work queue, and {fault}; put {input} in a stream with limits or interest retention"
    )))
}

/// Where a new consumer of the input starts: at the first message that the former ones left, or else at the `end`.
async fn start(consumers: &Consumers<'_>, formers: &[Group], input: &str, end: u64) -> Result<u64> {
    let (mut of_wider, mut of_others) = (None, end);
    for former in formers {
        // The floor of a filtered consumer stays behind while no message is for it.
        let waiting = Stored::fetch(consumers.nats, consumers.stream, &former.input, former.floor).await?;
        let first = waiting.map_or(end, |message| message.sequence);
        match includes(&former.input, input) {
            // Each of these has read all of the input, so the one that came furthest counts.
            true => of_wider = of_wider.max(Some(first)),
            false => of_others = of_others.min(first),
        }
    }
    Ok(of_others.min(of_wider.unwrap_or(end)))
}

/// The consumers of former inputs that can go once this input has its own. It refuses if they hold a message that
/// none of this router's inputs takes, since deleting them would lose it, and keeping them would fill the stream.
async fn replaced(consumers: &Consumers<'_>, formers: Vec<Group>, input: &str) -> Result<Vec<String>> {
    let Consumers { nats, settings, stream, config, .. } = *consumers;
    let is_in_stream = |input: &&String| strings(&config["subjects"]).any(|wide| includes(wide, input));
    let (inputs, mut names) = (Vec::from_iter(settings.inputs.iter().filter(is_in_stream)), Vec::new());
    for former in formers {
        let held = Stream::Input { name: stream, subject: input }.subjects(nats).await?;
        let is_left_out = |subject: &&String| {
            includes(&former.input, subject) && !inputs.iter().any(|input| includes(input, subject))
        };
        for subject in held.keys().filter(is_left_out) {
            if Stored::fetch(nats, stream, subject, former.floor).await?.is_some() {
                return Err(Error::new(format_args!(
                    "messages on {subject} wait in {stream} for a former input; serve them too, or give them up by \
                     deleting the consumer {}",
                    former.names.join(" and ")
                )));
            }
        }
        // A router opens its inputs in order, and a later one may need these consumers' messages too.
        if inputs.iter().rfind(|input| overlap(input, &former.input)).is_some_and(|last| *last == input) {
            names.extend(former.names);
        }
    }
    Ok(names)
}

#[test]
fn a_transform_matters_if_its_source_or_its_destination_meets_the_input() {
    for (source, destination, matters) in [
        ("in.a.>", "kept.>", true),
        ("", "kept.>", true),
        ("in.b.*", "in.a.x", true),
        ("in.b.*", "in.{{split(1,-)}}", true),
        ("in.b.*.*", "in.$1.$2", true),
        ("in.b.*", "kept.{{wildcard(1)}}", false),
        ("in.b.>", "in.c.>", false),
    ] {
        assert_eq!(may_rename(&json!({"src": source, "dest": destination}), "in.a.*"), matters, "{destination}");
    }
    assert!(!may_rename(&Value::Null, "in.a.*"));
}
