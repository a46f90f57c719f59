//! Gives the engine's readers a path or a Python file to read.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use xsieve::files::{BadLine, FileError, Labels, LineChunk, LineReader};

use crate::answers::{self, MessageError, SubscriptionError};
use crate::arguments::{self, wrong_type};

pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// It is read without the interpreter lock, and takes the lock when it needs it.
pub(crate) enum Source {
    File(File),
    /// The method that reads a Python file.
    Method(Py<PyAny>),
}

impl Source {
    /// Also gives the name that errors call it by.
    pub(crate) fn open(source: &Bound<PyAny>) -> PyResult<(Self, String)> {
        if let Ok(path) = source.extract::<PathBuf>() {
            let name = path.display().to_string();
            let file =
                source.py().detach(|| File::open(path)).map_err(|error| read_error(source.py(), error, &name))?;
            return Ok((Self::File(file), name));
        }
        // On a pipe, `read1` does not wait for more than has arrived.
        let method = source.getattr("read1").or_else(|_| source.getattr("read"));
        let method = method.map_err(|_| wrong_type("the source must be a path or a binary file", source))?;
        let name = source.getattr("name").and_then(|name| name.extract()).unwrap_or_else(|_| "<file>".into());
        Ok((Self::Method(method.unbind()), name))
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        attached(|py| py.check_signals())?;
        match self {
            Self::File(file) => file.read(buffer),
            Self::Method(method) => attached(|py| call_read(method.bind(py), buffer)),
        }
    }
}

/// A daemon thread may outlive the interpreter, and `Python::attach` would then crash.
fn attached<T>(work: impl FnOnce(Python) -> PyResult<T>) -> io::Result<T> {
    Python::try_attach(work).ok_or_else(|| io::Error::other("Python is shutting down"))?.map_err(io::Error::other)
}

fn call_read(method: &Bound<PyAny>, buffer: &mut [u8]) -> PyResult<usize> {
    let read = method.call1((buffer.len(),))?;
    let refusal = |_| wrong_type("the file must be open in binary mode ('rb'), and give bytes", &read);
    let bytes = read.cast::<PyBytes>().map_err(refusal)?.as_bytes();
    let room = buffer.get_mut(..bytes.len());
    room.ok_or_else(|| PyValueError::new_err("the file gave more bytes than were asked for"))?.copy_from_slice(bytes);
    Ok(bytes.len())
}

/// An `OSError` of the fitting subclass, which names the file.
pub(crate) fn path_error(py: Python, error: &io::Error, path: &Path) -> PyErr {
    let name = path.display().to_string();
    match error.raw_os_error() {
        Some(code) => read_error(py, io::Error::from_raw_os_error(code), &name),
        None => io::Error::new(error.kind(), format!("{name}: {error}")).into(),
    }
}

/// The exception that Python's own `open` or `read` would raise.
pub(crate) fn read_error(py: Python, error: io::Error, name: &str) -> PyErr {
    match (error.raw_os_error(), error.kind()) {
        (Some(code), _) if cfg!(unix) => match py.import("os").and_then(|os| os.call_method1("strerror", (code,))) {
            Ok(cause) => PyOSError::new_err((code, cause.unbind(), name.to_owned())),
            Err(error) => error,
        },
        // On Windows, Python works out errno and the subclass from the fourth argument.
        (Some(code), _) => PyOSError::new_err((0, error.to_string(), name.to_owned(), code)),
        (_, ErrorKind::InvalidData | ErrorKind::InvalidInput) => {
            PyValueError::new_err(format!("cannot read {name}: {error}"))
        }
        _ => error.into(),
    }
}

/// Has `add` add the subscriptions of a file, and gives their labels.
pub(crate) fn add<'py>(
    source: &Bound<'py, PyAny>,
    add: impl FnOnce(Source) -> Result<Labels, FileError> + Send,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, labels) = (source.py(), load(source, add)?);
    let by_id = PyDict::new(py);
    labels.iter().try_for_each(|(id, label)| by_id.set_item(id, PyString::new(py, label)))?;
    Ok(by_id)
}

