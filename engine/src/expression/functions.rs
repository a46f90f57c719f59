//! The names and types of the functions. `eval::call` has what they do.

use super::{Namespaces, Reads, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Approximately,
    Boolean,
    Ceiling,
    Concat,
    Contains,
    ContainsWord,
    Count,
    Date,
    DateTime,
    Empty,
    EndsWith,
    Exists,
    False,
    Flattened,
    Floor,
    Id,
    InCidr,
    JsonType,
    Lang,
    Last,
    LocalName,
    LowerCase,
    Matches,
    Name,
    NamespaceUri,
    NormalizeSpace,
    Not,
    Number,
    ParseJson,
    ParseXml,
    Position,
    Round,
    StartsWith,
    String,
    StringLength,
    SubjectMatches,
    Substring,
    SubstringAfter,
    SubstringBefore,
    Sum,
    TopicMatches,
    Translate,
    True,
    UpperCase,

    // No subscription can name the rest.
    /// The parser puts one of these, with the filter's shape, around the first argument of a function of that name.
    MaskedSubject,
    MaskedTopic,

    // The planner writes these into the values that it has computed.
    /// The string of the node that the value is computed for.
    Given,
    /// These four give the [`Form`](super::text::Form) of that name, `Ipv4` as a number.
    Folded,
    Words,
    Ipv4,
    Ipv6,
    /// The place of a subscriber's number in a comparison, which is the argument of one of the next two.
    Unknown,
    /// The ends of the numbers that make it true there, or NaN.
    Least,
    Greatest,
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
    signature("contains-word", Function::ContainsWord, Arity::Exactly(2), "text, words"),
    signature("count", Function::Count, Arity::Exactly(1), "path"),
    signature("empty", Function::Empty, Arity::Exactly(1), "path"),
    signature("ends-with", Function::EndsWith, Arity::Exactly(2), "text, suffix"),
    signature("exists", Function::Exists, Arity::Exactly(1), "path"),
    signature("false", Function::False, Arity::Exactly(0), ""),
    signature("flattened", Function::Flattened, Arity::Exactly(1), "condition"),
    signature("floor", Function::Floor, Arity::Exactly(1), "number"),
    signature("id", Function::Id, Arity::Exactly(1), "ids"),
    signature("in-cidr", Function::InCidr, Arity::Exactly(2), "address, network"),
    signature("json-type", Function::JsonType, Arity::Defaulted, "path"),
    signature("lang", Function::Lang, Arity::Exactly(1), "language"),
    signature("last", Function::Last, Arity::Exactly(0), ""),
    signature("local-name", Function::LocalName, Arity::Defaulted, "path"),
    signature("lower-case", Function::LowerCase, Arity::Exactly(1), "text"),
    signature("matches", Function::Matches, Arity::TwoOrThree, "text, pattern, flags"),
    signature("name", Function::Name, Arity::Defaulted, "path"),
    signature("namespace-uri", Function::NamespaceUri, Arity::Defaulted, "path"),
    signature("normalize-space", Function::NormalizeSpace, Arity::Defaulted, "text"),
    signature("not", Function::Not, Arity::Exactly(1), "condition"),
    signature("number", Function::Number, Arity::Defaulted, "value"),
    signature("parse-json", Function::ParseJson, Arity::Exactly(1), "text"),
    signature("parse-xml", Function::ParseXml, Arity::Exactly(1), "text"),
    signature("position", Function::Position, Arity::Exactly(0), ""),
    signature("round", Function::Round, Arity::Exactly(1), "number"),
    signature("starts-with", Function::StartsWith, Arity::Exactly(2), "text, prefix"),
    signature("string", Function::String, Arity::Defaulted, "value"),
    signature("string-length", Function::StringLength, Arity::Defaulted, "text"),
    signature("subject-matches", Function::SubjectMatches, Arity::Exactly(2), "subject, filter"),
    signature("substring", Function::Substring, Arity::TwoOrThree, "text, start, length"),
    signature("substring-after", Function::SubstringAfter, Arity::Exactly(2), "text, separator"),
    signature("substring-before", Function::SubstringBefore, Arity::Exactly(2), "text, separator"),
    signature("sum", Function::Sum, Arity::Exactly(1), "path"),
    signature("topic-matches", Function::TopicMatches, Arity::Exactly(2), "topic, filter"),
    signature("translate", Function::Translate, Arity::Exactly(3), "text, from, to"),
    signature("true", Function::True, Arity::Exactly(0), ""),
    signature("upper-case", Function::UpperCase, Arity::Exactly(1), "text"),
    signature("xs:date", Function::Date, Arity::Exactly(1), "text"),
    signature("xs:dateTime", Function::DateTime, Arity::Exactly(1), "text"),
];

