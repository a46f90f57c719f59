//! Keeps a step linear when it is taken from many nodes.
//!
//! `b[following-sibling::c]` would walk the same siblings again from each `b`. So a step that has
//! looked at more nodes than the message has is run once on the whole message, and the nodes that pass
//! are listed. From then on, its axis is a slice of that table.

use super::axis::Walk;
use super::goal::Goal;
use super::hop::Hop;
use super::node::{Kind, Node};
use super::route::{Line, Route, Table};
use super::{Outcome, Run};
use crate::expression::Axis;

/// How much a step has been walked, and what has been built for it.
#[derive(Default)]
pub(super) struct Use {
    pub(super) visits: usize,
    pub(super) table: Option<Table>,
    pub(super) join: Option<Vec<Entry>>,
}

/// A node of a table, filed for a join under the hash of a value that it leads to.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) hash: u64,
    /// Its place in the step's table.
    pub(super) place: u32,
    /// The node that the rest of the path selects from there.
    pub(super) end: Node,
}

static NO_TABLE: Table = Table { nodes: Vec::new(), lines: Vec::new() };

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
    pub(super) fn candidates(&mut self, hop: &Hop, from: Node, goal: Option<&Goal>) -> Outcome<Route> {
        if self.remembers() && self.is_due(hop) {
            self.build_table(hop, goal)?;
        }
        if hop.axis == Axis::Namespace {
            self.pay_for_namespaces(from)?;
        }
        let walk = self.walk(hop, from);
        let Some(Use { table: Some(Table { nodes, .. }), .. }) = self.memory.uses.get(hop.number()) else {
            return Ok(Route::Walk(walk));
        };
        self.budget.spend_on_search(nodes.len())?;
        Ok(Route::through(nodes, |&node| node, &self.tree, hop.axis, from, walk))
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
            let mut candidates = Route::Walk(Walk::new(&self.tree, axis, origin, self.tree.leaves(hop.sees_leaves)));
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
