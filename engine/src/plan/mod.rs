//! From an expression to a twig: the tree of steps and value tests that the index works with.

mod lower;
pub(crate) mod reach;
mod symbols;
pub(crate) mod twig;

pub(crate) use symbols::{Class, PROPERTIES, Symbol, Symbols};

use crate::expression::Expression;
use lower::Lowering;
use twig::{Kind, Op, Twig};

/// How a twig stands to the expression that it was made from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fit {
    /// The twig describes the messages that do not match, as for `not(/a)`.
    pub(crate) inverted: bool,
    /// If not, the twig holds for more messages than it should, and the evaluator has the last word.
    pub(crate) exact: bool,
    /// The twig is exact and has only element steps, few enough for a lane.
    pub(crate) structural: bool,
    /// The twig has a `Not`.
    pub(crate) negates: bool,
}

/// What becomes of the sibling, `following` and `preceding` axes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// They are steps of the twig, as summaries need.
    Kept,
    /// The twig needs their nodes in any order. The index leaves the rest to the evaluator, as few subscriptions use
    /// them.
    Ignored,
}

/// An `or` of more values than this is too long to try one by one.
pub(crate) const LONG_CHOICE: usize = 64;
/// The most steps that a twig in a lane may have.
const LANE_STEPS: usize = 32;

/// Appends the twig of `expression` to `code`, as one `All` op.
pub(crate) fn plan(expression: &Expression, order: Order, symbols: &mut Symbols, code: &mut Vec<u64>) -> Fit {
    let start = code.len();
    let mut lower = |inverted: bool| {
        code.truncate(start);
        let (exact, negates) = Lowering::run(expression, inverted, order, symbols, code);
        let twig = Twig::at(code, start);
        let structural = exact && !inverted && twig.size() <= LANE_STEPS && is_structure(twig);
        (Fit { inverted, exact, structural, negates }, needs_a_node(twig))
    };
    match lower(false) {
        (fit, needs_a_node) if needs_a_node || fit.structural => fit,
        _ => match lower(true) {
            (fit, true) => fit,
            _ => lower(false).0,
        },
    }
}

/// Whether the twig is false unless the message has some node, which can then wake it.
fn needs_a_node(twig: Twig) -> bool {
    match twig.kind() {
        Kind::All => twig.children().any(needs_a_node),
        Kind::Any => twig.children().all(needs_a_node),
        Kind::Not => false,
        _ => true,
    }
}

/// The longest value that the twig needs some named node to have. `name` is that of its context node.
pub(crate) fn needed_value(twig: Twig<'_>, name: Symbol) -> Option<(Symbol, &[u8])> {
    let name = match twig.kind() {
        Kind::Equals => return (name != Symbol::ANY).then(|| (name, twig.text())),
        Kind::All | Kind::First => name,
        Kind::Child | Kind::Descendant | Kind::Attribute => twig.symbol(),
        _ => return None,
    };
    twig.children().filter_map(|child| needed_value(child, name)).max_by_key(|(_, value)| value.len())
}

fn is_structure(twig: Twig) -> bool {
    // An op with a payload fails this test before its payload is read as an op.
    let is_step = |word: u64| matches!(Op(word).kind(), Kind::Child | Kind::Descendant);
    twig.body().iter().enumerate().all(|(at, &word)| {
        is_step(word)
            || Op(word).kind() == Kind::Not && Twig::at(twig.body(), at).sole_child().is_some_and(Twig::is_step)
    })
}
