//! Turns a message's results into a dict.

use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};
use xsieve::{ItemKind, Items, Location, Results};

import_exception!(xsieve, ResultsError);

/// From each id to its list, or `ResultsError`. With locations, each item is paired with its own.
pub(crate) fn to_dict<'py>(py: Python<'py>, results: Results, has_locations: bool) -> PyResult<Bound<'py, PyDict>> {
    let (mut lists, found) = (lists_by_group(py, results)?, PyDict::new(py));
    if has_locations {
        let mut plain = std::mem::replace(&mut lists, vec![None; results.iter().len()]);
        for items in results.iter().filter_map(|(_, items)| items.ok()) {
            if let Some(list) = plain[items.group()].take() {
                lists[items.group()] = Some(with_locations(list, items)?);
            }
        }
    }
    for (id, items) in results.iter() {
        if let Ok(items) = items {
            found.set_item(id, &lists[items.group()])?;
        }
    }
    if results.is_complete() { Ok(found) } else { Err(incomplete(found, results)?) }
}

/// Strings are made here. Records and numbers are left to one call of `json.loads`.
fn lists_by_group<'py>(py: Python<'py>, results: Results) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (mut lists, mut json, mut in_json) = (vec![None; results.iter().len()], String::new(), Vec::new());
    for items in results.iter().filter_map(|(_, items)| items.ok()) {
        lists[items.group()] = match lists[items.group()] {
            Some(_) => continue,
            None if are_strings(items) => Some(PyList::new(py, items.iter().map(|item| item.text))?.into_any()),
            None => {
                json.push(if in_json.is_empty() { '[' } else { ',' });
                items.write_json(&mut json);
                in_json.push(items.group());
                Some(py.None().into_bound(py))
            }
        };
    }
    if !in_json.is_empty() {
        let loaded = LOADS.import(py, "json", "loads")?.call1((json + "]",))?;
        for (group, list) in in_json.into_iter().zip(loaded.cast::<PyList>()?) {
            lists[group] = Some(list);
        }
    }
    Ok(lists)
}

fn with_locations<'py>(list: Bound<'py, PyAny>, items: Items) -> PyResult<Bound<'py, PyAny>> {
    static LOCATION: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let (py, pairs) = (list.py(), PyList::empty(list.py()));
    // A named tuple's own constructor is a function in Python, and slower.
    let (class, new) = (LOCATION.import(py, "xsieve", "Location")?, py.get_type::<PyTuple>().getattr("__new__")?);
    for (item, location) in list.try_iter()?.zip(items.locations()) {
        let location = location.map(|Location { line, column, path }| new.call1((class, (line, column, path))));
        pairs.append((item?, location.transpose()?))?;
    }
    Ok(pairs.into_any())
}

fn are_strings(items: Items) -> bool {
    items.iter().all(|item| matches!(item.kind, ItemKind::Xml | ItemKind::Json | ItemKind::Text))
}

#[cold]
fn incomplete(found: Bound<PyDict>, results: Results) -> PyResult<PyErr> {
    let (errors, matches) = (PyDict::new(found.py()), results.matches());
    let mut first = matches.undecided().first().map(|id| format!("the work budget ran out for subscription {id}"));
    for (id, error) in results.iter().filter_map(|(id, items)| Some((id, items.err()?))) {
        first.get_or_insert_with(|| format!("subscription {id}: {error}"));
        errors.set_item(id, error.to_string())?;
    }
    let text = first.unwrap_or_default() + "; see this error's .results, .errors and .undecided";
    let (ids, undecided) = (matches.ids().to_vec(), matches.undecided().to_vec());
    Ok(ResultsError::new_err((text, ids, undecided, found.unbind(), errors.unbind())))
}
