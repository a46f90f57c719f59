//! Errors, and warnings about trouble that may pass.

use std::fmt::{self, Display};
use std::io::{self, Write};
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
    pub(crate) const NO_STORAGE: u64 = 10047;
    pub(crate) const MESSAGE_TOO_LARGE: u64 = 10054;
    pub(crate) const STREAM_EXISTS: u64 = 10058;
    pub(crate) const NO_STREAM: u64 = 10059;
    pub(crate) const NOT_CLUSTERED: u64 = 10074;
    pub(crate) const HEADERS_TOO_LARGE: u64 = 10097;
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

/// Writes a line to standard error. Others' text in it cannot start a line of its own.
pub(crate) fn tell(news: impl Display) {
    let line = format!("xsieve: {}\n", news.to_string().replace(char::is_control, " "));
    _ = io::stderr().write_all(line.as_bytes());
}

/// Tells of lasting trouble once in ten seconds.
#[derive(Default)]
pub(crate) struct Warning(Option<Instant>);

impl Warning {
    pub(crate) fn is_due(&self) -> bool {
        self.0.is_none_or(|last| last.elapsed() > Duration::from_secs(10))
    }

    pub(crate) fn tell(&mut self, news: impl Display) {
        if self.is_due() {
            self.0 = Some(Instant::now());
            tell(news);
        }
    }
}
