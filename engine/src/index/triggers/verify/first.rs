//! The first node of a path, which is the one that a function reads.

use super::{Named, Verifier};
use crate::plan::twig::{Kind, Twig, split_first};

impl Verifier<'_, '_> {
    /// What the end of a chain gives for the first node that its steps select, if there is one. That is 1 or 0 for
    /// tests that hold or do not, and the bits of the node's number for a view.
    pub(super) fn first<const IS_VIEW: bool>(&mut self, mut chain: &[u64], mut element: u32) -> Option<u64> {
        let pack = |result: Option<u64>| result.map_or([0; 2], |result| [1, result]);
        let unpack = |[is_there, result]: [u64; 2]| (is_there != 0).then_some(result);
        loop {
            let step = match split_first(chain) {
                Some((step, _)) if step.is_step() => step,
                _ if IS_VIEW => return Some(self.number_in(chain, element).to_bits()),
                _ => return Some(self.holds_for_value(Twig::at(chain, 0), element).into()),
            };
            let named = match step.kind() {
                Kind::Child => self.named(element, step.symbol()),
                Kind::Attribute => {
                    return unpack(self.read_attributes(step, element, |this| {
                        let first = this.attributes(element, step.symbol()).next();
                        pack(first.map(|value| this.read_first::<IS_VIEW>(step, value)))
                    }));
                }
                _ => Named::default(),
            };
            if named.first != 0 && named.first == named.last {
                (chain, element) = (step.body(), named.first);
            } else if self.is_large(element) {
                return unpack(
                    self.remember(step, element, |this| pack(this.first_of_many::<IS_VIEW>(step, element, named))),
                );
            } else {
                return self.first_of_many::<IS_VIEW>(step, element, named);
            }
        }
    }

    #[inline(never)]
    fn first_of_many<const IS_VIEW: bool>(&mut self, step: Twig, element: u32, named: Named) -> Option<u64> {
        let next = |this: &mut Self, below| this.first::<IS_VIEW>(step.body(), below);
        match step.kind() {
            Kind::Child => named.iter(self.message, step.symbol()).find_map(|child| next(self, child)),
            Kind::Descendant => self.find_below(element, step.symbol(), next),
            _ => self.message.document.find_text(element, |text| Some(self.read_first::<IS_VIEW>(step, text))),
        }
    }

    #[inline(always)]
    fn read_first<const IS_VIEW: bool>(&mut self, step: Twig, value: &str) -> u64 {
        if IS_VIEW { self.parse_in(step.body(), value).to_bits() } else { self.all_pass(step, value).into() }
    }
}
