//! Finds an element's children by name, without a look at each when it has many.

use crate::matching::search::Message;
use crate::plan::Symbol;
use crate::tape::Element;

/// An element with no more descendants than this is searched as it stands.
const FEW: u32 = 12;

#[derive(Clone, Copy, Default)]
struct List {
    message: u64,
    start: u32,
    end: u32,
}

/// The children of the elements that have been searched in this message, each with the tag of its name.
#[derive(Default)]
pub(super) struct ChildLists {
    message: u64,
    /// By element.
    lists: Vec<List>,
    children: Vec<u32>,
    tags: Vec<u8>,
}

impl ChildLists {
    #[inline(always)]
    pub(super) fn restart(&mut self) {
        self.message += 1;
        self.children.clear();
        self.tags.clear();
    }

    #[inline(never)]
    fn add(&mut self, message: &Message, parent: u32) -> List {
        let elements = message.document.tape().elements();
        let (start, mut next) = (self.children.len() as u32, parent + 1);
        while next < elements[parent as usize].end {
            let class = message.class(elements[next as usize].name);
            self.children.push(next);
            self.tags.push(message.symbols.tag(class.exact.max(class.local)));
            next = elements[next as usize].end;
        }
        self.lists.resize(self.lists.len().max(elements.len()), List::default());
        self.lists[parent as usize] = List { message: self.message, start, end: self.children.len() as u32 };
        self.lists[parent as usize]
    }
}

/// Goes through some children of an element, among them all that pass a name test.
pub(super) struct Children {
    /// Elements, or if there is a tag, places in the lists.
    next: u32,
    end: u32,
    tag: Option<u8>,
}

impl Children {
    #[inline(always)]
    pub(super) fn of(lists: &mut ChildLists, message: &Message, parent: u32, symbol: Symbol) -> Self {
        let end = message.document.tape().elements()[parent as usize].end;
        if end - parent <= FEW + 1 || symbol == Symbol::ANY {
            return Self { next: parent + 1, end, tag: None };
        }
        let known = lists.lists.get(parent as usize).copied().filter(|list| list.message == lists.message);
        let list = known.unwrap_or_else(|| lists.add(message, parent));
        Self { next: list.start, end: list.end, tag: Some(message.symbols.tag(symbol)) }
    }

    #[inline(always)]
    pub(super) fn next(&mut self, lists: &ChildLists, elements: &[Element]) -> Option<u32> {
        if self.next >= self.end {
            return None;
        }
        let Some(tag) = self.tag else {
            let end = elements[self.next as usize].end;
            return Some(std::mem::replace(&mut self.next, end));
        };
        let at = self.next as usize + memchr::memchr(tag, &lists.tags[self.next as usize..self.end as usize])?;
        self.next = at as u32 + 1;
        Some(lists.children[at])
    }
}
