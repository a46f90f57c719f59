//! Reuses the tape of an earlier message that had the very same markup, in XML or JSON.
//!
//! A message's template is its bytes with a hole for each value. Templates are kept in a trie of steps, each a short
//! literal and the hole after it. A message that follows a path to its end, with a sound value in each hole, is as
//! well-formed as the one that the path was learnt from, and its tape differs only in where the values stand.
//!
//! `{"a":"x","n":1}` and `{"a":"y"}` share their first step:
//!
//! ```text
//! {"a":" String ─┬─ ","n": Number ── } End    template 0
//!                └─ "} End                    template 1
//! ```

mod holes;

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use super::json::scalars;
use super::padded::{Padded, WIDTH};
use crate::document::{Attribute, Element, Nodes, ScopeId, Span, TemplateId};
use crate::tuning::{Mechanism, Threshold};
use holes::Hole;

/// No tuning can raise the length of a message or the number of steps past this, as steps and nodes have 16 bits.
const CEILING: usize = 24 << 10;
/// The most steps that can follow one step.
const MAX_CHOICES: usize = 16;
/// A miss earns one unit of the credit that learning spends, and a hit earns this many.
const HIT_REWARD: usize = 16;
const MAX_CREDIT: usize = 8 << 10;
/// Marks a target that is an attribute, not an element.
const ATTRIBUTE: u16 = 1 << 15;

#[derive(Clone, Copy, Default)]
struct Step {
    literal: [u8; WIDTH],
    /// A bit for each byte of the literal.
    mask: u32,
    len: u8,
    hole: Hole,
    /// The first step that may follow, or after [`Hole::End`] the number of the template.
    next: u16,
    /// The step to try if this one does not fit, or 0. Longer literals come first.
    other: u16,
}

/// The parts of a tape, as ranges of the pools.
struct Template {
    id: TemplateId,
    elements: Range<usize>,
    attributes: Range<usize>,
    scopes: Range<usize>,
    targets: Range<usize>,
    is_json: bool,
}

#[derive(Default)]
struct Pools {
    elements: Vec<Element>,
    attributes: Vec<Attribute>,
    scopes: Vec<(u32, ScopeId)>,
    /// The node that each hole is the value of.
    targets: Vec<u16>,
}

pub(super) struct Templates {
    /// The first is the root, which only has a `next`.
    steps: Vec<Step>,
    templates: Vec<Template>,
    pools: Pools,
    spent_steps: usize,
    credit: usize,
    misses: usize,
    sketches: Box<[u32; 256]>,
    values: Vec<Span>,
    holes: Vec<(Span, Hole, u16)>,
}

impl Default for Templates {
    fn default() -> Self {
        Self {
            steps: vec![Step::default()],
            templates: Vec::new(),
            pools: Pools::default(),
            spent_steps: 0,
            credit: MAX_CREDIT,
            misses: 0,
            sketches: Box::new([0; _]),
            values: Vec::new(),
            holes: Vec::new(),
        }
    }
}

impl Templates {
    /// Writes the message's nodes if its template is known. If not, the caller is free to overwrite `nodes`.
    #[inline]
    pub(super) fn recognise(&mut self, level: Level, message: &[u8], nodes: &mut Nodes) -> bool {
        if may_have_template(message) {
            let patience = Threshold::TemplatePatience.get();
            if (self.misses < patience || self.misses.is_multiple_of(patience))
                && dispatch!(level, simd => self.follow(simd, message).map(|template| self.load(template, nodes)))
                    .is_some()
            {
                (self.misses, self.credit) = (0, MAX_CREDIT.min(self.credit + HIT_REWARD));
                Mechanism::Templates.count();
                return true;
            }
            (self.misses, self.credit) = (self.misses.wrapping_add(1), MAX_CREDIT.min(self.credit + 1));
        }
        false
    }

    #[inline(always)]
    fn follow<S: Simd>(&mut self, simd: S, message: &[u8]) -> Option<u16> {
        self.values.clear();
        let zeros = &mut [0; _];
        let (input, checked_xml, is_utf8) = (Padded::new(message, zeros), &mut None, &mut false);
        let (steps, values) = (&self.steps[..], &mut self.values);
        let (mut number, mut at) = (steps[0].next, 0);
        while number != 0 {
            let step = &steps[usize::from(number)];
            number = step.other;
            let same =
                u8x32::from_slice(simd, input.bytes(at)).simd_eq(u8x32::from_slice(simd, &step.literal)).to_bitmask();
            if step.mask & !(same as u32) != 0 {
                continue;
            }
            let start = at + usize::from(step.len);
            let filling = match &step.hole {
                Hole::None => {
                    (number, at) = (step.next, start);
                    continue;
                }
                Hole::Text(stops) => holes::text(simd, input, start, stops, checked_xml),
                Hole::String => scalars::string(simd, input, start, is_utf8),
                Hole::Number => scalars::number(simd, input, start),
                Hole::Boolean => scalars::boolean(input, start),
                Hole::End if start == message.len() => return Some(step.next),
                Hole::End => None,
            };
            if let Some((end, is_encoded)) = filling {
                values.push(Span::new(start..end, is_encoded));
                (number, at) = (step.next, end);
            }
        }
        None
    }

    #[inline(always)]
    fn load(&mut self, number: u16, nodes: &mut Nodes) {
        let (template, pools) = (&self.templates[usize::from(number)], &self.pools);
        if nodes.template != Some(template.id) {
            nodes.restart(template.is_json);
            nodes.template = Some(template.id);
            pools.elements[template.elements.clone()].clone_into(&mut nodes.elements);
            pools.attributes[template.attributes.clone()].clone_into(&mut nodes.attributes);
            pools.scopes[template.scopes.clone()].clone_into(&mut nodes.scopes);
        }
        let (elements, attributes) = (&mut nodes.elements[..], &mut nodes.attributes[..]);
        for (&target, &value) in pools.targets[template.targets.clone()].iter().zip(&self.values) {
            match target.checked_sub(ATTRIBUTE) {
                Some(attribute) => attributes[usize::from(attribute)].value = value,
                None => elements[usize::from(target)].value = value,
            }
        }
    }

