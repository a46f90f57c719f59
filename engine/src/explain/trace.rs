//! Runs an expression a part at a time, and counts what each keeps.

use super::ExplainedStep;
use super::source::{Edit, Source, Span};
use super::wording::{code, cut, listed, printable};
use crate::expression::eval::OverBudget;
use crate::expression::eval::probe::{Node, Probe};
use crate::expression::{Axis, Binder, Expr, ExprId, Function, Language, NodeTest, Start, Step, Type};
use crate::parse::{Format, ScanOptions, Scanner};
use crate::support::simd;

pub(super) type Outcome<T = ()> = Result<T, OverBudget>;

/// Parts past these are not traced.
const MOST_ROWS: usize = 60;
const DEEPEST: usize = 24;
const MOST_OPERANDS: usize = 8;

pub(super) const NO_OBJECT: &str = "Only a JSON object can match this, and the message is none.";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowKind {
    Step,
    Predicate,
    Condition,
}

pub(super) struct Row {
    pub(super) step: ExplainedStep,
    pub(super) kind: RowKind,
    /// It keeps nothing, and the miss comes from that.
    pub(super) is_loss: bool,
}

/// One reason why a part fails.
#[derive(Clone, Default)]
pub(super) struct Finding {
    pub(super) lines: Vec<String>,
    pub(super) edit: Option<Edit>,
    /// The namespace that the message uses, if that is the reason.
    pub(super) namespace: Option<String>,
    /// The whole expression would fare better if this part held.
    pub(super) is_decisive: bool,
    /// It is no failure, and is worth telling of a match.
    pub(super) is_news: bool,
}

impl Finding {
    pub(super) fn new(lines: impl IntoIterator<Item = String>, edit: Option<Edit>) -> Self {
        Self { lines: lines.into_iter().collect(), edit, ..Self::default() }
    }
}

/// Where in the expression the trace is.
#[derive(Clone, Copy)]
pub(super) struct At<'n> {
    pub(super) contexts: &'n [Node],
    depth: usize,
    /// Levels of recursion, which some parts take without a row.
    level: usize,
    pub(super) is_decisive: bool,
}

impl At<'_> {
    pub(super) fn among(self, contexts: &[Node]) -> At<'_> {
        At { contexts, depth: self.depth, level: self.level, is_decisive: self.is_decisive }
    }

    pub(super) fn below(self, is_decisive: bool) -> Self {
        Self { depth: self.depth + 1, is_decisive: self.is_decisive && is_decisive, ..self }
    }
}

/// A step that leads nowhere.
pub(super) struct Loss<'a> {
    pub(super) step: Step,
    pub(super) next: Option<Step>,
    /// The step as written, with the slashes before it.
    pub(super) piece: Span,
    pub(super) path_start: usize,
    pub(super) origins: &'a [Node],
}

pub(super) struct Trace<'t, 'r, 'd> {
    pub(super) source: &'t Source<'t>,
    pub(super) probe: &'t mut Probe<'r, 'd>,
    pub(super) rows: Vec<Row>,
    pub(super) findings: Vec<Finding>,
    /// The part that was being run when the work ran out.
    pub(super) stopped_at: Option<String>,
    pub(super) is_cut: bool,
}

impl<'t, 'r, 'd> Trace<'t, 'r, 'd> {
    pub(super) fn of(source: &'t Source<'t>, probe: &'t mut Probe<'r, 'd>, is_miss: bool) -> Self {
        let mut trace = Self { source, probe, rows: Vec::new(), findings: Vec::new(), stopped_at: None, is_cut: false };
        let (root, at) =
            (source.tree.root(), At { contexts: &[Node::DOCUMENT], depth: 0, level: 0, is_decisive: is_miss });
        let language = Language::of(&source.text);
        let traced = match language {
            Some(language) => trace.clauses(language, MOST_ROWS, is_miss),
            None => trace.condition(root, at).map(drop),
        };
        let traced = match traced {
            // Its paths can still show which step is the slow one.
            Err(_) if language.is_none() && trace.rows.is_empty() && source.tree.type_of(root) != Type::Nodes => {
                let whole = trace.stopped_at.clone();
                trace.paths_in(root, at).map(|_| trace.stopped_at = whole).and(Err(OverBudget))
            }
            traced => traced,
        };
        if traced.is_ok() {
            trace.stopped_at = None;
        }
        trace
    }

