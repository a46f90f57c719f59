//! Finds the gates that a message opens.

use crate::document::{Document, NameId};
use crate::store::{Gate, Gates};

#[derive(Default)]
pub(super) struct Opened {
    /// The names that some gate of the version has.
    pub(super) wanted: u64,
    /// By the number of a name.
    name_bits: Vec<u64>,
    generation: u64,
    keys: Vec<u64>,
}

impl Opened {
    #[inline(always)]
    pub(super) fn read(&mut self, document: &Document) {
        self.keys.clear();
        if self.wanted != 0 {
            self.read_values(document);
        }
    }

    fn read_values(&mut self, document: &Document) {
        let (tape, names) = (document.tape(), document.tape().names());
        if std::mem::replace(&mut self.generation, names.generation()) != names.generation() {
            self.name_bits.clear();
        }
        if self.name_bits.len() < names.len() {
            self.name_bits.extend(
                (self.name_bits.len()..names.len()).map(|name| Gate::name_bit(names.local(NameId(name as u32)))),
            );
        }
        let (name_bits, wanted) = (&self.name_bits[..], self.wanted);
        let gated = |name: NameId| Some(name_bits[name.0 as usize]).filter(|bit| bit & wanted != 0);
        for (element, number) in tape.elements()[1..].iter().zip(1..) {
            if let Some(bit) = gated(element.name) {
                self.keys.push(Gate::new(bit, document.element_value(number).as_bytes()).key);
            }
        }
        for (name, value) in document.properties() {
            if let bit @ 1.. = Gate::name_bit(name) & wanted {
                self.keys.push(Gate::new(bit, value.as_bytes()).key);
            }
        }
        for (attribute, number) in tape.attributes().iter().zip(0..) {
            if let Some(bit) = gated(attribute.name) {
                self.keys.push(Gate::new(bit, document.attribute_value(number).as_bytes()).key);
            }
        }
    }

    #[inline(always)]
    pub(super) fn has_any(&self, gates: &Gates) -> bool {
        self.keys.iter().any(|&key| gates.may_have(key))
    }

    /// Forgets all but the keys that may be among `gates`, and returns those, sorted.
    pub(super) fn narrow(&mut self, gates: &Gates) -> &[u64] {
        self.keys.retain(|&key| gates.may_have(key));
        self.keys.sort_unstable();
        &self.keys
    }

    pub(super) fn give_back(&mut self) {
        *self = Self { wanted: self.wanted, ..Self::default() };
    }
}
