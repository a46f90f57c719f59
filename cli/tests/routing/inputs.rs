//! Inputs that change from one run of a router to the next.

use serde_json::{Value, json};

use crate::client::Client;
use crate::processes::{Server, until};

#[test]
fn a_narrower_input_routes_what_was_accepted_and_pins_nothing() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /*");
    server.serve_once("--input alerts.> --max-input 5");
    let mut client = Client::new(&server);
    let input = client.input_stream();
    client.store("alerts.traffic", b"", "<jam/>");
    client.store("alerts.weather", b"", "<fog/>");

    let mut router = server.serve("--input alerts.weather");
    assert!(!client.offer("alerts.traffic", "<unserved/>"), "no router would take this message");
    assert_eq!(client.payloads_until("<fog/>"), ["<jam/>", "<fog/>"]);
    (0..20).for_each(|_| client.store("alerts.weather", b"", "<rain/>"));
    assert_eq!(client.copies().len(), 20);
    until("an empty input", || (client.count(&input) == 0).then_some(()));

    server.refuses("serve --input alerts.>", "a running router takes alerts.weather, which overlaps alerts.>");
    assert_eq!(router.terminate(), Some(0));
    client.store("alerts.weather", b"", "<snow/>");
    let _router = server.serve("--input alerts.>");
    client.store("alerts.traffic", b"", "<clear/>");
    assert_eq!(client.payloads_until("<clear/>"), ["<snow/>", "<clear/>"]);
}

#[test]
fn routers_that_start_together_can_split_an_input() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /*");
    server.serve_once("--input in.>");
    let (mut client, names) = (Client::new(&server), ["a", "b", "c"]);
    names.iter().for_each(|name| client.store(&format!("in.{name}"), b"", "<early/>"));
    let mut routers = names.map(|name| server.spawn(&format!("serve --input in.{name}")));
    routers.iter_mut().for_each(|router| router.wait_for("ready: "));
    names.iter().for_each(|name| assert!(client.offer(&format!("in.{name}"), "<late/>"), "{name}"));
    assert!(!client.offer("in.d", "<unserved/>"));
    assert_eq!(client.copies().len(), 6);
}

#[test]
fn a_stream_with_the_consumers_of_two_inputs_is_freed_without_loss_or_repeat() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /*");
    server.serve_once("--input alerts.>");
    // An earlier release read a narrower input through a filtered consumer, beside that of the wide input.
    let (mut client, narrow) = (Client::new(&server), "xsieve-49532291-1-of-1");
    let input = client.input_stream();
    client.add_consumer(&input, narrow, json!({"filter_subject": "alerts.weather"}));
    client.store("alerts.traffic", b"", "<jam/>");
    client.store("alerts.weather", b"", "<routed/>");
    assert_eq!(client.consume(&input, narrow).len(), 1);
    until("the acknowledgement", || {
        (client.api(&format!("CONSUMER.INFO.{input}.{narrow}"), Value::Null)["num_ack_pending"] == 0).then_some(())
    });
    client.store("alerts.weather", b"", "<fog/>");

    let _router = server.serve("--input alerts.weather");
    assert_eq!(client.payloads_until("<fog/>"), ["<jam/>", "<fog/>"]);
    until("an empty input", || (client.count(&input) == 0).then_some(()));
}

#[test]
fn an_input_is_widened_and_keeps_what_it_has_accepted() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /*");
    server.serve_once("--input alerts.weather --input alerts.traffic");
    let mut client = Client::new(&server);
    client.store("alerts.weather", b"", "<fog/>");
    server.refuses("serve --input alerts.>", "retire all but one of them first");
    server.run(0, "retire alerts.traffic");
    let mut router = server.serve("--input alerts.>");
    client.store("alerts.fire", b"", "<smoke/>");
    assert_eq!(client.payloads_until("<smoke/>"), ["<fog/>", "<smoke/>"]);

    // The stream that was made for alerts.weather goes on to another input, and must not be taken back from that.
    assert_eq!(router.terminate(), Some(0));
    let _routers = ["fire", "weather"].map(|name| server.serve(&format!("--input alerts.{name}")));
    assert!(client.offer("alerts.fire", "<a/>") && client.offer("alerts.weather", "<b/>"));
    assert_eq!(client.copies().len(), 2);
}

#[test]
fn a_retired_input_refuses_publishers_and_loses_nothing_that_it_accepted() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /*");
    let mut client = Client::new(&server);
    client.api("STREAM.CREATE.OWN", json!({"name": "OWN", "subjects": ["own"]}));
    server.serve_once("--input idle");
    client.store("idle", b"", "<unrouted/>");
    server.refuses("retire idle", "1 messages wait on idle, which no router serves");
    assert!(client.offer("idle", "<unrouted/>"));
    assert!(server.run(0, "retire idle --purge").contains("2 messages on idle are left unrouted"));

    let mut router = server.serve("--input old --input new --input own");
    let accepted = std::thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let mut publisher = Client::new(&server);
            (0..).take_while(|_| publisher.offer("old", "<old/>")).count()
        });
        until("a first copy", || (router.metric("copies_total") > 0.0).then_some(()));
        server.run(0, "retire old");
        publisher.join().unwrap()
    });
    server.run(0, "retire own");
    router.wait_for("the input own is retired");
    assert!(client.offer("own", "<kept/>") && client.offer("new", "<new/>"));
    assert_eq!(client.payloads_until("<new/>").len(), accepted + 1);
    let status = server.status();
    assert_eq!((&status["routers"][0]["inputs"], status["inputs"].as_array().unwrap().len()), (&json!(["new"]), 1));
    assert!(!client.offer("old", "<old/>") && client.count("OWN") == 1);
    assert_eq!(router.terminate(), Some(0));
}
