//! The numbers that a view selects.

use super::{Account, BYTES_PER_STEP, Memos, Meter, Named, Verifier};
use crate::document::Document;
use crate::expression::number;
use crate::plan::twig::{Kind, Op, Twig, split_first};

/// The least and greatest of no numbers.
pub(super) const NO_NUMBERS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

impl Verifier<'_, '_> {
    #[inline(always)]
    pub(super) fn number(&mut self, element: u32) -> f64 {
        let Memos { numbers, meter, .. } = self.memos;
        let document = self.message.document;
        numbers
            .get(element, 0)
            .filter(|_| crate::tuning::Mechanism::NumberMemo.is_on())
            .unwrap_or_else(|| numbers.put(element, 0, parse_number(document, element, meter)))
    }

    /// An element's number. `form` is an `As`, or nothing.
    #[inline(always)]
    pub(super) fn number_in(&mut self, form: &[u64], element: u32) -> f64 {
        if form.is_empty() {
            self.number(element)
        } else {
            self.parse_in(form, self.message.document.element_value(element))
        }
    }

    pub(super) fn parse_in(&mut self, form: &[u64], value: &str) -> f64 {
        self.meter().spend(value.len() / BYTES_PER_STEP);
        match split_first(form) {
            Some((op, _)) => self.formed().with(op.form(), value, |text, _| number::parse(text)),
            None => number::parse(value),
        }
    }

    /// The least and the greatest number that a view selects. Under a `Not` they change places.
    #[inline(always)]
    pub(in super::super) fn extent(&mut self, account: Account, view: u32, element: u32) -> Option<[f64; 2]> {
        if view == 0 {
            return Some(NO_NUMBERS);
        }
        if (view, element) != (self.last_extent.0, self.last_extent.1) || !crate::tuning::Mechanism::ExtentMemo.is_on()
        {
            let is_negated = Op(self.code[view as usize]).kind() == Kind::Not;
            let twig = Twig::at(self.code, view as usize + usize::from(is_negated));
            let [least, greatest] = self.metered(account, |this| {
                let anchor = this.anchor(twig, element);
                this.numbers(twig.body(), anchor)
            })?;
            self.last_extent = (view, element, if is_negated { [greatest, least] } else { [least, greatest] });
        }
        Some(self.last_extent.2)
    }

    /// The extent of what a chain of steps selects from `element`.
    fn numbers(&mut self, mut steps: &[u64], mut element: u32) -> [f64; 2] {
        let number = loop {
            let step = match split_first(steps) {
                Some((step, _)) if step.kind() != Kind::As => step,
                _ => break self.number_in(steps, element),
            };
            match step.kind() {
                Kind::Attribute => {
                    let gather = |this: &mut Self| {
                        let numbers =
                            this.attributes(element, step.symbol()).map(|text| this.parse_in(step.body(), text));
                        numbers.fold(NO_NUMBERS, |extent, number| widen(extent, [number; 2])).map(f64::to_bits)
                    };
                    return self.read_attributes(step, element, gather).map(f64::from_bits);
                }
                Kind::First => break self.first::<true>(step.body(), element).map_or(f64::NAN, f64::from_bits),
                _ => match self.named(element, step.symbol()) {
                    Named { first, last } if first != 0 && first == last => (steps, element) = (step.body(), first),
                    named => return self.numbers_of_many(step, element, named),
                },
            }
        };
        widen(NO_NUMBERS, [number; 2])
    }

    #[inline(never)]
    fn numbers_of_many(&mut self, step: Twig, parent: u32, named: Named) -> [f64; 2] {
        let gather = |this: &mut Self| {
            let children = named.iter(this.message, step.symbol());
            children.fold(NO_NUMBERS, |extent, child| widen(extent, this.numbers(step.body(), child))).map(f64::to_bits)
        };
        if self.is_large(parent) { self.remember(step, parent, gather) } else { gather(self) }.map(f64::from_bits)
    }
}

#[inline(never)]
fn parse_number(document: &Document, element: u32, meter: &mut Meter) -> f64 {
    let value = document.element_value(element);
    meter.spend(value.len() / BYTES_PER_STEP);
    number::parse(value)
}

/// These comparisons are false for NaN, which is how text that is no number drops out.
#[inline(always)]
fn widen([least, greatest]: [f64; 2], [low, high]: [f64; 2]) -> [f64; 2] {
    [if low < least { low } else { least }, if high > greatest { high } else { greatest }]
}
