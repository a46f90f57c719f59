//! One step from one node: its node test, its predicates and its positions.

use super::axis::Walk;
use super::hop::Hop;
use super::node::{Kind, Node, Tree};
use super::route::Route;
use super::{Context, Outcome, Run};
use crate::document::{LeafKind, NameId, Names};
use crate::expression::{Axis, Comparison, Expr, ExprId, Expression, Function, NodeTest, Text};

/// The candidates that a positional predicate could keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    First(usize),
    Last,
}

impl Run<'_, '_> {
    pub(super) fn next_candidate(&mut self, hop: &Hop, route: &mut Route) -> Outcome<Option<Node>> {
        let (tree, expression, mut visits) = (&self.tree, self.expression, 0);
        // A move among leaves is a binary search.
        let mut cost = if hop.sees_leaves { 6 } else { 1 };
        let found = match (route, *hop.test) {
            (Route::Walk(walk), NodeTest::Name { uri, local }) => {
                let test = NameTest::new(expression, hop.axis, uri, local);
                cost = test.cost();
                walk.next(tree, &[], &mut visits, |node| test.admits(tree, node))
            }
            (Route::Walk(walk), test) => walk
                .next(tree, tree.leaves(hop.sees_leaves), &mut visits, |node| is_of_kind(tree, expression, test, node)),
            (route, _) => route.next_listed(tree, self.table(hop), &mut visits),
        };
        self.count_use(hop, visits);
        self.budget.spend(visits * cost + 1)?;
        Ok(found)
    }

    #[inline]
    pub(super) fn passes(&mut self, predicates: &[ExprId], node: Node) -> Outcome<bool> {
        for &predicate in predicates {
            if !self.boolean(predicate, Context::alone(node))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Appends the nodes that `hop` selects from one node, nearest first. It stops at one below `floor`.
    pub(super) fn gather(&mut self, hop: &Hop, from: Node, floor: Node, out: &mut Vec<Node>) -> Outcome<()> {
        let start = out.len();
        let reach = hop.positional().first().map_or(Reach::First(usize::MAX), |&first| reach(self.expression, first));
        self.gather_within(reach, hop, from, floor, out)?;
        self.filter(hop.positional(), out, start)
    }

    /// As [`Self::gather`], without the positional predicates.
    pub(super) fn gather_within(
        &mut self,
        reach: Reach,
        hop: &Hop,
        from: Node,
        floor: Node,
        out: &mut Vec<Node>,
    ) -> Outcome<()> {
        let (start, spent) = (out.len(), self.budget.spent);
        let mut candidates = self.candidates(hop, from, None)?;
        if reach == Reach::Last {
            let mut visits = 0;
            candidates.skip_to_last(&self.tree, self.table(hop), &mut visits);
            self.budget.spend(visits)?;
        }
        let screen = self.screen(hop);
        while reach != Reach::First(out.len() - start)
            && let Some(node) = self.next_candidate(hop, &mut candidates)?
            && node >= floor
        {
            if candidates.is_listed()
                || screen.as_ref().map_or(Ok(true), |screen| self.may_pass(screen, node))?
                    && self.passes(hop.plain(), node)?
            {
                if reach == Reach::Last {
                    out.truncate(start);
                }
                self.budget.push(out, node)?;
            }
        }
        self.count_climb(hop, spent);
        Ok(())
    }

    /// Applies predicates to the nodes from `start` on, counting positions in the order they stand in.
    pub(super) fn filter(&mut self, predicates: &[ExprId], nodes: &mut Vec<Node>, start: usize) -> Outcome<()> {
        for &predicate in predicates {
            let (size, mut kept) = (nodes.len() - start, start);
            if size == 0 {
                break;
            }
            for index in 0..size {
                let node = nodes[start + index];
                if self.keeps(predicate, Context { node, position: index as u32 + 1, size: size as u32 })? {
                    nodes[kept] = node;
                    kept += 1;
                }
            }
            nodes.truncate(kept);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn walk(&self, hop: &Hop, from: Node) -> Walk {
        Walk::new(&self.tree, hop.axis, from, self.tree.leaves(hop.sees_leaves))
    }
}

pub(super) struct NameTest<'t> {
    kind: Kind,
    uri: Option<&'t [u8]>,
    local: Option<&'t [u8]>,
    key: u64,
}

impl<'t> NameTest<'t> {
    #[inline(always)]
    pub(super) fn new(expression: &'t Expression, axis: Axis, uri: Option<Text>, local: Option<Text>) -> Self {
        let kind = match axis {
            Axis::Attribute => Kind::Attribute,
            Axis::Namespace => Kind::Namespace,
            _ => Kind::Element,
        };
        let (uri, local) = (uri.map(|uri| expression.bytes(uri)), local.map(|local| expression.bytes(local)));
        Self { kind, uri, local, key: Names::key_of(local.unwrap_or_default()) }
    }

    /// The work of trying it on a node.
    #[inline(always)]
    pub(super) fn cost(&self) -> usize {
        1 + (self.uri.map_or(0, <[u8]>::len) + self.local.map_or(0, <[u8]>::len)) / 128
    }

    #[inline(always)]
    pub(super) fn admits(&self, tree: &Tree, node: Node) -> bool {
        if node.kind() != self.kind || node == Node::DOCUMENT {
            return false;
        }
        if self.kind == Kind::Namespace {
            let is_prefix = |local: &[u8]| local == tree.name(node).local.as_bytes();
            return self.uri.is_none_or(<[u8]>::is_empty) && self.local.is_none_or(is_prefix);
        }
        self.takes(tree.tape.names(), tree.name_id(node))
    }

    /// Whether an element or an attribute of this name passes.
    #[inline(always)]
    pub(super) fn takes(&self, names: &Names, id: NameId) -> bool {
        match (self.local, self.uri) {
            (Some(local), _) if !names.has_local(id, self.key, local) => false,
            (_, Some(uri)) => names.has_uri(id, uri),
            (_, None) => true,
        }
    }
}

fn is_of_kind(tree: &Tree, expression: &Expression, test: NodeTest, node: Node) -> bool {
    let leaf = |kind| (node.kind() == Kind::Leaf).then(|| tree.leaf(node)).filter(|leaf| leaf.kind == kind);
    match test {
        NodeTest::Node => true,
        NodeTest::Text => leaf(LeafKind::Text).is_some(),
        NodeTest::Comment => leaf(LeafKind::Comment).is_some(),
        NodeTest::Instruction(target) => leaf(LeafKind::Instruction)
            .is_some_and(|leaf| target.is_none_or(|target| expression.str(target) == leaf.target)),
        NodeTest::Name { .. } => false,
    }
}

fn reach(expression: &Expression, predicate: ExprId) -> Reach {
    let (comparison, bound) = match *expression.expr(predicate) {
        Expr::Compare(comparison, left, right)
            if matches!(expression.expr(left), Expr::Call(Function::Position, _)) =>
        {
            (comparison, right)
        }
        _ => (Comparison::Equal, predicate),
    };
    match (comparison, expression.expr(bound)) {
        (Comparison::Equal | Comparison::Less | Comparison::LessOrEqual, &Expr::Number(position)) => {
            Reach::First(position as usize)
        }
        (Comparison::Equal, Expr::Call(Function::Last, _)) => Reach::Last,
        _ => Reach::First(usize::MAX),
    }
}
