//! Keeps a step linear when it is taken from many nodes.
//!
//! `b[following-sibling::c]` would walk the same siblings again from each `b`. So a step that has
//! looked at more nodes than the message has is run once on the whole message, and the nodes that pass
//! are listed. From then on, its axis is a slice of that table.

use std::ops::Range;

use super::axis::{Course, Walk};
use super::node::{Kind, Node, Tree};
use super::search::Goal;
use super::step::{Candidates, Hop};
use super::{Outcome, Run};
use crate::xpath::Axis;

/// How much a step has been walked, and where its table is once it has one.
#[derive(Clone, Default)]
pub(super) struct Use {
    visits: usize,
    table: Option<Range<usize>>,
}

pub(super) enum Route {
    Walk(Walk),
    Slice(Range<usize>),
    /// A slice from its end, without the ancestors of a node if one is given.
    ReversedSlice(Range<usize>, Option<Node>),
    /// The listed ones among this element and its ancestors. A table for these starts at the given place,
    /// and holds for each element the nearest of them.
    Ancestors(Option<Node>, usize),
}

impl Route {
    /// Whether its nodes have already passed the plain predicates and, in a search, led to the goal.
    pub(super) fn is_listed(&self) -> bool {
        !matches!(self, Self::Walk(_))
    }

    pub(super) fn known_len(&self) -> Option<usize> {
        match self {
            Self::Slice(range) | Self::ReversedSlice(range, None) => Some(range.len()),
            _ => None,
        }
    }

    /// Skips all nodes but the last, where that is quicker than taking them.
    pub(super) fn skip_to_last(&mut self) {
        match self {
            Self::Slice(range) => range.start += range.len().saturating_sub(1),
            Self::ReversedSlice(range, None) => range.end -= range.len().saturating_sub(1),
            _ => {}
        }
    }

    pub(super) fn next_listed(&mut self, tree: &Tree, tables: &[Node], visits: &mut usize) -> Option<Node> {
        match self {
            Self::Walk(_) => None,
            Self::Slice(range) => range.next().map(|place| tables[place]),
            Self::ReversedSlice(range, below) => range.rev().map(|place| tables[place]).find(|&node| {
                *visits += 1;
                below.is_none_or(|below| !tree.is_ancestor(node, below))
            }),
            Self::Ancestors(at, start) => {
                let nearest = Some(tables[*start + at.take()?.anchor() as usize]).filter(|&node| node != Node::NONE)?;
                *at = tree.parent(nearest);
                Some(nearest)
            }
        }
    }
}

impl Run<'_, '_> {
    #[inline]
    pub(super) fn count_use(&mut self, hop: &Hop, visits: usize) {
        if let Some(used) = self.memory.uses.get_mut(hop.number()) {
            used.visits += visits;
        }
    }

    /// Upward steps meet the same few nodes again and again, so all the work since `spent` counts as their use.
    #[inline]
    pub(super) fn count_climb(&mut self, hop: &Hop, spent: u64) {
        if hop.goes_up() {
            self.count_use(hop, (self.budget.spent - spent) as usize);
        }
    }

    /// A step is either always given the same `goal`, or never any. With one, its table lists only the
    /// nodes from which the rest of the path reaches it.
    #[inline(never)]
    pub(super) fn candidates(&mut self, hop: &Hop, from: Node, goal: Option<&Goal>) -> Outcome<Candidates> {
        if self.remembers() && self.is_due(hop) {
            self.build_table(hop, goal)?;
        }
        Ok(Candidates::new(self.route(hop, from)))
    }

    #[inline(never)]
    fn is_due(&self, hop: &Hop) -> bool {
        let used = &self.memory.uses[hop.number()];
        let nodes =
            self.tree.elements.len() + self.tree.tape.attributes().len() + self.tree.leaves(hop.sees_leaves).len();
        used.table.is_none()
            && used.visits >= self.budget.passes * nodes
            && !matches!(hop.axis, Axis::Itself | Axis::Namespace)
            && self.budget.can_spare(nodes * size_of::<Node>())
    }

