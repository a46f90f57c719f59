//! Writers and matchers at once: every answer must be that of a state which the match may have seen.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use xsieve::{Engine, Matcher, Options};

const WRITERS: u32 = 2;
const STEPS: u32 = 2500;
/// A writer's ids start at a multiple of this.
const STRIDE: u32 = 1 << 20;
const STEADY: u32 = 3000;
const MESSAGE: &[u8] = b"<m k='1'><v>7</v><w/></m>";

/// Forms that take a prefilter key, a lane, a ladder, a presumed match and the evaluator. The number keeps them
/// distinct.
fn expression(number: u32, matches: bool) -> String {
    match (number % 5, matches) {
        (0, true) => format!("/m[v='7'][not(n{number})]"),
        (1, true) => format!("/m[w][not(n{number})]"),
        (2, true) => format!("/m[@k=1][v<{}]", number + 8),
        (3, true) => format!("not(/m/v='{number}x')"),
        (_, true) => format!("/m/v + {number} > 0"),
        (_, false) => format!("/m[v='7'][n{number}]"),
    }
}

/// A step adds a group at once, replaces one of them, or removes an older one. `live` is then what matches.
fn step(writer: u32, step: u32, live: &mut Vec<u32>, engine: Option<&Engine>) {
    let first = (writer + 1) * STRIDE + step / 3 * 512;
    match step % 3 {
        0 => {
            let group = first..first + if step % 600 == 300 { 400 } else { 3 };
            engine.inspect(|engine| {
                engine.add_many(&group.clone().map(|id| (id, expression(id, true))).collect::<Vec<_>>()).unwrap()
            });
            live.extend(group);
        }
        1 => {
            let still_matches = step.is_multiple_of(2);
            engine.inspect(|engine| assert!(engine.replace(first, &expression(first + step, still_matches)).unwrap()));
            live.retain(|&id| still_matches || id != first);
        }
        _ => {
            let gone = live.remove(step as usize * 7 % live.len());
            engine.inspect(|engine| assert!(engine.remove(gone)));
        }
    }
}

/// What matches of one writer's ids after each number of steps.
fn states(writer: u32) -> Vec<Vec<u32>> {
    let mut live = Vec::new();
    let after = (0..STEPS).map(|number| {
        step(writer, number, &mut live, None);
        live.clone()
    });
    std::iter::once(Vec::new()).chain(after).collect()
}

fn check(matcher: &mut Matcher, done: &[AtomicU32], states: &[Vec<Vec<u32>>]) {
    let before: Vec<u32> = done.iter().map(|done| done.load(SeqCst)).collect();
    let mut ids = matcher.matches(MESSAGE).unwrap().ids().to_vec();
    let after: Vec<u32> = done.iter().map(|done| done.load(SeqCst)).collect();
    ids.sort_unstable();
    let of = |owner: u32| ids.iter().copied().filter(|id| id / STRIDE == owner).collect::<Vec<_>>();
    assert_eq!(of(0), (0..STEADY).step_by(2).collect::<Vec<_>>());
    for writer in 0..WRITERS as usize {
        // One more step may have taken effect without having returned.
        let possible = &states[writer][before[writer] as usize..=(after[writer] + 1).min(STEPS) as usize];
        assert!(possible.contains(&of(writer as u32 + 1)), "writer {writer}, between steps {before:?} and {after:?}");
    }
}

fn stress(shards: usize) {
    let mut options = Options::default();
    options.shards = shards;
    let engine = Engine::with_options(options).unwrap();
    (0..STEADY).for_each(|id| _ = engine.add(id, &expression(id, id % 2 == 0)).unwrap());
    let states: Vec<_> = (0..WRITERS).map(states).collect();
    let (done, is_over) = ([const { AtomicU32::new(0) }; WRITERS as usize], AtomicBool::new(false));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut matcher = engine.matcher();
                while !is_over.load(SeqCst) {
                    check(&mut matcher, &done, &states);
                }
                check(&mut matcher, &done, &states);
            });
        }
        let write = |writer: u32| {
            let (engine, done) = (&engine, &done);
            scope.spawn(move || {
                let mut live = Vec::new();
                for number in 0..STEPS {
                    step(writer, number, &mut live, Some(engine));
                    done[writer as usize].store(number + 1, SeqCst);
                    // Both a trickle and bursts, so that changes go by the write buffer and also pile up.
                    if number % 1000 < 600 {
                        std::thread::sleep(Duration::from_micros(200));
                    }
                }
            })
        };
        let results: Vec<_> =
            (0..WRITERS).map(write).collect::<Vec<_>>().into_iter().map(|writer| writer.join()).collect();
        is_over.store(true, SeqCst);
        assert!(results.iter().all(Result::is_ok));
    });
}

