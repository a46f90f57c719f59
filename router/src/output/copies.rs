//! The copies that are made of a message, and what their headers say in the room that the payload leaves.

use std::sync::Arc;

use async_nats::header::NATS_MESSAGE_ID;
use async_nats::{HeaderMap, HeaderName, Subject};
use bytes::Bytes;

use crate::input::original::{Original, block_bytes, line_bytes};
use crate::link::answers::ANSWERS;
use crate::names::{DEAD, Recipient};
use crate::nats::streams::Stream;

/// JetStream refuses more.
const MAX_HEADER_BYTES: usize = u16::MAX as usize;
/// `NATS/1.0` and two line ends.
const FRAME_BYTES: usize = 12;
const MAX_CAUSE_CHARACTERS: usize = 500;

/// Why a message is a dead letter.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Malformed,
    Undecided,
    Undeliverable,
}

impl Cause {
    pub(crate) const ALL: [Self; 3] = [Self::Malformed, Self::Undecided, Self::Undeliverable];

    /// The last token of the dead letter's subject.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::Undecided => "undecided",
            Self::Undeliverable => "undeliverable",
        }
    }
}

pub(crate) enum Destination {
    Recipient(Recipient),
    /// `tag` tells this letter from the others about the same message.
    Dead {
        cause: Cause,
        tag: String,
        error: String,
    },
}

/// Names with commas between, for a header that may be cut.
#[derive(Clone)]
pub(crate) struct List {
    pub(crate) names: String,
    /// How many more there were, past what any header could hold.
    pub(crate) left_out: usize,
}

impl List {
    fn new(mut names: String) -> Self {
        let end = names.get(MAX_HEADER_BYTES..).and_then(|rest| rest.find(',')).map(|at| MAX_HEADER_BYTES + at);
        let left_out = end.map_or(0, |end| names.split_off(end).matches(',').count());
        Self { names, left_out }
    }
}

/// A copy on its way out.
pub struct Outgoing {
    pub(crate) destination: Destination,
    pub(crate) original: Arc<Original>,
    /// A subscriber's matches, a link's answers, or the subscriptions that are undecided.
    pub(crate) list: Option<List>,
}

impl Outgoing {
    /// A copy that names neither matches nor its first subject in its headers.
    pub fn plain(original: &Arc<Original>, recipient: Recipient) -> Self {
        Self { destination: Destination::Recipient(recipient), original: Arc::clone(original), list: None }
    }

    /// A copy that names its matches, with commas between, and its first subject.
    pub fn for_subscriber(original: &Arc<Original>, recipient: Recipient, names: String) -> Self {
        Self { list: Some(List::new(names)), ..Self::plain(original, recipient) }
    }

    /// A copy for a link. Its answers are left out if the other headers leave no room for them.
    pub(crate) fn for_link(original: &Arc<Original>, link: Recipient, answers: Option<String>) -> Self {
        Self { list: answers.map(|names| List { names, left_out: 0 }), ..Self::plain(original, link) }
    }

    pub(crate) fn malformed(original: &Arc<Original>, error: &str) -> Self {
        Self::dead(original, Cause::Malformed, "", error)
    }

    /// Each partition has undecided subscriptions of its own.
    pub(crate) fn undecided(original: &Arc<Original>, partition: &str, keys: String) -> Self {
        let error = "subscriptions ran out of their work budget";
        Self { list: Some(List::new(keys)), ..Self::dead(original, Cause::Undecided, partition, error) }
    }

    /// `whose` is a recipient's subject, or the key of a subscription.
    pub(crate) fn undeliverable(original: &Arc<Original>, whose: &str, error: &str) -> Self {
        Self::dead(original, Cause::Undeliverable, whose, &format!("{whose}: {error}"))
    }

    fn dead(original: &Arc<Original>, cause: Cause, tag: &str, error: &str) -> Self {
        let error = error.chars().take(MAX_CAUSE_CHARACTERS).collect();
        let destination = Destination::Dead { cause, tag: format!("{}.{tag}", cause.name()), error };
        Self { destination, original: Arc::clone(original), list: None }
    }

    /// What to send when this can never be stored: a dead letter, then one without the payload, then nothing.
    pub(crate) fn instead(mut self, why: &str) -> Option<Self> {
        match &mut self.destination {
            Destination::Recipient(recipient) => Some(Self::undeliverable(&self.original, recipient.subject(), why)),
            Destination::Dead { .. } if self.original.payload.is_empty() => None,
            Destination::Dead { error, .. } => {
                error.push_str("; the payload is left out");
                let Original { subject, id, .. } = &*self.original;
                self.original = Arc::new(Original::new(subject.clone(), None, Bytes::new(), id.clone()));
                Some(self)
            }
        }
    }

    /// A dead letter has none.
    pub(crate) fn recipient(&self) -> Option<&Recipient> {
        match &self.destination {
            Destination::Recipient(recipient) => Some(recipient),
            Destination::Dead { .. } => None,
        }
    }

