//! Copies a part of an expression, so that it can be evaluated alone and compared with the parts of others.
//!
//! `substring(/a/b, 1, 3)` is copied out of `substring( /a/b,1,3 ) = 'x'` with no trace of its spelling or of the
//! `'x'`. The copy can also leave things open: as `substring(given, 1, 3)` it serves for the string of any node.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Expr, ExprId, Expression, Function, Lengths, List, NodeTest, Start, Step, Steps, Text, Type};

/// What a copy leaves open.
#[derive(Clone, Copy)]
pub(crate) enum Open<'a> {
    Nothing,
    /// Each node-set outside a predicate becomes [`Function::Given`].
    Nodes,
    /// Each of these constants becomes [`Function::Unknown`].
    Constants(&'a [ExprId]),
}

/// Makes one copy after another in the same memory.
#[derive(Default)]
pub(crate) struct Copier {
    copy: Expression,
    /// The comparisons of a list share their subject, and so must their copies.
    subjects: HashMap<ExprId, ExprId>,
    /// One long URI may serve many names.
    uris: HashMap<Text, Text>,
}

impl Copier {
    /// A copy of `id`, as the argument of each of `functions` in turn. A call that
    /// [rereads](Function::rereads) its paths cannot be copied.
    pub(crate) fn copy(
        &mut self,
        from: &Expression,
        id: ExprId,
        open: Open,
        functions: impl IntoIterator<Item = Function>,
    ) -> Option<&Expression> {
        self.restart();
        let root = self.part(from, id, open)?;
        Some(self.finish(from, root, functions))
    }

    /// The path of `steps` from `start` or else the context node, without their predicates, likewise.
    pub(crate) fn copy_path(
        &mut self,
        from: &Expression,
        start: Option<ExprId>,
        steps: &[Step],
        functions: impl IntoIterator<Item = Function>,
    ) -> Option<&Expression> {
        self.restart();
        let start = match start {
            Some(nodes) => Start::Nodes(self.part(from, nodes, Open::Nothing)?),
            None => Start::Context,
        };
        let bare =
            steps.iter().map(|step| Step { test: self.test(from, step.test), predicates: List::default(), ..*step });
        let bare: SmallVec<[Step; 2]> = bare.collect();
        let root = Expr::Path(start, self.steps(&bare));
        let root = self.copy.push(root);
        Some(self.finish(from, root, functions))
    }

    /// The last copy.
    pub(crate) fn last(&self) -> &Expression {
        &self.copy
    }

    fn restart(&mut self) {
        self.copy.clear();
        // Clearing takes time for the whole table, which one large expression may have grown.
        if self.subjects.len() + self.uris.len() > 16 {
            (self.subjects, self.uris) = Default::default();
        }
        self.subjects.clear();
        self.uris.clear();
    }

    fn finish(
        &mut self,
        from: &Expression,
        mut root: ExprId,
        functions: impl IntoIterator<Item = Function>,
    ) -> &Expression {
        for function in functions {
            let arguments = self.list(&[root]);
            root = self.copy.push(Expr::Call(function, arguments));
        }
        let copy = &mut *self.copy;
        copy.evaluated = Lengths { exprs: copy.exprs.len(), lists: copy.lists.len(), steps: copy.steps.len() };
        copy.part_count = (copy.exprs.len() + copy.steps.len()) as u32;
        (copy.root, copy.depth) = (root, (from.depth + 2).min(copy.part_count));
        &self.copy
    }

