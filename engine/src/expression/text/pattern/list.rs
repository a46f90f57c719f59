//! A pattern that is only a long list of literals, such as `^(0a1f|93bc|...)$`.
//!
//! The index files it as the `or` that it is. So it needs no automaton, and may be longer than other patterns. Where
//! the evaluator must answer such a long one, it looks the text up among the sorted literals from each of its places.

use super::part::{Edge, Part};
use super::with_stack;
use crate::expression::text::case::{fold, push_folded};

/// A list has more literals than this.
pub(super) const FEW: usize = 64;

#[derive(Debug)]
pub(crate) struct List {
    /// Sorted, and none is empty. Without `at_end`, none starts with another.
    pub(crate) literals: Vec<Box<str>>,
    /// A literal counts only at the start of the text, or at its end.
    pub(crate) at_start: bool,
    pub(crate) at_end: bool,
    /// The literals are folded, and it is the folded text that has them.
    pub(crate) is_folded: bool,
}

/// One way through a pattern.
#[derive(Clone, Default)]
struct Way {
    text: String,
    at_start: bool,
    at_end: bool,
}

impl List {
    /// What stands before and after a group is repeated in each literal, which may take `most_bytes` in all.
    pub(super) fn of(whole: &Part, is_folded: bool, mut most_bytes: usize) -> Option<Self> {
        let ways = follow(whole, vec![Way::default()], is_folded, &mut most_bytes).filter(|ways| ways.len() > FEW)?;
        let Way { at_start, at_end, .. } = ways[0];
        if ways.iter().any(|way| way.text.is_empty() || (way.at_start, way.at_end) != (at_start, at_end)) {
            return None;
        }
        let mut literals: Vec<Box<str>> = ways.into_iter().map(|way| way.text.into()).collect();
        literals.sort_unstable();
        literals.dedup_by(|long, short| if at_end { long == short } else { long.starts_with(&**short) });
        Some(Self { literals, at_start, at_end, is_folded })
    }

    /// Takes its work from `credit`, and gives no answer if that runs out.
    pub(super) fn is_match(&self, text: &str, credit: &mut u64) -> Option<bool> {
        let mut folded = String::new();
        if self.is_folded {
            push_folded(text, &mut folded);
        }
        let text = if self.is_folded { &folded } else { text }.as_bytes();
        *credit = credit.checked_sub(text.len() as u64 / 16)?;
        for start in 0..if self.at_start { 1 } else { text.len() } {
            let (rest, mut work) = (&text[start..], 0);
            let after = self.literals.partition_point(|literal| {
                work += 1 + literal.len().min(rest.len()) as u64 / 256;
                literal.as_bytes() <= rest
            });
            *credit = credit.checked_sub(work)?;
            let nearest = self.literals[..after].last().map(|literal| literal.as_bytes());
            if nearest.is_some_and(|literal| if self.at_end { rest == literal } else { rest.starts_with(literal) }) {
                return Some(true);
            }
        }
        Some(false)
    }

    pub(super) fn memory(&self) -> usize {
        self.literals.iter().map(|literal| size_of_val(literal) + literal.len()).sum()
    }
}

/// Extends each of `ways` through `part`, if that has only literals and the ends of the text.
fn follow(part: &Part, mut ways: Vec<Way>, is_folded: bool, bytes_left: &mut usize) -> Option<Vec<Way>> {
    *bytes_left = bytes_left.checked_sub(ways.len())?;
    match part {
        Part::Edge(Edge::Start) if ways.iter().all(|way| way.text.is_empty()) => {
            ways.iter_mut().for_each(|way| way.at_start = true);
        }
        Part::Edge(Edge::End) => ways.iter_mut().for_each(|way| way.at_end = true),
        Part::Text { text, ignores_case } if *ignores_case == is_folded && !ways.iter().any(|way| way.at_end) => {
            *bytes_left = bytes_left.checked_sub(ways.len().checked_mul(text.len())?)?;
            let letters = text.chars().map(|letter| if is_folded { fold(letter) } else { letter });
            ways.iter_mut().for_each(|way| way.text.extend(letters.clone()));
        }
        Part::Row(parts) => {
            return with_stack(|| parts.iter().try_fold(ways, |ways, part| follow(part, ways, is_folded, bytes_left)));
        }
        Part::Either(branches) => {
            let (mut all, bytes) = (Vec::new(), ways.iter().map(|way| way.text.len()).sum());
            for branch in branches {
                *bytes_left = bytes_left.checked_sub(bytes)?;
                all.extend(with_stack(|| follow(branch, ways.clone(), is_folded, bytes_left))?);
            }
            return Some(all);
        }
        _ => return None,
    }
    Some(ways)
}
