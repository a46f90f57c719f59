//! Picks the triggers of each twig: the tests that it needs and that the fewest other twigs share.
//!
//! One pass counts every test by its hash. A second gives each op of a twig a cost from those counts: an `and` costs
//! what its cheapest part does, and an `or` the sum of its parts. In `/order[type = 'paid'][sku = 'a' or sku = 'b']`,
//! `type = 'paid'` may be shared by thousands and each `sku` by two. The twig is then filed under both of those.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};

use super::keys::{self, Fact};
use crate::index::Life;
use crate::plan::computed::ComputedValues;
use crate::plan::twig::{Kind, Twig};
use crate::plan::{LONG_CHOICE, Symbol, view};
use crate::tuning::{Mechanism, Threshold};

/// Which string of an element is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Value,
    Text,
    Attribute(Symbol),
}

/// An op of a twig, numbered in prefix order. What a `not` holds is listed only if no step leads to the `not`, since
/// only there can an exact fact stand for it.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub(super) twig: Twig<'a>,
    pub(super) parent: usize,
    /// One past the last spot below it.
    pub(super) end: usize,
    /// The nearest alternative of an `Any` that it is or stands in, or else the root.
    pub(super) scope: usize,
    /// These three, and the values that are computed on the way, make the field of the node that it selects or tests.
    pub(super) element: Symbol,
    pub(super) subject: Subject,
    /// The offset in the whole twig of the attribute test that is its element's key, or 0.
    key: u32,
    pub(super) is_computed: bool,
    /// Its value is computed for so few twigs that this should wait until something else has woken one.
    pub(super) is_lazy: bool,
    pub(super) salt: u64,
    pub(super) hash: u64,
    /// A hash of the steps that lead to it.
    pub(super) path: u64,
    /// So few twigs make its kind of test on its path that it is a check.
    pub(super) is_checked: bool,
    /// It is a step, and something below it can be a trigger.
    is_on_the_way: bool,
    /// How much work its best triggers are likely to wake.
    pub(super) cost: f32,
    /// The spot below it that those come from, or itself.
    best: usize,
}

impl Spot<'_> {
    pub(super) fn is_equality(&self) -> bool {
        matches!(self.twig.kind(), Kind::Equals | Kind::Normalized | Kind::NumberIs)
    }

    pub(super) fn is_string_search(&self) -> bool {
        matches!(self.twig.kind(), Kind::StartsWith | Kind::EndsWith | Kind::Contains | Kind::Within)
    }

    /// Whether a look-up of the node's value answers it.
    pub(super) fn is_looked_up(&self) -> bool {
        self.is_equality() || self.is_string_search() && !self.is_checked
    }

    /// Whether it is a check of a range, a prefix or a suffix, which costs less than a residual test that it may spare.
    pub(super) fn is_quick_check(&self) -> bool {
        self.is_checked && !self.twig.is_step() && self.twig.kind() != Kind::Contains
    }

    /// A fact for the whole op at the end of its path, which the tests that settle it must be given as a note.
    pub(super) fn fact_on_path(&self) -> Fact {
        keys::fact(keys::hash(self.path, Kind::Any, keys::digest(bytemuck::cast_slice(self.twig.words()))))
    }

    /// Tells `price > 5` from `price > 6`, which `hash` does not.
    fn hash_of_limit(&self) -> u64 {
        keys::hash(self.salt, self.twig.kind(), self.twig.number().to_bits())
    }

    /// If it could be a check, the hash under which the tests of its kind are counted: on its path, or on its field.
    fn crowd(&self, by_path: bool) -> Option<u64> {
        let kind = match self.twig.kind() {
            Kind::AtLeast | Kind::AtMost => Kind::AtLeast,
            kind @ (Kind::StartsWith | Kind::EndsWith | Kind::Contains) => kind,
            _ => self.twig.is_step().then_some(Kind::All)?,
        };
        Some(keys::hash(self.salt, kind, if by_path { self.path } else { 0 }))
    }
}

/// The cost of a step with more below it, for each twig that shares it.
const STEP_ON_THE_WAY: f32 = 16384.0;
/// What a check costs beyond its sharers, since it is tried on every value at its path.
const CHECK: f32 = 48.0;
/// The cost of computing one value at each of its nodes. It is about that of waking one twig at each.
const COMPUTING: f32 = 1024.0;
/// A value that may search the whole message counts as so many others.
const COSTLY: usize = 8;
/// The two limits of a range are at most so many spots apart.
const NEAR: usize = 3;
/// The name in the fields of the document node.
const DOCUMENT: Symbol = Symbol(u32::MAX);

