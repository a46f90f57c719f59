//! Takes a subscriber's number out of the arithmetic around it, so that all subscribers test the same value.
//!
//! Arithmetic with constants alone is undone here: `price * 2 + 1 > 9` is `price > 4`. Other arithmetic is undone for
//! each message. `price > cost + 5` tests the computed value "the greatest `n` for which `price > cost + n`", which
//! must be 5 or more. Both give just the numbers for which the comparison holds as it was written, rounding included.

use smallvec::SmallVec;

use super::computed::Subject;
use super::values::Test;
use super::{Lowering, Place};
use crate::expression::{Arithmetic, Comparison, Expr, ExprId, Function, Interval, Open, Type};
use crate::plan::twig::Kind;
use crate::tuning::Mechanism;

/// No more numbers of one comparison are considered.
const MOST_NUMBERS: usize = 8;
/// A sum is solved for only one end of its interval. The other end would matter only if adding the subscriber's number
/// overflowed, which a number below this cannot do.
const LARGEST_NUMBER: f64 = 1e290;

/// A constant that a comparison can be solved for.
#[derive(Clone, Copy)]
struct Candidate {
    id: ExprId,
    number: f64,
    /// Whether the left side rises against the right as the number does, unless that depends on the message.
    raises_left: Option<bool>,
    /// Only operations with other constants stand between it and a side that is a constant.
    is_outer: bool,
}

