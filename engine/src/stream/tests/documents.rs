//! A stream gives back the documents that were put into it.

use super::*;
use crate::StreamChunk;

type Messages = Vec<Result<Vec<u8>, String>>;

fn fed<'a>(engine: &Engine, chunks: impl IntoIterator<Item = &'a [u8]>) -> Messages {
    let (mut stream, mut messages) = (engine.stream(), Vec::new());
    for chunk in chunks.into_iter().map(Some).chain([None]) {
        match chunk {
            Some(chunk) => stream.feed(chunk),
            None => stream.finish(),
        }
        while let Some(message) = stream.next_message().transpose() {
            messages.push(message.map(<[u8]>::to_vec).map_err(|error| error.cause().to_owned()));
        }
    }
    assert_eq!(stream.count(), messages.len() as u64);
    messages
}

/// The same however the bytes come.
fn split(engine: &Engine, bytes: &[u8]) -> Messages {
    let (whole, case) = (fed(engine, [bytes]), bytes.escape_ascii());
    for step in [1, 2, 7, 64, 201] {
        assert_eq!(fed(engine, bytes.chunks(step)), whole, "by {step}: {case}");
        let (mut stream, mut chunk, mut reader, mut read) =
            (engine.stream(), StreamChunk::default(), bytes, Vec::new());
        while stream.read(&mut reader, &mut chunk, step).unwrap() {
            for line in chunk.messages() {
                read.push(line.message.map(<[u8]>::to_vec).map_err(|error| error.cause().to_owned()));
                assert_eq!(line.number, read.len() as u64);
            }
        }
        assert_eq!(read, whole, "read by {step}: {case}");
    }
    whole
}

#[track_caller]
fn assert_splits(engine: &Engine, text: &str, expected: &[&str]) {
    let shown =
        |message: Result<Vec<u8>, _>| message.map_or_else(|cause| cause, |bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(split(engine, text.as_bytes()).into_iter().map(shown).collect::<Vec<_>>(), expected);
}

fn document(rng: &mut Rng) -> String {
    if rng.bool() {
        return Reference { separator: ",", ..Reference::default() }.text(&{
            let depth = pick(rng, &[0, 0, 4]);
            json_value(rng, depth, "", "")
        });
    }
    let subset = "<!DOCTYPE a [<!-- it's ]> --><!ENTITY e '<a>]>'>\n<!ATTLIST b d CDATA 'x'>]>";
    let prolog =
        pick(rng, &["", "<?xml version='1.0'?>\n", "\u{FEFF}<?xml version='1.0'?><?p?>", "<!-- c -->", subset]);
    prolog.to_owned() + &Reference::default().text(&xml_element(rng, 0, ""))
}

#[test]
fn documents_come_back_whatever_stands_between_them() {
    for (seed, engine) in (0..SEEDS / 2).zip(each_level_in_turn()) {
        let rng = &mut Rng::with_seed(seed);
        let (documents, mut text) = (Vec::from_iter((0..rng.usize(1..6)).map(|_| document(rng))), String::new());
        for document in &documents {
            let gaps = ["\n", "\r\n\r\n", " ", "\0", "\n\x1E", "\n\u{FEFF}\n", ""];
            text.extend([
                &**document,
                pick(rng, &gaps[..if document.ends_with(['}', ']', '>', '"']) { 7 } else { 3 }]),
            ]);
        }
        let expected: Vec<_> = documents.iter().map(String::as_str).collect();
        assert_splits(&engine, &text, &expected);
        let wide: Vec<u8> = format!("\u{FEFF} {text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(split(&engine, &wide), split(&engine, text.as_bytes()));

        let mut damaged = text.into_bytes();
        for _ in 0..3 {
            let at = rng.usize(..damaged.len());
            damaged[at] = pick(rng, b"<>/\"'!?[]{}\\ x\0\xEF");
            split(&engine, &damaged);
        }
    }
}

#[test]
fn a_fault_costs_only_its_own_document() {
    let engine = Engine::new();
    assert_splits(
        &engine,
        "{\"a\":NaN}[1]<a><b></a>oops, {}\n7",
        &["{\"a\":NaN}", "[1]", "<a><b></a>", "oops, {}", "7"],
    );
    assert_splits(&engine, "\x1E{\"a\":\"x\x1E[2]\n[3\0\"4\n5", &["{\"a\":\"x", "[2]", "[3", "\"4\n", "5"]);
    assert_splits(&engine, "<a><b c='<?xml version='1.0'?><a/>", &["<a><b c='", "<?xml version='1.0'?><a/>"]);
    assert_splits(&engine, "<?xml ?><?xml ?><a/></a><!--", &["<?xml ?>", "<?xml ?><a/>", "</a>", "<!--"]);
    assert_splits(&engine, "<a/><!--1-->\n<?xml ?><b/><?p?>{}<!--2-->\n", &["<a/>", "<?xml ?><b/>", "{}"]);
    assert_splits(&engine, " \n", &[]);
    assert_splits(&engine, "BZh9\n{}", &["the stream is compressed with bzip2; decompress it first"]);
    let halved = split(&engine, b"\xFF\xFE\"\0\0\xDC\"\0[\0]\0");
    assert_eq!(halved, ["\"\u{FFFD}\"", "[]"].map(|text| Ok(text.into())));
}

#[test]
fn a_document_past_the_limit_is_passed_over_and_not_held() {
    let engine = Engine::with_options(Options { max_message_bytes: 40, ..Options::default() }).unwrap();
    let (long, refusal) = ("x".repeat(3000), MessageError::too_long(40));
    for [start, end] in [
        ["[\"", "\"]"],
        ["\"", "\""],
        ["<a>", "</a>"],
        ["<ab c='", "'><ab/></ab>"],
        ["<a b='", "'/>"],
        ["<!--", "--><a/>"],
        ["<a><![CDATA[", "]]></a>"],
        ["<a><a b='", "'/></a>"],
    ] {
        assert_splits(&engine, &format!("{{}}{start}{long}{end}[]"), &["{}", refusal.cause(), "[]"]);
        let mut stream = engine.stream();
        stream.feed(start.as_bytes());
        for _ in 0..1000 {
            stream.feed(long.as_bytes());
            _ = stream.next_message();
        }
        assert!(stream.count() == 1 && stream.held_bytes() < 4000, "{start}");
    }
}

#[test]
fn a_document_is_given_with_its_last_byte() {
    for document in ["<a><b/></a>", "<a/>", "{}", "[1]", "\"\"", "7\n"] {
        let mut stream = Engine::new().stream();
        for (left, byte) in (0..document.len()).rev().zip(document.bytes()) {
            stream.feed(&[byte]);
            assert_eq!(stream.next_message().unwrap().is_some(), left == 0, "{document}");
        }
    }
}

#[test]
fn utf16_is_decoded_once_whatever_its_messages_declare() {
    let (engine, message) = (Engine::new(), "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>\r\n");
    engine.add(1, "/a = 'é'").unwrap();
    let wide: Vec<u8> = format!("\u{FEFF}{message}{message}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let mut messages: Vec<_> = split(&engine, &wide).into_iter().flatten().collect();
    for step in [1, 3, 1000] {
        let (mut reader, mut chunk) = (crate::files::LineReader::new(&wide[..], 1000), Default::default());
        while reader.read(&mut chunk, step).unwrap() {
            messages.extend(chunk.lines().map(|line| line.message.unwrap().to_vec()));
        }
    }
    assert_eq!(engine.match_batch(&messages, None).ids(), [1; 8]);
}
