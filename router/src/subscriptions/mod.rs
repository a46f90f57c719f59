//! Subscriptions: how they are stored, changed, and followed by routers.

pub(crate) mod bucket;
pub(crate) mod subscriber;
mod table;
pub(crate) mod watch;
