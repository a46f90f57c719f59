//! The syntax tree, in flat arrays that the next expression reuses.

use super::{Function, Kinds, Type};

/// An [`Expression`](super::Expression) without its text and its patterns.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub(super) exprs: Vec<Expr>,
    /// One for each of `exprs`.
    pub(super) traits: Vec<Traits>,
    pub(super) lists: Vec<ExprId>,
    pub(super) steps: Vec<Step>,
    /// The `or`s that are choices, ascending.
    pub(super) choices: Vec<ExprId>,
    /// Ascending by their twigs.
    pub(super) approximations: Vec<super::Approximation>,
    pub(super) root: ExprId,
    pub(super) depth: u32,
    pub(super) part_count: u32,
    pub(super) evaluated: Lengths,
}

/// What follows from an expression and its parts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Traits {
    own_type: Type,
    reads: Reads,
    /// How far out the outermost variable that it reads is bound: 1 for the nearest one around it, and 0 for none.
    reach: u16,
}

/// How much of each array the evaluator reads. What follows is implied by approximate twigs, for the planner.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lengths {
    pub(super) exprs: usize,
    pub(super) lists: usize,
    pub(super) steps: usize,
}

impl Shape {
    pub(crate) fn root(&self) -> ExprId {
        self.root
    }

    /// The levels below the root. Whatever recurses over them must go through `with_stack_for`.
    pub(crate) fn depth(&self) -> usize {
        self.depth as usize
    }

    pub(crate) fn expr(&self, id: ExprId) -> &Expr {
        &self.exprs[id.0 as usize]
    }

    pub(crate) fn list(&self, list: List) -> &[ExprId] {
        &self.lists[list.start as usize..list.end as usize]
    }

    pub(crate) fn steps(&self, steps: Steps) -> &[Step] {
        &self.steps[steps.start as usize..steps.end as usize]
    }

    pub(crate) fn all_steps(&self) -> &[Step] {
        &self.steps
    }

    /// Every [`ExprId`] is below this.
    pub(crate) fn expr_count(&self) -> usize {
        self.exprs.len()
    }

    /// Every [`Steps::number`] is below this.
    pub(crate) fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// The size that the work budget goes by.
    pub(crate) fn part_count(&self) -> u32 {
        self.part_count
    }

    #[inline]
    pub(crate) fn type_of(&self, id: ExprId) -> Type {
        self.traits[id.0 as usize].own_type
    }

    /// The number of a constant date.
    pub(crate) fn instant(&self, id: ExprId) -> Option<f64> {
        let Expr::Call(Function::Date | Function::DateTime, arguments) = *self.expr(id) else { return None };
        let Expr::Number(instant) = *self.expr(self.list(arguments)[0]) else { return None };
        Some(instant)
    }

    pub(crate) fn reads(&self, id: ExprId) -> Reads {
        self.traits[id.0 as usize].reads
    }

    /// How many of the variables around it reach as far out as those that it reads.
    pub(super) fn variables_in_reach(&self, id: ExprId) -> usize {
        self.traits[id.0 as usize].reach.into()
    }

    pub(crate) fn reads_variable(&self, id: ExprId) -> bool {
        self.reads(id).any_of(Reads::VARIABLE)
    }

    /// Whether the body of an [`Expr::Bind`] has one more variable. A focus needs one unless it is always a node.
    pub(crate) fn binds_variable(&self, binder: Binder, domain: ExprId) -> bool {
        !binder.moves_focus() || self.kinds_of(domain).single() != Kinds::NODE
    }

    /// Whether a predicate's answer can depend on where its node stands among the others.
    pub(crate) fn is_positional(&self, predicate: ExprId) -> bool {
        self.kinds_of(predicate).has(Kinds::NUMERIC) || self.reads_position(predicate)
    }

    pub(crate) fn reads_position(&self, id: ExprId) -> bool {
        self.reads(id).any_of(Reads::POSITION | Reads::SIZE)
    }

