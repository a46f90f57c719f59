//! The lines that could stand for several roots: one trait, or two. Each has a price in false matches.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashMap;

use super::lists::{Shelf, pack};
use super::traits::{Trait, Traits, Use};
use crate::summary::tree::Op;
use crate::summary::write::constant;

/// All roots together propose about this many pairs at most, each from its best few traits.
const MOST_PAIRS: usize = 6 << 20;
const MOST_PAIRED: usize = 16;
/// So many of a trait's hits show how often the other trait of a pair comes with it.
const MOST_TRIED: usize = 512;
/// A longer path is worth trying only if it leaves this share of the false matches, or less.
const GAIN: f64 = 0.85;
/// The price of `true()`, far above that of anything else.
const EVERYTHING: f64 = 1e6;

pub(super) struct Candidate {
    /// With neither, it is `true()`.
    pub(super) traits: [Option<u32>; 2],
    /// The odds that it matches an unwanted message. So one that matches most is dearer than many that overlap.
    pub(super) price: f64,
    /// It shares a line with others of the same shelf.
    pub(super) shelf: Option<Shelf>,
    /// What it adds to a list.
    pub(super) bytes: usize,
    roots: Range<usize>,
}

#[derive(Default)]
pub(super) struct Candidates {
    pub(super) all: Vec<Candidate>,
    roots: Vec<u32>,
}

/// The share of unseen unwanted messages that a trait will match, from its `hits` among so many `samples`.
/// Where there are next to none, which may be chance, the guess decides.
fn estimate(hits: Option<usize>, samples: usize, guess: f64) -> f64 {
    let (Some(hits), 1..) = (hits, samples) else { return guess };
    let expected = guess * samples as f64;
    let trusted = hits.saturating_sub(1) as f64 + (hits.min(1) + 1) as f64 * expected / (expected + 1.0);
    trusted / (samples + 1) as f64
}

impl Trait {
    pub(super) fn share(&self, samples: usize) -> f64 {
        estimate(self.hits.as_ref().map(Vec::len), samples, self.guess)
    }
}

impl Candidates {
    pub(super) fn of(traits: &Traits, samples: usize, longest: usize) -> Self {
        let mut candidates = Self::default();
        candidates.push([None; 2], 1.0, 0..traits.uses.len() as u32);
        for (number, single) in (0..).zip(&traits.all) {
            candidates.push([Some(number), None], single.share(samples), single.roots.iter().copied());
        }
        candidates.shelve(traits, longest);
        let mut is_hit = vec![false; samples];
        for same_first in pairs(traits, samples, longest).chunk_by(|one, other| one[0] == other[0]) {
            let first = &traits.all[same_first[0][0] as usize];
            first.hits.iter().flatten().for_each(|&hit| is_hit[hit as usize] = true);
            for pair in same_first.chunk_by(|one, other| one[1] == other[1]).filter(|roots| roots.len() > 1) {
                let second = &traits.all[pair[0][1] as usize];
                let hits = first.hits.as_ref().and(second.hits.as_ref());
                let hits = hits.map(|hits| {
                    let tried = &hits[..hits.len().min(MOST_TRIED)];
                    tried.iter().filter(|&&hit| is_hit[hit as usize]).count() * hits.len() / tried.len().max(1)
                });
                let (wide, narrow) = (first.share(samples), second.share(samples));
                let share = estimate(hits, samples, wide * narrow);
                if share < GAIN * narrow {
                    candidates.push([pair[0][0], pair[0][1]].map(Some), share, pair.iter().map(|pair| pair[2]));
                }
            }
            first.hits.iter().flatten().for_each(|&hit| is_hit[hit as usize] = false);
        }
        candidates
    }

