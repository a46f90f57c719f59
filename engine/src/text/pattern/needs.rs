//! Finds the literals without which a pattern cannot match, so that the index can wake it by them.

use std::cmp::Reverse;

use regex_syntax::hir::translate::TranslatorBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::sketch::Sketch;
use super::with_stack;
use crate::text::case::fold;

/// A class of more characters is not spelled out.
const FEW_CHARACTERS: usize = 4;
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
    pub(crate) all: Vec<Vec<Literal>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Literal {
    pub(crate) text: String,
    /// The text starts with it.
    pub(crate) is_prefix: bool,
}

/// What is known of the stretch of text that a part of a pattern matches.
enum Known {
    /// It is one of these.
    Is(Vec<Literal>),
    /// It has one of each.
    Has(Vec<Vec<Literal>>),
}

impl Needs {
    pub(super) fn of(sketch: Sketch) -> Option<Self> {
        let mut translator = TranslatorBuilder::new().multi_line(sketch.is_multi_line).build();
        let tree = translator.translate(&sketch.text, &sketch.tree).ok()?;
        let mut all = known(&tree, sketch.ignores_case).lists();
        let mut rank = 0..;
        all.retain(|list| rank.next() == Some(0) || worth(list).0 >= 3);
        all.truncate(MOST_LISTS);
        Some(Self { is_folded: sketch.ignores_case, all })
    }
}

impl Known {
    const NOTHING: Self = Self::Has(Vec::new());

    /// The most telling first.
    fn lists(self) -> Vec<Vec<Literal>> {
        let mut lists = match self {
            Self::Is(list) => vec![list],
            Self::Has(lists) => lists,
        };
        lists.retain(|list| (1..=MOST_LITERALS).contains(&list.len()) && list.iter().all(|one| !one.text.is_empty()));
        for list in &mut lists {
            list.iter_mut().for_each(|one| one.text.truncate(one.text.floor_char_boundary(LONG)));
            list.sort_unstable();
            list.dedup_by(|long, short| long.text.starts_with(&short.text) && long.is_prefix >= short.is_prefix);
        }
        lists.sort_by_cached_key(|list| Reverse(worth(list)));
        lists.dedup();
        lists
    }
}

/// A list is as telling as its shortest literal, and less so if it has many.
fn worth(list: &[Literal]) -> (usize, Reverse<usize>) {
    let shortest = list.iter().map(|one| one.text.len() + usize::from(one.is_prefix)).min().unwrap_or(0);
    (shortest.saturating_sub(list.len().ilog2() as usize / 2), Reverse(list.len()))
}

fn known(tree: &Hir, is_folded: bool) -> Known {
    let spell = |character| if is_folded { fold(character) } else { character };
    let literal = |text| Literal { text, is_prefix: false };
    with_stack(|| match tree.kind() {
        HirKind::Look(Look::Start) => Known::Is(vec![Literal { text: String::new(), is_prefix: true }]),
        HirKind::Empty | HirKind::Look(_) => Known::Is(vec![Literal::default()]),
        HirKind::Literal(bytes) => str::from_utf8(&bytes.0)
            .map_or(Known::NOTHING, |text| Known::Is(vec![literal(text.chars().map(spell).collect())])),
        HirKind::Class(Class::Unicode(class)) => {
            let members = class.iter().flat_map(|range| range.start()..=range.end());
            let mut members: Vec<_> = members.take(4 * FEW_CHARACTERS).map(spell).collect();
            let is_whole = members.len() < 4 * FEW_CHARACTERS;
            members.sort_unstable();
            members.dedup();
            match is_whole && members.len() <= FEW_CHARACTERS {
                true => Known::Is(members.into_iter().map(|member| literal(member.into())).collect()),
                false => Known::NOTHING,
            }
        }
        HirKind::Class(Class::Bytes(_)) => Known::NOTHING,
        HirKind::Capture(group) => known(&group.sub, is_folded),
        HirKind::Repetition(repeat) => match (known(&repeat.sub, is_folded), repeat.min, repeat.max) {
            (Known::Is(list), 0, Some(1)) => Known::Is(list.into_iter().chain([Literal::default()]).collect()),
            (_, 0, _) => Known::NOTHING,
            (once, ..) => Known::Has(once.lists()),
        },
        HirKind::Concat(parts) => in_a_row(parts.iter().map(|part| known(part, is_folded))),
        HirKind::Alternation(branches) => either(branches.iter().map(|branch| known(branch, is_folded)).collect()),
    })
}

fn in_a_row(parts: impl Iterator<Item = Known>) -> Known {
    let (mut lists, mut row, mut is_whole) = (Vec::new(), vec![Literal::default()], true);
    for part in parts {
        match part {
            Known::Is(next) if can_join(&row, &next) => {
                row = row.iter().flat_map(|first| next.iter().map(|second| joined(first, second))).collect();
                continue;
            }
            Known::Is(next) => lists.push(std::mem::replace(&mut row, next)),
            Known::Has(more) => {
                lists.push(std::mem::replace(&mut row, vec![Literal::default()]));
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

fn joined(first: &Literal, second: &Literal) -> Literal {
    let is_prefix = first.is_prefix || first.text.is_empty() && second.is_prefix;
    Literal { text: [&*first.text, &second.text].concat(), is_prefix }
}

fn either(branches: Vec<Known>) -> Known {
    let is_whole = branches.iter().all(|branch| matches!(branch, Known::Is(_)));
    let mut all = Vec::new();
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
