//! Seeded checks against an engine, on random messages and on ones built to match.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use fastrand::Rng;

use super::witness::{Message, witness};
use super::{engine_of, namespaces, summary_of};
use crate::summary::proof::covers;
use crate::summary::read::{Reader, Source};
use crate::testing::agreement::{Generator, Style};
use crate::{Engine, Options, Summary};

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("XSIEVE_TEST_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

struct Case {
    options: Options,
    sources: Vec<Source>,
    messages: Vec<Message>,
    /// For each subscription, the messages that it matches.
    matched: Vec<BTreeSet<usize>>,
}

impl Case {
    /// Many of the subscriptions differ from the one before only in one constant.
    fn new(seed: u64, count: usize) -> Self {
        let mut generator = Generator::new(seed, Style::ALL[seed as usize % Style::ALL.len()]);
        let options = Options { ignore_namespaces: seed % 5 == 4, ..Options::default() };
        let (mut reader, mut rng, mut sources) = (Reader::new(&options), Rng::with_seed(seed), Vec::new());
        while sources.len() < count {
            let mut texts = vec![generator.subscription()];
            for _ in 0..rng.u8(..4) {
                let mut text = texts[texts.len() - 1].clone();
                let places: Vec<_> = text.match_indices(['x', 'y', '0', '1', '2', '3']).map(|(at, _)| at).collect();
                if let Some(at) = rng.choice(places) {
                    let others = if text.as_bytes()[at].is_ascii_digit() { ["1", "2", "3"] } else { ["x", "y", "yy"] };
                    text.replace_range(at..=at, others[rng.usize(..3)]);
                    texts.push(text);
                }
            }
            sources.extend(texts.iter().filter_map(|text| reader.source(text, &namespaces()).ok()));
        }
        let mut messages = Vec::new();
        for source in &sources {
            let properties = generator.properties().into_iter().map(|(name, value)| (name.into(), value)).collect();
            messages.extend([witness(&source.tree, &mut rng), witness(&source.tree, &mut rng)]);
            messages.push((generator.message(8), properties));
        }
        let engine = Engine::with_options(options.clone()).unwrap();
        for (id, source) in (0..).zip(&sources) {
            engine.add_with(id, &source.xpath, &namespaces()).unwrap();
        }
        let mut case = Self { options, matched: Vec::new(), sources, messages };
        case.matched = case.run(&engine);
        case
    }

    fn run(&self, engine: &Engine) -> Vec<BTreeSet<usize>> {
        let (mut matched, mut matcher) = (vec![BTreeSet::new(); engine.len()], engine.matcher());
        for (index, (message, properties)) in self.messages.iter().enumerate() {
            let properties = properties.iter().map(|(name, value)| (&**name, &**value));
            for &id in matcher.matches_with(message.as_bytes(), properties).expect(message).ids() {
                matched[id as usize].insert(index);
            }
        }
        matched
    }

    fn matched_by(&self, lines: &[crate::SummaryLine]) -> BTreeSet<usize> {
        self.run(&engine_of(lines, &self.options)).into_iter().flatten().collect()
    }

    /// Those that match few messages, since one that matches most would hide every fault.
    fn narrow(&self) -> Vec<u32> {
        (0..self.sources.len() as u32).filter(|&id| self.matched[id as usize].len() < self.messages.len() / 8).collect()
    }

    fn wanted(&self, ids: impl IntoIterator<Item = u32>) -> BTreeSet<usize> {
        ids.into_iter().flat_map(|id| &self.matched[id as usize]).copied().collect()
    }
}

#[test]
fn a_claimed_cover_holds() {
    let mut tested = 0;
    for seed in seeds(16) {
        let case = Case::new(seed, 120);
        for (general, wide) in case.sources.iter().zip(&case.matched).filter(|(general, _)| general.is_exact) {
            for (specific, narrow) in case.sources.iter().zip(&case.matched) {
                if covers(&general.tree, &specific.tree) {
                    let lost = narrow.difference(wide).next().map(|&index| &case.messages[index]);
                    assert_eq!(lost, None, "{} over {}", general.xpath, specific.xpath);
                    tested += usize::from(general.tree != specific.tree && !narrow.is_empty());
                }
            }
        }
    }
    assert!(tested > 3000, "{tested}");
}

#[test]
fn a_tree_is_written_with_the_meaning_of_its_subscription() {
    let (mut exact, mut written) = (0, 0);
    for seed in seeds(16) {
        let case = Case::new(seed + 100, 100);
        let (mut reader, engine) = (Reader::new(&case.options), Engine::with_options(case.options.clone()).unwrap());
        let texts = case.sources.iter().map(|source| reader.write(&source.tree, &namespaces()));
        let texts: Vec<_> = texts.enumerate().filter_map(|(index, text)| Some((index, text?))).collect();
        (0..).zip(&texts).for_each(|(id, (_, text))| _ = engine.add_with(id, text, &namespaces()).unwrap());
        for ((index, text), matched) in texts.iter().zip(case.run(&engine)) {
            let (source, own) = (&case.sources[*index], &case.matched[*index]);
            assert!(matched.is_superset(own) && (matched == *own || !source.is_exact), "{} as {text}", source.xpath);
            written += usize::from(source.is_exact);
        }
        exact += case.sources.iter().filter(|source| source.is_exact).count();
    }
    assert!(100 * written > 97 * exact, "{written} of {exact}");
}

#[test]
fn a_live_summary_stays_exact() {
    let mut merged = 0;
    for seed in seeds(16) {
        let (case, mut rng) = (Case::new(seed + 200, 60), Rng::with_seed(seed));
        let mut summary = Summary::with_options(case.options.clone()).unwrap();
        let (narrow, mut held, mut mirror) = (case.narrow(), BTreeSet::new(), BTreeMap::new());
        for _ in 0..12 {
            for id in (0..rng.usize(1..30)).filter_map(|_| rng.choice(&narrow).copied()) {
                assert_eq!(summary.remove(id), held.contains(&id));
                if !held.remove(&id) {
                    summary.add(id, &case.sources[id as usize].xpath, &namespaces()).unwrap();
                    held.insert(id);
                }
            }
            let (lines, changes) = (summary.lines(), summary.take_changes());
            changes.added.into_iter().for_each(|line| assert_eq!(mirror.insert(line.key, line), None));
            changes.removed.iter().for_each(|key| assert!(mirror.remove(key).is_some()));
            assert_eq!(mirror, lines.iter().map(|line| (line.key, line.clone())).collect());
            assert!(lines.len() <= held.len());
            assert_eq!(case.matched_by(&lines), case.wanted(held.iter().copied()), "seed {seed}: {lines:#?}");
            merged += usize::from(summary.merger.has_merged());
        }
        assert_eq!(case.matched_by(&summary.compacted()), case.wanted(held.iter().copied()), "seed {seed}");
        held.iter().for_each(|&id| assert!(summary.remove(id)));
        assert_eq!((summary.take_changes().removed.len(), summary.lines()), (mirror.len(), vec![]));
    }
    assert!(merged > 30, "{merged}");
}

#[test]
fn a_reduced_summary_loses_no_match() {
    let mut tight = 0;
    for seed in seeds(16) {
        let case = Case::new(seed + 300, 70);
        let (mut summary, narrow) = (Summary::with_options(case.options.clone()).unwrap(), case.narrow());
        narrow.iter().for_each(|&id| summary.add(id, &case.sources[id as usize].xpath, &namespaces()).unwrap());
        let samples: Vec<_> = case.messages.iter().map(|(message, _)| message.into()).collect();
        for (max, samples) in [(1, &samples[..]), (4, &[]), (8, &samples), (narrow.len() / 3 + 1, &samples)] {
            let lines = summary.reduced(NonZeroUsize::new(max).unwrap(), samples).unwrap();
            let matched = case.matched_by(&lines);
            assert!(lines.len() <= max && matched.is_superset(&case.wanted(narrow.clone())), "seed {seed}: {lines:#?}");
            tight += usize::from(matched.len() < case.messages.len());
        }
    }
    assert!(tight > 16, "{tight}");
}

/// A random twig, and one that maps into it: steps widened or skipped, branches dropped, tests loosened.
fn twig_and_image(rng: &mut Rng, depth: u32) -> [String; 2] {
    let name = rng.choice(["a", "b", "c", "p:a", "*"]).unwrap();
    let wider = rng.choice([name, name, name, "*", if name.ends_with('a') { "*:a" } else { name }]).unwrap();
    let [mut specific, mut general] = [name, wider].map(String::from);
    for _ in 0..rng.u8(..3) {
        let (on, value, slack) = (rng.choice([".", "@k", "@l"]).unwrap(), rng.i32(-3..9), rng.i32(0..3));
        let [narrow, wide] = match rng.u8(..if depth > 0 { 9 } else { 4 }) {
            0 => [format!("{on}>{value}"), format!("{on}>={}", value - slack)],
            1 => [format!("{on}='{value}'"), format!("{on}<={}", value + slack)],
            2 => [format!("{on}='{value}'"), format!("{on}=('{value}','x')")],
            3 => [format!("{on}={value}"), format!("{on}[.>={} and .<{}]", value - slack, value + 1)],
            _ => {
                let [below, image] = twig_and_image(rng, depth - 1);
                let [to, skip] = rng.choice([["", ""], ["", ""], ["", ".//"], [".//", ".//"], ["c/", ".//"]]).unwrap();
                [format!("{to}{below}"), format!("{skip}{image}")]
            }
        };
        specific += &format!("[{narrow}]");
        general.extend((rng.u8(..4) > 0).then(|| format!("[{wide}]")));
    }
    [specific, general]
}

#[test]
fn every_mapping_is_found_also_by_the_index() {
    for seed in seeds(6) {
        let mut rng = Rng::with_seed(seed);
        let mut twigs = Vec::new();
        while twigs.len() < 300 {
            let [specific, general] = twig_and_image(&mut rng, 3).map(|twig| format!("/r/{twig}"));
            assert!(crate::covers(&general, &specific, &namespaces()).unwrap(), "{general} over {specific}");
            twigs.extend([specific, general].into_iter().filter(|twig| twig.len() > 24));
        }
        rng.shuffle(&mut twigs);
        let mut summary = summary_of(&twigs);
        for round in 0..3 {
            let roots = summary.forest.roots();
            for (index, general) in roots.iter().enumerate() {
                let covered =
                    roots.iter().enumerate().find(|(at, one)| *at != index && covers(&general.tree, &one.tree));
                assert_eq!(covered.map(|(_, one)| &one.xpath), None, "under {}", general.xpath);
            }
            (round..300).step_by(3).for_each(|id| assert!(summary.remove(id)));
        }
    }
}
