//! The syntax tree, in flat arrays that the next expression reuses.

/// A parsed and checked expression. Its prefixes are resolved, and its abbreviations spelled out:
/// `//` is a `descendant-or-self::node()` step, `.` is `self::node()`, and parentheses leave no trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expression {
    pub(super) exprs: Vec<Expr>,
    pub(super) lists: Vec<ExprId>,
    pub(super) steps: Vec<Step>,
    pub(super) strings: String,
    pub(super) root: ExprId,
}

impl Expression {
    pub(crate) fn root(&self) -> ExprId {
        self.root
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

    pub(crate) fn str(&self, text: Text) -> &str {
        &self.strings[text.start as usize..text.end as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ExprId(pub(crate) u32);

/// A run of expressions: operands, arguments or predicates.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct List {
    pub(super) start: u32,
    pub(super) end: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Steps {
    pub(super) start: u32,
    pub(super) end: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Text {
    pub(super) start: u32,
    pub(super) end: u32,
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
    /// An argument that defaults to the context node is filled in as `.`.
    Call(Function, List),
    /// `(primary)[predicate]...`
    Filter(ExprId, List),
    Path(Start, Steps),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Document,
    Context,
    Nodes(ExprId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub(crate) axis: Axis,
    pub(crate) test: NodeTest,
    pub(crate) predicates: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Clone, Copy, Debug)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Boolean,
    Ceiling,
    Concat,
    Contains,
    Count,
    False,
    Floor,
    Id,
    Lang,
    Last,
    LocalName,
    Name,
    NamespaceUri,
    NormalizeSpace,
    Not,
    Number,
    Position,
    Round,
    StartsWith,
    String,
    StringLength,
    Substring,
    SubstringAfter,
    SubstringBefore,
    Sum,
    Translate,
    True,
}
