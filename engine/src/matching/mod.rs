//! Runs a message against the index. All that changes while matching lives here, in one thread's matcher.

mod answers;
mod gates;
pub(crate) mod hint;
mod lanes;
pub(crate) mod properties;
mod removals;
mod search;
mod shard;
mod state;
mod transitions;
pub(crate) mod trial;
mod triggers;

pub use answers::Matches;
pub use hint::NamespaceHint;
pub(crate) use state::{Core, State};
