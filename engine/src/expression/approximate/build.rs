//! Turns the arguments of `approximately()` into terms, and refuses what is no twig.

use super::{Approximation, Label, Term, TermKind, name_bit};
use crate::costs::{Cost, Name};
use crate::expression::parser::{Parsed, Reader};
use crate::expression::{
    Axis, Comparison, Constant, Expr, ExprId, Function, List, NodeTest, Reads, Role, Start, Step, Text, Type,
    with_stack_for,
};

const MOST_TERMS: usize = 1000;
/// Twigs may write out this many comparisons, or one for each byte of the expression.
const FEW_PAIRS: usize = 1024;

/// Comparisons with constants, of which a path's last node must pass one. The node stands on the left.
type Ending<'e> = &'e [(Comparison, ExprId)];

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Main,
    Branch,
}

pub(super) struct Builder<'b, 'p> {
    pub(super) reader: &'b mut Reader<'p>,
    /// Where the call starts.
    start: usize,
    /// The terms that are being filled, innermost last.
    open: Vec<usize>,
    depth: usize,
    /// Of the main paths so far.
    is_absolute: Option<bool>,
}

impl Reader<'_> {
    /// Takes the arguments of a call that starts at `start`.
    pub(in crate::expression) fn approximate(&mut self, twig: ExprId, limit: ExprId, start: usize) -> Parsed<()> {
        let Some(limit) = (if let Expr::Number(number) = *self.tree().expr(limit) { Cost::of(number) } else { None })
        else {
            let cause = "the cost must be a number, zero or more, as in approximately(/a/b, 2)";
            return Err(self.refuse(limit, cause));
        };
        let mut approximation = Approximation {
            twig,
            limit,
            is_absolute: false,
            terms: Vec::new(),
            labels: Vec::new(),
            name_bits: [0; 2],
            has_text_step: false,
            costs: self.parser.costs.clone(),
            ignores_namespaces: self.namespaces.is_none(),
            implied: twig,
            depth: 0,
        };
        // What is added here is not the subscriber's nesting. Its tests are no deeper than the twig.
        let max_depth = std::mem::replace(&mut self.max_depth, usize::MAX);
        let mut builder = Builder { reader: self, start, open: Vec::new(), depth: 0, is_absolute: None };
        builder.group(&mut approximation, TermKind::All, |this, out| this.condition(out, twig, Part::Main))?;
        approximation.is_absolute = builder.is_absolute == Some(true);
        approximation.depth = builder.depth as u32;
        self.max_depth = max_depth;
        self.parser.tree.approximations.push(approximation);
        Ok(())
    }

    /// Writes what each twig implies. That comes after the whole expression, so that a copy can leave it out.
    pub(in crate::expression) fn add_implied(&mut self) -> Parsed<()> {
        self.max_depth = usize::MAX;
        let mut twigs = std::mem::take(&mut self.parser.tree.approximations);
        for twig in &mut twigs {
            let start = self.start_of(twig.twig);
            let mut builder = Builder { reader: self, start, open: Vec::new(), depth: 0, is_absolute: None };
            twig.implied = with_stack_for(twig.depth as usize, || builder.imply(twig))?;
        }
        self.parser.tree.approximations = twigs;
        Ok(())
    }
}

impl Builder<'_, '_> {
    fn open(&mut self, out: &mut Approximation, kind: TermKind) -> Parsed<()> {
        if out.terms.len() == MOST_TERMS {
            let cause = format!("the twig has more than {MOST_TERMS} steps, tests and operators; split it");
            return Err(self.reader.cursor.error(self.start, cause));
        }
        self.open.push(out.terms.len());
        self.depth = self.depth.max(self.open.len());
        out.terms.push(Term { kind, end: 0, drop: Cost::FREE });
        Ok(())
    }

    /// Closes terms until so many are open.
    fn close_to(&mut self, out: &mut Approximation, count: usize) {
        for term in self.open.drain(count..).rev() {
            out.terms[term].end = out.terms.len() as u32;
            let drops = out.below(term).map(|part| out.terms[part].drop);
            out.terms[term].drop = match out.terms[term].kind {
                TermKind::Any => drops.fold(Cost::NEVER, Cost::min),
                TermKind::Step { delete, .. } => drops.fold(delete, Cost::max),
                TermKind::All | TermKind::Test(..) => drops.fold(Cost::FREE, Cost::max),
            };
        }
    }

