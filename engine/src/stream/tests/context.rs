//! What is context, and that leaving some of it out changes no answer.

use super::outcome;
use crate::testing::agreement::{Generator, Style};
use crate::testing::fuzzing::streams::Reader;
use crate::{Engine, Matcher, MessageError, Options, Records};

fn engine_with(subscriptions: &[&str]) -> Engine {
    let engine = Engine::new();
    engine.add_many(&(1..).zip(subscriptions.iter().copied()).collect::<Vec<_>>()).unwrap();
    engine
}

/// The message and the ids of each record that has closed.
fn drain(records: &mut Records, matcher: &mut Matcher) -> Result<Vec<(String, Vec<u32>)>, MessageError> {
    let mut answers = Vec::new();
    while let Some((message, matches)) = records.next_record::<str, str>(matcher, [])? {
        let mut ids = matches.ids().to_vec();
        ids.sort_unstable();
        answers.push((String::from_utf8(message.to_vec()).unwrap(), ids));
    }
    Ok(answers)
}

fn answers(engine: &Engine, mut records: Records, document: &str) -> Result<Vec<(String, Vec<u32>)>, MessageError> {
    records.feed(document.as_bytes());
    records.finish();
    drain(&mut records, &mut engine.matcher())
}

#[track_caller]
fn assert_messages(engine: &Engine, path: &str, document: &str, expected: &[&str]) {
    let found = answers(engine, engine.records(path).unwrap(), document).unwrap();
    assert_eq!(found.iter().map(|(message, _)| message).collect::<Vec<_>>(), expected);
}

