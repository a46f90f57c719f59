//! Draws a batch's messages and properties from their iterables, a chunk at a time.

use std::ops::Range;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyMapping};

use crate::arguments::iterate;
use crate::message::HeldMessage;
use crate::properties::Properties;

/// Messages that can be matched without the interpreter lock.
#[derive(Default)]
pub(crate) struct Chunk {
    plain: Vec<HeldMessage>,
    /// Used in place of `plain` by a batch that has properties.
    with_properties: Vec<(HeldMessage, Range<usize>)>,
    properties: Properties,
}

impl Chunk {
    pub(crate) fn len(&self) -> usize {
        self.plain.len() + self.with_properties.len()
    }

    pub(crate) fn match_into(&self, rows: &mut xsieve::Batch, engine: &xsieve::Engine, threads: usize) {
        if self.with_properties.is_empty() {
            return engine.extend_batch(rows, &self.plain, HeldMessage::view, Some(threads));
        }
        let items = &self.with_properties;
        engine.extend_batch_with(rows, items, |(held, row)| (held.view(), self.properties.get(row)), Some(threads));
    }
}

pub(crate) enum Source<'py> {
    Plain(Bound<'py, PyIterator>),
    /// Messages, the properties that they all have, and the bytes of those.
    Shared(Bound<'py, PyIterator>, Range<usize>, usize),
    /// Messages, if there are any, and the properties of each.
    Each(Option<Bound<'py, PyIterator>>, Bound<'py, PyIterator>),
}

impl<'py> Source<'py> {
    pub(crate) fn new(
        messages: &Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        chunk: &mut Chunk,
    ) -> PyResult<Self> {
        let each_message = || iterate(messages, "match_batch takes an iterable of messages, such as a list");
        let Some(properties) = properties else { return each_message().map(Self::Plain) };
        let messages = (!messages.is_none()).then(each_message).transpose()?;
        if properties.cast::<PyMapping>().is_err() {
            let rows = iterate(properties, "properties must be one mapping, or an iterable with one for each message");
            return Ok(Self::Each(messages, rows?));
        }
        let refusal = || PyTypeError::new_err("without messages, properties must be an iterable of mappings");
        Ok(Self::Shared(messages.ok_or_else(refusal)?, chunk.properties.read(properties)?, chunk.properties.bytes()))
    }

    /// Adds a message to the chunk and returns its bytes, unless the messages have run out.
    #[inline]
    pub(crate) fn draw(&mut self, chunk: &mut Chunk) -> PyResult<Option<usize>> {
        let (message, row, bytes) = match self {
            Self::Plain(messages) => {
                let Some(message) = messages.next() else { return Ok(None) };
                let message = HeldMessage::new(message?)?;
                let bytes = message.view().as_bytes().len();
                chunk.plain.push(message);
                return Ok(Some(bytes));
            }
            Self::Shared(messages, row, bytes) => {
                let Some(message) = messages.next() else { return Ok(None) };
                (message?, row.clone(), *bytes)
            }
            Self::Each(messages, rows) => {
                let message = messages.as_mut().map(|messages| messages.next().transpose()).transpose()?;
                let (message, row) = match (message, rows.next().transpose()?) {
                    (None | Some(None), None) => return Ok(None),
                    (Some(Some(message)), Some(row)) => (message, row),
                    (None, Some(row)) => (row.py().None().into_bound(row.py()), row),
                    (Some(None), Some(_)) => return Err(uneven("more")),
                    (Some(Some(_)), None) => return Err(uneven("fewer")),
                };
                let before = chunk.properties.bytes();
                let row = if row.is_none() { 0..0 } else { chunk.properties.read(&row)? };
                (message, row, chunk.properties.bytes() - before)
            }
        };
        let message = HeldMessage::or_absent(message)?;
        let bytes = bytes + message.view().as_bytes().len();
        chunk.with_properties.push((message, row));
        Ok(Some(bytes))
    }

    /// Empties the chunk of all that `draw` added.
    pub(crate) fn clear(&self, chunk: &mut Chunk) {
        chunk.plain.clear();
        chunk.with_properties.clear();
        if let Self::Each(..) = self {
            chunk.properties.clear();
        }
    }
}

fn uneven(comparison: &str) -> PyErr {
    PyValueError::new_err(format!("properties has {comparison} items than there are messages"))
}
