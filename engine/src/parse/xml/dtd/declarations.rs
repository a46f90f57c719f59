//! Reads a document type declaration.

use super::entities::{Entities, Flow, Nesting, expand};
use super::grammar::{Attribute, Content, Grammar, Particle};
use super::{AttributeKind, Dtd};
use crate::document::push_lines;
use crate::parse::ScanOptions;
use crate::parse::error::{Excerpt, Scanned, fault};
use crate::parse::xml::cursor::{Cursor, Reference, less_than_in_value, split_name};

pub(super) struct DtdReader {
    pub(super) dtd: Dtd,
    /// Only a DTD file has its grammar kept. It is an external subset, where an entity's value may use others.
    pub(super) grammar: Option<Grammar>,
    is_standalone: bool,
    /// Set after a parameter entity that is not read, since it could have overridden what follows.
    is_skipping: bool,
}

/// Starts at `<!DOCTYPE`.
pub(super) fn read(cursor: &mut Cursor, is_standalone: bool, options: ScanOptions) -> Scanned<Dtd> {
    let mut reader = DtdReader { is_standalone, ..DtdReader::new(cursor.text.len(), options, None) };
    cursor.expect("<!DOCTYPE")?;
    cursor.expect_space()?;
    qualified_name(cursor, "the root element's name")?;
    if cursor.skip_space() && matches!(cursor.peek(), Some(b'S' | b'P')) {
        external_id(cursor, false)?;
        cursor.skip_space();
    }
    if cursor.eat("[") {
        expand(cursor, |cursor, nesting| reader.piece(cursor, nesting))?;
        cursor.skip_space();
    }
    cursor.expect(">")?;
    Ok(reader.dtd)
}

impl DtdReader {
    pub(super) fn new(text_len: usize, options: ScanOptions, grammar: Option<Grammar>) -> Self {
        let dtd = Dtd { entities: Entities::new(text_len, options), attributes: Default::default() };
        Self { dtd, grammar, is_standalone: false, is_skipping: false }
    }

    fn piece(&mut self, cursor: &mut Cursor, nesting: Nesting) -> Scanned<Flow> {
        let (at, in_entity) = (cursor.at, nesting.depth > 0);
        let has_ended = if in_entity { cursor.peek().is_none() } else { cursor.eat("]") };
        if has_ended {
            return Ok(Flow::Finish);
        }
        cursor.skip_miscellany()?;
        if cursor.at > at {
            return Ok(Flow::Next);
        }
        if cursor.peek() == Some(b'%') {
            return self.parameter_reference(cursor);
        }
        self.declaration(cursor, in_entity).map(|()| Flow::Next)
    }

    pub(super) fn declaration(&mut self, cursor: &mut Cursor, in_entity: bool) -> Scanned<()> {
        let keywords = ["<!ELEMENT", "<!ATTLIST", "<!ENTITY", "<!NOTATION"];
        let Some(keyword) = keywords.into_iter().find(|keyword| cursor.eat(keyword)) else {
            return cursor.expected(if self.grammar.is_some() { "a declaration" } else { "a declaration or ']'" });
        };
        cursor.expect_space()?;
        match keyword {
            "<!ELEMENT" => self.element(cursor)?,
            "<!ATTLIST" => self.attribute_list(cursor, in_entity)?,
            "<!ENTITY" => self.entity(cursor, in_entity)?,
            _ => {
                cursor.name_without_colon("a notation's name")?;
                cursor.expect_space()?;
                external_id(cursor, true)?;
            }
        }
        cursor.skip_space();
        cursor.expect(">")
    }

    fn parameter_reference(&mut self, cursor: &mut Cursor) -> Scanned<Flow> {
        let (at, reference) = (cursor.at, parameter_name(cursor)?);
        if self.is_standalone && !self.dtd.entities.is_declared(reference) {
            return fault(at, format!("the entity {} is not defined", Excerpt(reference)));
        }
        let entered = self.dtd.entities.enter(at, reference)?;
        self.is_skipping |= entered.is_none() && !self.is_standalone;
        Ok(entered.unwrap_or(Flow::Next))
    }

