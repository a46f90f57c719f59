//! The forms of XPath 2.0 and later.

mod common;

use common::{check, explanation};
use xsieve::{Engine, Options, SubscriptionKind};

const ORDER: &str = "<order paid=' 1 ' sent='2026-03-01T23:30:00.5-05:00'><net>0.1</net><tax>0.2</tax><total>0.30</total>\
    <line sku='tea' qty='2'>1.10</line><line sku='rum' qty='1'>2.20</line><line sku='tea' qty='x'>3.30</line>\
    <tags> red  green </tags><body>{\"n\":[1,2],\"sku\":\"rum\"}</body></order>";

/// Each expression gives these items, joined by `|`.
#[track_caller]
fn gives(cases: &[(&str, &str)]) {
    for (text, items) in cases {
        let test = |sign| format!("/order[string-join(({text}), '|') {sign} '{items}']");
        check(ORDER, &[("p", "7")], &[(&test("="), true), (&test("!="), false)]);
    }
}

#[test]
fn decimals_are_exact_and_other_numbers_stay_doubles() {
    gives(&[
        ("xs:decimal(total) = xs:decimal(net) + xs:decimal(tax), total = net + tax", "true|false"),
        ("0.1 + 0.2 = 0.3, 0.1 + 0.2 eq 0.3, xs:decimal(total) = 0.1 + 0.2", "false|false|true"),
        (
            "xs:decimal(net) + tax, xs:decimal(net) * count(line), xs:decimal(net) + 2e-1",
            "0.30000000000000004|0.3|0.30000000000000004",
        ),
        ("sum(line/xs:decimal(.)), avg(line/xs:decimal(.)), sum(()), sum((), 'none')", "6.6|2.2|0|none"),
        ("xs:decimal('12345678901234567890.5') - 12345678901234567890", "0.5"),
        (
            "round(2.345, 2), round(-2.5), round(1250, -2), round-half-to-even(1250, -2), round(2.675e0, 2)",
            "2.35|-2|1300|1200|2.67",
        ),
        ("7 idiv 2, -7 idiv 2, abs(-1.50), xs:integer(-2.9), max(line), min(('b', 'a'))", "3|-3|1.5|-2|3.3|a"),
    ]);
}

#[test]
fn check_digits_are_worked_out_from_long_integers() {
    let remainder = |iban: &str| {
        let moved = format!("substring('{iban}', 5) || substring('{iban}', 1, 4)");
        format!("xs:integer(string-join(string-to-codepoints({moved}) ! (. - (if (. > 64) then 55 else 48)))) mod 97")
    };
    let long = "xs:decimal('-100000000000000000000000000000001')";
    gives(&[
        (&remainder("MT84MALT011000012345MTLCAST001S"), "1"),
        (&remainder("MT85MALT011000012345MTLCAST001S"), "2"),
        (
            &format!("{long}, {long} < 0.5, {long} = xs:integer('-100000000000000000000000000000002'), {long} + 1"),
            "-100000000000000000000000000000001|true|false",
        ),
    ]);
}

#[test]
fn cross_references_take_linear_work() {
    let lines: String = (0..20_000).map(|id| format!("<L><id>{id}</id><ref>{}</ref></L>", 19_999 - id)).collect();
    let codes = (0..20_000).map(|code| code.to_string()).collect::<Vec<_>>().join(" ");
    let engine = Engine::new();
    for (id, text) in (0..).zip([
        "count(//L[xs:integer(ref) = //L/id]) = 20000",
        "count(//L[//L/xs:decimal(id) = ref]) = 20000",
        "count(//L[ref = //L/normalize-space(id)]) = 20000",
        "/I[let $ids := L/id return count(L[ref = $ids and position() <= count($ids)]) = 20000]",
        "/I[every $l in L satisfies $l/ref = L/id]",
        &format!(r"count(//L[ref = tokenize('{codes}', '\s')]) = 20000"),
        "not(//L[ref || '.0' = //L/string(id)] or //L/xs:integer(id) = //L/(ref + 20000))",
    ]) {
        engine.add(id, text).unwrap();
    }
    let mut matcher = engine.matcher();
    let matches = matcher.matches_str(&format!("<I>{lines}</I>")).unwrap();
    assert_eq!((matches.ids().len(), matches.undecided()), (7, &[][..]));
}

