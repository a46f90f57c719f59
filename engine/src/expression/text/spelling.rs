//! Rewrites as ISO 8601 the other ways to write a date that have only one meaning.
//!
//! A text is split into its day, its clock and what follows that. `Do, 9 July 2026 9:30 pm CET` loses its weekday,
//! and has the day `9 July 2026`, the clock `9:30` and the rest `pm CET`. That makes `2026-07-09T21:30+01:00`.
//! Only the form is checked here. Whether there is such a day and hour is left to the reader of ISO 8601.

use std::fmt::Write;

use arrayvec::{ArrayString, ArrayVec};

use super::date::LONGEST;

type Iso = ArrayString<{ LONGEST + 16 }>;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Names that stand for one offset. `BST`, `IST` and `AST` each stand for several. So do `CST` and a few more of North
/// America's, but RFC 2822 has defined those.
const ZONES: [(&str, &[&str]); 24] = [
    ("Z", &["GMT", "UTC", "UT", "WET"]),
    ("-04:00", &["EDT"]),
    ("-05:00", &["EST", "CDT"]),
    ("-06:00", &["CST", "MDT"]),
    ("-07:00", &["MST", "PDT"]),
    ("-08:00", &["PST", "AKDT"]),
    ("+01:00", &["CET", "MET", "MEZ", "WEST", "WAT"]),
    ("+02:00", &["CEST", "MEST", "MESZ", "EET", "CAT", "SAST"]),
    ("+03:00", &["EEST", "MSK", "EAT"]),
    ("+05:00", &["PKT"]),
    ("+07:00", &["WIB", "ICT"]),
    ("+08:00", &["HKT", "SGT", "MYT", "PHT", "AWST", "WITA"]),
    ("+09:00", &["JST", "KST", "WIT"]),
    ("+09:30", &["ACST"]),
    ("+10:00", &["AEST"]),
    ("+10:30", &["ACDT"]),
    ("+11:00", &["AEDT"]),
    ("+12:00", &["NZST"]),
    ("+13:00", &["NZDT"]),
    ("-02:30", &["NDT"]),
    ("-03:00", &["BRT"]),
    ("-03:30", &["NST"]),
    ("-09:00", &["AKST"]),
    ("-10:00", &["HST"]),
];

/// ISO 8601 allows more digits of a second, but its reader does not.
const MOST_FRACTION_DIGITS: usize = 9;

