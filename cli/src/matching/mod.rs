//! `xsieve match`. Workers take turns to draw a job from the inputs, and its answers are written in the same order.

mod answers;
mod args;
mod cutting;
mod folders;
pub(crate) mod hints;
mod jobs;
mod outlets;
mod output;
mod progress;
mod report;
mod results;
mod split;
mod worker;

use std::fmt::Display;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use xsieve::Engine;

use crate::input::{self, Framing};
use crate::{Failure, Status, check_output, standard_streams, subscriptions, tell};
use answers::Names;
pub(crate) use args::{EXAMPLES, MatchArguments};
use cutting::Cutting;
use hints::Hints;
use jobs::Jobs;
use outlets::Outlets;
use output::OrderedOutput;
use progress::Progress;
use report::Report;
use split::Split;
use worker::{Ending, Worker};

const STACK: usize = 8 << 20;
const TICK: Duration = Duration::from_millis(100);
/// A run that lasts longer gets a progress bar, and its hints without waiting for the end.
const LONG_RUN: Duration = Duration::from_secs(1);

/// What the workers share.
struct Run {
    engine: Engine,
    names: Names,
    properties: Vec<(String, String)>,
    no_message: bool,
    framing: Framing,
    report: Report,
    cutting: Cutting,
    jobs: Mutex<Jobs>,
    output: OrderedOutput<Outlets>,
    progress: Arc<Progress>,
    hints: Hints,
    is_incomplete: AtomicBool,
}

pub(crate) fn run(arguments: MatchArguments) -> Result<Status, Failure> {
    let MatchArguments {
        mut files,
        recursive,
        framing,
        properties,
        no_message,
        report,
        threads,
        shards,
        no_progress,
        subscriptions,
        messages,
        cuts,
        limits,
    } = arguments;
    if files.is_empty() {
        files.push(if recursive { "." } else { "-" }.into());
    }
    if recursive {
        files = folders::expand(files, report.split.as_deref());
    }
    if let Some(path) = files.iter().find(|path| report.print && standard_streams::is_stdout(path)) {
        return Err(format!("{} is an input, and also the output", path.display()).into());
    }
    let inputs = files.iter().filter(|_| !no_message).chain(&subscriptions.rule_files).chain(&subscriptions.costs);
    input::claim_stdin(inputs)?;
    let mut options = messages.options();
    limits.apply_to(&mut options);
    options.shards = shards.map_or(options.shards, usize::from);
    let (engine, labels, namespaces) = subscriptions::load(&subscriptions, options)?;
    let passed: Vec<_> = properties.iter().map(|(name, _)| name.as_str()).collect();
    if let Some(hint) =
        (!subscriptions.rule_files.is_empty() && !report.quiet).then(|| engine.variable_hint(&passed)).flatten()
    {
        tell(format_args!("{hint}; bind it with `let`, or pass it with --property"));
    }
    let cutting = Cutting::new(cuts, &engine, namespaces)?;
    let progress = Arc::new(Progress::new(&files, !no_progress && !report.quiet, report.writes_text()));
    let names = Names::new(&labels);
    let split = report.split.as_ref().map(|folder| Split::new(folder, labels, &engine, &files)).transpose()?;
    let jobs = Jobs::new(files, framing, &engine);
    // The shards' workers already take the cores.
    let threads = threads.or(shards.map(|_| 1));
    let threads = threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let threads = threads.min(jobs.most(&cutting)).max(1);
    let run = Arc::new(Run {
        engine,
        names,
        properties,
        no_message,
        framing,
        cutting,
        jobs: Mutex::new(jobs),
        output: OrderedOutput::new(Outlets::new(&report, &progress, split)),
        report,
        progress,
        hints: Hints::default(),
        is_incomplete: AtomicBool::new(false),
    });

    // The workers are not joined: when the run ends early, one of them may be waiting on a silent input.
    let (shared, (sender, endings)) = (Arc::clone(&run), mpsc::channel());
    let work = move || _ = sender.send(Worker::new(&shared).work());
    let cannot_start = |error: &dyn Display| format!("cannot start {threads} threads: {error}");
    if threads == 1 {
        // Only a thread outside any pool hands its messages to the shards' workers.
        std::thread::Builder::new().stack_size(STACK).spawn(work).map_err(|error| cannot_start(&error))?;
    } else {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK).build();
        pool.map_err(|error| cannot_start(&error))?.spawn_broadcast(move |_| work());
    }
    let written = run.watch(&endings, threads);
    run.progress.clear();
    run.conclude(written)
}

impl Run {
    fn conclude(&self, written: io::Result<()>) -> Result<Status, Failure> {
        let (report, is_whole) = (&self.report, written.is_ok());
        let picked = self.output.with_sink(|outlets| {
            check_output(outlets.split.as_mut().map_or(Ok(()), Split::append))?;
            check_output(written)?;
            if report.count && is_whole {
                check_output(outlets.write_counts(&self.engine, &self.names, report.invert))?;
            }
            Ok::<_, Failure>(outlets.picked)
        })?;
        if is_whole && !report.quiet {
            self.hints.take_for_no_match().inspect(|hint| tell(format_args!("nothing matched: {hint}")));
        }
        Ok(match (report.quiet, self.is_incomplete.load(Relaxed)) {
            (true, _) if picked > 0 => Status::Answered,
            (true, true) => Status::Failed,
            (true, false) | (false, true) => Status::Incomplete,
            (false, false) => Status::Answered,
        })
    }

    /// Keeps the user informed until every worker has ended, or one could not write.
    fn watch(&self, endings: &Receiver<io::Result<Ending>>, mut working: usize) -> io::Result<()> {
        let start = Instant::now();
        while working > 0 {
            if self.report.split.is_some() {
                self.output.with_sink(|outlets| outlets.split.as_mut().map_or(Ok(()), Split::append_if_due))?;
            }
            match endings.recv_timeout(TICK) {
                Ok(ending) => match ending? {
                    Ending::OfWorker => working -= 1,
                    Ending::OfRun => break,
                },
                Err(RecvTimeoutError::Timeout) if start.elapsed() < LONG_RUN || self.report.quiet => {}
                Err(RecvTimeoutError::Timeout) => {
                    if let Some(hint) = self.hints.take_for_no_match() {
                        self.progress.tell(format_args!("nothing has matched so far: {hint}"));
                    }
                    self.progress.draw();
                }
                Err(error @ RecvTimeoutError::Disconnected) => return Err(io::Error::other(error)),
            }
        }
        Ok(())
    }
}
