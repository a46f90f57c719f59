//! Reads XML one piece of markup at a time. It defines what is well-formed, and words every error.
//!
//! The parser takes turns with the fast path of `replay`, and teaches it each ordinary tag that it accepts. In a new
//! scanner's `<r><a>1</a><a>2</a></r>` the parser reads the root and the first `a`, and the fast path the second.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::characters::Checked;
use super::cursor::{Cursor, TagPart};
use super::namespaces::{Namespaces, is_declaration};
use super::replay::{Fallback, Replay, Tree};
use super::tokens::Effect;
use super::values::{attribute_value, builtin_reference};
use crate::document::{Attribute, Element, Names, Nodes, Span};
use crate::parse::error::{Excerpt, Scanned, fault, too_deep};
use crate::tuning::Mechanism;

/// What the parser keeps from one message to the next.
#[derive(Default)]
pub(super) struct Memory {
    namespaces: Namespaces,
    /// The attributes of the tag in hand. Their names wait for its last namespace declaration.
    pending: Vec<Pending>,
    open: Vec<u32>,
    /// The depths of the open elements that the fast path must not close: the root, and those with a scope or a
    /// value of their own to finish.
    floors: Vec<usize>,
    replay: Replay,
}

struct Pending {
    name: Span,
    value: Span,
}

pub(super) struct Parser<'a> {
    pub(super) level: Level,
    pub(super) max_depth: usize,
    pub(super) memory: &'a mut Memory,
    pub(super) names: &'a mut Names,
    pub(super) nodes: &'a mut Nodes,
}

/// The last element that was seen to hold more than plain text before its first child, and where its content starts.
#[derive(Default)]
struct Encoded {
    element: u32,
    start: usize,
}

