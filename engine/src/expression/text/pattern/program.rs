//! Writes a small pattern as a few bytes that run by backtracking, with nothing to compile.
//!
//! Among many patterns each is seldom run, and compiling an automaton takes far longer than one search. The search
//! gives up after a number of steps in proportion to the text, and then the automaton answers. `^a(b|\d)+` becomes:
//!
//! ```text
//! 0 Edge(Start)   2 Fork(3, 5)   4 Jump(6)      6 Fork(2, 7)
//! 1 Byte('a')     3 Byte('b')    5 Class(\d)
//! ```
//!
//! A fork goes to its first op, and keeps the second to try if that fails. Running past the last op is a match.

use super::beyond::{Beyond, Kinds};
use super::part::{ASCII_TWINS, CAPITALS, Edge, Part};
use super::with_stack;
use crate::expression::text::case::fold;

const MOST_OPS: usize = u8::MAX as usize;
const MOST_UNTRIED: usize = 1 << 15;
/// A search gives up after so many steps, and a few more for each byte.
const STEPS: usize = 2048;

pub(super) struct Program<'p> {
    ops: &'p [[u8; 3]],
    /// The ASCII members of each class, and last the ASCII characters with which a match can start.
    classes: &'p [[u8; 16]],
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Byte(u8),
    Folded(u16),
    Class(u8, Beyond),
    Edge(Edge),
    /// Goes to the first, and to the second if that fails.
    Fork(u8, u8),
    Jump(u8),
}

impl Op {
    fn to_bytes(self) -> [u8; 3] {
        match self {
            Self::Byte(byte) => [0, byte, 0],
            Self::Folded(letter) => [1, letter as u8, (letter >> 8) as u8],
            Self::Class(number, beyond) => [2, number, beyond.to_byte()],
            Self::Edge(edge) => [3, edge as u8, 0],
            Self::Fork(first, second) => [4, first, second],
            Self::Jump(target) => [5, target, 0],
        }
    }

    #[inline(always)]
    fn from_bytes([kind, first, second]: [u8; 3]) -> Self {
        match kind {
            0 => Self::Byte(first),
            1 => Self::Folded(u16::from_le_bytes([first, second])),
            2 => Self::Class(first, Beyond::from_byte(second)),
            3 => Self::Edge(Edge::ALL[usize::from(first)]),
            4 => Self::Fork(first, second),
            _ => Self::Jump(first),
        }
    }
}

/// One thread's memory for searching.
#[derive(Default)]
pub(super) struct Scratch {
    /// The ops and the offsets of the text that are left to try.
    untried: Vec<(u8, u32)>,
    kinds: Kinds,
}

#[derive(Default)]
struct Writer {
    ops: arrayvec::ArrayVec<Op, MOST_OPS>,
    classes: smallvec::SmallVec<[u128; 4]>,
}

impl Writer {
    fn next(&self) -> u8 {
        self.ops.len() as u8
    }

    /// Appends an op and returns its number, unless the program is full.
    fn push(&mut self, op: Op) -> Option<u8> {
        self.ops.try_push(op).ok().map(|()| self.next() - 1)
    }

    fn part(&mut self, part: &Part) -> Option<()> {
        match *part {
            Part::Text { ref text, ignores_case: false } => {
                text.bytes().try_for_each(|byte| self.push(Op::Byte(byte)).map(drop))
            }
            Part::Text { ref text, ignores_case: true } => {
                text.chars().try_for_each(|letter| self.push(Op::Folded(u16::try_from(fold(letter)).ok()?)).map(drop))
            }
            Part::Class(class) => {
                let number = self.classes.iter().position(|&known| known == class.ascii).unwrap_or_else(|| {
                    self.classes.push(class.ascii);
                    self.classes.len() - 1
                });
                self.push(Op::Class(number as u8, class.beyond)).map(drop)
            }
            Part::Edge(Edge::Other) => None,
            Part::Edge(edge) => self.push(Op::Edge(edge)).map(drop),
            Part::Row(ref parts) => with_stack(|| parts.iter().try_for_each(|part| self.part(part))),
            Part::Either(ref branches) => with_stack(|| self.either(branches)),
            Part::Repeat { ref part, least, most } => with_stack(|| self.repeat(part, least, most)),
        }
    }

    /// Returns the ASCII characters with which a match can start. That is all of them if a match can be empty.
    fn starts(&self) -> u128 {
        let (mut starts, mut is_reached) = (0, [false; MOST_OPS + 1]);
        is_reached[0] = true;
        // A jump back leads only to what has been reached on the way.
        for (number, &op) in self.ops.iter().enumerate() {
            match op {
                _ if !is_reached[number] => {}
                Op::Byte(byte) => starts |= 1u128.unbounded_shl(byte.into()),
                Op::Folded(letter) => {
                    let own = 1u128.unbounded_shl(letter.into());
                    starts |= own | (own >> 32) & CAPITALS;
                }
                Op::Class(class, _) => starts |= self.classes[usize::from(class)],
                Op::Edge(_) => is_reached[number + 1] = true,
                Op::Fork(first, second) => {
                    (is_reached[usize::from(first)], is_reached[usize::from(second)]) = (true, true)
                }
                Op::Jump(target) => is_reached[usize::from(target)] = true,
            }
        }
        if is_reached[self.ops.len()] { u128::MAX } else { starts }
    }

    fn either(&mut self, branches: &[Part]) -> Option<()> {
        let (last, others) = branches.split_last()?;
        let mut exits = Vec::new();
        for branch in others {
            let fork = self.push(Op::Jump(0))?;
            self.part(branch)?;
            exits.push(self.push(Op::Jump(0))?);
            self.ops[usize::from(fork)] = Op::Fork(fork + 1, self.next());
        }
        self.part(last)?;
        let end = self.next();
        exits.into_iter().for_each(|exit| self.ops[usize::from(exit)] = Op::Jump(end));
        Some(())
    }

