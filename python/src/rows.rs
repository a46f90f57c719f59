//! The answers of a batch, as the engine gave them or as they came out of a pickle.

use std::collections::BTreeMap;

use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::answers::{self, MessageError, Refusal};

/// The offsets and the ids in little-endian bytes, and by index the refusals and the undecided ids.
pub(crate) type Pickled<Bytes> = (Bytes, Bytes, BTreeMap<usize, Refusal>, BTreeMap<usize, Vec<u32>>);

pub(crate) enum Rows {
    /// With the true causes for the rows that could not be read, for which the engine refused an empty message.
    Matched(xsieve::Batch, BTreeMap<usize, Refusal>),
    Unpickled {
        offsets: Vec<i64>,
        ids: Vec<u32>,
        refused: BTreeMap<usize, Refusal>,
        undecided: BTreeMap<usize, Vec<u32>>,
    },
}

impl Rows {
    pub(crate) fn offsets(&self) -> &[i64] {
        match self {
            Self::Matched(batch, _) => batch.offsets(),
            Self::Unpickled { offsets, .. } => offsets,
        }
    }

    pub(crate) fn ids(&self) -> &[u32] {
        match self {
            Self::Matched(batch, _) => batch.ids(),
            Self::Unpickled { ids, .. } => ids,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.offsets().len() - 1
    }

    /// What `match` gave for a message.
    pub(crate) fn get<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyList>> {
        let out_of_range = || PyIndexError::new_err("batch index out of range");
        match self {
            Self::Matched(batch, unread) => {
                let refuse = |error| MessageError::new_err(refusal(unread, index, error));
                let matches = batch.get(index).ok_or_else(out_of_range)?.map_err(refuse)?;
                answers::matches(py, matches.ids(), matches.undecided())
            }
            Self::Unpickled { offsets, ids, refused, undecided } => {
                let &[start, end] = offsets.get(index..).and_then(<[i64]>::first_chunk).ok_or_else(out_of_range)?;
                if let Some(refusal) = refused.get(&index) {
                    return Err(MessageError::new_err(refusal.clone()));
                }
                let undecided = undecided.get(&index).map_or(&[][..], Vec::as_slice);
                answers::matches(py, &ids[start as usize..end as usize], undecided)
            }
        }
    }

    /// The messages that were refused, ascending.
    pub(crate) fn refused(&self) -> Vec<usize> {
        match self {
            Self::Matched(batch, _) => batch.errors().iter().map(|entry| entry.0).collect(),
            Self::Unpickled { refused, .. } => refused.keys().copied().collect(),
        }
    }

    /// The messages that left something undecided, ascending.
    pub(crate) fn undecided(&self) -> Vec<usize> {
        match self {
            Self::Matched(batch, _) => batch.undecided().iter().map(|entry| entry.0).collect(),
            Self::Unpickled { undecided, .. } => undecided.keys().copied().collect(),
        }
    }

    pub(crate) fn pickle(&self) -> Pickled<Vec<u8>> {
        let (refused, undecided) = match self {
            Self::Matched(batch, unread) => (
                batch.errors().iter().map(|(index, error)| (*index, refusal(unread, *index, error))).collect(),
                batch.undecided().iter().map(|(index, ids)| (*index, ids.to_vec())).collect(),
            ),
            Self::Unpickled { refused, undecided, .. } => (refused.clone(), undecided.clone()),
        };
        let offsets = self.offsets().iter().flat_map(|offset| offset.to_le_bytes()).collect();
        (offsets, self.ids().iter().flat_map(|id| id.to_le_bytes()).collect(), refused, undecided)
    }

    pub(crate) fn unpickle((offsets, ids, refused, undecided): Pickled<&[u8]>) -> PyResult<Self> {
        let offsets: Vec<_> = offsets.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect();
        let ids: Vec<_> = ids.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        if offsets.first() != Some(&0) || offsets.last() != Some(&(ids.len() as i64)) || !offsets.is_sorted() {
            return Err(PyValueError::new_err("the pickled batch is damaged: its offsets do not fit its ids"));
        }
        Ok(Self::Unpickled { offsets, ids, refused, undecided })
    }
}

fn refusal(unread: &BTreeMap<usize, Refusal>, index: usize, error: &xsieve::MessageError) -> Refusal {
    unread.get(&index).cloned().unwrap_or_else(|| answers::refusal(error))
}