impl Lowering<'_> {
    /// Undoes the operations with constants around a number that is to be in `interval`. Returns what they were done
    /// to, and the interval for that.
    pub(super) fn peeled(&self, mut id: ExprId, mut interval: Interval) -> (ExprId, Interval) {
        while let Some((operand, operation)) = self.constant_operation(id).filter(|_| Mechanism::Solving.is_used()) {
            self.spend(1);
            interval = match operation {
                Some((operator, other, is_left)) => {
                    interval.operands(operator, other, is_left).expect("it keeps order")
                }
                None => interval.negated(),
            };
            id = operand;
        }
        (id, interval)
    }

    /// If `id` does something with a constant that keeps or reverses order: its operand, and unless that is only
    /// negated, the operator, the constant and whether the operand is on the left.
    #[expect(clippy::type_complexity)]
    fn constant_operation(&self, id: ExprId) -> Option<(ExprId, Option<(Arithmetic, f64, bool)>)> {
        let (operator, left, right) = match *self.expression.expr(id) {
            Expr::Negate(operand) => return Some((operand, None)),
            Expr::Arithmetic(operator, left, right) => (operator, left, right),
            _ => return None,
        };
        let (operand, other, is_left) = match (self.expression.expr(left), self.expression.expr(right)) {
            (_, &Expr::Number(other)) => (left, other, true),
            (&Expr::Number(other), _) => (right, other, false),
            _ => return None,
        };
        let keeps_order = match operator {
            Arithmetic::Add | Arithmetic::Subtract => true,
            Arithmetic::Multiply => other != 0.0,
            Arithmetic::Divide => other != 0.0 && is_left,
            Arithmetic::Modulo => false,
        };
        (keeps_order && other.is_finite()).then_some((operand, Some((operator, other, is_left))))
    }

    /// Writes the comparison `id` as a test of the values that solve it, if the subscriber's number stands among values
    /// of the message.
    #[inline]
    pub(super) fn solved(
        &mut self,
        id: ExprId,
        comparison: Comparison,
        sides: [ExprId; 2],
        negated: bool,
        place: Place,
    ) -> Option<bool> {
        let has_arithmetic =
            |side: &ExprId| matches!(self.expression.expr(*side), Expr::Arithmetic(..) | Expr::Negate(_));
        if !sides.iter().any(has_arithmetic) || !self.can_compute(place) || !Mechanism::Solving.is_on() {
            return None;
        }
        let types = sides.map(|side| self.expression.type_of(side));
        // Several nodes may each equal it for another number, and the values give only the interval around them all.
        let is_exact = !comparison.is_equality() || !types.contains(&Type::Nodes);
        if types.contains(&Type::Boolean) || comparison == Comparison::NotEqual && !is_exact {
            return None;
        }
        let candidates = self.candidates(sides);
        let is_against_text = sides.iter().any(|&side| matches!(self.expression.expr(side), Expr::Literal(_)));
        if is_against_text || candidates.iter().all(|candidate| candidate.is_outer) {
            return None;
        }
        let Candidate { id: unknown, number, raises_left, .. } =
            self.own_number(id, &candidates).filter(|own| !own.is_outer)?;
        Mechanism::Solving.count();
        let rises = raises_left.filter(|_| !comparison.is_equality());
        let holds_above =
            rises.map(|rises| rises == matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual));
        let ends = [(Function::Least, Kind::AtMost, Some(false)), (Function::Greatest, Kind::AtLeast, Some(true))];
        Some(self.not_if(negated != (comparison == Comparison::NotEqual), place, |this, place| {
            (is_exact || this.unknown(place))
                && ends.into_iter().filter(|end| end.2 != holds_above).all(|(function, kind, _)| {
                    let subject = Subject { id, function: Some(function), unknown: Some(unknown) };
                    this.computed(subject, Test::number(kind, number, false), place)
                })
        }))
    }

    fn candidates(&self, sides: [ExprId; 2]) -> SmallVec<[Candidate; MOST_NUMBERS]> {
        let mut candidates = SmallVec::new();
        let is_outer = sides.iter().any(|&side| self.constant(side).is_some());
        // Going level by level puts those first that stand nearest to the comparison.
        let mut queue =
            SmallVec::<[_; 8]>::from_iter([(sides[0], Some(true), is_outer), (sides[1], Some(false), is_outer)]);
        let mut next = 0;
        while let Some(&(id, raises_left, is_outer)) = queue.get(next).filter(|_| candidates.len() < MOST_NUMBERS) {
            next += 1;
            let is_outer_below = is_outer && self.constant_operation(id).is_some();
            let reversed = raises_left.map(|raises| !raises);
            let operands = match *self.expression.expr(id) {
                Expr::Number(number) if number.abs() < LARGEST_NUMBER => {
                    candidates.push(Candidate { id, number, raises_left, is_outer });
                    continue;
                }
                Expr::Negate(operand) => [Some((operand, reversed)), None],
                Expr::Arithmetic(Arithmetic::Add, left, right) => {
                    [Some((right, raises_left)), Some((left, raises_left))]
                }
                Expr::Arithmetic(Arithmetic::Subtract, left, right) => {
                    [Some((right, reversed)), Some((left, raises_left))]
                }
                Expr::Arithmetic(Arithmetic::Multiply, left, right) => [Some((right, None)), Some((left, None))],
                Expr::Arithmetic(Arithmetic::Divide, left, right) => {
                    let is_positive = matches!(*self.expression.expr(right), Expr::Number(divisor) if divisor > 0.0);
                    [is_positive.then_some((right, None)), Some((left, None))]
                }
                _ => continue,
            };
            queue.extend(operands.into_iter().flatten().map(|(operand, raises)| (operand, raises, is_outer_below)));
        }
        self.spend(next);
        candidates
    }

    /// The number of a comparison that is most likely the subscriber's own.
    fn own_number(&mut self, id: ExprId, candidates: &[Candidate]) -> Option<Candidate> {
        if let &[only] = candidates {
            return Some(only);
        }
        let (ids, mut numbers): (SmallVec<[_; MOST_NUMBERS]>, SmallVec<[_; MOST_NUMBERS]>) =
            candidates.iter().map(|candidate| (candidate.id, candidate.number)).unzip();
        // In `(a - 1) * b + 2 > 3`, the 2 and the 3 end up as one limit. So if either varies, the 3 counts as varying.
        for place in (1..numbers.len()).filter(|&place| candidates[place].is_outer) {
            numbers[0] += std::mem::take(&mut numbers[place]);
        }
        self.copy(id, Open::Constants(&ids), [])?;
        Some(candidates[self.workshop.history.most_varied(self.workshop.copier.last(), &numbers)])
    }
}