    fn group(
        &mut self,
        out: &mut Approximation,
        kind: TermKind,
        fill: impl FnOnce(&mut Self, &mut Approximation) -> Parsed<()>,
    ) -> Parsed<()> {
        let count = self.open.len();
        self.open(out, kind)?;
        fill(self, out)?;
        self.close_to(out, count);
        Ok(())
    }

    fn any_of(
        &mut self,
        out: &mut Approximation,
        sides: List,
        fill: impl Fn(&mut Self, &mut Approximation, ExprId) -> Parsed<()>,
    ) -> Parsed<()> {
        let sides = self.reader.tree().list(sides).to_vec();
        self.group(out, TermKind::Any, |this, out| {
            sides.into_iter().try_for_each(|side| this.group(out, TermKind::All, |this, out| fill(this, out, side)))
        })
    }

    fn all_of(&mut self, out: &mut Approximation, conditions: List, part: Part) -> Parsed<()> {
        self.reader.tree().list(conditions).to_vec().into_iter().try_for_each(|id| self.condition(out, id, part))
    }

    fn condition(&mut self, out: &mut Approximation, id: ExprId, part: Part) -> Parsed<()> {
        let tree = self.reader.tree();
        let is_edited = |id| self.is_path(id) && (part == Part::Main || tree.reads(id) != Reads::NOTHING);
        if let Some((subject, ending)) = self.comparisons(id).filter(|&(subject, _)| is_edited(subject)) {
            return self.path(out, subject, &ending, part);
        }
        match *tree.expr(id) {
            _ if is_edited(id) => self.path(out, id, &[], part),
            Expr::And(operands) => self.all_of(out, operands, part),
            Expr::Or(operands) if tree.choice(id).is_none() => {
                self.any_of(out, operands, |this, out, side| this.condition(out, side, part))
            }
            Expr::Call(Function::Boolean, arguments) => self.all_of(out, arguments, part),
            Expr::Call(Function::Exists, arguments) if self.is_path(tree.list(arguments)[0]) => {
                self.all_of(out, arguments, part)
            }
            _ if part == Part::Main => Err(self.reader.refuse(
                id,
                "approximately() takes paths, each perhaps compared with a constant; \
                 put this test in a predicate, as in `/a/b[contains(., 'x')]`, or outside the call",
            )),
            Expr::Call(Function::Not | Function::Empty, _) => self.test(out, id, Cost::FREE),
            _ => match self.other_node_read_by(id) {
                None => self.test(out, id, Cost::FREE),
                Some(path) => Err(self.reader.refuse(
                    path,
                    "approximately() cannot edit a path that is used in this way; \
                     compare it with a constant, or move the test onto its last step, as in `a/b[contains(., 'x')]`",
                )),
            },
        }
    }

    fn test(&mut self, out: &mut Approximation, test: ExprId, cost: Cost) -> Parsed<()> {
        self.group(out, TermKind::Test(test, cost), |_, _| Ok(()))
    }

    fn is_path(&self, id: ExprId) -> bool {
        matches!(self.reader.tree().expr(id), Expr::Path(..) | Expr::Union(_) | Expr::Filter(..))
    }

    /// What is compared with one constant, or with any of a list.
    fn comparisons(&self, id: ExprId) -> Option<(ExprId, Vec<(Comparison, ExprId)>)> {
        let tree = self.reader.tree();
        let is_constant =
            |id| tree.reads(id) == Reads::NOTHING && tree.type_of(id) != Type::Boolean && !self.is_path(id);
        let sides = |id| match *tree.expr(id) {
            Expr::Compare(comparison, left, right) if is_constant(right) => Some((left, (comparison, right))),
            Expr::Compare(comparison, left, right) if is_constant(left) => Some((right, (comparison.mirrored(), left))),
            _ => None,
        };
        let Expr::Or(operands) = *tree.expr(id) else { return sides(id).map(|(subject, one)| (subject, vec![one])) };
        let (subject, _) = sides(*tree.list(operands).first()?)?;
        let is_choice = tree.choice(id).is_some();
        let alike = |&operand| sides(operand).filter(|sides| is_choice || sides.0 == subject).map(|sides| sides.1);
        Some((subject, tree.list(operands).iter().map(alike).collect::<Option<_>>()?))
    }