    #[inline(never)]
    fn build_table(&mut self, hop: &Hop, goal: Option<&Goal>) -> Outcome<()> {
        let mut nodes = self.all_candidates(hop)?;
        let mut kept = 0;
        for index in 0..nodes.len() {
            let node = nodes[index];
            if self.passes(hop.plain(), node)? && goal.map_or(Ok(true), |goal| self.reaches(hop.rest, node, goal))? {
                nodes[kept] = node;
                kept += 1;
            }
        }
        nodes.truncate(kept);
        self.store_table(hop, nodes)
    }

    /// The nodes of the whole message that pass the node test, in document order.
    #[inline(never)]
    fn all_candidates(&mut self, hop: &Hop) -> Outcome<Vec<Node>> {
        let mut nodes = self.new_list();
        let (axis, origins) = match hop.axis {
            Axis::Attribute => (Axis::Attribute, self.tree.elements.len() as u32),
            _ => (Axis::DescendantOrSelf, 1),
        };
        for origin in (0..origins).map(Node::element) {
            let mut candidates =
                Candidates::new(Route::Walk(Walk::new(&self.tree, axis, origin, self.tree.leaves(hop.sees_leaves))));
            while let Some(node) = self.next_candidate(hop, &mut candidates)? {
                nodes.push(node);
            }
        }
        Ok(nodes)
    }

    #[inline(never)]
    fn store_table(&mut self, hop: &Hop, mut nodes: Vec<Node>) -> Outcome<()> {
        let (tree, tables) = (&self.tree, &mut self.memory.tables);
        let start = tables.len();
        if hop.goes_up() {
            let mut listed = nodes.iter().copied().peekable();
            for (number, element) in (0..).zip(tree.elements) {
                let inherited = if number == 0 { Node::NONE } else { tables[start + element.parent as usize] };
                tables.push(listed.next_if_eq(&Node::element(number)).unwrap_or(inherited));
            }
        } else {
            if matches!(hop.axis, Axis::Child | Axis::FollowingSibling | Axis::PrecedingSibling) {
                self.budget.spend_on_sorting(nodes.len())?;
                nodes.retain(|&node| node != Node::DOCUMENT);
                nodes.sort_unstable_by_key(|&node| (tree.parent_number(node), node));
            }
            tables.extend_from_slice(&nodes);
        }
        self.budget.hold(size_of_val(&tables[start..]))?;
        self.memory.uses[hop.number()].table = Some(start..tables.len());
        self.release_list(nodes);
        Ok(())
    }

    #[inline(never)]
    fn route(&mut self, hop: &Hop, from: Node) -> Route {
        let walk @ Walk { course, at, bound } = self.walk(hop, from);
        let Some(Use { table: Some(table), .. }) = self.memory.uses.get(hop.number()) else {
            return Route::Walk(walk);
        };
        let (tree, start, nodes) = (&self.tree, table.start, &self.memory.tables[table.clone()]);
        self.budget.spent += u64::from((nodes.len() + 1).ilog2());
        let place = |node| start + nodes.partition_point(|&listed| listed < node);
        let place_under = |parent: u32, node| {
            start + nodes.partition_point(|&listed| (tree.parent_number(listed), listed) < (parent, node))
        };
        match (hop.axis, course) {
            _ if at == Node::NONE => Route::Walk(walk),
            (Axis::Parent, _) => {
                let index = at.anchor() as usize;
                Route::Slice(start + index..start + index + usize::from(nodes[index] == at))
            }
            (_, Course::Upward) if at.kind() == Kind::Element => Route::Ancestors(Some(at), start),
            (Axis::Attribute, _) | (_, Course::Onward) => Route::Slice(place(at)..place(bound)),
            (_, Course::Siblings) => {
                let parent = if hop.axis == Axis::Child { from.anchor() } else { tree.parent_number(from) };
                Route::Slice(place_under(parent, at)..place_under(parent, bound))
            }
            (_, Course::EarlierSiblings) => {
                Route::ReversedSlice(place_under(bound.anchor(), Node::NONE)..place_under(bound.anchor(), at), None)
            }
            (_, Course::Backward) => Route::ReversedSlice(start..place(at), Some(bound)),
            // The axis starts with a node of a kind that the table does not list.
            (_, Course::Consecutive | Course::Upward) => Route::Walk(walk),
        }
    }
}
