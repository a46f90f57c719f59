//! `--print`, `--invert`, `--count`, `--split`, `--quiet` and `--recursive`.

use std::fs;
use std::io::Write;

use crate::{Folder, Outcome, run};

const COSTLY: &str = "//b[.>following-sibling::b]";

fn undecidable() -> String {
    format!("<a>{}</a>\n", (0..20_000).map(|n| format!("<b>{n}</b>")).collect::<String>())
}

fn files_in(folder: &Folder, name: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(folder.0.path().join(name)).unwrap().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()))
        .collect();
    files.sort();
    files
}

#[test]
fn messages_are_printed_byte_for_byte() {
    let lines = " {\"a\": 1.50} \r\n\n{\"a\":2}\n<a>1.5</a>";
    assert_eq!(run("match --print -l -e /a=1.5", lines).stdout, " {\"a\": 1.50} \r\n<a>1.5</a>\n");
    run("match --print -l -v -e /a=1.5", lines).assert_prints(0, &[r#"{"a":2}"#]);
    run("match -l -v -e /a=1.5", lines).assert_prints(0, &[r#"{"source":"-","line":3,"matches":[]}"#]);
    run("match --print --stream -e /a=2", "{\n\"a\":2}[]<a>\n2</a>").assert_prints(0, &["{\n\"a\":2}", "<a>\n2</a>"]);
    let folder = Folder::new().with("a", "<a><h/>\n<b/></a>\n").with("b", "<b/>");
    folder.run("match --print -e /a a b a", "").assert_prints(0, &["<a><h/>\n<b/></a>"; 2]);
    folder.run("match --print -e not(//b) --until /a/h a", "").assert_prints(0, &["<a><h/>\n<b/></a>"]);
    run("match --print -l -e not(//b) --until /a/h", "<a><h/><b/></a>").assert_prints(0, &["<a><h/><b/></a>"]);
}

#[test]
fn a_printed_record_stands_alone() {
    let feed = "<!DOCTYPE f [<!ENTITY t 'tea'>]><f xmlns='u' xmlns:p='v'><t/><e><p:e>&t;</p:e></e><e>x</e></f>";
    let printed = run("match --print --records //*:e -e /*[*:t]/*:e='tea'", feed).stdout;
    let check = "match -n u=u -n v=v -e /u:e/v:e='tea' -e count(//*)=2";
    run(check, printed).assert_prints(0, &[r#"{"source":"-","matches":[1,2]}"#]);
    let rows = r#"{"unit": "kg", "rows": [{"n": 1}, {"n": 7, "rows": []}, 9]}"#;
    run("match --print --records /rows -v -e /rows/n=1", rows).assert_prints(0, &[r#"{"n": 7, "rows": []}"#, "9"]);
}

#[test]
fn an_error_or_an_undecided_message_is_told_and_picked_by_neither_side() {
    let lines = format!("<a></b>\n{}<c/>\n", undecidable());
    for (options, printed) in
        [("--print", ""), ("--print -v", "<c/>\n"), ("-cv", "{\"subscription\":null,\"count\":1}\n")]
    {
        let outcome = run(&format!("match -l -e {COSTLY} {options}"), &lines);
        outcome.assert_tells(1, "xsieve: -, line 1: 1:4: </b> closes <a>\nxsieve: -, line 2: undecided");
        assert_eq!(outcome.stdout, printed);
    }
    let counted = run(&format!("match -lc -e {COSTLY}"), &lines).stdout;
    assert_eq!(counted, "{\"subscription\":1,\"count\":0,\"undecided\":1}\n");
}

#[test]
fn counts_go_by_label_and_have_zeros() {
    let folder = Folder::new().with("s", "\"x\t/a\n/b\n\"x\t/a/@k\nnone\t/z\n");
    let counts = [
        r#"{"subscription":"\"x","count":20000}"#,
        r#"{"subscription":2,"count":10000}"#,
        r#"{"subscription":"none","count":0}"#,
    ];
    folder.run("match -s s -lc -j 3", "<a k=''/>\n<a/>\n<b/>\n".repeat(10_000)).assert_prints(0, &counts);
}

#[test]
fn records_after_a_fault_are_neither_counted_nor_filed() {
    let (folder, records) = (Folder::new(), "<b/>".repeat(50_000));
    let outcome =
        folder.run("match -e //b --records /a/b -c --split out -j 4", format!("<a>{records}<b>&</b>{records}</a>"));
    outcome.assert_tells(1, "'&' must start");
    assert_eq!(outcome.stdout, "{\"subscription\":1,\"count\":50000}\n");
    assert!(files_in(&folder, "out") == [("1".into(), "<b/>\n".repeat(50_000))]);
}

#[test]
fn split_appends_to_files_that_stay_in_its_folder() {
    let long = "é".repeat(200);
    let labels = format!("../up\t/a\n/b\n..\t/b\nall ok\t/*\nall ok\t/a\n{long}1\t/z\n{long}2\t/z\nnone\t/y\n");
    let folder = Folder::new().with("s", labels);
    for _ in 0..2 {
        folder.run("match -s s -l --split out/in", "<a/>\n<b/>").assert_prints(0, &[]);
    }
    let expected = [("%2E.", "<b/>\n"), ("%2E.%2Fup", "<a/>\n"), ("2", "<b/>\n"), ("all ok", "<a/>\n<b/>\n")];
    assert_eq!(files_in(&folder, "out/in"), expected.map(|(name, text)| (name.into(), text.repeat(2))));
    assert_eq!(fs::read_dir(folder.0.path().join("out")).unwrap().count(), 1);
    folder.run("match -s s --split long --print", "<z/>").assert_prints(0, &["<z/>"]);
    assert_eq!(files_in(&folder, "long").len(), 3);
    folder.run("match -s s -l --split out/in out/in/2", "").assert_tells(2, "out/in/2 is an input");
    folder.run("match -s s --split s", "<a/>").assert_tells(2, "cannot make the folder s");
    fs::create_dir_all(folder.0.path().join("blocked/2")).unwrap();
    folder.run("match -s s --split blocked", "<b/>").assert_tells(2, "cannot write the output: blocked");
}

#[test]
fn quiet_exits_as_grep_does() {
    run("match -ql -e /a", "<b/>\n<a/>").assert_prints(0, &[]);
    run("match -ql -e /a", "<a xmlns='u'/>").assert_prints(1, &[]);
    run("match -qlv -e /a", "<a/>").assert_prints(1, &[]);
    run("match -ql -e /a", "<b>\n<b/>").assert_tells(2, "line 1");
    run("match -ql -e /a", "<b>\n<a/>").assert_tells(0, "line 1");
    run(&format!("match -q -e {COSTLY}"), undecidable()).assert_tells(2, "undecided");
    run("match -q -e /a gone", "").assert_tells(2, "cannot read gone");

    // Its input stays open.
    let folder = Folder::new();
    let mut child = folder.command("match -q --stream -e /a").spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"<b/><a/>").unwrap();
    Outcome::of(child).assert_prints(0, &[]);
}

#[test]
fn folders_are_read_in_order_without_the_runs_own_output() {
    let folder = Folder::new();
    fs::create_dir_all(folder.0.path().join("in/b/empty")).unwrap();
    let folder = folder.with("in/c.jsonl", "<c/>\n<d/>").with("in/b/x", "<b/>").with("in/a", "<a/>");
    for _ in 0..2 {
        folder.run("match -r --print -e /* --split in/out in", "").assert_prints(0, &["<a/>", "<b/>", "<c/>", "<d/>"]);
    }
    folder.run("match -r -e /* in/b/empty", "").assert_prints(0, &[]);
    folder.run("match -e /* in", "").assert_tells(1, "add --recursive");
    if cfg!(unix) {
        fs::remove_dir_all(folder.0.path().join("in/out")).unwrap();
        let run_into = |arguments| {
            let file = fs::File::options().append(true).create(true).open(folder.0.path().join("z.jsonl")).unwrap();
            Outcome::of(folder.command(arguments).stdout(file).spawn().unwrap())
        };
        run_into("match -r --print -e /a").assert_prints(0, &[]);
        run_into("match --print -e /a z.jsonl").assert_tells(2, "also the output");
        assert_eq!(fs::read_to_string(folder.0.path().join("z.jsonl")).unwrap(), "<a/>\n");
    }
}

#[cfg(unix)]
#[test]
fn split_outlasts_its_reader_and_touches_neither_links_nor_its_input() {
    let folder = Folder::new().with("in.jsonl", "<a/>\n".repeat(100_000));
    let mut child = folder.command("match -e /a --print --split out in.jsonl").spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success() && files_in(&folder, "out")[0].1.len() == 500_000);

    let own = fs::File::open(folder.0.path().join("out/1")).unwrap();
    Outcome::of(folder.command("match -l -e /a --split out").stdin(own).spawn().unwrap())
        .assert_tells(2, "is an input");
    std::os::unix::fs::symlink("../outside", folder.0.path().join("out/2")).unwrap();
    folder.run("match -e /a -e /b --split out", "<b/>").assert_tells(2, "is a link");
    assert!(!folder.0.path().join("outside").exists());
    folder.run("match -r -l -c -e /z out", "").assert_tells(1, "cannot read out/2");
}
