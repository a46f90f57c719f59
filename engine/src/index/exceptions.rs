//! Groups twigs that differ only in rare values that they do not need, such as `/a[b!='x']` and `/a[b!='y']`.
//!
//! For a message without a twig's rare values, the twig equals its *usual form*, in which their tests are false.
//! That form is tested once for the whole group. A rare value that turns up strikes its twigs off the group's
//! answer, and has them tested singly.
//!
//! The same goes for inverted twigs. `not(/a) or /a='x'` is planned as its opposite, `/a and not(/a='x')`, which any
//! `a` would wake. Its usual form is `/a`, so its group matches where that does not hold.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::deferred::{Deferred, Effect, Target};
use crate::plan::twig::{Kind, Op, Twig, Write};
use crate::tuning::{Mechanism, Threshold};

const LARGEST_TWIG: usize = 256;

/// An exact twig with a `not`.
#[derive(Clone, Copy)]
pub(super) struct Negating<'a> {
    pub(super) twig: Twig<'a>,
    pub(super) ids: &'a [u32],
    /// Its ids match where it does not hold.
    pub(super) is_inverted: bool,
}

/// Files `twigs` in groups where that pays, and as they are otherwise. New twigs are written to `code`.
pub(super) fn file<'a>(
    twigs: &[Negating<'a>],
    deferred: &mut Deferred,
    code: &'a mut Vec<u64>,
    filed: &mut Vec<(Twig<'a>, Target<'a>)>,
) {
    let mut file_alone = |Negating { twig, ids, is_inverted }| {
        let strikes = is_inverted.then(|| Target::Deferred(deferred.push(Effect::Strikes, None, ids)));
        filed.push((twig, strikes.unwrap_or(Target::Ids(ids))));
    };
    let mut splitter = Splitter::new(twigs.iter().map(|own| own.twig));
    let mut members = Vec::new();
    for &own in twigs {
        match splitter.split(own.twig) {
            Some((usual, exceptions)) => members.push(Member { own, usual, exceptions }),
            None => file_alone(own),
        }
    }
    let usual = |member: &Member| (member.own.is_inverted, Twig::at(&splitter.usual, member.usual).body());
    members.sort_by(|a, b| usual(a).cmp(&usual(b)));
    let (groups, too_small): (Vec<_>, Vec<_>) = members
        .chunk_by(|a, b| usual(a) == usual(b))
        .partition(|group| group.len() >= Threshold::SmallestGroup.get() && Mechanism::NegationGroups.is_used());
    too_small.into_iter().flatten().for_each(|member| file_alone(member.own));
    deferred.always_presumed = deferred.presumed.len() as u32;
    let mut written = Vec::new();
    for group in groups {
        let number = deferred.push_group(group.iter().map(|member| member.own.ids));
        written.push((write(&[], usual(&group[0]), code), Target::Deferred(number)));
        for (Member { own, exceptions, .. }, number) in group.iter().zip(number + 1..) {
            let exceptions = &splitter.exceptions[exceptions.clone()];
            written.push((write(exceptions, (false, &[]), code), Target::Deferred(number)));
            written.push((write(exceptions, (own.is_inverted, own.twig.body()), code), Target::Ids(own.ids)));
        }
    }
    let code = &*code;
    filed.extend(written.into_iter().map(|(at, filing)| (Twig::at(code, at), filing)));
}

struct Member<'a> {
    own: Negating<'a>,
    usual: usize,
    exceptions: Range<usize>,
}

/// Writes the twig that one of `alternatives` holds, if there are any, and that all `conditions` do or not all. Returns
/// its place.
fn write(alternatives: &[u64], (is_negated, conditions): (bool, &[u64]), code: &mut Vec<u64>) -> usize {
    let all = code.open(Kind::All, 0);
    let any = (!alternatives.is_empty()).then(|| code.open(Kind::Any, 0));
    code.extend_from_slice(alternatives);
    any.inspect(|&any| code.close(any));
    let not = is_negated.then(|| code.open(Kind::Not, 0));
    code.extend_from_slice(conditions);
    not.inspect(|&not| code.close(not));
    code.close(all);
    all
}

fn ends_in_a_step(chain: Twig) -> bool {
    chain.is_step() && chain.children().all(ends_in_a_step)
}

#[derive(Default)]
struct Splitter {
    hasher: RandomState,
    /// How many twigs make each test of a value, by its hash.
    counts: HashMap<u64, usize>,
    /// With this bound, neither the usual forms nor the twigs that one value strikes off are many.
    most_when_rare: usize,
    usual: Vec<u64>,
    /// For each rare test, the path to it.
    exceptions: Vec<u64>,
    steps: Vec<Op>,
}

impl Splitter {
    fn new<'a>(twigs: impl ExactSizeIterator<Item = Twig<'a>>) -> Self {
        let mut this = Self { most_when_rare: twigs.len().isqrt(), ..Self::default() };
        twigs.for_each(|twig| this.count(twig));
        this
    }

    fn count(&mut self, twig: Twig) {
        if twig.kind().is_keyed() {
            *self.counts.entry(self.hasher.hash_one(twig.words())).or_default() += 1;
        } else if twig.kind().has_children() {
            twig.children().for_each(|child| self.count(child));
        }
    }

    /// The places of its usual form and its exceptions, if it has rare values and can hold without them.
    fn split(&mut self, twig: Twig) -> Option<(usize, Range<usize>)> {
        let (first, all) = (self.exceptions.len(), self.usual.open(Kind::All, 0));
        if twig.size() <= LARGEST_TWIG && self.write_children(twig) && self.exceptions.len() > first {
            self.usual.close(all);
            return Some((all, first..self.exceptions.len()));
        }
        self.usual.truncate(all);
        self.exceptions.truncate(first);
        None
    }

    /// Returns whether they can all hold.
    fn write_children(&mut self, twig: Twig) -> bool {
        twig.children().all(|child| self.write(child) != Some(false))
    }

    /// Writes the usual form of `twig`, or returns it if it is a constant.
    fn write(&mut self, twig: Twig) -> Option<bool> {
        let kind = twig.kind();
        if kind.is_keyed() && self.counts[&self.hasher.hash_one(twig.words())] <= self.most_when_rare {
            let start = self.exceptions.len();
            self.exceptions.extend(self.steps.iter().map(|step| step.0));
            twig.copy_to(&mut self.exceptions);
            (start..start + self.steps.len()).for_each(|at| self.exceptions.close(at));
            return Some(false);
        }
        if !kind.has_children() {
            twig.copy_to(&mut self.usual);
            return None;
        }
        let (at, steps) = (self.usual.open(kind, twig.operand()), self.steps.len());
        self.steps.extend((twig.is_step() || kind == Kind::Computed).then(|| Op::new(kind, twig.operand())));
        let is_empty = |this: &Self| this.usual.len() == at + 1;
        let constant = match kind {
            Kind::Any if twig.children().any(|child| self.write(child) == Some(true)) => Some(true),
            Kind::Any => is_empty(self).then_some(false),
            _ if !self.write_children(twig) => Some(false),
            _ => (is_empty(self) && !twig.is_step()).then_some(true),
        };
        self.steps.truncate(steps);
        if let Some(constant) = constant {
            self.usual.truncate(at);
            return Some(constant != (kind == Kind::Not));
        }
        self.usual.close(at);
        // Without its test, the first node is as good as any.
        if kind == Kind::First && ends_in_a_step(Twig::at(&self.usual, at + 1)) {
            self.usual[at] = Op::new(Kind::All, 0).0;
            self.usual.close(at);
        }
        None
    }
}
