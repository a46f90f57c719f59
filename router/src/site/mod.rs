//! How routers find each other, within a site and across a link.

pub(crate) mod crossing;
pub(crate) mod heartbeat;
pub(crate) mod peers;
pub(crate) mod presence;
