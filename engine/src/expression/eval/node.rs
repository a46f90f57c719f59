//! XPath's seven kinds of node as integers in document order, and the moves between them.

use crate::document::{Document, Element, FIRST_BASE, JsonType, Leaf, NameId, Tape};

/// From the top bit down: an element's number, a [`Kind`], and an index within that kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Node(u64);

/// In the order in which they stand around an element: leaves before it, the others after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Text, a comment or a processing instruction.
    Leaf,
    /// Or the document node.
    Element,
    Namespace,
    Attribute,
}

const INDEX_BITS: u32 = 31;

impl Node {
    pub(crate) const DOCUMENT: Self = Self::element(0);
    /// Less than every node.
    pub(super) const NONE: Self = Self(0);

    pub(super) const fn new(element: u32, kind: Kind, index: u32) -> Self {
        Self(((element as u64) << 2 | kind as u64) << INDEX_BITS | index as u64)
    }

    pub(crate) const fn element(element: u32) -> Self {
        Self::new(element, Kind::Element, 0)
    }

    /// A property has no parent, and stands where the document node's namespaces would.
    pub(super) const fn property(index: u32) -> Self {
        Self::new(0, Kind::Namespace, index)
    }

    pub(super) fn is_property(self) -> bool {
        !self.has_parent() && self.kind() == Kind::Namespace
    }

    /// It is of an [inner document](super::inner).
    #[inline(always)]
    pub(super) fn is_foreign(self) -> bool {
        self.anchor() >= FIRST_BASE
    }

    /// The foreign node for one of the document with this base.
    pub(super) fn moved_to(self, base: u32) -> Self {
        Self(self.0 + Self::new(base, Kind::Leaf, 0).0)
    }

    pub(super) fn moved_from(self, base: u32) -> Self {
        Self(self.0 - Self::new(base, Kind::Leaf, 0).0)
    }

    pub(super) fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    pub(super) fn has_parent(self) -> bool {
        self.anchor() != 0
    }

    /// The element that it is, belongs to or, for a leaf, stands before.
    pub(crate) fn anchor(self) -> u32 {
        (self.0 >> (INDEX_BITS + 2)) as u32
    }

    pub(super) fn kind(self) -> Kind {
        match (self.0 >> INDEX_BITS) % 4 {
            0 => Kind::Leaf,
            1 => Kind::Element,
            2 => Kind::Namespace,
            _ => Kind::Attribute,
        }
    }

    pub(super) fn index(self) -> usize {
        (self.0 % (1 << INDEX_BITS)) as usize
    }

    /// The least value above it, which for an attribute or a namespace is the next one.
    pub(super) fn successor(self) -> Self {
        Self(self.0 + 1)
    }

    /// Attributes and namespaces have a parent, but are not its children.
    pub(super) fn is_content(self) -> bool {
        matches!(self.kind(), Kind::Leaf | Kind::Element)
    }
}

#[derive(Default)]
pub(super) struct Name<'d> {
    pub(super) uri: &'d str,
    pub(super) local: &'d str,
    pub(super) qualified: &'d str,
}

/// A document seen as nodes. The moves take the leaves to stop at, which are either all or none,
/// and give the element past the last where the document ends.
pub(super) struct Tree<'r, 'd> {
    pub(super) document: &'r Document<'d>,
    pub(super) tape: Tape<'d>,
    pub(super) elements: &'d [Element],
}

impl<'r, 'd> Tree<'r, 'd> {
    pub(super) fn new(document: &'r Document<'d>) -> Self {
        Self { document, tape: document.tape(), elements: document.tape().elements() }
    }

    pub(super) fn end(&self) -> Node {
        Node::element(self.elements.len() as u32)
    }

