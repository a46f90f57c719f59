//! The normal form of a twig of structure alone, so that equal twigs share a lane and like ones a word.
//!
//! A twig is written as its steps in prefix order, with the branches of each step sorted, the tallest first. A branch
//! that a sibling implies is dropped, and `//*/x` is written as `/*//x`. So `/a[c][b][b/d]` and `/a[b/d]/c` both
//! become:
//!
//! ```text
//! step   document  a  b  d  c
//! size   5         4  2  1  1
//! ```

use crate::plan::Symbol;
use crate::plan::twig::{Kind, Twig};

/// The order of the fields sorts tall branches first, so that they lie on the same planes in all twigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Step {
    /// The height of the step, subtracted from 255.
    shortness: u8,
    pub(super) symbol: Symbol,
    pub(super) descendant: bool,
    pub(super) negated: bool,
    /// The number of steps in its subtree, itself included.
    size: u8,
}

/// A step and all that hang from it, in prefix order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NormalForm<'a>(&'a [Step]);

/// Sorts twigs so that neighbours wait at the same elements, branch at the same steps and match together.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// The first step is `//*`, so every element starts the twig anew.
    starts_anywhere: bool,
    /// A bit for each step of the longest path that has a branch.
    branches: u32,
    /// The first names below the top element, which tell what part of a message the twig is about.
    region: [Symbol; 2],
    /// Further names, which decide most about whether the twig matches.
    names: [Symbol; 4],
}

/// Appends the steps of `twig`, the document's first.
pub(super) fn write(twig: Twig, steps: &mut Vec<Step>) {
    let negated = twig.kind() == Kind::Not;
    let twig = if negated { Twig::at(twig.body(), 0) } else { twig };
    let (at, descendant) = (steps.len(), twig.kind() == Kind::Descendant);
    steps.push(Step { shortness: u8::MAX, symbol: twig.symbol(), descendant, negated, size: 1 });
    for child in twig.children() {
        let fresh = steps.len();
        write(child, steps);
        if fresh > at + 1 {
            place_branch(steps, at + 1, fresh);
        }
    }
    steps[at].size = (steps.len() - at) as u8;
    steps[at].shortness = steps.get(at + 1).map_or(u8::MAX, |tallest| tallest.shortness - 1);
    if descendant {
        descend(&mut steps[at..]);
    }
}

/// Sorts the last branch, at `fresh`, in among its siblings from `first` on. A branch that another implies is dropped.
fn place_branch(steps: &mut Vec<Step>, first: usize, mut fresh: usize) {
    if siblings(&steps[first..fresh]).any(|sibling| sibling.implies(NormalForm(&steps[fresh..]))) {
        return steps.truncate(fresh);
    }
    let (mut at, mut place) = (first, first);
    while at < fresh {
        let (sibling, branch) = (NormalForm::at(steps, at), NormalForm(&steps[fresh..]));
        let size = sibling.0.len();
        if branch.implies(sibling) {
            steps.drain(at..at + size);
            fresh -= size;
        } else {
            at += size;
            place = if sibling < branch { at } else { place };
        }
    }
    steps[place..].rotate_left(fresh - place);
}

/// Makes the first step a descendant step. `//*/x` says the same as `/*//x`, so the `//` sinks through such stars.
fn descend(steps: &mut [Step]) {
    let [step, below @ ..] = steps else { return };
    let sinks = below.first().is_none_or(|next| usize::from(next.size) == below.len() && !next.negated);
    step.descendant = step.symbol != Symbol::ANY || !sinks;
    if !step.descendant {
        descend(below);
    }
}

fn siblings(mut steps: &[Step]) -> impl Iterator<Item = NormalForm<'_>> {
    std::iter::from_fn(move || steps.split_off(..usize::from(steps.first()?.size)).map(NormalForm))
}

impl<'a> NormalForm<'a> {
    pub(super) fn at(steps: &'a [Step], at: usize) -> Self {
        Self(&steps[at..][..usize::from(steps[at].size)])
    }

    pub(super) fn step(self) -> Step {
        self.0[0]
    }

    pub(super) fn branches(self) -> impl Iterator<Item = NormalForm<'a>> {
        siblings(&self.0[1..])
    }

    pub(super) fn rank(self) -> Rank {
        // The longest path stands first.
        let path = &self.0[..=usize::from(u8::MAX - self.step().shortness)];
        let side = |at: usize| (at < path.len()).then(|| Self::at(self.0, at).branches().nth(1)).flatten();
        let side_name = |at: usize| side(at).map(|branch| branch.step().symbol).unwrap_or_default();
        let mut names = path.iter().skip(2).map(|step| step.symbol).filter(|&symbol| symbol != Symbol::ANY);
        let mut next_name = || names.next().unwrap_or_default();
        let branches = path
            .array_windows()
            .zip((0..32).rev())
            .fold(0, |bits, ([step, next], place)| bits | u32::from(step.size > next.size + 1) << place);
        let starts_anywhere = path.get(1).is_some_and(|top| top.descendant && top.symbol == Symbol::ANY);
        let region = [next_name(), side_name(1)];
        let names = match branches {
            // The last names of a plain path decide most about whether it matches.
            0 => std::array::from_fn(|back| path.iter().nth_back(back).map(|step| step.symbol).unwrap_or_default()),
            _ => [side_name(2), next_name(), side_name(3), next_name()],
        };
        Rank { starts_anywhere, branches, region, names }
    }

    /// Whether `other` holds wherever `self` does. Missing such a pair only costs a step that could have been dropped.
    fn implies(self, other: Self) -> bool {
        let (step, wanted) = (self.step(), other.step());
        if step.negated || wanted.negated {
            return self == other;
        }
        let same_node = (wanted.descendant || !step.descendant)
            && [Symbol::ANY, step.symbol].contains(&wanted.symbol)
            && other.branches().all(|wanted| self.branches().any(|branch| branch.implies(wanted)));
        // Only a last step is sought further down, or a long chain would take exponential time.
        same_node || wanted.descendant && wanted.size == 1 && self.branches().any(|branch| branch.implies(other))
    }
}
