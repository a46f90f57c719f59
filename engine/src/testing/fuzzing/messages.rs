//! Targets whose input is a message.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::Value;

use super::SEPARATOR;
use crate::document::{Decoded, Document};
use crate::parse::{Format, ScanOptions, Scanner, Transcoder, UTF8_MARK, without_padding};
use crate::testing::judges::{Judges, describe};
use crate::tuning::settable::Settings;
use crate::{Engine, Options};

/// Below serde_json's own limit, and within a fuzzer's reach.
const MAX_DEPTH: usize = 40;
/// Longer than the part of a message that is indexed at once.
const LONG_MESSAGE: usize = 4500;

fn options(format: Format) -> ScanOptions {
    ScanOptions { format, max_depth: MAX_DEPTH, ..ScanOptions::default() }
}

fn scanner(format: Format) -> Scanner {
    Scanner::new(crate::support::simd::levels()[0], options(format))
}

/// Each element, given as a result, must be a message that has the element's text.
fn assert_results_stand_alone(message: &[u8], format: Format) {
    const MOST_ELEMENTS: usize = 50;
    let engine = Engine::with_options(Options { format, max_depth: MAX_DEPTH, ..Options::default() }).unwrap();
    engine.add(0, "/ | //*").unwrap();
    let (mut matcher, mut whole, mut alone) = (engine.matcher(), scanner(format), scanner(format));
    let (Ok(results), Ok(tape)) = (matcher.results(message), whole.scan(message)) else { return };
    let Some(Ok(items)) = results.get(0) else { return };
    let [memory, own_memory] = &mut <[Decoded; 2]>::default();
    let document = Document::new(tape, memory);
    assert_eq!(items.iter().len(), tape.elements().len());
    for (element, item) in (0..).zip(items.iter().take(MOST_ELEMENTS)) {
        let own = Document::new(alone.scan_str(item.text).unwrap(), own_memory);
        assert_eq!(own.element_value(0), document.element_value(element), "{}", item.text);
    }
}

/// Reads all of a message. As text, in UTF-16 or after an idle DTD, it must read the same.
pub fn xml(message: &[u8]) {
    assert_results_stand_alone(message, Format::Xml);
    let mut scanner = scanner(Format::Xml);
    let tree = scanner.scan(message).map(describe).ok();
    let Ok(text) = str::from_utf8(message) else { return };
    let as_text = scanner.scan_str(text).map(describe).ok();
    if text.contains("encoding") || text.contains(['\0', '\u{FEFF}']) {
        return;
    }
    assert_eq!(as_text, tree, "as text");
    let wide: Vec<u8> = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(scanner.scan(&wide).map(describe).ok(), tree, "in UTF-16");
    if !text.contains("<?xml") && !text.contains("<!DOCTYPE") {
        let with_dtd = format!("<!DOCTYPE a [<!ENTITY no-message-has-this ''>]>{text}");
        assert_eq!(scanner.scan(with_dtd.as_bytes()).map(describe).ok(), tree, "after a DTD");
    }
}

/// The quick reader, simd-json and serde_json must accept the same messages, and read the same values.
pub fn json(message: &[u8]) {
    compare_readers(message);
    assert_results_stand_alone(message, Format::Json);
    // Numbers are checked without branches, so coverage leads to few of their forms. The input also spells one.
    let characters = b"0001234599..-+eE";
    let spell = |&byte: &u8| characters[usize::from(byte) % characters.len()];
    let number: Vec<u8> = message.iter().rev().take(1 + message.len() % 36).map(spell).collect();
    compare_readers(&[b"[", &number[..], b"]"].concat());
}

fn compare_readers(message: &[u8]) {
    thread_local!(static WARM: RefCell<Judges> = Judges::new(options(Format::Json)).into());
    WARM.with_borrow_mut(|judges| judges.agree_on(message));

    let theirs = serde_json::from_slice::<Value>(without_padding(message.strip_prefix(UTF8_MARK).unwrap_or(message)));
    // serde_json reads neither UTF-16 nor half a surrogate pair.
    let has_surrogate = || message.windows(3).any(|escape| escape.eq_ignore_ascii_case(br"\ud"));
    if theirs.is_err() && (Transcoder::of_wide(message).is_some() || has_surrogate()) {
        return;
    }
    match (scanner(Format::Json).scan(message), theirs) {
        (Ok(tape), Ok(value)) => {
            let mut memory = Decoded::default();
            let document = Document::new(tape, &mut memory);
            let texts = (0..tape.elements().len() as u32).filter_map(|element| document.sole_text(element));
            assert_has_scalars(&texts.collect(), &value);
        }
        (Err(_), Err(_)) => {}
        (Err(error), Ok(_)) => assert!(error.cause().contains("max_depth"), "serde_json accepts it: {error}"),
        // serde_json rounds roughly, so it overflows just below the largest double.
        (Ok(_), Err(error)) => assert!(error.to_string().contains("out of range"), "serde_json refuses it: {error}"),
    }
}

/// A `Value` drops repeated keys and their order, so only the presence of each scalar is compared.
fn assert_has_scalars(texts: &HashSet<&str>, value: &Value) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| assert_has_scalars(texts, item)),
        Value::Object(members) => members.values().for_each(|member| assert_has_scalars(texts, member)),
        Value::String(string) => assert!(texts.contains(&**string), "{string:?} is not among {texts:?}"),
        Value::Number(number) => {
            let theirs = number.as_f64().unwrap();
            let is_near = |ours: f64| (ours - theirs).abs() <= theirs.abs() * 1e-14 + f64::MIN_POSITIVE;
            assert!(texts.iter().any(|text| text.parse().is_ok_and(is_near)), "{number} is not among {texts:?}");
        }
        Value::Bool(_) | Value::Null => {}
    }
}

/// Each SIMD level, with its templates and tokens, must read what the parser reads alone.
///
/// The input has up to four parts: a head, an old middle, a new middle and a tail. The message with the old
/// middle is taught to the scanners, so that the one with the new middle nearly fits what they know.
pub fn simd(input: &[u8]) {
    thread_local!(static WARM: RefCell<Judges> = Judges::new(options(Format::Detect)).into());
    let mut parts = input.splitn(4, |&byte| byte == SEPARATOR);
    let [head, old, new, tail] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    // A template is learnt at its second sighting.
    let mut messages = vec![([head, old, tail].concat(), 2), ([head, new, tail].concat(), 1)];
    if input.len().is_multiple_of(16) && !old.is_empty() {
        messages.push(([head, &old.repeat(LONG_MESSAGE / old.len()), new, tail].concat(), 1));
    }
    // A fault that the new scanners show needs no earlier input to come again.
    let mut fresh = Judges::new(options(Format::Detect));
    if input.len() % 2 == 1 {
        fresh.settings = Settings::drawn(input.len() as u64);
    }
    for (message, times) in messages {
        let verdict = fresh.verdict(&message);
        (0..times).for_each(|_| _ = fresh.confirm(&message, &verdict));
        WARM.with_borrow_mut(|warm| warm.confirm(&message, &verdict));
    }
}
