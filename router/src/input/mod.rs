//! The way in: the streams and consumers that messages wait in, and taking messages from them.

pub(crate) mod consumers;
pub(crate) mod intake;
pub(crate) mod original;
mod pace;
mod recovery;
pub(crate) mod retire;
pub(crate) mod source;
mod user_stream;
