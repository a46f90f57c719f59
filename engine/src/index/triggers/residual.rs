//! Writes the *residual test*: what is left of a twig once a trigger has fired, going outward from the element there.
//!
//! For `/shop[open = 1]/item[price < 5]/sku = 'tea'` with the trigger on `sku`, that is "one level up has a `price`
//! below 5, and two levels up has `open = 1`". The names on the way need no test, since the automaton has followed
//! them. The limit on `price` may be taken out as a [`Bound`], so that twigs which differ only in it share the rest.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::keys::Fact;
use super::survey::Survey;
use crate::plan::twig::{Kind, Op, Twig, Write};
use crate::plan::view::{Bound, as_bound, follow_view, implied_bounds};
use crate::tuning::Mechanism;

/// The limits on further views stay in the residual test.
const MOST_VIEWS: usize = 32;

/// Residual tests and views, each stored once however often it is written.
///
/// A residual test is an `All`. If its operand is not 0, it reads nothing but the triggering element's
/// value, text and number of children, and the operand less one is the place of the remaining tests.
pub(super) struct Programs {
    pub(super) code: Vec<u64>,
    bounds: Vec<Bound>,
    known: HashTable<u32>,
    hasher: RandomState,
}

impl Default for Programs {
    fn default() -> Self {
        Self {
            code: vec![Op::new(Kind::All, 0).0],
            bounds: Vec::new(),
            known: HashTable::new(),
            hasher: RandomState::default(),
        }
    }
}

impl Programs {
    /// The place of the twig that `write` appends, or 0 if that is an `All` of nothing.
    fn intern(&mut self, write: impl FnOnce(&mut Vec<u64>)) -> u32 {
        let start = self.code.len();
        write(&mut self.code);
        let words = |at: u32| &self.code[at as usize..][..Op(self.code[at as usize]).size()];
        let (written, hash) = (words(start as u32), |at: &u32| self.hasher.hash_one(words(*at)));
        let at = match written == words(0) {
            true => 0,
            false => {
                *self.known.entry(hash(&(start as u32)), |&at| words(at) == written, hash).or_insert(start as u32).get()
            }
        };
        if at as usize != start {
            self.code.truncate(start);
        }
        at
    }

    #[inline]
    pub(super) fn bounds(&self, bounds: Bounds) -> &[Bound] {
        &self.bounds[bounds.start as usize..][..bounds.len as usize]
    }

    /// The residual test `rest` with `bounds` put back into it.
    pub(super) fn with_bounds(&mut self, rest: u32, bounds: Bounds) -> u32 {
        let bounds: SmallVec<[Bound; 4]> =
            self.bounds(bounds).iter().filter(|bound| !bound.is_implied).copied().collect();
        if bounds.is_empty() {
            return rest;
        }
        self.intern(|code| {
            let all = code.open(Kind::All, 0);
            for bound in bounds {
                let view = bound.view as usize;
                let limits = match Op(code[view]).kind() {
                    Kind::Not => [(Kind::AtMost, bound.low.next_down()), (Kind::AtLeast, bound.high.next_up())],
                    _ => [(Kind::AtLeast, bound.low), (Kind::AtMost, bound.high)],
                };
                for (kind, limit) in limits {
                    if limit.is_finite() {
                        let start = code.len();
                        let steps = Op(code[view]).size();
                        for at in view..view + steps {
                            code.open(Op(code[at]).kind(), Op(code[at]).operand());
                        }
                        code.put(kind, 0, limit.to_bits());
                        (start..start + steps).for_each(|at| code.close(at));
                    }
                }
            }
            let mut part = rest as usize;
            while part != 0 {
                code.extend_from_within(part + 1..part + Op(code[part]).size());
                part = Op(code[part]).operand().saturating_sub(1) as usize;
            }
            code.close(all);
        })
    }
}

/// Those of one posting among all that [`Programs`] has, in the order of their views.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    start: u32,
    len: u32,
}

impl Bounds {
    pub(super) fn after(self, count: usize) -> Self {
        Self { start: self.start + count as u32, len: self.len - count as u32 }
    }
}

