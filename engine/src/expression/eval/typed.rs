//! The functions of XPath 2.0 that give a typed value or a sequence.

use std::cmp::Ordering;

use rust_decimal::Decimal;

use super::items::TYPED_OPERATION;
use super::scalar::round;
use super::sequence::{Item, Sequence};
use super::{Context, Outcome, Run};
use crate::expression::text::{Moment, duration};
use crate::expression::{Arithmetic, Atomic, ExprId, Function, TextOrder, Typed, decimal};

impl Run<'_, '_> {
    pub(super) fn call_for_items(
        &mut self,
        call: ExprId,
        function: Function,
        arguments: &[ExprId],
        context: Context,
        out: &mut Sequence,
    ) -> Outcome<()> {
        use Function::*;
        let value = match (function, arguments) {
            (Exact, &[number]) => decimal::of_literal(self.number(number, context)?).map(Atomic::Decimal),
            (CurrentDate | CurrentDateTime, _) => {
                let now = Moment::of_clock(self.tree.document.clock().read(Moment::read_clock));
                Some(Atomic::Moment(if function == CurrentDate { now.to_date() } else { now }))
            }
            (ReadDate | ReadDateTime, &[text]) => {
                let text = self.string(text, context)?;
                self.budget.spend(2 * TYPED_OPERATION + text.len() / 8)?;
                let moment = Atomic::Text(&text).cast(function);
                self.release_text(text);
                moment
            }
            (ToString, &[value]) => return self.cast_to_string(value, context, out),
            (_, &[value]) if function.casts() => self.with_one(value, context, out, |value| value.cast(function))?,
            (Year | Month | Day | Hours | Minutes | Seconds | Timezone, &[value]) => {
                self.with_one(value, context, out, |value| part_of(value, function))?
            }
            (Abs | Ceiling | Floor | Round | RoundHalfToEven, &[value]) => {
                self.with_one(value, context, out, |value| rounded(function, value, 0))?
            }
            (Round | RoundHalfToEven, &[value, places]) => {
                self.with_two([value, places], context, out, |value, places| {
                    rounded(function, value, places.as_operand()?.whole()?)
                })?
            }
            (IntegerDivide, &[left, right]) => self.with_two([left, right], context, out, |left, right| {
                left.as_operand()?.divide_to_integer(right.as_operand()?)
            })?,
            (Compare, &[left, right]) => self.with_two([left, right], context, out, |left, right| {
                Some(Atomic::integer(left.text()?.cmp(right.text()?) as i8))
            })?,
            (IsAfter | IsBefore | IsSame, &[left, right]) => {
                let nodes = self.only_node(left, context)?.zip(self.only_node(right, context)?);
                let order = [(IsAfter, Ordering::Greater), (IsBefore, Ordering::Less), (IsSame, Ordering::Equal)];
                nodes.map(|(left, right)| Atomic::Boolean(order.contains(&(function, left.cmp(&right)))))
            }
            (Range, &[first, last]) => return self.range([first, last], context, out),
            (StringToCodepoints, &[text]) => return self.code_points(text, context, out),
            (Tokenize, _) => return self.tokenize(call, arguments[0], context, out),
            _ => {
                return self.with_items(arguments[0], context, |run, items| {
                    run.call_on_sequence(function, items, &arguments[1..], context, out)
                });
            }
        };
        self.push_typed(out, value)
    }

    /// `items` are those of the first argument.
    fn call_on_sequence(
        &mut self,
        function: Function,
        items: &mut Sequence,
        more: &[ExprId],
        context: Context,
        out: &mut Sequence,
    ) -> Outcome<()> {
        use Function::*;
        let count = items.len();
        let places = match (function, more) {
            (Sum, &[zero]) if count == 0 => {
                return self.with_items(zero, context, |run, zero| run.call_on_sequence(Data, zero, &[], context, out));
            }
            (Sum, _) if count == 0 => return self.push_typed(out, Some(Atomic::integer(0))),
            (Avg | Sum, _) => {
                let sum = self.total(items)?;
                let mean = |sum: Typed| sum.calculate(Arithmetic::Divide, Atomic::integer(count));
                return self.push_typed(out, if function == Avg { sum.and_then(mean) } else { sum });
            }
            (Max | Min, _) => {
                return self.extreme(items, if function == Max { Ordering::Greater } else { Ordering::Less }, out);
            }
            (Data, _) => return (0..count).try_for_each(|place| self.push_atomized(items, place, out)),
            (DistinctValues, _) => return self.distinct_values(items, out),
            (IndexOf, &[wanted]) => return self.index_of(items, wanted, context, out),
            (Head, _) => 0..count.min(1),
            (Tail, _) => count.min(1)..count,
            (Reverse, _) => {
                items.items.reverse();
                0..count
            }
            (Subsequence, _) => {
                let (first, end) = self.positions(more, context)?;
                count.min(first - 1)..count.min(end - 1)
            }
            _ => unreachable!("{function:?} gives no items"),
        };
        self.budget.copy_items(out, items, places)
    }

