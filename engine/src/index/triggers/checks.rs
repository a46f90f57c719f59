//! *Checks*: triggers that are tried on each value at their path, as it has too few of their kind for a look-up to pay.
//!
//! Real subscriptions have a few each on very many paths, and about a third of them pass. So each loop here writes
//! every check to the output and keeps it by moving on, since a branch on the result would often be mispredicted.
//!
//! Substrings are tried eight at a time, with the nibble tables of Hyperscan's Teddy. Each of a group's needles has a
//! bit. For `tea` as needle 0 and its last byte `a`, which is 0x61, bit 0 is set in entry 6 of one table and entry 1 of
//! another. Two shuffles look up both nibbles of every byte of the value, and their AND has bit 0 just at each `a`.
//! The three bytes before it have tables of their own, so what is left has the needle's last four bytes.

use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x16, u8x32};

use super::keys::{Fact, NO_FACT};
use super::lists::Posting;
use crate::expression::number;
use crate::plan::twig::{Kind, Twig};
use crate::support::memory::bytes;
use crate::support::words;
use crate::tuning::{Mechanism, Threshold};

/// The bytes of a needle that the tables know.
const TAIL: usize = 4;
/// A text is followed by so many spare bytes, so that a whole vector can be read anywhere in it.
const PADDING: usize = 64;

#[derive(Clone, Copy, Default)]
struct Test {
    /// A number passes if its [`rank`] is at most `width` above `low`. The widest range takes any node.
    low: u64,
    width: u64,
    /// Its string in `Checks::text`.
    start: u32,
    len: u32,
    /// Its last bytes, the very last first, which spares a new state fetching the string.
    tail: [u8; TAIL],
    /// If there is one, the check only notes this fact.
    note: Fact,
    is_suffix: bool,
    is_for_text: bool,
}

/// For each of the last bytes of eight needles, a table by its low nibble and one by its high nibble.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct NeedleGroup([[[u8; 16]; 2]; TAIL]);

/// The numbers of the checks for one value, by kind.
#[derive(Clone, Copy)]
pub(super) struct CheckLists<'a> {
    pub(super) ranges: &'a [u32],
    pub(super) affixes: &'a [u32],
    pub(super) needles: &'a [u32],
    /// One for each eight of `needles`.
    pub(super) groups: &'a [NeedleGroup],
}

impl<'a> CheckLists<'a> {
    pub(super) fn count(&self) -> usize {
        self.ranges.len() + self.affixes.len() + self.needles.len()
    }

    pub(super) fn all(self) -> impl Iterator<Item = u32> + use<'a> {
        self.ranges.iter().chain(self.affixes).chain(self.needles).copied()
    }
}

#[derive(Default)]
pub(super) struct Checks {
    tests: Vec<Test>,
    pub(super) postings: Vec<Posting>,
    text: Vec<u8>,
}