    pub(super) fn note(&mut self, at: At, finding: Finding) {
        self.findings.push(Finding { is_decisive: at.is_decisive, ..finding });
    }

    /// What the path `text` selects from `origins`.
    pub(super) fn select(&mut self, text: &str, origins: &[Node]) -> Outcome<Vec<Node>> {
        self.probe.pay(text.len())?;
        // Only the limits on expressions can refuse a part of one.
        let path = self.source.beside(text).filter(|path| path.tree.type_of(path.tree.root()) == Type::Nodes);
        let path = path.ok_or(OverBudget)?;
        self.probe.select(&path.tree, path.tree.root(), origins)
    }

    /// Whether the one replacement of `edit` is an expression, and holds for any of `contexts`.
    pub(super) fn holds(&mut self, edit: &Edit, contexts: &[Node]) -> Outcome<bool> {
        let text = &edit.replacements[0].1;
        self.probe.pay(text.len())?;
        let Some(test) = self.source.rebound(text, &edit.bindings) else { return Ok(false) };
        Ok(!self.probe.filter(&test.tree, test.tree.root(), contexts)?.is_empty())
    }

    pub(super) fn has_room(&mut self, at: At) -> bool {
        let has_room = self.rows.len() < MOST_ROWS && at.level < DEEPEST;
        self.is_cut |= !has_room;
        has_room
    }

    /// Adds the row of the part that `run` evaluates.
    pub(super) fn row(
        &mut self,
        kind: RowKind,
        span: Span,
        at: At,
        run: impl FnOnce(&mut Self) -> Outcome<Vec<Node>>,
    ) -> Outcome<Vec<Node>> {
        let text = self.source.text[span].replace(['\n', '\r', '\t'], " ");
        let text = printable(&cut(&text));
        self.stopped_at = Some(text.clone());
        let kept = run(self)?;
        let step = ExplainedStep { text, depth: at.depth, given: at.contexts.len(), kept: kept.len() };
        let is_loss = kept.is_empty() && at.is_decisive;
        // Only the innermost part is marked.
        let outer = self.rows.iter_mut().rev().find(|row| row.step.depth < at.depth);
        outer.into_iter().for_each(|row| row.is_loss &= !is_loss);
        self.rows.push(Row { step, kind, is_loss });
        Ok(kept)
    }

    /// Traces a condition. Returns whether it holds anywhere.
    pub(super) fn condition(&mut self, id: ExprId, at: At) -> Outcome<bool> {
        let tree = &self.source.tree;
        if tree.type_of(id) == Type::Nodes && at.depth == 0 {
            return Ok(self.nodes(id, at)?.is_some_and(|nodes| !nodes.is_empty()));
        }
        let run = |this: &mut Self| this.probe.filter(tree, id, at.contexts);
        let holds = !self.row(RowKind::Condition, self.source.span(id), at, run)?.is_empty();
        self.inside(id, holds, at.below(!holds))?;
        Ok(holds)
    }

