//! Holds the store to a plain map, under random sets of changes.

use std::collections::{BTreeMap, BTreeSet};

use super::Layout;
use crate::support::simd;
use crate::tuning::settable::Settings;
use crate::{Changes, Engine, Matcher, Options, Subscription};

const SCOPES: [Option<&str>; 4] = [None, Some("acme"), Some(""), Some("init")];
const NAMES: [Option<&str>; 4] = [None, Some("big"), Some(""), Some("small")];
const OWNERS: [Option<u64>; 5] = [None, Some(0), Some(7), Some(1 << 40), Some(u64::MAX)];

#[derive(Clone, Debug, PartialEq)]
struct Row {
    xpath: String,
    /// It matches the message with this value alone.
    value: u8,
    name: Option<&'static str>,
    owner: Option<u64>,
    scope: Option<&'static str>,
    matches: u64,
}

type Model = BTreeMap<u32, Row>;

impl Row {
    fn draw(rng: &mut fastrand::Rng) -> Self {
        let (value, salt) = (rng.u8(..4), rng.u8(..20));
        let xpath = match rng.u8(..6) {
            0 => format!("/m[v='{value}'][not(n{salt})]"),
            1 => format!("/m/k{value}"),
            2 => format!("/m/v[sum(../v) * 2 = {}]", 2 * value),
            3 => format!("not(/m/v != {value})"),
            4 => format!("/m[v = k{value}]"),
            _ => format!("//v[parent::m[string-length(k{value}) + {salt} > {salt}]]"),
        };
        let (name, owner, scope) = (NAMES[rng.usize(..4)], OWNERS[rng.usize(..5)], SCOPES[rng.usize(..4)]);
        Self { xpath, value, name, owner, scope, matches: 0 }
    }

    fn subscription(&self) -> Subscription<'_> {
        Subscription { name: self.name, owner: self.owner, scope: self.scope, ..Subscription::new(&self.xpath) }
    }
}

/// Makes one change to both, and returns whether the engine must refuse it.
fn change(rng: &mut fastrand::Rng, stride: u32, changes: &mut Changes, model: &mut Model) -> bool {
    let (id, row) = (rng.u32(..400).wrapping_mul(stride), Row::draw(rng));
    match rng.u16(..1000) {
        0 => (changes.remove_all(), model.clear()).0,
        1..4 => {
            let scope = row.scope.unwrap_or("unknown");
            (changes.remove_scope(scope), model.retain(|_, row| row.scope != Some(scope))).0
        }
        4..8 => {
            let owner = row.owner.unwrap_or(1);
            (changes.remove_owner(owner), model.retain(|_, row| row.owner != Some(owner))).0
        }
        8..12 => {
            changes.replace(id, Subscription { xpath: "/m[", ..row.subscription() });
            return true;
        }
        12..20 if model.contains_key(&id) => {
            changes.add(Some(id), row.subscription());
            return true;
        }
        20..150 => assert_eq!(model.insert(changes.add(None, row.subscription()), row), None),
        150..450 => (changes.remove(id), model.remove(&id)).0,
        _ => {
            changes.replace(id, row.subscription());
            let old = model.remove(&id).unwrap_or(row.clone());
            let (name, owner, scope) = (row.name.or(old.name), row.owner.or(old.owner), row.scope.or(old.scope));
            model.insert(id, Row { name, owner, scope, ..row });
        }
    }
    false
}

fn check_match(rng: &mut fastrand::Rng, matcher: &mut Matcher, model: &mut Model) {
    let (value, scope) = (rng.u8(..4), [None, Some("acme"), Some(""), Some("init"), Some("unknown")][rng.usize(..5)]);
    matcher.set_scope(scope);
    let mut ids =
        matcher.matches_str(&format!("<m><v>{value}</v><k{value}>{value}</k{value}></m>")).unwrap().ids().to_vec();
    ids.sort_unstable();
    let is_met = |row: &Row| row.scope.is_none() || row.scope == scope;
    let mut wanted: Vec<_> = model.iter_mut().filter(|(_, row)| row.value == value && is_met(row)).collect();
    wanted.iter_mut().for_each(|(_, row)| row.matches += 1);
    assert_eq!(ids, wanted.iter().map(|(id, _)| **id).collect::<Vec<_>>());
    assert_eq!(matcher.owners(), Vec::from_iter(BTreeSet::from_iter(wanted.iter().filter_map(|(_, row)| row.owner))));
    assert_eq!(matcher.names(), Vec::from_iter(BTreeSet::from_iter(wanted.iter().filter_map(|(_, row)| row.name))));
    for (&id, row) in model.iter().take(20) {
        let found = matcher.subscription(id).map(|found| Subscription { namespaces: None, ..found });
        assert_eq!(found, is_met(row).then(|| row.subscription()));
    }
}

