//! Finds the literals without which a pattern cannot match, so that the index can wake the pattern by them.
//!
//! For example, a text that matches `\d+ (flood|storm) warning.*issued` has one of ` flood warning` and
//! ` storm warning`, and it has `issued`. So that pattern needs two lists of literals.

use std::cmp::Reverse;

use arrayvec::ArrayString;
use smallvec::{SmallVec, smallvec};

use super::beyond::Beyond;
use super::part::{CAPITALS, Class, Edge, Part};
use super::with_stack;
use crate::expression::text::case::fold;

/// A class of more characters is not spelled out.
const FEW_CHARACTERS: u32 = 4;
/// Two lists are not multiplied into more literals than this.
const FEW_LITERALS: usize = 16;
const MOST_LITERALS: usize = 4096;
const MOST_LISTS: usize = 3;
/// In bytes. More of a literal would hardly make it rarer.
const LONG: usize = 48;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    /// The literals are folded, and it is the folded text that has them.
    pub(crate) is_folded: bool,
    /// The text has one literal of each list. The most telling list is first, and no list or literal is empty.
    pub(crate) all: Vec<List>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Literal {
    pub(crate) text: ArrayString<{ 2 * LONG }>,
    /// The text starts with it.
    pub(crate) is_prefix: bool,
}

type List = SmallVec<[Literal; 1]>;

/// What is known of the stretch of text that a part of a pattern matches.
enum Known {
    /// It is one of these.
    Is(List),
    /// It has one of each.
    Has(Vec<List>),
}

const STARTS_LIST: u8 = 1 << 7;
const IS_PREFIX: u8 = 1 << 6;

/// Appends the needs in little memory: each literal's bytes, after a byte of length and marks.
pub(super) fn write(whole: &Part, is_folded: bool, out: &mut Vec<u8>) {
    for (number, list) in known(whole, is_folded).lists().iter().take(MOST_LISTS).enumerate() {
        if number > 0 && worth(list).0 < 3 {
            break;
        }
        for (place, Literal { text, is_prefix }) in list.iter().enumerate() {
            out.push(text.len() as u8 | (u8::from(place == 0) * STARTS_LIST) | (u8::from(*is_prefix) * IS_PREFIX));
            out.extend(text.as_bytes());
        }
    }
}

impl Needs {
    pub(super) fn read(mut bytes: &[u8], is_folded: bool) -> Self {
        let mut all: Vec<List> = Vec::new();
        while let [head, rest @ ..] = bytes {
            let (text, rest) = rest.split_at(usize::from(head % IS_PREFIX));
            let literal = Literal { is_prefix: head & IS_PREFIX != 0, ..Literal::of(&String::from_utf8_lossy(text)) };
            match all.last_mut() {
                Some(list) if head & STARTS_LIST == 0 => list.push(literal),
                _ => all.push(smallvec![literal]),
            }
            bytes = rest;
        }
        Self { is_folded, all }
    }
}

impl Literal {
    /// Text that does not fit is cut. It is still longer than `LONG`, so nothing gets joined to it.
    fn of(text: &str) -> Self {
        let mut literal = Self::default();
        literal.text.push_str(&text[..text.floor_char_boundary(literal.text.capacity())]);
        literal
    }
}

impl Known {
    const NOTHING: Self = Self::Has(Vec::new());

    /// The most telling first.
    fn lists(self) -> Vec<List> {
        let mut lists = match self {
            Self::Is(list) => vec![list],
            Self::Has(lists) => lists,
        };
        lists.retain(|list| (1..=MOST_LITERALS).contains(&list.len()) && list.iter().all(|one| !one.text.is_empty()));
        for list in &mut lists {
            for Literal { text, .. } in list.iter_mut() {
                text.truncate(text.floor_char_boundary(LONG));
            }
            list.sort_unstable();
            list.dedup_by(|long, short| long.text.starts_with(&*short.text) && long.is_prefix >= short.is_prefix);
        }
        lists.sort_by_key(|list| Reverse(worth(list)));
        lists.dedup();
        lists
    }
}

