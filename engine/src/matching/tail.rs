//! Answers the subscriptions that no index has yet, with the evaluator.

use super::answers::Answers;
use crate::store::{Gate, Tail};
use crate::tape::{Document, NameId};

#[derive(Default)]
pub(super) struct TailSearch {
    /// By the number of a name.
    name_bits: Vec<u64>,
    generation: u64,
    keys: Vec<u64>,
}

impl TailSearch {
    #[inline]
    pub(super) fn run(&mut self, tail: &Tail, document: &Document, answers: &mut Answers) {
        for added in &tail.open {
            answers.evaluate(&added.expression, document, &[added.id]);
        }
        if !tail.gated.is_empty() {
            self.run_gated(tail, document, answers);
        }
    }

    fn run_gated(&mut self, tail: &Tail, document: &Document, answers: &mut Answers) {
        let (tape, names) = (document.tape(), document.tape().names());
        if std::mem::replace(&mut self.generation, names.generation()) != names.generation() {
            self.name_bits.clear();
        }
        self.name_bits
            .extend((self.name_bits.len()..names.len()).map(|name| Gate::name_bit(names.local(NameId(name as u32)))));
        self.keys.clear();
        let gated = |name: NameId| Some(self.name_bits[name.0 as usize]).filter(|bit| bit & tail.gate_names != 0);
        let mut note = |bit: u64, value: &str| {
            let key = (value.len() <= tail.longest_gate).then(|| Gate::new(bit, value.as_bytes()).key);
            self.keys.extend(key.filter(|&key| tail.may_have_gate(key)))
        };
        for (element, number) in tape.elements().iter().zip(0..).skip(1) {
            gated(element.name).into_iter().for_each(|bit| note(bit, document.element_value(number)));
        }
        for (attribute, number) in tape.attributes().iter().zip(0..) {
            gated(attribute.name).into_iter().for_each(|bit| note(bit, document.attribute_value(number)));
        }
        if self.keys.is_empty() {
            return;
        }
        self.keys.sort_unstable();
        for (_, added) in tail.gated.iter().filter(|(key, _)| self.keys.binary_search(key).is_ok()) {
            answers.evaluate(&added.expression, document, &[added.id]);
        }
    }
}