    /// Traces the parts of a condition that has its row.
    fn inside(&mut self, id: ExprId, holds: bool, at: At) -> Outcome {
        if !self.has_room(at) {
            return Ok(());
        }
        let (source, tree, at) = (self.source, &self.source.tree, At { level: at.level + 1, ..at });
        match *tree.expr(id) {
            Expr::And(list) | Expr::Or(list) if !source.is_list(id) => self.operands(id, tree.list(list), holds, at),
            Expr::Call(Function::Boolean | Function::Exists, list) => self.inside(tree.list(list)[0], holds, at),
            Expr::Call(Function::Not | Function::Empty, list) => {
                let operand = tree.list(list)[0];
                let found = self.aside(operand, at)?;
                if holds { Ok(()) } else { self.explain_negation(id, operand, found, at) }
            }
            Expr::Call(Function::Approximately, list) => {
                let known = self.findings.len();
                self.aside(tree.list(list)[0], at)?;
                // It is there to forgive the other slips.
                let slips = self.findings.split_off(known).into_iter().filter(|finding| finding.namespace.is_some());
                slips.for_each(|finding| self.note(at, finding));
                self.explain_cost(tree.list(list), holds, at)
            }
            // Its paths lead through another tree than the message's.
            Expr::Call(Function::Flattened, list) => match self.probe.flattened()? {
                Some(event) => self.condition(tree.list(list)[0], at.among(&[event])).map(drop),
                None => {
                    self.note(at, Finding::new([NO_OBJECT.into()], None));
                    Ok(())
                }
            },
            Expr::If(condition, then, otherwise) => self.branches(condition, [then, otherwise], at),
            Expr::Bind(binder @ (Binder::Some | Binder::Every), domain, body) => {
                self.quantifier(binder == Binder::Every, [domain, body], holds, at)
            }
            Expr::Bind(Binder::Let, value, body) => self.with_let(value, body, at),
            Expr::Literal(_) if holds => {
                let text = code(source.written(id));
                let line =
                    format!("Text alone, as {text}, is always true. For any of several values, write a = ('x', 'y').");
                self.note(at, Finding { is_news: true, ..Finding::new([line], None) });
                Ok(())
            }
            _ if tree.type_of(id) == Type::Nodes => {
                // The row above says all there is to say of a lone name.
                let known = self.rows.len();
                self.nodes(id, at)?;
                if known > 0
                    && self.rows.len() == known + 1
                    && self.rows[known - 1].step.text.contains(&self.rows[known].step.text)
                {
                    self.rows[known - 1].is_loss |= self.rows.pop().is_some_and(|row| row.is_loss);
                }
                Ok(())
            }
            _ => {
                let known = self.findings.len();
                let paths = self.paths_in(id, at)?;
                if holds || self.explain_several(id, at)? { Ok(()) } else { self.explain_test(id, &paths, known, at) }
            }
        }
    }

    /// Traces an argument whose own failure is no cause of a miss. Returns its nodes, if it is a path.
    pub(super) fn aside(&mut self, id: ExprId, at: At) -> Outcome<Option<Vec<Node>>> {
        let at = At { is_decisive: false, ..at };
        if self.source.tree.type_of(id) == Type::Nodes {
            self.nodes(id, at)
        } else {
            self.condition(id, at).map(|_| None)
        }
    }

    fn operands(&mut self, id: ExprId, operands: &[ExprId], holds: bool, at: At) -> Outcome {
        let (source, is_and) = (self.source, matches!(self.source.tree.expr(id), Expr::And(_)));
        let mut shown = operands.to_vec();
        shown.sort_unstable();
        if shown.len() > MOST_OPERANDS {
            self.is_cut = true;
            // Of so many, those that decide the answer are worth a row.
            let mut deciding = Vec::new();
            for &operand in &shown {
                if deciding.len() < MOST_OPERANDS
                    && self.probe.filter(&source.tree, operand, at.contexts)?.is_empty() != holds
                {
                    deciding.push(operand);
                }
            }
            shown = if deciding.is_empty() { shown[..MOST_OPERANDS].to_vec() } else { deciding };
        }
        let mut each_holds = true;
        for &operand in &shown {
            each_holds &= self.has_room(at) && self.condition(operand, at)?;
        }
        if is_and && !holds && each_holds {
            let parts = listed(shown.iter().map(|&operand| code(source.written(operand))), 4);
            let line = format!("Each of {parts} is true for some node, but `and` needs them true for the same one.");
            self.note(at, Finding::new([line], None));
        }
        Ok(())
    }

