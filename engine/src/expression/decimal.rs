//! Exact decimals of 28 digits, which `rust_decimal` calculates with, and their conversions as XPath has them.

use std::fmt::{self, Write};

use arrayvec::ArrayString;
use rust_decimal::{Decimal, RoundingStrategy};

use super::{Arithmetic, number};

/// A little less than the largest decimal.
pub(super) const LARGEST: f64 = 7.9e28;
/// A *short* number has so many digits at most. No two of those are the same double, or neighbouring ones.
const SHORT_DIGITS: u32 = 15;

/// Reads an optional sign, digits and a point. Digits past the 28th after the point are rounded off.
pub(crate) fn parse(text: &str) -> Option<Decimal> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    // The library would also take `1_000` and `1e3`, and recurses on each digit.
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let zeros = whole.bytes().take_while(|&byte| byte == b'0').count().saturating_sub(1);
    let digits = &unsigned[zeros..unsigned.len().min(zeros + 64)];
    let value: Decimal = digits.parse().ok()?;
    Some(if text.starts_with('-') { -value } else { value })
}

/// With no zeros at the end.
pub(crate) fn write(value: Decimal, out: &mut impl Write) -> fmt::Result {
    write!(out, "{}", value.normalize())
}

/// The nearest double, which the library's own conversion may miss.
pub(crate) fn to_double(value: Decimal) -> f64 {
    if is_short(value) && value.scale() < SHORT_DIGITS {
        return value.mantissa() as i64 as f64 / number::POWERS_OF_TEN[value.scale() as usize];
    }
    let mut text = ArrayString::<64>::new();
    write!(text, "{value}").expect("a decimal has 28 digits");
    number::parse(&text)
}

/// The decimal with the fewest digits that is this double: 0.1, and not 0.1000000000000000055.
pub(crate) fn of_literal(value: f64) -> Option<Decimal> {
    if value == value as i32 as f64 {
        return Some((value as i32).into());
    }
    let mut text = ArrayString::<{ number::LONGEST_WRITTEN }>::new();
    number::write(value, &mut text).ok()?;
    parse(&text)
}

pub(crate) fn is_short(value: Decimal) -> bool {
    value.mantissa().unsigned_abs() < 10u128.pow(SHORT_DIGITS)
}

/// The nearest double, or its neighbour if a short number that differs from `value` has that double too.
///
/// So 0.3 has the key 0.3, and 0.30000000000000000001 the next double above it.
pub(crate) fn sort_key(value: Decimal) -> f64 {
    let nearest = to_double(value);
    match Some(value).filter(|&value| !is_short(value)).and_then(|value| value.round_sf(SHORT_DIGITS)) {
        Some(short) if value > short && to_double(short) == nearest => nearest.next_up(),
        Some(short) if value < short && to_double(short) == nearest => nearest.next_down(),
        _ => nearest,
    }
}

pub(super) fn calculate(left: Decimal, operator: Arithmetic, right: Decimal) -> Option<Decimal> {
    match operator {
        Arithmetic::Add => left.checked_add(right),
        Arithmetic::Subtract => left.checked_sub(right),
        Arithmetic::Multiply => left.checked_mul(right),
        Arithmetic::Divide => left.checked_div(right),
        Arithmetic::Modulo => left.checked_rem(right),
    }
}

/// To so many places after the point, or before it if they are negative. Halves go up unless they go to even.
pub(crate) fn round(value: Decimal, places: i64, to_even: bool) -> Option<Decimal> {
    let halves = match (to_even, value.is_sign_negative()) {
        (true, _) => RoundingStrategy::MidpointNearestEven,
        (false, true) => RoundingStrategy::MidpointTowardZero,
        (false, false) => RoundingStrategy::MidpointAwayFromZero,
    };
    match places {
        0.. => Some(value.round_dp_with_strategy(places.min(28) as u32, halves)),
        -28..0 => {
            let unit = Decimal::from_i128_with_scale(10i128.pow(-places as u32), 0);
            (value / unit).round_dp_with_strategy(0, halves).checked_mul(unit)
        }
        _ => Some(Decimal::ZERO),
    }
}

/// As [`round`]. It goes by the double's own value, so 2.675 goes down to 2.67, as it is a little less than it looks.
pub(crate) fn round_double(value: f64, places: i64, to_even: bool) -> f64 {
    // A double has 17 digits, so further places change nothing.
    if !value.is_normal() || places as f64 + value.abs().log10() >= 17.0 {
        return value;
    }
    match Decimal::from_f64_retain(value).filter(|_| places < 27).and_then(|exact| round(exact, places, to_even)) {
        Some(rounded) => to_double(rounded).copysign(value),
        None if places < -308 => 0f64.copysign(value),
        None => {
            let digits = |value: f64, shift: i64| number::parse(&format!("{value}e{shift}"));
            digits(digits(value, places).round_ties_even(), -places)
        }
    }
}
