//! What one router sends for a message.

use serde_json::json;

use crate::client::Client;
use crate::processes::{Server, until};
use crate::{headers, outline};

/// Takes many steps on [`crowd`].
pub const COSTLY: &str = "//b[count(preceding::*[count(following::*[.>position()])>last()])>999]";

pub fn crowd() -> String {
    format!("<a>{}</a>", (0..300).map(|number| format!("<b>{number}</b>")).collect::<String>())
}

#[test]
fn a_subscriber_gets_one_copy_with_its_names_and_the_publishers_headers() {
    need_nats!();
    let server = Server::new();
    assert!(server.run(0, "subscribe --wait alice one /p:a -n p=urn:one").contains("no running router"));
    server.write("file", "\u{FEFF}xmlns:p=\"urn:two\"\r\n\r\nnews.de\t$subject = 'in.news'\r\n/p:a\r\nany\t/*\r\n");
    server.run(0, "subscribe bob -s file");
    server.write("twice", "same\t/a\nsame\t/b\n");
    assert!(server.run(2, "subscribe bob -s twice").contains("the label \"same\" twice"));
    let mut router = server.serve("--input in.> --input other");
    let mut client = Client::new(&server);
    let forged = "Kind: a\nXsieve-Matches: x\nxsieve-subject: x\nXsieve-Truncated: 1\nNats-Msg-Id: 1\nNats-Expected-Last-Sequence: 0";
    client.store("in.news", &headers(forged), "<a xmlns='urn:one'/>");
    // To a careless reader this is the server's own word that a pull has ended.
    client.store("other", b"NATS/1.0 408 Request Timeout\r\n\r\n", "<a xmlns='urn:two'/>");

    let copies = client.copies();
    let wanted =
        ["alice one <a xmlns='urn:one'/>", "bob 4,any <a xmlns='urn:two'/>", "bob any,news.de <a xmlns='urn:one'/>"];
    assert_eq!(outline(&copies), wanted);
    let copy = copies.iter().find(|copy| copy.subscriber() == "alice").unwrap();
    let mut names: Vec<_> = copy.headers.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    names.sort_unstable();
    assert_eq!(names, ["Kind", "Nats-Msg-Id", "Xsieve-Matches", "Xsieve-Subject"]);
    assert_eq!((copy.header("Kind"), copy.header("Xsieve-Subject")), (Some("a"), Some("in.news")));
    assert_eq!(["messages_total", "copies_total", "subscriptions"].map(|name| router.metric(name)), [2.0, 3.0, 4.0]);
    assert_eq!(router.terminate(), Some(0));
}

#[test]
fn dead_letters_come_once_with_their_cause_and_hold_nothing_up() {
    need_nats!();
    let server = Server::new();
    // Their names fall into different partitions.
    for subscriber in ["alice", "bob"] {
        server.run(0, &format!("subscribe {subscriber} all /a"));
        server.run(0, &format!("subscribe {subscriber} costly {COSTLY}"));
    }
    let routers =
        [1, 2].map(|part| server.serve(&format!("--input in.> --partition {part}/2 --work-budget 1000 --ack-wait 1s")));
    assert_eq!(routers.each_ref().map(|router| router.metric("subscriptions")), [2.0; 2]);
    let mut client = Client::new(&server);
    client.store("in.a", b"", "<a><b></a>");
    client.store("in.a", b"NATS/1.0\r\nPlace: K\xF6ln\r\n\r\n", "<a>1</a>");
    client.store("in.a", &headers("Two Words: x"), "<a>2</a>");
    client.store("in.a", b"", &crowd());

    assert_eq!(outline(&client.copies()), ["alice", "bob"].map(|name| format!("{name} all {}", crowd())));
    let letters = client.take("XSIEVE_DEAD");
    let describe = |letter: &crate::Message| {
        assert_eq!(letter.header("Xsieve-Subject"), Some("in.a"));
        let detail = letter.header("Xsieve-Undecided").or(letter.header("Xsieve-Error")).unwrap();
        format!("{} {detail} {:.10}", letter.subject, letter.payload)
    };
    let mut letters: Vec<_> = letters.iter().map(describe).collect();
    letters.sort();
    let wanted = [
        "xsieve.dead.malformed 1:7: </a> closes <b> <a><b></a>",
        "xsieve.dead.malformed a header is not UTF-8 <a>1</a>",
        "xsieve.dead.malformed a header's name is malformed <a>2</a>",
        "xsieve.dead.undecided alice.costly <a><b>0</b",
        "xsieve.dead.undecided bob.costly <a><b>0</b",
    ];
    assert_eq!(letters, wanted);
}

