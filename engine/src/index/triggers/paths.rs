//! The linear paths that lead to watched nodes, as a trie. Matchers run it as a lazy DFA.

use foldhash::HashMap;

use super::keys::KeyFilter;
use crate::expression::text::Form;
use crate::plan::twig::Kind;
use crate::plan::{Class, Symbol};
use crate::support::memory::bytes;

/// What is read of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Value,
    Text,
    Attribute(Symbol),
}

impl Subject {
    /// A number of its own, for hashing.
    pub(super) fn code(self) -> u64 {
        match self {
            Self::Value => 1 << 32,
            Self::Text => 2 << 32,
            Self::Attribute(symbol) => u64::from(symbol.0),
        }
    }
}

/// What to look up for a watched node, as bits.
pub(crate) mod mode {
    /// Note that it is there.
    pub(crate) const PRESENT: u8 = 1;
    pub(crate) const EQUALS: u8 = 2;
    pub(crate) const NUMBER: u8 = 4;
    pub(crate) const NORMALIZED: u8 = 8;
    pub(crate) const PREFIX: u8 = 16;
    pub(crate) const CONTAINS: u8 = 32;
    /// Its being there is a trigger.
    pub(crate) const WAKES: u8 = 64;
    /// These may read a value to its end, however long.
    pub(crate) const READS_ALL: u8 = NUMBER | NORMALIZED | CONTAINS;
    pub(crate) const READS_VALUE: u8 = EQUALS | PREFIX | READS_ALL;
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) subject: Subject,
    pub(crate) form: Option<Form>,
    pub(crate) channel: u32,
    /// Its number among the slots of its channel.
    pub(crate) number: u32,
    /// Its number among all slots.
    pub(crate) id: u32,
    pub(crate) modes: u8,
    /// No longer value is tested for equality.
    pub(crate) longest: u32,
    /// The slot for the same nodes in another form.
    next: Option<u32>,
}

fn forms(slots: &[Slot], first: Option<u32>) -> impl Iterator<Item = Slot> {
    let slot = |number: Option<u32>| number.map(|number| slots[number as usize]);
    std::iter::successors(slot(first), move |previous| slot(previous.next))
}

/// Links are 0 where there is none, as nothing leads back to the document.
#[derive(Clone, Copy, Default)]
struct Node {
    any: u32,
    /// Stands for the `//` after this node, and stays active in all below it.
    below: u32,
    stays: bool,
    has_named: bool,
    watches_attributes: bool,
    /// The slots of its value and its text.
    slots: [Option<u32>; 2],
}

pub(crate) struct Paths {
    nodes: Vec<Node>,
    named: HashMap<(u32, Symbol), u32>,
    slots: Vec<Slot>,
    /// By slot.
    pub(crate) filters: Vec<KeyFilter>,
    attribute_slots: HashMap<(u32, Symbol), Option<u32>>,
    /// For each channel, how many slots it has.
    widths: Vec<u32>,
}

impl Paths {
    pub(crate) const DOCUMENT: u32 = 0;

    pub(super) fn new() -> Self {
        Self {
            nodes: vec![Node::default()],
            named: HashMap::default(),
            slots: Vec::new(),
            filters: Vec::new(),
            attribute_slots: HashMap::default(),
            widths: Vec::new(),
        }
    }

    /// The node one child or descendant step on from `node`.
    pub(super) fn extend(&mut self, mut node: u32, axis: Kind, symbol: Symbol) -> u32 {
        if axis == Kind::Descendant {
            if self.nodes[node as usize].below == 0 {
                self.nodes[node as usize].below = self.nodes.len() as u32;
                self.nodes.push(Node { stays: true, ..Node::default() });
            }
            node = self.nodes[node as usize].below;
        }
        let fresh = self.nodes.len() as u32;
        let from = &mut self.nodes[node as usize];
        from.has_named |= symbol != Symbol::ANY;
        let link = if symbol == Symbol::ANY { &mut from.any } else { self.named.entry((node, symbol)).or_default() };
        if *link != 0 {
            return *link;
        }
        *link = fresh;
        self.nodes.push(Node::default());
        fresh
    }

