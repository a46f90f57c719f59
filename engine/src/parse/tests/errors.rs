//! What malformed messages are told.

use super::*;

fn assert_refusals(cases: &[(&[u8], &str)]) {
    for (message, start) in cases {
        let error = refusal(message).to_string();
        assert!(error.starts_with(start), "{}: {error}", message.escape_ascii());
    }
}

#[test]
fn xml() {
    assert_refusals(&[
        (b"", "1:1: expected the root element, but the message ends"),
        (b"<a>\r\n\r<\xC3\xA9></b>", "3:4: </b> closes <é>"),
        (b"<a><b>", "1:7: the message ends before <b> is closed"),
        (b"<a/><a/>", "1:5: only comments"),
        (b"<a>x & y</a>", "1:6: '&' must start a reference"),
        (b"<a>&nbsp;</a>", "1:4: the entity &nbsp; is not defined"),
        (b"<a>&#0;</a>", "1:4: &#0; is no character"),
        (b"<a>\x01</a>", "1:4: XML does not allow the character U+0001"),
        (b"<a>\xEF\xBF\xBF</a>", "1:4: XML does not allow the character U+FFFF"),
        (b"<a>\xE9</a>", "1:4: the byte 0xE9 is not valid UTF-8"),
        (b"<a>]]></a>", "1:4: text cannot hold ']]>'"),
        (b"<a><!-- -- --></a>", "1:9: a comment cannot hold '--'"),
        (b"<a b=1/>", "1:6: expected a value in quotes"),
        (b"<a b='<'/>", "1:7: an attribute's value cannot hold '<'"),
        (b"<a b='' b=''/>", "1:9: the attribute b is repeated"),
        (b"<a xmlns:p='u' xmlns:q='u' p:b='' q:b=''/>", "1:35: the attribute q:b is repeated"),
        (b"<a xmlns='u' xmlns='u'/>", "1:14: the attribute xmlns is repeated"),
        (b"<a><b xmlns:p='u'/><p:b/></a>", "1:21: the prefix p is not declared"),
        (b"<a:b:c/>", "1:2: a:b:c is not a name"),
        (b"<?xml version='1.0' encoding='x'?><a/>", "1:31: the encoding x is not supported"),
        (b"<?xml version='1.0' encoding='ascii'?><a>\xE9</a>", "1:42: the byte 0xE9 is not ASCII"),
        (b"<?xml version='1.0' encoding='ANSI_X3.4-1968'?><a>\xE9</a>", "1:51: the byte 0xE9 is not ASCII"),
    ]);
}

#[test]
fn xml_with_a_dtd() {
    assert_refusals(&[
        (b"<!DOCTYPE a [<!ENTITY e 'long text'>]>\n<a>&e;</b>", "2:7: </b> closes <a>"),
        (b"<!DOCTYPE a [<!ENTITY e SYSTEM 'file'>]>\n<a>&e;</a>", "2:4: the entity &e; is not defined in the message"),
        (b"<!DOCTYPE a [<!ENTITY e '&f;'><!ENTITY f '&e;'>]>\n<a>&e;</a>", "2:4: the entity &e; refers to itself"),
        (b"<!DOCTYPE a [<!ENTITY e '<b>'>]>\n<a>&e;</b></a>", "2:4: in &e;: an element is left open"),
        (b"<!DOCTYPE a [<!ELEMENT a (b,c|d)>]><a/>", "1:30: expected ')' or the group's separator"),
        (b"<!DOCTYPE a>\n<a>", "2:4: the message ends before <a> is closed"),
    ]);
}

#[test]
fn json() {
    assert_refusals(&[
        (b"{\"a\":1,\n}", "2:1: expected a key in double quotes, found '}'"),
        (b"[1 2]", "1:4: expected ',' or ']', found '2'"),
        (b"[1,", "1:4: expected a value, but the message ends"),
        (b"{} x", "1:4: expected the end of the message"),
        (b"[01]", "1:2: a number cannot have a leading zero"),
        (b"[1e999]", "1:2: this number is too large"),
        (b"[\"a", "1:2: this string is never closed"),
        (b"[\"\\x\"]", "1:3: this is not an escape"),
        (b"[\"\\ud800\\u1\"]", "1:9: this is not an escape"),
        (b"[NaN]", "1:2: JSON has no NaN"),
        (b"-Infinity", "1:1: JSON has no NaN or Infinity"),
        (b"NaN", "1:1: JSON has no NaN"),
        (b"[1,\0", "1:4: expected a value, but the message ends"),
        (b"[1]\0x", "1:4: expected the end of the message"),
        (b"[\"\t\"]", "1:3: a string must write U+0009 as an escape"),
        (b"[true\0]", "1:6: expected ',' or ']'"),
    ]);
}

#[test]
fn a_form_that_cannot_be_read_is_named() {
    for (utf16, utf32) in
        [(u16::to_le_bytes as fn(_) -> _, u32::to_le_bytes as fn(_) -> _), (u16::to_be_bytes, u32::to_be_bytes)]
    {
        for (text, news) in [
            ("\u{FEFF}{\"a\":}", "expected a value"),
            ("\n[1]", "without a byte-order mark"),
            ("<a/>", "without a byte-order mark"),
            ("\u{FEFF}<a></b>", "</b> closes <a>"),
            ("<?xml version='1.0'?><a></b>", "</b> closes <a>"),
        ] {
            let error = refusal(text.encode_utf16().flat_map(utf16).collect::<Vec<_>>());
            assert!(error.cause().contains(news), "{text}: {error}");
            let error = refusal(text.chars().map(u32::from).flat_map(utf32).collect::<Vec<_>>());
            let cause = "the message is UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8";
            assert_eq!(error.cause(), cause, "{text}");
        }
    }
    let cases: [(&[u8], &str); 14] = [
        (b"\x1F\x8B\x08\0", "gzip"),
        (b"\x28\xB5\x2F\xFD\0", "zstd"),
        (b"BZh91AY", "bzip2"),
        (b"\xFD7zXZ\0", "xz"),
        (b"PK\x03\x04", "zip"),
        (b"\r\n--part\r\nContent-Type: text/xml\r\n\r\n<a/>", "MIME"),
        (b"content-type: multipart/related", "MIME"),
        (b"<?xml version='1.1'?><a>&#x1B;</a>", "XML 1.1"),
        (b"<a xmlns:p=''/>", "XML 1.1"),
        (b"\x1E{}\n", "--stream"),
        (b"{}\n{}", "--stream"),
        (b"<a/>\n<a/>", "--stream"),
        (b"<a/><!-- --><?xml version='1.0'?><a/>", "--stream"),
        (b"<a/>\xEF\xBB\xBF<a/>", "--stream"),
    ];
    for (message, name) in cases {
        assert!(refusal(message).cause().contains(name), "{}", refusal(message));
        let mut records = crate::Engine::new().records("/b").unwrap();
        records.feed(message);
        records.finish();
        let error = records.next_with(|_| Ok(())).unwrap_err();
        assert!(error.cause().contains(name), "{error}");
    }
}

#[test]
fn a_no_break_space_is_named() {
    for message in ["<a\u{A0}b=''/>", "\u{A0}<a/>", "{\"a\":\u{A0}1}"] {
        assert!(refusal(message).cause().ends_with("found a no-break space (U+00A0)"), "{message}");
    }
}