#[test]
fn a_long_value_is_not_read_again_for_each_use_of_its_variable() {
    let text = |uses| format!("let $v := '{}' return {}", "a".repeat(2000), vec!["matches(a, $v)"; uses].join(" or "));
    assert!(Engine::new().add(1, &text(3)).is_ok());
    assert!(Engine::new().add(1, &text(9)).unwrap_err().cause().contains("must be one string"));
    check("<r><a>1</a><q/></r>", &[], &[("let $y := /r[q = (a = 1, b)] return $y", true)]);
}

#[test]
fn an_error_is_the_empty_sequence() {
    let errors = [
        "xs:decimal('n/a')",
        "xs:decimal('1e3')",
        "xs:decimal('1_0')",
        "xs:integer('1.0')",
        "xs:decimal(line)",
        "xs:decimal(net) div 0",
        "xs:decimal('79228162514264337593543950335') + 1",
        "sum(line/@qty/data())",
        "line eq 1.1",
        "xs:boolean('yes')",
        "xs:dayTimeDuration('P1M')",
        "'2026/03/01' cast as xs:date",
        "xs:date('9999-12-31') + xs:dayTimeDuration('P1D')",
        "max((1, 'a'))",
        "1.5 to 3",
    ];
    gives(&errors.map(|text| (text, "")));
    gives(&[("line/xs:integer(@qty)", "2|1"), ("not(xs:decimal(tags) = 0), xs:decimal(tags) != 0", "true|false")]);
}

#[test]
fn variables_and_the_focus() {
    gives(&[
        ("for $l in line, $n in 1 to $l/@qty return $l/@sku || $n", "tea1|tea2|rum1"),
        ("for $s in distinct-values(line/@sku) return count(line[@sku = $s])", "2|1"),
        ("let $p := $p + 1 return let $q := $p, $p := 0 return ($q, $p)", "8|0"),
        ("let $n := net return line[1][$n = 0.1]/@sku", "tea"),
        ("let $form := '^t' return line[matches(@sku, $form)]/@qty", "2|x"),
        ("every $l in none satisfies false(), some $l in line satisfies $l > total * 10", "true|true"),
        ("(3, 1, 2)[. > 1], (3, 1, 2)[last()], ('a', 'b') ! (. || position())", "3|2|2|a1|b2"),
        ("(tax, net, tax)/name(), (tax, net, tax)/text(), ./(tax | net)/name()", "tax|net|tax|0.1|0.2|net|tax"),
        ("if (none) then 1 else if (@paid = true()) then 'paid' else ()", "paid"),
        ("(line except line[2])/@qty, count(* intersect line), net << tax, net is *[1]", "2|x|3|true|true"),
        ("1 (: a (: nested :) comment :) + (::) 2", "3"),
    ]);
}

#[test]
fn variables_keep_their_nodes_inside_another_message() {
    gives(&[
        ("for $l in line return parse-json(body)/sku[. = $l/@sku] ! $l/@qty", "1"),
        ("let $n := parse-json(body)/n return $n[. is $n[2]], parse-json(body)/n/(. + 1)", "2|2|3"),
        ("some $n in parse-json(body)/n satisfies $n = /order/line/@qty", "true"),
        ("let $net := net return (parse-json(body)/n ! $net)[2] is net", "true"),
    ]);
}

