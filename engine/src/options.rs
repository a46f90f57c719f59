//! How an engine reads messages and subscriptions.

use crate::scan::{Format, ScanOptions};

/// The settings of an [`Engine`](crate::Engine). Start from the default, and set fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The format of messages. By default each one's first character tells.
    pub format: Format,
    /// Names match by their local part alone, and prefixes need no binding.
    pub ignore_namespaces: bool,
    /// A message that nests deeper is refused. The default is 1,024.
    pub max_depth: usize,
    /// A longer message is refused. The default is 1 GiB, and the most is just under 2 GiB.
    pub max_message_bytes: usize,
    /// What each matcher may spend on caches, which change its speed and never its answers.
    /// The default is 32 MiB plus twice the size of the index.
    pub cache_bytes: Option<usize>,
    /// Splits a large index over this many pinned threads, which each match a part of it against the
    /// same message. That cuts the time of a slow match, and costs throughput. The default is 1, which starts
    /// no thread. No more are used than the process has cores.
    pub shards: usize,
}

impl Default for Options {
    fn default() -> Self {
        let ScanOptions { format, max_depth, max_message_bytes } = ScanOptions::default();
        Self { format, ignore_namespaces: false, max_depth, max_message_bytes, cache_bytes: None, shards: 1 }
    }
}

impl Options {
    pub(crate) fn for_scanner(&self) -> ScanOptions {
        ScanOptions { format: self.format, max_depth: self.max_depth, max_message_bytes: self.max_message_bytes }
    }

    pub(crate) fn cache_bytes_for(&self, index_bytes: usize) -> usize {
        // The caches number their parts in 32 bits.
        self.cache_bytes.unwrap_or((32 << 20) + 2 * index_bytes).min(u32::MAX as usize)
    }
}

/// An engine cannot be set up as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OptionsError(pub(crate) String);
