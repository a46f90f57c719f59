//! Files, lines and subscriptions, good and bad.

use serde_json::{Value, json};

use crate::{Folder, run};

#[test]
fn each_file_is_read_by_its_own_rule() {
    let folder =
        Folder::new().with("a.xml", "<a>\n<b/>\n</a>\n").with("b.ndjson", "\u{FEFF}{\"b\":1}\r\n \r\n{\"a\":1}");
    folder.run("match -e //b -e /a a.xml b.ndjson -", "{\n\"c\": 1}").assert_prints(
        0,
        &[
            r#"{"source":"a.xml","matches":[1,2]}"#,
            r#"{"source":"b.ndjson","line":1,"matches":[1]}"#,
            r#"{"source":"b.ndjson","line":3,"matches":[2]}"#,
            r#"{"source":"-","matches":[]}"#,
        ],
    );
}

#[test]
fn a_stream_has_documents_on_any_lines_and_goes_on_after_a_bad_one() {
    let stream = "{\n \"a\": [{\"b\": 1}, {\"b\": 2}]\n}{\"a\": NaN}\n<?xml version='1.0'?>\n<a>\n<b>2</b></a>";
    assert!(run("match -e //b=1", stream).stdout.contains("--stream"));
    let refusal = r#""document":2,"error":"1:7: JSON has no NaN or Infinity; have the sender write null or a string"}"#;
    let wide: Vec<u8> = format!("\u{FEFF}{stream}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [stream.as_bytes(), &wide] {
        let answers = [r#""document":1,"matches":[1]}"#, refusal, r#""document":3,"matches":[]}"#];
        let answers = answers.map(|answer| format!(r#"{{"source":"-",{answer}"#));
        run("match -e //b=1 --stream", bytes).assert_prints(1, &answers.each_ref().map(String::as_str));
    }
    let records = run("match -e //b=2 --stream --records /a -o", stream).stdout;
    assert!(
        records.contains(r#""document":1,"record":2,"matches":[1]"#) && records.contains(r#""document":3,"record":1"#)
    );
    assert!(run("explain -e //b=1 --stream", stream).stdout.contains("== -, document 3\nNo match"));
}

#[test]
fn a_refused_line_costs_only_its_own_answer() {
    let lines = format!("<a></b>\n<a>{}</a>\n<a/>\n", "x".repeat(100_000));
    run("match -e /a --lines --max-message-bytes 1kB", lines).assert_prints(
        1,
        &[
            r#"{"source":"-","line":1,"error":"1:4: </b> closes <a>"}"#,
            r#"{"source":"-","line":2,"error":"1:1: the message is longer than the limit of 1000 bytes (max_message_bytes)"}"#,
            r#"{"source":"-","line":3,"matches":[1]}"#,
        ],
    );
}

#[test]
fn no_lines_are_no_messages_but_no_bytes_are_a_bad_message() {
    run("match -e /a --lines", "\n\n").assert_prints(0, &[]);
    assert_eq!(run("match -e /a", "").status, 1);
}

#[test]
fn an_unreadable_file_does_not_stop_the_others() {
    let folder = Folder::new().with("wide.jsonl", b"[\0]\0\n\0[\0]\0").with("a.xml", "<a/>");
    let outcome = folder.run("match -e /a gone.xml gone.jsonl . wide.jsonl a.xml", "");
    outcome.assert_tells(1, "cannot read wide.jsonl: it is UTF-32, or UTF-16 without");
    let records: Vec<Value> = outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(records[4..], [json!({"source": "a.xml", "matches": [1]})]);
    for (record, name) in records.iter().zip(["gone.xml", "gone.jsonl", ".", "wide.jsonl"]) {
        assert!(record["source"] == name && record["error"].as_str().unwrap().starts_with("cannot read"), "{record}");
    }
}

#[cfg(unix)]
#[test]
fn labels_and_file_names_stay_text() {
    let (label, name) = ("\"],\\ é\u{1}", "a\"\\\n.xml");
    let folder = Folder::new().with("s", format!("/a\n{label}\t/a\n# note\n/a\nz\t/a\n/a")).with(name, "<a/>");
    let record: Value = folder.run(&format!("match -s s {name}"), "").stdout.parse().unwrap();
    assert_eq!(record, json!({"source": name, "matches": [1, label, 4, "z", 6]}));
}

#[test]
fn every_bad_subscription_is_listed_and_nothing_is_matched() {
    let outcome = Folder::new().with("s", "/a\nx\t/a[\n\n7\t/a\n/p:a\n").run("match -s s", "<a/>");
    for news in ["s:2:6: ", "\n    /a[\n       ^\n", "s:4: a label of digits", "s:5:2: ", "3 errors"] {
        outcome.assert_tells(2, news);
    }
    let outcome = run("match -e /a[ -e /a -e nope()", "<a/>");
    ["subscription 1: column 4", "subscription 3: column 1"].iter().for_each(|news| outcome.assert_tells(2, news));
}

#[test]
fn files_and_expressions_mix_and_a_label_may_repeat() {
    let folder = Folder::new().with("s", "rain\t/a/@x\n/a\nrain\t/a\nrain\t/a/@y").with("t", "/b\n/a\nrain\t/a/@x");
    let answer = |arguments| folder.run(arguments, "<a x='1' y='2'/>").stdout.parse::<Value>().unwrap();
    assert_eq!(answer("match -s s")["matches"], json!(["rain", 2]));
    assert_eq!(answer("match -s s -e /a -s t")["matches"], json!([1, "rain", "s:2", "t:2"]));
    let results = answer("match -s s -e /a/@y=2 --results")["results"].clone();
    assert_eq!(results, json!({"1": [], "rain": ["1", "<a x='1' y='2'/>", "2"], "s:2": ["<a x='1' y='2'/>"]}));
    assert_eq!(
        folder.run("explain -s s -s t --only rain --only t:1", "<a/>").stdout.matches("subscription ").count(),
        5
    );
    assert!(folder.run("explain -s s -s t --only s:3", "<a/>").stdout.starts_with("Match"));
    folder.run("explain -s s -s t --only 5", "<a/>").assert_tells(2, "the label or FILE:LINE");
    assert_eq!(folder.run("summarize -s s -s t -e /c", "").stdout.lines().count(), 3);

    let outcome = folder.with("s", "/a[").with("t", "\n/b[").run("match -s s -s t -e /c[", "<a/>");
    ["subscription 1: ", "s:1:4: ", "t:2:4: ", "3 errors"].iter().for_each(|news| outcome.assert_tells(2, news));
}

#[test]
fn a_missing_or_empty_subscriptions_file_is_pointed_out() {
    run("match -s gone", "<a/>").assert_tells(2, "cannot read gone");
    Folder::new().with("s", "# none\n").run("match -s s", "<a/>").assert_tells(0, "s has no subscriptions");
}

#[test]
fn an_undecided_subscription_is_named_and_the_rest_stand() {
    let folder = Folder::new().with("s", "slow\t//b[. > following-sibling::b]\n/a");
    let outcome =
        folder.run("match -s s", format!("<a>{}</a>", (0..20_000).map(|n| format!("<b>{n}</b>")).collect::<String>()));
    outcome.assert_prints(1, &[r#"{"source":"-","matches":[2],"undecided":["slow"]}"#]);
}

#[test]
fn a_forgotten_lines_option_is_suggested_only_where_it_helps() {
    run("match -e /a", "<a/>\n<a/>\n").assert_tells(1, "add --lines");
    assert_eq!(run("match -e /a", "<a>\n<b/>\n").stderr, "");
}

#[test]
fn lines_that_end_in_cr_alone_are_pointed_out() {
    run("match -e /a --lines", "<a/>\r<a/>\r").assert_tells(1, "a CR alone does not end a line");
    assert_eq!(run("match -e /a --lines", "<a>\r<b/>\r").stderr, "");
}
