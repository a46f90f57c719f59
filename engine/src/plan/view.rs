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
    (low.abs().min(high.abs()) < f64::MAX).then_some((negated.is_some(), Bound { view: 0, low, high }))
}

/// Whether it is such as `not(a/b > 5)`, which holds where a view has no number past a limit.
pub(crate) fn is_negated_bound(twig: Twig) -> bool {
    twig.kind() == Kind::Not && as_bound(twig, &mut SmallVec::new()).is_some()
}
