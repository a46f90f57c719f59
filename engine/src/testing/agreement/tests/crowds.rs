//! Agreement on the paths that only a large or crowded index, or a long life, leads to.

use fastrand::Rng;

use super::{Generator, Pair, Style, seeds};
use crate::index::deferred::Effect;

#[test]
fn deep_trees_of_boxes_and_threshold_lists_that_fire_often() {
    for seed in seeds(2) {
        let (mut pair, mut rng) = (Pair::new(seed), Rng::with_seed(seed));
        // Neighbours here are one number as `f32`.
        let mut number = || f64::from(rng.i32(-40..40)) + f64::from(rng.i32(-1..2)) * 1e-9;
        for id in 0..7000 {
            let (x, y, width) = (number(), number(), number().abs());
            let tests = match id % 7 {
                0 => format!("[@x>{x}][not(z)]"),
                1 => format!("[y<={y}]"),
                _ => format!("[@x>={x}][@x<{}][y>{y}][y<={}]", x + width, y + width),
            };
            pair.put(id, format!("//p{tests}"));
        }
        for points in (0..20).map(|round| round % 5 + 1) {
            let point =
                |at: usize| format!("<p x='{}'><y>{}</y>{}</p>", number(), number(), ["", "<z/>", "<y>7</y>"][at % 3]);
            pair.check(&format!("<r>{}</r>", (0..points).map(point).collect::<String>()));
        }
        assert!(pair.matches.min(pair.misses) > 10_000, "too one-sided to prove much");
    }
}

#[test]
fn needles_of_every_length_in_crowded_buckets() {
    for seed in seeds(3) {
        let (mut pair, mut rng) = (Pair::new(seed), Rng::with_seed(seed));
        let letters = ["ab", "abcdefghij", "abcd"][seed as usize % 3].as_bytes();
        let mut text =
            |len: usize| (0..len).map(|_| char::from(letters[rng.usize(..letters.len())])).collect::<String>();
        let (stem, mut needles) = (text(300), Vec::new());
        for id in 0..6000 {
            let lead = if id % 4 == 0 { &stem[..[20, 50, 300][id % 3]] } else { "" };
            needles.push(format!("{lead}{}", text(1 + id % 19)));
            pair.put(id as u32, format!("contains(/r, '{}')", needles[id]));
        }
        for (round, needle) in needles.iter().step_by(199).enumerate() {
            pair.check(&format!("<r>{}{needle}{}</r>", text(round % 3 * 70), text(round % 2 * 900)));
        }
        assert!(pair.matches.min(pair.misses) > 4000, "too one-sided to prove much");
    }
}

#[test]
fn names_that_are_numbered_anew() {
    let (mut pair, mut generator) = (Pair::new(0), Generator::new(0, Style::Anything));
    let mut structure = Generator::new(0, Style::Structure);
    (0..200).for_each(|id| pair.put(id, generator.subscription()));
    (200..400).for_each(|id| pair.put(id, structure.subscription()));
    for round in 0..3 {
        (0..10).for_each(|_| pair.check(&generator.message(30)));
        // The last of these passes the scanner's budget for names. None is so long that buffers are given back.
        for part in 0..5 {
            let names: String = (0..900).map(|name| format!("<n{round}-{part}-{name:0990}/>")).collect();
            pair.check(&format!("<a>{names}</a>"));
        }
        pair.put(400 + round, "//b='x'".into());
        // The known names now come in another order.
        pair.check(["<d><c><b>x</b><a/></c></d>", "<b>x</b>", "<c l='1' k='2'><b>x</b></c>"][round as usize]);
    }
}