    /// A path among the operands of a test that leads from the context node to another.
    fn other_node_read_by(&self, id: ExprId) -> Option<ExprId> {
        let tree = self.reader.tree();
        if let Expr::Path(Start::Context, steps) = *tree.expr(id) {
            let stays = |step: &Step| step.axis == Axis::Itself && tree.list(step.predicates).is_empty();
            return (!tree.steps(steps).iter().all(stays)).then_some(id);
        }
        if let Some(choice) = tree.choice(id) {
            return self.other_node_read_by(choice.subject);
        }
        let mut found = None;
        tree.for_each_part(*tree.expr(id), |operand, role| {
            if role == Role::Operand && found.is_none() {
                found = self.other_node_read_by(operand);
            }
        });
        found
    }

    fn path(&mut self, out: &mut Approximation, id: ExprId, ending: Ending, part: Part) -> Parsed<()> {
        let (is_absolute, steps) = match *self.reader.tree().expr(id) {
            Expr::Union(sides) => return self.any_of(out, sides, |this, out, side| this.path(out, side, ending, part)),
            Expr::Path(Start::Context, steps) => (false, steps),
            Expr::Path(Start::Document, steps) if part == Part::Main => (true, steps),
            _ => {
                let cause = "approximately() takes plain paths; write `a/c | b/c` for `(a | b)/c`, \
                             and `parse-json(a)[approximately(b, 1)]` to look into a string";
                return Err(self.reader.refuse(id, cause));
            }
        };
        if part == Part::Main && self.is_absolute.replace(is_absolute) == Some(!is_absolute) {
            return Err(self.reader.refuse(id, "the paths of one twig must start alike; start each with `/`, or none"));
        }
        let steps = self.reader.tree().steps(steps).to_vec();
        let last = steps.iter().rposition(|step| step.axis != Axis::Itself).filter(|_| part == Part::Main);
        let (count, mut is_deep) = (self.open.len(), false);
        for (number, step) in steps.iter().enumerate() {
            let (tree, is_kept) = (self.reader.tree(), Some(number) == last);
            let predicates = tree.list(step.predicates);
            if let Some(&position) = predicates.iter().find(|&&predicate| tree.is_positional(predicate)) {
                return Err(self
                    .reader
                    .refuse(position, "edits change positions, so approximately() takes none; remove it"));
            }
            match (step.axis, step.test) {
                (Axis::Itself, NodeTest::Node) if !is_deep => {}
                (Axis::DescendantOrSelf, NodeTest::Node) if predicates.is_empty() && number + 1 < steps.len() => {
                    is_deep = true;
                }
                (Axis::Child | Axis::Descendant, NodeTest::Name { .. } | NodeTest::Text)
                | (Axis::Attribute, NodeTest::Name { .. }) => {
                    let is_deep = std::mem::take(&mut is_deep) || step.axis == Axis::Descendant;
                    let (delete, labels) = self.price(out, step);
                    self.open(
                        out,
                        TermKind::Step { is_deep, delete: if is_kept { Cost::NEVER } else { delete }, labels },
                    )?;
                }
                _ => {
                    let cause = "a twig in approximately() leads only downward; \
                                 write its steps as `a`, `*`, `@a` or `text()`, joined by `/` or `//`";
                    return Err(self.reader.refuse(id, cause));
                }
            }
            self.all_of(out, step.predicates, Part::Branch)?;
        }
        self.end_with(out, ending)?;
        self.close_to(out, count);
        Ok(())
    }

