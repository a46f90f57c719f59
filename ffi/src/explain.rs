//! Why an expression matches or not, and how subscriptions are indexed.

use std::ffi::{CString, c_char};
use std::fmt::Display;

use xsieve::{ExplainError, Verdict};

use crate::arguments::{array, required, text};
use crate::engine::xsieve_engine;
use crate::error::{Error, free, handle_of};
use crate::properties::{xsieve_envelope, xsieve_property};

/// Text for a person, and the main facts in it. It never changes, so any thread may read it.
pub struct xsieve_explanation {
    text: CString,
    verdict: Option<Verdict>,
    steps: Vec<xsieve_explained_step>,
    /// What `steps` point to.
    _step_texts: Vec<CString>,
}

/// A step, a predicate or a condition, with what it kept.
#[repr(C)]
pub struct xsieve_explained_step {
    /// As it is written, cut short if it is long.
    pub text: *const c_char,
    /// The number of predicates and conditions around it.
    pub depth: usize,
    /// The nodes that it was applied to.
    pub given: usize,
    /// The nodes that a step led to, or those of `given` that a predicate or a condition holds for.
    pub kept: usize,
}

/// An explanation spells out control characters, so it has no zero byte.
fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string()).unwrap_or_default()
}

/// Explains an expression on a message, with the engine's options and prefixes. It adds no subscription.
///
/// The message and the properties are as for xsieve_match_with(). It returns null if they or the expression
/// are refused. Free it with xsieve_explanation_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_explain(
    engine: Option<&xsieve_engine>,
    xpath: *const c_char,
    message: *const c_char,
    length: usize,
    properties: *const xsieve_property,
    property_count: usize,
) -> Option<Box<xsieve_explanation>> {
    handle_of(|| {
        let engine = &required(engine, "engine")?.0;
        let envelope = xsieve_envelope { data: message, length, properties, property_count };
        // SAFETY: the caller's duty.
        let (xpath, opened) = unsafe { (text(xpath, "xpath")?, envelope.open("message")?) };
        let explained = engine.explain_with(xpath, &engine.namespaces(), opened.message, opened.properties());
        let explanation = explained.map_err(|error| match error {
            ExplainError::Subscription(error) => error.into(),
            ExplainError::Message(error) => Error::of_message(&error),
        })?;
        let texts: Vec<_> = explanation.steps().iter().map(|step| c_string(&step.text)).collect();
        let steps = explanation.steps().iter().zip(&texts).map(|(step, text)| xsieve_explained_step {
            text: text.as_ptr(),
            depth: step.depth,
            given: step.given,
            kept: step.kept,
        });
        let (text, verdict) = (c_string(&explanation), Some(explanation.verdict()));
        Ok(xsieve_explanation { text, verdict, steps: steps.collect(), _step_texts: texts })
    })
}

/// Tells how the subscriptions are indexed, and which cost most on `messages`, of which there may be none.
///
/// The explanation has only text. It is null if a message is refused. Free it with xsieve_explanation_free().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_explain_index(
    engine: Option<&xsieve_engine>,
    messages: *const xsieve_envelope,
    count: usize,
) -> Option<Box<xsieve_explanation>> {
    handle_of(|| {
        // SAFETY: the caller's duty.
        let (engine, messages) = (required(engine, "engine")?, unsafe { array(messages, count, "messages")? });
        let mut explanation = engine.0.explain_index();
        for envelope in messages {
            // SAFETY: the caller's duty.
            let opened = unsafe { envelope.open("data")? };
            explanation.measure(opened.message, opened.properties()).map_err(|error| Error::of_message(&error))?;
        }
        Ok(xsieve_explanation {
            text: c_string(explanation),
            verdict: None,
            steps: Vec::new(),
            _step_texts: Vec::new(),
        })
    })
}

/// Its lines, whose wording may change. They are valid until it is freed. Null gives the empty string.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_explanation_text(explanation: Option<&xsieve_explanation>) -> *const c_char {
    explanation.map_or(c"", |explanation| &explanation.text).as_ptr()
}

/// Whether the expression matches, as xsieve_match() would answer. Null gives false.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_explanation_matched(explanation: Option<&xsieve_explanation>) -> bool {
    explanation.is_some_and(|explanation| explanation.verdict == Some(Verdict::Match))
}

/// Whether the expression ran out of its work budget, and so may or may not match. Null gives false.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_explanation_undecided(explanation: Option<&xsieve_explanation>) -> bool {
    explanation.is_some_and(|explanation| explanation.verdict == Some(Verdict::Undecided))
}

/// One of its steps, from 0 in the order written, or null past the last. It is valid until the explanation is freed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_explanation_step(
    explanation: Option<&xsieve_explanation>,
    index: usize,
) -> Option<&xsieve_explained_step> {
    explanation?.steps.get(index)
}

/// Frees an explanation. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_explanation_free(explanation: Option<Box<xsieve_explanation>>) {
    free(explanation);
}
