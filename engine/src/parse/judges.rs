//! What the tests and the fuzz targets hold a scanner to: the parser alone, without its fast paths.

use std::fmt::Write;

use super::{MessageError, ScanOptions, Scanner, json};
use crate::document::{Decoded, Document, LeafKind, Tape};

/// A scanner for each SIMD level, which keeps its caches from one message to the next.
pub(crate) struct Judges(Vec<Scanner>);

impl Judges {
    pub(crate) fn new(options: ScanOptions) -> Self {
        Self(crate::support::simd::levels().into_iter().map(|level| Scanner::new(level, options)).collect())
    }

    /// True if the message is well-formed.
    pub(crate) fn agree_on(&mut self, message: &[u8]) -> bool {
        let expected = self.verdict(message);
        self.confirm(message, &expected);
        expected.is_ok()
    }

    /// What a new scanner without fast paths reads.
    pub(crate) fn verdict(&self, message: &[u8]) -> Result<String, MessageError> {
        let mut plain = Scanner::new(self.0[0].level, self.0[0].options);
        plain.xml.shun_fast_path();
        plain.json.is_alone = true;
        let verdict = plain.scan(message).map(describe);
        if plain.is_json(message) {
            let is_sound = json::check(message, plain.options.max_depth).is_ok();
            assert_eq!(is_sound, verdict.is_ok(), "{}", message.escape_ascii());
        }
        verdict
    }

    pub(crate) fn confirm(&mut self, message: &[u8], verdict: &Result<String, MessageError>) {
        for scanner in &mut self.0 {
            assert_eq!(&scanner.scan(message).map(describe), verdict, "{}", message.escape_ascii());
        }
    }

    #[cfg(test)]
    pub(crate) fn knew_the_template(&self) -> bool {
        self.0[0].nodes.template.is_some()
    }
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
pub(super) fn outline(tape: Tape) -> String {
    let mut memory = Decoded::default();
    let document = Document::new(tape, &mut memory);
    let mut out = String::new();
    let mut leaves = document.leaves();
    assert!(crate::document::plain_leaves(&document).is_none_or(|plain| plain == leaves));
    write_content(&document, 0, &mut leaves, &mut out);
    assert!(leaves.is_empty());
    out.trim_start().replace("( ", "(")
}

fn write_content(document: &Document, element: u32, leaves: &mut &[crate::document::Leaf], out: &mut String) -> String {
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
