//! A *view* is a chain of steps that leads to numbers, with no test on the way.
//!
//! `line/@weight > 5` is the view `line/@weight` with the limit 5. A message gives a view its least and its greatest
//! number once, and those settle every twig's limit on it. So the index can keep the twigs sorted by their limits.

use smallvec::SmallVec;

use super::twig::{Kind, Op, Twig};

/// Some number of a view is `low` or more, and some is `high` or less. The view starts at
/// the triggering element. An infinite limit is no limit. For a view that stands under a `Not`,
/// every number must be within the limits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Bound {
    pub(crate) view: u32,
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// It only follows from a test, which must still be made.
    pub(crate) is_implied: bool,
}

/// Lists the ops that lead from `twig` to one kind of value, and returns what stands after them.
pub(crate) fn follow_view<'a>(mut twig: Twig<'a>, links: &mut SmallVec<[Op; 8]>) -> Twig<'a> {
    loop {
        let mut children = twig.children();
        let next = match twig.kind() {
            Kind::Child
            | Kind::Descendant
            | Kind::Attribute
            | Kind::Text
            | Kind::Computed
            | Kind::Select
            | Kind::First => [children.next(), children.next(), children.next()],
            _ => return twig,
        };
        let is_first = |op: Twig| {
            twig.kind() == Kind::Child
                && op.kind() == Kind::Position
                && op.operand() == twig.operand()
                && op.body() == [1]
        };
        let link = Op::new(twig.kind(), twig.operand());
        twig = match next {
            [Some(only), None, _] => only,
            [Some(position), Some(test), None]
                if is_first(position) && (test.kind() == Kind::Computed || test.kind().is_limit()) =>
            {
                links.push(Op::new(Kind::First, 0));
                test
            }
            _ => return twig,
        };
        links.push(link);
    }
}

/// If a twig is a view with a limit at its end, or the `Not` of one: whether it is negated, and the bound with no view.
pub(crate) fn as_bound(twig: Twig, links: &mut SmallVec<[Op; 8]>) -> Option<(bool, Bound)> {
    let negated = Some(twig).filter(|twig| twig.kind() == Kind::Not).and_then(Twig::sole_child);
    let last = follow_view(negated.unwrap_or(twig), links);
    let (low, high) = match (last.kind(), negated) {
        (Kind::AtLeast, None) => (last.number(), f64::INFINITY),
        (Kind::AtMost, None) => (f64::NEG_INFINITY, last.number()),
        (Kind::AtLeast, Some(_)) => (f64::NEG_INFINITY, last.number().next_down()),
        (Kind::AtMost, Some(_)) => (last.number().next_up(), f64::INFINITY),
        _ => return None,
    };
    (low.abs().min(high.abs()) < f64::MAX)
        .then_some((negated.is_some(), Bound { view: 0, low, high, is_implied: false }))
}

/// Reports each range with two ends that a twig needs one node to be in, with the view that leads there.
///
/// `price[. > 1 and . < 5]` says more than its bound, which the prices 0 and 9 would meet together. But few messages have
/// several, so the bound rules out nearly all that the test would.
pub(crate) fn implied_bounds(twig: Twig, links: &mut SmallVec<[Op; 8]>, report: &mut impl FnMut(&[Op], Bound)) {
    let outer = links.len();
    if twig.is_step() || twig.kind() == Kind::Computed {
        links.push(Op::new(twig.kind(), twig.operand()));
    } else if twig.kind() != Kind::All {
        return;
    }
    // The two ends of a computed value stand each under an op of its own.
    let ends =
        twig.children().filter_map(|test| match (test.kind() == Kind::Computed).then(|| test.sole_child()).flatten() {
            Some(inner) => inner.kind().is_limit().then(|| (Some(Op::new(test.kind(), test.operand())), inner)),
            None => test.kind().is_limit().then_some((None, test)),
        });
    let end = |kind| ends.clone().find(|(_, limit)| limit.kind() == kind);
    if let (Some((value, low)), Some((other, high))) = (end(Kind::AtLeast), end(Kind::AtMost))
        && value == other
    {
        let view: SmallVec<[Op; 8]> = links.iter().copied().chain(value).collect();
        report(&view, Bound { view: 0, low: low.number(), high: high.number(), is_implied: true });
    }
    twig.children().for_each(|child| implied_bounds(child, links, report));
    links.truncate(outer);
}

/// Whether it is such as `not(a/b > 5)`, which holds where a view has no number past a limit.
pub(crate) fn is_negated_bound(twig: Twig) -> bool {
    twig.kind() == Kind::Not && as_bound(twig, &mut SmallVec::new()).is_some()
}
