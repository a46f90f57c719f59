//! Holds `approximately()` to a search that edits a twig in every order, and runs each result as plain XPath.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use crate::document::{Decoded, Document};
use crate::expression::eval::Evaluator;
use crate::expression::{Expression, Parser};
use crate::parse::{ScanOptions, Scanner};
use crate::support::simd;
use crate::{Costs, Engine, Namespaces, Options};

/// In tenths.
struct Prices {
    file: &'static str,
    inserts: &'static [(&'static str, u32)],
    delete: fn(&str) -> u32,
    renames: &'static [(&'static str, &'static str, u32)],
    limit: u32,
}

const NEVER: u32 = 1000;
const DEFAULTS: Prices = Prices { file: "", inserts: &[("*", 10)], delete: |_| 20, renames: &[], limit: 40 };
const BY_NAME: Prices = Prices {
    file: "insert * 1.2\ninsert b 0.7\ninsert c never\ndelete * 1.1\ndelete a 0.4\ndelete c never\ndelete @k 1.9\n\
           rename a b 0.3\nrename b c @k 0.6\nrename @k a 0.1\nrename c * 1.5\nrename 'x' 'y' 0.2",
    inserts: &[("a", 12), ("b", 7)],
    delete: |name| match name {
        "a" => 4,
        "c" => NEVER,
        "@k" => 19,
        _ => 11,
    },
    renames: &[("a", "b", 3), ("b", "c", 6), ("b", "@k", 6), ("@k", "a", 1), ("c", "*", 15), ("[.='x']", "[.='y']", 2)],
    limit: 20,
};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Step {
    is_deep: bool,
    name: &'static str,
    /// Empty if it was inserted.
    written_name: &'static str,
    test: &'static str,
    is_last: bool,
    below: Vec<Step>,
}

fn plain(steps: &[Step]) -> String {
    let one = |step: &Step| {
        format!("[{}{}{}{}]", if step.is_deep { ".//" } else { "" }, step.name, step.test, plain(&step.below))
    };
    steps.iter().map(one).collect()
}

fn dearest(step: &Step, prices: &Prices) -> u32 {
    let own = if step.written_name.is_empty() { 0 } else { (prices.delete)(step.written_name) };
    step.below.iter().map(|step| dearest(step, prices)).fold(if step.is_last { NEVER } else { own }, u32::max)
}

/// All that one edit makes of these sibling steps.
fn edits(steps: &[Step], prices: &Prices) -> Vec<(u32, Vec<Step>)> {
    let mut all = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        let mut offer = |cost, new: &[Step]| all.push((cost, [&steps[..at], new, &steps[at + 1..]].concat()));
        for &(name, cost) in prices.inserts.iter().filter(|_| !step.is_deep) {
            offer(cost, &[Step { name, below: vec![step.clone()], ..Step::default() }]);
        }
        offer(dearest(step, prices), &[]);
        if !step.is_last && step.test.is_empty() && !step.written_name.is_empty() {
            let raised =
                step.below.iter().map(|below| Step { is_deep: below.is_deep || step.is_deep, ..below.clone() });
            offer((prices.delete)(step.written_name), &raised.collect::<Vec<_>>());
        }
        for &(from, to, cost) in prices.renames {
            if from == step.name && from == step.written_name {
                offer(cost, &[Step { name: to, ..step.clone() }]);
            }
            if from == step.test {
                offer(cost, &[Step { test: to, ..step.clone() }]);
            }
        }
        edits(&step.below, prices).into_iter().for_each(|(cost, below)| offer(cost, &[Step { below, ..step.clone() }]));
    }
    all
}

