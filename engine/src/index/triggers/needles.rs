//! The many substrings, or *needles*, that are tested on one field. Each is filed under one *gram*, a run of a few of
//! its bytes that few other needles have.
//!
//! `thunderstorm` may be filed under `derst`, at offset 4. A search hashes the five bytes at every place of the text,
//! 64 places at a time, into a Bloom filter of the grams. Where `derst` passes, the needles of its bucket are compared
//! with the text from four bytes before. Shorter needles stand on other *shelves*, with shorter grams.

use std::hash::BuildHasher;

use arrayvec::ArrayVec;
use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x64, u32x16};
use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::keys::{Fact, Found};
use crate::support::grouping::Groups;
use crate::support::memory::bytes;
use crate::support::simd::prefetch;
use crate::support::words::{self, word_at};
use crate::tuning::Mechanism;

const USUAL_GRAM: usize = 5;
/// Each gram length costs a pass over the text. So grams of length `n` also serve the longer
/// needles while there are at most `SHARED[n]` in all, and few false alarms.
const SHARED: [usize; USUAL_GRAM] = [0, 4, 64, 1024, 8192];
/// Places are filtered this many at a time.
const BLOCK: usize = 64;
/// Places that pass are verified about this many at a time, so that their cache misses overlap.
const BATCH: usize = 192;
/// Pairs of a place and a needle are compared this many at a time, and written this many at a time.
const PAIRS: usize = 128;
const STRIDE: usize = 4;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Needle {
    /// Its first and last 8 bytes, which is all of most.
    head: u64,
    tail: u64,
    len: u32,
    list: u32,
    fact: Fact,
    needs: [Fact; 2],
    gram_offset: u16,
}

/// Hashes a gram as a sum of products of its first 4 bytes and its last 4.
#[derive(Clone, Copy)]
struct GramHasher {
    factors: [u32; 2],
    last_offset: usize,
}

impl GramHasher {
    fn new(gram: usize) -> Self {
        let [first, second] =
            bytemuck::cast::<u64, [u32; 2]>(RandomState::default().hash_one(gram)).map(|factor| factor | 1);
        // Shifting a factor left drops the bytes past the gram from the product.
        Self {
            factors: if gram > 4 { [first, second] } else { [first << (8 * (4 - gram)), 0] },
            last_offset: gram.saturating_sub(4),
        }
    }

    #[inline(always)]
    fn hash(self, text: &[u8], at: usize) -> u32 {
        let (word, [first, second]) = (word_at(text, at), self.factors);
        (word as u32).wrapping_mul(first).wrapping_add(((word >> (8 * self.last_offset)) as u32).wrapping_mul(second))
    }
}

/// The needles that are filed under grams of one length.
struct Shelf {
    hasher: GramHasher,
    /// A hash's top bits pick a word, and the next ten pick two bits of it.
    filter: Vec<u32>,
    buckets: Groups<Needle>,
    /// For each needle, where its whole text starts.
    starts: Vec<u32>,
    bucket_shift: u32,
    /// Its needles are 1 or 2 bytes long, so each is likely to come again and again.
    is_tiny: bool,
}

pub(super) struct Needles {
    shelves: Vec<Shelf>,
    text: Vec<u8>,
}

impl Needles {
    pub(super) fn new(mut entries: Vec<(&[u8], Found)>) -> Self {
        entries.sort_by_key(|(text, _)| text.len().min(USUAL_GRAM));
        let mut this = Self { shelves: Vec::new(), text: Vec::new() };
        let mut rest = &entries[..];
        while let Some((shortest, _)) = rest.first() {
            let gram = shortest.len().min(USUAL_GRAM);
            let room = SHARED.get(gram).map_or(rest.len(), |&shared| shared.min(rest.len()));
            let own = rest.partition_point(|(text, _)| text.len() <= gram);
            // Needles of one length stay together, or the next shelf would be needed all the same.
            let whole = rest
                .get(room)
                .map_or(room, |(next, _)| rest.partition_point(|(text, _)| text.len() < next.len().min(USUAL_GRAM)));
            let shelved;
            (shelved, rest) = rest.split_at(own.max(whole));
            this.shelves.push(Shelf::new(gram, shelved, &mut this.text));
        }
        this
    }

    /// Reports each needle in `text`, at least once.
    pub(super) fn search(&self, level: Level, text: &[u8], mut report: impl FnMut(&[Found])) {
        let mut places = SmallVec::<[u32; BATCH + BLOCK]>::new();
        for shelf in &self.shelves {
            if shelf.is_tiny && text.len() > shelf.buckets.len().max(2 * BLOCK) && Mechanism::TinyNeedles.is_used() {
                shelf.search_tiny(text, &mut report);
                continue;
            }
            let mut from = 0;
            while from < text.len() {
                places.clear();
                from = dispatch!(level, simd => shelf.filter_places(simd, text, from, &mut places));
                shelf.verify(&self.text, text, &places, &mut report);
            }
        }
    }

