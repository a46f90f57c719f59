//! The `contains` constants of one channel, each filed under one gram: a run of a few of its bytes.
//!
//! A search hashes the gram at each place of the text into a Bloom filter, and verifies what passes.

use std::hash::BuildHasher;

use fearless_simd::{Level, dispatch};
use foldhash::fast::RandomState;

use super::keys::Found;
use crate::grouping::Groups;
use crate::index::bytes;
use crate::words::word_at;

const LONGEST_GRAM: usize = 5;
/// Each gram length costs a pass over the text. So grams of length `n` also serve the longer
/// needles while there are at most `SHARED[n]` in all, and few false alarms.
const SHARED: [usize; LONGEST_GRAM] = [0, 4, 64, 1024, 8192];
/// Places are filtered this many at a time, before any is verified.
const BLOCK: usize = 256;

#[derive(Clone, Copy, Default)]
struct Needle {
    /// Its first 8 bytes, which is all of most.
    head: u64,
    start: u32,
    len: u32,
    gram_offset: u32,
    found: Found,
}

/// The needles that are filed under grams of one length.
struct Shelf {
    /// Shifted left by the bytes of a word that are not the gram's, so that those drop out of the product.
    multiplier: u64,
    filter: Vec<u32>,
    buckets: Groups<Needle>,
    bucket_shift: u32,
}

pub(crate) struct Needles {
    shelves: Vec<Shelf>,
    text: Vec<u8>,
}

/// The word of a filter that a hash falls in, and its two bits there.
#[inline(always)]
fn filter_bits(hash: u64, word_shift: u32) -> (usize, u32) {
    ((hash >> word_shift) as usize, 1_u32.rotate_left((hash >> 32) as u32) | 1_u32.rotate_left((hash >> 37) as u32))
}

impl Needles {
    pub(super) fn new(mut entries: Vec<(&[u8], Found)>) -> Self {
        entries.sort_by_key(|(text, _)| text.len().min(LONGEST_GRAM));
        let mut this = Self { shelves: Vec::new(), text: Vec::new() };
        let mut rest = &entries[..];
        while let Some((shortest, _)) = rest.first() {
            let gram = shortest.len().min(LONGEST_GRAM);
            let room = SHARED.get(gram).map_or(rest.len(), |&shared| shared.min(rest.len()));
            let own = rest.partition_point(|(text, _)| text.len() <= gram);
            // Needles of one length stay together, or the next shelf would be needed all the same.
            let whole = rest
                .get(room)
                .map_or(room, |(next, _)| rest.partition_point(|(text, _)| text.len() < next.len().min(LONGEST_GRAM)));
            let shelved;
            (shelved, rest) = rest.split_at(own.max(whole));
            this.shelves.push(Shelf::new(gram, shelved, &mut this.text));
        }
        this
    }

    /// Reports each needle in `text`, once for each place.
    pub(crate) fn search(&self, level: Level, text: &[u8], mut report: impl FnMut(Found)) {
        for shelf in &self.shelves {
            dispatch!(level, _ => shelf.search(&self.text, text, &mut report));
        }
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.text)
            + self.shelves.iter().map(|shelf| bytes(&shelf.filter) + shelf.buckets.memory()).sum::<usize>()
    }
}

impl Shelf {
    fn new(gram: usize, entries: &[(&[u8], Found)], all_text: &mut Vec<u8>) -> Self {
        let multiplier = (RandomState::default().hash_one(gram) | 1) << (8 * (8 - gram));
        let hash = |text: &[u8], at: usize| word_at(text, at).wrapping_mul(multiplier);
        let offsets = |text: &[u8]| 0..=(text.len() - gram).min(32);

        // A gram that few needles have is likely to be rare in text too.
        let mut counts = vec![0_u16; (entries.len() * 8).next_power_of_two()];
        let count_shift = 64 - counts.len().ilog2();
        for (text, _) in entries {
            for at in offsets(text) {
                let count = &mut counts[(hash(text, at) >> count_shift) as usize];
                *count = count.saturating_add(1);
            }
        }
        let mut filter = vec![0; entries.len().next_power_of_two().clamp(16, 1 << 22)];
        let bucket_count = (entries.len() * 2).next_power_of_two();
        let (word_shift, bucket_shift) = (64 - filter.len().ilog2(), 64 - bucket_count.ilog2());
        let mut filed = Vec::with_capacity(entries.len());
        for &(text, found) in entries {
            let offset = offsets(text).min_by_key(|&at| counts[(hash(text, at) >> count_shift) as usize]).unwrap_or(0);
            let (word, bits) = filter_bits(hash(text, offset), word_shift);
            filter[word] |= bits;
            let (start, len) = (all_text.len() as u32, text.len() as u32);
            all_text.extend_from_slice(text);
            let needle = Needle { head: word_at(text, 0), start, len, gram_offset: offset as u32, found };
            filed.push(((hash(text, offset) >> bucket_shift) as u32, needle));
        }
        Self { multiplier, filter, buckets: Groups::new(bucket_count, filed.iter().copied()), bucket_shift }
    }

    #[inline(always)]
    fn search(&self, all_text: &[u8], text: &[u8], report: &mut impl FnMut(Found)) {
        let word_shift = 64 - self.filter.len().ilog2();
        let passes = |word: u64| {
            let (word, bits) = filter_bits(word.wrapping_mul(self.multiplier), word_shift);
            self.filter[word] & bits == bits
        };
        let mut places = [0_u8; BLOCK];
        for start in (0..text.len()).step_by(BLOCK) {
            let block = &text[start..text.len().min(start + BLOCK + 7)];
            let mut count = 0;
            let mut offer = |place: usize, word: u64| {
                places[count % BLOCK] = place as u8;
                count += usize::from(passes(word));
            };
            block.array_windows().enumerate().for_each(|(place, bytes)| offer(place, u64::from_le_bytes(*bytes)));
            (block.len().saturating_sub(7)..block.len().min(BLOCK))
                .for_each(|place| offer(place, word_at(text, start + place)));
            for &place in &places[..count] {
                let at = start + usize::from(place);
                let bucket = word_at(text, at).wrapping_mul(self.multiplier) >> self.bucket_shift;
                for needle in self.buckets.get(bucket as usize) {
                    if needle.is_around(all_text, text, at) {
                        report(needle.found);
                    }
                }
            }
        }
    }
}

impl Needle {
    /// Whether it stands in `text` with its gram at `at`.
    #[inline(always)]
    fn is_around(&self, all_text: &[u8], text: &[u8], at: usize) -> bool {
        let len = self.len as usize;
        at.checked_sub(self.gram_offset as usize).is_some_and(|start| {
            (word_at(text, start) ^ self.head) << (8 * 8_usize.saturating_sub(len)) == 0
                && start + len <= text.len()
                && (len <= 8 || text[start..][..len] == all_text[self.start as usize..][..len])
        })
    }
}
