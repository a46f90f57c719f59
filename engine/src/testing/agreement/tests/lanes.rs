//! Each way to run the lanes, forced through its switch.

use super::{Generator, Style, agrees, pair_with, seeds};
use crate::tuning::{Mechanism, Threshold};

/// Checks twigs of structure alone, and returns how often compiled lanes, repeated feeds and sets were used.
fn uses_without(off: &[Mechanism]) -> [u64; 3] {
    for seed in seeds(6) {
        let mut pair = pair_with(seed, off, &[(Threshold::LaneWarmUp, 1), (Threshold::FewestForSets, 0)]);
        let mut generator = Generator::new(seed, Style::Structure);
        (0..900).for_each(|id| pair.put(id, generator.subscription()));
        (0..40).for_each(|_| pair.check(&generator.message(40)));
        assert!(pair.matches.min(pair.misses) > 400, "too one-sided to prove much");
    }
    [Mechanism::CompiledLanes, Mechanism::RepeatedFeeds, Mechanism::LaneSets].map(Mechanism::uses)
}

#[test]
fn structure_alone() {
    agrees(Style::Structure, 20, 900, 40);
}

#[test]
fn compiled() {
    let uses = uses_without(&[Mechanism::LaneSets]);
    assert!(matches!(uses, [(50..), (50..), 0]), "{uses:?}");
}

#[test]
fn compiled_with_every_feed() {
    let uses = uses_without(&[Mechanism::LaneSets, Mechanism::RepeatedFeeds]);
    assert!(matches!(uses, [(50..), 0, 0]), "{uses:?}");
}

#[test]
fn on_sets() {
    let uses = uses_without(&[Mechanism::CompiledLanes]);
    assert!(matches!(uses, [0, 0, (50..)]), "{uses:?}");
}

#[test]
fn swept() {
    assert_eq!(uses_without(&[Mechanism::CompiledLanes, Mechanism::LaneSets]), [0; 3]);
}

#[test]
fn at_every_width_of_set() {
    for seed in seeds(3) {
        let mut pair = pair_with(seed, &[Mechanism::CompiledLanes], &[(Threshold::FewestForSets, 0)]);
        let mut generator = Generator::new(seed, Style::Structure);
        (0..900).for_each(|id| pair.put(id, generator.subscription()));
        // The document counts as an element too, so the last size is swept.
        for elements in [255, 256, 511, 512, 1023, 1024, 2047, 2048] {
            // Names that no twig has keep the sets cheaper than a sweep.
            let (filler, before) = ("<other/>".repeat(elements - 61), Mechanism::LaneSets.uses());
            pair.check(&format!("<a>{}{filler}{}</a>", generator.xml_message(30), generator.xml_message(30)));
            assert_eq!(Mechanism::LaneSets.uses() - before, u64::from(elements < 2048), "{elements} with seed {seed}");
            pair.check(&generator.xml_message(elements));
        }
    }
}

#[test]
fn a_few_twigs_are_swept_until_the_warm_up_is_over() {
    let mut pair = pair_with(0, &[], &[]);
    pair.put(0, "/a[b]/c".into());
    (0..100).for_each(|_| pair.check("<a><b/><c/></a>"));
    assert_eq!([Mechanism::CompiledLanes, Mechanism::LaneSets].map(Mechanism::uses), [0; 2]);
    (0..1000).for_each(|_| pair.check("<a><b/><c/></a>"));
    assert!(Mechanism::CompiledLanes.uses() >= 500);
}
