//! Selects whole node-sets, a step at a time, in document order and without repeats.

use super::hop::Hop;
use super::memo::Kept;
use super::node::Node;
use super::{Context, Outcome, Run};
use crate::expression::{Axis, Expr, ExprId, List, Reads, Start, Steps, Type, normalize_space};

/// A side of a union that many contexts share is kept if it has no more, as in `count(. | //b[1])`.
const FEW_NODES: usize = 64;

impl Run<'_, '_> {
    pub(super) fn select(&mut self, id: ExprId, context: Context) -> Outcome<Vec<Node>> {
        self.budget.spend(4)?;
        if let Some(path) = self.plain_path(id, context) {
            return self.select_plain(path);
        }
        match *self.expression.expr(id) {
            Expr::Path(start, steps) => {
                let mut nodes = match start {
                    Start::Document => self.list_of(Node::DOCUMENT)?,
                    Start::Context => self.list_of(context.node)?,
                    Start::Nodes(nodes) => self.select(nodes, context)?,
                };
                self.follow_anywhere(steps, &mut nodes)?;
                Ok(nodes)
            }
            Expr::Filter(nodes, predicates) => {
                let is_shared = self.expression.reads(nodes) == Reads::NOTHING && self.is_worth_sharing(nodes, context);
                let mut nodes =
                    if is_shared { self.shared_nodes(nodes, context)? } else { self.select(nodes, context)? };
                self.filter(self.expression.list(predicates), &mut nodes, 0)?;
                Ok(nodes)
            }
            Expr::Union(operands) => self.union(operands, context),
            Expr::Call(function, arguments) => self.call_for_nodes(function, self.expression.list(arguments), context),
            Expr::Property(name) => self.select_properties(self.expression.str(name)),
            _ => self.nodes_of_items(id, context),
        }
    }

    fn select_properties(&mut self, wanted: &str) -> Outcome<Vec<Node>> {
        let mut nodes = self.new_list();
        for (index, &(name, _)) in (0..).zip(self.tree.document.properties()) {
            if self.same_text(name, wanted)? {
                self.budget.push(&mut nodes, Node::property(index))?;
            }
        }
        Ok(nodes)
    }

    pub(super) fn count(&mut self, id: ExprId, context: Context) -> Outcome<usize> {
        if self.expression.type_of(id) != Type::Nodes || matches!(self.expression.expr(id), Expr::Variable(..)) {
            return self.with_lent(id, context, |_, items| Ok(items.len()));
        }
        if let Some(count) = self.count_listed(id, context.node)? {
            return Ok(count);
        }
        let nodes = self.select(id, context)?;
        let count = nodes.len();
        self.release_list(nodes);
        Ok(count)
    }

    /// Counts a one-step path by its table, if it has one.
    fn count_listed(&mut self, id: ExprId, from: Node) -> Outcome<Option<usize>> {
        if let Expr::Path(Start::Context, steps) = *self.expression.expr(id)
            && self.remembers()
            && let Some(hop) = &self.hop(steps)?
            && !hop.has_positions()
            && self.expression.steps(hop.rest).is_empty()
        {
            let route = self.candidates(hop, from, None)?;
            return Ok(route.known_len(&self.tree, self.table(hop)));
        }
        Ok(None)
    }

    pub(super) fn list_of(&mut self, node: Node) -> Outcome<Vec<Node>> {
        let mut nodes = self.new_list();
        self.budget.push(&mut nodes, node)?;
        Ok(nodes)
    }

    #[inline]
    pub(super) fn follow(&mut self, mut steps: Steps, nodes: &mut Vec<Node>) -> Outcome<()> {
        while !nodes.is_empty()
            && let Some(hop) = &self.hop(steps)?
        {
            let mut origins = std::mem::replace(nodes, self.new_list());
            if !hop.has_positions() && origins.len() > 1 {
                self.drop_covered(hop, &mut origins)?;
            }
            let (mut floor, mut distinct) = (Node::NONE, 0);
            for &origin in &origins {
                self.gather(hop, origin, floor, nodes)?;
                self.keep_compact(nodes, &mut distinct)?;
                // The next origin shares its earlier ancestors with this one.
                match hop.axis {
                    _ if origin.is_property() => {}
                    Axis::Ancestor if !hop.has_positions() => floor = origin,
                    Axis::AncestorOrSelf if !hop.has_positions() => floor = origin.successor(),
                    _ => {}
                }
            }
            self.put_in_order(nodes)?;
            self.release_list(origins);
            steps = hop.rest;
        }
        Ok(())
    }

