//! Finds what a twig needs of a message, and picks as triggers the needs that fewest twigs share.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::RandomState;

use super::keys;
use super::paths::Subject;
use crate::expression::text::Form;
use crate::index::Life;
use crate::plan::twig::{Kind, Twig};
use crate::plan::{LONG_CHOICE, Symbol};

/// An op of a twig that no `not` stands above. Spots are numbered in prefix order.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub(super) twig: Twig<'a>,
    pub(super) parent: usize,
    /// One past the last spot below it.
    pub(super) end: usize,
    /// The nearest alternative of an `Any` that it is or stands in, or else the root.
    pub(super) scope: usize,
    /// The channel of the node that it selects or tests.
    pub(super) element: Symbol,
    pub(super) subject: Subject,
    pub(super) form: Option<Form>,
    pub(super) salt: u64,
    pub(super) hash: u64,
    /// A hash of the steps that lead to it.
    path: u64,
    /// So few twigs make its kind of test on its path that each is simply tried.
    pub(super) is_checked: bool,
    /// It is a step, and something below it can be a trigger.
    is_on_the_way: bool,
    /// How much work its best triggers are likely to wake.
    pub(super) cost: f32,
    /// The spot below it that those come from, or itself.
    best: usize,
}

impl Spot<'_> {
    #[inline]
    fn enter_channel(&mut self, seed: u64) {
        let seed = self.form.map_or(seed, |form| keys::hash(seed, Kind::As, form as u64));
        self.salt = keys::hash(seed, Kind::All, (u64::from(self.element.0) << 34) ^ self.subject.code());
        (self.hash, self.path) = (self.salt, keys::hash(self.path, self.twig.kind(), self.salt));
    }

    pub(super) fn is_equality(&self) -> bool {
        matches!(self.twig.kind(), Kind::Equals | Kind::Normalized | Kind::NumberIs)
    }

    fn is_string_search(&self) -> bool {
        matches!(self.twig.kind(), Kind::StartsWith | Kind::Contains)
    }

    /// Whether a look-up of the node's value answers it.
    pub(super) fn is_keyed(&self) -> bool {
        self.is_equality() || self.is_string_search() && !self.is_checked
    }

    /// Under which kind it is counted, if it is of those that can be checks.
    fn crowd_kind(&self) -> Option<Kind> {
        match self.twig.kind() {
            Kind::AtLeast | Kind::AtMost => Some(Kind::AtLeast),
            kind if self.is_string_search() => Some(kind),
            _ => self.twig.is_step().then_some(Kind::All),
        }
    }

    /// The hash under which the tests of its kind are counted: on its path, or on its channel.
    fn crowd(&self, kind: Kind, by_path: bool) -> u64 {
        keys::hash(if by_path { self.path } else { self.salt }, kind, 0)
    }
}

/// With more tests of one kind on one path, a look-up beats trying each.
const CROWD: u16 = 48;
/// A look-up compares a needle whole at each place that fits, so a longer one is searched for by itself.
const LONGEST_NEEDLE: u32 = 256;
/// The cost of a step with more below it, for each twig that shares it.
const STEP_ON_THE_WAY: f32 = 16384.0;
/// With more distinct paths, the DFA that told them all apart would outgrow the CPU's caches.
const MOST_EXACT_PATHS: usize = 48 << 10;
/// Nor would it pay for its states in an index that is soon replaced.
const MOST_SHORT_LIVED_PATHS: usize = 64;

/// The name in the channels of the document node.
const DOCUMENT: Symbol = Symbol(u32::MAX);

