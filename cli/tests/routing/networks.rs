//! Clusters, leaf nodes and chains of sites, held to what `xsieve match` says.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::client::Client;
use crate::delivery::{COSTLY, crowd};
use crate::processes::{Server, free_port, until};
use crate::{headers, outline};

const SUBSCRIBERS: usize = 6;

/// Subscriptions that come and go, and messages for them.
struct Traffic {
    rng: Rng,
    /// By subscriber and name.
    subscriptions: BTreeMap<(String, String), String>,
    published: usize,
}

impl Traffic {
    fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), subscriptions: BTreeMap::new(), published: 0 }
    }

    fn expression(&mut self) -> String {
        let (kind, low) = (self.rng.u8(..30), self.rng.u8(..100));
        match self.rng.u8(..5) {
            0 => format!("/m[kind={kind}]"),
            1 => format!("/m[kind={kind}][size>{low}]"),
            2 => format!("//size[.>={low}][.<{}]", low + 3),
            3 => format!("$subject='in.1'and/m/kind={kind}"),
            _ => format!("/m[kind+size={low}]"),
        }
    }

    /// Changes the subscriptions of each subscriber whose name starts so, each through another server.
    fn churn(&mut self, site: &str, servers: &[Server]) {
        for (number, server) in (0..SUBSCRIBERS).zip(servers.iter().cycle()) {
            let (subscriber, name) = (format!("{site}{number}"), format!("n{}", self.rng.u8(..3)));
            let is_known = self.subscriptions.keys().any(|key| key.0 == subscriber);
            let command = match if is_known { self.rng.u8(..4) } else { 3 } {
                0 => {
                    self.subscriptions.retain(|key, _| key.0 != subscriber);
                    format!("unsubscribe {subscriber}")
                }
                1 => {
                    self.subscriptions.remove(&(subscriber.clone(), name.clone()));
                    format!("unsubscribe {subscriber} {name}")
                }
                _ => {
                    let lines = [(name, self.expression()), ("other".into(), self.expression())];
                    server.write("file", &lines.each_ref().map(|(name, xpath)| format!("{name}\t{xpath}\n")).concat());
                    self.subscriptions.extend(lines.map(|(name, xpath)| ((subscriber.clone(), name), xpath)));
                    format!("subscribe {subscriber} -s file")
                }
            };
            server.run(0, &format!("{command} --wait"));
        }
    }

    /// Publishes new messages, and returns the outline of the copies that `xsieve match` calls for.
    fn publish(&mut self, server: &Server, mut send: impl FnMut(&str, &str)) -> Vec<String> {
        let file =
            self.subscriptions.iter().map(|((subscriber, name), xpath)| format!("{subscriber}.{name}\t{xpath}\n"));
        server.write("all", &file.collect::<String>());
        let mut wanted = Vec::new();
        for subject in ["in.1", "in.2"] {
            let draw = |id| match (self.rng.u8(..30), self.rng.u8(..100)) {
                (kind, size) if id % 2 == 0 => format!("<m id='{id}'><kind>{kind}</kind><size>{size}</size></m>"),
                (kind, size) => json!({"m": {"id": id, "kind": kind, "size": size}}).to_string(),
            };
            let messages: Vec<_> = (self.published..self.published + 60).map(draw).collect();
            self.published += messages.len();
            server.write("messages", &messages.join("\n"));
            let answers = server.output(&format!("match -s all --lines messages --property subject={subject}")).stdout;
            for (message, answer) in
                messages.iter().zip(serde_json::Deserializer::from_slice(&answers).into_iter::<Value>())
            {
                send(subject, message);
                let (answer, mut names) = (answer.unwrap(), BTreeMap::<_, Vec<_>>::new());
                for label in answer["matches"].as_array().unwrap() {
                    let (subscriber, name) = label.as_str().unwrap().split_once('.').unwrap();
                    names.entry(subscriber).or_default().push(name);
                }
                wanted.extend(
                    names.iter().map(|(subscriber, names)| format!("{subscriber} {} {message}", names.join(","))),
                );
            }
        }
        assert!(wanted.len() > 10);
        wanted.sort();
        wanted
    }
}

