//! Inputs that lie in a stream of the user's.

use serde_json::{Value, json};

use crate::client::Client;
use crate::processes::{Server, until};

/// Starts a server on which alice wants everything, and the stream `OWN` takes `in.>`.
fn server_with(mut config: Value) -> (Server, Client) {
    let server = Server::new();
    server.run(0, "subscribe alice all /*");
    let mut client = Client::new(&server);
    (config["name"], config["subjects"]) = ("OWN".into(), json!(["in.>"]));
    client.api("STREAM.CREATE.OWN", config);
    (server, client)
}

fn consumer_count(client: &mut Client) -> Value {
    client.api("STREAM.INFO.OWN", Value::Null)["state"]["consumer_count"].take()
}

#[test]
fn a_work_queue_keeps_the_messages_that_were_there_before() {
    need_nats!();
    let (server, mut client) = server_with(json!({"retention": "workqueue"}));
    client.store("in.jobs", b"", "<job/>");
    server.refuses("serve --input in.>", "OWN is a work queue");
    server.refuses("serve --input in.a --partition 1/2", "OWN is a work queue");
    assert_eq!((client.count("OWN"), consumer_count(&mut client)), (1, 0.into()));

    server.serve_once("--input in.a");
    client.store("in.a", b"", "<new/>");
    let _router = server.serve("--input in.a");
    assert_eq!(client.payloads_until("<new/>"), ["<new/>"]);
}

#[test]
fn an_interest_stream_is_read_from_its_end_and_not_pinned_by_a_former_input() {
    need_nats!();
    let (server, mut client) = server_with(json!({"retention": "interest"}));
    client.add_consumer("OWN", "test", json!({"ack_wait": 3_600_000_000_000_u64}));
    client.store("in.a", b"", "<history/>");
    server.serve_once("--input in.>");
    assert_eq!(client.count("XSIEVE_OUT"), 0);
    client.store("in.b", b"", "<b/>");
    client.store("in.a", b"", "<a/>");
    server.refuses("serve --input in.a", "messages on in.b wait in OWN");

    let _router = server.serve("--input in.b --input in.a");
    until("both copies", || (client.count("XSIEVE_OUT") == 2).then_some(()));
    assert_eq!(client.take("OWN").len(), 3);
    until("an empty stream", || (client.count("OWN") == 0).then_some(()));
    assert_eq!(client.take("XSIEVE_OUT").len(), 2);
}

#[test]
fn a_changed_input_goes_on_where_the_former_one_stopped() {
    need_nats!();
    let (server, mut client) = server_with(json!({}));
    server.serve_once("--input in.*.*");
    for (input, payload) in [("in.a.*", "<narrower/>"), ("in.a.a", "<narrowest/>")] {
        client.store("in.a.a", b"", payload);
        let mut router = server.serve(&format!("--input {input}"));
        assert_eq!(client.payloads_until(payload), [payload]);
        assert_eq!(router.terminate(), Some(0));
    }
}

#[test]
fn new_partitions_find_their_place_among_many_consumers() {
    need_nats!();
    let (server, mut client) = server_with(json!({"storage": "memory", "max_consumers": 2000}));
    server.serve_once("--input in.>");
    // These fill the first page of the consumers' names.
    (0..1024).for_each(|number| client.add_consumer("OWN", &format!("a{number}"), json!({})));
    client.store("in.a", b"", "<waiting/>");
    let _routers = [1, 2].map(|part| server.serve(&format!("--input in.> --partition {part}/2")));
    client.store("in.a", b"", "<new/>");
    assert_eq!(client.payloads_until("<new/>"), ["<waiting/>", "<new/>"]);
    assert_eq!(consumer_count(&mut client), 1026);
}

#[test]
fn a_stream_that_deletes_idle_consumers_is_refused() {
    need_nats!([2, 10, 0]);
    let (server, mut client) = server_with(json!({"consumer_limits": {"inactive_threshold": 1_000_000_000}}));
    server.refuses("serve --input in.>", "inactive_threshold");
    assert_eq!(consumer_count(&mut client), 0);
}

#[test]
fn a_consumer_loses_the_inactive_threshold_that_it_once_inherited() {
    need_nats!();
    let (server, mut client) = server_with(json!({}));
    server.serve_once("--input in.>");
    let (name, mut config) = client.first_consumer("OWN");
    config["inactive_threshold"] = 60_000_000_000_u64.into();
    client.add_consumer("OWN", &name, config);
    let _router = server.serve("--input in.>");
    assert_eq!(client.first_consumer("OWN").1["inactive_threshold"], Value::Null);
}

#[test]
fn a_transform_is_refused_where_it_hides_the_input() {
    need_nats!([2, 10, 0]);
    let (server, mut client) = server_with(json!({"subject_transform": {"src": "in.a.>", "dest": "kept.>"}}));
    server.refuses("serve --input in.a.b", "subject_transform");
    for (input, subject, payload) in [("in.b", "in.b", "<untouched/>"), ("in.>", "in.a.b", "<renamed/>")] {
        let mut router = server.serve(&format!("--input {input}"));
        client.store(subject, b"", payload);
        assert_eq!(client.payloads_until(payload), [payload]);
        assert_eq!(router.terminate(), Some(0));
    }
}
