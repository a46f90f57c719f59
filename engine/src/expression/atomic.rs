//! The atomic values of XPath 2.0: how they are cast, compared and calculated with. `None` stands for XPath's errors.

use std::cmp::Ordering;
use std::fmt::Write;

use ethnum::I256;
use rust_decimal::Decimal;

use super::text::{Moment, duration};
use super::{Arithmetic, Comparison, Function, decimal, is_space, number};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Atomic<'t> {
    /// The text of a node, which is read as the type of whatever it meets.
    Untyped(&'t str),
    Text(&'t str),
    Boolean(bool),
    Double(f64),
    /// Integers too, as nothing that can be written tells them apart.
    Decimal(Decimal),
    /// An integer that is too long for a decimal, as the bytes of an `I256`. Check digits are worked out from these, so
    /// they can be compared and be taken modulo another integer, and no more.
    Long([u8; 32]),
    Moment(Moment),
    /// In seconds.
    Duration(Decimal),
}

/// A value that holds no text.
pub(crate) type Typed = Atomic<'static>;

/// How `<` and `>` order two texts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TextOrder {
    AsNumbers,
    ByCodePoints,
}

/// The most bytes that [`Atomic::write`] writes for a value that is no text.
pub(crate) const LONGEST_WRITTEN: usize = number::LONGEST_WRITTEN;

impl<'t> Atomic<'t> {
    pub(crate) fn integer(value: impl Into<Decimal>) -> Self {
        Self::Decimal(value.into())
    }

