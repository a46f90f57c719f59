//! Rewrites forms of XPath 2.0 into those that an index knows, where they mean the same.
//!
//! | Written | Becomes |
//! |---|---|
//! | `some $l in line satisfies $l/qty > 2` | `boolean(line[qty > 2])` |
//! | `every $l in line satisfies $l/sku = 'x'` | `not(line[not(sku = 'x')])` |
//! | `every $l in line satisfies $l/qty > 2` | `not(min(line ! Highest(qty)) <= 2)` |
//! | `for $l in line return $l/qty * 2` | `line ! (qty * 2)` |
//! | `some $t in tokenize(tags) satisfies $t = 'x'` | `tokenize(tags) = 'x'` |
//! | `let $n := count(line) return $n > 2` | `count(line) > 2` |
//! | `//(a \| b)` | `//a \| //b` |
//! | `sent > xs:date('2026-03-01')` | `sent ! xs:date(.) > xs:date('2026-03-01')` |
//!
//! This happens in a second reading of the text. The first decides what is refused, and is the one that `explain` and
//! the tests' reference use.

use super::parser::{Parsed, Reader};
use super::{Axis, Binder, Comparison, Expr, ExprId, Function, Kinds, List, Reads, Role, Start, Step, Steps, Type};
use crate::expression::binding::Surroundings;

/// A union after a step is written out if that takes no more steps.
const MOST_STEPS: usize = 32;

/// `values <comparison> literal`
struct Limit {
    values: ExprId,
    comparison: Comparison,
    literal: ExprId,
    /// It is written with `lt` or its like.
    takes_one: bool,
}

