//! Walks an axis from one node, nearest first.

use super::node::{Kind, Node, Tree};
use crate::document::Leaf;
use crate::expression::Axis;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Course {
    /// Each value from `at` up to `bound`: attributes, namespaces, one node or none.
    Consecutive,
    /// All content from `at` up to `bound`.
    Onward,
    /// `at` and its later siblings, up to `bound`.
    Siblings,
    /// The siblings before `at`, whose parent is `bound`.
    EarlierSiblings,
    /// The content before `at`, but for the ancestors of `bound`.
    Backward,
    /// `at` and its ancestors.
    Upward,
}

#[derive(Clone, Copy)]
pub(super) struct Walk {
    pub(super) course: Course,
    pub(super) at: Node,
    pub(super) bound: Node,
}

impl Walk {
    const EMPTY: Self = Self { course: Course::Consecutive, at: Node::NONE, bound: Node::NONE };

    #[inline(always)]
    pub(super) fn new(tree: &Tree, axis: Axis, from: Node, leaves: &[Leaf]) -> Self {
        let walk = |course, at, bound| Self { course, at, bound };
        let only = |node: Node| walk(Course::Consecutive, node, node.successor());
        let run = |kind, start, end| {
            walk(Course::Consecutive, Node::new(from.anchor(), kind, start), Node::new(from.anchor(), kind, end))
        };
        let is_element = from.kind() == Kind::Element;
        let is_child = from.is_content() && from != Node::DOCUMENT;
        let parent = || Node::element(tree.parent_number(from));
        match axis {
            Axis::Child if is_element => {
                walk(Course::Siblings, tree.after_start(from, leaves), tree.after_end(from, leaves))
            }
            Axis::Descendant if is_element => {
                walk(Course::Onward, tree.after_start(from, leaves), tree.after_end(from, leaves))
            }
            Axis::DescendantOrSelf if is_element => walk(Course::Onward, from, tree.after_end(from, leaves)),
            Axis::DescendantOrSelf | Axis::Itself => only(from),
            Axis::Attribute if is_element => {
                let attributes = tree.tape.attributes_of(from.anchor());
                run(Kind::Attribute, attributes.start, attributes.end)
            }
            Axis::Namespace if is_element => {
                run(Kind::Namespace, 0, tree.document.namespaces(from.anchor()).len() as u32)
            }
            Axis::Parent => tree.parent(from).map_or(Self::EMPTY, only),
            Axis::Ancestor if from.has_parent() => walk(Course::Upward, parent(), Node::NONE),
            Axis::AncestorOrSelf => walk(Course::Upward, from, Node::NONE),
            Axis::Following if from.has_parent() => walk(Course::Onward, tree.after_end(from, leaves), tree.end()),
            Axis::FollowingSibling if is_child => {
                walk(Course::Siblings, tree.after_end(from, leaves), tree.after_end(parent(), leaves))
            }
            Axis::PrecedingSibling if is_child => walk(Course::EarlierSiblings, from, parent()),
            Axis::Preceding => {
                let content = if from.is_content() { from } else { parent() };
                walk(Course::Backward, content, content)
            }
            _ => Self::EMPTY,
        }
    }

    /// The next node that is `wanted`. Adds the nodes that it looks at to `visits`.
    #[inline(always)]
    pub(super) fn next(
        &mut self,
        tree: &Tree,
        leaves: &[Leaf],
        visits: &mut usize,
        mut wanted: impl FnMut(Node) -> bool,
    ) -> Option<Node> {
        loop {
            *visits += 1;
            let mut node = self.at;
            match self.course {
                Course::Consecutive | Course::Onward | Course::Siblings if node >= self.bound => return None,
                Course::Consecutive => self.at = node.successor(),
                Course::Onward => self.at = tree.after_start(node, leaves),
                Course::Siblings => self.at = tree.after_end(node, leaves),
                Course::Upward if node == Node::NONE => return None,
                Course::Upward => self.at = tree.parent(node).unwrap_or(Node::NONE),
                Course::EarlierSiblings => {
                    node = tree.before(node, leaves);
                    if node == self.bound {
                        return None;
                    }
                    while let Some(parent) = tree.parent(node).filter(|&parent| parent != self.bound) {
                        *visits += 1;
                        node = parent;
                    }
                    self.at = node;
                }
                Course::Backward if node == Node::DOCUMENT => return None,
                Course::Backward => {
                    node = tree.before(node, leaves);
                    self.at = node;
                    if tree.is_ancestor(node, self.bound) {
                        continue;
                    }
                }
            }
            if wanted(node) {
                return Some(node);
            }
        }
    }
}