#[test]
fn dates_and_durations() {
    gives(&[
        (
            "xs:dateTime(@sent) + xs:dayTimeDuration('PT1H'), xs:date(@sent)",
            "2026-03-02T00:30:00.5-05:00|2026-03-01-05:00",
        ),
        ("xs:dateTime(@sent) - xs:dateTime('2026-03-01T00:00:00Z')", "P1DT4H30M0.5S"),
        (
            "xs:dateTime(@sent) ! (day-from-dateTime(.), seconds-from-dateTime(.), timezone-from-dateTime(.))",
            "1|0.5|-PT5H",
        ),
        (
            "xs:dateTime(xs:date('2026-03-01')), hours-from-duration(xs:dayTimeDuration('-PT26H') div 2)",
            "2026-03-01T00:00:00|-13",
        ),
        ("@sent > xs:date('2026-02-28'), @sent = xs:date('2026-03-01'), tags < current-date()", "true|true|false"),
        (
            "('2026-03-01', '20260301', '2026-02-30', '2026-03-01+15:00') ! (. castable as xs:date)",
            "true|false|false|false",
        ),
    ]);
}

#[test]
fn tokens_and_replacements() {
    gives(&[
        ("tokenize(tags), tokenize('a,,b', ','), tokenize('', ',')", "red|green|a||b"),
        (
            r"replace('a1b22', '(\d)(\d)?', '[$2$1\$]'), replace('a.b', '.', '$1', 'q'), replace('é è', '\b\w', '_')",
            "a[1$]b[22$]|a$1b|_ _",
        ),
        ("contains-token(tags, ' green'), contains-token(tags, 'gree'), tokenize(tags) = 'red'", "true|false|true"),
        ("codepoints-to-string(reverse(string-to-codepoints('aé'))), compare('a', 'b'), 'b' lt 'é'", "éa|-1|true"),
        ("index-of(line/@sku, 'tea'), subsequence(1 to 9, 8), head(tail(line))", "1|3|8|9|2.20"),
        ("matches('a\n', '^$', 'm'), matches('a\n\n', '^$', 'm')", "false|true"),
    ]);
}

#[test]
fn the_index_tells_a_decimal_from_its_nearest_double() {
    let cases = [("> 0.3", true), ("= 0.3", false), ("!= 0.3", true), ("<= 0.3", false), ("= 3e-1", true)];
    let texts = cases.map(|(test, _)| format!("xs:decimal(/a) {test}"));
    check(
        "<a>0.30000000000000000001</a>",
        &[],
        &Vec::from_iter(texts.iter().zip(cases).map(|(text, case)| (&**text, case.1))),
    );
}

#[test]
fn the_planner_sees_through_the_new_forms() {
    use SubscriptionKind::*;
    for (text, kind) in [
        ("some $l in //line satisfies $l/@sku = 'tea' and $l/@qty > 2", Indexed),
        ("every $l in //line satisfies $l/@sku = 'tea'", Indexed),
        ("if (/order/@paid = true()) then /order/net > 5 else /order/tax > 1", Indexed),
        ("//line[@sku eq 'tea' and qty gt 2]", Indexed),
        ("//(line | item)/normalize-space(@sku) = 'tea'", Indexed),
        ("let $limit := 5, $net := /order/net return $net > $limit", Indexed),
        ("/order/net eq 5", Computed),
        ("//line/upper-case(@sku) = 'TEA'", Computed),
        ("sum(for $l in //line return xs:decimal($l)) > 5.5", Computed),
        ("some $tag in tokenize(/order/tags) satisfies $tag = 'red'", Computed),
        ("contains-token(/order/tags, 'red')", Computed),
        ("/order/@sent > xs:date('2026-03-01')", Computed),
        ("current-dateTime() - xs:dateTime(/order/@sent) < xs:dayTimeDuration('PT5M')", Computed),
    ] {
        assert_eq!(Engine::new().add(1, text), Ok(kind), "{text}");
    }
}

