//! Approximate subscriptions in the index.

use super::{Generator, Pair, Style, seeds};
use crate::Engine;

#[test]
fn approximate_twigs_as_they_come_and_go() {
    for seed in seeds(7) {
        let (mut pair, mut generator) = (Pair::new(seed), Generator::new(seed, Style::Approximate));
        for round in 0..10 {
            for _ in 0..[400, 3, 40][round % 3] {
                match generator.rng().u32(..300) {
                    id if generator.rng().u8(..4) == 0 => pair.remove(id),
                    id => pair.put(id, generator.subscription()),
                }
            }
            if round == 5 {
                pair.engine = Engine::from_bytes(&pair.engine.to_bytes()).unwrap();
                pair.matcher = pair.engine.matcher();
            }
            (0..4).for_each(|_| pair.check(&generator.message(25)));
        }
        assert!(pair.expressions.len() > 180, "too many are refused");
        assert!(pair.matches.min(pair.misses) > 400, "too one-sided to prove much");
    }
}