/// A list is as telling as its shortest literal, and less so if it has many.
fn worth(list: &[Literal]) -> (usize, Reverse<usize>) {
    let shortest = list.iter().map(|one| one.text.len() + usize::from(one.is_prefix)).min().unwrap_or(0);
    (shortest.saturating_sub(list.len().ilog2() as usize / 2), Reverse(list.len()))
}

fn known(part: &Part, is_folded: bool) -> Known {
    match part {
        Part::Edge(edge) => Known::Is(smallvec![Literal { is_prefix: *edge == Edge::Start, ..Literal::default() }]),
        Part::Text { text, .. } if is_folded => {
            Known::Is(smallvec![Literal::of(&text.chars().map(fold).collect::<String>())])
        }
        Part::Text { text, .. } => Known::Is(smallvec![Literal::of(text)]),
        &Part::Class(Class { ascii, beyond }) => {
            let members = if is_folded { ascii & !CAPITALS | (ascii & CAPITALS) << 32 } else { ascii };
            if beyond != Beyond::NONE || members.count_ones() > FEW_CHARACTERS {
                return Known::NOTHING;
            }
            let members = (0..128u8).filter(|byte| members >> byte & 1 == 1);
            Known::Is(members.map(|byte| Literal::of(char::from(byte).encode_utf8(&mut [0]))).collect())
        }
        Part::Repeat { part, least, most } => match (with_stack(|| known(part, is_folded)), least, most) {
            (Known::Is(list), 0, Some(1)) => Known::Is(list.into_iter().chain([Literal::default()]).collect()),
            (_, 0, _) => Known::NOTHING,
            (once, ..) => Known::Has(once.lists()),
        },
        Part::Row(parts) => with_stack(|| in_a_row(parts.iter().map(|part| known(part, is_folded)))),
        Part::Either(branches) => with_stack(|| either(branches.iter().map(|part| known(part, is_folded)).collect())),
    }
}

fn in_a_row(parts: impl Iterator<Item = Known>) -> Known {
    let (mut lists, mut row, mut is_whole) = (Vec::new(), smallvec![Literal::default()], true);
    for part in parts {
        match part {
            Known::Is(next) if can_join(&row, &next) => {
                row = joined(row, next);
                continue;
            }
            Known::Is(next) => lists.push(std::mem::replace(&mut row, next)),
            Known::Has(more) => {
                lists.push(std::mem::replace(&mut row, smallvec![Literal::default()]));
                lists.extend(more);
            }
        }
        is_whole = false;
    }
    if is_whole {
        return Known::Is(row);
    }
    lists.push(row);
    Known::Has(lists)
}

fn can_join(row: &[Literal], next: &[Literal]) -> bool {
    let is_short = |list: &[Literal]| list.iter().all(|one| one.text.len() <= LONG);
    let is_start = matches!(row, [only] if only.text.is_empty());
    is_start || row.len() * next.len() <= FEW_LITERALS && is_short(row) && is_short(next)
}

/// Each of `row`, followed by each of `next`.
fn joined(mut row: List, mut next: List) -> List {
    let append = |first: &mut Literal, second: &Literal| {
        first.is_prefix |= first.text.is_empty() && second.is_prefix;
        first.text.push_str(&second.text);
    };
    if let [first] = &row[..]
        && first.text.is_empty()
    {
        next.iter_mut().for_each(|second| second.is_prefix |= first.is_prefix);
        return next;
    }
    if next.len() != 1 {
        row = row.into_iter().flat_map(|first| std::iter::repeat_n(first, next.len())).collect();
    }
    row.iter_mut().zip(next.iter().cycle()).for_each(|(first, second)| append(first, second));
    row
}

fn either(branches: Vec<Known>) -> Known {
    let is_whole = branches.iter().all(|branch| matches!(branch, Known::Is(_)));
    let mut all = List::new();
    for branch in branches {
        match branch {
            Known::Is(list) if is_whole => all.extend(list),
            branch => match branch.lists().into_iter().next() {
                Some(best) => all.extend(best),
                None => return Known::NOTHING,
            },
        }
    }
    match all.len() {
        count if count > MOST_LITERALS => Known::NOTHING,
        _ if is_whole => Known::Is(all),
        _ => Known::Has(vec![all]),
    }
}
