//! Routers that share messages, and so must answer alike.

use crate::client::Client;
use crate::processes::Server;

#[test]
fn routers_that_share_messages_must_agree_on_every_option_that_changes_answers() {
    need_nats!();
    let server = Server::new();
    server.write("costs", "insert * 2\n");
    let _router = server.serve("--input in.* --partition 1/2");
    let help = String::from_utf8(server.output("serve --help").stdout).unwrap();
    let lines = help.split_once("Limits:").unwrap().1.lines();
    let limits = lines.filter_map(|line| line.split_whitespace().next()).filter(|word| word.starts_with("--"));
    let limits: Vec<_> = limits.map(|limit| format!("{limit} 77")).collect();
    assert!(limits.len() >= 8);
    let others = [
        "--ignore-namespaces",
        "--costs costs",
        "--format json",
        "--max-subscriptions 7",
        "--records /a",
        "--until /a",
    ];
    for option in limits.iter().map(String::as_str).chain(others) {
        for partition in ["1/2", "2/2"] {
            let name = option.split(' ').next().unwrap();
            server.refuses(&format!("serve --input in.* --partition {partition} {option}"), name);
        }
    }
    server.serve("--input in.* --partition 1/2 --cache-bytes 1MiB");
    server.serve("--input other --format json --ignore-namespaces");
}

#[test]
fn replicas_of_a_link_must_agree_too() {
    need_nats!();
    let (top, site) = (Server::new(), Server::new());
    let link = format!("--upstream {} --site paris", top.url());
    let _router = site.serve(&link);
    for option in ["--ignore-namespaces", "--at-most-once"] {
        site.refuses(&format!("serve {link} {option}"), option);
    }
}

#[test]
fn a_router_gives_way_to_an_older_one_that_it_could_not_ask_at_its_start() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /a");
    let older = server.serve("--input in");
    older.signal("STOP");
    let mut younger = server.serve("--input in --ignore-namespaces");
    older.signal("CONT");
    assert_eq!(younger.wait(), Some(2));
    assert!(younger.log().contains("--ignore-namespaces"));
    let mut client = Client::new(&server);
    client.store("in", b"", "<a/>");
    assert_eq!(client.payloads_until("<a/>"), ["<a/>"]);
}
