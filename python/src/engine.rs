//! The class `Engine`.
//!
//! The engine's lock may be held for as long as an index takes to build, so no method waits for it while it holds
//! the interpreter lock.

use std::path::PathBuf;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyList, PyType};
use xsieve::{Applied, Format, LoadOptions, Options, Subscription};

use crate::answers::{LoadError, subscription_error};
use crate::batch::Batch;
use crate::changes::Changes;
use crate::chunk::Scopes;
use crate::entry::{self, Fields};
use crate::matching::{Request, Wanted};
use crate::pace::Pace;
use crate::records::{Records, Until};
use crate::stats::Stats;
use crate::stream::Stream;
use crate::table::{self, Table};
use crate::{arguments, files};

/// A set of subscriptions: 32-bit ids, each with an XPath expression.
///
/// Any thread may change it while others match, and it can be pickled, copied, and used after os.fork().
///
/// Args:
///     namespaces: The URIs of the prefixes that expressions use.
///     default_namespace: The namespace of their element names that have no prefix.
///     ignore_namespaces: Names match by their local part alone.
///     format: "xml" or "json". By default each message's start tells.
///     max_depth: A message that nests deeper is refused. The default is 1,024.
///     max_message_bytes: A longer message is refused. The default is 1 GiB.
///     max_expansion_bytes, max_expansion_ratio: A message is refused once its entities and attribute defaults add
///         more than both so many bytes and so many times its length. The defaults are 8 MiB and 100.
///     max_expression_depth: An expression that nests deeper is refused. The default is 200.
///     max_expression_bytes: A longer expression is refused. The default is 1 MiB.
///     max_pattern_bytes: An expression whose patterns would compile to more is refused. The default is 4 MiB.
///     work_budget: The steps that the costly subscriptions of one message share before they are undecided. Each is
///         also granted work that is linear in the message and in itself. The default is 30 million.
///     max_result_bytes, max_total_result_bytes: The most that the results of one subscription, and of one message,
///         may take. The defaults are 64 MiB and 256 MiB.
///     cache_bytes: What each matching thread may spend on caches. The default is 32 MiB plus twice the index.
///     shards: Splits a large index over this many pinned threads, which match each message together.
///     costs: The path of a costs file for approximately(), or a binary file. Bad lines raise SubscriptionError.
///     count_matches: Counts each subscription's matches, for match_counts.
#[pyclass(frozen, weakref, module = "xsieve")]
pub(crate) struct Engine {
    pub(crate) engine: xsieve::Engine,
    pub(crate) pace: Pace,
}

impl From<xsieve::Engine> for Engine {
    fn from(engine: xsieve::Engine) -> Self {
        Self { engine, pace: Pace::default() }
    }
}

impl Engine {
    /// Does what may wait for a change, without the interpreter lock.
    fn with_fields<T: Send>(
        &self,
        py: Python,
        fields: &Fields,
        work: impl FnOnce(Subscription) -> Result<T, xsieve::SubscriptionError> + Send,
    ) -> PyResult<T> {
        py.detach(|| fields.with(&self.engine, work)).map_err(subscription_error)
    }

