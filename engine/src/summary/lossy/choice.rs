//! Chooses candidates that cover every root in so many lines, at a low price.
//!
//! It is a weighted set cover, solved greedily, in which a line has a *rent* too. The rent is raised until they fit.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;

use super::candidates::{Candidate, Candidates};
use super::lists::Shelf;

/// The least rent tried, one at which `true()` wins, and how often their ratio is halved.
const RENTS: (f64, f64) = (1e-12, 1e13);
const HALVINGS: usize = 12;
/// How often a choice is made again because its lists were not filled.
const RETRIES: usize = 4;

/// For each root the candidate that stands for it, or none if it stays as it is.
pub(super) type Choice = Vec<Option<u32>>;

pub(super) fn choose(candidates: &Candidates, roots: usize, max: usize) -> Choice {
    let (mut low, mut high) = RENTS;
    // The first candidate is `true()`.
    let (mut fitting, mut finer) = (vec![Some(0); roots], vec![None; roots]);
    for _ in 0..HALVINGS {
        let rent = (low * high).sqrt();
        let (choice, lines) = at_rent(candidates, roots, rent, max);
        if lines <= max {
            (high, fitting) = (rent, choice);
        } else {
            (low, finer) = (rent, choice);
        }
    }
    refine(candidates, &mut fitting, &finer, max);
    refine(candidates, &mut fitting, &vec![None; roots], max);
    fitting
}

/// A choice and its lines. The items of a list share its rent, so those of a list that stays short must pay more.
fn at_rent(candidates: &Candidates, roots: usize, rent: f64, max: usize) -> (Choice, usize) {
    let (mut filled, mut retries) = (HashMap::new(), RETRIES);
    loop {
        let choice = greedy(candidates, roots, rent, &filled);
        let (lines, shelved) = (count_lines(candidates, &choice), Tally::of(candidates, &choice).shelved);
        // Full lists would save less than a line for each shelf.
        if lines <= max || lines > max.saturating_add(shelved.len()) || retries == 0 {
            return (choice, lines);
        }
        retries -= 1;
        for (shelf, bytes) in shelved {
            let known = filled.entry(shelf).or_insert(shelf.filled as f64);
            *known = known.min(bytes as f64 / bytes.div_ceil(shelf.filled) as f64);
        }
    }
}

fn greedy(candidates: &Candidates, roots: usize, rent: f64, filled: &HashMap<Shelf, f64>) -> Choice {
    let cost = |number: u32| {
        let candidate = &candidates.all[number as usize];
        let filled = |shelf: Shelf| filled.get(&shelf).copied().unwrap_or(shelf.filled as f64);
        candidate.price + rent * candidate.shelf.map_or(1.0, |shelf| (candidate.bytes as f64 / filled(shelf)).min(1.0))
    };
    // Positive numbers sort as their bits do. A root that stays as it is costs the rent.
    let bid = |number: u32, count: usize| {
        Some(cost(number) / count as f64).filter(|&each| each < rent).map(|each| (Reverse(each.to_bits()), number))
    };
    let numbers = 0..candidates.all.len() as u32;
    let mut bids: BinaryHeap<_> = numbers.filter_map(|number| bid(number, candidates.roots(number).len())).collect();
    let (mut covers, mut chosen, mut left) = (vec![0u32; roots], Vec::new(), roots);
    while let Some(old @ (_, number)) = bids.pop().filter(|_| left > 0) {
        let count = candidates.roots(number).iter().filter(|&&root| covers[root as usize] == 0).count();
        match bid(number, count) {
            Some(new) if new != old => bids.push(new),
            Some(_) => {
                candidates.roots(number).iter().for_each(|&root| covers[root as usize] += 1);
                chosen.push(number);
                left -= count;
            }
            None => {}
        }
    }
    // Later ones may have made an earlier one needless.
    chosen.sort_by(|&one, &other| cost(other).total_cmp(&cost(one)));
    let mut choice = vec![None; roots];
    for number in chosen {
        let roots = candidates.roots(number);
        if roots.iter().all(|&root| covers[root as usize] > 1) {
            roots.iter().for_each(|&root| covers[root as usize] -= 1);
        } else {
            roots.iter().for_each(|&root| choice[root as usize] = Some(number));
        }
    }
    replace_several(candidates, &mut choice, rent, cost);
    choice
}

