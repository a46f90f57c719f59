//! The forms of XPath 2.0, as far as a twig can say them.
//!
//! | Written | The twig tests |
//! |---|---|
//! | `if (a) then b else c` | `a and b or not(a) and c` |
//! | `a eq 'x'` | `a = 'x'`, and that there is no second `a` |
//! | `line/upper-case(sku) = 'TEA'` | `line[upper-case(sku) = 'TEA']` |
//! | `xs:decimal(a) > 0.1` | a computed double that is above 0.1 just when the decimal is |
//! | `tokenize(tags) = 'x'` | that the tokens, written one after another, have `x` between two separators |

use super::computed::Subject;
use super::functions::write_all;
use super::values::{Constant, Test};
use super::{Lowering, Place, Then};
use crate::expression::{
    Atomic, Axis, Binder, Comparison, Expr, ExprId, Function, Interval, Kinds, NodeTest, Step, TextOrder, Type,
    decimal, is_space,
};
use crate::plan::twig::Kind;

impl<'a> Lowering<'a> {
    /// A condition whose outermost part is beyond XPath 1.0.
    pub(super) fn later_test(&mut self, id: ExprId, negated: bool, place: Place) -> bool {
        let (expression, inner) = (self.expression, place.inside(place.node));
        match *expression.expr(id) {
            Expr::If(condition, then, otherwise) => {
                self.branches(condition, [then, otherwise], inner, |this, branch, place| {
                    this.condition(branch, negated, place)
                })
            }
            Expr::Call(Function::ToBoolean, list) if expression.type_of(expression.list(list)[0]) == Type::Boolean => {
                self.condition(expression.list(list)[0], negated, inner)
            }
            Expr::CompareValues(comparison, left, right) => self.not_if(negated, place, |this, place| {
                let is_text = |id| expression.kinds_of(id).has(Kinds::TEXTUAL);
                // Unlike `<`, `lt` orders texts by their characters.
                let orders_texts = !comparison.is_equality() && is_text(left) && is_text(right);
                (if orders_texts {
                    this.each_exists(&[left, right], place)
                } else {
                    this.compare_items(comparison, [left, right], place)
                }) && [left, right].into_iter().all(|side| this.at_most_one(side, place))
            }),
            // Several values are neither true nor false.
            Expr::Bind(Binder::Step | Binder::Map, domain, body)
                if self.is_for_each_node(domain, body)
                    && matches!(expression.type_of(body), Type::Boolean | Type::String) =>
            {
                self.not_if(negated, place, |this, place| {
                    this.nodes(domain, &Then::Predicates(&[body], &Then::Exists), place)
                        && this.at_most_one(domain, place)
                })
            }
            Expr::Bind(binder @ (Binder::Some | Binder::Every), domain, _)
                if expression.type_of(domain) == Type::Nodes =>
            {
                self.not_if(negated != (binder == Binder::Every), place, |this, place| {
                    this.unknown(place) && this.nodes(domain, &Then::Exists, place)
                })
            }
            _ => self.unknown(place),
        }
    }

    /// Whichever of two branches a condition picks passes `body`.
    pub(super) fn branches(
        &mut self,
        condition: ExprId,
        [then, otherwise]: [ExprId; 2],
        place: Place,
        mut body: impl FnMut(&mut Self, ExprId, Place) -> bool,
    ) -> bool {
        self.any([(then, false), (otherwise, true)], place, |this, (branch, is_denied), place| {
            body(this, branch, place) && this.condition(condition, is_denied, place)
        })
    }

    /// Whether a twig can go to each node of the domain, and take up the body there.
    pub(super) fn is_for_each_node(&self, domain: ExprId, body: ExprId) -> bool {
        self.expression.type_of(domain) == Type::Nodes && !self.expression.reads_position(body)
    }

