//! The names and types of the functions. `eval::call` has what they do.

use super::{Kinds, Namespaces, Reads, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Abs,
    Approximately,
    Avg,
    Boolean,
    Ceiling,
    CodepointsToString,
    Compare,
    Concat,
    Contains,
    ContainsToken,
    ContainsWord,
    Count,
    CurrentDate,
    CurrentDateTime,
    Data,
    Date,
    DateTime,
    DistinctValues,
    Empty,
    EndsWith,
    Exists,
    False,
    Flattened,
    Floor,
    Head,
    Id,
    InCidr,
    IndexOf,
    JsonType,
    Lang,
    Last,
    LocalName,
    LowerCase,
    Matches,
    Max,
    Min,
    Name,
    NamespaceUri,
    NormalizeSpace,
    Not,
    Number,
    ParseJson,
    ParseXml,
    Position,
    Replace,
    Reverse,
    Root,
    Round,
    RoundHalfToEven,
    StartsWith,
    String,
    StringJoin,
    StringLength,
    StringToCodepoints,
    SubjectMatches,
    Subsequence,
    Substring,
    SubstringAfter,
    SubstringBefore,
    Sum,
    Tail,
    Tokenize,
    TopicMatches,
    Translate,
    True,
    UpperCase,

    // The parts of a date or a duration.
    Year,
    Month,
    Day,
    Hours,
    Minutes,
    Seconds,
    Timezone,

    // `cast as`, and but for the dates also the function of the type's name.
    ToBoolean,
    ToDate,
    ToDateTime,
    ToDecimal,
    ToDouble,
    ToDuration,
    ToInteger,
    ToString,

    // Operators.
    /// Its argument is a cast, and it has a second one if the empty sequence will do.
    Castable,
    Except,
    IntegerDivide,
    Intersect,
    IsAfter,
    IsBefore,
    IsSame,
    Range,

    // No subscription can name the rest.
    /// The parser puts one of these, with the filter's shape, around the first argument of a function of that name.
    MaskedSubject,
    MaskedTopic,
    /// `xs:date()` and `xs:dateTime()`, where they give an item.
    ReadDate,
    ReadDateTime,
    /// A literal or a count as a decimal.
    Exact,
    /// A sequence of nodes as a node-set.
    NodeSet,
    /// The highest [key](super::Atomic::sort_key) of a sequence, or minus infinity if it has no number, and the other
    /// way round. With a second argument, several items count as none.
    Highest,
    Lowest,

    // The planner writes these into the values that it has computed.
    /// The string of the node that the value is computed for.
    Given,
    /// These four give the [`Form`](super::text::Form) of that name, `Ipv4` as a number.
    Folded,
    Words,
    Ipv4,
    Ipv6,
    /// The [key](super::Atomic::sort_key) of one item, or NaN.
    SortKey,
    /// A NUL, and then each text of a sequence that has none, with a NUL after it.
    Listed,
    /// A space, and then each word of each text of a sequence, with a space after it.
    Tokens,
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
    Between(usize, usize),
    TwoOrMore,
}

impl Arity {
    pub(super) fn allows(self, count: usize) -> bool {
        match self {
            Self::Exactly(wanted) => count == wanted,
            Self::Defaulted => count <= 1,
            Self::Between(least, most) => (least..=most).contains(&count),
            Self::TwoOrMore => count >= 2,
        }
    }
}

const fn signature(name: &'static str, function: Function, arity: Arity, parameters: &'static str) -> Signature {
    Signature { name, function, arity, parameters }
}

