//! Subscribers and sites that are slow or gone, beside those that are not.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::{Client, Message};
use crate::headers;
use crate::processes::{Server, until};

/// Its stream of copies holds some 200 alerts, and takes as many publishes at a time.
const ROUTER: &str = "--input in --max-bytes 256KiB --max-input 200 --ack-wait 1s";

fn alert(number: usize) -> String {
    format!("<a>{number}{}</a>", " ".repeat(500 + number * 37 % 1000))
}

fn publish(server: &Server, numbers: Range<usize>) {
    let mut client = Client::new(server);
    numbers.for_each(|number| client.store("in", b"", &alert(number)));
}

fn number(copy: &Message) -> usize {
    copy.payload[3..].split_whitespace().next().unwrap().parse().unwrap()
}

fn numbers(copies: &[Message]) -> Vec<usize> {
    copies.iter().map(number).collect()
}

fn subscribe(server: &Server, names: &[&str]) {
    server.write("file", &names.iter().map(|name| format!("{name}: all\t/a\n")).collect::<String>());
    server.run(0, "subscribe -s file");
}

fn status_of(server: &Server, name: &str) -> Value {
    server.status()["subscribers"].as_array().unwrap().iter().find(|own| own["name"] == name).unwrap().clone()
}

/// Checks that the copies are in order, and that the notices among them account for just the others of `count`.
/// Message number `n` has the sequence number `n + 1` in its input. Returns how many were missed.
#[track_caller]
fn account(messages: Vec<Message>, count: usize) -> usize {
    let (notices, copies): (Vec<_>, Vec<_>) =
        messages.into_iter().partition(|own| own.header("Xsieve-Missed").is_some());
    assert!(numbers(&copies).is_sorted_by(|one, next| one < next));
    let mut untold: BTreeSet<_> = (0..count).collect();
    numbers(&copies).iter().for_each(|number| _ = untold.remove(number));
    let missed = untold.len();
    for notice in notices {
        let told: Value = serde_json::from_str(&notice.payload).unwrap();
        let [first, last] = ["first", "last"].map(|end| told[end]["sequence"].as_u64().unwrap() as usize - 1);
        assert!(untold.contains(&first) && untold.contains(&last) && told["first"]["subject"] == "in", "{told}");
        let covered = untold.extract_if(first..=last, |_| true).count();
        assert_eq!((&told["missed"], notice.header("Xsieve-Missed")), (&covered.into(), Some(&*covered.to_string())));
    }
    assert_eq!(untold, BTreeSet::new());
    missed
}

#[test]
fn a_dead_neighbour_holds_up_nobody_and_gets_everything_in_order_when_it_returns() {
    need_nats!();
    let server = Server::new();
    subscribe(&server, &["alice", "bob"]);
    let (mut router, mut client) = (server.serve(ROUTER), Client::new(&server));
    client.join("alice");
    // Each alert reaches alice before the next is published, and none of hers goes through the backlog.
    for sent in 0..1208 {
        assert!(client.offer("in", &alert(sent)));
        let copy = std::iter::repeat_with(|| client.consume("XSIEVE_OUT", "alice").pop()).flatten().next();
        assert_eq!(number(&copy.unwrap()), sent);
    }
    client.wait_until_routed();
    let published = until("alice's acknowledgement", || Some(client.count("XSIEVE_OUT")).filter(|&count| count < 40));
    until("the ledger", || (status_of(&server, "bob")["backlog"] == 1208).then_some(()));
    assert!((1208 - published..1220 - published).contains(&(router.metric("parked_total") as u64)));
    assert_eq!(router.metric("subscriber_backlog_copies{subscriber=\"bob\"}"), 1208.0);
    assert_eq!(["lagging_subscribers", "stalled_seconds_total"].map(|name| router.metric(name)), [1.0, 0.0]);
    router.wait_for("bob lags behind");

    // The backlog outlasts its router, and what comes meanwhile stands behind it.
    assert_eq!(router.terminate(), Some(0));
    let router = server.serve(ROUTER);
    publish(&server, 1208..1220);
    let copies = client.read_until("bob", &alert(1219));
    assert!(copies.iter().map(|copy| copy.payload.clone()).eq((0..1220).map(alert)));
    assert!(
        copies
            .iter()
            .all(|copy| copy.header("Xsieve-Matches") == Some("all") && copy.header("Xsieve-Subject") == Some("in"))
    );
    assert_eq!(numbers(&client.read_until("alice", &alert(1219))), Vec::from_iter(1208..1220));
    until("an empty backlog", || (client.count("XSIEVE_BACKLOG") == 0).then_some(()));
    assert_eq!(router.metric("missed_total"), 0.0);
}

