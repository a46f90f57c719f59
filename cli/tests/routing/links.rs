//! Batches, results and hints on a link, which must change nothing about what subscribers get.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::client::{Client, Message};
use crate::headers;
use crate::processes::{Process, Server, until};

const TOP: &str = "--input in --ack-wait 1s";

fn below(site: &Server, above: &str, more: &str) -> Process {
    site.serve(&format!("--upstream {above} --site b --ack-wait 1s {more}"))
}

fn alert(number: u32) -> String {
    format!("<a><n>{number}</n><text>{}</text></a>", "and so on ".repeat(20))
}

/// Publishes without waiting for each, so that the link gets busy.
fn publish(client: &mut Client, numbers: Range<u32>) {
    numbers.for_each(|number| client.send("in", "", b"", &alert(number)));
    client.flush().unwrap();
}

/// A site where alice wants the number of each alert, and bob wants the odd ones whole.
fn site() -> Server {
    let site = Server::new();
    site.run(0, "subscribe alice n /a!map{'n':number(n)}");
    site.write("bob", "odd\t/a[n mod 2 = 1]");
    site.run(0, "subscribe bob -s bob");
    site
}

fn expected(numbers: Range<u32>) -> [Vec<String>; 2] {
    let results = numbers.clone().map(|number| format!(r#"{{"n":[{{"n":{number}}}]}}"#));
    [results.collect(), numbers.filter(|number| number % 2 == 1).map(alert).collect()]
}

/// What alice and bob get, until that is `count` different copies.
fn received(site: &Server, count: usize) -> [Vec<String>; 2] {
    let (mut client, mut copies) = (Client::new(site), Vec::new());
    until("every copy", || {
        copies.extend(client.take("XSIEVE_OUT"));
        (BTreeSet::from_iter(copies.iter().map(|copy| &copy.payload)).len() >= count).then_some(())
    });
    ["alice", "bob"]
        .map(|name| copies.iter().filter(|copy| copy.subscriber() == name).map(|copy| copy.payload.clone()).collect())
}

/// Subscriptions of one subscriber, by name, each with whether it asks for results.
type Subscriptions = BTreeMap<String, (String, bool)>;

fn draw_subscriptions(rng: &mut Rng, round: usize) -> Subscriptions {
    // In turn: only results, a few of any kind, and many that merge into lists.
    let count = if round % 3 == 2 { 12 } else { 2 };
    let draw = |name| {
        let (kind, low) = (rng.u8(..12), rng.u8(..100));
        let subscription = match rng.u8([0..3, 0..7, 2..4][round % 3].clone()) {
            0 => (format!("/m[kind={kind}] ! map{{'size': number(size), 'region': $Region, 'note': note}}"), true),
            1 => (format!("/m[size>{low}]/note"), true),
            2 => (format!("//size[.>={low}][.<{}]/text()", low + 9), true),
            3 => (format!("/m[kind={kind}]"), false),
            4 => (format!("/m[kind+size={low}]"), false),
            5 => (format!("$Region='eu' and /m/size<{low}"), false),
            _ => (format!("/m[kind={kind}][contains(note,'{}')]", low % 10), false),
        };
        (format!("n{name}"), subscription)
    };
    (0..count).map(draw).collect()
}

fn draw_message(rng: &mut Rng, id: usize) -> String {
    let (kind, size, note) = (rng.u8(..12), rng.u8(..100), format!("\"é{}\"", rng.u16(..)));
    let filler = "x".repeat(rng.usize(..800));
    match id % 2 {
        0 => format!("<m id='{id}'><kind>{kind}</kind> <size>{size}</size><note>{note} &amp;</note>{filler}</m>"),
        _ => json!({"m": {"id": id, "kind": kind, "size": size, "note": note, "filler": filler}}).to_string(),
    }
}

/// Trailing spaces change an entry, and not its meaning.
fn store(client: &mut Client, subscriber: &str, subscriptions: &Subscriptions, spaces: usize) {
    for (name, (xpath, results)) in subscriptions {
        let entry = json!({"version": 1, "xpath": format!("{xpath}{}", " ".repeat(spaces)), "results": results});
        client.store(&format!("$KV.xsieve.{subscriber}.{name}"), b"", &entry.to_string());
    }
}

/// The copies that `xsieve match` calls for, in order: each as its names, and its payload or its results.
fn foretell(server: &Server, subscriptions: &Subscriptions, messages: &[String]) -> Vec<(Vec<String>, Value)> {
    server
        .write("all", &String::from_iter(subscriptions.iter().map(|(name, (xpath, _))| format!("{name}\t{xpath}\n"))));
    server.write("messages", &messages.join("\n"));
    let answers = server.output("match -s all --lines messages --results --property Region=eu").stdout;
    let mut copies = Vec::new();
    for (message, answer) in messages.iter().zip(serde_json::Deserializer::from_slice(&answers).into_iter::<Value>()) {
        let mut results: BTreeMap<String, Value> = serde_json::from_value(answer.unwrap()["results"].take()).unwrap();
        let whole = Vec::from_iter(results.extract_if(.., |name, _| !subscriptions[name].1).map(|(name, _)| name));
        copies.extend([(whole, json!(message)), (results.keys().cloned().collect(), json!(results))]);
    }
    copies.retain(|(names, _)| !names.is_empty());
    copies
}

fn names(copy: &Message) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter(copy.header("Xsieve-Matches").unwrap().split(',').map(String::from)))
}

