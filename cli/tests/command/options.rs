//! Options, hints and help.

use crate::{Folder, Outcome, run};

const MATCHED: &[&str] = &[r#"{"source":"-","matches":[1]}"#];
const IN_NAMESPACE: &str = "<x:a xmlns:x='urn:x?v=1'/>";

#[test]
fn namespaces_are_bound_defaulted_or_ignored() {
    for options in
        ["-n p=urn:x?v=1 -e /p:a", "--default-namespace urn:x?v=1 -e /a", "--ignore-namespaces -e /unbound:a"]
    {
        run(&format!("match {options}"), IN_NAMESPACE).assert_prints(0, MATCHED);
    }
    let folder = Folder::new().with("s", "/p:a\nxmlns:p='urn:other'\n/p:a");
    folder.run("match -n p=urn:x?v=1 -s s", IN_NAMESPACE).assert_prints(0, MATCHED);
}

#[test]
fn a_namespace_mismatch_is_explained_in_each_direction() {
    run("match -e /a", IN_NAMESPACE).assert_tells(0, "add --default-namespace 'urn:x?v=1'");
    run("match -n p=urn:x -e /p:a", "<a/>").assert_tells(0, "without a prefix or default namespace, or add --ignore");
    run("match -n p=urn:old -e /p:a", IN_NAMESPACE).assert_tells(0, "to 'urn:x?v=1'");
    run("match -e /a", "<a xmlns=\"a'$(b)\"/>").assert_tells(0, r"--default-namespace 'a'\''$(b)'");
}

#[test]
fn there_is_no_hint_after_a_match_or_without_a_mismatch() {
    assert_eq!(run("match -e /a --lines", format!("{IN_NAMESPACE}\n<a/>")).stderr, "");
    assert_eq!(run("match -e /b", IN_NAMESPACE).stderr, "");
}

#[test]
fn format_and_limits_decide_what_is_refused() {
    for (option, message, status) in [
        ("--format json", "[]", 0),
        ("--format json", "<a/>", 1),
        ("--format XML", "<a/>", 0),
        ("--format xml", "[]", 1),
        ("--max-depth 2", "<a><b/></a>", 0),
        ("--max-depth 1", "<a><b/></a>", 1),
        ("--max-message-bytes 4", "<a/>", 0),
        ("--max-message-bytes 3", "<a/>", 1),
        ("--max-message-bytes 10EB --cache-bytes 0", "<a/>", 0),
    ] {
        let outcome = run(&format!("match -e /a {option}"), message);
        assert_eq!((outcome.status, outcome.stdout.contains("error")), (status, status == 1), "{option} {message}");
    }
}

#[test]
fn expansion_must_pass_both_limits_to_be_refused() {
    let message = format!("<!DOCTYPE a [<!ENTITY b '{}'>]><a>{}</a>", "x".repeat(100), "&b;".repeat(10));
    for (bytes, ratio, status) in [("1kB", 1, 0), ("999", 1, 1), ("999", 7, 0)] {
        let arguments = format!("match -e /a --max-expansion-bytes {bytes} --max-expansion-ratio {ratio}");
        assert_eq!(run(&arguments, &*message).status, status, "{arguments}");
    }
}

#[test]
fn the_work_budget_is_an_option() {
    run("match -e count(//a/following::a)=2 --work-budget 1", "<a><a/><a/><a/></a>")
        .assert_prints(1, &[r#"{"source":"-","matches":[],"undecided":[1]}"#]);
}

#[test]
fn bad_arguments_name_their_cause() {
    for (arguments, news) in [
        ("match", "--subscriptions"),
        ("match -e /a -j 0", "--threads"),
        ("match -e /a --shards 0", "--shards"),
        ("match -e /a -n urn:x", "PREFIX=URI"),
        ("match -e /a -n 1=urn:x", "cannot bind `1`"),
        ("match -e /a --max-message-bytes lots", "such as"),
        ("match -e /a --max-depth 0", "max_depth must be at least 1, not 0"),
        ("match -e /a --max-expression-depth 1000000", "max_expression_depth must be at most"),
        ("match -e a[a[a[a]]] --max-expression-depth 2", "(max_expression_depth)"),
        ("match -e //a --max-expression-bytes 2", "(max_expression_bytes)"),
        ("match -e matches(.,'a{99}') --max-pattern-bytes 1000", "(max_pattern_bytes)"),
        ("match -s -", "only once"),
        ("match -e /a - -", "only once"),
    ] {
        run(arguments, "<a/>").assert_tells(2, news);
    }
    let folder = Folder::new();
    let child = folder.command("match -e /a").env("XSIEVE_SIMD", "mmx").spawn().unwrap();
    Outcome::of(child).assert_tells(2, "XSIEVE_SIMD");
}

#[test]
fn an_expression_may_start_with_a_minus() {
    run("match -e -/a=1", "<a>-1</a>").assert_prints(0, MATCHED);
}

#[test]
fn help_version_and_completions_go_to_standard_output() {
    for (arguments, part) in [
        ("--help", "match"),
        ("match --help", "Examples:"),
        ("--version", env!("CARGO_PKG_VERSION")),
        ("completions bash", "--ignore-namespaces"),
        ("completions zsh", "--ignore-namespaces"),
    ] {
        let outcome = run(arguments, "");
        assert!(outcome.status == 0 && outcome.stdout.contains(part) && outcome.stderr.is_empty(), "{outcome:?}");
    }
}

#[test]
fn properties_go_beside_every_message() {
    let arguments = "match -l -e $topic='a=b'and/m -e count($tag)=2 -e $other -p topic=a=b --property tag= -p tag=é";
    let records = [r#"{"source":"-","line":1,"matches":[1,2]}"#, r#"{"source":"-","line":2,"matches":[2]}"#];
    run(arguments, "<m/>\n{}").assert_prints(0, &records);
    run("match --no-message --format xml -s - -p n=2", "$n > 1\n/*").assert_prints(0, MATCHED);
    assert!(run("match -e /m -p a=12345678 --max-message-bytes 20", "<m/>").stdout.contains("and its properties"));
}

#[test]
fn a_bad_property_is_explained() {
    for (property, advice) in [("topic", "NAME=VALUE, as in"), ("=a", "as in"), ("a\t=b", "spaces")] {
        run(&format!("match -e /m -p {property}"), "").assert_tells(2, advice);
    }
    run("match -e /m --no-message file", "").assert_tells(2, "cannot be used with");
}

#[test]
fn words_patterns_dates_networks_and_lists() {
    let subscriptions = "contains-word(/title, 'flood')\nmatches(/title, '^flash', 'i')\n\
        xs:date(/sent) > xs:date('2026-03-01')\nin-cidr(/source, '10.0.0.0/8')\n/level = ('Severe', 'Extreme')";
    let messages = r#"{"title": "Flash Flood", "sent": "2026-03-02", "source": "10.1.2.3", "level": "Severe"}
        {"title": "No floods", "sent": "2026-02-02", "source": "11.1.2.3", "level": "Minor"}"#;
    let records = [r#"{"source":"-","line":1,"matches":[1,2,3,4,5]}"#, r#"{"source":"-","line":2,"matches":[]}"#];
    Folder::new().with("s", subscriptions).run("match -l -s s", messages).assert_prints(0, &records);
}

#[test]
fn only_matching_keeps_matches_errors_and_the_undecided() {
    let messages = format!("<a/>\n<c/>\n<a>\n<c>{}</c>\n<c/>", "<b>1</b>".repeat(99));
    let outcome = run("match -o -l -e /a -e //b[.>following::b] --work-budget 50", messages);
    let expected = [
        r#"{"source":"-","line":1,"matches":[1]}"#,
        r#"{"source":"-","line":3,"error":"1:4: the message ends before <a> is closed"}"#,
        r#"{"source":"-","line":4,"matches":[],"undecided":[2]}"#,
    ];
    outcome.assert_prints(1, &expected);
}