#[test]
fn a_cluster_with_replicas_and_partitions_delivers_just_the_matches() {
    need_nats!();
    let mut servers = Server::cluster();
    // Under load, an older cluster can delete a message that one partition has yet to read, as the manual says.
    let parts = if crate::processes::nats_version() < [2, 10, 0] { 1 } else { 2 };
    let serve = |server: usize, part: u8| {
        servers[server].serve(&format!("--input in.> --partition {part}/{parts} --ack-wait 2s"))
    };
    let mut routers = vec![serve(0, 1), serve(1, parts), serve(2, 1)];
    routers.extend((parts == 2).then(|| serve(2, 2)));
    let (mut traffic, mut client) = (Traffic::new(1), Client::new(&servers[1]));
    for stream in client.streams() {
        assert_eq!(client.api(&format!("STREAM.INFO.{stream}"), Value::Null)["config"]["num_replicas"], 3, "{stream}");
    }
    let mut round = |servers: &[Server]| {
        traffic.churn("s", servers);
        // Should an acknowledgement be lost, the id keeps the next try from being a new message.
        let id = |message: &str| headers(&format!("Nats-Msg-Id: {message}"));
        let wanted = traffic.publish(&servers[1], |subject, message| client.store(subject, &id(message), message));
        // A consumer on a replica that lags counts too few messages, so only the stream tells when all are read.
        let mut copies = Vec::new();
        until("every stored copy", || {
            copies.extend(client.copies());
            (client.count("XSIEVE_OUT") == 0).then_some(())
        });
        assert_eq!(outline(&copies), wanted);
    };
    round(&servers);
    // The server may hand all of one round to the same replica.
    let all_have_worked = (0..10).any(|_| {
        round(&servers);
        routers.iter().all(|router| router.metric("copies_total") > 0.0)
    });
    assert!(all_have_worked);
    routers.pop();
    servers[0].restart(true);
    round(&servers[1..]);
}

#[test]
fn at_most_once_reaches_subscribers_on_a_leaf_node() {
    need_nats!();
    let port = free_port();
    let hub = Server::with(&format!("leafnodes {{ listen: 127.0.0.1:{port} }}"));
    let leaf = Server::plain(&format!("leafnodes {{ remotes: [{{ url: \"nats://127.0.0.1:{port}\" }}] }}"));
    let routers =
        ["1/2", "2/2", "2/2"].map(|part| hub.serve(&format!("--input in.> --at-most-once --partition {part}")));
    let (mut traffic, mut publisher, mut client) = (Traffic::new(2), Client::new(&hub), Client::new(&leaf));
    client.subscribe("xsieve.to.*").unwrap();
    client.subscribe("joined").unwrap();
    until("the leaf", || {
        publisher.send("joined", "", b"", "");
        client.flush().unwrap();
        client.try_next()
    });
    for _ in 0..3 {
        traffic.churn("s", std::slice::from_ref(&hub));
        let wanted = traffic.publish(&hub, |subject, message| publisher.send(subject, "", b"", message));
        let copies = std::iter::repeat_with(|| client.next()).filter(|copy| copy.subject != "joined");
        assert_eq!(outline(&copies.take(wanted.len()).collect::<Vec<_>>()), wanted);
        until("the messages that match nothing", || {
            let routed: f64 = routers.iter().map(|router| router.metric("messages_total")).sum();
            (routed == 2.0 * traffic.published as f64).then_some(())
        });
    }
    assert_eq!(publisher.streams(), ["KV_xsieve", "XSIEVE_ROUTERS"]);
}

#[test]
fn a_chain_of_three_sites_delivers_just_the_matches_and_carries_no_more() {
    need_nats!();
    let mut sites = [(); 3].map(|()| Server::new());
    let below = |site: &Server, above: &Server, more: &str| {
        site.serve(&format!("--upstream {} --ack-wait 1s {more}", above.url()))
    };
    let _top = sites[0].serve("--input in.> --ack-wait 1s");
    let mut middle = vec![below(&sites[1], &sites[0], "--site b"), below(&sites[1], &sites[0], "--site b")];
    let _end = [1, 2].map(|part| below(&sites[2], &sites[1], &format!("--partition {part}/2")));
    let mut traffic = Traffic::new(3);
    for round in 0..4 {
        match round {
            // The one that wrote the summary.
            2 => drop(middle.remove(0)),
            3 => sites[0].restart(true),
            _ => {}
        }
        ["a", "b", "c"].iter().zip(sites.chunks(1)).for_each(|(name, site)| traffic.churn(name, site));
        let mut clients = sites.each_ref().map(Client::new);
        let carried =
            |top: &mut Client| top.api("STREAM.INFO.XSIEVE_HOP", Value::Null)["state"]["last_seq"].as_u64().unwrap();
        let before = carried(&mut clients[0]);
        let forged = headers("Xsieve-Subject: in.1\nXsieve-Matches: other");
        let wanted = traffic.publish(&sites[0], |subject, message| clients[0].store(subject, &forged, message));
        clients[0].wait_until_routed();
        assert_eq!(outline(&clients.each_mut().map(Client::copies).into_iter().flatten().collect::<Vec<_>>()), wanted);

        let wanted_below = wanted.iter().filter(|copy| !copy.starts_with('a')).map(|copy| copy.splitn(3, ' ').last());
        let count = wanted_below.collect::<std::collections::BTreeSet<_>>().len() as u64;
        assert!(count < 120 && carried(&mut clients[0]) - before == count, "{round}");
    }
    for (site, above) in [(0, 2), (1, 1)] {
        sites[site].refuses(&format!("serve --upstream {}", sites[above].url()), "would go round for ever");
    }
    sites[1].refuses(&format!("serve --ignore-namespaces --upstream {}", sites[0].url()), "would lose matches");
}

