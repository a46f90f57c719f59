//! Keeps a step linear when it is taken from many nodes.
//!
//! `b[following-sibling::c]` would walk the same siblings again from each `b`. So a step that has
//! looked at more nodes than the message has is run once on the whole message, and the nodes that pass
//! are listed. From then on, its axis is a slice of that table.

use std::ops::Range;

use super::axis::{Course, Walk};
use super::join::Entry;
use super::node::{Kind, Node, Tree};
use super::search::Goal;
use super::step::{Candidates, Hop};
use super::{Outcome, Run};
use crate::xpath::Axis;

/// How much a step has been walked, and what has been built for it.
#[derive(Default)]
pub(super) struct Use {
    pub(super) visits: usize,
    /// In document order, and grouped by parent for an axis of siblings. For an upward axis, it holds
    /// for each element the nearest listed one among itself and its ancestors.
    pub(super) table: Option<Vec<Node>>,
    pub(super) join: Option<Vec<Entry>>,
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
            (Axis::Parent, _) => {
                let index = at.anchor() as usize;
                Self::Slice(index..index + usize::from(node_of(&table[index]) == at))
            }
            (_, Course::Upward) if at.kind() == Kind::Element => Self::Ancestors(Some(at)),
            (Axis::Attribute, _) | (_, Course::Onward) => Self::Slice(place(at)..place(bound)),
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
    pub(super) fn skip_to_last(&mut self, tree: &Tree, table: &[Node], visits: &mut usize) {
        match self {
            Self::Slice(range) => range.start += range.len().saturating_sub(1),
            Self::ReversedSlice(range, below) => {
                let is_skipped = |&&node: &&Node| below.is_some_and(|below| tree.is_ancestor(node, below));
                let skipped = table[range.clone()].iter().take_while(is_skipped).count();
                *visits += skipped;
                *range = range.start + skipped..range.end.min(range.start + skipped + 1);
            }
            _ => {}
        }
    }

    pub(super) fn next_listed(&mut self, tree: &Tree, table: &[Node], visits: &mut usize) -> Option<Node> {
        match self {
            Self::Walk(_) => None,
            Self::Slice(range) => range.next().map(|place| table[place]),
            Self::ReversedSlice(range, below) => range.rev().map(|place| table[place]).find(|&node| {
                *visits += 1;
                below.is_none_or(|below| !tree.is_ancestor(node, below))
            }),
            Self::Ancestors(at) => {
                let nearest = Some(table[at.take()?.anchor() as usize]).filter(|&node| node != Node::NONE)?;
                *at = tree.parent(nearest);
                Some(nearest)
            }
        }
    }
}

impl Run<'_, '_> {
    /// Empty if the hop has none.
    pub(super) fn table(&self, hop: &Hop) -> &[Node] {
        self.memory.uses.get(hop.number()).and_then(|used| used.table.as_deref()).unwrap_or_default()
    }

    pub(super) fn release_use(&mut self, used: Use) {
        self.release_list(used.table.unwrap_or_default());
        self.memory.joins.give_back(used.join.unwrap_or_default(), self.budget);
    }

    /// How many nodes a route has, if that is known without taking them.
    pub(super) fn count_route(&mut self, hop: &Hop, route: &Route) -> Outcome<Option<usize>> {
        let (Route::Slice(range) | Route::ReversedSlice(range, _)) = route else { return Ok(None) };
        let mut count = range.len();
        if let Route::ReversedSlice(_, Some(mut node)) = *route {
            while let Some(parent) = self.tree.parent(node) {
                self.budget.spend_on_search(range.len())?;
                count -= usize::from(self.table(hop)[range.clone()].binary_search(&parent).is_ok());
                node = parent;
            }
        }
        Ok(Some(count))
    }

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
    pub(super) fn candidates(&mut self, hop: &Hop, from: Node, goal: Option<&Goal>) -> Outcome<Candidates> {
        if self.remembers() && self.is_due(hop) {
            self.build_table(hop, goal)?;
        }
        if hop.axis == Axis::Namespace {
            self.pay_for_namespaces(from)?;
        }
        let walk = self.walk(hop, from);
        let Some(Use { table: Some(table), .. }) = self.memory.uses.get(hop.number()) else {
            return Ok(Candidates::new(Route::Walk(walk)));
        };
        self.budget.spend_on_search(table.len())?;
        Ok(Candidates::new(Route::through(table, |&node| node, &self.tree, hop.axis, from, walk)))
    }

    fn is_due(&self, hop: &Hop) -> bool {
        let used = &self.memory.uses[hop.number()];
        let nodes =
            self.tree.elements.len() + self.tree.tape.attributes().len() + self.tree.leaves(hop.sees_leaves).len();
        used.table.is_none()
            && used.visits >= self.budget.passes * nodes
            && !matches!(hop.axis, Axis::Itself | Axis::Namespace)
            && self.budget.can_spare(nodes * size_of::<Node>())
    }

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
                self.budget.push(&mut nodes, node)?;
            }
        }
        Ok(nodes)
    }

    fn store_table(&mut self, hop: &Hop, mut nodes: Vec<Node>) -> Outcome<()> {
        if hop.goes_up() {
            let mut listed = nodes.iter().copied().peekable();
            let table = self.inherit(|_, element| listed.next_if_eq(&element))?;
            self.release_list(std::mem::replace(&mut nodes, table));
        } else if matches!(hop.axis, Axis::Child | Axis::FollowingSibling | Axis::PrecedingSibling) {
            nodes.retain(|&node| node != Node::DOCUMENT);
            self.budget.sort_by_key(&mut nodes, |&node| (self.tree.parent_number(node), node))?;
        }
        self.memory.uses[hop.number()].table = Some(nodes);
        Ok(())
    }

    /// For each element, the node that `own` gives for it, or else that of its parent.
    pub(super) fn inherit(&mut self, mut own: impl FnMut(&Tree, Node) -> Option<Node>) -> Outcome<Vec<Node>> {
        let mut table = self.new_list();
        self.budget.spend(self.tree.elements.len())?;
        self.budget.reserve(&mut table, self.tree.elements.len())?;
        for (number, element) in (0..).zip(self.tree.elements) {
            let inherited = table.get(element.parent as usize).copied().unwrap_or(Node::NONE);
            table.push(own(&self.tree, Node::element(number)).unwrap_or(inherited));
        }
        Ok(table)
    }

    /// The document lists the namespaces of each scope once, and keeps them. Many scopes may each repeat a long list.
    fn pay_for_namespaces(&mut self, from: Node) -> Outcome<()> {
        if from.kind() != Kind::Element {
            return Ok(());
        }
        let namespaces = self.tree.document.namespaces(from.anchor());
        if !self.remembers() || self.memory.scopes.insert(namespaces.as_ptr().addr()) {
            let declarations = self.tree.document.declarations_around(from.anchor());
            self.budget.spend_on_sorting(4 * declarations)?;
            self.budget.hold(declarations * size_of::<(&str, &str)>())?;
        }
        Ok(())
    }
}
