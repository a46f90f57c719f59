//! Seeded property tests, and the fixed cases.

mod approximate;
mod cases;
mod computed;
mod crowds;
mod growth;
#[cfg(unix)]
mod guard_pages;
mod lanes;
mod triggers;

use fastrand::Rng;

use super::{Generator, Pair, Style};
use crate::expression::Parser;
use crate::plan::Planner;
use crate::plan::twig::{Twig, Write};
use crate::support::simd;
use crate::tuning::settable::Settings;
use crate::tuning::{Mechanism, Threshold};
use crate::{Engine, Namespaces};

/// The seeds take the SIMD levels in turn, so there is at least one for each.
/// More rounds for a long run: `XSIEVE_TEST_ROUNDS=1000 cargo test --release agreement`.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let usual = usual.max(simd::levels().len() as u64);
    0..std::env::var("XSIEVE_TEST_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

/// Makes a pair that has the given mechanisms off and the given thresholds. It has a cache, and no shards, whose
/// threads would have their own settings and counters.
fn pair_with(seed: u64, off: &[Mechanism], thresholds: &[(Threshold, usize)]) -> Pair {
    let mut suitable = (0..).filter(|seed: &u64| !seed.is_multiple_of(3) && seed % 5 != 1);
    let pair = Pair::new(suitable.nth(seed as usize).unwrap());
    let mut settings = Settings::usual();
    off.iter().for_each(|&mechanism| settings.are_on[mechanism as usize] = false);
    thresholds.iter().for_each(|&(threshold, value)| settings.thresholds[threshold as usize] = value);
    settings.apply();
    pair
}

fn agrees(style: Style, usual_rounds: u64, subscriptions: u32, largest_message: usize) {
    for seed in seeds(usual_rounds) {
        let (mut pair, mut generator) = (Pair::new(seed), Generator::new(seed, style));
        // Few subscriptions leave most nodes unwatched, and many share keys and words.
        let count = if seed % 3 == 2 { 30 } else { subscriptions };
        (0..count).for_each(|id| pair.put(id.wrapping_mul(0x9e37_79b1), generator.subscription()));
        for _ in 0..40 {
            pair.properties = generator.properties();
            pair.check(&generator.message(largest_message));
        }
        assert!(count < subscriptions || pair.matches.min(pair.misses) > 400, "too one-sided to prove much");
    }
}

#[test]
fn functions_and_properties_beyond_xpath_1() {
    agrees(Style::Extended, 8, 900, 20);
}

#[test]
fn crowds_of_each_form_and_newly_added_properties() {
    for seed in seeds(5) {
        let (mut pair, mut generator) = (Pair::new(seed), Generator::new(seed, Style::Extended));
        for id in 0..3000 {
            let path = ["a", ".", "@k", "b/a"][id as usize % 4];
            let tests = [path, "b"].map(|path| format!("[{}]", generator.extended_test(path.into())));
            pair.put(id, format!("//*{}", tests[..1 + id as usize % 3 / 2].concat()));
        }
        for id in 3000..3030 {
            pair.put(id, format!("$k='{}'", generator.value()));
            pair.properties = generator.properties();
            pair.check(&generator.message(12));
        }
        assert!(pair.matches.min(pair.misses) > 10_000, "too one-sided to prove much");
    }
}

#[test]
fn types_inner_messages_and_other_languages() {
    agrees(Style::Typed, 10, 1200, 20);
}

#[test]
fn sequences_variables_and_typed_values() {
    agrees(Style::Sequences, 10, 1200, 20);
}

#[test]
fn patterns_alone_and_newly_added() {
    for seed in seeds(4) {
        let (mut pair, mut generator) = (Pair::new(seed), Generator::new(seed, Style::Typed));
        for id in 0..400 {
            pair.put(id, generator.pattern(2));
            (id % 8 == 0 && id > 100).then(|| pair.check(&generator.message(20)));
        }
        assert!(pair.matches.min(pair.misses) > 400, "too one-sided to prove much");
    }
}

#[test]
fn steps_up_and_sideways() {
    agrees(Style::Ordered, 6, 600, 30);
}

#[test]
fn an_ordered_twig_is_woken_by_its_unordered_twig() {
    fn write_waking_part(twig: Twig, code: &mut Vec<u64>) {
        match twig.kind() {
            kind if !kind.can_trigger() => {}
            kind if !kind.has_children() => twig.copy_to(code),
            kind => {
                let at = code.open(kind, twig.operand());
                twig.children().for_each(|child| write_waking_part(child, code));
                code.close(at);
            }
        }
    }
    let twig_of = |text: &str| {
        let (mut planner, mut parser, mut code) = (Planner::default(), Parser::default(), Vec::new());
        // The first twig numbers the names, so that both have them alike.
        for text in ["/a/b/c/d", text] {
            code.clear();
            planner.plan(parser.parse(text, &Namespaces::new(), false).unwrap(), &mut code);
        }
        let mut waking = Vec::new();
        write_waking_part(Twig::at(&code, 0), &mut waking);
        waking
    };
    for (ordered, unordered) in [
        ("/a/b[following-sibling::c='1']", "/a[b][c='1']"),
        ("/a/b/preceding-sibling::c[2]/following-sibling::d", "/a[b][d][c]"),
        ("/a//b/following-sibling::c", "/a[.//b][.//c]"),
        ("/a/b[following::c[d>1]]", "/a/b and //c[d>1]"),
        ("/a/b/c[../../d='1']", "/a[b/c][d='1']"),
        ("//a/@b[../c]", "//a[@b][c]"),
        ("/a//b/../c", "/a[.//b][.//c]"),
        ("//a[ancestor::b[@c='1']]", "//a and //b[@c='1']"),
        ("/a/b[/a/c='1']", "/a/b and /a/c='1'"),
    ] {
        assert_eq!(twig_of(ordered), twig_of(unordered), "{ordered}");
    }
}

#[test]
fn any_expression() {
    agrees(Style::Anything, 20, 600, 40);
}

#[test]
fn threshold_lists_and_boxes() {
    agrees(Style::Ranges, 10, 900, 25);
}

#[test]
fn prefixes_and_substrings() {
    agrees(Style::Strings, 10, 1500, 8);
}

#[test]
fn messages_large_enough_for_searches_to_be_remembered() {
    agrees(Style::Anything, 3, 150, 1200);
    agrees(Style::Ranges, 2, 150, 1200);
}

#[test]
fn any_history_of_changes() {
    for seed in seeds(10) {
        let (mut pair, mut generator, mut rng) =
            (Pair::new(seed), Generator::new(seed, Style::Anything), Rng::with_seed(seed));
        // Dense ids and sparse ones are struck out in different ways.
        let spread = if seed % 2 == 0 { 1 } else { 0x9e37_79b1 };
        for round in 0..60 {
            let burst = if round == 30 && seed % 4 == 0 { 15_000 } else { [1, 1, 3, 20, 140, 300][rng.usize(..6)] };
            for _ in 0..burst {
                match rng.u32(..300).wrapping_mul(spread) {
                    id if rng.u8(..5) < 2 => pair.remove(id),
                    id => pair.put(id, generator.subscription()),
                }
            }
            match rng.u8(..8) {
                0 => pair.engine.prepare(),
                1 => pair.matcher = pair.engine.matcher(),
                2 => std::thread::sleep(std::time::Duration::from_millis(20)),
                3 if round % 4 == 0 => {
                    pair.engine = Engine::from_bytes(&pair.engine.to_bytes()).unwrap();
                    pair.matcher = pair.engine.matcher();
                }
                _ => {}
            }
            pair.check(&generator.message(30));
        }
    }
}

#[test]
fn twigs_past_the_planners_limits() {
    let mut pair = Pair::new(0);
    let any_of =
        |name: &str, count: u32| (0..count).map(|value| format!("{name}='{value}'")).collect::<Vec<_>>().join(" or ");
    let texts = [
        format!("/r[{}]", any_of("a", 10_000)),
        format!("/r[{}][{}]", any_of("a", 3000), any_of("b", 3000)),
        format!("/r[not({})]", any_of("a", 10_000)),
        "/a".repeat(70),
        format!("not({}='x')", "/a".repeat(70)),
        format!("contains({}, 'x')", "/a".repeat(22)),
        format!("{}[@k]", "//a".repeat(30)),
        format!("/a[@k='1']{}/b", "//a".repeat(14)),
        "//a".repeat(30),
    ];
    texts.into_iter().zip(0..).for_each(|(text, id)| pair.put(id, text));
    assert_eq!(pair.expressions.len(), 9);
    for (a, b) in [(0, 0), (2999, 2999), (2999, 3000), (9999, 1), (10_000, 1)] {
        pair.check(&format!("<r><a>{a}</a><b>{b}</b></r>"));
    }
    for depth in [21, 22, 69, 70, 200] {
        pair.check(&format!("{}x{}", "<a k='1'>".repeat(depth), "</a>".repeat(depth)));
    }
}

#[test]
fn more_hits_than_are_kept_at_once() {
    let mut pair = Pair::new(0);
    for (id, text) in
        (0..).zip(["/r[a='1'][z='2']", "/r[a='1'][z='3']", "//a[.>0][../z]", "/r[z='2']/a[last()][.='1']"])
    {
        pair.put(id, text.into());
    }
    pair.check(&format!("<r>{}<z>2</z></r>", "<a>1</a>".repeat(70_000)));
    assert_eq!(pair.matches, 3);
}

#[test]
fn twigs_and_messages_that_differ_only_in_values() {
    for seed in seeds(10) {
        let (mut pair, mut generator) = (Pair::new(seed), Generator::new(seed, Style::Anything));
        for group in 0..40 {
            let varied = generator.rng().u8(..);
            (0..20).for_each(|n| pair.put(group * 20 + n, generator.variant(n.into(), varied).subscription()));
            generator.subscription();
        }
        for _ in 0..10 {
            (0..8).for_each(|n| pair.check(&generator.variant(n, u8::MAX).message(12)));
            generator.message(12);
        }
        assert!(pair.matches.min(pair.misses) > 400, "too one-sided to prove much");
    }
}
