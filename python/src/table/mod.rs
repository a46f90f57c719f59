//! Takes a table through Arrow's C stream interface, and gives its answers through the same.

mod answers;
mod cells;
mod run;

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arguments::wrong_type;
use crate::columns;
use answers::Answers;
pub(crate) use run::Request;
use run::{Columns, Run};

const STREAM: &CStr = c"arrow_array_stream";

/// The answers of Engine.match_table, a row for each of its rows. Read it as with pyarrow.table or polars.DataFrame.
///
/// ids, names and undecided are sorted lists, and error is text. A refused or null message has null lists.
/// The answers for a table can be read many times, and those for a stream of batches once.
#[pyclass(frozen, module = "xsieve")]
pub(crate) struct Table {
    schema: SchemaRef,
    batches: Batches,
}

enum Batches {
    Matched(Vec<RecordBatch>),
    /// They are matched as they are read.
    Pending(Arc<Pending>),
}

struct Pending {
    run: Mutex<Run>,
    has_started: AtomicBool,
}

impl Table {
    pub(crate) fn new(engine: &xsieve::Engine, table: &Bound<PyAny>, request: Request) -> PyResult<Self> {
        const WANTED: &str = "match_table takes a table or a stream of batches, with __arrow_c_stream__";
        if !table.get_type().hasattr("__arrow_c_stream__")? {
            return Err(wrong_type(WANTED, table));
        }
        let names = request.message.iter().chain(&request.properties).chain(&request.scope);
        let (py, table) = (table.py(), columns::narrowed(table, names.map(String::as_str).collect())?);
        let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        // SAFETY: a capsule of this name holds such a stream. Taking it leaves one that has been released.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(capsule.pointer_checked(Some(STREAM))?.as_ptr().cast()) };
        let input = py.detach(|| RecordBatchStreamReader::try_new(stream));
        let input =
            input.map_err(|error| PyTypeError::new_err(format!("{WANTED}; this one cannot be read: {error}")))?;
        Columns::new(&request, &RecordBatch::new_empty(input.schema()))?;
        let schema = Answers::default().into_batch(request.results).schema();
        let mut run = Run::new(engine, request, input);
        let batches = if table.get_type().hasattr("__len__")? {
            Batches::Matched(py.detach(|| std::iter::from_fn(|| run.next().transpose()).collect::<PyResult<_>>())?)
        } else {
            Batches::Pending(Arc::new(Pending { run: Mutex::new(run), has_started: AtomicBool::new(false) }))
        };
        Ok(Self { schema, batches })
    }
}

impl Pending {
    /// Its reader may hold the interpreter lock, or be a thread that Python does not know.
    fn next(&self) -> Result<Option<RecordBatch>, ArrowError> {
        self.has_started.store(true, Relaxed);
        let next = Python::try_attach(|py| {
            let next = py.detach(|| self.run.lock().unwrap_or_else(PoisonError::into_inner).next());
            next.map_err(|error| {
                // Only its text can pass through the reader, which raises an error of its own. So Ctrl-C is sent again,
                // once the text is made: that would take it in too.
                let text = error.to_string().replace('\0', "");
                if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                    // SAFETY: it may be called at any time.
                    unsafe { pyo3::ffi::PyErr_SetInterrupt() };
                }
                text
            })
        });
        next.unwrap_or_else(|| Err("Python is shutting down".into()))
            .map_err(|cause| ArrowError::ExternalError(cause.into()))
    }
}

#[pymethods]
impl Table {
    /// Arrow's C stream of the answers. Their schema is always the same.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches: Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send> = match &self.batches {
            Batches::Matched(batches) => Box::new(batches.clone().into_iter().map(Ok)),
            Batches::Pending(pending) if pending.has_started.load(Relaxed) => {
                return Err(PyValueError::new_err("the answers for a stream of batches can be read only once"));
            }
            Batches::Pending(pending) => {
                let pending = Arc::clone(pending);
                Box::new(std::iter::from_fn(move || pending.next().transpose()))
            }
        };
        let reader = RecordBatchIterator::new(batches, Arc::clone(&self.schema));
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }

    /// Arrow's C schema of the answers.
    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        PyCapsule::new_with_value(
            py,
            FFI_ArrowSchema::try_from(&*self.schema).expect("Arrow has these types"),
            c"arrow_schema",
        )
    }

    fn __repr__(&self) -> String {
        let columns: Vec<_> = self.schema.fields().iter().map(|field| field.name()).collect();
        match &self.batches {
            Batches::Matched(all) => format!(
                "<xsieve.Table rows={} columns={columns:?}>",
                all.iter().map(RecordBatch::num_rows).sum::<usize>()
            ),
            Batches::Pending(_) => format!("<xsieve.Table columns={columns:?}>"),
        }
    }
}
