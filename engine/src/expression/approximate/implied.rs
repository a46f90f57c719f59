//! Writes an ordinary expression that every approximate match implies, for the index to wake it by.
//!
//! It has the *frame*, which is the steps that no affordable edit removes, and says which of the other steps,
//! the *needs*, must be left.

use std::ops::Add;

use super::build::Builder;
use super::{Approximation, TermKind};
use crate::costs::{Cost, Name};
use crate::expression::parser::Parsed;
use crate::expression::{Axis, Comparison, Expr, ExprId, List, NodeTest, Start, Step, Steps};

/// Up to so many steps with tests, each least group that can be left is listed, which makes ten at most.
/// The index then chooses the rarest value of each.
const FEW_NEEDS: usize = 5;
/// The most steps that groups are drawn from.
const MOST_NEEDS: usize = u32::BITS as usize;

/// A set of needs, by their places in a list.
type Group = u32;

impl Builder<'_, '_> {
    pub(super) fn imply(&mut self, twig: &Approximation) -> Parsed<ExprId> {
        let (mut conditions, mut needs) = (Vec::new(), Vec::new());
        self.frame(twig, 0, false, &mut conditions, &mut needs)?;
        let mut ranked: Vec<_> = needs.into_iter().map(|step| (self.rank(twig, step), step)).collect();
        ranked.sort_unstable();
        ranked.truncate(MOST_NEEDS);
        let tested = ranked.partition_point(|&(rank, _)| rank < Rank::Named);
        let needs: Vec<_> = ranked.into_iter().map(|(_, step)| step).collect();
        let mut costs = Vec::new();
        let mut is_needed =
            |group| cost_without(twig, members(group).map(|member| needs[member]), &mut costs) > twig.limit;
        let mut written = vec![None; needs.len()];
        let mut write = |this: &mut Self, operator: fn(List) -> Expr, group| {
            let mut operands = Vec::new();
            for member in members(group) {
                if written[member].is_none() {
                    written[member] = Some(this.need(twig, needs[member])?);
                }
                operands.extend(written[member]);
            }
            this.join(operator, &operands)
        };
        if (1..=FEW_NEEDS).contains(&tested) && is_needed((1 << tested) - 1) {
            let ways = sufficient(tested, is_needed).into_iter().map(|group| write(self, Expr::And, group));
            let ways = ways.collect::<Parsed<Vec<_>>>()?;
            conditions.push(self.join(Expr::Or, &ways)?);
        } else {
            for group in necessary(needs.len(), is_needed) {
                conditions.push(write(self, Expr::Or, group)?);
            }
        }
        let predicates = self.list(&conditions);
        let start = if twig.is_absolute { Start::Document } else { Start::Context };
        self.path_of(start, &[Step { axis: Axis::Itself, test: NodeTest::Node, predicates }])
    }

    /// Appends conditions for the nearest node above `term` that is sure to be kept, and lists the steps left out.
    /// `is_detached` tells that this is not the node of the step just above.
    fn frame(
        &mut self,
        twig: &Approximation,
        term: usize,
        is_detached: bool,
        conditions: &mut Vec<ExprId>,
        needs: &mut Vec<usize>,
    ) -> Parsed<()> {
        let below = |this: &mut Self, is_detached, conditions: &mut Vec<ExprId>, needs: &mut Vec<usize>| {
            twig.below(term).try_for_each(|part| this.frame(twig, part, is_detached, conditions, needs))
        };
        match twig.terms[term].kind {
            TermKind::All => below(self, is_detached, conditions, needs)?,
            TermKind::Any => {
                conditions.extend(self.either(twig, term, |this, side, conditions| {
                    this.frame(twig, side, is_detached, conditions, needs)
                })?)
            }
            TermKind::Test(test, _) => conditions.extend((!is_detached).then_some(test)),
            TermKind::Step { .. } if twig.terms[term].drop <= twig.limit => {
                let is_step = |&part: &usize| matches!(twig.terms[part].kind, TermKind::Step { .. });
                needs.extend((term..twig.terms[term].end as usize).filter(is_step));
            }
            TermKind::Step { delete, .. } if delete <= twig.limit && !has_test(twig, term) => {
                needs.push(term);
                below(self, true, conditions, needs)?;
            }
            // The planner would write all that is below it once for each synonym.
            TermKind::Step { ref labels, .. } if labels.len() > 1 && has_steps_below(twig, term) => {
                needs.push(term);
                below(self, true, conditions, needs)?;
            }
            TermKind::Step { is_deep, .. } => {
                let mut own = Vec::new();
                below(self, false, &mut own, needs)?;
                let is_deep = is_deep || is_detached || twig.costs.cheapest_insert() <= twig.limit;
                conditions.push(self.step(twig, term, is_deep, &own)?);
            }
        }
        Ok(())
    }

    /// An `or` of what each side of `any` gives, unless one gives nothing.
    fn either(
        &mut self,
        twig: &Approximation,
        any: usize,
        mut write: impl FnMut(&mut Self, usize, &mut Vec<ExprId>) -> Parsed<()>,
    ) -> Parsed<Option<ExprId>> {
        let mut sides = Vec::new();
        for side in twig.below(any) {
            let mut conditions = Vec::new();
            write(self, side, &mut conditions)?;
            sides.push(if conditions.is_empty() { None } else { Some(self.join(Expr::And, &conditions)?) });
        }
        sides.into_iter().collect::<Option<Vec<_>>>().map(|sides| self.join(Expr::Or, &sides)).transpose()
    }

    /// What the message has somewhere if `step` is kept.
    fn need(&mut self, twig: &Approximation, step: usize) -> Parsed<ExprId> {
        let mut tests = Vec::new();
        self.tests_below(twig, step, &mut tests)?;
        self.step(twig, step, true, &tests)
    }