#[test]
fn a_link_gets_what_upstream_cannot_decide_and_nothing_is_lost_while_its_summary_changes() {
    need_nats!();
    let (top, site) = (Server::new(), Server::new());
    let _above = top.serve("--input in --work-budget 1000 --max-expression-bytes 100");
    let _below = site.serve(&format!("--upstream {} --site b --work-budget 1000", top.url()));
    let (mut publisher, mut client) = (Client::new(&top), Client::new(&site));
    site.run(0, &format!("subscribe --wait alice x {COSTLY}"));
    publisher.store("in", b"", &crowd());
    publisher.wait_until_routed();
    assert!(client.copies().is_empty());
    assert_eq!((publisher.count("XSIEVE_DEAD"), client.count("XSIEVE_DEAD")), (0, 1));

    let long = "b".repeat(200);
    site.run(0, &format!("subscribe --wait alice x /{long}"));
    publisher.store("in", b"", &format!("<{long}/>"));
    publisher.wait_until_routed();
    assert_eq!(outline(&client.copies()), [format!("alice x <{long}/>")]);

    // Each change of bob's replaces the one line that also stands for alice.
    site.run(0, "subscribe --wait alice x /a=0");
    let sent = std::thread::scope(|scope| {
        let changes = scope.spawn(|| {
            let mut client = Client::new(&site);
            for number in 1..300 {
                client.store(
                    "$KV.xsieve.bob.x",
                    b"",
                    &json!({"version": 1, "xpath": format!("/a={number}")}).to_string(),
                );
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        });
        std::iter::repeat_with(|| publisher.store("in", b"", "<a>0</a>"))
            .take_while(|()| !changes.is_finished())
            .count()
            + 1
    });
    publisher.wait_until_routed();
    assert_eq!(client.copies().len(), sent);
    assert!(publisher.count("KV_xsieve") <= 4, "deleted keys are used again");

    publisher.api("STREAM.PURGE.KV_xsieve", Value::Null);
    site.run(0, "unsubscribe --wait bob");
    publisher.store("in", b"", "<a>0</a>");
    publisher.wait_until_routed();
    assert_eq!(outline(&client.copies()), ["alice x <a>0</a>"]);
}

#[test]
fn a_site_whose_subscriptions_read_headers_asks_an_earlier_router_for_everything() {
    need_nats!();
    let (top, site) = (Server::new(), Server::new());
    let (_above, mut earlier) = (top.serve("--input in"), Client::new(&top));
    // The client stands in for a router of an earlier release, which tells no version.
    let id = top.status()["routers"][0]["id"].take();
    let mut status = earlier.request(&format!("xsieve.ask.test.{}", id.as_str().unwrap()), b"", "{}").unwrap();
    status.as_object_mut().unwrap().retain(|name, _| !name.ends_with("version"));
    earlier.subscribe("xsieve.ask.*.earlier").unwrap();
    earlier.store("xsieve.router.earlier", b"", "");
    site.run(0, "subscribe alice eu /a[$Region='eu']");
    let below = site.spawn(&format!("serve --upstream {}", top.url()));
    until("the site", || {
        earlier.flush().unwrap();
        while let Some(question) = earlier.try_next() {
            earlier.send(&question.reply, "", b"", &status.to_string());
        }
        below.log().contains("ready: ").then_some(())
    });
    assert_eq!(earlier.count("KV_xsieve"), 2);
    earlier.add_consumer("KV_xsieve", "lines", json!({}));
    assert!(earlier.consume("KV_xsieve", "lines").iter().all(|line| !line.payload.contains("tag")));
}

#[test]
fn odd_subjects_cross_a_link_or_become_dead_letters() {
    need_nats!();
    let (top, site) = (Server::new(), Server::new());
    site.run(0, "subscribe alice all /a");
    let _routers = [top.serve("--input in.>"), site.serve(&format!("--upstream {}", top.url()))];
    let mut publisher = Client::new(&top);
    for subject in ["in.a\u{A0}b", &format!("in.{}", "x".repeat(4000)), "in.größe.x", "in.*"] {
        publisher.store(subject, b"", "<a/>");
    }
    publisher.wait_until_routed();
    let copies = Client::new(&site).copies();
    assert!(copies.iter().map(|copy| copy.header("Xsieve-Subject").unwrap()).eq(["in.größe.x", "in.*"]));
    assert_eq!(publisher.count("XSIEVE_DEAD"), 2);
}
