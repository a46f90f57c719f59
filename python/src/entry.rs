//! A subscription as Python gives it, and as it gets it back.

use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{IntoPyDict, PyList};
use xsieve::{Engine, Namespaces, Subscription};

use crate::answers::SubscriptionError;
use crate::arguments::{self, wrong_type};

type Given<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// The keywords that go with an expression, ready for use without the interpreter lock.
pub(crate) struct Fields {
    bindings: Vec<(String, String)>,
    name: Option<PyBackedStr>,
    pub(crate) owner: Option<u64>,
    pub(crate) scope: Option<PyBackedStr>,
}

impl Fields {
    pub(crate) fn read(namespaces: Given, name: Given, owner: Given, scope: Given) -> PyResult<Self> {
        Ok(Self {
            bindings: arguments::bindings(namespaces)?,
            name: name.map(|name| arguments::text("a name", name)).transpose()?,
            owner: owner.map(self::owner).transpose()?,
            scope: self::scope(scope)?,
        })
    }

    /// Gives `take` a subscription with these fields, and no expression yet. Its prefixes are on top of the engine's,
    /// so this may wait for a change.
    pub(crate) fn with<T>(
        &self,
        engine: &Engine,
        take: impl FnOnce(Subscription) -> Result<T, xsieve::SubscriptionError>,
    ) -> Result<T, xsieve::SubscriptionError> {
        let mut own: Option<Namespaces> = None;
        for (prefix, uri) in &self.bindings {
            own.get_or_insert_with(|| engine.namespaces()).bind(prefix, uri)?;
        }
        let (name, scope) = (self.name.as_deref(), self.scope.as_deref());
        take(Subscription { xpath: "", namespaces: own.as_ref(), name, owner: self.owner, scope })
    }
}

pub(crate) fn owner(owner: &Bound<PyAny>) -> PyResult<u64> {
    owner.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyTypeError>(owner.py()) {
            wrong_type("an owner must be an int", owner)
        } else if error.is_instance_of::<PyOverflowError>(owner.py()) {
            SubscriptionError::new_err(format!("an owner must be from 0 to {}", u64::MAX))
        } else {
            error
        }
    })
}

#[inline]
pub(crate) fn scope(scope: Given) -> PyResult<Option<PyBackedStr>> {
    scope.map(|scope| arguments::text("a scope", scope)).transpose()
}

/// An engine's subscriptions, each as an `xsieve.Subscription`.
pub(crate) fn list<'py>(py: Python<'py>, engine: &Engine) -> PyResult<Bound<'py, PyList>> {
    let (all, class, list) =
        (py.detach(|| engine.subscriptions()), py.import("xsieve")?.getattr("Subscription")?, PyList::empty(py));
    for (id, Subscription { xpath, namespaces, name, owner, scope }) in py.detach(|| all.iter()) {
        let namespaces = namespaces.into_iter().flat_map(Namespaces::iter).into_py_dict(py)?;
        list.append(class.call1((id, xpath, namespaces, name, owner, scope))?)?;
    }
    Ok(list)
}