pub(crate) fn costs(source: &Bound<PyAny>) -> PyResult<xsieve::Costs> {
    load(source, xsieve::Costs::read)
}

pub(crate) fn load<T: Send>(
    source: &Bound<PyAny>,
    read: impl FnOnce(Source) -> Result<T, FileError> + Send,
) -> PyResult<T> {
    let (py, (reader, name)) = (source.py(), Source::open(source)?);
    py.detach(|| read(reader)).map_err(|error| match error {
        FileError::Io(error) => read_error(py, error, &name),
        FileError::BadLines(lines) => bad_file(py, &name, lines),
    })
}

fn bad_file(py: Python, name: &str, lines: Vec<BadLine>) -> PyErr {
    let cause = format!("{name} has {} bad line{}", lines.len(), if lines.len() == 1 { "" } else { "s" });
    let (mut report, mut errors) = (format!("{cause}:"), Vec::new());
    for line in lines {
        let text = answers::with_excerpt(&line, line.excerpt.as_deref());
        report.extend(["\n", &text]);
        errors.push(
            SubscriptionError::new_err((text, line.cause, line.number, line.column, (), line.number)).into_value(py),
        );
    }
    SubscriptionError::new_err((report, cause, None::<u32>, None::<usize>, errors))
}

/// Iterates over a file that has one message on each line, and reads it only as needed.
///
/// source is a path or a binary file, such as gzip.open(path) or sys.stdin.buffer. Blank lines are skipped.
/// A line longer than max_message_bytes (1 GiB) raises MessageError, and the iterator can go on after it.
#[pyfunction]
#[pyo3(signature = (source, *, max_message_bytes=None))]
pub(crate) fn read_messages(source: &Bound<PyAny>, max_message_bytes: Option<i64>) -> PyResult<MessageReader> {
    let max_bytes = arguments::count("max_message_bytes", max_message_bytes, 1)?;
    let (source, name) = Source::open(source)?;
    let reader = LineReader::new(source, max_bytes.unwrap_or(xsieve::Options::default().max_message_bytes));
    Ok(MessageReader { reader: Some(reader), name, chunk: LineChunk::default(), ready: VecDeque::new(), line: 0 })
}

/// The iterator that read_messages returns. It gives each message as bytes.
#[pyclass(module = "xsieve")]
pub(crate) struct MessageReader {
    /// `None` once it has ended, which closes a file that was opened here.
    reader: Option<LineReader<Source>>,
    name: String,
    chunk: LineChunk,
    ready: VecDeque<(u64, Result<Py<PyBytes>, xsieve::MessageError>)>,
    /// The line number of the last message given, counting from 1.
    #[pyo3(get)]
    line: u64,
}

#[pymethods]
impl MessageReader {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Py<PyBytes>>> {
        loop {
            if let Some((line, message)) = self.ready.pop_front() {
                self.line = line;
                let text = |error: &xsieve::MessageError| format!("{}, line {line}: {}", self.name, error.cause());
                return message
                    .map(Some)
                    .map_err(|error| MessageError::new_err((text(&error), error.cause().to_owned())));
            }
            // A failed read loses part of a line, so the reader is put back only after a good one.
            let Some(mut reader) = self.reader.take() else { return Ok(None) };
            let read = py.detach(|| reader.read(&mut self.chunk, CHUNK_BYTES));
            if read.map_err(|error| read_error(py, error, &self.name))? {
                self.reader = Some(reader);
                let copy = |bytes| PyBytes::new(py, bytes).unbind();
                self.ready.extend(self.chunk.lines().map(|line| (line.number, line.message.map(copy))));
            }
        }
    }

    fn __repr__(&self) -> String {
        format!("<xsieve.MessageReader source={:?} line={}>", self.name, self.line)
    }
}
