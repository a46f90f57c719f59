//! The engine uses the cores of the process, whichever thread calls it.
//!
//! There is one test, because it pins the main thread and must make the first call of the process.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};
use xsieve::{Engine, Options};

type Cores = BTreeSet<usize>;

fn cores_of(thread: Option<Pid>) -> Option<Cores> {
    let set = sched_getaffinity(thread).ok()?;
    Some((0..CpuSet::MAX_CPU).filter(|&core| set.is_set(core)).collect())
}

fn confine(thread: Option<Pid>, cores: &Cores) {
    let mut set = CpuSet::new();
    cores.iter().for_each(|&core| set.set(core));
    sched_setaffinity(thread, &set).unwrap();
}

fn on_thread_with<T: Send>(cores: &Cores, work: impl FnOnce() -> T + Send) -> T {
    let confined = || {
        confine(None, cores);
        work()
    };
    thread::scope(|scope| scope.spawn(confined).join().unwrap())
}

/// The cores of each thread that has this name.
fn threads_named(name: &str) -> Vec<Cores> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let named = tasks.filter(|task| fs::read_to_string(task.path().join("comm")).is_ok_and(|comm| comm.trim() == name));
    named.filter_map(|task| cores_of(Pid::from_raw(task.file_name().to_str()?.parse().ok()?))).collect()
}

/// A new thread takes its name and its cores only once it runs, so this repeats `poke` and looks again.
#[track_caller]
fn await_threads(name: &str, mut poke: impl FnMut(), are_right: impl Fn(&[Cores]) -> bool) {
    let start = Instant::now();
    loop {
        poke();
        thread::sleep(Duration::from_millis(2));
        let found = threads_named(name);
        if are_right(&found) {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(20), "{name} runs on {found:?}");
    }
}

fn match_a_batch(engine: &Engine) {
    engine.replace(0, "/a").unwrap();
    assert_eq!(engine.match_batch(&["<a/>"; 5000], None).ids().len(), 5000);
}

fn engine_with_two_shards() -> Engine {
    let mut options = Options::default();
    options.shards = 2;
    let engine = Engine::with_options(options).unwrap();
    engine.add_many(&Vec::from_iter((0..1000).map(|id| (id, format!("/a/b{id}"))))).unwrap();
    assert_eq!(engine.matcher().matches(b"<a><b7/></a>").unwrap().ids(), [7]);
    engine
}

/// Keeps changing an engine until its merge thread is seen on exactly these cores.
#[track_caller]
fn merge_thread_runs_on(cores: &Cores) {
    let engine = Engine::new();
    let mut matcher = engine.matcher();
    let change = || {
        engine.replace(0, "/a").unwrap();
        matcher.matches(b"<a/>").unwrap();
    };
    await_threads("xsieve-merge", change, |found| found == [cores.clone()]);
}

#[test]
fn a_pinned_thread_limits_only_itself_and_a_confined_process_stays_confined() {
    let (all, count) = (cores_of(None).unwrap(), thread::available_parallelism().unwrap().get());
    if count < 2 {
        return eprintln!("skipped: one core cannot show the difference");
    }
    let (one, main_thread) = (Cores::from([*all.last().unwrap()]), Pid::from_raw(std::process::id() as i32));
    let (engine, helpers) = (Engine::new(), vec![all.clone(); count - 1]);

    // This is what `taskset` does, and all that a program with one thread can do to pin itself.
    confine(main_thread, &one);
    on_thread_with(&one, || {
        assert_eq!(Engine::batch_threads(None), 1);
        match_a_batch(&engine);
        let _sharded = engine_with_two_shards();
        assert!(threads_named("xsieve-batch").is_empty() && threads_named("xsieve-shard").is_empty());
        merge_thread_runs_on(&one);
    });
    confine(main_thread, &all);

    on_thread_with(&one, || {
        assert_eq!(Engine::batch_threads(None), count);
        await_threads("xsieve-batch", || match_a_batch(&engine), |found| found == helpers);

        let _sharded = engine_with_two_shards();
        let are_apart = |found: &[Cores]| matches!(found, [a, b] if a.len() == 1 && b.len() == 1 && a != b);
        await_threads("xsieve-shard", || {}, are_apart);

        merge_thread_runs_on(&all);
        assert_eq!(cores_of(None).unwrap(), one, "the caller's own pin must stay");
    });
    assert_eq!(Engine::batch_threads(None), count);
}
