//! Subscriptions that come and go.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use xsieve::{Engine, Options};

use crate::Result;
use crate::cores::Stream;
use crate::input::{Files, Message, Subscriptions};
use crate::measure::{digest, ids, last_answers, match_all, median, percentiles, resident_bytes, timed};

#[derive(clap::Args)]
pub struct Changes {
    #[command(flatten)]
    files: Files,
    /// Loads this many subscriptions. Each of the rest is added later, and the oldest removed.
    #[arg(long)]
    live: usize,
    /// Adds and removes a second, together.
    #[arg(long)]
    rate: f64,
}

impl Changes {
    pub fn run(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let mut subscriptions = Subscriptions::parse(&text);
        let spare = subscriptions.expressions.split_off(self.live);
        let seconds = 2.0 * spare.len() as f64 / self.rate;
        let engine = subscriptions.load(Options::default())?;
        engine.prepare();
        let mut stream = Stream::warm(&engine, &messages, 0, seconds);
        let resting = stream.latencies(seconds / 2.0);

        let write = || {
            let (mut adds, mut removes, start) = (vec![], vec![], Instant::now());
            let wait_for = |change: usize| {
                thread::sleep(Duration::from_secs_f64(change as f64 / self.rate).saturating_sub(start.elapsed()));
            };
            for (pair, (&(new, xpath), &(old, _))) in spare.iter().zip(&subscriptions.expressions).enumerate() {
                wait_for(2 * pair);
                adds.push(timed(|| engine.add(new, xpath).expect("a subscription was refused")).1);
                wait_for(2 * pair + 1);
                removes.push(timed(|| assert!(engine.remove(old))).1);
            }
            let rate = 2.0 * spare.len() as f64 / start.elapsed().as_secs_f64();
            json!({"add": percentiles(adds), "remove": percentiles(removes), "rate": rate})
        };
        let (changing, mut report) = thread::scope(|scope| {
            let writer = scope.spawn(write);
            (stream.latencies(seconds), writer.join().expect("the writer failed"))
        });

        let rate = |latencies: &[f64]| latencies.len() as f64 / latencies.iter().sum::<f64>();
        report["kept"] = json!(rate(&changing) / rate(&resting));
        report["resting"] = percentiles(resting);
        report["changing"] = percentiles(changing);
        report["removed"] = json!(spare.len());
        report["answers"] = json!(last_answers(&mut engine.matcher(), &messages, self.files.answers));
        Ok(report)
    }
}

#[derive(clap::Args)]
pub struct Churn {
    /// The number of subscriptions at any time.
    #[arg(long)]
    live: u32,
    /// The number of adds after the first `live`. Each comes with a remove.
    #[arg(long)]
    adds: u32,
    /// Loads only the subscriptions that would be left.
    #[arg(long)]
    fresh: bool,
}

impl Churn {
    pub fn run(&self) -> Result<Value> {
        let (end, mut rng) = (self.adds + self.live, fastrand::Rng::with_seed(self.adds.into()));
        let messages: Vec<_> = (0..20_000).map(|_| message_for(rng.u32(self.adds..end))).collect();
        let resident_before = resident_bytes()?;
        let (engine, first) = (Engine::new(), if self.fresh { self.adds } else { 0 });
        let (mut matcher, start) = (engine.matcher(), Instant::now());
        for id in first..end {
            engine.add(id, &subscription(id))?;
            if id >= first + self.live {
                assert!(engine.remove(id - self.live));
                // Without matches, most subscriptions would be gone before they were indexed.
                if id % 1000 == 0 {
                    assert_eq!(ids(&mut matcher, &message_for(id)), [id]);
                }
            }
        }
        let seconds = start.elapsed().as_secs_f64();
        match_all(&mut matcher, &messages);
        let pass = median((0..15).map(|_| timed(|| match_all(&mut matcher, &messages)).1).collect());
        let memory = resident_bytes()? - resident_before;
        // The engine's background thread ends when it has nothing left to merge.
        while std::fs::read_dir("/proc/self/task")?.count() > 1 {
            match_all(&mut matcher, &messages);
        }
        Ok(json!({
            "seconds": seconds,
            "warm": pass / messages.len() as f64,
            "memory": memory,
            "settled": resident_bytes()? - resident_before,
            "digest": digest(&messages, |message| ids(&mut matcher, message).to_vec()),
        }))
    }
}

/// A subscription with a name or a value that no other has.
fn subscription(id: u32) -> String {
    match id % 4 {
        0 => format!("/event[key='k{id}']"),
        1 => format!("/event/n{id}[@level>{}]", id % 50),
        2 => format!("//n{id}[detail]"),
        _ => format!("/event[contains(note,'w{id}.')]"),
    }
}

/// A message that matches only the subscription `id`.
fn message_for(id: u32) -> Message {
    let xml = format!(r#"<event><key>k{id}</key><n{id} level="50"><detail/></n{id}><note>See w{id}.</note></event>"#);
    Message::new(xml.as_bytes())
}
