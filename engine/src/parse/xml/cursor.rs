//! The small productions of XML's grammar, shared by the readers of documents and of DTDs.

use super::characters::{NAME_BYTES, continues_name, is_space, starts_name};
use crate::document::{find_end, len_before};
use crate::parse::error::{Excerpt, IN_A_ROW, ONLY_LATER, Scanned, expected, fault, unclosed};
use crate::support::characters::is_xml_character;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
}

pub(super) enum Reference<'a> {
    Character(char),
    Entity(&'a str),
}

/// What follows a start tag's name, or one of its attributes.
pub(super) enum TagPart<'a> {
    /// The cursor stands at its opening quote.
    Attribute {
        at: usize,
        name: &'a str,
    },
    End {
        is_empty: bool,
    },
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, literal: &str) -> bool {
        let found = self.rest().starts_with(literal.as_bytes());
        if found {
            self.at += literal.len();
        }
        found
    }

    pub(super) fn expected<T>(&self, wanted: &str) -> Scanned<T> {
        expected(self.text, self.at, wanted)
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, literal: &str) -> Scanned<()> {
        if self.eat(literal) { Ok(()) } else { self.expected(&format!("'{literal}'")) }
    }

    /// Returns whether there was any white space to skip.
    #[inline]
    pub(super) fn skip_space(&mut self) -> bool {
        let start = self.at;
        while self.peek().is_some_and(is_space) {
            self.at += 1;
        }
        self.at > start
    }

    pub(super) fn expect_space(&mut self) -> Scanned<()> {
        if self.skip_space() { Ok(()) } else { self.expected("a space") }
    }

    /// Any run of name characters.
    #[inline]
    pub(super) fn name_token(&mut self) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| NAME_BYTES[usize::from(byte)]).count();
        if self.peek().is_some_and(|byte| !byte.is_ascii()) {
            let rest = &self.text[self.at..];
            self.at += rest.find(|character| !continues_name(character)).unwrap_or(rest.len());
        }
        &self.text[start..self.at]
    }

    #[inline]
    pub(super) fn name(&mut self, wanted: &str) -> Scanned<&'a str> {
        let (start, name) = (self.at, self.name_token());
        if name.starts_with(starts_name) { Ok(name) } else { expected(self.text, start, wanted) }
    }

    /// The name of an entity, a notation or a processing instruction.
    pub(super) fn name_without_colon(&mut self, wanted: &str) -> Scanned<&'a str> {
        match (self.at, self.name(wanted)?) {
            (at, name) if name.contains(':') => fault(at, format!("{wanted} cannot hold a colon")),
            (_, name) => Ok(name),
        }
    }

    /// Returns the text up to `end`, and moves past both. `what` started at `start`.
    #[inline(always)]
    fn through(&mut self, end: &str, start: usize, what: &str) -> Scanned<&'a str> {
        let Some(len) = find_end(self.rest(), end) else {
            return unclosed(start, what);
        };
        let body = &self.text[self.at..self.at + len];
        self.at += len + end.len();
        Ok(body)
    }

    /// The text between single or double quotes.
    #[inline]
    pub(super) fn quoted(&mut self) -> Scanned<&'a str> {
        let [quote @ (b'"' | b'\''), rest @ ..] = self.rest() else { return self.expected("a value in quotes") };
        let len = len_before(rest, [*quote]);
        if len == rest.len() {
            return unclosed(self.at, "this quote");
        }
        self.at += len + 2;
        Ok(&self.text[self.at - 1 - len..self.at - 1])
    }

    /// Follows `<!--`.
    pub(super) fn comment(&mut self) -> Scanned<()> {
        self.through("--", self.at - "<!--".len(), "this comment")?;
        if self.eat(">") { Ok(()) } else { fault(self.at - 2, "a comment cannot hold '--'") }
    }

    /// Follows `<?`.
    pub(super) fn instruction(&mut self) -> Scanned<()> {
        let start = self.at - "<?".len();
        if self.name_without_colon("the target of a processing instruction")?.eq_ignore_ascii_case("xml") {
            return fault(start, "an XML declaration must be written <?xml …?>, once, at the start of the message");
        }
        if !self.eat("?>") {
            self.expect_space()?;
            self.through("?>", start, "this processing instruction")?;
        }
        Ok(())
    }

    /// Skips white space, comments and processing instructions.
    pub(super) fn skip_miscellany(&mut self) -> Scanned<()> {
        loop {
            self.skip_space();
            if self.eat("<!--") {
                self.comment()?;
            } else if self.eat("<?") {
                self.instruction()?;
            } else {
                return Ok(());
            }
        }
    }

    /// Reads all that follows the root element.
    pub(super) fn epilogue(&mut self) -> Scanned<()> {
        const ONLY: &str = "only comments and processing instructions may follow the root element";
        if let Err(error) = self.skip_miscellany() {
            let is_declaration = self.text.as_bytes()[error.at..].starts_with(b"<?xml ");
            return if is_declaration { fault(error.at, format!("{ONLY}; {IN_A_ROW}")) } else { Err(error) };
        }
        match self.rest() {
            [] => Ok(()),
            [b'<', b'/', ..] => fault(self.at, ONLY),
            [b'<', ..] | [0xEF, 0xBB, 0xBF, ..] => fault(self.at, format!("{ONLY}; {IN_A_ROW}")),
            _ => fault(self.at, ONLY),
        }
    }

    /// Starts at `<!` or `<?` in content. Returns the text if it is a CDATA section.
    pub(super) fn other_markup(&mut self) -> Scanned<Option<&'a str>> {
        let start = self.at;
        if self.eat("<![CDATA[") {
            self.through("]]>", start, "this CDATA section").map(Some)
        } else if self.eat("<!--") {
            self.comment().map(|()| None)
        } else if self.eat("<?") {
            self.instruction().map(|()| None)
        } else {
            fault(start, "'<!' must start a comment or a CDATA section here")
        }
    }

    /// Starts at the `<` of a start tag.
    #[inline]
    pub(super) fn tag_name(&mut self) -> Scanned<&'a str> {
        self.at += 1;
        self.name("an element's name after '<' (the sign itself is written &lt;)")
    }

    /// Starts at `</`, and returns the name.
    pub(super) fn end_tag(&mut self) -> Scanned<&'a str> {
        self.at += "</".len();
        let name = self.name("an element's name")?;
        self.skip_space();
        self.expect(">").map(|()| name)
    }

    /// Skips character data, up to a `<`, a `&` or the end.
    #[inline]
    pub(super) fn skip_text(&mut self) -> Scanned<()> {
        while self.peek() != Some(b'<') {
            self.at += len_before(self.rest(), *b"<&>");
            if !self.eat(">") {
                break;
            }
            if self.text.as_bytes()[..self.at].ends_with(b"]]>") {
                return fault(self.at - 3, "text cannot hold ']]>'; write ]]&gt;");
            }
        }
        Ok(())
    }

    /// Starts at `&`.
    pub(super) fn reference(&mut self) -> Scanned<Reference<'a>> {
        let start = self.at;
        self.at += 1;
        let radix = if self.eat("#x") { Some(16) } else { self.eat("#").then_some(10) };
        let body = self.name_token();
        if !self.eat(";") || (radix.is_none() && !body.starts_with(starts_name)) {
            return fault(start, "'&' must start a reference that ends in ';'; write &amp; for the sign itself");
        }
        let Some(radix) = radix else { return Ok(Reference::Entity(body)) };
        match u32::from_str_radix(body, radix).ok().and_then(char::from_u32) {
            Some(character) if is_xml_character(character) => Ok(Reference::Character(character)),
            other => {
                let is_control = other.is_some_and(|character| ('\u{1}'..' ').contains(&character));
                let but = if is_control { format!("; {ONLY_LATER}") } else { String::new() };
                fault(
                    start,
                    format!("{} is no character that XML 1.0 allows{but}", Excerpt(&self.text[start..self.at])),
                )
            }
        }
    }

    #[inline]
    pub(super) fn tag_part(&mut self) -> Scanned<TagPart<'a>> {
        let spaced = self.skip_space();
        if self.eat(">") {
            return Ok(TagPart::End { is_empty: false });
        }
        if self.eat("/>") {
            return Ok(TagPart::End { is_empty: true });
        }
        if !spaced {
            return self.expected("a space, '>' or '/>'");
        }
        let (at, name) = (self.at, self.name("an attribute, '>' or '/>'")?);
        self.equals()?;
        Ok(TagPart::Attribute { at, name })
    }

    #[inline]
    pub(super) fn equals(&mut self) -> Scanned<()> {
        self.skip_space();
        self.expect("=")?;
        self.skip_space();
        Ok(())
    }
}

/// Splits a name into its prefix, which may be empty, and its local part.
#[inline]
pub(super) fn split_name(at: usize, name: &str) -> Scanned<(&str, &str)> {
    let Some(colon) = name.bytes().position(|byte| byte == b':') else { return Ok(("", name)) };
    let local = &name[colon + 1..];
    if colon == 0 || !local.starts_with(starts_name) || local.bytes().any(|byte| byte == b':') {
        return fault(at, format!("{} is not a name, or two joined by a colon", Excerpt(name)));
    }
    Ok((&name[..colon], local))
}

#[cold]
pub(super) fn less_than_in_value<T>(at: usize) -> Scanned<T> {
    fault(at, "an attribute's value cannot hold '<'; write &lt;")
}

#[cold]
pub(super) fn undefined_entity<T>(at: usize, name: &str) -> Scanned<T> {
    fault(at, format!("the entity &{}; is not defined in the message, and nothing outside it is read", Excerpt(name)))
}
