//! Targets whose input makes subscriptions.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::SEPARATOR;
use crate::Engine;
use crate::expression::Language;
use crate::testing::agreement::{Generator, Pair, Style};
use crate::tuning::settable::Settings;

/// Between them they have every kind of node.
const MESSAGES: [&str; 2] = [
    "<?a x?><a xmlns:q='urn:p' k='1' xml:lang='en'><b l='x' xml:id='x'>2</b> x  y <!--x--><q:a q:k='é'><c/>-0.5</q:a><b/></a>",
    r#"{"a":{"b":[1,"x",[2.50]],"c":null},"b":"xy"}"#,
];
const PROPERTIES: [(&str, &str); 4] = [("a", "1"), ("b", "xy"), ("b", ""), ("t", "true")];
/// The first seeds of [`Pair::new`], which have every size of cache at every SIMD level.
const CONFIGURATIONS: u8 = 20;

/// Makes the matcher do the work of all shards itself, so that no threads are started for each input.
fn unthreaded(mut pair: Pair) -> Pair {
    pair.matcher.spread_over_workers(false);
    pair
}

/// Parses, plans and indexes an expression, and matches it as the evaluator does. A message may follow it. It is
/// explained too, and asked for its results.
pub fn expression(input: &[u8]) {
    agrees(input);
    explained(input);
}

fn agrees(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == SEPARATOR);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let mut pair = unthreaded(Pair::new(input.len() as u64 % u64::from(CONFIGURATIONS)));
    pair.put(0, text.to_string());
    if pair.engine.is_empty() {
        if let Err(error) = pair.engine.add(0, &text) {
            assert!(error.offset().is_none_or(|offset| text.is_char_boundary(offset)), "{error}");
            assert!(!error.to_string().is_empty());
        }
        return;
    }
    for message in MESSAGES.map(str::as_bytes).into_iter().chain(parts) {
        pair.compare(message);
    }
}

/// As [`expression`], for the text after the `{` of a pattern.
pub fn pattern(input: &[u8]) {
    expression(&[b"{", input].concat());
}

/// The same for a selector.
pub fn selector(input: &[u8]) {
    expression(&[b"selector: ", input].concat());
}

fn explained(input: &[u8]) {
    let (engine, input) = (Engine::new(), String::from_utf8_lossy(input));
    let (text, message) = input.split_once(char::from(SEPARATOR)).unwrap_or((&input, MESSAGES[1]));
    match engine.add(0, text) {
        Err(_) if Language::of(text).is_none() => {}
        // The XPath that is written for a text must be sound. Only the limits may refuse it.
        Err(error) => assert!(!error.cause().contains("a path") || error.cause().contains("XPath"), "{error}"),
        Ok(_) => {
            let explained = engine.explain_with(text, &engine.namespaces(), message, PROPERTIES);
            let mut matcher = engine.matcher();
            if let (Ok(explained), Ok(matches)) =
                (explained, matcher.results_with(message, PROPERTIES).map(|results| results.matches()))
            {
                assert!(explained.matched() != matches.ids().is_empty() || !matches.undecided().is_empty());
            }
        }
    }
}

/// Loads a saved engine, whose checksum is first put right. One that loads must be whole, and save as the same.
pub fn saved(file: &[u8]) {
    _ = Engine::from_bytes(file);
    let Some((framed, _)) = file.split_last_chunk::<4>() else { return };
    let Ok(engine) = Engine::from_bytes(&[framed, &crc32fast::hash(framed).to_le_bytes()].concat()) else { return };
    let (again, subscriptions) = (Engine::from_bytes(&engine.to_bytes()).unwrap(), list(&engine));
    assert_eq!((again.options(), again.namespaces()), (engine.options(), engine.namespaces()));
    assert_eq!((&list(&again), engine.len()), (&subscriptions, subscriptions.len()));
    let mut matcher = engine.matcher();
    for message in MESSAGES {
        if let Ok(matches) = matcher.matches_str(message) {
            assert!(matches.ids().iter().all(|id| subscriptions.contains_key(id)));
        }
    }
    assert!(subscriptions.keys().all(|&id| engine.remove(id)) && engine.is_empty());
    assert!(matcher.matches_str(MESSAGES[0]).ok().is_none_or(|matches| matches.ids().is_empty()));
}