fn has_limit(twig: Twig) -> bool {
    twig.kind().is_limit() || twig.kind().has_children() && twig.children().any(has_limit)
}

/// Whether an element's text settles it, if that is all the element holds.
fn reads_only_value(twig: Twig) -> bool {
    use Kind::*;
    match twig.kind() {
        All | Any | Not | Text | First => twig.children().all(reads_only_value),
        kind => kind.is_keyed() || matches!(kind, AtLeast | AtMost | Children),
    }
}

/// Copies a twig of the document, and wraps each part that has an exact fact in a `Noted`.
fn copy_with_facts(twig: Twig, facts: &ExactFacts, code: &mut Vec<u64>) {
    let at = match facts.get(twig.words()) {
        Some(&fact) => code.open(Kind::Noted, fact.into()),
        None if matches!(twig.kind(), Kind::All | Kind::Any | Kind::Not) => code.open(twig.kind(), 0),
        None => return twig.copy_to(code),
    };
    match Op(code[at]).kind() {
        Kind::Noted => twig.copy_to(code),
        _ => twig.children().for_each(|part| copy_with_facts(part, facts, code)),
    }
    code.close(at);
}

/// The way from the root of a twig to one trigger, and the tests beside it.
#[derive(Default)]
pub(super) struct Residual<'a> {
    chain: Vec<usize>,
    /// The element steps. Step `n` leads from level `n` to level `n + 1`, and level 0 is the document.
    spine: Vec<Twig<'a>>,
    tests: Vec<(usize, Twig<'a>)>,
    own: Vec<Twig<'a>>,
    /// The trigger fires only at the end of the spine, so that need not be tested.
    is_path_known: bool,
    /// Many triggers with a long residual test each would take quadratic time and room. Once this many words are
    /// spent, the others share one test of the whole twig.
    allowance: usize,
    whole: Option<u32>,
    /// All strings of one `or` leave the same residual test, so the last is kept. Its key is twice the spot of the
    /// `or`, plus one for a check.
    last: Option<(usize, Left)>,
}

/// The *exact* facts, by the words of the twig of the document that each stands for.
pub(super) type ExactFacts<'a> = HashMap<&'a [u64], Fact>;

/// The bounds, and the offset of the other tests.
type Left = (Bounds, u32);

impl<'a> Residual<'a> {
    /// Makes ready for the triggers of another twig.
    pub(super) fn restart(&mut self, twig: Twig) {
        (self.allowance, self.whole, self.last) = (16 * twig.size() + 1024, None, None);
    }

    pub(super) fn of(
        &mut self,
        survey: &Survey<'a>,
        trigger: usize,
        is_path_known: bool,
        facts: &ExactFacts,
        programs: &mut Programs,
    ) -> Left {
        let (spots, spot) = (&survey.spots, &survey.spots[trigger]);
        let is_computed =
            spots[spot.parent].twig.kind() == Kind::Computed && spots[spot.parent].twig.sole_child().is_some();
        let any = spots[if is_computed { spot.parent } else { trigger }].parent;
        let is_member = spot.twig.kind().is_keyed() && spots[any].twig.kind() == Kind::Any;
        // A check takes no bounds, so it shares only with other checks.
        let list = is_member.then_some(2 * any + usize::from(spot.is_checked));
        if let Some((_, left)) = self.last.filter(|last| Some(last.0) == list) {
            return left;
        }
        if self.allowance == 0 {
            let write_whole = |code: &mut Vec<u64>| {
                let (all, document) = (code.open(Kind::All, 0), code.open(Kind::AtDepth, 0));
                code.extend_from_slice(spots[0].twig.body());
                code.close(document);
                code.close(all);
            };
            return (Bounds::default(), *self.whole.get_or_insert_with(|| programs.intern(write_whole)));
        }
        self.is_path_known = is_path_known;
        self.read(survey, trigger);
        let size = self.spine.len() + self.tests.iter().map(|(_, twig)| twig.size()).sum::<usize>();
        self.allowance = self.allowance.saturating_sub(size);
        let bounds = if spot.is_checked { Bounds::default() } else { self.take_bounds(survey, programs) };
        let left = (bounds, self.write(facts, programs));
        self.last = list.map(|list| (list, left));
        left
    }

