//! Writes answers as JSON lines.

use std::path::Path;

use xsieve::files::Labels;
use xsieve::{IdSorter, Matches};

/// The labels, quoted once for all the answers that name them.
pub(super) struct Names {
    quoted: Vec<u8>,
    /// Where each id's label starts, and then where the last one ends. An id without one has no bytes.
    starts: Vec<usize>,
}

impl Names {
    pub(super) fn new(labels: Labels) -> Self {
        let (mut quoted, mut starts) = (Vec::new(), Vec::new());
        for (id, label) in labels.iter() {
            starts.resize(id as usize + 1, quoted.len());
            push_string(&mut quoted, label);
        }
        starts.push(quoted.len());
        Self { quoted, starts }
    }

    fn push_list(&self, out: &mut Vec<u8>, ids: &[u32]) {
        out.push(b'[');
        for &id in ids {
            match self.starts.get(id as usize..) {
                Some(&[start, end, ..]) if start < end => out.extend_from_slice(&self.quoted[start..end]),
                _ => push_number(out, id.into()),
            }
            out.push(b',');
        }
        out.pop_if(|last| *last == b',');
        out.push(b']');
    }
}

/// One worker's answers that have yet to be written.
pub(super) struct Records<'a> {
    pub(super) bytes: Vec<u8>,
    names: &'a Names,
    /// How each record of the current source starts.
    opening: Vec<u8>,
    sorter: IdSorter,
}

impl<'a> Records<'a> {
    pub(super) fn new(names: &'a Names) -> Self {
        Self { bytes: Vec::new(), names, opening: Vec::new(), sorter: IdSorter::default() }
    }

    pub(super) fn set_source(&mut self, path: &Path) {
        self.opening.clear();
        self.opening.extend_from_slice(br#"{"source":"#);
        push_string(&mut self.opening, &path.to_string_lossy());
    }

    pub(super) fn push_matches(&mut self, line: Option<u64>, matches: Matches) {
        self.open(line);
        self.bytes.extend_from_slice(br#","matches":"#);
        self.names.push_list(&mut self.bytes, self.sorter.sort(matches.ids()));
        if !matches.undecided().is_empty() {
            self.bytes.extend_from_slice(br#","undecided":"#);
            self.names.push_list(&mut self.bytes, self.sorter.sort(matches.undecided()));
        }
        self.bytes.extend_from_slice(b"}\n");
    }

    pub(super) fn push_error(&mut self, line: Option<u64>, error: &str) {
        self.open(line);
        self.bytes.extend_from_slice(br#","error":"#);
        push_string(&mut self.bytes, error);
        self.bytes.extend_from_slice(b"}\n");
    }

    fn open(&mut self, line: Option<u64>) {
        self.bytes.extend_from_slice(&self.opening);
        if let Some(number) = line {
            self.bytes.extend_from_slice(br#","line":"#);
            push_number(&mut self.bytes, number);
        }
    }
}

fn push_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any string");
}

/// Makes all of a number's digits at once, in one word, so that its length costs no branch.
#[inline]
fn push_number(out: &mut Vec<u8>, number: u64) {
    if !(1..100_000_000).contains(&number) {
        return out.extend_from_slice(number.to_string().as_bytes());
    }
    // Each step halves the lanes: the multiplications divide every lane by 100, and then by 10.
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | ((twos - 10 * tens) << 8);
    let leading_zeros = digits.trailing_zeros() as usize / 8;
    let end = out.len() + 8 - leading_zeros;
    out.extend_from_slice(&((digits | u64::from_le_bytes([b'0'; 8])) >> (8 * leading_zeros)).to_le_bytes());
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
            super::push_number(&mut out, number);
            assert_eq!(out, format!("x{number}").into_bytes());
        }
    }
}
