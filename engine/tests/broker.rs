//! What a broker relies on: no subscriber stalls the rest, owners go with their ids, and files add up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use xsieve::{Engine, LoadOptions, Options, ResultError, Subscription, SubscriptionErrorKind, files};

/// Its work grows as a high power of the message's size.
fn costly(number: u32) -> String {
    format!("//*[{}. = ../x{number}{}]", "(.|../*)[".repeat(14), "]".repeat(14))
}

fn items(count: usize) -> String {
    format!("<r>{}</r>", "<b>1</b>".repeat(count))
}

fn owned(owner: u64, xpath: &str) -> Subscription<'_> {
    Subscription { owner: Some(owner), ..Subscription::new(xpath) }
}

fn engine_with_budget(work_budget: usize) -> Engine {
    let mut options = Options::default();
    options.work_budget = work_budget;
    Engine::with_options(options).unwrap()
}

/// Its work grows with the square of the message, and it holds for 400 items.
const SQUARE: &str = "//b[sum(preceding::b) = count(../b) - .]";

#[test]
fn a_greedy_owner_takes_only_its_own_share_of_the_work() {
    let (engine, message) = (engine_with_budget(10_000_000), items(400));
    engine.subscribe(Some(1), owned(1, SQUARE)).unwrap();
    engine.subscribe(Some(2), owned(2, "//b[following-sibling::b][. = ../b]")).unwrap();
    (10..60).for_each(|id| _ = engine.subscribe(Some(id), owned(2, &costly(id))).unwrap());
    let mut matcher = engine.matcher();
    let matches = matcher.matches_str(&message).unwrap();
    assert!(matches.ids().contains(&1) && matches.ids().contains(&2), "{matches:?}");
    let undecided = matches.undecided().to_vec();
    assert_eq!(undecided.len(), 50);
    assert!(undecided.iter().all(|&id| matcher.subscription(id).unwrap().owner == Some(2)));
    assert_eq!(engine.counters().undecided, 50);

    // As one of the greedy owner's, it would have too small a share.
    let mut changes = engine.changes();
    changes.replace(1, owned(2, SQUARE));
    changes.commit().unwrap();
    assert!(matcher.matches_str(&message).unwrap().undecided().contains(&1));
}

#[test]
fn an_ordinary_pattern_needs_nothing_of_the_allowance() {
    for word in ["user", "üser"] {
        let engine = Engine::new();
        engine.subscribe(Some(0), owned(0, r"/r[matches(m, '\w+\s+\w+\s+\d{5,}')]")).unwrap();
        (1..=1000).for_each(|id| _ = engine.subscribe(Some(id), owned(id.into(), &costly(id))).unwrap());
        let message = format!("<r><a/><b/><c/><m>{} id 123456</m></r>", format!("{word} 10.0.0.1 ").repeat(20));
        assert_eq!(engine.matcher().matches_str(&message).unwrap().ids(), [0]);
    }
    let engine = Engine::new();
    for id in 0..1000 {
        engine
            .add(id, &format!(r"matches(/m, 'user.*\d{{{},{}}}[xy]', 'i')", id % 32 + 1, id % 32 + id / 32 + 2))
            .unwrap();
    }
    let message = format!("<m>{}</m>", "user bob from 10.0.0.1 port 4711 session opened ".repeat(6));
    assert!(engine.matcher().matches_str(&message).unwrap().undecided().is_empty());
}

#[test]
fn open_sets_are_never_given_the_same_ids() {
    let (engine, file) = (Engine::new(), &b"/a\n/b\n/c"[..]);
    let (mut one, mut other) = (engine.changes(), engine.changes());
    assert_eq!(one.add_file(file, None, None).unwrap().id_of_line(1), 1);
    other.add_file(file, None, None).unwrap();
    engine.subscribe(None, Subscription::new("/d")).unwrap();
    assert!(other.commit().is_ok() && one.commit().is_ok() && engine.len() == 7);

    // A set that removes a file's ids may give it the same again.
    let mut again = engine.changes();
    (1..=3).for_each(|id| again.remove(id));
    assert_eq!(again.add_file(file, None, None).unwrap().id_of_line(1), 1);
    again.commit().unwrap();

    let engine = Engine::new();
    let mut picking = engine.changes();
    picking.add(None, "/d");
    files::load_subscriptions(&engine, file).unwrap();
    assert!(picking.commit().is_ok() && engine.len() == 4);
}

#[test]
fn a_refused_set_leaves_nothing_behind() {
    let engine = Engine::new();
    engine.prepare();
    engine.add(0, "/a").unwrap();
    let many: Vec<_> = (1..20_000).map(|id| (id, format!("/a[b = '{id}']"))).chain([(0, "/a".into())]).collect();
    engine.add_many(&many).unwrap_err();
    assert!(engine.stats().memory_bytes < 20_000, "{:?}", engine.stats());
}

