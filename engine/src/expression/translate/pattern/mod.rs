//! EventBridge patterns, as event-ruler reads them.
//!
//! A pattern is first read as `and` and `or` over *fields*, each with the keys on the way to it and the `values` that it
//! may have. `nesting` then puts fields that share keys under one step.

mod json;
mod nesting;
mod values;

use std::ops::Range;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::{Clause, Translation};
use crate::document::JsonType;
use crate::expression::SubscriptionError;
use crate::expression::error::shown;
use crate::expression::parser::Parsed;
use crate::support::strings::{Interner, Strings};
use json::Json;
use values::{OPERATORS, SCALARS, Values, string};

/// Beside the operators, EventBridge keeps these from the keys within an `$or`.
const RESERVED: [&str; 15] = [
    "=",
    "<",
    "<=",
    ">",
    ">=",
    "regex",
    "not-wildcard",
    "not-equals-ignore-case",
    "date-after",
    "date-on-or-after",
    "date-before",
    "date-on-or-before",
    "in-date-range",
    "ip-address-in-range",
    "ip-address-not-in-range",
];

/// The numbers of keys. A long key is written once, however many fields are below it.
type Path = SmallVec<[u32; 4]>;

struct Field {
    /// A key with dots counts as several.
    path: Path,
    values: Values,
}

/// A member of a pattern, and where it is written.
struct Part {
    span: Range<usize>,
    kind: Kind,
}

enum Kind {
    Field(Box<Field>),
    /// All parts of one branch must hold. A branch is known by where it is written.
    Or(Vec<(Range<usize>, Vec<Part>)>),
}

pub(super) fn translate(out: &mut Translation) -> Parsed<()> {
    let (parts, keys) = read(out)?;
    write(&parts, &keys, out)
}

fn write(parts: &[Part], keys: &Strings, out: &mut Translation) -> Parsed<()> {
    out.push("flattened(");
    nesting::write(parts, keys, out)?;
    out.push(")");
    Ok(())
}

fn read(out: &Translation) -> Parsed<(Vec<Part>, Strings)> {
    let mut reader = Reader { out, keys: Interner::default(), path: Path::new(), open_ors: 0 };
    Ok((reader.branch(Json::parse(out.source)?)?, reader.keys.strings))
}

struct Reader<'o, 't> {
    out: &'o Translation<'t>,
    keys: Interner,
    path: Path,
    open_ors: usize,
}

impl<'t> Reader<'_, 't> {
    fn branch(&mut self, object: Json<'t>) -> Parsed<Vec<Part>> {
        let mut parts = Vec::new();
        self.object(object, &mut parts)?;
        // A field that is named twice keeps its last list.
        let mut seen = HashSet::default();
        let is_last = |part: &Part| !matches!(&part.kind, Kind::Field(own) if !seen.insert(own.path.clone()));
        let mut kept: Vec<_> = parts.into_iter().rev().filter(is_last).collect();
        kept.reverse();
        Ok(kept)
    }

    fn object(&mut self, object: Json<'t>, parts: &mut Vec<Part>) -> Parsed<()> {
        let (known, depth) = (parts.len(), self.path.len());
        for (key, value) in object.members() {
            let (name, span) = (string("", key)?, key.span().start..value.span().end);
            if name == "$or" {
                parts.push(Part { span, kind: self.or(value)? });
                continue;
            }
            if self.open_ors > 0 && (OPERATORS.contains(&&*name) || RESERVED.contains(&&*name)) {
                let cause = format!("within `$or`, `{name}` cannot be a field; an operator goes in a field's list");
                return Err(key.refuse(cause));
            }
            self.path.extend(name.split('.').map(|key| self.keys.intern(key)));
            self.out.check_depth(self.path.len() + self.open_ors, span.start)?;
            match value.json_type() {
                JsonType::Object if depth > 0 && is_operator(&name, value) => return Err(self.bare_operator(key, span)),
                JsonType::Object => self.object(value, parts)?,
                JsonType::Array => {
                    let field = Field { path: self.path.clone(), values: Values::read(value)? };
                    parts.push(Part { span, kind: Kind::Field(Box::new(field)) });
                }
                _ if depth > 0 && is_operator(&name, value) => return Err(self.bare_operator(key, span)),
                _ => {
                    let cause = format!("a field takes a list of values; write [{}]", shown(value.written));
                    return Err(value.refuse(cause));
                }
            }
            self.path.truncate(depth);
        }
        if parts.len() == known {
            return Err(object.refuse(r#"an empty object tests nothing; name a field, as in {"source": ["shop"]}"#));
        }
        Ok(())
    }

    fn bare_operator(&self, key: Json, span: Range<usize>) -> SubscriptionError {
        key.refuse(format!("an operator stands in a list; write [{{{}}}]", shown(&self.out.source[span])))
    }

    fn or(&mut self, list: Json<'t>) -> Parsed<Kind> {
        const FORM: &str = r#"`$or` takes a list of two objects or more, as in [{"a": [1]}, {"b": [2]}]"#;
        if list.json_type() != JsonType::Array || list.parts().nth(1).is_none() {
            return Err(list.refuse(FORM));
        }
        self.open_ors += 1;
        self.out.check_depth(self.path.len() + self.open_ors, list.span().start)?;
        let branch = |item: Json<'t>| match item.json_type() {
            JsonType::Object => Ok((item.span(), self.branch(item)?)),
            _ => Err(item.refuse(FORM)),
        };
        let branches = list.parts().map(branch).collect::<Parsed<_>>()?;
        self.open_ors -= 1;
        Ok(Kind::Or(branches))
    }
}

/// Whether a member can only be meant as an operator. One with a list or with fields in it may be a field of that name.
fn is_operator(name: &str, value: Json) -> bool {
    let takes_no_list = |(_, inner): (Json, Json)| !matches!(inner.json_type(), JsonType::Array | JsonType::Object);
    OPERATORS.contains(&name) && (value.json_type() != JsonType::Object || value.members().any(takes_no_list))
}

pub(super) fn list_clauses(out: &mut Translation, most: usize, clauses: &mut Vec<Clause>) -> Parsed<()> {
    let (parts, keys) = read(out)?;
    list(&parts, &keys, 0, most, out, clauses)
}

fn list(
    parts: &[Part],
    keys: &Strings,
    depth: usize,
    most: usize,
    out: &mut Translation,
    clauses: &mut Vec<Clause>,
) -> Parsed<()> {
    let clause = |span: &Range<usize>, depth, parts: &[Part], out: &mut Translation| {
        let xpath = out.apart(|out| write(parts, keys, out))?;
        Ok(Clause { span: span.clone(), depth, xpath, subjects: Vec::new(), types: Vec::new() })
    };
    for part in parts {
        if clauses.len() >= most {
            break;
        }
        let mut own = clause(&part.span, depth, std::slice::from_ref(part), out)?;
        match &part.kind {
            Kind::Field(field) => {
                own.subjects.push(field.path.iter().map(|&key| keys.get(key)).collect::<Vec<_>>().join("."));
                let tests = field.values.by_type.iter().zip(SCALARS);
                own.types.extend(tests.filter(|(tests, _)| tests.takes_any()).map(|(_, own)| own));
                clauses.push(own);
            }
            Kind::Or(branches) => {
                clauses.push(own);
                for (span, branch) in branches {
                    let has_row = branch.len() > 1 && clauses.len() < most;
                    clauses.extend(has_row.then(|| clause(span, depth + 1, branch, out)).transpose()?);
                    list(branch, keys, depth + 1 + usize::from(has_row), most, out, clauses)?;
                }
            }
        }
    }
    Ok(())
}