#[test]
fn a_slow_neighbour_gets_everything_in_order_and_leaves_the_backlog_in_steady_traffic() {
    need_nats!();
    let server = Server::new();
    subscribe(&server, &["alice", "bob"]);
    // The mover is another router than the one that parks the copies.
    let _mover = server.serve("--input other --max-bytes 1MiB");
    let (router, mut client) = (server.serve("--input in"), Client::new(&server));
    let (mut got, mut sent) = ([Vec::new(), Vec::new()], 0);
    ["alice", "bob"].iter().for_each(|name| client.join(name));
    // Publishes five alerts, of which bob reads at most so many, and tells whether any copy was parked.
    let mut step = |most: usize| {
        let parked = router.metric("parked_total");
        (sent..sent + 5).for_each(|number| assert!(client.offer("in", &alert(number))));
        sent += 5;
        until("alice's copies", || {
            got[0].extend(client.consume("XSIEVE_OUT", "alice"));
            (got[0].len() == sent).then_some(())
        });
        got[1].extend(client.consume_some("XSIEVE_OUT", "bob", most));
        router.metric("parked_total") > parked
    };
    assert!((0..60).filter(|_| step(1)).count() > 10);
    until("bob's return to the direct way", || (0..10).all(|_| !step(usize::MAX)).then_some(()));
    publish(&server, sent..sent + 1);
    got[1].extend(client.read_until("bob", &alert(sent)));
    assert_eq!((numbers(&got[0]), numbers(&got[1])), (Vec::from_iter(0..sent), Vec::from_iter(0..=sent)));
}

#[test]
fn past_its_own_retention_a_subscriber_is_told_just_what_it_missed() {
    need_nats!();
    let server = Server::new();
    subscribe(&server, &["bob", "carol", "dave"]);
    server.run(0, "subscribe carol --retention 0s");
    server.run(0, "subscribe dave --retention 1h");
    let (mut router, mut client) = (server.serve(&format!("{ROUTER} --retention 1s")), Client::new(&server));
    publish(&server, 0..300);
    until("the end of bob's retention", || (router.metric("missed_total") == 300.0).then_some(()));
    router.wait_for("bob has missed");
    // His unread notices expire too, and pass their counts on.
    std::thread::sleep(Duration::from_secs(3));
    server.run(0, "subscribe --wait bob --retention 1h");
    publish(&server, 300..310);
    assert_eq!(account(client.read_until("bob", &alert(309)), 310), 300);
    for name in ["carol", "dave"] {
        assert_eq!(account(client.read_until(name, &alert(309)), 310), 0);
    }
    let [bob, carol] = ["bob", "carol"].map(|name| status_of(&server, name));
    assert_eq!(
        [&bob["missed"], &bob["retention_seconds"], &carol["retention_seconds"]],
        [&json!(300), &json!(3600.0), &json!(null)]
    );
    server.run(0, "subscribe bob --retention default");
    assert_eq!((router.metric("missed_total"), &status_of(&server, "bob")["retention_seconds"]), (300.0, &json!(1.0)));
}

#[test]
fn many_who_are_away_share_one_backlog_and_are_told_what_it_could_not_hold() {
    need_nats!();
    let server = Server::with("max_payload: 64KB");
    let names = Vec::from_iter((0..20).map(|number| format!("s{number}")));
    subscribe(&server, &Vec::from_iter(names.iter().map(String::as_str)));
    let (router, mut client) = (server.serve(&format!("{ROUTER} --max-backlog 1MiB")), Client::new(&server));
    // Their copies would take eight times the backlog.
    publish(&server, 0..400);
    assert_eq!(account(client.read_until("s0", &alert(399)), 400), 0);
    publish(&server, 400..1500);
    client.wait_until_routed();
    let missed = account(client.read_until("s1", &alert(1499)), 1500);
    assert!((600..1100).contains(&missed), "{missed}");
    until("the ledger", || (status_of(&server, "s1")["missed"] == missed).then_some(()));
    assert!(router.metric("stream_fullness_ratio{stream=\"XSIEVE_BACKLOG\"}") > 0.7);

    let waiting = status_of(&server, "s2")["backlog"].take();
    assert!(server.run(0, "unsubscribe --purge s2").contains(&format!("discarded {waiting} unread")));
    server.run(0, "subscribe --wait s2 all /a");
    publish(&server, 1500..1501);
    assert_eq!(numbers(&client.read_until("s2", &alert(1500))), [1500]);

    // Pages that someone else deletes are missed too.
    client.wait_until_routed();
    client.api("STREAM.DELETE.XSIEVE_BACKLOG", Value::Null);
    publish(&server, 1501..1502);
    let count = |own: &Message| own.header("Xsieve-Missed").map_or(1, |count| count.parse().unwrap());
    let total: usize = client.read_until("s3", &alert(1501)).iter().map(count).sum();
    assert!((1501..=1502).contains(&total), "{total}");
}

