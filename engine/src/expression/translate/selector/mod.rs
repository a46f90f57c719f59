//! JMS selectors, as ActiveMQ reads them, on properties that are text.
//!
//! A condition of SQL is true, false or unknown, and one of XPath is only true or false. So each is written as one of two
//! questions: whether it is true, or whether it is false. `NOT` swaps the question, and unknown answers no to both.
//!
//! | Selector | It is true | It is false |
//! |---|---|---|
//! | `n > 5` | `$n>5` | `$n<=5` |
//! | `a = 'x' AND n > 5` | `$a='x' and $n>5` | `$a!='x' or $n<=5` |

mod grammar;
mod tokens;

use super::{Clause, Translation, is_long_integer, push_literal};
use crate::document::JsonType;
use crate::expression::Comparison;
use crate::expression::parser::Parsed;
use grammar::{Kind, Node, Type};

/// As Java, Python and SQL write them.
const TRUTHS: [&str; 2] = ["('false','False','FALSE')", "('true','True','TRUE')"];

pub(super) fn translate(out: &mut Translation) -> Parsed<()> {
    let root = grammar::read(out)?;
    visit(&root, &mut |node| {
        if let Kind::XPath(xpath, quote) = &node.kind {
            out.embedded.push((xpath.to_string(), *quote));
        }
    });
    out.condition(&root, true)
}

fn visit<'n, 't>(node: &'n Node<'t>, each: &mut impl FnMut(&'n Node<'t>)) {
    each(node);
    node.parts.iter().for_each(|part| visit(part, each));
}

