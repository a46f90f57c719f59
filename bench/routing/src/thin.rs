//! Two sites and the link between them, in several ways side by side.
//!
//! A way is a `--link-format`, or one of two with a leaf node that compresses: `leaf` has a router at the first site,
//! and `bare` only carries what is published. Only messages that the second site wants are published.

use std::io::{Read, Write};

use futures_util::stream::select_all;
use serde_json::{Value, json};

use crate::Result;
use crate::processes::{JETSTREAM, Process, Server};
use crate::proxy::Proxy;
use crate::traffic::{Arguments, Clients, Workload, serve};

const THIN: u64 = 10_000_000;
const PASSES: usize = 7;

#[derive(clap::Args)]
pub struct Thin {
    #[command(flatten)]
    arguments: Arguments,
    #[arg(long, value_delimiter = ',')]
    ways: Vec<String>,
}

struct Pair {
    clients: Clients,
    proxy: Proxy,
    /// Of the site that stores the subscriber's copies.
    keeper: async_nats::Client,
    /// The first site's, and then the second's.
    routers: Vec<Process>,
    _servers: [Server; 2],
}

impl Thin {
    pub async fn run(&self) -> Result<Value> {
        let (seconds, mut workload) = (self.arguments.seconds, Workload::read(&self.arguments)?);
        workload.messages.retain(|(_, copies)| *copies > 0);
        // Where bytes are counted, no message is sent twice, which would compress to nothing.
        let (lone, busy) = workload.messages.split_at((workload.messages.len() / 4).min(1000));
        let (mut pairs, mut report) = (Vec::new(), json!({}));
        report["message"] = (busy.iter().map(|(message, _)| message.len()).sum::<usize>() / busy.len()).into();
        for way in &self.ways {
            let mut pair = self.set_up(way, &workload).await?;
            pair.proxy.limit(THIN);
            report[way]["setup"] = pair.proxy.take_bytes().into();
            let (count, time) = pair.clients.rate("in", busy.iter(), 3.0 * seconds).await?;
            report[way]["rate"] = (count as f64 / time).into();
            report[way]["bytes"] = (pair.proxy.take_bytes() as f64 / count as f64).into();
            pairs.push((way, pair));
        }
        // The ways take turns, so that they meet the same noise.
        for (pass, messages) in lone.chunks(lone.len().div_ceil(2 * PASSES)).enumerate() {
            for (way, pair) in &mut pairs {
                let (name, limit) = if pass % 2 == 0 { ("latency", THIN) } else { ("open_latency", 0) };
                pair.proxy.limit(limit);
                pair.proxy.take_bytes();
                let median = pair.clients.latency("in", messages, f64::INFINITY).await?["median"].take();
                push(&mut report[*way][name], median);
                push(&mut report[*way]["lone_bytes"], pair.proxy.take_bytes() as f64 / messages.len() as f64);
            }
        }
        for _ in 0..PASSES {
            for (way, pair) in &mut pairs {
                pair.proxy.limit(0);
                pair.keeper.request("$JS.API.STREAM.PURGE.XSIEVE_OUT", "".into()).await?;
                let before = pair.costs()?;
                let (count, time) = pair.clients.rate("in", busy.iter().cycle(), seconds).await?;
                pair.clients.expect_no_more().await?;
                push(&mut report[*way]["open_rate"], count as f64 / time);
                for ((name, after), (_, before)) in pair.costs()?.into_iter().zip(before) {
                    push(&mut report[*way][name], (after - before) / count as f64);
                }
            }
        }
        Ok(report)
    }

    async fn set_up(&self, way: &str, workload: &Workload) -> Result<Pair> {
        let (arguments, is_leaf) = (&self.arguments, matches!(way, "leaf" | "bare"));
        let leaves = "leafnodes { listen: \"127.0.0.1:-1\", compression: s2_best }";
        let first =
            Server::start(&arguments.nats_server, &format!("{JETSTREAM}{}", if is_leaf { leaves } else { "" }))?;
        let proxy = Proxy::to(first.address(if is_leaf { "leafnode" } else { "client" })?)?;
        let leaf = format!("leafnodes {{ remotes: [{{ url: \"nats://{}\", compression: s2_best }}] }}", proxy.address);
        let second = Server::start(&arguments.nats_server, if is_leaf { &leaf } else { JETSTREAM })?;
        let urls = [first.address("client")?, second.address("client")?];
        let (publisher, client) = (async_nats::connect(urls[0]).await?, async_nats::connect(urls[1]).await?);
        // Nobody acknowledges the copies, so their stream must have room for those of a pass.
        let serve = |url, options: &str| serve(arguments, url, &format!("{options} --metrics 0 --max-bytes 4GiB"));
        let mut routers = Vec::from_iter((way != "bare").then(|| serve(urls[0], "--input in.*")).transpose()?);
        if way == "leaf" {
            publisher.request("$KV.xsieve.s0.all", r#"{"version":1,"xpath":"true()"}"#.into()).await?;
            workload.subscribe(arguments, urls[0], |_| false).await?;
        } else if !is_leaf {
            // The site has its subscriptions first, so that the link carries only their last summary.
            drop(serve(urls[1], "--input other")?);
            workload.subscribe(arguments, urls[1], |_| true).await?;
            routers.push(serve(urls[1], &format!("--upstream {} --link-format {way}", proxy.address))?);
        }
        let copies = select_all([client.subscribe(if way == "bare" { "in.*" } else { "xsieve.to.*" }).await?]);
        let keeper = if is_leaf { &publisher } else { &client }.clone();
        let clients = Clients { publisher, copies };
        clients.reach(&client, is_leaf).await?;
        Ok(Pair { clients, proxy, keeper, routers, _servers: [first, second] })
    }
}

impl Pair {
    /// The processor time of the first site's router, and what the second's has spent on matching and has skipped.
    fn costs(&self) -> Result<Vec<(&'static str, f64)>> {
        let [above, below] = &self.routers[..] else { return Ok(Vec::new()) };
        let (mut socket, mut page) = (
            std::net::TcpStream::connect(below.word_after("metrics at http://")?.trim_end_matches("/metrics,"))?,
            String::new(),
        );
        socket.write_all(b"GET /metrics HTTP/1.1\r\n\r\n")?;
        socket.read_to_string(&mut page)?;
        let metric =
            |name| page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).ok_or("no metric");
        let (matching, answered) = (metric("xsieve_match_seconds_sum")?, metric("xsieve_link_answered_total")?);
        Ok(vec![("above", above.processor_seconds()?), ("matching", matching), ("answered", answered)])
    }
}

fn push(list: &mut Value, value: impl Into<Value>) {
    match list {
        Value::Array(values) => values.push(value.into()),
        _ => *list = json!([value.into()]),
    }
}
