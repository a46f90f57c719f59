//! Lays out JSON values as elements, for the quick reader and for simd-json alike.
//!
//! A member of an object is an element named by its key. The items of an array under a key each take that key's name,
//! and those of any other array are named `item`. So `{"a":[1,[2]],"b":{"c":3}}` has the tape of
//! `<a>1</a><a><item>2</item></a><b><c>3</c></b>`.

use std::ops::Range;

use bumpalo::Bump;

use crate::document::{Element, NameId, Names, Nodes, Span, UriId, unescape};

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
    /// The name of an array's members, and none for an object.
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
            self.container.items = Some(self.names.intern(UriId::NONE, "item"));
        }
    }

    #[inline(always)]
    pub(super) fn close(&mut self) {
        self.elements[self.container.parent as usize].end = self.elements.len() as u32;
        self.container = self.memory.enclosing.pop().unwrap_or(self.container);
    }

    #[inline(always)]
    pub(super) fn key(&mut self, key: &str) {
        self.last_key = self.names.intern(UriId::NONE, key);
    }

    /// Takes the checked key that stands at `key` in `message`.
    #[inline(always)]
    pub(super) fn escaped_key(&mut self, message: &[u8], key: Range<usize>) {
        self.last_key = intern_escaped(self.names, &mut self.memory.scratch, message, key);
    }

    /// Starts the next item of an array, or the member of an object whose key was just given.
    #[inline(always)]
    pub(super) fn member(&mut self) {
        let (name, end) = (self.container.items.unwrap_or(self.last_key), self.elements.len() as u32 + 1);
        self.elements.push(Element { name, parent: self.container.parent, end, ..Element::default() });
    }

    #[inline(always)]
    pub(super) fn scalar(&mut self, value: Span) {
        let last = self.elements.len() - 1;
        self.elements[last].value = value;
    }
}

#[cold]
fn intern_escaped(names: &mut Names, scratch: &mut Bump, message: &[u8], key: Range<usize>) -> NameId {
    scratch.reset();
    names.intern(UriId::NONE, str::from_utf8(unescape(message, key, scratch)).expect("the reader checked it"))
}
