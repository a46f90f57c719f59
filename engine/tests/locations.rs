//! Where the nodes of results are.

use std::time::Instant;

use xsieve::{Engine, Message, Options, Origin, RecordChunk, ResultError, Results};

fn engine_of(options: Options, xpaths: &[&str]) -> Engine {
    let engine = Engine::with_options(options).unwrap();
    (1..).zip(xpaths).for_each(|(id, xpath)| _ = engine.add(id, xpath).unwrap());
    engine
}

/// Those of subscription 1, with `-` for none.
fn shown(results: Results) -> Vec<String> {
    let locations = results.get(1).unwrap().unwrap().locations();
    locations.map(|at| at.map_or("-".into(), |at| format!("{}:{} {}", at.line, at.column, at.path))).collect()
}

fn located<'a>(xpath: &str, message: impl Into<Message<'a>>) -> Vec<String> {
    let mut matcher = engine_of(Options::default(), &[xpath]).matcher();
    shown(matcher.locate_with(message, [("p", "v")], Origin::default()).unwrap())
}

#[test]
fn each_kind_of_xml_node() {
    let message = "<!--top-->\r\n<a xmlns:p='u'\n  k = 'é' l=''>x<b/>\r<![CDATA[y]]>z<?t v?><b>é</b><c/></a>";
    for (xpath, expected) in [
        ("/", &["1:1 /"][..]),
        ("//*", &["2:1 /a", "3:17 /a/b[1]", "4:22 /a/b[2]", "4:30 /a/c"]),
        ("//@*", &["3:3 /a/@k", "3:11 /a/@l"]),
        ("//text()", &["3:16 /a/text()[1]", "3:21 /a/text()[2]", "4:25 /a/b[2]/text()"]),
        ("//comment() | //processing-instruction()", &["1:1 /comment()", "4:15 /a/processing-instruction('t')"]),
        ("//c/namespace::p", &["4:30 /a/c/namespace::p"]),
        ("//b ! map{'c': ../c}", &["3:17 /a/b[1]", "4:22 /a/b[2]"]),
    ] {
        assert_eq!(located(xpath, message), expected, "{xpath}");
    }
}

#[test]
fn json_values_and_keys() {
    let message = "\u{FEFF}{\"lines\": [1,\n  {\"unit price\": \"é\", \"it's\": [[null]]}], \"@\": {\"a:b\": 2}}";
    let expected = [
        "1:12 /lines[1]",
        "2:3 /lines[2]",
        "2:18 /lines[2]?'unit price'",
        "2:32 /lines[2]?\"it's\"",
        "2:33 /lines[2]?\"it's\"/item",
        "2:48 /?'@'",
        "2:56 /?'@'?'a:b'",
    ];
    assert_eq!(located("//*", message), expected);
    assert_eq!(located("/lines/text()", message), ["1:12 /lines[1]/text()"]);
    assert_eq!(located("/text()", " 7"), ["1:2 /text()"]);
}

