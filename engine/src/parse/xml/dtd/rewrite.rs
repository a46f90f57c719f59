//! Writes a document again without its DTD: entities expanded, defaults filled in, attributes normalised.

use hashbrown::HashSet;

use super::entities::{Flow, Nesting, expand};
use super::{AttributeKind, Dtd, declarations};
use crate::document::push_lines;
use crate::parse::ScanOptions;
use crate::parse::error::{Scanned, fault};
use crate::parse::xml::cursor::{Cursor, TagPart};
use crate::parse::xml::encoding::Declaration;

#[derive(Default)]
pub(in crate::parse::xml) struct Rewritten {
    pub(in crate::parse::xml) text: String,
    /// Where the root element starts.
    pub(in crate::parse::xml) root: usize,
    /// For each end tag and each node within the root, and each part around it, its offset in the text and in the
    /// message.
    pub(in crate::parse::xml) origins: Vec<(u32, u32)>,
}

impl Rewritten {
    /// Starts at `<!DOCTYPE`. Returns the names of element and attribute for each declared ID, sorted.
    #[cold]
    pub(in crate::parse::xml) fn rewrite(
        &mut self,
        mut cursor: Cursor,
        declaration: Declaration,
        options: ScanOptions,
    ) -> Scanned<Vec<(String, String)>> {
        self.text.clear();
        self.origins.clear();
        self.mark(declaration.end);
        self.text.push_str(&cursor.text[declaration.end..cursor.at]);
        let dtd = declarations::read(&mut cursor, declaration.is_standalone, options)?;
        self.mark(cursor.at);
        self.copy(&mut cursor, Cursor::skip_miscellany)?;
        if !matches!(cursor.rest(), [b'<', second, ..] if !b"/!".contains(second)) {
            return cursor.expected("the root element");
        }
        self.root = self.text.len();
        let mut writer = Writer { out: self, dtd: &dtd, open: Vec::new() };
        expand(&mut cursor, |cursor, nesting| writer.piece(cursor, nesting))?;
        self.mark(cursor.at);
        self.copy(&mut cursor, Cursor::epilogue)?;

        let mut ids = Vec::new();
        for (element, list) in &dtd.attributes {
            for (name, _) in list.kinds.iter().filter(|(_, kind)| **kind == AttributeKind::Id) {
                dtd.entities.spend(declaration.end, element.len())?;
                ids.push((element.clone(), name.clone()));
            }
        }
        ids.sort_unstable();
        Ok(ids)
    }

    fn mark(&mut self, origin: usize) {
        // Empty entities would add marks without adding text.
        self.origins.pop_if(|&mut (at, _)| at as usize == self.text.len());
        self.origins.push((self.text.len() as u32, origin as u32));
    }

    fn copy<'a, T>(
        &mut self,
        cursor: &mut Cursor<'a>,
        read: impl FnOnce(&mut Cursor<'a>) -> Scanned<T>,
    ) -> Scanned<()> {
        let start = cursor.at;
        read(cursor)?;
        self.text.push_str(&cursor.text[start..cursor.at]);
        Ok(())
    }

    fn push_escaped(&mut self, text: &str, in_attribute: bool) {
        for character in text.chars() {
            match character {
                '&' => self.text.push_str("&amp;"),
                '<' => self.text.push_str("&lt;"),
                '>' => self.text.push_str("&gt;"),
                '\r' => self.text.push_str("&#13;"),
                '"' if in_attribute => self.text.push_str("&quot;"),
                '\n' if in_attribute => self.text.push_str("&#10;"),
                '\t' if in_attribute => self.text.push_str("&#9;"),
                _ => self.text.push(character),
            }
        }
    }

    /// A CR that is left in an entity came from a character reference, and so is no line end.
    fn push_text(&mut self, text: &str, nesting: Nesting) {
        if nesting.depth == 0 && text.contains('\r') {
            let mut lines = String::new();
            push_lines(&mut lines, text);
            self.push_escaped(&lines, false);
        } else {
            self.push_escaped(text, false);
        }
    }

    fn push_attribute(&mut self, origin: usize, name: &str, value: &str) {
        self.text.push(' ');
        self.mark(origin);
        self.text.extend([name, "=\""]);
        self.push_escaped(value, true);
        self.text.push('"');
    }
}

struct Writer<'a> {
    out: &'a mut Rewritten,
    dtd: &'a Dtd,
    /// For each open element, the number of entities that it started in.
    open: Vec<usize>,
}

impl Writer<'_> {
    fn piece(&mut self, cursor: &mut Cursor, nesting: Nesting) -> Scanned<Flow> {
        let (start, started_here) = (cursor.at, self.open.last() == Some(&nesting.depth));
        // Text has its `>` escaped, so one at the end closes markup, and any text after it starts a node.
        if cursor.rest().starts_with(b"<") || self.out.text.ends_with('>') {
            self.out.mark(nesting.origin);
        }
        match cursor.rest() {
            [] if started_here && nesting.depth > 0 => return fault(start, "an element is left open"),
            [] => return Ok(Flow::Finish),
            [b'&', ..] => {
                let push = |character: char| self.out.push_escaped(character.encode_utf8(&mut [0; 4]), false);
                return self.dtd.entities.resolve(cursor, push);
            }
            [b'<', b'/', ..] if !started_here => return fault(start, "this closes an element from outside the entity"),
            [b'<', b'/', ..] => {
                self.out.copy(cursor, Cursor::end_tag)?;
                self.open.pop();
            }
            [b'<', b'!' | b'?', ..] => match cursor.other_markup()? {
                Some(data) if !data.is_empty() => self.out.push_text(data, nesting),
                _ => self.out.text.push_str(&cursor.text[start..cursor.at]),
            },
            [b'<', ..] => self.start_tag(cursor, nesting)?,
            _ => {
                cursor.skip_text()?;
                self.out.push_text(&cursor.text[start..cursor.at], nesting);
            }
        }
        Ok(if self.open.is_empty() { Flow::Finish } else { Flow::Next })
    }

    fn start_tag(&mut self, cursor: &mut Cursor, nesting: Nesting) -> Scanned<()> {
        let (start, element) = (cursor.at, cursor.tag_name()?);
        self.out.text.extend(["<", element]);
        let list = self.dtd.attributes.get(element);
        let mut given = HashSet::new();
        let is_empty = loop {
            let (at, name) = match cursor.tag_part()? {
                TagPart::End { is_empty } => break is_empty,
                TagPart::Attribute { at, name } => (at, name),
            };
            let mut value = self.dtd.entities.attribute_value(cursor, nesting.depth > 0)?;
            if let Some(kind) = list.and_then(|list| list.kinds.get(name)) {
                value = kind.normalise(value);
                given.insert(name);
            }
            self.out.push_attribute(if nesting.depth == 0 { at } else { nesting.origin }, name, &value);
        };
        for (name, value) in list.iter().flat_map(|list| &list.defaults) {
            if !given.contains(name.as_str()) {
                self.dtd.entities.spend(start, name.len() + " =''".len() + value.len())?;
                self.out.push_attribute(nesting.origin, name, value);
            }
        }
        self.out.text.push_str(if is_empty { "/>" } else { ">" });
        if !is_empty {
            self.open.push(nesting.depth);
        }
        Ok(())
    }
}
