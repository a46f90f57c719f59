//! Names and values passed beside a message.

use std::collections::HashMap;

use xsieve::{Batch, Engine, Format, Matches, Message, MessageError, Options};

fn engine(set: impl FnOnce(&mut Options), expressions: &[impl AsRef<str> + Sync]) -> Engine {
    let mut options = Options::default();
    set(&mut options);
    let engine = Engine::with_options(options).unwrap();
    engine.add_many(&(0..).zip(expressions).collect::<Vec<_>>()).unwrap();
    engine.prepare();
    engine
}

fn sorted(matches: Result<Matches, MessageError>) -> Vec<u32> {
    let mut ids = matches.unwrap().ids().to_vec();
    ids.sort_unstable();
    ids
}

#[test]
fn they_belong_to_one_message() {
    let mut matcher =
        engine(|_| {}, &["$topic = 'a' and /m", "not($topic)", "count($tag) = 2", "$tag = 'é'"]).matcher();
    for _ in 0..5 {
        assert_eq!(sorted(matcher.matches_with(b"<m/>", [("tag", "x"), ("topic", "a"), ("tag", "é")])), [0, 2, 3]);
        assert_eq!(sorted(matcher.matches(b"<m/>")), [1]);
        assert_eq!(sorted(matcher.matches_with(b"<m/>", [("topic", "")])), [0_u32; 0]);
        assert!(matcher.matches_with("<m>", [("tag", "é")]).is_err());
        let headers = HashMap::from([("topic".to_owned(), b"a".to_vec())]);
        assert_eq!(sorted(matcher.matches_with(r#"{"m": 1}"#, &headers)), [0]);
    }
}

#[test]
fn text_is_already_decoded() {
    let mut matcher = engine(|_| {}, &["/a = $letter"]).matcher();
    let latin = "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>";
    assert_eq!(sorted(matcher.matches_with(latin, [("letter", "é")])), [0]);
    assert_eq!(sorted(matcher.matches_with(latin.as_bytes(), [("letter", "é")])), [0_u32; 0]);
}

#[test]
fn no_message_is_an_empty_document_in_every_format() {
    for (format, message) in [(Format::Detect, "<a/>"), (Format::Xml, "<a/>"), (Format::Json, r#"{"a":1}"#)] {
        let mut matcher = engine(|options| options.format = format, &["$n > 1", "/a", "not(/node())"]).matcher();
        for _ in 0..5 {
            assert_eq!(sorted(matcher.matches_with(Message::Absent, [("n", "2")])), [0, 2]);
            assert_eq!(sorted(matcher.matches_with(message, [("n", "1")])), [1]);
        }
        assert_eq!(sorted(Message::Absent.match_on(&mut matcher)), [2]);
        assert_eq!(matcher.matches(b"{}").is_err(), format == Format::Xml);
        assert!(matcher.matches_with("", [("n", "2")]).is_err());
    }
}

#[test]
fn bad_ones_refuse_their_message() {
    let mut matcher = engine(|options| options.max_message_bytes = 20, &["$a"]).matcher();
    let mut cause = |name: &[u8], value: &[u8]| matcher.matches_with("<m/>", [(name, value)]).unwrap_err().to_string();
    assert_eq!(cause(b"a", b"x\xFF"), "1:1: the byte 0xFF in the value of the property \"a\" is not valid UTF-8");
    assert!(cause(b"a\xC3", b"").contains("0xC3 in the name of the property \"a\u{FFFD}\""));
    assert!(cause(b"a", b"12345678").ends_with("properties are longer than the limit of 20 bytes (max_message_bytes)"));
    assert!(matcher.matches_with(Message::Absent, std::iter::repeat(("", ""))).is_err());
    assert_eq!(sorted(matcher.matches_with("<m/>", [("a", "1234567")])), [0]);
}

#[test]
fn each_message_of_a_batch_has_its_own_with_and_without_shards() {
    let expressions: Vec<_> = (0..600).map(|id| format!("$topic = 't{id}' and /m")).collect();
    let mut topics: Vec<_> = (0..600).map(|id| format!("t{id}").into_bytes()).collect();
    topics.push(vec![0xFF]);
    for (shards, threads) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        let (engine, mut batch) = (engine(|options| options.shards = shards, &expressions), Batch::new());
        engine.extend_batch_with(&mut batch, &topics, |topic| ("<m/>".into(), [("topic", topic)]), Some(threads));
        assert_eq!(batch.ids(), (0..600).collect::<Vec<_>>());
        assert_eq!(batch.offsets(), (0..=600).chain([600]).collect::<Vec<_>>());
        assert_eq!(batch.errors().iter().map(|error| error.0).collect::<Vec<_>>(), [600]);
    }
}