    fn push_atomized(&mut self, items: &Sequence, place: usize, out: &mut Sequence) -> Outcome<()> {
        let value = self.atomize(items, place)?;
        self.budget.push_value(out, value)
    }

    fn total(&mut self, items: &Sequence) -> Outcome<Option<Typed>> {
        let mut sum: Option<Typed> = None;
        for place in 0..items.len() {
            let term = self.atomize(items, place)?.as_operand();
            let term = term.filter(|term| term.is_numeric() || matches!(term, Atomic::Duration(_)));
            sum = term.and_then(|term| sum.map_or(Some(term), |sum| sum.calculate(Arithmetic::Add, term)));
            if sum.is_none() {
                break;
            }
        }
        Ok(sum)
    }

    /// Appends the item that is in this order to all others.
    fn extreme(&mut self, items: &Sequence, wanted: Ordering, out: &mut Sequence) -> Outcome<()> {
        let (mut best, mut has_double) = (None::<Atomic>, false);
        for place in 0..items.len() {
            let value = match self.atomize(items, place)? {
                untyped @ Atomic::Untyped(_) => untyped.as_operand(),
                value => Some(value),
            };
            let Some(value) = value else { return Ok(()) };
            let known = *best.get_or_insert(value);
            match value
                .order(known, TextOrder::ByCodePoints)
                .filter(|_| value.text().is_some() == known.text().is_some())
            {
                None => return Ok(()),
                Some(order) if order == Some(wanted) || value.is_nan() => best = Some(value),
                Some(_) => {}
            }
            has_double |= matches!(value, Atomic::Double(_));
        }
        best.map_or(Ok(()), |best| {
            self.budget.push_value(out, if has_double { Atomic::Double(best.number()) } else { best })
        })
    }

    /// The function `Highest`, of the keys times `sign`.
    pub(super) fn highest_key(&mut self, arguments: &[ExprId], sign: f64, context: Context) -> Outcome<f64> {
        self.with_items(arguments[0], context, |run, items| {
            let count = if arguments.len() > 1 && items.len() > 1 { 0 } else { items.len() };
            (0..count).try_fold(f64::NEG_INFINITY, |highest, place| {
                Ok(highest.max(sign * run.atomize(items, place)?.sort_key()))
            })
        })
    }

    /// Keeps the first of each value. Only those with the same hash are compared.
    fn distinct_values(&mut self, items: &Sequence, out: &mut Sequence) -> Outcome<()> {
        let mut hashes = self.memory.places.take(self.budget);
        self.budget.reserve(&mut hashes, items.len())?;
        for place in 0..items.len() {
            let hash = match self.atomize(items, place)? {
                Atomic::Untyped(text) | Atomic::Text(text) => self.hash(text)?,
                value if value.is_nan() => 0,
                value @ Atomic::Decimal(_) => (value.number() + 0.0).to_bits(),
                value => (value.sort_key() + 0.0).to_bits(),
            };
            hashes.push((hash, place));
        }
        self.budget.sort_by_key(&mut hashes, |&entry| entry)?;
        let (mut kept, mut first_alike) = (0, 0);
        for next in 0..hashes.len() {
            let ((hash, place), mut is_new) = (hashes[next], true);
            first_alike = if hashes[first_alike].0 == hash { first_alike } else { kept };
            let value = self.atomize(items, place)?;
            for &(_, other) in &hashes[first_alike..kept] {
                let other = self.atomize(items, other)?;
                is_new &= !(value.is_same(other) || value.is_nan() && other.is_nan());
            }
            hashes[kept] = (hash, place);
            kept += usize::from(is_new);
        }
        self.budget.sort_by_key(&mut hashes[..kept], |&(_, place)| place)?;
        hashes[..kept].iter().try_for_each(|&(_, place)| self.push_atomized(items, place, out))?;
        self.memory.places.give_back(hashes, self.budget);
        Ok(())
    }

