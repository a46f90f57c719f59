//! Computed values give the evaluator's answers, and spare it the subscriptions that test them.

use super::{Generator, Pair, Style, agrees, pair_with, seeds};
use crate::tuning::Mechanism;
use crate::{Engine, SubscriptionKind};

#[test]
fn arithmetic_and_functions() {
    agrees(Style::Computed, 12, 1200, 12);
}

#[test]
fn crowds_that_differ_only_in_their_constants() {
    for seed in seeds(6) {
        let (mut pair, mut generator) = (Pair::new(seed), Generator::new(seed, Style::Computed));
        let templates = [
            "//*[a > b + N]",
            "//*[@k * N <= @l]",
            "//*[N - @k = @l]",
            "//*[number(a) != b - N]",
            "//*[a div N > b * 2 + 1]",
            "/*[a * 0.1 + 0.2 >= N]",
            "//*[not(@k + @l > N)]",
            "/*/a + /*/b = N",
            "count(//a) < N or /*[@k = @l]",
            "sum(/*/*[@k = N]/@l) > 0",
            "//*[contains('x N 2', @k)]",
            "//node()[. = 'N']",
            "//*[@k = 'N' or a[2] or b[@k > 0][not(@l)]]",
            "//*[a = 'x' or not(@k <= N)]",
            "//*[@k > N and @l < N and a > N and b < N]",
        ];
        for id in 0..1500 {
            let parts = templates[id as usize % templates.len()].split('N');
            let number = |generator: &mut Generator| match generator.value().parse::<f64>() {
                Ok(number) if number.is_finite() => {
                    number + f64::from(generator.rng().i8(-1..=1)) * number * f64::EPSILON
                }
                _ => generator.rng().f64() * 3.0,
            };
            let text = parts.map(String::from).reduce(|text, part| format!("{text}{:e}{part}", number(&mut generator)));
            pair.put(id, text.unwrap());
        }
        (0..60).for_each(|_| pair.check(&generator.message(10)));
        assert!(pair.matches.min(pair.misses) > 4000, "too one-sided to prove much");
    }
}

#[test]
fn no_subscriber_is_evaluated_for_a_value_that_others_test() {
    for form in [
        "/a/b > 7 * N",
        "/a/b = concat('N', \"'\", 's')",
        "/a/b > /a/c + N",
        "/a[b > c * 1.1 + N]",
        "/a[b > c * N + 1]",
        "/a[(b - N) * c > 100]",
        "substring(/a/b, 1, 8) = 'N'",
        "count(/a/b) < N",
        "local-name(/*) = 'xN'",
        "/a/*[name() = 'xN']",
        "//comment()[contains(., 'N')]",
        "contains('N other', /a/b)",
        "(/a/b = 'N') = true()",
        "/a/b = 'N' or /a/b = /a/c",
        "/a/b > N and matches(/a/c, '\\d{5}')",
    ] {
        let engine = Engine::new();
        (1..=300).for_each(|id| _ = engine.add(id, &form.replace('N', &id.to_string())).unwrap());
        let stats = engine.stats();
        // The first to have a condition cannot know that others will.
        assert!(stats.expressions == 300 && stats.evaluated <= 1, "{form}: {stats:?}");
    }
}

#[test]
fn a_value_is_computed_once_for_a_message_and_only_where_it_is_needed() {
    let mut pair = pair_with(0, &[], &[]);
    (0..200).for_each(|id| pair.put(id, format!("sum(/a/b) - /a/c > {id}")));
    (290..310).for_each(|id| pair.put(id, format!("/a/c = 'k{id}' and count(//b[. > {id}]) = 2")));
    pair.engine.prepare();
    let computed = |pair: &mut Pair, message: &str| {
        let before = Mechanism::ComputedValues.uses();
        pair.check(message);
        Mechanism::ComputedValues.uses() - before
    };
    assert_eq!(computed(&mut pair, "<z><b>1</b></z>"), 0);
    assert_eq!(computed(&mut pair, &format!("<a>{}</a>", "<b>1</b><c>0</c>".repeat(50))), 1);
    assert_eq!(computed(&mut pair, "<a><b>500</b><b>500</b><c>k300</c></a>"), 2);
    assert_eq!(pair.matches, 51);
}

#[test]
fn values_that_each_subscriber_has_alone_are_left_to_the_evaluator() {
    for (form, message, most_woken) in [
        ("/p[(x - N) * (x - N) + (y - N.5) * (y - N.5) < 1]", "<p><x>700</x><y>700.5</y></p>", 1000),
        ("/p[x mod (N + 1) = 700]", "<p><x>700</x></p>", 1000),
        ("sum(/p/x[@k = 'N']) > 5", "<p><x k='700'>6</x></p>", 34),
        ("not(count(/p/x[@k = 'N']) < 2)", "<p><x k='700'/><x k='700'/></p>", 34),
        ("not(number(/p/x[@k = 'N']) > 5)", "<p><x k='3'>6</x><x k='701'>6</x></p>", 34),
    ] {
        let engine = Engine::new();
        for id in 0..1000 {
            assert_eq!(engine.add(id, &form.replace('N', &id.to_string())), Ok(SubscriptionKind::Computed), "{form}");
        }
        let mut explanation = engine.explain_index();
        explanation.measure::<str, str>(message, []).unwrap();
        assert!(engine.stats().evaluated > 900 && explanation.costliest().len() <= most_woken, "{form}");
        assert!(engine.matcher().matches_str(message).unwrap().ids().contains(&700), "{form}");
    }
}

