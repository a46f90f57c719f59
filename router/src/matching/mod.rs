//! Turns messages into copies.

pub(crate) mod cut;
pub(crate) mod pipeline;
pub(crate) mod sieve;
