//! Messages cut out of a stream of JSON values or XML documents.

use std::io::Read;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use xsieve::Message;

use crate::answers::MessageError;
use crate::files::{CHUNK_BYTES, Source, read_error};
use crate::message::HeldMessage;

/// What cuts bytes into records or messages.
pub(crate) trait Cutter {
    fn feed(&mut self, chunk: &[u8]);
    fn finish(&mut self);
}

impl Cutter for xsieve::Stream {
    fn feed(&mut self, chunk: &[u8]) {
        self.feed(chunk);
    }

    fn finish(&mut self) {
        self.finish();
    }
}

/// Where a cutter's bytes come from: a file, or else the caller.
pub(crate) struct Supply {
    /// With its name. It is dropped at its end, which closes a file that was opened here.
    source: Option<(Source, String)>,
    takes_chunks: bool,
    buffer: Vec<u8>,
}

impl Supply {
    pub(crate) fn new(source: Option<&Bound<PyAny>>) -> PyResult<Self> {
        Ok(Self { source: source.map(Source::open).transpose()?, takes_chunks: source.is_none(), buffer: Vec::new() })
    }

    /// Hands on the caller's next chunk, or the end.
    pub(crate) fn pass(&mut self, chunk: Option<Bound<PyAny>>, cutter: &mut impl Cutter) -> PyResult<()> {
        let held = chunk.map(HeldMessage::new).transpose()?;
        match held.as_ref().map(HeldMessage::view) {
            Some(Message::Text(_)) => return Err(PyTypeError::new_err("a chunk must be bytes or a buffer, not str")),
            _ if !self.takes_chunks => return Err(PyValueError::new_err("it has a source, or is finished")),
            Some(chunk) => cutter.feed(chunk.as_bytes()),
            None => {
                cutter.finish();
                self.takes_chunks = false;
            }
        }
        Ok(())
    }

    /// Hands on the file's next bytes, or its end. Returns false if there is no file to read.
    pub(crate) fn read(&mut self, py: Python, cutter: &mut impl Cutter) -> PyResult<bool> {
        let Some((source, name)) = &mut self.source else { return Ok(false) };
        self.buffer.resize(CHUNK_BYTES, 0);
        match py.detach(|| source.read(&mut self.buffer)) {
            Ok(0) => {
                cutter.finish();
                self.close();
            }
            Ok(count) => cutter.feed(&self.buffer[..count]),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Err(error) => return Err(read_error(py, error, name)),
        }
        Ok(true)
    }

    pub(crate) fn close(&mut self) {
        self.source = None;
    }
}

/// JSON values or XML documents one after another, from Engine.stream. It gives each one that has closed, as bytes.
///
/// Only a match checks them. One past max_message_bytes raises MessageError, and the iterator can go on after it.
#[pyclass(module = "xsieve")]
pub(crate) struct Stream {
    stream: xsieve::Stream,
    supply: Supply,
}

impl Stream {
    pub(crate) fn new(engine: &xsieve::Engine, source: Option<&Bound<PyAny>>) -> PyResult<Self> {
        Ok(Self { stream: engine.stream(), supply: Supply::new(source)? })
    }
}

#[pymethods]
impl Stream {
    /// Takes the next bytes, which may be split anywhere. Returns itself, to iterate over.
    fn feed<'py>(mut this: PyRefMut<'py, Self>, chunk: Bound<PyAny>) -> PyResult<PyRefMut<'py, Self>> {
        let Self { stream, supply } = &mut *this;
        supply.pass(Some(chunk), stream).map(|()| this)
    }

    /// Says that no more bytes will come. Returns itself: iterate over it, since a number or a cut-off document ends
    /// only here.
    fn finish(mut this: PyRefMut<Self>) -> PyResult<PyRefMut<Self>> {
        let Self { stream, supply } = &mut *this;
        supply.pass(None, stream).map(|()| this)
    }

    /// The number of the last message given or refused, counting from 1.
    #[getter]
    fn document(&self) -> u64 {
        self.stream.count()
    }

    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        loop {
            match self.stream.next_message() {
                Ok(Some(message)) => return Ok(Some(PyBytes::new(py, message))),
                Ok(None) => {}
                Err(error) => {
                    let text = format!("document {}: {}", self.stream.count(), error.cause());
                    return Err(MessageError::new_err((text, error.cause().to_owned())));
                }
            }
            if !self.supply.read(py, &mut self.stream)? {
                return Ok(None);
            }
        }
    }
}
