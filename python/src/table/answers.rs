//! Gathers the answers for a table's rows, in the layout that Arrow has for them.

use std::sync::Arc;

use arrow_array::{ArrayRef, LargeListArray, LargeStringArray, RecordBatch, UInt32Array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use xsieve::{IdSorter, Matches, Results};

/// Lists in a row. List `n` is `items[offsets[n]..offsets[n + 1]]`.
struct Lists<T> {
    items: Vec<T>,
    offsets: Vec<i64>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { items: Vec::new(), offsets: vec![0] }
    }
}

impl<T: Copy> Lists<T> {
    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    fn push(&mut self, items: &[T]) {
        self.items.extend_from_slice(items);
        self.offsets.push(self.items.len() as i64);
    }

    /// Adds empty lists until there are so many. A column that most rows leave empty is filled only on demand.
    #[inline]
    fn pad(&mut self, len: usize) -> &mut Self {
        self.offsets.resize(len + 1, self.items.len() as i64);
        self
    }

    /// Moves the lists of `later` here, to start as the list number `first`.
    fn append(&mut self, first: usize, later: &mut Self) {
        if later.len() > 0 {
            let start = self.pad(first).items.len() as i64;
            self.offsets.extend(later.offsets.drain(1..).map(|offset| start + offset));
            self.items.append(&mut later.items);
        }
    }

    fn into_parts(mut self, len: usize) -> (OffsetBuffer<i64>, Vec<T>) {
        // Zeros cost nothing until they are read.
        let offsets = if self.items.is_empty() { vec![0; len + 1] } else { std::mem::take(&mut self.pad(len).offsets) };
        // SAFETY: they start at 0, and each is the length of a vector that has only grown.
        (unsafe { OffsetBuffer::new_unchecked(offsets.into()) }, self.items)
    }
}

#[derive(Default)]
pub(super) struct Answers {
    /// It has a list for each row. The others may stop short.
    ids: Lists<u32>,
    /// A list of as many nothings as the row has names, and the bytes of each name.
    names: Lists<()>,
    name_texts: Lists<u8>,
    undecided: Lists<u32>,
    errors: Lists<u8>,
    results: Lists<u8>,
    /// The rows that have no answer, and all that have an error, ascending.
    refused: Vec<usize>,
    faulty: Vec<usize>,
    sorter: IdSorter,
    json: String,
}

impl Answers {
    #[inline]
    pub(super) fn push(&mut self, matches: Matches) {
        if !matches.undecided().is_empty() {
            self.undecided.pad(self.ids.len()).push(self.sorter.sort(matches.undecided()));
        }
        self.ids.push(self.sorter.sort(matches.ids()));
    }

    /// For the last row.
    #[inline]
    pub(super) fn set_names(&mut self, names: &[&str]) {
        if !names.is_empty() {
            self.names.pad(self.ids.len() - 1).push(&vec![(); names.len()]);
            names.iter().for_each(|name| self.name_texts.push(name.as_bytes()));
        }
    }

    /// For the last row. Duplicate subscriptions each repeat their results here, so those count against `most_bytes`.
    pub(super) fn set_results(&mut self, results: Results, most_bytes: usize) {
        let (mut json, mut error) = (std::mem::take(&mut self.json), None);
        json.clear();
        json.push('{');
        for (id, items) in results.iter() {
            match items {
                Ok(items) if json.len() <= most_bytes => {
                    json.extend([if json.len() > 1 { ",\"" } else { "\"" }, itoa::Buffer::new().format(id), "\":"]);
                    items.write_json(&mut json);
                }
                Ok(_) => _ = error.get_or_insert((id, xsieve::ResultError::TotalTooLarge(most_bytes))),
                Err(cause) => _ = error.get_or_insert((id, cause)),
            }
        }
        json.push('}');
        self.results.pad(self.ids.len() - 1).push(json.as_bytes());
        self.json = json;
        error.into_iter().for_each(|(id, cause)| self.set_error(&format!("subscription {id}: {cause}")));
    }

    #[cold]
    pub(super) fn refuse(&mut self, error: &str) {
        self.refused.push(self.ids.len());
        self.ids.push(&[]);
        self.set_error(error);
    }

    fn set_error(&mut self, error: &str) {
        self.faulty.push(self.ids.len() - 1);
        self.errors.pad(self.ids.len() - 1).push(error.as_bytes());
    }

    /// Leaves `later` empty.
    pub(super) fn append(&mut self, later: &mut Self) {
        let rows = self.ids.len();
        self.ids.append(rows, &mut later.ids);
        self.names.append(rows, &mut later.names);
        self.name_texts.append(self.name_texts.len(), &mut later.name_texts);
        self.undecided.append(rows, &mut later.undecided);
        self.errors.append(rows, &mut later.errors);
        self.results.append(rows, &mut later.results);
        self.refused.extend(later.refused.drain(..).map(|row| rows + row));
        self.faulty.extend(later.faulty.drain(..).map(|row| rows + row));
    }

    pub(super) fn into_batch(self, has_results: bool) -> RecordBatch {
        let (rows, name_count) = (self.ids.len(), self.name_texts.len());
        let answered = (!self.refused.is_empty()).then(|| validity(rows, &self.refused, false));
        let texts = |lists: Lists<u8>, len, nulls| -> ArrayRef {
            let (offsets, bytes) = lists.into_parts(len);
            // SAFETY: the offsets are within the bytes, which are those of one `str` after another.
            Arc::new(unsafe { LargeStringArray::new_unchecked(offsets, bytes.into(), nulls) })
        };
        let list = |offsets, items: ArrayRef| -> ArrayRef {
            let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            Arc::new(LargeListArray::new(field, offsets, items, answered.clone()))
        };
        let [ids, undecided] = [self.ids, self.undecided].map(|lists| {
            let (offsets, ids) = lists.into_parts(rows);
            list(offsets, Arc::new(UInt32Array::from(ids)))
        });
        let names = list(self.names.into_parts(rows).0, texts(self.name_texts, name_count, None));
        let errors = texts(self.errors, rows, Some(validity(rows, &self.faulty, true)));
        let results = has_results.then(|| ("results", texts(self.results, rows, answered.clone())));
        let columns =
            [("ids", ids), ("names", names), ("undecided", undecided), ("error", errors)].into_iter().chain(results);
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
            .expect("each has all the rows")
    }
}

/// Either the `listed` rows are valid, or all the others.
fn validity(rows: usize, listed: &[usize], are_valid: bool) -> NullBuffer {
    let mut bits = BooleanBufferBuilder::new(rows);
    bits.append_n(rows, !are_valid);
    listed.iter().for_each(|&row| bits.set_bit(row, are_valid));
    bits.finish().into()
}
