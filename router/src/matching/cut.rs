//! `--records` and `--until`, which match a part of each message.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xsieve::{Engine, Lifter, Namespaces, RecordChunk, Records, Until};

use crate::error::{Error, Result};
use crate::subscriptions::bucket::bind_all;

/// What part of each message is matched. It travels with a link's copies, so that the site below does the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cut {
    #[serde(flatten)]
    kind: Kind,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    namespaces: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Records { path: String, max_context_bytes: usize },
    Until { path: String },
}

impl Cut {
    /// Each element at the path is matched in its context, and delivered alone.
    pub fn records(path: &str, namespaces: &Namespaces, max_context_bytes: usize) -> Self {
        Self::new(Kind::Records { path: path.into(), max_context_bytes }, namespaces)
    }

    /// A message is matched as if it ended with the first element at the path, and delivered whole.
    pub fn until(path: &str, namespaces: &Namespaces) -> Self {
        Self::new(Kind::Until { path: path.into() }, namespaces)
    }

    fn new(kind: Kind, namespaces: &Namespaces) -> Self {
        Self { kind, namespaces: namespaces.iter().map(|(prefix, uri)| (prefix.into(), uri.into())).collect() }
    }
}

/// One thread's working memory for a cut.
pub(crate) enum Cutter {
    Records(Box<(Records, RecordChunk, Lifter)>),
    Until(Box<Until>),
}

impl Cutter {
    pub(crate) fn new(engine: &Engine, cut: &Cut) -> Result<Self> {
        let namespaces = bind_all(&cut.namespaces)?;
        match &cut.kind {
            Kind::Records { path, max_context_bytes } => {
                let refused = |error| Error::new(error).within("--records");
                let records = engine.records_with(path, &namespaces).map_err(refused)?;
                let lifter = engine.lifter(path, &namespaces).map_err(refused)?;
                Ok(Self::Records(Box::new((
                    records.with_max_context_bytes(*max_context_bytes),
                    Default::default(),
                    lifter,
                ))))
            }
            Kind::Until { path } => match engine.until_with(path, &namespaces) {
                Ok(until) => Ok(Self::Until(Box::new(until))),
                Err(error) => Err(Error::new(error).within("--until")),
            },
        }
    }
}
