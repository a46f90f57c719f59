//! Throughput and latency on several cores.

use std::sync::Barrier;
use std::time::Instant;
use std::{io, thread};

use serde_json::{Value, json};
use xsieve::{Engine, Matcher, Options};

use crate::Result;
use crate::input::{Files, Message, Subscriptions};
use crate::measure::{digest, ids, last_answers, median, percentiles, timed};

/// Throughput is the median of this many rounds.
const ROUNDS: usize = 5;

#[derive(clap::Args)]
pub struct Cores {
    #[command(flatten)]
    files: Files,
    /// The numbers of matching threads to try.
    #[arg(long, value_delimiter = ',', default_value = "1")]
    threads: Vec<usize>,
    #[arg(long, default_value_t = 1)]
    shards: usize,
    /// The time for throughput, and again for latency.
    #[arg(long)]
    seconds: f64,
    /// Once warm, prints a line and waits for one, so that several processes can start together.
    #[arg(long)]
    wait: bool,
}

impl Cores {
    pub fn run(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let mut options = Options::default();
        options.shards = self.shards;
        let engine = Subscriptions::parse(&text).load(options)?;
        engine.prepare();
        let runs: Vec<_> = self.threads.iter().map(|&threads| self.on_threads(&engine, &messages, threads)).collect();
        let mut matcher = engine.matcher();
        Ok(json!({
            "runs": runs,
            "answers": last_answers(&mut matcher, &messages, self.files.answers),
            "digest": digest(&messages[..messages.len().min(100)], |message| ids(&mut matcher, message).to_vec()),
        }))
    }

    fn on_threads(&self, engine: &Engine, messages: &[Message], threads: usize) -> Value {
        let together = Barrier::new(threads);
        let work = |place: usize| {
            let mut stream = Stream::warm(engine, messages, place * messages.len() / threads, self.seconds * 4.0);
            if together.wait().is_leader() && self.wait {
                println!("ready");
                io::stdin().read_line(&mut String::new()).expect("standard input failed");
            }
            together.wait();
            let rate = median((0..ROUNDS).map(|_| stream.rate(self.seconds / ROUNDS as f64)).collect());
            (rate, stream.latencies(self.seconds))
        };
        let (rates, latencies): (Vec<_>, Vec<_>) = thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|place| scope.spawn(move || work(place))).collect();
            workers.into_iter().map(|worker| worker.join().expect("a matching thread failed")).unzip()
        });
        json!({"threads": threads, "rate": rates.iter().sum::<f64>(), "latency": percentiles(latencies.concat())})
    }
}

/// A matcher that goes round the messages without end.
pub struct Stream<'a> {
    matcher: Matcher,
    messages: &'a [Message],
    next: usize,
}

impl<'a> Stream<'a> {
    /// Starts at `next`, and goes round once if `seconds` allow.
    pub fn warm(engine: &Engine, messages: &'a [Message], next: usize, seconds: f64) -> Self {
        let (mut stream, start) = (Self { matcher: engine.matcher(), messages, next }, Instant::now());
        for _ in messages.iter().take_while(|_| start.elapsed().as_secs_f64() < seconds) {
            stream.step();
        }
        stream
    }

    fn step(&mut self) {
        ids(&mut self.matcher, &self.messages[self.next]);
        self.next = if self.next + 1 == self.messages.len() { 0 } else { self.next + 1 };
    }

    /// Messages a second, with the clock read too seldom to count.
    pub fn rate(&mut self, seconds: f64) -> f64 {
        let (mut count, start) = (0, Instant::now());
        while start.elapsed().as_secs_f64() < seconds {
            (0..32).for_each(|_| self.step());
            count += 32;
        }
        f64::from(count) / start.elapsed().as_secs_f64()
    }

    /// The time of each match.
    pub fn latencies(&mut self, seconds: f64) -> Vec<f64> {
        let (mut latencies, start) = (vec![], Instant::now());
        while start.elapsed().as_secs_f64() < seconds {
            latencies.extend((0..32).map(|_| timed(|| self.step()).1));
        }
        latencies
    }
}
