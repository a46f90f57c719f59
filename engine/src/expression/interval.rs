//! Solves a comparison for one operand of its arithmetic, with no error of rounding.
//!
//! `x + 0.1 > 0.3` is not `x > 0.3 - 0.1`, as floats round. But rounding keeps order, so the floats `x` for which it
//! holds still form an interval. Algebra gives a guess at its end, and the neighbours of that guess are then tried with
//! the very operation that the evaluator uses.

use super::number::Rank;
use super::{Arithmetic, Comparison};

/// The least positive number.
const TINY: f64 = f64::from_bits(1);

/// The numbers from one end to the other, both included. If there are none, the ends are NaN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub(crate) least: f64,
    pub(crate) greatest: f64,
}

impl Interval {
    pub(crate) const EMPTY: Self = Self { least: f64::NAN, greatest: f64::NAN };

    fn new(least: f64, greatest: f64) -> Self {
        if least <= greatest { Self { least, greatest } } else { Self::EMPTY }
    }

    /// The numbers `x` for which `x <comparison> number` holds. For `!=`, those for which it fails.
    pub(crate) fn of(comparison: Comparison, number: f64) -> Self {
        match comparison {
            Comparison::Equal | Comparison::NotEqual => Self::new(number, number),
            Comparison::Less if number > f64::NEG_INFINITY => Self::new(f64::NEG_INFINITY, number.next_down()),
            Comparison::Greater if number < f64::INFINITY => Self::new(number.next_up(), f64::INFINITY),
            Comparison::Less | Comparison::Greater => Self::EMPTY,
            Comparison::LessOrEqual => Self::new(f64::NEG_INFINITY, number),
            Comparison::GreaterOrEqual => Self::new(number, f64::INFINITY),
        }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.least.is_nan()
    }

    fn contains(self, number: f64) -> bool {
        self.least <= number && number <= self.greatest
    }

    /// The least interval around both.
    pub(crate) fn hull(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    pub(crate) fn negated(self) -> Self {
        Self { least: -self.greatest, greatest: -self.least }
    }

    /// The numbers `x` for which `x <operator> other` is within this interval, or `other <operator> x` if `x` is not on
    /// the left. A divisor is sought only among the positive, finite numbers. Gives nothing if they form no interval.
    pub(crate) fn operands(self, operator: Arithmetic, other: f64, is_left: bool) -> Option<Self> {
        use Arithmetic::*;
        if self.is_empty() || other.is_nan() {
            return Some(Self::EMPTY);
        }
        let apply = |x: f64| if is_left { operator.apply(x, other) } else { operator.apply(other, x) };
        let is_divisor = operator == Divide && !is_left;
        let domain = if is_divisor { Self::new(TINY, f64::MAX) } else { Self::new(f64::NEG_INFINITY, f64::INFINITY) };
        match operator {
            Modulo => return None,
            Multiply | Divide if other == 0.0 => return self.by_sign(domain, apply),
            _ if other.is_infinite() => return self.by_sign(domain, apply),
            _ => {}
        }
        let guess = |result: f64| match (operator, is_left) {
            (Add, _) => result - other,
            (Multiply, _) => result / other,
            (Subtract, true) => result + other,
            (Subtract, false) => other - result,
            (_, true) => result * other,
            (_, false) => other / result,
        };
        // Turning a falling function over lets one search serve for both kinds.
        let sign = if apply(domain.least) < apply(domain.greatest) { 1.0 } else { -1.0 };
        let wanted = if sign > 0.0 { self } else { self.negated() };
        let first = domain.first_where(guess(sign * wanted.least), |x| sign * apply(x) >= wanted.least);
        let after = domain.first_where(guess(sign * wanted.greatest), |x| sign * apply(x) > wanted.greatest);
        Some(if first < after { Self::new(Rank(first).number(), Rank(after - 1).number()) } else { Self::EMPTY })
    }

    /// For an operation whose result depends only on the sign of `x`, and on whether it is finite.
    #[cold]
    fn by_sign(self, domain: Self, apply: impl Fn(f64) -> f64) -> Option<Self> {
        let (infinity, positive) = (Self::new(f64::INFINITY, f64::INFINITY), Self::new(TINY, f64::MAX));
        let classes = [infinity.negated(), positive.negated(), Self::new(0.0, 0.0), positive, infinity];
        let passes = |class: &&Self| domain.contains(class.least) && self.contains(apply(class.least));
        let hull = classes.iter().filter(passes).fold(Self::EMPTY, |hull, &class| hull.hull(class));
        classes.iter().filter(|class| hull.contains(class.least)).all(|class| passes(&class)).then_some(hull)
    }

    /// The rank of the least number here for which `holds` does, or one past the last. Above it, `holds` must do so
    /// too.
    #[inline]
    fn first_where(self, guess: f64, holds: impl Fn(f64) -> bool) -> i64 {
        let (mut fails_at, mut holds_at) = (Rank::of(self.least).0 - 1, Rank::of(self.greatest).0 + 1);
        let (mut next, mut stride) = (Rank::of(guess).0.clamp(fails_at + 1, holds_at - 1), 1_i64);
        // The strides grow until they have passed the end, and from then on the gap is halved.
        while fails_at + 1 < holds_at {
            if next <= fails_at || next >= holds_at {
                next = fails_at.midpoint(holds_at);
            }
            if holds(Rank(next).number()) {
                (holds_at, next) = (next, next.saturating_sub(stride));
            } else {
                (fails_at, next) = (next, next.saturating_add(stride));
            }
            stride = stride.saturating_mul(4);
        }
        holds_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solutions_are_just_the_numbers_that_pass() {
        use {Arithmetic::*, Comparison::*};
        let special = [0.0, TINY, 1e-300, 0.1, 0.3, 1.0, 3.0, 1e16, 1e300, f64::MAX, f64::INFINITY, f64::NAN];
        let numbers: Vec<f64> = special.iter().flat_map(|&number| [number, -number]).collect();
        let mut unsolved = 0;
        for (operator, is_left) in
            [Add, Subtract, Multiply, Divide].into_iter().flat_map(|op| [(op, true), (op, false)])
        {
            for comparison in [Equal, Less, LessOrEqual, Greater, GreaterOrEqual] {
                for (&other, &limit) in numbers.iter().flat_map(|other| numbers.iter().map(move |limit| (other, limit)))
                {
                    let Some(solved) = Interval::of(comparison, limit).operands(operator, other, is_left) else {
                        assert!(limit.is_infinite(), "only a test that every number passes leaves a gap");
                        unsolved += 1;
                        continue;
                    };
                    let ends = [solved.least, solved.greatest].map(|end| [end.next_down(), end, end.next_up()]);
                    for &x in numbers.iter().chain(ends.as_flattened()) {
                        let result = if is_left { operator.apply(x, other) } else { operator.apply(other, x) };
                        let is_sought = operator != Divide || is_left || x > 0.0 && x.is_finite();
                        let expected = is_sought && comparison.holds(result, limit);
                        assert_eq!(solved.contains(x), expected, "{x} {operator:?} {other} {comparison:?} {limit}");
                    }
                }
            }
        }
        assert!(unsolved > 0);
    }
}
