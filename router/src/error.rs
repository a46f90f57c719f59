//! Errors, and warnings about trouble that may pass.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// JetStream's `err_code`s, after two that stand for the lack of an answer.
pub(crate) mod code {
    pub(crate) const SILENCE: u64 = 408;
    pub(crate) const NO_RESPONDERS: u64 = 503;
    pub(crate) const ACCOUNT_FULL: u64 = 10002;
    pub(crate) const NO_PEERS: u64 = 10005;
    pub(crate) const UNAVAILABLE: u64 = 10008;
    pub(crate) const NO_CONSUMER: u64 = 10014;
    pub(crate) const NO_RESOURCES: u64 = 10023;
    pub(crate) const NO_MESSAGE: u64 = 10037;
    pub(crate) const NO_SEQUENCE: u64 = 10043;
    pub(crate) const NO_STORAGE: u64 = 10047;
    pub(crate) const MESSAGE_TOO_LARGE: u64 = 10054;
    pub(crate) const NOT_DELETED: u64 = 10057;
    pub(crate) const STREAM_EXISTS: u64 = 10058;
    pub(crate) const NO_STREAM: u64 = 10059;
    pub(crate) const WRONG_SEQUENCE: u64 = 10071;
    pub(crate) const NOT_CLUSTERED: u64 = 10074;
    pub(crate) const HEADERS_TOO_LARGE: u64 = 10097;
    pub(crate) const NO_TIER: u64 = 10120;
    pub(crate) const TOO_MANY_PENDING: u64 = 10121;
    pub(crate) const WRITE_UNDER_WAY: u64 = 10164;
}

/// Why a router or a subscriber cannot go on.
#[derive(Clone, Debug)]
pub struct Error {
    cause: String,
    pub(crate) code: u64,
}

impl Error {
    pub(crate) fn new(cause: impl Display) -> Self {
        Self::coded(0, cause)
    }

    pub(crate) fn coded(code: u64, cause: impl Display) -> Self {
        Self { cause: cause.to_string(), code }
    }

    pub(crate) fn within(self, context: impl Display) -> Self {
        Self::coded(self.code, format_args!("{context}: {self}"))
    }

    /// Whether a write met the server's or the account's limit on storage.
    pub(crate) fn is_store_full(&self) -> bool {
        matches!(self.code, code::NO_RESOURCES | code::ACCOUNT_FULL)
    }

    /// Whether another writer came first.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self.code, code::WRONG_SEQUENCE | code::WRITE_UNDER_WAY)
    }

    /// Whether a restart or an election could explain it.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.code, code::SILENCE | code::NO_RESPONDERS | code::UNAVAILABLE)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

/// Takes the error that says "there is none" as `None`.
pub(crate) fn unless_missing<T>(result: Result<T>, missing: u64) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == missing => Ok(None),
        result => result.map(Some),
    }
}

/// Logs trouble.
pub(crate) fn warn(news: impl Display) {
    tracing::warn!("{}", one_line(news));
}

/// Logs a change that is no trouble.
pub(crate) fn inform(news: impl Display) {
    tracing::info!("{}", one_line(news));
}

/// Text from publishers and subscribers must not start a line of its own in a log.
fn one_line(news: impl Display) -> String {
    news.to_string().replace(char::is_control, " ")
}

/// Tells of lasting trouble once in ten seconds.
#[derive(Default)]
pub(crate) struct Warning(Option<Instant>);

impl Warning {
    /// Whether to tell now.
    pub(crate) fn take_turn(&mut self) -> bool {
        let is_due = self.0.is_none_or(|last| last.elapsed() > Duration::from_secs(10));
        if is_due {
            self.0 = Some(Instant::now());
        }
        is_due
    }

    pub(crate) fn tell(&mut self, news: impl Display) {
        if self.take_turn() {
            warn(news);
        }
    }
}
