//! `xsieve match`. Workers take turns to draw a job from the inputs, and its answers are written in the same order.

mod answers;
mod args;
mod cutting;
pub(crate) mod hints;
mod jobs;
mod output;
mod progress;
mod results;
mod worker;

use std::fmt::Display;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use xsieve::Engine;

use crate::{Failure, Status, check_output, input, subscriptions, tell};
use answers::Names;
pub(crate) use args::{EXAMPLES, MatchArguments};
use cutting::Cutting;
use hints::Hints;
use jobs::Jobs;
use output::OrderedOutput;
use progress::Progress;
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
    results: bool,
    only_matching: bool,
    cutting: Cutting,
    jobs: Mutex<Jobs>,
    output: OrderedOutput<io::Stdout>,
    progress: Progress,
    hints: Hints,
    is_incomplete: AtomicBool,
}

pub(crate) fn run(arguments: MatchArguments) -> Result<Status, Failure> {
    let MatchArguments {
        files,
        lines,
        properties,
        no_message,
        results,
        only_matching,
        threads,
        shards,
        no_progress,
        subscriptions,
        messages,
        cuts,
        limits,
    } = arguments;
    let inputs = files.iter().filter(|_| !no_message).chain(&subscriptions.rule_files).chain(&subscriptions.costs);
    input::claim_stdin(inputs)?;
    let mut options = messages.options();
    limits.apply_to(&mut options);
    options.shards = shards.map_or(options.shards, usize::from);
    let (engine, labels, namespaces) = subscriptions::load(&subscriptions, options)?;
    let cutting = Cutting::new(cuts, &engine, namespaces)?;
    let progress = Progress::new(&files, !no_progress);
    let jobs = Jobs::new(files, lines, engine.options().max_message_bytes);
    // The shards' workers already take the cores.
    let threads = threads.or(shards.map(|_| 1));
    let threads = threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let threads = threads.min(jobs.most(&cutting));
    let run = Arc::new(Run {
        engine,
        names: Names::new(labels),
        properties,
        no_message,
        results,
        only_matching,
        cutting,
        jobs: Mutex::new(jobs),
        output: OrderedOutput::new(io::stdout()),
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
    if written.is_ok() {
        run.hints.take_for_no_match().inspect(|hint| tell(format_args!("nothing matched: {hint}")));
    }
    check_output(written)?;
    Ok(if run.is_incomplete.load(Relaxed) { Status::Incomplete } else { Status::Answered })
}

impl Run {
    /// Keeps the user informed until every worker has ended, or one could not write.
    fn watch(&self, endings: &Receiver<io::Result<Ending>>, mut working: usize) -> io::Result<()> {
        let start = Instant::now();
        while working > 0 {
            match endings.recv_timeout(TICK) {
                Ok(ending) => match ending? {
                    Ending::OfWorker => working -= 1,
                    Ending::OfRun => break,
                },
                Err(RecvTimeoutError::Timeout) if start.elapsed() < LONG_RUN => {}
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
