//! A short run of each target, on sound inputs and damaged ones.

use fastrand::Rng;

use super::*;
use crate::Engine;
use crate::testing::agreement::{Generator, Style};

fn exercise(target: fn(&[u8]), input: impl Fn(&mut Generator) -> Vec<u8>) {
    let (mut generator, mut rng) = (Generator::new(0, Style::Anything), Rng::with_seed(0));
    target(b"");
    for _ in 0..100 {
        let mut input = input(&mut generator);
        target(&input);
        let at = rng.usize(..input.len());
        input[at] = if rng.bool() { SEPARATOR } else { rng.u8(..) };
        target(&input);
    }
}

#[test]
fn targets_that_take_messages() {
    for target in [xml, json, simd] {
        exercise(target, |generator| generator.message(8).into());
    }
    exercise(records, |generator| [&[generator.rng().u8(..)], generator.message(8).as_bytes()].concat());
}

#[test]
fn targets_that_take_subscriptions() {
    exercise(expression, |generator| generator.subscription().into());
    exercise(pattern, |generator| generator.pattern(2)[1..].into());
    exercise(selector, |generator| generator.selector(2).into());
    exercise(index, |generator| (0..100).map(|_| generator.rng().u8(..)).collect());
    exercise(saved, |generator| {
        let engine = Engine::new();
        (0..3).for_each(|id| _ = engine.add(id, &generator.subscription()));
        engine.to_bytes()
    });
}
