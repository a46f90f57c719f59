//! Long inputs, many threads, and pipes that stall or close.

use std::io::{BufRead, BufReader, Write};

use crate::{Folder, Outcome};

/// Line `n` of the file matches a message whose value is `n` or more.
fn thresholds(count: usize) -> Folder {
    Folder::new().with("s", (1..=count).map(|least| format!("/v >= {least}\n")).collect::<String>())
}

fn list(count: usize) -> String {
    (1..=count).map(|id| id.to_string()).collect::<Vec<_>>().join(",")
}

#[test]
fn lines_are_answered_in_order_by_any_number_of_threads() {
    // A stretch of huge answers comes once the chunks have grown.
    let values: Vec<_> = (0..60_000).map(|line| if line / 200 == 250 { 30_000 } else { line % 23 }).collect();
    let messages: String = values.iter().map(|value| format!("<v>{value}</v>\n")).collect();
    let (folder, huge) = (thresholds(30_000).with("m", messages), list(30_000));
    for threads in [1, 2, 7] {
        let outcome = folder.run(&format!("match -s s --lines -j {threads} m"), "");
        assert_eq!((outcome.status, outcome.stdout.lines().count()), (0, values.len()));
        for ((line, record), &value) in (1..).zip(outcome.stdout.lines()).zip(&values) {
            let ids = if value == 30_000 { &huge } else { &list(value) };
            assert!(record == format!(r#"{{"source":"m","line":{line},"matches":[{ids}]}}"#), "line {line}");
        }
    }
}

#[test]
fn files_are_answered_in_order() {
    let write = |folder: Folder, value| folder.with(&format!("{value}"), format!("<v>{value}</v>"));
    let folder = (1..=200).fold(thresholds(200), write);
    let records: Vec<_> =
        (1..=200).map(|value| format!(r#"{{"source":"{value}","matches":[{}]}}"#, list(value))).collect();
    let outcome = folder.run(&format!("match -s s -j 5 {}", list(200).replace(',', " ")), "");
    outcome.assert_prints(0, &records.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_live_pipe_gets_each_answer_before_the_next_message_is_whole() {
    for threads in [1, 3] {
        let folder = thresholds(3);
        let mut child = folder.command(&format!("match -s s --lines -j {threads}")).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let mut records = BufReader::new(child.stdout.take().unwrap()).lines();
        stdin.write_all(b"<v>").unwrap();
        for line in 1..=3 {
            stdin.write_all(format!("{line}</v>\n<v>").as_bytes()).unwrap();
            let expected = format!(r#"{{"source":"-","line":{line},"matches":[{}]}}"#, list(line));
            assert_eq!(records.next().unwrap().unwrap(), expected);
        }
        drop(stdin);
        assert!(records.next().unwrap().unwrap().starts_with(r#"{"source":"-","line":4,"error":"#));
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn a_live_pipe_gets_the_namespace_hint_before_it_ends() {
    let folder = thresholds(1);
    let mut child = folder.command("match -s s --lines").spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"<v xmlns='urn:x'>1</v>\n").unwrap();
    let mut news = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(news.next().unwrap().unwrap().contains("nothing has matched so far"));
    assert_eq!(Outcome::of(child).status, 0);
    assert!(news.next().is_none());
}

#[test]
fn a_reader_that_goes_away_ends_the_run_quietly_while_the_input_is_open() {
    let folder = thresholds(1);
    let mut child = folder.command("match -s s --lines -j 3").spawn().unwrap();
    drop(child.stdout.take());
    // Another test's child may hold the output open for a moment, between its fork and its exec.
    while child.try_wait().unwrap().is_none() {
        _ = child.stdin.as_mut().unwrap().write_all(b"<v>1</v>\n");
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    Outcome::of(child).assert_prints(0, &[]);
}