    fn tests_below(&mut self, twig: &Approximation, term: usize, tests: &mut Vec<ExprId>) -> Parsed<()> {
        twig.below(term).try_for_each(|part| self.tests_of(twig, part, tests))
    }

    fn tests_of(&mut self, twig: &Approximation, term: usize, tests: &mut Vec<ExprId>) -> Parsed<()> {
        match twig.terms[term].kind {
            TermKind::All => self.tests_below(twig, term, tests)?,
            TermKind::Any => {
                tests.extend(self.either(twig, term, |this, side, tests| this.tests_of(twig, side, tests))?)
            }
            TermKind::Test(test, _) => tests.push(test),
            TermKind::Step { .. } => {}
        }
        Ok(())
    }

    /// The step under any of its names.
    fn step(&mut self, twig: &Approximation, step: usize, is_deep: bool, predicates: &[ExprId]) -> Parsed<ExprId> {
        let TermKind::Step { labels, .. } = &twig.terms[step].kind else { unreachable!("only steps are needed") };
        let (predicates, down) = (self.list(predicates), if is_deep { Axis::Descendant } else { Axis::Child });
        let named = twig.labels(labels).iter().map(|label| {
            let Name { is_attribute, uri, local } = label.name;
            (if is_attribute { Axis::Attribute } else { down }, NodeTest::Name { uri, local })
        });
        let mut paths = Vec::new();
        for (axis, test) in named.chain(labels.is_empty().then_some((Axis::Child, NodeTest::Text))) {
            let anywhere = Step { axis: Axis::DescendantOrSelf, test: NodeTest::Node, predicates: List::default() };
            let steps = [anywhere, Step { axis, test, predicates }];
            paths.push(self.path_of(Start::Context, &steps[usize::from(axis == down)..])?);
        }
        self.join(Expr::Or, &paths)
    }

    fn path_of(&mut self, start: Start, steps: &[Step]) -> Parsed<ExprId> {
        let all = &mut self.reader.parser.tree.steps;
        all.extend_from_slice(steps);
        let steps = Steps { start: (all.len() - steps.len()) as u32, end: all.len() as u32 };
        self.add(Expr::Path(start, steps))
    }

    fn rank(&self, twig: &Approximation, step: usize) -> Rank {
        // The first test of a value with synonyms is the comparison as it was written.
        let own = twig.terms[step + 1..twig.terms[step].end as usize].iter();
        let first =
            own.take_while(|term| !matches!(term.kind, TermKind::Step { .. })).find_map(|term| match term.kind {
                TermKind::Test(test, _) => Some(*self.reader.tree().expr(test)),
                _ => None,
            });
        match first {
            _ if !has_test(twig, step) => Rank::Named,
            Some(Expr::Compare(Comparison::Equal, ..) | Expr::Or(_)) => Rank::Equal,
            _ => Rank::Tested,
        }
    }
}

/// What a step asks of a node, the rarest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Equal,
    Tested,
    Named,
}

/// Whether the node of a step must pass some test.
fn has_test(twig: &Approximation, term: usize) -> bool {
    let is_test = |part: usize| match twig.terms[part].kind {
        TermKind::Test(..) => true,
        TermKind::Step { .. } => false,
        TermKind::All | TermKind::Any => has_test(twig, part),
    };
    let mut parts = twig.below(term);
    if matches!(twig.terms[term].kind, TermKind::Any) { parts.all(is_test) } else { parts.any(is_test) }
}

fn has_steps_below(twig: &Approximation, step: usize) -> bool {
    twig.terms[step + 1..twig.terms[step].end as usize].iter().any(|term| matches!(term.kind, TermKind::Step { .. }))
}

fn members(group: Group) -> impl Iterator<Item = usize> {
    (0..MOST_NEEDS).filter(move |member| group >> member & 1 == 1)
}

/// The least that a match costs which has none of these steps.
fn cost_without(twig: &Approximation, steps: impl Iterator<Item = usize>, costs: &mut Vec<Cost>) -> Cost {
    costs.clear();
    costs.resize(twig.terms.len(), Cost::FREE);
    for step in steps {
        costs[step] = match twig.terms[step].kind {
            TermKind::Step { delete, .. } if !has_test(twig, step) => delete,
            _ => Cost::NEVER,
        };
    }
    for (number, term) in twig.terms.iter().enumerate().rev() {
        let parts = twig.below(number).map(|part| costs[part]);
        costs[number] = match term.kind {
            TermKind::Any => parts.fold(Cost::NEVER, Cost::min),
            TermKind::Step { .. } => parts.fold(costs[number], Cost::add).min(term.drop),
            TermKind::All | TermKind::Test(..) => parts.fold(Cost::FREE, Cost::add),
        };
    }
    costs[0]
}

/// The least groups of the first `count` needs beside which all the others can be dropped.
fn sufficient(count: usize, mut is_needed: impl FnMut(Group) -> bool) -> Vec<Group> {
    let (all, mut groups) = ((1 << count) - 1, Vec::new());
    // A group's subsets come before it.
    for group in 1..=all {
        if groups.iter().all(|smaller| group & smaller != *smaller) && !is_needed(all & !group) {
            groups.push(group);
        }
    }
    groups
}

/// Disjoint groups of the first `count` needs that cannot be dropped whole, and have no member to spare.
fn necessary(count: usize, mut is_needed: impl FnMut(Group) -> bool) -> Vec<Group> {
    let (mut group, mut groups) = (0, Vec::new());
    for need in 0..count {
        group |= 1 << need;
        if is_needed(group) {
            for member in (0..need).rev() {
                let without = group & !(1 << member);
                group = if without != group && is_needed(without) { without } else { group };
            }
            groups.push(std::mem::take(&mut group));
        }
    }
    groups
}
