//! Matches the messages of an iterable, and presents the answers.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyList, PyMemoryView, PyTuple, PyType};
use pyo3::{PyTraverseError, PyTypeInfo, PyVisit, ffi};

use crate::array::{self, Column};
use crate::chunk::{Chunk, Scopes, Source};
use crate::pace::ChunkSize;
use crate::rows::{Pickled, Rows};
use crate::{answers, arguments};

/// The answers of Engine.match_batch, one row for each message.
///
/// batch[i] is what Engine.match gives for message i, and raises what it raises.
/// offsets and ids hold all rows as compressed sparse rows.
#[pyclass(frozen, sequence, module = "xsieve")]
pub(crate) struct Batch {
    rows: Arc<Rows>,
    errors: OnceLock<Py<PyDict>>,
    undecided: OnceLock<Py<PyDict>>,
}

impl From<Rows> for Batch {
    fn from(rows: Rows) -> Self {
        Self { rows: Arc::new(rows), errors: OnceLock::new(), undecided: OnceLock::new() }
    }
}

impl Batch {
    pub(crate) fn gather<'py>(
        engine: &xsieve::Engine,
        messages: &Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        scopes: Option<Scopes>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (py, threads) = (messages.py(), xsieve::Engine::batch_threads(threads));
        let (mut rows, mut unread, mut chunk) = (xsieve::Batch::new(), BTreeMap::new(), Chunk::default());
        let mut source = Source::new(messages, properties, &mut chunk)?;
        let (mut size, mut has_ended) = (ChunkSize::new(threads), false);
        while !has_ended {
            let mut bytes = 0;
            while size.has_room(chunk.len(), bytes) {
                let drawn = source.draw(&mut chunk);
                let Some(more) = drawn.map_err(|error| arguments::at_index(py, error, rows.len() + chunk.len()))?
                else {
                    has_ended = true;
                    break;
                };
                bytes += more;
            }
            py.detach(|| {
                size.time(bytes, || chunk.match_into(&mut rows, &mut unread, engine, scopes.as_ref(), threads))
            });
            source.clear(&mut chunk);
            py.check_signals()?;
        }
        source.finish(rows.len())?;
        scopes.map_or(Ok(()), |scopes| scopes.check(rows.len()))?;
        Ok(Rows::Matched(rows, unread).into())
    }

    /// A dict from each of the indexes to the `E` that its row raises. It is made once, and then kept.
    fn raised<'py, E: PyTypeInfo>(
        &self,
        py: Python<'py>,
        kept: &OnceLock<Py<PyDict>>,
        indexes: fn(&Rows) -> Vec<usize>,
    ) -> PyResult<Bound<'py, PyDict>> {
        if let Some(errors) = kept.get() {
            return Ok(errors.bind(py).clone());
        }
        let errors = PyDict::new(py);
        for index in indexes(&self.rows) {
            match self.rows.get(py, index) {
                Err(error) if error.is_instance_of::<E>(py) => errors.set_item(index, error)?,
                other => _ = other?,
            }
        }
        _ = kept.set(errors.clone().unbind());
        Ok(errors)
    }
}

#[pymethods]
impl Batch {
    /// Where each message's ids start, and lastly where they all end: a read-only buffer of int64.
    #[getter]
    fn offsets<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        array::view(py, &self.rows, Column::Offsets)
    }

    /// The ids that match, message after message: a read-only buffer of uint32.
    ///
    /// A row is not sorted. A refused message has an empty one, so check errors, and undecided too.
    #[getter]
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        array::view(py, &self.rows, Column::Ids)
    }

    /// The MessageError of each message that was refused, by ascending index.
    #[getter]
    fn errors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.raised::<answers::MessageError>(py, &self.errors, Rows::refused)
    }

    /// The UndecidedError of each message that left something undecided, by ascending index. Its matches stand.
    #[getter]
    fn undecided<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.raised::<answers::UndecidedError>(py, &self.undecided, Rows::undecided)
    }

    fn __len__(&self) -> usize {
        self.rows.len()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Bound<'py, PyList>> {
        let index = usize::try_from(index).unwrap_or_else(|_| self.rows.len().wrapping_add_signed(index));
        let is_of_row = |error: &PyErr| !error.is_instance_of::<PyIndexError>(py);
        self.rows
            .get(py, index)
            .map_err(|error| if is_of_row(&error) { arguments::at_index(py, error, index) } else { error })
    }

    fn __iter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, PyAny>> {
        // SAFETY: `this` is a sequence, and the call gives a new reference, or null with an exception set.
        unsafe { Bound::from_owned_ptr_or_err(this.py(), ffi::PySeqIter_New(this.as_ptr())) }
    }

    fn __repr__(&self) -> String {
        let (messages, matches, errors) = (self.rows.len(), self.rows.ids().len(), self.rows.refused().len());
        let undecided = match self.rows.undecided().len() {
            0 => String::new(),
            count => format!(" undecided={count}"),
        };
        format!("<xsieve.Batch messages={messages} matches={matches} errors={errors}{undecided}>")
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>().getattr("_unpickle")?, (py.detach(|| self.rows.pickle()),)).into_pyobject(py)
    }

    #[classmethod]
    fn _unpickle(_class: &Bound<PyType>, parts: Pickled<PyBackedBytes>) -> PyResult<Self> {
        let (offsets, ids, refused, undecided) = parts;
        Rows::unpickle((&offsets, &ids, refused, undecided)).map(Self::from)
    }

    // An error that has been raised holds the frame that holds the batch.
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(self.errors.get())?;
        visit.call(self.undecided.get())
    }
}
