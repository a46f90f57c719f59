//! A message as it came in.

use std::time::{Duration, SystemTime};

use async_nats::header::IntoHeaderValue;
use async_nats::{HeaderMap, HeaderName, HeaderValue, Subject};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::backlog::missed::MISSED;
use crate::link::answers::Match;
use crate::matching::cut::Cut;
use crate::nats::stored::Stored;

/// The header of a link's copy that holds its [`LinkNote`].
const LINK_NOTE: &str = "Xsieve-Link";

/// Where and when an input's stream stored a message. A stream that is made anew counts from 1 again, but later.
#[derive(Default)]
pub(crate) struct Id {
    pub(crate) sequence: u64,
    /// In nanoseconds since 1970.
    pub(crate) stored_at: u64,
}

impl Id {
    /// As text, for the stream that has this mark. The ids of a message's copies start with that text.
    pub(crate) fn within(&self, mark: &str) -> String {
        format!("{mark}.{:x}.{:x}", self.sequence, self.stored_at)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').skip(1).map(|digits| u64::from_str_radix(digits, 16).ok());
        Some(Self { sequence: numbers.next()??, stored_at: numbers.next()?? })
    }

    pub(crate) fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.stored_at)
    }
}

/// What the site downstream needs, beside the payload and the other headers, to match a message as this site did.
/// It is JSON in base64, since a server may take the text `Nats-Msg-Id` anywhere in the headers for that header.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct LinkNote {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reserved: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<Cut>,
}

/// A message that copies are made of: one that came in, or a record, results or a notice that the router has made.
#[derive(Clone)]
pub struct Original {
    /// Where it was first published.
    pub subject: Subject,
    /// The publisher's headers that copies get.
    pub(crate) headers: HeaderMap,
    /// The publisher's other headers, which would pass for a router's or would instruct JetStream.
    pub(crate) reserved: Vec<(String, String)>,
    /// Headers that the router gives to every copy.
    pub(crate) marks: Vec<(HeaderName, String)>,
    pub(crate) payload: Bytes,
    /// The same at each redelivery, and for no other message.
    pub(crate) id: Option<String>,
    /// Why it cannot be routed.
    pub(crate) fault: Option<&'static str>,
    /// How the site upstream has cut it.
    pub(crate) cut: Option<Box<Cut>>,
    /// Whether it is the notice of the site upstream that this site has missed messages.
    pub(crate) is_notice: bool,
    /// All that it matches, if the site upstream has told that. If those ask for results, it has no payload.
    pub(crate) matches: Option<Vec<Match>>,
}

impl Original {
    pub(crate) fn new(subject: Subject, given: Option<HeaderMap>, payload: Bytes, id: Option<String>) -> Self {
        let (mut headers, mut reserved) = (HeaderMap::new(), Vec::new());
        for (name, value) in given.iter().flat_map(pairs) {
            let text: &str = name.as_ref();
            let starts = |start: &str| text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start));
            if starts("Xsieve-") || starts("Nats-") {
                reserved.push((text.into(), value.to_string()));
            } else {
                headers.append(name.clone(), value.clone());
            }
        }
        Self {
            subject,
            headers,
            reserved,
            marks: Vec::new(),
            payload,
            id,
            fault: None,
            cut: None,
            is_notice: false,
            matches: None,
        }
    }

    /// A message that was fetched from the stream with this mark. Its id is the one that a delivery would give it.
    pub(crate) fn of_stored(stored: Stored, mark: &str) -> Self {
        let stored_at = stored.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let (id, fault) = (Id { sequence: stored.sequence, stored_at }.within(mark), stored.fault());
        let headers = header_map(stored.headers().filter(|_| fault.is_none()));
        Self { fault, ..Self::new(stored.subject.into(), Some(headers), stored.payload, Some(id)) }
    }

    /// A message that is made of this one, with none of its headers. `part` tells it from the others that are.
    pub(crate) fn derive(&self, part: &str, payload: Bytes) -> Self {
        let id = self.id.as_ref().map(|id| format!("{id}.{part}"));
        Self { marks: self.marks.clone(), ..Self::new(self.subject.clone(), None, payload, id) }
    }

    pub(crate) fn marked(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.marks.push((HeaderName::from_static(name), value.into()));
        self
    }

    /// The headers that it came with.
    pub(crate) fn all_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let usual = pairs(&self.headers).map(|(name, value)| (name.as_ref(), value.as_str()));
        usual.chain(self.reserved.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    /// What subscriptions read as `$name`.
    pub(crate) fn properties(&self) -> impl Iterator<Item = (&str, &str)> {
        [("subject", self.subject.as_str())]
            .into_iter()
            .chain(self.all_headers().filter(|(name, _)| *name != "subject"))
    }

    /// The message as links get it, if that differs.
    pub(crate) fn for_links(&self, cut: Option<&Cut>) -> Option<Self> {
        (cut.is_some() || !self.reserved.is_empty()).then(|| {
            let note = LinkNote { reserved: self.reserved.clone(), cut: cut.cloned() };
            self.clone().marked(LINK_NOTE, BASE64_STANDARD.encode(serde_json::json!(note).to_string()))
        })
    }

    /// Undoes what the router upstream has added to a link's copy. That router lets no publisher set these headers.
    pub(crate) fn across_link(mut self) -> Self {
        self.subject = self.subject.splitn(4, '.').last().unwrap_or_default().to_string().into();
        for (name, value) in std::mem::take(&mut self.reserved) {
            self.is_notice |= name == MISSED;
            if name == LINK_NOTE {
                match BASE64_STANDARD.decode(value).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
                    Some(LinkNote { reserved, cut }) => (self.reserved, self.cut) = (reserved, cut.map(Box::new)),
                    None => self.fault = Some("the header Xsieve-Link is damaged"),
                }
            }
        }
        self
    }

    /// The size of the headers that all its copies have.
    pub(crate) fn header_bytes(&self) -> usize {
        block_bytes(&self.headers) + self.marks.iter().map(|(name, value)| line_bytes(name, value)).sum::<usize>()
    }

    /// About what it occupies while it waits.
    pub(crate) fn bytes(&self) -> usize {
        let reserved: usize = self.reserved.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.subject.len() + self.header_bytes() + reserved + self.payload.len() + 256
    }
}

pub(crate) fn pairs(headers: &HeaderMap) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
    headers.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)))
}

/// A header whose name is malformed is left out.
pub(crate) fn header_map(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl IntoHeaderValue)>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        if let Ok(name) = name.as_ref().parse::<HeaderName>() {
            headers.append(name, value);
        }
    }
    headers
}

/// The size of some headers on the wire, without the lines around them.
pub(crate) fn block_bytes(headers: &HeaderMap) -> usize {
    pairs(headers).map(|(name, value)| line_bytes(name, value.as_str())).sum()
}

/// The size of one header on the wire.
pub(crate) fn line_bytes(name: &HeaderName, value: &str) -> usize {
    AsRef::<str>::as_ref(name).len() + value.len() + 4
}
