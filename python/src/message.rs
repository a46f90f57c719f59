//! Holds a message's bytes so that they can be read without the interpreter lock.

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView, PyString};
use xsieve::Message;

use crate::arguments::wrong_type;

/// Bytes that nobody can change: an immutable object's own, or a copy.
pub(crate) enum HeldMessage {
    Bytes(PyBackedBytes),
    Text(PyBackedStr),
    /// A contiguous, non-empty part of a `bytes` object.
    Part(PyUntypedBuffer),
    Absent,
    /// No bytes at all, which the engine refuses.
    Empty,
}

impl HeldMessage {
    #[inline]
    pub(crate) fn new(message: Bound<PyAny>) -> PyResult<Self> {
        match message.cast_into_exact::<PyBytes>() {
            Ok(bytes) => Ok(Self::Bytes(bytes.into())),
            Err(other) => Self::from_other(other.into_inner()),
        }
    }

    /// Beside properties, `None` is no mistake.
    #[inline]
    pub(crate) fn or_absent(message: Bound<PyAny>) -> PyResult<Self> {
        if message.is_none() { Ok(Self::Absent) } else { Self::new(message) }
    }

    fn from_other(message: Bound<PyAny>) -> PyResult<Self> {
        let py = message.py();
        if let Ok(text) = message.cast::<PyString>() {
            return text.clone().try_into().map(Self::Text).or_else(|_| Self::with_lone_surrogate(text));
        }
        if let Ok(bytes) = message.cast::<PyByteArray>() {
            return Ok(Self::Bytes(bytes.clone().into()));
        }
        let view = PyMemoryView::from(&message).map_err(|error| {
            let is_no_buffer = error.is_instance_of::<PyTypeError>(py);
            if is_no_buffer {
                wrong_type(
                    "a message must be bytes, a str or a buffer, as from json.dumps() or Path.read_bytes()",
                    &message,
                )
            } else {
                error
            }
        })?;
        // Being read-only proves nothing: the memory behind such a view may still change.
        if view.getattr(intern!(py, "obj"))?.is_exact_instance_of::<PyBytes>()
            && let Ok(buffer) = PyUntypedBuffer::get(&view)
            && buffer.is_c_contiguous()
            && buffer.len_bytes() > 0
        {
            return Ok(Self::Part(buffer));
        }
        Ok(Self::Bytes(view.call_method0(intern!(py, "tobytes"))?.extract()?))
    }

    /// Such text is malformed. As bytes marked as UTF-8, it is refused like any other bad message, with its place.
    #[cold]
    fn with_lone_surrogate(text: &Bound<PyString>) -> PyResult<Self> {
        Ok(Self::Bytes(text.call_method1("encode", ("utf-8-sig", "surrogatepass"))?.extract()?))
    }

    #[inline]
    pub(crate) fn view(&self) -> Message<'_> {
        match self {
            Self::Bytes(bytes) => Message::Bytes(bytes),
            Self::Text(text) => Message::Text(text),
            Self::Absent => Message::Absent,
            Self::Empty => Message::Bytes(&[]),
            Self::Part(buffer) => {
                // SAFETY: the buffer is contiguous and not null, and keeps alive a `bytes` object, which cannot change.
                Message::Bytes(unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.len_bytes()) })
            }
        }
    }
}
