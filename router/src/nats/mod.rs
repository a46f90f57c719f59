//! Talks to NATS and JetStream.

pub(crate) mod account;
pub(crate) mod connection;
mod creation;
pub(crate) mod pull;
pub(crate) mod stored;
pub(crate) mod streams;
