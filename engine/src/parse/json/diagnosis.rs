//! Finds the first fault of a JSON text that simd-json has refused, as it gives neither a cause nor a sure place.

use crate::parse::error::{Scanned, expected, fault, too_deep, unclosed, utf8};

pub(in crate::parse) fn check(message: &[u8], max_depth: usize) -> Scanned<()> {
    let text = utf8(message, "")?;
    let mut reader = Reader { text, at: text.len() - text.strip_prefix('\u{FEFF}').unwrap_or(text).len() };
    let mut closers = Vec::new();
    loop {
        if closers.last() == Some(&b'}') {
            reader.key()?;
        }
        match reader.next_token() {
            Some(b'{' | b'[') if closers.len() >= max_depth => return too_deep(reader.at, max_depth),
            Some(opener @ (b'{' | b'[')) => {
                reader.at += 1;
                let closer = if opener == b'{' { b'}' } else { b']' };
                if !reader.eat_token(closer) {
                    closers.push(closer);
                    continue;
                }
            }
            Some(b'"') => reader.string()?,
            Some(b'-' | b'0'..=b'9') => reader.number()?,
            _ if ["true", "false", "null"].iter().any(|word| reader.eat(word)) => {}
            _ => return reader.expected("a value"),
        }
        loop {
            match closers.last() {
                None if reader.next_token().is_none() => return Ok(()),
                None => return reader.expected("the end of the message"),
                Some(_) if reader.eat_token(b',') => break,
                Some(&closer) if reader.eat_token(closer) => closers.pop(),
                Some(&closer) => return reader.expected(&format!("',' or '{}'", char::from(closer))),
            };
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl Reader<'_> {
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
        let start = self.at;
        if matches!(self.text.as_bytes()[start + 1..], [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..]) {
            self.at += 2;
            return Ok(());
        }
        match self.code_unit() {
            None => fault(start, "this is not an escape of JSON; a backslash is written \\\\"),
            Some(0xD800..0xDC00) if matches!(self.code_unit(), Some(0xDC00..0xE000)) => Ok(()),
            Some(0xD800..0xE000) => fault(start, "this escape is half of a surrogate pair"),
            Some(_) => Ok(()),
        }
    }

    fn code_unit(&mut self) -> Option<u32> {
        let digits = self.text.get(self.at..self.at + 6)?.strip_prefix("\\u")?;
        self.at += 6;
        digits.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))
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