    pub(crate) fn text(self) -> Option<&'t str> {
        match self {
            Self::Untyped(text) | Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn typed(self) -> Option<Typed> {
        Some(match self {
            Self::Untyped(_) | Self::Text(_) => return None,
            Self::Boolean(value) => Atomic::Boolean(value),
            Self::Double(value) => Atomic::Double(value),
            Self::Decimal(value) => Atomic::Decimal(value),
            Self::Long(value) => Atomic::Long(value),
            Self::Moment(value) => Atomic::Moment(value),
            Self::Duration(value) => Atomic::Duration(value),
        })
    }

    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Double(_) | Self::Decimal(_) | Self::Long(_))
    }

    pub(crate) fn is_nan(self) -> bool {
        matches!(self, Self::Double(value) if value.is_nan())
    }

    /// The function `number()`.
    pub(crate) fn number(self) -> f64 {
        match self {
            Self::Untyped(text) | Self::Text(text) => number::parse(text),
            Self::Boolean(value) => value.into(),
            Self::Double(value) => value,
            Self::Decimal(value) => decimal::to_double(value),
            Self::Long(value) => number::parse(&I256::from_ne_bytes(value).to_string()),
            Self::Moment(_) | Self::Duration(_) => f64::NAN,
        }
    }

    /// The function `boolean()`.
    pub(crate) fn truth(self) -> bool {
        match self {
            Self::Untyped(text) | Self::Text(text) => !text.is_empty(),
            Self::Boolean(value) => value,
            Self::Double(value) => value != 0.0 && !value.is_nan(),
            Self::Decimal(value) => !value.is_zero(),
            Self::Long(_) | Self::Moment(_) | Self::Duration(_) => true,
        }
    }

    /// Appends its string.
    pub(crate) fn write(self, out: &mut String) {
        let written = match self {
            Self::Untyped(text) | Self::Text(text) => return out.push_str(text),
            Self::Boolean(value) => return out.push_str(if value { "true" } else { "false" }),
            Self::Double(value) => number::write(value, out),
            Self::Decimal(value) => decimal::write(value, out),
            Self::Long(value) => write!(out, "{}", I256::from_ne_bytes(value)),
            Self::Moment(value) => value.write(out),
            Self::Duration(value) => duration::write(value, out),
        };
        written.expect("a string takes any text");
    }

    /// A number that is in the same order with every short literal as the value itself, so that an index can sort by
    /// it.
    pub(crate) fn sort_key(self) -> f64 {
        match self {
            Self::Decimal(value) | Self::Duration(value) => decimal::sort_key(value),
            Self::Moment(value) => value.sort_key(),
            _ => self.number(),
        }
    }

    /// As an operand, text is a double.
    pub(crate) fn as_operand(self) -> Option<Typed> {
        self.typed().or_else(|| self.cast(Function::ToDouble))
    }

    /// `to` is one of the functions that [cast](Function::casts), but not the one to a string.
    pub(crate) fn cast(self, to: Function) -> Option<Typed> {
        use Function::*;
        if let Some(text) = self.text() {
            return Self::read(text.trim_matches(is_space), to);
        }
        Some(match (to, self) {
            (ToDate | ReadDate, Self::Moment(moment)) => Atomic::Moment(moment.to_date()),
            (ToDateTime | ReadDateTime, Self::Moment(moment)) => Atomic::Moment(moment.to_date_time()),
            (ToDuration, Self::Duration(seconds)) => Atomic::Duration(seconds),
            (_, Self::Moment(_) | Self::Duration(_)) => return None,
            (ToBoolean, _) => Atomic::Boolean(self.truth()),
            (ToDouble, _) => Atomic::Double(self.number()),
            (ToDecimal | ToInteger, Self::Long(value)) => Atomic::Long(value),
            (ToDecimal, Self::Decimal(value)) => Atomic::Decimal(value),
            (ToDecimal, _) => Atomic::Decimal(Decimal::from_f64_retain(self.number())?),
            (ToInteger, Self::Decimal(value)) => Atomic::Decimal(value.trunc()),
            (ToInteger, _) => Atomic::Decimal(Decimal::from_f64_retain(self.number().trunc())?),
            _ => return None,
        })
    }

    fn read(text: &str, to: Function) -> Option<Typed> {
        use Function::*;
        Some(match (to, text) {
            (ToBoolean, "true" | "1") => Atomic::Boolean(true),
            (ToBoolean, "false" | "0") => Atomic::Boolean(false),
            (ToDouble, "INF" | "+INF") => Atomic::Double(f64::INFINITY),
            (ToDouble, "-INF") => Atomic::Double(f64::NEG_INFINITY),
            (ToDouble, _) => {
                Atomic::Double(Some(number::parse(text)).filter(|value| !value.is_nan() || text == "NaN")?)
            }
            (ToInteger, _) if text.contains('.') => return None,
            (ToDecimal | ToInteger, _) => match decimal::parse(text) {
                Some(value) => Atomic::Decimal(value),
                None => Atomic::Long(text.parse::<I256>().ok()?.to_ne_bytes()),
            },
            (ToDuration, _) => Atomic::Duration(duration::parse(text)?),
            (ToDate, _) => Atomic::Moment(Moment::parse_strictly(text, false)?.to_date()),
            (ToDateTime, _) => Atomic::Moment(Moment::parse_strictly(text, true)?),
            (ReadDate, _) => Atomic::Moment(Moment::parse(text)?.to_date()),
            (ReadDateTime, _) => Atomic::Moment(Moment::parse(text)?),
            _ => return None,
        })
    }

    /// Without its fraction.
    fn long(self) -> Option<I256> {
        match self {
            Self::Decimal(value) => Some(value.as_i128().into()),
            Self::Long(value) => Some(I256::from_ne_bytes(value)),
            _ => None,
        }
    }

    /// Untyped text as the type of `other`. Texts and numbers need no help to be compared.
    fn beside(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Untyped(_), Self::Boolean(_)) => self.cast(Function::ToBoolean),
            (Self::Untyped(_), Self::Duration(_)) => self.cast(Function::ToDuration),
            (Self::Untyped(_), Self::Moment(moment)) => {
                self.cast(if moment.is_date() { Function::ReadDate } else { Function::ReadDateTime })
            }
            _ => Some(self),
        }
    }

    /// The order of two values that can be compared, which is itself `None` beside NaN.
    pub(crate) fn order(self, other: Self, text_order: TextOrder) -> Option<Option<Ordering>> {
        let (left, right) = (self.beside(other)?, other.beside(self)?);
        let can_be_number = |value: Self| value.is_numeric() || value.text().is_some();
        Some(match (left, right, left.text().zip(right.text())) {
            (.., Some((left, right))) if text_order == TextOrder::ByCodePoints => Some(left.cmp(right)),
            (Self::Decimal(left), Self::Decimal(right), _) | (Self::Duration(left), Self::Duration(right), _) => {
                Some(left.cmp(&right))
            }
            (Self::Long(_) | Self::Decimal(_), Self::Long(_) | Self::Decimal(_), _) => {
                Some(left.long()?.cmp(&right.long()?))
            }
            (Self::Boolean(left), Self::Boolean(right), _) => Some(left.cmp(&right)),
            (Self::Moment(left), Self::Moment(right), _) => left.sort_key().partial_cmp(&right.sort_key()),
            _ if can_be_number(left) && can_be_number(right) => left.number().partial_cmp(&right.number()),
            _ => return None,
        })
    }

    pub(crate) fn compare(self, comparison: Comparison, other: Self, text_order: TextOrder) -> Option<bool> {
        let order = self.order(other, if comparison.is_equality() { TextOrder::ByCodePoints } else { text_order })?;
        Some(comparison.holds(order.map_or(f64::NAN, |order| f64::from(order as i8)), 0.0))
    }

    /// Equality as `index-of()` and `distinct-values()` have it, where text equals only text.
    pub(crate) fn is_same(self, other: Self) -> bool {
        self.text().is_some() == other.text().is_some()
            && self.order(other, TextOrder::ByCodePoints) == Some(Some(Ordering::Equal))
    }
}

