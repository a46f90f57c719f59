//! A twig as a tree whose parts can be shared and replaced. Twigs that differ only in order or repetition are equal.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use crate::expression::normalize_space;
pub(super) use crate::expression::number::Rank;
use crate::expression::text::Form;
use crate::support::fork;

/// It differs between processes, so nothing that is written may depend on it.
pub(super) fn hash(value: impl Hash) -> u64 {
    static HASHER: OnceLock<RandomState> = OnceLock::new();
    fork::once(&HASHER, RandomState::default).hash_one(value)
}

/// A name test. The default is `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name(pub(super) Option<Arc<Named>>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Named {
    pub(super) local: Box<str>,
    /// None for any namespace.
    pub(super) uri: Option<Box<str>>,
    pub(super) local_hash: u64,
    pub(super) hash: u64,
}

impl Name {
    pub(super) fn new(uri: Option<&str>, local: &str) -> Self {
        let (local_hash, hash) = (hash(local), hash((uri, local)));
        Self(Some(Arc::new(Named { local: local.into(), uri: uri.map(Box::from), local_hash, hash })))
    }

    /// Whether every name that passes `other` passes this.
    pub(super) fn admits(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(wide), Some(narrow)) if wide.uri.is_none() => wide.local == narrow.local,
            (Some(wide), Some(narrow)) => wide == narrow,
            (wide, _) => wide.is_none(),
        }
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.as_ref().map_or(0, |named| named.hash));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Axis {
    Property,
    Attribute,
    Text,
    Child,
    Descendant,
    /// From the message to the document that `flattened()` reads.
    Flat,
    FollowingSibling,
    PrecedingSibling,
    Following,
    Preceding,
    Ancestor,
    Parent,
    /// The parent, be it an element or the document node.
    Above,
    Document,
}

impl Axis {
    pub(super) fn leads_down(self) -> bool {
        self <= Self::Flat
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Match {
    Equals,
    Normalized,
    StartsWith,
    Contains,
    EndsWith,
}

/// What a tree tests of its context node. As in a twig, what is below must all hold, except under `Any`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Op {
    /// It sorts first, as XPath needs it written.
    Position(Name, u64),
    Text(Match, Arc<str>),
    /// The value is a number from the first to the second.
    Range(Rank, Rank),
    /// Where the values of a merged line go.
    Hole,
    As(Form),
    Step(Axis, Name),
    Children(Name, u64),
    First,
    Not,
    Any,
    All,
}

pub(super) type Trees = SmallVec<[Tree; 2]>;

#[derive(Clone, Debug)]
pub(super) struct Tree(Arc<Node>);

#[derive(Debug)]
pub(super) struct Node {
    pub(super) op: Op,
    /// Sorted.
    pub(super) below: Trees,
    pub(super) hash: u64,
    /// The number of ops.
    pub(super) size: usize,
}

impl std::ops::Deref for Tree {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.hash == other.hash && self.op == other.op && self.below == other.below
    }
}

impl Eq for Tree {}

impl Ord for Tree {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.op.cmp(&other.op).then_with(|| self.below.cmp(&other.below))
    }
}

impl PartialOrd for Tree {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Tree {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Tree {
    /// Takes `below` as it is. [`Tree::of`] and [`Tree::any`] bring it into normal form.
    pub(super) fn raw(op: Op, below: Trees) -> Self {
        let (hash, size) = (hash((&op, &below[..])), 1 + below.iter().map(|tree| tree.size).sum::<usize>());
        Self(Arc::new(Node { op, below, hash, size }))
    }

    pub(super) fn leaf(op: Op) -> Self {
        Self::raw(op, Trees::new())
    }

    pub(super) fn always() -> Self {
        Self::leaf(Op::All)
    }

    pub(super) fn never() -> Self {
        Self::leaf(Op::Any)
    }

    pub(super) fn is_always(&self) -> bool {
        self.op == Op::All && self.below.is_empty()
    }

    pub(super) fn is_never(&self) -> bool {
        self.op == Op::Any && self.below.is_empty()
    }

    /// What is below it if it is an `op`, and otherwise itself.
    pub(super) fn operands(&self, op: Op) -> &[Tree] {
        if self.op == op { &self.below } else { std::slice::from_ref(self) }
    }

    /// Its position if it has one, and the rest of what is below.
    pub(super) fn split_position(&self) -> (&[Tree], &[Tree]) {
        self.below.split_at(usize::from(self.below.first().is_some_and(|first| matches!(first.op, Op::Position(..)))))
    }

    /// For a `First`, the steps of its chain and the tests at their end.
    pub(super) fn chain(&self) -> (SmallVec<[&Op; 4]>, &[Tree]) {
        let (mut steps, mut below) = (SmallVec::new(), &self.below[..]);
        while let [step] = below
            && matches!(step.op, Op::Step(..))
        {
            steps.push(&step.op);
            below = &step.below;
        }
        (steps, below)
    }

    /// Whether it holds for a node with this value, unless that depends on more.
    pub(super) fn holds_for(&self, value: &str) -> Option<bool> {
        let all = |value: &str| self.below.iter().try_fold(true, |all, test| Some(all & test.holds_for(value)?));
        match &self.op {
            Op::Text(Match::Equals, text) => Some(value == &**text),
            Op::Text(Match::Normalized, text) => Some(normalize_space(value).collect::<Vec<_>>().join(" ") == **text),
            Op::Text(Match::StartsWith, text) => Some(value.starts_with(&**text)),
            Op::Text(Match::Contains, text) => Some(value.contains(&**text)),
            Op::Text(Match::EndsWith, text) => Some(value.ends_with(&**text)),
            Op::Range(least, most) => Some(Rank::of_text(value).is_some_and(|rank| (least..=most).contains(&&rank))),
            Op::As(form) => {
                let mut formed = String::new();
                form.write(value, &mut formed);
                all(&formed)
            }
            Op::All => all(value),
            Op::Not => all(value).map(|all| !all),
            Op::Any => self.below.iter().try_fold(false, |any, test| Some(any | test.holds_for(value)?)),
            _ => None,
        }
    }
}
