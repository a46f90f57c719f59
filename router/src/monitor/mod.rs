//! What an operator can see: health, metrics, and the status of a site.

pub(crate) mod http;
pub(crate) mod metrics;
mod prometheus;
pub(crate) mod status;
