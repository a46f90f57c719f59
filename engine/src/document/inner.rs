//! *Inner documents*: those that `parse-json()` and `parse-xml()` find in a message's strings, and the one that
//! `flattened()` reads. Each is made once for a message, when a subscription first asks for it.
//!
//! The elements in strings are numbered in one sequence, above those that any message can have. So a node needs no
//! field for its document. If two strings hold 3 and 5 elements, their documents have the *bases* `FIRST_BASE` and
//! `FIRST_BASE + 5`, as each also has a number for its document node and one for its end.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::sync::Arc;

use bumpalo::collections::Vec as BumpVec;
use elsa::FrozenVec;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::flat::Flattener;
use super::{Document, JsonType, Names, Nodes, Tape};

/// An element takes two bytes at least, so no message has this many.
pub(crate) const FIRST_BASE: u32 = 1 << 30;
/// The inner documents of a message may take so many bytes, and so many more for each of its own.
const ROOM_FLOOR: usize = 64 << 20;
const ROOM_PER_BYTE: usize = 64;
/// What a document takes beside its nodes and its text.
const OVERHEAD: usize = 512;

/// The inner documents of a message would take more memory than they may.
pub(crate) struct NoRoom;

#[derive(Clone, Copy)]
pub(crate) struct Inner<'a> {
    pub(crate) base: u32,
    pub(crate) document: &'a Document<'a>,
}

/// What [`Document::flattened`] gives.
#[derive(Clone, Copy)]
pub(crate) enum Flat<'a> {
    /// It is no JSON object.
    None,
    Itself,
    Other(&'a Document<'a>),
}

/// A string to be parsed.
#[derive(Clone, Copy)]
pub(crate) enum Source<'t, 'a> {
    /// The value of a node, which is known by its address.
    Stored(&'a str),
    Computed(&'t str),
}

/// The part of it that one message after another reuses.
#[derive(Default)]
pub(super) struct Storage {
    tapes: FrozenVec<Box<(Nodes, Arc<Names>)>>,
    /// The hash and the place of each of the family's `parsed`.
    places: RefCell<HashTable<(u64, usize)>>,
    hasher: RandomState,
    flattener: Flattener,
}

impl Storage {
    pub(super) fn clear(&mut self) {
        self.tapes.as_mut().clear();
        self.tapes.as_mut().shrink_to(1 << 10);
        self.places.get_mut().clear();
        self.places.get_mut().shrink_to(1 << 10, |&(hash, _)| hash);
    }
}

/// What a message and all its inner documents share.
pub(super) struct Family<'a> {
    /// Ascending by their bases.
    documents: RefCell<BumpVec<'a, Inner<'a>>>,
    /// Each string, whether it was read as JSON, and what it holds.
    parsed: RefCell<BumpVec<'a, (&'a str, bool, Option<Inner<'a>>)>>,
    /// The bytes that are left for stored strings, and for computed ones. A subscription can compute strings without
    /// end, and must not use up the room of those that read the message's own.
    room: [Cell<usize>; 2],
}

impl<'a> Family<'a> {
    fn number(&self, document: &'a Document<'a>) -> Result<Inner<'a>, NoRoom> {
        let end = |inner: &Inner| inner.base + inner.document.tape().elements().len() as u32 + 1;
        let mut documents = self.documents.borrow_mut();
        let inner = Inner { base: documents.last().map_or(FIRST_BASE, end), document };
        document.set_base(inner.base);
        (end(&inner) < 2 * FIRST_BASE).then(|| documents.push(inner)).map(|()| inner).ok_or(NoRoom)
    }
}

