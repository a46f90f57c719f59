//! The key-value bucket of subscriptions: its format, and reading and writing it.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::HeaderMap;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xsieve::Namespaces;

use crate::connection::{FIRST_WAIT, Nats, nanoseconds, number};
use crate::error::{Error, Result};
use crate::names::KEY;
use crate::pull::{Pulled, Puller};
use crate::streams::{Storage, Stream};
use crate::unreadable::Stored;

const VERSION: u64 = 1;
const OPERATION: &str = "KV-Operation";
/// Marks a key that a newer server has let expire.
const MARKER: &str = "Nats-Marker-Reason";

pub(crate) fn subject(key: &str) -> String {
    format!("{KEY}{key}")
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    version: u64,
    xpath: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    namespaces: BTreeMap<String, String>,
}

pub(crate) fn encode(xpath: &str, namespaces: &Namespaces) -> Bytes {
    let namespaces = namespaces.iter().map(|(prefix, uri)| (prefix.into(), uri.into())).collect();
    let entry = Entry { version: VERSION, xpath: xpath.into(), namespaces };
    serde_json::to_vec(&entry).expect("strings and a number make JSON").into()
}

pub(crate) fn decode(value: &[u8]) -> Result<(String, Namespaces)> {
    let value = value.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(value);
    let entry = serde_json::from_slice::<Entry>(value);
    let version = match &entry {
        Ok(entry) => Some(entry.version),
        Err(_) => serde_json::from_slice::<Value>(value).ok().and_then(|value| value["version"].as_u64()),
    };
    if let Some(version) = version.filter(|&version| version != VERSION) {
        return Err(Error::new(format_args!("it has version {version}, and this router reads version {VERSION}")));
    }
    let entry = entry.map_err(|error| Error::new(error).within(r#"write {"version":1,"xpath":"..."}"#))?;
    let mut namespaces = Namespaces::new();
    entry.namespaces.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri)).map_err(Error::new)?;
    Ok((entry.xpath, namespaces))
}

/// Puts each key's value, or deletes the key, many at a time. Returns the highest revision.
pub(crate) async fn write(nats: &Nats, storage: &Storage, changes: Vec<(String, Option<Bytes>)>) -> Result<u64> {
    let mut requests = changes.into_iter().map(|(key, value)| {
        let mut headers = HeaderMap::new();
        if value.is_none() {
            headers.insert(OPERATION, "DEL");
        }
        (subject(&key), headers, value.unwrap_or_default())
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

    /// The first change from a revision on, fetched in a way that no header can upset.
    pub(crate) async fn fetch(nats: &Nats, from: u64) -> Result<Option<Self>> {
        let stored = Stored::fetch(nats, Stream::Bucket.name(), &subject(">"), from).await?;
        Ok(stored.map(|Stored { subject, headers, payload, sequence, .. }| {
            let headers = String::from_utf8_lossy(&headers);
            let mut lines = headers.lines().filter_map(|line| line.split_once(':'));
            Self::new(&subject, payload, lines.any(|(name, value)| deletes(name, value.trim())), sequence)
        }))
    }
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
        // Whoever knows the name can read through it, and this one is drawn as inboxes are.
        let inbox = nats.client.new_inbox();
        let name = inbox.rsplit('.').next().unwrap_or_default();
        let config = json!({
            "name": name, "filter_subject": filter, "deliver_policy": "by_start_sequence", "opt_start_seq": from,
            "ack_policy": "none", "mem_storage": true, "num_replicas": 1,
            "inactive_threshold": nanoseconds(Duration::from_secs(10)),
        });
        let operation = format!("CONSUMER.CREATE.{stream}.{name}.{filter}");
        let info = nats.api(&operation, json!({"stream_name": stream, "config": config})).await?;
        Ok(Self { puller: Puller::new(nats, &info, 0).await?, deliveries: 0, left: number(&info["num_pending"]) })
    }

    /// The next change, or `None` when a request expires. On a busy server it may do so while changes wait.
    pub(crate) async fn next(&mut self) -> Result<Option<Change>> {
        loop {
            self.puller.open().await?;
            match self.puller.next().await? {
                Pulled::Message(message, position) => {
                    self.deliveries += 1;
                    if position.delivery != self.deliveries {
                        return Err(Error::new("a change was lost on its way"));
                    }
                    self.left = position.left;
                    let mut headers = message.headers.iter().flat_map(HeaderMap::iter);
                    let is_deleted =
                        headers.any(|(name, values)| values.iter().any(|value| deletes(name.as_ref(), value.as_str())));
                    return Ok(Some(Change::new(&message.subject, message.payload, is_deleted, position.sequence)));
                }
                Pulled::Expired => return Ok(None),
                Pulled::Filled => {}
            }
        }
    }

    /// The changes up to the present.
    pub(crate) async fn rest(mut self) -> Result<Vec<Change>> {
        let (mut changes, mut expiries) = (Vec::new(), 0);
        // Changes that were counted may since have been purged, and a subscriber may not ask whether they were.
        while self.left > 0 && expiries < 5 {
            let change = self.next().await?;
            expiries = if change.is_some() { 0 } else { expiries + 1 };
            changes.extend(change);
        }
        Ok(changes)
    }
}

#[test]
fn version_1_of_an_entry_stays_as_it_is() {
    let stored = r#"{"version":1,"xpath":"/p:a = \"é\"","namespaces":{"":"urn:d","p":"urn:p"}}"#;
    let (xpath, namespaces) = decode(stored.as_bytes()).unwrap();
    assert_eq!((&*xpath, namespaces.get(""), namespaces.get("p")), ("/p:a = \"é\"", Some("urn:d"), Some("urn:p")));
    assert_eq!(encode(&xpath, &namespaces), stored);
    assert_eq!(encode("/a", &Namespaces::new()), r#"{"version":1,"xpath":"/a"}"#);
    assert_eq!(decode("\u{FEFF}{ \"xpath\": \"/a\",\r\n \"version\": 1 }\r\n".as_bytes()).unwrap().0, "/a");
    for (bad, cause) in [
        ("/a", "write {"),
        (r#"{"xpath":"/a"}"#, "missing field `version`"),
        (r#"{"version":2,"query":[]}"#, "it has version 2"),
        (r#"{"version":1,"xpath":"/a","namespace":{}}"#, "unknown field `namespace`"),
        (r#"{"version":1,"xpath":"/a","namespaces":{"xmlns":"u"}}"#, "cannot bind"),
    ] {
        assert!(decode(bad.as_bytes()).unwrap_err().to_string().contains(cause), "{bad}");
    }
}