    /// Commits what `gather` gathers, or fails with the first refusal.
    fn commit(&self, gather: impl FnOnce(&mut xsieve::Changes)) -> Result<Applied, xsieve::SubscriptionError> {
        let mut changes = self.engine.changes();
        gather(&mut changes);
        changes.commit().map_err(|mut refused| refused.0.swap_remove(0))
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
        cache_bytes=None, shards=None, costs=None, count_matches=false,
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
        count_matches: bool,
    ) -> PyResult<Self> {
        let mut options = Options::default();
        (options.ignore_namespaces, options.count_matches) = (ignore_namespaces, count_matches);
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

    /// A new engine from a file that save wrote, indexed on all cores. shards and cache_bytes take the place of the
    /// saved options, as they belong to the machine.
    ///
    /// Raises OSError if the file cannot be read, and LoadError if it is cut, damaged or not a saved engine.
    #[staticmethod]
    #[pyo3(signature = (path, *, shards=None, cache_bytes=None))]
    fn load(py: Python, path: PathBuf, shards: Option<i64>, cache_bytes: Option<i64>) -> PyResult<Self> {
        let mut options = LoadOptions::default();
        options.shards = arguments::count("shards", shards, 1)?;
        options.cache_bytes = arguments::count("cache_bytes", cache_bytes, 0)?;
        py.detach(|| xsieve::Engine::load_with(&path, options)).map(Self::from).map_err(|error| {
            match error.io_error() {
                Some(cause) => files::path_error(py, cause, &path),
                None => LoadError::new_err(error.to_string()),
            }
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

    /// Adds a subscription. If id is None, the engine picks a free one.
    ///
    /// namespaces binds prefixes for it alone, on top of the engine's. name is any text, and owner any 64-bit number,
    /// such as a connection. With a scope, such as a tenant, only messages that are matched in that scope meet it.
    /// Returns the id as an Added, whose kind tells what the subscription adds to the time of a match.
    /// Raises SubscriptionError if the id is in use, or the expression is malformed or can only be a mistake.
    #[pyo3(signature = (id, xpath, *, namespaces=None, name=None, owner=None, scope=None))]
    fn add<'py>(
        &self,
        id: Option<&Bound<PyAny>>,
        xpath: &Bound<'py, PyAny>,
        namespaces: Option<&Bound<PyAny>>,
        name: Option<&Bound<PyAny>>,
        owner: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static ADDED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, id, xpath) =
            (xpath.py(), id.map(arguments::id).transpose()?, arguments::text("an expression", xpath)?);
        let fields = Fields::read(namespaces, name, owner, scope)?;
        let (id, kind) =
            self.with_fields(py, &fields, |like| self.engine.subscribe(id, Subscription { xpath: &xpath, ..like }))?;
        let added = ADDED.import(py, "xsieve", "Added")?.call1((id,))?;
        added.setattr(intern!(py, "kind"), kind.as_str())?;
        Ok(added)
    }

    /// Adds (id, xpath) pairs, or a mapping's items, in one step: all of them, or none. The keywords are for them all.
    ///
    /// Raises SubscriptionError for the first that add would refuse.
    #[pyo3(signature = (subscriptions, *, namespaces=None, name=None, owner=None, scope=None))]
    fn add_many(
        &self,
        subscriptions: &Bound<PyAny>,
        namespaces: Option<&Bound<PyAny>>,
        name: Option<&Bound<PyAny>>,
        owner: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let (all, fields) = (arguments::subscriptions(subscriptions)?, Fields::read(namespaces, name, owner, scope)?);
        self.with_fields(subscriptions.py(), &fields, |like| {
            if like == Subscription::new("") {
                return self.engine.add_many(&all);
            }
            let add = |changes: &mut xsieve::Changes| {
                all.iter().for_each(|(id, xpath)| _ = changes.add(Some(*id), Subscription { xpath, ..like }));
            };
            self.commit(add).map(drop)
        })
    }

    /// Adds each line of a subscriptions file, with its label as its name, and returns {id: label}.
    ///
    /// Each id is the line's number. If any of those is in use, the engine picks a number to add to them all.
    /// source is a path or a binary file. Raises SubscriptionError, which names every bad line; nothing is then added.
    #[pyo3(signature = (source, *, owner=None, scope=None))]
    fn add_file<'py>(
        &self,
        source: &Bound<'py, PyAny>,
        owner: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (fields, mut changes) = (Fields::read(None, None, owner, scope)?, self.engine.changes());
        files::add(source, |reader| {
            let labels = changes.add_file(reader, fields.owner, fields.scope.as_deref())?;
            Ok(changes.commit().map(|_| labels)?)
        })
    }

    /// Gives an id a new expression in one step, or adds it. Returns whether it was in use.
    ///
    /// It keeps the name, the owner and the scope that are not given.
    /// Raises SubscriptionError if the expression is refused. The old one then stays.
    #[pyo3(signature = (id, xpath, *, namespaces=None, name=None, owner=None, scope=None))]
    fn replace(
        &self,
        id: &Bound<PyAny>,
        xpath: &Bound<PyAny>,
        namespaces: Option<&Bound<PyAny>>,
        name: Option<&Bound<PyAny>>,
        owner: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<bool> {
        let (py, id, xpath) = (id.py(), arguments::id(id)?, arguments::text("an expression", xpath)?);
        self.with_fields(py, &Fields::read(namespaces, name, owner, scope)?, |like| {
            Ok(self.commit(|changes| changes.replace(id, Subscription { xpath: &xpath, ..like }))?.removed > 0)
        })
    }

    /// Removes all subscriptions of an owner in one step. Returns how many there were.
    fn remove_owner(&self, py: Python, owner: &Bound<PyAny>) -> PyResult<usize> {
        let owner = entry::owner(owner)?;
        Ok(py.detach(|| self.engine.remove_owner(owner)))
    }

    /// Starts a set of changes, for a with block. Matches see them all at once at its end, or none.
    ///
    /// With skip_refused, the changes that are refused are left out, and the set lists them in refused.
    #[pyo3(signature = (*, skip_refused=false))]
    fn changes(&self, skip_refused: bool) -> Changes {
        Changes::new(&self.engine, skip_refused)
    }

    /// A Subscription for each that it holds at one moment, in all scopes, by ascending id.
    fn subscriptions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        entry::list(py, &self.engine)
    }

    /// Removes a subscription. Returns whether it was there.
    fn remove(&self, py: Python, id: &Bound<PyAny>) -> PyResult<bool> {
        let id = arguments::id(id)?;
        Ok(py.detach(|| self.engine.remove(id)))
    }

    /// Indexes what has been added, now. Otherwise the first match does it. After either, no match waits for a change.
    fn prepare(&self, py: Python) {
        py.detach(|| self.engine.prepare());
    }

    /// The engine's size, once what has been added is indexed.
    fn stats(&self, py: Python) -> Stats {
        py.detach(|| self.engine.stats()).into()
    }

    /// Its Counters, for monitoring. It never waits for a change, and builds no index.
    fn counters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let xsieve::Counters { messages, refusals, undecided, subscriptions, pending_changes, memory_bytes, .. } =
            py.detach(|| self.engine.counters());
        let fields = (messages, refusals, undecided, subscriptions, pending_changes, memory_bytes);
        py.import("xsieve")?.call_method1("Counters", fields)
    }