/// The prefixes that functions may have without a binding, and the URIs for which any other prefix may stand.
const PREFIXES: [(&str, &str); 2] =
    [("fn", "http://www.w3.org/2005/xpath-functions"), ("xs", "http://www.w3.org/2001/XMLSchema")];

impl Signature {
    /// With no `namespaces`, which are then ignored, any prefix will do.
    pub(super) fn named(name: &str, namespaces: Option<&Namespaces>) -> Option<&'static Self> {
        SIGNATURES.iter().find(|signature| signature.name == name).or_else(|| {
            let (prefix, local) = name.split_once(':')?;
            SIGNATURES.iter().find(|signature| {
                let (own_prefix, own_local) = signature.name.split_once(':').unwrap_or(("fn", signature.name));
                let is_bound = |bound: &Namespaces| PREFIXES.contains(&(own_prefix, bound.get(prefix).unwrap_or("")));
                own_local == local && (own_prefix == prefix || namespaces.is_none_or(is_bound))
            })
        })
    }
}

impl Function {
    pub(crate) fn result(self) -> Type {
        use Function::*;
        match self {
            Approximately | Boolean | Contains | False | Lang | Not | StartsWith | True => Type::Boolean,
            Ceiling | Count | Floor | Last | Number | Position | Round | StringLength | Sum => Type::Number,
            Concat | LocalName | Name | NamespaceUri | NormalizeSpace | String | Substring | SubstringAfter
            | SubstringBefore | Translate => Type::String,
            ContainsWord | Empty | EndsWith | Exists | InCidr | Matches => Type::Boolean,
            Flattened | SubjectMatches | TopicMatches => Type::Boolean,
            JsonType | LowerCase | MaskedSubject | MaskedTopic | UpperCase => Type::String,
            Date | DateTime => Type::Date,
            Id | ParseJson | ParseXml => Type::Nodes,
            Given | Folded | Words | Ipv6 => Type::String,
            Ipv4 | Unknown | Least | Greatest => Type::Number,
        }
    }

    /// Nothing converts to nodes, so these arguments must be paths.
    pub(super) fn takes_nodes(self) -> bool {
        matches!(self, Self::Count | Self::JsonType | Self::LocalName | Self::Name | Self::NamespaceUri | Self::Sum)
    }

    /// As subscriptions spell it.
    pub(crate) fn name(self) -> Option<&'static str> {
        SIGNATURES.iter().find(|signature| signature.function == self).map(|signature| signature.name)
    }

    /// Whether it reads nothing of a message or a context but its arguments.
    pub(crate) fn is_pure(self) -> bool {
        self.reads() == Reads::NOTHING && self.result() != Type::Nodes && !self.rereads()
    }

    /// Whether the paths in its first argument mean something else than they would outside it.
    pub(crate) fn rereads(self) -> bool {
        matches!(self, Self::Approximately | Self::Flattened)
    }

    /// Whether all that it reads of an argument that is a node-set is the string of the first node.
    pub(crate) fn takes_strings(self) -> bool {
        self.is_pure() && !self.takes_nodes() && !matches!(self, Self::Boolean | Self::Not | Self::Exists | Self::Empty)
    }

    /// What it reads of the context, apart from its arguments.
    pub(super) fn reads(self) -> Reads {
        match self {
            Self::Lang => Reads::NODE,
            Self::Last => Reads::SIZE,
            Self::Position => Reads::POSITION,
            Self::Unknown => Reads::UNKNOWN,
            _ => Reads::NOTHING,
        }
    }
}
