//! `--results` and `--locations`: what each match selects and where, as members of its message's answer.

use std::ops::Range;

use xsieve::{Items, ResultError, Results};

use super::answers::{Names, push_string};

/// The results of the subscriptions that have one label, each with the first id of that label.
type Labelled<'a, 'r> = &'a [(u32, Result<Items<'r>, ResultError>)];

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
        has_locations: bool,
        mut drain: impl FnMut(&mut Vec<u8>),
    ) {
        // Subscriptions with one label have one array, with the items of each in turn.
        let mut by_label: Vec<_> = results.iter().map(|(id, items)| (names.first_with_label_of(id), items)).collect();
        by_label.sort_by_key(|&(id, _)| id);
        let by_label = by_label.chunk_by(|one, other| one.0 == other.0);
        let whole = by_label.clone().filter(|own| own.iter().all(|(_, items)| items.is_ok()));
        self.by_group.resize(results.iter().len(), 0..0);
        out.extend_from_slice(br#","results":"#);
        self.push_arrays(out, names, whole.clone(), Items::write_json, &mut drain);
        if has_locations {
            out.extend_from_slice(br#","locations":"#);
            self.push_arrays(out, names, whole, Items::write_locations_json, &mut drain);
        }
        let first_error =
            |own: Labelled| Some((own[0].0, own.iter().find_map(|(_, items)| items.as_ref().err().copied())?));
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

    /// Appends an object with an array for each label. `write` gives that of one subscription.
    fn push_arrays<'a, 'r: 'a>(
        &mut self,
        out: &mut Vec<u8>,
        names: &Names,
        by_label: impl Iterator<Item = Labelled<'a, 'r>>,
        write: impl Fn(&Items<'r>, &mut String),
        mut drain: impl FnMut(&mut Vec<u8>),
    ) {
        self.arrays.clear();
        self.by_group.fill(0..0);
        out.push(b'{');
        for (index, own) in by_label.enumerate() {
            push_key(out, names, index, own[0].0);
            let mut separator = b'[';
            for items in own.iter().filter_map(|(_, items)| items.as_ref().ok()) {
                let array = &mut self.by_group[items.group()];
                if array.end == 0 {
                    array.start = self.arrays.len();
                    write(items, &mut self.arrays);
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
    }
}

fn push_key(out: &mut Vec<u8>, names: &Names, index: usize, id: u32) {
    if index > 0 {
        out.push(b',');
    }
    names.push_quoted(out, id);
    out.push(b':');
}
