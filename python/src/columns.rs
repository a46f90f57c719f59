//! Calls `xsieve._columns`, which knows the columns and tables of NumPy, pandas, Polars and Arrow.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyIterator, PyList, PyTuple};

use crate::arguments::iterate;

fn call<'py>(py: Python<'py>, function: &str, arguments: impl PyCallArgs<'py>) -> PyResult<Bound<'py, PyAny>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = MODULE.get_or_try_init(py, || py.import("xsieve._columns").map(Bound::unbind))?;
    module.bind(py).call_method1(function, arguments)
}

/// The usual iterables are no columns, and are spared a call into Python.
fn is_usual(items: &Bound<PyAny>) -> bool {
    items.is_exact_instance_of::<PyList>()
        || items.is_exact_instance_of::<PyTuple>()
        || items.is_instance_of::<PyIterator>()
}

pub(crate) fn is_column(value: &Bound<PyAny>) -> PyResult<bool> {
    Ok(!is_usual(value) && call(value.py(), "is_column", (value,))?.is_truthy()?)
}

/// Iterates over messages, which may be a column. `wanted` is the error's text if they are one string.
pub(crate) fn messages<'py>(given: &Bound<'py, PyAny>, wanted: &str) -> PyResult<Bound<'py, PyIterator>> {
    if is_usual(given) { given.try_iter() } else { iterate(&call(given.py(), "messages_of", (given,))?, wanted) }
}

/// The properties that a batch's messages all share, and an iterable with the whole properties of each if they differ.
pub(crate) fn split<'py>(
    properties: &Bound<'py, PyAny>,
    message_count: Option<usize>,
) -> PyResult<(Bound<'py, PyDict>, Option<Bound<'py, PyAny>>)> {
    if is_usual(properties) {
        return Ok((PyDict::new(properties.py()), Some(properties.clone())));
    }
    call(properties.py(), "split", (properties, message_count))?.extract()
}

/// A table that has at least these columns, if the given one has them.
pub(crate) fn narrowed<'py>(table: &Bound<'py, PyAny>, names: Vec<&str>) -> PyResult<Bound<'py, PyAny>> {
    call(table.py(), "narrowed", (table, names))
}

/// Raises TypeError if a shared list could have been meant as a column.
pub(crate) fn refuse_ambiguous(shared: &Bound<PyDict>, message_count: usize) -> PyResult<()> {
    if shared.is_empty() { Ok(()) } else { call(shared.py(), "refuse_ambiguous", (shared, message_count)).map(drop) }
}