pub(super) fn to_iso(text: &str) -> Option<Iso> {
    // A comment may follow the zone, as in `+0100 (CET)`.
    let text = text.strip_suffix(')').and_then(|text| text.split_once('(')).map_or(text, |(dated, _)| dated);
    match digits(text) {
        // HL7 writes the clock straight after the day. Ten digits alone are more likely seconds since 1970.
        count @ (10 | 12 | 14) if count > 10 || text.len() > count => return write(&text[..8], &text[8..]),
        8 => return write(&text[..8], text[8..].strip_prefix(['T', 't'])?),
        _ => {}
    }
    let clock = text.find(':').map_or(text.len(), |colon| text[..colon].trim_end_matches(is_digit).len());
    let (day, rest) = text.split_at(clock);
    // A weekday is passed over unread, as feeds name it in any language, and often name the wrong one.
    let weekday = day.split_once(',').or_else(|| day.split_once(' ').filter(|_| !rest.is_empty()));
    let after_weekday = weekday.filter(|(weekday, _)| !weekday.contains(is_digit)).map(|(_, day)| day);
    after_weekday.and_then(|day| write(day, rest)).or_else(|| write(day, rest))
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// `rest` is empty, or starts with the clock.
fn write(day: &str, rest: &str) -> Option<Iso> {
    let (clock, rest) =
        rest.split_at(rest.find(|other| !matches!(other, '0'..='9' | ':' | '.' | ',')).unwrap_or(rest.len()));
    let (mut words, mut iso) = (rest.split_ascii_whitespace().peekable(), Iso::new());
    let half = words.next_if(|word| ["am", "pm"].iter().any(|half| half.eq_ignore_ascii_case(word)));
    let is_year = |word: &&str| word.len() == 4 && digits(word) == 4;
    let zone = words.next_if(|word| !is_year(word));
    // Go writes the zone's name after its offset, and `date` writes the year last.
    words
        .next_if(|word| zone.is_some_and(|zone| zone.starts_with(['+', '-'])) && word.chars().all(char::is_alphabetic));
    write_day(day.trim(), words.next_if(is_year), !clock.is_empty(), &mut iso)?;
    if !clock.is_empty() {
        write_clock(clock, half, &mut iso)?;
        zone.map_or(Some(()), |zone| write_zone(zone, &mut iso))?;
    }
    (words.next().is_none() && (rest.is_empty() || !clock.is_empty())).then_some(iso)
}

fn write_day(day: &str, late_year: Option<&str>, has_clock: bool, iso: &mut Iso) -> Option<()> {
    if digits(day) >= 4 {
        let day = day.strip_suffix(['T', 't']).filter(|_| has_clock).unwrap_or(day);
        return iso.try_push_str(day).ok().filter(|()| late_year.is_none());
    }
    let mut words = ArrayVec::<&str, 3>::new();
    let given = day.split([' ', '\t', '\r', '\n', ',', '-', '.']).filter(|word| !word.is_empty());
    given.chain(late_year).try_for_each(|word| words.try_push(word).ok())?;
    let [first, second, year] = words.into_inner().ok()?;
    let (number, name) = if first.starts_with(is_digit) { (first, second) } else { (second, first) };
    let is_named = |month: &&str| month.get(..name.len().max(3)).is_some_and(|start| start.eq_ignore_ascii_case(name));
    let month = 1 + MONTHS.iter().position(is_named)?;
    // Only RFC 2822 says which of two short numbers is the year, and in which century.
    let is_mail = has_clock && number == first && !day.contains('-');
    let year = match (year.len(), year.parse::<u16>().ok().filter(|_| digits(year) == year.len())?) {
        (4, year) => year,
        (2, year @ ..50) if is_mail => 2000 + year,
        (2 | 3, year) if is_mail => 1900 + year,
        _ => return None,
    };
    write!(iso, "{year:04}-{month:02}-{number:0>2}").ok().filter(|()| digits(number) == number.len())
}

/// `half` is AM or PM.
fn write_clock(clock: &str, half: Option<&str>, iso: &mut Iso) -> Option<()> {
    let (hour, rest) = clock.split_at(digits(clock).min(2));
    let hour = match (hour.parse::<u8>().ok()?, half) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(half)) => hour % 12 + if half.starts_with(['p', 'P']) { 12 } else { 0 },
        _ => return None,
    };
    let end = rest.find(['.', ',']).map_or(rest.len(), |point| rest.len().min(point + 1 + MOST_FRACTION_DIGITS));
    write!(iso, "T{hour:02}{}", &rest[..end]).ok().filter(|()| rest[end..].chars().all(is_digit))
}

fn write_zone(zone: &str, iso: &mut Iso) -> Option<()> {
    // JavaScript writes `GMT+0200`.
    let offset =
        ["GMT", "UTC", ""].iter().find_map(|name| zone.strip_prefix(name).filter(|it| it.starts_with(['+', '-'])));
    match (offset, zone.as_bytes()) {
        (Some(offset), _) if digits(&offset[1..]) == 1 => write!(iso, "{}0{}", &offset[..1], &offset[1..]).ok(),
        (Some(offset), _) => iso.try_push_str(offset).ok(),
        // RFC 2822 takes a military letter for UTC, since an earlier RFC gave them the wrong signs.
        (None, [letter]) if letter.is_ascii_alphabetic() && !letter.eq_ignore_ascii_case(&b'J') => {
            iso.try_push('Z').ok()
        }
        _ => {
            let (offset, _) =
                ZONES.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(zone)))?;
            iso.try_push_str(offset).ok()
        }
    }
}