    #[inline]
    pub(super) fn leaves(&self, all: bool) -> &'d [Leaf<'d>] {
        if all { self.document.leaves() } else { &[] }
    }

    pub(super) fn leaf(&self, node: Node) -> &'d Leaf<'d> {
        &self.document.leaves()[node.index()]
    }

    /// The number of the parent. The document node counts as its own.
    #[inline]
    pub(super) fn parent_number(&self, node: Node) -> u32 {
        match node.kind() {
            Kind::Leaf => self.leaf(node).parent,
            Kind::Element => self.elements[node.anchor() as usize].parent,
            Kind::Namespace | Kind::Attribute => node.anchor(),
        }
    }

    #[inline]
    pub(super) fn parent(&self, node: Node) -> Option<Node> {
        node.has_parent().then(|| Node::element(self.parent_number(node)))
    }

    pub(super) fn is_ancestor(&self, ancestor: Node, node: Node) -> bool {
        let number = ancestor.anchor();
        ancestor.kind() == Kind::Element
            && (number..self.elements[number as usize].end).contains(&self.parent_number(node))
    }

    /// The document of a foreign node, and what the node is there.
    #[cold]
    pub(super) fn home_of(&self, node: Node) -> (Tree<'d, 'd>, Node) {
        let inner = self.document.inner(node.anchor());
        (Tree::new(inner.document), node.moved_from(inner.base))
    }

    /// The same for any node, and the base that leads back from there.
    pub(super) fn any_home_of(&self, node: Node) -> (Self, Node, u32) {
        let (tree, own) = if node.is_foreign() { self.home_of(node) } else { (Self::new(self.document), node) };
        (tree, own, node.anchor() - own.anchor())
    }

    /// A text node has the type of its element.
    pub(super) fn json_type(&self, node: Node) -> Option<JsonType> {
        match node.kind() {
            _ if node.is_foreign() => Some(self.home_of(node)).and_then(|(tree, node)| tree.json_type(node)),
            Kind::Element => self.tape.json_type(node.anchor()),
            Kind::Leaf => self.tape.json_type(self.leaf(node).parent),
            _ => None,
        }
    }

    #[inline(never)]
    fn foreign_value(&self, node: Node) -> &'d str {
        let (tree, node) = self.home_of(node);
        tree.value(node)
    }

    #[inline]
    pub(super) fn value(&self, node: Node) -> &'d str {
        match node.kind() {
            _ if node.is_foreign() => self.foreign_value(node),
            Kind::Leaf => self.leaf(node).value,
            Kind::Element => self.document.element_value(node.anchor()),
            Kind::Namespace => self.pair(node).1,
            Kind::Attribute => self.document.attribute_value(node.index() as u32),
        }
    }

    /// The name and value of a namespace or a property.
    fn pair(&self, node: Node) -> (&'d str, &'d str) {
        let pairs =
            if node.has_parent() { self.document.namespaces(node.anchor()) } else { self.document.properties() };
        pairs[node.index()]
    }

    /// Of an element or an attribute.
    #[inline]
    pub(super) fn name_id(&self, node: Node) -> NameId {
        match node.kind() {
            Kind::Attribute => self.tape.attributes()[node.index()].name,
            _ => self.elements[node.anchor() as usize].name,
        }
    }

    pub(super) fn name(&self, node: Node) -> Name<'d> {
        let plain = |name| Name { uri: "", local: name, qualified: name };
        match node.kind() {
            _ if node.is_foreign() => {
                let (tree, node) = self.home_of(node);
                tree.name(node)
            }
            Kind::Leaf => plain(self.leaf(node).target),
            Kind::Namespace => plain(self.pair(node).0),
            Kind::Element if node == Node::DOCUMENT => plain(""),
            Kind::Element | Kind::Attribute => {
                let (names, id) = (self.tape.names(), self.name_id(node));
                Name { uri: names.uri(id), local: names.local(id), qualified: names.qualified(id) }
            }
        }
    }

    /// The first content after the node's start: its first child, if it has any.
    #[inline(always)]
    pub(super) fn after_start(&self, node: Node, leaves: &[Leaf]) -> Node {
        match node.kind() {
            Kind::Leaf => earlier(node.anchor(), leaves, node.index() + 1),
            _ => earlier(node.anchor() + 1, leaves, leaves.partition_point(|leaf| leaf.next_element <= node.anchor())),
        }
    }

    /// The first content after the node and its descendants.
    #[inline(always)]
    pub(super) fn after_end(&self, node: Node, leaves: &[Leaf]) -> Node {
        if node.kind() != Kind::Element {
            return self.after_start(node, leaves);
        }
        let end = self.elements[node.anchor() as usize].end;
        let is_passed =
            |leaf: &Leaf| leaf.next_element < end || leaf.next_element == end && leaf.parent >= node.anchor();
        earlier(end, leaves, leaves.partition_point(is_passed))
    }

    /// The content that starts last before the node, which must be content below the document node.
    pub(super) fn before(&self, node: Node, leaves: &[Leaf]) -> Node {
        let passed = match node.kind() {
            Kind::Leaf => node.index(),
            _ => leaves.partition_point(|leaf| leaf.next_element <= node.anchor()),
        };
        let leaf = passed.checked_sub(1).and_then(|index| leaf_at(leaves, index));
        Node::element(node.anchor() - 1).max(leaf.unwrap_or(Node::NONE))
    }
}

fn leaf_at(leaves: &[Leaf], index: usize) -> Option<Node> {
    leaves.get(index).map(|leaf| Node::new(leaf.next_element, Kind::Leaf, index as u32))
}

/// Whichever comes first of an element and a leaf.
#[inline]
fn earlier(element: u32, leaves: &[Leaf], leaf: usize) -> Node {
    leaf_at(leaves, leaf).map_or(Node::element(element), |leaf| leaf.min(Node::element(element)))
}
