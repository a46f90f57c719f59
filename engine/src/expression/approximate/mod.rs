//! The twig of `approximately(twig, cost)`, with the price of each edit. `eval::approximate` matches it.

mod build;
mod implied;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use super::{ExprId, Expression, Text};
use crate::Costs;
use crate::costs::{Cost, Name};
use crate::support::memory::bytes;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Approximation {
    /// The call's first argument.
    twig: ExprId,
    pub(crate) limit: Cost,
    /// It starts at the document node, and not at the context node.
    pub(crate) is_absolute: bool,
    /// In prefix order. The first is an `All` for the node that the twig starts at.
    pub(crate) terms: Vec<Term>,
    labels: Vec<Label>,
    /// For elements and for attributes, the [`name_bit`] of each name that a step may have.
    pub(crate) name_bits: [u64; 2],
    pub(crate) has_text_step: bool,
    pub(crate) costs: Costs,
    pub(crate) ignores_namespaces: bool,
    /// An ordinary expression that holds wherever the twig matches. An index's copy does not have it.
    pub(crate) implied: ExprId,
    /// The levels of its terms.
    depth: u32,
}

/// Its names and the expression around it decide the rest.
impl Hash for Approximation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.labels.iter().for_each(|label| label.bits.hash(state));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub(crate) kind: TermKind,
    /// One past the last term below it.
    end: u32,
    /// Of dropping it with all below it.
    drop: Cost,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TermKind {
    All,
    Any,
    /// A test of the node of the step above, and what passing this way costs.
    Test(ExprId, Cost),
    /// The terms below it must all hold.
    Step {
        /// It follows `//`.
        is_deep: bool,
        /// Of dropping it alone.
        delete: Cost,
        /// Its own name, then its synonyms. `text()` has none.
        labels: Range<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Label {
    pub(crate) name: Name<Text>,
    /// Those that its local name can have.
    pub(crate) bits: u64,
    pub(crate) cost: Cost,
}

/// One of 64 bits, so that most nodes are passed over without a look at their name.
pub(crate) fn name_bit(local: &str) -> u64 {
    1 << (foldhash::fast::FixedState::default().hash_one(local) >> 58)
}

/// The least that a term costs below some node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Price {
    /// If the levels down to it are paid for.
    pub(crate) near: Cost,
    /// If they are free, as after `//`.
    pub(crate) far: Cost,
}

impl Price {
    const FREE: Self = Self { near: Cost::FREE, far: Cost::FREE };
    pub(crate) const NEVER: Self = Self { near: Cost::NEVER, far: Cost::NEVER };

    #[inline]
    pub(crate) fn min(self, other: Self) -> Self {
        Self { near: self.near.min(other.near), far: self.far.min(other.far) }
    }

    #[inline]
    fn plus(self, other: Self) -> Self {
        Self { near: self.near + other.near, far: self.far + other.far }
    }
}

impl Approximation {
    #[inline]
    pub(crate) fn below(&self, term: usize) -> impl Iterator<Item = usize> {
        let end = self.terms[term].end as usize;
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(term + 1), move |&child| within(self.terms[child].end as usize))
    }

    #[inline]
    pub(crate) fn labels(&self, labels: &Range<u32>) -> &[Label] {
        &self.labels[labels.start as usize..labels.end as usize]
    }

    /// Given the price of keeping each step below some node, works out that of each term there, with drops allowed.
    #[inline]
    pub(crate) fn allow_drops(&self, prices: &mut [Price]) {
        for (number, term) in self.terms.iter().enumerate().rev() {
            let parts = self.below(number).map(|part| prices[part]);
            prices[number] = match term.kind {
                TermKind::All => parts.fold(Price::FREE, Price::plus),
                TermKind::Any => parts.fold(Price::NEVER, Price::min),
                // Its step would have to be dropped for it to be asked here.
                TermKind::Test(..) => Price::NEVER,
                TermKind::Step { is_deep, delete, .. } => {
                    let alone = parts.fold(Price { near: delete, far: delete }, Price::plus);
                    let Price { near, far } = prices[number].min(alone).min(Price { near: term.drop, far: term.drop });
                    Price { near: if is_deep { far } else { near }, far }
                }
            };
        }
    }

    pub(super) fn memory(&self) -> usize {
        size_of::<Self>() + bytes(&self.terms) + bytes(&self.labels)
    }
}

impl Expression {
    /// That of the call with this first argument.
    pub(crate) fn approximation(&self, twig: ExprId) -> &Approximation {
        &self.approximations[self.approximations.partition_point(|other| other.twig < twig)]
    }
}
