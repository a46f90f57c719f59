//! Credentials, TLS, and the permissions that the manual gives.

use std::process::Command;

use serde_json::json;

use crate::client::Client;
use crate::outline;
use crate::processes::{Server, until};

const MANUAL: &str = concat!(include_str!("../../../docs/routing.md"), include_str!("../../../docs/runbook.md"));

#[test]
fn the_manuals_permissions_keep_subscribers_apart() {
    need_nats!();
    keep_subscribers_apart("");
}

#[test]
fn the_manuals_permissions_allow_the_longer_subjects_of_acknowledgements() {
    need_nats!([2, 14, 0]);
    keep_subscribers_apart("feature_flags { js_ack_fc_v2: true }");
}

/// The manual's piece of server configuration that starts with this word.
pub fn configuration(start: &str) -> &'static str {
    let mut blocks = MANUAL.split("```conf\n").skip(1);
    blocks.find(|block| block.starts_with(start)).unwrap().split_once("```").unwrap().0
}

fn keep_subscribers_apart(more: &str) {
    let permissions = configuration("authorization");
    let mut server = Server::with(&format!("ROUTER: pr\nFEED: pf\nALICE: pa\nPARIS: pp\n{permissions}\n{more}"));
    server.login = "router:pr@".into();
    let _router = server.serve("--input alerts.>");
    server.run(0, "subscribe bob secret /b");
    let site = Server::new();
    let below = site.serve(&format!("--site paris --upstream nats://paris:pp@127.0.0.1:{}", server.port));
    site.run(0, "subscribe --wait carol all /a");
    site.refuses(
        &format!("serve --site rome --upstream nats://paris:pp@127.0.0.1:{}", server.port),
        "this user may not",
    );

    server.login = "alice:pa@".into();
    for own in [
        "subscribe --wait alice x /b",
        "unsubscribe --wait alice x",
        "subscribe --wait --replace alice all /a",
        "subscribe --wait alice --retention 1d",
    ] {
        assert_eq!(server.run(0, own), "");
    }
    assert_eq!(server.print("subscriptions alice"), "all\t/a\n");
    for others in
        ["subscribe bob secret /a", "unsubscribe bob", "subscriptions bob", "subscriptions", "retire alerts.>"]
    {
        server.refuses(others, "this user may not");
    }
    let mut feed = Client::as_user(&server, "feed", "pf");
    ["<a/>", "<b/>"].iter().for_each(|message| feed.store("alerts.x", b"", message));
    let mut operator = Client::as_user(&server, "router", "pr");
    operator.wait_until_routed();
    assert_eq!(
        (operator.count("XSIEVE_OUT"), outline(&Client::new(&site).copies())),
        (2, vec!["carol all <a/>".into()])
    );
    assert_eq!(below.metric("link_batches_total"), 1.0);

    let mut alice = Client::as_user(&server, "alice", "pa");
    let consumer = |filter: &str| {
        let config = json!({"durable_name": "alice", "ack_policy": "explicit", "filter_subject": filter});
        json!({"stream_name": "XSIEVE_OUT", "config": config})
    };
    let create = "CONSUMER.CREATE.XSIEVE_OUT.alice.xsieve.to.alice";
    for filter in ["xsieve.to.bob", ""] {
        let answer = alice.request(&format!("$JS.API.{create}"), b"", &consumer(filter).to_string()).unwrap();
        assert!(answer["error"].is_object(), "{answer}");
    }
    alice.api(create, consumer("xsieve.to.alice"));
    assert_eq!(outline(&alice.consume("XSIEVE_OUT", "alice")), ["alice all <a/>"]);
    until("the acknowledgement", || (operator.count("XSIEVE_OUT") == 1).then_some(()));
    for subject in ["xsieve.to.bob", "xsieve.>", "alerts.>", "$KV.xsieve.>", "_INBOX.>"] {
        assert!(alice.subscribe(subject).is_err(), "{subject}");
    }
    for subject in [
        "xsieve.to.bob",
        "xsieve.ask.hop=paris.courier",
        "$JS.API.STREAM.INFO.KV_xsieve",
        "$JS.API.STREAM.MSG.GET.XSIEVE_OUT",
        "$JS.API.CONSUMER.CREATE.XSIEVE_OUT.alice",
        "$JS.API.CONSUMER.CREATE.KV_xsieve.x.$KV.xsieve.>",
        "$JS.API.CONSUMER.MSG.NEXT.XSIEVE_OUT.bob",
    ] {
        alice.send(subject, "", b"", "{}");
        assert!(alice.flush().is_err(), "{subject}");
    }
}

