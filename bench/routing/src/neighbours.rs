//! A subscriber that reads, beside neighbours that are slow or away. All of them want every message.

use std::time::{Duration, Instant};

use async_nats::{Client, Subscriber};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use xsieve_router::Connection;
use xsieve_router::transport::Nats;

use crate::Result;
use crate::processes::{JETSTREAM, Server};
use crate::traffic::{Arguments, Clients, Workload, serve};

/// How long the slow neighbour takes over each copy.
const SLOW: Duration = Duration::from_millis(5);

pub async fn run(arguments: &Arguments) -> Result<Value> {
    let mut workload = Workload::read(arguments)?;
    workload.messages.iter_mut().for_each(|(_, copies)| *copies = 1);
    let mut report = json!({});
    for (case, absent, is_slow) in [("alone", 0, false), ("slow", 1, true), ("absent", 1, false), ("many", 100, false)]
    {
        report[case] = measure(arguments, &workload, absent, is_slow).await?;
    }
    Ok(report)
}

async fn measure(arguments: &Arguments, workload: &Workload, neighbours: usize, is_slow: bool) -> Result<Value> {
    let server = Server::start(&arguments.nats_server, JETSTREAM)?;
    let url = server.address("client")?;
    let publisher = async_nats::connect(url).await?;
    drop(serve(arguments, url, "--input in.* --max-bytes 64MiB")?);
    for number in 0..=neighbours {
        publisher.request(format!("$KV.xsieve.s{number}.all"), r#"{"version":1,"xpath":"/*"}"#.into()).await?;
    }
    let _router = serve(arguments, url, "--input in.*")?;
    let (client, copies) = read(url, "s0").await?;
    let reader = tokio::spawn(acknowledge(client, copies, Duration::ZERO));
    let slow = match is_slow {
        true => Some(read(url, "s1").await.map(|(client, copies)| tokio::spawn(acknowledge(client, copies, SLOW)))?),
        false => None,
    };
    let copies = stream::select_all([publisher.subscribe("deliver.s0").await?]);
    let mut clients = Clients { publisher, copies };
    // The first pass lets the neighbours use up their shares.
    let (mut sent, mut best) = (0, 0.0);
    for _ in 0..4 {
        let (count, seconds) = clients.rate("in", workload.messages.iter().cycle(), arguments.seconds).await?;
        (sent, best) = (sent + count, f64::max(best, if sent > 0 { count as f64 / seconds } else { 0.0 }));
    }
    let mut report = clients.latency("in", &workload.messages, arguments.seconds).await?;
    report["rate"] = best.into();
    slow.iter().chain([&reader]).for_each(tokio::task::JoinHandle::abort);
    if neighbours > 0 && !is_slow {
        let (start, (client, mut copies)) = (Instant::now(), read(url, "s1").await?);
        for _ in 0..sent {
            let copy = timeout(Duration::from_secs(20), copies.next()).await?.ok_or("the connection is closed")?;
            if copy.headers.is_some_and(|headers| headers.get("Xsieve-Missed").is_some()) {
                return Err("a neighbour has missed copies".into());
            }
            client.publish(copy.reply.ok_or("no reply subject")?, "".into()).await?;
        }
        report["return"] = (sent as f64 / start.elapsed().as_secs_f64()).into();
    }
    Ok(report)
}

/// Makes a subscriber's consumer, which pushes its copies to `deliver.NAME`.
async fn read(url: &str, name: &str) -> Result<(Client, Subscriber)> {
    let (nats, subject) = (Nats::connect(&Connection::new(url), name).await?, format!("deliver.{name}"));
    let copies = nats.client.subscribe(subject.clone()).await?;
    let config = json!({
        "durable_name": name, "filter_subject": format!("xsieve.to.{name}"), "deliver_subject": subject,
        "ack_policy": "explicit", "max_ack_pending": 1000,
    });
    nats.api(
        &format!("CONSUMER.DURABLE.CREATE.XSIEVE_OUT.{name}"),
        json!({"stream_name": "XSIEVE_OUT", "config": config}),
    )
    .await?;
    Ok((nats.client, copies))
}

async fn acknowledge(client: Client, mut copies: Subscriber, pause: Duration) {
    while let Some(reply) = copies.next().await.and_then(|copy| copy.reply) {
        if !pause.is_zero() {
            sleep(pause).await;
        }
        _ = client.publish(reply, "".into()).await;
    }
}
