//! Clocks, memory and summaries.

use std::borrow::Borrow;
use std::fs;
use std::hint::black_box;
use std::time::Instant;

use serde_json::{Value, json};
use xsieve::Matcher;

use crate::Result;
use crate::input::Message;

/// The result of `work`, and the seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    let result = work();
    (result, start.elapsed().as_secs_f64())
}

pub fn resident_bytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB")).ok_or("no VmRSS")?;
    Ok(kib.trim().parse::<f64>()? * 1024.0)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn percentiles(mut seconds: Vec<f64>) -> Value {
    seconds.sort_by(f64::total_cmp);
    let at = |share: f64| seconds[((seconds.len() - 1) as f64 * share).ceil() as usize];
    json!({"p50": at(0.5), "p99": at(0.99), "p999": at(0.999), "max": at(1.0), "samples": seconds.len()})
}

#[inline]
pub fn ids<'a>(matcher: &'a mut Matcher, message: &Message) -> &'a [u32] {
    let matches = matcher.matches(message.bytes()).unwrap_or_else(|error| panic!("a message was refused: {error}"));
    assert!(matches.undecided().is_empty(), "subscription {} was left undecided", matches.undecided()[0]);
    black_box(matches.ids())
}

/// Matches each message, and returns the number of ids.
pub fn match_all(matcher: &mut Matcher, messages: &[impl Borrow<Message>]) -> usize {
    messages.iter().map(|message| ids(matcher, message.borrow()).len()).sum()
}

/// Brings messages into the CPU's cache, where a read from a socket would leave them.
pub fn touch(messages: &[impl Borrow<Message>]) {
    for message in messages {
        black_box(message.borrow().bytes().iter().fold(0, |sum, byte| sum ^ byte));
    }
}

/// Splits messages into runs of about 256 KiB, on which two contestants take turns.
pub fn slices(messages: &[Message]) -> impl Iterator<Item = &[Message]> {
    let mut bytes = 0;
    messages.split_inclusive(move |message| {
        bytes += message.bytes().len();
        let full = bytes >= 256 << 10;
        if full {
            bytes = 0;
        }
        full
    })
}

/// The answers to the last `count` messages, the last first.
pub fn last_answers(matcher: &mut Matcher, messages: &[Message], count: usize) -> Vec<Vec<u32>> {
    messages.iter().rev().take(count).map(|message| ids(matcher, message).to_vec()).collect()
}

/// The order of the ids does not count.
pub fn checksum(answer: &[u32]) -> u64 {
    answer.iter().map(|&id| fastrand::Rng::with_seed(id.into()).u64(..)).fold(0, u64::wrapping_add)
}

/// A checksum of the answers to all of the messages.
pub fn digest(messages: &[Message], mut answer: impl FnMut(&Message) -> Vec<u32>) -> u64 {
    messages.iter().fold(0, |sum: u64, message| sum.wrapping_mul(31).wrapping_add(checksum(&answer(message))))
}
