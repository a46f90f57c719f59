//! The cheapest edits that make a twig match, in one pass from the message's last node to its first.
//!
//! A node with one of the twig's names starts a *row*: the price of each term as seen from the node's parent.
//! Rows are handed up and merged, so only such nodes and their ancestors cost more than a glance.

use super::buffers::Spares;
use super::node::{Kind, Node};
use super::{Context, Outcome, Run};
use crate::Costs;
use crate::costs::{Cost, Name};
use crate::document::{LeafKind, NameId};
use crate::expression::{Approximation, ExprId, Label, Price, TermKind, name_bit};
use crate::tuning::Mechanism;

#[derive(Default)]
pub(super) struct Memory {
    prices: Spares<Vec<Price>>,
    owners: Spares<Vec<u32>>,
    /// By the ids of names. They hold for one generation of names, one set of costs and one view of namespaces.
    known: Vec<Known>,
    basis: (u64, Costs, bool),
}

#[derive(Clone, Copy, Default)]
struct Known {
    /// Zero until the name is met.
    bit: u64,
    insert: Cost,
}

/// A stack of rows. The lowest is that of a node with nothing below it.
struct Rows {
    prices: Vec<Price>,
    /// For each of the others, the element that it is seen from. Each is an ancestor of the next.
    owners: Vec<u32>,
}

impl Rows {
    #[inline]
    fn has_row(&self, element: u32) -> bool {
        self.owners.last() == Some(&element)
    }
}

impl Run<'_, '_> {
    /// The least cost at which a twig matches, if that is within its limit. `twig` is the call's first argument.
    pub(super) fn cheapest(&mut self, twig: ExprId, context: Context) -> Outcome<Option<Cost>> {
        let twig = self.expression.approximation(twig);
        let (top, width) = (if twig.is_absolute { Node::DOCUMENT } else { context.node }, twig.terms.len());
        let memory = &mut self.memory.approximate;
        let mut rows = Rows { prices: memory.prices.take(self.budget), owners: memory.owners.take(self.budget) };
        self.budget.spend(8 + 4 * width)?;
        self.budget.reserve(&mut rows.prices, width)?;
        rows.prices.resize(width, Price::NEVER);
        twig.allow_drops(&mut rows.prices);
        if top.kind() == Kind::Element {
            self.renew_names(twig);
            self.price_below(twig, top.anchor(), &mut rows)?;
        }
        let last = rows.prices.len() - width;
        twig.allow_drops(&mut rows.prices[last..]);
        let cost = self.cost_at(twig, 0, top, &rows.prices[last..], Cost::FREE)?;
        self.memory.approximate.prices.give_back(rows.prices, self.budget);
        self.memory.approximate.owners.give_back(rows.owners, self.budget);
        Ok((cost <= twig.limit).then_some(cost))
    }

    /// Leaves the row of `top` on the stack, if anything below it gives it one.
    fn price_below(&mut self, twig: &Approximation, top: u32, rows: &mut Rows) -> Outcome<()> {
        let (tape, elements) = (self.tree.tape, self.tree.elements);
        let (end, leaves) = (elements[top as usize].end, self.tree.leaves(twig.has_text_step));
        let mut leaf = leaves.partition_point(|leaf| leaf.next_element <= end);
        let [element_bits, attribute_bits] = twig.name_bits;
        self.budget.spend((end - top) as usize)?;
        for element in (top..end).rev() {
            while let Some(text) = leaves[..leaf].last().filter(|leaf| leaf.next_element > element) {
                leaf -= 1;
                self.budget.spend(1)?;
                if text.kind == LeafKind::Text && text.parent >= top {
                    self.hand_up(twig, Node::new(text.next_element, Kind::Leaf, leaf as u32), Known::default(), rows)?;
                }
            }
            if attribute_bits != 0 {
                for attribute in tape.attributes_of(element) {
                    self.budget.spend(1)?;
                    let known = self.known(twig, tape.attributes()[attribute as usize].name);
                    if known.bit & attribute_bits != 0 {
                        self.hand_up(twig, Node::new(element, Kind::Attribute, attribute), known, rows)?;
                    }
                }
            }
            let known = self.known(twig, elements[element as usize].name);
            if (known.bit & element_bits != 0 || rows.has_row(element)) && element != top {
                self.hand_up(twig, Node::element(element), known, rows)?;
            }
        }
        Ok(())
    }

