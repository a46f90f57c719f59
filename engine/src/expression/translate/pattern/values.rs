//! The list of a pattern's field, as a test for each type of value.
//!
//! `["a", {"prefix": "b"}, null]` tests a string with `.='a' or starts-with(.,'b')`, takes any null, and takes nothing
//! else.

use std::borrow::Cow;
use std::net::Ipv6Addr;

use super::json::Json;
use crate::document::JsonType;
use crate::expression::error::shown;
use crate::expression::parser::Parsed;
use crate::expression::text::Network;
use crate::expression::translate::glob::Glob;
use crate::expression::translate::{is_long_integer, push_literal};
use crate::expression::{advice, number};

pub(super) const SCALARS: [JsonType; 4] = [JsonType::String, JsonType::Number, JsonType::Boolean, JsonType::Null];

pub(super) const OPERATORS: [&str; 9] =
    ["anything-but", "cidr", "equals-ignore-case", "exactly", "exists", "numeric", "prefix", "suffix", "wildcard"];

/// What the values of one type must pass: any one of these.
#[derive(Default)]
pub(super) struct Tests {
    takes_all: bool,
    /// Constants with commas between them, and how many.
    equals: (String, usize),
    /// Conditions with `or` between them.
    others: String,
}

impl Tests {
    pub(super) fn takes_any(&self) -> bool {
        self.takes_all || self.equals.1 > 0 || !self.others.is_empty()
    }

    /// Appends ` and` and the tests, unless every value passes.
    pub(super) fn write_after_type(&self, out: &mut String) {
        if !self.takes_all {
            let is_bare = self.others.is_empty();
            out.push_str(if is_bare { " and " } else { " and (" });
            self.write(out);
            out.push_str(if is_bare { "" } else { ")" });
        }
    }

    fn write(&self, out: &mut String) {
        match &self.equals {
            (_, 0) => {}
            (only, 1) => out.extend([".=", only]),
            (list, _) => out.extend([".=(", list, ")"]),
        }
        out.extend([if self.equals.1 > 0 && !self.others.is_empty() { " or " } else { "" }, &self.others]);
    }

    /// Where to write the next constant.
    fn constant(&mut self) -> &mut String {
        self.equals.0.push_str(if self.equals.1 > 0 { "," } else { "" });
        self.equals.1 += 1;
        &mut self.equals.0
    }

    /// Where to write the next condition.
    fn condition(&mut self) -> &mut String {
        self.others.push_str(if self.others.is_empty() { "" } else { " or " });
        &mut self.others
    }

    fn add_number(&mut self, value: Json) -> Parsed<()> {
        finite(value)?;
        match is_long_integer(value.written) {
            true => push_literal(self.constant(), value.written),
            false => self.constant().push_str(value.written),
        }
        Ok(())
    }

    /// `function` is empty for equality.
    fn add_text(&mut self, function: &str, text: &str, ignores_case: bool) {
        // Only the small sigma depends on where it stands.
        let (subject, text) = match ignores_case {
            false => (".", text.into()),
            true if text.contains(['Σ', 'σ', 'ς']) => ("upper-case(.)", Cow::from(text.to_uppercase())),
            true => ("lower-case(.)", text.to_lowercase().into()),
        };
        let out = self.condition();
        out.extend(if function.is_empty() { ["", "", subject, "="] } else { [function, "(", subject, ","] });
        push_literal(out, &text);
        out.push_str(if function.is_empty() { "" } else { ")" });
    }

    fn add_wildcard(&mut self, value: Json) -> Parsed<()> {
        let (text, mut glob) = (string("wildcard", value)?, Glob::default());
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            match character {
                '*' if glob.push_many() => {}
                '*' => return Err(value.refuse("a wildcard cannot have two `*` in a row; one takes any text")),
                '\\' => glob.push(characters.next().filter(|next| "*\\".contains(*next)).ok_or_else(|| {
                    value.refuse(r"in a wildcard, a backslash escapes only `*` and itself; for one, write \\\\")
                })?),
                _ => glob.push(character),
            }
        }
        glob.write(".", self.condition());
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Values {
    /// In the order of [`SCALARS`].
    pub(super) by_type: [Tests; 4],
    /// It has `{"exists": false}`.
    pub(super) takes_absence: bool,
}

impl Values {
    pub(super) fn read(list: Json) -> Parsed<Self> {
        let mut values = Self::default();
        list.parts().next().ok_or_else(|| list.refuse("an empty list matches nothing; list the values to match"))?;
        list.parts().try_for_each(|value| values.add(value))?;
        Ok(values)
    }