#[test]
fn a_chain_of_three_sites_delivers_what_the_edge_does_while_subscriptions_change() {
    need_nats!();
    let (sites, mut rng) = ([(); 3].map(|()| Server::new()), Rng::with_seed(24));
    let _top = sites[0].serve(TOP);
    let routers = [1, 2].map(|site| below(&sites[site], &sites[site - 1].url(), ""));
    let mut clients = sites.each_ref().map(Client::new);
    let mut totals = [[0.0; 3]; 2];
    for round in 0..6 {
        // Each subscriber has the same subscriptions at the first site, and at one of the others.
        let subscribers = ["ann", "ben", "cat"].map(|name| (name, draw_subscriptions(&mut rng, round)));
        let home = |number: usize| if round < 3 { 1 + usize::from(round > 0 && number > 0) } else { 2 };
        for (number, (name, subscriptions)) in subscribers.iter().enumerate() {
            [0, home(number)].into_iter().for_each(|site| store(&mut clients[site], name, subscriptions, 0));
        }
        // The waits of the last site include the others'.
        sites[2].run(0, "subscribe --wait last none /none");
        sites[1].run(0, "subscribe --wait last none /none");
        sites[0].run(0, "subscribe --wait last none /none");

        let messages = Vec::from_iter((0..300).map(|id| draw_message(&mut rng, id)));
        let forged = headers("Region: eu\nXsieve-Answers: BAMCAQIJrAICAltdA1sxXQ==");
        let mut publisher = Client::new(&sites[0]);
        let mut publish =
            |range: Range<usize>| messages[range].iter().for_each(|own| publisher.store("in", &forged, own));
        publish(0..100);
        clients.iter_mut().for_each(Client::wait_until_routed);

        // These wait at the link with their answers, which a change then makes stale.
        let stopped = home(0);
        routers[stopped - 1].signal("STOP");
        publish(100..150);
        subscribers
            .iter()
            .enumerate()
            .for_each(|(number, (name, own))| store(&mut clients[home(number)], name, own, 1));
        routers[stopped - 1].signal("CONT");
        // The last ones race with changes, also to twins that join and leave a subscriber's groups.
        std::thread::scope(|scope| {
            let publishing = scope.spawn(|| publish(150..300));
            while !publishing.is_finished() {
                let number = rng.usize(..subscribers.len());
                let (name, subscriptions) = &subscribers[number];
                store(
                    &mut clients[home(number)],
                    if rng.bool() { name } else { "twin" },
                    subscriptions,
                    rng.usize(..2),
                );
            }
        });

        let copies = clients.each_mut().map(Client::copies);
        for (number, (name, subscriptions)) in subscribers.iter().enumerate() {
            let [edge, far] =
                [0, home(number)].map(|site| copies[site].iter().filter(|copy| copy.subscriber() == *name));
            let in_full = |copy: &Message| {
                let others =
                    copy.headers.lines().filter(|line| !line.starts_with("Nats-") && !line.contains("-Matches"));
                (names(copy), copy.payload.clone(), BTreeSet::from_iter(others.map(String::from)))
            };
            assert_eq!(Vec::from_iter(far.clone().map(in_full)), Vec::from_iter(edge.map(in_full)), "{round} {name}");
            let content = |copy: &Message| match copy.header("Xsieve-Results") {
                Some(_) => (names(copy), serde_json::from_str(&copy.payload).unwrap()),
                None => (names(copy), json!(copy.payload)),
            };
            assert_eq!(
                Vec::from_iter(far.map(content)),
                foretell(&sites[0], subscriptions, &messages),
                "{round} {name}"
            );
        }
        for (site, name) in sites.iter().flat_map(|site| ["ann", "ben", "cat", "twin"].map(|name| (site, name))) {
            site.run(0, &format!("unsubscribe {name}"));
        }
    }
    for (router, totals) in routers.iter().zip(&mut totals) {
        *totals = ["answered", "results_only", "stale"].map(|name| router.metric(&format!("link_{name}_total")));
        assert!(router.metric("messages_total") > totals[0] && router.metric("link_damaged_total") == 0.0);
    }
    assert!(
        totals
            .iter()
            .all(|[answered, results_only, stale]| answered > results_only && *results_only > 0.0 && *stale > 0.0),
        "{totals:?}"
    );
}

