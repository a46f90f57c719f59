use super::*;
use crate::Options;
use crate::testing::agreement::{Generator, Style};

const ORDER: &str = "<order id='7'><status> paid\n</status><placed>May 3</placed><total>12 EUR</total><code ref='x1'/>\
    <line><sku>Tea</sku><price>1.50</price></line><line><sku>green cup</sku><price>9</price></line></order>";
const FEED: &str = "<feed xmlns='urn:feed' xmlns:m='urn:media'><entry xml:lang='en'><m:size>3</m:size></entry></feed>";
const JSON: &str =
    r#"{"user_name": "Li", "tags": [{"k": 1}], "on": false, "gone": null, "a b": 1, "body": "{\"n\":1}"}"#;

fn explain(xpath: &str, message: &str) -> Explanation {
    Engine::new().explain(xpath, message).unwrap()
}

fn verdict_of_matching(
    options: &Options,
    xpath: &str,
    namespaces: &Namespaces,
    message: &str,
    properties: &[(&str, String)],
) -> Verdict {
    let engine = Engine::with_options(options.clone()).unwrap();
    engine.add_with(1, xpath, namespaces).unwrap();
    let mut matcher = engine.matcher();
    let matches = matcher.matches_with(message, properties.iter().map(|(name, value)| (*name, value))).unwrap();
    match (matches.ids(), matches.undecided()) {
        ([], []) => Verdict::NoMatch,
        ([], _) => Verdict::Undecided,
        _ => Verdict::Match,
    }
}

#[test]
fn slips_are_named_and_mended() {
    for (message, xpath, cause, mended) in [
        (ORDER, "/Order/line", "Letter case matters", "/order/line"),
        (ORDER, "/order/stauts", "Check the spelling", "/order/status"),
        (ORDER, "/order[id = 7]", "is an attribute there", "/order[@id = 7]"),
        (ORDER, "/order/@status", "is an element there", "/order/status"),
        (ORDER, "/order/price > 5", "deeper down, at /order/line/price", "/order/line/price > 5"),
        (ORDER, "/order/lines/line/sku", "one too many", "/order/line/sku"),
        (ORDER, "/order/line[0]", "count from 1", "/order/line[1]"),
        (ORDER, "//sku[2]", "within each parent", "(//sku)[2]"),
        (ORDER, "//sku[position() = 2]", "within each parent", "(//sku)[position() = 2]"),
        (ORDER, "/order/status = 'paid'", "' paid\\n'", "normalize-space(/order/status) = 'paid'"),
        (ORDER, "//sku = ('tea', 'pot')", "Letter case matters", "//sku = ('Tea', 'pot')"),
        (ORDER, "//line[sku = Tea]", "Without quotes", "//line[sku = 'Tea']"),
        (ORDER, "//price = '1.5'", "compared as text", "//price = 1.5"),
        (ORDER, "//code = 'x1'", "one step further", "//code/@ref = 'x1'"),
        (ORDER, "contains(//sku, 'cup')", "only the first node", "//sku[contains(., 'cup')]"),
        (ORDER, "//sku = 'green'", "the whole text", "//sku[contains(., 'green')]"),
        (ORDER, "matches(//sku, '^tea')", "the flag 'i'", "matches(//sku, '^tea', 'i')"),
        (
            "<line> <sku>Tea</sku></line>",
            "//line[contains(text(), 'Tea')]",
            "text() is only",
            "//line[contains(., 'Tea')]",
        ),
        (ORDER, "approximately(/order/sku, 0)", "cost 1, and the limit is 0", "approximately(/order/sku, 1)"),
        (ORDER, "(/Order) and (/order/@ID)", "`id`, not `ID`", "(/order) and (/order/@id)"),
        (ORDER, "//Line ! map{'s': sku}", "Letter case matters", "//line ! map{'s': sku}"),
        (FEED, "/feed/entry[size > 2]", "\"urn:media\"", "/ns:feed/ns:entry[m:size > 2]"),
        (FEED, "//*[@lang = 'en']", "`@xml:lang`", "//*[@xml:lang = 'en']"),
        (ORDER, "/order[/status]", "starts again at the top", "/order[status]"),
        (JSON, "/tags.k = 1", "not with dots", "/tags/k = 1"),
        (JSON, "/userName", "`user_name`", "/user_name"),
        (JSON, "/root/tags/item/k", "JSON has no root", "/tags/k"),
        (JSON, "/tags[@k = 1]", "JSON has no attributes", "/tags[k = 1]"),
        (JSON, "/gone = 'null'", "null reads as empty", "/gone = ''"),
        (JSON, "/body/n", "only through parse-json()", "parse-json(/body)/n"),
        (JSON, "/a_b", "`a b`", "/?'a b'"),
        ("[{\"k\": 1}]", "/k", "named `item`", "/item/k"),
    ] {
        let explanation = explain(xpath, message);
        let suggestion = explanation.suggestion().map(|suggestion| (&*suggestion.xpath, suggestion.matches));
        assert!(explanation.to_string().contains(cause), "{xpath}\n{explanation}");
        assert_eq!((explanation.verdict(), suggestion), (Verdict::NoMatch, Some((mended, true))), "{explanation}");
    }
}

