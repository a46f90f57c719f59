//! Input whose work would grow with its square, or faster, if nothing held it back.

use super::Pair;
use crate::plan::twig::Kind;
use crate::{Engine, Options};

#[test]
fn nested_unions_give_a_twig_in_proportion() {
    let mut pair = Pair::new(0);
    let nest = |depth: usize, test: &str| format!("{}{test}{}", "(a|b|c|d|e|f)[".repeat(depth), "]".repeat(depth));
    pair.put(0, nest(7, ".='x'"));
    assert!(pair.engine.stats().memory_bytes < 100_000);
    pair.put(1, nest(15, "false()"));
    pair.put(2, format!("not({})", nest(20, ".='x'")));
    pair.put(3, nest(5, "contains(a/a, 'x')"));
    pair.engine.prepare();
    for (name, depth) in [("a", 6), ("a", 7), ("f", 7), ("f", 20), ("g", 20)] {
        pair.check(&format!("{}x{}", format!("<{name}>").repeat(depth), format!("</{name}>").repeat(depth)));
    }
    assert_eq!(pair.matches, 8);
}

#[test]
fn what_follows_a_long_union_is_planned_in_proportion() {
    let mut pair = Pair::new(0);
    let union = (0..2000).map(|side| format!("b{side}")).collect::<Vec<_>>().join("|");
    let long = "x".repeat(8000);
    let ends = [
        format!("='{long}'"),
        format!("/{long}"),
        "[1]".repeat(2000),
        format!("[contains({}c,'x')]", "./".repeat(2000)),
    ];
    (0..).zip(ends).for_each(|(id, end)| pair.put(id, format!("({union}){end}")));
    assert!(pair.engine.stats().memory_bytes < 8_000_000);
    pair.check(&format!("<b1999><{long}/><c>{long}</c></b1999>"));
    assert_eq!(pair.matches, 4);
}

#[test]
fn a_long_needle_that_nearly_fits_everywhere() {
    let mut pair = Pair::new(0);
    (0..60).for_each(|id| pair.put(id, format!("contains(/r, 'word{id}')")));
    let needle = format!("{}b{}", "a".repeat(200_000), "a".repeat(40));
    pair.put(60, format!("contains(/r, '{needle}')"));
    pair.check(&format!("<r>{}{needle}</r>", "a".repeat(2_000_000)));
    assert_eq!(pair.matches, 1);
}

#[test]
fn each_value_of_a_long_or_is_a_key() {
    for count in [10_000, 21_000, 40_000] {
        let mut pair = Pair::new(0);
        let values: Vec<_> = (0..count).map(|value| format!("s='{value}'")).collect();
        pair.put(0, format!("//i[{}]", values.join(" or ")));
        let mut equalities = 0;
        let version = pair.engine.store().index_all();
        version.all_parts().next().unwrap().segment.indexes[0]
            .triggers
            .describe(|_, trigger| equalities += usize::from(trigger.kind == Kind::Equals));
        assert_eq!(equalities, count);
        pair.check("<r><i><s>x</s></i><i><s>9999</s></i></r>");
        assert_eq!(pair.matches, 1);
    }
}

#[test]
fn many_triggers_that_test_the_same_attributes_or_texts() {
    let mut pair = Pair::new(0);
    let texts = [
        "/r/e[@*='1'][not(@z)]",
        "/r/e[@*='1'][@z>1]",
        "/r/e[@*='1'][not(starts-with(@*:z, '1'))]",
        "/r/e[not(contains(@long, 'y'))]/a[.='1']",
        "/r/e[text()='x'][not(text()='z')]",
    ];
    (0..).zip(texts).for_each(|(id, text)| pair.put(id, text.into()));
    let attributes: String = (0..100_000).map(|name| format!(" a{name}='1'")).collect();
    let (long, content) = ("x".repeat(1 << 20), "x<a>1</a>y<!---->".repeat(50_000));
    let failing =
        format!("<e{attributes} z='1' long='{long}y'>{content}z</e><e>{}z</e>", "x<!---->y<!---->".repeat(50_000));
    pair.check(&format!("<r>{failing}</r>"));
    assert_eq!(pair.matches, 0);
    pair.check(&format!("<r>{failing}<e a='1' z='2' long='{long}'>{content}</e></r>"));
    assert_eq!(pair.matches, 4);
}

