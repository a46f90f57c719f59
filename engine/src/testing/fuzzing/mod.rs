//! The bodies of the fuzz targets in `tests/fuzz`. Each takes any bytes, and panics only at a fault.

mod messages;
pub(crate) mod streams;
mod subscriptions;
#[cfg(test)]
mod tests;

pub use messages::{json, simd, xml};
pub use streams::records;
pub use subscriptions::{expression, index, pattern, saved, selector};

/// Cuts an input into parts. Neither XML nor JSON may hold it.
const SEPARATOR: u8 = 0x1F;
