//! The watched nodes of the templates that came lately, which spare their messages the walk.

use super::dfa::StateId;
use crate::document::{Document, TemplateId};

const TEMPLATES: usize = 64;

/// A watched element, or an attribute of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Stop {
    pub(super) state: StateId,
    pub(super) element: u32,
    pub(super) attribute: u32,
}

impl Stop {
    pub(super) const NO_ATTRIBUTE: u32 = u32::MAX;

    /// The value of an attribute, or of an element that has just one text node.
    #[inline(always)]
    pub(super) fn simple_value<'d>(self, document: &Document<'d>) -> Option<&'d str> {
        match self.attribute {
            Self::NO_ATTRIBUTE => document.sole_text(self.element).filter(|value| !value.is_empty()),
            attribute => Some(document.attribute_value(attribute)),
        }
    }
}

/// Each template displaces the last that fell in its place.
#[derive(Default)]
pub(super) struct Tours(Vec<(Option<TemplateId>, Vec<Stop>)>);

impl Tours {
    #[inline(always)]
    pub(super) fn get(&self, template: Option<TemplateId>) -> Option<&[Stop]> {
        self.0.get(place(template?)).filter(|(known, _)| *known == template).map(|(_, stops)| &stops[..])
    }

    #[inline]
    pub(super) fn keep(&mut self, template: Option<TemplateId>, stops: &[Stop]) {
        let Some(place) = template.map(place) else { return };
        self.0.resize(TEMPLATES, (None, Vec::new()));
        self.0[place].0 = template;
        stops.clone_into(&mut self.0[place].1);
    }
}

fn place(template: TemplateId) -> usize {
    template.0.get() as usize % TEMPLATES
}
