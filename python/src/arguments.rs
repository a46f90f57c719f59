//! Checks arguments, with errors that say what was wanted.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyByteArray, PyBytes, PyIterator, PyList, PyMapping, PyMemoryView, PyString, PyTuple};

use crate::answers::SubscriptionError;

#[cold]
pub(crate) fn wrong_type(wanted: &str, found: &Bound<PyAny>) -> PyErr {
    match found.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("{wanted}, not {name}")),
        Err(error) => error,
    }
}

/// Says which item of an iterable the error is about.
#[cold]
pub(crate) fn at_index(py: Python, error: PyErr, index: usize) -> PyErr {
    _ = error.add_note(py, format!("at index {index}"));
    error
}

/// Iterates over `items`, unless it is one string, whose characters nobody means.
pub(crate) fn iterate<'py>(items: &Bound<'py, PyAny>, wanted: &str) -> PyResult<Bound<'py, PyIterator>> {
    let is_string = items.is_instance_of::<PyString>()
        || items.is_instance_of::<PyBytes>()
        || items.is_instance_of::<PyByteArray>()
        || items.is_instance_of::<PyMemoryView>();
    if is_string { Err(wrong_type(wanted, items)) } else { items.try_iter() }
}

pub(crate) fn id(id: &Bound<PyAny>) -> PyResult<u32> {
    id.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyTypeError>(id.py()) {
            wrong_type("an id must be an int", id)
        } else if error.is_instance_of::<PyOverflowError>(id.py()) {
            let shown = id.str().map_or("this one".into(), |text| text.to_string());
            SubscriptionError::new_err(format!("an id must be from 0 to {}, and {shown} is not", u32::MAX))
        } else {
            error
        }
    })
}

pub(crate) fn text(name: &str, text: &Bound<PyAny>) -> PyResult<PyBackedStr> {
    let text = text.cast::<PyString>().map_err(|_| wrong_type(&format!("{name} must be a str"), text))?;
    text.clone().try_into()
}

/// A setting that must be at least `least`, if it is given.
pub(crate) fn count(name: &str, value: Option<i64>, least: usize) -> PyResult<Option<usize>> {
    let check = |value| {
        let refusal = || PyValueError::new_err(format!("{name} must be at least {least}, not {value}"));
        usize::try_from(value).ok().filter(|&count| count >= least).ok_or_else(refusal)
    };
    value.map(check).transpose()
}

/// Reads a mapping from prefixes to URIs. As in lxml, the prefix `None` stands for the default namespace.
pub(crate) fn bindings(namespaces: Option<&Bound<PyAny>>) -> PyResult<Vec<(String, String)>> {
    let Some(namespaces) = namespaces else { return Ok(Vec::new()) };
    let refusal = |_| wrong_type("namespaces must be a mapping from prefixes to URIs", namespaces);
    let binding = |item: Bound<PyAny>| {
        let (prefix, uri): (Option<Bound<PyAny>>, Bound<PyAny>) = item.extract()?;
        let prefix = prefix.map(|prefix| text("a prefix", &prefix)).transpose()?;
        Ok((prefix.as_deref().unwrap_or_default().to_owned(), text("a namespace URI", &uri)?.to_string()))
    };
    namespaces.cast::<PyMapping>().map_err(refusal)?.items()?.into_iter().map(binding).collect()
}

/// Reads pairs of an id and an expression, or a mapping from one to the other.
pub(crate) fn subscriptions(given: &Bound<PyAny>) -> PyResult<Vec<(u32, PyBackedStr)>> {
    let pairs = if given.cast::<PyMapping>().is_ok() { given.call_method0("items")? } else { given.clone() };
    let read = |(index, pair): (usize, PyResult<Bound<PyAny>>)| {
        if index % 4096 == 0 {
            given.py().check_signals()?;
        }
        subscription(&pair?).map_err(|error| at_index(given.py(), error, index))
    };
    iterate(&pairs, "add_many takes an iterable of (id, xpath) pairs")?.enumerate().map(read).collect()
}

fn subscription(pair: &Bound<PyAny>) -> PyResult<(u32, PyBackedStr)> {
    const WANTED: &str = "a subscription must be an (id, xpath) pair";
    let pair = match pair.cast::<PyTuple>() {
        Ok(tuple) => tuple.clone(),
        Err(_) => pair.cast::<PyList>().map_err(|_| wrong_type(WANTED, pair))?.to_tuple(),
    };
    if pair.len() != 2 {
        return Err(PyTypeError::new_err(format!("{WANTED}, not a sequence of {}", pair.len())));
    }
    Ok((id(&pair.get_item(0)?)?, text("an expression", &pair.get_item(1)?)?))
}