    /// Each needle, with its posting list.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Vec<u8>, u32)> {
        let all = self.shelves.iter().flat_map(|shelf| shelf.buckets.all().iter().zip(&shelf.starts));
        all.map(|(needle, &start)| (self.text[start as usize..][..needle.len as usize].to_vec(), needle.list))
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.text)
            + self
                .shelves
                .iter()
                .map(|shelf| bytes(&shelf.filter) + bytes(&shelf.starts) + shelf.buckets.memory())
                .sum::<usize>()
    }
}

impl Shelf {
    fn new(gram: usize, entries: &[(&[u8], Found)], all_text: &mut Vec<u8>) -> Self {
        let hasher = GramHasher::new(gram);
        // Long needles, such as URLs, tend to differ towards their end.
        let offsets = |text: &[u8]| {
            let last = (text.len() - gram).min(u16::MAX.into());
            last.saturating_sub(32)..=last
        };
        let top_bits = |count: usize| 32 - count.ilog2();

        // A gram that few needles have is likely to be rare in text too.
        let mut counts = vec![0_u16; (entries.len() * 8).next_power_of_two().min(1 << 24)];
        let count_shift = top_bits(counts.len());
        for (text, _) in entries {
            for at in offsets(text) {
                let count = &mut counts[(hasher.hash(text, at) >> count_shift) as usize];
                *count = count.saturating_add(1);
            }
        }
        let bucket_count = entries.len().next_power_of_two().max(64);
        let mut filter = vec![0; (bucket_count / 2).clamp(256, 1 << 22)];
        let (word_shift, bucket_shift) = (top_bits(filter.len()), top_bits(bucket_count));
        let (mut filed, mut starts) = (Vec::with_capacity(entries.len()), Vec::with_capacity(entries.len()));
        for &(text, Found { list, fact, needs }) in entries {
            let offset =
                offsets(text).min_by_key(|&at| counts[(hasher.hash(text, at) >> count_shift) as usize]).unwrap_or(0);
            let hash = hasher.hash(text, offset);
            filter[(hash >> word_shift) as usize] |=
                1 << (hash >> (word_shift - 5) & 31) | 1 << (hash >> (word_shift - 10) & 31);
            starts.push((hash >> bucket_shift, all_text.len() as u32));
            all_text.extend_from_slice(text);
            let (head, tail) = (word_at(text, 0), word_at(text, text.len().saturating_sub(8)));
            filed.push((
                hash >> bucket_shift,
                Needle { head, tail, len: text.len() as u32, list, fact, needs, gram_offset: offset as u16 },
            ));
        }
        Self {
            hasher,
            filter,
            buckets: Groups::new(bucket_count, filed.iter().copied()),
            starts: Groups::new(bucket_count, starts.iter().copied()).all().to_vec(),
            bucket_shift,
            is_tiny: gram <= 2 && entries.iter().all(|(text, _)| text.len() == gram),
        }
    }

    /// Notes which bytes or pairs the text has, and then reads the needles off that.
    fn search_tiny(&self, text: &[u8], report: &mut impl FnMut(&[Found])) {
        let needles = self.buckets.all();
        let mut seen = [0_u64; (1 << 16) / 64];
        let mut note = |gram: u16| seen[usize::from(gram) / 64] |= 1 << (gram % 64);
        match needles[0].len {
            1 => text.iter().for_each(|&byte| note(byte.into())),
            _ => text.array_windows().for_each(|&pair| note(u16::from_le_bytes(pair))),
        }
        for needle in needles.iter().filter(|needle| seen[needle.head as usize / 64] >> (needle.head % 64) & 1 != 0) {
            report(&[needle.found()]);
        }
    }

