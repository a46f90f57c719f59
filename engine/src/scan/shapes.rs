//! Reuses the tape of an earlier message that had the very same markup, in XML or JSON.
//!
//! A message's shape is its bytes with a hole for each value. Shapes are kept in a trie of steps, each a short literal
//! and the hole after it. A message that follows a path to its end, with only plain ASCII in the holes, is as
//! well-formed as the one that the path was learnt from, and its tape differs only in where the values stand.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use super::json::EXACT_DIGITS;
use crate::tape::{Attribute, Element, Nodes, ScopeId, Span};

const MAX_MESSAGE_LEN: usize = 4096;
const WIDTH: usize = 32;
/// Everything is forgotten after this many steps were added or turned away.
const MAX_STEPS: usize = 8192;
/// The most steps that can follow one step.
const MAX_CHOICES: usize = 16;
/// Learning a shape costs about a scan, so only one message in this many is learnt, unless hits have paid for more.
const LEARNING_COST: u32 = 128;
const HIT_REWARD: u32 = 16;
const MAX_CREDIT: u32 = 64 * LEARNING_COST;
/// After this many misses in a row, only one message in this many is tried.
const PATIENCE: u32 = 64;
/// Marks a target that is an attribute, not an element.
const ATTRIBUTE: u16 = 1 << 15;

#[derive(Clone, Copy, Default, PartialEq)]
enum Hole {
    /// The literal goes on in the next step.
    #[default]
    None,
    /// Printable ASCII up to any of these bytes.
    Text([u8; 3]),
    /// A JSON number without an exponent.
    Number,
    Boolean,
    /// The message ends.
    End,
}

#[derive(Clone, Copy, Default)]
struct Step {
    literal: [u8; WIDTH],
    /// A bit for each byte of the literal.
    mask: u32,
    len: u8,
    hole: Hole,
    /// The first step that may follow, or after [`Hole::End`] the number of the shape.
    next: u16,
    /// The step to try if this one does not fit, or 0. Longer literals come first.
    other: u16,
}

/// The parts of a tape, as ranges of the pools.
struct Shape {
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

pub(super) struct Shapes {
    /// The first is the root, which only has a `next`.
    steps: Vec<Step>,
    shapes: Vec<Shape>,
    pools: Pools,
    /// The shape that the scanner's nodes hold.
    loaded: Option<u16>,
    spent_steps: usize,
    credit: u32,
    misses: u32,
    /// The message, and a zero after it.
    padded: Box<Padded>,
    values: Vec<Span>,
    holes: Vec<(Span, Hole, u16)>,
}

impl Default for Shapes {
    fn default() -> Self {
        Self {
            steps: vec![Step::default()],
            shapes: Vec::new(),
            pools: Pools::default(),
            loaded: None,
            spent_steps: 0,
            credit: MAX_CREDIT,
            misses: 0,
            padded: Box::new([0; _]),
            values: Vec::new(),
            holes: Vec::new(),
        }
    }
}

impl Shapes {
    /// Writes the message's nodes if its shape is known. If not, the caller is free to overwrite `nodes`.
    #[inline]
    pub(super) fn recognise(&mut self, level: Level, message: &[u8], nodes: &mut Nodes) -> bool {
        if message.len() <= MAX_MESSAGE_LEN {
            let is_tried = self.misses < PATIENCE || self.misses.is_multiple_of(PATIENCE);
            if is_tried
                && dispatch!(level, simd => self.follow(simd, message).map(|shape| self.load(shape, nodes))).is_some()
            {
                (self.misses, self.credit) = (0, MAX_CREDIT.min(self.credit + HIT_REWARD));
                return true;
            }
            (self.misses, self.credit) = (self.misses.wrapping_add(1), MAX_CREDIT.min(self.credit + 1));
        }
        self.loaded = None;
        false
    }

    #[inline(always)]
    fn follow<S: Simd>(&mut self, simd: S, message: &[u8]) -> Option<u16> {
        self.padded[..message.len()].copy_from_slice(message);
        self.padded[message.len()] = 0;
        self.values.clear();
        let (steps, padded, values) = (&self.steps[..], &*self.padded, &mut self.values);
        let (mut number, mut at) = (steps[0].next, 0);
        while number != 0 {
            let step = &steps[usize::from(number)];
            number = step.other;
            let same = load(simd, padded, at).simd_eq(u8x32::from_slice(simd, &step.literal)).to_bitmask();
            if step.mask & !(same as u32) != 0 {
                continue;
            }
            let start = at + usize::from(step.len);
            let value = match step.hole {
                Hole::None => {
                    (number, at) = (step.next, start);
                    continue;
                }
                Hole::Text(stops) => Some(text(simd, padded, start, stops)),
                Hole::Number => decimal(simd, padded, start),
                Hole::Boolean => boolean(padded, start),
                Hole::End if start == message.len() => return Some(step.next),
                Hole::End => None,
            };
            let Some(value) = value else { continue };
            values.push(value);
            (number, at) = (step.next, value.range().end);
        }
        None
    }

