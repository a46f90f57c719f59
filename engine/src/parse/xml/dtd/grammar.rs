//! What a DTD file allows a valid message to have.

use hashbrown::HashMap;

use super::AttributeKind;
use crate::parse::error::{Excerpt, Scanned, fault};

/// What follows from a DTD takes a bit for each pair of its elements.
const MOST_ELEMENTS: usize = 20_000;

/// Names are qualified, as they are written.
#[derive(Debug, Default)]
pub(crate) struct Grammar {
    pub(crate) elements: Vec<Element>,
    /// The place of each in `elements`.
    pub(crate) numbers: HashMap<String, usize>,
    /// By their element.
    pub(crate) attributes: HashMap<String, Vec<Attribute>>,
}

#[derive(Debug)]
pub(crate) struct Element {
    pub(crate) name: String,
    pub(crate) content: Content,
    /// In postfix order.
    pub(crate) model: Vec<Particle<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Content {
    Empty,
    Any,
    Mixed,
    Elements,
}

/// A part of a content model. Whether it may be left out is not kept.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Particle<Name> {
    Name(Name),
    /// Of so many parts.
    Sequence(usize),
    Choice(usize),
    Repeated,
}

impl<Name> Particle<Name> {
    pub(crate) fn map<Other>(&self, rename: impl FnOnce(&Name) -> Other) -> Particle<Other> {
        match *self {
            Self::Name(ref name) => Particle::Name(rename(name)),
            Self::Sequence(parts) => Particle::Sequence(parts),
            Self::Choice(parts) => Particle::Choice(parts),
            Self::Repeated => Particle::Repeated,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attribute {
    pub(crate) name: String,
    /// Its enumeration or its fixed value. If there is neither, it may have any.
    pub(crate) values: Vec<String>,
    pub(super) kind: AttributeKind,
}

impl Attribute {
    /// A message that does not hold the DTD is read without it, so its values keep the spaces that the DTD strips.
    pub(crate) fn allows(&self, value: &str) -> bool {
        self.values.is_empty() || self.values.contains(&self.kind.normalise(value.into()))
    }
}

impl Grammar {
    pub(super) fn declare(&mut self, at: usize, name: &str, content: Content, model: &[Particle<&str>]) -> Scanned<()> {
        if self.numbers.insert(name.into(), self.elements.len()).is_some() {
            return fault(at, format!("the element {} is declared twice", Excerpt(name)));
        }
        if self.elements.len() == MOST_ELEMENTS {
            return fault(at, format!("the DTD declares more than the limit of {MOST_ELEMENTS} elements"));
        }
        let model = model.iter().map(|particle| particle.map(|&name| name.to_owned())).collect();
        self.elements.push(Element { name: name.into(), content, model });
        Ok(())
    }
}
