//! What an operator sees.

use serde_json::{Value, json};

use crate::client::Client;
use crate::processes::{Server, until};

#[test]
fn status_and_metrics_show_lag_backlogs_and_dead_letters() {
    need_nats!();
    let server = Server::new();
    ["alice x /a", "alice y /b", "bob x /b --retention 2h"]
        .iter()
        .for_each(|own| _ = server.run(0, &format!("subscribe {own}")));
    server.serve_once("--input idle.* --max-input 10");
    let (router, mut client) = (server.serve("--input in\"\\"), Client::new(&server));
    (0..4).for_each(|_| client.store("idle.x", b"", "<a/>"));
    ["<a/>", "<a/>", "<b/>", "<a>"].iter().for_each(|message| client.store("in\"\\", b"", message));
    until("the messages", || (router.metric(r#"input_lag_messages{input="in\"\\"}"#) == 0.0).then_some(()));

    let status = server.status();
    let pick = |list: &str, members: &[&str]| {
        let row = |own: &Value| Value::from_iter(members.iter().map(|member| own[member].clone()));
        Value::from_iter(status[list].as_array().unwrap().iter().map(row))
    };
    assert_eq!(pick("routers", &["inputs", "ready", "subscriptions"]), json!([[["in\"\\"], true, 3]]));
    assert_eq!(
        pick("inputs", &["input", "state", "routers", "lag"]),
        json!([["idle.*", "open", 0, 4], ["in\"\\", "open", 1, 0]])
    );
    let subscribers = pick("subscribers", &["name", "subscriptions", "backlog", "retention_seconds"]);
    assert_eq!(subscribers, json!([["alice", 2, 3, null], ["bob", 1, 1, 7200.0]]));
    assert_eq!(status["dead_letters"], json!({"malformed": 1, "undecided": 0, "undeliverable": 0}));
    assert!(pick("streams", &["messages", "fullness"]).as_array().unwrap().contains(&json!([4, 0.4])));
    let rows =
        Vec::from_iter(server.print("status").lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    assert!(
        ["bob 1 1 0 0 2h, or 3.00 GiB", "malformed 1"].iter().all(|row| rows.contains(&row.to_string())),
        "{rows:?}"
    );

    for (name, value) in [
        ("dead_letter_causes_total{cause=\"malformed\"}", 1.0),
        ("dead_letters_total", 1.0),
        ("match_seconds_bucket{le=\"+Inf\"}", 4.0),
        ("match_seconds_count", 4.0),
        ("subscriber_backlog_copies{subscriber=\"alice\"}", 3.0),
    ] {
        assert_eq!(router.metric(name), value, "{name}");
    }
    let page = router.get("/metrics");
    for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(include_str!("../../../docs/runbook.md").contains(&format!("`{name}")), "{name}");
    }
}

#[test]
fn a_router_without_its_server_is_healthy_but_not_ready_and_says_so_in_json() {
    need_nats!();
    let mut server = Server::new();
    let mut router = server.spawn("serve --input in --metrics 0 --log-format json");
    router.wait_for("ready: ");
    let codes =
        |router: &crate::processes::Process| ["/healthz", "/readyz"].map(|path| router.get(path)[9..12].to_string());
    assert_eq!(codes(&router), ["200", "200"]);
    Client::new(&server).store("$KV.xsieve.a\"\u{1b}.b", b"", "");
    router.wait_for("is refused");
    server.stop();
    until("the loss", || (codes(&router) == ["200", "503"]).then_some(()));
    server.restart(true);
    until("the return", || (codes(&router) == ["200", "200"]).then_some(()));
    assert_eq!(router.terminate(), Some(0));

    let lines = Vec::from_iter(router.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(lines.iter().all(|line| line["timestamp"].as_str().unwrap().ends_with('Z')));
    let level =
        |start: &str| &lines.iter().find(|line| line["message"].as_str().unwrap().starts_with(start)).unwrap()["level"];
    assert_eq!(["ready: ", "lost a connection"].map(level), ["INFO", "WARN"]);
    let refusal: Value = serde_json::from_str(&server.run(2, "serve --input > --log-format json")).unwrap();
    assert_eq!(refusal["level"], "ERROR");
    assert_eq!(server.serve("--input in --log-level error").log().lines().count(), 1);
}
