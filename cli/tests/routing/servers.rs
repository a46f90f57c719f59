//! Servers as they are really run: with a dead node, with limits, and across leaf links.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::client::Client;
use crate::headers;
use crate::processes::{Server, free_port, until};

/// Publishes on `publisher`'s side, kills the router in mid-stream, and reads every message on `reader`'s side, where
/// most have waited in the backlog. `options` go to every command.
fn survives_sigkill(server: &Server, options: &str, publisher: &Server, reader: &Server) {
    let serve = || server.serve(&format!("--input in --max-bytes 256KiB --ack-wait 1s {options}"));
    let message = |number: usize| format!("<a>{number:1000}</a>");
    let mut router = serve();
    server.run(0, &format!("subscribe --wait alice all /a {options}"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut client = Client::new(publisher);
            (0..300)
                .for_each(|number| client.store("in", &headers(&format!("Nats-Msg-Id: {number}")), &message(number)));
        });
        until("a parked copy", || (router.metric("parked_total") > 0.0).then_some(()));
        router.signal("KILL");
        router = serve();
    });
    let (mut client, mut got) = (Client::new(reader), BTreeSet::new());
    client.join("alice");
    until("every copy", || {
        got.extend(client.consume("XSIEVE_OUT", "alice").into_iter().map(|copy| copy.payload));
        (got.len() >= 300).then_some(())
    });
    assert!(got == (0..300).map(message).collect());
    assert_eq!(server.print(&format!("subscriptions alice {options}")), "all\t/a\n");
    assert!(server.print(&format!("status {options}")).contains("ready"));
}

#[test]
fn a_cluster_with_a_dead_node_serves_routers_and_commands() {
    need_nats!();
    let mut servers = Server::cluster();
    servers[0].serve_once("--input in --max-bytes 256KiB");
    servers[2].stop();
    // For minutes, the cluster still places a third of the bucket's readers on the dead node.
    for number in 0..8 {
        servers[number % 2].run(0, "subscribe bob x /b");
        assert_eq!(servers[number % 2].run(0, "unsubscribe bob"), "");
    }
    survives_sigkill(&servers[0], "", &servers[1], &servers[1]);
}

#[test]
fn an_account_that_demands_sizes_and_caps_everything_is_served_with_the_defaults() {
    need_nats!();
    let server = Server::plain(
        "jetstream { store_dir: store, limits { duplicate_window: 20s } }\nno_auth_user: test\n\
         accounts { A { users: [{ user: test }], jetstream { max_file: 512MB, max_mem: 0, disk_max_stream_bytes: 100MB, \
         max_bytes_required: true, max_ack_pending: 100, max_streams: 10 } } }",
    );
    server.run(0, "subscribe --retention 1h alice");
    server.serve_once("--input in");
    let streams = Client::new(&server).api("STREAM.LIST", Value::Null)["streams"].take();
    assert!(streams.as_array().unwrap().iter().all(|own| own["config"]["max_bytes"].as_i64() > Some(0)));
    survives_sigkill(&server, "", &server, &server);
}

/// A hub whose JetStream has the domain `hub`, and the lines that link a leaf to it with these settings.
fn hub(remote: &str) -> (Server, String) {
    let port = free_port();
    let hub = Server::plain(&format!(
        "jetstream {{ store_dir: store, domain: hub }}\nleafnodes {{ listen: 127.0.0.1:{port} }}"
    ));
    (hub, remote.replace("nats://hub.example.org:7422", &format!("nats://127.0.0.1:{port}")))
}

const OPEN_LINK: &str = "leafnodes { remotes: [{ url: \"nats://hub.example.org:7422\" }] }";

fn wait_for_link(leaf: &Server) {
    let mut client = Client::new(leaf);
    until("the leaf link", || client.request("$JS.hub.API.INFO", b"", ""));
}

#[test]
fn a_router_on_a_plain_leaf_uses_the_hubs_domain() {
    need_nats!();
    let (hub, link) = hub(OPEN_LINK);
    let leaf = Server::plain(&link);
    wait_for_link(&leaf);
    leaf.refuses("serve --input in", "--js-domain must name its domain");
    survives_sigkill(&leaf, "--js-domain hub", &leaf, &hub);
}

#[test]
fn two_sites_on_one_leaf_link_store_each_copy_once() {
    need_nats!();
    let own = "jetstream { store_dir: store, domain: paris }";
    let (open_hub, link) = hub(OPEN_LINK);
    let crossed = Server::plain(&format!("{own}\n{link}"));
    open_hub.serve_once("--input in");
    let mut client = Client::new(&crossed);
    until("the hub's streams", || client.request("xsieve.router.probe", b"", ""));
    crossed.refuses("serve --input other", "each copy is stored twice");
    client.api("STREAM.CREATE.XSIEVE_ROUTERS", json!({"name": "XSIEVE_ROUTERS", "subjects": ["xsieve.router.*"]}));
    crossed.serve("--input other").wait_for("each copy is stored twice");

    let (hub, link) = hub(crate::access::configuration("leafnodes"));
    let leaf = Server::plain(&format!("{own}\n{link}"));
    wait_for_link(&leaf);
    let _above = hub.serve("--input far");
    let _below = leaf.serve(&format!("--upstream {} --site paris", hub.url()));
    hub.run(0, "subscribe --wait alice all /far");
    leaf.run(0, "subscribe --wait carol all /far");
    let (mut above, mut below) = (Client::new(&hub), Client::new(&leaf));
    above.store("far", b"", "<far/>");
    above.wait_until_routed();
    assert_eq!([&mut above, &mut below].map(|client| client.count("XSIEVE_OUT")), [1, 1]);
    assert_eq!(below.read_until("carol", "<far/>").len(), 1);
    survives_sigkill(&leaf, "", &leaf, &leaf);
}

#[test]
fn a_server_is_reached_over_websockets() {
    need_nats!();
    let port = free_port();
    let server = Server::with(&format!("websocket {{ listen: 127.0.0.1:{port}, no_tls: true }}"));
    assert!(server.output(&format!("subscribe alice all /a --nats ws://127.0.0.1:{port}")).status.success());
    assert_eq!(server.print("subscriptions alice"), "all\t/a\n");
}
