//! The key-value bucket of subscriptions: its format, and reading and writing it.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use xsieve::Namespaces;

use crate::error::{Error, Result, code, unless_missing};
use crate::input::original::pairs;
use crate::link::answers::Tag;
use crate::names::KEY;
use crate::nats::connection::{FIRST_WAIT, Nats, PAUSE, nanoseconds, number};
use crate::nats::pull::{BATCH, Pulled, Puller};
use crate::nats::stored::Stored;
use crate::nats::streams::{Storage, Stream};

const VERSION: u64 = 1;
const OPERATION: &str = "KV-Operation";
/// Marks a key that a newer server has let expire.
const MARKER: &str = "Nats-Marker-Reason";

pub(crate) fn subject(key: &str) -> String {
    format!("{KEY}{key}")
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredEntry {
    version: u64,
    xpath: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    namespaces: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    results: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tag: Option<Tag>,
}

/// The value of a key that is a recipient's name alone.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRetention {
    version: u64,
    retention_seconds: f64,
}

/// A subscription in the bucket.
pub(crate) struct Entry {
    pub(crate) xpath: String,
    pub(crate) namespaces: Namespaces,
    /// Whether it asks for its results in place of the message.
    pub(crate) results: bool,
    /// Only a line of a link has one.
    pub(crate) tag: Option<Tag>,
}

impl Entry {
    /// What stands for a line of a summary that cannot be used, since a link must lose nothing.
    pub(crate) fn everything() -> Self {
        Self { xpath: "true()".into(), namespaces: Namespaces::new(), results: false, tag: None }
    }
}

pub(crate) fn encode(xpath: &str, namespaces: &Namespaces, results: bool, tag: Option<Tag>) -> Bytes {
    let namespaces = namespaces.iter().map(|(prefix, uri)| (prefix.into(), uri.into())).collect();
    let entry = StoredEntry { version: VERSION, xpath: xpath.into(), namespaces, results, tag };
    serde_json::to_vec(&entry).expect("strings and a number make JSON").into()
}

pub(crate) fn decode(value: &[u8]) -> Result<Entry> {
    let StoredEntry { xpath, namespaces, results, tag, .. } =
        parse(value, r#""xpath":"...""#, |own: &StoredEntry| own.version)?;
    Ok(Entry { xpath, namespaces: bind_all(&namespaces)?, results, tag })
}

pub(crate) fn bind_all(bindings: &BTreeMap<String, String>) -> Result<Namespaces> {
    let mut namespaces = Namespaces::new();
    bindings.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri)).map_err(Error::new)?;
    Ok(namespaces)
}

pub(crate) fn encode_retention(retention: Duration) -> Bytes {
    json!(StoredRetention { version: VERSION, retention_seconds: retention.as_secs_f64() }).to_string().into()
}

