//! Reads the cells of Arrow's columns in place: as messages, or as the text that Python's own values would give.

use std::io::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, downcast_dictionary_array, downcast_integer_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;
use jiff::fmt::StdIoWrite;
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::{Offset, TimeZone};
use xsieve::Message;

use crate::properties::write_float;

/// Gives a row's message, or nothing for a null.
pub(super) type Messages<'a> = Box<dyn Fn(usize) -> Option<Message<'a>> + Sync + 'a>;
/// Adds a row's values, of which a null has none and a list may have many.
pub(super) type Cells<'a> = Box<dyn Fn(usize, &mut Values<'a>) + Sync + 'a>;

/// The values of one row.
#[derive(Default)]
pub(super) struct Values<'a> {
    /// The name that the next ones get.
    pub(super) name: &'a str,
    list: Vec<(&'a str, Value<'a>)>,
    written: Vec<u8>,
    /// The name of a date that is too far off to be written.
    pub(super) unfit: Option<&'a str>,
}

enum Value<'a> {
    InPlace(&'a [u8]),
    Written(Range<usize>),
}

impl<'a> Values<'a> {
    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.written.clear();
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.list.iter().map(|(name, value)| match value {
            Value::InPlace(bytes) => (*name, *bytes),
            Value::Written(range) => (*name, &self.written[range.clone()]),
        })
    }

    #[inline]
    fn push(&mut self, bytes: &'a [u8]) {
        self.list.push((self.name, Value::InPlace(bytes)));
    }

    #[inline]
    fn write(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.written.len();
        write(&mut self.written);
        self.list.push((self.name, Value::Written(start..self.written.len())));
    }
}

/// Gives nothing for a column of another type than strings or binaries.
pub(super) fn messages<'a>(column: &'a dyn Array) -> Option<Messages<'a>> {
    macro_rules! each {
        ($typed:expr) => {{
            let typed = $typed;
            Box::new(move |row| typed.is_valid(row).then(|| typed.value(row).into()))
        }};
    }
    Some(downcast_dictionary_array! {
        column => {
            let values = messages(column.values())?;
            Box::new(move |row| values(column.key(row)?))
        }
        DataType::Null => Box::new(|_| None),
        // That is what pandas makes of a column without a value.
        DataType::Float64 if column.null_count() == column.len() => Box::new(|_| None),
        DataType::Utf8 => each!(column.as_string::<i32>()),
        DataType::LargeUtf8 => each!(column.as_string::<i64>()),
        DataType::Utf8View => each!(column.as_string_view()),
        DataType::Binary => each!(column.as_binary::<i32>()),
        DataType::LargeBinary => each!(column.as_binary::<i64>()),
        DataType::BinaryView => each!(column.as_binary_view()),
        DataType::FixedSizeBinary(_) => each!(column.as_fixed_size_binary()),
        _ => return None,
    })
}

/// Fails with what keeps the column from being read.
pub(super) fn cells<'a>(column: &'a dyn Array) -> Result<Cells<'a>, String> {
    if let Some(texts) = messages(column) {
        return Ok(Box::new(move |row, values| texts(row).into_iter().for_each(|text| values.push(text.as_bytes()))));
    }
    macro_rules! items {
        ($typed:expr, |$list:ident, $row:ident| $start:expr, $len:expr) => {{
            let ($list, items) = ($typed, cells($typed.values())?);
            Box::new(move |$row, values| {
                let (start, len) = ($start.as_usize(), if $list.is_valid($row) { $len.as_usize() } else { 0 });
                (start..start + len).for_each(|item| items(item, values));
            })
        }};
    }
    macro_rules! offsets {
        ($typed:expr) => {
            items!($typed, |list, row| list.value_offsets()[row], list.value_length(row))
        };
    }
    macro_rules! views {
        ($typed:expr) => {
            items!($typed, |list, row| list.value_offset(row), list.value_size(row))
        };
    }
    Ok(match column.data_type() {
        DataType::List(_) => offsets!(column.as_list::<i32>()),
        DataType::LargeList(_) => offsets!(column.as_list::<i64>()),
        DataType::ListView(_) => views!(column.as_list_view::<i32>()),
        DataType::LargeListView(_) => views!(column.as_list_view::<i64>()),
        DataType::FixedSizeList(_, len) => {
            items!(column.as_fixed_size_list(), |list, row| row as i64 * i64::from(*len), len)
        }
        _ => downcast_dictionary_array! {
            column => {
                let entries = cells(column.values())?;
                Box::new(move |row, values| column.key(row).into_iter().for_each(|key| entries(key, values)))
            }
            _ => scalars(column)?,
        },
    })
}