#[test]
fn results_share_an_allowance_too() {
    let (engine, message) = (engine_with_budget(10_000_000), items(400));
    let records = |key: u32| format!("//b ! map{{'{key}': sum(preceding::b)}}");
    engine.subscribe(Some(100), owned(1, &records(100))).unwrap();
    (0..50).for_each(|id| _ = engine.subscribe(Some(id), owned(2, &records(id))).unwrap());
    let mut matcher = engine.matcher();
    let results = matcher.results(&message).unwrap();
    let lengths: Vec<_> = results.iter().map(|(_, items)| items.map(|items| items.iter().count())).collect();
    assert_eq!(lengths[50], Ok(400));
    assert!(lengths.iter().filter(|length| **length == Err(ResultError::OverBudget)).count() > 25);
}

#[test]
fn past_the_deadline_only_the_index_answers() {
    let engine = Engine::new();
    engine.add_many(&[(1, "/r/b = 1"), (2, "/r[b = b]"), (3, "/r[matches(b, '^(1|2)+[0-9]*$')]")]).unwrap();
    let mut matcher = engine.matcher();
    matcher.set_timeout(Some(Duration::ZERO));
    let matches = matcher.matches_str(&items(3)).unwrap();
    assert_eq!((matches.ids(), matches.undecided().len()), (&[1][..], 2));
    for timeout in [Some(Duration::from_secs(1000)), Some(Duration::MAX), None] {
        matcher.set_timeout(timeout);
        assert_eq!(matcher.matches_str(&items(3)).unwrap().ids().len(), 3);
    }
}

#[test]
fn a_deadline_stops_a_run_that_no_budget_would() {
    let engine = engine_with_budget(usize::MAX);
    engine.add(1, &costly(1)).unwrap();
    let mut matcher = engine.matcher();
    matcher.set_timeout(Some(Duration::from_millis(5)));
    assert_eq!(matcher.matches_str(&items(50_000)).unwrap().undecided(), [1]);
}

#[test]
fn a_removed_subscription_is_not_evaluated() {
    // With this budget, any one of them would run for hours.
    let (engine, message) = (engine_with_budget(usize::MAX), items(50_000));
    (0..2000).for_each(|id| _ = engine.add(id, &format!("/r/c = {id}")).unwrap());
    (2000..2020).for_each(|id| _ = engine.add(id, &costly(id)).unwrap());
    (2020..2040).for_each(|id| _ = engine.add(id, &format!("count({}) > {id}", costly(1))).unwrap());
    let mut matcher = engine.matcher();
    matcher.set_timeout(Some(Duration::from_millis(1)));
    assert_eq!(matcher.matches_str(&message).unwrap().undecided().len(), 40);
    matcher.set_timeout(None);
    (2000..2040).for_each(|id| assert!(engine.remove(id)));
    let mut explanation = engine.explain_index();
    explanation.measure::<str, str>(&message, []).unwrap();
    assert_eq!(explanation.costliest(), []);
    let matches = matcher.matches_str(&message).unwrap();
    assert!(matches.ids().is_empty() && matches.undecided().is_empty());
}

#[test]
fn an_id_that_is_used_again_delivers_nothing_to_the_wrong_owner() {
    let (engine, is_over) = (Engine::new(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut matcher = engine.matcher();
            while !is_over.load(Ordering::Relaxed) {
                let count = matcher.matches(b"<even/>").unwrap().ids().len();
                std::thread::yield_now();
                assert!(matcher.owners().len() == count && matcher.owners().iter().all(|owner| owner % 2 == 0));
            }
        });
        for owner in 0..5000 {
            engine.subscribe(Some(7), owned(owner, ["/even", "/odd"][owner as usize % 2])).unwrap();
            assert_eq!(engine.remove_owner(owner), 1);
        }
        is_over.store(true, Ordering::Relaxed);
        reader.join().unwrap();
    });
}

#[test]
fn a_refused_message_has_no_owners_and_is_counted() {
    let engine = Engine::new();
    engine.subscribe(None, Subscription { name: Some("all"), ..owned(1, "/a") }).unwrap();
    assert_eq!(engine.counters().pending_changes, 1);
    let mut matcher = engine.matcher();
    matcher.matches(b"<a/>").unwrap();
    assert_eq!(matcher.owners(), [1]);
    matcher.matches(b"<a>").unwrap_err();
    assert!(matcher.owners().is_empty() && matcher.names().is_empty());
    drop(matcher);
    engine.match_batch(&["<a/>"; 1000], None);
    let counters = engine.counters();
    assert_eq!((counters.messages, counters.refusals, counters.pending_changes), (1001, 1, 0));
    assert_eq!(counters.memory_bytes, engine.stats().memory_bytes);
}

