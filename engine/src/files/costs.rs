//! Reads a costs file.

use std::io::Read;
use std::str::FromStr;

use foldhash::HashMap;

use super::subscriptions::{bind, line_text, read_lines};
use super::{BadLine, FileError, Line};
use crate::costs::{Cost, Edit, Name, Synonym, Table};
use crate::expression::{Axis, Expr, NodeTest, Parser, Start, Step, number, shown};
use crate::{Costs, Namespaces};

const LONGEST_LINE: usize = 1 << 20;
const FORMS: &str = "write `insert NAME COST`, `delete NAME COST` or `rename NAME SYNONYM COST`";

impl Costs {
    /// Reads a costs file. `reader` needs no buffer. For text, use [`str::parse`].
    ///
    /// # Errors
    /// If the file cannot be read or has bad lines.
    pub fn read(reader: impl Read) -> Result<Self, FileError> {
        let mut loader = Loader::default();
        let bad_lines = read_lines(reader, LONGEST_LINE, |Line { number, message, .. }| {
            let bytes = message.map_err(|_| format!("the line is longer than {LONGEST_LINE} bytes; split it"));
            let taken = bytes.and_then(line_text).and_then(|line| loader.take(number, line.trim_start()));
            taken.map_err(|cause| BadLine::new(number, cause))
        })?;
        if bad_lines.is_empty() { Ok(loader.table.finish()) } else { Err(FileError::BadLines(bad_lines)) }
    }
}

impl FromStr for Costs {
    type Err = FileError;

    fn from_str(text: &str) -> Result<Self, FileError> {
        Self::read(text.as_bytes())
    }
}

#[derive(Default)]
struct Loader {
    table: Table,
    namespaces: Namespaces,
    parser: Parser,
    /// The line that gave each its cost.
    lines: HashMap<Priced, u64>,
}

#[derive(PartialEq, Eq, Hash)]
enum Priced {
    Name(Name<Box<str>>, Edit),
    Value(Box<str>, Box<str>),
}

#[derive(Clone, Copy)]
enum Word<'l> {
    Bare(&'l str),
    Quoted(&'l str),
}

impl Loader {
    fn take(&mut self, number: u64, line: &str) -> Result<(), String> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        self.table.add_line(line);
        if bind(line, &mut self.namespaces)? {
            return Ok(());
        }
        let words = words(line)?;
        let [Word::Bare(edit), subject, ref synonyms @ .., cost] = words[..] else { return Err(FORMS.into()) };
        match (edit.to_ascii_lowercase().as_str(), synonyms) {
            ("insert", []) => self.set(number, subject, Edit::Insert, read_cost(cost)?),
            ("delete", []) => self.set(number, subject, Edit::Delete, read_cost(cost)?),
            ("rename", [_, ..]) => {
                let cost = read_cost(cost)?;
                synonyms.iter().try_for_each(|&synonym| self.rename(number, subject, synonym, cost))
            }
            _ => Err(FORMS.into()),
        }
    }

    fn rename(&mut self, number: u64, subject: Word, synonym: Word, cost: Cost) -> Result<(), String> {
        if let (Word::Quoted(value), Word::Quoted(synonym)) = (subject, synonym) {
            self.table.add_value(value, synonym, cost);
            return self.claim(number, Priced::Value(value.into(), synonym.into()));
        }
        let synonym = self.name(synonym)?;
        self.set(number, subject, Edit::Rename(synonym), cost)
    }

    fn set(&mut self, number: u64, subject: Word, edit: Edit, cost: Cost) -> Result<(), String> {
        let name = self.name(subject)?.name;
        if name.is_attribute && edit == Edit::Insert {
            return Err("only an element can stand between two steps; remove the `@`".into());
        }
        self.table.add_edit(name.clone(), edit.clone(), cost);
        self.claim(number, Priced::Name(name, edit))
    }

    fn claim(&mut self, number: u64, priced: Priced) -> Result<(), String> {
        self.lines.insert(priced, number).map_or(Ok(()), |earlier| Err(format!("line {earlier} prices the same edit")))
    }

    fn name(&mut self, word: Word) -> Result<Synonym, String> {
        let Word::Bare(word) = word else {
            return Err("a value in quotes can only be renamed to another; write a name without quotes".into());
        };
        let no_name = || {
            format!(
                "`{}` is not a name; write one as `a`, `p:a`, `@a` or `*`, and a value in straight quotes",
                shown(word)
            )
        };
        let tree = self.parser.parse_as_written(word, &self.namespaces, false).map_err(|error| {
            let prefix = word.trim_start_matches('@').split_once(':').map(|(prefix, _)| prefix);
            let is_unbound = prefix.is_some_and(|prefix| {
                Namespaces::new().bind(prefix, "urn:").is_ok() && self.namespaces.get(prefix).is_none()
            });
            if is_unbound { error.cause().into() } else { no_name() }
        })?;
        let Expr::Path(Start::Context, steps) = *tree.expr(tree.root()) else { return Err(no_name()) };
        match *tree.steps(steps) {
            [
                Step { axis: axis @ (Axis::Child | Axis::Attribute), test: NodeTest::Name { uri, local }, predicates },
            ] if tree.list(predicates).is_empty() => {
                let [uri, local] = [uri, local].map(|text| text.map(|text| Box::from(tree.str(text))));
                let keeps_namespace = uri.as_deref() == Some("") && !word.contains('{');
                let uri = uri.filter(|_| !keeps_namespace);
                Ok(Synonym { name: Name { is_attribute: axis == Axis::Attribute, uri, local }, keeps_namespace })
            }
            _ => Err(no_name()),
        }
    }
}

/// The words of a line, up to its comment.
fn words(mut rest: &str) -> Result<Vec<Word<'_>>, String> {
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
        let (word, after) = match first {
            '\'' | '"' => {
                let (value, after) = rest[1..].split_once(first).ok_or_else(|| format!("a {first} is not closed"))?;
                (Word::Quoted(value), after)
            }
            _ => {
                let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                (Word::Bare(word), after)
            }
        };
        words.push(word);
        rest = after.trim_start();
    }
    Ok(words)
}

fn read_cost(word: Word) -> Result<Cost, String> {
    let (Word::Bare(text) | Word::Quoted(text)) = word;
    let number = number::parse(text);
    match (word, Cost::of(number)) {
        (Word::Bare(_), _) if text.eq_ignore_ascii_case("never") => Ok(Cost::NEVER),
        (_, Some(Cost::FREE)) if number > 0.0 => {
            Err("costs are counted in millionths; write 0, or 0.000001 or more".into())
        }
        (Word::Bare(_), Some(cost)) => Ok(cost),
        _ => Err(format!(
            "`{}` is not a cost; end the line with a number such as 0, 1 or 0.5, or with `never`",
            shown(text)
        )),
    }
}
