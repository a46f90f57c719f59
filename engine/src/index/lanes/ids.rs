//! The ids of each lane. Lanes that match together stand together, so ids are copied by runs of lanes.

use fearless_simd::{Level, dispatch, prelude::*, u32x8};

use crate::index::bytes;
use crate::simd::prefetch;

/// A run's first ids are written by one fixed copy of this many.
const BLOCK: usize = 16;

/// For each byte, the places of its set bits.
static PLACES: [[u32; 8]; 256] = {
    let mut places = [[0; 8]; 256];
    let mut at = 0;
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        places[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u32;
        at += 1;
    }
    places
};

pub(crate) struct Ids {
    /// The ids of lane `n` are `ids[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    /// A block of spare ones follows the last.
    ids: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct IdScratch {
    /// The words in which a run starts or ends: their first lanes, and a bit for each such edge.
    words: Vec<(u32, u64)>,
    edges: Vec<u32>,
    /// The runs that are longer than a block: from where, to where, and how many ids.
    long: Vec<[u32; 3]>,
}

impl Ids {
    /// `starts` has the place in `ids` of each lane's first, and never falls.
    pub(super) fn new(mut starts: Vec<u32>, mut ids: Vec<u32>) -> Self {
        starts.push(ids.len() as u32);
        ids.extend([0; BLOCK]);
        ids.shrink_to_fit();
        Self { starts, ids }
    }

    /// Appends the ids of the lanes whose bits are set. Its loops have no branch that depends on a bit.
    pub(crate) fn write(&self, level: Level, matched: &[u64], scratch: &mut IdScratch, ids: &mut Vec<u32>) {
        let IdScratch { words, edges, long } = scratch;
        let count = dispatch!(level, simd => find_edges(simd, matched, words, edges));
        for edge in &mut edges[..count] {
            *edge = self.starts[*edge as usize];
            prefetch(&self.ids, *edge as usize);
        }
        let runs = edges[..count].as_chunks().0;
        long.resize(long.len().max(runs.len()), [0; 3]);
        ids.reserve(self.ids.len());
        let to = ids.spare_capacity_mut();
        let (written, long) = dispatch!(level, _ => self.write_blocks(runs, to, long));
        for &[from, at, count] in long {
            to[at as usize..][..count as usize].write_copy_of_slice(&self.ids[from as usize..][..count as usize]);
        }
        // SAFETY: each run has been written, by its block or as a long one, right after the one before.
        unsafe { ids.set_len(ids.len() + written) };
    }

    /// Returns how many ids the runs have, and the long ones.
    #[inline(always)]
    fn write_blocks<'a>(
        &self,
        runs: &[[u32; 2]],
        to: &mut [std::mem::MaybeUninit<u32>],
        long: &'a mut [[u32; 3]],
    ) -> (usize, &'a [[u32; 3]]) {
        let (ids, mut written, mut longs) = (&self.ids[..], 0, 0);
        for &[start, end] in runs {
            let count = end - start;
            to[written..written + BLOCK].write_copy_of_slice(&ids[start as usize..start as usize + BLOCK]);
            long[longs] = [start, written as u32, count];
            longs += usize::from(count as usize > BLOCK);
            written += count as usize;
        }
        (written, &long[..longs])
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.starts) + bytes(&self.ids)
    }
}

/// Lists the first lane of each run and the one after its last, and returns how many that makes.
#[inline(always)]
fn find_edges<S: Simd>(simd: S, matched: &[u64], words: &mut Vec<(u32, u64)>, edges: &mut Vec<u32>) -> usize {
    words.resize(words.len().max(matched.len()), (0, 0));
    let (words, mut kept, mut carry, mut most) = (&mut words[..], 0, 0, 0);
    for (number, &word) in matched.iter().enumerate() {
        let changes = word ^ (word << 1 | carry);
        words[kept] = (64 * number as u32, changes);
        kept += usize::from(changes != 0);
        most += changes.count_ones() as usize;
        carry = word >> 63;
    }
    edges.resize(edges.len().max(most + 8), 0);
    let (edges, mut count) = (&mut edges[..], 0);
    for &(first, changes) in &words[..kept] {
        let mut lane = u32x8::splat(simd, first);
        for byte in changes.to_le_bytes() {
            let places = (lane + u32x8::from_slice(simd, &PLACES[usize::from(byte)])).to_array();
            // SAFETY: `count` stays within `most`, which is the number of all these bits.
            unsafe { edges.get_unchecked_mut(count..count + 8) }.copy_from_slice(&places);
            count += byte.count_ones() as usize;
            lane += 8;
        }
    }
    edges[count] = 64 * matched.len() as u32;
    count + carry as usize
}
