//! The way out: copies, the room for them, and publishing them.

pub(crate) mod copies;
pub(crate) mod outbox;
pub(crate) mod reserve;
pub(crate) mod room;