#[test]
fn endless_work_is_undecided() {
    let mut options = Options::default();
    options.work_budget = 3_000_000;
    let engine = Engine::with_options(options).unwrap();
    let doubled = (0..40).fold("/a".to_owned(), |text, _| format!("replace({text}, '.+', '$0$0')"));
    let squared = (0..40).fold("$s".to_owned(), |body, _| format!("let $s := ($s, $s) return {body}"));
    let texts = [
        "count(1 to 1000000000) > 0",
        "some $a in 1 to 1000, $b in 1 to 1000, $c in 1 to 1000 satisfies $a + $b + $c = /a",
        "(1 to 100000) > (200001 to 300000)",
        &format!("string-length({doubled}) = 1"),
        &format!("let $s := /a return count({squared}) = 1"),
        "replace(string-join((1 to 30000) ! 'a'), 'a.*b|a', '') = /a",
    ];
    for (id, text) in (0..).zip(texts) {
        engine.add(id, text).unwrap();
    }
    let mut undecided = engine.matcher().matches(b"<a>x</a>").unwrap().undecided().to_vec();
    undecided.sort_unstable();
    assert_eq!(undecided, [0, 1, 2, 3, 4, 5]);
}

#[test]
fn the_clock_is_read_once_for_each_message() {
    let mut options = Options::default();
    options.shards = 2;
    let engine = Engine::with_options(options).unwrap();
    engine.add(1, "string(current-dateTime())").unwrap();
    engine.add(2, "/a ! map{'now': current-dateTime(), 'work': count((1 to 9999)[. > 0])}").unwrap();
    let mut matcher = engine.matcher();
    let mut read = || {
        let results = matcher.results("<a/>").unwrap();
        let texts: Vec<String> =
            results.iter().map(|(_, items)| items.unwrap().iter().map(|item| item.text).collect()).collect();
        assert_eq!(texts[1], format!(r#"{{"now":"{}","work":9999}}"#, texts[0]));
        texts[0].clone()
    };
    assert_ne!(read(), read());
}

#[test]
fn results_keep_the_digits_and_the_order_of_a_sequence() {
    let engine = Engine::new();
    engine.add(1, "(/order/tax, xs:decimal(/order/net) div 3, /order/net/text(), xs:date(/order/@sent))").unwrap();
    engine
        .add(2, "reverse(//line[@qty > 0]) ! map{'sum': xs:decimal(.) * 3, 'no': xs:integer(.), 'big': . gt 2}")
        .unwrap();
    let mut matcher = engine.matcher();
    let results = matcher.results(ORDER).unwrap();
    let texts: Vec<_> = results.iter().flat_map(|(_, items)| items.unwrap().iter().map(|item| item.text)).collect();
    let records = [r#"{"sum":3.3,"no":null,"big":false}"#, r#"{"sum":6.6,"no":null,"big":true}"#];
    assert_eq!(
        texts,
        [&["<tax>0.2</tax>", "0.0333333333333333333333333333", "0.1", "2026-03-01-05:00"][..], &records].concat()
    );
}

#[test]
fn a_variable_that_nothing_gives_gets_a_hint() {
    let engine = Engine::new();
    engine.add(1, "(some $l in //line satisfies $l > $limit) and $topic = '$x'").unwrap();
    engine.add(2, "selector: urgent").unwrap();
    assert!(engine.variable_hint(&["topic"]).unwrap().starts_with("subscription 1 reads $limit, "));
    assert_eq!(engine.variable_hint(&["topic", "limit"]), None);
}

#[test]
fn explanations_name_the_item_that_decides() {
    for (text, told) in [
        ("every $l in //line satisfies $l/@qty > 1", "`//line` has 3 items, and `every` fails at /order/line"),
        ("every $l in //line satisfies $l/@qty > 1", "`$l/@qty` is '1'."),
        ("some $t in tokenize(//tags) satisfies $t = 'blue'", "has 2 items, and none passes. The first is 'red'."),
        ("if (//@paid = true()) then /order/Net (: it's [not] there :) else 1", "/order/net"),
        ("let $n := xs:decimal(//net) return $n * 3 > 1", "`$n * 3` is 0.3."),
        ("xs:decimal(//tags) + 1 > 0", "has no value, since xs:decimal cannot read ' red  green '."),
        ("//line eq 1.1", "`//line` has 3 items."),
        ("//line/string(@sku)", "Several values are neither true nor false."),
    ] {
        let explained = explanation(text, ORDER, &[]);
        assert!(explained.contains(told), "{explained}");
    }
}
