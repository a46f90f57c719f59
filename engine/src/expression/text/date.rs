//! Dates and times. jiff reads ISO 8601, and `spelling` turns the other ways to write them into that.

use std::fmt::{self, Write};
use std::time::SystemTime;

use arrayvec::ArrayString;
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::temporal::Pieces;
use rust_decimal::Decimal;

use super::spelling;
use crate::support::characters::is_space;

/// Longer text is no date, apart from the white space around it.
pub(super) const LONGEST: usize = 128;
const DATE_LENGTH: usize = "2026-03-01".len();
const DAY: i64 = 24 * 60 * 60;
const MICROSECONDS: i64 = 1_000_000;

/// A date and time as it was written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    /// In seconds from the start of 1970 on its own clock.
    seconds: i64,
    microseconds: i32,
    /// In seconds ahead of UTC.
    offset: i32,
    has_zone: bool,
    /// It is a whole day, as `xs:date` gives it.
    is_date: bool,
}

impl Moment {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim_matches(is_space);
        if text.len() > LONGEST {
            return None;
        }
        Self::of_standard(text).or_else(|| Self::of_standard(&spelling::to_iso(text)?))
    }

    /// Takes only the spelling of XML Schema, with a time or without.
    pub(crate) fn parse_strictly(text: &str, has_time: bool) -> Option<Self> {
        let after = |text: &'_ str, form: &str| {
            let fits = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
            (text.len() >= form.len() && text.bytes().zip(form.bytes()).all(fits)).then_some(form.len())
        };
        let mut zone = &text[after(text, if has_time { "0000-00-00T00:00:00" } else { "0000-00-00" })?..];
        if has_time && after(zone, ".0").is_some() {
            zone = zone[1..].trim_start_matches(|character: char| character.is_ascii_digit());
        }
        let is_offset = |digits: &str| after(digits, "00:00") == Some(digits.len()) && digits <= "14:00";
        let is_zone = matches!(zone, "" | "Z") || zone.strip_prefix(['+', '-']).is_some_and(is_offset);
        let is_leap_second = has_time && text[DATE_LENGTH + "T00:00".len()..].starts_with(":60");
        (is_zone && !is_leap_second && text.len() <= LONGEST).then(|| Self::of_standard(text))?
    }

    /// The present, in microseconds since 1970.
    pub(crate) fn read_clock() -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
    }

    /// In UTC.
    pub(crate) fn of_clock(microseconds: i64) -> Self {
        let (seconds, microseconds) = (microseconds / MICROSECONDS, (microseconds % MICROSECONDS) as i32);
        Self { seconds, microseconds, offset: 0, has_zone: true, is_date: false }
    }

    pub(crate) fn is_date(self) -> bool {
        self.is_date
    }

    pub(crate) fn to_date(self) -> Self {
        Self { seconds: self.seconds - self.seconds.rem_euclid(DAY), microseconds: 0, is_date: true, ..self }
    }

    /// A date becomes the instant that it is compared as.
    pub(crate) fn to_date_time(self) -> Self {
        Self { offset: if self.is_date { 0 } else { self.offset }, is_date: false, ..self }
    }

    /// What it is compared by.
    pub(crate) fn sort_key(self) -> f64 {
        self.to_date_time().instant()
    }

    /// In seconds.
    pub(crate) fn since(self, earlier: Self) -> Decimal {
        let [later, earlier] = [self, earlier]
            .map(Self::to_date_time)
            .map(|moment| (moment.seconds - i64::from(moment.offset)) * MICROSECONDS + i64::from(moment.microseconds));
        Decimal::new(later - earlier, 6)
    }

    /// Unless that leaves the years up to 9999.
    pub(crate) fn plus(self, seconds: Decimal) -> Option<Self> {
        let more = i64::try_from(seconds.checked_mul(MICROSECONDS.into())?.floor()).ok()?;
        let total = more.checked_add(self.seconds * MICROSECONDS + i64::from(self.microseconds))?;
        let microseconds = total.rem_euclid(MICROSECONDS) as i32;
        let later = Self { seconds: total.div_euclid(MICROSECONDS), microseconds, ..self };
        later.civil().map(|_| if self.is_date { later.to_date() } else { later })
    }

    /// As its own clock shows it.
    pub(crate) fn civil(self) -> Option<DateTime> {
        date(1970, 1, 1).at(0, 0, 0, 0).checked_add(SignedDuration::new(self.seconds, self.microseconds * 1000)).ok()
    }

    /// In seconds ahead of UTC, if it was written with one.
    pub(crate) fn zone(self) -> Option<i32> {
        self.has_zone.then_some(self.offset)
    }

    /// In the spelling of XML Schema.
    pub(crate) fn write(self, out: &mut impl Write) -> fmt::Result {
        match self.civil() {
            Some(civil) if self.is_date => write!(out, "{}", civil.date())?,
            Some(civil) => write!(out, "{civil}")?,
            None => return Ok(()),
        }
        match self.zone().map(|seconds| (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60)) {
            None => Ok(()),
            Some((_, 0)) => out.write_char('Z'),
            Some((sign, minutes)) => write!(out, "{sign}{:02}:{:02}", minutes / 60, minutes % 60),
        }
    }

    /// Seconds since 1970 in UTC. Microseconds stay apart from 1698 to 2242.
    pub(crate) fn instant(self) -> f64 {
        (self.seconds - i64::from(self.offset)) as f64 + f64::from(self.microseconds) / 1e6
    }

    /// The instant at which the day that was written starts in UTC.
    pub(crate) fn day(self) -> f64 {
        (self.seconds - self.seconds.rem_euclid(DAY)) as f64
    }

    fn new(day: Date, time: Time, zone: Option<i32>) -> Self {
        let clock = (i64::from(time.hour()) * 60 + i64::from(time.minute())) * 60 + i64::from(time.second());
        let seconds = day.duration_since(date(1970, 1, 1)).as_secs() + clock;
        let microseconds = time.subsec_nanosecond() / 1000;
        Self { seconds, microseconds, offset: zone.unwrap_or(0), has_zone: zone.is_some(), is_date: false }
    }

    fn of_standard(text: &str) -> Option<Self> {
        text.starts_with(|first: char| !first.is_alphabetic())
            .then(|| Self::of_iso(text).or_else(|| Self::of_schema(text)))?
    }

    fn of_iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let offset = match pieces.to_numeric_offset() {
            Some(offset) => Some(offset.seconds()),
            // A zone's name alone would take a database to read.
            None if pieces.time_zone_annotation().is_some() => return None,
            None => None,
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