    fn entity(&mut self, cursor: &mut Cursor, in_entity: bool) -> Scanned<()> {
        let sign = if cursor.eat("%") { cursor.expect_space().map(|()| '%')? } else { '&' };
        let name = cursor.name_without_colon("an entity's name")?;
        cursor.expect_space()?;
        let replacement = if matches!(cursor.peek(), Some(b'"' | b'\'')) {
            Some(entity_value(cursor, in_entity, self.grammar.as_ref().map(|_| &self.dtd.entities))?)
        } else {
            external_id(cursor, false)?;
            if cursor.skip_space() && sign == '&' && cursor.eat("NDATA") {
                cursor.expect_space()?;
                cursor.name_without_colon("a notation's name")?;
            }
            None
        };
        if !self.is_skipping {
            self.dtd.entities.declare(sign, name, replacement);
        }
        Ok(())
    }

    fn attribute_list(&mut self, cursor: &mut Cursor, in_entity: bool) -> Scanned<()> {
        let element = qualified_name(cursor, "an element's name")?;
        let list = self.dtd.attributes.entry_ref(element).or_default();
        while cursor.skip_space() && cursor.peek() != Some(b'>') {
            let name = qualified_name(cursor, "an attribute's name or '>'")?;
            cursor.expect_space()?;
            let (kind, mut values) = attribute_kind(cursor)?;
            cursor.expect_space()?;
            let mut default = None;
            if !(cursor.eat("#REQUIRED") || cursor.eat("#IMPLIED")) {
                let is_fixed = cursor.eat("#FIXED");
                if is_fixed {
                    cursor.expect_space()?;
                }
                if !self.is_skipping {
                    default = Some(kind.normalise(self.dtd.entities.attribute_value(cursor, in_entity)?));
                } else if let (at, Some(offset)) = (cursor.at + 1, cursor.quoted()?.find('<')) {
                    return less_than_in_value(at + offset);
                }
                if is_fixed {
                    values = default.iter().cloned().collect();
                }
            }
            if !self.is_skipping && list.kinds.try_insert(name.to_owned(), kind).is_ok() {
                list.defaults.extend(default.map(|value| (name.to_owned(), value)));
                if let Some(grammar) = &mut self.grammar {
                    let attribute = Attribute { name: name.into(), values, kind };
                    grammar.attributes.entry_ref(element).or_default().push(attribute);
                }
            }
        }
        Ok(())
    }

    fn element(&mut self, cursor: &mut Cursor) -> Scanned<()> {
        let (at, name) = (cursor.at, qualified_name(cursor, "an element's name")?);
        cursor.expect_space()?;
        let mut model = Vec::new();
        let content = if cursor.eat("EMPTY") {
            Content::Empty
        } else if cursor.eat("ANY") {
            Content::Any
        } else {
            cursor.expect("(")?;
            cursor.skip_space();
            match cursor.eat("#PCDATA") {
                true => mixed_content(cursor, &mut model).map(|()| Content::Mixed)?,
                false => element_content(cursor, &mut model).map(|()| Content::Elements)?,
            }
        };
        self.grammar.as_mut().map_or(Ok(()), |grammar| grammar.declare(at, name, content, &model))
    }
}

/// Reads `%name;`, and returns all of it.
pub(super) fn parameter_name<'a>(cursor: &mut Cursor<'a>) -> Scanned<&'a str> {
    let at = cursor.at;
    cursor.at += 1;
    cursor.name("a parameter entity's name")?;
    cursor.expect(";")?;
    Ok(&cursor.text[at..cursor.at])
}

fn qualified_name<'a>(cursor: &mut Cursor<'a>, wanted: &str) -> Scanned<&'a str> {
    let (at, name) = (cursor.at, cursor.name(wanted)?);
    split_name(at, name).map(|_| name)
}

/// Only a notation may have a public identifier alone.
fn external_id(cursor: &mut Cursor, is_notation: bool) -> Scanned<()> {
    if cursor.eat("PUBLIC") {
        cursor.expect_space()?;
        let (at, id) = (cursor.at + 1, cursor.quoted()?);
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b" \r\n-'()+,./:=?;!*#@$_%".contains(&byte);
        if let Some(offset) = id.bytes().position(|byte| !is_allowed(byte)) {
            return fault(at + offset, "a public identifier cannot hold this character");
        }
        let mut ahead = *cursor;
        ahead.skip_space();
        if is_notation && ahead.peek() == Some(b'>') {
            return Ok(());
        }
    } else if !cursor.eat("SYSTEM") {
        return cursor.expected("SYSTEM or PUBLIC");
    }
    cursor.expect_space()?;
    cursor.quoted().map(drop)
}

