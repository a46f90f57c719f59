//! `Engine.explain`, `Engine.explain_index`, and the class `Explanation`.

use pyo3::prelude::*;
use xsieve::{ExplainError, Verdict};

use crate::answers::{message_error, subscription_error};
use crate::message::HeldMessage;
use crate::properties::Properties;
use crate::{arguments, columns};

/// Why an expression matches a message, or does not. str() gives text for a person, whose wording may change.
#[pyclass(frozen, module = "xsieve")]
pub(crate) struct Explanation(xsieve::Explanation);

#[pymethods]
impl Explanation {
    /// Whether it matches, as Engine.match would answer.
    #[getter]
    fn matched(&self) -> bool {
        self.0.matched()
    }

    /// Whether it ran out of its work budget, and so may or may not match.
    #[getter]
    fn undecided(&self) -> bool {
        self.0.verdict() == Verdict::Undecided
    }

    /// An ExplainedStep for each step, predicate and condition, in the order written.
    #[getter]
    fn steps<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let class = py.import("xsieve")?.getattr("ExplainedStep")?;
        self.0.steps().iter().map(|step| class.call1((&step.text, step.depth, step.given, step.kept))).collect()
    }

    /// The Suggestion of what may have been meant, or None.
    #[getter]
    fn suggestion<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(xsieve::Suggestion { xpath, bindings, matches, .. }) = self.0.suggestion() else { return Ok(None) };
        let bindings = pyo3::types::IntoPyDict::into_py_dict(bindings.clone(), py)?;
        py.import("xsieve")?.getattr("Suggestion")?.call1((xpath, bindings, *matches)).map(Some)
    }

    // A prompt or a notebook then shows the text.
    fn __repr__(&self) -> String {
        self.0.to_string().trim_end().into()
    }
}

fn read_properties(given: Option<&Bound<PyAny>>) -> PyResult<(Properties, std::ops::Range<usize>)> {
    let mut properties = Properties::default();
    let row = given.map(|given| properties.read(given)).transpose()?.unwrap_or_default();
    Ok((properties, row))
}

pub(crate) fn explain(
    engine: &xsieve::Engine,
    xpath: &Bound<PyAny>,
    message: Bound<PyAny>,
    namespaces: Option<&Bound<PyAny>>,
    properties: Option<&Bound<PyAny>>,
) -> PyResult<Explanation> {
    let (py, bindings) = (xpath.py(), arguments::bindings(namespaces)?);
    let held = if properties.is_some() { HeldMessage::or_absent(message) } else { HeldMessage::new(message) }?;
    let (xpath, message, (properties, row)) =
        (arguments::text("an expression", xpath)?, held.view(), read_properties(properties)?);
    let explained = py.detach(|| {
        let mut namespaces = engine.namespaces();
        bindings.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri))?;
        engine.explain_with(&xpath, &namespaces, message, properties.get(&row))
    });
    explained.map(Explanation).map_err(|error| match error {
        ExplainError::Subscription(error) => subscription_error(error),
        ExplainError::Message(error) => message_error(&error),
    })
}

pub(crate) fn explain_index(
    py: Python,
    engine: &xsieve::Engine,
    messages: Option<&Bound<PyAny>>,
    properties: Option<&Bound<PyAny>>,
) -> PyResult<String> {
    let (properties, row) = read_properties(properties)?;
    let messages = messages.map(|messages| columns::messages(messages, "messages must be an iterable of messages"));
    let mut explanation = py.detach(|| engine.explain_index());
    for (index, message) in messages.transpose()?.into_iter().flatten().enumerate() {
        py.check_signals()?;
        let measured = HeldMessage::new(message?).and_then(|held| {
            let message = held.view();
            py.detach(|| explanation.measure(message, properties.get(&row))).map_err(|error| message_error(&error))
        });
        measured.map_err(|error| arguments::at_index(py, error, index))?;
    }
    Ok(py.detach(move || explanation.to_string()))
}