    fn add(&mut self, value: Json) -> Parsed<()> {
        let [strings, numbers, booleans, nulls] = &mut self.by_type;
        match value.json_type() {
            JsonType::String => match string("", value)? {
                // An IPv6 address has many spellings, and EventBridge takes them all.
                text if !text.contains('.') && text.contains(':') && text.parse::<Ipv6Addr>().is_ok() => {
                    strings.add_text("in-cidr", &text, false);
                }
                text => push_literal(strings.constant(), &text),
            },
            JsonType::Number => numbers.add_number(value)?,
            JsonType::Boolean => push_literal(booleans.constant(), value.written),
            JsonType::Null => nulls.takes_all = true,
            JsonType::Array => return Err(value.refuse("a list cannot hold a list; write the values side by side")),
            JsonType::Object => return self.add_operator(value),
        }
        Ok(())
    }

    fn add_operator(&mut self, object: Json) -> Parsed<()> {
        let (key, name, value) = operator(object)?;
        let [strings, numbers, ..] = &mut self.by_type;
        match &*name {
            "anything-but" => self.add_exclusion(value)?,
            "cidr" => strings.add_text("in-cidr", &network(value)?.to_string(), false),
            "equals-ignore-case" => strings.add_text("", &string(&name, value)?, true),
            "exactly" => push_literal(strings.constant(), &string(&name, value)?),
            "exists" => match value.written {
                "true" => self.by_type.iter_mut().for_each(|tests| tests.takes_all = true),
                "false" => self.takes_absence = true,
                _ => return Err(value.refuse("`exists` takes true or false, without quotes")),
            },
            "numeric" => add_range(value, numbers)?,
            "prefix" | "suffix" if value.json_type() == JsonType::Object => match operator(value)? {
                (_, inner, text) if inner == "equals-ignore-case" => {
                    strings.add_text(affix_function(&name), &string(&inner, text)?, true);
                }
                (key, ..) => return Err(key.refuse(format!("`{name}` takes a string, or `equals-ignore-case`"))),
            },
            "prefix" | "suffix" => strings.add_text(affix_function(&name), &string(&name, value)?, false),
            "wildcard" => strings.add_wildcard(value)?,
            _ => {
                let unknown = advice::unknown("operator", &name, OPERATORS.into_iter());
                return Err(
                    key.refuse(format!("{unknown}; for a key in the items of an array, leave out the outer `[...]`"))
                );
            }
        }
        Ok(())
    }

    /// `anything-but` takes every value of the other types.
    fn add_exclusion(&mut self, mut value: Json) -> Parsed<()> {
        let (mut excluded, mut how) = (Tests::default(), None);
        if value.json_type() == JsonType::Object {
            let (key, name, inner) = operator(value)?;
            (how, value) = (Some((key, name)), inner);
        }
        let items: Vec<_> = if value.json_type() == JsonType::Array { value.parts().collect() } else { vec![value] };
        let own_type = items.first().map_or(JsonType::String, |first| first.json_type());
        if items.is_empty() {
            return Err(value.refuse("`anything-but` needs a value to exclude"));
        }
        if let Some((key, name)) = &how
            && !["equals-ignore-case", "prefix", "suffix", "wildcard"].contains(&&**name)
        {
            return Err(
                key.refuse("in `anything-but`, the operators are equals-ignore-case, prefix, suffix and wildcard")
            );
        }
        for item in items {
            match (how.as_ref().map(|(_, name)| &**name), item.json_type()) {
                (None, JsonType::String) if own_type == JsonType::String => {
                    push_literal(excluded.constant(), &string("", item)?);
                }
                (None, JsonType::Number) if own_type == JsonType::Number => excluded.add_number(item)?,
                (None, _) => {
                    return Err(item.refuse("`anything-but` takes either strings or numbers, and nothing else"));
                }
                (Some("wildcard"), _) => excluded.add_wildcard(item)?,
                (Some(name @ "equals-ignore-case"), _) => excluded.add_text("", &string(name, item)?, true),
                (Some(name), _) if item.written == "\"\"" => {
                    return Err(item.refuse(format!("every string has the empty {name}, so this excludes them all")));
                }
                (Some(name), _) => excluded.add_text(affix_function(name), &string(name, item)?, false),
            }
        }
        for (tests, other) in self.by_type.iter_mut().zip(SCALARS) {
            if other == own_type {
                tests.condition().push_str("not(");
                excluded.write(&mut tests.others);
                tests.others.push(')');
            } else {
                tests.takes_all = true;
            }
        }
        Ok(())
    }
}

fn affix_function(operator: &str) -> &'static str {
    if operator == "prefix" { "starts-with" } else { "ends-with" }
}

