//! Keeps a search for an equal value along an axis linear, as in `b[@id = preceding::b/@id]`.
//!
//! Once the step has a table, its nodes are filed under the hashes of the values that they lead to.
//! The nodes of one hash are a table themselves, of which the axis is a slice.

use super::hashed::with_hash;
use super::hop::Hop;
use super::node::Node;
use super::route::Route;
use super::table::{Entry, Use};
use super::{Context, Outcome, Run};
use crate::expression::{Axis, Expr, ExprId, Reads, Start, Steps, Type};

impl Run<'_, '_> {
    /// Whether `path = other`, if that can be looked up.
    pub(super) fn join(&mut self, path: ExprId, other: ExprId, context: Context) -> Outcome<Option<bool>> {
        let Some(steps) = self.joinable_steps(path, other) else { return Ok(None) };
        let hop = &self.hop(steps)?.expect("it has a step");
        if hop.has_positions() {
            return Ok(None);
        }
        let entries = match self.memory.uses[hop.number()].join.take() {
            Some(entries) => entries,
            None if self.budget.can_spare(self.table(hop).nodes.len() * size_of::<Entry>()) => {
                self.file_by_value(hop)?
            }
            None => return Ok(None),
        };
        let mut holds = false;
        if self.expression.type_of(other) == Type::String {
            let text = self.string(other, context)?;
            holds = self.leads_to(&text, hop, context.node, &entries)?;
            self.release_text(text);
        } else {
            let nodes = self.select(other, context)?;
            for &node in &nodes {
                holds = holds || self.leads_to(self.tree.value(node), hop, context.node, &entries)?;
            }
            self.release_list(nodes);
        }
        self.memory.uses[hop.number()].join = Some(entries);
        Ok(Some(holds))
    }

    /// Those of a path that goes sideways by a table and then only down, so that no node is filed twice.
    fn joinable_steps(&self, path: ExprId, other: ExprId) -> Option<Steps> {
        let expression = self.expression;
        let Expr::Path(Start::Context, steps) = *expression.expr(path) else { return None };
        let Use { table: Some(_), .. } = self.memory.uses.get(steps.number())? else { return None };
        let (first, rest) = expression.steps(steps).split_first()?;
        let fits = matches!(first.axis, Axis::Following | Axis::FollowingSibling | Axis::Preceding | Axis::PrecedingSibling)
            && rest.iter().all(|step| matches!(step.axis, Axis::Child | Axis::Attribute | Axis::Itself))
            && matches!(expression.type_of(other), Type::Nodes | Type::String)
            && !expression.reads_variable(path)
            // Against a constant, the table lists only the nodes that equal it.
            && expression.reads(other) != Reads::NOTHING;
        fits.then_some(steps)
    }

    fn file_by_value(&mut self, hop: &Hop) -> Outcome<Vec<Entry>> {
        let (mut entries, count) = (self.memory.joins.take(self.budget), self.table(hop).nodes.len());
        self.budget.reserve(&mut entries, count)?;
        for place in 0..count {
            let mut ends = self.list_of(self.table(hop).nodes[place])?;
            self.follow(hop.rest, &mut ends)?;
            for &end in &ends {
                let hash = self.hash(self.tree.value(end))?;
                self.budget.push(&mut entries, Entry { hash, place: place as u32, end })?;
            }
            self.release_list(ends);
        }
        self.budget.sort_by_key(&mut entries, |entry| (entry.hash, entry.place))?;
        Ok(entries)
    }

    fn leads_to(&mut self, value: &str, hop: &Hop, from: Node, entries: &[Entry]) -> Outcome<bool> {
        let hash = self.hash(value)?;
        self.budget.spend_on_search(entries.len())?;
        let entries = with_hash(entries, |entry| entry.hash, hash);
        let node_of = |run: &Self, entry: &Entry| run.table(hop).nodes[entry.place as usize];
        let route =
            Route::through(entries, |entry| node_of(self, entry), &self.tree, hop.axis, from, self.walk(hop, from));
        let (range, below) = match route {
            Route::Slice(range) => (range, None),
            Route::ReversedSlice(range, below) => (range, below),
            Route::Walk(_) | Route::Ancestors(_) => return Ok(false),
        };
        for entry in &entries[range] {
            self.budget.spend(2)?;
            let is_on_axis = below.is_none_or(|below| !self.tree.is_ancestor(node_of(self, entry), below));
            if is_on_axis && self.same_text(value, self.tree.value(entry.end))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
