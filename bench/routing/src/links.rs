//! A chain of three sites, with the publisher at the first and half of the subscribers at each of the others.

use futures_util::stream::SelectAll;
use serde_json::{Value, json};

use crate::Result;
use crate::processes::{JETSTREAM, Server};
use crate::proxy::Proxy;
use crate::traffic::{Arguments, Clients, Workload, serve};

const MESSAGES: usize = 200;

pub async fn run(arguments: &Arguments) -> Result<Value> {
    let workload = Workload::read(arguments)?;
    Ok(json!({"edge": measure(arguments, &workload, false).await?, "hops": measure(arguments, &workload, true).await?}))
}

async fn measure(arguments: &Arguments, workload: &Workload, by_hops: bool) -> Result<Value> {
    let leaves = |more: &str| format!("leafnodes {{ listen: \"127.0.0.1:-1\"\n{more} }}\n");
    let mut sites = vec![Server::start(&arguments.nats_server, &format!("{JETSTREAM}{}", leaves("")))?];
    let first = sites[0].address("client")?.to_string();
    let (mut routers, mut links) = (vec![serve(arguments, &first, "--input in.*")?], Vec::new());
    let mut clients = Clients { publisher: async_nats::connect(&first).await?, copies: SelectAll::new() };
    for half in 0..2 {
        let link = Proxy::to(sites[half].address(if by_hops { "client" } else { "leafnode" })?)?;
        let as_leaf = leaves(&format!("remotes: [{{ url: \"nats://{}\" }}]", link.address));
        let site = Server::start(&arguments.nats_server, if by_hops { JETSTREAM } else { &as_leaf })?;
        let url = site.address("client")?;
        if by_hops {
            routers.push(serve(arguments, url, &format!("--upstream {}", link.address))?);
        }
        workload.subscribe(arguments, if by_hops { url } else { &first }, |owner| owner % 2 == half).await?;
        let client = async_nats::connect(url).await?;
        for owner in (half..arguments.subscribers).step_by(2) {
            clients.copies.push(client.subscribe(format!("xsieve.to.s{owner}")).await?);
        }
        clients.reach(&client, !by_hops).await?;
        sites.push(site);
        links.push(link);
    }
    let messages = &workload.messages[..workload.messages.len().min(MESSAGES)];
    let setup: Vec<_> = links.iter().map(Proxy::take_bytes).collect();
    let mut report = clients.latency("in", messages, f64::INFINITY).await?;
    clients.expect_no_more().await?;
    report["setup"] = setup.into();
    report["links"] = links.iter().map(|link| link.take_bytes() as f64 / messages.len() as f64).collect();
    report["message"] = (messages.iter().map(|(message, _)| message.len()).sum::<usize>() / messages.len()).into();
    Ok(report)
}
