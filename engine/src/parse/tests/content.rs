//! What well-formed messages are read as.

use super::*;

fn assert_trees(cases: &[(&str, &str)]) {
    for (message, tree) in cases {
        assert_eq!(outline(scanner().scan(message.as_bytes()).unwrap()), *tree, "{message}");
    }
}

#[test]
fn xml_text_and_markup() {
    assert_trees(&[
        ("<a b='1' c = \"2\"><d/>x<e></e ></a>", r#"a(@b="1" @c="2" d() "x" e())"#),
        ("<a>1 &lt; &#50;&#x33;<![CDATA[<&]]>></a>", r#"a("1 < 23<&>")"#),
        ("<a><![CDATA[x\r\n&y]]></a>", r#"a("x\n&y")"#),
        ("<a><![CDATA[]]></a>", r#"a("")"#),
        ("<a b='x\r\ny\t&#9;>'>1\r2\r\n&#13;</a>", r#"a(@b="x y \t>" "1\n2\n\r")"#),
        ("<a>x<!--c-->y<?p  d ?></a>", r#"a("x" !"c" "y" ?p"d ")"#),
        ("<a><!--c--></a>", r#"a(!"c")"#),
        ("\u{FEFF}\n<?xml version='1.0'?>\n<!--1--><a/>\n<?p?>\n", r#"!"1" a() ?p"""#),
    ]);
}

#[test]
fn xml_namespaces() {
    let message = "<a xmlns='u' b='1'><p:a p:b='2' xmlns:p='v'><a xmlns=''/></p:a><a xml:lang='en'/></a>";
    let xml = crate::document::XML_NAMESPACE;
    assert_trees(&[(
        message,
        &format!(r#"{{u}}a(@b="1" {{v}}p:a(@{{v}}p:b="2" a()) {{u}}a(@{{{xml}}}xml:lang="en"))"#),
    )]);
    read(message, |document| {
        assert_eq!(document.tape().names().local(document.tape().elements()[2].name), "a");
        assert_eq!(document.namespaces(2), [("", "u"), ("p", "v"), ("xml", xml)]);
        assert_eq!(document.namespaces(3), [("p", "v"), ("xml", xml)]);
        assert_eq!(document.namespaces(4), [("", "u"), ("xml", xml)]);
    });
}

#[test]
fn internal_dtd_subset() {
    assert_trees(&[
        (
            "<!DOCTYPE a [<!ENTITY e '<b c=\"&f;\">&f;</b>'><!ENTITY f '&#38;#60;'>]><a>&e;.</a>",
            r#"a(b(@c="<" "<") ".")"#,
        ),
        (
            "<!DOCTYPE a [<!ATTLIST a b CDATA ' 1 ' c NMTOKENS '2' xmlns CDATA 'u'>]><a c=' x  y '/>",
            r#"{u}a(@c="x y" @b=" 1 ")"#,
        ),
        ("<!DOCTYPE a [<!ENTITY e '&#13;&#10;'>]><a b='&e;\r\n'>&e;\r\n</a>", r#"a(@b="   " "\r\n\n")"#),
        ("<!DOCTYPE a [<!ENTITY % p '<!ENTITY e \"1\">'>%p;<!ENTITY e '2'>]><a>&e;</a>", r#"a("1")"#),
        ("<!DOCTYPE a [<!ENTITY % p SYSTEM 'p'>%p;<!ATTLIST a b CDATA '1'>]><a/>", "a()"),
        ("<!--1--><!DOCTYPE a [<!--2--><!ENTITY e ']]'>]><!--3--><a>&e;></a>", r#"!"1" !"3" a("]]>")"#),
    ]);
}

#[test]
fn ids() {
    read("<!DOCTYPE a [<!ATTLIST b k ID #IMPLIED>]><a k='x'><b k='x'/><b k='x'/><c xml:id=' y'/></a>", |document| {
        assert_eq!(["x", "y", "z"].map(|id| document.element_by_id(id)), [Some(2), Some(4), None]);
    });
}

#[test]
fn encodings() {
    let declared = |label: &str, text: &[u8]| {
        [format!("<?xml version='1.0' encoding='{label}'?><a>").as_bytes(), text, b"</a>"].concat()
    };
    let value = |message: Vec<u8>| read(message, |document| document.element_value(1).to_owned());
    assert_eq!(value(declared("ISO-8859-1", b"\xE9\x80")), "é\u{80}");
    assert_eq!(value(declared("ISO-8859-1", "é".as_bytes())), "Ã©");
    assert_eq!(value(declared("windows-1252", b"\x80")), "€");
    assert_eq!(value(declared("Shift_JIS", b"\x82\xA0")), "あ");
    assert_eq!(value("\u{FEFF}<a>🚀</a>".encode_utf16().flat_map(u16::to_be_bytes).collect()), "🚀");
    for label in ["CP932", "windows-932", "x-cp932", "932"] {
        assert_eq!(value(declared(label, b"\x82\xA0")), "あ");
    }
    assert_eq!(value(declared("cp949", b"\xB0\xA1")), "가");
    assert_eq!(value(declared("1252", b"\x80")), "€");
    for label in ["utf-16", "UTF-16LE", "unicode", "cp65001"] {
        assert_eq!(value(declared(label, "é".as_bytes())), "é");
    }
    let text = "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>";
    assert_eq!(outline(scanner().scan_str(text).unwrap()), r#"a("é")"#);
}

#[test]
fn a_mark_and_trailing_zeros_change_nothing() {
    let declared = |label| format!("<?xml version='1.0' encoding='{label}'?><a>é</a>");
    let (engine, mut scanner) = (crate::Engine::new(), scanner());
    engine.add(1, "/a[. = 'é']").unwrap();
    let (mut matcher, mut records, mut until) =
        (engine.matcher(), engine.records("/a").unwrap(), engine.until("/z").unwrap());
    for text in [
        declared("UTF-8"),
        declared("latin1"),
        declared("none-such"),
        r#"{"a":"é"}"#.into(),
        r#"{"a":"é","b":[],"a":[]}"#.into(),
    ] {
        for padding in ["", "\0", "\n\0\0\0", "\0\r\n"] {
            let marked = format!("\u{FEFF}{text}{padding}");
            let wide = |to_bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
            for message in [marked.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
                assert_eq!(outline(scanner.scan(&message).unwrap()), r#"a("é")"#, "{marked:?}");
                let results = matcher.results(&message).unwrap();
                assert!([r#""é""#, "<a>é</a>"].contains(&results.get(1).unwrap().unwrap().iter().next().unwrap().text));
                assert_eq!(matcher.matches(until.cut(&message).unwrap()).unwrap().ids(), [1]);
                records.restart();
                records.feed(&message);
                records.finish();
                assert_eq!(records.next_matches(&mut matcher).unwrap().unwrap().ids(), [1]);
                assert!(records.next_matches(&mut matcher).unwrap().is_none());
            }
        }
    }
}

#[test]
fn json_trees() {
    assert_trees(&[
        (r#"{"a":1,"b":{"c":"x\n\u00e9"},"a":true}"#, r#"a("1") b(c("x\né")) a("true")"#),
        (
            r#"{"l":[{"k":1},[2,[]],3],"e":[],"o":{},"n":null,"s":""}"#,
            r#"l(k("1")) l(item("2") item()) l("3") o() n() s()"#,
        ),
        ("\u{FEFF} [1 ,[2],[]]", r#"item("1") item(item("2")) item()"#),
        (r#"{"p:q":{"e":[]},"":false}"#, r#"p:q() ("false")"#),
        ("{}", ""),
        (r#"["\ud83d", "\ude80\ud83d\u0041", {"\ud83d": "\\ud83d"}]"#, r#"item("�") item("��A") item(�("\\ud83d"))"#),
        (r#"["\ud83d\ud83d\ude80", {"\ud83d": 1e0}]"#, r#"item("�🚀") item(�("1"))"#),
        (" 1.50 ", r#""1.5""#),
        ("-3\0", r#""-3""#),
        (r#""a\n""#, r#""a\n""#),
        ("true\r\n", r#""true""#),
        ("null", ""),
    ]);
}

#[test]
fn json_numbers() {
    let same = ["12345678901234567890123", "-0", "100", "0.001", "-12.5"].map(|number| (number, number));
    let rewritten =
        [("1.50", "1.5"), ("-0.0", "0"), ("1.5E2", "150"), ("1e-7", "0.0000001"), ("0.10000000000000001", "0.1")];
    let mut scanner = scanner();
    for (written, value) in same.into_iter().chain(rewritten) {
        let message = format!("[{written}]");
        assert_eq!(outline(scanner.scan(message.as_bytes()).unwrap()), format!("item({value:?})"));
        read(message, |document| assert_eq!(document.element_value(1), value));
    }
}