/// The key, its text and the value of an object that must have one member.
fn operator<'t>(object: Json<'t>) -> Parsed<(Json<'t>, Cow<'t, str>, Json<'t>)> {
    let mut members = object.members();
    match (members.next(), members.next()) {
        (Some((key, value)), None) => Ok((key, string("", key)?, value)),
        (None, _) => Err(object.refuse(r#"expected an operator, as in {"prefix": "a"}"#)),
        (_, Some((second, _))) => Err(second.refuse("an operator must stand alone in its `{...}`")),
    }
}

pub(super) fn string<'t>(operator: &str, value: Json<'t>) -> Parsed<Cow<'t, str>> {
    let advice =
        if value.json_type() == JsonType::Array { "; for several, repeat the operator in the list" } else { "" };
    value.string()?.ok_or_else(|| value.refuse(format!("`{operator}` takes a string{advice}")))
}

fn finite(value: Json) -> Parsed<f64> {
    match number::parse(value.written) {
        number if number.is_finite() => Ok(number),
        number if number.is_nan() => Err(value.refuse("expected a number, without quotes")),
        _ => Err(value.refuse("this number is too large")),
    }
}

/// Bits past the length are ignored.
fn network(value: Json) -> Parsed<Network> {
    let text = string("cidr", value)?;
    Network::around(&text).filter(|_| text.contains('/')).ok_or_else(|| {
        value.refuse(format!(r#""{}" is not a network; write it as "10.0.0.0/8" or "2001:db8::/32""#, shown(&text)))
    })
}

fn add_range(list: Json, numbers: &mut Tests) -> Parsed<()> {
    const FORM: &str = r#"`numeric` takes a comparison, as in [">", 0], or a range, as in [">", 0, "<=", 5]"#;
    let items: Vec<_> = if list.json_type() == JsonType::Array { list.parts().take(5).collect() } else { Vec::new() };
    let sign = |item: Json<'_>, allowed: &[&'static str], cause: &str| {
        let text = item.string()?;
        allowed.iter().copied().find(|&sign| Some(sign) == text.as_deref()).ok_or_else(|| item.refuse(cause))
    };
    match items[..] {
        [comparison, limit] => match sign(comparison, &["=", "<", "<=", ">", ">="], "expected =, <, <=, > or >=")? {
            "=" => numbers.add_number(limit)?,
            sign => finite(limit).map(|_| numbers.condition().extend([".", sign, limit.written]))?,
        },
        [lower, least, upper, most] => {
            let lower = sign(lower, &[">", ">="], "a range starts with its lower bound, after > or >=")?;
            let upper = sign(upper, &["<", "<="], "a range ends with its upper bound, after < or <=")?;
            if finite(least)? >= finite(most)? {
                return Err(most.refuse("the upper bound must be above the lower one"));
            }
            numbers.condition().extend([".", lower, least.written, " and .", upper, most.written]);
        }
        _ => return Err(list.refuse(FORM)),
    }
    Ok(())
}
