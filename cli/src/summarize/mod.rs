//! `xsieve summarize`: prints a short subscriptions file that stands for a long one.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use xsieve::files::write_summary;
use xsieve::{Dtd, Engine, MessageError, Options, Summary, SummaryLine};

use crate::args::{LimitArguments, SubscriptionArguments};
use crate::input::Framing;
use crate::{Failure, Status, check_output, input, subscriptions, tell};

pub(crate) const EXAMPLES: &str = "\
Examples:
  xsieve summarize -s subscriptions.txt > exact.txt
  xsieve summarize -s subscriptions.txt --max 100 --sample alerts/*.xml > short.txt
  xsieve summarize -s subscriptions.txt --dtd feed.dtd --root feed

Output is a subscriptions file. Without --max, it matches just the messages that any subscription matches.

Exit status:
  0  the summary was printed
  2  bad arguments, subscriptions, samples or DTD, or the output could not be written";

#[derive(Args)]
pub(crate) struct SummarizeArguments {
    /// Print at most N lines, each about as long as a subscription; they lose no match, but may add some
    #[arg(long, value_name = "N")]
    max: Option<NonZeroUsize>,

    /// Typical messages, so that the lines add few matches among their like
    #[arg(long = "sample", value_name = "FILE", value_hint = ValueHint::FilePath, num_args = 1.., requires = "max")]
    samples: Vec<PathBuf>,

    /// Take each non-blank line of a sample file as a message, as is always done for .jsonl and .ndjson files
    #[arg(short, long, requires = "samples")]
    lines: bool,

    /// Leave out what no XML that is valid by this DTD can match
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    dtd: Option<PathBuf>,

    /// The root element of valid messages [default: any that the DTD declares]
    #[arg(long, value_name = "NAME", requires = "dtd")]
    root: Option<String>,

    #[command(flatten)]
    subscriptions: SubscriptionArguments,

    #[command(flatten)]
    limits: LimitArguments,
}

/// A message, and where it came from.
struct Sample<'a> {
    path: &'a Path,
    line: Option<u64>,
    bytes: Vec<u8>,
}

pub(crate) fn run(arguments: SummarizeArguments) -> Result<Status, Failure> {
    let given = &arguments.subscriptions;
    let paths = arguments.samples.iter().chain(&given.rule_files).chain(&given.costs).chain(&arguments.dtd);
    if paths.filter(|path| input::is_stdin(path)).count() > 1 {
        return Err("only one file can be read from standard input".into());
    }
    let mut options = Options::default();
    arguments.limits.apply_to(&mut options);
    let (options, namespaces) = subscriptions::settings(given, options)?;
    let mut summary = Summary::with_options(options)?;
    let max_bytes = summary.options().max_message_bytes;
    if let Some(path) = &arguments.dtd {
        let dtd = Dtd::parse(&read(path, max_bytes)?).map_err(|error| refusal(path, None, &error))?;
        summary.set_dtd(arguments.root.as_ref().map_or(Ok(dtd.clone()), |root| dtd.with_root(root))?);
    }
    let limit = summary.options().max_expression_bytes;
    subscriptions::read_all(given, &namespaces, limit, |id, _, xpath, namespaces| summary.add(id, xpath, namespaces))?;
    let lines = match arguments.max {
        Some(max) => reduce(&mut summary, max, &arguments)?,
        None => summary.compacted(),
    };
    if lines.is_empty() {
        tell(if summary.is_empty() { "there are no subscriptions" } else { "no subscription can match a message" });
    }
    check_output(write_summary(&lines, io::stdout()).and_then(|()| io::stdout().flush()))?;
    Ok(Status::Answered)
}

fn reduce(
    summary: &mut Summary,
    max: NonZeroUsize,
    arguments: &SummarizeArguments,
) -> Result<Vec<SummaryLine>, Failure> {
    let (reader, mut samples) = (Engine::with_options(summary.options().clone())?, Vec::new());
    for path in &arguments.samples {
        let mut refused = None;
        let read = Framing::of_lines(arguments.lines).each_message(path, &reader, |line, message| {
            match message {
                Ok(bytes) => samples.push(Sample { path, line, bytes: bytes.into() }),
                Err(error) => refused = Some(refusal(path, line, &error)),
            }
            refused.is_none()
        });
        read.map_err(|error| unreadable(path, &error))?;
        refused.map_or(Ok(()), Err)?;
    }
    let messages: Vec<_> = samples.iter().map(|sample| (&sample.bytes).into()).collect();
    let lines = summary.reduced(max, &messages);
    lines.map_err(|refused| refusal(samples[refused.index].path, samples[refused.index].line, &refused.error))
}

fn read(path: &Path, max_bytes: usize) -> Result<Vec<u8>, Failure> {
    let mut buffer = Vec::new();
    let read = input::read(path, max_bytes, &mut buffer).map_err(|error| unreadable(path, &error))?;
    read.map(Vec::from).map_err(|error| refusal(path, None, &error))
}

fn unreadable(path: &Path, error: &io::Error) -> Failure {
    format!("cannot read {}: {error}", path.display()).into()
}

fn refusal(path: &Path, line: Option<u64>, error: &MessageError) -> Failure {
    format!("{}:{}:{}: {}", path.display(), line.unwrap_or(error.line() as u64), error.column(), error.cause()).into()
}
