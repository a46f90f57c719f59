//! A scanned message, the same for XML and JSON: its elements and attributes in flat arrays, called the tape.
//!
//! Values stay in the message. A [`Document`] decodes them, and finds the text nodes, when they are read.
//! `<a><b k="1">x</b><c/></a>` has one attribute and these elements:
//!
//! ```text
//! number  name  parent  end  first_attribute  value
//! 0             0       4    0
//! 1       a     0       4    0
//! 2       b     1       3    0                12..13
//! 3       c     1       4    1
//! ```

mod clock;
pub(crate) mod decode;
mod escapes;
mod extents;
mod flat;
mod inner;
mod interner;
mod joined;
mod json_type;
mod leaves;
mod names;
mod reading;
mod search;
mod starts;

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use clock::Clock;
pub(crate) use decode::{predefined_entity, push_attribute_value, push_lines};
pub(crate) use escapes::{json_escape, unescape};
pub(crate) use inner::{FIRST_BASE, Flat, NoRoom, Source};
pub(crate) use interner::Interner;
pub(crate) use json_type::JsonType;
pub(crate) use leaves::{Leaf, LeafKind};
pub(crate) use names::{Binding, Names, PrefixId, ScopeId, UriId, XML_NAMESPACE};
pub(crate) use reading::{Decoded, Document};
pub(crate) use search::{find_end, len_before};
pub(crate) use starts::{NodeIndex, Starts};

use crate::support::characters::UTF8_MARK;
use crate::support::fork;

/// A name as the message spells it: prefix, namespace and local part, or in JSON the key and the type. Dense, and
/// stable from one message to the next until [`Names::generation`] changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NameId(pub(crate) u32);

/// Tapes of the same template differ only in their values. No two templates of a process share an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TemplateId(pub(crate) NonZeroU64);

impl TemplateId {
    pub(crate) fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

/// Where a value stands in the text of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    const ENCODED: u32 = 1 << 31;
    /// The longest text that a span can point into.
    pub(crate) const MAX_TEXT: usize = Self::ENCODED as usize - 1;

    /// A value that reads as it is written.
    #[inline(always)]
    pub(crate) fn plain(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// If `encoded`, the value has references, markup or white space to normalise, or is JSON with escapes or a float
    /// to rewrite.
    #[inline(always)]
    pub(crate) fn new(range: Range<usize>, encoded: bool) -> Self {
        Self { start: range.start as u32 | if encoded { Self::ENCODED } else { 0 }, end: range.end as u32 }
    }

    #[inline(always)]
    pub(crate) fn is_encoded(self) -> bool {
        self.start & Self::ENCODED != 0
    }

    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        (self.start & !Self::ENCODED) as usize..self.end as usize
    }
}

/// Elements stand in document order. Number 0 is the document node, which is its own parent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Element {
    pub(crate) name: NameId,
    pub(crate) parent: u32,
    /// One past its last descendant, so also its next sibling if it has one.
    pub(crate) end: u32,
    pub(crate) first_attribute: u32,
    /// Its content. Has a meaning only if it has no child elements.
    pub(crate) value: Span,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Attribute {
    pub(crate) name: NameId,
    pub(crate) value: Span,
}

/// What a scanner writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nodes {
    pub(crate) elements: Vec<Element>,
    pub(crate) attributes: Vec<Attribute>,
    /// The elements that declare namespaces, in order, and the scope that each opens.
    pub(crate) scopes: Vec<(u32, ScopeId)>,
    /// The attributes that a DTD declares to be IDs, by the qualified names of element and attribute.
    pub(crate) id_attributes: Vec<(String, String)>,
    pub(crate) is_json: bool,
    pub(crate) template: Option<TemplateId>,
}

