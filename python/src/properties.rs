//! Turns Python's values into the text of properties.

use std::cell::RefCell;
use std::io::Write;
use std::ops::Range;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDate, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::arguments::{iterate, wrong_type};
use crate::columns::is_column;

/// More memory than this is not kept for the next match.
const MOST_KEPT: usize = 1 << 20;

/// The properties of one message or of several, copied so that they can be read without the interpreter lock.
#[derive(Default)]
pub(crate) struct Properties {
    text: Vec<u8>,
    /// The name and the value of each, in `text`.
    places: Vec<[Range<usize>; 2]>,
}

impl Properties {
    /// Lends the thread's own, empty. Reading a value can run code that matches too, and that gets a new one.
    #[inline]
    pub(crate) fn with_spare<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local! {
            static SPARE: RefCell<Properties> = RefCell::default();
        }
        let mut work = Some(work);
        let mut work = |properties: &mut Self| work.take().expect("only one of the two ways runs it")(properties);
        let lent = SPARE.try_with(|spare| {
            let mut spare = spare.try_borrow_mut().ok()?;
            spare.clear();
            let result = work(&mut spare);
            if spare.bytes() > MOST_KEPT {
                *spare = Self::default();
            }
            Some(result)
        });
        lent.ok().flatten().unwrap_or_else(|| work(&mut Self::default()))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.places)
    }

    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.places.clear();
    }

    /// The names and values that one `read` gave.
    #[inline]
    pub(crate) fn get(&self, row: &Range<usize>) -> impl Iterator<Item = (&[u8], &[u8])> + Clone + use<'_> {
        self.places[row.clone()].iter().map(|[name, value]| (&self.text[name.clone()], &self.text[value.clone()]))
    }

    /// Appends one message's properties: whatever has `items()`, or pairs.
    #[inline]
    pub(crate) fn read(&mut self, given: &Bound<PyAny>) -> PyResult<Range<usize>> {
        self.read_plain_dict(given)?.map_or_else(|| self.read_pairs(given)?, Ok)
    }

    /// As `read`, for one row of a batch, which may be null. The inner error is that of an unfit value.
    #[inline]
    pub(crate) fn read_row(&mut self, given: &Bound<PyAny>) -> PyResult<PyResult<Range<usize>>> {
        match self.read_plain_dict(given)? {
            Some(row) => Ok(Ok(row)),
            None if given.is_none() => Ok(Ok(0..0)),
            None => self.read_pairs(given).or_else(|error| if is_null(given) { Ok(Ok(0..0)) } else { Err(error) }),
        }
    }

    /// Gives up at a value that needs Python code, which could change the dict under the loop.
    #[inline]
    pub(crate) fn read_plain_dict(&mut self, given: &Bound<PyAny>) -> PyResult<Option<Range<usize>>> {
        let Ok(dict) = given.cast_exact::<PyDict>() else { return Ok(None) };
        let (start, text_start) = (self.places.len(), self.text.len());
        for (name, value) in dict {
            let name = self.push_name(&name)?;
            if !self.push_plain(&name, &value)? {
                self.places.truncate(start);
                self.text.truncate(text_start);
                return Ok(None);
            }
        }
        Ok(Some(start..self.places.len()))
    }

    /// The outer error says that these are no properties at all, and the inner that a value is unfit.
    fn read_pairs(&mut self, given: &Bound<PyAny>) -> PyResult<PyResult<Range<usize>>> {
        const WANTED: &str = "properties must be a mapping, or (name, value) pairs";
        let start = self.places.len();
        let items = given.getattr_opt(intern!(given.py(), "items"))?;
        let pairs = items.map_or_else(|| Ok(given.clone()), |items| items.call0())?;
        for pair in iterate(&pairs, WANTED).map_err(|_| wrong_type(WANTED, given))? {
            let (name, value) = as_pair(&pair?)?;
            let place = self.push_name(&name)?;
            if let Err(error) = self.push_values(&place, &value) {
                _ = error.add_note(given.py(), format!("in the property {name:?}"));
                return Ok(Err(error));
            }
        }
        Ok(Ok(start..self.places.len()))
    }

    #[inline]
    fn push_name(&mut self, name: &Bound<PyAny>) -> PyResult<Range<usize>> {
        let name = as_string(name).ok_or_else(|| wrong_type("a property's name must be a str", name))?;
        let start = self.text.len();
        self.text.extend_from_slice(name.to_str()?.as_bytes());
        Ok(start..self.text.len())
    }

    fn push_values(&mut self, name: &Range<usize>, value: &Bound<PyAny>) -> PyResult<()> {
        if self.push_plain(name, value)? {
            return Ok(());
        }
        // A list in a data frame's cell is often a NumPy array. Any other array is a whole column.
        let is_numpy = || value.hasattr(intern!(value.py(), "__array_interface__"));
        if value.is_instance_of::<PyList>()
            || value.is_instance_of::<PyTuple>()
            || dimensions(value)? == Some(1) && is_numpy()?
        {
            value.try_iter()?.try_for_each(|item| self.push_one(name, &item?))
        } else {
            self.push_one(name, value)
        }
    }

    fn push_one(&mut self, name: &Range<usize>, value: &Bound<PyAny>) -> PyResult<()> {
        if self.push_plain(name, value)? || self.push_plain(name, &made_plain(value)?)? {
            return Ok(());
        }
        Err(unfit(value))
    }

    /// Returns whether the value is of a kind that it knows.
    #[inline]
    fn push_plain(&mut self, name: &Range<usize>, value: &Bound<PyAny>) -> PyResult<bool> {
        let start = self.text.len();
        if let Some(text) = as_string(value) {
            let Ok(text) = text.to_str() else { return Ok(false) };
            self.text.extend_from_slice(text.as_bytes());
        } else if let Ok(truth) = value.cast::<PyBool>() {
            self.text.extend_from_slice(if truth.is_true() { b"true" } else { b"false" });
        } else if value.is_instance_of::<PyInt>() {
            let Ok(integer) = value.extract::<i64>() else { return Ok(false) };
            self.text.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
        } else if let Ok(float) = value.cast::<PyFloat>() {
            if float.value().is_nan() {
                return Ok(true);
            }
            write_float(float.value(), &mut self.text);
        } else if let Ok(bytes) = value.cast::<PyBytes>() {
            self.text.extend_from_slice(bytes.as_bytes());
        } else {
            return Ok(value.is_none());
        }
        self.places.push([name.clone(), start..self.text.len()]);
        Ok(true)
    }
}

