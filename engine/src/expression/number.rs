//! Conversions between text and numbers.

use std::fmt;

use super::is_space;

/// So many digits make an integer that an `f64` holds exactly.
const EXACT_DIGITS: usize = 15;
pub(super) const POWERS_OF_TEN: [f64; EXACT_DIGITS] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// The most bytes that [`write()`] writes: a sign, `0.` and the decimals of the least number.
pub(crate) const LONGEST_WRITTEN: usize = 3 + 324;

/// XPath's `number()`, which here also takes an exponent and a leading `+`. Other text is NaN.
#[inline]
pub(crate) fn parse(text: &str) -> f64 {
    short_decimal(text.as_bytes()).unwrap_or_else(|| parse_any(text))
}

/// Both sides of the division are exact, so its one rounding gives the nearest number.
#[inline]
fn short_decimal(text: &[u8]) -> Option<f64> {
    let (sign, digits) = match text {
        [b'-', digits @ ..] => (-1.0, digits),
        digits => (1.0, digits),
    };
    if digits.len() > EXACT_DIGITS || !digits.last()?.is_ascii_digit() {
        return None;
    }
    let (mut mantissa, mut decimals) = (0i64, 0);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + i64::from(byte - b'0'),
            b'.' if decimals == 0 => decimals = digits.len() - index - 1,
            _ => return None,
        }
    }
    Some(sign * mantissa as f64 / POWERS_OF_TEN[decimals])
}

fn parse_any(text: &str) -> f64 {
    let text = text.trim_matches(is_space);
    // The standard library's grammar is ours, plus the words `inf`, `infinity` and `nan`.
    match text.as_bytes().last() {
        Some(b'0'..=b'9' | b'.') => text.parse().unwrap_or(f64::NAN),
        _ => f64::NAN,
    }
}

/// XPath's `string()`: the fewest digits that read back as `number`, and never an exponent.
pub(crate) fn write(number: f64, out: &mut impl fmt::Write) -> fmt::Result {
    if number.is_infinite() {
        out.write_str(if number > 0.0 { "Infinity" } else { "-Infinity" })
    } else {
        // The addition turns -0 into 0.
        write!(out, "{}", number + 0.0)
    }
}

/// A number that is not NaN, as its place among all numbers. So ranges touch if their ends differ by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank(pub(crate) i64);

impl Rank {
    pub(crate) const LEAST: Self = Self::of(f64::NEG_INFINITY);
    pub(crate) const GREATEST: Self = Self::of(f64::INFINITY);

    pub(crate) const fn of(number: f64) -> Self {
        let size = number.abs().to_bits() as i64;
        Self(if number < 0.0 { -size } else { size })
    }

    pub(crate) fn of_text(text: &str) -> Option<Self> {
        Some(parse(text)).filter(|number| !number.is_nan()).map(Self::of)
    }

    pub(crate) fn number(self) -> f64 {
        f64::from_bits(self.0.unsigned_abs()).copysign(self.0 as f64)
    }
}