#[test]
fn a_namesake_of_an_ancestor_lends_nothing() {
    let engine = Engine::new();
    let orders = r#"[{"customer":"a","lines":[]},{"customer":"x"},7,{"customer":"b","lines":[{"q":1}]}]"#;
    assert_messages(&engine, "/item/lines", orders, &[r#"[{"customer":"b","lines":[{"q":1}]}]"#]);
    let keyed = r#"{"unit":"kg","1":{"to":"a","lines":[]},"2":{"to":"b","lines":[5]}}"#;
    assert_messages(&engine, "/*/lines", keyed, &[r#"{"unit":"kg","2":{"to":"b","lines":[5]}}"#]);
    let repeated = r#"{"o":[{"to":"a"}],"o":{"to":"x"},"o":[{"to":"y"}],"o":[{"to":"b","lines":[5]}]}"#;
    assert_messages(&engine, "/o/lines", repeated, &[r#"{"o":[{"to":"b","lines":[5]}]}"#]);
    let twice = "<s><g><n>1</n></g><g><n>2</n><n>3<tx/></n></g></s>";
    assert_messages(&engine, "//tx", twice, &["<s><g><n>3<tx/></n></g></s>"]);

    let statement = "<s><id/><n>1</n> <n>2<tx/></n><n>3</n><!----><fee/><other><tx/></other></s>";
    assert_messages(
        &engine,
        "//tx",
        statement,
        &["<s><id/><n>2<tx/></n></s>", "<s><id/><fee/><other><tx/></other></s>"],
    );

    let prefixed = "<s xmlns:p='u' xmlns:q='u'><n>1</n><p:n>2</p:n><q:n><tx/></q:n></s>";
    assert_messages(&engine, "//tx", prefixed, &["<s xmlns:p='u' xmlns:q='u'><n>1</n><q:n><tx/></q:n></s>"]);
    let blind = Engine::with_options(Options { ignore_namespaces: true, ..Options::default() }).unwrap();
    assert_messages(&blind, "//tx", prefixed, &["<s xmlns:p='u' xmlns:q='u'><q:n><tx/></q:n></s>"]);
}

/// Each case has a path, a subscription that every record matches, and a document: its start, two parts that are
/// repeated one after the other, with a number for `#`, and its end.
const LONG: [(&str, &str, [&str; 4]); 8] = [
    ("/item/lines", "/item[to='b']/lines", ["[", r#"{"to":"a","lines":[]},"#, r#"{"to":"b","lines":[#]},"#, "0]"]),
    ("//line", "//to='b' and count(//to)=1", ["<s>", "\n<o><to>a</to></o>", "<o><to>b</to><line/></o>", "</s>"]),
    ("/log/e", "/log[t='x']/e[n>=0]", ["<log><t>x</t>", "", "\n<note><n>#</n></note><e><n>#</n></e>", "</log>"]),
    ("/log/e", "/log[t='x' and e]", ["<log><t>x</t>", "", "<note>#</note><e/>", "</log>"]),
    (
        "//way",
        "//way[tag/@k='a'] ! map{'v': ../@v}",
        ["<osm>", "<node><tag/></node>\n", "<way><tag k='a'/></way>", "</osm>"],
    ),
    ("/*/r", "/*/r>=0 and /unit='kg'", [r#"{"unit":"kg","#, "", r#""a#":{"x":1},"b#":{"r":#},"#, r#""":0}"#]),
    ("/r", "/m/unit='kg' and //r>=0", [r#"{"m":{"unit":"kg","#, r#""id#":{"x":1},"#, "", r#""":0},"r":[1,2]}"#]),
    ("/r", "/m/unit='kg'", [r#"{"m":{"ids":["#, "#,", "", r#"0],"unit":"kg"},"r":[1,2]}"#]),
];

fn long_document([start, first, second, end]: [&str; 4], count: usize) -> String {
    let repeat = |part: &str| (0..count).map(|number| part.replace('#', &number.to_string())).collect::<String>();
    [start, &repeat(first), &repeat(second), end].concat()
}

#[test]
fn what_piles_up_before_or_between_records_is_not_matched_with_each() {
    for (path, subscription, parts) in LONG {
        let engine = engine_with(&[subscription]);
        for limit in [1000, Records::DEFAULT_MAX_CONTEXT_BYTES] {
            let records = engine.records(path).unwrap().with_max_context_bytes(limit);
            let found = answers(&engine, records, &long_document(parts, 3000)).expect(subscription);
            assert_eq!(found.len(), if parts[2].is_empty() { 2 } else { 3000 }, "{subscription}");
            assert!(found.iter().all(|(_, ids)| ids == &[1]), "{subscription}");
            let (last, _) = found.last().unwrap();
            assert!(last.len() < 60, "{subscription} sees {last}");
        }
    }
}

#[test]
fn text_with_entities_is_left_out_unless_they_may_hold_elements() {
    let engine = engine_with(&["/log/e", "/log/note/b"]);
    let last = |value: &str| {
        let start = format!("<!DOCTYPE log [<!ENTITY v '{value}'>]><log>");
        let document = long_document([&start, "<note>&v;&amp;</note>", "<e/>", "</log>"], 500);
        answers(&engine, engine.records("/log/e").unwrap(), &document).unwrap().pop().unwrap()
    };
    for value in ["&#252;", "&#x3c0;", "&#600;", "xmlns"] {
        let (message, ids) = last(value);
        assert!(message.ends_with("<log><e/></log>") && ids == [1], "{value}");
    }
    for value in ["<b/>", "&#60;b/>", "&#0060;b/>", "&#x3c;b/>", "&#x03C;b/>"] {
        assert_eq!(last(value).1, [1, 2], "{value}");
    }
}

#[test]
fn a_later_subscription_sees_the_whole_context_or_ends_the_document() {
    let same = long_document(["<log><t>x</t>", "<note><n>#</n></note>", "", "<e/>"], 1000);
    let distinct = long_document(["<log><t>x</t>", "<note><n#/></note>", "", "<e/>"], 1000);
    for (start, limit, later, is_answered) in [
        (&same, 100_000, "count(//n) = 1000", true),
        (&distinct, 100_000, "//n7", true),
        (&same, 20_000, "count(//n) = 1000", false),
        (&same, 1000, "/log/t = 'x'", true),
        (&same, 1000, "not(/log/other)", true),
        (&same, 1000, "/log/note/n = 7", false),
        (&distinct, 1000, "/log/e[not(@k)]", false),
        (&distinct, 1000, "/log/e", true),
        (&distinct, 1000, "//n7", false),
    ] {
        // It is added between two records, within one, or comes with another engine's matcher.
        for (before, after, is_same_engine) in [("", "<e/>", true), ("<e>", "</e>", true), ("", "<e/>", false)] {
            let engine = engine_with(&["/log/e"]);
            let mut records = engine.records("/log/e").unwrap().with_max_context_bytes(limit);
            records.feed([start, before].concat().as_bytes());
            assert_eq!(drain(&mut records, &mut engine.matcher()).unwrap(), [("<log><e/></log>".into(), vec![1])]);

            let engine = if is_same_engine { engine } else { engine_with(&["/log/e"]) };
            engine.add(2, later).unwrap();
            records.feed(after.as_bytes());
            match drain(&mut records, &mut engine.matcher()) {
                Ok(found) => assert!(is_answered && found[0].1 == [1, 2], "{later} at {limit}: {:?}", found[0].1),
                Err(error) => assert!(!is_answered && error.cause().contains("max_context_bytes"), "{later}: {error}"),
            }
        }
    }
}

#[test]
fn only_a_record_needs_its_context_to_fit() {
    let engine = engine_with(&["//c"]);
    let limited = |path, document: String| {
        let reader = Reader::new(&engine, path);
        outcome(Reader { records: reader.records.with_max_context_bytes(43), ..reader }, &document)
    };
    let others = |count| "<c/>".repeat(count);
    assert_eq!(limited("/a/b", format!("<a>{}<b/>{}</a>", others(10), others(999))), (1, String::new()));
    assert_eq!(limited("//b", format!("<a><g><b/>{}</g><b/></a>", others(99))), (2, String::new()));
    assert_eq!(limited("//b", format!("<a><g>{}</g><g><b/></g></a>", others(99))), (1, String::new()));
    assert_eq!(limited("/a/b", format!("<a>{}</a>", "<b/><!--n-->\n".repeat(99))), (99, String::new()));
    for count in [11, 99] {
        let (records, error) = limited("/a/b", format!("<a><b/>{}<b/></a>", others(count)));
        assert!(records == 1 && error.starts_with(&format!("1:{}: the context before", 8 + 4 * count)), "{error}");
    }
    let (count, error) = limited("/b", format!(r#"{{"b":1,"c":[{}0],"b":2}}"#, "0,".repeat(99)));
    assert!(count == 1 && error.contains("limit of 43 bytes (max_context_bytes)"), "{error}");
}

/// The ids of a message, with the results that lie outside the ancestors of the record.
fn results(matcher: &mut Matcher, message: &str) -> Vec<(u32, Vec<String>)> {
    let results = matcher.results(message).unwrap();
    let texts = |items: crate::Items| {
        items
            .iter()
            .map(|item| item.text.to_owned())
            .map(|text| if text.contains('d') { "".into() } else { text })
            .collect()
    };
    results.iter().map(|(id, items)| (id, texts(items.unwrap()))).collect()
}

#[test]
fn cutting_a_context_down_changes_no_answer() {
    let (mut shorter, mut refused) = (0, 0);
    for seed in 0..4000 {
        let mut generator = Generator::new(seed, Style::ALL[seed as usize % Style::ALL.len()]);
        let engine = Engine::new();
        engine.bind_prefix("p", "urn:p").unwrap();
        let mut subscription = generator.subscription();
        if seed % 5 == 0 {
            subscription = format!("//d ! map{{'value': {subscription}}}");
        }
        let document = generator.message(60).replace("\"c\":", "\"d\":");
        let (mut matcher, whole) = (engine.matcher(), engine.records("//d").unwrap());

        // With a small limit, and with a subscription that comes in the middle, much has to be thinned out.
        let limit = [Records::DEFAULT_MAX_CONTEXT_BYTES, generator.rng().usize(20..400)][seed as usize / 8 % 2];
        let middle = [0, generator.rng().usize(..document.len())][seed as usize / 16 % 2];
        let mut records = engine.records("//d").unwrap().with_max_context_bytes(limit);
        records.cutter.context().set_shown_whole(0);
        records.feed(&document.as_bytes()[..middle]);
        let Ok(skipped) = drain(&mut records, &mut matcher).map(|early| early.len()) else { continue };
        if engine.add(1, &subscription).is_err() {
            continue;
        }
        records.feed(&document.as_bytes()[middle..]);

        let case = format!("seed {seed}: {subscription} on {document}");
        for (expected, ids) in answers(&engine, whole, &document).unwrap().into_iter().skip(skipped) {
            match records.next_record::<str, str>(&mut matcher, []) {
                Ok(next) => {
                    let (message, matches) = next.expect(&case);
                    let message = std::str::from_utf8(message).unwrap();
                    assert_eq!(matches.ids(), ids, "{message} for {case}");
                    assert_eq!(
                        results(&mut matcher, message),
                        results(&mut matcher, &expected),
                        "{message} for {case}"
                    );
                    shorter += usize::from(message.len() < expected.len());
                }
                Err(error) => {
                    assert!(
                        error.cause().contains("max_context_bytes") && document.len() > limit,
                        "{error} for {case}"
                    );
                    refused += 1;
                    break;
                }
            }
        }
    }
    assert!(shorter > 2000 && refused > 100, "{shorter} and {refused}");
}
