//! `--results`: what each match selects, as members of its message's answer.

use std::ops::Range;

use xsieve::Results;

use super::answers::{Names, push_string};

/// One worker's memory for writing them.
#[derive(Default)]
pub(super) struct ResultWriter {
    /// The arrays of one message, each written once for all its duplicates.
    arrays: String,
    by_group: Vec<Range<usize>>,
}

impl ResultWriter {
    /// Duplicates can make one answer far longer than the limits on results, so `drain` may empty `out` after each.
    pub(super) fn push(
        &mut self,
        out: &mut Vec<u8>,
        names: &Names,
        results: Results,
        mut drain: impl FnMut(&mut Vec<u8>),
    ) {
        self.arrays.clear();
        self.by_group.clear();
        self.by_group.resize(results.iter().len(), 0..0);
        out.extend_from_slice(br#","results":{"#);
        for (index, (id, items)) in results.iter().filter_map(|(id, items)| Some((id, items.ok()?))).enumerate() {
            let array = &mut self.by_group[items.group()];
            if array.end == 0 {
                array.start = self.arrays.len();
                items.write_json(&mut self.arrays);
                array.end = self.arrays.len();
            }
            push_key(out, names, index, id);
            out.extend_from_slice(self.arrays[array.clone()].as_bytes());
            drain(out);
        }
        out.push(b'}');
        let mut errors = results.iter().filter_map(|(id, items)| Some((id, items.err()?))).enumerate().peekable();
        if errors.peek().is_some() {
            out.extend_from_slice(br#","result_errors":{"#);
            for (index, (id, error)) in errors {
                push_key(out, names, index, id);
                push_string(out, &error.to_string());
            }
            out.push(b'}');
        }
    }
}

fn push_key(out: &mut Vec<u8>, names: &Names, index: usize, id: u32) {
    if index > 0 {
        out.push(b',');
    }
    names.push_quoted(out, id);
    out.push(b':');
}
