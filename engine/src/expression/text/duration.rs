//! The text of an `xs:dayTimeDuration`, such as `-P1DT2H30.5S`, and its seconds.

use std::fmt::{self, Write};

use rust_decimal::Decimal;

use crate::expression::decimal;

/// Seconds are kept to so many places.
pub(crate) const DECIMALS: u32 = 9;
/// In the order in which they are written, each with its seconds.
const UNITS: [(char, u32); 4] = [('D', 86_400), ('H', 3600), ('M', 60), ('S', 1)];

pub(crate) fn parse(text: &str) -> Option<Decimal> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).strip_prefix('P')?;
    let (days, time) = unsigned.split_once('T').unwrap_or((unsigned, ""));
    let (mut rest, mut seconds) = ([days, time], Decimal::ZERO);
    for (letter, unit) in UNITS {
        let part = &mut rest[usize::from(letter != 'D')];
        if let Some((count, after)) = part.split_once(letter) {
            let is_digit = |character: char| character.is_ascii_digit();
            if !count.starts_with(is_digit) || !count.ends_with(is_digit) || letter != 'S' && count.contains('.') {
                return None;
            }
            (*part, seconds) = (after, seconds.checked_add(decimal::parse(count)?.checked_mul(unit.into())?)?);
        }
    }
    let seconds = seconds.trunc_with_scale(DECIMALS).normalize();
    (rest == [""; 2] && !text.ends_with(['P', 'T'])).then_some(if text.starts_with('-') { -seconds } else { seconds })
}

/// Its days, hours, minutes and seconds, each with the sign of the whole.
pub(crate) fn parts(mut seconds: Decimal) -> [Decimal; 4] {
    UNITS.map(|(_, unit)| {
        let (whole, unit) = (seconds, Decimal::from(unit));
        seconds = if unit == Decimal::ONE { Decimal::ZERO } else { whole % unit };
        (whole - seconds) / unit
    })
}

pub(crate) fn write(seconds: Decimal, out: &mut impl Write) -> fmt::Result {
    if seconds.is_zero() {
        return out.write_str("PT0S");
    }
    out.write_str(if seconds.is_sign_negative() { "-P" } else { "P" })?;
    let mut has_time = false;
    for ((letter, _), count) in UNITS.into_iter().zip(parts(seconds.abs())).filter(|(_, count)| !count.is_zero()) {
        if letter != 'D' && !std::mem::replace(&mut has_time, true) {
            out.write_char('T')?;
        }
        decimal::write(count, out)?;
        out.write_char(letter)?;
    }
    Ok(())
}