/// Writes a number as a JSON number reads: in its fewest digits, and without an exponent. NaN is a data frame's missing
/// value, and is not to be passed.
pub(crate) fn write_float<F: zmij::Float + std::fmt::Display>(number: F, out: &mut Vec<u8>) {
    match zmij::Buffer::new().format(number) {
        "inf" => out.extend_from_slice(b"Infinity"),
        "-inf" => out.extend_from_slice(b"-Infinity"),
        "-0.0" => out.push(b'0'),
        // The standard library is slower, and writes no exponent.
        text if text.bytes().any(|byte| byte == b'e') => _ = write!(out, "{number}"),
        text => out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes()),
    }
}

/// The exact type is a comparison, where a subclass takes a call into Python.
#[inline]
fn as_string<'a, 'py>(value: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, PyString>> {
    value.cast_exact().ok().or_else(|| value.cast().ok())
}

fn as_pair<'py>(pair: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let tuple = pair.cast::<PyList>().map_or_else(|_| pair.clone(), |list| list.to_tuple().into_any());
    tuple.extract().map_err(|_: PyErr| wrong_type("a property must be a (name, value) pair", pair))
}

#[cold]
fn unfit(value: &Bound<PyAny>) -> PyErr {
    let wanted = if is_column(value).unwrap_or(false) {
        "only match_batch takes a column; a property of one message must be one of its values, or a flat list"
    } else {
        "a property's value must be a str, bytes, a number, a bool, a date, None or a flat list of those"
    };
    wrong_type(wanted, value)
}

/// Whether it is `None`, NaN or some library's missing value.
#[cold]
pub(crate) fn is_null(value: &Bound<PyAny>) -> bool {
    let mut trial = Properties::default();
    trial.push_one(&(0..0), value).is_ok() && trial.places.is_empty()
}

/// Those of a NumPy array or scalar.
fn dimensions(value: &Bound<PyAny>) -> PyResult<Option<usize>> {
    value.getattr_opt(intern!(value.py(), "ndim"))?.map(|count| count.extract()).transpose()
}

/// The plain value that stands for another.
fn made_plain<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    let nothing = || Ok(py.None().into_bound(py));
    if value.is_instance_of::<PyDate>() {
        // Only pandas' NaT differs from itself.
        return if value.ne(value)? { nothing() } else { value.call_method0(intern!(py, "isoformat")) };
    }
    if value.is_instance_of::<PyString>() {
        // It has a lone surrogate. As bytes, it makes the engine refuse this message alone.
        return value.call_method1("encode", ("utf-8", "surrogatepass"));
    }
    if value.is_instance_of::<PyInt>() {
        return py.get_type::<PyInt>().call_method1("__repr__", (value,));
    }
    if value.is_instance_of::<PyByteArray>() {
        return py.get_type::<PyBytes>().call1((value,));
    }
    if dimensions(value)? == Some(0) {
        return numpy_made_plain(value);
    }
    match value.get_type().name()?.to_str()? {
        "NAType" => nothing(),
        // This is a null of Arrow.
        _ if value.getattr_opt("is_valid")?.is_some_and(|is_valid| is_valid.is(PyBool::new(py, false))) => nothing(),
        "Decimal" if value.call_method0("is_nan")?.is_truthy()? => nothing(),
        "Decimal" | "UUID" => Ok(value.str()?.into_any()),
        _ => Err(unfit(value)),
    }
}

fn numpy_made_plain<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    let item = value.call_method0(intern!(py, "item"))?;
    match value.getattr(intern!(py, "dtype"))?.getattr(intern!(py, "kind"))?.extract()? {
        'f' if value.get_type().name()? == "MaskedConstant" => Ok(py.None().into_bound(py)),
        // Widening would turn a float32's 0.1 into 0.10000000149011612.
        'f' => py.get_type::<PyFloat>().call1((value.str()?,)),
        'M' if item.is_instance_of::<PyDate>() => made_plain(&item),
        // The item of a time in nanoseconds is their count.
        'M' if !item.is_none() => Ok(value.str()?.into_any()),
        'u' if item.extract::<i64>().is_err() => made_plain(&item),
        'b' | 'i' | 'u' | 'M' | 'S' | 'U' => Ok(item),
        _ => Err(unfit(value)),
    }
}