#[test]
fn keys_that_are_words_of_the_language_are_selected_again() {
    for key in ["true", "null", "div", "or", "text", "node", "if", "for", "return", "except", "map", "Q", ""] {
        let message = format!(r#"{{"{key}": {{"{key}": 1}}}}"#);
        for location in located("//*", &message) {
            assert_eq!(located(location.split_once(' ').unwrap().1, &message), [location]);
        }
    }
}

#[test]
fn what_has_no_node_in_the_message_has_no_location() {
    let message = r#"{"a": 1, "body": "{\"a\": 2}"}"#;
    assert_eq!(located("$p | /a | parse-json(/body)/a", message), ["-", "1:7 /a", "-"]);
    for xpath in ["count(/a)", "string(/a)", "approximately(/a, 1)", "parse-json(/body) ! map{}", "$p ! map{}"] {
        assert_eq!(located(xpath, message), ["-"], "{xpath}");
    }
    assert_eq!(located("/", Message::Absent), ["-"]);
    let mut matcher = engine_of(Options::default(), &["/a"]).matcher();
    assert_eq!(shown(matcher.locate(message).unwrap()), ["1:7 /a"]);
    assert_eq!(shown(matcher.results(message).unwrap()), ["-"]);
}

#[test]
fn names_are_written_with_the_prefixes_of_the_subscription() {
    let message =
        "<a xmlns='u' xmlns:p='v' xmlns:q='v'><p:b/><b xmlns=''/><q:b p:k='' k='' xml:k=''/><b xmlns='{}'/></a>";
    let paths = |ignore_namespaces, bindings: &[(&str, &str)]| {
        let mut options = Options::default();
        options.ignore_namespaces = ignore_namespaces;
        let engine = engine_of(options, &[]);
        bindings.iter().for_each(|(prefix, uri)| engine.bind_prefix(prefix, uri).unwrap());
        engine.add(1, "/*/*[not(@*)] | //@*").unwrap();
        let all = shown(engine.matcher().locate(message).unwrap());
        all.iter().map(|location| location.split_once(' ').unwrap().1).collect::<Vec<_>>().join(" ")
    };
    let expected = "/a/n:b[1] /a/Q{}b /a/n:b[2]/@n:k /a/n:b[2]/@k /a/n:b[2]/@xml:k /a/*:b[namespace-uri()='{}']";
    assert_eq!(paths(false, &[("", "u"), ("n", "v")]), expected);
    assert!(paths(false, &[]).starts_with("/Q{u}a/Q{v}b[1] /Q{u}a/b /Q{u}a/Q{v}b[2]/@Q{v}k "));
    assert_eq!(paths(true, &[]), "/a/b[1] /a/b[2] /a/b[3]/@k[1] /a/b[3]/@k[2] /a/b[3]/@k[3] /a/b[4]");
}

#[test]
fn columns_are_characters_in_every_encoding() {
    let wide: Vec<u8> = "\u{FEFF}<a>🚀<b/>\r\né<b/></a>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(located("//b", &wide), ["1:5 /a/b[1]", "2:2 /a/b[2]"]);
    assert_eq!(located("//b", b"<?xml version='1.0' encoding='latin1'?><a>\xE9\xA9<b/></a>"), ["1:45 /a/b"]);
}

#[test]
fn what_a_dtd_adds_is_at_its_reference_or_its_element() {
    let message = "<?xml version='1.0'?><!--1-->\n<!DOCTYPE a [<!ENTITY e 'x<b k=\"\"/>'><!ENTITY n ''>\n\
        <!ATTLIST c d CDATA 'v'>]> <!--2-->\n<a>&n;&e;y<c\n k='&n;'/>&#10;z</a> <!--3-->";
    let expected = [
        "1:1 /",
        "1:22 /comment()[1]",
        "3:28 /comment()[2]",
        "4:1 /a",
        "4:7 /a/text()[1]",
        "4:7 /a/b",
        "4:7 /a/b/@k",
        "4:10 /a/text()[2]",
        "4:11 /a/c",
        "5:2 /a/c/@k",
        "4:11 /a/c/@d",
        "5:11 /a/text()[3]",
        "5:22 /comment()[3]",
    ];
    assert_eq!(located("/ | //node() | //@*", message), expected);
}

#[test]
fn records_have_the_lines_and_columns_of_their_document() {
    let xml = "\u{FEFF}<!DOCTYPE r [<!ENTITY e 'é'>]><r><n/>\r\n<e>&e;<n/></e> <e>\n<n/></e>\n\n<x/><e><n/></e></r>";
    let json = "{\"r\": {\"n\": 0, \"e\": [\n{\"n\": 1}, {\"é\": 0,\n\"n\": 2}\n]}}";
    for (document, places) in [(xml, &["2:7", "3:1", "5:8"][..]), (json, &["2:7", "3:6"])] {
        let engine = engine_of(Options::default(), &["//n"]);
        let mut matcher = engine.matcher();
        let mut locate = |message: &[u8], origin| matcher.locate_with::<str, str>(message, [], origin).map(shown);
        let expected: Vec<_> = places.iter().map(|place| ["-".into(), format!("{place} /r/e/n")]).collect();
        for size in [1, 7, 1000] {
            let (mut records, mut found) = (engine.records("/r/e").unwrap(), Vec::new());
            for chunk in document.as_bytes().chunks(size) {
                records.feed(chunk);
                assert_eq!(records.origin(), None);
                while let Some((own, origin)) = records.next_with_origin(|it, at| Ok((locate(it, at)?, at))).unwrap() {
                    assert_eq!(records.origin(), Some(origin));
                    found.push(own);
                }
            }
            assert_eq!(found, expected);

            let (mut reader, mut chunk, mut found) = (document.as_bytes(), RecordChunk::default(), Vec::new());
            records.restart();
            while records.read(&mut reader, &mut chunk, size).unwrap() {
                chunk.for_each_with_origin(|_, it, origin| locate(it, origin).map(|own| found.push(own))).unwrap();
            }
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn any_origin_is_safe() {
    let mut matcher = engine_of(Options::default(), &["//b"]).matcher();
    let mut from = |offset, line| {
        shown(matcher.locate_with::<str, str>("<a>é\n<b/></a>", [], Origin { offset, line, column: line }).unwrap())
    };
    assert_eq!(from(usize::MAX, 0), ["-"]);
    assert_eq!(from(4, usize::MAX), [format!("{}:1 /a/b", usize::MAX)]);
}

#[test]
fn locations_count_toward_the_limits() {
    let size = "<b/>".len() + 16 + "/a/b".len() + 16;
    for (max_result_bytes, fits) in [(size, true), (size - 1, false)] {
        let mut options = Options::default();
        options.max_result_bytes = max_result_bytes;
        let mut matcher = engine_of(options, &["//b", "/a/*", "//@k"]).matcher();
        assert!(matcher.results("<a k=''><b/></a>").unwrap().is_complete());
        let results = matcher.locate("<a k=''><b/></a>").unwrap();
        assert_eq!(results.get(2).unwrap().err(), (!fits).then_some(ResultError::TooLarge(max_result_bytes)));
        assert_eq!(results.get(3).unwrap().unwrap().locations().next().unwrap().unwrap().path, "/a/@k");
    }
    // Its path would have 1.6 GB.
    let deep = format!("<a xmlns='{}'>{}x{}", "u".repeat(8 << 20), "<a>".repeat(200), "</a>".repeat(201));
    let mut matcher = engine_of(Options::default(), &["//text()"]).matcher();
    assert_eq!(matcher.locate(&deep).unwrap().get(1).unwrap().err(), Some(ResultError::TooLarge(64 << 20)));
}

#[test]
fn many_locations_take_about_as_long_as_their_results() {
    let message = format!("<a>{}</a>", "<b k=''>x</b>y".repeat(100_000));
    let mut matcher = engine_of(Options::default(), &["//b", "//@k", "//text()"]).matcher();
    let start = Instant::now();
    assert!(matcher.results(&message).unwrap().is_complete());
    let (plain, start) = (start.elapsed(), Instant::now());
    let results = matcher.locate(&message).unwrap();
    // Counting from the start for each node would take thousands of times as long.
    assert!(start.elapsed() < 200 * plain, "{:?} against {plain:?}", start.elapsed());
    assert_eq!(shown(results)[99_999], "1:1399990 /a/b[100000]");
}
