//! The `xsieve` command, as a function that any host can call.

mod args;
mod explain;
mod input;
mod matching;
#[cfg_attr(not(feature = "routing"), path = "routing/absent.rs")]
mod routing;
mod subscriptions;
mod summarize;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use clap::{CommandFactory, Parser};

use args::{Arguments, Command};

/// The exit status.
#[derive(Clone, Copy)]
enum Status {
    Answered = 0,
    /// A message was unreadable or refused, or left a subscription undecided.
    Incomplete = 1,
    Failed = 2,
}

/// Why the command cannot go on.
struct Failure(String);

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

/// Runs the command on the process's standard streams, and returns its exit status.
/// The first argument is the program's name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let outcome = match Arguments::try_parse_from(arguments).map(|arguments| arguments.command) {
        Ok(Command::Match(arguments)) => matching::run(*arguments),
        Ok(Command::Explain(arguments)) => explain::run(*arguments),
        Ok(Command::Summarize(arguments)) => summarize::run(*arguments),
        Ok(Command::Routing(command)) => routing::run(command),
        Ok(Command::Completions { shell }) => print_completions(shell),
        Err(error) => {
            _ = error.print();
            Ok(if error.use_stderr() { Status::Failed } else { Status::Answered })
        }
    };
    outcome.unwrap_or_else(|Failure(cause)| {
        tell(cause);
        Status::Failed
    }) as u8
}

fn print_completions(shell: clap_complete::Shell) -> Result<Status, Failure> {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "xsieve", &mut script);
    check_output(io::stdout().write_all(&script).and_then(|()| io::stdout().flush()))?;
    Ok(Status::Answered)
}

/// A reader that has gone away, as `head` does, is no failure.
fn check_output(written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the output: {error}").into()),
        _ => Ok(()),
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed pipe.
fn tell(news: impl Display) {
    _ = writeln!(io::stderr(), "xsieve: {news}");
}

/// Runs the Rust manual's examples, from a crate that uses the engine as others do.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct RustManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/records.md")]
struct RecordsManual;