/// Text that starts with a separator, and the twig for each way through its `or`s.
fn path(rng: &mut Rng, steps_left: &mut i32, is_main: bool) -> (String, Vec<Step>) {
    *steps_left -= 1;
    let (is_deep, is_end) = (rng.u8(..5) == 0, *steps_left <= 0 || rng.u8(..5) < 1 + 2 * u8::from(!is_main));
    let name = ["a", "a", "b", "b", "c", "*", "@k", "text()"][rng.usize(..if is_end { 8 } else { 6 })];
    let test =
        ["[not(c)]", "", "", "", "", "", "[.='x']", "[.='x']", "[.='x']"][rng.usize(..if is_end { 9 } else { 6 })];
    let is_compared = test == "[.='x']" && rng.bool();
    let mut text = [if is_deep { "//" } else { "/" }, name, if is_compared { "" } else { test }].concat();
    let mut twigs =
        vec![Step { is_deep, name, written_name: name, test, is_last: is_main && is_end, below: Vec::new() }];
    let mut attach = |ways: Vec<Step>| {
        let with = |twig: &Step, way: &Step| Step {
            below: [&twig.below[..], std::slice::from_ref(way)].concat(),
            ..twig.clone()
        };
        twigs = twigs.iter().flat_map(|twig| ways.iter().map(|way| with(twig, way))).collect();
    };
    while *steps_left > i32::from(!is_end) && rng.u8(..5) < 2 {
        let (mut branch, mut ways) = path(rng, steps_left, false);
        if rng.u8(..4) == 0 {
            let (other, more) = path(rng, &mut 1, false);
            branch += &format!(" or .{other}");
            ways.extend(more);
        }
        text += &format!("[.{branch}]");
        attach(ways);
    }
    if !is_end {
        let (rest, ways) = path(rng, steps_left, is_main);
        text += &rest;
        attach(ways);
    }
    (text + if is_compared { "='x'" } else { "" }, twigs)
}

fn element(rng: &mut Rng, depth: u32) -> String {
    let name = ["a", "a", "b", "b", "c"][rng.usize(..5)];
    let attribute = ["", "", " k='x'", " k='y'"][rng.usize(..4)];
    let children: String = (0..rng.u32(..=depth.min(2))).map(|_| element(rng, depth - 1)).collect();
    format!("<{name}{attribute}>{children}{}</{name}>", ["", "", "x", "y"][rng.usize(..4)])
}

fn parse(text: &str, costs: &Costs) -> Expression {
    let mut parser = Parser::default().with_costs(costs);
    parser.parse(text, &Namespaces::new(), false).unwrap_or_else(|error| panic!("{text}: {error}")).clone()
}

fn implied(mut expression: Expression) -> Expression {
    expression.root = expression.approximations[0].implied;
    expression
}

/// For each document, the least cost of edits after which one of the twigs matches it.
fn search(twigs: Vec<Step>, prices: &Prices, documents: &[Document]) -> Vec<Option<u32>> {
    let mut queue: BTreeSet<_> = twigs.into_iter().map(|twig| (0, vec![twig])).collect();
    let (mut seen, mut least, mut evaluator) = (HashSet::new(), vec![None; documents.len()], Evaluator::default());
    while let Some((cost, twig)) = queue.pop_first() {
        if seen.insert(twig.clone()) {
            let expression = parse(&format!("self::node(){}", plain(&twig)), &Costs::default());
            for (least, document) in least.iter_mut().zip(documents).filter(|(least, _)| least.is_none()) {
                *least = evaluator.matches(&expression, document).unwrap().then_some(cost);
            }
            let edited = edits(&twig, prices).into_iter().map(|(more, twig)| (cost + more, twig));
            queue.extend(edited.filter(|&(cost, _)| cost <= prices.limit));
        }
    }
    least
}