fn list(engine: &Engine) -> BTreeMap<u32, String> {
    let mut subscriptions = BTreeMap::new();
    for (id, subscription) in engine.subscriptions().iter() {
        assert_eq!(subscriptions.insert(id, format!("{subscription:?}")), None, "{id} is repeated");
    }
    subscriptions
}

/// Takes the input as the generator's choices: of adds, removes and messages. The index must answer as the evaluator.
///
/// The first byte chooses the configuration and the style. The second draws the mechanisms and thresholds, so that a
/// few subscriptions reach the strategies that otherwise take a crowd.
pub fn index(input: &[u8]) {
    thread_local! {
        static WARM: RefCell<Vec<Pair>> =
            (0..CONFIGURATIONS.into()).map(Pair::new).map(unthreaded).collect::<Vec<_>>().into();
    }
    let [first, second, script @ ..] = input else { return };
    let (configuration, style) =
        (first % CONFIGURATIONS, Style::ALL[usize::from(first / CONFIGURATIONS) % Style::ALL.len()]);
    let settings = if second.is_multiple_of(8) { Settings::usual() } else { Settings::drawn((*second).into()) };
    // A fault that the new engine shows needs no earlier input to come again.
    follow(script, style, &mut unthreaded(Pair::with_settings(configuration.into(), settings)));
    // An engine that lasts has merged segments and full caches, but costs the evaluator several times as much.
    if script.len().is_multiple_of(4) {
        WARM.with_borrow_mut(|warm| {
            let pair = &mut warm[usize::from(configuration)];
            pair.settings.apply();
            follow(script, style, pair);
        });
    }
}

fn follow(script: &[u8], style: Style, pair: &mut Pair) {
    let mut generator = Generator::following(script);
    generator.style = style;
    let mut message = generator.message(12);
    while generator.has_script_left() {
        // Dense ids and sparse ones are struck out in different ways.
        let id = generator.rng().u32(..64).wrapping_mul(if style == Style::Spines { 0x9e37_79b1 } else { 1 });
        match generator.rng().u8(..32) {
            0..14 => pair.put(id, generator.subscription()),
            // Twigs that differ only in a value are indexed as a group.
            14 | 15 => {
                let varied = generator.rng().u8(..);
                for step in 1..generator.rng().u32(2..=16) {
                    pair.put(id.wrapping_add(step), generator.variant(step.into(), varied).subscription());
                }
                pair.put(id, generator.subscription());
            }
            16..20 => pair.remove(id),
            // A script can spell out only a few subscriptions, so one byte stands for several here.
            20 => {
                let mut several = Generator::new(generator.rng().u64(..), generator.style);
                (0..8).for_each(|step| pair.put(id.wrapping_add(step), several.subscription()));
            }
            21 => generator.style = Style::ALL[generator.rng().usize(..Style::ALL.len())],
            22..25 => pair.engine.prepare(),
            25 => pair.check(&message),
            // Markup that repeats is recognised, and what it led to is reused.
            26 | 27 => {
                let varied = generator.rng().u8(..);
                (0..5).for_each(|seed| pair.check(&generator.variant(seed, varied).message(12)));
                message = generator.message(12);
                pair.check(&message);
            }
            _ => {
                (pair.properties, message) = (generator.properties(), generator.message(30));
                pair.check(&message);
            }
        }
    }
    pair.engine.prepare();
    // Paths and values are cached from their second sighting on.
    (0..3).for_each(|_| pair.check(&message));
}