    /// Collects a batch of the places that pass the filter, and returns where to go on.
    #[inline(always)]
    fn filter_places<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        mut from: usize,
        places: &mut SmallVec<[u32; BATCH + BLOCK]>,
    ) -> usize {
        let (filter, hasher) = (&self.filter[..], self.hasher);
        let mut padded = [0; BLOCK + 8];
        while from < text.len() && places.len() < BATCH {
            let block = text[from..].first_chunk().unwrap_or_else(|| {
                padded = [0; BLOCK + 8];
                padded[..text.len() - from].copy_from_slice(&text[from..]);
                &padded
            });
            let mut passed = filter_block(simd, filter, hasher, block);
            while passed != 0 {
                let bit = passed.trailing_zeros();
                passed &= passed - 1;
                // A place past the end verifies as no match.
                places.push((from + (bit % 16 * 4 + bit / 16) as usize).min(text.len()) as u32);
            }
            from += BLOCK;
        }
        from
    }

    /// Pairs each place with the needles of its bucket. A branch on each would often be mispredicted.
    #[inline(always)]
    fn verify(&self, all_text: &[u8], text: &[u8], places: &[u32], report: &mut impl FnMut(&[Found])) {
        let (mut pairs, mut count) = ([[0; 2]; PAIRS + STRIDE], 0);
        for &at in places {
            let mut numbers = self.buckets.range((self.hasher.hash(text, at as usize) >> self.bucket_shift) as usize);
            prefetch(self.buckets.all(), numbers.start);
            loop {
                (0..STRIDE).for_each(|step| pairs[count + step] = [at, (numbers.start + step) as u32]);
                count += numbers.len().min(STRIDE);
                if count >= PAIRS {
                    self.compare(all_text, text, &mut pairs[..std::mem::take(&mut count)], report);
                }
                numbers.start += STRIDE;
                if numbers.is_empty() {
                    break;
                }
            }
        }
        self.compare(all_text, text, &mut pairs[..count], report);
    }

    #[inline(never)]
    fn compare(&self, all_text: &[u8], text: &[u8], pairs: &mut [[u32; 2]], report: &mut impl FnMut(&[Found])) {
        let (needles, mut count) = (self.buckets.all(), 0);
        for number in 0..pairs.len() {
            let pair @ [at, needle] = pairs[number];
            pairs[count] = pair;
            count += usize::from(needles[needle as usize].ends_are_around(text, at as usize));
        }
        let mut found = ArrayVec::<Found, { PAIRS + STRIDE }>::new();
        for &[at, number] in &pairs[..count] {
            let needle = &needles[number as usize];
            let (start, len) = (at as usize - usize::from(needle.gram_offset), needle.len as usize);
            if len <= 16 || text[start..][..len] == all_text[self.starts[number as usize] as usize..][..len] {
                found.push(needle.found());
            }
        }
        report(&found);
    }
}

/// Bit `16 * phase + n` of the result is for place `4 * n + phase`.
#[inline(always)]
fn filter_block<S: Simd>(simd: S, filter: &[u32], hasher: GramHasher, block: &[u8; BLOCK + 8]) -> u64 {
    let ([first, second], last_offset) = (hasher.factors, hasher.last_offset.min(4));
    let word_shift = 32 - filter.len().ilog2();
    let mut hashes = [u32x16::splat(simd, 0); 4];
    let mut words = [0; BLOCK];
    for phase in 0..4 {
        let at_start: u32x16<S> = u8x64::from_slice(simd, &block[phase..][..BLOCK]).bitcast();
        let at_end: u32x16<S> = u8x64::from_slice(simd, &block[phase + last_offset..][..BLOCK]).bitcast();
        hashes[phase] = at_start * first + at_end * second;
        (hashes[phase] >> word_shift).store_slice(&mut words[16 * phase..][..16]);
    }
    // Through memory, as plain loads are quicker than taking the lanes out one by one.
    for word in std::hint::black_box(&mut words) {
        // SAFETY: the shift leaves as many bits as the logarithm of the filter's length.
        *word = unsafe { *filter.get_unchecked(*word as usize) };
    }
    let (words, mut passed) = (std::hint::black_box(&words), 0);
    for phase in 0..4 {
        let words = u32x16::from_slice(simd, &words[16 * phase..][..16]);
        let both =
            words >> (hashes[phase] >> (word_shift - 5) & 31) & words >> (hashes[phase] >> (word_shift - 10) & 31);
        passed |= (both & 1).simd_eq(1).to_bitmask() << (16 * phase);
    }
    passed
}

impl Needle {
    #[inline(always)]
    fn found(&self) -> Found {
        Found { list: self.list, fact: self.fact, needs: self.needs }
    }

    /// Whether its head and tail stand in `text`, with its gram at `at`.
    #[inline(always)]
    fn ends_are_around(&self, text: &[u8], at: usize) -> bool {
        let (start, len) = (at.wrapping_sub(self.gram_offset.into()), self.len as usize);
        start < text.len()
            && len <= text.len() - start
            && (word_at(text, start) ^ self.head | word_at(text, start + len.saturating_sub(8)) ^ self.tail)
                & words::mask(len)
                == 0
    }
}
