//! The normal form of a twig of structure alone, so that equal twigs share a lane and like ones a word.

use crate::plan::Symbol;
use crate::plan::twig::{Kind, Twig};

/// One step, with how many steps hang from it. A twig is a list of these, level by level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Step {
    pub(super) symbol: Symbol,
    pub(super) descendant: bool,
    pub(super) negated: bool,
    pub(super) branches: u8,
}

/// The fields' order puts tall branches first, where the tall branches of other twigs are.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    shortness: u8,
    step: Step,
    children: Vec<Node>,
}

/// Appends the steps of `twig`, the document's first. Returns a number that sorts twigs by where they branch.
pub(super) fn flatten(twig: Twig, steps: &mut Vec<Step>) -> u64 {
    let root = Node::of(twig);
    let mut queue = Vec::with_capacity(twig.size());
    queue.push(&root);
    let mut done = 0;
    while let Some(&node) = queue.get(done) {
        steps.push(Step { branches: node.children.len() as u8, ..node.step });
        queue.extend(&node.children);
        done += 1;
    }
    let spine = std::iter::successors(Some(&root), |node| node.children.first());
    spine
        .zip((0..32).rev())
        .fold(0, |key, (node, place)| key | (node.children.len().clamp(1, 4) as u64 - 1) << (2 * place))
}

impl Node {
    fn of(twig: Twig) -> Self {
        let negated = twig.kind() == Kind::Not;
        let twig = if negated { Twig::at(twig.body(), 0) } else { twig };
        let mut children: Vec<Self> = twig.children().map(Self::of).collect();
        let step = Step { symbol: twig.symbol(), descendant: twig.kind() == Kind::Descendant, negated, branches: 0 };
        let mut at = 0;
        while at < children.len() {
            if (0..children.len()).any(|other| other != at && children[other].implies(&children[at])) {
                children.swap_remove(at);
            } else {
                at += 1;
            }
        }
        children.sort_unstable();
        let shortness = children.first().map_or(u8::MAX, |tallest| tallest.shortness - 1);
        let mut node = Self { shortness, step, children };
        if step.descendant {
            node.descend();
        }
        node
    }

    /// Makes this a descendant step. `//*/x` says the same as `/*//x`, so the `//` sinks through such stars.
    fn descend(&mut self) {
        self.step.descendant = match (self.step.symbol, &mut self.children[..]) {
            (Symbol::ANY, []) => false,
            (Symbol::ANY, [only]) if !only.step.negated => {
                only.descend();
                false
            }
            _ => true,
        };
    }

    /// Whether `other` holds wherever this does. It may miss some such pairs.
    fn implies(&self, other: &Self) -> bool {
        if self.step.negated || other.step.negated {
            return self == other;
        }
        let same_node = (other.step.descendant || !self.step.descendant)
            && [Symbol::ANY, self.step.symbol].contains(&other.step.symbol)
            && other.children.iter().all(|wanted| self.children.iter().any(|child| child.implies(wanted)));
        // Only a last step is sought further down, or a long chain would take exponential time.
        same_node
            || other.step.descendant
                && other.children.is_empty()
                && self.children.iter().any(|child| child.implies(other))
    }
}
