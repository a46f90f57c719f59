//! Fetches a stored message by its place in a stream, with no consumer.
//!
//! That also works for a message that async-nats cannot read. It drops its connection at a malformed header, or a
//! subject that is not UTF-8, and would do so again at each redelivery. JetStream's API hands out the same message
//! inside JSON, which is safe.

use std::time::SystemTime;

use async_nats::{HeaderName, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::json;

use crate::error::{Error, Result, code, unless_missing};
use crate::nats::connection::{Nats, number, time};

pub(crate) struct Stored {
    pub(crate) subject: String,
    pub(crate) headers: Vec<u8>,
    pub(crate) payload: Bytes,
    pub(crate) sequence: u64,
    pub(crate) time: SystemTime,
}

impl Stored {
    /// The first message on those subjects from a sequence number on.
    pub(crate) async fn fetch(nats: &Nats, stream: &str, subjects: &str, from: u64) -> Result<Option<Self>> {
        let answer =
            nats.api(&format!("STREAM.MSG.GET.{stream}"), json!({"seq": from, "next_by_subj": subjects})).await;
        let Some(answer) = unless_missing(answer, code::NO_MESSAGE)? else { return Ok(None) };
        let text = |name: &str| answer["message"][name].as_str().unwrap_or_default();
        let bytes = |name| BASE64_STANDARD.decode(text(name)).map_err(Error::new);
        Ok(Some(Self {
            subject: text("subject").into(),
            headers: bytes("hdrs")?,
            payload: bytes("data")?.into(),
            sequence: number(&answer["message"]["seq"]),
            time: time(&answer["message"]["time"]).unwrap_or_else(SystemTime::now),
        }))
    }

    /// The name and the value of each header that is UTF-8.
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.headers.split(|&byte| byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
        lines.filter_map(|line| line.split_once(':')).map(|(name, value)| (name, value.trim()))
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers().find_map(|(own, value)| (own == name).then_some(value))
    }

    /// Why async-nats cannot read it.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        if self.subject.contains(char::REPLACEMENT_CHARACTER) {
            return Some("the subject is not UTF-8");
        }
        if self.headers.is_empty() {
            return None;
        }
        if self.subject.contains(char::is_whitespace) {
            return Some("the subject has white space");
        }
        let Ok(headers) = str::from_utf8(&self.headers) else { return Some("a header is not UTF-8") };
        let mut lines = headers.lines();
        let status = lines.next().and_then(|line| line.strip_prefix("NATS/1.0"));
        let status = status.map(|rest| rest.trim().split(' ').next().unwrap_or_default().trim());
        if !status.is_some_and(|status| status.is_empty() || status.parse::<StatusCode>().is_ok()) {
            return Some("the headers do not start with NATS/1.0");
        }
        let mut may_continue = false;
        let is_sound = lines.all(|line| {
            let continues = may_continue && line.starts_with(char::is_whitespace);
            may_continue = !line.is_empty();
            continues
                || line.is_empty()
                || line.split_once(':').is_some_and(|(name, _)| name.parse::<HeaderName>().is_ok())
        });
        (!is_sound).then_some("a header's name is malformed")
    }
}