impl Reader<'_> {
    /// Notes that there is something to simplify, and says whether this is the reading for it.
    fn simplifies(&mut self) -> bool {
        self.parser.can_simplify = true;
        self.parser.simplifies
    }

    /// A binding in simpler terms, if it has any. `first` is the number of the first expression of its body.
    pub(super) fn simplified(
        &mut self,
        binder: Binder,
        domain: ExprId,
        (body, first): (ExprId, usize),
        start: usize,
    ) -> Parsed<Option<ExprId>> {
        let is_union = matches!(self.tree().expr(body), Expr::Union(_));
        if binder.moves_focus() && !is_union || !self.simplifies() {
            return Ok(None);
        }
        let tree = self.tree();
        let is_variable = |id| matches!(tree.expr(id), Expr::Variable(0, _));
        let is_closed = |id| tree.variables_in_reach(id) == 0;
        match (binder, *tree.expr(body)) {
            (Binder::Let, _) => Ok((is_closed(body) && self.is_movable(body)).then_some(body)),
            (Binder::Step, Expr::Union(sides)) => self.distributed(domain, sides, start),
            _ if binder.moves_focus() => Ok(None),
            (Binder::Some, Expr::Compare(comparison, left, right)) if tree.type_of(domain).is_items() => {
                match [left, right].map(|side| (is_variable(side) && tree.type_of(side).is_items(), is_closed(side))) {
                    [(true, _), (_, true)] => self.add(Expr::Compare(comparison, domain, right), start).map(Some),
                    [(_, true), (true, _)] => self.add(Expr::Compare(comparison, left, domain), start).map(Some),
                    _ => Ok(None),
                }
            }
            _ if tree.type_of(domain) == Type::Nodes && self.can_refocus(body, first) => {
                self.refocus(body, 0)?;
                if let Some(limit) = self.as_limit(body).filter(|_| binder == Binder::Every) {
                    return self.all_within(domain, limit, start).map(Some);
                }
                Ok(Some(match binder {
                    Binder::For => self.add(Expr::Bind(Binder::Map, domain, body), start)?,
                    _ => {
                        let test = if binder == Binder::Some { Function::Boolean } else { Function::Not };
                        let predicate = self.wrap(test, body)?;
                        let nodes = self.with_predicate(domain, predicate)?;
                        self.add_call_of(test, &[nodes], start)?
                    }
                }))
            }
            _ => Ok(None),
        }
    }

    /// If a condition orders numbers against a literal.
    fn as_limit(&self, condition: ExprId) -> Option<Limit> {
        let tree = self.tree();
        let (comparison, left, right, takes_one) = match *tree.expr(condition) {
            Expr::Compare(comparison, left, right) => (comparison, left, right, false),
            Expr::CompareValues(comparison, left, right) => (comparison, left, right, true),
            _ => return None,
        };
        [(left, comparison, right), (right, comparison.mirrored(), left)].into_iter().find_map(
            |(values, comparison, other)| {
                // Beside a double, a decimal is compared as its nearest double, and not by its key.
                let (literal, kinds) = match *tree.expr(other) {
                    Expr::Call(Function::Exact, list) => (tree.list(list)[0], Kinds::NUMERIC),
                    _ => (other, Kinds::DOUBLE),
                };
                let fits = matches!(*tree.expr(literal), Expr::Number(number) if number.is_finite())
                    && tree.kinds_of(values).is_within(kinds.with(Kinds::TEXTUAL))
                    && !comparison.is_equality();
                fits.then_some(Limit { values, comparison, literal, takes_one })
            },
        )
    }

    /// Every node passes a limit if the one that comes nearest to failing does. An index can sort the limits on that.
    fn all_within(&mut self, nodes: ExprId, limit: Limit, start: usize) -> Parsed<ExprId> {
        let (best, worst, fails) = match limit.comparison {
            Comparison::Greater => (Function::Highest, Function::Min, Comparison::LessOrEqual),
            Comparison::GreaterOrEqual => (Function::Highest, Function::Min, Comparison::Less),
            Comparison::Less => (Function::Lowest, Function::Max, Comparison::GreaterOrEqual),
            _ => (Function::Lowest, Function::Max, Comparison::Greater),
        };
        let best = self.add_flagged_call(best, limit.values, limit.takes_one)?;
        let each = self.add(Expr::Bind(Binder::Map, nodes, best), start)?;
        let worst = self.wrap(worst, each)?;
        let worst = self.wrap(Function::Number, worst)?;
        let failure = self.add(Expr::Compare(fails, worst, limit.literal), start)?;
        self.wrap(Function::Not, failure)
    }

    /// A list in parentheses is compared by the rules of XPath 1.0, and one in a variable item by item. They agree on
    /// strings.
    fn is_movable(&self, id: ExprId) -> bool {
        let tree = self.tree();
        let is_text = |&member: &ExprId| matches!(tree.expr(member), Expr::Literal(_));
        !matches!(*tree.expr(id), Expr::Sequence(members) if members.is_empty() || !tree.list(members).iter().all(is_text))
    }

    /// Whether a body means the same with its variable's node as the context.
    fn can_refocus(&self, body: ExprId, first: usize) -> bool {
        use Function::*;
        let tree = self.tree();
        let reads_context = tree.reads(body).any_of(Reads::NODE | Reads::PARENT | Reads::POSITION | Reads::SIZE);
        // At a node of the message inside a string, these would read that message.
        let reads_top = |expr: &Expr| {
            matches!(expr, Expr::Path(Start::Document, _) | Expr::Call(Id | Flattened | Approximately, _))
        };
        let changes_top = self.has_inner_documents && tree.exprs[first..].iter().any(reads_top);
        !reads_context && !changes_top && tree.variables_in_reach(body) <= 1 && self.keeps_focus(body, 0)
    }

    /// Whether no use of the variable that has `between` others inside it stands in a predicate.
    fn keeps_focus(&self, id: ExprId, between: usize) -> bool {
        let (tree, mut keeps) = (self.tree(), true);
        self.for_each_use(id, between, |part, role, between| {
            keeps = keeps && role == Role::Operand && self.keeps_focus(part, between);
        });
        keeps && !matches!(*tree.expr(id), Expr::Call(function, _) if function.rereads())
    }

    /// Visits the parts that read that variable, each with the number of others inside it there.
    fn for_each_use(&self, id: ExprId, between: usize, mut visit: impl FnMut(ExprId, Role, usize)) {
        let (tree, expr) = (self.tree(), *self.tree().expr(id));
        // The comparisons of a choice share their subject.
        if let Some(choice) = tree.choice(id) {
            return if tree.variables_in_reach(choice.subject) > between {
                visit(choice.subject, Role::Operand, between)
            };
        }
        tree.for_each_part(expr, |part, role| {
            let binds =
                matches!(expr, Expr::Bind(binder, domain, body) if part == body && tree.binds_variable(binder, domain));
            if tree.variables_in_reach(part) > between + usize::from(binds) {
                visit(part, role, between + usize::from(binds));
            }
        });
    }

    /// Writes `.` for that variable.
    fn refocus(&mut self, id: ExprId, between: usize) -> Parsed<()> {
        let is_it =
            |this: &Self, id| matches!(*this.tree().expr(id), Expr::Variable(own, _) if usize::from(own) == between);
        let expr = match *self.tree().expr(id) {
            _ if is_it(self, id) => Expr::Path(Start::Context, self.steps_of(&[Step::any_node(Axis::Itself)])),
            Expr::Path(Start::Nodes(nodes), steps) if is_it(self, nodes) => Expr::Path(Start::Context, steps),
            // A choice may share one subject, or have one for each comparison.
            expr @ Expr::Or(operands) => {
                self.tree()
                    .list(operands)
                    .to_vec()
                    .into_iter()
                    .try_for_each(|operand| self.refocus(operand, between))?;
                expr
            }
            expr => {
                let mut uses = Vec::new();
                self.for_each_use(id, between, |part, _, between| uses.push((part, between)));
                uses.into_iter().try_for_each(|(part, between)| self.refocus(part, between))?;
                expr
            }
        };
        self.replace(id, expr).map(drop)
    }

    fn steps_of(&mut self, steps: &[Step]) -> Steps {
        let all = &mut self.parser.tree.steps;
        all.extend_from_slice(steps);
        Steps { start: (all.len() - steps.len()) as u32, end: all.len() as u32 }
    }

    /// On a path's last step, a predicate lets the search end at the first node that passes.
    fn with_predicate(&mut self, nodes: ExprId, predicate: ExprId) -> Parsed<ExprId> {
        let first = self.parser.open_lists.len();
        match *self.tree().expr(nodes) {
            path @ Expr::Path(_, steps) if steps.end > steps.start => {
                let (parser, last) = (&mut *self.parser, steps.end as usize - 1);
                parser
                    .open_lists
                    .extend(parser.tree.list(parser.tree.steps[last].predicates).iter().chain([&predicate]));
                self.parser.tree.steps[last].predicates = self.close_list(first);
                self.replace(nodes, path)
            }
            _ => {
                self.parser.open_lists.push(predicate);
                let predicates = self.close_list(first);
                self.add(Expr::Filter(nodes, predicates), self.start_of(nodes))
            }
        }
    }

    /// `path/(a | b)` as `path/a | path/b`, if the path has no predicate that would have to be copied.
    fn distributed(&mut self, path: ExprId, sides: List, start: usize) -> Parsed<Option<ExprId>> {
        let tree = self.tree();
        let Expr::Path(from @ (Start::Document | Start::Context), steps) = *tree.expr(path) else { return Ok(None) };
        let (steps, sides) = (tree.steps(steps), tree.list(sides));
        if steps.len() * sides.len() > MOST_STEPS || steps.iter().any(|step| !step.predicates.is_empty()) {
            return Ok(None);
        }
        let joined = |&side: &ExprId| match *tree.expr(side) {
            Expr::Path(Start::Context, own) => Some((side, [steps, tree.steps(own)].concat())),
            _ => None,
        };
        let Some(paths) = sides.iter().map(joined).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let first = self.parser.open_lists.len();
        for (side, steps) in paths {
            let steps = self.steps_of(&steps);
            let side = self.replace(side, Expr::Path(from, steps))?;
            self.parser.open_lists.push(side);
        }
        let sides = self.close_list(first);
        self.add(Expr::Union(sides), start).map(Some)
    }

    /// Reads the value of a `let` again in the place of its variable, unless it would mean or cost something else here.
    pub(super) fn inlined(&mut self, place: usize) -> Option<Parsed<ExprId>> {
        let (value, there) = self.parser.variables[place]
            .value
            .filter(|&(value, _)| self.parser.simplifies && self.is_movable(value))?;
        let is_same_everywhere = self.tree().reads(value) == Reads::NOTHING && !self.has_inner_documents;
        if there != self.surroundings && !is_same_everywhere || !self.may_reread(self.parser.bindings.len()) {
            return None;
        }
        let start = self.parser.bindings.iter().rfind(|known| known.domain == value)?.start;
        self.may_reread(self.end_of(value).saturating_sub(start)).then_some(())?;
        // The variables that were bound since must not take the place of a property or an outer variable.
        let names: Vec<_> = self.parser.variables[place..].iter_mut().map(|variable| variable.name.take()).collect();
        let (cursor, here, last_listed) = (self.cursor, self.surroundings, self.last_listed.take());
        (self.cursor.offset, self.surroundings) = (start, Surroundings { focus: there.focus, ..here });
        let copy = self.nested(0).and_then(|copy| self.item(copy));
        (self.cursor, self.surroundings) = (cursor, here);
        self.last_listed = self.last_listed.map(|_| cursor.offset).or(last_listed);
        self.parser.variables[place..].iter_mut().zip(names).for_each(|(variable, name)| variable.name = name);
        self.has_reread = true;
        Some(copy)
    }

    /// The nodes of a path that is compared with `other`, as dates if that is one.
    pub(super) fn dates_of(&mut self, nodes: ExprId, other: ExprId) -> Parsed<ExprId> {
        let Expr::Call(function @ (Function::ReadDate | Function::ReadDateTime), _) = *self.tree().expr(other) else {
            return Ok(nodes);
        };
        if !self.simplifies() {
            return Ok(nodes);
        }
        let start = self.start_of(nodes);
        let node = self.context_node(start)?;
        let date = self.wrap(function, node)?;
        self.add(Expr::Bind(Binder::Map, nodes, date), start)
    }
}