    /// Gives a shelf to each single trait that can be listed.
    fn shelve(&mut self, traits: &Traits, longest: usize) {
        let (mut numbers, mut frames) = (HashMap::new(), Vec::new());
        for (candidate, single) in self.all[1..].iter_mut().zip(&traits.all) {
            let Some((frame, value)) = &single.listable else { continue };
            candidate.bytes = match &value.op {
                Op::Text(_, text) => text.len() + "'',".len(),
                &Op::Range(number, _) if number.number().is_finite() => {
                    constant(number, None).map_or(0, |text| text.len()) + ",".len()
                }
                _ => continue,
            };
            let number = *numbers.entry(frame).or_insert_with(|| {
                frames.push(((longest + candidate.bytes).saturating_sub(single.xpath.len() + "()".len()), Vec::new()));
                frames.len() - 1
            });
            frames[number].1.push(candidate);
        }
        for (frame, (room, items)) in frames.into_iter().enumerate() {
            let lists = pack(items.iter().map(|item| (item.bytes, item.bytes)), room);
            let full = &lists[..(lists.len() - 1).max(1)];
            let filled = full.iter().flatten().sum::<usize>() / full.len();
            items.into_iter().for_each(|item| item.shelf = Some(Shelf { frame, room, filled }));
        }
    }

    /// The lines that these candidates take: each that has no shelf by itself, and the others in lists.
    pub(super) fn lines(&self, chosen: impl Iterator<Item = u32>) -> Vec<Vec<u32>> {
        let (mut lines, mut shelves) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for number in chosen {
            match self.all[number as usize] {
                Candidate { shelf: Some(shelf), bytes, .. } => shelves.entry(shelf).or_default().push((bytes, number)),
                _ => lines.push(vec![number]),
            }
        }
        lines.extend(shelves.into_iter().flat_map(|(shelf, items)| pack(items, shelf.room)));
        lines
    }

    fn push(&mut self, traits: [Option<u32>; 2], share: f64, roots: impl Iterator<Item = u32>) {
        let start = self.roots.len();
        self.roots.extend(roots);
        let price =
            (share / (1.0 - share).max(0.0)).min(if traits[0].is_some() { EVERYTHING / 2.0 } else { EVERYTHING });
        self.all.push(Candidate { traits, price, shelf: None, bytes: 0, roots: start..self.roots.len() });
    }

    /// The roots that it covers.
    pub(super) fn roots(&self, candidate: u32) -> &[u32] {
        &self.roots[self.all[candidate as usize].roots.clone()]
    }
}

/// Sorted triples of a trait, a narrower one, and a root that has both.
fn pairs(traits: &Traits, samples: usize, longest: usize) -> Vec<[u32; 3]> {
    let paired = (2 * MOST_PAIRS / traits.uses.len()).isqrt().clamp(3, MOST_PAIRED);
    let shares: Vec<_> = traits.all.iter().map(|one| one.share(samples)).collect();
    let (share, of) = (|one: &Use| shares[one.number as usize], |one: &Use| &traits.all[one.number as usize]);
    let mut pairs = Vec::new();
    for (root, uses) in (0..).zip(&traits.uses) {
        let gains = |index: usize| {
            share(&uses[index]) < GAIN * if uses[index].is_lengthened { share(&uses[index - 1]) } else { 1.0 }
        };
        let mut best: Vec<_> = (0..uses.len()).filter(|&index| gains(index)).map(|index| &uses[index]).collect();
        best.retain(|one| of(one).roots.len() > 1);
        // A good trait is commoner among the roots than among the messages.
        let share_per_root = |one: &Use| share(one) / of(one).roots.len() as f64;
        best.sort_by(|one, other| share_per_root(one).total_cmp(&share_per_root(other)));
        best.truncate(paired);
        best.sort_by(|one, other| share(other).total_cmp(&share(one)).then(one.number.cmp(&other.number)));
        for (index, first) in best.iter().enumerate() {
            let fits = |second: &Use| of(first).xpath.len() + " and ".len() + of(second).xpath.len() <= longest;
            let seconds = best[index + 1..].iter().filter(|second| second.origin != first.origin && fits(second));
            pairs.extend(seconds.map(|second| [first.number, second.number, root]));
        }
    }
    pairs.sort_unstable();
    pairs
}
