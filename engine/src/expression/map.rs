//! `path ! map{'key': value, ...}`, which may end a subscription and shapes its results.

use super::cursor::Cursor;
use super::error::shown;
use super::parser::{Parsed, Reader};
use super::{Expr, ExprId, Text};

/// The right side of a `!`.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    /// Where the `!` stands.
    pub(crate) start: usize,
    pub(crate) fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub(crate) key: Text,
    pub(crate) value: ExprId,
}

impl Cursor<'_> {
    /// Whether `! map{` comes next.
    pub(super) fn at_map(mut self) -> bool {
        self.eat(b'!') && self.eat_word("map") && self.peek() == b'{'
    }
}

impl Reader<'_> {
    /// Reads from the `!` to the end of the text.
    #[cold]
    pub(super) fn map(&mut self) -> Parsed<Map> {
        let start = self.cursor.offset;
        self.cursor.eat(b'!');
        self.cursor.eat_word("map");
        self.cursor.peek();
        let (text, first) = (self.cursor.text, self.tree().expr_count());
        let bound: foldhash::HashSet<_> = self.parser.bindings.iter().map(|known| &text[known.name.span()]).collect();
        let (open, mut fields, mut keys) = (self.cursor.offset, Vec::new(), foldhash::HashSet::default());
        self.cursor.offset += 1;
        let mut more = !matches!(self.cursor.peek(), b'}' | 0);
        while more {
            let (quote, key) = self.key()?;
            let name = self.tree().str(key);
            if !keys.insert(name.to_owned()) {
                let cause = format!("the map has the key '{}' already", shown(name));
                return Err(self.cursor.error(quote, cause));
            }
            fields.push(Field { key, value: self.field_value()? });
            more = self.cursor.eat(b',');
        }
        self.close(open, b'}', "an operator, `,` or `}`")?;
        self.cursor.peek();
        if !self.cursor.rest().is_empty() {
            let cause =
                "the map must end the subscription; put a test in a predicate, as in `//item[a = 1] ! map{...}`";
            return Err(self.cursor.error(self.cursor.offset, cause));
        }
        for id in (first..self.tree().expr_count()).map(|id| ExprId(id as u32)) {
            if matches!(*self.tree().expr(id), Expr::Property(name) if bound.contains(self.tree().str(name))) {
                return Err(self
                    .refuse(id, "a map cannot read a variable from before it; bind it with `let` in the map's value"));
            }
        }
        Ok(Map { start, fields })
    }

    /// Reads the colon too. Also gives the key's place.
    fn key(&mut self) -> Parsed<(usize, Text)> {
        let (b'\'' | b'"') = self.cursor.peek() else {
            return Err(self.cursor.expected("a key in quotes, as in `map{'name': title}`"));
        };
        let key = (self.cursor.offset, self.quoted()?);
        if self.cursor.eat(b':') { Ok(key) } else { Err(self.cursor.expected("`:` after the key")) }
    }

    fn field_value(&mut self) -> Parsed<ExprId> {
        self.cursor.peek();
        let (start, mut ahead) = (self.cursor.offset, self.cursor);
        if matches!((ahead.name(), ahead.peek()), ("map" | "array", b'{') | ("", b'[' | b'{')) {
            return Err(self.cursor.error(start, "a map cannot hold a map or an array; give each value its own key"));
        }
        let value = self.nested(0)?;
        self.single_value(value)
    }
}