pub(super) struct Survey<'a> {
    pub(super) spots: Vec<Spot<'a>>,
    /// How many twigs need each key, by its hash.
    counts: Vec<u16>,
    seed: u64,
    /// The DFA follows whole paths. If not, it follows their last steps, and residual tests do the rest.
    pub(super) has_exact_paths: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn of(twigs: impl Iterator<Item = Twig<'a>> + Clone, life: Life) -> Self {
        let most_paths = if life == Life::Long { MOST_EXACT_PATHS } else { MOST_SHORT_LIVED_PATHS };
        let words: usize = twigs.clone().map(Twig::size).sum();
        let counts = vec![0; (words / 2).clamp(1 << 10, 1 << 23).next_power_of_two()];
        let mut survey =
            Self { spots: Vec::new(), counts, seed: RandomState::default().hash_one(words), has_exact_paths: true };
        let mut paths = HashSet::default();
        for twig in twigs {
            survey.list(twig);
            let Self { spots, counts, .. } = &mut survey;
            let mut count = |hash: u64| {
                let at = hash as usize & (counts.len() - 1);
                counts[at] = counts[at].saturating_add(1);
            };
            for spot in spots.iter() {
                if spot.is_keyed() || spot.twig.is_step() {
                    count(spot.hash);
                }
                // A step is seldom the trigger if anything below it can be.
                if !spot.is_on_the_way
                    && let Some(kind) = spot.crowd_kind()
                {
                    [true, false].into_iter().for_each(|by_path| count(spot.crowd(kind, by_path)));
                }
                if spot.is_keyed() && paths.len() <= most_paths {
                    paths.insert(spot.path);
                }
            }
        }
        survey.has_exact_paths = paths.len() <= most_paths || !crate::tuning::Mechanism::CutPaths.is_on();
        survey
    }

    fn count(&self, hash: u64) -> u16 {
        self.counts[hash as usize & (self.counts.len() - 1)]
    }

    fn list(&mut self, twig: Twig<'a>) {
        let mut root = Spot {
            twig,
            parent: 0,
            end: 0,
            scope: 0,
            element: DOCUMENT,
            subject: Subject::Value,
            form: None,
            salt: 0,
            hash: 0,
            path: 0,
            is_checked: false,
            is_on_the_way: false,
            cost: 0.0,
            best: 0,
        };
        root.enter_channel(self.seed);
        self.spots.clear();
        self.spots.push(root);
        self.list_below(0, twig);
    }

    fn list_below(&mut self, parent: usize, above: Twig<'a>) {
        for twig in above.children() {
            let (number, kind) = (self.spots.len(), twig.kind());
            let mut spot =
                Spot { twig, parent, end: number + 1, is_on_the_way: false, best: number, ..self.spots[parent] };
            spot.hash = spot.salt;
            match kind {
                Kind::Child | Kind::Descendant => spot.element = twig.symbol(),
                Kind::Attribute => spot.subject = Subject::Attribute(twig.symbol()),
                Kind::Text => spot.subject = Subject::Text,
                Kind::As => spot.form = Some(twig.form()),
                Kind::NumberIs => spot.hash = keys::hash(spot.salt, kind, twig.number().to_bits()),
                _ if kind.is_keyed() => spot.hash = keys::hash(spot.salt, kind, keys::digest(twig.text())),
                _ => {}
            }
            if twig.is_step() || kind == Kind::As {
                spot.enter_channel(self.seed);
            }
            if above.kind() == Kind::Any {
                spot.scope = number;
            }
            self.spots[parent].is_on_the_way |= kind.can_trigger();
            self.spots.push(spot);
            if kind.has_children() && kind != Kind::Not {
                self.list_below(number, twig);
            }
        }
        self.spots[parent].end = self.spots.len();
    }

    pub(super) fn children(&self, spot: usize) -> impl Iterator<Item = usize> {
        let end = self.spots[spot].end;
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(spot + 1), move |&child| within(self.spots[child].end))
    }

    /// Lists the spots of `twig`, and in `triggers` some of them of which one must hold if it does.
    pub(super) fn choose(&mut self, twig: Twig<'a>, triggers: &mut Vec<usize>) {
        self.list(twig);
        for number in (0..self.spots.len()).rev() {
            let costs = || self.children(number).map(|child| (self.spots[child].cost, child));
            let (mut cost, mut best) = match self.spots[number].twig.kind() {
                // It must be the trigger, or it would be left to the residual test.
                Kind::Any if self.is_long_choice(number) => (0.5, number),
                Kind::Any => (costs().map(|(cost, _)| cost).sum(), number),
                _ => costs().fold((f32::INFINITY, number), |best, next| if next.0 < best.0 { next } else { best }),
            };
            if cost >= STEP_ON_THE_WAY && self.spots[number].twig.kind() != Kind::Any {
                let spot = &self.spots[number];
                let crowd = spot.crowd_kind().map(|kind| self.count(spot.crowd(kind, self.has_exact_paths)));
                let is_long = spot.twig.kind() == Kind::Contains && spot.twig.operand() > LONGEST_NEEDLE;
                self.spots[number].is_checked = is_long
                    || crowd.is_some_and(|crowd| {
                        crowd as usize <= crate::tuning::Threshold::MostChecks.get()
                            && crate::tuning::Mechanism::Checks.is_on()
                    });
                if self.own_cost(number) <= cost {
                    (cost, best) = (self.own_cost(number), number);
                }
            }
            (self.spots[number].cost, self.spots[number].best) = (cost, best);
        }
        triggers.clear();
        self.gather(0, triggers);
    }

    fn is_long_choice(&self, any: usize) -> bool {
        self.children(any).count() > LONG_CHOICE
            && self.children(any).all(|child| self.spots[child].cost < f32::from(u16::MAX))
    }

    fn own_cost(&self, number: usize) -> f32 {
        let spot = &self.spots[number];
        let shared = f32::from(self.count(spot.hash));
        // Short strings turn up by chance.
        let short = || (1 << (2 * 4_u32.saturating_sub(spot.twig.operand()))) as f32;
        match spot.twig.kind() {
            Kind::Equals | Kind::Normalized | Kind::NumberIs => shared,
            Kind::StartsWith | Kind::Contains if spot.is_checked => (shared + f32::from(CROWD)) * short(),
            Kind::StartsWith => shared * 1.5 * short(),
            Kind::Contains => shared * 3.0 * short(),
            Kind::AtLeast | Kind::AtMost => (shared + 1.0) * 64.0,
            // The end of a branch is met less often than a step on the way to more.
            _ if spot.twig.is_step() && spot.end == number + 1 => shared * 1024.0,
            // All below it is then tested each time, which for a long `or` is far worse than a key for each value.
            _ if spot.twig.is_step() => shared * STEP_ON_THE_WAY * (spot.end - number).div_ceil(64) as f32,
            _ if number == 0 => f32::MAX,
            _ => f32::INFINITY,
        }
    }

    fn gather(&self, number: usize, triggers: &mut Vec<usize>) {
        let spot = &self.spots[number];
        if spot.twig.kind() == Kind::Any {
            self.children(number).for_each(|child| self.gather(child, triggers));
        } else if spot.best == number {
            triggers.push(number);
        } else {
            self.gather(spot.best, triggers);
        }
    }
}
