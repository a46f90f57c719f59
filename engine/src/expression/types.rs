//! The type of each expression, which is known when it is parsed.
//!
//! XPath 1.0 has four types, and the evaluator has a quick way for each. Everything else is a sequence of *items*, of
//! which the type tells the possible kinds and whether there can be several. So `line/xs:decimal(@sum)` is any number
//! of decimals, and `xs:decimal(net) * rate` is at most one double.

use super::{Arithmetic, Binder, Expr, ExprId, Function, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Boolean,
    Number,
    String,
    /// In document order, and without repeats.
    Nodes,
    /// An instant or none. It is compared only with another, and as a condition it says whether there is one. For any
    /// other use the parser turns it into an item, which keeps its zone.
    Date,
    Items(Kinds),
}

/// A set of the kinds of item, and [`Self::MANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kinds(u16);

impl Kinds {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NODE: Self = Self(1);
    /// The text of a node, which is read as the type of whatever it meets.
    pub(crate) const UNTYPED: Self = Self(2);
    pub(crate) const TEXT: Self = Self(4);
    pub(crate) const BOOLEAN: Self = Self(8);
    pub(crate) const DOUBLE: Self = Self(16);
    /// Integers too.
    pub(crate) const DECIMAL: Self = Self(32);
    /// A date, or a date with a time.
    pub(crate) const MOMENT: Self = Self(64);
    pub(crate) const DURATION: Self = Self(128);
    /// There may be more than one item.
    pub(crate) const MANY: Self = Self(256);

    pub(crate) const NUMERIC: Self = Self::DOUBLE.with(Self::DECIMAL);
    pub(crate) const STORED: Self = Self::NODE.with(Self::UNTYPED);
    pub(crate) const TEXTUAL: Self = Self::STORED.with(Self::TEXT);

    pub(crate) const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether each of its items is of one of these kinds.
    pub(crate) fn is_within(self, other: Self) -> bool {
        self.single().0 & !other.0 == 0
    }

    pub(crate) fn single(self) -> Self {
        Self(self.0 & !Self::MANY.0)
    }

    fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    /// With each node in place of its text.
    fn atomized(self) -> Self {
        Self(self.0 & !Self::NODE.0).with(Self::UNTYPED.only_if(self.has(Self::NODE)))
    }

    /// What one item is once text has been read as a number.
    fn as_number(self) -> Self {
        Self(self.0 & (Self::NUMERIC.0 | Self::DURATION.0)).with(Self::DOUBLE.only_if(self.has(Self::TEXTUAL)))
    }

    /// What an operator can give for operands of these kinds.
    pub(super) fn of_arithmetic(operator: Arithmetic, left: Self, right: Self) -> Self {
        use Arithmetic::*;
        let [left, right] = [left, right].map(|side| side.as_number().with(Self(side.0 & Self::MOMENT.0)));
        let pair = |one, other| left.has(one) && right.has(other);
        let either_way = |one, other| pair(one, other) || pair(other, one);
        let (moment, duration, numeric) = (Self::MOMENT, Self::DURATION, Self::NUMERIC);
        let of_time = match operator {
            Add => moment.only_if(either_way(moment, duration)).with(duration.only_if(pair(duration, duration))),
            Subtract => moment
                .only_if(pair(moment, duration))
                .with(duration.only_if(pair(moment, moment) || pair(duration, duration))),
            Multiply => duration.only_if(either_way(duration, numeric)),
            Divide => duration.only_if(pair(duration, numeric)).with(Self::DECIMAL.only_if(pair(duration, duration))),
            Modulo => Self::NONE,
        };
        of_time
            .with(Self::DOUBLE.only_if(either_way(Self::DOUBLE, numeric)))
            .with(Self::DECIMAL.only_if(pair(Self::DECIMAL, Self::DECIMAL)))
    }
}

impl Type {
    pub(crate) fn kinds(self) -> Kinds {
        match self {
            Self::Boolean => Kinds::BOOLEAN,
            Self::Number => Kinds::DOUBLE,
            Self::String => Kinds::TEXT,
            Self::Nodes => Kinds::NODE.with(Kinds::MANY),
            Self::Date => Kinds::MOMENT,
            Self::Items(kinds) => kinds,
        }
    }

