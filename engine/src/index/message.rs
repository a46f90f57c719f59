//! A message as one index sees it.

use fearless_simd::Level;

use super::removed::Removed;
use crate::document::{Document, Element, NameId};
use crate::plan::{Class, Symbol, Symbols};

#[derive(Clone, Copy)]
pub(super) struct Message<'a, 'd> {
    pub(super) document: &'a Document<'d>,
    pub(super) level: Level,
    pub(super) symbols: &'a Symbols,
    pub(super) elements: &'d [Element],
    /// One for each of the tape's names.
    pub(super) classes: &'a [Class],
    /// One for each property, unless no twig tests any.
    pub(super) properties: &'a [Option<Symbol>],
    pub(super) removed: Option<&'a Removed<'a>>,
}

impl<'d> Message<'_, 'd> {
    #[inline(always)]
    pub(super) fn element(&self, number: u32) -> &'d Element {
        &self.elements[number as usize]
    }

    #[inline(always)]
    pub(super) fn class(&self, name: NameId) -> Class {
        self.classes[name.0 as usize]
    }

    #[inline(always)]
    pub(super) fn is_named(&self, element: u32, symbol: Symbol) -> bool {
        self.class(self.element(element).name).passes(symbol)
    }
}
