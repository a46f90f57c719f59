//! Finds, among many trees, the few that may cover a given one, and the few that it may cover.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::keys::{Key, Offers, Place, Spelling, UNIVERSAL, needed_bits, needs_a_prefix, own_keys};
use super::tree::{Op, Tree, hash};

/// A loose key is chosen only if it saves this many candidates.
const LOOSE_PENALTY: usize = 32;
/// With so few candidates, it does not pay to count those of a prefix.
const FEW: usize = 8;
const MOST_COUNTED: usize = 256;
/// So many postings are read for a step of credit.
const POSTINGS_PER_STEP: usize = 16;

#[derive(Clone, Copy)]
struct Posting {
    bits: u64,
    slot: u32,
    /// It is stale unless its slot still has this stamp.
    stamp: u32,
}

#[derive(Default)]
struct Postings {
    list: SmallVec<[Posting; 1]>,
    stale: usize,
}

type Lists = HashMap<u64, Postings>;

#[derive(Default)]
struct Filed {
    stamp: u32,
    keys: SmallVec<[u64; 2]>,
}

#[derive(Default)]
pub(super) struct Index {
    /// Each tree is listed under every key that it offers, and under each of its values.
    offering: Lists,
    values: BTreeMap<(Spelling, u32), u64>,
    /// Each tree that may cover is listed under the rarest key that it needs, or one for each side of an `or`.
    needing: Lists,
    /// A bit for each length of a prefix that `needing` has had.
    prefix_lengths: u64,
    filed: Vec<Filed>,
}

/// Keys of which every covered tree offers one.
#[derive(Default)]
pub(super) struct Needs {
    keys: SmallVec<[u64; 2]>,
    prefixes: Vec<Spelling>,
    candidates: usize,
    bits: u64,
}

impl Index {
    pub(super) fn needs(&self, tree: &Tree) -> Needs {
        let universal = Needs { keys: [UNIVERSAL].into_iter().collect(), candidates: usize::MAX, ..Needs::default() };
        let mut needs = self.rarest(tree, Place::DOCUMENT, 0).unwrap_or(universal);
        if needs.candidates > FEW && needs_a_prefix(tree, Place::DOCUMENT) {
            let most_counted = needs.candidates.min(MOST_COUNTED);
            let better = self.rarest(tree, Place::DOCUMENT, most_counted);
            needs = better.filter(|better| better.candidates < needs.candidates).unwrap_or(needs);
        }
        needs.prefixes.dedup();
        Needs { bits: needed_bits(tree, Place::DOCUMENT), ..needs }
    }

    /// Prefixes are counted up to `most_counted`, and passed over if that is 0.
    fn rarest(&self, tree: &Tree, place: Place, most_counted: usize) -> Option<Needs> {
        let inner = place.below(&tree.op);
        let below = tree.below.iter().map(|part| self.rarest(part, inner, most_counted));
        let mut best = match tree.op {
            Op::Not => None,
            Op::Any => { below }.try_fold(Needs::default(), |mut all, one| {
                let one = one?;
                all.keys.extend(one.keys);
                all.prefixes.extend(one.prefixes);
                Some(Needs { candidates: all.candidates + one.candidates, ..all })
            }),
            _ => below.flatten().min_by_key(|needs| needs.candidates),
        };
        own_keys(tree, place, |key| {
            let by_key = |key, penalty| Needs {
                candidates: penalty
                    + self.offering.get(&key).map_or(0, |postings| postings.list.len() - postings.stale),
                keys: [key].into_iter().collect(),
                ..Needs::default()
            };
            let needs = match key {
                Key::Firm(key) => by_key(key, 0),
                Key::Loose(key) => by_key(key, LOOSE_PENALTY),
                Key::Prefixes(..) if most_counted == 0 => return,
                Key::Prefixes(prefixes, is_loose) => {
                    let prefixes = Vec::from(&prefixes[usize::from(prefixes[0] == prefixes[1])..]);
                    let count =
                        prefixes.iter().flat_map(|prefix| self.starting_with(prefix)).take(most_counted).count();
                    // One that was not counted to its end is taken to be as crowded as a name.
                    let count = if count == most_counted { self.values.len() / 4 + count } else { count };
                    Needs { candidates: count + usize::from(is_loose) * LOOSE_PENALTY, prefixes, ..Needs::default() }
                }
            };
            if best.as_ref().is_none_or(|best| needs.candidates < best.candidates) {
                best = Some(needs);
            }
        });
        best
    }

