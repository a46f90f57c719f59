//! Finds the stream that messages wait in for a router, and makes one for an input that has none.
//!
//! A stream that routers make has interest retention, and one consumer for each partition, with no filter. When
//! `alerts.weather` follows `alerts.>` as the input, only the stream's subjects change. The same consumers then route
//! all that it has accepted, and it accepts nothing that no router would take. Widening an input works the same way.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::error::{Error, Result, inform};
use crate::input::consumers::{Consumer, Consumers};
use crate::input::user_stream;
use crate::names::{CLOSED, HOP, RETIRED, UNUSED, fingerprint, includes, input_of, overlap};
use crate::nats::connection::{Nats, nanoseconds, strings};
use crate::nats::streams::{INPUT_PREFIX, Stream};
use crate::settings::Settings;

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
    /// This site's copies for the link with this name, as they are stored.
    Courier(String),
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
            Self::Link(name) | Self::Courier(name) => {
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

/// The streams that take a part of an input, or would if they were not closed.
pub(crate) async fn streams_of(nats: &Nats, input: &str) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    for prefix in ["", CLOSED, RETIRED] {
        found.extend(nats.names("STREAM.NAMES", json!({"subject": format!("{prefix}{input}")}), "streams").await?);
    }
    Ok(found)
}

/// The name for the stream of an input that has none. Routers that start together choose the same.
async fn new_name(nats: &Nats, input: &str) -> Result<String> {
    let mut mark = fingerprint(input);
    loop {
        let name = format!("{INPUT_PREFIX}{mark}");
        let Some(info) = Stream::Input { name: &name, subject: UNUSED }.info(nats).await? else { return Ok(name) };
        // A stream that was made for this input may since have been widened, and then narrowed to another.
        if strings(&info["config"]["subjects"]).map(input_of).any(|own| own.starts_with(UNUSED) || overlap(own, input))
        {
            return Ok(name);
        }
        mark = fingerprint(&mark);
    }
}

/// Returns `None` if the stream's subjects have just changed, by this router or by another. Routers that start together
/// may each narrow it to their own input, and only the last change stays, so the caller must look again.
async fn open(nats: &Nats, settings: &Settings, is_starting: bool, input: &str) -> Result<Option<(Consumer, Routed)>> {
    let found = streams_of(nats, input).await?;
    if found.len() > 1 {
        return Err(Error::new(format_args!(
            "the streams {} each take a part of {input}; serve those parts, or retire all but one of them first",
            Vec::from_iter(found).join(" and ")
        )));
    }
    let name = &match found.first() {
        Some(name) => name.clone(),
        None => new_name(nats, input).await?,
    };
    let own_mark = name.strip_prefix(INPUT_PREFIX);
    // A new stream keeps only what a consumer wants. It gets its subjects once it has all its consumers.
    let unused = format!("{UNUSED}{}", own_mark.unwrap_or_default());
    let stream = Stream::Input { name, subject: &unused };
    let info = match is_starting && own_mark.is_some() {
        true => stream.establish(nats, &settings.storage).await?,
        false => stream.restore(nats, &settings.storage).await?,
    };
    let consumers = Consumers { nats, settings, is_starting, stream: name, config: &info["config"] };
    let subjects = || strings(&info["config"]["subjects"]);
    let taken: Vec<_> = subjects().map(input_of).collect();
    let own_mark = own_mark.filter(|_| taken.len() == 1 && info["config"]["retention"] == "interest");
    let is_new = taken == [&unused];
    if own_mark.is_some() && !is_new && !overlap(taken[0], input) {
        return Ok(None);
    }
    let widens = own_mark.is_some() && (is_new || is_starting && includes(input, taken[0]));
    if !widens && !taken.iter().any(|wide| includes(wide, input)) {
        return Err(Error::new(format_args!(
            "the stream {name} takes {}, a part of {input}; give inputs that each lie inside one stream or outside all",
            taken.join(" and ")
        )));
    }
    let Some(own_mark) = own_mark else {
        return Ok(Some((user_stream::consumer(&consumers, &info["state"], input).await?, Routed::default())));
    };
    let narrows = !widens && taken != [input];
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
    if taken != [input] || is_starting && subjects().any(|subject| subject.starts_with(RETIRED)) {
        let prefix = if subjects().any(|subject| subject.starts_with(CLOSED)) { CLOSED } else { "" };
        config["subjects"] = json!([format!("{prefix}{input}")]);
    }
    if config != info["config"] {
        stream.update(nats, config).await?;
    }
    for former in formers {
        consumers.delete(&former.names).await?;
    }
    if !is_new && taken != [input] {
        inform(format_args!("{name} now takes {input} in place of {}; all that it holds is still routed", taken[0]));
    }
    Ok((!narrows).then_some((consumer, routed)))
}
