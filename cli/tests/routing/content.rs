//! What subscriptions read and get beside whole payloads: headers, results, and parts of documents.

use serde_json::json;

use crate::client::{Client, Message};
use crate::processes::Server;
use crate::{headers, outline};

/// Gives the same subscriptions to a site and to one below it, and checks that both make the same copies of what
/// `publish` sends. Returns those of the upper site, and its dead letters.
fn route(options: &str, file: &str, publish: impl Fn(&mut Client)) -> (Vec<Message>, Vec<Message>) {
    let (top, site) = (Server::new(), Server::new());
    for server in [&top, &site] {
        server.write("file", file);
        server.run(0, "subscribe -s file");
    }
    let _routers = [top.serve(&format!("--input in {options}")), site.serve(&format!("--upstream {}", top.url()))];
    let mut client = Client::new(&top);
    publish(&mut client);
    let copies = [client.copies(), Client::new(&site).copies()];
    let [above, below] = copies.each_ref().map(|copies| {
        let describe = |copy: &Message| {
            let lines = copy
                .headers
                .lines()
                .filter(|line| !line.starts_with("Nats-Msg-Id") && !line.starts_with("Xsieve-Matches"));
            (outline(std::slice::from_ref(copy)), std::collections::BTreeSet::from_iter(lines.map(String::from)))
        };
        let mut described = Vec::from_iter(copies.iter().map(describe));
        described.sort();
        described
    });
    assert_eq!(above, below);
    (copies.into_iter().next().unwrap(), client.take("XSIEVE_DEAD"))
}

#[test]
fn headers_are_properties_but_the_subject_is_the_routers() {
    need_nats!();
    let file = "a: region\tselector: Region = 'eu' AND size > 5\na: both\t$Tag = 'x' and $Tag = 'y'\n\
                a: id\t$Nats-Msg-Id = '7'\na: forged\t$subject = 'other'\na: subject\t$subject = 'in' and $Tag\n";
    let (copies, _) = route("", file, |client| {
        client.store("in", &headers("Region: eu\nsize: 12\nTag: x\nTag: y\nsubject: other"), "<one/>");
        client.store("in", &headers("Region: us\nNats-Msg-Id: 7\nXsieve-Missed: 3\nXsieve-Link: x"), r#"{"missed":3}"#);
        client.store("in", b"", "<three/>");
    });
    assert_eq!(outline(&copies), ["a both,region,subject <one/>", r#"a id {"missed":3}"#]);
}

#[test]
fn results_and_maps_come_in_place_of_the_message() {
    need_nats!();
    let file = "a: ids (results)\t//item/@id\na: dear\t//item[price > 3] ! map{'id': @id, 'price': number(price)}\n\
                a: any (results)\tcount(//item) > 1\nb: whole\t/order\nb: count (results)\tcount(//item)\n";
    let order =
        r#"<order secret="s"><item id='"1"'><price>4</price></item><item id="2"><price>1</price></item></order>"#;
    let (copies, _) = route("", file, |client| client.store("in", &headers("Secret: s"), order));
    let of = |name: &str, results: Option<&str>| {
        copies.iter().find(|copy| copy.subscriber() == name && copy.header("Xsieve-Results") == results).unwrap()
    };
    let json = |name: &str| serde_json::from_str::<serde_json::Value>(&of(name, Some("true")).payload).unwrap();
    assert_eq!(json("a"), json!({"ids": ["\"1\"", "2"], "dear": [{"id": "\"1\"", "price": 4}], "any": []}));
    assert_eq!((json("b"), &*of("b", None).payload, copies.len()), (json!({"count": [2]}), order, 3));
    assert_eq!([Some("true"), None].map(|results| of("b", results).header("Secret")), [None, Some("s")]);
    assert_eq!(
        [Some("true"), None].map(|results| of("b", results).header("Xsieve-Matches")),
        [Some("count"), Some("whole")]
    );
}

#[test]
fn results_that_are_too_large_cost_only_their_own_subscription() {
    need_nats!();
    let hog: String =
        (1..=30).map(|number| format!("hog: h{number} (results)\t//*[position() <= {number}]\n")).collect();
    let file = format!("{hog}small: x (results)\t/a/c/text()\n");
    let message = format!("<a><b>{}</b><c>kept</c></a>", "x".repeat(300_000));
    let (server, started) = (Server::new(), "--input in");
    server.write("file", &file);
    server.run(0, "subscribe -s file");
    let (_router, mut client) = (server.serve(started), Client::new(&server));
    client.store("$KV.xsieve.hop=paris.0", b"", &json!({"version": 1, "xpath": "/a ! map{'c': c}"}).to_string());
    server.run(0, "subscribe --wait nobody x /nothing");
    client.store("in", b"", &message);
    let copies = client.copies();
    assert!(copies.iter().any(|copy| copy.subscriber() == "small" && copy.payload == r#"{"x":["kept"]}"#));
    let letters = client.take("XSIEVE_DEAD");
    assert!(letters.iter().all(|letter| letter.header("Xsieve-Error").unwrap().starts_with("hog.h")));
    assert_eq!((copies.len(), letters.len(), client.count("XSIEVE_HOP")), (2, 29, 0));
}

#[test]
fn records_are_matched_in_their_context_and_delivered_alone() {
    need_nats!();
    let file = "xmlns:f='urn:f'\na: cheap\t/f:feed[f:title = 'Tea']/f:entry[f:price < 3]\nb: titles\t//f:entry ! map{'of': ../f:title}\n";
    let feed = "<feed xmlns='urn:f'><title>Tea</title><entry><price>4</price></entry><entry><price>2</price></entry>";
    let (copies, letters) = route("--records /p:feed/p:entry -n p=urn:f", file, |client| {
        client.store("in", &headers("Kind: feed"), &format!("{feed}</feed>"));
        client.store("in", b"", &format!("{}<entry></feed>", feed.replace("Tea", "Rum")));
    });
    let describe =
        |copy: &Message| format!("{} {} {}", copy.subscriber(), copy.header("Xsieve-Record").unwrap(), copy.payload);
    let own = |name| Vec::from_iter(copies.iter().filter(|copy| copy.subscriber() == name).map(describe));
    assert_eq!(own("a"), [r#"a 2 <entry xmlns="urn:f"><price>2</price></entry>"#]);
    let titles = [(1, "Tea"), (2, "Tea"), (1, "Rum"), (2, "Rum")];
    assert_eq!(own("b"), titles.map(|(number, title)| format!(r#"b {number} {{"titles":[{{"of":"{title}"}}]}}"#)));
    assert_eq!(copies.iter().find(|copy| copy.subscriber() == "a").unwrap().header("Kind"), Some("feed"));
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| &letter.subject)), ["xsieve.dead.malformed"]);
}

#[test]
fn until_matches_the_start_and_delivers_the_whole() {
    need_nats!();
    let order = "<order><head><to>billing</to></head><body>not read";
    let file = "a: head\t//to = 'billing'\na: body\t//body\n";
    let (copies, letters) = route("--until /order/head", file, |client| {
        [order, "<order><head>"].iter().for_each(|message| client.store("in", b"", message));
    });
    assert_eq!((outline(&copies), letters.len()), (vec![format!("a head {order}")], 1));
}