    fn repeat(&mut self, part: &Part, least: u32, most: Option<u32>) -> Option<()> {
        let mut latest = self.next();
        for _ in 0..least {
            latest = self.next();
            self.part(part)?;
        }
        let mut forks = Vec::new();
        for _ in least..most.unwrap_or(1) {
            forks.push(self.push(Op::Jump(0))?);
            latest = self.next();
            self.part(part)?;
        }
        if most.is_none() {
            self.push(Op::Fork(latest, self.next().checked_add(1)?))?;
        }
        let end = self.next();
        forks.into_iter().for_each(|fork| self.ops[usize::from(fork)] = Op::Fork(fork + 1, end));
        Some(())
    }
}

/// Appends the number of ops, the ops and the classes, or nothing if the pattern is too large.
pub(super) fn write(whole: &Part, out: &mut Vec<u8>) {
    let mut writer = Writer::default();
    if writer.part(whole).is_some() {
        out.push(writer.next());
        writer.ops.iter().for_each(|op| out.extend_from_slice(&op.to_bytes()));
        writer.classes.iter().chain([&writer.starts()]).for_each(|class| out.extend_from_slice(&class.to_le_bytes()));
    }
}

impl<'p> Program<'p> {
    pub(super) fn read(bytes: &'p [u8]) -> Option<Self> {
        let (&count, rest) = bytes.split_first()?;
        let (ops, classes) = rest.split_at(3 * usize::from(count));
        Some(Self { ops: ops.as_chunks().0, classes: classes.as_chunks().0 })
    }

    #[inline(always)]
    fn op(&self, number: usize) -> Option<Op> {
        self.ops.get(number).copied().map(Op::from_bytes)
    }

    fn class(&self, number: usize) -> u128 {
        u128::from_le_bytes(self.classes[number])
    }

    /// Whether the pattern has `\b` or `\B`.
    pub(super) fn looks_for_words(&self) -> bool {
        self.ops.iter().any(|&op| matches!(Op::from_bytes(op), Op::Edge(Edge::Word | Edge::NoWord)))
    }

    /// Returns the answer, unless the search gives up, and the steps that it took.
    pub(super) fn search(&self, text: &str, steps_per_byte: usize, scratch: &mut Scratch) -> (Option<bool>, usize) {
        let allowed = STEPS + steps_per_byte * text.len();
        let mut left = allowed;
        let mut try_at = |start| self.matches_at(text, start, scratch, &mut left);
        let is_final = |found: &Option<bool>| *found != Some(false);
        let found = match self.op(0) {
            Some(Op::Edge(Edge::Start)) => Some(try_at(0)),
            Some(Op::Byte(first)) => memchr::memchr_iter(first, text.as_bytes()).map(try_at).find(is_final),
            _ => {
                let starts = self.class(self.classes.len() - 1);
                let starts = [starts as u64, (starts >> 64) as u64, 0, u64::MAX];
                let may_start = |&(_, byte): &(usize, u8)| starts[usize::from(byte / 64)] >> (byte % 64) & 1 == 1;
                let offsets = text.bytes().enumerate().filter(may_start).map(|(offset, _)| offset);
                offsets.chain([text.len()]).map(try_at).find(is_final)
            }
        };
        (found.unwrap_or(Some(false)), allowed - left + text.len() / 4)
    }

    #[inline]
    fn matches_at(&self, text: &str, mut at: usize, scratch: &mut Scratch, steps: &mut usize) -> Option<bool> {
        let Scratch { untried, kinds } = scratch;
        untried.clear();
        let mut next = 0;
        while let Some(op) = self.op(next) {
            *steps = steps.checked_sub(1)?;
            next += 1;
            let taken = match op {
                Op::Byte(byte) => (text.as_bytes().get(at) == Some(&byte)).then_some(1),
                Op::Folded(folded) => text[at..]
                    .chars()
                    .next()
                    .filter(|&letter| u32::from(fold(letter)) == u32::from(folded))
                    .map(char::len_utf8),
                Op::Class(number, beyond) => match text[at..].chars().next() {
                    Some(letter) if letter.is_ascii() => {
                        (self.class(number.into()) >> u32::from(letter) & 1 == 1).then_some(1)
                    }
                    Some(letter) if ASCII_TWINS.iter().any(|twin| twin.0 == letter) => return None,
                    Some(letter) => beyond.has(letter, kinds)?.then_some(letter.len_utf8()),
                    None => None,
                },
                Op::Edge(edge) => is_edge(edge, text.split_at(at)).then_some(0),
                Op::Fork(..) if untried.len() == MOST_UNTRIED => return None,
                Op::Fork(first, second) => {
                    untried.push((second, at.try_into().ok()?));
                    next = first.into();
                    continue;
                }
                Op::Jump(target) => {
                    next = target.into();
                    continue;
                }
            };
            if let Some(length) = taken {
                at += length;
            } else if let Some((op, offset)) = untried.pop() {
                (next, at) = (op.into(), offset as usize);
            } else {
                return Some(false);
            }
        }
        Some(true)
    }
}

fn is_edge(edge: Edge, (before, after): (&str, &str)) -> bool {
    let is_word = regex_syntax::is_word_character;
    match edge {
        Edge::Start => before.is_empty(),
        Edge::End => after.is_empty(),
        Edge::LineStart => before.is_empty() || before.ends_with('\n'),
        Edge::LineEnd => after.is_empty() || after.starts_with('\n'),
        _ => (before.ends_with(is_word) != after.starts_with(is_word)) == (edge == Edge::Word),
    }
}
