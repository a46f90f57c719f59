//! Reads a JMS selector into a tree, and refuses operands of the wrong type.
//!
//! From the loosest to the tightest, the operators are `OR`, `AND`, `NOT`, then `=`, `<>` and `IS NULL`, then the other
//! comparisons with `BETWEEN`, `LIKE` and `IN`, then `+` and `-`, and then `*`, `/` and `%`.

use std::borrow::Cow;
use std::ops::Range;

use super::tokens::{Token, Tokens};
use crate::expression::error::shown;
use crate::expression::parser::Parsed;
use crate::expression::translate::glob::Glob;
use crate::expression::translate::{SELECTOR, Translation};
use crate::expression::{Comparison, SubscriptionError};

const EQUALITY: u8 = 2;
const ORDER: u8 = 3;
const UNARY: u8 = 6;

pub(super) struct Node<'t> {
    pub(super) span: Range<usize>,
    pub(super) kind: Kind<'t>,
    pub(super) parts: Vec<Node<'t>>,
    height: usize,
}

pub(super) enum Kind<'t> {
    Property(&'t str),
    Text(Cow<'t, str>),
    Number(Cow<'t, str>),
    /// None is `NULL`.
    Truth(Option<bool>),
    /// The operator, as XPath writes it.
    Arithmetic(&'static str),
    Minus,
    Compare(Comparison),
    Between,
    Like(Glob),
    In(Vec<Cow<'t, str>>),
    IsNull,
    Not,
    And,
    Or,
    /// The expression, and the offset of its opening quote.
    XPath(Cow<'t, str>, usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    /// It is read as the type of what it is compared with.
    Property,
    Text,
    Number,
    Condition,
}

impl Node<'_> {
    pub(super) fn own_type(&self) -> Type {
        match self.kind {
            Kind::Property(_) => Type::Property,
            Kind::Text(_) => Type::Text,
            Kind::Number(_) | Kind::Arithmetic(_) | Kind::Minus => Type::Number,
            _ => Type::Condition,
        }
    }
}

pub(super) fn read<'t>(out: &Translation<'t>) -> Parsed<Node<'t>> {
    let start = out.source.len() - out.source.trim_ascii_start().len() + SELECTOR.len();
    let mut reader = Reader { out, tokens: Tokens::new(out.source, start)?, depth: 0 };
    if reader.tokens.next == Token::End {
        return Err(out.error(start, "the selector is empty; to take every message, write TRUE"));
    }
    let root = reader.expression(0)?;
    if reader.tokens.next != Token::End {
        return Err(reader.expected("an operator"));
    }
    reader.check_condition(&root).map(|()| root)
}

struct Reader<'o, 't> {
    out: &'o Translation<'t>,
    tokens: Tokens<'t>,
    depth: usize,
}

impl<'t> Reader<'_, 't> {
    #[cold]
    fn expected(&self, wanted: &str) -> SubscriptionError {
        let found = match self.tokens.next {
            Token::End => "but the selector ends".into(),
            Token::Word(word) if word.starts_with(char::is_alphabetic) => format!("found the keyword `{word}`"),
            _ => format!("found `{}`", shown(self.tokens.written())),
        };
        self.out.error(self.tokens.span.start, format!("expected {wanted}, {found}"))
    }

    fn expect(&mut self, word: &'static str) -> Parsed<()> {
        if self.tokens.eat(word)? { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn refuse<T>(&self, node: &Node, cause: &str) -> Parsed<T> {
        Err(self.out.error(node.span.start, cause))
    }

    fn check_condition(&self, node: &Node) -> Parsed<()> {
        match node.own_type() {
            Type::Condition | Type::Property => Ok(()),
            _ => self.refuse(node, "expected a condition, such as a > 1, but this is only a value"),
        }
    }

    /// A node that ends with the last token.
    fn node(&self, start: usize, kind: Kind<'t>, parts: Vec<Node<'t>>) -> Parsed<Node<'t>> {
        let tests_text =
            matches!(kind, Kind::In(_) | Kind::Like(_)) || parts.iter().any(|part| part.own_type() == Type::Text);
        for part in &parts {
            let written = &self.out.source[part.span.clone()];
            match (&kind, part.own_type(), &part.kind) {
                (.., Kind::Arithmetic("-"))
                    if tests_text && written.chars().all(|one| one == '-' || one.is_alphabetic()) =>
                {
                    let cause = format!(
                        "`-` subtracts; for a property of that name, write XPATH '${} = \"x\"'",
                        shown(written)
                    );
                    return self.refuse(part, &cause);
                }
                (Kind::Not | Kind::And | Kind::Or, ..) => self.check_condition(part)?,
                (Kind::Compare(_), _, Kind::Truth(None)) => {
                    return self.refuse(part, "a comparison with NULL is never true; write IS NULL or IS NOT NULL");
                }
                (Kind::Compare(comparison), ..) if comparison.is_equality() => {}
                (Kind::Compare(_) | Kind::Between, Type::Text | Type::Condition, _) => {
                    return self.refuse(part, "only numbers have an order; text and truth take `=` and `<>`");
                }
                (Kind::In(_), Type::Text | Type::Number | Type::Condition, _) => {
                    return self.refuse(part, "only a property can stand before IN");
                }
                _ => {}
            }
        }
        if let (Kind::Compare(_), [Node { kind: Kind::Truth(_), .. }, right]) = (&kind, &parts[..])
            && matches!(right.kind, Kind::Text(_) | Kind::Number(_))
        {
            return self.refuse(right, "TRUE and FALSE equal no text and no number");
        }
        let height = parts.iter().map(|part| part.height + 1).max().unwrap_or(0);
        self.out.check_depth(height, start)?;
        Ok(Node { span: start..self.tokens.last_end, kind, parts, height })
    }

    /// Reads operands joined by operators of precedence `lowest` or more.
    fn expression(&mut self, lowest: u8) -> Parsed<Node<'t>> {
        let start = self.tokens.span.start;
        self.out.check_depth(self.depth, start)?;
        self.depth += 1;
        let mut left = self.operand()?;
        while let Token::Word(word) = self.tokens.next
            && let Some(precedence) = precedence(word).filter(|&own| own >= lowest)
        {
            self.tokens.take()?;
            left = self.operation(word, precedence, start, left)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    /// Reads what follows an operator.
    fn operation(&mut self, word: &'static str, precedence: u8, start: usize, left: Node<'t>) -> Parsed<Node<'t>> {
        let kind = match word {
            "OR" => Kind::Or,
            "AND" => Kind::And,
            "=" => Kind::Compare(Comparison::Equal),
            "<>" => Kind::Compare(Comparison::NotEqual),
            "<" => Kind::Compare(Comparison::Less),
            "<=" => Kind::Compare(Comparison::LessOrEqual),
            ">" => Kind::Compare(Comparison::Greater),
            ">=" => Kind::Compare(Comparison::GreaterOrEqual),
            "BETWEEN" => Kind::Between,
            "/" => Kind::Arithmetic("div"),
            "%" => Kind::Arithmetic("mod"),
            "+" | "-" | "*" => Kind::Arithmetic(word),
            "LIKE" => return self.like().and_then(|glob| self.node(start, Kind::Like(glob), vec![left])),
            "IN" => return self.list().and_then(|list| self.node(start, Kind::In(list), vec![left])),
            "IS" => {
                let is_negated = self.tokens.eat("NOT")?;
                self.expect("NULL")?;
                let test = self.node(start, Kind::IsNull, vec![left])?;
                return if is_negated { self.node(start, Kind::Not, vec![test]) } else { Ok(test) };
            }
            _ => {
                let Token::Word(word @ ("BETWEEN" | "IN" | "LIKE")) = self.tokens.next else {
                    return Err(self.expected("BETWEEN, IN or LIKE after NOT"));
                };
                self.tokens.take()?;
                let test = self.operation(word, precedence, start, left)?;
                return self.node(start, Kind::Not, vec![test]);
            }
        };
        let mut parts = vec![left, self.expression(precedence + 1)?];
        if word == "BETWEEN" {
            self.expect("AND")?;
            parts.push(self.expression(precedence + 1)?);
        }
        while precedence < EQUALITY && self.tokens.eat(word)? {
            parts.push(self.expression(precedence + 1)?);
        }
        self.node(start, kind, parts)
    }

    fn operand(&mut self) -> Parsed<Node<'t>> {
        let start = self.tokens.span.start;
        if let Token::End | Token::Word(_) = self.tokens.next
            && !["(", "+", "-", "NOT", "TRUE", "FALSE", "NULL", "XPATH"].map(Token::Word).contains(&self.tokens.next)
        {
            return Err(self.expected("a property or a value"));
        }
        let (kind, parts) = match self.tokens.take()? {
            Token::Name(name) if self.tokens.next == Token::Word("(") => {
                let cause =
                    format!("a selector has no functions, such as `{}`; XPATH '...' can call them", shown(name));
                return Err(self.out.error(start, cause));
            }
            Token::Name(name) => (Kind::Property(name), Vec::new()),
            Token::Text(text) => (Kind::Text(text), Vec::new()),
            Token::Number(number) => (Kind::Number(number), Vec::new()),
            Token::Word("(") => {
                let inner = self.expression(0)?;
                return self.expect(")").map(|()| Node { span: start..self.tokens.last_end, ..inner });
            }
            Token::Word("+") => return self.expression(UNARY),
            Token::Word("-") => match self.expression(UNARY)? {
                Node { kind: Kind::Number(number), .. } => {
                    let negated = number.strip_prefix('-').map_or_else(|| format!("-{number}"), String::from);
                    (Kind::Number(negated.into()), Vec::new())
                }
                operand => (Kind::Minus, vec![operand]),
            },
            Token::Word("NOT") => (Kind::Not, vec![self.expression(EQUALITY)?]),
            Token::Word("XPATH") => {
                let quote = self.tokens.span.start;
                (Kind::XPath(self.text("an expression in single quotes")?, quote), Vec::new())
            }
            word => (Kind::Truth((word != Token::Word("NULL")).then(|| word == Token::Word("TRUE"))), Vec::new()),
        };
        self.node(start, kind, parts)
    }

    fn text(&mut self, wanted: &str) -> Parsed<Cow<'t, str>> {
        let Token::Text(text) = &mut self.tokens.next else { return Err(self.expected(wanted)) };
        let text = std::mem::take(text);
        self.tokens.take().map(|_| text)
    }

    fn list(&mut self) -> Parsed<Vec<Cow<'t, str>>> {
        const WANTED: &str = "text in single quotes (for numbers, write a = 1 OR a = 2)";
        self.expect("(")?;
        let mut list = vec![self.text(WANTED)?];
        while self.tokens.eat(",")? {
            list.push(self.text(WANTED)?);
        }
        self.expect(")").map(|()| list)
    }

    /// The escape counts only before `%`, `_` and itself.
    fn like(&mut self) -> Parsed<Glob> {
        let (pattern, mut escape, mut glob) = (self.text("a pattern in single quotes")?, None, Glob::default());
        if self.tokens.eat("ESCAPE")? {
            let start = self.tokens.span.start;
            let one = self.text("a character in single quotes")?.parse::<char>();
            escape = Some(one.map_err(|_| self.out.error(start, "ESCAPE takes one character"))?);
        }
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            match characters.next_if(|&next| Some(character) == escape && [character, '%', '_'].contains(&next)) {
                Some(escaped) => glob.push(escaped),
                None if character == '%' => _ = glob.push_many(),
                None if character == '_' => glob.push_one(),
                None => glob.push(character),
            }
        }
        Ok(glob)
    }
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "OR" => 0,
        "AND" => 1,
        "=" | "<>" | "IS" => EQUALITY,
        "<" | "<=" | ">" | ">=" | "BETWEEN" | "IN" | "LIKE" | "NOT" => ORDER,
        "+" | "-" => ORDER + 1,
        "*" | "/" | "%" => ORDER + 2,
        _ => return None,
    })
}
