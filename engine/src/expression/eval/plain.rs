//! Follows a path of plain steps down, such as `/order/line[qty > 2]/@sku`, straight on the tape.
//!
//! Most runs read a few nodes by such paths, and setting up each step for any axis would take most of their time. A
//! run that has done enough work to remember takes the general way, which has the tables that keep it linear.

use super::node::{Kind, Node};
use super::step::NameTest;
use super::{Context, Outcome, Run};
use crate::expression::{Axis, Expr, ExprId, NodeTest, Start, Step, Steps};
use crate::tuning::Mechanism;

/// The walk recurses on each step.
const MOST_STEPS: usize = 8;

/// The steps that are left once the way to their first element has been taken.
#[derive(Clone, Copy)]
pub(super) struct PlainPath<'r> {
    from: u32,
    steps: &'r [Step],
    /// Its nodes are met in document order.
    pub(super) is_ordered: bool,
}

impl<'r> Run<'r, '_> {
    #[inline]
    pub(super) fn plain_path(&self, id: ExprId, context: Context) -> Option<PlainPath<'r>> {
        let expression = self.expression;
        match *expression.expr(id) {
            Expr::Path(Start::Document, steps) => self.plain_steps(Node::DOCUMENT, steps),
            Expr::Path(Start::Context, steps) => self.plain_steps(context.node, steps),
            _ => None,
        }
    }

    /// The steps as a plain path: `.` and `..`, and then names of children, with one `//` at most, and of an attribute.
    #[inline(always)]
    pub(super) fn plain_steps(&self, origin: Node, steps: Steps) -> Option<PlainPath<'r>> {
        let expression = self.expression;
        let (mut from, mut steps) = (origin.anchor(), expression.steps(steps));
        let is_early = self.budget.spent < self.budget.patience;
        if !is_early || origin.kind() != Kind::Element || self.searched_steps + steps.len() > MOST_STEPS {
            return None;
        }
        while let [Step { axis: axis @ (Axis::Itself | Axis::Parent), test: NodeTest::Node, predicates }, rest @ ..] =
            steps
            && predicates.is_empty()
            && (from != 0 || *axis == Axis::Itself)
        {
            from = if *axis == Axis::Parent { self.tree.elements[from as usize].parent } else { from };
            steps = rest;
        }
        // After `//`, an element may be met inside another whose children are still to come.
        let (mut since_deep, mut last_axis) = (None, Axis::Itself);
        for step in steps {
            match (step.axis, step.test, last_axis) {
                (_, _, Axis::Attribute) => return None,
                (Axis::Child, NodeTest::Name { .. }, _) => since_deep = since_deep.map(|count: u32| count + 1),
                (Axis::Attribute, NodeTest::Name { .. }, _) => {}
                (Axis::DescendantOrSelf, NodeTest::Node, _) if since_deep.is_none() && step.predicates.is_empty() => {
                    since_deep = Some(0);
                }
                _ => return None,
            }
            if expression.list(step.predicates).iter().any(|&predicate| expression.is_positional(predicate)) {
                return None;
            }
            last_axis = step.axis;
        }
        let is_ordered = since_deep.is_none_or(|count| count <= 1);
        (last_axis != Axis::DescendantOrSelf && Mechanism::PlainPaths.is_used()).then_some(PlainPath {
            from,
            steps,
            is_ordered,
        })
    }

    /// All nodes of the path, in document order.
    #[inline]
    pub(super) fn select_plain(&mut self, path: PlainPath) -> Outcome<Vec<Node>> {
        let mut nodes = self.new_list();
        self.find_plain(path, &mut |run, node| run.budget.push(&mut nodes, node).map(|()| false))?;
        if !path.is_ordered {
            self.put_in_order(&mut nodes)?;
        }
        Ok(nodes)
    }

    /// The first node of the path that is `wanted`.
    #[inline]
    pub(super) fn find_plain(
        &mut self,
        PlainPath { from, steps, .. }: PlainPath,
        wanted: &mut impl FnMut(&mut Self, Node) -> Outcome<bool>,
    ) -> Outcome<Option<Node>> {
        self.searched_steps += steps.len();
        let found = self.walk_plain(from, steps, wanted);
        self.searched_steps -= steps.len();
        found
    }

    fn walk_plain(
        &mut self,
        from: u32,
        steps: &[Step],
        wanted: &mut impl FnMut(&mut Self, Node) -> Outcome<bool>,
    ) -> Outcome<Option<Node>> {
        let (step, rest, is_deep) = match steps {
            [] => return Ok(wanted(self, Node::element(from))?.then_some(Node::element(from))),
            [Step { axis: Axis::DescendantOrSelf, .. }, step, rest @ ..] => (step, rest, true),
            [step, rest @ ..] => (step, rest, false),
        };
        let (expression, tape, elements) = (self.expression, self.tree.tape, self.tree.elements);
        let NodeTest::Name { uri, local } = step.test else { unreachable!("a plain step has a name") };
        let (name, predicates) = (NameTest::new(expression, step.axis, uri, local), expression.list(step.predicates));
        let cost = name.cost();
        if step.axis == Axis::Attribute {
            let owners = from..if is_deep { elements[from as usize].end } else { from + 1 };
            self.budget.spend(owners.len() / 2)?;
            for (owner, attribute) in owners.flat_map(|owner| tape.attributes_of(owner).map(move |own| (owner, own))) {
                self.budget.spend(cost)?;
                let node = Node::new(owner, Kind::Attribute, attribute);
                if name.takes(tape.names(), tape.attributes()[attribute as usize].name)
                    && self.passes(predicates, node)?
                    && wanted(self, node)?
                {
                    return Ok(Some(node));
                }
            }
            return Ok(None);
        }
        let (mut at, end, mut work) = (from + 1, elements[from as usize].end, 2);
        while at < end {
            let element = &elements[at as usize];
            work += cost;
            if name.takes(tape.names(), element.name) {
                self.budget.spend(std::mem::take(&mut work))?;
                if self.passes(predicates, Node::element(at))? {
                    let found = match rest {
                        [] => wanted(self, Node::element(at))?.then_some(Node::element(at)),
                        _ => self.walk_plain(at, rest, wanted)?,
                    };
                    if found.is_some() {
                        return Ok(found);
                    }
                }
            }
            at = if is_deep { at + 1 } else { element.end };
        }
        self.budget.spend(work).map(|()| None)
    }
}
