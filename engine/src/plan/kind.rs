//! What a host is told of how a subscription is matched.

use std::fmt;

/// What a subscription adds to the time of a match, from the least to the most. It goes by the expression, and not by
/// what other subscriptions have in common with it.
///
/// ```
/// use xsieve::SubscriptionKind::*;
///
/// let engine = xsieve::Engine::new();
/// assert_eq!(engine.add(1, "/order/code = 'tea'")?, Indexed);
/// assert_eq!(engine.add(2, "/order[price * count > 500]")?, Computed);
/// assert_eq!(engine.add(3, "/order[code = 'tea' and to = from]")?, Narrowed);
/// assert_eq!(engine.add(4, "/order[to = from]")?, Evaluated);
/// # Ok::<(), xsieve::SubscriptionError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SubscriptionKind {
    /// The index answers it from the message's own nodes and values.
    #[default]
    Indexed,
    /// It tests a value that is worked out from the message. Subscriptions with the very same value share that work, so
    /// all of `serial mod 8 = N` pay once, and each of `serial mod N = 0` pays for itself.
    Computed,
    /// It may be evaluated by itself, but only for messages with some text or number that it names.
    Narrowed,
    /// It may be evaluated by itself for every message that has its nodes.
    Evaluated,
}

impl SubscriptionKind {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Indexed => "indexed",
            Self::Computed => "computed",
            Self::Narrowed => "narrowed",
            Self::Evaluated => "evaluated",
        }
    }
}

impl fmt::Display for SubscriptionKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
