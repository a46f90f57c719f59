//! The threads that engines start. It has the process to itself, so that it can count them.

#![cfg(target_os = "linux")]

use xsieve::Engine;

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn engines_share_their_threads_and_the_last_one_ends_them() {
    let (before, engines) = (threads(), (0..100).map(|_| Engine::new()).collect::<Vec<_>>());
    for engine in &engines {
        engine.prepare();
        (0..600).for_each(|id| _ = engine.add(id, &format!("/m[v='{id}']")).unwrap());
        assert_eq!(engine.match_batch(&["<m><v>7</v></m>"; 300], None).ids(), [7; 300]);
        assert!(threads() <= before + 2 + Engine::batch_threads(None), "{} threads", threads());
    }
    drop(engines);
    // The system may still list a thread for a moment after it has been joined.
    let have_ended = |_| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        threads() == before
    };
    assert!((0..50).any(have_ended));
}