fn check_list(engine: &Engine, model: &Model) {
    let listed = engine.subscriptions();
    let listed = listed.iter().map(|(id, found)| (id, Subscription { namespaces: None, ..found }));
    assert_eq!(listed.collect::<Vec<_>>(), model.iter().map(|(&id, row)| (id, row.subscription())).collect::<Vec<_>>());
}

#[test]
fn it_agrees_with_a_plain_map_under_any_sets_of_changes() {
    for seed in 0..24 {
        if seed % 2 == 1 { Settings::drawn(seed) } else { Settings::usual() }.apply();
        let cache_bytes = [None, Some(0), Some(30_000)][seed as usize % 3];
        let options = Options { count_matches: true, cache_bytes, ..Options::default() };
        let layout = Layout { fewest_to_split: 8, ..Layout::new(&options, 1 + usize::from(seed % 5 == 4)) };
        let engine = Engine::with_layout(layout, options, simd::levels()[0]);
        let (mut rng, mut matcher, mut model) = (fastrand::Rng::with_seed(seed), engine.matcher(), Model::new());
        let (stride, first_match) = (if seed % 4 < 2 { 1 } else { 0x9e37_79b9 }, rng.usize(..100));
        for round in 0..300 {
            let (mut changes, mut next) = (engine.changes(), model.clone());
            let count = if rng.u8(..30) == 0 { 900 } else { rng.usize(..6) };
            let refused = (0..count).filter(|_| change(&mut rng, stride, &mut changes, &mut next)).count();
            if rng.bool() {
                assert_eq!(changes.commit_valid().refused.len(), refused);
                model = next;
            } else {
                assert_eq!(changes.commit().map_or_else(|error| error.0.len(), |_| 0), refused);
                model = if refused == 0 { next } else { model };
            }
            assert_eq!(engine.len(), model.len());
            assert!(
                (0..400_u32).map(|id| id.wrapping_mul(stride)).all(|id| engine.contains(id) == model.contains_key(&id))
            );
            (0..3).filter(|_| round >= first_match).for_each(|_| check_match(&mut rng, &mut matcher, &mut model));
            if round % 40 == 39 {
                check_list(&engine, &model);
            }
        }
        let counts = model.iter().map(|(&id, row)| (id, row.matches)).filter(|&(_, count)| count > 0);
        assert_eq!(engine.match_counts(), Some(counts.collect()));
        let loaded = Engine::from_bytes(&engine.to_bytes()).unwrap();
        check_list(&loaded, &model);
        (0..10).for_each(|_| check_match(&mut rng, &mut loaded.matcher(), &mut model));
        assert_eq!(loaded.remove_owner(7), model.values().filter(|row| row.owner == Some(7)).count());
    }
}

#[test]
fn a_duplicate_shares_the_index_and_none_of_the_changes() {
    let (mut rng, engine, mut model) = (fastrand::Rng::with_seed(1), Engine::new(), Model::new());
    let mut change_both = |engine: &Engine, model: &mut Model| {
        for _ in 0..300 {
            let (mut changes, mut next) = (engine.changes(), model.clone());
            if !change(&mut rng, 1, &mut changes, &mut next) {
                changes.commit().unwrap();
                *model = next;
            }
            check_match(&mut rng, &mut engine.matcher(), model);
        }
    };
    change_both(&engine, &mut model);
    let (copy, mut its_model) = (engine.duplicate(), model.clone());
    change_both(&copy, &mut its_model);
    change_both(&engine, &mut model);
    check_list(&engine, &model);
    check_list(&copy, &its_model);

    let engine = Engine::new();
    engine.add(1, "/a").unwrap();
    let serials =
        [&engine.duplicate(), &engine].map(|it| it.store().published().all_parts().next().unwrap().segment.serial);
    assert_eq!(serials[0], serials[1]);
}