#[test]
fn each_format_sends_less_and_gives_the_same_copies() {
    need_nats!();
    let (top, site) = (Server::new(), site());
    site.run(0, "unsubscribe alice");
    site.write("alice", "n\t/a[n mod 2 = 0] ! map{'n': number(n)}");
    site.run(0, "subscribe alice -s alice");
    let (_above, mut publisher) = (top.serve(TOP), Client::new(&top));
    // Last, the site has another limit, so that no answer from upstream holds there.
    for (options, uses) in [
        ("--link-format whole", [0, 0, 0]),
        ("--link-format batches", [1, 0, 0]),
        ("--link-format results", [1, 50, 50]),
        ("", [1, 50, 100]),
        ("--max-depth 50", [1, 0, 0]),
    ] {
        let mut router = below(&site, &top.url(), options);
        publish(&mut publisher, 0..100);
        let [mut alice, bob] = expected(0..100);
        alice = alice.into_iter().step_by(2).collect();
        assert_eq!(received(&site, 100), [alice, bob]);
        let counts = ["batches", "results_only", "answered"].map(|name| router.metric(&format!("link_{name}_total")));
        assert_eq!([counts[0].min(1.0), counts[1], counts[2]], uses.map(f64::from), "{options}");
        assert!(router.metric("link_packed_bytes_total") <= router.metric("link_unpacked_bytes_total") / 2.0);
        assert_eq!(router.log().contains("all messages come whole"), options.contains("depth"));
        assert_eq!(router.terminate(), Some(0));
    }
}

