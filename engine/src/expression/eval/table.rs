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
use crate::expression::Axis;

/// How much a step has been walked, and what has been built for it.
#[derive(Default)]
pub(super) struct Use {
    pub(super) visits: usize,
    pub(super) table: Option<Table>,
    pub(super) join: Option<Vec<Entry>>,
}

#[derive(Default)]
pub(super) struct Table {
    /// In document order, but grouped by parent for an axis of siblings.
    pub(super) nodes: Vec<Node>,
    /// One for each element, if the axis takes or leaves out ancestors.
    pub(super) lines: Vec<Line>,
}

static NO_TABLE: Table = Table { nodes: Vec::new(), lines: Vec::new() };

/// The listed nodes among an element and its ancestors. The ends are places in the table.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    count: u32,
    nearest: u32,
    farthest: u32,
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

impl Run<'_, '_> {
    /// Empty if the hop has none.
    pub(super) fn table(&self, hop: &Hop) -> &Table {
        self.memory.uses.get(hop.number()).and_then(|used| used.table.as_ref()).unwrap_or(&NO_TABLE)
    }

    pub(super) fn release_use(&mut self, used: Use) {
        let Table { nodes, lines } = used.table.unwrap_or_default();
        self.release_list(nodes);
        self.memory.lines.give_back(lines, self.budget);
        self.memory.joins.give_back(used.join.unwrap_or_default(), self.budget);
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
        let Some(Use { table: Some(Table { nodes, .. }), .. }) = self.memory.uses.get(hop.number()) else {
            return Ok(Candidates::new(Route::Walk(walk)));
        };
        self.budget.spend_on_search(nodes.len())?;
        Ok(Candidates::new(Route::through(nodes, |&node| node, &self.tree, hop.axis, from, walk)))
    }

    fn is_due(&self, hop: &Hop) -> bool {
        let used = &self.memory.uses[hop.number()];
        let nodes =
            self.tree.elements.len() + self.tree.tape.attributes().len() + self.tree.leaves(hop.sees_leaves).len();
        used.table.is_none()
            && used.visits >= self.budget.passes * nodes
            && !matches!(hop.axis, Axis::Itself | Axis::Namespace)
            && self.budget.can_spare(nodes * (size_of::<Node>() + size_of::<Line>()))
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
        let mut lines = Vec::new();
        match hop.axis {
            Axis::Ancestor | Axis::AncestorOrSelf | Axis::Preceding => lines = self.lines(&nodes, |node| node)?,
            Axis::Child | Axis::FollowingSibling | Axis::PrecedingSibling => {
                nodes.retain(|&node| node != Node::DOCUMENT);
                self.budget.sort_by_key(&mut nodes, |&node| (self.tree.parent_number(node), node))?;
            }
            _ => {}
        }
        self.memory.uses[hop.number()].table = Some(Table { nodes, lines });
        Ok(())
    }

    /// The line of each element. `nodes` are in document order, and each counts where it `stands_for` an element.
    pub(super) fn lines(&mut self, nodes: &[Node], stands_for: impl Fn(Node) -> Node) -> Outcome<Vec<Line>> {
        let mut lines = self.memory.lines.take(self.budget);
        self.budget.spend(self.tree.elements.len() + nodes.len())?;
        self.budget.reserve(&mut lines, self.tree.elements.len())?;
        let listed = (0..).zip(nodes.iter().map(|&node| stands_for(node)));
        let mut listed = listed.filter(|(_, node)| node.kind() == Kind::Element).peekable();
        for (number, element) in (0..).zip(self.tree.elements) {
            let mut line = lines.get(element.parent as usize).copied().unwrap_or_default();
            if let Some((place, _)) = listed.next_if(|(_, node)| node.anchor() == number) {
                let farthest = if line.count == 0 { place } else { line.farthest };
                line = Line { count: line.count + 1, nearest: place, farthest };
            }
            lines.push(line);
        }
        Ok(lines)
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
