//! Messages cut out of a document: its records, or its start up to one element.

use std::ffi::CString;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList};

use crate::answers::{self, message_error};
use crate::message::HeldMessage;
use crate::pace::Pace;
use crate::properties::Properties;
use crate::stream::{Cutter, Supply};

import_exception!(xsieve, PathWarning);

fn warn(py: Python, hint: Option<String>) -> PyResult<()> {
    hint.map_or(Ok(()), |hint| PyErr::warn(py, &py.get_type::<PathWarning>(), &CString::new(hint)?, 1))
}

/// The records of one document, from Engine.records. It gives a Record for each one that has closed.
///
/// Iterating raises MessageError at the document's first fault, and warns with PathWarning if it has no record.
#[pyclass(module = "xsieve")]
pub(crate) struct Records {
    engine: xsieve::Engine,
    /// The lock is never taken, and only lets the class be shared.
    records: Mutex<xsieve::Records>,
    supply: Supply,
    properties: (Properties, Range<usize>),
    scope: Option<PyBackedStr>,
    has_warned: bool,
    pace: Pace,
}

impl Records {
    pub(crate) fn new(
        engine: &xsieve::Engine,
        records: xsieve::Records,
        source: Option<&Bound<PyAny>>,
        given: Option<&Bound<PyAny>>,
        scope: Option<PyBackedStr>,
    ) -> PyResult<Self> {
        let mut properties = Properties::default();
        let row = given.map_or(Ok(0..0), |given| properties.read(given))?;
        Ok(Self {
            engine: engine.clone(),
            records: Mutex::new(records),
            supply: Supply::new(source)?,
            properties: (properties, row),
            scope,
            has_warned: false,
            pace: Pace::default(),
        })
    }

    fn next_closed(&mut self, py: Python) -> PyResult<Option<Record>> {
        let (records, (properties, row)) = (unlocked(&mut self.records), &self.properties);
        let number = records.count() + 1;
        self.engine.with_matcher(|matcher| {
            matcher.set_scope(self.scope.as_deref());
            let next = self.pace.run(py, !matcher.is_current(), || records.next_record(matcher, properties.get(row)));
            let Some((message, matches)) = next.map_err(|error| message_error(&error))? else { return Ok(None) };
            let message = PyBytes::new(py, message).unbind();
            let matches = answers::matches(py, matches.ids(), matches.undecided()).map(Bound::unbind);
            Ok(Some(Record { number, message, matches }))
        })
    }
}

impl Cutter for xsieve::Records {
    fn feed(&mut self, chunk: &[u8]) {
        self.feed(chunk);
    }

    fn finish(&mut self) {
        self.finish();
    }
}

fn unlocked<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}

#[pymethods]
impl Records {
    /// Takes the next bytes of the document, which may be split anywhere. Returns itself, to iterate over.
    fn feed<'py>(mut this: PyRefMut<'py, Self>, chunk: Bound<PyAny>) -> PyResult<PyRefMut<'py, Self>> {
        let Self { records, supply, .. } = &mut *this;
        supply.pass(Some(chunk), unlocked(records)).map(|()| this)
    }

    /// Says that no more bytes will come. Returns itself: iterate over it, since a cut-off document raises only then.
    fn finish(mut this: PyRefMut<Self>) -> PyResult<PyRefMut<Self>> {
        let Self { records, supply, .. } = &mut *this;
        supply.pass(None, unlocked(records)).map(|()| this)
    }

    /// The Origin of the record that it has just given, for Engine.locate. Raises ValueError if there is none.
    fn origin<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static ORIGIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let refusal = || PyValueError::new_err("no record has just been given; ask for each origin while iterating");
        let xsieve::Origin { offset, line, column } = unlocked(&mut self.records).origin().ok_or_else(refusal)?;
        ORIGIN.import(py, "xsieve", "Origin")?.call1((offset, line, column))
    }

    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Record>> {
        loop {
            if let Some(record) = self.next_closed(py).inspect_err(|_| self.supply.close())? {
                return Ok(Some(record));
            }
            let records = unlocked(&mut self.records);
            if !self.supply.read(py, records)? {
                let hint = records.hint().filter(|_| !std::mem::replace(&mut self.has_warned, true));
                return warn(py, hint).map(|()| None);
            }
        }
    }
}

/// One record of a document, and its answer.
#[pyclass(frozen, module = "xsieve")]
pub(crate) struct Record {
    /// Its place among the records, from 1.
    #[pyo3(get)]
    number: u64,
    /// The record in its context, as a message of its own in UTF-8: for Engine.results, or to pass on.
    /// Of a context over 8 KiB it has only what the subscriptions can read.
    #[pyo3(get)]
    message: Py<PyBytes>,
    matches: PyResult<Py<PyList>>,
}

#[pymethods]
impl Record {
    /// The ids that match, ascending. Raises UndecidedError as Engine.match does.
    #[getter]
    fn matches(&self, py: Python) -> PyResult<Py<PyList>> {
        self.matches.as_ref().map(|ids| ids.clone_ref(py)).map_err(|error| error.clone_ref(py))
    }

    fn __repr__(&self, py: Python) -> String {
        let matches = self.matches.as_ref().map_or("undecided".into(), |ids| format!("matches={}", ids.bind(py)));
        format!("<xsieve.Record number={} {matches}>", self.number)
    }
}

/// Cuts messages short after the first element at a path. It comes from Engine.until, and threads may share it.
#[pyclass(frozen, module = "xsieve")]
pub(crate) struct Until {
    until: Mutex<xsieve::Until>,
    pace: Pace,
}

impl From<xsieve::Until> for Until {
    fn from(until: xsieve::Until) -> Self {
        Self { until: Mutex::new(until), pace: Pace::default() }
    }
}

#[pymethods]
impl Until {
    /// The message as if it ended with the element, in UTF-8, for any of the methods that match. The rest is not read.
    ///
    /// A message with no such element is given whole, with a PathWarning.
    /// Raises MessageError if a fault or a limit keeps the element from being found, and IncompleteError if the message
    /// stops before the element ends.
    fn cut<'py>(&self, py: Python<'py>, message: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        let held = HeldMessage::new(message)?;
        let message = held.view();
        let cut = self.pace.run(py, false, || {
            let mut until = self.until.lock().unwrap_or_else(PoisonError::into_inner);
            Ok((until.cut(message)?.to_vec(), until.hint()))
        });
        let (start, hint) = cut.map_err(|error| message_error(&error))?;
        warn(py, hint)?;
        Ok(PyBytes::new(py, &start))
    }
}