impl Nodes {
    /// Leaves only the document node.
    pub(crate) fn restart(&mut self, is_json: bool) {
        self.elements.clear();
        self.elements.push(Element::default());
        self.attributes.clear();
        self.scopes.clear();
        self.id_attributes.clear();
        (self.is_json, self.template) = (is_json, None);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Tape<'a> {
    nodes: &'a Nodes,
    names: &'a Names,
    text: &'a [u8],
}

impl<'a> Tape<'a> {
    /// # Safety
    /// The value of every attribute and childless element must be UTF-8 in `text`, and so must all of an XML `text`.
    #[inline]
    pub(crate) unsafe fn new(nodes: &'a Nodes, names: &'a Names, text: &'a [u8]) -> Self {
        Self { nodes, names, text }
    }

    /// Has only the document node.
    pub(crate) fn empty() -> Self {
        static EMPTY: OnceLock<(Nodes, Names)> = OnceLock::new();
        let (nodes, names) = fork::once(&EMPTY, || {
            let elements = vec![Element { end: 1, ..Element::default() }];
            (Nodes { elements, is_json: true, ..Nodes::default() }, Names::default())
        });
        Self { nodes, names, text: &[] }
    }

    #[inline]
    pub(crate) fn elements(&self) -> &'a [Element] {
        &self.nodes.elements
    }

    /// The attributes of all elements, in document order. Namespace declarations are not among them.
    #[inline]
    pub(crate) fn attributes(&self) -> &'a [Attribute] {
        &self.nodes.attributes
    }

    #[inline]
    pub(crate) fn attributes_of(&self, element: u32) -> Range<u32> {
        let elements = self.elements();
        let end =
            elements.get(element as usize + 1).map_or(self.attributes().len() as u32, |next| next.first_attribute);
        elements[element as usize].first_attribute..end
    }

    #[inline]
    pub(crate) fn names(&self) -> &'a Names {
        self.names
    }

    /// The message's template, if the scanner recognised one.
    #[inline]
    pub(crate) fn template(&self) -> Option<TemplateId> {
        self.nodes.template
    }

    pub(crate) fn is_json(&self) -> bool {
        self.nodes.is_json
    }

    /// None for XML, and for the document node if there is no message.
    #[inline]
    pub(crate) fn json_type(&self, element: u32) -> Option<JsonType> {
        if element != 0 || !self.is_json() {
            return self.names.json_type(self.elements()[element as usize].name);
        }
        let value = self.text.strip_prefix(UTF8_MARK).unwrap_or(self.text).trim_ascii_start();
        value.first().copied().map(JsonType::starting_with)
    }

    pub(crate) fn declares_namespaces(&self) -> bool {
        !self.nodes.scopes.is_empty()
    }

    /// The message's length in UTF-8, with entities expanded.
    #[inline]
    pub(crate) fn message_len(&self) -> usize {
        self.text.len()
    }

    /// All of an XML message, in UTF-8 and with its DTD applied.
    pub(crate) fn xml(&self) -> &'a str {
        assert!(!self.is_json());
        self.written(Span::plain(0..self.text.len()))
    }

    /// The content of an element, if it has no child elements.
    #[inline]
    fn content(&self, element: u32) -> Option<Span> {
        let Element { end, value, .. } = self.elements()[element as usize];
        (end == element + 1).then_some(value)
    }

    /// Whether content whose value is empty was written as CDATA, which libxml2 takes for a text node.
    #[inline(never)]
    fn is_empty_cdata(&self, content: Span) -> bool {
        // A lone section stands without its brackets.
        content.is_encoded() || self.text[..content.range().start].ends_with(b"[")
    }

    /// The value of an attribute or childless element, or a part of an XML text, as it is written.
    #[inline]
    fn written(&self, value: Span) -> &'a str {
        let bytes = &self.text[value.range()];
        debug_assert!(str::from_utf8(bytes).is_ok());
        // SAFETY: the caller of `new` vouches for these ranges.
        unsafe { str::from_utf8_unchecked(bytes) }
    }
}
