//! Standard streams that are closed, open the wrong way, or on a full disk.

use std::process::{Command, Stdio};

use crate::{Folder, Outcome};

/// One of each way in which the command comes to print.
const PRINTING: [&str; 8] = [
    "match -s s m",
    "match -s s --lines -j 3 m",
    "explain -e /a m",
    "explain -s s",
    "summarize -s s",
    "completions bash",
    "--help",
    "--version",
];

/// Only a shell can start a program with a stream closed.
fn in_shell(arguments: &str, redirection: &str) -> Outcome {
    let folder = Folder::new().with("s", "/a").with("m", "<a/>");
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec \"$0\" {arguments} {redirection}"), env!("CARGO_BIN_EXE_xsieve")]);
    shell.current_dir(&folder.0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Outcome::of(shell.spawn().unwrap())
}

#[test]
fn a_closed_output_is_a_failure() {
    for arguments in PRINTING {
        for redirection in [">&-", "<&- >&-", "1<m"] {
            in_shell(arguments, redirection).assert_tells(2, "cannot write the output");
        }
        assert_eq!(in_shell(arguments, ">&- 2>&-").status, 2, "{arguments}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    for arguments in PRINTING {
        in_shell(arguments, ">/dev/full").assert_tells(2, "cannot write the output");
    }
}

#[test]
fn output_that_is_discarded_on_purpose_is_no_failure() {
    for arguments in PRINTING {
        in_shell(arguments, ">/dev/null").assert_prints(0, &[]);
        in_shell(arguments, "1<>/dev/null").assert_prints(0, &[]);
    }
}

#[test]
fn a_closed_input_is_unreadable_and_not_empty() {
    for redirection in ["<&-", "0>other"] {
        for (arguments, status) in [
            ("match -s s", 1),
            ("match -s s --lines", 1),
            ("match -s s --records /a", 1),
            ("match -s - m", 2),
            ("explain -e /a --lines", 1),
            ("summarize -s -", 2),
        ] {
            in_shell(arguments, redirection).assert_tells(status, "standard input is not open for reading");
        }
    }
}

#[test]
fn a_stream_that_is_not_needed_may_be_closed() {
    in_shell("match -s s m", "<&- 2>&-").assert_prints(0, &[r#"{"source":"m","matches":[1]}"#]);
}
