//! The tokens of a JMS selector.

use std::borrow::Cow;
use std::ops::Range;

use crate::expression::SubscriptionError;
use crate::expression::parser::Parsed;

const KEYWORDS: [&str; 13] =
    ["AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE", "XPATH", "XQUERY"];
/// The longer come first.
const SIGNS: [&str; 14] = ["<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", ","];
/// What people bring from other languages, and what to write instead.
const SLIPS: [(&str, &str); 9] = [
    ("=>", "`>=`"),
    ("=<", "`<=`"),
    ("‘", "a straight quote"),
    ("!=", "`<>`"),
    ("==", "`=`"),
    ("&&", "AND"),
    ("||", "OR"),
    ("!", "NOT"),
    ("\"", "text in single quotes"),
];

#[derive(Clone, PartialEq)]
pub(super) enum Token<'t> {
    /// A keyword in capitals, or a sign.
    Word(&'static str),
    Name(&'t str),
    Text(Cow<'t, str>),
    /// As XPath writes it.
    Number(Cow<'t, str>),
    End,
}

pub(super) struct Tokens<'t> {
    source: &'t str,
    pub(super) next: Token<'t>,
    pub(super) span: Range<usize>,
    /// Where the token before the next one ends.
    pub(super) last_end: usize,
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

impl<'t> Tokens<'t> {
    pub(super) fn new(source: &'t str, start: usize) -> Parsed<Self> {
        let mut tokens = Self { source, next: Token::End, span: start..start, last_end: start };
        tokens.take().map(|_| tokens)
    }

    pub(super) fn written(&self) -> &'t str {
        &self.source[self.span.clone()]
    }

    /// Gives the next token, and reads the one after it.
    pub(super) fn take(&mut self) -> Parsed<Token<'t>> {
        let rest = after_comments(&self.source[self.span.end..]);
        let start = self.source.len() - rest.len();
        let (token, len) = token(rest).map_err(|cause| SubscriptionError::at(self.source, start, cause))?;
        (self.last_end, self.span) = (self.span.end, start..start + len);
        Ok(std::mem::replace(&mut self.next, token))
    }

    /// Takes the next token if it is this word.
    pub(super) fn eat(&mut self, word: &'static str) -> Parsed<bool> {
        if self.next == Token::Word(word) { self.take().map(|_| true) } else { Ok(false) }
    }
}

/// `--` is a comment only if a line ends after it, so `a = --1` has two minus signs.
fn after_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        let after = match text.as_bytes() {
            [b'-', b'-', ..] => text.split_once(['\n', '\r']),
            [b'/', b'*', ..] => text[2..].split_once("*/"),
            _ => None,
        };
        let Some((_, after)) = after else { return text };
        text = after;
    }
}

/// The first token, and its length.
fn token(text: &str) -> Result<(Token<'_>, usize), String> {
    Ok(match text.as_bytes() {
        [] => (Token::End, 0),
        [b'/', b'*', ..] => return Err("this comment is never closed; add `*/`".into()),
        [b'=', b'=' | b'>' | b'<', ..] => return Err(stray(text)),
        [b'\'', ..] => quoted(text).ok_or("this `'` is never closed; add `'`")?,
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text)?,
        [first, ..] if first.is_ascii_punctuation() && !is_in_name(char::from(*first)) => {
            let sign = SIGNS.into_iter().find(|sign| sign.as_bytes()[0] == *first && text.starts_with(sign));
            sign.map(|sign| (Token::Word(sign), sign.len())).ok_or_else(|| stray(text))?
        }
        _ => match &text[..text.find(|character| !is_in_name(character)).unwrap_or(text.len())] {
            "" => return Err(stray(text)),
            name => {
                let keyword = KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(name));
                (keyword.map_or(Token::Name(name), Token::Word), name.len())
            }
        },
    })
}

#[cold]
fn stray(text: &str) -> String {
    match SLIPS.iter().find(|(wrong, _)| text.starts_with(wrong)) {
        Some((wrong, right)) => format!("a selector has no `{wrong}`; write {right}"),
        None if text.starts_with('.') => "a name has no dots; for another property, write XPATH '$a.b = 1'".into(),
        None if text.starts_with(char::is_whitespace) => "this is no ordinary space; write one".into(),
        None => format!("a selector has no {:?}", text.chars().next().unwrap_or_default()),
    }
}

fn quoted(text: &str) -> Option<(Token<'_>, usize)> {
    let mut end = 0;
    while text[end..].starts_with('\'') {
        end += text[end + 1..].find('\'')? + 2;
    }
    let inside = &text[1..end - 1];
    Some((Token::Text(if inside.contains('\'') { inside.replace("''", "'").into() } else { inside.into() }), end))
}

/// Java's numbers: `010` is octal, `0xFF` is hexadecimal, and `10L` is a long.
fn number(text: &str) -> Result<(Token<'_>, usize), String> {
    let digits = |from: usize, radix| from + text[from..].chars().take_while(|digit| digit.is_digit(radix)).count();
    let in_radix = |from: usize, end: usize, radix| match i64::from_str_radix(&text[from..end], radix) {
        Ok(value) => Ok((Token::Number(value.to_string().into()), end)),
        Err(_) if radix == 8 => {
            Err("a number that starts with 0 is octal, and this is none; leave out the 0".to_owned())
        }
        Err(_) => Err("a hexadecimal number has from 1 digit to 63 bits".to_owned()),
    };
    if let [b'0', b'x' | b'X', ..] = text.as_bytes() {
        return in_radix(2, digits(2, 16), 16);
    }
    let whole = digits(0, 10);
    let mut end = if text[whole..].starts_with('.') { digits(whole + 1, 10) } else { whole };
    if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] | [b'e' | b'E', b'0'..=b'9', ..] = text.as_bytes()[end..] {
        end = digits(end + 2, 10);
    }
    match text.as_bytes() {
        _ if end > whole => Ok((Token::Number(text[..end].into()), end)),
        [b'0', ..] => in_radix(0, end, 8),
        _ => Ok((Token::Number(text[..end].into()), end + usize::from(text[end..].starts_with(['l', 'L'])))),
    }
}
