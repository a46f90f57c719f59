//! How an engine reads messages and subscriptions, and the limits on both.

use std::ops::RangeInclusive;

use crate::Costs;

/// How messages are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// JSON if the message starts with `{` or `[`, and XML otherwise.
    #[default]
    Detect,
    /// Always XML.
    Xml,
    /// Always JSON.
    Json,
}

/// The settings of an [`Engine`](crate::Engine). Start from the default, and set fields.
///
/// ```
/// let mut options = xsieve::Options::default();
/// options.ignore_namespaces = true;
/// let engine = xsieve::Engine::with_options(options)?;
/// engine.add(1, "/feed")?;
/// assert_eq!(engine.matcher().matches(b"<feed xmlns='http://www.w3.org/2005/Atom'/>")?.ids(), [1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The format of messages. By default each one's first character tells.
    pub format: Format,
    /// Names match by their local part alone, and prefixes need no binding.
    pub ignore_namespaces: bool,
    /// A message that nests deeper is refused. The default is 1,024.
    pub max_depth: usize,
    /// A longer message is refused. The default is 1 GiB, and no setting lets in 2 GiB or more.
    pub max_message_bytes: usize,
    /// A message is refused once its entities and attribute defaults add more than this many bytes, and also more
    /// than [`max_expansion_ratio`](Self::max_expansion_ratio) times its length. The default is 8 MiB.
    pub max_expansion_bytes: usize,
    /// See [`max_expansion_bytes`](Self::max_expansion_bytes). The default is 100.
    pub max_expansion_ratio: usize,
    /// An expression that nests deeper is refused. The default is 200.
    pub max_expression_depth: usize,
    /// A longer expression is refused. The default is 1 MiB.
    pub max_expression_bytes: usize,
    /// An expression is refused if the patterns of its `matches()` calls would together compile to more than about
    /// this many bytes. The default is 4 MiB.
    pub max_pattern_bytes: usize,
    /// The steps, of a few nanoseconds each, that the costly subscriptions of one message share before they are
    /// undecided. Each is also granted work that is linear in the message and in itself. The
    /// default is 30 million.
    pub work_budget: usize,
    /// A subscription gets an error in place of its [results](crate::Matcher::results) if they are longer. Each
    /// counts with 16 bytes more than its text. The default is 64 MiB.
    pub max_result_bytes: usize,
    /// The same for all the results of one message, with those of duplicates counted once. The default is 256 MiB.
    pub max_total_result_bytes: usize,
    /// What each matcher may spend on caches, which change its speed and never its answers.
    /// The default is 32 MiB plus twice the size of the index.
    pub cache_bytes: Option<usize>,
    /// Splits a large index over this many pinned threads, which each match a part of it against the
    /// same message. That cuts the time of a slow match, and costs throughput. The default is 1, which starts
    /// no thread. No more are used than the process has cores.
    pub shards: usize,
    /// What the edits of `approximately()` cost, and the synonyms that it knows.
    pub costs: Costs,
    /// Counts each subscription's matches, for [`Engine::match_counts`](crate::Engine::match_counts). That costs some
    /// nanoseconds for each id of an answer, and 40 bytes a subscription.
    pub count_matches: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            format: Format::Detect,
            ignore_namespaces: false,
            max_depth: 1024,
            max_message_bytes: 1 << 30,
            max_expansion_bytes: 8 << 20,
            max_expansion_ratio: 100,
            max_expression_depth: 200,
            max_expression_bytes: 1 << 20,
            max_pattern_bytes: 4 << 20,
            work_budget: 30_000_000,
            max_result_bytes: 64 << 20,
            max_total_result_bytes: 256 << 20,
            cache_bytes: None,
            shards: 1,
            costs: Costs::default(),
            count_matches: false,
        }
    }
}

/// One of the limits in [`Options`].
pub(crate) struct Limit<'a> {
    pub(crate) name: &'static str,
    pub(crate) value: &'a mut usize,
    allowed: RangeInclusive<usize>,
}

impl Options {
    pub(crate) fn limits(&mut self) -> [Limit<'_>; 10] {
        let limit = |name, value, most| Limit { name, value, allowed: 1..=most };
        [
            limit("max_depth", &mut self.max_depth, usize::MAX),
            limit("max_message_bytes", &mut self.max_message_bytes, usize::MAX),
            limit("max_expansion_bytes", &mut self.max_expansion_bytes, usize::MAX),
            limit("max_expansion_ratio", &mut self.max_expansion_ratio, usize::MAX),
            limit("max_expression_depth", &mut self.max_expression_depth, 1000),
            limit("max_expression_bytes", &mut self.max_expression_bytes, 1 << 30),
            limit("max_pattern_bytes", &mut self.max_pattern_bytes, 1 << 30),
            limit("work_budget", &mut self.work_budget, usize::MAX),
            limit("max_result_bytes", &mut self.max_result_bytes, usize::MAX),
            limit("max_total_result_bytes", &mut self.max_total_result_bytes, usize::MAX),
        ]
    }

    pub(crate) fn checked(mut self) -> Result<Self, OptionsError> {
        for Limit { name, value, allowed } in self.limits() {
            if *value < *allowed.start() {
                return Err(OptionsError(format!("{name} must be at least {}, not {value}", allowed.start())));
            }
            if *value > *allowed.end() {
                return Err(OptionsError(format!("{name} must be at most {}, not {value}", allowed.end())));
            }
        }
        Ok(self)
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
