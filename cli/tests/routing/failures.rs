//! Routers and servers that die.

use std::collections::BTreeSet;
use std::net::TcpListener;

use serde_json::Value;

use crate::client::Client;
use crate::outline;
use crate::processes::{Server, until};

const ROUTER: &str = "--input in --ack-wait 1s";
const SUBSCRIBERS: [&str; 3] = ["alice", "bob", "carol"];

fn publish(server: &Server, numbers: std::ops::Range<u32>) {
    let mut client = Client::new(server);
    numbers.for_each(|number| client.store("in", b"", &format!("<a>{number}</a>")));
}

fn every_copy(count: u32) -> BTreeSet<String> {
    (0..count).flat_map(|number| SUBSCRIBERS.map(|name| format!("{name} all <a>{number}</a>"))).collect()
}

fn subscribe(server: &Server) {
    SUBSCRIBERS.iter().for_each(|name| _ = server.run(0, &format!("subscribe {name} all /a")));
}

#[test]
fn a_router_that_is_killed_in_mid_stream_loses_and_repeats_nothing() {
    need_nats!();
    let server = Server::new();
    subscribe(&server);
    server.serve_once(ROUTER);
    publish(&server, 0..300);
    let (mut router, mut client) = (server.serve(ROUTER), Client::new(&server));
    std::thread::scope(|scope| {
        scope.spawn(|| publish(&server, 300..2000));
        for _ in 0..3 {
            until("more copies", || {
                (router.metric("copies_total") > 0.0 || client.count("XSIEVE_OUT") == 6000).then_some(())
            });
            router = server.serve(ROUTER);
        }
    });
    assert_eq!(outline(&client.copies()), Vec::from_iter(every_copy(2000)));
}

#[test]
fn a_server_that_is_killed_in_mid_stream_loses_nothing() {
    need_nats!();
    let mut server = Server::new();
    subscribe(&server);
    let router = server.serve(ROUTER);
    router.signal("STOP");
    publish(&server, 0..2000);
    router.signal("CONT");
    until("a first copy", || (router.metric("copies_total") > 0.0).then_some(()));
    server.restart(true);
    publish(&server, 2000..2100);
    assert_eq!(BTreeSet::from_iter(outline(&Client::new(&server).copies())), every_copy(2100));

    // With its storage gone, the router makes all anew, and forgets what the new bucket lacks.
    server.restart(false);
    server.run(0, "subscribe --wait dave all /a");
    publish(&server, 0..1);
    let mut client = Client::new(&server);
    assert_eq!(outline(&client.copies()), ["dave all <a>0</a>"]);

    // An input stream that is made anew counts from 1 again, and its messages are no duplicates.
    let input = client.input_stream();
    client.api(&format!("STREAM.DELETE.{input}"), Value::Null);
    publish(&server, 1..2);
    assert_eq!(outline(&client.copies()), ["dave all <a>1</a>"]);
}

#[test]
fn sigterm_finishes_what_is_in_hand_and_new_partitions_take_over() {
    need_nats!();
    let server = Server::new();
    subscribe(&server);
    // What it left unacknowledged would not come again for an hour.
    let mut router = server.serve("--input in --ack-wait 1h");
    server.refuses("serve --input in --partition 1/2", "a running router takes in as partition 1/1");
    std::thread::scope(|scope| {
        scope.spawn(|| publish(&server, 0..1500));
        until("a first copy", || (router.metric("copies_total") > 0.0).then_some(()));
        assert_eq!(router.terminate(), Some(0));
    });
    let mut client = Client::new(&server);
    let input = client.input_stream();
    assert_eq!(client.api(&format!("CONSUMER.LIST.{input}"), Value::Null)["consumers"][0]["num_ack_pending"], 0);

    publish(&server, 1500..1510);
    let _first = server.serve("--input in --partition 1/2");
    // These wait for the partition that has no router yet.
    publish(&server, 1510..1520);
    let _second = server.serve("--input in --partition 2/2");
    assert_eq!(outline(&client.copies()), Vec::from_iter(every_copy(1520)));
    until("an empty input", || (client.count(&input) == 0).then_some(()));
}

#[test]
fn at_most_once_keeps_a_burst_that_it_has_room_for_even_at_sigterm() {
    need_nats!();
    let server = Server::with("write_deadline: 90s");
    server.run(0, "subscribe alice last /last");
    let mut client = Client::new(&server);
    client.subscribe("xsieve.to.alice").unwrap();
    // More than a subscription of async-nats holds by default, and then more than a socket does.
    for (count, length, signal) in [(150_000, 0, "CONT"), (100, 200_000, "TERM")] {
        let router = server.serve("--input in --at-most-once");
        router.signal("STOP");
        let payload = format!("<a/>{}", " ".repeat(length));
        (0..count).for_each(|_| client.send("in", "", b"", &payload));
        client.send("in", "", b"", "<last/>");
        client.flush().unwrap();
        router.signal(signal);
        router.signal("CONT");
        assert_eq!(client.next().payload, "<last/>");
        if signal == "CONT" {
            until("every message", || (router.metric("messages_total") == f64::from(count + 1)).then_some(()));
        }
    }
}

#[test]
fn a_command_waits_for_a_server_that_is_starting() {
    need_nats!();
    let mut server = Server::new();
    server.stop();
    // The first try finds a socket that closes at once.
    let early = TcpListener::bind(("127.0.0.1", server.port)).unwrap();
    let mut command = server.spawn("subscribe alice x /a");
    early.accept().unwrap();
    drop(early);
    server.restart(true);
    assert_eq!(command.wait(), Some(0));
}