impl Typed {
    pub(crate) fn calculate(self, operator: Arithmetic, other: Self) -> Option<Self> {
        use Arithmetic::*;
        let factor = |number: Self| match number {
            Self::Decimal(value) => Some(value),
            // One that is too large for a decimal gives no duration or too long a one, just as the largest does.
            Self::Double(value) if value.abs() > decimal::LARGEST => {
                (value.is_finite() || operator == Divide).then_some(Decimal::MAX)
            }
            Self::Double(value) => decimal::of_literal(value),
            _ => None,
        };
        Some(match (self, operator, other) {
            (Self::Decimal(left), _, Self::Decimal(right)) | (Self::Duration(left), Divide, Self::Duration(right)) => {
                Self::Decimal(decimal::calculate(left, operator, right)?)
            }
            (Self::Long(_), Modulo, Self::Decimal(right)) if right.is_integer() => {
                Self::integer(self.long()?.checked_rem(other.long()?)?.as_i128())
            }
            (Self::Long(_) | Self::Decimal(_), _, Self::Long(_) | Self::Decimal(_)) => return None,
            _ if self.is_numeric() && other.is_numeric() => Self::Double(operator.apply(self.number(), other.number())),
            (Self::Moment(left), Subtract, Self::Moment(right)) => Self::Duration(left.since(right)),
            (Self::Moment(moment), Subtract, Self::Duration(seconds)) => Self::Moment(moment.plus(-seconds)?),
            (Self::Moment(moment), Add, Self::Duration(seconds))
            | (Self::Duration(seconds), Add, Self::Moment(moment)) => Self::Moment(moment.plus(seconds)?),
            (Self::Duration(left), Add | Subtract, Self::Duration(right)) => {
                Self::Duration(decimal::calculate(left, operator, right)?)
            }
            (Self::Duration(seconds), Multiply | Divide, number) | (number, Multiply, Self::Duration(seconds)) => {
                Self::Duration(decimal::calculate(seconds, operator, factor(number)?)?.round_dp(duration::DECIMALS))
            }
            _ => return None,
        })
    }

    /// The operator `idiv`.
    pub(crate) fn divide_to_integer(self, divisor: Self) -> Option<Self> {
        match (self, divisor) {
            // The quotient itself might be rounded up to an integer.
            (Self::Decimal(left), Self::Decimal(right)) => {
                Some(Self::Decimal(left.checked_sub(left.checked_rem(right)?)?.checked_div(right)?.round()))
            }
            _ if self.is_numeric() => self.calculate(Arithmetic::Divide, divisor)?.cast(Function::ToInteger),
            _ => None,
        }
    }

    /// Applies whichever of two functions fits its type of number.
    pub(crate) fn map_number(
        self,
        of_double: impl FnOnce(f64) -> f64,
        of_decimal: impl FnOnce(Decimal) -> Option<Decimal>,
    ) -> Option<Self> {
        match self {
            Self::Double(value) => Some(Self::Double(of_double(value))),
            Self::Decimal(value) => of_decimal(value).map(Self::Decimal),
            _ => None,
        }
    }

    /// If it is a whole number. One beyond the range of the result is cut down to it.
    pub(crate) fn whole(self) -> Option<i64> {
        match self {
            Self::Double(value) if value.fract() == 0.0 => Some(value as i64),
            Self::Decimal(value) if value.is_integer() => {
                Some(value.as_i128().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
            }
            _ => None,
        }
    }
}