/// An `or` costs the sum of its sides, but for one case. In `(code = 'x' or urgent) and type = 'sale'`, everybody has
/// `urgent`. Its postings are all alike and become one batch, while under `type = 'sale'` each `code` would be tested.
/// So beside a rare side, a side that a crowd shares counts as cheap.
fn cost_of_any(sides: impl Iterator<Item = f32> + Clone) -> f32 {
    let crowd = Threshold::MostUnsortedSharers.get() as f32;
    // The factor lets a range count as rare, which costs up to four times that when each twig has its own limit.
    let has_own_side = sides.clone().any(|cost| cost <= 8.0 * crowd);
    let most = if has_own_side && Mechanism::Batches.is_on() { crowd } else { f32::INFINITY };
    sides.map(|cost| if cost.is_finite() && cost > 8.0 * most { most } else { cost }).sum()
}

pub(super) struct Survey<'a> {
    pub(super) spots: Vec<Spot<'a>>,
    /// How many twigs make each test, by its hash.
    counts: Vec<u16>,
    /// How many test each computed value, wherever they do. Unlike the counts, these have no collisions.
    users: Vec<u32>,
    /// By the salt of a field, the low and the high ends of the ranges on it that have both, each sorted.
    ends: HashMap<u64, [Vec<f64>; 2]>,
    seed: u64,
    pub(super) computed: &'a ComputedValues,
    /// A range costs what it does if the twigs that share it can be sorted by their limits.
    pub(super) favours_ranges: bool,
    /// The automaton follows whole paths. If not, it follows their last steps, and residual tests do the rest.
    pub(super) has_whole_paths: bool,
    /// Keys are chosen by the counts of the attribute tests, so the first pass only notes which twigs may have one.
    takes_keys: bool,
    may_have_key: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn of(twigs: impl Iterator<Item = Twig<'a>> + Clone, computed: &'a ComputedValues, life: Life) -> Self {
        let most_paths =
            if life == Life::Long { Threshold::MostWholePaths } else { Threshold::MostShortLivedPaths }.get();
        let words: usize = twigs.clone().map(Twig::size).sum();
        let counts = vec![0; (words / 2).clamp(1 << 10, 1 << 23).next_power_of_two()];
        let seed = RandomState::default().hash_one(words);
        let mut survey = Self {
            spots: Vec::new(),
            counts,
            users: vec![0; computed.len()],
            ends: HashMap::default(),
            seed,
            computed,
            favours_ranges: false,
            has_whole_paths: true,
            takes_keys: false,
            may_have_key: false,
        };
        let (mut paths, mut with_keys) = (HashSet::default(), Vec::new());
        for twig in twigs {
            survey.list(twig);
            survey.count(|_| true);
            for number in 0..survey.spots.len() {
                if let Some(range) = survey.range(number) {
                    let ends = survey.ends.entry(survey.spots[number].salt).or_default();
                    ends.iter_mut().zip(range).for_each(|(ends, end)| ends.push(end));
                }
            }
            with_keys.extend(std::mem::take(&mut survey.may_have_key).then_some(twig));
            if paths.len() <= most_paths {
                paths.extend(survey.spots.iter().filter(|spot| spot.is_looked_up()).map(|spot| spot.path));
            }
        }
        survey.ends.values_mut().flatten().for_each(|ends| ends.sort_unstable_by(f64::total_cmp));
        survey.has_whole_paths = paths.len() <= most_paths || !Mechanism::CutPaths.is_used();
        survey.takes_keys = Mechanism::KeySteps.is_on();
        for twig in with_keys {
            survey.list(twig);
            survey.count(|spot| spot.key != 0);
        }
        survey
    }

    fn count(&mut self, is_counted: impl Fn(&Spot) -> bool) {
        let mut count = |hash: u64| {
            let at = hash as usize & (self.counts.len() - 1);
            self.counts[at] = self.counts[at].saturating_add(1);
        };
        for spot in self.spots.iter().filter(|spot| is_counted(spot)) {
            if spot.is_looked_up() || spot.twig.is_step() || spot.twig.kind() == Kind::Computed {
                count(spot.hash);
            }
            if spot.twig.kind().computes() {
                self.users[spot.twig.operand() as usize] += 1;
            }
            if spot.twig.kind().is_limit() {
                count(spot.hash_of_limit());
            }
            // A step is seldom the trigger if anything below it can be.
            if !spot.is_on_the_way {
                [true, false].into_iter().filter_map(|by_path| spot.crowd(by_path)).for_each(&mut count);
            }
        }
    }

    /// The ends of a range, given the spot of its lower limit. The upper one must stand close by.
    fn range(&self, number: usize) -> Option<[f64; 2]> {
        let low = Some(&self.spots[number]).filter(|spot| spot.twig.kind() == Kind::AtLeast)?;
        let mut near = self.spots[number.saturating_sub(NEAR)..].iter().take(2 * NEAR + 1);
        let high =
            near.find(|spot| spot.twig.kind() == Kind::AtMost && (spot.path, spot.scope) == (low.path, low.scope))?;
        // In `[w > 1 and w < 3]`, one end would be read from the `w` that fires and the other from its parent. Those
        // are two axes of a box, and neither alone rules out much.
        let is_one_view = low.subject != Subject::Value || low.is_computed || low.parent == high.parent;
        is_one_view.then(|| [low.twig.number(), high.twig.number()])
    }

    /// How many ranges have a number in common with that of a spot.
    fn overlaps(&self, number: usize) -> Option<usize> {
        let ([low, high], [lows, highs]) = (self.range(number)?, self.ends.get(&self.spots[number].salt)?);
        Some(lows.partition_point(|&end| end <= high).saturating_sub(highs.partition_point(|&end| end < low)))
    }

    pub(super) fn sharers(&self, hash: u64) -> usize {
        self.counts[hash as usize & (self.counts.len() - 1)].into()
    }

    /// The step to the attribute that is the key of a spot's element. Its one child is the equality.
    pub(super) fn key(&self, spot: &Spot) -> Option<Twig<'a>> {
        (spot.key != 0).then(|| Twig::at(self.spots[0].twig.words(), spot.key as usize))
    }

    fn salt(&self, element: Symbol, subject: Subject) -> u64 {
        let attribute = if let Subject::Attribute(symbol) = subject { u64::from(symbol.0) } else { 1 << 32 };
        keys::hash(self.seed, Kind::All, u64::from(element.0) << 34 ^ attribute)
    }

    /// The hash of `@name = 'value'` on an element.
    fn hash_of_key(&self, element: Symbol, key: Twig) -> u64 {
        let salt = self.salt(element, Subject::Attribute(key.symbol()));
        keys::hash(salt, Kind::Equals, keys::digest(Twig::at(key.body(), 0).text()))
    }

    fn enter_field(&self, spot: &mut Spot) {
        let key = self.key(spot).map(|key| self.hash_of_key(spot.element, key));
        spot.salt = self.salt(spot.element, spot.subject);
        spot.salt = key.map_or(spot.salt, |key| keys::hash(spot.salt, Kind::Attribute, key));
    }

    /// An attribute test on an element step, if many twigs share it and the element's own value is tested too.
    fn find_key(&mut self, step: Twig<'a>) -> Option<Twig<'a>> {
        fn tests_own_value(twig: Twig) -> bool {
            match twig.kind() {
                Kind::All | Kind::Any | Kind::First => twig.children().any(tests_own_value),
                kind => kind.is_keyed() || kind.is_limit() || matches!(kind, Kind::Computed | Kind::Text),
            }
        }
        let mut attribute_tests = step.children().filter(|test| {
            let is_equality = || test.sole_child().is_some_and(|test| test.kind() == Kind::Equals);
            test.kind() == Kind::Attribute && test.symbol() != Symbol::ANY && is_equality()
        });
        attribute_tests.clone().next().filter(|_| step.children().any(tests_own_value))?;
        self.may_have_key = true;
        let is_shared =
            |key: &Twig| self.sharers(self.hash_of_key(step.symbol(), *key)) >= Threshold::FewestPerKey.get();
        self.takes_keys.then(|| attribute_tests.find(is_shared))?
    }

    fn list(&mut self, twig: Twig<'a>) {
        let salt = self.salt(DOCUMENT, Subject::Value);
        self.spots.clear();
        self.spots.push(Spot {
            twig,
            parent: 0,
            end: 0,
            scope: 0,
            element: DOCUMENT,
            subject: Subject::Value,
            key: 0,
            is_computed: false,
            is_lazy: false,
            salt,
            hash: salt,
            path: salt,
            is_checked: false,
            is_on_the_way: false,
            cost: 0.0,
            best: 0,
        });
        self.list_below(0, twig);
    }

    fn list_below(&mut self, parent: usize, above: Twig<'a>) {
        let mut base = Spot { parent, is_on_the_way: false, ..self.spots[parent] };
        if matches!(above.kind(), Kind::Child | Kind::Descendant)
            && let Some(key) = self.find_key(above)
        {
            base.key = ((key.words().as_ptr().addr() - self.spots[0].twig.words().as_ptr().addr()) / 8) as u32;
            self.enter_field(&mut base);
        }
        for twig in above.children() {
            let (number, kind) = (self.spots.len(), twig.kind());
            let mut spot = Spot { twig, end: number + 1, best: number, ..base };
            match kind {
                Kind::Child | Kind::Descendant => (spot.element, spot.key) = (twig.symbol(), 0),
                Kind::Attribute => (spot.subject, spot.key) = (Subject::Attribute(twig.symbol()), 0),
                Kind::Text => spot.subject = Subject::Text,
                _ => {}
            }
            if kind.computes() {
                spot.salt = keys::hash(spot.salt, Kind::Computed, twig.operand().into());
                spot.is_computed = true;
                spot.is_lazy |= self.users(&spot) < Threshold::FewestPerValue.get() as f32;
            } else if twig.is_step() {
                self.enter_field(&mut spot);
            }
            if twig.is_step() || kind.computes() {
                spot.path = keys::hash(spot.path, kind, spot.salt);
            }
            spot.hash = match kind {
                Kind::NumberIs => keys::hash(spot.salt, kind, twig.number().to_bits()),
                _ if kind.is_keyed() => keys::hash(spot.salt, kind, keys::digest(twig.text())),
                _ => spot.salt,
            };
            if above.kind() == Kind::Any {
                spot.scope = number;
            }
            self.spots[parent].is_on_the_way |= kind.can_trigger();
            self.spots.push(spot);
            if kind.has_children() && (kind != Kind::Not || spot.path == self.spots[0].path) {
                self.list_below(number, twig);
            }
        }
        self.spots[parent].end = self.spots.len();
    }

    /// Whether so few twigs test a computed value that none should ask for it before it is woken.
    pub(super) fn is_rare(&self, value: u32) -> bool {
        (self.users[value as usize] as usize) < Threshold::FewestPerValue.get()
    }

    /// How many twigs test the computed value of a spot, for each simple value that it costs as much as.
    fn users(&self, spot: &Spot) -> f32 {
        let weight = if self.computed.get(spot.twig.operand()).is_costly { COSTLY } else { 1 };
        self.sharers(spot.salt).min(self.users[spot.twig.operand() as usize] as usize).max(1) as f32 / weight as f32
    }

    pub(super) fn children(&self, spot: usize) -> impl Iterator<Item = usize> + Clone {
        let end = self.spots[spot].end;
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(spot + 1), move |&child| within(self.spots[child].end))
    }

    /// A spot and all above it, up to the root.
    pub(super) fn way_up(&self, spot: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(spot), |&spot| (spot != 0).then(|| self.spots[spot].parent))
    }

    /// Lists the spots of `twig` with their costs.
    pub(super) fn weigh(&mut self, twig: Twig<'a>) {
        self.list(twig);
        for number in (0..self.spots.len()).rev() {
            let costs = || self.children(number).map(|child| (self.spots[child].cost, child));
            let (mut cost, mut best) = match self.spots[number].twig.kind() {
                // It must be the trigger, or it would be left to the residual test.
                Kind::Any if self.is_long_choice(number) => (0.5, number),
                Kind::Any => (cost_of_any(costs().map(|(cost, _)| cost)), number),
                Kind::Not => (f32::INFINITY, number),
                _ => costs().fold((f32::INFINITY, number), |best, next| if next.0 < best.0 { next } else { best }),
            };
            if cost >= STEP_ON_THE_WAY && self.spots[number].twig.kind() != Kind::Any {
                self.spots[number].is_checked = self.is_checked(&self.spots[number]);
                if self.own_cost(number) <= cost {
                    (cost, best) = (self.own_cost(number), number);
                }
            }
            if self.spots[number].twig.kind().computes() {
                let (spot, users) = (&self.spots[number], self.users(&self.spots[number]));
                // If a thousand twigs come to this node and ten have this value, it may well have a hundred values.
                let values = (self.sharers(self.spots[spot.parent].salt) as f32 / users).max(1.0);
                cost += COMPUTING * values / users;
            }
            (self.spots[number].cost, self.spots[number].best) = (cost, best);
        }
    }

    fn is_checked(&self, spot: &Spot) -> bool {
        // A step on the way has not been counted.
        let Some(crowd) = spot.crowd(self.has_whole_paths).filter(|_| !spot.is_on_the_way) else { return false };
        let is_few = self.sharers(crowd) <= Threshold::MostChecks.get() && Mechanism::Checks.is_on();
        // A dictionary compares a needle whole at each place that fits, so a long one is searched for by itself.
        let is_long =
            spot.twig.kind() == Kind::Contains && spot.twig.operand() as usize > Threshold::LongestNeedle.get();
        is_few || is_long || spot.is_string_search() && !Mechanism::Dictionaries.is_on()
    }

    fn is_long_choice(&self, any: usize) -> bool {
        self.children(any).count() > LONG_CHOICE
            && self.children(any).all(|child| self.spots[child].cost < f32::from(u16::MAX))
    }

    fn own_cost(&self, number: usize) -> f32 {
        let spot = &self.spots[number];
        let shared = self.sharers(spot.hash) as f32;
        // Short strings turn up by chance.
        let short = || (1 << (2 * 4_u32.saturating_sub(spot.twig.operand()))) as f32;
        match spot.twig.kind() {
            _ if spot.is_equality() => shared,
            _ if spot.is_string_search() && spot.is_checked => (shared + CHECK) * short(),
            Kind::StartsWith | Kind::EndsWith => shared * 1.5 * short(),
            Kind::Contains => shared * 3.0 * short(),
            Kind::Within => shared * 8.0,
            // Of 10,000 twigs, let each `type` have 200. Filed by type, a message tests 200 limits. Filed by range, it
            // passes over 50 sorted lists, one for each type. These draw level at the square root. But twigs with
            // the very same limit are not told apart by sorting, so those count in full.
            Kind::AtLeast | Kind::AtMost if self.favours_ranges && !spot.is_checked => {
                shared.sqrt() + self.sharers(spot.hash_of_limit()) as f32
            }
            // A narrow range is as rare as a value. Under `state = 'open'`, it would need a tree of its own searched.
            Kind::AtLeast | Kind::AtMost => match self.overlaps(number).filter(|_| !spot.is_checked) {
                Some(overlaps) => 64.0 + 8.0 * overlaps as f32,
                None => (shared + 1.0) * 64.0,
            },
            // The end of a branch is met less often than a step on the way to more.
            _ if spot.twig.is_step() && spot.end == number + 1 => shared * 1024.0,
            // All below it is then tested each time, which for a long `or` is far worse than a posting for each value.
            _ if spot.twig.is_step() => shared * STEP_ON_THE_WAY * (spot.end - number).div_ceil(64) as f32,
            // As one side of an `or`, it is woken wherever it is asked, and is then sorted by its limit.
            Kind::Not if spot.scope != 0 && !spot.is_computed && view::is_negated_bound(spot.twig) => {
                (shared + 1.0) * 1024.0
            }
            _ if number == 0 => f32::MAX,
            _ => f32::INFINITY,
        }
    }

    /// The whole test of the document that `spot` stands in, if it holds exactly when one of `triggers` fires. Those
    /// are the spot's own. So `/a[b = 'x' or b = 'y']` is settled by its `or`, but not by `b = 'x'` alone.
    pub(super) fn settled_by(&self, spot: usize, triggers: &[usize]) -> Option<Twig<'a>> {
        let spots = &self.spots;
        let top = self.way_up(spot).filter(|&above| spots[above].twig.is_step()).last().unwrap_or(spot);
        let settles = |&trigger: &usize| {
            let key = self.key(&spots[trigger]).map(|key| key.words().as_ptr());
            self.way_up(trigger).take_while(|&below| below != top).all(|below| {
                let is_followed = |child: usize| child == below || Some(spots[child].twig.words().as_ptr()) == key;
                let above = spots[below].parent;
                match spots[above].twig.kind() {
                    Kind::First => false,
                    // An `or` above the spot has other alternatives, which none of the triggers stands for.
                    Kind::Any if above >= spot => true,
                    _ => self.children(above).all(is_followed),
                }
            })
        };
        let is_connective = |spot: usize| matches!(spots[spot].twig.kind(), Kind::All | Kind::Any | Kind::Not);
        let is_plain = self.way_up(top).skip(1).all(is_connective);
        (self.has_whole_paths && is_plain && triggers.iter().all(settles)).then_some(spots[top].twig)
    }

    /// The cheapest test or `or` at or below a spot that must hold if the spot does.
    pub(super) fn cheapest(&self, mut number: usize) -> usize {
        while self.spots[number].best != number {
            number = self.spots[number].best;
        }
        number
    }

    /// Appends the cheapest spots at or below `number` of which one must hold if it does.
    pub(super) fn triggers(&self, number: usize, triggers: &mut Vec<usize>) {
        let cheapest = self.cheapest(number);
        match self.spots[cheapest].twig.kind() {
            Kind::Any => self.children(cheapest).for_each(|child| self.triggers(child, triggers)),
            _ => triggers.push(cheapest),
        }
    }
}
