//! What the tests and the fuzz targets hold a scanner to: the parser alone, without its fast paths.

use std::fmt::Write;

use super::plain_leaves::plain_leaves;
use crate::document::{Decoded, Document, Leaf, LeafKind, Tape};
use crate::parse::{MessageError, ScanOptions, Scanner, Transcoder, check_json, is_json, without_padding};
use crate::support::simd::levels;
use crate::tuning::settable::Settings;
use crate::tuning::{Mechanism, Threshold};

/// A scanner for each SIMD level, which keeps its caches from one message to the next.
pub(crate) struct Judges {
    scanners: Vec<Scanner>,
    options: ScanOptions,
    /// What the scanners run with, whatever the rest of the thread does.
    pub(crate) settings: Settings,
}

impl Judges {
    pub(crate) fn new(options: ScanOptions) -> Self {
        let scanners = levels().into_iter().map(|level| Scanner::new(level, options)).collect();
        Self { scanners, options, settings: Settings::usual() }
    }

    /// True if the message is well-formed.
    pub(crate) fn agree_on(&mut self, message: &[u8]) -> bool {
        let expected = self.verdict(message);
        self.confirm(message, &expected);
        expected.is_ok()
    }

    /// What a new scanner reads with every mechanism off.
    pub(crate) fn verdict(&self, message: &[u8]) -> Result<String, MessageError> {
        let all_off = Settings { are_on: [false; _], ..Settings::usual() };
        let verdict = with(all_off, || Scanner::new(levels()[0], self.options).scan(message).map(describe));
        if is_json(message, self.options.format) && Transcoder::of_wide(message).is_none() {
            let is_sound = check_json(without_padding(message), self.options.max_depth).is_ok();
            assert_eq!(is_sound, verdict.is_ok(), "{}", message.escape_ascii());
        }
        verdict
    }

    /// True if every scanner knew the message's template.
    pub(crate) fn confirm(&mut self, message: &[u8], verdict: &Result<String, MessageError>) -> bool {
        let hits_before = Mechanism::Templates.uses();
        for scanner in &mut self.scanners {
            let found = with(self.settings, || scanner.scan(message).map(describe));
            assert_eq!(&found, verdict, "{}", message.escape_ascii());
        }
        Mechanism::Templates.uses() - hits_before == self.scanners.len() as u64
    }
}

/// Runs `work` with other settings, and then restores those of the thread.
fn with<T>(settings: Settings, work: impl FnOnce() -> T) -> T {
    let outer =
        Settings { are_on: Mechanism::ALL.map(Mechanism::is_on), thresholds: Threshold::ALL.map(Threshold::get) };
    settings.apply();
    let result = work();
    outer.apply();
    result
}

/// The outline and the last element's namespaces, or only the sizes where an outline would take too long.
pub(crate) fn describe(tape: Tape) -> String {
    let elements = tape.elements().len();
    if elements * tape.message_len() > 1 << 25 {
        return format!("{elements} elements and {} attributes", tape.attributes().len());
    }
    let mut memory = Decoded::default();
    let document = Document::new(tape, &mut memory);
    format!("{} {:?}", outline(tape), document.namespaces(elements as u32 - 1))
}

/// Writes a tree as `{uri}a(@b="c" "text" d())`, and checks that every way to read its text agrees.
pub(crate) fn outline(tape: Tape) -> String {
    let mut memory = Decoded::default();
    let document = Document::new(tape, &mut memory);
    let mut out = String::new();
    let mut leaves = document.leaves();
    assert!(plain_leaves(&document).is_none_or(|plain| plain == leaves));
    write_content(&document, 0, &mut leaves, &mut out);
    assert!(leaves.is_empty());
    out.trim_start().replace("( ", "(")
}

fn write_content(document: &Document, element: u32, leaves: &mut &[Leaf], out: &mut String) -> String {
    let (tape, names) = (document.tape(), document.tape().names());
    let name = |id| match names.uri(id) {
        "" => names.local(id).to_owned(),
        uri => format!("{{{uri}}}{}", names.qualified(id)),
    };
    let (mut text, mut child, mut children) = (String::new(), element + 1, 0);
    loop {
        while let Some(leaf) = leaves.first().filter(|leaf| leaf.parent == element && leaf.next_element == child) {
            match leaf.kind {
                LeafKind::Text => write!(out, " {:?}", leaf.value).map(|()| text += leaf.value),
                LeafKind::Comment => write!(out, " !{:?}", leaf.value),
                LeafKind::Instruction => write!(out, " ?{}{:?}", leaf.target, leaf.value),
            }
            .unwrap();
            (*leaves, children) = (&leaves[1..], children + 1);
        }
        if child == tape.elements()[element as usize].end {
            break;
        }
        let node = tape.elements()[child as usize];
        assert_eq!(node.parent, element);
        write!(out, " {}(", name(node.name)).unwrap();
        for attribute in tape.attributes_of(child) {
            let id = tape.attributes()[attribute as usize].name;
            write!(out, " @{}={:?}", name(id), document.attribute_value(attribute)).unwrap();
        }
        text += &write_content(document, child, leaves, out);
        out.push(')');
        (child, children) = (node.end, children + 2);
    }
    assert_eq!(document.element_value(element), text);
    let mut own = document.leaves().iter().filter(|leaf| leaf.parent == element && leaf.kind == LeafKind::Text);
    let stray = document.find_text(element, |text| (own.next().map(|leaf| leaf.value) != Some(text)).then_some(text));
    assert_eq!((stray, own.next()), (None, None));
    if let Some(sole) = document.sole_text(element) {
        assert_eq!((sole, children), (&*text, usize::from(!text.is_empty())));
    }
    text
}