    /// Offers a well-formed message and its nodes, which must point into the message itself and not into a copy.
    #[inline]
    pub(super) fn learn(&mut self, message: &[u8], nodes: &Nodes) {
        let cost = Threshold::TemplateCost.get();
        if may_have_template(message) && self.credit >= cost && self.seems_familiar(nodes) {
            self.credit -= cost;
            if self.find_holes(message, nodes) {
                self.add(message, nodes);
            }
        }
    }

    /// Whether a message of about this template came by lately. One that comes only once is not worth learning.
    fn seems_familiar(&mut self, nodes: &Nodes) -> bool {
        let samples = nodes.elements.iter().rev().step_by(nodes.elements.len().div_ceil(8));
        let sketch = samples.fold(nodes.attributes.len() as u32, |sketch, element| {
            (sketch.rotate_left(9) ^ element.name.0 ^ element.parent << 16).wrapping_mul(0x9E37_79B1)
        });
        std::mem::replace(&mut self.sketches[(sketch >> 24) as usize], sketch) == sketch
    }

    /// False if a value would not fit its own hole.
    fn find_holes(&mut self, message: &[u8], nodes: &Nodes) -> bool {
        self.holes.clear();
        let attributes = (ATTRIBUTE..).zip(&nodes.attributes).map(|(target, attribute)| (target, attribute.value));
        let leaves = (0..).zip(&nodes.elements).filter(|&(number, element)| element.end == u32::from(number) + 1);
        for (target, value) in attributes.chain(leaves.map(|(target, element)| (target, element.value))) {
            if value == Span::default() {
                continue;
            }
            let Some(hole) = Hole::of(message, value, nodes.is_json) else { return false };
            self.holes.push((value, hole, target));
        }
        self.holes.sort_unstable_by_key(|(value, ..)| value.range().start);
        true
    }

    fn add(&mut self, message: &[u8], nodes: &Nodes) {
        if self.spent_steps > most_steps() {
            self.steps.truncate(1);
            self.templates.clear();
            self.pools.clear();
            (self.steps[0].next, self.spent_steps) = (0, 0);
        }
        self.spent_steps += 1;
        let (mut step, mut at) = (0, 0);
        for index in 0..=self.holes.len() {
            let end = (Span::plain(message.len()..message.len()), Hole::End, 0);
            let (value, hole, _) = self.holes.get(index).copied().unwrap_or(end);
            loop {
                let rest = &message[at..value.range().start];
                let (literal, hole) = if rest.len() > WIDTH { (&rest[..WIDTH], Hole::None) } else { (rest, hole) };
                let Some(child) = self.child(step, literal, hole) else { return };
                (step, at) = (child, at + literal.len());
                if hole != Hole::None {
                    break;
                }
            }
            at = value.range().end;
        }
        if usize::from(self.steps[step].next) == self.templates.len() {
            // A template with many nodes in few steps takes memory too.
            self.spent_steps += nodes.elements.len() / 2;
            self.templates.push(Template {
                id: TemplateId::new(),
                elements: append(&mut self.pools.elements, nodes.elements.iter().copied()),
                attributes: append(&mut self.pools.attributes, nodes.attributes.iter().copied()),
                scopes: append(&mut self.pools.scopes, nodes.scopes.iter().copied()),
                targets: append(&mut self.pools.targets, self.holes.iter().map(|&(.., target)| target)),
                is_json: nodes.is_json,
            });
        }
    }

    /// Finds or adds a step after `parent`.
    fn child(&mut self, parent: usize, literal: &[u8], hole: Hole) -> Option<usize> {
        let (mut number, mut longer, mut choices) = (usize::from(self.steps[parent].next), None, 0);
        while number != 0 {
            let step = &self.steps[number];
            if step.hole == hole && &step.literal[..step.len.into()] == literal {
                return Some(number);
            }
            if usize::from(step.len) >= literal.len() {
                longer = Some(number);
            }
            (number, choices) = (step.other.into(), choices + 1);
        }
        if choices == MAX_CHOICES {
            self.spent_steps += most_steps() / 64;
            return None;
        }
        self.spent_steps += 1;
        let number = self.steps.len();
        let link = match longer {
            Some(longer) => &mut self.steps[longer].other,
            None => &mut self.steps[parent].next,
        };
        let mut step = Step {
            literal: [0; WIDTH],
            mask: ((1u64 << literal.len()) - 1) as u32,
            len: literal.len() as u8,
            hole,
            next: if hole == Hole::End { self.templates.len() as u16 } else { 0 },
            other: std::mem::replace(link, number as u16),
        };
        step.literal[..literal.len()].copy_from_slice(literal);
        self.steps.push(step);
        Some(number)
    }
}

#[inline]
fn may_have_template(message: &[u8]) -> bool {
    Mechanism::Templates.is_on() && message.len() <= Threshold::LongestTemplate.get().min(CEILING)
}

fn most_steps() -> usize {
    Threshold::MostTemplateSteps.get().min(CEILING)
}

impl Pools {
    fn clear(&mut self) {
        self.elements.clear();
        self.attributes.clear();
        self.scopes.clear();
        self.targets.clear();
    }
}

fn append<T>(pool: &mut Vec<T>, items: impl Iterator<Item = T>) -> Range<usize> {
    let start = pool.len();
    pool.extend(items);
    start..pool.len()
}