    fn index_of(&mut self, items: &mut Sequence, wanted: ExprId, context: Context, out: &mut Sequence) -> Outcome<()> {
        let count = items.len();
        self.items(wanted, context, items)?;
        for place in (0..count).take_while(|_| items.len() == count + 1) {
            let is_same = self.atomize(items, place)?.is_same(self.atomize(items, count)?);
            self.push_typed(out, is_same.then(|| Atomic::integer(place + 1)))?;
        }
        Ok(())
    }

    fn range(&mut self, ends: [ExprId; 2], context: Context, out: &mut Sequence) -> Outcome<()> {
        let integer =
            |end: Atomic| match end.as_operand()?.map_number(|double| double, Some)?.cast(Function::ToDecimal)? {
                Atomic::Decimal(end) if end.is_integer() => Some(end.as_i128()),
                _ => None,
            };
        let Some((first, last)) = self.with_two(ends, context, out, |first, last| integer(first).zip(integer(last)))?
        else {
            return Ok(());
        };
        // More than this is past any budget.
        let count = (last - first + 1).clamp(0, i32::MAX.into()) as usize;
        self.budget.reserve(&mut out.items, count)?;
        out.items.extend((first..=last).take(count).map(|number| Item::Typed(Atomic::Decimal(Decimal::from(number)))));
        self.budget.spend(count)
    }

    fn cast_to_string(&mut self, id: ExprId, context: Context, out: &mut Sequence) -> Outcome<()> {
        self.with_items(id, context, |run, value| {
            if value.len() != 1 {
                return Ok(());
            }
            let (start, value) = (out.text.len(), run.atomize(value, 0)?);
            run.budget.append_value(&mut out.text, value)?;
            run.budget.push(&mut out.items, Item::Text { start, end: out.text.len(), is_untyped: false })
        })
    }

    fn code_points(&mut self, id: ExprId, context: Context, out: &mut Sequence) -> Outcome<()> {
        let text = self.string(id, context)?;
        self.budget.spend(text.len())?;
        text.chars().try_for_each(|character| self.push_typed(out, Some(Atomic::integer(u32::from(character)))))?;
        self.release_text(text);
        Ok(())
    }
}

/// `abs()`, or one of the ways to round to so many places.
fn rounded(function: Function, value: Atomic, places: i64) -> Option<Typed> {
    let (value, to_even) = (value.as_operand()?, function == Function::RoundHalfToEven);
    match function {
        Function::Abs => value.map_number(f64::abs, |decimal| Some(decimal.abs())),
        Function::Ceiling => value.map_number(f64::ceil, |decimal| Some(decimal.ceil())),
        Function::Floor => value.map_number(f64::floor, |decimal| Some(decimal.floor())),
        _ => value.map_number(
            |double| {
                if places == 0 && !to_even { round(double) } else { decimal::round_double(double, places, to_even) }
            },
            |decimal| decimal::round(decimal, places, to_even),
        ),
    }
}

/// A part of a date or a duration. The text of a node may be either.
fn part_of(value: Atomic, part: Function) -> Option<Typed> {
    use Function::*;
    let moment = match value.typed().or_else(|| value.cast(ReadDateTime)).or_else(|| value.cast(ToDuration))? {
        Atomic::Moment(moment) => moment,
        Atomic::Duration(seconds) => {
            let place = [Day, Hours, Minutes, Seconds].iter().position(|&own| own == part)?;
            return Some(Atomic::Decimal(duration::parts(seconds)[place]));
        }
        _ => return None,
    };
    let civil = moment.civil()?;
    Some(match part {
        Year => Atomic::integer(civil.year()),
        Month => Atomic::integer(civil.month()),
        Day => Atomic::integer(civil.day()),
        Hours => Atomic::integer(civil.hour()),
        Minutes => Atomic::integer(civil.minute()),
        Seconds => Atomic::Decimal(Decimal::from(civil.second()) + Decimal::new(civil.subsec_nanosecond().into(), 9)),
        _ => Atomic::Duration(moment.zone()?.into()),
    })
}
