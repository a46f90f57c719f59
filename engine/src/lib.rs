//! Matches XML and JSON messages against millions of XPath subscriptions.
//!
//! ```
//! let engine = xsieve::Engine::new();
//! engine.add(1, "/quote[symbol='TEA'][price>100]")?;
//! engine.add(2, "//price<50")?;
//!
//! let mut matcher = engine.matcher();
//! assert_eq!(matcher.matches(b"<quote><symbol>TEA</symbol><price>101.5</price></quote>")?.ids(), [1]);
//! assert_eq!(matcher.matches(br#"{"quote": {"symbol": "TEA", "price": 7}}"#)?.ids(), [2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

#[cfg(any(test, feature = "fuzzing"))]
mod agreement;
mod costs;
mod engine;
mod eval;
mod explain;
pub mod files;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod index;
mod matching;
mod options;
mod plan;
mod results;
mod scan;
mod store;
mod stream;
mod summary;
mod support;
mod tape;
mod text;
mod xpath;

use support::{characters, fork, grouping, memory, pool, simd, words};

pub use costs::Costs;
pub use engine::{Batch, Engine, LoadError, Matcher, Message, Stats};
pub use explain::{ExplainError, ExplainedStep, Explanation, IndexExplanation, Suggestion, Verdict};
pub use matching::{Matches, NamespaceHint};
pub use options::{Format, Options, OptionsError};
pub use results::{Item, ItemKind, Items, ResultError, Results};
pub use scan::MessageError;
pub use stream::{RecordChunk, Records, Until};
pub use summary::{Dtd, SampleError, Summary, SummaryChanges, SummaryLine, covers};
pub use support::sorter::IdSorter;
pub use xpath::{Namespaces, SubscriptionError, SubscriptionErrorKind};

/// Runs the README's example.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/results.md")]
struct ResultsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/explain.md")]
struct ExplainPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/summaries.md")]
struct SummariesPage;
