//! One thread's reading of a tape: whatever is worked out on demand.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use bumpalo::Bump;
use bumpalo::collections::Vec as BumpVec;
use smallvec::SmallVec;

use super::decode::{push_attribute_value, push_content, push_float};
use super::inner::{Family, Flat, Storage};
use super::joined::Joined;
use super::{Clock, Leaf, ScopeId, Span, Tape, UriId, extents, leaves, unescape};

/// Memory that one [`Document`] after another reuses.
#[derive(Default)]
pub(crate) struct Decoded {
    arena: Bump,
    buffer: RefCell<String>,
    used: Cell<bool>,
    inner: Storage,
    clock: Clock,
}

impl Decoded {
    /// Memory that is kept however small the messages are.
    const KEPT_BYTES: usize = 4 << 20;

    pub(crate) fn with_clock(clock: Clock) -> Self {
        Self { clock, ..Self::default() }
    }

    /// Frees all memory.
    pub(crate) fn give_back(&mut self) {
        *self = Self::with_clock(self.clock.clone());
    }

    fn recycle(&mut self, message_len: usize) {
        let held = self.arena.allocated_bytes() + self.buffer.get_mut().capacity();
        if held > Self::KEPT_BYTES && held / 256 > message_len {
            self.give_back();
        }
        self.arena.reset();
        self.inner.clear();
        // A large arena is looked at again with each message, until it is given back.
        self.used.set(held > Self::KEPT_BYTES);
    }
}

/// A decoded value, and whether the node holds nothing but text.
type Value<'a> = (&'a str, bool);
/// Pairs of a prefix and a URI.
type Namespaces<'a> = &'a [(&'a str, &'a str)];

pub(crate) struct Document<'a> {
    tape: Tape<'a>,
    memory: &'a Decoded,
    derived: OnceCell<&'a Derived<'a>>,
    properties: &'a [(&'a str, &'a str)],
    property_bytes: usize,
    /// What [`Self::flattened`] has found.
    pub(super) flat: Cell<Option<Flat<'a>>>,
}

#[derive(Default)]
struct Derived<'a> {
    /// A place for each element, then one for each attribute.
    values: OnceCell<&'a [Cell<Option<Value<'a>>>]>,
    leaves: OnceCell<&'a [Leaf<'a>]>,
    joined: OnceCell<Joined<'a>>,
    /// For each element, how many entries of the tape's scopes lead up to the one it is in.
    scope_numbers: OnceCell<&'a [u32]>,
    namespaces: OnceCell<&'a [OnceCell<Namespaces<'a>>]>,
    /// Sorted pairs of an ID and its element.
    ids: OnceCell<&'a [(&'a str, u32)]>,
    extents: OnceCell<&'a [Span]>,
    family: OnceCell<&'a Family<'a>>,
    base: Cell<Option<u32>>,
    serial: OnceCell<u64>,
}

impl<'a> Document<'a> {
    #[inline]
    pub(crate) fn new(tape: Tape<'a>, memory: &'a mut Decoded) -> Self {
        if memory.used.get() {
            memory.recycle(tape.message_len());
        }
        Self { tape, memory, derived: OnceCell::new(), properties: &[], property_bytes: 0, flat: Cell::new(None) }
    }

    /// An inner document, which has this one's memory, properties and family.
    pub(super) fn beside(&self, tape: Tape<'a>) -> Self {
        let derived = &*self.arena().alloc(Derived { family: self.family().into(), ..Derived::default() });
        Self { tape, derived: derived.into(), flat: Cell::new(None), ..*self }
    }

    pub(super) fn family(&self) -> &'a Family<'a> {
        self.derived().family.get_or_init(|| self.arena().alloc(self.new_family()))
    }

    /// Its place among the inner documents, once it has one.
    pub(crate) fn base(&self) -> Option<u32> {
        self.derived.get()?.base.get()
    }

    pub(super) fn set_base(&self, base: u32) {
        self.derived().base.set(Some(base));
    }

    /// A number above zero that no other document of the process has.
    pub(crate) fn serial(&self) -> u64 {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        *self.derived().serial.get_or_init(|| COUNT.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn clock(&self) -> &'a Clock {
        &self.memory.clock
    }

    pub(super) fn storage(&self) -> &'a Storage {
        &self.memory.inner
    }

    #[inline]
    pub(crate) fn with_properties(self, properties: &'a [(&'a str, &'a str)]) -> Self {
        let property_bytes = properties.iter().map(|(name, value)| name.len() + value.len()).sum();
        Self { properties, property_bytes, ..self }
    }