    /// Tries each step on a node, and adds what it and its descendants offer to the row of its parent.
    #[inline(never)]
    fn hand_up(&mut self, twig: &Approximation, node: Node, known: Known, rows: &mut Rows) -> Outcome<()> {
        let width = twig.terms.len();
        self.budget.spend(4 + 4 * width)?;
        let mut has_offer = node.kind() == Kind::Element && rows.has_row(node.anchor());
        if has_offer {
            rows.owners.pop();
            let last = rows.prices.len() - width;
            twig.allow_drops(&mut rows.prices[last..]);
        } else {
            self.budget.reserve(&mut rows.prices, width)?;
            rows.prices.extend_from_within(..width);
        }
        let last = rows.prices.len() - width;
        let (earlier, row) = rows.prices.split_at_mut(last);
        // A step reads only the prices of later terms, which are still those seen from the node itself.
        for (number, term) in twig.terms.iter().enumerate() {
            if let TermKind::Step { labels, .. } = &term.kind {
                let rename = self.rename(twig.labels(labels), node, known)?;
                let here = if rename <= twig.limit { self.cost_at(twig, number, node, row, rename)? } else { rename };
                has_offer |= here <= twig.limit;
                let Price { near, far } = row[number];
                let near = if node.kind() == Kind::Element { near + known.insert } else { Cost::NEVER };
                row[number] = Price { near: near.min(here), far: far.min(here) };
            }
        }
        let parent = self.tree.parent_number(node);
        if has_offer && rows.owners.last() != Some(&parent) {
            return self.budget.push(&mut rows.owners, parent);
        }
        if has_offer {
            earlier[last - width..].iter_mut().zip(row).for_each(|(price, offer)| *price = price.min(*offer));
        }
        rows.prices.truncate(last);
        Ok(())
    }

    /// What it costs for a step to take the node's name.
    #[inline]
    fn rename(&mut self, labels: &[Label], node: Node, known: Known) -> Outcome<Cost> {
        if node.kind() == Kind::Leaf {
            return Ok(if labels.is_empty() { Cost::FREE } else { Cost::NEVER });
        }
        let (names, mut least) = (self.tree.tape.names(), Cost::NEVER);
        self.budget.spend(labels.len() / 2)?;
        for &Label { name: Name { is_attribute, uri, local }, bits, cost } in labels {
            if bits & known.bit != 0 && is_attribute == (node.kind() == Kind::Attribute) && cost < least {
                let (expression, id) = (self.expression, self.tree.name_id(node));
                self.budget.spend(4 + (names.qualified(id).len() + names.uri(id).len()) / 32)?;
                if local.is_none_or(|local| expression.str(local) == names.local(id))
                    && uri.is_none_or(|uri| expression.str(uri) == names.uri(id))
                {
                    least = cost;
                }
            }
        }
        Ok(least)
    }

    /// Adds to `spent` what the parts of a term cost at `node`, whose row this is. Past the limit the sum is not exact.
    fn cost_at(&mut self, twig: &Approximation, term: usize, node: Node, row: &[Price], spent: Cost) -> Outcome<Cost> {
        let is_any = matches!(twig.terms[term].kind, TermKind::Any);
        let mut total = if is_any { Cost::NEVER } else { spent };
        for part in twig.below(term) {
            let spent = if is_any { spent } else { total };
            if spent > twig.limit || is_any && total == spent {
                break;
            }
            let cost = match twig.terms[part].kind {
                TermKind::Step { .. } => spent + row[part].near,
                TermKind::Test(test, cost) if self.boolean(test, Context::alone(node))? => spent + cost,
                TermKind::Test(..) => Cost::NEVER,
                TermKind::All | TermKind::Any => self.cost_at(twig, part, node, row, spent)?,
            };
            total = if is_any { total.min(cost) } else { cost };
        }
        Ok(total)
    }

    fn renew_names(&mut self, twig: &Approximation) {
        let (names, Memory { known, basis, .. }) = (self.tree.tape.names(), &mut self.memory.approximate);
        if (basis.0, &basis.1, basis.2) != (names.generation(), &twig.costs, twig.ignores_namespaces) {
            *basis = (names.generation(), twig.costs.clone(), twig.ignores_namespaces);
            *known = Vec::new();
        }
        known.resize(names.len(), Known::default());
    }

    #[inline(always)]
    fn known(&mut self, twig: &Approximation, name: NameId) -> Known {
        let known = self.memory.approximate.known[name.0 as usize];
        if known.bit != 0 && Mechanism::NameCosts.is_used() { known } else { self.learn(twig, name) }
    }

    #[cold]
    fn learn(&mut self, twig: &Approximation, id: NameId) -> Known {
        let names = self.tree.tape.names();
        let (uri, local) = ((!twig.ignores_namespaces).then(|| names.uri(id)), names.local(id));
        let insert = twig.costs.insert(Name { is_attribute: false, uri, local: Some(local) });
        let known = Known { bit: name_bit(local), insert };
        self.memory.approximate.known[id.0 as usize] = known;
        known
    }
}