pub(super) static SIGNATURES: &[Signature] = &[
    signature("abs", Function::Abs, Arity::Exactly(1), "number"),
    signature("approximately", Function::Approximately, Arity::Exactly(2), "twig, cost"),
    signature("avg", Function::Avg, Arity::Exactly(1), "numbers"),
    signature("boolean", Function::Boolean, Arity::Exactly(1), "value"),
    signature("ceiling", Function::Ceiling, Arity::Exactly(1), "number"),
    signature("codepoints-to-string", Function::CodepointsToString, Arity::Exactly(1), "numbers"),
    signature("compare", Function::Compare, Arity::Exactly(2), "text, text"),
    signature("concat", Function::Concat, Arity::TwoOrMore, "text, text, ..."),
    signature("contains", Function::Contains, Arity::Exactly(2), "text, part"),
    signature("contains-token", Function::ContainsToken, Arity::Exactly(2), "texts, token"),
    signature("contains-word", Function::ContainsWord, Arity::Exactly(2), "text, words"),
    signature("count", Function::Count, Arity::Exactly(1), "path"),
    signature("current-date", Function::CurrentDate, Arity::Exactly(0), ""),
    signature("current-dateTime", Function::CurrentDateTime, Arity::Exactly(0), ""),
    signature("data", Function::Data, Arity::Defaulted, "items"),
    signature("day-from-date", Function::Day, Arity::Exactly(1), "date"),
    signature("day-from-dateTime", Function::Day, Arity::Exactly(1), "date"),
    signature("days-from-duration", Function::Day, Arity::Exactly(1), "duration"),
    signature("distinct-values", Function::DistinctValues, Arity::Exactly(1), "items"),
    signature("empty", Function::Empty, Arity::Exactly(1), "path"),
    signature("ends-with", Function::EndsWith, Arity::Exactly(2), "text, suffix"),
    signature("exists", Function::Exists, Arity::Exactly(1), "path"),
    signature("false", Function::False, Arity::Exactly(0), ""),
    signature("flattened", Function::Flattened, Arity::Exactly(1), "condition"),
    signature("floor", Function::Floor, Arity::Exactly(1), "number"),
    signature("head", Function::Head, Arity::Exactly(1), "items"),
    signature("hours-from-dateTime", Function::Hours, Arity::Exactly(1), "date"),
    signature("hours-from-duration", Function::Hours, Arity::Exactly(1), "duration"),
    signature("id", Function::Id, Arity::Exactly(1), "ids"),
    signature("in-cidr", Function::InCidr, Arity::Exactly(2), "address, network"),
    signature("index-of", Function::IndexOf, Arity::Exactly(2), "items, value"),
    signature("json-type", Function::JsonType, Arity::Defaulted, "path"),
    signature("lang", Function::Lang, Arity::Exactly(1), "language"),
    signature("last", Function::Last, Arity::Exactly(0), ""),
    signature("local-name", Function::LocalName, Arity::Defaulted, "path"),
    signature("lower-case", Function::LowerCase, Arity::Exactly(1), "text"),
    signature("matches", Function::Matches, Arity::Between(2, 3), "text, pattern, flags"),
    signature("max", Function::Max, Arity::Exactly(1), "items"),
    signature("min", Function::Min, Arity::Exactly(1), "items"),
    signature("minutes-from-dateTime", Function::Minutes, Arity::Exactly(1), "date"),
    signature("minutes-from-duration", Function::Minutes, Arity::Exactly(1), "duration"),
    signature("month-from-date", Function::Month, Arity::Exactly(1), "date"),
    signature("month-from-dateTime", Function::Month, Arity::Exactly(1), "date"),
    signature("name", Function::Name, Arity::Defaulted, "path"),
    signature("namespace-uri", Function::NamespaceUri, Arity::Defaulted, "path"),
    signature("normalize-space", Function::NormalizeSpace, Arity::Defaulted, "text"),
    signature("not", Function::Not, Arity::Exactly(1), "condition"),
    signature("number", Function::Number, Arity::Defaulted, "value"),
    signature("parse-json", Function::ParseJson, Arity::Exactly(1), "text"),
    signature("parse-xml", Function::ParseXml, Arity::Exactly(1), "text"),
    signature("position", Function::Position, Arity::Exactly(0), ""),
    signature("replace", Function::Replace, Arity::Between(3, 4), "text, pattern, replacement, flags"),
    signature("reverse", Function::Reverse, Arity::Exactly(1), "items"),
    signature("root", Function::Root, Arity::Defaulted, "path"),
    signature("round", Function::Round, Arity::Between(1, 2), "number, places"),
    signature("round-half-to-even", Function::RoundHalfToEven, Arity::Between(1, 2), "number, places"),
    signature("seconds-from-dateTime", Function::Seconds, Arity::Exactly(1), "date"),
    signature("seconds-from-duration", Function::Seconds, Arity::Exactly(1), "duration"),
    signature("starts-with", Function::StartsWith, Arity::Exactly(2), "text, prefix"),
    signature("string", Function::String, Arity::Defaulted, "value"),
    signature("string-join", Function::StringJoin, Arity::Between(1, 2), "items, separator"),
    signature("string-length", Function::StringLength, Arity::Defaulted, "text"),
    signature("string-to-codepoints", Function::StringToCodepoints, Arity::Exactly(1), "text"),
    signature("subject-matches", Function::SubjectMatches, Arity::Exactly(2), "subject, filter"),
    signature("subsequence", Function::Subsequence, Arity::Between(2, 3), "items, start, length"),
    signature("substring", Function::Substring, Arity::Between(2, 3), "text, start, length"),
    signature("substring-after", Function::SubstringAfter, Arity::Exactly(2), "text, separator"),
    signature("substring-before", Function::SubstringBefore, Arity::Exactly(2), "text, separator"),
    signature("sum", Function::Sum, Arity::Between(1, 2), "path, zero"),
    signature("tail", Function::Tail, Arity::Exactly(1), "items"),
    signature("timezone-from-date", Function::Timezone, Arity::Exactly(1), "date"),
    signature("timezone-from-dateTime", Function::Timezone, Arity::Exactly(1), "date"),
    signature("tokenize", Function::Tokenize, Arity::Between(1, 3), "text, pattern, flags"),
    signature("topic-matches", Function::TopicMatches, Arity::Exactly(2), "topic, filter"),
    signature("translate", Function::Translate, Arity::Exactly(3), "text, from, to"),
    signature("true", Function::True, Arity::Exactly(0), ""),
    signature("upper-case", Function::UpperCase, Arity::Exactly(1), "text"),
    signature("xs:boolean", Function::ToBoolean, Arity::Exactly(1), "value"),
    signature("xs:date", Function::Date, Arity::Exactly(1), "text"),
    signature("xs:dateTime", Function::DateTime, Arity::Exactly(1), "text"),
    signature("xs:dayTimeDuration", Function::ToDuration, Arity::Exactly(1), "value"),
    signature("xs:decimal", Function::ToDecimal, Arity::Exactly(1), "value"),
    signature("xs:double", Function::ToDouble, Arity::Exactly(1), "value"),
    signature("xs:integer", Function::ToInteger, Arity::Exactly(1), "value"),
    signature("xs:string", Function::ToString, Arity::Exactly(1), "value"),
    signature("year-from-date", Function::Year, Arity::Exactly(1), "date"),
    signature("year-from-dateTime", Function::Year, Arity::Exactly(1), "date"),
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
    /// `None` if it goes by the arguments.
    #[inline]
    pub(crate) fn result(self) -> Option<Type> {
        use Function::*;
        let many = |kinds: Kinds| Type::Items(kinds.with(Kinds::MANY));
        Some(match self {
            Approximately | Boolean | Contains | False | Lang | Not | StartsWith | True => Type::Boolean,
            Count | Last | Number | Position | StringLength => Type::Number,
            Concat | LocalName | Name | NamespaceUri | NormalizeSpace | String | Substring | SubstringAfter
            | SubstringBefore | Translate => Type::String,
            Castable | ContainsToken | ContainsWord | Empty | EndsWith | Exists | InCidr | Matches => Type::Boolean,
            Flattened | SubjectMatches | TopicMatches => Type::Boolean,
            JsonType | LowerCase | MaskedSubject | MaskedTopic | UpperCase => Type::String,
            CodepointsToString | Replace | StringJoin => Type::String,
            Date | DateTime => Type::Date,
            Except | Id | Intersect | NodeSet | ParseJson | ParseXml | Root => Type::Nodes,
            Given | Folded | Words | Ipv6 | Listed | Tokens => Type::String,
            Highest | Lowest | Ipv4 | SortKey | Unknown | Least | Greatest => Type::Number,
            IsAfter | IsBefore | IsSame | ToBoolean => Type::Items(Kinds::BOOLEAN),
            Compare | Exact | IntegerDivide | ToDecimal | ToInteger => Type::Items(Kinds::DECIMAL),
            Year | Month | Day | Hours | Minutes | Seconds => Type::Items(Kinds::DECIMAL),
            CurrentDate | CurrentDateTime | ReadDate | ReadDateTime | ToDate | ToDateTime => Type::Items(Kinds::MOMENT),
            Timezone | ToDuration => Type::Items(Kinds::DURATION),
            ToDouble => Type::Items(Kinds::DOUBLE),
            ToString => Type::Items(Kinds::TEXT),
            IndexOf | Range | StringToCodepoints => many(Kinds::DECIMAL),
            Tokenize => many(Kinds::TEXT),
            Abs | Avg | Ceiling | Floor | Max | Min | Round | RoundHalfToEven | Sum => return None,
            Data | DistinctValues | Head | Reverse | Subsequence | Tail => return None,
        })
    }

    /// Nothing converts to nodes, so these arguments must be paths.
    pub(super) fn takes_nodes(self) -> bool {
        matches!(self, Self::JsonType | Self::LocalName | Self::Name | Self::NamespaceUri | Self::Root)
    }

    /// Whether it reads every item of its first argument.
    pub(crate) fn takes_sequence(self) -> bool {
        use Function::*;
        matches!(
            self,
            Avg | Count | Empty | Exists | Highest | Id | Lowest | Max | Min | Sum | CodepointsToString | ContainsToken
        ) || matches!(
            self,
            Data | DistinctValues | Head | IndexOf | Listed | Reverse | StringJoin | Subsequence | Tail | Tokens
        )
    }

    pub(crate) fn casts(self) -> bool {
        use Function::*;
        matches!(self, ToBoolean | ToDate | ToDateTime | ToDecimal | ToDouble | ToDuration | ToInteger | ToString)
    }

    /// As subscriptions spell it.
    pub(crate) fn name(self) -> Option<&'static str> {
        SIGNATURES.iter().find(|signature| signature.function == self).map(|signature| signature.name)
    }

    /// Whether it reads nothing of a message or a context but its arguments.
    pub(crate) fn is_pure(self) -> bool {
        let reads_clock = matches!(self, Self::CurrentDate | Self::CurrentDateTime);
        self.reads() == Reads::NOTHING && self.result() != Some(Type::Nodes) && !self.rereads() && !reads_clock
    }

    /// Whether the paths in its first argument mean something else than they would outside it.
    pub(crate) fn rereads(self) -> bool {
        matches!(self, Self::Approximately | Self::Flattened)
    }

    /// Whether all that it reads of an argument that is a node-set is the string of the first node.
    pub(crate) fn takes_strings(self) -> bool {
        use Function::*;
        let is_of_xpath_1 =
            self.result().is_some_and(|result| !result.is_items()) || matches!(self, Ceiling | Floor | Round);
        let reads_more =
            self.takes_nodes() || self.takes_sequence() || matches!(self, Boolean | Castable | Not | SortKey);
        self.is_pure() && (is_of_xpath_1 && !reads_more || matches!(self, ReadDate | ReadDateTime | Tokenize))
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
