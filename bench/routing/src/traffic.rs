//! A workload, and the clients that publish it and wait for its copies.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use async_nats::{Client, Subscriber};
use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::stream::{SelectAll, StreamExt};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::Result;
use crate::processes::Process;

/// Well within what a server buffers for a subscriber, and a router for an input.
const WINDOW_BYTES: usize = 16 << 20;
const WINDOW_COPIES: usize = 10_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A subscriptions file. Its lines are dealt out to the subscribers in turn.
    subscriptions: PathBuf,
    /// Messages, each ending in a zero byte.
    messages: PathBuf,
    #[arg(long)]
    pub subscribers: usize,
    /// The length of a pass.
    #[arg(long)]
    pub seconds: f64,
    #[arg(long)]
    pub xsieve: PathBuf,
    #[arg(long)]
    pub nats_server: PathBuf,
}

pub struct Workload {
    /// Each subscription's subscriber, key and value.
    entries: Vec<(usize, String, Bytes)>,
    /// Each message, with the number of subscribers that the library says it is for.
    pub messages: Vec<(Bytes, usize)>,
    /// The length of the names in all their copies, with the commas between.
    pub name_bytes: usize,
}

impl Workload {
    pub fn read(arguments: &Arguments) -> Result<Self> {
        let (engine, mut entries) = (xsieve::Engine::new(), Vec::new());
        let owner = |id: u32| id as usize % arguments.subscribers;
        let file = std::fs::File::open(&arguments.subscriptions)?;
        xsieve::files::read_subscriptions(
            file,
            engine.namespaces(),
            engine.options().max_expression_bytes,
            |id, _, xpath, bound| {
                let namespaces: Map<_, _> = bound.iter().map(|(prefix, uri)| (prefix.into(), uri.into())).collect();
                let value = json!({"version": 1, "xpath": xpath, "namespaces": namespaces}).to_string();
                entries.push((owner(id), format!("$KV.xsieve.s{}.{id}", owner(id)), value.into()));
                engine.add_with(id, xpath, bound).map(drop)
            },
        )?;
        let (mut matcher, mut messages, mut name_bytes) = (engine.matcher(), Vec::new(), 0);
        for message in
            std::fs::read(&arguments.messages)?.split(|&byte| byte == 0).filter(|message| !message.is_empty())
        {
            let matches = matcher.matches(message)?;
            let owners: BTreeSet<_> = matches.ids().iter().map(|&id| owner(id)).collect();
            name_bytes += matches.ids().iter().map(|id| id.to_string().len() + 1).sum::<usize>() - owners.len();
            messages.push((Bytes::copy_from_slice(message), owners.len()));
        }
        if messages.iter().all(|(_, copies)| *copies == 0) {
            return Err("no message matches".into());
        }
        Ok(Self { entries, messages, name_bytes })
    }

    /// Stores the subscriptions of some subscribers, and waits until the running routers have them.
    pub async fn subscribe(&self, arguments: &Arguments, url: &str, is_here: impl Fn(usize) -> bool) -> Result<()> {
        let client = async_nats::connect(url).await?;
        for entries in self.entries.chunks(1000) {
            let here = entries.iter().filter(|(owner, ..)| is_here(*owner));
            try_join_all(here.map(|(_, key, value)| client.request(key.clone(), value.clone())).collect::<Vec<_>>())
                .await?;
        }
        let mut wait = std::process::Command::new(&arguments.xsieve);
        wait.args(["subscribe", "--wait", "--nats", url, "nobody", "last", "/nothing"]).env_clear();
        if tokio::task::block_in_place(|| wait.status())?.success() { Ok(()) } else { Err("subscribe failed".into()) }
    }
}

pub fn serve(arguments: &Arguments, url: &str, options: &str) -> Result<Process> {
    Process::start(&arguments.xsieve, &format!("serve --nats {url} {options}"), "ready")
}

/// A publisher, and plain subscriptions to every copy.
pub struct Clients {
    pub publisher: Client,
    pub copies: SelectAll<Subscriber>,
}

impl Clients {
    /// Waits until the subscriptions of a client are in force, if need be across a leaf link.
    pub async fn reach(&self, client: &Client, is_across: bool) -> Result<()> {
        // They take effect in order, so a last one shows that all have.
        let (mut probe, prober) = (client.subscribe("probe").await?, if is_across { &self.publisher } else { client });
        while timeout(Duration::from_millis(50), probe.next()).await.is_err() {
            prober.publish("probe", "".into()).await?;
        }
        Ok(())
    }

    /// Publishes for some time, and returns the number of messages and the time to the last copy.
    pub async fn rate(
        &mut self,
        input: &str,
        messages: impl Iterator<Item = &(Bytes, usize)>,
        seconds: f64,
    ) -> Result<(usize, f64)> {
        let (start, mut flying, mut sent) = (Instant::now(), VecDeque::new(), 0);
        let (mut bytes, mut count) = (0, 0);
        let mut messages = messages.peekable();
        while let Some((message, copies)) = messages.next() {
            self.publisher.publish(format!("{input}.{copies}"), message.clone()).await?;
            flying.push_back((*copies, (copies + 1) * message.len()));
            (sent, bytes, count) = (sent + 1, bytes + (copies + 1) * message.len(), count + copies + 1);
            // Only a copy shows that the messages before it are done.
            let is_last = *copies > 0 && start.elapsed().as_secs_f64() > seconds || messages.peek().is_none();
            while let Some((copies, size)) =
                flying.pop_front_if(|_| is_last || bytes > WINDOW_BYTES || count > WINDOW_COPIES)
            {
                self.receive(copies).await?;
                (bytes, count) = (bytes - size, count - copies - 1);
            }
            if is_last {
                break;
            }
        }
        Ok((sent, start.elapsed().as_secs_f64()))
    }

    /// Publishes one message at a time, and gives the median and the 99th percentile of the time to its last copy.
    pub async fn latency(&mut self, input: &str, messages: &[(Bytes, usize)], seconds: f64) -> Result<Value> {
        let (start, mut times) = (Instant::now(), Vec::new());
        for (message, copies) in messages {
            let published = Instant::now();
            self.publisher.publish(format!("{input}.{copies}"), message.clone()).await?;
            self.receive(*copies).await?;
            times.extend((*copies > 0).then(|| published.elapsed().as_secs_f64()));
            if !times.is_empty() && start.elapsed().as_secs_f64() > seconds {
                break;
            }
        }
        times.sort_by(f64::total_cmp);
        Ok(json!({"median": times.get(times.len() / 2), "p99": times.get(times.len() * 99 / 100)}))
    }

    async fn receive(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            timeout(Duration::from_secs(20), self.copies.next()).await.map_err(|_| "a copy did not come")?;
        }
        Ok(())
    }

    pub async fn expect_no_more(&mut self) -> Result<()> {
        match timeout(Duration::from_millis(100), self.copies.next()).await {
            Ok(_) => Err("more copies came than the library says".into()),
            Err(_) => Ok(()),
        }
    }
}
