//! Runs tests/cases.jsonl through every instruction set, with the usual cache and with none.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use crate::support::simd;
use crate::{Engine, Options};

struct Case {
    name: String,
    message: Vec<u8>,
    namespaces: Vec<(String, String)>,
    /// Each with whether it matches.
    subscriptions: Vec<(String, bool)>,
    is_malformed: bool,
}

/// Read when the tests run, so that the packaged crate compiles without the file.
fn cases() -> Vec<Case> {
    let file = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cases.jsonl")).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let parse = |line| {
        let case: Value = serde_json::from_str(line).unwrap();
        let namespaces = case["namespaces"].as_object().into_iter().flatten();
        let subscriptions = case["subscriptions"].as_array().into_iter().flatten();
        Case {
            name: text(&case["name"]),
            message: match case["message_base64"].as_str() {
                Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
                None => text(&case["message"]).into(),
            },
            namespaces: namespaces.map(|(prefix, uri)| (prefix.clone(), text(uri))).collect(),
            subscriptions: subscriptions.map(|pair| (text(&pair[0]), pair[1].as_bool().unwrap())).collect(),
            is_malformed: case["error"] == true,
        }
    };
    let cases: Vec<Case> = file.lines().map(parse).collect();
    assert!(!cases.is_empty() && cases.iter().all(|case| case.is_malformed || !case.subscriptions.is_empty()));
    cases
}

/// Gives the subscriptions that `is_chosen` picks by id to one engine, and checks its answers for them on each case.
fn check(cases: &[Case], is_chosen: impl Fn(u32) -> bool) {
    for (level, cache_bytes) in simd::levels().into_iter().flat_map(|level| [(level, None), (level, Some(0))]) {
        let engine = Engine::with_level(Options { cache_bytes, ..Options::default() }, level);
        let (mut ids, mut expected) = (0.., Vec::new());
        for case in cases {
            let mut namespaces = engine.namespaces();
            case.namespaces.iter().for_each(|(prefix, uri)| namespaces.bind(prefix, uri).unwrap());
            let chosen: Vec<_> = case.subscriptions.iter().zip(&mut ids).filter(|&(_, id)| is_chosen(id)).collect();
            chosen.iter().for_each(|((xpath, _), id)| _ = engine.add_with(*id, xpath, &namespaces).unwrap());
            expected.push(chosen);
        }
        let mut matcher = engine.matcher();
        // A message that has been seen takes other paths through the scanner and the caches.
        for (case, expected) in cases.iter().zip(&expected).cycle().take(4 * cases.len()) {
            let context = format!("{} on {level:?} with a cache of {cache_bytes:?}", case.name);
            let answer = matcher.matches(&case.message);
            assert_eq!(answer.is_err(), case.is_malformed, "{context}: {answer:?}");
            let Ok(matches) = answer else { continue };
            assert_eq!(matches.undecided(), [0_u32; 0], "{context}");
            for ((xpath, does_match), id) in expected {
                let times = matches.ids().iter().filter(|&found| found == id).count();
                assert_eq!(times, usize::from(*does_match), "{context}: {xpath}");
            }
        }
    }
}

#[test]
fn each_subscription_alone() {
    for case in cases().chunks(1) {
        (0..case[0].subscriptions.len() as u32).for_each(|only| check(case, |id| id == only));
    }
}

#[test]
fn the_subscriptions_of_each_case_together() {
    cases().chunks(1).for_each(|case| check(case, |_| true));
}

#[test]
fn all_cases_in_one_engine() {
    check(&cases(), |_| true);
}
