//! Spares most messages a look at the newest subscriptions.
//!
//! Most subscriptions can match only if some node has a certain local name and value. The write buffer and each young
//! segment keep a Bloom filter of these pairs. A message's pairs are hashed once, and tried on each filter.
//!
//! For example, `/quote[symbol='ACME'][price>10]` and `//order[@id='7']` put `(symbol, ACME)` and `(id, 7)` into a
//! filter. Of `<quote><symbol>INIT</symbol><price>12</price></quote>` only `(symbol, INIT)` is hashed, because no
//! filter has the names `quote` and `price`. That key does not pass, so neither subscription is looked at.
//!
//! A subscription in the write buffer that needs no value still needs its names, which are compared as bits of a word.

use crate::document::{Document, Flat, NameId};
use crate::index::triggers::keys;
use crate::plan::twig::Kind;

/// A local name and a value that a message must have for some subscription to match.
#[derive(Clone, Copy)]
pub(super) struct NeededValue {
    name_bit: u64,
    pub(super) key: u64,
}

impl NeededValue {
    pub(super) fn new(local_name: &str, value: &[u8], is_flat: bool) -> Self {
        let name_bit = name_bit(local_name);
        Self { name_bit: name_bit | if is_flat { FLAT } else { 0 }, key: key(name_bit, value) }
    }
}

/// Among the bits of names, it says that some value is needed of the flattened message.
const FLAT: u64 = 1 << 63;

/// A name is hashed to one bit of a word, so that a set of names is a word too.
pub(super) fn name_bit(local_name: &str) -> u64 {
    1 << (keys::digest(local_name.as_bytes()) % 63)
}

#[inline]
fn key(name_bit: u64, value: &[u8]) -> u64 {
    // Only the length and the end of a long value are hashed, as it may be all the text of a message.
    let digest = keys::digest(&value[value.len().saturating_sub(64)..]);
    keys::hash(name_bit, Kind::Equals, digest ^ value.len() as u64)
}

/// A Bloom filter over needed values. A key sets two bits of one word.
#[derive(Clone)]
pub(super) struct Prefilter {
    /// The bits of all the names that were added.
    pub(super) name_bits: u64,
    words: Vec<u64>,
}

impl Prefilter {
    pub(super) fn with_room(count: usize) -> Self {
        Self { name_bits: 0, words: vec![0; (count / 4).next_power_of_two()] }
    }

    #[inline]
    fn word_and_bits(&self, key: u64) -> (usize, u64) {
        ((key >> 12) as usize & (self.words.len() - 1), 1 << (key % 64) | 1 << (key / 64 % 64))
    }

    pub(super) fn add(&mut self, needed: NeededValue) {
        let (word, bits) = self.word_and_bits(needed.key);
        self.words[word] |= bits;
        self.name_bits |= needed.name_bit;
    }

    #[inline]
    fn may_have(&self, key: u64) -> bool {
        let (word, bits) = self.word_and_bits(key);
        self.words[word] & bits == bits
    }
}

/// The keys of the message at hand, as far as some prefilter may have them.
#[derive(Default)]
pub(super) struct MessageKeys {
    /// The bits of the names that the prefilters of the current version have.
    pub(super) wanted: u64,
    /// The bit of each of the parser's names, by the name's number.
    name_bits: Vec<u64>,
    /// The generation of the names that `name_bits` was made for.
    generation: u64,
    keys: Vec<u64>,
    passing: Vec<u64>,
}

impl MessageKeys {
    #[inline(always)]
    pub(super) fn read(&mut self, document: &Document) {
        self.keys.clear();
        if self.wanted != 0 {
            self.read_values(document);
        }
    }

    /// The bits of all the message's names.
    pub(super) fn all_name_bits(&mut self, document: &Document) -> u64 {
        self.learn_names(document);
        let (elements, attributes) = (&document.tape().elements()[1..], document.tape().attributes());
        let names =
            elements.iter().map(|element| element.name).chain(attributes.iter().map(|attribute| attribute.name));
        let of_properties = document.properties().iter().map(|(name, _)| name_bit(name));
        names.map(|name| self.name_bits[name.0 as usize]).chain(of_properties).fold(0, |all, bit| all | bit)
    }

    #[inline(always)]
    fn learn_names(&mut self, document: &Document) {
        let names = document.tape().names();
        if std::mem::replace(&mut self.generation, names.generation()) != names.generation() {
            self.name_bits.clear();
        }
        if self.name_bits.len() < names.len() {
            let unseen = self.name_bits.len()..names.len();
            self.name_bits.extend(unseen.map(|name| name_bit(names.local(NameId(name as u32)))));
        }
    }

    fn read_values(&mut self, document: &Document) {
        self.learn_names(document);
        let (tape, name_bits, wanted) = (document.tape(), &self.name_bits[..], self.wanted);
        let wanted_bit = |name: NameId| Some(name_bits[name.0 as usize]).filter(|bit| bit & wanted != 0);
        for (element, number) in tape.elements()[1..].iter().zip(1..) {
            if let Some(bit) = wanted_bit(element.name) {
                self.keys.push(key(bit, document.element_value(number).as_bytes()));
            }
        }
        for (name, value) in document.properties() {
            if let bit @ 1.. = name_bit(name) & wanted {
                self.keys.push(key(bit, value.as_bytes()));
            }
        }
        for (attribute, number) in tape.attributes().iter().zip(0..) {
            if let Some(bit) = wanted_bit(attribute.name) {
                self.keys.push(key(bit, document.attribute_value(number).as_bytes()));
            }
        }
        if wanted & FLAT != 0
            && let Flat::Other(flat) = document.flattened()
        {
            for (element, number) in flat.tape().elements()[1..].iter().zip(1..) {
                if let bit @ 1.. = name_bit(flat.tape().names().local(element.name)) & wanted {
                    self.keys.push(key(bit, flat.element_value(number).as_bytes()));
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn any_passes(&self, prefilter: &Prefilter) -> bool {
        self.keys.iter().any(|&key| prefilter.may_have(key))
    }

    /// The keys that pass `prefilter`, in ascending order.
    pub(super) fn passing(&mut self, prefilter: &Prefilter) -> &[u64] {
        self.passing.clear();
        self.passing.extend(self.keys.iter().filter(|&&key| prefilter.may_have(key)));
        self.passing.sort_unstable();
        &self.passing
    }
}
