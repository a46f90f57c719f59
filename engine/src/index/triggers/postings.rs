//! Files each twig under its triggers.

use foldhash::HashMap;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::keys::{self, Fact, NO_FACT};
use super::paths::{Paths, Slot, Subject, mode};
use super::residual::{Bound, Programs, Residual};
use super::survey::Survey;
use super::{Channel, Filing};
use crate::expression::text::Form;
use crate::index::Life;
use crate::plan::Symbol;
use crate::plan::twig::{Kind, Twig, Write};

/// A twig with more spots goes without facts, as finding them for each trigger is quadratic.
const MOST_SPOTS_FOR_FACTS: usize = 128;

/// How many steps of a path the DFA follows, when there are too many paths to follow whole.
const LAST_STEPS: usize = 2;

pub(super) struct Key<'a> {
    pub(super) hash: u64,
    pub(super) channel: u32,
    /// Absent if any node of the channel will do.
    pub(super) test: Option<Twig<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Posting {
    /// For a check, the id of its slot.
    pub(super) key: u32,
    pub(super) slot: u32,
    pub(super) facts: [Fact; 4],
    pub(super) bounds: [Bound; 2],
    /// The residual test, less the bounds.
    pub(super) rest: u32,
    pub(super) twig: u32,
    /// The twig has no other trigger.
    pub(super) sole: bool,
}

pub(super) struct Postings<'a> {
    pub(super) postings: Vec<Posting>,
    /// Postings that are tried for each node of their slot, each with its trigger.
    pub(super) checks: Vec<(Posting, Twig<'a>)>,
    pub(super) keys: Vec<Key<'a>>,
    pub(super) channels: Vec<Channel>,
    pub(super) paths: Paths,
    pub(super) programs: Programs,
    survey: Survey<'a>,
    key_numbers: HashTable<u32>,
    channel_numbers: HashMap<(Symbol, Subject, Option<Form>), u32>,
    /// For each spot of the twig at hand, its node in `paths` once that is needed.
    path_nodes: Vec<Option<u32>>,
}