impl Translation<'_> {
    /// Writes that a condition has this truth. What is written can stand beside `and`.
    fn condition(&mut self, node: &Node, truth: bool) -> Parsed<()> {
        self.mark(node.span.start)?;
        match (&node.kind, &node.parts[..]) {
            (Kind::And | Kind::Or, parts) => {
                self.all_or_any(matches!(node.kind, Kind::And) == truth, parts, |out, part| out.condition(part, truth))?
            }
            (Kind::Not, [part]) => self.condition(part, !truth)?,
            (Kind::Truth(own), _) => self.constant(*own == Some(truth)),
            (Kind::Property(_), _) => self.value(node).xpath.extend(["=", TRUTHS[usize::from(truth)]]),
            (Kind::XPath(xpath, _), _) => self.xpath.extend([if truth { "boolean(" } else { "not(" }, xpath, ")"]),
            (&Kind::Compare(comparison), [left, right]) => self.comparison(comparison, [left, right], truth)?,
            (Kind::Between, [value, least, most]) => {
                let ends = [(Comparison::GreaterOrEqual, least), (Comparison::LessOrEqual, most)];
                self.all_or_any(truth, ends, |out, (comparison, end)| out.comparison(comparison, [value, end], truth))?;
            }
            (Kind::In(list), [property]) => {
                self.value(property).push(if truth { "=(" } else { "[not(.=(" });
                self.join(list, ",", |out, text| {
                    push_literal(&mut out.xpath, text);
                    Ok(())
                })?;
                self.push(if truth { ")" } else { "))]" });
            }
            (Kind::Like(glob), [subject]) => match subject.kind {
                Kind::Property(_) => {
                    self.value(subject).push(if truth { "[" } else { "[not(" });
                    glob.write(".", &mut self.xpath);
                    self.push(if truth { "]" } else { ")]" });
                }
                Kind::Text(ref text) => {
                    let mut literal = String::new();
                    push_literal(&mut literal, text);
                    self.push(if truth { "(" } else { "not(" });
                    glob.write(&literal, &mut self.xpath);
                    self.push(")");
                }
                _ => self.constant(false),
            },
            (Kind::IsNull, [part]) => {
                self.push(if truth { "not(" } else { "(" });
                self.is_known(part)?;
                self.push(")");
            }
            _ => unreachable!("the grammar lets nothing else be a condition"),
        }
        Ok(())
    }

    fn constant(&mut self, holds: bool) {
        self.push(if holds { "true()" } else { "false()" });
    }

    fn all_or_any<T>(
        &mut self,
        is_all: bool,
        parts: impl IntoIterator<Item = T>,
        write: impl FnMut(&mut Self, T) -> Parsed<()>,
    ) -> Parsed<()> {
        self.push(if is_all { "" } else { "(" });
        self.join(parts, if is_all { " and " } else { " or " }, write)?;
        self.push(if is_all { "" } else { ")" });
        Ok(())
    }

    fn is_known(&mut self, node: &Node) -> Parsed<()> {
        match node.own_type() {
            Type::Property => _ = self.value(node),
            Type::Text => self.constant(true),
            // Only NaN differs from itself.
            Type::Number => _ = self.between(node, "=", node),
            Type::Condition => self.all_or_any(false, [true, false], |out, truth| out.condition(node, truth))?,
        }
        Ok(())
    }

    fn comparison(&mut self, written: Comparison, [left, right]: [&Node; 2], truth: bool) -> Parsed<()> {
        use Comparison::*;
        let (comparison, sign) = match (written, truth) {
            (Equal, true) | (NotEqual, false) => (Equal, "="),
            (NotEqual, true) | (Equal, false) => (NotEqual, "!="),
            (Less, true) | (GreaterOrEqual, false) => (Less, "<"),
            (GreaterOrEqual, true) | (Less, false) => (GreaterOrEqual, ">="),
            (Greater, true) | (LessOrEqual, false) => (Greater, ">"),
            (LessOrEqual, true) | (Greater, false) => (LessOrEqual, "<="),
        };
        match (left.own_type(), right.own_type(), &right.kind) {
            _ if !comparison.is_equality() => _ = self.between(left, sign, right),
            (Type::Text | Type::Number | Type::Condition, Type::Property, _) => {
                self.comparison(comparison, [right, left], true)?;
            }
            (Type::Property | Type::Text, Type::Text, _) => _ = self.between(left, sign, right),
            (Type::Property | Type::Condition, _, &Kind::Truth(Some(wanted))) => {
                self.condition(left, wanted == (comparison == Equal))?;
            }
            (Type::Property | Type::Condition, Type::Condition, _) => {
                self.all_or_any(false, [true, false], |out, own| {
                    let sides = [(left, own), (right, own == (comparison == Equal))];
                    out.all_or_any(true, sides, |out, (side, truth)| out.condition(side, truth))
                })?
            }
            // They are compared as numbers if both are, and as text otherwise. So are numbers too long for a double.
            (Type::Property, Type::Property, _) => {
                self.push("(");
                self.between(left, sign, right).push(if comparison == Equal {
                    " or (number("
                } else {
                    " and not(number("
                });
                self.value(left).push("[.>-9e15 and .<9e15])=number(");
                self.value(right).push(")))");
            }
            // Another integer can be the same double, but a number with a point or an exponent means that double.
            (Type::Property, _, Kind::Number(digits)) if is_long_integer(digits) => {
                self.value(left).push(if comparison == Equal { "[(" } else { "[.<0 or .>=0][not(" });
                self.xpath.extend([".='", digits, "' or .=", digits, "e0 and translate(.,'.eE','')!=.)]"]);
            }
            (Type::Property | Type::Number, Type::Number, _) if comparison == Equal => {
                _ = self.between(left, sign, right)
            }
            // XPath's `!=` would hold for text that is no number.
            (Type::Property, _, Kind::Number(number)) => self.value(left).xpath.extend(["[.<0 or .>=0]!=", number]),
            (Type::Property | Type::Number, Type::Number, _) => {
                self.all_or_any(false, ["<", ">"], |out, sign| {
                    out.between(left, sign, right);
                    Ok(())
                })?;
            }
            _ => self.constant(false),
        }
        Ok(())
    }

    fn between(&mut self, left: &Node, sign: &str, right: &Node) -> &mut Self {
        self.value(left).push(sign);
        self.value(right)
    }

    /// Writes a property, a text or a number.
    fn value(&mut self, node: &Node) -> &mut Self {
        match (&node.kind, &node.parts[..]) {
            (Kind::Property(name), _) if name.is_ascii() && !name.contains('$') => self.xpath.extend(["$", name]),
            (Kind::Property(name), _) => self.xpath.extend(["$'", name, "'"]),
            (Kind::Text(text), _) => push_literal(&mut self.xpath, text),
            (Kind::Number(number), _) => self.push(number),
            (kind, parts) => {
                let (opening, operator) = if let Kind::Arithmetic(sign) = kind { ("(", *sign) } else { ("(-", "") };
                for (place, part) in parts.iter().enumerate() {
                    self.xpath.extend(if place == 0 { [opening, "", ""] } else { [" ", operator, " "] });
                    match part.own_type() {
                        Type::Property | Type::Number => _ = self.value(part),
                        Type::Text | Type::Condition => self.push("number('')"),
                    }
                }
                self.push(")");
            }
        }
        self
    }
}

pub(super) fn list_clauses(out: &mut Translation, most: usize, clauses: &mut Vec<Clause>) -> Parsed<()> {
    let root = grammar::read(out)?;
    let mut waiting = vec![(&root, 0)];
    while let Some((node, depth)) = waiting.pop().filter(|_| clauses.len() < most) {
        let xpath = out.apart(|out| out.condition(node, true))?;
        let mut clause = Clause { span: node.span.clone(), depth, xpath, subjects: Vec::new(), types: Vec::new() };
        if let Kind::And | Kind::Or = node.kind {
            waiting.extend(node.parts.iter().rev().map(|part| (part, depth + 1)));
        } else {
            visit(node, &mut |part| match part.kind {
                Kind::Property(name) => clause.subjects.push(name.into()),
                Kind::Number(_) => clause.types = vec![JsonType::Number],
                _ => {}
            });
        }
        clauses.push(clause);
    }
    Ok(())
}
