//! The router beside a relay, which uses the router's way in and out but matches and names nothing.
//!
//! A second relay also sends headers as large as the router's, which tells their cost from that of matching.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use xsieve_router::transport::{Dispatcher, Intake, Nats, Outgoing, Recipient, Source};
use xsieve_router::{Connection, Settings};

use crate::Result;
use crate::processes::{JETSTREAM, Process, Server};
use crate::traffic::{Arguments, Clients, Workload, serve};

const PASSES: usize = 4;

#[derive(clap::Args)]
pub struct Relay {
    url: String,
    subscribers: usize,
    #[arg(long)]
    at_most_once: bool,
    /// Sends the router's headers, with names of this length.
    #[arg(long)]
    names: Option<usize>,
}

impl Relay {
    pub async fn run(self) -> Result<Value> {
        let (connection, mut settings) = (Connection::new(self.url), Settings::default());
        settings.at_most_once = self.at_most_once;
        let storage = (!self.at_most_once).then_some(&settings.storage);
        let mut outbox = Dispatcher::open(Nats::connect(&connection, "relay").await?, storage, Arc::default()).await?;
        let (input, names) = (self.names.map_or("relay.", |_| "padded."), self.names.map(|length| "n".repeat(length)));
        let (nats, source) = (Nats::connect(&connection, "relay").await?, Source::Subjects(format!("{input}*")));
        let stop = tokio::sync::watch::Sender::new(());
        let mut intake = Intake::open(nats, source, Arc::new(settings), Arc::default(), stop.subscribe()).await?;
        let subjects: Vec<_> = (0..self.subscribers).map(|number| Recipient::named(&format!("s{number}"))).collect();
        let (mut subjects, mut batch) = (subjects.iter().cycle(), Vec::new());
        eprintln!("ready");
        while intake.arrivals.recv_many(&mut batch, 1024).await > 0 {
            for original in &batch {
                for _ in 0..original.subject[input.len()..].parse()? {
                    let subject = subjects.next().ok_or("no subscriber")?.clone();
                    let copy = match &names {
                        Some(names) => Outgoing::for_subscriber(original, subject, names.clone()),
                        None => Outgoing::plain(original, subject),
                    };
                    outbox.send(copy).await;
                }
            }
            outbox.settle().await;
            intake.receipts.acknowledge(batch.len());
            batch.clear();
        }
        Ok(Value::Null)
    }
}

pub async fn run(arguments: &Arguments) -> Result<Value> {
    let (workload, server) = (Workload::read(arguments)?, Server::start(&arguments.nats_server, JETSTREAM)?);
    let url = server.address("client")?;
    let copies: usize = workload.messages.iter().map(|(_, copies)| copies).sum();
    let mut report = json!({"copies": copies as f64 / workload.messages.len() as f64});
    {
        let _router = serve(arguments, url, "--input router.* --at-most-once")?;
        workload.subscribe(arguments, url, |_| true).await?;
    }
    // In this order, since a stream would store the copies of either mode.
    for (mode, option) in [("at_most_once", "--at-most-once"), ("at_least_once", "")] {
        let start = Instant::now();
        let _router = serve(arguments, url, &format!("--input router.* --max-bytes 4GiB {option}"))?;
        report[mode]["start"] = start.elapsed().as_secs_f64().into();
        let relay = format!("relay {url} {} {option}", arguments.subscribers);
        let _relay = Process::start(&std::env::current_exe()?, &relay, "ready")?;
        let padded = format!("{relay} --names {}", (workload.name_bytes as f64 / copies as f64).round());
        let _padded = Process::start(&std::env::current_exe()?, &padded, "ready")?;
        let (publisher, subscriber) = (async_nats::connect(url).await?, async_nats::connect(url).await?);
        let copies = futures_util::stream::select_all([subscriber.subscribe("xsieve.to.*").await?]);
        subscriber.request("$JS.API.INFO", "".into()).await?;
        let mut clients = Clients { publisher, copies };
        let mut best = [("router", 0.0), ("relay", 0.0), ("padded", 0.0)];
        for _ in 0..PASSES {
            for (input, best) in &mut best {
                let (count, seconds) = clients.rate(input, workload.messages.iter().cycle(), arguments.seconds).await?;
                *best = f64::max(*best, count as f64 / seconds);
                clients.expect_no_more().await?;
                clients.publisher.request("$JS.API.STREAM.PURGE.XSIEVE_OUT", "".into()).await?;
            }
        }
        for (input, best) in best {
            report[mode][input] = clients.latency(input, &workload.messages, arguments.seconds).await?;
            report[mode][input]["rate"] = best.into();
        }
    }
    Ok(report)
}
