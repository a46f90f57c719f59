//! The class `Stats`.

use pyo3::prelude::*;
use pyo3::types::PyType;

/// The size of an engine.
#[pyclass(frozen, eq, get_all, module = "xsieve")]
#[derive(PartialEq)]
pub(crate) struct Stats {
    /// The subscriptions that it holds.
    subscriptions: usize,
    /// The distinct expressions in its index. Those of removed subscriptions count until the index is rebuilt.
    expressions: usize,
    /// Of those, the ones that the index can only narrow down, and the evaluator must answer.
    evaluated: usize,
    /// The bytes of the index and the subscriptions' text, without the matching threads' caches.
    memory_bytes: usize,
}

impl From<xsieve::Stats> for Stats {
    fn from(xsieve::Stats { subscriptions, expressions, evaluated, memory_bytes, .. }: xsieve::Stats) -> Self {
        Self { subscriptions, expressions, evaluated, memory_bytes }
    }
}

#[pymethods]
impl Stats {
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, ([usize; 4],))> {
        let fields = [self.subscriptions, self.expressions, self.evaluated, self.memory_bytes];
        Ok((py.get_type::<Self>().getattr("_unpickle")?, (fields,)))
    }

    #[classmethod]
    fn _unpickle(_class: &Bound<PyType>, fields: [usize; 4]) -> Self {
        let [subscriptions, expressions, evaluated, memory_bytes] = fields;
        Self { subscriptions, expressions, evaluated, memory_bytes }
    }

    fn __repr__(&self) -> String {
        let Self { subscriptions, expressions, evaluated, memory_bytes } = self;
        format!(
            "Stats(subscriptions={subscriptions}, expressions={expressions}, evaluated={evaluated}, \
             memory_bytes={memory_bytes})"
        )
    }
}
