//! From a tree back to XPath. What is written is read again, and is used only if it means the same.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::proof::covers;
use super::read::Reader;
use super::tree::{Axis, Match, Name, Op, Rank, Tree};
use crate::Namespaces;
use crate::document::XML_NAMESPACE;
use crate::expression::push_literal;
use crate::expression::text::{Form, Moment};
use crate::plan::type_for;
use crate::support::characters::{is_name_character, is_name_start};

impl Reader {
    /// An expression that an engine accepts, and that matches just where `tree` holds.
    pub(super) fn write(&mut self, tree: &Tree, namespaces: &Namespaces) -> Option<String> {
        let xpath = Writer { namespaces, ignore_namespaces: self.ignore_namespaces }.condition(tree, DOCUMENT)?;
        let (read, is_exact) = self.tree(&xpath, namespaces).ok()?;
        (is_exact && covers(&read, tree) && covers(tree, &read)).then_some(xpath)
    }
}

/// What value tests are about.
#[derive(Clone, Copy)]
struct Subject<'a> {
    text: &'a str,
    form: Option<Form>,
    /// The text is a path whose first node is meant, so a comparison must convert it.
    is_first: bool,
    is_document: bool,
}

const NODE: Subject = Subject { text: ".", form: None, is_first: false, is_document: false };
const DOCUMENT: Subject = Subject { text: "(/)", is_document: true, ..NODE };

struct Writer<'a> {
    namespaces: &'a Namespaces,
    ignore_namespaces: bool,
}

