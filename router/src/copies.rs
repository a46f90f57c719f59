//! The copies that are made of a message, and what their headers say in the room that the payload leaves.

use std::sync::Arc;

use async_nats::header::NATS_MESSAGE_ID;
use async_nats::{HeaderMap, HeaderName, Subject};
use bytes::Bytes;

use crate::names::{DEAD, HOP, TO};
use crate::streams::Stream;

/// JetStream refuses more.
const MAX_HEADER_BYTES: usize = u16::MAX as usize;
/// `NATS/1.0` and two line ends.
const FRAME_BYTES: usize = 12;
const MAX_CAUSE_CHARACTERS: usize = 500;

/// A message as it came in.
pub struct Original {
    /// Where it was first published.
    pub subject: Subject,
    /// The publisher's, without those that would pass for a router's or would instruct JetStream.
    headers: HeaderMap,
    pub(crate) payload: Bytes,
    /// The same at each redelivery, and for no other message.
    id: Option<String>,
    /// Why it cannot be routed.
    pub(crate) fault: Option<&'static str>,
}

impl Original {
    pub(crate) fn new(subject: Subject, given: Option<HeaderMap>, payload: Bytes, id: Option<String>) -> Self {
        let mut headers = HeaderMap::new();
        for (name, values) in given.iter().flat_map(HeaderMap::iter) {
            let text: &str = name.as_ref();
            let starts = |start: &str| text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start));
            if !starts("Xsieve-") && !starts("Nats-") {
                values.iter().for_each(|value| headers.append(name.clone(), value.clone()));
            }
        }
        Self { subject, headers, payload, id, fault: None }
    }

    /// About what it occupies while it waits.
    pub(crate) fn bytes(&self) -> usize {
        self.subject.len() + header_bytes(&self.headers) + self.payload.len() + 256
    }
}

fn line_bytes(name: &HeaderName, value: &str) -> usize {
    AsRef::<str>::as_ref(name).len() + value.len() + 4
}

fn header_bytes(headers: &HeaderMap) -> usize {
    headers.iter().flat_map(|(name, values)| values.iter().map(|value| line_bytes(name, value.as_str()))).sum()
}

/// A copy on its way out.
pub struct Outgoing {
    pub(crate) stream: Stream<'static>,
    pub(crate) subject: Subject,
    original: Arc<Original>,
    /// With the original's id, it tells this copy from all others, since a stream removes duplicates across subjects.
    tag: Subject,
    /// A header that lists names with commas, and may be cut.
    list: Option<(HeaderName, String)>,
    cause: Option<String>,
    /// Whether it has nothing but the id, the publisher's headers and the payload.
    is_plain: bool,
}

impl Outgoing {
    /// A copy that says nothing of its own, on a subject under `xsieve.to`.
    pub fn plain(original: &Arc<Original>, subject: Subject) -> Self {
        let (original, tag) = (Arc::clone(original), subject.clone());
        Self { stream: Stream::Out, subject, original, tag, list: None, cause: None, is_plain: true }
    }

    /// A copy that names its matches, with commas between, and its first subject.
    pub fn for_subscriber(original: &Arc<Original>, subject: Subject, names: String) -> Self {
        let list = Some((const { HeaderName::from_static("Xsieve-Matches") }, names));
        Self { list, is_plain: false, ..Self::plain(original, subject) }
    }

    /// The first subject goes in the new one, where the largest payload cannot crowd it out.
    pub(crate) fn for_link(original: &Arc<Original>, link: &Subject) -> Self {
        let subject = format!("{link}.{}", original.subject).into();
        Self { stream: Stream::Hop, subject, ..Self::plain(original, link.clone()) }
    }

    pub(crate) fn malformed(original: &Arc<Original>, cause: &str) -> Self {
        Self::dead(original, "malformed", "", cause)
    }

    /// Each partition has undecided subscriptions of its own.
    pub(crate) fn undecided(original: &Arc<Original>, partition: &str, keys: String) -> Self {
        let cause = "subscriptions ran out of their work budget";
        let list = Some((HeaderName::from_static("Xsieve-Undecided"), keys));
        Self { list, ..Self::dead(original, "undecided", partition, cause) }
    }

    fn dead(original: &Arc<Original>, kind: &str, tag: &str, cause: &str) -> Self {
        Self {
            stream: Stream::Dead,
            tag: format!("{kind}.{tag}").into(),
            cause: Some(cause.chars().take(MAX_CAUSE_CHARACTERS).collect()),
            is_plain: false,
            ..Self::plain(original, format!("{DEAD}{kind}").into())
        }
    }

    /// What to send when this can never be stored: a dead letter, then one without the payload, then nothing.
    pub(crate) fn instead(&self, cause: &str) -> Option<Self> {
        if self.stream != Stream::Dead {
            return Some(Self::dead(&self.original, "undeliverable", &self.tag, &format!("{}: {cause}", self.tag)));
        }
        let Original { subject, id, payload, .. } = &*self.original;
        (!payload.is_empty()).then(|| Self {
            original: Arc::new(Original::new(subject.clone(), None, Bytes::new(), id.clone())),
            cause: self.cause.as_ref().map(|cause| format!("{cause}; the payload is left out")),
            subject: self.subject.clone(),
            tag: self.tag.clone(),
            list: self.list.clone(),
            ..*self
        })
    }

