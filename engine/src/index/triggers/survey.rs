//! Finds what a twig needs of a message, and picks as triggers the needs that fewest twigs share.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::RandomState;

use super::keys;
use super::paths::Subject;
use crate::plan::Symbol;
use crate::plan::twig::{Kind, Twig};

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
    pub(super) hash: u64,
    /// A hash of the steps that lead to it.
    path: u64,
    /// So few twigs make its kind of test on its path that each is simply tried.
    pub(super) is_checked: bool,
    /// How much work its best triggers are likely to wake.
    pub(super) cost: f32,
    /// The spot below it that those come from, or itself.
    best: usize,
}

impl Spot<'_> {
    fn is_equality(&self) -> bool {
        matches!(self.twig.kind(), Kind::Equals | Kind::Normalized | Kind::NumberIs)
    }

    fn is_string_search(&self) -> bool {
        matches!(self.twig.kind(), Kind::StartsWith | Kind::Contains)
    }

    /// Whether a look-up of the node's value answers it.
    pub(super) fn is_keyed(&self) -> bool {
        self.is_equality() || self.is_string_search() && !self.is_checked
    }

    /// The hashes under which the tests of its kind are counted: on its path, and on its channel.
    fn crowds(&self) -> Option<[u64; 2]> {
        let kind = match self.twig.kind() {
            Kind::AtLeast | Kind::AtMost => Kind::AtLeast,
            kind if self.is_string_search() => kind,
            _ if self.twig.is_step() => Kind::All,
            _ => return None,
        };
        let channel = keys::hash(u64::from(self.element.0), Kind::All, self.subject.code());
        Some([self.path, channel].map(|place| keys::hash(place, kind, 0)))
    }
}

/// With more tests of one kind on one path, a look-up beats trying each.
const CROWD: u16 = 48;
/// With more distinct paths, the DFA that told them all apart would outgrow the CPU's caches.
const MOST_EXACT_PATHS: usize = 48 << 10;

/// The name in the channels of the document node.
const DOCUMENT: Symbol = Symbol(u32::MAX);

pub(super) struct Survey<'a> {
    pub(super) spots: Vec<Spot<'a>>,
    /// How many twigs need each key, by its hash.
    counts: Vec<u16>,
    salts: RandomState,
    /// The DFA follows whole paths. If not, it follows their last steps, and residual tests do the rest.
    pub(super) has_exact_paths: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn of(twigs: impl Iterator<Item = Twig<'a>> + Clone) -> Self {
        let words: usize = twigs.clone().map(Twig::size).sum();
        let counts = vec![0; (words / 2).clamp(1 << 10, 1 << 23).next_power_of_two()];
        let mut survey = Self { spots: Vec::new(), counts, salts: RandomState::default(), has_exact_paths: true };
        let mut paths = HashSet::default();
        for twig in twigs {
            survey.list(twig);
            for spot in &survey.spots {
                let key = (spot.is_keyed() || spot.twig.is_step()).then_some(spot.hash);
                // A step is seldom the trigger if anything below it can be.
                let is_on_the_way = spot.twig.is_step()
                    && spot
                        .twig
                        .children()
                        .any(|child| !matches!(child.kind(), Kind::Not | Kind::Position | Kind::Children));
                let crowds = if is_on_the_way { None } else { spot.crowds() };
                for hash in key.into_iter().chain(crowds.into_iter().flatten()) {
                    let at = hash as usize & (survey.counts.len() - 1);
                    survey.counts[at] = survey.counts[at].saturating_add(1);
                }
                if spot.is_keyed() && paths.len() <= MOST_EXACT_PATHS {
                    paths.insert(spot.path);
                }
            }
        }
        survey.has_exact_paths = paths.len() <= MOST_EXACT_PATHS;
        survey
    }

    fn count(&self, hash: u64) -> u16 {
        self.counts[hash as usize & (self.counts.len() - 1)]
    }

    pub(super) fn salt(&self, element: Symbol, subject: Subject) -> u64 {
        self.salts.hash_one((element, subject))
    }

    fn list(&mut self, twig: Twig<'a>) {
        self.spots.clear();
        let (element, subject) = (DOCUMENT, Subject::Value);
        let hash = self.salt(element, subject);
        self.visit(Spot {
            twig,
            parent: 0,
            end: 0,
            scope: 0,
            element,
            subject,
            hash,
            path: hash,
            is_checked: false,
            cost: 0.0,
            best: 0,
        });
    }

    /// `spot` comes with the channel and hash of its parent.
    fn visit(&mut self, mut spot: Spot<'a>) {
        let (number, twig) = (self.spots.len(), spot.twig);
        match twig.kind() {
            Kind::Child | Kind::Descendant => spot.element = twig.symbol(),
            Kind::Attribute => spot.subject = Subject::Attribute(twig.symbol()),
            Kind::Text => spot.subject = Subject::Text,
            kind @ Kind::NumberIs => spot.hash = keys::hash(spot.hash, kind, twig.number().to_bits()),
            kind if spot.is_keyed() => spot.hash = keys::hash(spot.hash, kind, keys::digest(twig.text())),
            _ => {}
        }
        if twig.is_step() {
            spot.hash = self.salt(spot.element, spot.subject);
            spot.path = keys::hash(spot.path, twig.kind(), spot.hash);
        }
        self.spots.push(spot);
        if twig.is_step() || matches!(twig.kind(), Kind::All | Kind::Any | Kind::First) {
            for child in twig.children() {
                let scope = if twig.kind() == Kind::Any { self.spots.len() } else { spot.scope };
                self.visit(Spot { twig: child, parent: number, scope, ..spot });
            }
        }
        self.spots[number].end = self.spots.len();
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
            let crowd =
                self.spots[number].crowds().map(|[path, channel]| if self.has_exact_paths { path } else { channel });
            self.spots[number].is_checked = crowd.is_some_and(|crowd| self.count(crowd) <= CROWD);
            let costs = self.children(number).map(|child| (self.spots[child].cost, child));
            let (cost, best) = match self.spots[number].twig.kind() {
                Kind::Any => (costs.map(|(cost, _)| cost).sum(), number),
                _ => {
                    costs.fold((self.own_cost(number), number), |best, next| if next.0 < best.0 { next } else { best })
                }
            };
            (self.spots[number].cost, self.spots[number].best) = (cost, best);
        }
        triggers.clear();
        self.gather(0, triggers);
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
            // A step on the way to more is met more often than the end of a branch.
            _ if spot.twig.is_step() => shared * if spot.end == number + 1 { 1024.0 } else { 16384.0 },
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
