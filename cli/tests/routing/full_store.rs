//! A backlog that fills the store, which all streams of a server or an account share.

use std::collections::BTreeSet;

use serde_json::json;

use crate::client::Client;
use crate::processes::{Server, until};

const ROUTER: &str = "--input in --max-bytes 4MiB --max-backlog 30MiB --replicas 1";

/// Starts a server with a store of 40 MiB. The limit holds for the whole server, or for the account.
fn small_server(limits_account: bool) -> Server {
    let server = Server::plain(match limits_account {
        false => "jetstream { store_dir: store, max_file_store: 40MB }",
        true => {
            "jetstream { store_dir: store }\nno_auth_user: test\n\
             accounts { A { jetstream { max_file: 40MB }, users: [{ user: test }] } }"
        }
    });
    // The stream that a router would make for dead letters does not fit.
    let config = json!({"name": "XSIEVE_DEAD", "subjects": ["xsieve.dead.*"]});
    Client::new(&server).api("STREAM.CREATE.XSIEVE_DEAD", config);
    server.run(0, "subscribe alice all /a");
    server.serve_once(ROUTER);
    server
}

fn payload(number: usize) -> String {
    format!("<a>{number}{}</a>", " ".repeat(500_000))
}

/// Publishes until a message is refused, and returns how many were not.
fn fill(client: &mut Client) -> usize {
    (0..).find(|&number| !client.offer("in", &payload(number))).unwrap()
}

#[test]
fn a_backlog_that_fills_the_store_is_routed_while_publishers_press_on() {
    need_nats!();
    for limits_account in [false, true] {
        let server = small_server(limits_account);
        let mut client = Client::new(&server);
        let backlog = fill(&mut client);
        let (mut numbers, mut missed) = (BTreeSet::new(), 0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut publisher = Client::new(&server);
                (backlog..backlog + 30).for_each(|number| publisher.store("in", b"", &payload(number)));
            });
            let _router = server.serve(ROUTER);
            until("every copy", || {
                for copy in client.take("XSIEVE_OUT") {
                    match copy.header("Xsieve-Missed") {
                        // The store holds more than her retention, so on a busy machine she may fall too far behind.
                        Some(count) => missed += count.parse::<usize>().unwrap(),
                        None => assert!(numbers.insert(copy.payload[3..10].trim().parse::<usize>().unwrap())),
                    }
                }
                (numbers.len() + missed >= backlog + 30).then_some(())
            });
        });
        assert_eq!((numbers.len() + missed, numbers.last()), (backlog + 30, Some(&(backlog + 29))));
    }
}

#[test]
fn a_full_store_with_nothing_in_reserve_lets_a_router_start_and_a_subscriber_be_purged() {
    need_nats!();
    let server = small_server(false);
    let mut client = Client::new(&server);
    // An earlier release kept no reserve.
    client.request("$JS.API.STREAM.DELETE.XSIEVE_RESERVE", b"", "");
    server.run(0, "subscribe bob all /b");
    fill(&mut client);
    let mut router = server.serve(ROUTER);
    router.wait_for("store is full");
    server.refuses("subscribe carol all /a", "store is full");
    server.run(0, "unsubscribe --purge alice");

    client.store("in", b"", "<b/>");
    assert_eq!(client.payloads_until("<b/>"), ["<b/>"]);
}

#[test]
fn a_subscriber_is_purged_from_a_full_store_while_no_router_runs() {
    need_nats!();
    let server = small_server(false);
    let mut client = Client::new(&server);
    client.store("xsieve.to.alice", b"", "<a/>");
    let backlog = fill(&mut client) as u64;
    assert!(server.run(0, "unsubscribe --purge alice").contains("discarded 1 unread"));
    let input = client.input_stream();
    assert_eq!([client.count("KV_xsieve"), client.count(&input)], [0, backlog]);
}

#[test]
fn a_backlog_cannot_fill_the_stores_of_a_cluster() {
    need_nats!([2, 10, 16]);
    // Copies and dead letters have 160 MiB set aside, which leaves too little for an input of the full size.
    let servers = Server::cluster_with_store("172MB");
    servers[0].run(0, "subscribe alice all /a");
    servers[0].serve_once("--input in --max-bytes 16MiB");
    let mut client = Client::new(&servers[0]);
    let backlog = fill(&mut client);
    assert!((16..=33).contains(&backlog), "{backlog}");
    let _router = servers[0].serve("--input in");
    assert!(client.payloads_until(&payload(backlog - 1)) == Vec::from_iter((0..backlog).map(payload)));
    let input = client.input_stream();
    assert_eq!(client.api(&format!("STREAM.INFO.{input}"), json!({}))["config"]["num_replicas"], 3);
}