    /// Traces the paths that a comparison, a calculation or a call reads, and returns each with its nodes.
    pub(super) fn paths_in(&mut self, id: ExprId, at: At) -> Outcome<Vec<(ExprId, Vec<Node>)>> {
        let (tree, mut waiting, mut paths) = (&self.source.tree, vec![id], Vec::<(ExprId, _)>::new());
        // The comparisons of a list share their subject.
        let mut seen = foldhash::HashSet::default();
        while let Some(part) = waiting.pop() {
            match *tree.expr(part) {
                _ if paths.len() == MOST_OPERANDS || !seen.insert(part) => {}
                _ if tree.type_of(part) == Type::Nodes => {
                    paths.extend(self.nodes(part, at)?.map(|nodes| (part, nodes)))
                }
                Expr::Compare(_, left, right)
                | Expr::CompareValues(_, left, right)
                | Expr::Arithmetic(_, left, right) => waiting.extend([right, left]),
                Expr::Bind(_, domain, _) => waiting.push(domain),
                Expr::Sequence(list) => waiting.extend(tree.list(list).iter().rev()),
                Expr::Call(Function::Flattened, _) => {}
                Expr::Negate(operand) => waiting.push(operand),
                Expr::And(list) | Expr::Or(list) | Expr::Call(_, list) => waiting.extend(tree.list(list).iter().rev()),
                _ => {}
            }
        }
        Ok(paths)
    }

    /// Traces a node-set, and returns it unless there is no room to.
    pub(super) fn nodes(&mut self, id: ExprId, at: At) -> Outcome<Option<Vec<Node>>> {
        if !self.has_room(at) {
            return Ok(None);
        }
        let (source, tree, at) = (self.source, &self.source.tree, At { level: at.level + 1, ..at });
        let whole = |this: &mut Self| this.probe.select(tree, id, at.contexts);
        match *tree.expr(id) {
            Expr::Path(Start::Context, _) if is_context(source, id) => Ok(Some(at.contexts.to_vec())),
            // Its steps could not be read again by themselves.
            _ if tree.reads_variable(id) => self.nodes_with_variables(id, at),
            Expr::Path(_, steps) if tree.steps(steps).last() == Some(&Step::any_node(Axis::DescendantOrSelf)) => {
                whole(self).map(Some)
            }
            Expr::Path(start, steps) if !tree.steps(steps).is_empty() => self.path(id, start, tree.steps(steps), at),
            Expr::Filter(nodes, predicates) => {
                let (mut kept, pieces) = (self.nodes(nodes, at)?, source.pieces(id));
                for (&predicate, piece) in tree.list(predicates).iter().zip(pieces.iter().skip(1)) {
                    let Some(given) = kept.as_ref().filter(|nodes| !nodes.is_empty()) else { break };
                    let (span, inner) = (pieces[0].start..piece.end, At { contexts: given, ..at });
                    let run = |this: &mut Self| this.select(&source.text[span], at.contexts);
                    kept = self.predicate(predicate, piece.clone(), (pieces[0].start, at.contexts), inner, run)?;
                }
                Ok(kept)
            }
            Expr::Union(list) => {
                let nodes = self.row(RowKind::Step, source.span(id), at, whole)?;
                for &operand in tree.list(list).iter().take(MOST_OPERANDS) {
                    self.nodes(operand, at.below(nodes.is_empty()))?;
                }
                Ok(Some(nodes))
            }
            expr => {
                let nodes = self.row(RowKind::Step, source.span(id), at, whole)?;
                match expr {
                    _ if !nodes.is_empty() => {}
                    Expr::Property(name) => self.explain_property(tree.str(name), source.span(id), at),
                    Expr::Call(function @ (Function::ParseJson | Function::ParseXml), list) => {
                        self.explain_parse(function, tree.list(list)[0], at)?;
                    }
                    Expr::Bind(Binder::Step, domain, body) => self.step_of(domain, body, at.below(true))?,
                    Expr::If(condition, then, otherwise) => {
                        self.branches(condition, [then, otherwise], at.below(true))?
                    }
                    Expr::Bind(Binder::Let, value, body) => self.with_let(value, body, at.below(true))?,
                    Expr::Call(Function::Id, _) => {
                        let line = "id() finds only an xml:id, or an attribute that the message's DTD declares an ID.";
                        self.note(at, Finding::new([line.into()], None));
                    }
                    _ => self.explain_nothing(id, at)?,
                }
                Ok(Some(nodes))
            }
        }
    }