#[test]
fn each_match_sees_whole_changes_and_all_that_returned() {
    stress(1);
}

#[test]
fn and_so_it_does_in_shards() {
    stress(2);
}

#[test]
fn a_hosts_rayon_jobs_do_not_nest_inside_a_match() {
    use rayon::prelude::*;
    thread_local!(static IS_MATCHING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    let mut options = Options::default();
    options.shards = 2;
    let engine = Engine::with_options(options).unwrap();
    (0..1000).for_each(|id| _ = engine.add(id, &format!("/m[v={id}]")).unwrap());
    (0..200).into_par_iter().for_each(|_| {
        assert!(!IS_MATCHING.replace(true));
        assert_eq!(engine.matcher().matches(MESSAGE).unwrap().ids(), [7]);
        assert_eq!(engine.match_batch(&[MESSAGE; 100], None).ids(), [7; 100]);
        IS_MATCHING.set(false);
    });
}

#[test]
fn heavy_merges_lose_no_change_made_meanwhile() {
    let engine = Engine::new();
    let (mut matcher, count) = (engine.matcher(), 150_000);
    for id in 0..count {
        engine.add(id, &format!("/m[@k='{}'][not(v='{id}')]", id % 1000)).unwrap();
        if id % 7 == 6 {
            assert!(engine.remove(id - 3));
        }
        if id % 100 == 0 {
            let mut ids = matcher.matches(b"<m k='3'/>").unwrap().ids().to_vec();
            ids.sort_unstable();
            assert_eq!(ids, (3..=id).step_by(1000).filter(|old| old % 7 != 3 || old + 3 > id).collect::<Vec<_>>());
        }
    }
}

#[test]
fn young_segments_that_need_values_are_skipped_only_without_them() {
    let engine = Engine::new();
    (0..2000).for_each(|id| _ = engine.add(id, &format!("/old{id}")).unwrap());
    let mut matcher = engine.matcher();
    for id in 2000..2300 {
        let (expression, message) = match id % 3 {
            0 => (format!("/m[v='{id}']"), format!("<m><v>0</v><v>{id}</v></m>")),
            1 => (format!("//*/@*:k='{id}'"), format!("<m xmlns:p='urn:p' p:k='{id}'/>")),
            _ => (format!("string(/m/v)='x{id}'"), format!("<m><v>x<b>{id}</b></v></m>")),
        };
        engine.add(id, &expression).unwrap();
        assert_eq!(matcher.matches(message.as_bytes()).unwrap().ids(), [id]);
        engine.prepare();
        assert_eq!(matcher.matches(message.as_bytes()).unwrap().ids(), [id]);
        assert!(matcher.matches(b"<m k='1'><v>1</v></m>").unwrap().ids().is_empty());
    }
}

#[test]
fn what_is_removed_is_given_back() {
    let (engine, live) = (Engine::new(), 2000);
    let add = |id: u32| _ = engine.add(id, &format!("/m{id}[v='{id}']")).unwrap();
    (0..live).for_each(add);
    let fresh = engine.stats().memory_bytes;
    let mut matcher = engine.matcher();
    for id in live..30 * live {
        add(id);
        assert!(engine.remove(id - live));
        if id % 50 == 0 {
            assert_eq!(matcher.matches(format!("<m{id}><v>{id}</v></m{id}>").as_bytes()).unwrap().ids(), [id]);
        }
    }
    let is_small = || {
        std::thread::sleep(Duration::from_millis(50));
        engine.stats().memory_bytes < 2 * fresh
    };
    assert!((0..600).any(|_| is_small()), "{:?} against {fresh}", engine.stats());
}