/// Orders numbers as integers, with NaN below them all.
#[inline(always)]
fn rank(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if number.is_nan() { 0 } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

impl Checks {
    /// Its place among [`CheckLists`]. A step counts as a range that takes anything.
    pub(super) fn kind_of(test: Twig) -> usize {
        match test.kind() {
            Kind::StartsWith | Kind::EndsWith => 1,
            Kind::Contains => 2,
            _ => 0,
        }
    }

    pub(super) fn push(&mut self, test: Twig, is_for_text: bool, posting: Posting, note: Fact) {
        let (low, high) = match test.kind() {
            Kind::AtLeast => (rank(test.number()), u64::MAX),
            Kind::AtMost => (1, rank(test.number())),
            _ => (0, u64::MAX),
        };
        let text = if Self::kind_of(test) > 0 { test.text() } else { &[] };
        let (start, len, is_suffix) = (self.text.len() as u32, text.len() as u32, test.kind() == Kind::EndsWith);
        let tail = std::array::from_fn(|back| text.iter().nth_back(back).map_or(0, |&byte| byte));
        self.tests.push(Test { low, width: high - low, start, len, tail, note, is_suffix, is_for_text });
        self.text.extend_from_slice(text);
        self.postings.push(posting);
    }

    pub(super) fn finish(mut self) -> Self {
        self.text.extend([0; PADDING]);
        self
    }

    pub(super) fn is_for_text(&self, check: u32) -> bool {
        self.tests[check as usize].is_for_text
    }

    #[inline(always)]
    pub(super) fn note(&self, check: u32) -> Option<Fact> {
        Some(self.tests[check as usize].note).filter(|&note| note != NO_FACT)
    }

    pub(super) fn need_value(&self, lists: CheckLists) -> bool {
        let is_range = |&check: &u32| self.tests[check as usize].low != 0;
        !lists.affixes.is_empty() || !lists.needles.is_empty() || lists.ranges.iter().any(is_range)
    }

    /// The test of a check of the given [kind](Self::kind_of), and its string.
    pub(super) fn describe(&self, check: u32, kind: usize) -> (Kind, &[u8]) {
        let test = &self.tests[check as usize];
        let kind = match kind {
            0 if test.low == 0 => Kind::All,
            0 => Kind::AtLeast,
            1 if test.is_suffix => Kind::EndsWith,
            1 => Kind::StartsWith,
            _ => Kind::Contains,
        };
        (kind, self.string(test))
    }

    #[inline(always)]
    fn string(&self, test: &Test) -> &[u8] {
        &self.text[test.start as usize..][..test.len as usize]
    }

    pub(super) fn group_needles(&self, needles: &[u32], groups: &mut Vec<NeedleGroup>) {
        for eight in needles.chunks(8) {
            groups.push(NeedleGroup::default());
            let NeedleGroup(tables) = groups.last_mut().expect("it was just added");
            // The needles that are too short to have a byte at each place, and so take any.
            let mut short = [0; TAIL];
            for (number, &check) in eight.iter().enumerate() {
                let test = &self.tests[check as usize];
                for (back, [low, high]) in tables.iter_mut().enumerate() {
                    low[usize::from(test.tail[back] & 15)] |= 1 << number;
                    high[usize::from(test.tail[back] >> 4)] |= 1 << number;
                    short[back] |= u8::from(test.len as usize <= back) << number;
                }
            }
            for (table, short) in tables.iter_mut().zip(short) {
                table.as_flattened_mut().iter_mut().for_each(|entry| *entry |= short);
            }
        }
    }

    /// Appends each check that `value` passes, with `element`. `buffer` is for a padded copy of the value.
    #[inline(never)]
    pub(super) fn run(
        &self,
        level: Level,
        lists: CheckLists,
        (value, element): (&str, u32),
        buffer: &mut Vec<u8>,
        passed: &mut Vec<[u32; 2]>,
    ) {
        Mechanism::Checks.count();
        let first = passed.len();
        passed.resize(first + lists.count(), [0, element]);
        let mut output = Output { passed: &mut passed[first..], count: 0 };
        if !lists.ranges.is_empty() {
            self.try_ranges(lists.ranges, number::parse(value), &mut output);
        }
        if lists.affixes.len() + lists.needles.len() > 0 {
            if buffer.len() < TAIL + value.len() + PADDING {
                buffer.resize(TAIL + value.len() + PADDING, 0);
            }
            buffer[TAIL..][..value.len()].copy_from_slice(value.as_bytes());
            dispatch!(level, simd => self.try_strings(simd, lists, buffer, value.len(), &mut output));
        }
        let end = first + output.count;
        passed.truncate(end);
    }

    /// The same for a computed number, whose checks are all ranges.
    pub(super) fn run_on_number(&self, lists: CheckLists, number: f64, element: u32, passed: &mut Vec<[u32; 2]>) {
        let first = passed.len();
        passed.resize(first + lists.ranges.len(), [0, element]);
        let mut output = Output { passed: &mut passed[first..], count: 0 };
        self.try_ranges(lists.ranges, number, &mut output);
        let end = first + output.count;
        passed.truncate(end);
    }

    #[inline(always)]
    fn try_ranges(&self, ranges: &[u32], number: f64, output: &mut Output) {
        let rank = rank(number);
        for &check in ranges {
            let test = &self.tests[check as usize];
            output.push_if(rank.wrapping_sub(test.low) <= test.width, check);
        }
    }

    /// The value is `len` bytes at [`TAIL`] in `buffer`. The bytes around it are arbitrary.
    #[inline(always)]
    fn try_strings<S: Simd>(&self, simd: S, lists: CheckLists, buffer: &[u8], len: usize, output: &mut Output) {
        let value = &buffer[TAIL..];
        for &check in lists.affixes {
            let test = &self.tests[check as usize];
            let spare = len.saturating_sub(test.len as usize);
            let at = std::hint::select_unpredictable(test.is_suffix, spare, 0);
            output.push_if((test.len as usize <= len) & self.starts(simd, test, &value[at..]), check);
        }
        for (eight, group) in lists.needles.chunks(8).zip(lists.groups) {
            if Mechanism::NeedleGroups.is_used() {
                self.try_group(simd, (eight, group), buffer, len, output);
            } else {
                for &check in eight {
                    output.push_if(words::contains(&value[..len], self.string(&self.tests[check as usize])), check);
                }
            }
        }
    }

    #[inline(always)]
    fn try_group<S: Simd>(
        &self,
        simd: S,
        (eight, NeedleGroup(tables)): (&[u32], &NeedleGroup),
        buffer: &[u8],
        len: usize,
        output: &mut Output,
    ) {
        let (value, mut open) = (&buffer[TAIL..], u8::MAX);
        for from in (0..len).step_by(S::u8s::LEN) {
            let mut ends = S::u8s::splat(simd, open);
            for (back, [low, high]) in tables.iter().enumerate() {
                let bytes = S::u8s::from_slice(simd, &buffer[TAIL + from - back..][..S::u8s::LEN]);
                let low = S::u8s::block_splat(u8x16::from_slice(simd, low)).swizzle_dyn_within_blocks(bytes & 15);
                let high = S::u8s::block_splat(u8x16::from_slice(simd, high)).swizzle_dyn_within_blocks(bytes >> 4);
                ends &= low & high;
            }
            let within = u64::MAX >> (64 - (len - from).min(S::u8s::LEN));
            let by_place = ends;
            let mut untried = u8::MAX;
            while let first @ ..64 = (!ends.simd_eq(0).to_bitmask() & within).trailing_zeros() {
                let number = (by_place.as_slice()[first as usize] & untried).trailing_zeros();
                let (bit, check) = (1 << number, eight[number as usize]);
                let (test, places) = (&self.tests[check as usize], !(ends & bit).simd_eq(0).to_bitmask() & within);
                // Comparing a long needle at each place that fits its tail could take quadratic time.
                let is_long = test.len as usize > Threshold::LongestNeedle.get();
                let is_there = match is_long {
                    true => words::contains(&value[..len], self.string(test)),
                    false => self.ends_at_one_of(simd, test, value, from, places),
                };
                output.push_if(is_there, check);
                (open, untried) = (open & !(bit * u8::from(is_there | is_long)), untried & !bit);
                ends &= untried;
            }
        }
    }

    /// Whether a needle has its last byte at one of `places`, which are bits that count from `from`.
    #[inline(always)]
    fn ends_at_one_of<S: Simd>(&self, simd: S, test: &Test, value: &[u8], from: usize, mut places: u64) -> bool {
        loop {
            let (end, len) = (from + places.trailing_zeros() as usize + 1, test.len as usize);
            let is_here = (len <= end) & self.starts(simd, test, &value[end.saturating_sub(len)..]);
            places &= places - 1;
            if is_here | (places == 0) {
                return is_here;
            }
        }
    }

    /// Whether `text`, which is padded, starts with the string of a test.
    #[inline(always)]
    fn starts<S: Simd>(&self, simd: S, test: &Test, text: &[u8]) -> bool {
        let own = u8x32::from_slice(simd, &self.text[test.start as usize..][..32]);
        let other = u8x32::from_slice(simd, &text[..32]);
        let same = (!own.simd_eq(other).to_bitmask()).trailing_zeros();
        if (same == 32) & (test.len > 32) { text.starts_with(self.string(test)) } else { same >= test.len }
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.tests) + bytes(&self.postings) + bytes(&self.text)
    }
}

/// It has room for each check.
struct Output<'a> {
    passed: &'a mut [[u32; 2]],
    count: usize,
}

impl Output<'_> {
    #[inline(always)]
    fn push_if(&mut self, passes: bool, check: u32) {
        self.passed[self.count][0] = check;
        self.count += usize::from(passes);
    }
}
