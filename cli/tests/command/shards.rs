//! `--shards`, on enough subscriptions for the index to be split.

use crate::Folder;

/// Subscriptions, messages, and the answers worked out apart from the engine.
fn workload() -> (Folder, Vec<String>) {
    let subscriptions: String = (0..2000).map(|line| format!("/a/b{}[. > {}]\n", line % 100, line / 100)).collect();
    let messages: String = (0..300).map(|line| format!("<a><b{0}>{1}</b{0}></a>\n", line % 100, line % 21)).collect();
    let answer = |line: u32| {
        let ids: Vec<_> = (0..line % 21).map(|bound| (100 * bound + line % 100 + 1).to_string()).collect();
        format!(r#"{{"source":"m","line":{},"matches":[{}]}}"#, line + 1, ids.join(","))
    };
    (Folder::new().with("s", subscriptions).with("m", messages), (0..300).map(answer).collect())
}

#[test]
fn shards_change_no_answer() {
    let (folder, answers) = workload();
    let answers = Vec::from_iter(answers.iter().map(String::as_str));
    for options in ["", " --shards 1", " --shards 2", " --shards 2 --threads 3", " --shards 1024"] {
        folder.run(&format!("match -s s --lines m{options}"), "").assert_prints(0, &answers);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn shards_work_on_one_core() {
    use std::process::{Command, Stdio};

    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let last_core = allowed.trim().rsplit([',', '-']).next().unwrap();
    let (folder, answers) = workload();
    let mut taskset = Command::new("taskset");
    taskset.args(["-c", last_core, env!("CARGO_BIN_EXE_xsieve")]).args("match -s s --lines m --shards 2".split(' '));
    let child = taskset.current_dir(&folder.0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    crate::Outcome::of(child).assert_prints(0, &Vec::from_iter(answers.iter().map(String::as_str)));
}

#[cfg(target_os = "linux")]
#[test]
fn shards_get_a_worker_each_and_one_thread_feeds_them() {
    use std::io::{BufRead, BufReader, Write};

    let (folder, _) = workload();
    let mut child = folder.command("match -s s --lines --shards 2").spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "<a/>").unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let tasks = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
    let names: Vec<_> = tasks.flat_map(|task| std::fs::read_to_string(task?.path().join("comm"))).collect();
    assert!(child.wait().unwrap().success());
    let count = |wanted: &str| names.iter().filter(|name| name.trim() == wanted).count();
    let workers = if std::thread::available_parallelism().unwrap().get() > 1 { 2 } else { 0 };
    // The main thread only watches.
    assert_eq!((count("xsieve"), count("xsieve-shard")), (2, workers), "{names:?}");
}
