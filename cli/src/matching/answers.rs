//! Writes answers as JSON lines.

use std::collections::HashMap;
use std::path::Path;

use xsieve::files::Labels;
use xsieve::{IdSorter, Matches, Results};

use super::results::ResultWriter;

/// The labels, each quoted and followed by a comma, ready for all the answers that name them.
pub(super) struct Names {
    quoted: Vec<u8>,
    /// Where each id's label starts, and then where the last one ends. An id without one has no bytes.
    starts: Vec<usize>,
    /// For each id, the first with the same label, which stands for them all. It is empty if no label repeats.
    firsts: Vec<u32>,
}

impl Names {
    pub(super) fn new(labels: Labels) -> Self {
        let (mut quoted, mut starts) = (Vec::new(), Vec::new());
        let (mut first_with, mut firsts) = (HashMap::new(), Vec::new());
        for (id, label) in labels.iter() {
            let first = *first_with.entry(label).or_insert(id);
            if first != id {
                firsts.extend(firsts.len() as u32..id);
                firsts.push(first);
            }
            starts.resize(id as usize + 1, quoted.len());
            push_string(&mut quoted, label);
            quoted.push(b',');
        }
        starts.push(quoted.len());
        Self { quoted, starts, firsts }
    }

    #[inline]
    pub(super) fn first_with_label_of(&self, id: u32) -> u32 {
        self.firsts.get(id as usize).copied().unwrap_or(id)
    }

    /// A label, or else the id as a string.
    pub(super) fn push_quoted(&self, out: &mut Vec<u8>, id: u32) {
        match self.starts.get(id as usize..).unwrap_or_default() {
            &[start, end, ..] if start < end => out.extend_from_slice(&self.quoted[start..end - 1]),
            _ => {
                out.push(b'"');
                push_numbers(out, &[id]);
                out.pop();
                out.push(b'"');
            }
        }
    }

    /// The ids must be ascending.
    fn push_list(&self, out: &mut Vec<u8>, ids: &[u32]) {
        out.push(b'[');
        let (mixed, bare) = ids.split_at(ids.partition_point(|&id| (id as usize) < self.starts.len() - 1));
        for &id in mixed {
            match &self.quoted[self.starts[id as usize]..self.starts[id as usize + 1]] {
                [] => push_numbers(out, &[id]),
                label => out.extend_from_slice(label),
            }
        }
        push_numbers(out, bare);
        out.pop_if(|last| *last == b',');
        out.push(b']');
    }
}

/// Which message of its source an answer is for.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub(super) line: Option<u64>,
    pub(super) record: Option<u64>,
}

/// One worker's answers that have yet to be written.
pub(super) struct Answers<'a> {
    pub(super) bytes: Vec<u8>,
    names: &'a Names,
    /// How each record of the current source starts.
    opening: Vec<u8>,
    firsts: Vec<u32>,
    sorter: IdSorter,
    results: ResultWriter,
}

impl<'a> Answers<'a> {
    pub(super) fn new(names: &'a Names) -> Self {
        Self {
            bytes: Vec::new(),
            names,
            opening: Vec::new(),
            firsts: Vec::new(),
            sorter: IdSorter::default(),
            results: ResultWriter::default(),
        }
    }

    pub(super) fn set_source(&mut self, path: &Path) {
        self.opening.clear();
        self.opening.extend_from_slice(br#"{"source":"#);
        push_string(&mut self.opening, &path.to_string_lossy());
        self.opening.push(b',');
    }

    /// `drain` may empty the bytes in the middle of long results.
    #[inline(always)]
    pub(super) fn push_matches(
        &mut self,
        place: Place,
        matches: Matches,
        results: Option<Results>,
        drain: impl FnMut(&mut Vec<u8>),
    ) {
        self.open(place);
        self.bytes.extend_from_slice(br#""matches":"#);
        self.push_ids(matches.ids());
        if !matches.undecided().is_empty() {
            self.bytes.extend_from_slice(br#","undecided":"#);
            self.push_ids(matches.undecided());
        }
        if let Some(results) = results {
            self.results.push(&mut self.bytes, self.names, results, drain);
        }
        self.bytes.extend_from_slice(b"}\n");
    }

    /// A label that several of the ids have is written once.
    #[inline(always)]
    fn push_ids(&mut self, ids: &[u32]) {
        self.firsts.clear();
        if !self.names.firsts.is_empty() {
            self.firsts.extend(ids.iter().map(|&id| self.names.first_with_label_of(id)));
        }
        self.names
            .push_list(&mut self.bytes, self.sorter.sort(if self.firsts.is_empty() { ids } else { &self.firsts }));
    }

    pub(super) fn push_error(&mut self, place: Place, error: &str) {
        self.open(place);
        self.bytes.extend_from_slice(br#""error":"#);
        push_string(&mut self.bytes, error);
        self.bytes.extend_from_slice(b"}\n");
    }

    #[inline(always)]
    fn open(&mut self, place: Place) {
        self.bytes.extend_from_slice(&self.opening);
        if let Some(number) = place.line {
            self.bytes.extend_from_slice(br#""line":"#);
            push_numbers(&mut self.bytes, &[number]);
        }
        if let Some(number) = place.record {
            self.bytes.extend_from_slice(br#""record":"#);
            push_numbers(&mut self.bytes, &[number]);
        }
    }
}

pub(super) fn push_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any string");
}

/// The four digits of each number below 10,000, as bytes from 0 to 9, the first one lowest.
static DIGITS: [u32; 10_000] = {
    let (mut table, mut number) = ([0; 10_000], 1);
    while number < table.len() {
        table[number] = (table[number / 10] >> 8) | ((number as u32 % 10) << 24);
        number += 1;
    }
    table
};

/// Writes a comma after each. Up to eight digits are made in one word, so that their count costs no branch.
#[inline]
fn push_numbers<N: Copy + Into<u64>>(out: &mut Vec<u8>, numbers: &[N]) {
    let mut end = out.len();
    // No byte of a number takes more than three characters.
    out.resize(end + numbers.len() * 3 * size_of::<N>(), 0);
    let room = &mut out[..];
    for number in numbers.iter().map(|&number| number.into()) {
        if (1..100_000_000).contains(&number) {
            let (high, low) = (number as u32 / 10_000, number as u32 % 10_000);
            let digits = u64::from(DIGITS[high as usize]) | (u64::from(DIGITS[low as usize]) << 32);
            let leading_zeros = digits.trailing_zeros() as usize / 8;
            let text = (digits | u64::from_le_bytes([b'0'; 8])) >> (8 * leading_zeros);
            room[end..end + 8].copy_from_slice(&text.to_le_bytes());
            end += 8 - leading_zeros;
        } else {
            let text = number.to_string();
            room[end..end + text.len()].copy_from_slice(text.as_bytes());
            end += text.len();
        }
        room[end] = b',';
        end += 1;
    }
    out.truncate(end);
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        // Every value of each half, and both sides of each change in length.
        let halves = (0..10_000).flat_map(|half| [half, half * 10_000, half * 10_001]);
        for number in halves.chain((0..20).flat_map(|power| [10_u64.pow(power) - 1, 10_u64.pow(power)])) {
            let mut out = b"x".to_vec();
            super::push_numbers(&mut out, &[number]);
            super::push_numbers(&mut out, &[u32::MAX, 7]);
            assert_eq!(out, format!("x{number},4294967295,7,").into_bytes());
        }
    }
}
