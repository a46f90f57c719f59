//! Dates and times. jiff reads ISO 8601, and `spelling` turns the other ways to write them into that.

use std::fmt::Write;

use arrayvec::ArrayString;
use jiff::civil::{Date, Time, date};
use jiff::fmt::temporal::Pieces;

use super::spelling;
use crate::support::characters::is_space;

/// Longer text is no date, apart from the white space around it.
pub(super) const LONGEST: usize = 128;
const DATE_LENGTH: usize = "2026-03-01".len();
const DAY: i64 = 24 * 60 * 60;

/// A date and time as it was written.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    /// In seconds from the start of 1970 on its own clock.
    seconds: i64,
    microseconds: i32,
    /// In seconds ahead of UTC.
    offset: i32,
}

impl Moment {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim_matches(is_space);
        if text.len() > LONGEST {
            return None;
        }
        Self::of_standard(text).or_else(|| Self::of_standard(&spelling::to_iso(text)?))
    }

    /// Seconds since 1970 in UTC. Microseconds stay apart from 1698 to 2242.
    pub(crate) fn instant(self) -> f64 {
        (self.seconds - i64::from(self.offset)) as f64 + f64::from(self.microseconds) / 1e6
    }

    /// The instant at which the day that was written starts in UTC.
    pub(crate) fn day(self) -> f64 {
        (self.seconds - self.seconds.rem_euclid(DAY)) as f64
    }

    fn new(day: Date, time: Time, offset: i32) -> Self {
        let clock = (i64::from(time.hour()) * 60 + i64::from(time.minute())) * 60 + i64::from(time.second());
        let seconds = day.duration_since(date(1970, 1, 1)).as_secs() + clock;
        Self { seconds, microseconds: time.subsec_nanosecond() / 1000, offset }
    }

    fn of_standard(text: &str) -> Option<Self> {
        text.starts_with(|first: char| !first.is_alphabetic())
            .then(|| Self::of_iso(text).or_else(|| Self::of_schema(text)))?
    }

    fn of_iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let offset = match pieces.to_numeric_offset() {
            Some(offset) => offset.seconds(),
            // A zone's name alone would take a database to read.
            None if pieces.time_zone_annotation().is_some() => return None,
            None => 0,
        };
        Some(Self::new(pieces.date(), pieces.time().unwrap_or(Time::midnight()), offset))
    }

    /// What only XML Schema has: a date with a zone and no time, and `24:00:00` for the end of a day.
    fn of_schema(text: &str) -> Option<Self> {
        let (day, rest) = text.split_at_checked(DATE_LENGTH)?;
        let (rest, later) = match rest.strip_prefix("T24:00:00") {
            Some(rest) => (rest, DAY),
            None if rest.starts_with(['Z', '+', '-']) => (rest, 0),
            None => return None,
        };
        let mut spelled = ArrayString::<{ 2 * LONGEST }>::new();
        write!(spelled, "{day}T00:00:00{rest}").ok()?;
        let midnight = Self::of_iso(&spelled).filter(|midnight| midnight.microseconds == 0)?;
        Some(Self { seconds: midnight.seconds + later, ..midnight })
    }
}

/// Appends digits that read back as the same number.
pub(super) fn push_seconds(seconds: Option<f64>, out: &mut String) {
    let written = match seconds {
        None => Ok(()),
        Some(seconds) if seconds as i64 as f64 == seconds => out.write_str(itoa::Buffer::new().format(seconds as i64)),
        Some(seconds) => write!(out, "{seconds}"),
    };
    written.expect("a string takes any text");
}