#[test]
fn sigkill_of_routers_and_of_the_server_loses_nothing_from_the_backlog() {
    need_nats!();
    let mut server = Server::new();
    subscribe(&server, &["bob"]);
    let options = "--input in --max-bytes 256KiB --ack-wait 1s";
    let (mut router, mut got) = (server.serve(options), Vec::new());
    for round in 0..5 {
        std::thread::scope(|scope| {
            scope.spawn(|| publish(&server, round * 200..(round + 1) * 200));
            let mut client = Client::new(&server);
            // A server that is killed may forget an acknowledgement, and then delivers its copy again after this time.
            client.add_consumer(
                "XSIEVE_OUT",
                "bob",
                json!({"filter_subject": "xsieve.to.bob", "ack_wait": 1e9 as u64}),
            );
            until("some copies", || {
                got.extend(numbers(&client.consume_some("XSIEVE_OUT", "bob", 20)));
                (got.len() > round * 60).then_some(())
            });
            router.signal("KILL");
            router = server.serve(options);
        });
        if round == 3 {
            server.restart(true);
        }
    }
    let mut client = Client::new(&server);
    until("every copy", || {
        got.extend(numbers(&client.consume("XSIEVE_OUT", "bob")));
        (BTreeSet::from_iter(&got).len() == 1000).then_some(())
    });
    assert_eq!(status_of(&server, "bob")["missed"], 0);
    // nats-server 2.9 has brought back messages that were routed before it was killed.
    let input = client.input_stream();
    until("an empty input", || (client.count(&input) == 0).then_some(()));
}

#[test]
fn a_mover_that_wakes_after_another_has_taken_over_reports_no_loss() {
    need_nats!();
    let server = Server::new();
    subscribe(&server, &["bob"]);
    let (mover, mut client) = (server.serve("--input other --max-bytes 256KiB"), Client::new(&server));
    until("a mover", || (client.count("XSIEVE_LEDGER") == 1).then_some(()));
    let _router = server.serve("--input in");
    publish(&server, 0..600);
    client.join("bob");
    let mut got = Vec::new();
    until("a part of the backlog", || {
        got.extend(client.consume_some("XSIEVE_OUT", "bob", 25));
        (got.len() >= 100).then(|| mover.signal("STOP"))
    });
    got.extend(client.read_until("bob", &alert(599)));
    until("an empty backlog", || (client.count("XSIEVE_BACKLOG") == 0).then_some(()));
    mover.signal("CONT");
    std::thread::sleep(Duration::from_secs(2));
    publish(&server, 600..601);
    got.extend(client.read_until("bob", &alert(600)));
    assert_eq!((account(got, 601), mover.metric("missed_total")), (0, 0.0));
}

#[test]
fn copies_that_a_consumer_has_given_up_on_do_not_fill_its_share() {
    need_nats!();
    let server = Server::new();
    subscribe(&server, &["bob"]);
    let (_router, mut client) = (server.serve(ROUTER), Client::new(&server));
    let config =
        json!({"filter_subject": "xsieve.to.bob", "deliver_subject": "bob", "max_deliver": 1, "ack_wait": 2e8 as u64});
    publish(&server, 0..45);
    client.subscribe("bob").unwrap();
    client.add_consumer("XSIEVE_OUT", "bob", config);
    // He acknowledges none, and gets them all.
    let copies = std::iter::repeat_with(|| client.next()).filter(|own| own.header("Xsieve-Missed").is_none());
    assert_eq!(numbers(&Vec::from_iter(copies.take(45))), Vec::from_iter(0..45));
}

#[test]
fn results_beside_whole_copies_leave_each_message_in_the_backlog_once() {
    need_nats!();
    let server = Server::new();
    let lines = (0..20).map(|number| format!("s{number}: all\t/a\ns{number}: name (results)\tname(/*)\n"));
    server.write("file", &lines.collect::<String>());
    server.run(0, "subscribe -s file");
    let (_router, mut client) = (server.serve(ROUTER), Client::new(&server));
    (0..20).for_each(|_| client.store("in", b"", &format!("<a>{:20000}</a>", "")));
    client.wait_until_routed();
    let bytes = client.api("STREAM.INFO.XSIEVE_BACKLOG", Value::Null)["state"]["bytes"].as_u64().unwrap();
    assert!((19 * 20_000..30 * 20_000).contains(&bytes), "{bytes}");
}

