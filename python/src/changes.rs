//! The class `Changes`.

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use xsieve::Subscription;

use crate::answers::{changes_error, subscription_error};
use crate::entry::{self, Fields};
use crate::{arguments, files};

/// Adds, replacements and removals that take effect together, in their order. It comes from Engine.changes.
///
/// A with block commits them at its end, unless an exception ends it. The methods are as those of Engine, but a bad
/// expression or an id in use is reported by the commit.
#[pyclass(module = "xsieve")]
pub(crate) struct Changes {
    engine: xsieve::Engine,
    /// The lock is never taken, and only lets the class be shared. There is no set once it has ended.
    changes: Mutex<Option<xsieve::Changes>>,
    skip_refused: bool,
    refused: Vec<xsieve::SubscriptionError>,
}

impl Changes {
    pub(crate) fn new(engine: &xsieve::Engine, skip_refused: bool) -> Self {
        Self { engine: engine.clone(), changes: Mutex::new(Some(engine.changes())), skip_refused, refused: Vec::new() }
    }

    fn slot(&mut self) -> &mut Option<xsieve::Changes> {
        self.changes.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn open(&mut self) -> PyResult<&mut xsieve::Changes> {
        self.slot().as_mut().ok_or_else(ended)
    }

    fn gather<T: Send>(
        &mut self,
        xpath: &Bound<PyAny>,
        fields: Fields,
        change: impl FnOnce(&mut xsieve::Changes, Subscription) -> T + Send,
    ) -> PyResult<T> {
        let (py, xpath, engine) = (xpath.py(), arguments::text("an expression", xpath)?, self.engine.clone());
        let changes = self.open()?;
        let gathered =
            py.detach(|| fields.with(&engine, |like| Ok(change(changes, Subscription { xpath: &xpath, ..like }))));
        gathered.map_err(subscription_error)
    }
}

fn ended() -> PyErr {
    PyValueError::new_err("this set of changes has ended; start another with Engine.changes()")
}

#[pymethods]
impl Changes {
    /// Adds a subscription, and returns its id. If that is None, the engine picks a free one.
    #[pyo3(signature = (id, xpath, *, namespaces=None, name=None, owner=None, scope=None))]
    fn add(
        &mut self,
        id: Option<&Bound<PyAny>>,
        xpath: &Bound<PyAny>,
        namespaces: Option<&Bound<PyAny>>,
        name: Option<&Bound<PyAny>>,
        owner: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<u32> {
        let id = id.map(arguments::id).transpose()?;
        self.gather(xpath, Fields::read(namespaces, name, owner, scope)?, |changes, new| changes.add(id, new))
    }

    /// Gives an id a new expression, or adds it. It keeps the name, the owner and the scope that are not given.
    #[pyo3(signature = (id, xpath, *, namespaces=None, name=None, owner=None, scope=None))]
    fn replace(
        &mut self,
        id: &Bound<PyAny>,
        xpath: &Bound<PyAny>,
        namespaces: Option<&Bound<PyAny>>,
        name: Option<&Bound<PyAny>>,
        owner: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let id = arguments::id(id)?;
        self.gather(xpath, Fields::read(namespaces, name, owner, scope)?, |changes, new| changes.replace(id, new))
    }

    /// Adds each line of a subscriptions file, and returns {id: label}.
    #[pyo3(signature = (source, *, owner=None, scope=None))]
    fn add_file<'py>(
        &mut self,
        source: &Bound<'py, PyAny>,
        owner: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (fields, changes) = (Fields::read(None, None, owner, scope)?, self.open()?);
        files::add(source, |reader| Ok(changes.add_file(reader, fields.owner, fields.scope.as_deref())?))
    }

    /// Removes a subscription, if it is there.
    fn remove(&mut self, id: &Bound<PyAny>) -> PyResult<()> {
        arguments::id(id).and_then(|id| self.open().map(|changes| changes.remove(id)))
    }

    /// Removes all subscriptions of an owner.
    fn remove_owner(&mut self, owner: &Bound<PyAny>) -> PyResult<()> {
        entry::owner(owner).and_then(|owner| self.open().map(|changes| changes.remove_owner(owner)))
    }

    /// Removes all subscriptions of a scope.
    fn remove_scope(&mut self, scope: &Bound<PyAny>) -> PyResult<()> {
        arguments::text("a scope", scope).and_then(|scope| self.open().map(|changes| changes.remove_scope(&scope)))
    }

    /// Removes all subscriptions, so that those which are added next take their place.
    fn remove_all(&mut self) -> PyResult<()> {
        self.open().map(xsieve::Changes::remove_all)
    }

    /// Makes all the changes in one step, and ends the set.
    ///
    /// Raises SubscriptionError, whose errors has each change that is refused; none is then made. With skip_refused,
    /// it makes the others instead.
    fn commit(&mut self, py: Python) -> PyResult<()> {
        let (changes, skip_refused) = (self.slot().take().ok_or_else(ended)?, self.skip_refused);
        let applied = py.detach(|| if skip_refused { Ok(changes.commit_valid()) } else { changes.commit() });
        self.refused = applied.map_or_else(|error| error.0, |applied| applied.refused);
        if skip_refused || self.refused.is_empty() { Ok(()) } else { Err(changes_error(py, self.refused.clone())) }
    }

    /// A SubscriptionError for each change that the commit has refused, in order.
    #[getter]
    fn refused<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.refused.iter().map(|error| subscription_error(error.clone()).into_value(py)))
    }

    fn __enter__(mut this: PyRefMut<Self>) -> PyResult<PyRefMut<Self>> {
        this.open()?;
        Ok(this)
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(&mut self, kind: &Bound<PyAny>, _error: &Bound<PyAny>, _traceback: &Bound<PyAny>) -> PyResult<()> {
        self.slot().take_if(|_| !kind.is_none());
        if self.slot().is_some() { self.commit(kind.py()) } else { Ok(()) }
    }
}