impl Parser<'_> {
    /// Reads from the root element, at `start`, to the end.
    pub(super) fn parse(&mut self, checked: Checked, start: usize) -> Scanned<()> {
        self.parse_root(checked, start, Mechanism::TagReplay.is_on())
    }

    fn parse_root(&mut self, checked: Checked, start: usize, may_replay: bool) -> Scanned<()> {
        let cursor = &mut Cursor { text: checked.text, at: start };
        self.nodes.restart(false);
        self.memory.namespaces.restart();
        self.memory.open.clear();
        self.memory.floors.clear();
        self.memory.replay.restart();
        if cursor.peek() != Some(b'<') {
            return cursor.expected("the root element");
        }
        self.start_tag(cursor)?;
        let mut encoded = Encoded::default();
        while let Some(&floor) = self.memory.floors.last() {
            let Memory { namespaces, open, replay, .. } = self.memory;
            if may_replay {
                let tree =
                    &mut Tree { nodes: self.nodes, open, floor, scope: namespaces.scope, max_depth: self.max_depth };
                match dispatch!(self.level, simd => replay.run(simd, checked, cursor.at, tree)) {
                    Ok(at) => cursor.at = at,
                    Err(Fallback) => return self.parse_root(checked, start, false),
                }
            }
            let element = open[open.len() - 1];
            self.step(cursor, element, &mut encoded)?;
            // What follows its last reference is mostly its end tag, which the fast path cannot take.
            if encoded.element == element
                && self.memory.open.last() == Some(&element)
                && cursor.rest().starts_with(b"</")
            {
                self.step(cursor, element, &mut encoded)?;
            }
        }
        cursor.epilogue()?;
        self.nodes.elements[0].end = self.nodes.elements.len() as u32;
        if checked.has_returns {
            self.mark_returns(checked);
        }
        Ok(())
    }

    /// Reads the text at the cursor, within `element`, and the markup or reference that ends it.
    fn step(&mut self, cursor: &mut Cursor, element: u32, encoded: &mut Encoded) -> Scanned<()> {
        let start = cursor.at;
        cursor.skip_text()?;
        let end = cursor.at;
        match cursor.rest() {
            [b'<', b'/', ..] if encoded.element == element => {
                return self.end_tag(cursor, element, Span::new(encoded.start..end, true));
            }
            [b'<', b'/', ..] => return self.end_tag(cursor, element, Span::plain(start..end)),
            [b'<', b'!' | b'?', ..] => {
                if let Some(data) = cursor.other_markup()?
                    && (start == end && encoded.element != element && cursor.rest().starts_with(b"</"))
                {
                    let start = end + "<![CDATA[".len();
                    return self.end_tag(cursor, element, Span::plain(start..start + data.len()));
                }
            }
            [b'<', ..] => return self.start_tag(cursor),
            [_, ..] => {
                while cursor.peek() == Some(b'&') {
                    builtin_reference(cursor)?;
                    cursor.skip_text()?;
                }
            }
            [] => return fault(end, format!("the message ends before <{}> is closed", Excerpt(self.name_of(element)))),
        }
        if encoded.element != element && element as usize + 1 == self.nodes.elements.len() {
            *encoded = Encoded { element, start };
            if self.memory.floors.last() != Some(&self.memory.open.len()) {
                self.memory.floors.push(self.memory.open.len());
            }
        }
        Ok(())
    }

    fn start_tag(&mut self, cursor: &mut Cursor) -> Scanned<()> {
        let (text, start) = (cursor.text, cursor.at);
        let Memory { namespaces, pending, open, floors, replay, .. } = self.memory;
        if open.len() >= self.max_depth {
            return too_deep(start, self.max_depth);
        }
        let spelling = cursor.tag_name()?;
        let (element, outer_scope) = (self.nodes.elements.len() as u32, namespaces.scope);
        pending.clear();
        let mut quote = 0;
        let is_empty = loop {
            match cursor.tag_part()? {
                TagPart::End { is_empty } => break is_empty,
                TagPart::Attribute { at, name } => {
                    let value = attribute_value(cursor)?;
                    quote = text.as_bytes()[cursor.at - 1];
                    if is_declaration(name) {
                        let parts = [&text[at..cursor.at], name, &text[value.range()]];
                        namespaces.declare(self.names, element, at, parts)?;
                    } else {
                        pending.push(Pending { name: Span::plain(at..at + name.len()), value });
                    }
                }
            }
        };
        let declares = namespaces.scope != outer_scope;
        if declares {
            self.nodes.scopes.push((element, namespaces.scope));
        }
        let name = namespaces.element_name(self.names, start + 1, spelling)?;
        self.nodes.elements.push(Element {
            name,
            parent: open.last().copied().unwrap_or(0),
            end: element + 1,
            first_attribute: self.nodes.attributes.len() as u32,
            value: Span::default(),
        });
        let is_ordinary = !declares && !open.is_empty();
        if quote != 0 {
            replay.index.note_quote(quote, open.is_empty());
        }
        let teaches = is_ordinary && pending.iter().all(|it| text.as_bytes()[it.value.range().end] == quote);
        let mut token_start = start;
        let mut teach = |value: Range<usize>, attribute, closes| {
            if teaches {
                replay.tokens.learn(
                    &text.as_bytes()[token_start..value.start],
                    outer_scope,
                    Effect { name, attribute, closes },
                );
            }
            token_start = value.end;
        };
        for &Pending { name, value } in &*pending {
            let attribute = namespaces.attribute_name(self.names, name.range().start, &text[name.range()])?;
            self.nodes.attributes.push(Attribute { name: attribute.0, value });
            teach(value.range(), Some(attribute), false);
        }
        teach(cursor.at..cursor.at, None, is_empty);
        if is_empty {
            namespaces.leave(element);
        } else {
            open.push(element);
            if !is_ordinary {
                floors.push(open.len());
            }
        }
        Ok(())
    }

    fn end_tag(&mut self, cursor: &mut Cursor, element: u32, value: Span) -> Scanned<()> {
        let (start, name) = (cursor.at, self.name_of(element));
        let mut whole = Cursor { at: start + "</".len(), ..*cursor };
        if whole.eat(name) && whole.eat(">") {
            *cursor = whole;
        } else {
            let found = cursor.end_tag()?;
            if found != name {
                return fault(start, format!("</{}> closes <{}>", Excerpt(found), Excerpt(name)));
            }
        }
        let end = self.nodes.elements.len() as u32;
        let closed = &mut self.nodes.elements[element as usize];
        (closed.end, closed.value) = (end, value);
        if self.memory.floors.pop_if(|&mut floor| floor == self.memory.open.len()).is_none() {
            let effect = Effect { name: closed.name, attribute: None, closes: true };
            self.memory.replay.tokens.learn(
                &cursor.text.as_bytes()[start..cursor.at],
                self.memory.namespaces.scope,
                effect,
            );
        }
        self.memory.open.pop();
        self.memory.namespaces.leave(element);
        Ok(())
    }

    fn name_of(&self, element: u32) -> &str {
        self.names.qualified(self.nodes.elements[element as usize].name)
    }

    /// Most CRs only indent, so they are looked for afterwards, and only in the values.
    fn mark_returns(&mut self, checked: Checked) {
        for (next, element) in (1..).zip(&mut self.nodes.elements) {
            let range = element.value.range();
            if element.end == next && checked.has_return_in(range.clone()) {
                // A lone CDATA section stands without its brackets. Decoding needs them back.
                let is_cdata = checked.text.as_bytes()[..range.start].ends_with(b"<![CDATA[");
                let range = if is_cdata { range.start - "<![CDATA[".len()..range.end + "]]>".len() } else { range };
                element.value = Span::new(range, true);
            }
        }
    }
}
