//! Keeps a slow or absent recipient from holding up the others.
//!
//! Recipients share one stream of copies, and each may fill only [its share](crate::output::room). Further copies are
//! parked in the stream `XSIEVE_BACKLOG`, in pages that hold each message once, however many recipients wait for it.
//! Say that alice reads, while bob and carol are away:
//!
//! ```text
//! XSIEVE_OUT      bob: 1 2    carol: 1    alice: 6
//! XSIEVE_BACKLOG  page 1: 2 for carol, 3 for bob and carol    page 2: 4 for bob, 6 for bob
//! XSIEVE_LEDGER   bob: 3 wait, from page 1, copy 1            carol: 2 wait, from page 1, copy 0
//! ```
//!
//! Every router parks copies, through its [`dispatcher`]. One router of the site is the [`mover`]. As bob reads, the
//! mover publishes 3, 4 and 6 for him, and keeps his place in the [`ledger`]. Once nothing waits for him, the
//! dispatchers publish his copies directly again. If a copy outlives his retention, or its page must make room, the
//! mover counts it as [`missed`], and he gets a notice.

pub(crate) mod dispatcher;
pub(crate) mod election;
mod expiry;
pub(crate) mod ledger;
pub(crate) mod missed;
mod mover;
pub(crate) mod page;
mod parts;
pub(crate) mod question;
pub(crate) mod stream;