    /// A general comparison.
    pub(super) fn compare_items(&mut self, comparison: Comparison, [left, right]: [ExprId; 2], place: Place) -> bool {
        for (subject, comparison, other) in [(left, comparison, right), (right, comparison.mirrored(), left)] {
            if let (&Expr::Call(Function::Range, ends), Comparison::Equal) = (self.expression.expr(other), comparison)
                && let [Some(first), Some(last)] = [0, 1].map(|end| self.atomic(self.expression.list(ends)[end]))
                && first.is_numeric()
                && last.is_numeric()
            {
                // That the value is whole is left to the evaluator.
                return self.unknown(place)
                    && self.compare_with(subject, Comparison::GreaterOrEqual, first, place)
                    && self.compare_with(subject, Comparison::LessOrEqual, last, place);
            }
            let members = match self.expression.expr(other) {
                &Expr::Sequence(members) => self.expression.list(members),
                _ => std::slice::from_ref(&other),
            };
            self.spend(members.len());
            if let Some(values) = members.iter().map(|&member| self.atomic(member)).collect::<Option<Vec<_>>>() {
                return match values[..] {
                    [value] => self.compare_with(subject, comparison, value, place),
                    _ => self.any(values, place.inside(place.node), |this, value, place| {
                        this.compare_with(subject, comparison, value, place)
                    }),
                };
            }
        }
        self.each_exists(&[left, right], place)
    }

    /// All that a twig can say of some comparisons is that their node-sets have nodes.
    pub(super) fn each_exists(&mut self, sides: &[ExprId], place: Place) -> bool {
        let expression = self.expression;
        let mut sets = sides.iter().copied().filter(|&side| expression.type_of(side) == Type::Nodes);
        self.unknown(place) && sets.all(|set| self.nodes(set, &Then::Exists, place))
    }

