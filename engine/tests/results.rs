//! What each kind of subscription gives, and the limits on it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use xsieve::{Engine, ItemKind, Message, Options, ResultError};

fn engine_of(options: Options, xpaths: &[&str]) -> Engine {
    let engine = Engine::with_options(options).unwrap();
    (1..).zip(xpaths).for_each(|(id, xpath)| _ = engine.add(id, xpath).unwrap());
    engine
}

fn json<'a>(xpath: &str, message: impl Into<Message<'a>>) -> String {
    let (mut matcher, mut out) = (engine_of(Options::default(), &[xpath]).matcher(), String::new());
    let results = matcher.results_with(message, [("topic", "a\0\"b"), ("topic", "c")]).unwrap();
    results.get(1).expect(xpath).unwrap().write_json(&mut out);
    out
}

#[test]
fn each_kind_of_node_and_of_expression() {
    let message = "<!--top--><a xmlns:p='u' k='1&#9;&lt;\n'><b>x&amp;<![CDATA[]]]]>&gt;&#13;</b><?t v?><?u?><b/></a>";
    for (xpath, expected) in [
        ("/a/@k", r#"["1\t< "]"#),
        ("//text()", r#"["x&]]>\r"]"#),
        ("//comment() | //processing-instruction()", r#"["<!--top-->","<?t v?>","<?u?>"]"#),
        ("/a/namespace::p", r#"["u"]"#),
        ("//b[2] | /a/@k", r#"["1\t< ","<b xmlns:p=\"u\"/>"]"#),
        ("$topic", r#"["a\u0000\"b","c"]"#),
        ("count(//b) div 4", "[0.5]"),
        ("-1 div 0", "[null]"),
        ("name(/*)", r#"["a"]"#),
        ("/a/b != 'y'", "[]"),
        ("xs:date('2026-03-01')", "[]"),
    ] {
        assert_eq!(json(xpath, message), expected, "{xpath}");
    }
    assert_eq!(json("/", Message::Absent), r#"["{}"]"#);
    let mut options = Options::default();
    options.format = xsieve::Format::Json;
    let mut matcher = engine_of(options, &["/"]).matcher();
    let item = matcher.results(" 1.50 ").unwrap().get(1).unwrap().unwrap().iter().next().unwrap();
    assert_eq!((item.kind, item.text), (ItemKind::Json, "1.50"));
}

#[test]
fn the_dtd_and_the_encoding_are_applied() {
    let message = b"<?xml version='1.0' encoding='latin1'?><!DOCTYPE a [<!ENTITY e '\xE9<c/>'>\
        <!ATTLIST a xmlns CDATA 'urn:d'><!ATTLIST c k CDATA '&#9;\"'>]><a><b>&e;</b></a>";
    assert_eq!(json("//*:b", message), r#"["<b xmlns=\"urn:d\">é<c k=\"&#9;&quot;\"/></b>"]"#);
}

#[test]
fn a_record_for_each_node() {
    let map = "//i ! map{'t': t, 'x': t/text(), 'n': number(n), 'big': n > 1, 'at': position() div last(), \
               'a \"key\"': concat($topic[2], '\\'), 'far': 1 div 0}";
    let expected = concat!(
        r#"[{"t":"\u2028\n","x":"\u2028\n","n":1.5,"big":true,"at":0.5,"a \"key\"":"c\\","far":null},"#,
        r#"{"t":"","x":null,"n":null,"big":false,"at":1,"a \"key\"":"c\\","far":null}]"#
    );
    assert_eq!(json(map, "<r><i><t>\u{2028}\n</t><t>2</t><n>1.50</n></i><i><t/></i></r>"), expected);
    assert_eq!(json(map, r#"{"i": [{"t": ["\u2028\n", 2], "n": 1.50}, {"t": null}]}"#), expected);
    assert_eq!(json("/ ! map{'a': a, 'b': b}", "<a>1</a>"), r#"[{"a":"1","b":null}]"#);
    assert_eq!(json("/a/@* ! map{}", "<a k=''/>"), "[{}]");
}

#[test]
fn the_cheapest_cost() {
    let message = "<book><credits><author>Li</author></credits><x><y><title/></y></x></book>";
    for (xpath, cost) in [
        ("approximately(/book/credits, 9)", 0),
        ("approximately(/book[author='Li']/title, 9)", 3),
        ("approximately(/book/author, 2) and $topic = 'c' and approximately(/book/title, 2)", 3),
        ("approximately(/book/title, 2) or approximately(/book/author, 2) or /z", 1),
        ("approximately(/book/title, 2) or approximately(/book/author, 0)", 2),
        ("approximately(/book/title, 2) or /book", 0),
    ] {
        assert_eq!(json(xpath, message), format!(r#"[{{"cost":{cost}}}]"#), "{xpath}");
    }
    assert_eq!(json("not(approximately(/z, 0))", message), "[]");
}

#[test]
fn a_limit_or_the_budget_spoils_only_its_own_results() {
    let mut options = Options::default();
    (options.max_result_bytes, options.max_total_result_bytes, options.work_budget) = (100, 150, 100_000);
    let costly = "//b[. = 0 or . < preceding::b] ! map{}";
    let xpaths = ["//b", "/r/c", "/r/c", "/r/c ! map{'c': .}", costly, "/r/d/text()", "//b[. < preceding::b]"];
    let numbers: String = (0..2000).map(|number| format!("<b>{number}</b>")).collect();
    let mut matcher = engine_of(options, &xpaths).matcher();
    let results = matcher.results(&format!("<r><c>{}</c><d>y</d>{numbers}</r>", "x".repeat(77))).unwrap();
    let sizes: Vec<_> =
        results.iter().map(|(_, items)| items.map(|items| items.iter().map(|item| item.text.len()).sum())).collect();
    let (own, total) = (ResultError::TooLarge(100), ResultError::TotalTooLarge(150));
    assert_eq!(sizes, [Err(own), Ok(84), Ok(84), Err(total), Err(ResultError::OverBudget), Ok(1_usize)]);
    assert_eq!(results.get(2).unwrap().unwrap().group(), results.get(3).unwrap().unwrap().group());
    assert!(results.matches().undecided() == [7] && results.get(7).is_none() && !results.is_complete());
    assert!(matcher.results("<r><c/></r>").unwrap().is_complete());
}

#[test]
fn results_that_grow_with_the_square_of_a_message_stop_at_the_limit() {
    let deep = ["<a>".repeat(1000), "x".repeat(1 << 20), "</a>".repeat(1000)].concat();
    let declarations: String = (0..5000).map(|number| format!(" xmlns:p{number}='u'")).collect();
    let wide = format!("<r{declarations}>{}</r>", "<a/>".repeat(5000));
    let mut options = Options::default();
    options.max_result_bytes = 4 << 20;
    let mut matcher = engine_of(options, &["//*"]).matcher();
    for message in [deep, wide] {
        assert_eq!(matcher.results(&message).unwrap().get(1).unwrap().unwrap_err(), ResultError::TooLarge(4 << 20));
    }
}

#[test]
fn results_come_from_the_version_that_matched() {
    let (engine, is_done) = (engine_of(Options::default(), &["/a"]), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for xpath in ["/z", "/a"].iter().cycle().take(2000) {
                engine.replace(1, xpath).unwrap();
            }
            is_done.store(true, Relaxed);
        });
        let mut matcher = engine.matcher();
        while !is_done.load(Relaxed) {
            for (_, items) in matcher.results("<a/>").unwrap().iter() {
                assert!(items.unwrap().iter().map(|item| item.text).eq(["<a/>"]));
            }
        }
    });
}
