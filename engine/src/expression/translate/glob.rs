//! The wildcards of `LIKE` and of `{"wildcard": ...}`, as the simplest XPath that says the same.
//!
//! `ab%` is `starts-with(., 'ab')` and `a_b%` adds `substring(., 3, 1) = 'b'`, which the index answers alone. `%a_b%`
//! takes `matches(., 'a.b', 's')`.

use super::push_literal;

/// With more pieces, one search beats taking the text apart.
const MOST_PLACED: usize = 8;

#[derive(PartialEq)]
enum Piece {
    Text(String),
    One,
    Many,
}

#[derive(Default)]
pub(super) struct Glob(Vec<Piece>);

impl Glob {
    pub(super) fn push(&mut self, character: char) {
        match self.0.last_mut() {
            Some(Piece::Text(text)) => text.push(character),
            _ => self.0.push(Piece::Text(character.into())),
        }
    }

    /// Any one character.
    pub(super) fn push_one(&mut self) {
        self.0.push(Piece::One);
    }

    /// Any text. Returns false if that is there already.
    pub(super) fn push_many(&mut self) -> bool {
        let is_new = self.0.last() != Some(&Piece::Many);
        self.0.extend(is_new.then_some(Piece::Many));
        is_new
    }

    /// Appends the test that all of `subject` fits. It can stand beside `and`.
    pub(super) fn write(&self, subject: &str, out: &mut String) {
        use Piece::*;
        let call = |function: &str, text: &str, end: &str, out: &mut String| {
            out.extend([function, "(", subject, ","]);
            push_literal(out, text);
            out.push_str(end);
        };
        match &self.0[..] {
            [] => out.extend([subject, "=''"]),
            [Many] => out.push_str("true()"),
            [Text(whole)] => {
                out.extend([subject, "="]);
                push_literal(out, whole);
            }
            [Text(start), Many] => call("starts-with", start, ")", out),
            [Many, Text(end)] => call("ends-with", end, ")", out),
            [Many, Text(part), Many] => call("contains", part, ")", out),
            [Text(start), Many, Text(end)] => {
                call("starts-with", start, ") and ", out);
                call("ends-with", end, ")", out);
                if may_overlap(start, end) {
                    let least = start.chars().count() + end.chars().count();
                    out.extend([" and string-length(", subject, ")>=", itoa::Buffer::new().format(least)]);
                }
            }
            pieces if pieces.len() <= MOST_PLACED && !pieces[..pieces.len() - 1].contains(&Many) => {
                self.write_placed(subject, out)
            }
            _ => call("matches", &self.regex(), ",'s')", out),
        }
    }

    /// Only the last piece may be `Many`, so each text has its place.
    fn write_placed(&self, subject: &str, out: &mut String) {
        let (mut tests, mut place) = (Vec::new(), 1);
        for piece in &self.0 {
            let mut literal = String::new();
            match piece {
                Piece::Text(text) => {
                    push_literal(&mut literal, text);
                    let len = text.chars().count();
                    tests.push(match place {
                        1 => format!("starts-with({subject},{literal})"),
                        _ => format!("substring({subject},{place},{len})={literal}"),
                    });
                    place += len;
                }
                Piece::One => place += 1,
                Piece::Many => {}
            }
        }
        tests.extend(match self.0[..] {
            [.., Piece::Text(_), Piece::Many] => None,
            [.., Piece::Many] => Some(format!("string-length({subject})>={}", place - 1)),
            _ => Some(format!("string-length({subject})={}", place - 1)),
        });
        out.push_str(&tests.join(" and "));
    }

    fn regex(&self) -> String {
        let mut regex = String::from(if self.0[0] == Piece::Many { "" } else { "^" });
        for (place, piece) in self.0.iter().enumerate() {
            match piece {
                Piece::Many if place == 0 => {}
                Piece::Many if place + 1 == self.0.len() => return regex,
                Piece::Many => regex.push_str(".*"),
                Piece::One => regex.push('.'),
                Piece::Text(text) => text.chars().for_each(|character| {
                    regex.extend(r"\.?*+{}()[]|^$".contains(character).then_some('\\').into_iter().chain([character]));
                }),
            }
        }
        regex + "$"
    }
}

/// Whether a text could have both and be shorter than the two, as `aba` has `ab` and `ba`. Long ones are not tried.
fn may_overlap(start: &str, end: &str) -> bool {
    let shorter = start.len().min(end.len());
    shorter > 256 || (1..=shorter).any(|shared| start.as_bytes().ends_with(&end.as_bytes()[..shared]))
}
