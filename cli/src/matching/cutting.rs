//! `--records` and `--until`, which cut messages out of documents.

use xsieve::{Engine, Lifter, Namespaces, Records, SubscriptionError, Until};

use crate::Failure;
use crate::args::CutArguments;

/// Makes each thread or document a cutter of its own.
pub(super) struct Cutting {
    arguments: CutArguments,
    engine: Engine,
    namespaces: Namespaces,
}

impl Cutting {
    /// A path has the prefixes of the arguments, and then those of the subscriptions file.
    pub(super) fn new(arguments: CutArguments, engine: &Engine, mut namespaces: Namespaces) -> Result<Self, Failure> {
        arguments.check()?;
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
        let limit = self.arguments.context_bytes();
        Ok(Some(self.engine.records_with(path, &self.namespaces)?.with_max_context_bytes(limit)))
    }

    fn try_until(&self) -> Result<Option<Until>, SubscriptionError> {
        self.arguments.until.as_ref().map(|path| self.engine.until_with(path, &self.namespaces)).transpose()
    }
}