    /// The value of a constant, if a double can stand for it in any comparison.
    fn atomic(&self, id: ExprId) -> Option<Atomic<'a>> {
        let expression = self.expression;
        let is_short = |value: &Atomic| match *value {
            Atomic::Decimal(own) | Atomic::Duration(own) => decimal::is_short(own),
            Atomic::Long(_) => false,
            _ => true,
        };
        self.spend(1);
        let (function, argument) = match *expression.expr(id) {
            Expr::Literal(text) => return Some(Atomic::Text(expression.str(text))),
            Expr::Number(number) => return Some(Atomic::Double(number)),
            Expr::Call(truth @ (Function::True | Function::False), _) => {
                return Some(Atomic::Boolean(truth == Function::True));
            }
            Expr::Arithmetic(operator, left, right) if expression.type_of(id).is_items() => {
                let value = self.atomic(left)?.as_operand()?.calculate(operator, self.atomic(right)?.as_operand()?)?;
                return Some(value).filter(is_short);
            }
            Expr::Call(function, arguments) => (function, *expression.list(arguments).first()?),
            _ => return None,
        };
        let value = match function {
            Function::Exact => Atomic::Decimal(decimal::of_literal(self.atomic(argument)?.number())?),
            Function::ReadDate | Function::ReadDateTime => {
                self.atomic(argument).filter(|own| own.text().is_some())?.cast(function)?
            }
            _ if function.casts() => self.atomic(argument)?.cast(function)?,
            _ => return None,
        };
        Some(value).filter(is_short)
    }

    /// Some item of `id` compares so with a constant.
    pub(super) fn compare_with(&mut self, id: ExprId, comparison: Comparison, value: Atomic, place: Place) -> bool {
        if self.is_too_big(place) {
            return self.unknown(place);
        }
        let (expression, inner) = (self.expression, place.inside(place.node));
        if let Some(own) = self.atomic(id) {
            return own.compare(comparison, value, TextOrder::AsNumbers) == Some(true);
        }
        let constant = match value {
            Atomic::Text(text) => Some(Constant::Text(text)),
            _ => value.is_numeric().then(|| Constant::Number(value.number())),
        };
        match (*expression.expr(id), expression.type_of(id), constant, value) {
            (Expr::Bind(Binder::Step | Binder::Map, domain, body), Type::Items(_), ..)
                if self.is_for_each_node(domain, body)
                    && (matches!(expression.type_of(body), Type::Nodes)
                        || !expression.kinds_of(body).has(Kinds::NODE)) =>
            {
                self.nodes(domain, &Then::Compares(body, comparison, value), inner)
            }
            (Expr::Sequence(members), ..) => self.any(expression.list(members), inner, |this, &member, place| {
                this.compare_with(member, comparison, value, place)
            }),
            (Expr::If(condition, then, otherwise), ..) => {
                self.branches(condition, [then, otherwise], inner, |this, branch, place| {
                    this.compare_with(branch, comparison, value, place)
                })
            }
            (Expr::Call(Function::Exact | Function::Data, list), ..) => {
                self.compare_with(expression.list(list)[0], comparison, value, inner)
            }
            (_, Type::Nodes | Type::String | Type::Number, Some(constant), _) => {
                self.comparison(id, comparison, constant, false, place)
            }
            (_, Type::Boolean, _, Atomic::Boolean(truth)) if comparison.is_equality() => {
                self.condition(id, truth != (comparison == Comparison::Equal), inner)
            }
            (_, Type::Nodes, _, Atomic::Boolean(truth)) if comparison.is_equality() => {
                let (mut code, is_true) = (Vec::new(), truth == (comparison == Comparison::Equal));
                let spellings = if is_true { ["true", "1"] } else { ["false", "0"] };
                write_all(Kind::Any, spellings.map(|spelling| (Kind::Normalized, spelling)), &mut code);
                self.nodes(id, &Then::Test(Test::written(Kind::Normalized, &code, false)), place)
            }
            (_, Type::Items(kinds), ..) => self.compare_computed(id, kinds, comparison, value, place),
            _ => self.each_exists(&[id], place),
        }
    }

    fn compare_computed(
        &mut self,
        id: ExprId,
        kinds: Kinds,
        comparison: Comparison,
        value: Atomic,
        place: Place,
    ) -> bool {
        let through = |function| Subject { id, function: Some(function), unknown: None };
        let (function, can_be_nan) = match value {
            Atomic::Text(text) if comparison == Comparison::Equal && kinds.is_within(Kinds::TEXTUAL) => {
                return self.is_listed(id, text, place);
            }
            _ if kinds.has(Kinds::MANY) => return self.unknown(place),
            Atomic::Double(_) if kinds.is_within(Kinds::NUMERIC) => (Function::Number, kinds.has(Kinds::DOUBLE)),
            Atomic::Decimal(_) if kinds.is_within(Kinds::NUMERIC) => (Function::SortKey, kinds.has(Kinds::DOUBLE)),
            Atomic::Boolean(_) if kinds.is_within(Kinds::BOOLEAN) => (Function::SortKey, false),
            Atomic::Duration(_) if kinds.is_within(Kinds::DURATION) => (Function::SortKey, false),
            Atomic::Moment(_) if kinds.is_within(Kinds::MOMENT) => (Function::SortKey, false),
            _ => return self.unknown(place),
        };
        let number = value.sort_key();
        match comparison {
            // NaN differs from every number, and the empty sequence from none, but the computed value is NaN for both.
            _ if !number.is_finite() || comparison == Comparison::NotEqual && can_be_nan => self.unknown(place),
            Comparison::NotEqual => self.differs(through(function), number, false, place),
            _ => self.is_in(through(function), Interval::of(comparison, number), false, place),
        }
    }

    fn is_listed(&mut self, id: ExprId, text: &str, place: Place) -> bool {
        if text.contains('\0') {
            return self.unknown(place);
        }
        let subject = Subject { id, function: Some(Function::Listed), unknown: None };
        self.computed(subject, Test::text(Kind::Contains, &format!("\0{text}\0"), false), place)
    }

    /// `contains-token(texts, token)`
    pub(super) fn has_token(&mut self, texts: ExprId, token: &str, negated: bool, place: Place) -> bool {
        let token = token.trim_matches(is_space);
        if token.is_empty() || token.contains(is_space) {
            return negated;
        }
        if !self.expression.kinds_of(texts).is_within(Kinds::TEXTUAL) || !self.is_for_index() {
            return self.unknown(place);
        }
        let subject = Subject { id: texts, function: Some(Function::Tokens), unknown: None };
        self.computed(subject, Test::text(Kind::Contains, &format!(" {token} "), negated), place)
    }

    fn at_most_one(&mut self, id: ExprId, place: Place) -> bool {
        if !self.expression.kinds_of(id).has(Kinds::MANY) {
            return true;
        }
        match self.bare_steps(id, place) {
            Some([] | [Step { axis: Axis::Attribute, test: NodeTest::Name { uri: Some(_), local: Some(_) }, .. }]) => {
                true
            }
            Some([Step { axis: Axis::Child, test: NodeTest::Name { local: Some(_), .. }, .. }]) => {
                self.not_if(true, place, |this, place| this.count(id, 2.0, place))
            }
            _ => {
                let subject = Subject { id, function: Some(Function::Count), unknown: None };
                self.computed(subject, Test::number(Kind::AtLeast, 2.0, true), place)
            }
        }
    }
}
