//! The class `Engine`.
//!
//! The engine's lock may be held for as long as an index takes to build, so no method waits for it while it holds
//! the interpreter lock.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyList, PyType};
use xsieve::{Format, Namespaces, Options};

use crate::answers::{self, LoadError, subscription_error};
use crate::batch::Batch;
use crate::message::HeldMessage;
use crate::pace::Pace;
use crate::properties::Properties;
use crate::records::{Records, Until};
use crate::{arguments, files, results};

/// A message this long is taken to be slow, whatever those before it were.
const LONG_MESSAGE: usize = 32 << 10;

/// A set of subscriptions: 32-bit ids, each with an XPath expression.
///
/// Any thread may change it while others match, and it can be pickled, copied, and used after os.fork().
///
/// Args:
///     namespaces: The URIs of the prefixes that expressions use.
///     default_namespace: The namespace of their element names that have no prefix.
///     ignore_namespaces: Names match by their local part alone.
///     format: "xml" or "json". By default each message's first character tells.
///     max_depth: A message that nests deeper is refused. The default is 1,024.
///     max_message_bytes: A longer message is refused. The default is 1 GiB.
///     max_expansion_bytes, max_expansion_ratio: A message is refused once its entities and attribute defaults add
///         more than both so many bytes and so many times its length. The defaults are 8 MiB and 100.
///     max_expression_depth: An expression that nests deeper is refused. The default is 200.
///     max_expression_bytes: A longer expression is refused. The default is 1 MiB.
///     max_pattern_bytes: An expression whose patterns would compile to more is refused. The default is 4 MiB.
///     work_budget: The steps that one subscription may take on a small message before it is undecided.
///         A larger message gets more. The default is 30 million.
///     max_result_bytes, max_total_result_bytes: The most that the results of one subscription, and of one message,
///         may take. The defaults are 64 MiB and 256 MiB.
///     cache_bytes: What each matching thread may spend on caches. The default is 32 MiB plus twice the index.
///     shards: Splits a large index over this many pinned threads, which match each message together.
///     costs: The path of a costs file for approximately(), or a binary file. Bad lines raise SubscriptionError.
#[pyclass(frozen, weakref, module = "xsieve")]
pub(crate) struct Engine {
    pub(crate) engine: xsieve::Engine,
    pace: Pace,
}

impl From<xsieve::Engine> for Engine {
    fn from(engine: xsieve::Engine) -> Self {
        Self { engine, pace: Pace::default() }
    }
}

impl Engine {
    fn from_saved(bytes: &[u8]) -> PyResult<Self> {
        xsieve::Engine::from_bytes(bytes).map(Self::from).map_err(|error| LoadError::new_err(error.to_string()))
    }

