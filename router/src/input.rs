//! The streams and consumers that messages wait in for a router.

use std::time::Duration;

use serde_json::{Value, json};

use crate::connection::{Nats, nanoseconds, number, strings};
use crate::error::{Error, Result, code, tell, unless_missing};
use crate::names::{HOP, Partition, UNUSED, fingerprint, includes};
use crate::serve::Settings;
use crate::streams::Stream;

const ACK_WAIT: Duration = Duration::from_secs(10);
/// A pull's messages must cross a thin link before the router can ask for more time.
const LINK_ACK_WAIT: Duration = Duration::from_secs(30);

/// Where messages come from.
#[derive(Clone)]
pub enum Source {
    /// Publishers, on these subjects.
    Subjects(String),
    /// An upstream site, which knows this link by this name.
    Link(String),
}

/// The durable consumer that the replicas of a partition share.
pub(crate) struct Consumer {
    pub(crate) stream: String,
    pub(crate) name: String,
    pub(crate) ack_wait: Duration,
    /// What the server says of it.
    pub(crate) info: Value,
}

impl Source {
    /// Finds or creates the consumer. Only a router that is starting may change what exists.
    pub(crate) async fn consumer(&self, nats: &Nats, settings: &Settings, is_starting: bool) -> Result<Consumer> {
        let setup = Setup { nats, settings, is_starting };
        match self {
            Self::Subjects(subjects) => setup.for_subjects(subjects).await,
            Self::Link(name) => {
                Stream::Hop.restore(nats, &Default::default()).await?;
                let config =
                    json!({"filter_subject": format!("{HOP}{name}.>"), "ack_wait": nanoseconds(LINK_ACK_WAIT)});
                setup.durable(Stream::Hop.name(), name, config).await
            }
        }
    }
}

struct Setup<'a> {
    nats: &'a Nats,
    settings: &'a Settings,
    is_starting: bool,
}

impl Setup<'_> {
    async fn for_subjects(&self, subjects: &str) -> Result<Consumer> {
        let (nats, storage, mark) = (self.nats, &self.settings.storage, fingerprint(subjects));
        // A stream of ours keeps only what a consumer wants. It gets its subjects once it has all its consumers.
        let (own, unused) = (format!("XSIEVE_IN_{mark}"), format!("{UNUSED}{mark}"));
        let found = nats.api("STREAM.NAMES", json!({"subject": subjects})).await?;
        let name = strings(&found["streams"]).next().unwrap_or(&own);
        let stream = Stream::Input { name, subject: &unused };
        let info = match self.is_starting && name == own {
            true => stream.establish(nats, storage).await,
            false => stream.restore(nats, storage).await,
        };
        let mut config = info?["config"].take();
        let taken: Vec<_> = strings(&config["subjects"]).collect();
        let is_new = taken == [&unused];
        let mut wanted = json!({"ack_wait": nanoseconds(ACK_WAIT)});
        if !is_new && taken != [subjects] {
            if !taken.iter().any(|wide| includes(wide, subjects)) {
                return Err(Error::new(format_args!(
                    "the stream {name} takes {}, a part of {subjects}; give inputs that each lie inside one stream \
                     or outside all",
                    taken.join(" and ")
                )));
            }
            wanted["filter_subject"] = subjects.into();
        }
        let keeps_history = config["retention"] == "limits";
        let consumer = self.for_partitions(name, &format!("xsieve-{mark}-"), wanted, keeps_history).await?;
        if is_new {
            config["subjects"] = json!([subjects]);
            stream.update(nats, config).await?;
        }
        Ok(consumer)
    }

    /// Creates the consumers of all partitions, so that messages wait for those whose routers start later.
    async fn for_partitions(
        &self,
        stream: &str,
        prefix: &str,
        mut config: Value,
        keeps_history: bool,
    ) -> Result<Consumer> {
        let name = |partition: Partition| format!("{prefix}{}", partition.token());
        let ours: Vec<_> = self.settings.partition.all().map(name).collect();
        let listed = self.nats.api(&format!("CONSUMER.NAMES.{stream}"), Value::Null).await?;
        let existing: Vec<_> = strings(&listed["consumers"]).filter(|name| name.starts_with(prefix)).collect();
        let former: Vec<_> = existing.iter().filter(|name| !ours.iter().any(|ours| ours == *name)).collect();
        if !former.is_empty() && !self.is_starting {
            return Err(Error::new("another router has changed the number of partitions"));
        }
        if keeps_history {
            let mut floors = Vec::new();
            for name in &former {
                let info = self.nats.api(&format!("CONSUMER.INFO.{stream}.{name}"), Value::Null).await?;
                let start = number(&info["config"]["opt_start_seq"]);
                floors.push(start.max(number(&info["ack_floor"]["stream_seq"]) + 1));
            }
            let info = self.nats.api(&format!("STREAM.INFO.{stream}"), Value::Null).await?;
            config["deliver_policy"] = "by_start_sequence".into();
            config["opt_start_seq"] = floors.into_iter().min().unwrap_or(number(&info["state"]["last_seq"]) + 1).into();
        }
        for name in ours.iter().filter(|name| !existing.contains(&name.as_str())) {
            self.durable(stream, name, config.clone()).await?;
        }
        for name in former {
            tell(format_args!("the new partitions take over from the consumer {name}"));
            let deleted = self.nats.api(&format!("CONSUMER.DELETE.{stream}.{name}"), Value::Null).await;
            unless_missing(deleted, code::NO_CONSUMER)?;
        }
        self.durable(stream, &name(self.settings.partition), config).await
    }

    async fn durable(&self, stream: &str, name: &str, mut config: Value) -> Result<Consumer> {
        config["durable_name"] = name.into();
        config["ack_policy"] = "explicit".into();
        config["max_ack_pending"] = 16_384.into();
        let found = self.nats.api(&format!("CONSUMER.INFO.{stream}.{name}"), Value::Null).await;
        let found = unless_missing(found, code::NO_CONSUMER)?;
        let mut config = found.as_ref().map_or(config, |info| info["config"].clone());
        if let Some(wait) = self.settings.ack_wait.filter(|_| self.is_starting || found.is_none()) {
            config["ack_wait"] = nanoseconds(wait).into();
        }
        let mut info = found.unwrap_or_default();
        if info["config"] != config {
            let filter = config["filter_subject"].as_str().map(|filter| format!(".{filter}")).unwrap_or_default();
            let body = json!({"stream_name": stream, "config": config});
            let created = self.nats.api(&format!("CONSUMER.CREATE.{stream}.{name}{filter}"), body).await;
            info =
                created.map_err(|error| error.within(format_args!("cannot create the consumer {name} of {stream}")))?;
        }
        let ack_wait = Duration::from_nanos(number(&config["ack_wait"]));
        Ok(Consumer { stream: stream.into(), name: name.into(), ack_wait, info })
    }
}
