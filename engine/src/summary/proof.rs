//! Proves that one tree holds wherever another does, by mapping the general one into the specific one.

use hashbrown::HashMap;

use super::tree::{Axis, Match, Op, Tree};

/// The steps that one proof may take when nothing else limits it.
const AMPLE: usize = 1 << 24;
/// A proof that has taken this many steps remembers its answers for `//`, which would otherwise take exponential time.
const SHORT: usize = 128;
/// Reading this many bytes of text counts as a step.
const STEP_BYTES: usize = 32;

pub(super) fn covers(general: &Tree, specific: &Tree) -> bool {
    covers_within(general, specific, &mut { AMPLE })
}

/// Takes its steps from `credit`, and proves nothing once that is spent.
pub(super) fn covers_within(general: &Tree, specific: &Tree, credit: &mut usize) -> bool {
    Proof { remember_below: credit.saturating_sub(SHORT), credit, known: HashMap::new() }.follows(general, specific)
}

struct Proof<'a> {
    credit: &'a mut usize,
    remember_below: usize,
    known: HashMap<(&'a Tree, &'a Tree), bool>,
}

impl<'a> Proof<'a> {
    fn spend(&mut self, steps: usize) -> bool {
        *self.credit = self.credit.saturating_sub(steps);
        *self.credit > 0
    }

    fn all_follow(&mut self, goals: &'a [Tree], facts: &'a [Tree]) -> bool {
        goals.iter().all(|goal| self.follows_from_all(goal, facts))
    }

    fn follows_from_all(&mut self, goal: &'a Tree, facts: &'a [Tree]) -> bool {
        if !self.spend(1) {
            return false;
        }
        match goal.op {
            Op::All => self.all_follow(&goal.below, facts),
            _ if is_among_many(goal, facts) || self.some(facts, |proof, fact| proof.follows(goal, fact)) => true,
            // Each part of one alternative may follow from another fact.
            Op::Any if facts.len() > 1 => {
                self.some(&goal.below, |proof, one| one.op == Op::All && proof.all_follow(&one.below, facts))
            }
            _ => false,
        }
    }

    fn some(&mut self, trees: &'a [Tree], mut test: impl FnMut(&mut Self, &'a Tree) -> bool) -> bool {
        trees.iter().map_while(|tree| self.spend(1).then(|| test(self, tree))).any(|holds| holds)
    }

    /// Whether `goal` holds at every node where `fact` does.
    fn follows(&mut self, goal: &'a Tree, fact: &'a Tree) -> bool {
        if goal == fact {
            return true;
        }
        match (&goal.op, &fact.op) {
            (Op::All, _) => goal.below.iter().all(|goal| self.follows(goal, fact)),
            (_, Op::All) => self.follows_from_all(goal, &fact.below),
            (_, Op::Any) => fact.below.iter().all(|fact| self.spend(1) && self.follows(goal, fact)),
            (Op::Any, _) => {
                is_among_many(fact, &goal.below) || self.some(&goal.below, |proof, goal| proof.follows(goal, fact))
            }
            (Op::Step(Axis::Descendant, _), Op::Step(Axis::Child | Axis::Descendant, _)) => self.descends(goal, fact),
            (Op::Step(axis, name), Op::Step(other_axis, other)) if axis == other_axis => {
                name.admits(other) && self.all_follow(&goal.below, &fact.below)
            }
            (Op::Step(Axis::Child, name), Op::Step(Axis::Descendant, _)) => name.0.is_none() && goal.below.is_empty(),
            (Op::Step(Axis::Child | Axis::Descendant, name), Op::Children(other, _)) => {
                name.admits(other) && goal.below.is_empty()
            }
            (Op::Children(name, least), Op::Children(other, count)) => name.admits(other) && least <= count,
            // The first of other nodes is another node, so the chains must be the same.
            (Op::First, Op::First) => {
                let ((steps, goals), (other_steps, facts)) = (goal.chain(), fact.chain());
                steps == other_steps && self.all_follow(goals, facts)
            }
            (_, Op::First) => self.follows_from_all(goal, &fact.below),
            (Op::Not, Op::Not) => self.all_follow(&fact.below, &goal.below),
            (Op::As(form), Op::As(other)) => form == other && self.all_follow(&goal.below, &fact.below),
            (Op::Text(..) | Op::Range(..) | Op::As(_) | Op::Not, Op::Text(Match::Equals, value)) => {
                self.spend(goal.size * (1 + value.len() / STEP_BYTES)) && goal.holds_for(value) == Some(true)
            }
            (Op::Range(least, most), Op::Range(from, to)) => least <= from && to <= most,
            (Op::Not, Op::Range(from, to)) => self
                .some(&goal.below, |_, test| matches!(&test.op, Op::Range(least, most) if most < from || to < least)),
            (Op::Text(test, _), Op::Text(other @ (Match::StartsWith | Match::Contains | Match::EndsWith), part)) => {
                (test == other || *test == Match::Contains)
                    && self.spend(part.len() / STEP_BYTES)
                    && goal.holds_for(part) == Some(true)
            }
            _ => false,
        }
    }

    /// Maps a `//` step to the step `fact`, or to one below it.
    fn descends(&mut self, goal: &'a Tree, fact: &'a Tree) -> bool {
        let is_long = *self.credit < self.remember_below;
        if is_long && let Some(&known) = self.known.get(&(goal, fact)) {
            return known;
        }
        let is_admitted = matches!((&goal.op, &fact.op), (Op::Step(_, name), Op::Step(_, other)) if name.admits(other));
        let holds =
            is_admitted && self.all_follow(&goal.below, &fact.below) || self.follows_from_all(goal, &fact.below);
        if is_long {
            self.known.insert((goal, fact), holds);
        }
        holds
    }
}

/// A short list is tried one by one anyway.
fn is_among_many(tree: &Tree, sorted: &[Tree]) -> bool {
    sorted.len() > 8 && sorted.binary_search(tree).is_ok()
}
