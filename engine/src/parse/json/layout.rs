//! Lays out JSON values as elements, for the quick reader and for simd-json alike.
//!
//! A member of an object is an element named by its key. The items of an array under a key each take that key's name,
//! and those of any other array are named `item`. So `{"a":[1,[2]],"b":{"c":3}}` has the tape of
//! `<a>1</a><a><item>2</item></a><b><c>3</c></b>`.

use std::ops::Range;

use bumpalo::Bump;

use crate::document::{Element, JsonType, NameId, Names, Nodes, Span, unescape};

/// What a layout keeps from one message to the next.
#[derive(Default)]
pub(super) struct Memory {
    enclosing: Vec<Container>,
    /// Holds a key while its escapes are resolved.
    scratch: Bump,
}

#[derive(Clone, Copy)]
pub(super) struct Container {
    /// What tells the reader that the container ends: a closing bracket, or a number of simd-json's nodes.
    pub(super) end: usize,
    /// The element that its members become children of.
    parent: u32,
    /// The name of an array or of its latest item, and none for an object.
    pub(super) items: Option<NameId>,
}

/// The last element is the one that holds the next value.
pub(super) struct Layout<'a> {
    memory: &'a mut Memory,
    names: &'a mut Names,
    elements: &'a mut Vec<Element>,
    pub(super) container: Container,
    last_key: NameId,
}

impl<'a> Layout<'a> {
    #[inline(always)]
    pub(super) fn new(memory: &'a mut Memory, names: &'a mut Names, nodes: &'a mut Nodes) -> Self {
        nodes.restart(true);
        nodes.elements[0].end = 1;
        memory.enclosing.clear();
        let container = Container { end: usize::MAX, parent: 0, items: Some(NameId(0)) };
        Self { memory, names, elements: &mut nodes.elements, container, last_key: NameId(0) }
    }

    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.memory.enclosing.len()
    }

    #[inline(always)]
    pub(super) fn open(&mut self, is_array: bool, end: usize) {
        let outer = self.container;
        self.memory.enclosing.push(outer);
        self.container = Container { end, parent: self.elements.len() as u32 - 1, items: None };
        if is_array && outer.items.is_none() {
            // The members of an array under a key take the key's place.
            self.elements.pop();
            (self.container.parent, self.container.items) = (outer.parent, Some(self.last_key));
        } else if is_array {
            self.container.items = Some(self.names.member("item", JsonType::Array));
        }
    }

    #[inline(always)]
    pub(super) fn close(&mut self) {
        self.elements[self.container.parent as usize].end = self.elements.len() as u32;
        self.container = self.memory.enclosing.pop().unwrap_or(self.container);
    }

    /// Starts the member of an object.
    #[inline(always)]
    pub(super) fn member(&mut self, key: &str, own_type: JsonType) {
        self.last_key = self.names.member(key, own_type);
        self.push(self.last_key);
    }

    /// The same for the checked key that stands at `key` in `message`.
    #[inline(always)]
    pub(super) fn escaped_member(&mut self, message: &[u8], key: Range<usize>, own_type: JsonType) {
        self.last_key = intern_escaped(self.names, &mut self.memory.scratch, message, key, own_type);
        self.push(self.last_key);
    }

    /// Starts the next item of the array that has this name.
    #[inline(always)]
    pub(super) fn item(&mut self, array: NameId, own_type: JsonType) {
        let name = self.names.item(array, own_type);
        self.container.items = Some(name);
        self.push(name);
    }

    #[inline(always)]
    fn push(&mut self, name: NameId) {
        let end = self.elements.len() as u32 + 1;
        self.elements.push(Element { name, parent: self.container.parent, end, ..Element::default() });
    }

    #[inline(always)]
    pub(super) fn scalar(&mut self, value: Span) {
        let last = self.elements.len() - 1;
        self.elements[last].value = value;
    }
}

#[cold]
fn intern_escaped(
    names: &mut Names,
    scratch: &mut Bump,
    message: &[u8],
    key: Range<usize>,
    own_type: JsonType,
) -> NameId {
    scratch.reset();
    names.member(str::from_utf8(unescape(message, key, scratch)).expect("the reader checked it"), own_type)
}
