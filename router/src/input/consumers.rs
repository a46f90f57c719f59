//! The durable consumers through which routers read a stream.
//!
//! An input has one for each partition, with a name such as `xsieve-5d1e8a3c-2-of-3`. The eight digits are a mark: the
//! fingerprint of an input. A stream may still have the consumers of a former input, or of a former number of
//! partitions. If it has interest retention, those keep every later message in it until they are deleted.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::error::{Error, Result, code, inform, unless_missing};
use crate::names::{Partition, fingerprint};
use crate::nats::connection::{Nats, nanoseconds, number, strings};
use crate::settings::Settings;

const PREFIX: &str = "xsieve-";
const ACK_WAIT: Duration = Duration::from_secs(10);

/// The consumer that the replicas of a partition share.
pub(crate) struct Consumer {
    pub(crate) stream: String,
    pub(crate) name: String,
    pub(crate) ack_wait: Duration,
    /// What the server says of it.
    pub(crate) info: Value,
}

/// The consumers that have one mark.
pub(crate) struct Group {
    pub(crate) names: Vec<String>,
    /// The subjects that they read.
    pub(crate) input: String,
    /// Each of them has acknowledged every message before this sequence number.
    pub(crate) floor: u64,
}

/// Finds, creates and deletes the routers' consumers on one stream.
pub(crate) struct Consumers<'a> {
    pub(crate) nats: &'a Nats,
    pub(crate) settings: &'a Settings,
    /// Only a router that is starting may change what exists.
    pub(crate) is_starting: bool,
    pub(crate) stream: &'a str,
    /// The stream's configuration.
    pub(crate) config: &'a Value,
}

impl Consumers<'_> {
    /// The names of the consumers of inputs, by their marks.
    pub(crate) async fn list(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let mut marks = BTreeMap::<_, Vec<_>>::new();
        for name in self.nats.names(&format!("CONSUMER.NAMES.{}", self.stream), Value::Null, "consumers").await? {
            if let Some(mark) = mark_of(&name) {
                marks.entry(mark.into()).or_default().push(name);
            }
        }
        Ok(marks)
    }

    async fn info(&self, name: &str) -> Result<Option<Value>> {
        unless_missing(self.nats.consumer(self.stream, name).await, code::NO_CONSUMER)
    }

    /// What the consumers of each mark read, and how far. Those that have gone since they were listed are left out.
    pub(crate) async fn groups(&self, marks: BTreeMap<String, Vec<String>>) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        for names in marks.into_values() {
            let (mut input, mut floors) = (String::new(), Vec::new());
            for name in &names {
                let Some(info) = self.info(name).await? else { continue };
                input = subjects_read(self.config, &info).into();
                floors.push(number(&info["config"]["opt_start_seq"]).max(number(&info["ack_floor"]["stream_seq"]) + 1));
            }
            groups.extend(floors.into_iter().min().map(|floor| Group { names, input, floor }));
        }
        Ok(groups)
    }

    /// Creates the consumers of all partitions, so that messages wait for those whose routers start later. They
    /// replace the other `existing` ones of the mark. Returns this router's.
    pub(crate) async fn for_partitions(&self, mark: &str, existing: &[String], mut config: Value) -> Result<Consumer> {
        config["ack_wait"] = nanoseconds(ACK_WAIT).into();
        let name = |partition: Partition| format!("{PREFIX}{mark}-{}", partition.token());
        let ours: Vec<_> = self.settings.partition.all().map(name).collect();
        let former: Vec<_> = existing.iter().filter(|name| !ours.contains(name)).cloned().collect();
        if !former.is_empty() && !self.is_starting {
            return Err(Error::new("another router has changed the number of partitions"));
        }
        for name in ours.iter().filter(|name| !existing.contains(name)) {
            self.durable(name, config.clone()).await?;
        }
        self.delete(&former).await?;
        self.durable(&name(self.settings.partition), config).await
    }

    /// Call it only once other consumers want the messages that these have not acknowledged.
    pub(crate) async fn delete(&self, names: &[String]) -> Result<()> {
        for name in names {
            inform(format_args!("this router takes over from the consumer {name}"));
            self.nats.delete_consumer(self.stream, name).await?;
        }
        Ok(())
    }

    /// Finds the consumer, or creates it with this configuration.
    pub(crate) async fn durable(&self, name: &str, mut config: Value) -> Result<Consumer> {
        let stream = self.stream;
        // A consumer inherits the threshold, and can have no longer one.
        if number(&self.config["consumer_limits"]["inactive_threshold"]) > 0 {
            return Err(Error::new(format_args!(
                "the stream {stream} deletes idle consumers, so messages that come while no router runs would be \
                 missed; remove its consumer_limits.inactive_threshold"
            )));
        }
        config["durable_name"] = name.into();
        config["ack_policy"] = "explicit".into();
        config["max_ack_pending"] = 16_384.into();
        let found = self.info(name).await?;
        let mut config = found.as_ref().map_or(config, |info| info["config"].clone());
        if self.is_starting || found.is_none() {
            if let Some(wait) = self.settings.ack_wait {
                config["ack_wait"] = nanoseconds(wait).into();
            }
            // A consumer keeps what it inherited after its stream has dropped the limit.
            config.as_object_mut().and_then(|members| members.remove("inactive_threshold"));
        }
        let mut info = found.unwrap_or_default();
        if info["config"] != config {
            let filter = config["filter_subject"].as_str().map(|filter| format!(".{filter}")).unwrap_or_default();
            let created = loop {
                let body = json!({"stream_name": stream, "config": config});
                let created = self.nats.api(&format!("CONSUMER.CREATE.{stream}.{name}{filter}"), body).await;
                // The server, the account and the stream can each set a limit, and only the account's can be read.
                match number(&config["max_ack_pending"]) {
                    most @ 2.. if created.as_ref().is_err_and(|error| error.code == code::TOO_MANY_PENDING) => {
                        config["max_ack_pending"] = (most / 2).into();
                    }
                    _ => break created,
                }
            };
            info =
                created.map_err(|error| error.within(format_args!("cannot create the consumer {name} of {stream}")))?;
        }
        let ack_wait = Duration::from_nanos(number(&config["ack_wait"]));
        Ok(Consumer { stream: stream.into(), name: name.into(), ack_wait, info })
    }
}

/// The subjects that a router's consumer reads, from its stream's configuration and what the server says of it.
pub(crate) fn subjects_read<'a>(config: &'a Value, consumer: &'a Value) -> &'a str {
    // A consumer has no filter if its input was the only subject of the stream, which may since have more.
    let mark = consumer["name"].as_str().and_then(mark_of);
    let whole = || strings(&config["subjects"]).find(|subjects| Some(&*fingerprint(subjects)) == mark);
    consumer["config"]["filter_subject"].as_str().or_else(whole).unwrap_or(">")
}

/// `None` for a name that no router gives, since a user's own consumer may start with `xsieve-` too.
pub(crate) fn mark_of(name: &str) -> Option<&str> {
    let (mark, partition) = name.strip_prefix(PREFIX)?.split_once('-')?;
    let is_mark = mark.len() == 8 && mark.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_mark && partition.replace("-of-", "/").parse::<Partition>().is_ok()).then_some(mark)
}

#[test]
fn only_a_routers_consumer_has_a_mark() {
    assert_eq!(mark_of("xsieve-5d1e8a3c-2-of-3"), Some("5d1e8a3c"));
    for name in ["audit", "xsieve-audit", "xsieve-my-audit", "xsieve-5d1e8a3c-audit", "xsieve-audit-1-of-1"] {
        assert_eq!(mark_of(name), None, "{name}");
    }
}