    /// Whether the residual test of a trigger would have a limit that cannot be taken out of it.
    pub(super) fn leaves_a_limit(&mut self, survey: &Survey<'a>, trigger: usize) -> bool {
        self.read(survey, trigger);
        let is_taken = |level, twig| as_bound(twig, &mut SmallVec::new()).is_some() && self.anchor(level).is_some();
        let takes_none = survey.spots[trigger].is_checked;
        self.tests.iter().any(|&(level, twig)| has_limit(twig) && (takes_none || !is_taken(level, twig)))
    }

    fn read(&mut self, survey: &Survey<'a>, trigger: usize) {
        let spots = &survey.spots;
        self.chain.clear();
        self.chain.extend(survey.way_up(trigger));
        self.chain.reverse();
        self.spine.clear();
        self.tests.clear();
        let mut covered = false;
        for (index, &spot) in self.chain.iter().enumerate() {
            let twig = spots[spot].twig;
            if !covered && !self.fire_proves(survey, index) {
                self.tests.push((self.spine.len(), twig));
                covered = true;
            }
            if matches!(twig.kind(), Kind::Child | Kind::Descendant) {
                self.spine.push(twig);
            }
            if !covered && twig.kind() != Kind::Any {
                let beside = survey.children(spot).filter(|child| self.chain.get(index + 1) != Some(child));
                self.tests.extend(beside.map(|child| (self.spine.len(), spots[child].twig)));
            }
        }
        // The automaton has followed the key too.
        let key = survey.key(&spots[trigger]).map(|key| (self.spine.len(), key));
        self.tests.retain(|&test| Some(test) != key);
    }

    /// Whether the trigger's firing, with the tests beside the chain, settles this link of it.
    fn fire_proves(&self, survey: &Survey, index: usize) -> bool {
        let twig = |spot: usize| survey.spots[spot].twig;
        let is_bound = |spot: usize| {
            twig(spot).kind() == Kind::Not || twig(spot).kind().is_limit() && !survey.spots[spot].is_checked
        };
        match twig(self.chain[index]).kind() {
            Kind::First => false,
            // Read from its parent, a first child is the same view as in the twig's other limits.
            Kind::Child if self.chain.last().is_some_and(|&trigger| is_bound(trigger)) => {
                let mut links = SmallVec::new();
                follow_view(twig(self.chain[index]), &mut links);
                links.first().is_none_or(|link| link.kind() != Kind::First)
            }
            // A residual test starts at an element, so it cannot tell which attribute, text or computed value fired.
            Kind::Attribute | Kind::Text | Kind::Computed | Kind::Select => {
                self.chain[index..].iter().all(|&spot| match twig(spot).kind() {
                    _ if is_bound(spot) => false,
                    Kind::Any => true,
                    _ => survey.children(spot).all(|child| self.chain.contains(&child)),
                })
            }
            _ => !is_bound(self.chain[index]),
        }
    }

    /// The op that leads from the trigger to the element at `level`, if child steps alone fix it.
    fn anchor(&self, level: usize) -> Option<Op> {
        let only_children = |steps: &[Twig]| steps.iter().all(|step| step.kind() == Kind::Child);
        let (above, below) = self.spine.split_at(level);
        if level > 0 && only_children(below) {
            Some(Op::new(Kind::Up, below.len() as u32))
        } else {
            only_children(above).then(|| Op::new(Kind::AtDepth, level as u32))
        }
    }