#[test]
fn stopping_either_router_keeps_the_order_and_killing_either_loses_nothing() {
    need_nats!();
    let (top, site) = (Server::new(), site());
    let start = |number| if number == 0 { top.serve(TOP) } else { below(&site, &top.url(), "") };
    let (mut routers, mut publisher, mut client) = ([0, 1].map(start), Client::new(&top), Client::new(&site));
    for (round, (number, is_killed)) in (0..).zip([(1, false), (0, false), (1, true), (0, true)]) {
        // After the router above has been away, the site reads the stream itself for a few seconds.
        until("a courier", || {
            let batches = routers[1].metric("link_batches_total");
            publisher.store("in", b"", "<a><n>-2</n></a>");
            received(&site, 1);
            (routers[1].metric("link_batches_total") > batches).then_some(())
        });
        let numbers = round * 3000..(round + 1) * 3000;
        let middle = if is_killed { numbers.start + 500 } else { numbers.end };
        publish(&mut publisher, numbers.start..middle);
        until("a first copy", || (client.count("XSIEVE_OUT") > 0).then_some(()));
        if is_killed {
            // While its server is frozen the site can finish no batch, so the kill always comes in the middle of one.
            site.process.signal("STOP");
            publish(&mut publisher, middle..numbers.end);
            until("the rest", || (publisher.count("XSIEVE_HOP") >= 2500).then_some(()));
            routers[number].signal("KILL");
            assert!(publisher.count("XSIEVE_HOP") > 0, "it was killed too late");
            site.process.signal("CONT");
        } else {
            assert_eq!(routers[number].terminate(), Some(0));
        }
        routers[number] = start(number);
        let mut outcome = [received(&site, 4500), expected(numbers)];
        outcome.iter_mut().flatten().filter(|_| is_killed).for_each(|copies| copies.sort());
        assert!(outcome[0] == outcome[1], "{round}");
        publisher.wait_until_routed();
    }
}

/// A proxy to a server that takes some time over each byte from there, and changes one in as many batches as `damage`
/// says. Returns its URL.
fn poor_link(server: &Server, per_byte: Duration, damage: &Arc<AtomicU32>) -> String {
    let (listener, port, damage) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port, Arc::clone(damage));
    let url = format!("nats://{}", listener.local_addr().unwrap());
    let carry = move |far: TcpStream, mut near: TcpStream, damage: Arc<AtomicU32>| -> std::io::Result<()> {
        let (mut far, mut line) = (BufReader::new(far), String::new());
        while far.read_line(&mut line)? > 0 {
            let size =
                line.split_whitespace().last().filter(|_| line.contains("MSG ")).and_then(|size| size.parse().ok());
            let mut payload = vec![0; size.map_or(0, |size: usize| size + 2)];
            far.read_exact(&mut payload)?;
            let take_one = |left: u32| left.checked_sub(1);
            if payload.get(1) == Some(&1) && damage.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one).is_ok()
            {
                payload[4] ^= 1;
            }
            std::thread::sleep(per_byte * payload.len() as u32);
            near.write_all(&[std::mem::take(&mut line).as_bytes(), &payload].concat())?;
        }
        near.shutdown(Shutdown::Both)
    };
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let Ok(mut far) = TcpStream::connect(("127.0.0.1", port)) else { return };
            let (from, to, damage) = (far.try_clone().unwrap(), near.try_clone().unwrap(), Arc::clone(&damage));
            std::thread::spawn(move || carry(from, to, damage));
            std::thread::spawn(move || (std::io::copy(&mut near, &mut far), far.shutdown(Shutdown::Both)));
        }
    });
    url
}

