mod agreement;
mod content;
mod errors;
mod limits;

use std::fmt::Write;

use super::{MessageError, ScanOptions, Scanner};
use crate::tape::{Decoded, Document, LeafKind, Tape};

fn scanner() -> Scanner {
    Scanner::new(crate::simd::level().unwrap(), ScanOptions::default())
}

fn read<T>(message: impl AsRef<[u8]>, look: impl FnOnce(&Document) -> T) -> T {
    look(&Document::new(scanner().scan(message.as_ref()).unwrap(), &mut Decoded::default()))
}

fn refusal(message: impl AsRef<[u8]>) -> MessageError {
    scanner().scan(message.as_ref()).map(outline).unwrap_err()
}

/// Writes a tree as `{uri}a(@b="c" "text" d())`, and checks that every way to read its text agrees.
fn outline(tape: Tape) -> String {
    let mut memory = Decoded::default();
    let document = Document::new(tape, &mut memory);
    let mut out = String::new();
    let mut leaves = document.leaves();
    assert!(crate::tape::plain_leaves(&document).is_none_or(|plain| plain == leaves));
    write_content(&document, 0, &mut leaves, &mut out);
    assert!(leaves.is_empty());
    out.trim_start().replace("( ", "(")
}

fn write_content(document: &Document, element: u32, leaves: &mut &[crate::tape::Leaf], out: &mut String) -> String {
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