impl Writer<'_> {
    /// Only an `or` comes in parentheses, so the result can stand beside `and`.
    fn condition(&self, tree: &Tree, subject: Subject) -> Option<String> {
        if let Some(comparison) = comparison(tree, subject) {
            return Some(comparison);
        }
        let Subject { text, form, is_document, .. } = subject;
        Some(match &tree.op {
            Op::All => self.all(&tree.below, subject)?,
            Op::Any if tree.below.is_empty() => "false()".into(),
            // It would have been a comparison if all its constants could be written.
            Op::Any if tree.below.iter().all(|one| is_value(one, form)) => return None,
            Op::Any => {
                let (values, others): (Vec<_>, Vec<_>) =
                    tree.below.iter().cloned().partition(|one| is_value(one, form));
                let list = (!values.is_empty()).then(|| Tree::any(values));
                let any: Option<Vec<_>> = list.iter().chain(&others).map(|one| self.condition(one, subject)).collect();
                format!("({})", any?.join(" or "))
            }
            Op::Not => format!("not({})", self.all(&tree.below, subject)?),
            Op::Step(Axis::Document, _) => self.all(&tree.below, DOCUMENT)?,
            Op::Step(Axis::Flat, _) => format!("flattened({})", self.all(&tree.below, DOCUMENT)?),
            Op::Step(Axis::Descendant, Name(None)) if is_document && is_one_attribute(&tree.below) => {
                self.path(&tree.below[0], "//")?
            }
            Op::Step(..) => self.path(tree, if is_document { "/" } else { "" })?,
            Op::Children(name, least) => {
                format!("count({})>={least}", self.step(Axis::Child, name, if is_document { "/" } else { "" })?)
            }
            Op::First => {
                let (steps, tests) = tree.chain();
                let path = steps.iter().enumerate().map(|(index, step)| match step {
                    Op::Step(axis, name) => self.step(*axis, name, if index > 0 || is_document { "/" } else { "" }),
                    _ => None,
                });
                self.all(tests, Subject { text: &path.collect::<Option<String>>()?, is_first: true, ..NODE })?
            }
            Op::As(form) => {
                let function = match form {
                    Form::Lower => "lower-case",
                    Form::Upper => "upper-case",
                    Form::Date => "xs:date",
                    Form::DateTime => "xs:dateTime",
                    _ => return self.all(&tree.below, Subject { form: Some(*form), ..subject }),
                };
                self.all(&tree.below, Subject { text: &format!("{function}({text})"), form: Some(*form), ..NODE })?
            }
            Op::Text(_, words) if form == Some(Form::Words) => {
                format!("contains-word({text},{})", literal(words.trim_matches(' '))?)
            }
            Op::Text(_, prefix) if form == Some(Form::Ipv6) => {
                let digits = prefix.strip_prefix(':')?;
                let first = Ipv6Addr::from_bits(u128::from_str_radix(&format!("{digits:0<32}"), 16).ok()?);
                format!("in-cidr({text},'{first}/{}')", 4 * digits.len())
            }
            Op::Text(Match::Normalized, value) => format!("normalize-space({text})={}", literal(value)?),
            Op::Text(Match::StartsWith, part) => format!("starts-with({text},{})", literal(part)?),
            Op::Text(Match::Contains, part) => format!("contains({text},{})", literal(part)?),
            Op::Text(Match::EndsWith, part) => format!("ends-with({text},{})", literal(part)?),
            Op::Range(least, most) if form == Some(Form::Ipv4) => {
                let [least, most] = [least, most].map(|end| end.number() as u32);
                format!("in-cidr({text},'{}/{}')", Ipv4Addr::from_bits(least), (least ^ most).leading_zeros())
            }
            Op::Range(Rank::LEAST, Rank::GREATEST) => {
                let [below, rest] =
                    [(Rank::LEAST, Rank(-1)), (Rank(0), Rank::GREATEST)].map(|ends| side(ends, subject));
                format!("({} or {})", below?, rest?)
            }
            &Op::Range(least, most) => {
                format!("{} and {}", side((least, Rank::GREATEST), subject)?, side((Rank::LEAST, most), subject)?)
            }
            Op::Text(Match::Equals, _) | Op::Position(..) | Op::Hole => return None,
        })
    }

    fn all(&self, trees: &[Tree], subject: Subject) -> Option<String> {
        let all: Option<Vec<_>> = trees.iter().map(|tree| self.condition(tree, subject)).collect();
        Some(if trees.is_empty() { "true()".into() } else { all?.join(" and ") })
    }

    /// The step `tree` and all below it. `slash` stands before it, unless it starts a relative path.
    fn path(&self, tree: &Tree, slash: &str) -> Option<String> {
        let Op::Step(axis, name) = &tree.op else { return None };
        let mut path = self.step(*axis, name, slash)?;
        let (position, rest) = tree.split_position();
        match position.first().map(|position| &position.op) {
            Some(Op::Position(_, 0)) => path += "[last()]",
            Some(Op::Position(_, place)) => path += &format!("[{place}]"),
            _ => {}
        }
        if let [test] = rest
            && let Some(comparison) = comparison(test, Subject { text: &path, ..NODE })
        {
            return Some(comparison);
        }
        // One step goes on the path, where it adds nothing to the depth of the expression.
        let steps = rest.iter().filter(|step| matches!(step.op, Op::Step(axis, _) if axis.leads_down()));
        let next = steps.max_by_key(|step| step.size).filter(|next| rest.len() == 1 || !ends_in_list(next));
        for test in rest.iter().filter(|&test| Some(test) != next) {
            let test = self.condition(test, NODE)?;
            let bare = test.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
            path += &format!("[{}]", bare.filter(|inner| !inner.contains(['(', ')'])).unwrap_or(&test));
        }
        next.map_or(Some(String::new()), |next| self.path(next, "/")).map(|next| path + &next)
    }

    fn step(&self, axis: Axis, name: &Name, slash: &str) -> Option<String> {
        let named = |axis: &str| Some(format!("{slash}{axis}{}", self.name(name, axis != "@")?));
        match axis {
            Axis::Property => {
                let name = &name.0.as_ref()?.local;
                Some(if is_name(name) { format!("${name}") } else { format!("${}", literal(name)?) })
            }
            Axis::Attribute => named("@"),
            Axis::Text => Some(format!("{slash}text()")),
            // A comparison refuses these words where they stand bare.
            Axis::Child if slash.is_empty() => named("")
                .map(|step| if matches!(&*step, "true" | "false" | "null") { format!("./{step}") } else { step }),
            Axis::Child => named(""),
            Axis::Descendant => named(if slash.is_empty() { ".//" } else { "/" }),
            Axis::FollowingSibling => named("following-sibling::"),
            Axis::PrecedingSibling => named("preceding-sibling::"),
            Axis::Following => named("following::"),
            Axis::Preceding => named("preceding::"),
            Axis::Ancestor => named("ancestor::"),
            Axis::Parent => named("parent::"),
            Axis::Above => Some(format!("{slash}parent::node()")),
            Axis::Document | Axis::Flat => None,
        }
    }

    fn name(&self, name: &Name, is_element: bool) -> Option<String> {
        let Some(named) = &name.0 else { return Some("*".into()) };
        let (local, unprefixed) = (&named.local, self.namespaces.get("").filter(|_| is_element).unwrap_or(""));
        let key = || Some(format!("?{}", literal(local)?));
        if let Some(own_type) = named.uri.as_deref().and_then(type_for) {
            let step = if is_name(local) && unprefixed.is_empty() { local.to_string() } else { key()? };
            return Some(format!("{step}[json-type()='{}']", own_type.name()));
        }
        Some(match named.uri.as_deref() {
            Some("") if !is_name(local) => key()?,
            None if !is_name(local) => format!("*[local-name()={}]", literal(local)?),
            None if !self.ignore_namespaces => format!("*:{local}"),
            Some(XML_NAMESPACE) => format!("xml:{local}"),
            Some(uri) if uri != unprefixed => {
                match self.namespaces.iter().find(|&(prefix, bound)| bound == uri && !prefix.is_empty()) {
                    Some((prefix, _)) => format!("{prefix}:{local}"),
                    None => format!("Q{{{uri}}}{local}"),
                }
            }
            _ => local.to_string(),
        })
    }
}