    /// Makes a change, with the prefixes in `namespaces` on top of the engine's, if there are any.
    fn change<T: Send>(
        &self,
        py: Python,
        namespaces: Option<&Bound<PyAny>>,
        change: impl FnOnce(Option<&Namespaces>) -> Result<T, xsieve::SubscriptionError> + Send,
    ) -> PyResult<T> {
        let bindings = arguments::bindings(namespaces)?;
        let changed = py.detach(|| {
            if bindings.is_empty() {
                return change(None);
            }
            let mut namespaces = self.engine.namespaces();
            bindings.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri))?;
            change(Some(&namespaces))
        });
        changed.map_err(subscription_error)
    }

    /// Runs a match that reads this many bytes.
    #[inline(always)]
    fn answer<'py>(
        &self,
        py: Python<'py>,
        bytes: usize,
        run: impl FnOnce(&mut xsieve::Matcher) -> Result<xsieve::Matches<'_>, xsieve::MessageError> + Send,
    ) -> PyResult<Bound<'py, PyList>> {
        self.engine.with_matcher(|matcher| {
            let looks_slow = bytes >= LONG_MESSAGE || !matcher.is_current();
            let answer = self.pace.run(py, looks_slow, || run(matcher));
            let matches = answer.map_err(|error| answers::message_error(&error))?;
            answers::matches(py, matches.ids(), matches.undecided())
        })
    }
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (
        *, namespaces=None, default_namespace=None, ignore_namespaces=false, format=None,
        max_depth=None, max_message_bytes=None, max_expansion_bytes=None, max_expansion_ratio=None,
        max_expression_depth=None, max_expression_bytes=None, max_pattern_bytes=None,
        work_budget=None, max_result_bytes=None, max_total_result_bytes=None,
        cache_bytes=None, shards=None, costs=None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "each is a keyword in Python")]
    fn new(
        namespaces: Option<&Bound<PyAny>>,
        default_namespace: Option<String>,
        ignore_namespaces: bool,
        format: Option<&str>,
        max_depth: Option<i64>,
        max_message_bytes: Option<i64>,
        max_expansion_bytes: Option<i64>,
        max_expansion_ratio: Option<i64>,
        max_expression_depth: Option<i64>,
        max_expression_bytes: Option<i64>,
        max_pattern_bytes: Option<i64>,
        work_budget: Option<i64>,
        max_result_bytes: Option<i64>,
        max_total_result_bytes: Option<i64>,
        cache_bytes: Option<i64>,
        shards: Option<i64>,
        costs: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let mut options = Options::default();
        options.ignore_namespaces = ignore_namespaces;
        options.format = match format {
            None => Format::Detect,
            Some("xml") => Format::Xml,
            Some("json") => Format::Json,
            Some(other) => return Err(PyValueError::new_err(format!("format must be 'xml' or 'json', not '{other}'"))),
        };
        for (name, given, setting) in [
            ("max_depth", max_depth, &mut options.max_depth),
            ("max_message_bytes", max_message_bytes, &mut options.max_message_bytes),
            ("max_expansion_bytes", max_expansion_bytes, &mut options.max_expansion_bytes),
            ("max_expansion_ratio", max_expansion_ratio, &mut options.max_expansion_ratio),
            ("max_expression_depth", max_expression_depth, &mut options.max_expression_depth),
            ("max_expression_bytes", max_expression_bytes, &mut options.max_expression_bytes),
            ("max_pattern_bytes", max_pattern_bytes, &mut options.max_pattern_bytes),
            ("work_budget", work_budget, &mut options.work_budget),
            ("max_result_bytes", max_result_bytes, &mut options.max_result_bytes),
            ("max_total_result_bytes", max_total_result_bytes, &mut options.max_total_result_bytes),
            ("shards", shards, &mut options.shards),
        ] {
            *setting = arguments::count(name, given, 1)?.unwrap_or(*setting);
        }
        options.cache_bytes = arguments::count("cache_bytes", cache_bytes, 0)?;
        options.costs = costs.map(files::costs).transpose()?.unwrap_or_default();
        let engine = xsieve::Engine::with_options(options).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let default_binding = default_namespace.map(|uri| (String::new(), uri));
        for (prefix, uri) in arguments::bindings(namespaces)?.into_iter().chain(default_binding) {
            engine.bind_prefix(&prefix, &uri).map_err(subscription_error)?;
        }
        Ok(engine.into())
    }

    /// Writes the options, prefixes and subscriptions to a file, as they are at one moment.
    ///
    /// The file is replaced in one step. Raises OSError if it cannot be written.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.engine.save(&path)).map_err(|error| files::path_error(py, &error, &path))
    }

    /// A new engine from a file that save wrote, indexed on all cores.
    ///
    /// Raises OSError if the file cannot be read, and LoadError if it is cut, damaged or not a saved engine.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| xsieve::Engine::load(&path)).map(Self::from).map_err(|error| match error.io_error() {
            Some(cause) => files::path_error(py, cause, &path),
            None => LoadError::new_err(error.to_string()),
        })
    }

    /// A copy of the prefixes bound so far. The default element namespace has the prefix "".
    #[getter]
    fn namespaces<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        py.detach(|| self.engine.namespaces()).iter().into_py_dict(py)
    }

    /// Binds a prefix for the subscriptions added from now on. The prefix "" sets their default element namespace.
    fn bind_prefix(&self, py: Python, prefix: &str, uri: &str) -> PyResult<()> {
        py.detach(|| self.engine.bind_prefix(prefix, uri)).map_err(subscription_error)
    }

    /// Adds a subscription. namespaces binds prefixes for it alone, on top of the engine's.
    ///
    /// Returns the id as an Added, whose kind tells what the subscription adds to the time of a match.
    /// Raises SubscriptionError if the id is in use, or the expression is malformed or can only be a mistake.
    #[pyo3(signature = (id, xpath, *, namespaces=None))]
    fn add<'py>(
        &self,
        id: &Bound<'py, PyAny>,
        xpath: &Bound<PyAny>,
        namespaces: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static ADDED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, id, xpath) = (id.py(), arguments::id(id)?, arguments::text("an expression", xpath)?);
        let kind = self.change(py, namespaces, |namespaces| match namespaces {
            Some(namespaces) => self.engine.add_with(id, xpath.as_ref(), namespaces),
            None => self.engine.add(id, xpath.as_ref()),
        })?;
        let added = ADDED.import(py, "xsieve", "Added")?.call1((id,))?;
        added.setattr(intern!(py, "kind"), kind.as_str())?;
        Ok(added)
    }

    /// Adds (id, xpath) pairs, or a mapping's items, in one step: all of them, or none.
    ///
    /// Raises SubscriptionError for the first that add would refuse.
    #[pyo3(signature = (subscriptions, *, namespaces=None))]
    fn add_many(&self, subscriptions: &Bound<PyAny>, namespaces: Option<&Bound<PyAny>>) -> PyResult<()> {
        let all = arguments::subscriptions(subscriptions)?;
        self.change(subscriptions.py(), namespaces, |namespaces| match namespaces {
            Some(namespaces) => self.engine.add_many_with(&all, namespaces),
            None => self.engine.add_many(&all),
        })
    }

    /// Adds each line of a subscriptions file, with its line number as its id, and returns {id: label}.
    ///
    /// source is a path or a binary file. Raises SubscriptionError, which names every bad line; nothing is then added.
    fn add_file<'py>(&self, source: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        files::add(&self.engine, source)
    }

    /// Gives an id a new expression in one step, or adds it. Returns whether it was in use.
    ///
    /// Raises SubscriptionError if the expression is refused. The old one then stays.
    #[pyo3(signature = (id, xpath, *, namespaces=None))]
    fn replace(&self, id: &Bound<PyAny>, xpath: &Bound<PyAny>, namespaces: Option<&Bound<PyAny>>) -> PyResult<bool> {
        let (py, id, xpath) = (id.py(), arguments::id(id)?, arguments::text("an expression", xpath)?);
        self.change(py, namespaces, |namespaces| match namespaces {
            Some(namespaces) => self.engine.replace_with(id, &xpath, namespaces),
            None => self.engine.replace(id, &xpath),
        })
    }

    /// Removes a subscription. Returns whether it was there.
    fn remove(&self, py: Python, id: &Bound<PyAny>) -> PyResult<bool> {
        let id = arguments::id(id)?;
        Ok(py.detach(|| self.engine.remove(id)))
    }

    /// Indexes what has been added, now. It is never needed: otherwise the next match does it.
    fn prepare(&self, py: Python) {
        py.detach(|| self.engine.prepare());
    }

    /// The engine's size, once what has been added is indexed.
    fn stats(&self, py: Python) -> Stats {
        let xsieve::Stats { subscriptions, expressions, evaluated, memory_bytes, .. } =
            py.detach(|| self.engine.stats());
        Stats { subscriptions, expressions, evaluated, memory_bytes }
    }

    /// The ids of the subscriptions that an XML or JSON message matches, ascending.
    ///
    /// The message is bytes, any other buffer, or a str, whose declared encoding is ignored.
    /// properties maps names to the values that subscriptions read as $name: str, bytes, numbers, bools, dates, or
    /// lists of those. None and NaN are not passed. With properties, the message may be None.
    /// Raises MessageError if it is malformed or past a limit, and UndecidedError if a subscription runs out of budget.
    #[pyo3(name = "match", signature = (message, *, properties=None))]
    fn match_one<'py>(
        &self,
        py: Python<'py>,
        message: Bound<'py, PyAny>,
        properties: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let Some(given) = properties else {
            let held = HeldMessage::new(message)?;
            let message = held.view();
            return self.answer(py, message.as_bytes().len(), |matcher| message.match_on(matcher));
        };
        let held = HeldMessage::or_absent(message)?;
        Properties::with_spare(|properties| {
            let (message, row) = (held.view(), properties.read(given)?);
            let bytes = message.as_bytes().len() + properties.bytes();
            self.answer(py, bytes, |matcher| matcher.matches_with(message, properties.get(&row)))
        })
    }

    /// As match, but gives a dict from each id to a list of what it selects.
    ///
    /// That is a dict for each node of `path ! map{...}`, or else each node as a str of XML, JSON or plain text.
    /// A number or a string gives itself, approximately() gives {"cost": ...}, and any other condition nothing.
    /// Duplicate subscriptions share one list.
    /// Raises MessageError as match does, and ResultsError if anything is undecided or past a limit on results.
    #[pyo3(signature = (message, *, properties=None))]
    fn results<'py>(
        &self,
        py: Python<'py>,
        message: Bound<'py, PyAny>,
        properties: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let held = if properties.is_some() { HeldMessage::or_absent(message) } else { HeldMessage::new(message) }?;
        Properties::with_spare(|list| {
            let (message, row) = (held.view(), properties.map_or(Ok(0..0), |given| list.read(given))?);
            self.engine.with_matcher(|matcher| {
                let looks_slow = message.as_bytes().len() + list.bytes() >= LONG_MESSAGE || !matcher.is_current();
                let found = self.pace.run(py, looks_slow, || matcher.results_with(message, list.get(&row)));
                results::to_dict(py, found.map_err(|error| answers::message_error(&error))?)
            })
        })
    }

    /// Reads one XML or JSON document of any length, and matches each element at path as a message, in its context.
    ///
    /// path is names and wildcards joined by / and //; any other raises SubscriptionError. source is a path or a binary
    /// file. Without one, give the result the document through feed and finish. The context is a record's ancestors and
    /// their earlier children, but for those that hold records or are named like one that does. Subscriptions may read
    /// max_context_bytes of it (1 MiB).
    #[pyo3(signature = (path, source=None, *, namespaces=None, properties=None, max_context_bytes=None))]
    fn records(
        &self,
        py: Python,
        path: &str,
        source: Option<&Bound<PyAny>>,
        namespaces: Option<&Bound<PyAny>>,
        properties: Option<&Bound<PyAny>>,
        max_context_bytes: Option<i64>,
    ) -> PyResult<Records> {
        let limit = arguments::count("max_context_bytes", max_context_bytes, 1)?;
        let records = self.change(py, namespaces, |own| {
            own.map_or_else(|| self.engine.records(path), |own| self.engine.records_with(path, own))
        })?;
        let records = records.with_max_context_bytes(limit.unwrap_or(xsieve::Records::DEFAULT_MAX_CONTEXT_BYTES));
        Records::new(&self.engine, records, source, properties)
    }

    /// Something that cuts messages short after the first element at path, which is as for records. Make it once.
    #[pyo3(signature = (path, *, namespaces=None))]
    fn until(&self, py: Python, path: &str, namespaces: Option<&Bound<PyAny>>) -> PyResult<Until> {
        let until = self.change(py, namespaces, |own| {
            own.map_or_else(|| self.engine.until(path), |own| self.engine.until_with(path, own))
        });
        until.map(Until::from)
    }

    /// Matches each message of an iterable, on every core or on at most that many threads, and returns a Batch.
    ///
    /// properties is a mapping, a table, or an iterable with a mapping for each message. In a mapping, an array of
    /// NumPy, pandas, Polars or Arrow has a value for each message, and any other value is for all of them. messages
    /// may be None if properties has rows. A null or refused message raises nothing here: see Batch.errors.
    #[pyo3(signature = (messages, threads=None, *, properties=None))]
    fn match_batch(
        &self,
        messages: &Bound<PyAny>,
        threads: Option<i64>,
        properties: Option<&Bound<PyAny>>,
    ) -> PyResult<Batch> {
        Batch::gather(&self.engine, messages, properties, arguments::count("threads", threads, 1)?)
    }

    /// Why an expression matches a message or not, as an Explanation. It adds no subscription.
    ///
    /// The arguments are as for add and match. Raises SubscriptionError or MessageError if those would refuse them.
    #[pyo3(signature = (xpath, message, *, namespaces=None, properties=None))]
    fn explain(
        &self,
        xpath: &Bound<PyAny>,
        message: Bound<PyAny>,
        namespaces: Option<&Bound<PyAny>>,
        properties: Option<&Bound<PyAny>>,
    ) -> PyResult<crate::explain::Explanation> {
        crate::explain::explain(&self.engine, xpath, message, namespaces, properties)
    }

    /// Text that tells how the subscriptions are indexed, and which cost most on the messages, if any are given.
    ///
    /// properties are passed beside every message. Raises MessageError if one is refused.
    #[pyo3(signature = (messages=None, *, properties=None))]
    fn explain_index(
        &self,
        py: Python,
        messages: Option<&Bound<PyAny>>,
        properties: Option<&Bound<PyAny>>,
    ) -> PyResult<String> {
        crate::explain::explain_index(py, &self.engine, messages, properties)
    }

    fn __len__(&self, py: Python) -> usize {
        py.detach(|| self.engine.len())
    }

    fn __contains__(&self, py: Python, id: &Bound<PyAny>) -> bool {
        id.extract().is_ok_and(|id| py.detach(|| self.engine.contains(id)))
    }

    fn __repr__(&self, py: Python) -> String {
        format!("<xsieve.Engine subscriptions={}>", self.__len__(py))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let bytes = py.detach(|| self.engine.to_bytes());
        Ok((py.get_type::<Self>().getattr("_unpickle")?, (PyBytes::new(py, &bytes),)))
    }

    // Pickles hold this name, so it must stay.
    #[classmethod]
    fn _unpickle(class: &Bound<PyType>, bytes: &[u8]) -> PyResult<Self> {
        class.py().detach(|| Self::from_saved(bytes))
    }
}

