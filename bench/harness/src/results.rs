//! Matching with results, beside matching alone.

use std::hint::black_box;

use serde_json::{Value, json};
use xsieve::Options;

use crate::Result;
use crate::input::{Files, Subscriptions};
use crate::measure::{match_all, timed};

const PASSES: usize = 30;

/// The best pass of each kind, for one message, and the bytes of a pass's results.
pub fn run(files: &Files) -> Result<Value> {
    let (text, messages) = files.read()?;
    let mut matcher = Subscriptions::parse(&text).load(Options::default())?.matcher();
    let (mut ids, mut results, mut bytes) = (f64::MAX, f64::MAX, 0);
    for _ in 0..PASSES {
        ids = ids.min(timed(|| match_all(&mut matcher, &messages)).1);
        bytes = 0;
        let (outcome, seconds) = timed(|| -> Result<()> {
            for message in &messages {
                for (_, items) in matcher.results(message.bytes())?.iter() {
                    bytes += items?.iter().map(|item| black_box(item.text).len()).sum::<usize>();
                }
            }
            Ok(())
        });
        outcome?;
        results = results.min(seconds);
    }
    let count = messages.len() as f64;
    Ok(json!({"ids": ids / count, "results": results / count, "bytes": bytes}))
}