    /// The names and values that were passed beside the message. A name may repeat.
    #[inline]
    pub(crate) fn properties(&self) -> &'a [(&'a str, &'a str)] {
        self.properties
    }

    #[inline]
    pub(crate) fn tape(&self) -> Tape<'a> {
        self.tape
    }

    /// The total length of the names and values of the properties.
    #[inline]
    pub(crate) fn property_bytes(&self) -> usize {
        self.property_bytes
    }

    /// XPath's string-value.
    #[inline]
    pub(crate) fn element_value(&self, element: u32) -> &'a str {
        match self.tape.content(element) {
            Some(content) if !content.is_encoded() => self.tape.written(content),
            Some(content) => self.decoded(element as usize, content).0,
            None => self.descendant_text(element),
        }
    }

    #[inline]
    pub(crate) fn attribute_value(&self, attribute: u32) -> &'a str {
        match self.tape.attributes()[attribute as usize].value {
            value if value.is_encoded() => self.decoded(self.tape.elements().len() + attribute as usize, value).0,
            value => self.tape.written(value),
        }
    }

    /// The value of an element whose only child is a text node that is not empty, or that has no child.
    #[inline(always)]
    pub(crate) fn sole_text(&self, element: u32) -> Option<&'a str> {
        let (content, value) = self.only_text(element)?;
        (!value.is_empty() || !self.tape.is_empty_cdata(content)).then_some(value)
    }

    /// The first result that `visit` gives for the element's own text nodes.
    pub(crate) fn find_text<T>(&self, element: u32, mut visit: impl FnMut(&'a str) -> Option<T>) -> Option<T> {
        match self.only_text(element) {
            Some((content, "")) if !self.tape.is_empty_cdata(content) => None,
            Some((_, text)) => visit(text),
            None if self.tape.nodes.is_json => None,
            None => self.joined().find_text(self.tape, element, visit),
        }
    }

    /// The content and the value of an element that holds nothing but text, if that.
    #[inline(always)]
    fn only_text(&self, element: u32) -> Option<(Span, &'a str)> {
        let content = self.tape.content(element)?;
        if !content.is_encoded() {
            return Some((content, self.tape.written(content)));
        }
        let (value, only_text) = self.decoded(element as usize, content);
        only_text.then_some((content, value))
    }

    /// The text nodes, comments and processing instructions, in document order.
    pub(crate) fn leaves(&self) -> &'a [Leaf<'a>] {
        self.derived().leaves.get_or_init(|| {
            let mut found = BumpVec::with_capacity_in(2 * self.tape.elements().len(), self.arena());
            if self.tape.nodes.is_json {
                leaves::of_json(self, &mut found);
            } else {
                leaves::of_xml(self, &mut found);
            }
            found.into_bump_slice()
        })
    }

    /// The prefix and URI of each namespace in scope at an element, `xml` included, in the order of their prefixes.
    pub(crate) fn namespaces(&self, element: u32) -> Namespaces<'a> {
        if element == 0 {
            return &[];
        }
        let (number, scope) = self.scope_at(element);
        let count = self.tape.nodes.scopes.len() + 1;
        self.derived().namespaces.get_or_init(|| self.arena().alloc_slice_fill_default(count))[number].get_or_init(
            || {
                let mut list = BumpVec::with_capacity_in(self.declarations_around(element), self.arena());
                list.extend(self.tape.names().declarations(scope));
                list.sort_by_key(|&(prefix, _)| prefix);
                list.dedup_by_key(|&mut (prefix, _)| prefix);
                list.retain(|(_, uri)| !uri.is_empty());
                list.shrink_to_fit();
                list.into_bump_slice()
            },
        )
    }

    /// How many declarations [`Self::namespaces`] goes through, with the hidden ones. It lists none of them.
    pub(crate) fn declarations_around(&self, element: u32) -> usize {
        self.tape.names().declaration_count(self.scope_at(element).1)
    }

    /// Those of [`Self::namespaces`] that the element's own tag would have to declare to stand alone.
    pub(crate) fn inherited_namespaces(&self, element: u32) -> impl Iterator<Item = (&'a str, &'a str)> {
        let parent = self.tape.elements()[element as usize].parent;
        let own = self.tape.names().declarations(self.scope_at(element).1);
        let own = own.take(self.declarations_around(element) - self.declarations_around(parent));
        let mut own: SmallVec<[&str; 4]> = own.map(|(prefix, _)| prefix).collect();
        own.sort_unstable();
        let is_needed = move |&(prefix, _): &(&str, &str)| prefix != "xml" && own.binary_search(&prefix).is_err();
        self.namespaces(parent).iter().copied().filter(is_needed)
    }

    /// An XML element as it is written, in UTF-8 and with its DTD applied.
    pub(crate) fn markup(&self, element: u32) -> &'a str {
        let xml = self.tape.xml();
        let nearby = extents::nearby_in_xml(self.tape, xml, element);
        &xml[nearby.unwrap_or_else(|| self.extent(element))]
    }

    /// A JSON element as it is written.
    pub(crate) fn json(&self, element: u32) -> &'a str {
        // No message reads as an empty object.
        let message = if self.tape.text.is_empty() { b"{}" } else { self.tape.text };
        let nearby = extents::nearby_in_json(self.tape, message, element);
        let extent = nearby.unwrap_or_else(|| self.extent(element));
        simdutf8::basic::from_utf8(&message[extent]).expect("the scanner checked it")
    }

    /// Where an element is written. The first call reads the message again.
    pub(super) fn extent(&self, element: u32) -> Range<usize> {
        let all = self.derived().extents.get_or_init(|| {
            let all = self.arena().alloc_slice_fill_default(self.tape.elements().len());
            match self.tape.is_json() {
                true => extents::of_json(self.tape.text, all),
                false => extents::of_xml(self.tape, self.tape.xml(), all),
            }
            all
        });
        all[element as usize].range()
    }

    /// The first element that has this `xml:id`, or this value in an attribute that the DTD declares an ID.
    pub(crate) fn element_by_id(&self, id: &str) -> Option<u32> {
        let ids = self.derived().ids.get_or_init(|| self.collect_ids());
        let &(found, element) = ids.get(ids.partition_point(|&(other, _)| other < id))?;
        (found == id).then_some(element)
    }

    /// Keeps what `write` appends for as long as the document lives.
    pub(crate) fn decode<T>(&self, write: impl FnOnce(&mut String) -> T) -> (&'a str, T) {
        let mut buffer = self.buffer();
        let result = write(&mut buffer);
        (self.arena().alloc_str(&buffer), result)
    }

    /// An empty string to work in.
    pub(super) fn buffer(&self) -> RefMut<'a, String> {
        let mut buffer = self.memory.buffer.borrow_mut();
        buffer.clear();
        buffer
    }

    pub(super) fn arena(&self) -> &'a Bump {
        self.memory.used.set(true);
        &self.memory.arena
    }

    fn derived(&self) -> &'a Derived<'a> {
        self.derived.get_or_init(|| self.arena().alloc(Derived::default()))
    }

    /// Many tests may read the same value, so finding it again stands apart from the larger work of decoding it.
    #[inline(never)]
    fn decoded(&self, place: usize, span: Span) -> Value<'a> {
        let known = self.derived.get().and_then(|derived| derived.values.get()?[place].get());
        known.unwrap_or_else(|| self.decode_and_keep(place, span))
    }

    #[cold]
    #[inline(never)]
    fn decode_and_keep(&self, place: usize, span: Span) -> Value<'a> {
        let (elements, text, written) = (self.tape.elements().len(), self.tape.text, self.tape.written(span));
        let value = match (self.tape.is_json(), place < elements) {
            (true, _) if text[..span.range().start].ends_with(b"\"") => {
                // SAFETY: the string is UTF-8 as it is written, and each escape becomes a whole character.
                (unsafe { str::from_utf8_unchecked(unescape(text, span.range(), self.arena())) }, true)
            }
            (true, _) => (self.decode(|out| push_float(out, written)).0, true),
            (false, true) => self.decode(|out| push_content(out, written)),
            (false, false) => (self.decode(|out| push_attribute_value(out, written)).0, true),
        };
        let places = elements + self.tape.attributes().len();
        self.derived().values.get_or_init(|| self.arena().alloc_slice_fill_default(places))[place].set(Some(value));
        value
    }

    #[inline(never)]
    fn descendant_text(&self, element: u32) -> &'a str {
        let Joined { text, parts, .. } = self.joined();
        &text[parts[element as usize].range()]
    }

    pub(super) fn joined(&self) -> &'a Joined<'a> {
        let join = if self.tape.nodes.is_json { Joined::of_json } else { Joined::of_xml };
        self.derived().joined.get_or_init(|| join(self))
    }

    /// The scope that an element is in, and its number within the message.
    fn scope_at(&self, element: u32) -> (usize, ScopeId) {
        let number = self.derived().scope_numbers.get_or_init(|| self.number_scopes())[element as usize] as usize;
        (number, number.checked_sub(1).map_or(ScopeId::default(), |index| self.tape.nodes.scopes[index].1))
    }

    fn number_scopes(&self) -> &'a [u32] {
        let elements = self.tape.elements();
        let numbers = self.arena().alloc_slice_fill_default(elements.len());
        for (number, &(element, _)) in (1..).zip(&self.tape.nodes.scopes) {
            numbers[element as usize] = number;
        }
        for (index, element) in elements.iter().enumerate() {
            if numbers[index] == 0 {
                numbers[index] = numbers[element.parent as usize];
            }
        }
        numbers
    }

    fn collect_ids(&self) -> &'a [(&'a str, u32)] {
        let (tape, names) = (self.tape, self.tape.names());
        let (xml_id, declared) = (names.find(UriId::XML, "xml:id"), &tape.nodes.id_attributes);
        let mut ids = BumpVec::new_in(self.arena());
        for (number, element) in (0..).zip(tape.elements()) {
            // Looked up once for all its attributes, since its name may be long.
            let spelling = names.qualified(element.name);
            let declared = &declared[declared.partition_point(|(on, _)| **on < *spelling)..];
            let declared = &declared[..declared.partition_point(|(on, _)| on == spelling)];
            for attribute in tape.attributes_of(number) {
                let name = tape.attributes()[attribute as usize].name;
                if Some(name) == xml_id || declared.binary_search_by_key(&names.qualified(name), |(_, id)| id).is_ok() {
                    ids.push((self.attribute_value(attribute).trim_matches(' '), number));
                }
            }
        }
        ids.sort_unstable();
        ids.into_bump_slice()
    }
}
