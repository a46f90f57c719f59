//! The keys by which the index finds covers. A general tree *needs* a key that every tree under it *offers*.

use arrayvec::ArrayVec;

use super::tree::{Axis, Match, Name, Op, Rank, Tree, hash};

pub(super) const SPELLING: usize = 32;
/// Every tree offers it.
pub(super) const UNIVERSAL: u64 = 0;

/// The start of a text, or a number in base 4. Both ranges and `starts-with` ask for a prefix of it.
pub(super) type Spelling = ArrayVec<u8, SPELLING>;

pub(super) enum Key {
    Firm(u64),
    /// Only a tree with the very same test offers it, though others may be covered too.
    Loose(u64),
    /// One of these is needed. It is loose if the flag says so.
    Prefixes([Spelling; 2], bool),
}

/// The local names of a node and its parent, as far as they are known.
#[derive(Clone, Copy)]
pub(super) struct Place {
    own: Option<u64>,
    parent: Option<u64>,
    /// The value is tested in another form, which a tree that gives the plain value does not show.
    is_formed: bool,
}

impl Place {
    pub(super) const DOCUMENT: Self = Self { own: Some(0), parent: None, is_formed: false };

    /// The place of what is below `op`.
    pub(super) fn below(self, op: &Op) -> Self {
        match op {
            Op::Step(axis, name) => self.step(*axis, name),
            Op::Children(name, _) => self.step(Axis::Child, name),
            Op::As(_) => Self { is_formed: true, ..self },
            _ => self,
        }
    }

    fn step(self, axis: Axis, name: &Name) -> Self {
        let class = if axis == Axis::Descendant { Axis::Child } else { axis };
        let local = name.0.as_ref().map(|named| named.local_hash).or((axis == Axis::Text).then_some(0));
        let parent = self.own.filter(|_| axis != Axis::Descendant);
        Self { own: local.map(|local| hash((class, local))), parent, is_formed: false }
    }

    /// The keys of `what` at this place.
    fn keys(self, what: u64, visit: &mut impl FnMut(Key)) {
        let key = if self.is_formed { Key::Loose } else { Key::Firm };
        let Some(own) = self.own else { return };
        self.parent.into_iter().for_each(|parent| visit(key(hash((what, own, parent)))));
        visit(key(hash((what, own))));
    }
}

/// What the top op of `tree` needs, the likely rarest first. It offers the same hashes.
pub(super) fn own_keys(tree: &Tree, place: Place, mut visit: impl FnMut(Key)) {
    let prefixes = |ends| Key::Prefixes(ends, place.is_formed);
    match &tree.op {
        Op::Step(_, name) | Op::Children(name, _) => {
            place.below(&tree.op).keys(0, &mut visit);
            if let Some(named) = name.0.as_ref().filter(|named| named.uri.as_ref().is_some_and(|uri| !uri.is_empty())) {
                visit(Key::Firm(named.hash));
            }
        }
        Op::Position(..) => visit(Key::Firm(tree.hash)),
        Op::Text(Match::Equals, _) if place.own.is_some() => place.keys(tree.hash, &mut visit),
        Op::Text(Match::Equals | Match::StartsWith, text) => {
            visit(prefixes([spell_text(text), spell_text(text)]));
            visit(Key::Loose(tree.hash));
        }
        &Op::Range(least, most) if least == most && place.own.is_some() => place.keys(hash(least), &mut visit),
        &Op::Range(least, most) => {
            // The longest prefixes whose cells are the same or neighbours.
            let cell = |end: Rank, digits: usize| ordered(end).unbounded_shr(64 - 2 * digits as u32);
            let digits = (0..SPELLING).rfind(|&digits| cell(most, digits) - cell(least, digits) <= 1).unwrap_or(0);
            visit(prefixes([least, most].map(|end| spell_number(end).into_iter().take(1 + digits).collect())));
        }
        Op::Text(..) | Op::Not => visit(Key::Loose(tree.hash)),
        Op::Hole | Op::As(_) | Op::First | Op::Any | Op::All => {}
    }
}

/// One bit for a key. A tree covers another only if its needs have no bit that the other's offers lack.
fn bit(key: u64) -> u64 {
    1 << (key >> 58)
}

pub(super) fn needed_bits(tree: &Tree, place: Place) -> u64 {
    let mut bits = 0;
    own_keys(tree, place, |key| bits |= if let Key::Firm(key) = key { bit(key) } else { 0 });
    let below = if matches!(tree.op, Op::Any | Op::Not) { &[] } else { &tree.below[..] };
    let inner = if below.is_empty() { place } else { place.below(&tree.op) };
    below.iter().fold(bits, |bits, part| bits | needed_bits(part, inner))
}

pub(super) fn needs_a_prefix(tree: &Tree, place: Place) -> bool {
    let mut found = false;
    own_keys(tree, place, |key| found |= matches!(key, Key::Prefixes(..)));
    found || tree.below.iter().any(|part| needs_a_prefix(part, place.below(&tree.op)))
}

#[derive(Default)]
pub(super) struct Offers {
    pub(super) keys: Vec<u64>,
    pub(super) values: Vec<Spelling>,
    pub(super) bits: u64,
}

impl Offers {
    pub(super) fn of(tree: &Tree) -> Self {
        let mut offers = Self { keys: Vec::with_capacity(3 * tree.size), ..Self::default() };
        offers.gather(tree, Place::DOCUMENT);
        offers.keys.push(UNIVERSAL);
        // What is found first must not depend on the hashes, so their order is kept.
        let mut seen = hashbrown::HashSet::with_capacity(offers.keys.len());
        offers.keys.retain(|&key| seen.insert(key));
        offers
    }

    fn note(&mut self, key: Key) {
        if let Key::Firm(hash) | Key::Loose(hash) = key {
            self.keys.push(hash);
            self.bits |= if matches!(key, Key::Firm(_)) { bit(hash) } else { 0 };
        }
    }

    fn gather(&mut self, tree: &Tree, place: Place) {
        own_keys(tree, place, |key| self.note(key));
        match &tree.op {
            Op::Text(test @ (Match::Equals | Match::StartsWith), text) => {
                self.values.push(spell_text(text));
                if let (Match::Equals, Some(number)) = (test, Rank::of_text(text)) {
                    self.values.push(spell_number(number));
                    place.keys(hash(number), &mut |key| self.note(key));
                }
            }
            &Op::Range(least, _) => self.values.push(spell_number(least)),
            Op::Not => {}
            op => tree.below.iter().for_each(|part| self.gather(part, place.below(op))),
        }
    }
}

fn ordered(rank: Rank) -> u64 {
    rank.0 as u64 ^ 1 << 63
}

fn spell_text(text: &str) -> Spelling {
    [b't'].into_iter().chain(text.bytes()).take(SPELLING).collect()
}

fn spell_number(rank: Rank) -> Spelling {
    [b'n'].into_iter().chain((1..SPELLING).map(|digit| (ordered(rank) >> (64 - 2 * digit)) as u8 & 3)).collect()
}
