//! The `xsieve` command, as a function that any host can call.

mod args;
mod command;
mod compressed;
mod explain;
mod input;
mod matching;
#[cfg_attr(not(feature = "routing"), path = "routing/absent.rs")]
mod routing;
mod standard_streams;
mod subscriptions;
mod summarize;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use clap::{CommandFactory, Parser};

use command::{Arguments, Command};
pub use standard_streams::reserve_closed_streams;

/// The exit status.
#[derive(Clone, Copy)]
enum Status {
    Answered = 0,
    /// A message was unreadable or refused, or left a subscription undecided.
    /// With `--quiet`, nothing matched.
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
    reserve_closed_streams();
    let outcome = match Arguments::try_parse_from(arguments).map(|arguments| arguments.command) {
        Ok(Command::Match(arguments)) if arguments.is_silent() => matching::run(*arguments),
        Ok(Command::Match(arguments)) => with_stdout(|| matching::run(*arguments)),
        Ok(Command::Explain(arguments)) => with_stdout(|| explain::run(*arguments)),
        Ok(Command::Summarize(arguments)) => with_stdout(|| summarize::run(*arguments)),
        Ok(Command::Routing(command)) => routing::run(command),
        Ok(Command::Completions { shell }) => with_stdout(|| print_completions(shell)),
        Err(error) if error.use_stderr() => {
            _ = error.print();
            Ok(Status::Failed)
        }
        Err(help_or_version) => with_stdout(|| finish_printing(help_or_version.print())),
    };
    outcome.unwrap_or_else(|Failure(cause)| {
        tell(cause);
        Status::Failed
    }) as u8
}

/// Runs a subcommand that prints, unless all that it printed would be lost.
fn with_stdout(subcommand: impl FnOnce() -> Result<Status, Failure>) -> Result<Status, Failure> {
    check_output(standard_streams::check_stdout())?;
    subcommand()
}

fn print_completions(shell: clap_complete::Shell) -> Result<Status, Failure> {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "xsieve", &mut script);
    finish_printing(io::stdout().write_all(&script))
}

fn finish_printing(written: io::Result<()>) -> Result<Status, Failure> {
    check_output(written.and_then(|()| io::stdout().flush()))?;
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