/// The test as one comparison, if it is one. That holds of a path if it holds of one of its nodes.
fn comparison(test: &Tree, subject: Subject) -> Option<String> {
    let equality = |sign: &str, values: &[Tree]| {
        let constant = |value: &Tree| match &value.op {
            _ if !is_value(value, subject.form) => None,
            Op::Text(_, text) => literal(text),
            Op::Range(rank, _) => constant(*rank, subject.form),
            _ => None,
        };
        let list = values.iter().map(constant).collect::<Option<Vec<_>>>()?.join(",");
        let left = operand(subject, if matches!(values.first()?.op, Op::Text(..)) { "string" } else { "number" });
        Some(if values.len() == 1 { format!("{left}{sign}{list}") } else { format!("{left}{sign}({list})") })
    };
    match (&test.op, &test.below[..]) {
        (Op::Not, [_]) if subject.form.is_none() => equality("!=", &test.below),
        (&Op::Range(least, most), _) if (least == Rank::LEAST) != (most == Rank::GREATEST) => {
            side((least, most), subject)
        }
        _ => equality("=", test.operands(Op::Any)),
    }
}

/// The planner repeats a path for each item of a list, so a path that has predicates is better kept apart from it.
fn ends_in_list(step: &Tree) -> bool {
    matches!(step.split_position().1, [only] if only.op == Op::Any || ends_in_list(only))
}

fn is_one_attribute(trees: &[Tree]) -> bool {
    matches!(trees, [only] if matches!(only.op, Op::Step(Axis::Attribute, _)))
}

/// Whether it can be an item of a list.
fn is_value(test: &Tree, form: Option<Form>) -> bool {
    match test.op {
        Op::Text(test, _) => test == Match::Equals,
        Op::Range(least, most) => least == most && least.number().is_finite() && form != Some(Form::Ipv4),
        _ => false,
    }
}

fn operand(subject: Subject, conversion: &str) -> String {
    if subject.is_first { format!("{conversion}({})", subject.text) } else { subject.text.into() }
}

/// A range with one end. The planner has turned `>5` into "at least the number after 5", and this turns it back.
fn side((least, most): (Rank, Rank), subject: Subject) -> Option<String> {
    let spellings = match most {
        Rank::GREATEST => [(">=", least), (">", Rank(least.0 - 1))],
        _ => [("<=", most), ("<", Rank(most.0 + 1))],
    };
    let written = spellings.into_iter().filter_map(|(sign, end)| Some(sign.to_owned() + &constant(end, subject.form)?));
    Some(operand(subject, "number") + &written.min_by_key(String::len)?)
}

pub(super) fn constant(rank: Rank, form: Option<Form>) -> Option<String> {
    let number = Some(rank.number()).filter(|number| number.is_finite())?;
    if matches!(form, Some(Form::Date | Form::DateTime)) {
        let date = jiff::Timestamp::from_microsecond((number * 1e6).round() as i64).ok()?.to_string();
        return (Moment::parse(&date)?.instant() == number).then(|| format!("xs:dateTime('{date}')"));
    }
    // A long integer is refused in an equality, unless it has an exponent.
    Some(if number == 0.0 || (1e-5..1e15).contains(&number.abs()) {
        format!("{number}")
    } else {
        format!("{number:e}")
    })
}

/// A pattern can escape a line break and so stand in a file, where XPath with the same text could not.
fn literal(text: &str) -> Option<String> {
    let mut written = String::new();
    push_literal(&mut written, text);
    (!text.contains(['\n', '\r', '\0'])).then_some(written)
}

fn is_name(text: &str) -> bool {
    text.starts_with(is_name_start) && text.chars().all(is_name_character)
}
