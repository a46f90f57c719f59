//! `covers`, and the class `Summary`.

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use xsieve::files::load_summary;
use xsieve::{Dtd, Namespaces};

use crate::answers::{message_error, subscription_error};
use crate::engine::Engine;
use crate::message::HeldMessage;
use crate::{arguments, files};

/// Whether every message that matches specific is proved to match general. False means only "not proved".
///
/// It takes the keywords of Engine, such as namespaces. Raises SubscriptionError for what an engine would refuse.
#[pyfunction]
#[pyo3(signature = (general, specific, **options))]
pub(crate) fn covers(py: Python, general: &str, specific: &str, options: Option<&Bound<PyDict>>) -> PyResult<bool> {
    let own = Summary::new(py, None, None, options)?;
    own.run(py, |summary| summary.covers(general, specific, &own.namespaces)).map_err(subscription_error)
}

/// A subscription that stands for some of a Summary's.
#[pyclass(frozen, get_all, module = "xsieve")]
pub(crate) struct SummaryLine {
    /// Names the line among the removed ones of Summary.take_changes.
    key: u64,
    /// The expression.
    xpath: String,
    /// The prefixes that it uses. The empty one is its default namespace.
    namespaces: BTreeMap<String, String>,
}

#[pymethods]
impl SummaryLine {
    fn __repr__(&self) -> String {
        format!("<xsieve.SummaryLine {}: {}>", self.key, self.xpath)
    }
}

fn convert(lines: Vec<xsieve::SummaryLine>) -> Vec<SummaryLine> {
    let line = |xsieve::SummaryLine { key, xpath, namespaces }| {
        let namespaces = namespaces.iter().map(|(prefix, uri)| (prefix.into(), uri.into())).collect();
        SummaryLine { key, xpath, namespaces }
    };
    lines.into_iter().map(line).collect()
}

/// A few lines that together match just the messages that any of its subscriptions matches, kept current.
///
/// Args:
///     dtd: The path of a DTD, or a binary file. What no valid XML can match is left out of the lines.
///     root: The root element of valid messages. By default it may be any that the DTD declares.
///     options: The keywords of Engine, such as namespaces.
#[pyclass(frozen, module = "xsieve")]
pub(crate) struct Summary {
    summary: Mutex<xsieve::Summary>,
    namespaces: Namespaces,
}

impl Summary {
    fn run<T: Send>(&self, py: Python, work: impl FnOnce(&mut xsieve::Summary) -> T + Send) -> T {
        py.detach(|| work(&mut self.summary.lock().expect("no earlier call has panicked")))
    }
}

fn read_dtd(source: &Bound<PyAny>, root: Option<&str>) -> PyResult<Dtd> {
    let mut text = Vec::new();
    files::load(source, |mut file| Ok(file.read_to_end(&mut text)?))?;
    let dtd = Dtd::parse(&text).map_err(|error| message_error(&error))?;
    root.map_or(Ok(dtd.clone()), |root| dtd.with_root(root)).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pymethods]
impl Summary {
    #[new]
    #[pyo3(signature = (*, dtd=None, root=None, **options))]
    fn new(
        py: Python,
        dtd: Option<&Bound<PyAny>>,
        root: Option<&str>,
        options: Option<&Bound<PyDict>>,
    ) -> PyResult<Self> {
        let like = py.get_type::<Engine>().call((), options)?.cast_into::<Engine>()?;
        let like = &like.get().engine;
        let summary = xsieve::Summary::with_options(like.options().clone());
        let mut summary = summary.map_err(|error| PyValueError::new_err(error.to_string()))?;
        match dtd {
            Some(dtd) => summary.set_dtd(read_dtd(dtd, root)?),
            None if root.is_some() => {
                return Err(PyValueError::new_err("root names an element of a DTD; pass dtd too"));
            }
            None => {}
        }
        Ok(Self { summary: Mutex::new(summary), namespaces: like.namespaces() })
    }

    /// Adds a subscription, with the prefixes in namespaces on top of the summary's. Raises SubscriptionError.
    #[pyo3(signature = (id, xpath, *, namespaces=None))]
    fn add(&self, id: &Bound<PyAny>, xpath: &str, namespaces: Option<&Bound<PyAny>>) -> PyResult<()> {
        let (py, id, bindings) = (id.py(), arguments::id(id)?, arguments::bindings(namespaces)?);
        let mut namespaces = self.namespaces.clone();
        bindings.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri)).map_err(subscription_error)?;
        self.run(py, |summary| summary.add(id, xpath, &namespaces)).map_err(subscription_error)
    }

    /// Adds each line of a subscriptions file, with its line number as its id.
    ///
    /// source is a path or a binary file. Raises SubscriptionError, which names every bad line; nothing is then added.
    fn add_file(&self, source: &Bound<PyAny>) -> PyResult<()> {
        files::load(source, |mut file| {
            // The file may run Python code, which must not find the summary locked.
            let mut text = Vec::new();
            file.read_to_end(&mut text)?;
            load_summary(&mut self.summary.lock().expect("no earlier call has panicked"), &self.namespaces, &text[..])
        })
    }

    /// Removes a subscription, and brings back what only it covered. Returns whether it was there.
    fn remove(&self, id: &Bound<PyAny>) -> PyResult<bool> {
        let (py, id) = (id.py(), arguments::id(id)?);
        Ok(self.run(py, |summary| summary.remove(id)))
    }

    /// The lines as they are now, with the keys that take_changes gives them.
    fn lines(&self, py: Python) -> Vec<SummaryLine> {
        convert(self.run(py, xsieve::Summary::lines))
    }

    /// The lines that have appeared since the last call, and the keys of those that have vanished.
    ///
    /// Add before removing, and no match is lost in between.
    fn take_changes(&self, py: Python) -> (Vec<SummaryLine>, Vec<u64>) {
        let changes = self.run(py, xsieve::Summary::take_changes);
        (convert(changes.added), changes.removed)
    }

    /// As lines, but merged lines merge in their turn, so there may be fewer. The keys count from 0.
    fn compacted(&self, py: Python) -> Vec<SummaryLine> {
        convert(self.run(py, xsieve::Summary::compacted))
    }

    /// At most max lines that lose no match, and add few among messages like the samples. The keys count from 0.
    ///
    /// Raises MessageError for a malformed sample.
    #[pyo3(signature = (max, samples=None))]
    fn reduced(&self, py: Python, max: i64, samples: Option<&Bound<PyAny>>) -> PyResult<Vec<SummaryLine>> {
        let max = arguments::count("max", Some(max), 1)?.and_then(NonZeroUsize::new).unwrap_or(NonZeroUsize::MIN);
        let samples =
            samples.map(|samples| crate::columns::messages(samples, "samples must be an iterable of messages"));
        let held = samples.transpose()?.into_iter().flatten().map(|sample| HeldMessage::new(sample?));
        let held = held.collect::<PyResult<Vec<_>>>()?;
        let samples: Vec<_> = held.iter().map(HeldMessage::view).collect();
        let lines = self.run(py, |summary| summary.reduced(max, &samples));
        lines.map(convert).map_err(|refused| arguments::at_index(py, message_error(&refused.error), refused.index))
    }

    fn __len__(&self, py: Python) -> usize {
        self.run(py, |summary| summary.len())
    }
}
