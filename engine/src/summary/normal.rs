//! Builds trees in normal form: sorted, without repeats, and with the tests of one node gathered on it.

use super::tree::{Axis, Match, Op, Tree, Trees};

/// A known value decides the tests beside it only if that takes no more than about this many bytes of reading.
const MOST_TRIED_BYTES: usize = 4096;

impl Tree {
    /// `op` over `parts`.
    pub(super) fn of(op: Op, parts: impl IntoIterator<Item = Tree>) -> Self {
        match op {
            Op::Any => Self::of_any(flatten(Op::Any, parts)),
            _ => Self::of_all(op, flatten(Op::All, parts)),
        }
    }

    pub(super) fn all(parts: impl IntoIterator<Item = Tree>) -> Self {
        Self::of(Op::All, parts)
    }

    pub(super) fn any(parts: impl IntoIterator<Item = Tree>) -> Self {
        Self::of(Op::Any, parts)
    }

    fn of_all(op: Op, mut all: Trees) -> Self {
        fuse(&mut all, test_one_node, |run| match run[0].op {
            Op::Range(..) => intersection(run),
            Op::First => join_chains(run, Op::All),
            _ => Self::of(run[0].op.clone(), run.iter().flat_map(|tree| tree.below.iter().cloned())),
        });
        let is_possible = settle_by_value(&mut all) && !all.iter().any(Tree::is_never);
        match (&op, &all[..]) {
            (Op::Not, _) if !is_possible => Self::always(),
            _ if !is_possible => Self::never(),
            (Op::Not, []) => Self::never(),
            (Op::Not, [inner]) if inner.op == Op::Not => Self::all(inner.below.iter().cloned()),
            (Op::All, [only]) => only.clone(),
            _ => Self::raw(op, all),
        }
    }

    fn of_any(mut any: Trees) -> Self {
        any.dedup_by(|next, last| match (&last.op, &next.op) {
            (&Op::Range(least, most), &Op::Range(from, to)) if from.0 <= most.0 + 1 => {
                *last = Self::leaf(Op::Range(least, most.max(to)));
                true
            }
            _ => false,
        });
        fuse(&mut any, have_one_chain, |run| join_chains(run, Op::Any));
        match &any[..] {
            _ if any.iter().any(Tree::is_always) => Self::always(),
            [only] => only.clone(),
            _ => Self::raw(Op::Any, any),
        }
    }
}

fn flatten(op: Op, parts: impl IntoIterator<Item = Tree>) -> Trees {
    let mut flat = Trees::new();
    for part in parts {
        if part.op == op { flat.extend(part.below.iter().cloned()) } else { flat.push(part) }
    }
    flat.sort_unstable();
    flat.dedup();
    flat
}

/// Replaces each run of neighbours that belong together by one tree.
pub(super) fn fuse(trees: &mut Trees, belong: fn(&Tree, &Tree) -> bool, join: fn(&[Tree]) -> Tree) {
    if trees.windows(2).any(|pair| belong(&pair[0], &pair[1])) {
        *trees = trees.chunk_by(belong).map(|run| if let [only] = run { only.clone() } else { join(run) }).collect();
        trees.sort_unstable();
    }
}

/// `a>1 and a<5` may speak of two nodes, but `@a>1 and @a<5` cannot.
fn test_one_node(one: &Tree, other: &Tree) -> bool {
    match &one.op {
        Op::Range(..) => matches!(other.op, Op::Range(..)),
        op if *op != other.op => false,
        Op::As(_) => true,
        Op::First => have_one_chain(one, other),
        Op::Step(Axis::Attribute, name) => name.0.as_ref().is_some_and(|named| named.uri.is_some()),
        Op::Step(Axis::Child, _) => matches!((one.split_position().0, other.split_position().0), ([a], [b]) if a == b),
        _ => false,
    }
}

fn intersection(ranges: &[Tree]) -> Tree {
    let ends =
        ranges.iter().filter_map(|range| if let Op::Range(from, to) = range.op { Some((from, to)) } else { None });
    match ends.reduce(|(least, most), (from, to)| (least.max(from), most.min(to))) {
        Some((least, most)) if least <= most => Tree::leaf(Op::Range(least, most)),
        _ => Tree::never(),
    }
}

fn is_link(tree: &Tree) -> bool {
    matches!(tree.op, Op::Step(..) | Op::First | Op::As(_))
}

fn tests_value(tree: &Tree) -> bool {
    match tree.op {
        Op::Text(..) | Op::Range(..) => true,
        Op::Not | Op::Any | Op::All => tree.below.iter().all(tests_value),
        _ => false,
    }
}

/// Whether they take the same steps, without a branch, and differ only in the tests of the value at the end.
fn have_one_chain(one: &Tree, other: &Tree) -> bool {
    let ((position, rest), (other_position, other_rest)) = (one.split_position(), other.split_position());
    is_link(one)
        && one.op == other.op
        && position == other_position
        && match (rest, other_rest) {
            ([next], [other_next]) if is_link(next) => have_one_chain(next, other_next),
            _ => rest.iter().chain(other_rest).all(tests_value),
        }
}

fn join_chains(chains: &[Tree], by: Op) -> Tree {
    let rests = chains.iter().map(|chain| Tree::all(chain.split_position().1.iter().cloned()));
    let (position, rest) = chains[0].split_position();
    let joined = match rest {
        [next] if is_link(next) => join_chains(&rests.collect::<Vec<_>>(), by),
        _ => Tree::of(by, rests),
    };
    Tree::of(chains[0].op.clone(), position.iter().cloned().chain([joined]))
}

/// Where the value is given, drops the other tests that it passes. Returns false if it fails one.
fn settle_by_value(all: &mut Trees) -> bool {
    let given = all.iter().find_map(|test| match &test.op {
        Op::Text(Match::Equals, value) if all.len() > 1 => Some((test.clone(), value.clone())),
        _ => None,
    });
    let Some((given, value)) = given else { return true };
    let mut is_possible = true;
    all.retain(|test| {
        let is_tried = *test != given && test.size * value.len() <= MOST_TRIED_BYTES;
        let holds = is_tried.then(|| test.holds_for(&value)).flatten();
        is_possible &= holds != Some(false);
        holds.is_none()
    });
    is_possible
}