    fn starting_with(&self, prefix: &Spelling) -> impl Iterator<Item = (u32, u64)> {
        let values = self.values.range((prefix.clone(), 0)..);
        values.take_while(move |((value, _), _)| value.starts_with(prefix)).map(|(&(_, slot), &bits)| (slot, bits))
    }

    /// Gives `visit` the slots that may cover a tree with these offers, until it returns true or the credit is spent.
    pub(super) fn find_general(
        &self,
        offers: &Offers,
        credit: &mut usize,
        mut visit: impl FnMut(u32, &mut usize) -> bool,
    ) -> Option<u32> {
        let prefixes = offers.values.iter().flat_map(|value| {
            let lengths = (1..=value.len()).filter(|length| self.prefix_lengths >> length & 1 == 1);
            lengths.rev().map(|length| hash(&value[..length]))
        });
        let mut lists: SmallVec<[_; 16]> =
            offers.keys.iter().copied().chain(prefixes).filter_map(|key| self.needing.get(&key)).collect();
        // A crowded list must not use up the credit before the short ones are read.
        lists.sort_by_key(|postings| postings.list.len());
        lists.into_iter().find_map(|postings| self.scan(postings, |bits| bits & !offers.bits == 0, credit, &mut visit))
    }

    /// Gives `visit` the slots that a tree with these needs may cover, some twice, until the credit is spent.
    pub(super) fn each_specific(&self, needs: &Needs, credit: &mut usize, mut visit: impl FnMut(u32, &mut usize)) {
        let fits = |bits: u64| needs.bits & !bits == 0;
        for postings in needs.keys.iter().filter_map(|key| self.offering.get(key)) {
            self.scan(postings, fits, credit, &mut |slot, credit| {
                visit(slot, credit);
                false
            });
        }
        for (slot, bits) in needs.prefixes.iter().flat_map(|prefix| self.starting_with(prefix)) {
            let Some(left) = credit.checked_sub(1) else { break };
            *credit = left;
            if fits(bits) {
                visit(slot, credit);
            }
        }
    }

    fn scan(
        &self,
        postings: &Postings,
        fits: impl Fn(u64) -> bool,
        credit: &mut usize,
        visit: &mut impl FnMut(u32, &mut usize) -> bool,
    ) -> Option<u32> {
        for chunk in postings.list.chunks(POSTINGS_PER_STEP) {
            *credit = credit.checked_sub(1)?;
            for &Posting { slot, stamp, .. } in chunk.iter().filter(|posting| fits(posting.bits)) {
                if self.filed[slot as usize].stamp == stamp && visit(slot, credit) {
                    return Some(slot);
                }
            }
        }
        None
    }

    /// A tree without needs is never given as a cover.
    pub(super) fn insert(&mut self, slot: u32, offers: Offers, needs: Option<Needs>) {
        if self.filed.len() <= slot as usize {
            self.filed.resize_with(slot as usize + 1, Filed::default);
        }
        let Filed { stamp, ref mut keys } = self.filed[slot as usize];
        for key in offers.keys {
            self.offering.entry(key).or_default().list.push(Posting { bits: offers.bits, slot, stamp });
        }
        self.values.extend(offers.values.into_iter().map(|value| ((value, slot), offers.bits)));
        let Some(needs) = needs else { return };
        *keys = needs.keys;
        for prefix in needs.prefixes {
            self.prefix_lengths |= 1 << prefix.len();
            keys.push(hash(&prefix[..]));
        }
        keys.sort_unstable();
        keys.dedup();
        for &key in keys.iter() {
            self.needing.entry(key).or_default().list.push(Posting { bits: needs.bits, slot, stamp });
        }
    }

    pub(super) fn remove(&mut self, slot: u32, tree: &Tree) {
        let (offers, filed) = (Offers::of(tree), &mut self.filed[slot as usize]);
        filed.stamp = filed.stamp.wrapping_add(1);
        let needed = std::mem::take(&mut filed.keys);
        for (lists, keys) in [(&mut self.offering, &offers.keys[..]), (&mut self.needing, &needed)] {
            for key in keys {
                let postings = lists.get_mut(key).expect("the tree was listed under it");
                postings.stale += 1;
                if postings.stale == postings.list.len() {
                    lists.remove(key);
                } else if 2 * postings.stale > postings.list.len() {
                    postings.list.retain(|posting| self.filed[posting.slot as usize].stamp == posting.stamp);
                    postings.list.shrink_to_fit();
                    postings.stale = 0;
                }
            }
        }
        for value in offers.values {
            self.values.remove(&(value, slot));
        }
    }
}