    /// For each id that has matched since it was added, replaced or loaded: how many messages.
    ///
    /// Raises ValueError unless the engine was made with count_matches.
    fn match_counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let counts = py.detach(|| self.engine.match_counts());
        counts.ok_or_else(|| PyValueError::new_err("the engine was made without count_matches=True"))?.into_py_dict(py)
    }

    /// The ids of the subscriptions that an XML or JSON message matches, ascending.
    ///
    /// The message is bytes, any other buffer, or a str, whose declared encoding is ignored.
    /// properties maps names to the values that subscriptions read as $name: str, bytes, numbers, bools, dates, or
    /// lists of those. None and NaN are not passed. With properties, the message may be None.
    /// It meets the subscriptions of scope, and those that have none. What needs the evaluator timeout seconds after
    /// the message was parsed is undecided.
    /// Raises MessageError if it is malformed or past a limit, and UndecidedError if a subscription runs out of budget.
    #[pyo3(name = "match", signature = (message, *, properties=None, scope=None, timeout=None))]
    fn match_one<'py>(
        &self,
        message: Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        scope: Option<&Bound<'py, PyAny>>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyList>> {
        Request { message, properties, scope, timeout }.answer(self, Wanted::Ids)
    }

    /// As match, but gives the distinct names of the subscriptions, sorted.
    #[pyo3(signature = (message, *, properties=None, scope=None, timeout=None))]
    fn match_names<'py>(
        &self,
        message: Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        scope: Option<&Bound<'py, PyAny>>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyList>> {
        Request { message, properties, scope, timeout }.answer(self, Wanted::Names)
    }

    /// As match, but gives the distinct owners of the subscriptions, ascending, as they were when the message matched.
    #[pyo3(signature = (message, *, properties=None, scope=None, timeout=None))]
    fn match_owners<'py>(
        &self,
        message: Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        scope: Option<&Bound<'py, PyAny>>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyList>> {
        Request { message, properties, scope, timeout }.answer(self, Wanted::Owners)
    }

    /// As match, but gives a dict from each id to a list of what it selects.
    ///
    /// That is a dict for each node of `path ! map{...}`, or else each node as a str of XML, JSON or plain text.
    /// A number or a string gives itself, approximately() gives {"cost": ...}, and any other condition nothing.
    /// Duplicate subscriptions share one list.
    /// Raises MessageError as match does, and ResultsError if anything is undecided or past a limit on results.
    #[pyo3(signature = (message, *, properties=None, scope=None, timeout=None))]
    fn results<'py>(
        &self,
        message: Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        scope: Option<&Bound<'py, PyAny>>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyDict>> {
        Request { message, properties, scope, timeout }.results(self, None)
    }

    /// As results, but each is a pair of the result and the Location of its node, or None if it has no node.
    ///
    /// The locations count toward the limits on results. For the message of a record, pass Records.origin() to get the
    /// lines and columns of its document.
    #[pyo3(signature = (message, *, properties=None, scope=None, timeout=None, origin=None))]
    fn locate<'py>(
        &self,
        message: Bound<'py, PyAny>,
        properties: Option<&Bound<'py, PyAny>>,
        scope: Option<&Bound<'py, PyAny>>,
        timeout: Option<f64>,
        origin: Option<(usize, usize, usize)>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let origin = origin.map(|(offset, line, column)| xsieve::Origin { offset, line, column });
        Request { message, properties, scope, timeout }.results(self, Some(origin.unwrap_or_default()))
    }

    /// Reads one XML or JSON document of any length, and matches each element at path as a message, in its context.
    ///
    /// path is names and wildcards joined by / and //; any other raises SubscriptionError. source is a path or a binary
    /// file. Without one, give the result the document through feed and finish. The context is a record's ancestors and
    /// their earlier children, but for those that hold records or are named like one that does. Subscriptions may read
    /// max_context_bytes of it (1 MiB).
    #[pyo3(signature = (path, source=None, *, namespaces=None, properties=None, scope=None, max_context_bytes=None))]
    fn records(
        this: PyRef<Self>,
        path: &str,
        source: Option<&Bound<PyAny>>,
        namespaces: Option<&Bound<PyAny>>,
        properties: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
        max_context_bytes: Option<i64>,
    ) -> PyResult<Records> {
        let limit = arguments::count("max_context_bytes", max_context_bytes, 1)?;
        let (engine, fields) = (&this.engine, Fields::read(namespaces, None, None, scope)?);
        let records = this.with_fields(this.py(), &fields, |like| {
            like.namespaces.map_or_else(|| engine.records(path), |own| engine.records_with(path, own))
        })?;
        let records = records.with_max_context_bytes(limit.unwrap_or(xsieve::Records::DEFAULT_MAX_CONTEXT_BYTES));
        Records::new(engine, records, source, properties, fields.scope)
    }

    /// Cuts JSON values or XML documents that follow one another into messages, for any of the methods that match.
    ///
    /// source is a path or a binary file. Without one, give the result the bytes through feed and finish.
    #[pyo3(signature = (source=None))]
    fn stream(&self, source: Option<&Bound<PyAny>>) -> PyResult<Stream> {
        Stream::new(&self.engine, source)
    }

    /// Something that cuts messages short after the first element at path, which is as for records. Make it once.
    #[pyo3(signature = (path, *, namespaces=None))]
    fn until(&self, py: Python, path: &str, namespaces: Option<&Bound<PyAny>>) -> PyResult<Until> {
        let until = self.with_fields(py, &Fields::read(namespaces, None, None, None)?, |like| {
            like.namespaces.map_or_else(|| self.engine.until(path), |own| self.engine.until_with(path, own))
        });
        until.map(Until::from)
    }

    /// Matches each message of an iterable, on every core or on at most that many threads, and returns a Batch.
    ///
    /// properties is a mapping, a table, or an iterable with a mapping for each message. In a mapping, an array of
    /// NumPy, pandas, Polars or Arrow has a value for each message, and any other value is for all of them. messages
    /// may be None if properties has rows. A null or refused message raises nothing here: see Batch.errors.
    /// scope is one for all messages, or an iterable with a scope or a null for each.
    #[pyo3(signature = (messages, threads=None, *, properties=None, scope=None))]
    fn match_batch(
        &self,
        messages: &Bound<PyAny>,
        threads: Option<i64>,
        properties: Option<&Bound<PyAny>>,
        scope: Option<&Bound<PyAny>>,
    ) -> PyResult<Batch> {
        Batch::gather(
            &self.engine,
            messages,
            properties,
            Scopes::read(scope)?,
            arguments::count("threads", threads, 1)?,
        )
    }

    /// Matches each row of a table of pandas, Polars, PyArrow or DuckDB, and returns a Table with a row for each.
    ///
    /// column, properties and scope name its columns. Without column, the rows have only properties. results adds each
    /// row's results as JSON text. progress is called with the number of rows done, many times a second.
    /// A stream of batches, which has no length, is matched only as the answers are read.
    #[pyo3(signature = (table, column=None, *, properties=None, scope=None, results=false, threads=None, progress=None))]
    #[expect(clippy::too_many_arguments, reason = "each is a keyword in Python")]
    fn match_table(
        &self,
        table: &Bound<PyAny>,
        column: Option<String>,
        properties: Option<&Bound<PyAny>>,
        scope: Option<String>,
        results: bool,
        threads: Option<i64>,
        progress: Option<Bound<PyAny>>,
    ) -> PyResult<Table> {
        let names = properties.map(|given| arguments::iterate(given, "properties must be a list of names of columns"));
        let name = |name: PyResult<Bound<PyAny>>| Ok(arguments::text("the name of a column", &name?)?.to_string());
        let properties: Vec<_> = names.transpose()?.into_iter().flatten().map(name).collect::<PyResult<_>>()?;
        if column.is_none() && properties.is_empty() {
            return Err(PyTypeError::new_err("name the column that holds the messages, or those of the properties"));
        }
        if let Some(progress) = progress.as_ref().filter(|progress| !progress.is_callable()) {
            return Err(arguments::wrong_type("progress must be a function", progress));
        }
        let (threads, progress) =
            (xsieve::Engine::batch_threads(arguments::count("threads", threads, 1)?), progress.map(Bound::unbind));
        Table::new(
            &self.engine,
            table,
            table::Request { message: column, properties, scope, results, threads, progress },
        )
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

    fn __copy__(&self, py: Python) -> Self {
        py.detach(|| self.engine.duplicate()).into()
    }

    fn __deepcopy__(&self, py: Python, _memo: &Bound<PyAny>) -> Self {
        self.__copy__(py)
    }

    // Pickles hold this name, so it must stay.
    #[classmethod]
    fn _unpickle<'py>(class: &Bound<'py, PyType>, bytes: &Bound<'py, PyBytes>) -> PyResult<Bound<'py, PyAny>> {
        class.py().import("xsieve._unpickling")?.call_method1("engine_of", (bytes,))
    }

    /// Also tells whether its copies share its index. It is built on one thread, since each copy would merge anew what
    /// several have built.
    #[staticmethod]
    fn _build(py: Python, bytes: &[u8]) -> PyResult<(Self, bool)> {
        let mut options = LoadOptions::default();
        options.threads = Some(1);
        let engine = py.detach(|| xsieve::Engine::from_bytes_with(bytes, options));
        let engine = engine.map_err(|error| LoadError::new_err(error.to_string()))?;
        Ok((engine.clone().into(), !engine.options().count_matches))
    }
}
