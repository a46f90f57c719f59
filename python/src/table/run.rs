//! Matches the rows of a stream of Arrow's batches, one batch at a time and without the interpreter lock.

use arrow_array::RecordBatch;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use pyo3::exceptions::{PyKeyError, PyOSError, PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use xsieve::{Matcher, Message};

use super::answers::Answers;
use super::cells::{self, Cells, Messages, Values};
use crate::pace::ChunkSize;

/// What a property counts for when the work is cut up.
const PROPERTY_BYTES: usize = 32;

/// What `match_table` was asked for. The columns go by their names.
pub(crate) struct Request {
    pub(crate) message: Option<String>,
    pub(crate) properties: Vec<String>,
    pub(crate) scope: Option<String>,
    pub(crate) results: bool,
    pub(crate) threads: usize,
    pub(crate) progress: Option<Py<PyAny>>,
}

pub(super) struct Run {
    engine: xsieve::Engine,
    request: Request,
    input: RecordBatchStreamReader,
    size: ChunkSize,
    done: usize,
}

/// The columns of one batch that a request names.
pub(super) struct Columns<'a> {
    messages: Option<Messages<'a>>,
    properties: Vec<(&'a str, Cells<'a>)>,
    scopes: Option<Cells<'a>>,
}

impl<'a> Columns<'a> {
    pub(super) fn new(request: &'a Request, batch: &'a RecordBatch) -> PyResult<Self> {
        let find = |name: &str| {
            batch.column_by_name(name).ok_or_else(|| PyKeyError::new_err(format!("the table has no column {name:?}")))
        };
        let unfit = |name: &str, cause: String| PyTypeError::new_err(format!("the column {name:?} {cause}"));
        let messages = |name: &str| {
            let (column, wanted) = (find(name)?, "must hold its messages as strings or binaries");
            cells::messages(column).ok_or_else(|| unfit(name, format!("{wanted}, not {}", column.data_type())))
        };
        let cells = |name: &str| {
            let (column, field) = (find(name)?, batch.schema_ref().field_with_name(name));
            // What such a type stores, such as the number of a month, is not its value.
            match field.ok().and_then(|field| field.extension_type_name()) {
                Some(kind) if !column.data_type().is_string() => {
                    Err(unfit(name, format!("has the type {kind}; cast it to strings")))
                }
                _ => cells::cells(column).map_err(|cause| unfit(name, cause)),
            }
        };
        let scopes = |name: &str| match find(name)?.data_type() {
            kind if kind.is_nested() => Err(unfit(name, format!("must hold one scope for each row, not {kind}"))),
            _ => cells(name),
        };
        Ok(Self {
            messages: request.message.as_deref().map(messages).transpose()?,
            properties: request.properties.iter().map(|name| Ok((&**name, cells(name)?))).collect::<PyResult<_>>()?,
            scopes: request.scope.as_deref().map(scopes).transpose()?,
        })
    }

    /// Gives a row's properties in `values`, and puts the matcher into its scope.
    #[inline]
    fn read(&self, row: usize, values: &mut Values<'a>, matcher: &mut Matcher) -> Result<(), String> {
        if let Some(scopes) = &self.scopes {
            values.clear();
            values.name = "scope";
            scopes(row, values);
            let scope = values.iter().next().map(|(_, scope)| str::from_utf8(scope)).transpose();
            matcher.set_scope(scope.map_err(|_| "the scope is not valid UTF-8")?);
        }
        values.clear();
        for (name, cells) in &self.properties {
            values.name = name;
            cells(row, values);
        }
        values.unfit.take().map_or(Ok(()), |name| Err(format!("the date in {name:?} is beyond the year 9999")))
    }
}

impl Run {
    pub(super) fn new(engine: &xsieve::Engine, request: Request, input: RecordBatchStreamReader) -> Self {
        Self { engine: engine.clone(), size: ChunkSize::new(request.threads), request, input, done: 0 }
    }

    /// The answers for the input's next batch.
    pub(super) fn next(&mut self) -> PyResult<Option<RecordBatch>> {
        let Self { engine, request, input, size, done } = self;
        let batch =
            input.next().transpose().map_err(|error| PyOSError::new_err(format!("cannot read the table: {error}")));
        let Some(batch) = batch? else { return Ok(None) };
        let (columns, mut answers) = (Columns::new(request, &batch)?, Answers::default());
        let (mut first, mut chunk, row_bytes) = (0, Vec::new(), 1 + PROPERTY_BYTES * columns.properties.len());
        let bytes_of = |message: &Option<Message>| message.map_or(0, |message| message.as_bytes().len()) + row_bytes;
        while first < batch.num_rows() {
            let mut bytes = 0;
            while first + chunk.len() < batch.num_rows() && size.has_room(chunk.len(), bytes) {
                let message =
                    columns.messages.as_ref().map_or(Some(Message::Absent), |messages| messages(first + chunk.len()));
                bytes += bytes_of(&message);
                chunk.push(message);
            }
            let fill = |part: &mut Answers, matcher: &mut Matcher, block: std::ops::Range<usize>| {
                let mut values = Values::default();
                for at in block {
                    let read = columns.read(first + at, &mut values, matcher);
                    let message = read.and_then(|()| chunk[at].ok_or_else(|| "the message is null".into()));
                    let answered = message.and_then(|message| {
                        answer(engine, request, (message, &values), matcher, part).map_err(|error| error.to_string())
                    });
                    answered.unwrap_or_else(|error| part.refuse(&error));
                }
            };
            let (sizes, threads) = (chunk.iter().map(bytes_of), Some(request.threads));
            size.time(bytes, || engine.match_in_blocks(&mut answers, sizes, fill, Answers::append, threads));
            (first, *done) = (first + chunk.len(), *done + chunk.len());
            chunk.clear();
            attached(|py| {
                py.check_signals()?;
                request.progress.iter().try_for_each(|progress| progress.call1(py, (*done,)).map(drop))
            })?;
        }
        Ok(Some(answers.into_batch(request.results)))
    }
}

#[inline]
fn answer(
    engine: &xsieve::Engine,
    request: &Request,
    (message, values): (Message, &Values),
    matcher: &mut Matcher,
    answers: &mut Answers,
) -> Result<(), xsieve::MessageError> {
    if request.results {
        let results = matcher.results_with(message, values.iter())?;
        answers.push(results.matches());
        answers.set_results(results, engine.options().max_total_result_bytes);
    } else if request.properties.is_empty() {
        answers.push(message.match_on(matcher)?);
    } else {
        answers.push(matcher.matches_with(message, values.iter())?);
    }
    answers.set_names(&matcher.names());
    Ok(())
}

/// A reader of the answers may be a thread that outlives the interpreter.
fn attached<T>(work: impl FnOnce(Python) -> PyResult<T>) -> PyResult<T> {
    Python::try_attach(work).unwrap_or_else(|| Err(PyRuntimeError::new_err("Python is shutting down")))
}
