//! Stores a value of any length in a stream, as messages that follow each other with none between.
//!
//! Each part has a header such as `Xsieve-Part: 8f3a 0 2`: a random name for the value, the part's index, and the
//! number of parts. If another writer's message comes between two parts, the writer stores the whole value again, and
//! readers pass over the broken one. So a reader never has to wait for a writer that may have died.

use std::ops::RangeInclusive;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SEQUENCE;
use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{Stream as Flow, StreamExt, TryStreamExt, stream};

use crate::error::Result;
use crate::nats::connection::{FIRST_WAIT, Nats, number};
use crate::nats::stored::Stored;
use crate::nats::streams::Stream;

const PART: &str = "Xsieve-Part";
/// More than the headers of a part take.
pub(super) const HEADER_BYTES: usize = 200;
/// Long enough for a new leader to catch up with its stream.
pub(super) const PATIENCE: Duration = Duration::from_millis(500);

/// A value, with the sequence numbers of its first and its last part.
pub(super) struct Whole {
    pub(super) first: u64,
    pub(super) last: u64,
    pub(super) bytes: Bytes,
}

/// Stores a value. With `after`, it fails unless that is still the stream's last sequence number.
pub(super) async fn write(nats: &Nats, subject: &str, bytes: Bytes, mut after: Option<u64>) -> Result<Whole> {
    let most = nats.client.max_payload().saturating_sub(HEADER_BYTES).max(1);
    let count = bytes.len().div_ceil(most);
    loop {
        let name = fastrand::u64(..);
        let send = async |index: usize| {
            let mut headers = HeaderMap::new();
            headers.insert(PART, format!("{name:x} {index} {count}"));
            if let Some(last) = after.filter(|_| index == 0) {
                headers.insert(NATS_EXPECTED_LAST_SEQUENCE, last.to_string());
            }
            let part = bytes.slice(index * most..bytes.len().min((index + 1) * most));
            nats.request(subject, &headers, part, 2 * FIRST_WAIT).await.map(|receipt| number(&receipt["seq"]))
        };
        // A writer that has lost its turn must store no part at all, or it would take the turn of the other too.
        let mut sequences = if after.is_some() { vec![send(0).await?] } else { Vec::new() };
        sequences.extend(try_join_all((sequences.len()..count).map(send)).await?);
        let (first, last) = (sequences[0], sequences[count - 1]);
        if sequences.into_iter().eq(first..=last) {
            return Ok(Whole { first, last, bytes });
        }
        after = after.and(Some(first));
    }
}

/// The whole values among these sequence numbers. It asks for `ahead` messages at a time.
///
/// The last numbers may have no messages, since a server takes back one that goes past the account's limit. A new leader
/// may also lack them for a moment. So it ends there only after it has waited for `patience`, and asked again.
pub(super) fn read(
    nats: &Nats,
    stream: Stream<'static>,
    sequences: RangeInclusive<u64>,
    ahead: usize,
    patience: Duration,
) -> impl Flow<Item = Result<Whole>> + Send + use<> {
    let (nats, mut assembly) = (nats.clone(), Assembly::default());
    let fetch = move |sequence| {
        let nats = nats.clone();
        async move {
            let mut stored = Stored::fetch(&nats, stream.name(), ">", sequence).await?;
            if stored.is_none() && !patience.is_zero() {
                tokio::time::sleep(patience).await;
                stored = Stored::fetch(&nats, stream.name(), ">", sequence).await?;
            }
            // In place of a deleted message, the server gives the next one, which comes again in its own turn.
            Ok(stored.map(|stored| (stored.sequence == sequence).then_some(stored)))
        }
    };
    let fetched = stream::iter(sequences).map(fetch).buffered(ahead);
    let fetched = fetched.try_take_while(|found| std::future::ready(Ok(found.is_some()))).map_ok(Option::flatten);
    fetched.try_filter_map(move |stored| std::future::ready(Ok(stored.and_then(|stored| assembly.add(stored)))))
}

/// The parts so far of one value.
#[derive(Default)]
struct Assembly {
    name: String,
    first: u64,
    parts: Vec<Bytes>,
}

impl Assembly {
    fn add(&mut self, stored: Stored) -> Option<Whole> {
        let mut words = stored.header(PART)?.split(' ');
        let (name, index, count) =
            (words.next()?, words.next()?.parse::<usize>().ok()?, words.next()?.parse::<usize>().ok()?);
        if index == 0 {
            *self = Self { name: name.into(), first: stored.sequence, parts: Vec::new() };
        }
        if name != self.name || index != self.parts.len() || stored.sequence != self.first + index as u64 {
            return None;
        }
        self.parts.push(stored.payload);
        (self.parts.len() == count).then(|| {
            let bytes = match &self.parts[..] {
                [only] => only.clone(),
                parts => parts.concat().into(),
            };
            Whole { first: self.first, last: stored.sequence, bytes }
        })
    }
}

#[test]
fn a_value_counts_only_if_nothing_stands_between_its_parts() {
    let (mut assembly, time) = (Assembly::default(), std::time::UNIX_EPOCH);
    let headers = ["a 0 2", "b 0 1", "a 1 2", "c 0 2", "d 0 2", "c 1 2", "d 1 2", "e 0 2", "e 1 2", "f 0 2"];
    let add = |(sequence, header): (u64, &str)| {
        let (headers, payload) = (format!("{PART}: {header}\r\n").into(), header[..3].to_string().into());
        assembly.add(Stored { subject: String::new(), headers, payload, sequence, time })
    };
    let wholes: Vec<_> =
        (1..).zip(headers).filter_map(add).map(|whole| (whole.first, whole.last, whole.bytes)).collect();
    assert_eq!(wholes, [(2, 2, "b 0".into()), (8, 9, "e 0e 1".into())]);
}