    /// The subject of its subscriber or link. A dead letter has none.
    pub(crate) fn recipient(&self) -> Option<&str> {
        (self.stream != Stream::Dead).then_some(&self.tag)
    }

    pub(crate) fn cause(&self) -> Option<&str> {
        self.cause.as_deref()
    }

    pub(crate) fn payload(&self) -> &Bytes {
        &self.original.payload
    }

    /// Its headers and their size. Each is put in if it fits, in order of importance.
    pub(crate) fn headers(&self, max_payload: usize) -> (HeaderMap, usize) {
        let original = &*self.original;
        let room = max_payload.saturating_sub(original.payload.len()).min(MAX_HEADER_BYTES).saturating_sub(FRAME_BYTES);
        let mut block = Block { headers: HeaderMap::new(), room };
        if let Some(left) = room.checked_sub(header_bytes(&original.headers)) {
            block = Block { headers: original.headers.clone(), room: left };
        }
        let tag = self.tag.strip_prefix(TO).or_else(|| self.tag.strip_prefix(HOP)).unwrap_or(&self.tag);
        let notes = [
            self.cause.clone().map(|cause| (const { HeaderName::from_static("Xsieve-Error") }, cause)),
            original.id.as_ref().map(|id| (NATS_MESSAGE_ID, [id, ".", tag].concat())),
            (!self.is_plain)
                .then(|| (const { HeaderName::from_static("Xsieve-Subject") }, original.subject.as_str().into())),
        ];
        let needed: usize =
            notes.iter().chain([&self.list]).flatten().map(|(name, value)| line_bytes(name, value)).sum();
        match &self.list {
            Some((name, list)) if needed > block.room => block.put_cut(notes, name, list),
            list => notes.into_iter().chain([list.clone()]).flatten().for_each(|(name, value)| block.put(name, value)),
        }
        (block.headers, FRAME_BYTES + room - block.room)
    }
}

struct Block {
    headers: HeaderMap,
    room: usize,
}

impl Block {
    fn put(&mut self, name: HeaderName, value: String) {
        if let Some(left) = self.room.checked_sub(line_bytes(&name, &value)) {
            self.room = left;
            self.headers.insert(name, value);
        }
    }

    /// Puts in the notes, as much of the list as fits, and the count of the names left out, which has first claim.
    fn put_cut(&mut self, notes: [Option<(HeaderName, String)>; 3], name: &HeaderName, list: &str) {
        let (marker, count) = (HeaderName::from_static("Xsieve-Truncated"), list.split(',').count());
        let reserved = line_bytes(&marker, &count.to_string()).min(self.room);
        self.room -= reserved;
        notes.into_iter().flatten().for_each(|(name, value)| self.put(name, value));
        // A whole list needs no count, and may use its room.
        if line_bytes(name, list) <= self.room + reserved {
            self.room += reserved;
            return self.put(name.clone(), list.into());
        }
        let most = self.room.saturating_sub(line_bytes(name, ""));
        let end = list.as_bytes()[..=most].iter().rposition(|&byte| byte == b',');
        if let Some(end) = end {
            self.put(name.clone(), list[..end].into());
        }
        self.room += reserved;
        self.put(marker, end.map_or(count, |end| list[end..].matches(',').count()).to_string());
    }
}

#[test]
fn headers_fit_any_room_and_account_for_every_name() {
    let names: Vec<_> = (0..40).map(|number| format!("name{number}")).collect();
    let mut given = HeaderMap::new();
    given.insert("Type", "xml");
    let original = Arc::new(Original::new("in.a".into(), Some(given), vec![0; 100].into(), Some("7".into())));
    let copy = Outgoing::for_subscriber(&original, "xsieve.to.alice".into(), names.join(","));
    for room in 0..500 {
        let (headers, bytes) = copy.headers(100 + room);
        assert_eq!(bytes, FRAME_BYTES + header_bytes(&headers));
        assert!(headers.is_empty() || bytes <= room, "{room}");
        assert_eq!(headers.get("Type").is_some(), room >= 23);
        let listed: Vec<_> = headers.get("Xsieve-Matches").iter().flat_map(|list| list.as_str().split(',')).collect();
        assert_eq!(listed, names[..listed.len()]);
        let left_out = headers.get("Xsieve-Truncated").map(|count| count.as_str().parse::<usize>().unwrap());
        assert!(left_out != Some(0) && (room < 45 || listed.len() + left_out.unwrap_or(0) == 40), "{room}");
    }
    assert_eq!(copy.headers(1000).0.get("Nats-Msg-Id").unwrap().as_str(), "7.alice");
}
