//! What the fast paths leave in the tape's memory.

use super::scanner;
use crate::document::{Element, Span};

#[test]
fn an_element_that_never_closes_has_every_field_written() {
    const STALE: u32 = 0x5555_5555;
    let mut scanner = scanner();
    // The first message teaches the fast path these tags, so that it opens the elements of the second.
    scanner.scan(b"<r><a><b><c></c></b></a></r>").unwrap();
    let stale = Element { end: STALE, value: Span::plain(STALE as usize..STALE as usize), ..Element::default() };
    scanner.nodes.elements = vec![stale; 100];
    assert!(scanner.scan(b"<r><a><b><c>").is_err());
    assert_eq!(scanner.nodes.elements.len(), 5);
    for element in &scanner.nodes.elements {
        assert!(element.end != STALE && element.value != stale.value, "{element:?}");
    }
}
