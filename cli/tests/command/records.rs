//! `--records`, `--until` and `.gz` files.

use std::io::{BufRead, BufReader, Write};

use flate2::{Compression, write::GzEncoder};

use crate::{Folder, Outcome, run};

fn gzip(members: &[&str]) -> Vec<u8> {
    let compress = |member: &&str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(member.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    members.iter().flat_map(compress).collect()
}

#[test]
fn a_record_is_seen_in_its_context_with_the_properties() {
    run("match --records /f/e -e /f[t='x']/e=2 -e count(//e)=1 -e $p=1 -p p=1", "<f><t>x</t><e>1</e><e>2</e></f>")
        .assert_prints(
            0,
            &[r#"{"source":"-","record":1,"matches":[2,3]}"#, r#"{"source":"-","record":2,"matches":[1,2,3]}"#],
        );
}

#[test]
fn results_come_from_the_record_and_its_context() {
    run("match --results --records /f/e -e //e!map{'t':../t,'e':.}", "<f><t>x</t><e>1</e></f>")
        .assert_prints(0, &[r#"{"source":"-","record":1,"matches":[1],"results":{"1":[{"t":"x","e":"1"}]}}"#]);
    run("match --results --until /r -e /*", r#"{"r":[1.50,2"#)
        .assert_prints(0, &[r#"{"source":"-","matches":[1],"results":{"1":["1.50"]}}"#]);
}

#[test]
fn only_the_answers_before_the_first_fault_stand_with_any_number_of_threads() {
    let record = |number| if number == 9000 || number == 9500 { "<e>&</e>\n" } else { "<e>1</e>\n" };
    let document = format!("<f>\n{}</f>", (1..20_000).map(record).collect::<String>());
    let folder = Folder::new().with("a", document).with("b", "<f><e>1</e></f>");
    for threads in [1, 2, 7] {
        let outcome = folder.run(&format!("match --records /f/e -e //e=1 -j {threads} a b"), "");
        let lines: Vec<_> = outcome.stdout.lines().collect();
        assert_eq!((outcome.status, lines.len()), (1, 9001));
        for (number, line) in (1..9000).zip(&lines) {
            assert_eq!(*line, format!(r#"{{"source":"a","record":{number},"matches":[1]}}"#));
        }
        assert!(lines[8999].starts_with(r#"{"source":"a","error":"9001:4: '&' must start"#));
        assert_eq!(lines[9000], r#"{"source":"b","record":1,"matches":[1]}"#);
    }
}

#[test]
fn a_live_pipe_gets_each_answer_as_its_record_closes_and_a_fault_ends_the_run() {
    for threads in [1, 3] {
        let folder = Folder::new();
        let mut child = folder.command(&format!("match --records /item -e //v=2 -j {threads}")).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        for (part, answer) in [
            (r#"[{"v":1}"#, r#""record":1,"matches":[]"#),
            (r#",{"v":2}"#, r#""record":2,"matches":[1]"#),
            (r#",{"v":}"#, r#""error":"1:23: expected a value, found '}'""#),
        ] {
            stdin.write_all(part.as_bytes()).unwrap();
            assert_eq!(answers.next().unwrap().unwrap(), format!(r#"{{"source":"-",{answer}}}"#));
        }
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn each_line_can_be_a_document() {
    run("match --lines --records /r -e /r=2", "{\"r\":[1,2]}\n{\"r\":[2,\n").assert_prints(
        1,
        &[
            r#"{"source":"-","line":1,"record":1,"matches":[]}"#,
            r#"{"source":"-","line":1,"record":2,"matches":[1]}"#,
            r#"{"source":"-","line":2,"record":1,"matches":[1]}"#,
            r#"{"source":"-","line":2,"error":"1:9: expected a value, but the message ends"}"#,
        ],
    );
    run("match --lines --until /a/h -e //h -e //b", "<a><h/><b/></a>\n<a><b/><h/><\n")
        .assert_prints(0, &[r#"{"source":"-","line":1,"matches":[1]}"#, r#"{"source":"-","line":2,"matches":[1,2]}"#]);
}

#[test]
fn until_answers_while_the_input_is_open_with_the_prefixes_of_the_file() {
    let folder = Folder::new().with("s", "xmlns:s='u'\n//s:h='x'");
    let mut child = folder.command("match -s s --until /s:a/s:h").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"<a xmlns='u'><h>x</h><\xFF").unwrap();
    Outcome::of(child).assert_prints(0, &[r#"{"source":"-","matches":[2]}"#]);
}

#[test]
fn a_path_that_finds_nothing_or_cannot_be_followed_is_reported() {
    run("match -e /* --records /f/e", "<f xmlns='u'/>").assert_tells(0, r#"has "f" in the namespace "u""#);
    let whole = run("match -e //b --until /a/h", "<a><b/></a>");
    whole.assert_tells(0, "- was matched whole, as no element is at /a/h");
    assert_eq!(whole.stdout, "{\"source\":\"-\",\"matches\":[1]}\n");
    assert_eq!(run("match -e /a --lines --until /b", "<a/>\n<a/>").stderr.lines().count(), 1);
    run("match -e /a --records /a[1]", "").assert_tells(2, "--records: the path cannot have a predicate");
    run("match -e /a --until /p:a", "").assert_tells(2, "--until: column 2");
    run("match -e /a --until /a --records /a", "").assert_tells(2, "cannot be used with");
    run("match -e /a --records /a/b --max-context-bytes 0", "").assert_tells(2, "must be at least 1");
    let limited = run("match -e /a/c --records /a/b --max-context-bytes 5", "<a><c/><b/></a>");
    assert!(limited.status == 1 && limited.stdout.contains("1:8: the context before this record"), "{limited:?}");
}

#[test]
fn gzip_files_are_read_through_all_members_and_within_the_limits() {
    let document = gzip(&["<a><b>1</b><", "b>2</b></a>"]);
    let folder = Folder::new()
        .with("a.xml.gz", &document)
        .with("a.jsonl.GZ", gzip(&["{\"b\":1}\n", "{\"b\":2}\n"]))
        .with("padded.gz", [&document[..], &[0; 40_000]].concat())
        .with("junk.gz", [&document[..], b"\0\0not a gzip header"].concat())
        .with("cut.gz", &document[..document.len() - 4]);
    folder.run("match -e //b=2 a.xml.gz a.jsonl.GZ", "").assert_prints(
        0,
        &[
            r#"{"source":"a.xml.gz","matches":[1]}"#,
            r#"{"source":"a.jsonl.GZ","line":1,"matches":[]}"#,
            r#"{"source":"a.jsonl.GZ","line":2,"matches":[1]}"#,
        ],
    );
    run("match -e //b=2", &document).assert_prints(0, &[r#"{"source":"-","matches":[1]}"#]);
    Folder::new()
        .with("a", &document)
        .run("match -e //b=2 --print a", "")
        .assert_prints(0, &["<a><b>1</b><b>2</b></a>"]);
    folder.run("match -e //b=2 padded.gz", "").assert_prints(0, &[r#"{"source":"padded.gz","matches":[1]}"#]);
    folder.run("match -e //b=2 junk.gz", "").assert_tells(1, "cannot read junk.gz");
    let cut = folder.run("match -e //b=2 --records /a/b cut.gz", "");
    cut.assert_tells(1, "cannot read cut.gz");
    assert!(cut.stdout.contains(r#""record":2,"matches":[1]"#), "{cut:?}");
    assert!(folder.run("match -e /a --max-message-bytes 20 a.xml.gz", "").stdout.contains("limit of 20 bytes"));
}
