//! Entities, and their expansion within a budget and without recursion.

use std::cell::Cell;
use std::rc::Rc;

use hashbrown::HashMap;

use crate::document::predefined_entity;
use crate::parse::ScanOptions;
use crate::parse::error::{Excerpt, Scanned, fault};
use crate::parse::xml::cursor::{Cursor, Reference, less_than_in_value, undefined_entity};

/// Escaping makes text six times as long at most, and all of it must stay within a span's reach.
const MAX_BUDGET: usize = 256 << 20;

pub(super) struct Entity {
    /// As a reference writes it.
    reference: String,
    /// None if it is defined outside the message.
    replacement: Option<String>,
    is_open: Cell<bool>,
}

pub(super) struct Entities {
    /// By their reference, such as `&name;` or `%name;`.
    declared: HashMap<String, Rc<Entity>>,
    /// The bytes that may still be added to the document.
    budget: Cell<usize>,
    options: ScanOptions,
    is_capped: bool,
}

impl Entities {
    pub(super) fn new(message_len: usize, options: ScanOptions) -> Self {
        let budget = message_len.saturating_mul(options.max_expansion_ratio).max(options.max_expansion_bytes);
        let is_capped = budget > MAX_BUDGET;
        Self { declared: HashMap::new(), budget: Cell::new(budget.min(MAX_BUDGET)), options, is_capped }
    }

    /// The first declaration of a name counts.
    pub(super) fn declare(&mut self, sign: char, name: &str, replacement: Option<String>) {
        let entity = Entity { reference: format!("{sign}{name};"), replacement, is_open: Cell::new(false) };
        self.declared.entry(entity.reference.clone()).or_insert(Rc::new(entity));
    }

    pub(super) fn is_declared(&self, reference: &str) -> bool {
        self.declared.contains_key(reference)
    }

    /// None if the message does not hold the entity.
    pub(super) fn enter(&self, at: usize, reference: &str) -> Scanned<Option<Flow>> {
        let Some(entity) = self.declared.get(reference) else { return Ok(None) };
        let Some(replacement) = &entity.replacement else { return Ok(None) };
        self.spend(at, replacement.len())?;
        Ok(Some(Flow::Enter(entity.clone())))
    }

    pub(super) fn spend(&self, at: usize, bytes: usize) -> Scanned<()> {
        let Some(left) = self.budget.get().checked_sub(bytes) else {
            let ScanOptions { max_expansion_bytes: bytes, max_expansion_ratio: ratio, .. } = self.options;
            let limit = if self.is_capped {
                format!("{} MiB, which no option raises", MAX_BUDGET >> 20)
            } else {
                format!("{bytes} bytes (max_expansion_bytes) and {ratio} times the message (max_expansion_ratio)")
            };
            return fault(at, format!("entities and attribute defaults expand past the limit of {limit}"));
        };
        self.budget.set(left);
        Ok(())
    }

    /// Reads the reference at the cursor. If it stands for a character, that goes to `push`.
    pub(super) fn resolve(&self, cursor: &mut Cursor, push: impl FnOnce(char)) -> Scanned<Flow> {
        let at = cursor.at;
        match cursor.reference()? {
            Reference::Character(character) => push(character),
            Reference::Entity(name) => match predefined_entity(name) {
                Some(character) => push(character),
                None => {
                    return self.enter(at, &cursor.text[at..cursor.at])?.map_or_else(|| undefined_entity(at, name), Ok);
                }
            },
        }
        Ok(Flow::Next)
    }

    /// Reads a quoted attribute value, and normalises it. A CRLF is one line end only in the message itself.
    pub(super) fn attribute_value(&self, cursor: &mut Cursor, in_entity: bool) -> Scanned<String> {
        let start = cursor.at + 1;
        let end = start + cursor.quoted()?.len();
        let mut value = String::new();
        expand(&mut Cursor { text: &cursor.text[..end], at: start }, |cursor, nesting| {
            let Some(character) = cursor.text[cursor.at..].chars().next() else { return Ok(Flow::Finish) };
            match character {
                '&' => return self.resolve(cursor, |found| value.push(found)),
                '<' => return less_than_in_value(cursor.at),
                '\r' if !in_entity && nesting.depth == 0 && cursor.rest().starts_with(b"\r\n") => {}
                '\t' | '\n' | '\r' => value.push(' '),
                _ => value.push(character),
            }
            cursor.at += character.len_utf8();
            Ok(Flow::Next)
        })?;
        Ok(value)
    }
}

/// What to read next.
pub(super) enum Flow {
    Next,
    Enter(Rc<Entity>),
    /// The text in hand, an entity's or the outermost, is at its end.
    Finish,
}

#[derive(Clone, Copy)]
pub(super) struct Nesting {
    /// The number of entities that are open.
    pub(super) depth: usize,
    /// The offset in the outermost text: of the cursor, or of the reference that led here.
    pub(super) origin: usize,
}

/// Lets `read` take `outermost` piece by piece, and the entities that it asks for in their places.
pub(super) fn expand(
    outermost: &mut Cursor,
    mut read: impl FnMut(&mut Cursor, Nesting) -> Scanned<Flow>,
) -> Scanned<()> {
    let mut open: Vec<(Rc<Entity>, usize)> = Vec::new();
    let mut origin = 0;
    loop {
        let depth = open.len();
        let flow = match open.last_mut() {
            None => {
                origin = outermost.at;
                read(outermost, Nesting { depth, origin })?
            }
            Some((entity, at)) => {
                let mut cursor = Cursor { text: entity.replacement.as_deref().unwrap_or(""), at: *at };
                let flow = read(&mut cursor, Nesting { depth, origin })
                    .or_else(|inner| fault(origin, format!("in {}: {}", Excerpt(&entity.reference), inner.cause)))?;
                *at = cursor.at;
                flow
            }
        };
        match flow {
            Flow::Next => {}
            Flow::Enter(entity) if entity.is_open.replace(true) => {
                return fault(origin, format!("the entity {} refers to itself", Excerpt(&entity.reference)));
            }
            Flow::Enter(entity) => open.push((entity, 0)),
            Flow::Finish => match open.pop() {
                Some((entity, _)) => entity.is_open.set(false),
                None => return Ok(()),
            },
        }
    }
}