#[test]
fn readers_do_not_wait_for_a_writer() {
    let engine = Engine::new();
    engine.add(1, "/a").unwrap();
    let mut matcher = engine.matcher();
    assert_eq!(matcher.matches(b"<a/>").unwrap().ids(), [1]);
    for size in [300, 300, 20_000] {
        let first = engine.len() as u32 + 1;
        engine.add_many(&(first..first + size).map(|id| (id, format!("/b[c='{id}']"))).collect::<Vec<_>>()).unwrap();
    }
    (30_000..31_000).for_each(|id| _ = engine.add(id, "/d").unwrap());
    // Any of these calls would hang if it took the writer's lock.
    let _writer = engine.store().shared.lock();
    assert_eq!(matcher.matches(b"<b><c>20601</c></b>").unwrap().ids(), [20_601]);
    assert_eq!(engine.matcher().matches(b"<d/>").unwrap().ids().len(), 1000);
    assert!(engine.contains(30_999) && engine.len() == 21_601 && engine.match_counts().is_none());
    assert_eq!((engine.counters().messages, engine.subscriptions().iter().len()), (3, 21_601));
}

#[test]
fn a_matchers_caches_keep_to_their_bytes_over_many_scopes() {
    let engine = Engine::with_options(Options { cache_bytes: Some(300_000), ..Options::default() }).unwrap();
    let scopes: Vec<_> = (0..500).map(|number| number.to_string()).collect();
    for (id, scope) in (0..).zip(&scopes) {
        engine.subscribe(Some(id), Subscription { scope: Some(scope), ..Subscription::new("//a[b='c']") }).unwrap();
    }
    let (version, mut caches) = (engine.store().index_all(), super::caches::Caches::default());
    for scope in &scopes {
        caches.enter(&version.view(Some(scope)), 0, 300_000, &mut Vec::new());
    }
    let searches = caches.scopes.iter().flat_map(|scope| &scope.searches).flat_map(|(_, search)| search);
    assert!((50_000..300_000).contains(&searches.map(|search| search.memory()).sum::<usize>()));
}

#[test]
fn a_scopes_caches_do_not_grow_with_the_names_of_others() {
    let (engine, scopes) = (Engine::new(), Vec::from_iter((0..2000).map(|number| format!("s{number}"))));
    for (id, scope) in (0..).zip(&scopes) {
        let xpath = format!("/{scope}[b='c']");
        engine.subscribe(Some(id), Subscription { scope: Some(scope), ..Subscription::new(&xpath) }).unwrap();
    }
    let (version, mut shard) = (engine.store().index_all(), super::Shard::new(0, engine.options(), Default::default()));
    let mut scanner = crate::parse::Scanner::new(engine.level(), engine.options().for_scanner());
    for (id, scope) in (0..).zip(&scopes) {
        let (view, message) = (version.view(Some(scope)), format!("<{scope}><b>c</b></{scope}>"));
        shard.enter(&view, engine.options(), &mut Vec::new());
        shard.run(&view, scanner.scan_str(&message).unwrap(), &[], engine.level());
        assert_eq!(shard.answers.ids, [id]);
    }
    let searches = shard.caches.scopes.iter().flat_map(|scope| &scope.searches).flat_map(|(_, search)| search);
    let most = searches.map(|search| search.memory()).max().unwrap();
    assert!(most < 10_000, "{most}");
}

#[test]
fn a_scope_that_has_lost_its_subscriptions_is_forgotten() {
    let engine = Engine::new();
    for scope in (0..100).map(|number| number.to_string()) {
        let refused = Subscription { scope: Some(&scope), ..Subscription::new("/a[") };
        engine.subscribe(None, refused).unwrap_err();
        engine.remove(engine.subscribe(None, Subscription { xpath: "/a", ..refused }).unwrap().0);
        assert_eq!(engine.stats().subscriptions, 0);
    }
    let writer = engine.store().shared.lock();
    assert_eq!((writer.numbers.len(), writer.drafts.len()), (0, 2));
}
