//! The link over which a site gets messages from the site upstream.
//!
//! Say that the site `paris` is below `hub`:
//!
//! ```text
//!  hub                                                        paris
//!  the bucket, as hop=paris   <------------ lines ---------   writer <- interests <- its subscriptions
//!  outlet -> XSIEVE_HOP -> courier -------- batches ------->  receiver -> the pipeline -> its subscribers
//! ```
//!
//! The [`interests`] of paris turn its subscriptions into a few lines, which its [`writer`] keeps in the hub's bucket.
//! When a message matches one of those lines, the hub's [`outlet`] stores a copy for paris. It adds the [`answers`]:
//! which lines matched, and their results. A [`courier`] at the hub reads the stored copies, and sends them as
//! compressed [`batch`]es, without the payloads that the results make needless. The [`receiver`] of paris unpacks them,
//! and a message with answers is not parsed again.
//!
//! A copy is always stored whole, and stays until paris has acknowledged it. So nothing depends on the courier or on
//! the answers. Without a courier, as below an earlier release, the receiver reads the copies from the stream itself.
//! If answers are out of date, it matches the message.

pub(crate) mod answers;
mod batch;
mod courier;
pub(crate) mod hiring;
pub(crate) mod interests;
pub(crate) mod outlet;
pub(crate) mod receiver;
pub(crate) mod writer;

/// The version of tags, answers, batches and orders. Two routers use those only if both have the same.
pub(crate) const VERSION: u32 = 1;