    /// Takes out the number tests that views can answer.
    fn take_bounds(&mut self, survey: &Survey, programs: &mut Programs) -> Bounds {
        let (start, mut tests) = (programs.bounds.len(), std::mem::take(&mut self.tests));
        let mut take = |level: usize, links: &[Op], is_negated: bool, bound: Bound| {
            // A view of its own would keep the twig from being sorted with others by those that they share.
            let is_rare = links.iter().any(|link| link.kind().computes() && survey.is_rare(link.operand()));
            let Some(anchor) = self.anchor(level).filter(|_| !is_rare) else { return false };
            let view = programs.intern(|code| {
                let start = code.len();
                code.extend(is_negated.then_some(Op::new(Kind::Not, 0).0));
                code.push(anchor.0);
                code.extend(links.iter().map(|link| link.0));
                (start..code.len()).for_each(|at| code.close(at));
            });
            let is_full = programs.bounds.len() - start == MOST_VIEWS;
            match programs.bounds[start..].iter_mut().find(|known| known.view == view) {
                Some(known) => {
                    (known.low, known.high) = (known.low.max(bound.low), known.high.min(bound.high));
                    known.is_implied &= bound.is_implied;
                }
                None if is_full => return false,
                None => programs.bounds.push(Bound { view, ..bound }),
            }
            true
        };
        tests.retain(|&(level, twig)| {
            let mut links = SmallVec::new();
            if let Some((is_negated, bound)) = as_bound(twig, &mut links) {
                return !take(level, &links, is_negated, bound);
            }
            if Mechanism::ImpliedBounds.is_on() {
                implied_bounds(twig, &mut SmallVec::new(), &mut |links, bound| {
                    Mechanism::ImpliedBounds.count();
                    take(level, links, false, bound);
                });
            }
            true
        });
        self.tests = tests;
        programs.bounds[start..].sort_unstable_by_key(|bound| bound.view);
        Bounds { start: start as u32, len: (programs.bounds.len() - start) as u32 }
    }

    /// Writes the tests, and returns their place.
    fn write(&mut self, facts: &ExactFacts, programs: &mut Programs) -> u32 {
        let depth = self.spine.len();
        let is_own = |&(level, twig): &(usize, Twig)| level == depth && reads_only_value(twig);
        self.own.clear();
        self.own.extend(self.tests.extract_if(.., |test| is_own(test)).map(|(_, twig)| twig));
        let rest = programs.intern(|code| self.write_outward(facts, code));
        if self.own.is_empty() {
            return rest;
        }
        programs.intern(|code| {
            let all = code.open(Kind::All, rest + 1);
            self.own.iter().for_each(|twig| twig.copy_to(code));
            code.close(all);
        })
    }

    /// The nearest tests come first.
    fn write_outward(&self, facts: &ExactFacts, code: &mut Vec<u64>) {
        let all = code.open(Kind::All, 0);
        let climbs = !self.is_path_known || self.tests.iter().any(|test| self.anchor(test.0).is_none());
        // A climb makes the tests on its way.
        for tests in self.tests.chunk_by(|a, b| a.0 == b.0).rev() {
            let Some(anchor) = self.anchor(tests[0].0).filter(|_| !self.is_tested_by_climb(tests[0].0)) else {
                continue;
            };
            let at = (anchor != Op::new(Kind::Up, 0)).then(|| code.open(anchor.kind(), anchor.operand()));
            for &(level, twig) in tests {
                if level == 0 && !facts.is_empty() { copy_with_facts(twig, facts, code) } else { twig.copy_to(code) }
            }
            at.into_iter().for_each(|at| code.close(at));
        }
        if climbs {
            self.write_climb(self.spine.len(), code);
        }
        code.close(all);
    }

    fn is_tested_by_climb(&self, level: usize) -> bool {
        self.anchor(level).is_none() || !self.is_path_known && (1..self.spine.len()).contains(&level)
    }

    /// Tests between two `//` need a search of the ancestors, for a way up that fits the whole spine.
    fn write_climb(&self, from: usize, code: &mut Vec<u64>) {
        let is_child = self.spine[from - 1].kind() == Kind::Child;
        let level = from - 1;
        if level == 0 {
            if is_child {
                code.open(Kind::IsTop, 0);
            }
            return;
        }
        let at = code.open(if is_child { Kind::Parent } else { Kind::Ancestor }, self.spine[level - 1].operand());
        if self.is_tested_by_climb(level) {
            self.tests.iter().filter(|test| test.0 == level).for_each(|(_, twig)| twig.copy_to(code));
        }
        self.write_climb(level, code);
        code.close(at);
    }
}
