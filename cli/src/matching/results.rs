//! `--results`: what each match selects, as members of its message's answer.

use std::ops::Range;

use xsieve::{ResultError, Results};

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
        // Subscriptions with one label have one array, with the items of each in turn.
        let mut by_label: Vec<_> = results.iter().map(|(id, items)| (names.first_with_label_of(id), items)).collect();
        by_label.sort_by_key(|&(id, _)| id);
        let by_label = by_label.chunk_by(|one, other| one.0 == other.0);
        let is_whole = |own: &&[(u32, Result<_, _>)]| own.iter().all(|(_, items)| items.is_ok());
        for (index, own) in by_label.clone().filter(is_whole).enumerate() {
            push_key(out, names, index, own[0].0);
            let mut separator = b'[';
            for items in own.iter().filter_map(|(_, items)| items.as_ref().ok()) {
                let array = &mut self.by_group[items.group()];
                if array.end == 0 {
                    array.start = self.arrays.len();
                    items.write_json(&mut self.arrays);
                    array.end = self.arrays.len();
                }
                if let [b'[', inner @ .., b']'] = self.arrays[array.clone()].as_bytes()
                    && !inner.is_empty()
                {
                    out.push(std::mem::replace(&mut separator, b','));
                    out.extend_from_slice(inner);
                    drain(out);
                }
            }
            out.extend_from_slice(if separator == b'[' { b"[]" } else { b"]" });
        }
        out.push(b'}');
        let first_error = |own: &[(u32, Result<_, ResultError>)]| {
            Some((own[0].0, own.iter().find_map(|(_, items)| items.as_ref().err().copied())?))
        };
        let mut errors = by_label.filter_map(first_error).enumerate().peekable();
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