fn agrees_with_the_search(prices: &Prices) {
    let (costs, mut evaluator, mut outcomes) = (prices.file.parse().unwrap(), Evaluator::default(), BTreeSet::new());
    for seed in 0..std::env::var("XSIEVE_TEST_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap()) {
        let mut rng = Rng::with_seed(seed);
        let (text, twigs) = path(&mut rng, &mut (3 + seed as i32 % 2), true);
        let mut messages: Vec<_> = (0..12)
            .map(|_| {
                (element(&mut rng, 4), Scanner::new(simd::levels()[0], ScanOptions::default()), Decoded::default())
            })
            .collect();
        let (shown, documents): (Vec<&String>, Vec<_>) = (messages.iter_mut())
            .map(|(text, scanner, decoded)| (&*text, Document::new(scanner.scan(text.as_bytes()).unwrap(), decoded)))
            .unzip();
        let least = search(twigs, prices, &documents);
        // Each cost that was found, and the limit just below it.
        let found = least.iter().flatten().flat_map(|&least| [least.saturating_sub(1), least]);
        for limit in found.chain([prices.limit]).collect::<BTreeSet<_>>() {
            let text = format!("approximately({text}, {}.{})", limit / 10, limit % 10);
            let expression = parse(&text, &costs);
            let implied = implied(expression.clone());
            for ((message, document), least) in shown.iter().zip(&documents).zip(&least) {
                let expected = least.is_some_and(|least| least <= limit);
                assert_eq!(evaluator.matches(&expression, document), Ok(expected), "{text} on {message}");
                assert!(!expected || evaluator.matches(&implied, document) == Ok(true), "{text} on {message}");
            }
        }
        outcomes.extend(least);
    }
    assert!(outcomes.len() >= 6 && outcomes.contains(&None), "too one-sided to prove much: {outcomes:?}");
}

#[test]
fn the_least_cost_is_that_of_a_search_with_the_default_costs() {
    agrees_with_the_search(&DEFAULTS);
}

#[test]
fn the_least_cost_is_that_of_a_search_with_costs_and_synonyms() {
    agrees_with_the_search(&BY_NAME);
}

#[test]
fn what_is_implied_rules_out_messages_that_lack_the_values() {
    let costs: Costs = "rename a w 1\nrename 'x' 'y' 1".parse().unwrap();
    let mut parser = Parser::default().with_costs(&costs);
    let values = |count| (0..count).map(|number| format!("[v='{number}']")).collect::<String>();
    for (twig, cost, woken, not_woken) in [
        ("/r[a='x']/t".into(), 0, "<r><a>x</a><t/></r>", "<r><i><a>x</a></i><t/></r>"),
        ("/r[a='x']/t".into(), 1, "<r><i><w>y</w></i><t/></r>", "<r><a>z</a><b>x</b><t/></r>"),
        ("/r[b='1']/t".into(), 1, "<r><b>1</b><t/></r>", "<s><b>1</b><r><t/></r></s>"),
        ("/r[b='1'][c='2']/t".into(), 2, "<r><c>2</c><t/></r>", "<r><b>2</b><c>1</c><t/></r>"),
        ("/r[s[b='1'][c='2']][d='3']/t".into(), 2, "<r><d>3</d><t/></r>", "<r><s><c>2</c></s><t/></r>"),
        (format!("/r{}", values(3)), 2, "<r><v>0</v><v>2</v></r>", "<r><v>1</v></r>"),
        (format!("/r{}", values(8)), 6, "<r><v>0</v><v>7</v></r>", "<r><v>0</v><v>1</v><v>2</v><v>3</v></r>"),
    ] {
        let twig: String = twig;
        let text = format!("approximately({twig}, {cost})");
        let implied = implied(parser.parse(&text, &Namespaces::new(), false).unwrap().clone());
        for (message, expected) in [(woken, true), (not_woken, false)] {
            let (mut scanner, mut decoded) =
                (Scanner::new(simd::levels()[0], ScanOptions::default()), Decoded::default());
            let document = Document::new(scanner.scan(message.as_bytes()).unwrap(), &mut decoded);
            assert_eq!(Evaluator::default().matches(&implied, &document), Ok(expected), "{text} on {message}");
        }
    }
}

#[test]
fn a_twig_at_the_limit_of_depth_is_taken() {
    let options = Options { max_expression_depth: 3, ..Options::default() };
    Engine::with_options(options).unwrap().add(1, "approximately(/a/b/c/d/e[f='x'], 1)").unwrap();
}