#[test]
fn the_largest_messages_wait_in_the_backlog_with_their_headers() {
    need_nats!();
    let server = Server::new();
    subscribe(&server, &["bob"]);
    let routers = ["in", "other"].map(|input| server.serve(&format!("--input {input} --max-bytes 4MiB")));
    let large =
        |input: &str, number: usize| format!("<a>{number} {input}{}</a>", " ".repeat((1 << 20) - 40 - number * 200));
    // Two routers write the parts of their pages at once.
    std::thread::scope(|scope| {
        for input in ["in", "other"] {
            let mut client = Client::new(&server);
            scope.spawn(move || {
                (0..6).for_each(|number| client.store(input, &headers("Kind: big"), &large(input, number)))
            });
        }
    });
    let mut client = Client::new(&server);
    client.wait_until_routed();
    assert!(routers.iter().map(|router| router.metric("parked_total")).sum::<f64>() >= 10.0);
    client.store("in", b"", "<a/>");
    let copies = client.read_until("bob", "<a/>");
    for input in ["in", "other"] {
        let own = copies.iter().filter(|copy| copy.payload.get(5..5 + input.len()) == Some(input));
        assert!(own.clone().map(|copy| copy.payload.clone()).eq((0..6).map(|number| large(input, number))));
        assert!(own.clone().all(|copy| copy.header("Kind") == Some("big")));
    }
}

#[test]
fn a_dead_site_holds_up_no_other_and_its_subscribers_are_told_what_it_missed() {
    need_nats!();
    let [top, paris, rome] = [(); 3].map(|()| Server::new());
    let above = top.serve(ROUTER);
    let link = |name: &str| format!("--upstream {} --site {name}", top.url());
    [&paris, &rome].iter().for_each(|site| subscribe(site, &["alice"]));
    let _rome = rome.serve(&link("rome"));
    paris.serve_once(&link("paris"));
    publish(&top, 0..400);
    assert_eq!(account(Client::new(&rome).read_until("alice", &alert(399)), 400), 0);
    let mut below = paris.serve(&link("paris"));
    assert_eq!(account(Client::new(&paris).read_until("alice", &alert(399)), 400), 0);

    assert_eq!(below.terminate(), Some(0));
    top.run(0, "subscribe --wait hop=paris --retention 1s");
    publish(&top, 400..500);
    until("the end of the retention", || (above.metric("missed_total") == 100.0).then_some(()));
    top.run(0, "subscribe --wait hop=paris --retention default");
    let mut below = paris.serve(&link("paris"));
    until("the notices", || (below.metric("missed_upstream_total") == 100.0).then_some(()));
    below.wait_for("this site has missed");
    publish(&top, 500..501);
    let notices = Client::new(&paris).read_until("alice", &alert(500));
    let told = Vec::from_iter(notices.iter().filter_map(|own| serde_json::from_str::<Value>(&own.payload).ok()));
    assert_eq!(
        told.iter().filter(|own| own["upstream"] == true).map(|own| own["missed"].as_u64().unwrap()).sum::<u64>(),
        100
    );
}

#[test]
fn streams_that_an_earlier_release_left_full_are_read_whole_and_hold_up_nobody() {
    need_nats!();
    let server = Server::new();
    let mut client = Client::new(&server);
    // As the first release makes them for `--input in --max-bytes 1MiB --max-age 1h`.
    for (name, subject, mut config) in [
        ("KV_xsieve", "$KV.xsieve.>", json!({"max_msgs_per_subject": 1, "deny_delete": true})),
        (
            "XSIEVE_OUT",
            "xsieve.to.*",
            json!({"retention": "workqueue", "max_bytes": 1 << 20, "max_age": 3.6e12 as u64}),
        ),
        ("XSIEVE_IN_5fec8e4e", "in", json!({"retention": "interest", "max_msgs": 250_000})),
    ] {
        (config["name"], config["subjects"], config["discard"]) = (name.into(), json!([subject]), "new".into());
        client.api(&format!("STREAM.CREATE.{name}"), config);
    }
    client.add_consumer("XSIEVE_IN_5fec8e4e", "xsieve-5fec8e4e-1-of-1", json!({"max_ack_pending": 16_384}));
    ["alice", "bob"]
        .iter()
        .for_each(|name| client.store(&format!("$KV.xsieve.{name}.all"), b"", r#"{"version":1,"xpath":"/a"}"#));
    // It stopped routing when bob's copies took seven eighths of their stream.
    let is_stalled = |client: &mut Client| {
        client.api("STREAM.INFO.XSIEVE_OUT", Value::Null)["state"]["bytes"].as_u64() > Some(7 << 17)
    };
    let stalled =
        (0..).find(|&number| is_stalled(&mut client) || !client.offer("xsieve.to.bob", &alert(number))).unwrap();
    publish(&server, stalled..stalled + 50);

    let _router = server.serve("--input in --max-age 1h");
    assert_eq!(numbers(&client.read_until("alice", &alert(stalled + 49))), Vec::from_iter(stalled..stalled + 50));
    assert_eq!(account(client.read_until("bob", &alert(stalled + 49)), stalled + 50), 0);
    assert_eq!(client.api("STREAM.INFO.XSIEVE_OUT", Value::Null)["config"]["max_age"], 0);
}