/// Runs `test` on the smallest stack that the engine promises to fit.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn deep_twigs_on_deep_messages_fit_a_small_stack() {
    on_a_small_stack(|| {
        let mut pair = Pair::new(0);
        let nests =
            [("a[", "]"), (".//a[", "]"), ("a[not(", ")]"), ("a[z or ", "]"), ("a[@k and ", "]"), ("not(", ")")];
        let mut texts = Vec::new();
        for depth in [11, 15, 23, 46, 49, 95] {
            texts.extend(nests.map(|(open, close)| format!("{}.='x'{}", open.repeat(depth), close.repeat(depth))));
            texts.push(format!("{}[{}.='y']", "//a[@k]".repeat(depth), "a/".repeat(depth / 2)));
            texts.push(format!("/a[@k='1'][not(.{}='y')]", "//a".repeat(depth)));
        }
        texts.iter().zip(0..).for_each(|(text, id)| pair.put(id, text.clone()));
        assert_eq!(pair.expressions.len(), texts.len());
        let message = |depth: usize| format!("{}x{}", "<a k='1'><a/>".repeat(depth), "</a>".repeat(depth));
        pair.check(&message(30));
        pair.check(&message(150));
        // More depth changes no answer, but the evaluator may run out of budget.
        let expected = pair.matcher.matches_str(&message(150)).unwrap().ids().to_vec();
        let found = pair.matcher.matches_str(&message(1000)).unwrap();
        for (text, id) in texts.iter().zip(0..).filter(|(_, id)| !found.undecided().contains(id)) {
            assert_eq!(found.ids().contains(&id), expected.contains(&id), "{text}");
        }
        assert!(found.undecided().len() < texts.len() / 4);
    });
}

#[test]
fn groups_that_differ_in_values_that_they_do_not_need() {
    let forms = [
        "/r[a!='V']",
        "/r[not(a='V') and b!='N']",
        "/r[not(a!='V')]",
        "//a[not(contains(., 'V'))][@k!=N]",
        "/r[not(starts-with(b/a, 'V')) or @k='V']",
        "/r[not(a>N) and normalize-space(b)!='V']",
        "/r/b[not(a/@k<=N)][not(.>=V)]",
        "/r[not(*[text()='V' or not(@k=V)])]",
        "/r[not(ends-with(b/a, 'V')) and lower-case(a)!='N']",
        "/r[a!='V' and not(contains-word(b/a/@k, 'N'))]",
        "not(/r/a='V') and /r/b[a!=V]",
        "not(/r/a) or /r/a='V'",
        "not(/r/@k=N) or /r/b/a=V",
        "not(//a[@k!='V'])",
    ];
    for seed in seeds(5) {
        let (mut pair, mut rng) = (Pair::new(seed), Rng::with_seed(seed));
        for (form, id) in forms.iter().cycle().zip(0..3400) {
            pair.put(id, form.replace('V', &rng.u32(..120).to_string()).replace('N', &rng.u32(..3).to_string()));
        }
        let version = pair.engine.store().index_all();
        let entries =
            version.all_parts().flat_map(|part| &part.segment.indexes).flat_map(|index| &index.deferred.entries);
        let groups = entries.filter(|entry| entry.effect == Effect::Presumes).count();
        assert!(groups >= forms.len() || !crate::tuning::Mechanism::NegationGroups.is_on());
        // Each markup comes several times over, so that it is recognised.
        for round in 0..120 {
            let markup = ["<a k='?'>?</a><b><a k='?'>?</a></b>", "<b>?</b>", "<a>?</a><a k='?'>?</a><b>?</b>", ""];
            let mut value = || if rng.bool() { rng.u32(..4) } else { rng.u32(..130) };
            let message = format!("<r k='?'>{}</r>", markup[round / 5 % 4]);
            pair.check(
                &message.split_inclusive('?').map(|part| part.replace('?', &value().to_string())).collect::<String>(),
            );
        }
        assert!(pair.matches.min(pair.misses) > 50_000, "too one-sided to prove much");
    }
}

#[test]
fn a_first_node_whose_test_is_only_partly_rare() {
    let mut pair = Pair::new(0);
    for id in 0..400 {
        let length = if id < 8 { 35 } else { [32, 36][id as usize % 2] };
        pair.put(id, format!("/a[b!='v{id}' and not(in-cidr(x/y, '2001:db8::/{length}'))]"));
    }
    pair.check("<a><b>q</b><x><y>::1</y><y>2001:db8::1</y></x></a>");
    assert_eq!(pair.matches, 400);
}

#[test]
fn a_sweep_over_more_names_than_it_holds_rows_for() {
    let mut pair = Pair::new(1);
    let twigs: Vec<_> = (0..10_000).map(|n| (n, format!("/r/n{n}/{}", ["a", "b"][n as usize % 2]))).collect();
    pair.engine.add_many(&twigs).unwrap();
    let children: String = (0..10_000).map(|n| format!("<n{n}><a/></n{n}>")).collect();
    let mut ids = pair.matcher.matches_str(&format!("<r>{children}</r>")).unwrap().ids().to_vec();
    ids.sort_unstable();
    assert!(ids.into_iter().eq((0..10_000).step_by(2)));
}