impl<'a> Postings<'a> {
    pub(super) fn collect(twigs: &[(Twig<'a>, Filing)], life: Life) -> Self {
        let mut this = Self {
            postings: Vec::with_capacity(twigs.len()),
            checks: Vec::new(),
            keys: Vec::new(),
            channels: Vec::new(),
            paths: Paths::new(),
            programs: Programs::new(),
            survey: Survey::of(twigs.iter().map(|(twig, _)| *twig), life),
            key_numbers: HashTable::new(),
            channel_numbers: HashMap::default(),
            path_nodes: Vec::new(),
        };
        let (mut triggers, mut residual) = (Vec::new(), Residual::default());
        for (number, &(twig, _)) in twigs.iter().enumerate() {
            this.survey.choose(twig, &mut triggers);
            this.path_nodes.clear();
            this.path_nodes.resize(this.survey.spots.len(), None);
            // Many triggers with a long residual test each would take quadratic time and room.
            // Past this allowance, the others share one test of the whole twig.
            let mut allowance = 16 * twig.size() + 1024;
            let mut whole = None;
            for &trigger in &triggers {
                let (spot, (slot, key)) = (this.survey.spots[trigger], this.watch(trigger, true));
                let (bounds, rest) = if allowance > 0 {
                    let is_path_known = this.last_steps(trigger).1;
                    residual.read(&this.survey, trigger, is_path_known);
                    allowance = allowance.saturating_sub(residual.size());
                    let bounds =
                        if spot.is_checked { [Bound::NONE; 2] } else { residual.take_bounds(&mut this.programs) };
                    (bounds, residual.write(&mut this.programs))
                } else {
                    (
                        [Bound::NONE; 2],
                        *whole.get_or_insert_with(|| this.programs.intern(|code| write_from_document(twig, code))),
                    )
                };
                let facts = this.facts(trigger);
                let (twig, sole) = (number as u32, triggers.len() == 1);
                let posting = Posting { key, slot: slot.number, facts, bounds, rest, twig, sole };
                if spot.is_checked {
                    this.checks.push((posting, spot.twig));
                } else {
                    this.postings.push(posting);
                }
            }
        }
        this
    }

    /// The element steps that the DFA follows to a spot, the last first, if it follows only some; and whether that is all.
    fn last_steps(&self, number: usize) -> (SmallVec<[Twig<'a>; LAST_STEPS]>, bool) {
        let mut steps = SmallVec::new();
        if self.survey.has_exact_paths {
            return (steps, true);
        }
        let spots = std::iter::successors(Some(number), |&spot| (spot != 0).then(|| self.survey.spots[spot].parent));
        for step in spots
            .map(|spot| self.survey.spots[spot].twig)
            .filter(|twig| matches!(twig.kind(), Kind::Child | Kind::Descendant))
        {
            if steps.len() == LAST_STEPS || steps.last().is_some_and(|last: &Twig| last.kind() == Kind::Descendant) {
                return (steps, false);
            }
            steps.push(step);
        }
        (steps, true)
    }

    fn path_node(&mut self, number: usize) -> u32 {
        if let (steps, false) = self.last_steps(number) {
            let axes = std::iter::once(Kind::Descendant).chain(std::iter::repeat(Kind::Child));
            return steps
                .iter()
                .rev()
                .zip(axes)
                .fold(Paths::DOCUMENT, |node, (step, axis)| self.paths.extend(node, axis, step.symbol()));
        }
        if number == 0 {
            return Paths::DOCUMENT;
        }
        if let Some(node) = self.path_nodes[number] {
            return node;
        }
        let spot = self.survey.spots[number];
        let mut node = self.path_node(spot.parent);
        if let axis @ (Kind::Child | Kind::Descendant) = spot.twig.kind() {
            node = self.paths.extend(node, axis, spot.twig.symbol());
        }
        *self.path_nodes[number].insert(node)
    }

    /// Has matchers look at the nodes of a spot. Returns its slot, and its key if it needs one.
    fn watch(&mut self, number: usize, is_trigger: bool) -> (Slot, u32) {
        let spot = self.survey.spots[number];
        let modes = match spot.twig.kind() {
            _ if is_trigger && spot.is_checked => 0,
            Kind::Equals => mode::EQUALS,
            Kind::NumberIs => mode::NUMBER,
            Kind::Normalized => mode::NORMALIZED,
            Kind::StartsWith => mode::PREFIX,
            Kind::Contains => mode::CONTAINS,
            _ if is_trigger => mode::WAKES,
            _ => mode::PRESENT,
        };
        let node = self.path_node(number);
        let length = if modes & (mode::EQUALS | mode::NORMALIZED) != 0 { spot.twig.operand() } else { 0 };
        let slot = self.paths.watch(node, (spot.subject, spot.form), modes, length, || {
            *self.channel_numbers.entry((spot.element, spot.subject, spot.form)).or_insert_with(|| {
                self.channels.push(Channel { salt: spot.salt, ..Channel::default() });
                self.channels.len() as u32 - 1
            })
        });
        if is_trigger && spot.is_equality() {
            self.paths.filters[slot.id as usize].add(spot.hash);
        } else if modes & (mode::WAKES | mode::PREFIX | mode::CONTAINS) == 0 {
            return (slot, slot.id);
        }
        let key = Key { hash: spot.hash, channel: slot.channel, test: spot.is_keyed().then_some(spot.twig) };
        let is_same = |&known: &u32| {
            (self.keys[known as usize].channel, self.keys[known as usize].test) == (key.channel, key.test)
        };
        let entry = self.key_numbers.entry(key.hash, is_same, |&known| self.keys[known as usize].hash);
        let number = *entry.or_insert(self.keys.len() as u32).get();
        if number as usize == self.keys.len() {
            self.keys.push(key);
        }
        (slot, number)
    }

    /// The rarest other things that the twig needs when it holds by way of this trigger.
    fn facts(&mut self, trigger: usize) -> [Fact; 4] {
        let spots = &self.survey.spots;
        let mut rarest = [(f32::INFINITY, 0); 4];
        if spots.len() <= MOST_SPOTS_FOR_FACTS && crate::tuning::Mechanism::Facts.is_on() {
            for (number, spot) in spots.iter().enumerate() {
                let is_need = spot.is_keyed() || spot.twig.is_step() && spot.twig.body().is_empty();
                let in_scope = (spot.scope..spots[spot.scope].end).contains(&trigger);
                if is_need && in_scope && number != trigger && spot.cost < rarest[3].0 {
                    rarest[3] = (spot.cost, number);
                    rarest.sort_by(|a, b| a.0.total_cmp(&b.0));
                }
            }
        }
        rarest.map(|(_, number)| match number {
            0 => NO_FACT,
            _ => {
                self.watch(number, false);
                keys::fact(self.survey.spots[number].hash)
            }
        })
    }
}

fn write_from_document(twig: Twig, code: &mut Vec<u64>) {
    let (all, document) = (code.open(Kind::All, 0), code.open(Kind::AtDepth, 0));
    code.extend_from_slice(twig.body());
    code.close(document);
    code.close(all);
}
