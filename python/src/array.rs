//! Lends a batch's arrays through the buffer protocol.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

use crate::rows::Rows;

#[derive(Clone, Copy)]
pub(crate) enum Column {
    Offsets,
    Ids,
}

/// The memory behind Batch.offsets or Batch.ids.
#[pyclass(frozen, module = "xsieve._native")]
struct Array {
    batch: Arc<Rows>,
    column: Column,
    /// A view points here for its shape.
    len: ffi::Py_ssize_t,
}

/// A read-only view that keeps the batch alive.
pub(crate) fn view<'py>(py: Python<'py>, batch: &Arc<Rows>, column: Column) -> PyResult<Bound<'py, PyMemoryView>> {
    let len = Layout::of(batch, column).len as ffi::Py_ssize_t;
    PyMemoryView::from(Bound::new(py, Array { batch: Arc::clone(batch), column, len })?.as_any())
}

struct Layout {
    start: *const c_void,
    len: usize,
    item_size: usize,
    format: &'static CStr,
}

impl Layout {
    fn of(batch: &Rows, column: Column) -> Self {
        match column {
            Column::Offsets => Self::new(batch.offsets(), c"q"),
            Column::Ids => Self::new(batch.ids(), c"I"),
        }
    }

    fn new<T>(items: &[T], format: &'static CStr) -> Self {
        Self { start: items.as_ptr().cast(), len: items.len(), item_size: size_of::<T>(), format }
    }
}

#[pymethods]
impl Array {
    unsafe fn __getbuffer__(this: Bound<Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let array = this.get();
        let Layout { start, len, item_size, format } = Layout::of(&array.batch, array.column);
        // SAFETY: Python passes a view to fill. It takes a reference to `this`, which owns the items and the shape, and
        // never changes them. `PyBuffer_FillInfo` refuses a writer, and points the strides at the view's item size.
        unsafe {
            if ffi::PyBuffer_FillInfo(view, this.as_ptr(), start.cast_mut(), (len * item_size) as _, 1, flags) != 0 {
                return Err(PyErr::fetch(this.py()));
            }
            if flags & ffi::PyBUF_FORMAT != 0 && flags & ffi::PyBUF_ND != 0 {
                (*view).format = format.as_ptr().cast_mut();
                (*view).itemsize = item_size as _;
                (*view).shape = (&raw const array.len).cast_mut();
            }
        }
        Ok(())
    }
}