    /// Says why a string holds no message.
    fn explain_parse(&mut self, function: Function, text: ExprId, at: At) -> Outcome {
        let (source, tree) = (self.source, &self.source.tree);
        if tree.type_of(text) == Type::Nodes && self.nodes(text, at.below(true))?.is_none_or(|nodes| nodes.is_empty()) {
            return Ok(());
        }
        let (format, name) =
            if function == Function::ParseJson { (Format::Json, "JSON") } else { (Format::Xml, "XML") };
        let scanning = ScanOptions { format, ..source.options.for_scanner() };
        let fault = |text: &str| {
            Scanner::new(simd::level_or_best(), scanning).scan_str(text).err().map(|error| error.to_string())
        };
        let mut faults = self.probe.strings(tree, text, &at.contexts[..1], |text| fault(text).unwrap_or_default())?;
        let line = format!("{} is not {name}: {}.", code(source.written(text)), faults.remove(0));
        self.note(at, Finding::new([line], None));
        Ok(())
    }

    fn path(&mut self, id: ExprId, start: Start, mut steps: &[Step], at: At) -> Outcome<Option<Vec<Node>>> {
        let (source, path_start) = (self.source, self.source.span(id).start);
        let mut pieces = source.pieces(id).into_iter().peekable();
        let mut kept = match start {
            Start::Document => Some(self.probe.tops_of(at.contexts)),
            Start::Context => Some(at.contexts.to_vec()),
            Start::Nodes(nodes) => {
                let end = source.span(nodes).end;
                let is_of_start =
                    |piece: &Span| piece.start < end || !source.text[piece.clone()].starts_with(['/', '?']);
                while pieces.next_if(is_of_start).is_some() {}
                self.nodes(nodes, at)?
            }
        };
        while let Some(piece) = pieces.next()
            && let [step, later @ ..] = &steps[usize::from(source.text[piece.clone()].starts_with("//"))..]
            && let Some(origins) = kept.take_if(|nodes| !nodes.is_empty())
            && self.has_room(at)
        {
            steps = later;
            let dot = if source.text[piece.clone()].starts_with('/') { "." } else { "" };
            let up_to =
                |this: &mut Self, end| this.select(&format!("{dot}{}", &source.text[piece.start..end]), &origins);
            let from = At { contexts: &origins, ..at };
            let found = self.row(RowKind::Step, piece.clone(), from, |this| up_to(this, piece.end))?;
            if found.is_empty() {
                let next = later.first().copied();
                self.explain_loss(
                    &Loss { step: *step, next, piece: piece.clone(), path_start, origins: &origins },
                    at,
                )?;
            }
            kept = Some(found);
            for (&predicate, own) in source.tree.list(step.predicates).iter().zip(&mut pieces) {
                let Some(given) = kept.as_ref().filter(|nodes| !nodes.is_empty()) else { break };
                let (end, inner) = (own.end, At { contexts: given, ..at });
                kept = self.predicate(predicate, own, (path_start, at.contexts), inner, |this| up_to(this, end))?;
            }
            if kept.as_ref().is_none_or(Vec::is_empty) {
                break;
            }
        }
        Ok(kept)
    }

    /// `path` is where the predicate's path starts: in the text, and in the message.
    fn predicate(
        &mut self,
        id: ExprId,
        piece: Span,
        path: (usize, &[Node]),
        at: At,
        run: impl FnOnce(&mut Self) -> Outcome<Vec<Node>>,
    ) -> Outcome<Option<Vec<Node>>> {
        if !self.has_room(at) {
            return Ok(None);
        }
        let kept = self.row(RowKind::Predicate, piece.clone(), at, run)?;
        if !self.source.tree.is_positional(id) {
            self.inside(id, !kept.is_empty(), at.below(kept.is_empty()))?;
        } else if kept.is_empty() {
            self.explain_position(id, piece, path, at)?;
        }
        Ok(Some(kept))
    }
}

/// Whether it is `.`, which need not be written.
pub(super) fn is_context(source: &Source, id: ExprId) -> bool {
    let Expr::Path(Start::Context, steps) = *source.tree.expr(id) else { return false };
    matches!(source.tree.steps(steps), [Step { axis: Axis::Itself, test: NodeTest::Node, predicates }]
        if source.tree.list(*predicates).is_empty())
}
