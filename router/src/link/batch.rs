//! What a courier and a receiver send each other.
//!
//! A batch is some [`Item`]s, one after another, in the encoding of the `postcard` crate. The batches of a *round* form
//! one zstd stream, which is flushed after each. So a batch can be read as soon as it has come, and whatever it shares
//! with earlier messages is sent as a reference: a quote of 160 bytes takes about 20.
//!
//! The stream travels in chunks, each a NATS message:
//!
//! ```text
//! round (1 byte) | kind (1 byte) | a part of the stream | CRC-32 of all that, and of the round's chunks before (4 bytes)
//! ```
//!
//! A lost chunk therefore shows in the next one, as a damaged one does. The receiver then orders a new round.

use std::io::Write;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_nats::Subject;
use async_nats::header::NATS_MESSAGE_ID;
use bytes::Bytes;
use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use zstd::stream::raw::{CParameter, DParameter, Decoder, InBuffer, Operation, OutBuffer};
use zstd::stream::write::Encoder;

use crate::error::{Error, Result};
use crate::input::original::{Id, Original, header_map};
use crate::link::answers::{ANSWERS, Answers};
use crate::names::fingerprint;
use crate::nats::pull::BATCH;
use crate::nats::streams::Stream;

/// A batch ends with the item that takes it past this size, or with the [`BATCH`]th.
const BATCH_BYTES: usize = 256 << 10;
/// More than an item has beside its payload and its headers.
const ITEM_BYTES: usize = 64 << 10;
/// A link of 10 kbit/s brings a chunk within four seconds, which shows that the courier is alive.
const CHUNK_BYTES: usize = 4 << 10;
/// Of the levels that compress faster than a thin link carries, higher ones save little more.
const LEVEL: i32 = 7;
/// A reference reaches back two to the power of this many bytes. Both ends hold that much.
const WINDOW_LOG: u32 = 21;

/// The kinds of chunk: one within a batch, the last of a batch, and the last of a courier that has closed.
const PART: u8 = 0;
const LAST: u8 = 1;
const END: u8 = 2;

/// A receiver sends a *heartbeat* this often, which is an order with a reply subject. The courier answers with an empty
/// chunk, and if the courier has gone, the server says so.
pub(super) const BEAT_PERIOD: Duration = Duration::from_secs(1);

/// What a receiver tells its courier. Each order has the whole state, so a lost one is made up for by the next.
/// Messages are numbered from 0, in the order in which the courier has taken them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Order {
    /// How many messages the site has finished.
    pub(super) done: u64,
    /// When this changes, the courier starts a new stream, with the message `first`.
    pub(super) round: u8,
    pub(super) first: u64,
    /// The messages that must come with their payloads in that round, in ascending order.
    pub(super) whole: Vec<u64>,
    pub(super) stage: Stage,
}

