use crate::{Folder, run};

#[test]
fn a_summary_is_a_subscriptions_file_that_matches_the_same() {
    let file = "\u{FEFF}# by site\r\nxmlns:p='urn:\"1'\r\none\t/p:a[b='x\ty']\r\n/p:a[b='z'] ! map{'b': b}\r\n\r\n\
                xmlns:p=\"urn:2\"\nxmlns=\"urn:2\"\n/p:a[c=b]\nxmlns=\"\"\nodd\txmlns = 1\nodder\tq /r ! map{'r': .}\n";
    let folder = Folder::new().with("in.txt", file);
    let summary = folder.run("summarize -s in.txt", "");
    let lines = [
        "xmlns:p='urn:\"1'",
        "line-1\t/p:a/b=('x\ty','z')",
        "xmlns=\"urn:2\"",
        "xmlns:p=\"urn:2\"",
        "/p:a[c=b]",
        "xmlns=\"\"",
        "line-3\txmlns = 1",
        "line-4\tq /r",
    ];
    summary.assert_prints(0, &lines);
    let messages =
        "<p:a xmlns:p='urn:\"1'><b>z</b></p:a>\n<a xmlns='urn:2'><b/><c/></a>\n<xmlns>1</xmlns>\n<q><r/></q>\n<a/>";
    let matched = folder.with("out.txt", summary.stdout).run("match -s out.txt --lines", messages);
    assert_eq!(
        matched.stdout.lines().map(|line| line.ends_with("[]}")).collect::<Vec<_>>(),
        [false, false, false, false, true]
    );
}

#[test]
fn samples_guide_a_short_summary() {
    let samples = "{\"a\":{\"b\":1}}\n\n{\"a\":{\"e\":1}}\n".repeat(9);
    let folder = Folder::new().with("in.txt", "/a[b][c]\n/a[b][d]\n/a[e][c]\n/a[e][d]").with("past.jsonl", &samples);
    folder.run("summarize -s in.txt --max 2 --sample past.jsonl", "").assert_prints(0, &["/a/c", "/a/d"]);
    folder.run("summarize -s in.txt --max 2 --sample - --lines", &samples).assert_prints(0, &["/a/c", "/a/d"]);
    folder.run("summarize -s in.txt --max 1", "").assert_prints(0, &["/a"]);
    folder.run("summarize -s in.txt --max 9 --sample - -l", "<a/>\n<a>").assert_tells(2, "-:2:4: ");
    folder.run("summarize -s in.txt --max 9 --sample none.xml", "").assert_tells(2, "cannot read none.xml");
}

#[test]
fn a_dtd_rules_out() {
    let folder = Folder::new().with("a.dtd", "<!ELEMENT a (b*)>\n<!ELEMENT b (b?)>").with("bad.dtd", "\n<!ELEMENT a>");
    folder.run("summarize -e /a/b/b -e /b -e //b/a --dtd a.dtd", "").assert_prints(0, &["/a/b/b", "/b"]);
    folder.run("summarize -e /a/b/b -e /b --dtd a.dtd --root a", "").assert_prints(0, &["/a/b/b"]);
    folder.run("summarize -e /c --dtd a.dtd", "").assert_tells(0, "no subscription can match");
    folder.run("summarize -e /c --dtd a.dtd --root c", "").assert_tells(2, "declares no element `c`");
    folder.run("summarize -e /c --dtd bad.dtd", "").assert_tells(2, "bad.dtd:2:12: ");
}

#[test]
fn mistakes_are_refused() {
    run("summarize -s -", "/a\n/b[\n/p:c").assert_tells(2, "2 errors in the subscriptions");
    run("summarize -e /a --max 0", "").assert_tells(2, "--max");
    run("summarize -e /a --sample a.xml", "").assert_tells(2, "--max");
    run("summarize -s - --dtd -", "").assert_tells(2, "standard input");
    run("summarize -e /a='\n'", "").assert_tells(2, "cannot hold a line break");
    run("summarize -e /a\n/b", "").assert_prints(0, &["/a /b"]);
}

#[test]
fn the_manual_names_every_option() {
    let (help, manual) = (run("summarize --help", "").stdout, include_str!("../../../docs/summaries.md"));
    let own = help.split("Subscriptions:").next().unwrap().split([' ', '\n']);
    let options: Vec<_> = own.filter(|word| word.starts_with("--") && *word != "--help").collect();
    assert!(options.contains(&"--dtd"));
    options.iter().for_each(|option| assert!(manual.contains(&format!("`{option}")), "{option}"));
}
