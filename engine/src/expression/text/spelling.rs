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

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Names that stand for one offset. `BST`, `IST` and `AST` each stand for several. So do `CST` and a few more of North
/// America's, but RFC 2822 has defined those.
const ZONES: [(&str, &[&str]); 25] = [
    ("Z", &["GMT", "UTC", "UT", "WET"]),
    ("-04:00", &["EDT"]),
    ("-05:00", &["EST", "CDT"]),
    ("-06:00", &["CST", "MDT"]),
    ("-07:00", &["MST", "PDT"]),
    ("-08:00", &["PST", "AKDT"]),
    ("+01:00", &["CET", "MET", "MEZ", "WEST", "WAT"]),
    ("+02:00", &["CEST", "MEST", "MESZ", "EET", "CAT", "SAST"]),
    ("+03:00", &["EEST", "MSK", "EAT", "TRT", "IDT"]),
    ("+05:00", &["PKT"]),
    ("+05:45", &["NPT"]),
    ("+07:00", &["WIB", "ICT"]),
    ("+08:00", &["HKT", "SGT", "MYT", "PHT", "AWST", "WITA"]),
    ("+09:00", &["JST", "KST", "WIT"]),
    ("+09:30", &["ACST"]),
    ("+10:00", &["AEST", "ChST"]),
    ("+10:30", &["ACDT"]),
    ("+11:00", &["AEDT"]),
    ("+12:00", &["NZST"]),
    ("+13:00", &["NZDT"]),
    ("-02:30", &["NDT"]),
    ("-03:00", &["BRT", "ART"]),
    ("-03:30", &["NST"]),
    ("-09:00", &["AKST", "HDT"]),
    ("-10:00", &["HST"]),
];

/// ISO 8601 allows more digits of a second, but its reader does not.
const MOST_FRACTION_DIGITS: usize = 9;

/// A text in its parts.
#[derive(Clone, Copy, Default)]
struct Parts<'a> {
    day: &'a str,
    /// Empty, or the clock and what follows it.
    rest: &'a str,
    /// What stands in brackets at the end, as in `+0100 (CET)`. It is the zone if there is no other.
    comment: Option<&'a str>,
    has_weekday: bool,
}

