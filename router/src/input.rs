//! Finds the stream that messages wait in for a router, and makes one for an input that has none.
//!
//! A stream that routers make has interest retention, and one consumer for each partition, with no filter. When
//! `alerts.weather` follows `alerts.>` as the input, only the stream's subjects change. The same consumers then route
//! all that it has accepted, and it accepts nothing that no router would take.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::connection::{Nats, nanoseconds, strings};
use crate::consumers::{Consumer, Consumers};
use crate::error::{Error, Result, tell};
use crate::names::{CLOSED, HOP, UNUSED, fingerprint, includes, overlap};
use crate::settings::Settings;
use crate::streams::{INPUT_PREFIX, Stream};
use crate::user_stream;

/// A pull's messages must cross a thin link before the router can ask for more time.
const LINK_ACK_WAIT: Duration = Duration::from_secs(30);
/// Longer than a router takes from reading a stream's subjects to changing them.
const SETTLING: Duration = Duration::from_secs(1);
const MAX_LOOKS: usize = 10;

/// Where messages come from.
#[derive(Clone)]
pub enum Source {
    /// Publishers, on these subjects.
    Subjects(String),
    /// An upstream site, which knows this link by this name.
    Link(String),
}

/// Messages that are routed already, though the stream still has them.
///
/// The first release read a narrower input through consumers of its own, while those of the wide input kept every
/// message. How far they came is noted in the stream's description, as JSON, before they are deleted. A purge by
/// subject would be simpler, but makes the consumers of nats-server 2.9 skip messages on other subjects.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Routed {
    /// Subjects, each with the first sequence number that is not routed.
    routed_before: Vec<(String, u64)>,
}

impl Routed {
    fn of(config: &Value) -> Self {
        config["description"].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub(crate) fn has(&self, subject: &str, sequence: u64) -> bool {
        self.routed_before.iter().any(|(subjects, floor)| sequence < *floor && includes(subjects, subject))
    }
}

impl Source {
    /// Finds or creates the consumer. Only a router that is starting may change what exists.
    pub(crate) async fn consumer(
        &self,
        nats: &Nats,
        settings: &Settings,
        is_starting: bool,
    ) -> Result<(Consumer, Routed)> {
        match self {
            Self::Subjects(input) => {
                for _ in 0..MAX_LOOKS {
                    match open(nats, settings, is_starting, input).await? {
                        Some(opened) => return Ok(opened),
                        None => sleep(SETTLING).await,
                    }
                }
                Err(Error::new(format_args!("the stream that takes {input} keeps changing its subjects")))
            }
            Self::Link(name) => {
                let info = Stream::Hop.restore(nats, &Default::default()).await?;
                let consumers =
                    Consumers { nats, settings, is_starting, stream: Stream::Hop.name(), config: &info["config"] };
                let config =
                    json!({"filter_subject": format!("{HOP}{name}.>"), "ack_wait": nanoseconds(LINK_ACK_WAIT)});
                Ok((consumers.durable(name, config).await?, Routed::default()))
            }
        }
    }
}

/// Returns `None` if the stream has just been narrowed, by this router or by another. Routers that start together
/// may each narrow it to their own input, and only the last change stays, so the caller must look again.
async fn open(nats: &Nats, settings: &Settings, is_starting: bool, input: &str) -> Result<Option<(Consumer, Routed)>> {
    let mark = fingerprint(input);
    // A new stream keeps only what a consumer wants. It gets its subjects once it has all its consumers.
    let (namesake, unused) = (format!("{INPUT_PREFIX}{mark}"), format!("{UNUSED}{mark}"));
    let mut found = BTreeSet::new();
    for subject in [input, &format!("{CLOSED}{input}")] {
        found.extend(nats.names("STREAM.NAMES", json!({"subject": subject}), "streams").await?);
    }
    let name = found.iter().find(|name| **name != namesake).unwrap_or(&namesake);
    let (stream, own_mark) = (Stream::Input { name, subject: &unused }, name.strip_prefix(INPUT_PREFIX));
    let info = match is_starting && own_mark.is_some() {
        true => stream.establish(nats, &settings.storage).await?,
        false => stream.restore(nats, &settings.storage).await?,
    };
    let consumers = Consumers { nats, settings, is_starting, stream: name, config: &info["config"] };
    let subjects = || strings(&info["config"]["subjects"]);
    let taken: Vec<_> = subjects().map(|subject| subject.strip_prefix(CLOSED).unwrap_or(subject)).collect();
    let own_mark = own_mark.filter(|_| taken.len() == 1 && info["config"]["retention"] == "interest");
    // A stream may also go back to the input that it was made for, and so is named after.
    let may_widen = own_mark == Some(&mark) && (is_starting || taken == [&unused]);
    if own_mark.is_some() && found.contains(name) && !overlap(taken[0], input) {
        return Ok(None);
    }
    if !may_widen && !taken.iter().any(|wide| includes(wide, input)) {
        return Err(Error::new(format_args!(
            "the stream {name} takes {}, a part of {input}; give inputs that each lie inside one stream or outside all",
            taken.join(" and ")
        )));
    }
    let Some(own_mark) = own_mark else {
        return Ok(Some((user_stream::consumer(&consumers, &info["state"], input).await?, Routed::default())));
    };
    let narrows = !may_widen && taken != [input];
    if narrows && !is_starting {
        return Err(Error::new(format_args!("another router has changed the input to {}", taken[0])));
    }

    let mut others = consumers.list().await?;
    let existing = others.remove(own_mark).unwrap_or_default();
    let consumer = consumers.for_partitions(own_mark, &existing, json!({})).await?;
    let formers = if is_starting { consumers.groups(others).await? } else { Vec::new() };
    let (mut config, mut routed) = (info["config"].clone(), Routed::of(&info["config"]));
    if !formers.is_empty() {
        routed.routed_before.extend(formers.iter().map(|former| (former.input.clone(), former.floor)));
        config["description"] = json!(routed).to_string().into();
    }
    if taken != [input] {
        let prefix = if subjects().any(|subject| subject.starts_with(CLOSED)) { CLOSED } else { "" };
        config["subjects"] = json!([format!("{prefix}{input}")]);
    }
    if config != info["config"] {
        stream.update(nats, config).await?;
    }
    for former in formers {
        consumers.delete(&former.names).await?;
    }
    if narrows {
        tell(format_args!("{name} now takes {input} in place of {}; all that it holds is still routed", taken[0]));
    }
    Ok((!narrows).then_some((consumer, routed)))
}
