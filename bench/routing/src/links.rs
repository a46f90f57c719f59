//! A chain of three sites, with the publisher at the first and half of the subscribers at each of the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::stream::{SelectAll, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

use crate::Result;
use crate::processes::{JETSTREAM, Server};
use crate::traffic::{Arguments, Clients, Workload, serve};

const MESSAGES: usize = 200;

/// A proxy that counts the bytes both ways.
struct Link {
    address: String,
    bytes: Arc<AtomicU64>,
}

impl Link {
    async fn to(target: &str) -> Result<Self> {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").await?, target.to_string());
        let link = Self { address: listener.local_addr()?.to_string(), bytes: Arc::default() };
        let bytes = Arc::clone(&link.bytes);
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let Ok(far) = TcpStream::connect(&target).await else { return };
                _ = (near.set_nodelay(true), far.set_nodelay(true));
                let (near, far) = (near.into_split(), far.into_split());
                tokio::spawn(carry(near.0, far.1, Arc::clone(&bytes)));
                tokio::spawn(carry(far.0, near.1, Arc::clone(&bytes)));
            }
        });
        Ok(link)
    }

    fn take_bytes(&self) -> u64 {
        self.bytes.swap(0, Ordering::Relaxed)
    }
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, bytes: Arc<AtomicU64>) -> std::io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let count @ 1.. = from.read(&mut buffer).await? {
        bytes.fetch_add(count as u64, Ordering::Relaxed);
        to.write_all(&buffer[..count]).await?;
    }
    Ok(())
}

pub async fn run(arguments: &Arguments) -> Result<Value> {
    let workload = Workload::read(arguments)?;
    Ok(json!({"edge": measure(arguments, &workload, false).await?, "hops": measure(arguments, &workload, true).await?}))
}

async fn measure(arguments: &Arguments, workload: &Workload, by_hops: bool) -> Result<Value> {
    let leaves = |more: &str| format!("leafnodes {{ listen: \"127.0.0.1:-1\"\n{more} }}\n");
    let mut sites = vec![Server::start(&arguments.nats_server, &format!("{JETSTREAM}{}", leaves("")))?];
    let first = sites[0].address("client")?.to_string();
    let (mut routers, mut links, mut copies) =
        (vec![serve(arguments, &first, "--input in.*")?], Vec::new(), SelectAll::new());
    let publisher = async_nats::connect(&first).await?;
    for half in 0..2 {
        let link = Link::to(sites[half].address(if by_hops { "client" } else { "leafnode" })?).await?;
        let as_leaf = leaves(&format!("remotes: [{{ url: \"nats://{}\" }}]", link.address));
        let site = Server::start(&arguments.nats_server, if by_hops { JETSTREAM } else { &as_leaf })?;
        let url = site.address("client")?;
        if by_hops {
            routers.push(serve(arguments, url, &format!("--upstream {}", link.address))?);
        }
        workload.subscribe(arguments, if by_hops { url } else { &first }, |owner| owner % 2 == half).await?;
        let client = async_nats::connect(url).await?;
        for owner in (half..arguments.subscribers).step_by(2) {
            copies.push(client.subscribe(format!("xsieve.to.s{owner}")).await?);
        }
        // A leaf's subscriptions reach the first site in order, so a last one shows that all have.
        let (mut probe, prober) = (client.subscribe("probe").await?, if by_hops { &client } else { &publisher });
        while tokio::time::timeout(Duration::from_millis(50), probe.next()).await.is_err() {
            prober.publish("probe", "".into()).await?;
        }
        sites.push(site);
        links.push(link);
    }
    let mut clients = Clients { publisher, copies };
    let messages = &workload.messages[..workload.messages.len().min(MESSAGES)];
    let setup: Vec<_> = links.iter().map(Link::take_bytes).collect();
    let mut report = clients.latency("in", messages, f64::INFINITY).await?;
    clients.expect_no_more().await?;
    report["setup"] = setup.into();
    report["links"] = links.iter().map(|link| link.take_bytes() as f64 / messages.len() as f64).collect();
    report["message"] = (messages.iter().map(|(message, _)| message.len()).sum::<usize>() / messages.len()).into();
    Ok(report)
}
