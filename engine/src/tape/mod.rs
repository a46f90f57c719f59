//! A scanned message, the same for XML and JSON: its elements and attributes in flat arrays.

/// A name as the message spells it: prefix, namespace and local part. Dense, and stable from one
/// message to the next until [`Names::generation`] changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NameId(pub(crate) u32);

/// Elements stand in document order. Number 0 is the document node, which is its own parent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Element {
    pub(crate) name: NameId,
    pub(crate) parent: u32,
    /// One past its last descendant, so also its next sibling if it has one.
    pub(crate) end: u32,
    pub(crate) first_attribute: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attribute {
    pub(crate) name: NameId,
}
