//! Turns messages into copies.

pub(crate) mod cut;
pub(crate) mod hit;
pub(crate) mod pipeline;
pub(crate) mod results;
pub(crate) mod sieve;