    fn part(&mut self, from: &Expression, id: ExprId, open: Open) -> Option<ExprId> {
        let expr = match *from.expr(id) {
            _ if matches!(open, Open::Constants(all) if all.contains(&id)) => {
                Expr::Call(Function::Unknown, List::default())
            }
            _ if matches!(open, Open::Nodes) && from.type_of(id) == Type::Nodes => {
                Expr::Call(Function::Given, List::default())
            }
            Expr::Call(function, _) if function.rereads() => return None,
            Expr::Or(list) => Expr::Or(self.parts(from, list, open)?),
            Expr::And(list) => Expr::And(self.parts(from, list, open)?),
            Expr::Union(list) => Expr::Union(self.parts(from, list, open)?),
            Expr::Call(function, list) => Expr::Call(function, self.parts(from, list, open)?),
            Expr::Compare(comparison, left, right) => {
                Expr::Compare(comparison, self.side(from, left, open)?, self.side(from, right, open)?)
            }
            Expr::Arithmetic(operator, left, right) => {
                Expr::Arithmetic(operator, self.part(from, left, open)?, self.part(from, right, open)?)
            }
            Expr::Sequence(list) => Expr::Sequence(self.parts(from, list, open)?),
            Expr::CompareValues(comparison, left, right) => {
                Expr::CompareValues(comparison, self.part(from, left, open)?, self.part(from, right, open)?)
            }
            Expr::If(condition, then, otherwise) => Expr::If(
                self.part(from, condition, open)?,
                self.part(from, then, open)?,
                self.part(from, otherwise, open)?,
            ),
            Expr::Bind(binder, domain, body) => {
                Expr::Bind(binder, self.part(from, domain, Open::Nothing)?, self.part(from, body, Open::Nothing)?)
            }
            variable @ Expr::Variable(..) => variable,
            Expr::Negate(operand) => Expr::Negate(self.part(from, operand, open)?),
            Expr::Literal(text) => Expr::Literal(self.copy.push_text(from.str(text))),
            Expr::Property(name) => Expr::Property(self.copy.push_text(from.str(name))),
            Expr::Number(number) => Expr::Number(number),
            Expr::Filter(nodes, list) => {
                Expr::Filter(self.part(from, nodes, open)?, self.parts(from, list, Open::Nothing)?)
            }
            Expr::Path(start, steps) => {
                let start =
                    if let Start::Nodes(nodes) = start { Start::Nodes(self.part(from, nodes, open)?) } else { start };
                let mut copies = SmallVec::<[Step; 4]>::new();
                for step in from.steps(steps) {
                    let predicates = self.parts(from, step.predicates, Open::Nothing)?;
                    copies.push(Step { axis: step.axis, test: self.test(from, step.test), predicates });
                }
                Expr::Path(start, self.steps(&copies))
            }
        };
        let copy = self.copy.push(expr);
        match expr {
            Expr::Or(_) if from.choice(id).is_some() => self.copy.choices.push(copy),
            Expr::Call(..) => self.copy.patterns.extend(from.pattern(id).map(|pattern| (copy, pattern.clone()))),
            _ => {}
        }
        Some(copy)
    }

    fn side(&mut self, from: &Expression, id: ExprId, open: Open) -> Option<ExprId> {
        if let Some(&known) = self.subjects.get(&id) {
            return Some(known);
        }
        let copy = self.part(from, id, open)?;
        self.subjects.insert(id, copy);
        Some(copy)
    }

    fn parts(&mut self, from: &Expression, list: List, open: Open) -> Option<List> {
        let mut copies = SmallVec::<[ExprId; 4]>::new();
        for &id in from.list(list) {
            copies.push(self.part(from, id, open)?);
        }
        Some(self.list(&copies))
    }

    fn list(&mut self, ids: &[ExprId]) -> List {
        let start = self.copy.lists.len() as u32;
        self.copy.lists.extend_from_slice(ids);
        List { start, end: start + ids.len() as u32 }
    }

    fn steps(&mut self, steps: &[Step]) -> Steps {
        let start = self.copy.steps.len() as u32;
        self.copy.steps.extend_from_slice(steps);
        Steps { start, end: start + steps.len() as u32 }
    }

    fn test(&mut self, from: &Expression, test: NodeTest) -> NodeTest {
        let Self { copy, uris, .. } = self;
        match test {
            NodeTest::Name { uri, local } => NodeTest::Name {
                uri: uri.map(|uri| match from.str(uri) {
                    "" => Text::default(),
                    text => *uris.entry(uri).or_insert_with(|| copy.push_text(text)),
                }),
                local: local.map(|local| copy.push_text(from.str(local))),
            },
            NodeTest::Instruction(target) => NodeTest::Instruction(target.map(|text| copy.push_text(from.str(text)))),
            NodeTest::Node | NodeTest::Text | NodeTest::Comment => test,
        }
    }
}
