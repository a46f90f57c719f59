//! Lists sorted by hash. Unlike a hash table they clear in no time, and no choice of values makes a search long.

/// Below this, a list is in the cache and a plain binary search is as quick.
const SHORT: usize = 1 << 10;

/// The items that have this hash.
pub(super) fn with_hash<T>(items: &[T], hash_of: impl Fn(&T) -> u64, hash: u64) -> &[T] {
    let start = first_not_below(items, &hash_of, hash);
    let rest = &items[start..];
    let mut reach = 1;
    while rest.get(reach).is_some_and(|item| hash_of(item) == hash) {
        reach *= 2;
    }
    &rest[..rest[..reach.min(rest.len())].partition_point(|item| hash_of(item) == hash)]
}

/// Hashes are spread evenly, so a few guesses come close, and spare most of a binary search's cache misses.
fn first_not_below<T>(items: &[T], hash_of: impl Fn(&T) -> u64, hash: u64) -> usize {
    let (mut start, mut end) = (0, items.len());
    if items.len() >= SHORT {
        let places = |distance: u64| ((u128::from(distance) * items.len() as u128) >> 64) as usize;
        let mut guess = places(hash);
        // Each guess aims a little past the goal, so that both sides close in.
        for _ in 0..6 {
            let found = hash_of(&items[guess]);
            if found < hash {
                (start, guess) = (guess + 1, guess + places(hash - found) + 4);
            } else {
                (end, guess) = (guess, guess.saturating_sub(places(found - hash) + 4));
            }
            if !(start..end).contains(&guess) {
                break;
            }
        }
    }
    start + items[start..end].partition_point(|item| hash_of(item) < hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_found_however_they_are_spread() {
        let mut random = fastrand::Rng::with_seed(1);
        for (len, mask) in [(0, 0), (9, 3), (3_000, u64::MAX), (3_000, 0), (3_000, 255), (3_000, 7 << 61)] {
            let mut hashes: Vec<_> = (0..len).map(|_| random.u64(..) & mask).collect();
            hashes.sort_unstable();
            for hash in hashes.iter().step_by(7).flat_map(|&hash| [hash, !hash, hash.wrapping_add(1)]).chain([0]) {
                let expected: Vec<_> = hashes.iter().copied().filter(|&other| other == hash).collect();
                assert_eq!(with_hash(&hashes, |&hash| hash, hash), expected);
            }
        }
    }
}