#[test]
fn the_largest_message_reaches_ten_thousand_names_across_a_hop() {
    need_nats!();
    let (top, site) = (Server::new(), Server::new());
    site.write("file", &(0..10_000).map(|n| format!("name-{n}\t$subject = 'in.big' and /a\n")).collect::<String>());
    site.run(0, "subscribe alice -s file");
    let _routers = [top.serve("--input in.>"), site.serve(&format!("--upstream {}", top.url()))];
    let (mut publisher, mut client) = (Client::new(&top), Client::new(&site));
    let payloads = [0, 40, 1000, 1_000_000].map(|room| format!("<a>{}</a>", "x".repeat((1 << 20) - 7 - room)));
    for payload in &payloads {
        publisher.store("in.big", b"", payload);
        publisher.store("in.other", b"", payload);
    }
    publisher.wait_until_routed();

    let copies = client.copies();
    assert!(copies.iter().map(|copy| &copy.payload).eq(&payloads));
    assert_eq!(copies[0].headers, "");
    for (copy, least) in copies[1..].iter().zip([0, 80, 6000]) {
        let listed = copy.header("Xsieve-Matches").map_or(0, |names| names.split(',').count());
        assert!(listed >= least, "{listed}");
        assert_eq!(copy.header("Xsieve-Truncated").unwrap().parse(), Ok(10_000 - listed));
    }
}

#[test]
fn a_copy_that_is_larger_than_its_stream_is_a_dead_letter() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /a");
    let (_router, mut client) = (server.serve("--input in --max-bytes 64KiB"), Client::new(&server));
    client.store("in", b"", &format!("<a>{}</a>", " ".repeat(70_000)));
    client.store("in", b"", "<a/>");
    assert_eq!(outline(&client.copies()), ["alice all <a/>"]);
    let letters = client.take("XSIEVE_DEAD");
    assert_eq!(
        (letters.len(), &*letters[0].subject, letters[0].payload.len()),
        (1, "xsieve.dead.undeliverable", 70_007)
    );
}

#[test]
fn a_long_match_holds_up_neither_questions_nor_a_signal_and_keeps_the_order() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice all /a");
    server.run(0, &format!("subscribe bob costly {COSTLY}"));
    let (mut router, mut client) = (server.serve("--input in"), Client::new(&server));
    // The costly messages take far longer than those behind them, which other cores match meanwhile.
    let payloads =
        Vec::from_iter((0..40).map(|number| if number % 20 == 0 { crowd() } else { format!("<a>{number}</a>") }));
    payloads.iter().for_each(|payload| client.send("in", "", b"", payload));
    assert!(client.read_until("alice", &payloads[39]).iter().map(|copy| &copy.payload).eq(&payloads));
    assert_eq!(router.terminate(), Some(0));

    let mut router = server.serve("--input in --work-budget 1000000000000000");
    (0..4).for_each(|_| client.store("in", b"", &format!("<a>{}</a>", "<b>1</b>".repeat(20_000))));
    until("the match", || (router.metric("input_lag_messages{input=\"in\"}") == 4.0).then_some(()));
    server.run(0, "subscribe --wait --timeout 30s carol all /a");
    assert!(router.get("/readyz").starts_with("HTTP/1.1 200"));
    router.signal("TERM");
    until("the signal", || router.get("/readyz").starts_with("HTTP/1.1 503").then_some(()));
    assert_eq!(router.metric("messages_total"), 0.0);
    router.wait_for("stopping");
}

#[test]
fn streams_that_exist_are_used_as_they_are() {
    need_nats!();
    let server = Server::new();
    let mut client = Client::new(&server);
    client.api("STREAM.CREATE.OWN_IN", json!({"name": "OWN_IN", "subjects": ["in.*"]}));
    client.api(
        "STREAM.CREATE.XSIEVE_OUT",
        json!({"name": "XSIEVE_OUT", "subjects": ["xsieve.to.*"], "max_msg_size": 300}),
    );
    client.store("in.a", b"", "<a>history</a>");
    server.run(0, "subscribe alice all /a");
    server.refuses("serve --input in.>", "the stream OWN_IN takes in.*");
    assert_eq!(server.serve("--input in.a").terminate(), Some(0));
    for (subject, text) in [("in.a", "1"), ("in.b", "2"), ("in.a", &"3".repeat(300)), ("in.a", "4")] {
        client.store(subject, b"", &format!("<a>{text}</a>"));
    }
    let _routers = [0, 1].map(|part| server.serve(&format!("--input in.a --partition {part}/2")));
    assert_eq!(outline(&client.copies()), ["alice all <a>1</a>", "alice all <a>4</a>"]);
    assert_eq!((client.count("OWN_IN"), client.count("XSIEVE_DEAD")), (5, 1));
}