    /// Drops the origins whose axis is part of another's.
    fn drop_covered(&mut self, hop: &Hop, origins: &mut Vec<Node>) -> Outcome<()> {
        let tree = &self.tree;
        self.budget.spend(origins.len())?;
        match hop.axis {
            Axis::Descendant | Axis::DescendantOrSelf => {
                let mut outer = Node::NONE;
                origins.retain(|&origin| {
                    let is_covered = tree.is_ancestor(outer, origin);
                    if !is_covered {
                        outer = origin;
                    }
                    !is_covered || !origin.is_content()
                });
            }
            Axis::Following => {
                origins.retain(|origin| origin.has_parent());
                let widest =
                    origins.iter().copied().min_by_key(|&origin| tree.after_end(origin, tree.leaves(hop.sees_leaves)));
                origins.retain(|&origin| Some(origin) == widest);
            }
            Axis::Preceding => drop(origins.drain(..origins.len() - 1)),
            Axis::Parent | Axis::FollowingSibling | Axis::PrecedingSibling => {
                origins.retain(|&origin| origin.has_parent() && (hop.axis == Axis::Parent || origin.is_content()));
                self.budget.sort_by_key(origins, |&node| (tree.parent_number(node), node))?;
                if hop.axis == Axis::PrecedingSibling {
                    origins.reverse();
                }
                origins.dedup_by_key(|&mut origin| tree.parent_number(origin));
            }
            _ => {}
        }
        Ok(())
    }

    fn union(&mut self, operands: List, context: Context) -> Outcome<Vec<Node>> {
        let (mut all, mut distinct) = (self.new_list(), 0);
        for &operand in self.expression.list(operands) {
            let key = self.memo_key(operand, context);
            let nodes = match self.recall(operand, key).map(std::mem::take) {
                Some(Kept::Nodes(nodes)) => nodes,
                _ => self.select(operand, context)?,
            };
            self.budget.extend(&mut all, &nodes)?;
            self.keep(operand, key.filter(|_| nodes.len() <= FEW_NODES), Kept::Nodes(nodes));
            self.keep_compact(&mut all, &mut distinct)?;
        }
        self.put_in_order(&mut all)?;
        Ok(all)
    }

    /// The function `id()`.
    pub(super) fn select_by_id(&mut self, ids: ExprId, context: Context) -> Outcome<Vec<Node>> {
        let (mut found, mut distinct) = (self.new_list(), 0);
        if self.expression.type_of(ids) == Type::Nodes {
            let nodes = self.select(ids, context)?;
            for &node in &nodes {
                self.look_up_ids(self.tree.value(node), &mut found, &mut distinct)?;
            }
            self.release_list(nodes);
        } else if self.expression.type_of(ids).is_items() {
            self.with_items(ids, context, |run, items| {
                (0..items.len()).try_for_each(|place| {
                    let text = run.atomize(items, place)?.text().unwrap_or("");
                    run.look_up_ids(text, &mut found, &mut distinct)
                })
            })?;
        } else {
            let text = self.string(ids, context)?;
            self.look_up_ids(&text, &mut found, &mut distinct)?;
            self.release_text(text);
        }
        self.put_in_order(&mut found)?;
        Ok(found)
    }

    fn look_up_ids(&mut self, ids: &str, found: &mut Vec<Node>, distinct: &mut usize) -> Outcome<()> {
        self.budget.spend(ids.len() / 2)?;
        for id in normalize_space(ids) {
            self.budget.spend(64)?;
            if let Some(element) = self.tree.document.element_by_id(id) {
                self.budget.push(found, Node::element(element))?;
            }
            self.keep_compact(found, distinct)?;
        }
        Ok(())
    }

    /// Removes repeats from a growing list each time that it has doubled since it held `distinct` nodes.
    fn keep_compact(&mut self, nodes: &mut Vec<Node>, distinct: &mut usize) -> Outcome<()> {
        if nodes.len() > 2 * (*distinct + self.tree.elements.len()) {
            self.put_in_order(nodes)?;
            *distinct = nodes.len();
        }
        Ok(())
    }

    pub(super) fn put_in_order(&mut self, nodes: &mut Vec<Node>) -> Outcome<()> {
        self.budget.sort_by_key(nodes, |&node| node)?;
        nodes.dedup();
        Ok(())
    }
}