    #[inline(always)]
    pub(crate) fn is_items(self) -> bool {
        matches!(self, Self::Items(_))
    }

    /// That of one of its items.
    pub(super) fn of_one(self) -> Self {
        if self.kinds().single() == Kinds::NODE { Self::Nodes } else { Self::Items(self.kinds().single()) }
    }
}

impl Shape {
    pub(crate) fn kinds_of(&self, id: ExprId) -> Kinds {
        self.type_of(id).kinds()
    }

    /// The type of an expression whose parts are in the tree.
    #[inline(always)]
    pub(super) fn infer_type(&self, expr: Expr) -> Type {
        let is_items = |id| self.type_of(id).is_items();
        match expr {
            Expr::Or(_) | Expr::And(_) | Expr::Compare(..) => Type::Boolean,
            Expr::Number(_) => Type::Number,
            Expr::Literal(_) => Type::String,
            Expr::Union(_) | Expr::Filter(..) | Expr::Path(..) | Expr::Property(_) => Type::Nodes,
            Expr::Arithmetic(_, left, right) if !is_items(left) && !is_items(right) => Type::Number,
            Expr::Negate(operand) if !is_items(operand) => Type::Number,
            Expr::Call(function, arguments) => {
                function.result().unwrap_or_else(|| self.result_for(function, self.list(arguments)))
            }
            _ => self.infer_sequence_type(expr),
        }
    }

    fn infer_sequence_type(&self, expr: Expr) -> Type {
        let kinds = |id| self.kinds_of(id);
        Type::Items(match expr {
            Expr::Arithmetic(operator, left, right) => Kinds::of_arithmetic(operator, kinds(left), kinds(right)),
            Expr::Negate(operand) => Kinds::of_arithmetic(Arithmetic::Subtract, Kinds::DECIMAL, kinds(operand)),
            Expr::CompareValues(..) => Kinds::BOOLEAN,
            Expr::Sequence(members) => {
                let several = Kinds::MANY.only_if(!members.is_empty());
                self.list(members).iter().fold(several, |all, &member| all.with(kinds(member)))
            }
            Expr::If(_, then, otherwise) if self.type_of(then) == self.type_of(otherwise) => return self.type_of(then),
            Expr::If(_, then, otherwise) => kinds(then).with(kinds(otherwise)),
            Expr::Variable(_, own) => return own,
            Expr::Bind(Binder::Some | Binder::Every, ..) => return Type::Boolean,
            Expr::Bind(Binder::Let, _, body) => return self.type_of(body),
            Expr::Bind(Binder::Step, _, body) if kinds(body).single() == Kinds::NODE => return Type::Nodes,
            Expr::Bind(Binder::Filter, domain, _) => kinds(domain),
            Expr::Bind(_, domain, body) => kinds(body).with(Kinds::MANY.only_if(kinds(domain).has(Kinds::MANY))),
            _ => unreachable!("{expr:?} has a type of XPath 1.0"),
        })
    }

    /// For the functions whose result goes by their arguments.
    fn result_for(&self, function: Function, arguments: &[ExprId]) -> Type {
        use Function::*;
        let (first, second) = (self.type_of(arguments[0]), arguments.get(1).map(|&id| self.kinds_of(id)));
        let kinds = first.kinds();
        Type::Items(match function {
            Ceiling | Floor | Round | Sum if !first.is_items() && second.is_none() => return Type::Number,
            Abs | Ceiling | Floor | Round | RoundHalfToEven => Kinds(kinds.as_number().0 & Kinds::NUMERIC.0),
            Avg => kinds.as_number(),
            Sum => kinds.as_number().with(second.map_or(Kinds::DECIMAL, Kinds::atomized)),
            Max | Min => {
                Kinds(kinds.single().0 & !Kinds::STORED.0).with(Kinds::DOUBLE.only_if(kinds.has(Kinds::STORED)))
            }
            Data | DistinctValues => kinds.atomized(),
            Head => kinds.single(),
            Reverse | Subsequence | Tail => kinds,
            _ => unreachable!("{function:?} always has the same type"),
        })
    }
}