    /// Adds an expression whose parts are in the tree.
    #[inline(always)]
    pub(super) fn push(&mut self, expr: Expr) -> ExprId {
        self.traits.push(self.traits_of(expr));
        self.exprs.push(expr);
        ExprId(self.exprs.len() as u32 - 1)
    }

    /// Puts another expression in the place of one. Those above it must be replaced after it, if its traits change.
    pub(super) fn replace(&mut self, id: ExprId, expr: Expr) {
        (self.exprs[id.0 as usize], self.traits[id.0 as usize]) = (expr, self.traits_of(expr));
    }

    #[inline(always)]
    fn traits_of(&self, expr: Expr) -> Traits {
        let (mut reads, mut reach) = (self.own_reads(expr), 0);
        self.for_each_part(expr, |part, role| {
            let part = self.traits[part.0 as usize];
            reads = if role == Role::Operand { reads | part.reads } else { reads };
            reach = reach.max(part.reach);
        });
        match expr {
            Expr::Variable(between, _) => reach = between + 1,
            Expr::Bind(binder, domain, body) if self.binds_variable(binder, domain) => {
                let [domain, body] = [domain, body].map(|part| self.traits[part.0 as usize].reach);
                reach = domain.max(body.saturating_sub(1));
            }
            _ => {}
        }
        let reads = Reads(reads.0 & !Reads::VARIABLE.0 | if reach > 0 { Reads::VARIABLE.0 } else { 0 });
        Traits { own_type: self.infer_type(expr), reads, reach }
    }

    /// Visits the expressions one level below that have its own context.
    #[inline(always)]
    pub(crate) fn for_each_operand(&self, expr: Expr, mut visit: impl FnMut(ExprId)) {
        self.for_each_part(expr, |part, role| {
            if role == Role::Operand {
                visit(part);
            }
        });
    }

    /// What it reads of its context, apart from what its operands do.
    #[inline(always)]
    fn own_reads(&self, expr: Expr) -> Reads {
        match expr {
            Expr::Call(function, _) => function.reads(),
            Expr::Path(Start::Context, steps) => match self.steps(steps)[0].axis {
                Axis::Parent | Axis::Ancestor => Reads::PARENT,
                _ => Reads::NODE,
            },
            _ => Reads::NOTHING,
        }
    }

    /// Visits the expressions one level below.
    #[inline(always)]
    pub(crate) fn for_each_part(&self, expr: Expr, mut visit: impl FnMut(ExprId, Role)) {
        let mut each = |ids: &[ExprId], role| ids.iter().for_each(|&id| visit(id, role));
        match expr {
            Expr::Literal(_) | Expr::Number(_) | Expr::Property(_) | Expr::Variable(..) => {}
            Expr::Or(list) | Expr::And(list) | Expr::Union(list) | Expr::Sequence(list) | Expr::Call(_, list) => {
                each(self.list(list), Role::Operand)
            }
            Expr::Compare(_, left, right) | Expr::CompareValues(_, left, right) | Expr::Arithmetic(_, left, right) => {
                each(&[left, right], Role::Operand)
            }
            Expr::If(condition, then, otherwise) => each(&[condition, then, otherwise], Role::Operand),
            Expr::Bind(binder, domain, body) => {
                each(&[domain], Role::Operand);
                each(&[body], if binder.moves_focus() { Role::Predicate } else { Role::Operand });
            }
            Expr::Negate(operand) => each(&[operand], Role::Operand),
            Expr::Filter(nodes, predicates) => {
                each(&[nodes], Role::Operand);
                each(self.list(predicates), Role::Predicate);
            }
            Expr::Path(start, steps) => {
                if let Start::Nodes(nodes) = start {
                    each(&[nodes], Role::Operand);
                }
                self.steps(steps).iter().for_each(|step| each(self.list(step.predicates), Role::Predicate));
            }
        }
    }

