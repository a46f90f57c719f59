//! Whole messages, records and `until`. `bench/c/cuts.cpp` and `bench/python/cuts.py` do the same.

use serde_json::{Value, json};
use xsieve::Options;

use crate::Result;
use crate::input::{Files, Message, Subscriptions};
use crate::measure::{match_all, timed};

const PASSES: usize = 15;
const CHUNK: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Cuts {
    #[command(flatten)]
    files: Files,
    way: Way,
    path: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Way {
    Whole,
    /// The messages stand in one element, `all`.
    Records,
    Until,
}

impl Cuts {
    /// The best pass's time a message, and the ids of a pass.
    pub fn run(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let engine = Subscriptions::parse(&text).load(Options::default())?;
        let (mut matcher, mut until) = (engine.matcher(), engine.until(&self.path)?);
        let document = messages.iter().map(Message::bytes).collect::<Vec<_>>().join(&b'\n');
        let mut pass = || -> Result<usize> {
            let mut ids = 0;
            match self.way {
                Way::Whole => ids = match_all(&mut matcher, &messages),
                Way::Records => {
                    let mut records = engine.records(&self.path)?;
                    records.feed(b"<all>");
                    for chunk in document.chunks(CHUNK) {
                        records.feed(chunk);
                        while let Some(matches) = records.next_matches(&mut matcher)? {
                            ids += matches.ids().len();
                        }
                    }
                }
                Way::Until => {
                    for message in &messages {
                        ids += matcher.matches(until.cut(message.bytes())?)?.ids().len();
                    }
                }
            }
            Ok(ids)
        };
        let ids = pass()?;
        let best = (0..PASSES).map(|_| timed(&mut pass).1).fold(f64::MAX, f64::min);
        Ok(json!([best / messages.len() as f64, ids]))
    }
}