    /// What dropping a step costs, and its labels.
    fn price(&mut self, out: &mut Approximation, step: &Step) -> (Cost, std::ops::Range<u32>) {
        let (costs, first) = (out.costs.clone(), out.labels.len() as u32);
        let NodeTest::Name { uri, local } = step.test else {
            out.has_text_step = true;
            return (costs.delete(Name::ANY_ELEMENT), first..first);
        };
        let (tree, is_attribute) = (self.reader.tree(), step.axis == Axis::Attribute);
        let name = Name { is_attribute, uri: uri.map(|uri| tree.str(uri)), local: local.map(|local| tree.str(local)) };
        let (delete, renames) = (costs.delete(name), costs.renames(name, out.limit));
        self.label(out, Name { is_attribute, uri, local }, Cost::FREE);
        for (synonym, cost) in renames {
            let other = &synonym.name;
            let uri = match (synonym.keeps_namespace, other.is_attribute == is_attribute) {
                (true, true) => uri,
                _ if out.ignores_namespaces => None,
                _ => other.uri.as_deref().map(|uri| self.text(uri)),
            };
            let local = other.local.as_deref().map(|local| self.text(local));
            self.label(out, Name { is_attribute: other.is_attribute, uri, local }, cost);
        }
        (delete, first..out.labels.len() as u32)
    }

    fn label(&self, out: &mut Approximation, name: Name<Text>, cost: Cost) {
        let bits = name.local.map_or(u64::MAX, |local| name_bit(self.reader.tree().str(local)));
        out.name_bits[usize::from(name.is_attribute)] |= bits;
        out.labels.push(Label { name, bits, cost });
    }

    /// Adds one test for each cost at which a value can pass.
    fn end_with(&mut self, out: &mut Approximation, ending: Ending) -> Parsed<()> {
        if ending.is_empty() {
            return Ok(());
        }
        self.reader.twig_pairs += ending.len();
        if self.reader.twig_pairs > FEW_PAIRS.max(self.reader.cursor.text.len()) {
            let cause = "the twig compares too many paths with too long a list; shorten one";
            return Err(self.reader.cursor.error(self.start, cause));
        }
        let (costs, node) = (out.costs.clone(), self.reader.context_node(self.start)?);
        let mut ways = Vec::new();
        for &(comparison, constant) in ending {
            ways.push((Cost::FREE, self.add(Expr::Compare(comparison, node, constant))?));
            if let (Comparison::Equal, &Expr::Literal(value)) = (comparison, self.reader.tree().expr(constant)) {
                for (synonym, cost) in costs.synonyms(self.reader.tree().str(value), out.limit) {
                    let literal = Expr::Literal(self.text(synonym));
                    let literal = self.add(literal)?;
                    ways.push((cost, self.add(Expr::Compare(comparison, node, literal))?));
                }
            }
        }
        ways.sort_by_key(|&(cost, _)| cost);
        let fill = |this: &mut Self, out: &mut Approximation| {
            ways.chunk_by(|one, other| one.0 == other.0).try_for_each(|alike| {
                let test = this.one_of(alike.iter().map(|way| way.1).collect())?;
                this.test(out, test, alike[0].0)
            })
        };
        if ways[ways.len() - 1].0 == Cost::FREE { fill(self, out) } else { self.group(out, TermKind::Any, fill) }
    }

    /// Joins comparisons of one subject. Equalities become a choice, in which the value is looked up.
    fn one_of(&mut self, mut comparisons: Vec<ExprId>) -> Parsed<ExprId> {
        let tree = self.reader.tree();
        let constant = |id: ExprId| match *tree.expr(id) {
            Expr::Compare(Comparison::Equal, _, constant) => tree.constant(constant),
            _ => None,
        };
        if comparisons.len() > 1 && comparisons.iter().all(|&id| constant(id).is_some()) {
            comparisons.sort_unstable_by(|&one, &other| Constant::order(constant(one), constant(other)));
            self.reader.note_choice();
        }
        self.join(Expr::Or, &comparisons)
    }

    fn text(&mut self, text: &str) -> Text {
        let strings = &mut self.reader.parser.tree.strings;
        strings.push_str(text);
        Text { start: (strings.len() - text.len()) as u32, end: strings.len() as u32 }
    }

    pub(super) fn add(&mut self, expr: Expr) -> Parsed<ExprId> {
        self.reader.add(expr, self.start)
    }

    pub(super) fn list(&mut self, members: &[ExprId]) -> List {
        let first = self.reader.parser.open_lists.len();
        self.reader.parser.open_lists.extend_from_slice(members);
        self.reader.close_list(first)
    }

    pub(super) fn join(&mut self, operator: fn(List) -> Expr, operands: &[ExprId]) -> Parsed<ExprId> {
        if let [only] = *operands {
            return Ok(only);
        }
        let operands = self.list(operands);
        self.add(operator(operands))
    }
}
