//! The ways to the nodes along an axis: a walk of the tree, or a part of the step's table.

use std::ops::Range;

use super::axis::{Course, Walk};
use super::node::{Kind, Node, Tree};
use crate::expression::Axis;

#[derive(Default)]
pub(super) struct Table {
    /// In document order, but grouped by parent for an axis of siblings.
    pub(super) nodes: Vec<Node>,
    /// One for each element, if the axis takes or leaves out ancestors.
    pub(super) lines: Vec<Line>,
}

/// The listed nodes among an element and its ancestors. The ends are places in the table.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    pub(super) count: u32,
    pub(super) nearest: u32,
    pub(super) farthest: u32,
}

impl Table {
    pub(super) fn nearest(&self, element: u32) -> Option<Node> {
        let line = self.lines[element as usize];
        (line.count > 0).then(|| self.nodes[line.nearest as usize])
    }
}

pub(super) enum Route {
    Walk(Walk),
    Slice(Range<usize>),
    /// A slice from its end, without the ancestors of a node if one is given.
    ReversedSlice(Range<usize>, Option<Node>),
    /// The listed ones among this element and its ancestors.
    Ancestors(Option<Node>),
}

impl Route {
    /// The part of a table that `walk` would pass through.
    pub(super) fn through<T>(
        table: &[T],
        node_of: impl Fn(&T) -> Node,
        tree: &Tree,
        axis: Axis,
        from: Node,
        walk: Walk,
    ) -> Self {
        let Walk { course, at, bound } = walk;
        let place = |node| table.partition_point(|listed| node_of(listed) < node);
        let place_under = |parent: u32, node| {
            table.partition_point(|listed| (tree.parent_number(node_of(listed)), node_of(listed)) < (parent, node))
        };
        match (axis, course) {
            _ if at == Node::NONE => Self::Walk(walk),
            (_, Course::Upward) if at.kind() == Kind::Element => Self::Ancestors(Some(at)),
            (Axis::Attribute | Axis::Parent, _) | (_, Course::Onward) => Self::Slice(place(at)..place(bound)),
            (_, Course::Siblings) => {
                let parent = if axis == Axis::Child { from.anchor() } else { tree.parent_number(from) };
                Self::Slice(place_under(parent, at)..place_under(parent, bound))
            }
            (_, Course::EarlierSiblings) => {
                Self::ReversedSlice(place_under(bound.anchor(), Node::NONE)..place_under(bound.anchor(), at), None)
            }
            (_, Course::Backward) => Self::ReversedSlice(0..place(at), Some(bound)),
            // The axis starts with a node of a kind that the table does not list.
            (_, Course::Consecutive | Course::Upward) => Self::Walk(walk),
        }
    }

    /// Whether its nodes have already passed the plain predicates and, in a search, led to the goal.
    pub(super) fn is_listed(&self) -> bool {
        !matches!(self, Self::Walk(_))
    }

    /// Skips all nodes but the last, where that is quicker than taking them.
    pub(super) fn skip_to_last(&mut self, tree: &Tree, table: &Table, visits: &mut usize) {
        match self {
            Self::Slice(range) => range.start += range.len().saturating_sub(1),
            Self::ReversedSlice(range, below) => {
                let is_skipped = |&&node: &&Node| below.is_some_and(|below| tree.is_ancestor(node, below));
                let skipped = table.nodes[range.clone()].iter().take_while(is_skipped).count();
                *visits += skipped;
                *range = range.start + skipped..range.end.min(range.start + skipped + 1);
            }
            Self::Ancestors(Some(at)) => {
                let line = table.lines[at.anchor() as usize];
                *self = Self::Slice(line.farthest as usize..(line.farthest + line.count.min(1)) as usize);
            }
            Self::Walk(_) | Self::Ancestors(None) => {}
        }
    }

    /// How many nodes it has, if that is known without taking them.
    pub(super) fn known_len(&self, tree: &Tree, table: &Table) -> Option<usize> {
        let line_len = |element: Option<Node>| element.map_or(0, |at| table.lines[at.anchor() as usize].count as usize);
        match self {
            Self::Walk(_) => None,
            Self::Slice(range) => Some(range.len()),
            Self::ReversedSlice(range, below) => {
                Some(range.len() - line_len(below.and_then(|below| tree.parent(below))))
            }
            Self::Ancestors(at) => Some(line_len(*at)),
        }
    }

    pub(super) fn next_listed(&mut self, tree: &Tree, table: &Table, visits: &mut usize) -> Option<Node> {
        match self {
            Self::Walk(_) => None,
            Self::Slice(range) => range.next().map(|place| table.nodes[place]),
            Self::ReversedSlice(range, below) => range.rev().map(|place| table.nodes[place]).find(|&node| {
                *visits += 1;
                below.is_none_or(|below| !tree.is_ancestor(node, below))
            }),
            Self::Ancestors(at) => {
                let nearest = table.nearest(at.take()?.anchor())?;
                *at = tree.parent(nearest);
                Some(nearest)
            }
        }
    }
}