fn scalars<'a>(column: &'a dyn Array) -> Result<Cells<'a>, String> {
    Ok(downcast_integer_array! {
        column => Box::new(move |row, values| {
            if column.is_valid(row) {
                values.write(|out| out.extend_from_slice(itoa::Buffer::new().format(column.value(row)).as_bytes()));
            }
        }),
        DataType::Boolean => {
            let truths = column.as_boolean();
            Box::new(move |row, values| {
                if truths.is_valid(row) {
                    values.push(if truths.value(row) { b"true" } else { b"false" });
                }
            })
        }
        DataType::Float16 => floats::<Float16Type, _>(column, |number| (!number.is_nan()).then(|| number.to_f32())),
        DataType::Float32 => floats::<Float32Type, _>(column, |number| (!number.is_nan()).then_some(number)),
        DataType::Float64 => floats::<Float64Type, _>(column, |number| (!number.is_nan()).then_some(number)),
        DataType::Decimal32(..) => decimals::<Decimal32Type>(column),
        DataType::Decimal64(..) => decimals::<Decimal64Type>(column),
        DataType::Decimal128(..) => decimals::<Decimal128Type>(column),
        DataType::Decimal256(..) => decimals::<Decimal256Type>(column),
        DataType::Date32 => moments::<Date32Type>(column, 86_400 * SECOND, Clock::None),
        DataType::Date64 => moments::<Date64Type>(column, SECOND / 1000, Clock::None),
        DataType::Timestamp(unit, zone) => {
            let parse = |zone: &str| DateTimeParser::new().parse_time_zone(zone).map_err(|error| format!("has a time zone that is unknown: {error}"));
            let clock = zone.as_deref().map(parse).transpose()?.map_or(Clock::Plain, Clock::In);
            match unit {
                TimeUnit::Second => moments::<TimestampSecondType>(column, SECOND, clock),
                TimeUnit::Millisecond => moments::<TimestampMillisecondType>(column, SECOND / 1000, clock),
                TimeUnit::Microsecond => moments::<TimestampMicrosecondType>(column, 1000, clock),
                TimeUnit::Nanosecond => moments::<TimestampNanosecondType>(column, 1, clock),
            }
        }
        other => return Err(format!("must hold strings, binaries, numbers, booleans, dates or lists of those, not {other}")),
    })
}

fn floats<'a, T: ArrowPrimitiveType, F: zmij::Float + std::fmt::Display>(
    column: &'a dyn Array,
    unless_nan: impl Fn(T::Native) -> Option<F> + Sync + 'a,
) -> Cells<'a> {
    let numbers = column.as_primitive::<T>();
    Box::new(move |row, values| {
        if let Some(number) = unless_nan(numbers.value(row)).filter(|_| numbers.is_valid(row)) {
            values.write(|out| write_float(number, out));
        }
    })
}

fn decimals<T: DecimalType>(column: &dyn Array) -> Cells<'_> {
    let numbers = column.as_primitive::<T>();
    Box::new(move |row, values| {
        if numbers.is_valid(row) {
            values.write(|out| out.extend_from_slice(numbers.value_as_string(row).as_bytes()));
        }
    })
}

/// In nanoseconds.
const SECOND: i128 = 1_000_000_000;

/// What is written after the day.
enum Clock {
    None,
    Plain,
    In(TimeZone),
}

/// `unit` is in nanoseconds.
fn moments<T: ArrowPrimitiveType<Native: Into<i128>>>(column: &dyn Array, unit: i128, clock: Clock) -> Cells<'_> {
    let counts = column.as_primitive::<T>();
    Box::new(move |row, values| {
        if counts.is_valid(row) {
            let mut written = None;
            values.write(|out| written = write_moment(counts.value(row).into() * unit, &clock, out));
            if written.is_none() {
                values.unfit = Some(values.name);
            }
        }
    })
}

/// Writes it as Python's `isoformat` does.
fn write_moment(nanoseconds: i128, clock: &Clock, out: &mut Vec<u8>) -> Option<()> {
    // An instant cannot be as late as 9999-12-31, which stands for "never", but a date and a time can.
    let (seconds, fraction) = (nanoseconds.div_euclid(SECOND).try_into().ok()?, nanoseconds.rem_euclid(SECOND) as i32);
    let offset = match clock {
        Clock::In(zone) => zone.to_offset(Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)),
        _ => Offset::UTC,
    };
    let since_epoch = jiff::SignedDuration::new(seconds.checked_add(offset.seconds().into())?, fraction);
    let moment = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since_epoch).ok()?;
    let digits = if fraction == 0 {
        0
    } else if fraction % 1000 == 0 {
        6
    } else {
        9
    };
    let printer = DateTimePrinter::new().precision(Some(digits));
    match clock {
        Clock::None => printer.print_date(&moment.date(), StdIoWrite(&mut *out)).ok()?,
        _ => printer.print_datetime(&moment, StdIoWrite(&mut *out)).ok()?,
    }
    if let Clock::In(_) = clock {
        let (sign, size) = (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs());
        write!(out, "{sign}{:02}:{:02}", size / 3600, size / 60 % 60).ok()?;
        if size % 60 != 0 {
            write!(out, ":{:02}", size % 60).ok()?;
        }
    }
    Some(())
}
