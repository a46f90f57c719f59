//! `--records` and `--until`, which cut messages out of documents.

use clap::Args;
use xsieve::{Engine, Matcher, Namespaces, Records, SubscriptionError, Until};

use crate::Failure;
use crate::args::size;

#[derive(Args)]
#[command(next_help_heading = "Parts of documents")]
pub(super) struct CutArguments {
    /// Take each element at this path as a message, from a document of any length, as in /*:feed/*:entry
    #[arg(long, value_name = "PATH", conflicts_with_all = ["until", "no_message"])]
    records: Option<String>,

    /// Refuse a record if subscriptions can read more of its context [default: 1MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "records")]
    max_context_bytes: Option<usize>,

    /// Match as if each message ended with the first element at this path, and read no further
    #[arg(long, value_name = "PATH", conflicts_with = "no_message")]
    until: Option<String>,
}

/// Makes each thread or document a cutter of its own.
pub(super) struct Cutting {
    arguments: CutArguments,
    engine: Engine,
    namespaces: Namespaces,
}

impl Cutting {
    /// A path has the prefixes of the arguments, and then those of the subscriptions file.
    pub(super) fn new(arguments: CutArguments, engine: &Engine, mut namespaces: Namespaces) -> Result<Self, Failure> {
        if arguments.max_context_bytes == Some(0) {
            return Err("max_context_bytes must be at least 1, not 0".into());
        }
        engine.namespaces().iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri))?;
        let cutting = Self { arguments, engine: engine.clone(), namespaces };
        cutting.try_records().map_err(|error| format!("--records: {error}"))?;
        cutting.try_until().map_err(|error| format!("--until: {error}"))?;
        Ok(cutting)
    }

    pub(super) fn has_records(&self) -> bool {
        self.arguments.records.is_some()
    }

    pub(super) fn records(&self) -> Option<Records> {
        self.try_records().expect("the path was checked")
    }

    pub(super) fn until(&self) -> Option<Until> {
        self.try_until().expect("the path was checked")
    }

    pub(super) fn lifter(&self) -> Option<Lifter> {
        let (path, mut options) = (self.arguments.records.as_ref()?, self.engine.options().clone());
        (options.shards, options.max_result_bytes, options.max_total_result_bytes) = (1, usize::MAX, usize::MAX);
        let usual = xsieve::Options::default();
        (options.max_expression_bytes, options.max_expression_depth) =
            (usual.max_expression_bytes, usual.max_expression_depth);
        options.work_budget = usual.work_budget;
        let engine = Engine::with_options(options).expect("the options were checked");
        // No element of a record's context is at the path.
        engine.add_with(0, &format!("({path})[1]"), &self.namespaces).expect("the path was checked");
        Some(Lifter(engine.matcher()))
    }

    fn try_records(&self) -> Result<Option<Records>, SubscriptionError> {
        let Some(path) = &self.arguments.records else { return Ok(None) };
        let limit = self.arguments.max_context_bytes.unwrap_or(Records::DEFAULT_MAX_CONTEXT_BYTES);
        Ok(Some(self.engine.records_with(path, &self.namespaces)?.with_max_context_bytes(limit)))
    }

    fn try_until(&self) -> Result<Option<Until>, SubscriptionError> {
        self.arguments.until.as_ref().map(|path| self.engine.until_with(path, &self.namespaces)).transpose()
    }
}

/// Lifts a record out of its context, as a result is: with the namespaces that it inherits, and its entities expanded.
pub(super) struct Lifter(Matcher);

impl Lifter {
    /// `own` has the record's start and end in its message.
    pub(super) fn lift<'a>(&'a mut self, message: &'a [u8], own: Option<[usize; 2]>) -> Result<&'a [u8], String> {
        let lends_something = |before: &[u8]| {
            memchr::memchr2_iter(b'x', b'<', before)
                .any(|at| before[at..].starts_with(b"xmlns") || before[at..].starts_with(b"<!D"))
        };
        if let Some([start, end]) = own.filter(|&[start, _]| !lends_something(&message[..start])) {
            return Ok(&message[start..end]);
        }
        let results = self.0.results(message).map_err(|error| error.to_string())?;
        let items = results.get(0).transpose().map_err(|error| error.to_string())?;
        let record = items.and_then(|items| items.iter().next());
        record.map(|record| record.text.as_bytes()).ok_or_else(|| "the record cannot be told from its context".into())
    }
}
