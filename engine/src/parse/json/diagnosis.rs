//! Finds the first fault of a JSON text that simd-json has refused, as it gives neither a cause nor a sure place.

use crate::document::json_escape;
use crate::parse::error::{IN_A_ROW, Scanned, expected, fault, too_deep, unclosed, utf8};

/// What Python and others write for the numbers that JSON lacks.
const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub(crate) fn check(message: &[u8], max_depth: usize) -> Scanned<()> {
    let text = utf8(message, "")?;
    let mut cursor = JsonCursor { text, at: text.len() - text.strip_prefix('\u{FEFF}').unwrap_or(text).len() };
    let mut closers = Vec::new();
    loop {
        if closers.last() == Some(&b'}') {
            cursor.key()?;
        }
        match cursor.next_token() {
            Some(b'{' | b'[') if closers.len() >= max_depth => return too_deep(cursor.at, max_depth),
            Some(opener @ (b'{' | b'[')) => {
                cursor.at += 1;
                let closer = if opener == b'{' { b'}' } else { b']' };
                if !cursor.eat_token(closer) {
                    closers.push(closer);
                    continue;
                }
            }
            Some(b'"') => cursor.string()?,
            _ if NON_FINITE.iter().any(|word| text[cursor.at..].starts_with(word)) => {
                return fault(cursor.at, "JSON has no NaN or Infinity; have the sender write null or a string");
            }
            Some(b'-' | b'0'..=b'9') => cursor.number()?,
            _ if ["true", "false", "null"].iter().any(|word| cursor.eat(word)) => {}
            _ => return cursor.expected("a value"),
        }
        loop {
            match closers.last() {
                None if cursor.next_token().is_none() => return Ok(()),
                None if text[cursor.at..].starts_with(['{', '[', '"', '\u{1E}', '\u{FEFF}']) => {
                    return fault(
                        cursor.at,
                        format!("expected the end of the message, found another value; {IN_A_ROW}"),
                    );
                }
                None => return cursor.expected("the end of the message"),
                Some(_) if cursor.eat_token(b',') => break,
                Some(&closer) if cursor.eat_token(closer) => closers.pop(),
                Some(&closer) => return cursor.expected(&format!("',' or '{}'", char::from(closer))),
            };
        }
    }
}

struct JsonCursor<'a> {
    text: &'a str,
    at: usize,
}

impl JsonCursor<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn expected<T>(&self, wanted: &str) -> Scanned<T> {
        expected(self.text, self.at, wanted)
    }

    fn eat(&mut self, literal: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(literal.as_bytes());
        self.at += if found { literal.len() } else { 0 };
        found
    }

    fn next_token(&mut self) -> Option<u8> {
        while matches!(self.peek(), Some(b' ' | b'\t' | b'\n' | b'\r')) {
            self.at += 1;
        }
        self.peek()
    }

    fn eat_token(&mut self, token: u8) -> bool {
        // Keep the branch: Rust 1.94 to 1.96 can miscompile `at += usize::from(found)` (rust-lang/rust#158206).
        if self.next_token() != Some(token) {
            return false;
        }
        self.at += 1;
        true
    }

    fn key(&mut self) -> Scanned<()> {
        if self.next_token() != Some(b'"') {
            return self.expected("a key in double quotes");
        }
        self.string()?;
        if self.eat_token(b':') { Ok(()) } else { self.expected("':'") }
    }

    fn string(&mut self) -> Scanned<()> {
        let start = self.at;
        self.at += 1;
        while !self.eat("\"") {
            match self.peek() {
                None => return unclosed(start, "this string"),
                Some(byte @ ..b' ') => return fault(self.at, format!("a string must write U+{byte:04X} as an escape")),
                Some(b'\\') => self.escape()?,
                Some(_) => self.at += 1,
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Scanned<()> {
        let rest = &self.text.as_bytes()[self.at..];
        self.at += match json_escape(rest) {
            Some((_, len)) => len,
            None => return fault(self.at, "this is not an escape of JSON; a backslash is written \\\\"),
        };
        Ok(())
    }

    fn number(&mut self) -> Scanned<()> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") {
            self.digits()?;
        } else if self.digits().is_ok() {
            return fault(start, "a number cannot have a leading zero");
        }
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            let _ = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        match self.text[start..self.at].parse() {
            Ok(f64::INFINITY | f64::NEG_INFINITY) => fault(start, "this number is too large for a double"),
            _ => Ok(()),
        }
    }

    fn digits(&mut self) -> Scanned<()> {
        let count = self.text.as_bytes()[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { self.expected("a digit") }
    }
}