#[test]
fn words_in_deeply_nested_text_are_still_looked_up() {
    let engine = Engine::new();
    (0..200).for_each(|id| _ = engine.add(id, &format!("//a[contains-word(., 'w{id}')]")).unwrap());
    let message = format!("{}{} w7{}", "<a>".repeat(1000), "t".repeat(20_000), "</a>".repeat(1000));
    let mut explanation = engine.explain_index();
    explanation.measure::<str, str>(&message, []).unwrap();
    assert_eq!(explanation.costliest().len(), 1, "only the one value is worked out, and no subscription");
    assert_eq!(engine.matcher().matches_str(&message).unwrap().ids(), [7]);
}

#[test]
fn a_test_of_the_written_name_is_a_step() {
    let engine = Engine::new();
    for (id, xpath) in
        (0..).zip(["/*[name() = 'p:a'] = 1", "/*[name() = 'a'] = 1", "/*:a = 1", "/*/@*[name() = 'p:k']"])
    {
        assert_eq!(engine.add(id, xpath), Ok(SubscriptionKind::Indexed));
    }
    let mut matcher = engine.matcher();
    for (message, ids) in [
        ("<p:a xmlns:p='u' p:k=''>1</p:a>", &[0, 2, 3][..]),
        ("<q:a xmlns:q='u' q:k=''>1</q:a>", &[2]),
        ("<a xmlns='u'>1</a>", &[1, 2]),
        (r#"{"p:a": 1}"#, &[0]),
    ] {
        let mut found = matcher.matches_str(message).unwrap().ids().to_vec();
        found.sort_unstable();
        assert_eq!(found, ids, "{message}");
    }
}

#[test]
fn the_kind_does_not_depend_on_other_subscriptions() {
    let engine = Engine::new();
    for id in 0..3 {
        assert_eq!(engine.add(id, &format!("/a/b > {id} and /a/c = /a/d")), Ok(SubscriptionKind::Evaluated));
        assert_eq!(engine.add(10 + id, &format!("/a/b = {id} and /a/c = /a/d")), Ok(SubscriptionKind::Narrowed));
        let solved = format!("/a[b * (c + {id}) = 1 and x = y]");
        assert_eq!(engine.add(20 + id, &solved), Ok(SubscriptionKind::Evaluated));
    }
}

#[test]
fn the_order_of_ranges_does_not_matter() {
    let on_attributes = ("@", "<i x='9000' y='9000' z='5000'/>");
    let on_children = ("", "<i><x>9000</x><y>9000</y><z>5000</z></i>");
    for (order, (axis_sign, message)) in
        [([0, 1, 2], on_attributes), ([2, 0, 1], on_attributes), ([1, 2, 0], on_attributes), ([0, 1, 2], on_children)]
    {
        let (mut pair, mut rng) = (pair_with(0, &[], &[]), fastrand::Rng::with_seed(1));
        for id in 0..20_000 {
            let tests = order.map(|axis| match (["x", "y", "z"][axis], rng.u32(..10_000)) {
                ("z", low) => format!("{axis_sign}z > {low} and {axis_sign}z < {}", low + 2),
                (name, low) => format!("{axis_sign}{name} > {low}"),
            });
            pair.put(id, format!("//i[{}]", tests.join(" and ")));
        }
        pair.engine.prepare();
        let before = Mechanism::AxisTrees.uses();
        pair.check(message);
        assert_eq!(Mechanism::AxisTrees.uses() - before, 1);
    }
}

#[test]
fn a_pattern_that_lists_literals_is_indexed_however_long() {
    let mut rng = fastrand::Rng::with_seed(1);
    let hashes: Vec<String> = (0..4000).map(|_| (0..64).map(|_| rng.digit(16)).collect()).collect();
    let mut pair = Pair::new(0);
    let forms = ["^(L)$", "L", "^x(?:L)", "(L)$", "(?i)^(L)$"];
    for (id, (count, form)) in (0..).zip([4000, 70].into_iter().flat_map(|count| forms.map(|form| (count, form)))) {
        let test = format!("matches(/a/b, '{}')", form.replace('L', &hashes[..count].join("|")));
        pair.put(2 * id, test.clone());
        pair.put(2 * id + 1, format!("/a and not({test})"));
    }
    assert_eq!((pair.engine.len(), pair.engine.stats().evaluated), (20, 10));
    let (early, late) = (&hashes[7], &hashes[3999]);
    for (value, count) in [
        (early.clone(), 8),
        (late.clone(), 4),
        (format!("x{late}"), 3),
        (format!("x{early}y"), 4),
        (late.to_uppercase(), 1),
        (late[1..].into(), 0),
    ] {
        let message = format!("<a><b>{value}</b></a>");
        pair.check(&message);
        assert_eq!(pair.matcher.matches_str(&message).unwrap().ids().iter().filter(|&id| id % 2 == 0).count(), count);
    }
}
