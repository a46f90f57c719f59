//! The bucket, and the commands that change it.

use serde_json::json;

use crate::client::Client;
use crate::processes::{Server, until};
use crate::{headers, outline};

#[test]
fn mistakes_are_refused_at_once() {
    need_nats!();
    let server = Server::new();
    server.write("bad", "good\t/a\n/a[\n");
    server.write("spaced", "good\t/a\ntwo words\t/a\n");
    for (arguments, cause) in [
        ("subscribe alice x /p:a", "`p`"),
        ("subscribe alice x /a[", "1 error in the subscriptions; nothing was done"),
        ("subscribe alice -s bad", "bad:2:"),
        ("subscribe alice -s spaced", "\"two words\" cannot name a subscription"),
        ("subscribe alice a,b /a", "cannot name a subscription"),
        ("subscribe alice.bob x /a", "cannot name a subscriber"),
        ("subscribe hop=paris x /a", "cannot name a subscriber"),
        ("unsubscribe *", "cannot name a subscriber"),
        ("unsubscribe alice >", "cannot name a subscription"),
        ("serve --input >", "would feed on its own output"),
        ("serve --input a --partition 3/2", "write I/N"),
        ("serve", "--input"),
        ("serve --input a --records /a[1]", "--records"),
        ("serve --input a -n p=urn:p", "only for --records and --until"),
        ("serve --input a --max-backlog 1MiB", "needs 8 times max_payload"),
        ("subscribe alice --retention soon", "write a time"),
        ("retire a", "no input a"),
    ] {
        server.refuses(arguments, cause);
    }
    assert!(server.print("status").starts_with("No routers"));
    assert!(Client::new(&server).api("STREAM.NAMES", json!({}))["streams"].is_null());
    assert!(server.run(0, "unsubscribe alice x").contains("alice has no subscription named x"));
    Server::plain("").refuses("subscribe alice x /a", "JetStream must be on");
}