    /// Bytes on the heap.
    pub(super) fn memory(&self) -> usize {
        self.exprs.capacity() * size_of::<Expr>()
            + self.traits.capacity() * size_of::<Traits>()
            + self.lists.capacity() * size_of::<ExprId>()
            + self.steps.capacity() * size_of::<Step>()
            + self.approximations.iter().map(super::Approximation::memory).sum::<usize>()
            + self.choices.capacity() * size_of::<ExprId>()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It has the context of the expression that it is a part of.
    Operand,
    /// It has contexts of its own.
    Predicate,
}

/// The parts of its own context that an expression's value depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reads(u8);

impl Reads {
    pub(crate) const NOTHING: Self = Self(0);
    pub(crate) const NODE: Self = Self(1);
    pub(crate) const POSITION: Self = Self(2);
    pub(crate) const SIZE: Self = Self(4);
    /// Only the node's parent, as `../a` and `ancestor::a` do.
    pub(crate) const PARENT: Self = Self(8);
    /// It has a [`Function::Unknown`].
    pub(crate) const UNKNOWN: Self = Self(16);
    /// A variable that is bound outside it. Unlike the others, this counts in predicates too.
    pub(crate) const VARIABLE: Self = Self(32);

    pub(crate) fn any_of(self, parts: Self) -> bool {
        self.0 & parts.0 != 0
    }
}

impl std::ops::BitOr for Reads {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ExprId(pub(crate) u32);

/// A run of expressions: operands, arguments or predicates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct List {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl List {
    pub(crate) fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Steps {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Steps {
    /// The number of the first of them among all the steps of the expression.
    pub(crate) fn number(self) -> usize {
        self.start as usize
    }

    /// All but the first, which must exist.
    pub(crate) fn rest(self) -> Self {
        Self { start: self.start + 1, end: self.end }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Text {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Text {
    /// Its place in the expression as written, if it comes from there.
    pub(crate) fn span(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Expr {
    Or(List),
    And(List),
    Compare(Comparison, ExprId, ExprId),
    Arithmetic(Arithmetic, ExprId, ExprId),
    /// Never of a number literal: `-5` is `Number(-5.0)`.
    Negate(ExprId),
    Union(List),
    Literal(Text),
    Number(f64),
    /// `$name`
    Property(Text),
    /// An argument that defaults to the context node is filled in as `.`.
    Call(Function, List),
    /// `(primary)[predicate]...`
    Filter(ExprId, List),
    Path(Start, Steps),
    /// `eq`, `lt` and the like.
    CompareValues(Comparison, ExprId, ExprId),
    /// `(a, b)` or `()`
    Sequence(List),
    If(ExprId, ExprId, ExprId),
    /// It is known by how many other variables are bound between its own binding and here, so a part means the same
    /// wherever it is copied to.
    Variable(u16, Type),
    /// Evaluates its *body*, the second expression, for the items of its *domain*, the first.
    Bind(Binder, ExprId, ExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binder {
    For,
    Let,
    Some,
    Every,
    /// `domain ! body`
    Map,
    /// `domain/body`, where the body is no axis step.
    Step,
    /// `domain[body]`, where the domain is no node-set.
    Filter,
}

impl Binder {
    /// Whether each item is the context of the body, and not the value of a variable with a name.
    pub(crate) fn moves_focus(self) -> bool {
        matches!(self, Self::Map | Self::Step | Self::Filter)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Document,
    Context,
    Nodes(ExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub(crate) axis: Axis,
    pub(crate) test: NodeTest,
    pub(crate) predicates: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
    Itself,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeTest {
    /// `None` stands for any. The empty URI is no namespace.
    Name {
        uri: Option<Text>,
        local: Option<Text>,
    },
    Node,
    Text,
    Comment,
    Instruction(Option<Text>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    #[inline]
    pub(crate) fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
        }
    }

    /// The comparison that says the same with its sides swapped.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    /// `=` and `!=` can compare strings; the others always compare numbers.
    pub(crate) fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Arithmetic {
    #[inline]
    pub(crate) fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Modulo => left % right,
        }
    }
}
