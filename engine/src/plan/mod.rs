//! From an expression to a twig: the tree of steps and value tests that the index works with.

pub(crate) mod computed;
mod history;
mod kind;
mod lower;
pub(crate) mod reach;
mod symbols;
pub(crate) mod twig;
pub(crate) mod values;
pub(crate) mod view;

pub use kind::SubscriptionKind;
pub(crate) use symbols::{Class, PROPERTIES, Symbol, Symbols, WRITTEN, type_for, typed};

use crate::expression::{Expr, Expression, Function};
use crate::tuning::Mechanism;
pub(crate) use lower::Purpose;
use lower::{Lowered, Lowering, Workshop};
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
    /// The expression is a call of `flattened()`, and the twig is to be run on the document that this reads.
    pub(crate) is_flat: bool,
    pub(crate) kind: SubscriptionKind,
}

/// An `or` of more values than this is too long to try one by one.
pub(crate) const LONG_CHOICE: usize = 64;
/// The most steps that a twig in a lane may have.
const LANE_STEPS: usize = 32;

/// Plans the expressions of one index.
#[derive(Default)]
pub(crate) struct Planner {
    workshop: Workshop,
}

impl Planner {
    pub(crate) fn new(purpose: Purpose) -> Self {
        Self { workshop: Workshop::new(purpose) }
    }

    /// Those that the twigs so far name.
    pub(crate) fn symbols(&self) -> &Symbols {
        &self.workshop.symbols
    }

    pub(crate) fn into_symbols(self) -> Symbols {
        self.workshop.symbols
    }

    /// Appends the twig of `expression` to `code`, as one `All` op.
    pub(crate) fn plan(&mut self, expression: &Expression, code: &mut Vec<u64>) -> Fit {
        let start = code.len();
        self.workshop.history.expressions += 1;
        let alone = self.best_twig(expression, false, code);
        if alone.exact || self.workshop.purpose == Purpose::Summary || !Mechanism::SharedConditions.is_on() {
            return alone;
        }
        // The twig may now be helped by what earlier expressions had, which the host is not to be told of.
        code.truncate(start);
        Fit { kind: alone.kind, ..self.best_twig(expression, true, code) }
    }

    /// Writes the expression or its opposite, whichever some node can wake.
    #[inline]
    fn best_twig(&mut self, expression: &Expression, shares: bool, code: &mut Vec<u64>) -> Fit {
        let (start, mut root) = (code.len(), expression.root());
        while let Expr::Call(Function::Flattened, arguments) = *expression.expr(root) {
            root = expression.list(arguments)[0];
        }
        let is_flat = root != expression.root();
        let mut lower = |inverted: bool| {
            code.truncate(start);
            let Lowered { exact, negates, computes, has_declined } =
                Lowering::run(expression, root, inverted, shares, &mut self.workshop, code);
            let twig = Twig::at(code, start);
            let kind = match (exact, computes) {
                (true, false) => SubscriptionKind::Indexed,
                (true, true) => SubscriptionKind::Computed,
                _ if needs_a_value(twig, &self.workshop.symbols) => SubscriptionKind::Narrowed,
                _ => SubscriptionKind::Evaluated,
            };
            let exact = exact && !has_declined;
            let structural = exact
                && !inverted
                && !is_flat
                && twig.size() <= LANE_STEPS
                && is_structure(twig, &self.workshop.symbols);
            (Fit { inverted, exact, structural, negates, is_flat, kind }, can_be_found(twig, exact))
        };
        match lower(false) {
            (fit, is_found) if is_found || fit.structural => fit,
            _ => match lower(true) {
                (fit, true) => fit,
                _ => lower(false).0,
            },
        }
    }
}

/// Whether the twig is false unless the message has some text or number that it names.
fn needs_a_value(twig: Twig, symbols: &Symbols) -> bool {
    let is_needed = |part| needs_a_value(part, symbols);
    match twig.kind() {
        Kind::Any => twig.children().all(is_needed),
        Kind::Not => false,
        // Whether such a value is computed, and how, depends on earlier expressions.
        Kind::Computed if symbols.computed.get(twig.operand()).expression.has_constants() => false,
        kind if kind.has_children() => twig.children().any(is_needed),
        kind => kind.is_keyed(),
    }
}

/// Whether the index can find the messages for which the twig holds, and need not start from its opposite. It can if
/// the twig needs some node, which wakes it. It also can for an exact `not(a > 5)`, as it sorts those by their limits.
fn can_be_found(twig: Twig, is_exact: bool) -> bool {
    match twig.kind() {
        Kind::All => twig.children().any(|part| can_be_found(part, is_exact)),
        Kind::Any => twig.children().all(|part| can_be_found(part, is_exact)),
        Kind::Not => is_exact && view::is_negated_bound(twig),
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

/// Reports the names that the twig needs some node to have.
pub(crate) fn needed_names(twig: Twig, report: &mut impl FnMut(Symbol)) {
    match twig.kind() {
        Kind::Child | Kind::Descendant | Kind::Attribute if twig.symbol() != Symbol::ANY => report(twig.symbol()),
        Kind::Child | Kind::Descendant | Kind::Attribute | Kind::All | Kind::First => {}
        _ => return,
    }
    twig.children().for_each(|child| needed_names(child, report));
}

fn is_structure(twig: Twig, symbols: &Symbols) -> bool {
    // An op with a payload fails this test before its payload is read as an op.
    let is_name = |symbol| !symbols.is_written(symbol) && symbols.json_type(symbol).is_none();
    let is_step = |word: u64| matches!(Op(word).kind(), Kind::Child | Kind::Descendant) && is_name(Op(word).symbol());
    twig.body().iter().enumerate().all(|(at, &word)| {
        is_step(word)
            || Op(word).kind() == Kind::Not && Twig::at(twig.body(), at).sole_child().is_some_and(Twig::is_step)
    })
}
