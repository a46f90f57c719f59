//! Runs a message against the index. All that changes while matching lives here, in one thread's matcher.

mod answers;
mod gates;
pub(crate) mod hint;
mod lanes;
mod matcher;
pub(crate) mod properties;
mod removals;
mod search;
mod shard;
mod transitions;
pub(crate) mod trial;
mod triggers;

pub use hint::NamespaceHint;
pub use matcher::{Matcher, Matches};