    /// The slot for `subject` at `node`, which now has `modes` too.
    pub(super) fn watch(
        &mut self,
        node: u32,
        (subject, form): (Subject, Option<Form>),
        modes: u8,
        length: u32,
        channel: impl FnOnce() -> u32,
    ) -> Slot {
        let own = &mut self.nodes[node as usize];
        let first = match subject {
            Subject::Value => &mut own.slots[0],
            Subject::Text => &mut own.slots[1],
            Subject::Attribute(symbol) => {
                own.watches_attributes = true;
                self.attribute_slots.entry((node, symbol)).or_default()
            }
        };
        let known = forms(&self.slots, *first).find(|slot| slot.form == form).map(|slot| slot.id);
        let slot = known.unwrap_or_else(|| {
            let channel = channel();
            self.widths.resize(self.widths.len().max(channel as usize + 1), 0);
            self.slots.push(Slot {
                subject,
                form,
                channel,
                number: self.widths[channel as usize],
                id: self.slots.len() as u32,
                modes,
                longest: 0,
                next: first.replace(self.slots.len() as u32),
            });
            self.filters.push(KeyFilter::default());
            self.widths[channel as usize] += 1;
            self.slots.len() as u32 - 1
        });
        let slot = &mut self.slots[slot as usize];
        (slot.modes, slot.longest) = (slot.modes | modes, slot.longest.max(length));
        *slot
    }

    /// Those of the element itself.
    pub(crate) fn slots(&self, node: u32) -> impl Iterator<Item = Slot> {
        self.nodes[node as usize].slots.into_iter().flat_map(|first| forms(&self.slots, first))
    }

    pub(crate) fn attribute_slots(&self, node: u32, class: Class) -> impl Iterator<Item = Slot> {
        let symbols = class.named().chain([Symbol::ANY]).filter(move |_| self.watches_attributes(node));
        symbols
            .filter_map(move |symbol| self.attribute_slots.get(&(node, symbol)))
            .flat_map(|&first| forms(&self.slots, first))
    }

    pub(crate) fn watches_attributes(&self, node: u32) -> bool {
        self.nodes[node as usize].watches_attributes
    }

    /// Frees the room that building left over.
    pub(super) fn finish(mut self) -> Self {
        self.nodes.shrink_to_fit();
        self.slots.shrink_to_fit();
        self.filters.shrink_to_fit();
        self
    }

    pub(crate) fn width(&self, channel: u32) -> usize {
        self.widths[channel as usize] as usize
    }

    /// Adds `node`, and the `//` after it, to the active nodes.
    pub(crate) fn enter(&self, node: u32, active: &mut Vec<u32>) {
        active.push(node);
        active.extend(Some(self.nodes[node as usize].below).filter(|&below| below != 0));
    }

    /// Adds the nodes that `node` leads to at a child element of this class.
    pub(crate) fn advance(&self, node: u32, class: Class, active: &mut Vec<u32>) {
        let from = self.nodes[node as usize];
        if from.stays {
            active.push(node);
        }
        if from.any != 0 {
            self.enter(from.any, active);
        }
        if from.has_named {
            class
                .named()
                .filter_map(|symbol| self.named.get(&(node, symbol)))
                .for_each(|&next| self.enter(next, active));
        }
    }

    pub(crate) fn leads_on(&self, node: u32) -> bool {
        let node = self.nodes[node as usize];
        node.has_named || node.any != 0
    }

    pub(super) fn memory(&self) -> usize {
        let arrays = bytes(&self.nodes) + bytes(&self.slots) + bytes(&self.filters) + bytes(&self.widths);
        arrays + (self.named.capacity() + self.attribute_slots.capacity()) * size_of::<[u32; 4]>()
    }
}