/// Takes each candidate that costs less than those which it makes needless. A greedy choice never looks back.
fn replace_several(candidates: &Candidates, choice: &mut Choice, rent: f64, cost: impl Fn(u32) -> f64) {
    // For each candidate, the roots that it stands for, less those that the one on trial would take.
    let mut held = vec![0u32; candidates.all.len()];
    choice.iter().flatten().for_each(|&number| held[number as usize] += 1);
    for number in 0..candidates.all.len() as u32 {
        let (roots, mut saved) = (candidates.roots(number), 0.0);
        for &root in roots {
            saved += choice[root as usize].map_or(rent, |old| {
                held[old as usize] -= 1;
                if held[old as usize] == 0 { cost(old) } else { 0.0 }
            });
        }
        if saved > cost(number) {
            roots.iter().for_each(|&root| choice[root as usize] = Some(number));
        }
        roots.iter().filter_map(|&root| choice[root as usize]).for_each(|owner| held[owner as usize] += 1);
    }
}

/// Spends the lines that are left on splitting candidates as `finer` does, where that saves the most a line.
fn refine(candidates: &Candidates, choice: &mut Choice, finer: &Choice, max: usize) {
    let price = |number: Option<u32>| number.map_or(0.0, |number| candidates.all[number as usize].price);
    let mut splits = Vec::new();
    for (number, roots) in by_candidate(choice) {
        let mut parts: Vec<_> = roots.iter().map(|&root| finer[root as usize]).collect();
        parts.sort_unstable();
        parts.dedup_by(|one, other| one.is_some() && one == other);
        let saved = price(Some(number)) - parts.iter().map(|&part| price(part)).sum::<f64>();
        splits.extend((saved > 0.0).then(|| (saved / parts.len() as f64, number, roots)));
    }
    splits.sort_by(|one, other| other.0.total_cmp(&one.0));
    // A tally only estimates how lists pack, so a result that does not fit is tried again with fewer lines.
    let mut spare = max - count_lines(candidates, choice);
    while spare > 0 {
        let (mut tally, mut refined) = (Tally::of(candidates, choice), choice.clone());
        let most = tally.lines + spare;
        for (_, number, roots) in &splits {
            roots.iter().for_each(|&root| tally.transfer(Some(*number), finer[root as usize]));
            if tally.lines <= most {
                roots.iter().for_each(|&root| refined[root as usize] = finer[root as usize]);
            } else {
                roots.iter().for_each(|&root| tally.transfer(finer[root as usize], Some(*number)));
            }
        }
        let excess = count_lines(candidates, &refined).saturating_sub(max);
        if excess == 0 {
            *choice = refined;
            return;
        }
        spare = spare.saturating_sub(excess.max(spare / 8));
    }
}

fn count_lines(candidates: &Candidates, choice: &Choice) -> usize {
    let mut chosen: Vec<_> = choice.iter().flatten().copied().collect();
    let unchanged = choice.len() - chosen.len();
    chosen.sort_unstable();
    chosen.dedup();
    unchanged + candidates.lines(chosen.into_iter()).len()
}

/// The roots that each chosen candidate stands for.
pub(super) fn by_candidate(choice: &Choice) -> BTreeMap<u32, Vec<u32>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (root, number) in (0..).zip(choice).filter_map(|(root, number)| Some((root, (*number)?))) {
        groups.entry(number).or_default().push(root);
    }
    groups
}

/// Estimates the lines of a choice as it changes.
struct Tally<'a> {
    candidates: &'a Candidates,
    roots: HashMap<u32, usize>,
    /// In bytes.
    shelved: HashMap<Shelf, usize>,
    lines: usize,
}

impl<'a> Tally<'a> {
    fn of(candidates: &'a Candidates, choice: &Choice) -> Self {
        let mut tally = Self { candidates, roots: HashMap::new(), shelved: HashMap::new(), lines: 0 };
        choice.iter().for_each(|&number| tally.count(number, 1));
        tally
    }

    fn transfer(&mut self, from: Option<u32>, to: Option<u32>) {
        self.count(from, -1);
        self.count(to, 1);
    }

    fn count(&mut self, number: Option<u32>, change: isize) {
        // Changes a count of things that go so many to a box, and returns the change in boxes.
        let boxes = |count: &mut usize, change: isize, capacity: usize| {
            let before = std::mem::replace(count, count.wrapping_add_signed(change));
            count.div_ceil(capacity) as isize - before.div_ceil(capacity) as isize
        };
        let mut change = change;
        if let Some(number) = number {
            change = boxes(self.roots.entry(number).or_default(), change, usize::MAX);
            if let Candidate { shelf: Some(shelf), bytes, .. } = self.candidates.all[number as usize] {
                let bytes = change * bytes.min(shelf.filled) as isize;
                change = boxes(self.shelved.entry(shelf).or_default(), bytes, shelf.filled);
            }
        }
        self.lines = self.lines.wrapping_add_signed(change);
    }
}
