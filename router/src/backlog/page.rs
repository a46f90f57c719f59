//! A page of the backlog: some copies in order, with each message written once.
//!
//! A page is stored as one byte for its version, and then a [`Page`] in the encoding of the `postcard` crate.

use std::sync::Arc;
use std::time::SystemTime;

use async_nats::{HeaderName, HeaderValue, Subject};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backlog::parts;
use crate::error::{Error, Result};
use crate::input::original::{Original, header_map, pairs};
use crate::names::Recipient;
use crate::nats::connection::Nats;
use crate::output::copies::{List, Outgoing};

const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    /// When the copies were made. Their retention counts from then.
    pub(super) time: SystemTime,
    /// Recipients whose copies in all earlier pages are discarded.
    pub(super) purged: Vec<Recipient>,
    messages: Vec<Message>,
}

#[derive(Serialize, Deserialize)]
struct Message {
    subject: Subject,
    headers: Vec<(String, String)>,
    marks: Vec<(String, String)>,
    id: Option<String>,
    payload: Bytes,
    /// Each with the names that matched, or a link's answers, and how many names are left out.
    copies: Vec<(Recipient, Option<(String, usize)>)>,
}

impl Page {
    pub(super) fn of(copies: &[Outgoing]) -> Self {
        let text = |(name, value): (&HeaderName, &HeaderValue)| (name.to_string(), value.to_string());
        let stored = |copy: &Outgoing| {
            Some((copy.recipient()?.clone(), copy.list.clone().map(|list| (list.names, list.left_out))))
        };
        let message = |copies: &[Outgoing]| {
            let original = &*copies[0].original;
            Message {
                subject: original.subject.clone(),
                headers: pairs(&original.headers).map(text).collect(),
                marks: original.marks.iter().map(|(name, value)| (name.to_string(), value.clone())).collect(),
                id: original.id.clone(),
                payload: original.payload.clone(),
                copies: copies.iter().filter_map(stored).collect(),
            }
        };
        let messages = copies.chunk_by(|one, next| Arc::ptr_eq(&one.original, &next.original)).map(message).collect();
        Self { time: SystemTime::now(), purged: Vec::new(), messages }
    }

    pub(super) fn into_copies(self) -> Vec<Outgoing> {
        let header = |(name, value): (String, String)| Some((name.parse::<HeaderName>().ok()?, value));
        let mut copies = Vec::new();
        for Message { subject, headers, marks, id, payload, copies: own } in self.messages {
            let mut original = Original::new(subject, None, payload, id);
            original.marks = marks.into_iter().filter_map(header).collect();
            original.headers = header_map(headers);
            let original = Arc::new(original);
            copies.extend(own.into_iter().map(|(recipient, list)| Outgoing {
                list: list.map(|(names, left_out)| List { names, left_out }),
                ..Outgoing::plain(&original, recipient)
            }));
        }
        copies
    }

    /// Has the mover discard what waits for a recipient. Returns the sequence number of the page that says so.
    pub(crate) async fn purge(nats: &Nats, subject: &str, recipient: &Recipient) -> Result<u64> {
        let page = Self { purged: vec![recipient.clone()], ..Self::of(&[]) };
        Ok(parts::write(nats, subject, encode(&page), None).await?.last)
    }
}

/// A page or the ledger, as it is stored.
pub(super) fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_extend(value, vec![VERSION]).expect("the clock is past 1970").into()
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes {
        [VERSION, body @ ..] => postcard::from_bytes(body).map_err(|error| Error::new(error).within("it is damaged")),
        _ => Err(Error::new(format_args!("it does not have version {VERSION}, which this router reads"))),
    }
}

#[test]
fn version_1_of_a_page_stays_as_it_is() {
    let stored =
        b"\x01\x05\x00\x01\x0exsieve.hop.old\x01\x04in.a\x01\x01K\x01v\x01\x0dXsieve-Record\x012\x01\x017\x04<a/>\
                   \x02\x0dxsieve.to.bob\x01\x03x,y\x03\x0fxsieve.hop.rome\x00";
    let page: Page = decode(stored).unwrap();
    let (time, purged) = (page.time, page.purged.clone());
    assert_eq!(
        (time.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs(), purged[0].to_string()),
        (5, "hop=old".into())
    );
    let copies = page.into_copies();
    assert_eq!(
        Vec::from_iter(copies.iter().map(|copy| copy.subject().to_string())),
        ["xsieve.to.bob", "xsieve.hop.rome.in.a"]
    );
    let (headers, _) = copies[0].headers(1000);
    let values =
        ["K", "Xsieve-Record", "Nats-Msg-Id", "Xsieve-Matches"].map(|name| headers.get(name).unwrap().as_str());
    assert_eq!((values, &*copies[1].original.payload), (["v", "2", "7.bob", "x,y"], &b"<a/>"[..]));
    assert_eq!(encode(&Page { time, purged, ..Page::of(&copies) }), &stored[..]);
}
