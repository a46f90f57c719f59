//! Runs the built command as a user would.

mod approximate;
#[cfg(unix)]
mod docs;
mod explain;
mod grep;
mod inputs;
mod options;
mod records;
mod results;
mod shards;
#[cfg(unix)]
mod standard_streams;
mod streams;
mod summarize;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// An empty folder to run the command in.
struct Folder(TempDir);

#[derive(Debug, PartialEq)]
struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    /// The arguments are split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xsieve"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &str, stdin: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut pipe, bytes) = (child.stdin.take().unwrap(), stdin.as_ref());
        std::thread::scope(|scope| {
            // The command may rightly end without reading it all.
            scope.spawn(move || _ = pipe.write_all(bytes));
            Outcome::of(child)
        })
    }
}

impl Outcome {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

    /// Exactly these records, and nothing on standard error.
    #[track_caller]
    fn assert_prints(&self, status: i32, records: &[&str]) {
        let stdout = records.iter().map(|record| format!("{record}\n")).collect();
        assert_eq!(*self, Self { status, stdout, stderr: String::new() });
    }

    #[track_caller]
    fn assert_tells(&self, status: i32, news: &str) {
        assert!(self.status == status && self.stderr.contains(news), "{self:?}");
        assert!(status != 2 || self.stdout.is_empty(), "{self:?}");
    }
}

fn run(arguments: &str, stdin: impl AsRef<[u8]>) -> Outcome {
    Folder::new().run(arguments, stdin)
}