#[test]
fn true_misses_show_what_is_there() {
    for (message, xpath, cause) in [
        (ORDER, "//price > 100", "`//price` has 2 values: '1.50' and '9'."),
        ("[3, 1, 4, 15, 9, 2]", "/item > 20", "The numbers run from 1 to 15."),
        (ORDER, "/order/total > 5", "'12 EUR' is not a number"),
        (ORDER, "xs:date(//placed) > xs:date('2020-01-01')", "'May 3' is not a date"),
        (ORDER, "in-cidr(//sku, '10.0.0.0/8')", "'Tea' is not an IP address"),
        (ORDER, "//line[sku = 'Tea' and price > 5]", "true for the same one"),
        (ORDER, "/order/refund", "What is there: status, placed, total, code and line."),
        (ORDER, "/order/refund != 'x'", "Even `!=` is false"),
        (ORDER, "count(//line) > 2", "`count(//line)` is 2."),
        (ORDER, "count(//line) = 1", "`count(//line)` is 2."),
        (ORDER, "sum(//price) = 9", "`sum(//price)` is 10.5."),
        (ORDER, "/order/*[@ref = '']", "`@ref` is 'x1'."),
        (ORDER, "//line[sku[2]]", "keeps none of 2 nodes"),
        (ORDER, "//line[3]", "only 2 nodes to pick from"),
        ("<a><b/><b>x</b></a>", "/a/b/c", "They hold only text, such as 'x'."),
        ("<a><b/><b><c/></b></a>", "/a/b[1]/c", "Another /a/b has one"),
        (r#"{"a": {"b": []}}"#, "/a/b", "An empty array counts as absent"),
        (ORDER, "//line > 2", "One more step would reach sku and price."),
        (ORDER, "$topic = 'x'", "--property topic=VALUE"),
        (JSON, "not(/on)", "write = 'false'"),
    ] {
        let explanation = explain(xpath, message);
        assert!(explanation.to_string().contains(cause), "{xpath}\n{explanation}");
        assert_eq!((explanation.verdict(), explanation.suggestion()), (Verdict::NoMatch, None), "{explanation}");
    }
}

#[test]
fn steps_count_what_they_keep() {
    let explanation = explain("/order/line[price > 1][sku = 'Tea' or @x][1]/sku", ORDER);
    let steps: Vec<_> =
        explanation.steps().iter().map(|step| (&*step.text, step.depth, step.given, step.kept)).collect();
    let expected = [
        ("/order", 0, 1, 1),
        ("/line", 0, 1, 2),
        ("[price > 1]", 0, 2, 2),
        ("price", 1, 2, 2),
        ("[sku = 'Tea' or @x]", 0, 2, 1),
        ("sku = 'Tea'", 1, 2, 1),
        ("sku", 2, 2, 2),
        ("@x", 1, 2, 0),
        ("[1]", 0, 1, 1),
        ("/sku", 0, 1, 1),
    ];
    assert_eq!((explanation.matched(), &steps[..]), (true, &expected[..]));
    assert!(explanation.to_string().contains("It selects /order/line/sku, with the value 'Tea'."));
}

#[test]
fn a_binding_alone_is_preferred() {
    let engine = Engine::new();
    engine.bind_prefix("f", "urn:old").unwrap();
    for (xpath, prefix) in [("/feed/entry[not(draft)]", ""), ("/f:feed/f:entry", "f")] {
        let expected =
            Suggestion { xpath: xpath.into(), bindings: vec![(prefix.into(), "urn:feed".into())], matches: true };
        assert_eq!(engine.explain(xpath, FEED).unwrap().suggestion(), Some(&expected));
    }
}

#[test]
fn a_match_by_a_slip_gets_a_warning() {
    assert!(explain("/order[@id = '1' or '2']", ORDER).to_string().contains("`'2'`, is always true"));
    let explanation = explain("not(//entry)", FEED);
    assert!(explanation.matched() && explanation.to_string().contains("may not do what you meant"), "{explanation}");
}

#[test]
fn a_small_budget_gives_the_verdict_of_matching() {
    let engine = Engine::with_options(Options { work_budget: 300, ..Options::default() }).unwrap();
    let message = format!("<a>{}<c>x</c></a>", "<b>1</b>".repeat(2000));
    assert_eq!(engine.explain("//c = 'x'", &message).unwrap().verdict(), Verdict::Match);
    let explanation = engine.explain("//b[. > following::b]", &message).unwrap();
    assert_eq!(explanation.verdict(), Verdict::Undecided);
    assert!(explanation.to_string().contains("work budget"), "{explanation}");
    let explanation = engine.explain("translate(/a, '1', '2') = 'x'", &message).unwrap();
    assert!(explanation.to_string().contains("ran out at `translate("), "{explanation}");
}

#[test]
fn hostile_messages_give_short_and_printable_text() {
    let members: String = (0..20_000).map(|number| format!(r#","k{number}\u001b":"{number}\u202e""#)).collect();
    let message =
        format!(r#"{{"v\u001b[2Jalue":"{}\u009b","name\u0007":1,"t":"\u001b"{members}}}"#, "x".repeat(100_000));
    for xpath in ["/nothing", "/name", "/* = 'y'", "/*[1]", "not(/*)", "/t/x", "string(/) = 'y'"] {
        let explanation = explain(xpath, &message);
        let text = explanation.to_string() + explanation.suggestion().map_or("", |suggestion| &suggestion.xpath);
        let is_hidden = |character: char| character.is_control() && character != '\n' || character == '\u{202e}';
        assert!(text.len() < 1500 && !text.contains(is_hidden), "{text:?}");
    }
}

#[test]
fn long_and_deep_expressions_give_short_text() {
    let row: Vec<_> = (0..3000).map(|number| format!("/order/x{number}")).collect();
    let nested = format!("{}x{}", "/order[".repeat(150), "]".repeat(150));
    for xpath in [row.join(" or "), row.join(" and "), row.join("|"), "/order/..".repeat(500) + "/x", nested] {
        let text = explain(&xpath, ORDER).to_string();
        assert!(text.starts_with("No match.") && text.len() < 12_000, "{text}");
    }
}

#[test]
fn bad_input_is_refused() {
    assert!(matches!(Engine::new().explain("/a[", "<a/>"), Err(ExplainError::Subscription(_))));
    assert!(matches!(Engine::new().explain("/a", "<a>"), Err(ExplainError::Message(_))));
}

pub(super) const STYLES: [Style; 8] = [
    Style::Anything,
    Style::Structure,
    Style::Strings,
    Style::Ordered,
    Style::Extended,
    Style::Approximate,
    Style::Typed,
    Style::Sequences,
];

#[test]
fn verdicts_counts_and_suggestions_agree_with_matching() {
    let (mut namespaces, options, engine) = (Namespaces::new(), Options::default(), Engine::new());
    namespaces.bind("p", "urn:p").unwrap();
    let (mut matches, mut mended) = (0, 0);
    for seed in 0..2000 {
        let mut generator = Generator::new(seed, STYLES[seed as usize % STYLES.len()]);
        let (xpath, message, properties) = (generator.subscription(), generator.message(20), generator.properties());
        let passed = properties.iter().map(|(name, value)| (*name, value));
        let Ok(explanation) = engine.explain_with(&xpath, &namespaces, &message, passed) else {
            assert!(Engine::new().add_with(1, &xpath, &namespaces).is_err(), "{xpath} on {message}");
            continue;
        };
        let (case, text) = (format!("{xpath} on {message}\n{explanation}"), explanation.to_string());
        assert_eq!(
            explanation.verdict(),
            verdict_of_matching(&options, &xpath, &namespaces, &message, &properties),
            "{case}"
        );
        // A pattern has no row for all of it.
        let last = explanation.steps().iter().rfind(|step| step.depth == 0 && !xpath.starts_with('{'));
        assert!(
            text.contains("not shown") || last.is_none_or(|last| (last.kept > 0) == explanation.matched()),
            "{case}"
        );
        assert!(!text.contains("ran out") && (explanation.matched() || text.split("\n\n").count() > 2), "{case}");
        if let Some(suggestion) = explanation.suggestion() {
            let mut namespaces = namespaces.clone();
            suggestion.bindings.iter().for_each(|(prefix, uri)| namespaces.bind(prefix, uri).unwrap());
            let verdict = verdict_of_matching(&options, &suggestion.xpath, &namespaces, &message, &properties);
            assert_eq!(suggestion.matches, verdict == Verdict::Match, "{case}");
            mended += usize::from(suggestion.matches);
        }
        matches += usize::from(explanation.matched());
    }
    assert!(matches > 200 && mended > 100, "too one-sided to prove much: {matches} and {mended}");
}

#[test]
fn the_index_is_described() {
    let engine = Engine::new();
    let expressions = [
        "/order/line",
        "//line[sku = 'Tea'][price > 5]",
        "not(//refund = 'x')",
        "sum(//price) * 2 > 100",
        "/order[@id = 7][total = placed]",
        "$topic = 'a' or contains-word(/order/note, 'gift')",
        "/order/line",
        "count(//line) = count(//sku)",
    ];
    engine.add_many(&(1..).zip(expressions).collect::<Vec<_>>()).unwrap();
    let mut explanation = engine.explain_index();
    (0..3).for_each(|_| explanation.measure::<str, str>(ORDER, []).unwrap());
    assert!(explanation.measure::<str, str>("<a>", []).is_err());
    let text = explanation.to_string();
    for part in [
        "8 subscriptions, with 7 distinct expressions",
        "1 (and 1 more): /order/line\n      lane\n",
        "trigger on //line/sku = 'Tea'",
        "absence, woken by //refund = 'x'",
        "> 100\n      trigger on //price",
        "count(//sku)\n      always evaluated",
        "evaluator, woken by /order/@id = 7",
        "trigger on $topic = 'a' or /order/note as words containing ' gift '",
        "The evaluator ran 9 times",
        "Most often woken without a match:\n  2: ",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    let mut costly: Vec<_> = explanation.costliest().iter().map(|&(id, _)| id).collect();
    costly.sort_unstable();
    assert_eq!(costly, [4, 5, 8]);
}
