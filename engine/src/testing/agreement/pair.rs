//! Holds an engine's answers to the evaluator's.

use std::collections::BTreeMap;

use crate::document::{Decoded, Document};
use crate::expression::eval::Evaluator;
use crate::expression::{Expression, Parser};
use crate::parse::{ScanOptions, Scanner};
use crate::store::Layout;
use crate::support::simd;
use crate::tuning::settable::Settings;
use crate::{Engine, Matcher, Namespaces, Options};

/// An engine, and beside it the same subscriptions for the evaluator alone.
pub(crate) struct Pair {
    pub(crate) engine: Engine,
    pub(crate) matcher: Matcher,
    /// Passed with each message.
    pub(crate) properties: Vec<(&'static str, String)>,
    /// Those of the thread when it was made. They must be applied again after another pair was in use.
    pub(crate) settings: Settings,
    namespaces: Namespaces,
    pub(super) expressions: BTreeMap<u32, (String, Expression)>,
    pub(super) matches: usize,
    pub(super) misses: usize,
}

impl Pair {
    /// The seed chooses the SIMD level, the size of the cache, the shards, the costs and whether namespaces count.
    /// An odd one also switches mechanisms off and moves thresholds, for this thread.
    pub(crate) fn new(seed: u64) -> Self {
        Self::with_settings(seed, if seed % 2 == 1 { Settings::drawn(seed) } else { Settings::usual() })
    }

    /// As [`Self::new`], but the seed has no say in the mechanisms and thresholds.
    pub(crate) fn with_settings(seed: u64, settings: Settings) -> Self {
        settings.apply();
        let levels = simd::levels();
        let cache_bytes = [None, Some(0), None, Some(40_000), None][seed as usize % 5];
        let costs = super::approximate::costs(seed);
        let options = Options { cache_bytes, costs, ignore_namespaces: seed % 7 == 6, ..Options::default() };
        // The period is not that of the four SIMD levels of x86-64, or only one level would get shards.
        let shards = if seed > 0 && seed.is_multiple_of(3) { 3 } else { 1 };
        let layout = Layout { fewest_to_split: 20, ..Layout::new(&options, shards) };
        let engine = Engine::with_layout(layout, options, levels[seed as usize % levels.len()]);
        let mut namespaces = Namespaces::new();
        namespaces.bind("p", "urn:p").unwrap();
        Self {
            matcher: engine.matcher(),
            engine,
            properties: Vec::new(),
            settings,
            namespaces,
            expressions: BTreeMap::new(),
            matches: 0,
            misses: 0,
        }
    }

    pub(crate) fn put(&mut self, id: u32, text: String) {
        let mut parser = Parser::default().with_costs(&self.engine.options().costs);
        match parser.parse_as_written(&text, &self.namespaces, self.engine.options().ignore_namespaces) {
            Ok(expression) => {
                let was_there = self.expressions.insert(id, (text.clone(), expression.clone())).is_some();
                assert_eq!(self.engine.add_with(id, &text, &self.namespaces).is_err(), was_there);
                assert!(!was_there || self.engine.replace_with(id, &text, &self.namespaces).unwrap());
            }
            Err(_) => assert!(self.engine.replace_with(id, &text, &self.namespaces).is_err()),
        }
    }

    pub(crate) fn remove(&mut self, id: u32) {
        assert_eq!(self.engine.remove(id), self.expressions.remove(&id).is_some());
    }

    pub(crate) fn check(&mut self, message: &str) {
        assert_eq!(self.compare(message.as_bytes()), Some(0), "refused or undecided: {message}");
    }

    /// Returns how many subscriptions ran out of budget on either side, or none if both refuse the message.
    pub(crate) fn compare(&mut self, message: &[u8]) -> Option<usize> {
        let mut scanner = Scanner::new(simd::levels()[0], ScanOptions::default());
        let properties: Vec<_> = self.properties.iter().map(|(name, value)| (*name, &**value)).collect();
        let answer = match properties[..] {
            [] => self.matcher.matches(message),
            _ => self.matcher.matches_with(message, properties.iter().copied()),
        };
        let (tape, shown) = (scanner.scan(message), message.escape_ascii());
        assert_eq!(answer.as_ref().err(), tape.as_ref().err(), "{shown}");
        let (mut decoded, mut evaluator) = (Decoded::default(), Evaluator::default());
        let (document, answer) = (Document::new(tape.ok()?, &mut decoded).with_properties(&properties), answer.ok()?);
        let mut found = answer.ids().to_vec();
        found.sort_unstable();
        let (mut count, mut undecided) = (0, 0);
        for (id, (text, expression)) in &self.expressions {
            let is_found = found.binary_search(id).is_ok();
            match evaluator.matches(expression, &document) {
                Ok(expected) if !answer.undecided().contains(id) => {
                    assert_eq!(is_found, expected, "{text} on {shown} {properties:?}")
                }
                _ => undecided += 1,
            }
            count += usize::from(is_found);
        }
        assert_eq!(found.len(), count, "an id is repeated or was removed, on {shown}");
        assert_eq!(self.engine.len(), self.expressions.len());
        self.matches += count;
        self.misses += self.expressions.len() - count;
        Some(undecided)
    }
}
