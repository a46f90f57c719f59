use super::*;

fn sorted(ids: &[u32]) -> Vec<u32> {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids
}

fn engine() -> Engine {
    let engine = Engine::new();
    engine.add_many(&(0..50).map(|id| (id, format!("//n>{id}"))).collect::<Vec<_>>()).unwrap();
    engine
}

fn uneven_messages(count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(3);
    let message = |_| match (random.u32(..100), random.u32(..60)) {
        (0..5, n) => format!("<m><n>{n}</m>"),
        (5, n) => format!("<m><n>{n}</n>{}</m>", "<pad/>".repeat(random.usize(..5000))),
        (6..50, n) => format!(r#"{{"n":{n}}}"#),
        (_, n) => format!("<n>{n}</n>"),
    };
    (0..count).map(message).collect()
}

#[test]
fn every_row_is_what_a_matcher_gives() {
    let (engine, messages) = (engine(), uneven_messages(5000));
    let mut matcher = engine.matcher();
    for threads in [None, Some(0), Some(1), Some(2), Some(usize::MAX)] {
        let batch = engine.match_batch(&messages, threads);
        assert_eq!((batch.len(), batch.iter().count()), (5000, 5000));
        assert!(batch.errors().len() > 100 && batch.get(5000).is_none() && batch.get(usize::MAX).is_none());
        for (row, message) in batch.iter().zip(&messages) {
            let expected = matcher.matches(message.as_bytes()).map(|matches| sorted(matches.ids()));
            assert_eq!(row.map(|matches| sorted(matches.ids())).map_err(Clone::clone), expected);
        }
    }
}

#[test]
fn chunks_append_and_see_changes() {
    let (engine, mut batch) = (Engine::new(), Batch::new());
    let latin = ["<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>", "<a>"];
    engine.add(1, "/a='é'").unwrap();
    engine.extend_batch(&mut batch, &latin, |text| Message::Text(text), None);
    engine.add(2, "/a='Ã©'").unwrap();
    engine.extend_batch(&mut batch, &latin, |text| Message::Bytes(text.as_bytes()), None);
    assert_eq!((batch.offsets(), batch.ids()), (&[0, 1, 1, 2, 2][..], &[1, 2][..]));
    assert_eq!(batch.errors().iter().map(|error| error.0).collect::<Vec<_>>(), [1, 3]);
    batch.clear();
    assert_eq!(batch, engine.match_batch(&[""; 0], None));
}

#[test]
fn blocks_that_finish_early_wait_their_turn() {
    let mut batch = Batch::new();
    let mut output = InOrder { whole: &mut batch, append: Batch::append, next: 0, early: BTreeMap::new() };
    for number in [2, 1, 0, 3] {
        let mut part = Batch::new();
        part.push(Ok(Matches::new(&[number], &[number + 10])));
        output.take(number as usize, &mut part);
        assert_eq!(part, Batch::new());
    }
    assert_eq!(batch.ids(), [0, 1, 2, 3]);
    assert_eq!(batch.iter().map(|row| row.unwrap().undecided()).collect::<Vec<_>>(), [[10], [11], [12], [13]]);
}

#[test]
fn one_thread_needs_no_pool_and_matchers_do_not_keep_one() {
    let (mut engine, messages) = (engine(), uneven_messages(1000));
    // Other tests' engines may have started the pool that all share.
    engine.workers = Arc::new(Workers { idle: Mutex::default(), pool: Arc::default() });
    engine.match_batch(&messages, Some(1));
    engine.match_batch(&messages, Some(1));
    assert!(engine.workers.pool.started().is_none());
    assert_eq!(fork::lock(&engine.workers.idle).len(), 1);

    engine.match_batch(&messages, None);
    let pool = engine.workers.pool.started();
    assert_eq!(pool.is_some(), pool::cores() > 1);
    let mut matcher = engine.matcher();
    drop(engine);
    assert!(pool.and_then(|pool| pool.upgrade()).is_none());
    assert_eq!(matcher.matches(b"<n>1</n>").unwrap().ids(), [0]);
}