#[test]
fn routers_that_stop_finish_what_a_thin_link_has_in_hand() {
    need_nats!();
    let (top, site, mut rng) = (Server::new(), Server::new(), Rng::with_seed(1));
    site.run(0, "subscribe alice all /a");
    let (mut above, mut publisher, mut client) = (top.serve("--input in"), Client::new(&top), Client::new(&site));
    let link = format!("--site b --upstream {}", poor_link(&top, Duration::from_micros(10), &Arc::default()));
    site.serve_once(&link);
    // The link would take 15 seconds over these, which is longer than a router waits when it stops.
    let noise = |_| format!("<a>{}</a>", String::from_iter((0..2000).map(|_| rng.alphanumeric())));
    let messages = Vec::from_iter((0..1000).map(noise));
    messages.iter().for_each(|message| publisher.send("in", "", b"", message));
    let mut run_until_more = || {
        let (count, router) = (client.count("XSIEVE_OUT"), site.serve(&link));
        until("more copies", || (client.count("XSIEVE_OUT") > count).then_some(()));
        router
    };
    (0..2).for_each(|_| assert_eq!(run_until_more().terminate(), Some(0)));
    let _below = run_until_more();
    assert_eq!(above.terminate(), Some(0));
    assert!(!above.log().contains("could not be finished") && publisher.count("XSIEVE_HOP") > 0);
    let (finished, mut payloads) = (client.count("XSIEVE_OUT") as usize, Vec::new());
    until("copies from the stream itself", || {
        payloads.extend(client.take("XSIEVE_OUT").into_iter().map(|copy| copy.payload));
        (payloads.len() > finished + 20).then_some(())
    });
    assert!(payloads == messages[..payloads.len()]);
}

#[test]
fn a_damaged_batch_is_reported_and_its_messages_come_again_in_order() {
    need_nats!();
    let (top, site, damage) = (Server::new(), site(), Arc::default());
    let (_above, mut publisher) = (top.serve(TOP), Client::new(&top));
    let router = below(&site, &poor_link(&top, Duration::ZERO, &damage), "");
    // If every batch is damaged, the site reads the stream itself.
    for (count, numbers) in [(1, 0..500), (u32::MAX, 500..1000)] {
        damage.store(count, Ordering::Relaxed);
        publish(&mut publisher, numbers.clone());
        assert!(received(&site, 750) == expected(numbers));
        assert_eq!(router.metric("link_damaged_total") > 1.0, count > 1);
        assert!(router.log().contains("a batch from upstream is damaged, and its messages come again: its checksum"));
    }
}

#[test]
fn answers_count_only_from_upstream_and_results_that_do_not_fit_leave_the_message_in_a_dead_letter() {
    need_nats!();
    let (top, site) = (Server::new(), Server::with("max_payload: 4096"));
    site.write("file", "one (results)\t/a/b\ntwo (results)\t/a/b\n");
    site.run(0, "subscribe alice -s file");
    let (above, mut publisher, mut client) = (top.serve(TOP), Client::new(&top), Client::new(&site));
    let mut router = below(&site, &top.url(), "--input own");
    assert_eq!(router.terminate(), Some(0));
    let messages = [10, 3000].map(|size| format!("<a><b>{}</b>{}</a>", "x".repeat(size), " ".repeat(100)));
    messages.iter().for_each(|message| publisher.store("in", b"", message));
    let stored = until("the link's copies", || {
        (publisher.count("XSIEVE_HOP") == 2).then(|| {
            publisher.subscribe("xsieve.hop.>").unwrap();
            publisher.store("in", b"", &messages[0]);
            publisher.next()
        })
    });

    // Answers that are true of another message.
    let forged = headers(&format!("Xsieve-Answers: {}", stored.header("Xsieve-Answers").unwrap()));
    publisher.store("in", &forged, "<other/>");
    client.store("own", &forged, "<other/>");
    let router = below(&site, &top.url(), "--input own");
    publisher.wait_until_routed();
    let lengths = Vec::from_iter(client.copies().iter().map(|copy| copy.payload.len()));
    assert_eq!((lengths, router.metric("link_results_only_total")), (vec![57, 3019, 57], 2.0));
    assert_eq!(Vec::from_iter(client.take("XSIEVE_DEAD").into_iter().map(|letter| letter.payload)), messages[1..]);

    // A courier sends a site's copies nowhere but to an inbox of that site.
    let id = top.status()["routers"][0]["id"].take();
    publisher.send(&format!("xsieve.ask.hop=b.courier1-{}", id.as_str().unwrap()), "_INBOX.hop=c.1", b"", "token");
    until("the refusal", || above.log().contains("hop=b has no courier here: the inbox is not its own").then_some(()));
}
