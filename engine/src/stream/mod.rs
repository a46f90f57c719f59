//! Cuts messages out of a document: each of its records, or its start up to one element. It also cuts whole documents
//! out of a stream of them.
//!
//! Nothing here decides what is well-formed. A walker only finds where elements begin and end, and every byte that it
//! passes is then scanned as a part of some ordinary message.

mod chunk;
mod context;
mod cutter;
mod documents;
mod json;
mod judge;
mod kernels;
mod lifter;
mod path;
mod records;
mod source;
mod splitter;
#[cfg(test)]
mod tests;
mod until;
mod walk;
mod xml;

pub use chunk::RecordChunk;
pub use documents::{Stream, StreamChunk};
pub use lifter::Lifter;
pub use records::Records;
pub use until::Until;
