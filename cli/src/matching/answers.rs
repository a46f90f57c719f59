//! Turns the matches of each message into findings: its answer as a JSON line, or what the other reports need.

use std::collections::HashMap;
use std::path::Path;

use xsieve::files::Labels;
use xsieve::{IdSorter, Matches, Results};

use super::report::{Findings, Report};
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
    pub(super) fn new(labels: &Labels) -> Self {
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

    /// The ids in ascending order, with the first for a label that several have.
    #[inline(always)]
    fn one_for_each_label<'a>(&self, ids: &'a [u32], firsts: &'a mut Vec<u32>, sorter: &'a mut IdSorter) -> &'a [u32] {
        if self.firsts.is_empty() {
            return sorter.sort(ids);
        }
        firsts.clear();
        firsts.extend(ids.iter().map(|&id| self.first_with_label_of(id)));
        sorter.sort(firsts)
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
    pub(super) fn push_list(&self, out: &mut Vec<u8>, ids: &[u32]) {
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
    /// That of its line, or of its document in a stream.
    pub(super) number: Option<u64>,
    pub(super) record: Option<u64>,
}

/// One worker's findings that have yet to be written.
pub(super) struct Answers<'a> {
    pub(super) findings: Findings,
    report: &'a Report,
    names: &'a Names,
    /// What a place's number counts, and the same as a key.
    unit: &'static str,
    unit_key: String,
    /// The current source, and how each of its answers starts.
    source: String,
    opening: Vec<u8>,
    firsts: Vec<u32>,
    sorter: IdSorter,
    results: ResultWriter,
}

impl<'a> Answers<'a> {
    pub(super) fn new(report: &'a Report, names: &'a Names, unit: &'static str) -> Self {
        let (findings, source, opening, firsts, sorter, results) = Default::default();
        let unit_key = format!(r#""{unit}":"#);
        Self { findings, report, names, unit, unit_key, source, opening, firsts, sorter, results }
    }

    pub(super) fn set_source(&mut self, path: &Path) {
        path.to_string_lossy().as_ref().clone_into(&mut self.source);
        self.opening.clear();
        self.opening.extend_from_slice(br#"{"source":"#);
        push_string(&mut self.opening, &self.source);
        self.opening.push(b',');
    }

    /// Returns whether the message is to be [copied](Self::push_message). `drain` may empty the text in the middle of
    /// long results.
    #[inline(always)]
    pub(super) fn push_matches(
        &mut self,
        place: Place,
        matches: Matches,
        results: Option<Results>,
        drain: impl FnMut(&mut Vec<u8>),
    ) -> bool {
        let (report, has_match, is_decided) = (self.report, !matches.ids().is_empty(), matches.undecided().is_empty());
        let is_picked = if report.invert { !has_match && is_decided } else { has_match };
        if !report.has_answers() {
            if has_match && !report.invert && (report.count || report.split.is_some()) || !is_decided {
                self.push_tally(place, matches);
            }
            self.findings.picked += u64::from(is_picked);
            return is_picked && report.copies_messages();
        }
        if !is_picked && (report.only_matching && is_decided || report.invert && has_match) {
            return false;
        }
        self.open(place);
        self.findings.text.extend_from_slice(br#""matches":"#);
        self.push_ids(matches.ids());
        if !is_decided {
            self.findings.text.extend_from_slice(br#","undecided":"#);
            self.push_ids(matches.undecided());
        }
        if let Some(results) = results {
            self.results.push(&mut self.findings.text, self.names, results, report.locations, drain);
        }
        self.findings.text.extend_from_slice(b"}\n");
        false
    }

    #[inline(always)]
    fn push_ids(&mut self, ids: &[u32]) {
        let ids = self.names.one_for_each_label(ids, &mut self.firsts, &mut self.sorter);
        self.names.push_list(&mut self.findings.text, ids);
    }

    #[inline(never)]
    fn push_tally(&mut self, place: Place, matches: Matches) {
        let (Findings { ids, undecided, .. }, mut list) = (&mut self.findings, Vec::new());
        let starts = [ids.len(), undecided.len()];
        ids.extend(self.names.one_for_each_label(matches.ids(), &mut self.firsts, &mut self.sorter));
        // A label is decided once any of its subscriptions matches.
        let open = self.names.one_for_each_label(matches.undecided(), &mut self.firsts, &mut self.sorter);
        undecided.extend(open.iter().filter(|id| ids[starts[0]..].binary_search(id).is_err()));
        if undecided.len() > starts[1] {
            self.names.push_list(&mut list, &undecided[starts[1]..]);
            self.push_error(place, &format!("undecided, past the work budget: {}", String::from_utf8_lossy(&list)));
        }
    }

    /// The message gets a line end if it has none, unless it is in UTF-16.
    pub(super) fn push_message(&mut self, message: &[u8], has_return: bool) {
        let text = &mut self.findings.text;
        text.extend_from_slice(message);
        if !message.ends_with(b"\n") && !matches!(message, [0 | 0xFE | 0xFF, ..] | [b'<', 0, ..]) {
            text.extend_from_slice(if has_return { b"\r\n" } else { b"\n" });
        }
        self.end_message();
    }

    /// Keeps the ids of a message that was to be copied apart from those of the next.
    pub(super) fn end_message(&mut self) {
        if self.report.split.is_some() {
            self.findings.ends.push([self.findings.text.len(), self.findings.ids.len()]);
        }
    }

    pub(super) fn push_error(&mut self, place: Place, error: &str) {
        if !self.report.has_answers() {
            return self.findings.notes.push(format!("{}: {error}", self.name_of(place)));
        }
        self.open(place);
        self.findings.text.extend_from_slice(br#""error":"#);
        push_string(&mut self.findings.text, error);
        self.findings.text.extend_from_slice(b"}\n");
    }

    /// As in `orders.jsonl, line 3`.
    pub(super) fn name_of(&self, place: Place) -> String {
        let parts = [(self.unit, place.number), ("record", place.record)].into_iter();
        let parts = parts.filter_map(|(unit, number)| Some(format!(", {unit} {}", number?)));
        parts.fold(self.source.clone(), |name, part| name + &part)
    }

    #[inline(always)]
    fn open(&mut self, place: Place) {
        let text = &mut self.findings.text;
        text.extend_from_slice(&self.opening);
        if let Some(number) = place.number {
            text.extend_from_slice(self.unit_key.as_bytes());
            push_numbers(text, &[number]);
        }
        if let Some(number) = place.record {
            text.extend_from_slice(br#""record":"#);
            push_numbers(text, &[number]);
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
