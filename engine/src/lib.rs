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

mod costs;
mod document;
mod engine;
mod explain;
mod expression;
pub mod files;
mod index;
mod options;
mod parse;
mod plan;
mod results;
mod store;
mod stream;
mod summary;
mod support;
#[cfg(any(test, feature = "fuzzing"))]
mod testing;
mod tuning;

pub use costs::Costs;
pub use engine::{
    Applied, Batch, Changes, ChangesError, Counters, Engine, LoadError, LoadOptions, Matcher, Message, NamespaceHint,
    Stats, Subscription, Subscriptions,
};
pub use explain::{ExplainError, ExplainedStep, Explanation, IndexExplanation, Suggestion, Verdict};
pub use expression::{Namespaces, SubscriptionError, SubscriptionErrorKind};
pub use index::Matches;
pub use options::{Format, Options, OptionsError};
pub use parse::MessageError;
pub use plan::SubscriptionKind;
pub use results::{Item, ItemKind, Items, Location, Origin, ResultError, Results};
pub use stream::{Lifter, RecordChunk, Records, Stream, StreamChunk, Until};
pub use summary::{Dtd, SampleError, Summary, SummaryChanges, SummaryLine, covers};
pub use support::sorter::IdSorter;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use testing::fuzzing;
#[cfg(feature = "tuning")]
#[doc(hidden)]
pub use tuning::Mechanism;

/// Runs the README's example.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/results.md")]
struct ResultsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/brokers.md")]
struct BrokersPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/explain.md")]
struct ExplainPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/summaries.md")]
struct SummariesPage;
