//! Turns the engine's answers and refusals into lists and exceptions.

use std::cell::Cell;
use std::fmt::Display;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::types::PyList;
use xsieve::IdSorter;

import_exception!(xsieve, IncompleteError);
import_exception!(xsieve, LoadError);
import_exception!(xsieve, MessageError);
import_exception!(xsieve, SubscriptionError);
import_exception!(xsieve, UndecidedError);

/// The ids that match, or `UndecidedError`.
#[inline]
pub(crate) fn matches<'py>(py: Python<'py>, ids: &[u32], undecided_ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    unless_undecided(ascending(py, ids)?, undecided_ids)
}

#[inline]
pub(crate) fn unless_undecided<'py>(matches: Bound<'py, PyList>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    if ids.is_empty() { Ok(matches) } else { Err(undecided(matches, ids)?) }
}

#[inline]
pub(crate) fn ascending<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    thread_local! {
        static SORTER: Cell<IdSorter> = Cell::default();
    }
    if ids.is_sorted() {
        return PyList::new(py, ids);
    }
    // It is taken, not borrowed: making the list can run a finalizer that matches too.
    let mut sorter = SORTER.try_with(Cell::take).unwrap_or_default();
    let list = PyList::new(py, sorter.sort(ids));
    _ = SORTER.try_with(|slot| slot.set(sorter));
    list
}

#[cold]
fn undecided(matches: Bound<PyList>, ids: &[u32]) -> PyResult<PyErr> {
    let undecided = ascending(matches.py(), ids)?;
    let others = if ids.len() > 1 { format!(" and {} more", ids.len() - 1) } else { String::new() };
    let text = format!(
        "the work budget or the time ran out for subscription {}{others}; see this error's .matches and .undecided",
        undecided.get_item(0)?
    );
    Ok(UndecidedError::new_err((text, matches.unbind(), undecided.unbind())))
}

/// The arguments of a `MessageError`: its text, cause, line and column.
pub(crate) type Refusal = (String, String, Option<usize>, Option<usize>);

pub(crate) fn refusal(error: &xsieve::MessageError) -> Refusal {
    (error.to_string(), error.cause().to_owned(), Some(error.line()), Some(error.column()))
}

pub(crate) fn placeless_refusal(cause: String) -> Refusal {
    (cause.clone(), cause, None, None)
}

/// Turns an error in reading one row of a batch into that row's refusal. Others, such as Ctrl-C, stay errors.
#[cold]
pub(crate) fn row_refusal(py: Python, error: PyErr) -> PyResult<Refusal> {
    if !error.is_instance_of::<PyTypeError>(py) && !error.is_instance_of::<PyValueError>(py) {
        return Err(error);
    }
    let notes: Vec<String> =
        error.value(py).getattr_opt("__notes__")?.map_or(Ok(Vec::new()), |notes| notes.extract())?;
    Ok(placeless_refusal(notes.iter().fold(error.value(py).to_string(), |text, note| text + ", " + note)))
}

#[cold]
pub(crate) fn message_error(error: &xsieve::MessageError) -> PyErr {
    if error.is_incomplete() { IncompleteError::new_err(refusal(error)) } else { MessageError::new_err(refusal(error)) }
}

#[cold]
pub(crate) fn subscription_error(error: xsieve::SubscriptionError) -> PyErr {
    let text = with_excerpt(&error, error.excerpt());
    SubscriptionError::new_err((text, error.cause().to_owned(), error.id(), error.column(), (), error.line()))
}

/// One error for all the refusals of a set of changes.
#[cold]
pub(crate) fn changes_error(py: Python, refused: Vec<xsieve::SubscriptionError>) -> PyErr {
    let cause = format!(
        "{} change{} refused, so none was made",
        refused.len(),
        if refused.len() == 1 { " is" } else { "s are" }
    );
    let report =
        refused.iter().fold(format!("{cause}:"), |report, error| report + "\n" + &with_excerpt(error, error.excerpt()));
    let errors: Vec<_> = refused.into_iter().map(|error| subscription_error(error).into_value(py)).collect();
    SubscriptionError::new_err((report, cause, None::<u32>, None::<usize>, errors))
}

pub(crate) fn with_excerpt(error: &impl Display, excerpt: Option<&str>) -> String {
    excerpt.unwrap_or_default().lines().fold(error.to_string(), |text, line| text + "\n    " + line)
}
