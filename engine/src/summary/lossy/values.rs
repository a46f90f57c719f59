//! The values that the subscriptions name. They show how to widen a test so that others share it, and how rare it is.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::expression::text::Form;
use crate::summary::tree::{Match, Name, Op, Rank, Tree, hash};

/// The most wider tests that are made of one.
pub(super) const LEVELS: usize = 5;
/// Messages are taken to hold this many values for each one that a subscription names.
const UNNAMED: f64 = 8.0;
/// The share of messages that pass a test of which nothing more is known.
const NAME_SHARE: f64 = 0.6;
const WILDCARD_SHARE: f64 = 0.95;
const PART_SHARE: f64 = 0.05;
const NEGATION_SHARE: f64 = 0.8;

/// Whose value is tested: the hash of the last name on the way there, and the form.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Field(u64, Option<Form>);

impl Field {
    pub(super) fn below(self, op: &Op) -> Self {
        match op {
            Op::Step(_, name @ Name(Some(_))) => Self(hash(name), None),
            Op::As(form) => Self(self.0, Some(*form)),
            _ => self,
        }
    }
}

/// Both are sorted and distinct.
#[derive(Default)]
struct Known {
    texts: Vec<Arc<str>>,
    ends: Vec<Rank>,
}

#[derive(Default)]
pub(super) struct Values {
    fields: HashMap<Field, Known>,
    none: Known,
}

impl Values {
    pub(super) fn of<'a>(trees: impl Iterator<Item = &'a Tree>) -> Self {
        let mut values = Self::default();
        let mut seen = HashSet::new();
        trees.for_each(|tree| values.gather(tree, Field::default(), &mut seen));
        for Known { texts, ends } in values.fields.values_mut() {
            texts.sort_unstable();
            texts.dedup();
            ends.sort_unstable();
            ends.dedup();
        }
        values
    }

    fn gather(&mut self, tree: &Tree, field: Field, seen: &mut HashSet<(Field, u64)>) {
        match &tree.op {
            // Sorting the repeats would take long.
            Op::Text(..) if !seen.insert((field, tree.hash)) => {}
            Op::Text(Match::Equals | Match::StartsWith, text) => {
                self.fields.entry(field).or_default().texts.push(text.clone());
            }
            &Op::Range(least, most) => {
                let ends = [least, most].into_iter().filter(|end| end.number().is_finite());
                self.fields.entry(field).or_default().ends.extend(ends);
            }
            op => tree.below.iter().for_each(|part| self.gather(part, field.below(op), seen)),
        }
    }

    fn known(&self, field: Field) -> &Known {
        self.fields.get(&field).unwrap_or(&self.none)
    }

    /// A test that holds wherever `test` does. It is the wider, the higher the level.
    pub(super) fn widen(&self, test: &Tree, field: Field, level: usize) -> Tree {
        match &test.op {
            Op::Text(Match::Equals | Match::StartsWith, text) => match self.shared_prefix(text, field, level) {
                "" => Tree::always(),
                prefix => Tree::leaf(Op::Text(Match::StartsWith, prefix.into())),
            },
            &Op::Range(least, most) if field.1 == Some(Form::Ipv4) => {
                let [least, most] = [least, most].map(|end| end.number() as u32);
                let free = u32::MAX.unbounded_shr((least ^ most).leading_zeros().min([24, 20, 16, 12, 8][level]));
                Tree::leaf(Op::Range(Rank::of((least & !free).into()), Rank::of((most | free).into())))
            }
            &Op::Range(least, most) => {
                // Each end moves out to the edge of its cell. The widest level has two cells.
                let ends = &self.known(field).ends;
                let cell = (ends.len() >> (2 * (LEVELS - level) - 1)).max(1);
                let below = ends.partition_point(|&end| end <= least).checked_sub(1);
                let above = ends.partition_point(|&end| end < most);
                let least = below.map_or(least, |below| ends[below / cell * cell]);
                let edge = (above < ends.len()).then(|| ends[above.next_multiple_of(cell).min(ends.len() - 1)]);
                Tree::leaf(Op::Range(least, edge.unwrap_or(most)))
            }
            Op::Any | Op::All | Op::As(_) | Op::Step(..) | Op::First => {
                let parts = test.below.iter().map(|part| self.widen(part, field.below(&test.op), level));
                match Tree::of(if test.op == Op::First { Op::All } else { test.op.clone() }, parts) {
                    wider if matches!(wider.op, Op::As(_)) && wider.below.is_empty() => Tree::always(),
                    wider => wider,
                }
            }
            _ => test.clone(),
        }
    }

    /// The prefixes that `text` shares with ever more distant neighbours get shorter. This is the one at `level`.
    fn shared_prefix<'a>(&self, text: &'a str, field: Field, level: usize) -> &'a str {
        let texts = &self.known(field).texts;
        let place = texts.partition_point(|other| **other < *text);
        let distances = (0..=texts.len().max(1).ilog2()).map(|power| 1usize << power);
        let neighbours =
            distances.flat_map(|far| [place.wrapping_sub(far), place + far]).filter_map(|at| texts.get(at));
        let shared = |other: &Arc<str>| text.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
        let mut lengths: Vec<_> = neighbours.map(|other| text.floor_char_boundary(shared(other))).collect();
        lengths.sort_unstable_by(|one, other| other.cmp(one));
        lengths.dedup();
        &text[..lengths.get(level).copied().unwrap_or(0)]
    }

    /// A guess, made without any message, of the share of messages for which `tree` holds.
    pub(super) fn share(&self, tree: &Tree, field: Field) -> f64 {
        let Known { texts, ends } = self.known(field);
        let below = tree.below.iter().map(|part| self.share(part, field.below(&tree.op)));
        match &tree.op {
            Op::Text(Match::Equals | Match::Normalized, _) => 1.0 / (UNNAMED * (texts.len() + 1) as f64),
            Op::Text(Match::StartsWith, prefix) => {
                let from = &texts[texts.partition_point(|text| text < prefix)..];
                from.partition_point(|text| text.starts_with(&**prefix)).max(1) as f64 / (texts.len() + 1) as f64
            }
            Op::Text(..) => PART_SHARE,
            Op::Range(least, most) if least == most => 1.0 / (UNNAMED * (ends.len() + 1) as f64),
            Op::Range(least, most) => {
                let inside = ends.partition_point(|end| end <= most) - ends.partition_point(|end| end < least);
                inside.max(1) as f64 / (ends.len() + 1) as f64
            }
            Op::Not => NEGATION_SHARE,
            Op::Any => below.sum::<f64>().min(1.0),
            Op::Step(_, Name(None)) => WILDCARD_SHARE * below.product::<f64>(),
            Op::Step(..) | Op::Position(..) | Op::Children(..) => NAME_SHARE * below.product::<f64>(),
            Op::Hole | Op::As(_) | Op::First | Op::All => below.product(),
        }
    }
}