#[test]
fn foreign_entries_are_reported_and_harm_no_other() {
    need_nats!();
    let server = Server::new();
    server.run(0, "subscribe alice spoilt /a");
    let router = server.serve("--input in --max-expression-bytes 20");
    let mut client = Client::new(&server);
    let good = r#"{"version":1,"xpath":"/a"}"#;
    let bad = [
        ("alice.spoilt", r#"{"version":1,"xpath":"/a["}"#),
        ("alice.plain", "/a"),
        ("alice.later", r#"{"version":2,"xpath":"/a"}"#),
        ("nameless", good),
        ("alice.a,b", good),
        ("*.x", good),
    ];
    bad.iter().for_each(|(key, value)| client.store(&format!("$KV.xsieve.{key}"), b"", value));
    client.store("$KV.xsieve.bob.latin", b"NATS/1.0\r\nPlace: K\xF6ln\r\n\r\n", good);
    client.store("$KV.xsieve.bob.own", b"", good);
    let erasure = client.request("$KV.xsieve.alice.x", &headers("Nats-Rollup: all"), good).unwrap();
    assert_eq!(erasure["error"]["description"], "rollup not permitted");
    server.refuses("subscribe --wait bob long /a[bbbbbbbbbbbbbbbbbbbb]", "long is stored, but a router refuses it");

    let mut check = |router: crate::processes::Process| {
        client.store("in", b"", "<a/>");
        assert_eq!(outline(&client.copies()), ["bob latin,own <a/>"]);
        bad.iter().for_each(|(key, _)| assert!(router.log().contains(&format!("the entry {key} is refused")), "{key}"));
        assert_eq!(router.metric("refused_subscriptions"), 7.0);
        router
    };
    assert_eq!(check(router).terminate(), Some(0));
    check(server.serve("--input in --max-expression-bytes 20"));
}

#[test]
fn only_a_subscribers_oldest_subscriptions_are_in_force_past_its_limit() {
    need_nats!();
    let server = Server::new();
    server.write("file", "a\t/a\nb\t/a\n");
    let mut router = server.serve("--input in --max-subscriptions 2");
    ["alice", "bob"].iter().for_each(|name| _ = server.run(0, &format!("subscribe --wait {name} -s file")));
    server.run(0, "subscribe --wait alice a /*");
    for name in ["d", "c"] {
        server.refuses(&format!("subscribe --wait alice {name} /a"), "has 2 older subscriptions, which is the limit");
    }
    let mut client = Client::new(&server);
    let mut check = |names: &str| {
        client.store("in", b"", "<a/>");
        assert_eq!(outline(&client.copies()), [format!("alice {names} <a/>"), "bob a,b <a/>".into()]);
    };
    check("a,b");
    server.run(0, "unsubscribe --wait alice b");
    check("a,d");
    assert_eq!(router.terminate(), Some(0));
    let router = server.serve("--input in --max-subscriptions 2");
    check("a,d");
    server.write("file", "x\t/a\ny\t/a\n");
    server.run(0, "subscribe --wait --replace alice -s file");
    check("x,y");
    assert_eq!(["subscriptions", "refused_subscriptions"].map(|name| router.metric(name)), [4.0, 0.0]);
}

#[test]
fn listed_subscriptions_are_read_back_as_they_were() {
    need_nats!();
    let (server, other) = (Server::new(), Server::new());
    assert_eq!(server.print("subscriptions"), "");
    server.write("file", "/a\nxmlns:p='urn:\"p'\nxmlns='urn:d'\nxmlns\t/p:a/b\npattern\t{\"a\": [1]}\n");
    server.run(0, "subscribe alice -s file");
    server.run(0, "subscribe --results alice r/1.x /p:a -n p=urn:other");
    server.run(0, "subscribe xmlns 7 /b --retention 1h");
    let mut client = Client::new(&server);
    client.store("$KV.xsieve.hop=paris.0", b"", r#"{"version":1,"xpath":"/a"}"#);
    client.store("$KV.xsieve.bob.latin", b"NATS/1.0\r\nPlace: K\xF6ln\r\n\r\n", r#"{"version":1,"xpath":"/c\n/d"}"#);
    let (own, all) = (server.print("subscriptions alice"), server.print("subscriptions"));
    let labels =
        |file: &str| Vec::from_iter(file.lines().filter_map(|line| Some(line.split_once('\t')?.0.to_string())));
    assert_eq!(labels(&own), ["\"1\"", "pattern", "r/1.x (results)", "\"xmlns\""]);
    assert_eq!(labels(&all)[3..], ["alice: \"xmlns\"", "bob: latin", "\"xmlns\": \"7\""]);

    other.write("own", &own);
    other.write("all", &format!("\u{FEFF}{}", all.replace('\n', "\r\n")));
    other.refuses("subscribe alice -s all", "the line is for \"bob\", and not for alice");
    other.refuses("subscribe -s own", "own:1: the line names no subscriber");
    other.run(0, "subscribe -s all");
    assert_eq!(other.print("subscriptions"), all);
    other.run(0, "subscribe carol -s own");
    assert_eq!(other.print("subscriptions carol"), own);
    let entry = |server: &Server, key: &str| {
        let request = json!({"last_by_subj": format!("$KV.xsieve.{key}")});
        Client::new(server).api("STREAM.MSG.GET.KV_xsieve", request)["message"]["data"].take()
    };
    assert_eq!(entry(&other, "carol.xmlns"), entry(&server, "alice.xmlns"));

    client.store("$KV.xsieve.bob.broken", b"", r#"{"version":1,"xpath":"/c = 'a\nb'"}"#);
    assert!(server.run(2, "subscriptions bob").contains("bob.broken is left out"));
}

#[test]
fn removals_that_leave_no_marker_are_noticed() {
    need_nats!();
    let mut server = Server::new();
    server.write("file", "a\t/a\nb\t/a\nc\t/a\nd\t/a\n");
    server.run(0, "subscribe alice -s file");
    let router = server.serve("--input in");
    let purge = |client: &mut Client, name: &str| {
        client.api("STREAM.PURGE.KV_xsieve", json!({"filter": format!("$KV.xsieve.alice.{name}")}));
    };

    // While it is away, one key is deleted, and another is deleted and compacted.
    router.signal("STOP");
    server.restart(true);
    let mut client = Client::new(&server);
    server.run(0, "unsubscribe alice b");
    server.run(0, "unsubscribe alice c");
    purge(&mut client, "b");
    router.signal("CONT");
    until("the router's return", || router.log().contains("lost a connection").then_some(()));
    client.store("in", b"", "<a/>");
    assert_eq!(outline(&client.copies()), ["alice a,d <a/>"]);

    purge(&mut client, "a");
    until("the purge", || (router.metric("subscriptions") == 1.0).then_some(()));
}

#[test]
fn a_pull_that_expires_early_does_not_pass_for_the_end_of_the_bucket() {
    need_nats!();
    let server = Server::new();
    server.write("file", &"/a\n".repeat(5000));
    server.run(0, "subscribe alice -s file");
    // A busy server may end a pull while changes wait. This does so to a reader's first pulls.
    let mut hasty = Client::new(&server);
    hasty.subscribe("$JS.API.CONSUMER.MSG.NEXT.KV_xsieve.*").unwrap();
    let mut cut_short = |work: &(dyn Fn() + Sync)| {
        while hasty.flush().ok().and_then(|()| hasty.try_next()).is_some() {}
        std::thread::scope(|scope| {
            scope.spawn(work);
            for _ in 0..3 {
                let pull = hasty.next();
                hasty.send(&pull.reply, "", b"NATS/1.0 408 Request Timeout\r\n\r\n", "");
            }
        });
    };
    cut_short(&|| assert!(server.serve("--input in").log().contains("ready: 5000 subscriptions")));
    cut_short(&|| _ = server.run(0, "unsubscribe alice"));
    assert!(server.run(0, "unsubscribe alice").contains("alice has no subscription"));
}

#[test]
fn replace_and_purge_touch_one_subscriber() {
    need_nats!();
    let server = Server::new();
    let _router = server.serve("--input in");
    server.write("file", "a\t/a\nb\t/a\n");
    ["al", "alice", "bob"].iter().for_each(|name| _ = server.run(0, &format!("subscribe {name} -s file")));
    assert_eq!(server.run(0, "subscribe --wait --replace al c /a"), "");
    let mut client = Client::new(&server);
    client.store("in", b"", "<a>1</a>");
    client.wait_until_routed();
    assert!(server.run(0, "unsubscribe --purge bob").contains("discarded 1 unread"));
    server.run(0, "unsubscribe --wait al");
    client.store("in", b"", "<a>2</a>");
    assert_eq!(outline(&client.copies()), ["al c <a>1</a>", "alice a,b <a>1</a>", "alice a,b <a>2</a>"]);
}