/// Character references are resolved here, as are `parameters` if there may be any. Others are where the entity is
/// used.
fn entity_value(cursor: &mut Cursor, in_entity: bool, parameters: Option<&Entities>) -> Scanned<String> {
    let start = cursor.at + 1;
    let end = start + cursor.quoted()?.len();
    let mut replacement = String::new();
    expand(&mut Cursor { text: &cursor.text[..end], at: start }, |inside, nesting| {
        let at = inside.at + memchr::memchr2(b'&', b'%', inside.rest()).unwrap_or(inside.rest().len());
        let push = if in_entity || nesting.depth > 0 { String::push_str } else { push_lines };
        push(&mut replacement, &inside.text[inside.at..at]);
        inside.at = at;
        match (inside.peek(), parameters) {
            (None, _) => return Ok(Flow::Finish),
            (Some(b'%'), Some(entities)) => return super::file::enter(entities, inside),
            (Some(b'%'), None) => {
                return fault(at, "an entity's value cannot hold '%' in the internal subset; write &#37;");
            }
            _ => match inside.reference()? {
                Reference::Character(character) => replacement.push(character),
                Reference::Entity(_) => replacement.push_str(&inside.text[at..inside.at]),
            },
        }
        Ok(Flow::Next)
    })?;
    Ok(replacement)
}

/// Also returns the values of an enumeration.
fn attribute_kind(cursor: &mut Cursor) -> Scanned<(AttributeKind, Vec<String>)> {
    let (at, mut values) = (cursor.at, Vec::new());
    let of_notations = match cursor.name_token() {
        "CDATA" => return Ok((AttributeKind::Text, values)),
        "ID" => return Ok((AttributeKind::Id, values)),
        "IDREF" | "IDREFS" | "ENTITY" | "ENTITIES" | "NMTOKEN" | "NMTOKENS" => {
            return Ok((AttributeKind::Tokens, values));
        }
        "NOTATION" => cursor.expect_space().map(|()| true)?,
        "" => false,
        other => return fault(at, format!("{} is not a type of attribute", Excerpt(other))),
    };
    cursor.expect("(")?;
    loop {
        cursor.skip_space();
        match if of_notations { cursor.name_without_colon("a notation's name")? } else { cursor.name_token() } {
            "" => return cursor.expected("a name token"),
            value => values.push(value.into()),
        }
        cursor.skip_space();
        if !cursor.eat("|") {
            return cursor.expect(")").map(|()| (AttributeKind::Tokens, values));
        }
    }
}

/// Follows `(#PCDATA`.
fn mixed_content<'a>(cursor: &mut Cursor<'a>, model: &mut Vec<Particle<&'a str>>) -> Scanned<()> {
    cursor.skip_space();
    if cursor.eat(")") {
        cursor.eat("*");
        return Ok(());
    }
    while cursor.eat("|") {
        cursor.skip_space();
        model.push(Particle::Name(qualified_name(cursor, "an element's name")?));
        cursor.skip_space();
    }
    model.extend([Particle::Choice(model.len()), Particle::Repeated]);
    cursor.expect(")*")
}

/// Follows the first `(` of a content model.
fn element_content<'a>(cursor: &mut Cursor<'a>, model: &mut Vec<Particle<&'a str>>) -> Scanned<()> {
    // For each open group, the `,` or `|` that it is known to use, and how many parts it has had.
    let mut groups = vec![(None, 0)];
    loop {
        cursor.skip_space();
        if cursor.eat("(") {
            groups.push((None, 0));
            continue;
        }
        model.push(Particle::Name(qualified_name(cursor, "an element's name or '('")?));
        loop {
            if !cursor.eat("?") && (cursor.eat("*") || cursor.eat("+")) {
                model.push(Particle::Repeated);
            }
            let Some((separator, parts)) = groups.last_mut() else { return Ok(()) };
            *parts += 1;
            cursor.skip_space();
            match cursor.peek() {
                Some(b')') if *separator == Some(b'|') => model.push(Particle::Choice(*parts)),
                Some(b')') => model.push(Particle::Sequence(*parts)),
                Some(found @ (b',' | b'|')) if *separator.get_or_insert(found) == found => break,
                _ => return cursor.expected("')' or the group's separator"),
            }
            groups.pop();
            cursor.at += 1;
        }
        cursor.at += 1;
    }
}
