//! From a saved engine to its first answer.

use std::path::Path;

use serde_json::{Value, json};
use xsieve::{Engine, Options};

use crate::Result;
use crate::input::{Files, Subscriptions};
use crate::measure::{ids, last_answers, timed};

pub fn save(files: &Files, path: &Path) -> Result<Value> {
    let engine = Subscriptions::parse(&files.read()?.0).load(Options::default())?;
    let (saved, seconds) = timed(|| engine.save(path));
    saved?;
    Ok(json!({"seconds": seconds, "bytes": path.metadata()?.len()}))
}

pub fn restore(files: &Files, path: &Path) -> Result<Value> {
    let messages = files.read_messages()?;
    let (matcher, seconds) = timed(|| -> Result<_> {
        let mut matcher = Engine::load(path)?.matcher();
        ids(&mut matcher, &messages[0]);
        Ok(matcher)
    });
    Ok(json!({"seconds": seconds, "answers": last_answers(&mut matcher?, &messages, files.answers)}))
}
