//! Traces the forms of XPath 2.0: the branch that an `if` takes, the item that decides a `some` or an `every`, and
//! values that are missing or too many.

use super::trace::{At, Finding, Outcome, RowKind, Trace};
use super::values::MOST_LISTED;
use super::wording::{code, counted, cut, listed, quoted};
use crate::expression::eval::probe::{Node, Shown};
use crate::expression::{Expr, ExprId, Function, Kinds, Type};

impl Trace<'_, '_, '_> {
    /// Traces each branch at the nodes where the condition picks it.
    pub(super) fn branches(&mut self, condition: ExprId, branches: [ExprId; 2], at: At) -> Outcome {
        self.aside(condition, at)?;
        let chosen = self.probe.filter(&self.source.tree, condition, at.contexts)?;
        let others: Vec<_> = at.contexts.iter().copied().filter(|node| chosen.binary_search(node).is_err()).collect();
        for (branch, contexts) in branches.into_iter().zip([chosen, others]) {
            if !contexts.is_empty() && self.has_room(at) {
                self.condition(branch, at.among(&contexts))?;
            }
        }
        Ok(())
    }

    /// A variable has a value for each context, so the body is traced at the first.
    pub(super) fn with_let(&mut self, value: ExprId, body: ExprId, at: At) -> Outcome {
        self.paths_in(value, at.below(false))?;
        self.probe.bind(&self.source.tree, value, at.contexts[0])?;
        let traced = self.condition(body, at.among(&at.contexts[..1]));
        self.probe.unbind();
        traced.map(drop)
    }

    /// Traces the body for the item that decides the answer, or for the first if none does.
    pub(super) fn quantifier(&mut self, is_every: bool, [domain, body]: [ExprId; 2], holds: bool, at: At) -> Outcome {
        let (source, first) = (self.source, at.among(&at.contexts[..1]));
        let known = self.findings.len();
        self.paths_in(domain, at)?;
        let count = self.probe.bind(&source.tree, domain, first.contexts[0])?;
        let traced = self.probe.seek(&source.tree, body, first.contexts[0], holds).and_then(|item| {
            let (written, items) = (code(source.written(domain)), counted(count, "item"));
            let line = match (item.as_ref().map(|item| self.shown(item)), is_every) {
                (None, true) if holds && count == 0 => format!("{written} has no items, so `every` is true."),
                (None, false) if count == 0 && known == self.findings.len() => {
                    format!("{written} has no items, so `some` is false.")
                }
                (Some(item), true) if !holds => format!("{written} has {items}, and `every` fails at {item}."),
                (Some(item), false) if !holds => {
                    format!("{written} has {items}, and none passes. The first is {item}.")
                }
                _ => String::new(),
            };
            if !line.is_empty() {
                self.note(at, Finding { is_news: holds, ..Finding::new([line], None) });
            }
            item.map_or(Ok(false), |_| self.condition(body, first))
        });
        self.probe.unbind();
        traced.map(drop)
    }

    /// For `domain/body`, which has no nodes.
    pub(super) fn step_of(&mut self, domain: ExprId, body: ExprId, at: At) -> Outcome {
        match self.nodes(domain, at)? {
            Some(nodes) if !nodes.is_empty() => self.condition(body, at.among(&nodes)).map(drop),
            _ => Ok(()),
        }
    }

    /// One row for a whole path.
    pub(super) fn nodes_with_variables(&mut self, id: ExprId, at: At) -> Outcome<Option<Vec<Node>>> {
        let tree = &self.source.tree;
        let nodes =
            self.row(RowKind::Step, self.source.span(id), at, |this| this.probe.select(tree, id, at.contexts))?;
        if nodes.is_empty() {
            self.explain_nothing(id, at)?;
        }
        Ok(Some(nodes))
    }

    pub(super) fn explain_nothing(&mut self, id: ExprId, at: At) -> Outcome {
        self.note(at, Finding::new([format!("{} selects nothing.", code(self.source.written(id)))], None));
        Ok(())
    }

    /// Says so, and returns true, if a condition fails since it has several values where one is wanted.
    pub(super) fn explain_several(&mut self, id: ExprId, at: At) -> Outcome<bool> {
        let (source, tree) = (self.source, &self.source.tree);
        let (parts, why) = match *tree.expr(id) {
            Expr::CompareValues(_, left, right) => {
                (vec![left, right], "`eq` and its like compare one item with one. `=` and `<` try each.")
            }
            _ if tree.kinds_of(id).has(Kinds::MANY) => {
                (vec![id], "Several values are neither true nor false. Compare them, or ask with exists().")
            }
            _ => return Ok(false),
        };
        for part in parts {
            if let (count @ 2.., _) = self.probe.items(tree, part, at.contexts[0], 0)? {
                let line = format!("{} has {}. {why}", code(source.written(part)), counted(count, "item"));
                self.note(at, Finding::new([line], None));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says what a typed value or a sequence comes to at the first context, unless it is a constant.
    pub(super) fn describe_items(&mut self, id: ExprId, at: At) -> Outcome<Option<String>> {
        let (source, tree) = (self.source, &self.source.tree);
        let name = code(source.written(id));
        let (count, items) = self.probe.items(tree, id, at.contexts[0], MOST_LISTED + 1)?;
        let shown = listed(items.iter().map(|item| self.shown(item)), MOST_LISTED);
        Ok(Some(match count {
            0 => format!("{name} has no value{}.", self.failed_cast(id, at.contexts[0])?.unwrap_or_default()),
            1 if code(&shown) == name
                || matches!(tree.expr(id), Expr::Call(Function::ToBoolean, list) if tree.type_of(tree.list(*list)[0]) == Type::Boolean) =>
            {
                return Ok(None);
            }
            1 => format!("{name} is {shown}."),
            _ => format!("{name} has {}: {shown}.", counted(count, "value")),
        }))
    }

    /// The first cast in a calculation that has something to read, and cannot.
    fn failed_cast(&mut self, id: ExprId, node: Node) -> Outcome<Option<String>> {
        let (source, tree, mut waiting) = (self.source, &self.source.tree, vec![id]);
        while let Some(part) = waiting.pop() {
            match *tree.expr(part) {
                Expr::Bind(..) => {}
                _ if !tree.type_of(part).is_items() || self.probe.items(tree, part, node, 0)?.0 > 0 => {}
                Expr::Call(function, list) if function.casts() => {
                    let (value, cast) = (tree.list(list)[0], function.name().unwrap_or("the cast"));
                    match self.probe.items(tree, value, node, 1)? {
                        (0, _) => waiting.push(value),
                        (1, items) => {
                            return Ok(Some(format!(", since {cast} cannot read {}", self.value_of(&items[0]))));
                        }
                        (count, _) => {
                            return Ok(Some(format!(
                                ", since {cast} takes one item, and {} has {count}",
                                code(source.written(value))
                            )));
                        }
                    }
                }
                expr => tree.for_each_operand(expr, |operand| waiting.insert(0, operand)),
            }
        }
        Ok(None)
    }

    fn shown(&self, item: &Shown) -> String {
        match *item {
            Shown::Node(node) if self.probe.name(node).is_some() => self.location(node),
            _ => self.value_of(item),
        }
    }

    fn value_of(&self, item: &Shown) -> String {
        match item {
            Shown::Node(node) => quoted(self.probe.value(*node)),
            Shown::Text(text) => quoted(text),
            Shown::Other(text) => cut(text),
        }
    }
}
