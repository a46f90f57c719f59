use crate::{Folder, run};

#[test]
fn the_options_offered_make_it_match() {
    let message = "<a xmlns='urn:a'><b>1</b></a>";
    let outcome = run("explain -e /a/b=1", message);
    outcome.assert_tells(0, "");
    assert!(outcome.stdout.ends_with("  --default-namespace 'urn:a' --expr \"/a/b=1\"\n"), "{outcome:?}");
    assert!(run("explain --default-namespace urn:a -e /a/b=1", message).stdout.starts_with("Match."));
}

#[test]
fn several_messages_get_headings_and_a_bad_one_stops_nothing() {
    let outcome = Folder::new().with("m.jsonl", "{\"a\":1}\n{\n{\"b\":1}\n").run("explain -e /a m.jsonl gone.xml", "");
    outcome.assert_tells(1, "m.jsonl, line 2: 1:");
    outcome.assert_tells(1, "cannot read gone.xml");
    assert!(outcome.stdout.starts_with("== m.jsonl, line 1\nMatch."), "{outcome:?}");
    assert!(outcome.stdout.contains("\n\n== m.jsonl, line 3\nNo match."), "{outcome:?}");
}

#[test]
fn it_takes_the_options_of_match() {
    assert!(run("explain -e $t='x' -p t=x --no-message", "").stdout.starts_with("Match."));
    run("explain -e /a --format xml", "{}").assert_tells(1, "-: 1:1");
    run("explain -e /a[", "<a/>").assert_tells(2, "1 error in the subscriptions");
    let outcome = run("explain -e //b[.>following::b] --work-budget 50", format!("<a>{}</a>", "<b>1</b>".repeat(99)));
    assert!(outcome.status == 1 && outcome.stdout.starts_with("Undecided"), "{outcome:?}");
}

#[test]
fn a_subscriptions_file_needs_no_message() {
    let folder = Folder::new().with("s", "/a\nbig\tsum(//b) > sum(//c)\n");
    let (alone, measured) = (folder.run("explain -s s", "<a/>"), folder.run("explain -s s --lines", "<a/>\n<b/>"));
    assert!(alone.stdout.contains("  big: sum(//b) > sum(//c)\n      always evaluated"), "{alone:?}");
    assert!(!alone.stdout.contains("The evaluator ran") && measured.stdout.contains("The evaluator ran 2 times"));
}

#[test]
fn only_takes_a_line_of_the_file_with_the_prefixes_above_it() {
    let file = "xmlns:p=\"urn:a\"\nbig\t/p:a > 5\nxmlns:p=\"urn:b\"\n/p:a\n/a[\n";
    let (folder, message) = (Folder::new().with("s", file), "<a xmlns='urn:a'>7</a>");
    assert!(folder.run("explain -s s --only big", message).stdout.starts_with("Match."));
    let both = folder.run("explain -s s --only 4 --only 2", message);
    both.assert_tells(0, "");
    assert!(both.stdout.starts_with("== -, subscription big\nMatch."), "{both:?}");
    assert!(both.stdout.contains("== -, subscription 4\nNo match."), "{both:?}");
    assert!(both.stdout.ends_with("with the prefix `p` bound to urn:a\n"), "{both:?}");
    folder.run("explain -s s --only 5", "").assert_tells(2, "s:5:");
    folder.run("explain -s s --only 3", "").assert_tells(2, "no subscription with the label or line number \"3\"");
    folder.run("explain -s s --only small", "").assert_tells(2, "\"small\"");
    folder.run("explain -e /a --only 1", "").assert_tells(2, "cannot be used with");
}
