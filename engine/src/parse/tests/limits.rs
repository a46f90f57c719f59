//! Large and endless input.

use super::*;

#[test]
fn nesting_is_limited() {
    for (open, close) in [("<a>", "</a>"), ("[", "]"), ("{\"a\":", "}")] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(read(nested(1024), |document| document.element_value(0).to_owned()), "1");
        let error = refusal(nested(1025));
        assert_eq!((error.column(), error.cause().contains("1024")), (1024 * open.len() + 1, true), "{error}");
    }
}

#[test]
fn size_is_limited() {
    let mut scanner = Scanner::new(scanner().level, ScanOptions { max_message_bytes: 4, ..ScanOptions::default() });
    assert!(scanner.scan(b"<a/>").is_ok());
    assert!(scanner.scan(b"<a />").is_err_and(|error| error.cause().contains("max_message_bytes")));
}

#[test]
fn expansion_is_limited() {
    let levels: String = (1..20).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(9))).collect();
    let defaults = format!("<!ATTLIST b c CDATA '{}'>", "x".repeat(10_000));
    for (subset, root) in [(&levels, "<a>&e19;</a>"), (&levels, "<a b='&e19;'/>"), (&defaults, "<a>&many;</a>")] {
        let message = format!("<!DOCTYPE a [<!ENTITY e0 ''><!ENTITY many '{}'>{subset}]>{root}", "<b/>".repeat(1000));
        assert!(refusal(message).cause().contains("8388608 bytes (max_expansion_bytes) and 100 times"));
    }
}

#[test]
fn long_chains_of_entities_take_no_stack() {
    let chain: String = (1..50_000).map(|n| format!("<!ENTITY e{n} '&e{};'>", n - 1)).collect();
    let message = format!("<!DOCTYPE a [<!ENTITY e0 'x'>{chain}]><a b='&e49999;'>&e49999;</a>");
    assert_eq!(outline(scanner().scan(message.as_bytes()).unwrap()), r#"a(@b="x" "x")"#);
}

#[test]
fn wide_elements_are_read() {
    let attributes: String = (0..100_000).map(|n| format!(" xmlns:p{n}='u{n}' p{n}:a='{n}'")).collect();
    read(format!("<a{attributes}>{}</a>", "<b/>".repeat(1_000_000)), |document| {
        assert_eq!(document.tape().elements().len(), 1_000_002);
        assert_eq!(document.attribute_value(99_999), "99999");
        assert_eq!(document.namespaces(1_000_001).len(), 100_001);
    });
}

#[test]
fn endless_names_are_forgotten() {
    let mut scanner = scanner();
    let first = scanner.names.generation();
    for n in 0..100_000 {
        let message = if n % 2 == 0 { format!("<a{n} xmlns='u{n}'/>") } else { format!("{{\"a{n}\":1}}") };
        let tape = scanner.scan(message.as_bytes()).unwrap();
        assert_eq!(tape.names().local(tape.elements()[1].name), format!("a{n}"));
        assert!(tape.names().bytes() < crate::tuning::Threshold::MostNameBytes.get() + 1000);
    }
    assert_ne!(scanner.names.generation(), first);
}

#[test]
fn a_value_is_decoded_once() {
    read("<a><b c='&lt;'>&lt;</b></a>", |document| {
        let addresses =
            || [document.element_value(1), document.element_value(2), document.attribute_value(0)].map(str::as_ptr);
        assert_eq!(addresses(), addresses());
    });
}

#[test]
fn hidden_declarations_are_counted() {
    read("<a xmlns:p='u' xmlns:q='u'><b xmlns:p='v'><c/></b><d/></a>", |document| {
        assert_eq!([1, 2, 3, 4].map(|element| document.declarations_around(element)), [3, 4, 4, 3]);
        assert_eq!(document.namespaces(3).len(), 3);
    });
}

/// Names that share a slot whatever the seed: a token's four words are folded by XOR, and the cache of recent names
/// reads only their length and ending.
fn colliding_name(number: usize) -> String {
    format!("nnnnnnn{number:08}{number:08}nnnnnnnn")
}

#[test]
fn colliding_names_are_told_apart() {
    let names: Vec<_> = (0..3000).chain(0..3000).map(colliding_name).collect();
    let content: String = names.iter().map(|name| format!("<{name}/>")).collect();
    let mut scanner = scanner();
    let message = format!("<a>{content}</a>");
    let tape = scanner.scan(message.as_bytes()).unwrap();
    assert!(tape.elements()[2..].iter().map(|element| tape.names().local(element.name)).eq(&names));
}