    #[inline(always)]
    fn load(&mut self, number: u16, nodes: &mut Nodes) {
        let (shape, pools) = (&self.shapes[usize::from(number)], &self.pools);
        if self.loaded.replace(number) != Some(number) {
            nodes.restart(shape.is_json);
            pools.elements[shape.elements.clone()].clone_into(&mut nodes.elements);
            pools.attributes[shape.attributes.clone()].clone_into(&mut nodes.attributes);
            pools.scopes[shape.scopes.clone()].clone_into(&mut nodes.scopes);
        }
        let (elements, attributes) = (&mut nodes.elements[..], &mut nodes.attributes[..]);
        for (&target, &value) in pools.targets[shape.targets.clone()].iter().zip(&self.values) {
            match target.checked_sub(ATTRIBUTE) {
                Some(attribute) => attributes[usize::from(attribute)].value = value,
                None => elements[usize::from(target)].value = value,
            }
        }
    }

    #[cfg(test)]
    pub(super) fn has_just_hit(&self) -> bool {
        self.loaded.is_some()
    }

    /// Offers a well-formed UTF-8 message without a DTD, and its nodes.
    #[inline]
    pub(super) fn learn(&mut self, message: &[u8], nodes: &Nodes) {
        if message.len() <= MAX_MESSAGE_LEN && self.credit >= LEARNING_COST {
            self.credit -= LEARNING_COST;
            if self.find_holes(message, nodes) {
                self.add(message, nodes);
            }
        }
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
            let (before, written) = (message[..value.range().start].last(), &message[value.range()]);
            let hole = match (nodes.is_json, before) {
                (true, Some(b'"')) => Hole::Text([b'"', b'\\', b'\\']),
                (true, _) if written[0].is_ascii_alphabetic() => Hole::Boolean,
                (true, _) => Hole::Number,
                (false, _) if value.is_encoded() => return false,
                (false, Some(b'>')) => Hole::Text([b'<', b'&', b'>']),
                (false, Some(&quote @ (b'"' | b'\''))) => Hole::Text([b'<', b'&', quote]),
                (false, _) => Hole::Text([b']'; 3]),
            };
            let fits = |byte: &u8| match hole {
                Hole::Text(stops) => (b' '..=0x7F).contains(byte) && !stops.contains(byte),
                Hole::Number => *byte <= b'9',
                _ => true,
            };
            if !written.iter().all(fits) {
                return false;
            }
            self.holes.push((value, hole, target));
        }
        self.holes.sort_unstable_by_key(|(value, ..)| value.range().start);
        // An escape makes a JSON string shorter than it is written.
        !(nodes.is_json && message.contains(&b'\\'))
    }

    fn add(&mut self, message: &[u8], nodes: &Nodes) {
        if self.spent_steps > MAX_STEPS {
            self.steps.truncate(1);
            self.shapes.clear();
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
        if usize::from(self.steps[step].next) == self.shapes.len() {
            // A shape with many nodes in few steps takes memory too.
            self.spent_steps += nodes.elements.len() / 2;
            self.shapes.push(Shape {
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
            self.spent_steps += MAX_STEPS / 64;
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
            next: if hole == Hole::End { self.shapes.len() as u16 } else { 0 },
            other: std::mem::replace(link, number as u16),
        };
        step.literal[..literal.len()].copy_from_slice(literal);
        self.steps.push(step);
        Some(number)
    }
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

type Padded = [u8; MAX_MESSAGE_LEN + WIDTH];

/// No literal or hole takes in a zero byte, so `at` never passes the end of the message.
#[inline(always)]
fn load<S: Simd>(simd: S, padded: &Padded, at: usize) -> u8x32<S> {
    u8x32::from_slice(simd, &padded[at..at + WIDTH])
}

#[inline(always)]
fn text<S: Simd>(simd: S, padded: &Padded, start: usize, stops: [u8; 3]) -> Span {
    let mut at = start;
    loop {
        let bytes = load(simd, padded, at);
        let unprintable = bytes.bitcast::<fearless_simd::i8x32<S>>().simd_lt(b' ' as i8);
        let found = (bytes.simd_eq(stops[0]) | bytes.simd_eq(stops[1])) | (bytes.simd_eq(stops[2]) | unprintable);
        match found.to_bitmask() as u32 {
            0 => at += WIDTH,
            bits => return Span::plain(start..at + bits.trailing_zeros() as usize),
        }
    }
}

#[inline(always)]
fn decimal<S: Simd>(simd: S, padded: &Padded, start: usize) -> Option<Span> {
    let bytes = load(simd, padded, start);
    let len = (!(bytes - b'-').simd_le(b'9' - b'-').to_bitmask()).trailing_zeros();
    let (digits, zeros) = ((bytes - b'0').simd_le(9).to_bitmask(), bytes.simd_eq(b'0').to_bitmask());
    let all = (1 << len) - 1;
    let point = bytes.simd_eq(b'.').to_bitmask() & all;
    let sign = u64::from(padded[start] == b'-');
    let (first, last) = (1 + sign, 1 << len >> 1);
    let is_valid = ((digits | point | sign) & all == all)
        & (digits & first != 0)
        & (digits & last != 0)
        & (point & point.wrapping_sub(1) == 0)
        & (zeros & digits >> 1 & first == 0)
        & (len < WIDTH as u32);
    let needs_rewriting = (point != 0) & ((zeros & last != 0) | (len as usize > EXACT_DIGITS + 1));
    is_valid.then_some(Span::new(start..start + len as usize, needs_rewriting))
}

#[inline(always)]
fn boolean(padded: &Padded, start: usize) -> Option<Span> {
    let is_false = usize::from(padded[start] == b'f');
    (padded[start + is_false..][..4] == [*b"true", *b"alse"][is_false])
        .then_some(Span::plain(start..start + 4 + is_false))
}