pub(crate) fn decode_retention(value: &[u8]) -> Result<Duration> {
    let stored = parse(value, r#""retention_seconds":3600"#, |own: &StoredRetention| own.version)?;
    Duration::try_from_secs_f64(stored.retention_seconds).map_err(Error::new)
}

/// `example` shows the members that the value must have beside its version.
fn parse<T: DeserializeOwned>(value: &[u8], example: &str, version: impl Fn(&T) -> u64) -> Result<T> {
    let value = value.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(value);
    let parsed = serde_json::from_slice::<T>(value);
    let version = match &parsed {
        Ok(parsed) => Some(version(parsed)),
        Err(_) => serde_json::from_slice::<Value>(value).ok().and_then(|value| value["version"].as_u64()),
    };
    if let Some(version) = version.filter(|&version| version != VERSION) {
        return Err(Error::new(format_args!("it has version {version}, and this router reads version {VERSION}")));
    }
    parsed.map_err(|error| Error::new(error).within(format_args!(r#"write {{"version":1,{example}}}"#)))
}

/// Puts each key's value, or deletes the key, many at a time. Returns the highest revision.
pub(crate) async fn write(nats: &Nats, storage: &Storage, changes: Vec<(String, Option<Bytes>)>) -> Result<u64> {
    let mut requests = changes.into_iter().map(|(key, value)| {
        let mut headers = HeaderMap::new();
        if value.is_none() {
            headers.insert(OPERATION, "DEL");
        }
        (nats.key_subject(&key), headers, value.unwrap_or_default())
    });
    // The first write tells whether there is a bucket. A subscriber need not be allowed to ask.
    let Some((subject, headers, value)) = requests.next() else { return Ok(0) };
    let first = match nats.request(&subject, &headers, value.clone(), FIRST_WAIT).await {
        Err(error) if error.may_pass() => {
            Stream::Bucket.ensure(nats, storage).await?;
            nats.insist(&subject, &headers, value).await?
        }
        outcome => outcome?,
    };
    let rest =
        stream::iter(requests).map(async |(subject, headers, value)| nats.insist(&subject, &headers, value).await);
    let highest = async |revision: u64, stored: Value| Ok(revision.max(number(&stored["seq"])));
    rest.buffer_unordered(256).try_fold(number(&first["seq"]), highest).await
}

pub(crate) struct Change {
    pub(crate) key: String,
    /// `None` if the key was deleted.
    pub(crate) value: Option<Bytes>,
    pub(crate) revision: u64,
}

impl Change {
    fn new(subject: &str, value: Bytes, is_deleted: bool, revision: u64) -> Self {
        let key = subject.strip_prefix(KEY).unwrap_or(subject).into();
        Self { key, value: (!is_deleted).then_some(value), revision }
    }

    /// The first change to these keys from a revision on, fetched in a way that no header can upset.
    pub(crate) async fn fetch(nats: &Nats, keys: &str, from: u64) -> Result<Option<Self>> {
        let stored = Stored::fetch(nats, Stream::Bucket.name(), &subject(keys), from).await?;
        Ok(stored.map(|stored| {
            let is_deleted = stored.headers().any(|(name, value)| deletes(name, value));
            Self::new(&stored.subject, stored.payload, is_deleted, stored.sequence)
        }))
    }
}

/// The values of the keys that match a pattern, and the last revision among them and the deleted ones.
pub(crate) async fn list(nats: &Nats, keys: &str) -> Result<(BTreeMap<String, Bytes>, u64)> {
    let (mut changes, mut failures) = (Vec::<Change>::new(), 0);
    let last = |changes: &[Change]| changes.last().map_or(0, |change| change.revision);
    while let Some(reader) = unless_missing(Reader::open(nats, keys, last(&changes) + 1).await, code::NO_STREAM)? {
        let before = changes.len();
        let Err(error) = reader.read_rest(&mut changes).await else { break };
        // If an entry has broken the connection, it is the next one.
        changes.extend(Change::fetch(nats, keys, last(&changes) + 1).await.ok().flatten());
        failures = if changes.len() > before { 0 } else { failures + 1 };
        if failures == 3 {
            return Err(error);
        }
    }
    let (revision, mut values) = (last(&changes), BTreeMap::new());
    for Change { key, value, .. } in changes {
        _ = match value {
            Some(value) => values.insert(key, value),
            None => values.remove(&key),
        };
    }
    Ok((values, revision))
}

fn deletes(header: &str, value: &str) -> bool {
    header == MARKER || header == OPERATION && matches!(value, "DEL" | "PURGE")
}

/// Reads the changes to some keys in order, and fails rather than skip one.
pub(crate) struct Reader {
    puller: Puller,
    deliveries: u64,
    /// How many changes are known to wait.
    pub(crate) left: u64,
}

impl Reader {
    pub(crate) async fn open(nats: &Nats, keys: &str, from: u64) -> Result<Self> {
        let (stream, filter) = (Stream::Bucket.name(), subject(keys));
        let (start, mut wait) = (Instant::now(), FIRST_WAIT / 4);
        let info = loop {
            // Whoever knows the name can read through it, and this one is drawn as inboxes are. Each try has a new one,
            // since a cluster may have placed the last on a server that has just died, and would keep it there.
            let inbox = nats.client.new_inbox();
            let name = inbox.rsplit('.').next().unwrap_or_default();
            let config = json!({
                "name": name, "filter_subject": filter, "deliver_policy": "by_start_sequence", "opt_start_seq": from,
                "ack_policy": "none", "mem_storage": true, "num_replicas": 1,
                "inactive_threshold": nanoseconds(Duration::from_secs(10)),
            });
            let subject = nats.api_subject(&format!("CONSUMER.CREATE.{stream}.{name}.{filter}"));
            let body = json!({"stream_name": stream, "config": config}).to_string();
            match nats.request(&subject, &HeaderMap::new(), body.into(), wait).await {
                Err(error) if nats.may_try_again(&error, start) => {
                    wait += if error.code == code::SILENCE { wait / 2 } else { Duration::ZERO };
                    sleep(PAUSE).await;
                }
                outcome => break outcome?,
            }
        };
        Ok(Self { puller: Puller::new(nats, &info, 0).await?, deliveries: 0, left: number(&info["num_pending"]) })
    }

    /// The next change, or `None` when a request expires. On a busy server it may do so while changes wait.
    pub(crate) async fn next(&mut self) -> Result<Option<Change>> {
        loop {
            self.puller.open(BATCH).await?;
            match self.puller.next().await? {
                Pulled::Message(message, position) => {
                    self.deliveries += 1;
                    if position.delivery != self.deliveries {
                        return Err(Error::new("a change was lost on its way"));
                    }
                    self.left = position.left;
                    let is_deleted = message
                        .headers
                        .iter()
                        .flat_map(pairs)
                        .any(|(name, value)| deletes(name.as_ref(), value.as_str()));
                    return Ok(Some(Change::new(&message.subject, message.payload, is_deleted, position.sequence)));
                }
                Pulled::Expired => return Ok(None),
                Pulled::Filled => {}
            }
        }
    }

    /// Adds the changes up to the present.
    pub(crate) async fn read_rest(mut self, changes: &mut Vec<Change>) -> Result<()> {
        let mut expiries = 0;
        // Changes that were counted may since have been purged, and a subscriber may not ask whether they were.
        while self.left > 0 && expiries < 5 {
            let change = self.next().await?;
            expiries = if change.is_some() { 0 } else { expiries + 1 };
            changes.extend(change);
        }
        Ok(())
    }
}

#[test]
fn version_1_of_an_entry_stays_as_it_is() {
    let stored = r#"{"version":1,"xpath":"/p:a = \"é\"","namespaces":{"":"urn:d","p":"urn:p"}}"#;
    let Entry { xpath, namespaces, results, tag } = decode(stored.as_bytes()).unwrap();
    assert_eq!((&*xpath, namespaces.get(""), namespaces.get("p")), ("/p:a = \"é\"", Some("urn:d"), Some("urn:p")));
    assert_eq!(encode(&xpath, &namespaces, results, tag), stored);
    assert_eq!(encode("/a", &Namespaces::new(), false, None), r#"{"version":1,"xpath":"/a"}"#);
    assert_eq!(encode("/a", &Namespaces::new(), true, None), r#"{"version":1,"xpath":"/a","results":true}"#);
    assert_eq!(decode_retention(br#"{"version":1,"retention_seconds":90}"#).unwrap(), Duration::from_secs(90));
    assert_eq!(decode("\u{FEFF}{ \"xpath\": \"/a\",\r\n \"version\": 1 }\r\n".as_bytes()).unwrap().xpath, "/a");
    for (bad, cause) in [
        ("/a", "write {"),
        (r#"{"xpath":"/a"}"#, "missing field `version`"),
        (r#"{"version":2,"query":[]}"#, "it has version 2"),
        (r#"{"version":1,"xpath":"/a","namespace":{}}"#, "unknown field `namespace`"),
        (r#"{"version":1,"xpath":"/a","namespaces":{"xmlns":"u"}}"#, "cannot bind"),
    ] {
        assert!(decode(bad.as_bytes()).err().unwrap().to_string().contains(cause), "{bad}");
    }
}