#[test]
fn searches_that_nested_elements_repeat_go_to_the_evaluator() {
    let mut pair = Pair::new(0);
    let mut texts: Vec<String> = [
        "//a[@k='1'][.//b[.='y']]",
        "//a[@k='1'][not(.//b[.='z'])][@top]",
        "//a[.//a[.//b='y']]/@top",
        "not(//a[@k='1'][.//b='z'][not(@top)])",
        "//a[@top]//a//b[.='x'][not(@k)]",
        "//*[contains(., 'z')]",
        "//a[@top or @k!=1][contains(., 'xy')]",
        "//a[.=42]",
        "//a[@k='1'][.>35]",
        "//a[@k='1'][.>50]",
    ]
    .map(String::from)
    .into();
    texts.extend((30..42).map(|low| format!("//a[@k='1'][.>{low}][.<{}]", low + 5)));
    (0..).zip(texts).for_each(|(id, text)| pair.put(id, text));
    pair.engine.prepare();
    let (open, close, leaves) = ("<a k='1'>".repeat(1000), "</a>".repeat(1000), "<b>x</b>".repeat(3000));
    let nest = |inner: &str, after: &str| format!("<a k='1' top=''>{open}{inner}{close}{after}</a>");
    pair.check(&nest(&leaves, ""));
    assert_eq!(pair.matches, 3);
    pair.check(&nest(&leaves, "<a k='1'><b>y</b><b>z</b></a>"));
    assert_eq!(pair.matches, 3 + 5);
    // Only an element that comes after the work has run out matches.
    pair.check(&nest(&format!("x{}", " ".repeat(30_000)), "<a k='1'>42</a><a/>"));
    assert_eq!(pair.matches, 3 + 5 + 8);
}

#[test]
fn a_threshold_list_does_not_fall_back_for_what_all_its_twigs_share() {
    let engine = Engine::with_options(Options { work_budget: 1, ..Options::default() }).unwrap();
    let thresholds = (0..200).map(|id| (id, format!("//a[. > {id}]")));
    let siblings = (200..400).map(|id| (id, format!("//b[../c/d and ../@k > {id}]")));
    engine.add_many(&thresholds.chain(siblings).collect::<Vec<_>>()).unwrap();
    engine.prepare();
    let (open, close, digits) = ("<a>".repeat(1000), "</a>".repeat(1000), "0".repeat(20_000));
    let message = format!("<r k='999'><c/>{}{open}{digits}50{close}</r>", "<b/><c/>".repeat(1000));
    let mut matcher = engine.matcher();
    let matches = matcher.matches_str(&message).unwrap();
    // With this budget, whatever reaches the evaluator is undecided.
    assert_eq!((matches.ids().len(), matches.undecided()), (50, &[][..]));
}

#[test]
fn rows_that_siblings_share_beside_rows_that_they_do_not() {
    let mut pair = Pair::new(0);
    for n in 0..150 {
        pair.put(n, format!("//a[b='x' and not(c[@k>{n} and @j])]"));
        pair.put(200 + n, format!("//a/b[.='x'][not(@k[.>{n} or .=0])]"));
    }
    let siblings = "<b k='999'>x</b>".repeat(300);
    pair.check(&format!("<r><a>{siblings}<b k='100'>x</b><c k='120' j=''/></a><a>{siblings}<c k='70' j=''/></a></r>"));
    assert_eq!(pair.matches, 80 + 50);
}

#[test]
fn a_long_key_is_looked_up_once_for_all_its_items() {
    let engine = Engine::new();
    let mut matcher = engine.matcher();
    // The index will be behind with the scanner's names.
    let keys: Vec<_> = (0..70_000).map(|key| format!(r#""{key}":0"#)).collect();
    matcher.matches_str(&format!("{{{}}}", keys.join(","))).unwrap();
    engine.add_many(&[(1, "/*[. = 1]"), (2, "/a")]).unwrap();
    engine.prepare();
    let message = format!(r#"{{"{}":[{}1],"a":0}}"#, "k".repeat(8 << 20), "0,".repeat(30_000));
    assert_eq!(matcher.matches_str(&message).unwrap().ids().len(), 2);
    assert_eq!(matcher.namespace_hint(message.as_bytes()), None);
}