pub(super) fn to_iso(text: &str) -> Option<Iso> {
    // Old mail may have spaces around a colon.
    if let Some((before, after)) = text.split_once(" :").or_else(|| text.split_once(": ")) {
        let mut joined = Iso::new();
        return write!(joined, "{before}:{after}").ok().and_then(|()| to_iso(&joined));
    }
    let commented = text.strip_suffix(')').and_then(|text| text.split_once('('));
    let (text, comment) = commented.map_or((text, None), |(dated, comment)| (dated, Some(comment)));
    let (day, rest) = match (digits(text), text.find(':')) {
        // HL7 writes the clock straight after the day. Ten digits alone are more likely seconds since 1970.
        (10, _) if text.len() == 10 => return None,
        (8 | 10 | 12 | 14, _) => (&text[..8], text[8..].strip_prefix(['T', 't']).unwrap_or(&text[8..])),
        (_, Some(colon)) => match text[..colon].trim_end_matches(is_digit).len() {
            // A web server's log has a colon after the year too.
            year if colon - year == 4 => (&text[..colon], &text[colon + 1..]),
            clock => text.split_at(clock),
        },
        (_, None) => {
            match text.rsplit_once(' ').filter(|(_, last)| last.starts_with(char::is_alphabetic) && last.len() > 1) {
                Some((day, _)) => text.split_at(day.len()),
                None => (text, ""),
            }
        }
    };
    let whole = Parts { day, rest, comment, has_weekday: false };
    // Feeds name the weekday in any language, and often name the wrong one. So any word passes for one before a comma or
    // with a clock, unless the day is in digits. Vietnamese counts its weekdays.
    let after = |separator: &[char], is_set_off: bool| {
        let (weekday, day) = day.split_once(separator)?;
        let is_english = WEEKDAYS.iter().any(|name| abbreviates(weekday.trim_end_matches('.'), name));
        let is_word = weekday.starts_with(char::is_alphabetic) && weekday.matches(is_digit).count() < 2;
        let is_weekday = is_english || is_word && is_set_off && digits(day.trim_start()) < 4;
        write(Parts { day, has_weekday: true, ..whole }).filter(|_| is_weekday)
    };
    after(&[',', '，', '،'], true).or_else(|| after(&[' '], rest.contains(':'))).or_else(|| write(whole))
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn abbreviates(word: &str, name: &str) -> bool {
    name.get(..word.len().max(3)).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

fn is_half(word: &&str) -> bool {
    ["am", "pm", "a.m.", "p.m."].iter().any(|half| half.eq_ignore_ascii_case(word))
}

fn write(parts: Parts) -> Option<Iso> {
    let len = parts.rest.find(|other| !matches!(other, '0'..='9' | ':' | '.' | ',')).unwrap_or(parts.rest.len());
    let (clock, rest) = parts.rest.split_at(len);
    // `9:00p` is in the evening, and in no military zone.
    if matches!(rest, "a" | "A" | "p" | "P") {
        return None;
    }
    let (mut words, mut iso) = (rest.split_whitespace().peekable(), Iso::new());
    let half = words.next_if(is_half);
    let is_year = |word: &&str| word.len() == 4 && digits(word) == 4 && !word.starts_with('0');
    let is_offset = |word: &&str| word.starts_with(['+', '-']);
    let mut zone = words.next_if(|word| !is_year(word));
    if matches!(zone, Some("GMT" | "UTC")) {
        zone = words.next_if(is_offset).or(zone);
    }
    // Go writes the zone's name after its offset, and `date` writes the year last.
    words.next_if(|word| {
        zone.as_ref().is_some_and(is_offset) && word.chars().all(char::is_alphabetic) && !is_half(word)
    });
    write_day(parts, words.next_if(is_year), !clock.is_empty(), &mut iso)?;
    let zone = zone.or(parts.comment);
    if !clock.is_empty() || zone.is_some() {
        write_clock(if clock.is_empty() { "00" } else { clock }, half, &mut iso)?;
        zone.map_or(Some(()), |zone| write_zone(zone, &mut iso))?;
    }
    (words.next().is_none() && (half.is_none() || !clock.is_empty())).then_some(iso)
}

fn write_day(parts: Parts, late_year: Option<&str>, has_clock: bool, iso: &mut Iso) -> Option<()> {
    let day = parts.day.trim();
    if digits(day) >= 4 {
        let day = day.strip_suffix(['T', 't']).filter(|_| has_clock).unwrap_or(day);
        let mut numbers = day.split('/');
        return match std::array::from_fn(|_| numbers.next()) {
            _ if late_year.is_some() => None,
            [Some(year), Some(month), Some(number), None] => write!(iso, "{year}-{month:0>2}-{number:0>2}").ok(),
            _ => iso.try_push_str(day).ok(),
        };
    }
    let mut words = ArrayVec::<&str, 3>::new();
    let given = day.split(|other: char| other.is_whitespace() || ",-./".contains(other));
    given.filter(|word| !["", "at"].contains(word)).chain(late_year).try_for_each(|word| words.try_push(word).ok())?;
    let [first, second, year] = words.into_inner().ok()?;
    let (number, name) = if first.starts_with(is_digit) { (first, second) } else { (second, first) };
    let month = 1 + MONTHS.iter().position(|month| abbreviates(name, month))?;
    // Only mail and HTTP say which of two short numbers is the year, and in which century.
    let is_mail = has_clock && number == first && (parts.has_weekday || !day.contains(['-', '/', '.']));
    let year = match (year.len(), year.parse::<u16>().ok().filter(|_| digits(year) == year.len())?) {
        (4, year) => year,
        (2, year @ ..50) if is_mail => 2000 + year,
        (2 | 3, year) if is_mail => 1900 + year,
        _ => return None,
    };
    let (number, ending) = number.split_at(digits(number));
    write!(iso, "{year:04}-{month:02}-{number:0>2}").ok().filter(|()| ["", "st", "nd", "rd", "th"].contains(&ending))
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
