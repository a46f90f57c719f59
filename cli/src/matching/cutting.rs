//! `--records` and `--until`, which cut messages out of documents.

use clap::Args;
use xsieve::{Engine, Lifter, Namespaces, Records, SubscriptionError, Until};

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
        let path = self.arguments.records.as_ref()?;
        Some(self.engine.lifter(path, &self.namespaces).expect("the path was checked"))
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
