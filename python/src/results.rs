//! Turns a message's results into a dict.

use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList};
use xsieve::{ItemKind, Items, Results};

import_exception!(xsieve, ResultsError);

/// From each id to its list, or `ResultsError`.
pub(crate) fn to_dict<'py>(py: Python<'py>, results: Results) -> PyResult<Bound<'py, PyDict>> {
    let (lists, found) = (lists_by_group(py, results)?, PyDict::new(py));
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
