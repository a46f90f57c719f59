//! The names and types of the functions. `eval::call` has what they do.

use super::{Reads, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Approximately,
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

pub(super) struct Signature {
    pub(super) name: &'static str,
    pub(super) function: Function,
    pub(super) arity: Arity,
    /// As error messages show them.
    pub(super) parameters: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arity {
    Exactly(usize),
    /// One, which is the context node if it is left out.
    Defaulted,
    TwoOrThree,
    TwoOrMore,
}

impl Arity {
    pub(super) fn allows(self, count: usize) -> bool {
        match self {
            Self::Exactly(wanted) => count == wanted,
            Self::Defaulted => count <= 1,
            Self::TwoOrThree => matches!(count, 2 | 3),
            Self::TwoOrMore => count >= 2,
        }
    }
}

const fn signature(name: &'static str, function: Function, arity: Arity, parameters: &'static str) -> Signature {
    Signature { name, function, arity, parameters }
}

pub(super) static SIGNATURES: &[Signature] = &[
    signature("approximately", Function::Approximately, Arity::Exactly(2), "twig, cost"),
    signature("boolean", Function::Boolean, Arity::Exactly(1), "value"),
    signature("ceiling", Function::Ceiling, Arity::Exactly(1), "number"),
    signature("concat", Function::Concat, Arity::TwoOrMore, "text, text, ..."),
    signature("contains", Function::Contains, Arity::Exactly(2), "text, part"),
    signature("count", Function::Count, Arity::Exactly(1), "path"),
    signature("false", Function::False, Arity::Exactly(0), ""),
    signature("floor", Function::Floor, Arity::Exactly(1), "number"),
    signature("id", Function::Id, Arity::Exactly(1), "ids"),
    signature("lang", Function::Lang, Arity::Exactly(1), "language"),
    signature("last", Function::Last, Arity::Exactly(0), ""),
    signature("local-name", Function::LocalName, Arity::Defaulted, "path"),
    signature("name", Function::Name, Arity::Defaulted, "path"),
    signature("namespace-uri", Function::NamespaceUri, Arity::Defaulted, "path"),
    signature("normalize-space", Function::NormalizeSpace, Arity::Defaulted, "text"),
    signature("not", Function::Not, Arity::Exactly(1), "condition"),
    signature("number", Function::Number, Arity::Defaulted, "value"),
    signature("position", Function::Position, Arity::Exactly(0), ""),
    signature("round", Function::Round, Arity::Exactly(1), "number"),
    signature("starts-with", Function::StartsWith, Arity::Exactly(2), "text, prefix"),
    signature("string", Function::String, Arity::Defaulted, "value"),
    signature("string-length", Function::StringLength, Arity::Defaulted, "text"),
    signature("substring", Function::Substring, Arity::TwoOrThree, "text, start, length"),
    signature("substring-after", Function::SubstringAfter, Arity::Exactly(2), "text, separator"),
    signature("substring-before", Function::SubstringBefore, Arity::Exactly(2), "text, separator"),
    signature("sum", Function::Sum, Arity::Exactly(1), "path"),
    signature("translate", Function::Translate, Arity::Exactly(3), "text, from, to"),
    signature("true", Function::True, Arity::Exactly(0), ""),
];

impl Function {
    pub(crate) fn result(self) -> Type {
        use Function::*;
        match self {
            Approximately | Boolean | Contains | False | Lang | Not | StartsWith | True => Type::Boolean,
            Ceiling | Count | Floor | Last | Number | Position | Round | StringLength | Sum => Type::Number,
            Concat | LocalName | Name | NamespaceUri | NormalizeSpace | String | Substring | SubstringAfter
            | SubstringBefore | Translate => Type::String,
            Id => Type::Nodes,
        }
    }

    /// Nothing converts to nodes, so these arguments are the only ones that can have a wrong type.
    pub(super) fn takes_nodes(self) -> bool {
        matches!(self, Self::Count | Self::LocalName | Self::Name | Self::NamespaceUri | Self::Sum)
    }

    /// What it reads of the context, apart from its arguments.
    pub(super) fn reads(self) -> Reads {
        match self {
            Self::Lang => Reads::NODE,
            Self::Last => Reads::SIZE,
            Self::Position => Reads::POSITION,
            _ => Reads::NOTHING,
        }
    }
}