#[test]
fn credentials_work_and_are_never_shown() {
    need_nats!();
    let mut server = Server::with("authorization { user: me, password: \"s3@cret/\" }");
    server.run(0, "subscribe --user me --password s3@cret/ alice x /a");
    for (login, status) in [("me:s3%40cret%2F@", 0), ("me:s3wrong@", 2), ("me:s3/cret@", 2), ("s3token@", 2)] {
        server.login = login.into();
        assert!(!server.run(status, "subscribe alice x /a").contains("s3"), "{login}");
    }
    server.login = "me:s3%40cret%2F@".into();
    let mut router = server.serve("--input in");
    server.restart(true);
    router.wait_for("lost a connection");
    assert!(!router.log().contains("s3"));

    let mut server = Server::with("authorization { token: s3token }");
    server.login = "s3token@".into();
    server.run(0, "subscribe alice x /a");
}

#[test]
fn tls_checks_both_sides() {
    need_nats!();
    let folder = tempfile::TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let signed = "-CA ca -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("ca", ""), ("stranger", ""), ("own", signed)] {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc";
        let arguments = format!("req -x509 {key} -subj /CN={name} -out {name} -keyout {name}.key {more}");
        assert!(
            Command::new("openssl")
                .args(arguments.split_whitespace())
                .current_dir(&folder)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let [ca, stranger, own, key] = ["ca", "stranger", "own", "own.key"].map(path);
    let server =
        Server::with(&format!("tls {{ cert_file: {own:?}, key_file: {key:?}, ca_file: {ca:?}, verify: true }}"));
    let identity = format!("--tlscert {own} --tlskey {key}");
    server.run(0, &format!("subscribe alice x /a --tlsca {ca} {identity}"));
    server.refuses(&format!("subscribe alice x /a --tlsca {ca}"), "cannot connect");
    server.refuses(&format!("subscribe alice x /a --tlsca {stranger} {identity}"), "certificate");
    let site = Server::new();
    site.refuses(&format!("subscribe alice x /a --tlsca {ca}"), "cannot connect");
    site.serve(&format!(
        "--upstream {} --upstream-tlsca {ca} {}",
        server.url(),
        identity.replace("--tls", "--upstream-tls")
    ));

    if crate::processes::nats_version() >= [2, 10, 4] {
        let first = Server::with(&format!("tls {{ cert_file: {own:?}, key_file: {key:?}, handshake_first: true }}"));
        first.run(0, &format!("subscribe alice x /a --tlsca {ca} --tlsfirst"));
        Server::new().serve(&format!("--upstream {} --upstream-tlsca {ca} --upstream-tlsfirst", first.url()));
    }
}

#[test]
fn the_manual_names_every_option() {
    let help = |command| {
        let output = Command::new(env!("CARGO_BIN_EXE_xsieve")).args([command, "--help"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let (routing, shared) =
        (["serve", "subscribe", "unsubscribe", "subscriptions", "status", "retire"].map(help).concat(), help("match"));
    let options: Vec<_> =
        routing.split([' ', '\n', ']']).filter(|word| word.starts_with("--") && !shared.contains(word)).collect();
    assert!(options.contains(&"--upstream"));
    options.iter().for_each(|option| assert!(MANUAL.contains(&format!("`{option}")), "{option}"));
}