impl Order {
    pub(super) fn encode(&self) -> Bytes {
        postcard::to_stdvec(self).expect("numbers can be encoded").into()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Stage {
    #[default]
    Open,
    /// The courier is to take no more copies, and send those that it has.
    Closing,
    /// The site takes no more, and the courier is to give back the rest.
    Gone,
}

/// A link's copy.
#[derive(Serialize, Deserialize)]
pub(super) struct Item {
    subject: Subject,
    headers: Vec<(String, String)>,
    /// Its [`Id`], which is sent as the difference from that of the round's item before.
    sequence: u64,
    stored_at: u64,
    pub(super) answers: Option<Answers>,
    /// `None` if the answers have all that the site wants. The headers are then left out too.
    pub(super) payload: Option<Bytes>,
}

impl Item {
    /// `last` is the id of the item before, and becomes this one's.
    fn of(copy: &Original, must_be_whole: bool, last: &mut Id) -> Self {
        let id = copy.id.as_deref().and_then(Id::parse).expect("a stream gives each message an id");
        let before = std::mem::replace(last, id);
        let header = copy.all_headers().find(|(name, _)| *name == ANSWERS && !must_be_whole);
        let answers = header.and_then(|(_, value)| Answers::from_header(value));
        let is_whole = answers.as_ref().is_none_or(|answers| answers.results.is_empty());
        let is_needed = |name: &str| is_whole && name != ANSWERS && name != AsRef::<str>::as_ref(&NATS_MESSAGE_ID);
        let headers = copy.all_headers().filter(|(name, _)| is_needed(name));
        Self {
            subject: copy.subject.clone(),
            headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
            sequence: last.sequence.wrapping_sub(before.sequence),
            stored_at: last.stored_at.wrapping_sub(before.stored_at),
            answers,
            payload: is_whole.then(|| copy.payload.clone()),
        }
    }

    /// The message as it would have come from the stream itself.
    pub(super) fn into_original(self) -> Original {
        let Self { subject, headers, sequence, stored_at, payload, .. } = self;
        static MARK: LazyLock<String> = LazyLock::new(|| fingerprint(Stream::Hop.name()));
        let id = Some(Id { sequence, stored_at }.within(&MARK));
        Original::new(subject, Some(header_map(headers)), payload.unwrap_or_default(), id).across_link()
    }
}

/// Writes the chunks of one round.
pub(super) struct Packer {
    pub(super) round: u8,
    encoder: Encoder<'static, Vec<u8>>,
    last: Id,
    checksum: Hasher,
}

impl Packer {
    pub(super) fn new(round: u8) -> Result<Self> {
        let mut encoder = Encoder::new(Vec::new(), LEVEL).map_err(Error::new)?;
        encoder.set_parameter(CParameter::WindowLog(WINDOW_LOG)).map_err(Error::new)?;
        Ok(Self { round, encoder, last: Id::default(), checksum: Hasher::new() })
    }

    /// Makes one batch of the first copies, each of which comes with whether it must be whole. Returns how many it has
    /// taken, and the chunks.
    pub(super) fn pack<'a>(
        &mut self,
        copies: impl Iterator<Item = (&'a Arc<Original>, bool)>,
        max_payload: usize,
    ) -> Result<(usize, Vec<Bytes>)> {
        let (mut count, mut batch) = (0, Vec::new());
        for (copy, must_be_whole) in copies.take(BATCH) {
            batch = postcard::to_io(&Item::of(copy, must_be_whole, &mut self.last), batch).map_err(Error::new)?;
            count += 1;
            if batch.len() >= BATCH_BYTES {
                break;
            }
        }
        Ok((count, self.compress(&batch, max_payload)?))
    }

    fn compress(&mut self, batch: &[u8], max_payload: usize) -> Result<Vec<Bytes>> {
        self.encoder.write_all(batch).and_then(|()| self.encoder.flush()).map_err(Error::new)?;
        let packed = std::mem::take(self.encoder.get_mut());
        let parts = packed.chunks(CHUNK_BYTES.min(max_payload.div_ceil(2)));
        let count = parts.len();
        Ok((1..).zip(parts).map(|(number, part)| self.chunk(if number == count { LAST } else { PART }, part)).collect())
    }

    /// A chunk that only shows that the courier is alive, and whether it has no more to send.
    pub(super) fn heartbeat(&mut self, is_last: bool) -> Bytes {
        self.chunk(if is_last { END } else { PART }, &[])
    }

    fn chunk(&mut self, kind: u8, part: &[u8]) -> Bytes {
        let mut chunk = [&[self.round, kind], part].concat();
        self.checksum.update(&chunk);
        chunk.extend(self.checksum.clone().finalize().to_le_bytes());
        chunk.into()
    }
}

/// What a chunk has brought.
pub(super) enum Unpacked {
    Nothing,
    /// The items, and their size.
    Batch(Vec<Item>, usize),
    End,
}

/// Reads the chunks of one round. After an error it is of no more use.
pub(super) struct Unpacker {
    round: u8,
    decoder: Decoder<'static>,
    last: Id,
    checksum: Hasher,
    /// The batch so far. Its capacity is the limit on its size.
    batch: Vec<u8>,
}

impl Unpacker {
    /// `max_payload` is that of the server upstream.
    pub(super) fn new(round: u8, max_payload: usize) -> Result<Self> {
        let mut decoder = Decoder::new().map_err(Error::new)?;
        decoder.set_parameter(DParameter::WindowLogMax(WINDOW_LOG)).map_err(Error::new)?;
        let batch = Vec::with_capacity(BATCH_BYTES + max_payload + ITEM_BYTES);
        Ok(Self { round, decoder, last: Id::default(), checksum: Hasher::new(), batch })
    }

    pub(super) fn unpack(&mut self, chunk: &[u8]) -> Result<Unpacked> {
        let Some((body @ [round, kind, part @ ..], checksum)) = chunk.split_last_chunk() else {
            return Err(Error::new("a part of it is cut short"));
        };
        // It was on its way when this round was ordered.
        if *round != self.round {
            return Ok(Unpacked::Nothing);
        }
        self.checksum.update(body);
        if self.checksum.clone().finalize().to_le_bytes() != *checksum {
            return Err(Error::new("its checksum is wrong, so a part of it is changed or lost"));
        }
        let (mut input, length, limit) = (InBuffer::around(part), self.batch.len(), self.batch.capacity());
        let mut output = OutBuffer::around_pos(&mut self.batch, length);
        while input.pos() < part.len() {
            self.decoder.run(&mut input, &mut output).map_err(Error::new)?;
            if output.pos() == limit {
                return Err(Error::new(format_args!("it unpacks to more than the limit of {limit} bytes")));
            }
        }
        match *kind {
            LAST => self.take_batch(),
            END => Ok(Unpacked::End),
            _ => Ok(Unpacked::Nothing),
        }
    }

    fn take_batch(&mut self) -> Result<Unpacked> {
        let (mut items, mut rest, bytes) = (Vec::new(), &self.batch[..], self.batch.len());
        while !rest.is_empty() {
            if items.len() == BATCH {
                return Err(Error::new(format_args!("it has more than the limit of {BATCH} messages")));
            }
            let item: Item;
            (item, rest) = postcard::take_from_bytes(rest).map_err(Error::new)?;
            let Id { sequence, stored_at } = &mut self.last;
            (*sequence, *stored_at) = (sequence.wrapping_add(item.sequence), stored_at.wrapping_add(item.stored_at));
            items.push(Item { sequence: *sequence, stored_at: *stored_at, ..item });
        }
        self.batch.clear();
        Ok(Unpacked::Batch(items, bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_PAYLOAD: usize = 1 << 20;

    fn copy(payload: Vec<u8>) -> Arc<Original> {
        let headers = header_map([("Region", "eu"), ("Nats-Msg-Id", "7.paris")]);
        let id = Id { sequence: payload.len() as u64, stored_at: !(payload.len() as u64) }
            .within(&fingerprint("XSIEVE_HOP"));
        Arc::new(Original::new("xsieve.hop.paris.in.a".into(), Some(headers), payload.into(), Some(id)))
    }

    fn read(unpacker: &mut Unpacker, chunks: &[Bytes]) -> Result<Vec<Original>> {
        let mut originals = Vec::new();
        for chunk in chunks {
            if let Unpacked::Batch(items, _) = unpacker.unpack(chunk)? {
                originals.extend(items.into_iter().map(Item::into_original));
            }
        }
        Ok(originals)
    }

    fn refusal(chunks: &[Bytes]) -> String {
        read(&mut Unpacker::new(0, MAX_PAYLOAD).unwrap(), chunks).err().unwrap().to_string()
    }

    #[test]
    fn copies_of_any_size_come_out_as_they_went_in() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut sizes = Vec::from_iter((0..3000).map(|_| rng.usize(..40)));
        sizes.extend([BATCH_BYTES - 100, MAX_PAYLOAD, 0, CHUNK_BYTES, MAX_PAYLOAD]);
        let copies = Vec::from_iter(sizes.iter().map(|&size| copy((0..size).map(|_| rng.u8(..)).collect())));
        let (mut packer, mut unpacker) = (Packer::new(3).unwrap(), Unpacker::new(3, MAX_PAYLOAD).unwrap());
        let mut rest = &copies[..];
        while !rest.is_empty() {
            let (count, mut chunks) = packer.pack(rest.iter().map(|copy| (copy, false)), MAX_PAYLOAD).unwrap();
            chunks.extend([packer.heartbeat(false), Packer::new(2).unwrap().heartbeat(true)]);
            let originals = read(&mut unpacker, &chunks).unwrap();
            assert!(originals.iter().map(|own| &own.payload).eq(rest[..count].iter().map(|copy| &copy.payload)));
            assert!(originals[0].properties().eq([("subject", "in.a"), ("Region", "eu")]));
            assert!(originals.iter().zip(rest).all(|(own, copy)| own.id == copy.id));
            rest = &rest[count..];
        }
    }

    #[test]
    fn a_changed_lost_or_oversized_batch_is_refused() {
        let (mut packer, copy) = (Packer::new(0).unwrap(), copy(b"<a/>".into()));
        let chunks = [(); 2].map(|()| packer.pack([(&copy, false)].into_iter(), MAX_PAYLOAD).unwrap().1.remove(0));
        for place in 0..chunks[0].len() {
            let mut changed = chunks[0].to_vec();
            changed[place] ^= 1;
            assert!(refusal(&[changed.into(), chunks[1].clone()]).contains("checksum"), "{place}");
        }
        assert!(refusal(&chunks[1..]).contains("checksum"));
        assert!(refusal(&[chunks[0].slice(..5)]).contains("cut short"));

        let packed = |batch: &[u8]| Packer::new(0).unwrap().compress(batch, MAX_PAYLOAD).unwrap();
        assert!(refusal(&packed(&vec![0; 4 * MAX_PAYLOAD])).contains("more than the limit of 1376256 bytes"));
        assert!(refusal(&packed(&vec![0; MAX_PAYLOAD])).contains("more than the limit of 1024 messages"));
        assert!(refusal(&packed(b"\x09in")).contains("end of buffer"));
    }
}
