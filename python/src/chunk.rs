//! Draws a batch's messages and properties from their iterables, a chunk at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyIterator, PyString};

use crate::answers::{MessageError, Refusal, placeless_refusal, row_refusal};
use crate::arguments::{at_index, iterate, text};
use crate::files::MessageReader;
use crate::message::HeldMessage;
use crate::properties::{Properties, is_null};
use crate::stream::Stream;
use crate::{columns, entry};

/// Messages that can be matched without the interpreter lock.
#[derive(Default)]
pub(crate) struct Chunk {
    plain: Vec<HeldMessage>,
    /// Used in place of `plain` by a batch that has properties.
    with_properties: Vec<(HeldMessage, Range<usize>)>,
    properties: Properties,
    /// The rows that could not be read, by their index in the chunk.
    unread: Vec<(usize, Refusal)>,
}

impl Chunk {
    pub(crate) fn len(&self) -> usize {
        self.plain.len() + self.with_properties.len()
    }

    /// Appends the answers to `rows`, and to `unread` the cause for each row that could not be read.
    pub(crate) fn match_into(
        &mut self,
        rows: &mut xsieve::Batch,
        unread: &mut BTreeMap<usize, Refusal>,
        engine: &xsieve::Engine,
        scopes: Option<&Scopes>,
        threads: usize,
    ) {
        unread.extend(self.unread.drain(..).map(|(index, refusal)| (rows.len() + index, refusal)));
        if let Some(scopes) = scopes {
            let plain = self.plain.iter().map(|held| (held, 0..0));
            let all = plain.chain(self.with_properties.iter().map(|(held, row)| (held, row.clone())));
            let items: Vec<_> = all.zip((rows.len()..).map(|index| scopes.get(index))).collect();
            let properties = &self.properties;
            return engine.extend_batch_in(
                rows,
                &items,
                |(_, scope)| *scope,
                |((held, row), _)| (held.view(), properties.get(row)),
                Some(threads),
            );
        }
        if self.with_properties.is_empty() {
            return engine.extend_batch(rows, &self.plain, HeldMessage::view, Some(threads));
        }
        let items = &self.with_properties;
        engine.extend_batch_with(rows, items, |(held, row)| (held.view(), self.properties.get(row)), Some(threads));
    }

    /// Notes why the next row cannot be read. Returns a message that keeps its place, and that the engine refuses.
    #[cold]
    fn refuse(&mut self, refusal: Refusal) -> HeldMessage {
        self.unread.push((self.len(), refusal));
        HeldMessage::Empty
    }
}

/// The scopes that a batch's messages are matched in.
pub(crate) enum Scopes {
    Shared(PyBackedStr),
    Each(Vec<Option<PyBackedStr>>),
}

impl Scopes {
    pub(crate) fn read(given: Option<&Bound<PyAny>>) -> PyResult<Option<Self>> {
        let Some(given) = given else { return Ok(None) };
        if given.is_instance_of::<PyString>() {
            return text("a scope", given).map(|scope| Some(Self::Shared(scope)));
        }
        let read = |(index, scope): (usize, PyResult<Bound<PyAny>>)| {
            let scope = Some(scope?).filter(|scope| scope.is_instance_of::<PyString>() || !is_null(scope));
            entry::scope(scope.as_ref()).map_err(|error| at_index(given.py(), error, index))
        };
        let each = columns::messages(given, "scope must be a str, or an iterable with one for each message")?;
        each.enumerate().map(read).collect::<PyResult<_>>().map(|each| Some(Self::Each(each)))
    }

    fn get(&self, index: usize) -> Option<&str> {
        match self {
            Self::Shared(scope) => Some(scope),
            Self::Each(each) => each.get(index)?.as_deref(),
        }
    }

    pub(crate) fn check(&self, messages: usize) -> PyResult<()> {
        match self {
            Self::Each(each) if each.len() != messages => {
                Err(PyValueError::new_err(format!("scope has {} items, and there are {messages} messages", each.len())))
            }
            _ => Ok(()),
        }
    }
}

struct Messages<'py> {
    items: Bound<'py, PyIterator>,
    /// Whether `None` says that a row has only properties. In a column it is a missing value, as NaN is.
    may_be_absent: bool,
}

impl Messages<'_> {
    #[inline]
    fn next(&mut self, chunk: &mut Chunk) -> PyResult<Option<HeldMessage>> {
        let py = self.items.py();
        let refusal = match self.items.next() {
            None => return Ok(None),
            Some(Ok(message)) if self.may_be_absent && message.is_none() => return Ok(Some(HeldMessage::Absent)),
            Some(Ok(message)) => match HeldMessage::new(message.clone()) {
                Ok(held) => return Ok(Some(held)),
                Err(_) if is_null(&message) => placeless_refusal("the message is null".into()),
                Err(error) => row_refusal(py, error)?,
            },
            // The reader goes on after a line that is too long, where a generator that has raised is at its end.
            Some(Err(error))
                if (self.items.is_instance_of::<MessageReader>() || self.items.is_instance_of::<Stream>())
                    && error.is_instance_of::<MessageError>(py) =>
            {
                row_refusal(py, error)?
            }
            Some(Err(error)) => return Err(error),
        };
        Ok(Some(chunk.refuse(refusal)))
    }
}