impl<'a> Document<'a> {
    /// The document in a string, if it holds one. `scan` is called the first time that a message is asked for it, and
    /// gives a tape with a copy of its names.
    pub(crate) fn parsed<'s, E: From<NoRoom>>(
        &self,
        source: Source<'s, 'a>,
        is_json: bool,
        scan: impl FnOnce(&'s str) -> Result<Option<(Tape<'s>, Arc<Names>)>, E>,
    ) -> Result<Option<Inner<'a>>, E>
    where
        'a: 's,
    {
        let (family, storage) = (self.family(), self.storage());
        let (text, hash, room) = match source {
            Source::Stored(text) => (text, storage.hasher.hash_one((text.as_ptr(), text.len())), &family.room[0]),
            Source::Computed(text) => (text, storage.hasher.hash_one(text), &family.room[1]),
        };
        let is_it = |&(other, place): &(u64, usize)| {
            let (known, as_json, _) = family.parsed.borrow()[place];
            other == hash && as_json == is_json && (std::ptr::eq(known, text) || known == text)
        };
        if let Some(&(_, place)) = storage.places.borrow().find(hash, is_it) {
            return Ok(family.parsed.borrow()[place].2);
        }
        let (kept, scanned) = match source {
            Source::Stored(text) => (text, scan(text)?),
            Source::Computed(text) => {
                let scanned = scan(text)?;
                take(room, text.len())?;
                (&*self.arena().alloc_str(text), scanned)
            }
        };
        take(room, size_of::<(&str, bool, Option<Inner>, u64, usize)>())?;
        let mut inner = None;
        if let Some((tape, names)) = scanned {
            // A DTD is applied in the scanner's own copy of the text.
            let is_rewritten = !std::ptr::eq(tape.text, text.as_bytes());
            let nodes = size_of_val(tape.elements()) + size_of_val(tape.attributes());
            take(room, OVERHEAD + nodes + if is_rewritten { tape.text.len() } else { 0 })?;
            let text = if is_rewritten { self.arena().alloc_slice_copy(tape.text) } else { kept.as_bytes() };
            inner = Some(family.number(self.adopt(tape.nodes.clone(), names, text))?);
        }
        let mut parsed = family.parsed.borrow_mut();
        storage.places.borrow_mut().insert_unique(hash, (hash, parsed.len()), |&(hash, _)| hash);
        parsed.push((kept, is_json, inner));
        Ok(inner)
    }

    /// This document with its [keys and arrays flattened](super::flat).
    #[inline]
    pub(crate) fn flattened(&self) -> Flat<'a> {
        if let Some(known) = self.flat.get() {
            return known;
        }
        let is_object = self.tape().json_type(0) == Some(JsonType::Object);
        let flat = match is_object.then(|| self.storage().flattener.flatten(self.tape())) {
            None => Flat::None,
            Some(None) => Flat::Itself,
            Some(Some((nodes, names))) => {
                let flat = self.adopt(nodes, names, self.tape().text);
                flat.flat.set(Some(Flat::Itself));
                Flat::Other(flat)
            }
        };
        self.flat.set(Some(flat));
        flat
    }

    /// Its base. The message and the flattened document get one only when their nodes are needed within another.
    pub(crate) fn numbered(&self) -> Result<u32, NoRoom> {
        if let Some(base) = self.base() {
            return Ok(base);
        }
        let twin = self.arena().alloc(self.beside(self.tape()));
        twin.flat.set(self.flat.get());
        self.family().number(twin).map(|inner| inner.base).inspect(|&base| self.set_base(base))
    }

    /// The inner document that has the element with this number.
    pub(crate) fn inner(&self, element: u32) -> Inner<'a> {
        let documents = self.family().documents.borrow();
        documents[documents.partition_point(|inner| inner.base <= element) - 1]
    }

    fn adopt(&self, nodes: Nodes, names: Arc<Names>, text: &'a [u8]) -> &'a Document<'a> {
        let (nodes, names) = self.storage().tapes.push_get(Box::new((nodes, names)));
        self.arena().alloc(self.beside(Tape { nodes, names, text }))
    }

    pub(super) fn new_family(&self) -> Family<'a> {
        let room = || Cell::new(ROOM_FLOOR + ROOM_PER_BYTE * (self.tape().message_len() + self.property_bytes()));
        let arena = self.arena();
        Family {
            documents: BumpVec::new_in(arena).into(),
            parsed: BumpVec::new_in(arena).into(),
            room: [room(), room()],
        }
    }
}

fn take(room: &Cell<usize>, bytes: usize) -> Result<(), NoRoom> {
    room.set(room.get().checked_sub(bytes).ok_or(NoRoom)?);
    Ok(())
}