    pub(crate) fn stream(&self) -> Stream<'static> {
        self.recipient().map_or(Stream::Dead, Stream::of)
    }

    pub(crate) fn subject(&self) -> Subject {
        match &self.destination {
            // The first subject goes in the new one, where the largest payload cannot crowd it out.
            Destination::Recipient(link) if link.is_link() => {
                format!("{}.{}", link.subject(), self.original.subject).into()
            }
            Destination::Recipient(subscriber) => subscriber.subject().clone(),
            Destination::Dead { cause, .. } => format!("{DEAD}{}", cause.name()).into(),
        }
    }

    /// Its headers and their size. Each is put in if it fits, in order of importance.
    pub(crate) fn headers(&self, max_payload: usize) -> (HeaderMap, usize) {
        let (original, is_for_link) = (&*self.original, self.recipient().is_some_and(Recipient::is_link));
        let room = header_room(original, max_payload);
        let mut block = Block { headers: HeaderMap::new(), room };
        if let Some(left) = room.checked_sub(block_bytes(&original.headers)) {
            block = Block { headers: original.headers.clone(), room: left };
        }
        original.marks.iter().for_each(|(name, value)| block.put(name.clone(), value.clone()));
        // A stream removes duplicates across subjects, so the id must also tell this copy from the message's others.
        let (tag, error, list_name) = match &self.destination {
            Destination::Recipient(to) if is_for_link => (to.token(), None, const { HeaderName::from_static(ANSWERS) }),
            Destination::Recipient(to) => (to.token(), None, const { HeaderName::from_static("Xsieve-Matches") }),
            Destination::Dead { tag, error, .. } => (&**tag, Some(error), HeaderName::from_static("Xsieve-Undecided")),
        };
        let notes = [
            error.map(|error| (const { HeaderName::from_static("Xsieve-Error") }, error.clone())),
            original.id.as_ref().map(|id| (NATS_MESSAGE_ID, [id, ".", tag].concat())),
            (self.list.is_some() && !is_for_link || error.is_some())
                .then(|| (const { HeaderName::from_static("Xsieve-Subject") }, original.subject.as_str().into())),
        ];
        let needed: usize = notes.iter().flatten().map(|(name, value)| line_bytes(name, value)).sum();
        match &self.list {
            Some(list) if !is_for_link && needed + line_bytes(&list_name, &list.names) > block.room => {
                block.put_cut(notes, &list_name, list);
            }
            list => {
                let list = list.as_ref().map(|list| (list_name, list.names.clone()));
                notes.into_iter().chain([list]).flatten().for_each(|(name, value)| block.put(name, value));
            }
        }
        (block.headers, FRAME_BYTES + room - block.room)
    }
}

/// How many bytes the lines of a copy's headers may take.
pub(crate) fn header_room(original: &Original, max_payload: usize) -> usize {
    max_payload.saturating_sub(original.payload.len()).min(MAX_HEADER_BYTES).saturating_sub(FRAME_BYTES)
}

struct Block {
    headers: HeaderMap,
    room: usize,
}

impl Block {
    fn put(&mut self, name: HeaderName, value: impl Into<String>) {
        let value = value.into();
        if let Some(left) = self.room.checked_sub(line_bytes(&name, value.as_str())) {
            self.room = left;
            self.headers.insert(name, value);
        }
    }

    /// Puts in the notes, as much of the list as fits, and the count of the names left out, which has first claim.
    fn put_cut(&mut self, notes: [Option<(HeaderName, String)>; 3], name: &HeaderName, list: &List) {
        let List { names: list, left_out } = list;
        let (marker, count) = (HeaderName::from_static("Xsieve-Truncated"), list.split(',').count() + left_out);
        let reserved = line_bytes(&marker, &count.to_string()).min(self.room);
        self.room -= reserved;
        notes.into_iter().flatten().for_each(|(name, value)| self.put(name, value));
        // A whole list needs no count, and may use its room.
        if line_bytes(name, list) <= self.room + reserved {
            self.room += reserved;
            return self.put(name.clone(), list.as_str());
        }
        let most = self.room.saturating_sub(line_bytes(name, ""));
        let end = list.as_bytes()[..=most].iter().rposition(|&byte| byte == b',');
        if let Some(end) = end {
            self.put(name.clone(), &list[..end]);
        }
        self.room += reserved;
        self.put(marker, end.map_or(count, |end| list[end..].matches(',').count() + left_out).to_string());
    }
}

#[test]
fn headers_fit_any_room_and_account_for_every_name() {
    let names: Vec<_> = (0..40).map(|number| format!("name{number}")).collect();
    let mut given = HeaderMap::new();
    given.insert("Type", "xml");
    let original = Arc::new(Original::new("in.a".into(), Some(given), vec![0; 100].into(), Some("7".into())));
    let copy = Outgoing::for_subscriber(&original, Recipient::named("alice"), names.join(","));
    for room in 0..500 {
        let (headers, bytes) = copy.headers(100 + room);
        assert_eq!(bytes, FRAME_BYTES + block_bytes(&headers));
        assert!(headers.is_empty() || bytes <= room, "{room}");
        assert_eq!(headers.get("Type").is_some(), room >= 23);
        let listed: Vec<_> = headers.get("Xsieve-Matches").iter().flat_map(|list| list.as_str().split(',')).collect();
        assert_eq!(listed, names[..listed.len()]);
        let left_out = headers.get("Xsieve-Truncated").map(|count| count.as_str().parse::<usize>().unwrap());
        assert!(left_out != Some(0) && (room < 45 || listed.len() + left_out.unwrap_or(0) == 40), "{room}");
    }
    assert_eq!(copy.headers(1000).0.get("Nats-Msg-Id").unwrap().as_str(), "7.alice");
}