enum Inputs<'py> {
    Plain(Messages<'py>),
    /// Messages, the properties that they all have, and the bytes of those.
    Shared(Messages<'py>, Range<usize>, usize),
    /// Messages, if there are any, and the properties of each.
    Each(Option<Messages<'py>>, Bound<'py, PyIterator>),
}

pub(crate) struct Source<'py> {
    inputs: Inputs<'py>,
    /// The properties that all messages have, unless they are known to hold no list.
    shared: Option<Bound<'py, PyDict>>,
}

impl<'py> Source<'py> {
    pub(crate) fn new(
        given: &Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        chunk: &mut Chunk,
    ) -> PyResult<Self> {
        let each_message = || {
            let items = columns::messages(given, "match_batch takes an iterable of messages, such as a list")?;
            PyResult::Ok(Messages { items, may_be_absent: properties.is_some() && !columns::is_column(given)? })
        };
        let Some(properties) = properties else {
            return Ok(Self { inputs: Inputs::Plain(each_message()?), shared: None });
        };
        let messages = (!given.is_none()).then(each_message).transpose()?;
        let (row, shared, rows) = match chunk.properties.read_plain_dict(properties)? {
            Some(row) => (row, None, None),
            None => {
                let (shared, rows) = columns::split(properties, given.len().ok())?;
                (chunk.properties.read(&shared)?, Some(shared), rows)
            }
        };
        let inputs = match (messages, rows) {
            (messages, Some(rows)) => {
                let wanted = "properties must be one mapping, a table, or an iterable with a mapping for each message";
                Inputs::Each(messages, iterate(&rows, wanted)?)
            }
            (Some(messages), None) => Inputs::Shared(messages, row, chunk.properties.bytes()),
            (None, None) => {
                let cause =
                    "without messages, properties must be an iterable of mappings, or have an array as a column";
                return Err(PyTypeError::new_err(cause));
            }
        };
        Ok(Self { inputs, shared })
    }

    /// Adds a message to the chunk and returns its bytes, unless the messages have run out.
    #[inline]
    pub(crate) fn draw(&mut self, chunk: &mut Chunk) -> PyResult<Option<usize>> {
        let (message, row, bytes) = match &mut self.inputs {
            Inputs::Plain(messages) => {
                let Some(message) = messages.next(chunk)? else { return Ok(None) };
                let bytes = message.view().as_bytes().len();
                chunk.plain.push(message);
                return Ok(Some(bytes));
            }
            Inputs::Shared(messages, row, bytes) => {
                let Some(message) = messages.next(chunk)? else { return Ok(None) };
                (message, row.clone(), *bytes)
            }
            Inputs::Each(messages, rows) => {
                let message = messages.as_mut().map(|messages| messages.next(chunk)).transpose()?;
                let (message, row) = match (message, rows.next().transpose()?) {
                    (None | Some(None), None) => return Ok(None),
                    (Some(Some(message)), Some(row)) => (message, row),
                    (None, Some(row)) => (HeldMessage::Absent, row),
                    (Some(None), Some(_)) => return Err(uneven("more")),
                    (Some(Some(_)), None) => return Err(uneven("fewer")),
                };
                let before = chunk.properties.bytes();
                let (message, row) = match chunk.properties.read_row(&row)? {
                    Ok(row) => (message, row),
                    Err(unfit) => (chunk.refuse(row_refusal(row.py(), unfit)?), 0..0),
                };
                (message, row, chunk.properties.bytes() - before)
            }
        };
        let bytes = bytes + message.view().as_bytes().len();
        chunk.with_properties.push((message, row));
        Ok(Some(bytes))
    }

    /// Empties the chunk of all that `draw` added.
    pub(crate) fn clear(&self, chunk: &mut Chunk) {
        chunk.plain.clear();
        chunk.with_properties.clear();
        if let Inputs::Each(..) = self.inputs {
            chunk.properties.clear();
        }
    }

    /// Makes the check that needs the number of messages, which a lazy iterable tells only at its end.
    pub(crate) fn finish(self, message_count: usize) -> PyResult<()> {
        self.shared.map_or(Ok(()), |shared| columns::refuse_ambiguous(&shared, message_count))
    }
}

fn uneven(comparison: &str) -> PyErr {
    PyValueError::new_err(format!("properties has {comparison} items than there are messages"))
}