/// The size of an engine.
#[pyclass(frozen, eq, get_all, module = "xsieve")]
#[derive(PartialEq)]
pub(crate) struct Stats {
    /// The subscriptions that it holds.
    subscriptions: usize,
    /// The distinct expressions in its index. Those of removed subscriptions count until the index is rebuilt.
    expressions: usize,
    /// Of those, the ones that the index can only narrow down, and the evaluator must answer.
    evaluated: usize,
    /// The bytes of the index and the subscriptions' text, without the matching threads' caches.
    memory_bytes: usize,
}

#[pymethods]
impl Stats {
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, ([usize; 4],))> {
        let fields = [self.subscriptions, self.expressions, self.evaluated, self.memory_bytes];
        Ok((py.get_type::<Self>().getattr("_unpickle")?, (fields,)))
    }

    #[classmethod]
    fn _unpickle(_class: &Bound<PyType>, fields: [usize; 4]) -> Self {
        let [subscriptions, expressions, evaluated, memory_bytes] = fields;
        Self { subscriptions, expressions, evaluated, memory_bytes }
    }

    fn __repr__(&self) -> String {
        let Self { subscriptions, expressions, evaluated, memory_bytes } = self;
        format!(
            "Stats(subscriptions={subscriptions}, expressions={expressions}, evaluated={evaluated}, \
             memory_bytes={memory_bytes})"
        )
    }
}