#[test]
fn several_files_load_into_one_engine_and_labels_may_repeat() {
    let engine = Engine::new();
    let first = files::load_subscriptions(&engine, &b"rain\t/a\nrain\t/*\n/b"[..]).unwrap();
    let second = files::load_subscriptions(&engine, &b"# More\n/b\nsnow\t/a\n"[..]).unwrap();
    assert_eq!(first.iter().collect::<Vec<_>>(), [(1, "rain"), (2, "rain")]);
    let snow = second.id_of_line(3);
    assert_eq!((engine.len(), second.get(snow), second.iter().next()), (5, Some("snow"), Some((snow, "snow"))));
    let mut matcher = engine.matcher();
    assert_eq!(matcher.matches(b"<a/>").unwrap().ids().len(), 3);
    assert_eq!(matcher.names(), ["rain", "snow"]);
}

#[test]
fn a_set_reports_every_bad_line_or_leaves_them_out() {
    let engine = Engine::new();
    engine.add(1, "/old").unwrap();
    let swap = || {
        let mut changes = engine.changes();
        changes.remove_all();
        changes.add_file(&b"a\t/x[\n12\t/y\n/good\nxmlns:=''\n"[..], Some(9), Some("acme")).unwrap();
        changes.add(Some(3), "/taken");
        changes
    };
    let refused = swap().commit().unwrap_err().0;
    let places: Vec<_> = refused.iter().map(|error| (error.line(), error.column())).collect();
    assert_eq!(places, [(Some(1), Some(6)), (Some(2), None), (Some(4), None), (None, None)]);
    assert_eq!((refused[3].kind(), refused[3].id()), (SubscriptionErrorKind::IdInUse, Some(3)));
    assert!(refused[0].to_string().starts_with("line 1, column 6: ") && refused[1].to_string().starts_with("line 2: "));
    assert!(engine.contains(1) && engine.len() == 1);

    let applied = swap().commit_valid();
    assert_eq!((applied.added, applied.removed, applied.refused), (1, 1, refused));
    let listed = engine.subscriptions();
    let listed: Vec<_> = listed.iter().map(|(id, own)| (id, own.xpath, own.owner, own.scope)).collect();
    assert_eq!(listed, [(3, "/good", Some(9), Some("acme"))]);
}

#[test]
fn a_restart_keeps_picking_new_ids_and_may_change_the_machines_options() {
    let mut options = Options::default();
    (options.shards, options.cache_bytes) = (64, Some(1 << 30));
    let engine = Engine::with_options(options).unwrap();
    let (first, _) = engine.subscribe(None, "/a".into()).unwrap();
    engine.remove(first);
    let mut machine = LoadOptions::default();
    machine.shards = Some(1);
    let loaded = Engine::from_bytes_with(&engine.to_bytes(), machine).unwrap();
    assert_eq!((loaded.options().shards, loaded.options().cache_bytes), (1, Some(1 << 30)));
    assert_eq!(loaded.subscribe(None, "/a".into()).unwrap().0, first + 1);
    machine.cache_bytes = Some(5);
    assert_eq!(Engine::from_bytes_with(&engine.to_bytes(), machine).unwrap().options().cache_bytes, Some(5));
}

#[test]
fn a_long_context_keeps_what_the_scope_at_hand_reads() {
    let engine = Engine::new();
    engine.subscribe(Some(1), Subscription { scope: Some("acme"), ..Subscription::new("/r[head='x']/item") }).unwrap();
    let (greedy, _) =
        engine.subscribe(None, Subscription { scope: Some("init"), ..Subscription::new("//pad = 'y'") }).unwrap();
    let document = format!("<r><head>x</head>{}<item/></r>", "<pad>padding</pad>".repeat(2000));
    let answer = |scope| {
        let (mut records, mut matcher) =
            (engine.records("/r/item").unwrap().with_max_context_bytes(10_000), engine.matcher());
        matcher.set_scope(Some(scope));
        records.feed(document.as_bytes());
        records.next_matches(&mut matcher).map(|matches| matches.unwrap().ids().to_vec())
    };
    assert_eq!(answer("acme"), Ok(vec![1]));
    assert!(answer("init").is_err());
    let mut changes = engine.changes();
    (10..20).for_each(|id| {
        _ = changes.add(Some(id), Subscription { scope: Some("init"), ..Subscription::new("/r/item/a") })
    });
    changes.commit().unwrap();
    engine.prepare();
    engine.remove(greedy);
    assert_eq!(answer("init"), Ok(vec![]));
}
