//! Puts the ids of an answer in order.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

const LANES: usize = 16;
/// Up to here, comparing every pair without a branch beats a bitmap.
const MOST_RANKED: usize = 64;
/// Keeps the bitmap within 8 MiB.
const HIGHEST_FOR_BITMAP: usize = (1 << 26) - 1;
/// With more groups than this to an id, passing the empty ones costs more than comparing.
const GROUPS_PER_ID: usize = 8;

/// Sorts [`Matches::ids`](crate::Matches::ids), in a few nanoseconds an id where ids are dense, as line numbers are.
/// It keeps its buffers.
///
/// ```
/// assert_eq!(xsieve::IdSorter::default().sort(&[30, 4, 12]), [4, 12, 30]);
/// ```
#[derive(Debug)]
pub struct IdSorter {
    level: Level,
    sorted: Vec<u32>,
    /// A bit for each id. All zero between calls, as `groups` is.
    words: Vec<u64>,
    /// A bit for each word that may not be zero.
    groups: Vec<u64>,
}

impl Default for IdSorter {
    fn default() -> Self {
        let level = super::simd::level_or_best();
        Self { level, sorted: Vec::new(), words: Vec::new(), groups: Vec::new() }
    }
}

impl IdSorter {
    /// The ids in ascending order, each once.
    #[inline]
    pub fn sort<'a>(&'a mut self, ids: &'a [u32]) -> &'a [u32] {
        match ids.len() {
            0 | 1 => ids,
            2..=LANES => dispatch!(self.level, simd => self.rank::<_, LANES>(simd, ids)),
            17..=32 => dispatch!(self.level, simd => self.rank::<_, 32>(simd, ids)),
            33..=MOST_RANKED => dispatch!(self.level, simd => self.rank::<_, MOST_RANKED>(simd, ids)),
            _ => self.reorder(ids),
        }
    }

    /// An id's place is the number of smaller ones.
    #[inline(always)]
    fn rank<S: Simd, const WIDTH: usize>(&mut self, simd: S, ids: &[u32]) -> &[u32] {
        let mut padded = [u32::MAX; WIDTH];
        padded[..ids.len()].copy_from_slice(ids);
        self.sorted.resize(ids.len(), 0);
        let mut filled = 0_u64;
        for &id in ids {
            let mut place = 0;
            for others in padded.as_chunks::<LANES>().0 {
                place += u32x16::from_slice(simd, others).simd_lt(id).to_bitmask().count_ones();
            }
            self.sorted[place as usize] = id;
            filled |= 1 << place;
        }
        // Equal ids have one place, and leave gaps after it.
        let count = filled.count_ones() as usize;
        if count < ids.len() {
            take_bits(&mut filled).enumerate().for_each(|(to, from)| self.sorted[to] = self.sorted[from as usize]);
            self.sorted.truncate(count);
        }
        &self.sorted
    }

    fn reorder(&mut self, ids: &[u32]) -> &[u32] {
        self.sorted.clear();
        let highest = ids.iter().fold(0, |highest, &id| highest.max(id)) as usize;
        let groups = highest / (64 * 64) + 1;
        if highest > HIGHEST_FOR_BITMAP || groups > GROUPS_PER_ID * ids.len() {
            self.sorted.extend_from_slice(ids);
            self.sorted.sort_unstable();
            self.sorted.dedup();
            return &self.sorted;
        }
        if self.groups.len() < groups {
            self.groups.resize(groups, 0);
            self.words.resize(64 * groups, 0);
        }
        let words = &mut self.words[..];
        ids.iter().for_each(|&id| words[id as usize / 64] |= 1 << (id % 64));
        if ids.len() >= 64 * groups {
            // Hardly a word is empty, so noting which ones are would cost more than passing them.
            self.groups[..groups].fill(u64::MAX);
        } else {
            ids.iter().for_each(|&id| self.groups[id as usize / (64 * 64)] |= 1 << (id / 64 % 64));
        }
        for (group, marks) in self.groups[..groups].iter_mut().enumerate() {
            for word in take_bits(marks).map(|bit| 64 * group as u32 + bit) {
                self.sorted.extend(take_bits(&mut self.words[word as usize]).map(|bit| 64 * word + bit));
            }
        }
        &self.sorted
    }
}

/// Clears `word`, and gives the places of the bits that were set.
#[inline]
pub(crate) fn take_bits(word: &mut u64) -> impl Iterator<Item = u32> + use<> {
    let mut bits = std::mem::take(word);
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(place)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ids_of_any_density_come_out_ascending_and_once() {
        let (mut rng, mut sorter) = (fastrand::Rng::with_seed(1), IdSorter::default());
        for _ in 0..1000 {
            let (highest, most) = (u32::MAX >> rng.u32(..32), 1 << rng.u32(..13));
            let ids: Vec<u32> = (0..rng.usize(..most)).map(|_| rng.u32(..=highest)).collect();
            assert!(sorter.sort(&ids).iter().eq(BTreeSet::from_iter(&ids)));
        }
    }
}
