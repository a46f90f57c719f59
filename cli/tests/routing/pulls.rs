//! Limits on what one pull may ask for.

use crate::client::Client;
use crate::processes::{Server, until};

#[test]
fn pulls_keep_to_the_servers_limit_on_batches() {
    need_nats!();
    let server = Server::plain("jetstream { store_dir: store, max_file_store: 16GB, limits { max_request_batch: 7 } }");
    server.write("file", &"/a\n".repeat(50));
    server.run(0, "subscribe alice -s file");
    let router = server.serve("--input in");
    assert_eq!(router.metric("subscriptions"), 50.0);
    let mut client = Client::new(&server);
    (0..30).for_each(|_| client.store("in", b"", "<a/>"));
    until("every copy", || (client.count("XSIEVE_OUT") == 30).then_some(()));
    server.run(0, "unsubscribe --wait alice");
    assert_eq!(router.metric("subscriptions"), 0.0);
    assert!(!router.log().contains("Exceeded"));
}

#[test]
fn pulls_keep_to_limits_that_a_consumer_gets_later() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /*");
    let mut router = server.serve("--input in");
    let mut client = Client::new(&server);
    let input = client.input_stream();
    let (name, mut config) = client.first_consumer(&input);
    (config["max_bytes"], config["max_batch"], config["max_expires"]) = (1000.into(), 2.into(), 200_000_000.into());
    client.add_consumer(&input, &name, config);
    router.wait_for("Exceeded MaxRequest");
    // Each message is larger than the limit on bytes.
    let payloads: Vec<_> = (0..9).map(|number| format!("<a>{number:2000}</a>")).collect();
    payloads.iter().for_each(|payload| client.store("in", b"", payload));
    assert_eq!(client.payloads_until(&payloads[8]), payloads);
}

#[test]
fn a_router_that_stops_takes_the_messages_that_a_cluster_sends_after_the_end_of_a_pull() {
    need_nats!([2, 11, 0]);
    let servers = Server::cluster();
    servers[0].serve_once("--input in");
    let mut client = Client::new(&servers[0]);
    let input = client.input_stream();
    // These fill each pull before it has all the messages that it asks for.
    (0..600).for_each(|_| client.store("in", b"", &format!("<a>{:60000}</a>", "")));
    for _ in 0..2 {
        servers[0].serve_once("--input in");
        let (consumer, _) = client.first_consumer(&input);
        until("the acknowledgements", || {
            let info = client.api(&format!("CONSUMER.INFO.{input}.{consumer}"), serde_json::Value::Null);
            (info["num_ack_pending"] == 0).then_some(())
        });
    }
}
