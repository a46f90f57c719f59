//! The strategies of the trigger index, each forced through its switch or threshold.

use super::{Generator, Pair, Style, agrees, pair_with, seeds};
use crate::tuning::{Mechanism, Threshold};

const CUT_PATHS: [(Threshold, usize); 2] = [(Threshold::MostWholePaths, 0), (Threshold::MostShortLivedPaths, 0)];

fn check_styles(mut pair: Pair, seed: u64, styles: &[Style], subscriptions: u32, largest_message: usize) {
    let mut generators: Vec<_> = styles.iter().map(|&style| Generator::new(seed, style)).collect();
    (0..subscriptions).for_each(|id| pair.put(id, generators[id as usize % styles.len()].subscription()));
    pair.engine.prepare();
    (0..40).for_each(|round| pair.check(&generators[round % styles.len()].message(largest_message)));
    assert!(pair.matches.min(pair.misses) > 400, "too one-sided to prove much");
}

#[test]
fn long_rules() {
    agrees(Style::Rules, 12, 600, 30);
}

#[test]
fn long_spines_whether_or_not_their_paths_are_cut() {
    for seed in seeds(4) {
        let (pair, before) = (pair_with(seed, &[], &CUT_PATHS[..seed as usize % 2 * 2]), Mechanism::CutPaths.uses());
        check_styles(pair, seed, &[Style::Spines, Style::Anything, Style::Spines, Style::Ranges], 2000, 80);
        assert!(seed % 2 == 0 || Mechanism::CutPaths.uses() > before);
    }
}

#[test]
fn a_cut_path_still_needs_its_first_steps() {
    let mut pair = pair_with(0, &[], &CUT_PATHS);
    (0..)
        .zip(["/a/b/c='1'", "/a[@k>1]/b/c/d='1'", "/a/b[2]/c/@k='1'"])
        .for_each(|(id, text)| pair.put(id, text.into()));
    pair.engine.prepare();
    let inner = "<b/><b><c k='1'><d>1</d></c></b>";
    pair.check(&format!("<a k='2'>{inner}</a>"));
    pair.check(&format!("<z k='2'>{inner}</z>"));
    pair.check(&format!("<a k='2'><a k='2'>{inner}</a></a>"));
    pair.check("<b><c k='1'><d>1</d></c></b>");
    assert_eq!(pair.matches, 3);
    assert!(Mechanism::CutPaths.uses() > 0);
}

#[test]
fn one_alternative_of_an_or_is_no_exact_fact_for_all_of_it() {
    let mut pair = pair_with(0, &[], &[(Threshold::FewestPerKey, 1)]);
    // Each key is the trigger of its alternative, which leaves the substring beside it to be a fact.
    let either = "/r[d[@k='x'][contains(., 'tea')] or d[@k='y'][contains(., 'rum')] or e='gin']";
    pair.put(0, either.into());
    pair.put(1, format!("/r/f[starts-with(., '1234')] and not({either})"));
    pair.engine.prepare();
    for inner in ["<d k='x'>tea</d>", "<d k='y'>rum</d>", "<e>gin</e>", "<d k='x'>rum</d>"] {
        pair.check(&format!("<r><f>1234</f>{inner}</r>"));
    }
    assert_eq!(pair.matches, 4);
}

#[test]
fn a_string_in_thousands_of_lists_notes_only_some_of_them() {
    // Tests are counted by a hash with a random seed, so by chance a few rare users count as common.
    for (rule, notes, matches) in [
        ("/r/user[starts-with(., 'uN.')] and not(/r/host[.='test' or .='hN'])", 1..300, 10),
        ("/r/user='uN.' and /r/host[.='test' or .='hN']", 1..44, 20),
        ("/r/user='uN.' and not(/r/host[.='test' or .='hN'])", 0..12, 10),
    ] {
        let mut pair = pair_with(0, &[], &[]);
        (0..4000).for_each(|id| pair.put(id, rule.replace('N', &id.to_string())));
        pair.engine.prepare();
        let before = Mechanism::ListFacts.uses();
        pair.check("<r><user>nobody</user><host>test</host></r>");
        assert!(notes.contains(&(Mechanism::ListFacts.uses() - before)), "{rule}");
        for id in (0..4000).step_by(400) {
            for host in ["test", &format!("h{id}"), "other"] {
                pair.check(&format!("<r><user>u{id}.</user><host>{host}</host></r>"));
            }
        }
        assert_eq!(pair.matches, matches, "{rule}");
    }
}

#[test]
fn each_mechanism_is_used_while_it_is_on_and_only_then() {
    use Mechanism::*;
    let cases: [(Style, &[Mechanism]); 6] = [
        (Style::Rules, &[StateCache, KeySteps, Checks, NeedleGroups, ValueCache, ComputedCache, Facts, ListFacts]),
        (Style::Computed, &[ComputedValues, Solving, SharedConditions, PlainPaths]),
        (Style::Strings, &[Dictionaries, TinyNeedles]),
        (Style::Ranges, &[ThresholdLists, Boxes]),
        (Style::Typed, &[ImpliedBounds]),
        (Style::Anything, &[KeyFilter, ChildTable, SearchMemo, NegationGroups, Batches, Prefetch]),
    ];
    let thresholds = [
        (Threshold::FewestPerKey, 2),
        (Threshold::LongSearch, 4),
        (Threshold::SmallestGroup, 1),
        (Threshold::SmallestBatch, 2),
    ];
    for (style, mechanisms) in cases {
        let uses_without = |off: &[Mechanism]| -> Vec<u64> {
            let before: Vec<_> = mechanisms.iter().map(|mechanism| mechanism.uses()).collect();
            check_styles(pair_with(0, off, &thresholds), 0, &[style], 900, 30);
            mechanisms.iter().zip(before).map(|(mechanism, before)| mechanism.uses() - before).collect()
        };
        for ((mechanism, on), off) in mechanisms.iter().zip(uses_without(&[])).zip(uses_without(mechanisms)) {
            assert!(on > 0 && off == 0, "{mechanism:?} is used {on} times while on, and {off} times while off");
        }
    }
}

#[test]
fn a_template_keeps_its_watched_nodes_unless_keys_choose_them() {
    for (test, skips_walk) in [("/r/d[@k='N']/e='x'", true), ("/r/d[@k='N'][e][.='x']", false)] {
        let (mut pair, before) = (pair_with(0, &[], &[(Threshold::FewestPerKey, 1)]), Mechanism::StopCache.uses());
        (0..3).for_each(|id| pair.put(id, test.replace('N', &id.to_string())));
        pair.engine.prepare();
        (0..300).for_each(|round| pair.check(&format!("<r><d k='{}'><e>x</e></d></r>", round % 4)));
        assert_eq!((pair.matches, Mechanism::StopCache.uses() > before), (225, skips_walk), "{test}");
    }
}

#[test]
fn a_template_keeps_how_it_is_flattened() {
    for off in [&[][..], &[Mechanism::FlatTemplates]] {
        let (mut pair, before) = (pair_with(0, off, &[]), Mechanism::FlatTemplates.uses());
        (0..3).for_each(|id| pair.put(id, format!(r#"{{"a":{{"b":[{id}],"c":["x"]}}}}"#)));
        pair.engine.prepare();
        for round in 0..300 {
            pair.check(&format!(r#"{{"a.b":[[{}]],"a":{{"c":"x"}}}}"#, round % 4));
            pair.check(&format!(r#"{{"a":{{"b":{},"c":"x"}}}}"#, round % 4));
        }
        assert_eq!((pair.matches, Mechanism::FlatTemplates.uses() > before), (450, off.is_empty()));
    }
}
