//! Rules out the trees that no valid message can match. Whatever is in doubt is allowed.

use std::fmt;
use std::sync::{Arc, OnceLock};

use hashbrown::{HashMap, HashSet};

use super::tree::{Axis, Match, Name, Op, Tree};
use crate::document::XML_NAMESPACE;
use crate::parse::grammar::{Attribute, Content, Grammar, Particle};
use crate::support::characters::is_space;
use crate::support::fork;
use crate::{MessageError, OptionsError};

/// A tree that is not ruled out in this many steps is allowed.
const MOST_STEPS: usize = 1 << 16;
/// So many of the children that a node needs are tested for whether they can stand together.
const MOST_TOGETHER: usize = 8;

/// A publisher's DTD, by which a [`Summary`](crate::Summary) leaves out what can never match.
///
/// ```
/// let dtd = xsieve::Dtd::parse(b"<!ELEMENT list (item*)> <!ELEMENT item (#PCDATA | list)*>")?;
/// let (mut summary, none) = (xsieve::Summary::new(), xsieve::Namespaces::new());
/// summary.set_dtd(dtd.with_root("list")?);
/// summary.add(1, "/list/item//item", &none)?;
/// summary.add(2, "//list/list", &none)?;
/// assert_eq!(summary.lines().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Dtd {
    rules: Arc<Rules>,
    root: Option<usize>,
}

/// Elements go by their number in the grammar.
struct Rules {
    grammar: Grammar,
    every: Vec<usize>,
    by_local_name: HashMap<String, Vec<usize>>,
    /// A child that is not declared cannot stand in a valid message, and has no number.
    models: Vec<Vec<Particle<Option<usize>>>>,
    /// Sorted.
    children: Vec<Vec<usize>>,
    /// A bit for each element.
    descendants: Vec<OnceLock<Vec<u64>>>,
    /// By prefix, the `xmlns` attributes that may bind it, each once.
    bindings: HashMap<String, HashSet<Attribute>>,
}

impl Dtd {
    /// Reads the text of a `.dtd` file. Any of its elements may be the root.
    ///
    /// # Errors
    /// If it is malformed, or uses a parameter entity from another file, which is never read.
    pub fn parse(file: &[u8]) -> Result<Self, MessageError> {
        Ok(Self { rules: Arc::new(Rules::new(Grammar::read(file)?)), root: None })
    }

    /// The same DTD for messages whose root has this name, as the DTD spells it.
    ///
    /// # Errors
    /// If it declares no such element.
    pub fn with_root(&self, name: &str) -> Result<Self, OptionsError> {
        let root = self.rules.grammar.numbers.get(name).copied();
        let root = root.ok_or_else(|| OptionsError(format!("the DTD declares no element `{name}` to be the root")))?;
        Ok(Self { root: Some(root), ..self.clone() })
    }

    pub(super) fn allows(&self, tree: &Tree) -> bool {
        Search { dtd: self, rules: &self.rules, steps: 0, known: HashMap::new() }.allows(tree, Node::Document)
    }
}

impl fmt::Debug for Dtd {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Dtd").field("elements", &self.rules.every.len()).finish_non_exhaustive()
    }
}

fn split(qualified: &str) -> (&str, &str) {
    qualified.split_once(':').unwrap_or(("", qualified))
}

/// The prefix that an attribute of this name binds.
fn bound_prefix(attribute: &str) -> Option<&str> {
    match split(attribute) {
        ("", "xmlns") => Some(""),
        (prefix, bound) => (prefix == "xmlns").then_some(bound),
    }
}

impl Rules {
    fn new(grammar: Grammar) -> Self {
        let (mut by_local_name, mut bindings) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, HashSet<_>>::new());
        let (mut models, mut children) = (Vec::new(), Vec::new());
        for (number, element) in grammar.elements.iter().enumerate() {
            by_local_name.entry(split(&element.name).1.to_owned()).or_default().push(number);
            let number_of = |name: &String| grammar.numbers.get(name).copied();
            let model: Vec<_> = element.model.iter().map(|particle| particle.map(number_of)).collect();
            let mut own: Vec<_> = model
                .iter()
                .filter_map(|particle| if let Particle::Name(child) = *particle { child } else { None })
                .collect();
            own.sort_unstable();
            own.dedup();
            children.push(own);
            models.push(model);
            for attribute in grammar.attributes.get(&element.name).into_iter().flatten() {
                if let Some(prefix) = bound_prefix(&attribute.name) {
                    bindings.entry(prefix.to_owned()).or_default().insert(attribute.clone());
                }
            }
        }
        let (every, descendants) = ((0..models.len()).collect(), vec![OnceLock::new(); models.len()]);
        Self { grammar, every, by_local_name, models, children, descendants, bindings }
    }

    /// Whether a node that is spelt `qualified` may pass the test.
    fn may_pass(&self, name: &Name, qualified: &str, is_element: bool) -> bool {
        let (Some(named), (prefix, local)) = (&name.0, split(qualified)) else { return true };
        let may_bind = |uri: &str, attributes: &HashSet<Attribute>| attributes.iter().any(|one| one.allows(uri));
        *named.local == *local
            && named.uri.as_deref().is_none_or(|uri| match prefix {
                // A default for `xmlns` has no effect on a message that is read without its DTD.
                "" => uri.is_empty() || is_element && self.bindings.get("").is_some_and(|all| may_bind(uri, all)),
                "xml" => uri == XML_NAMESPACE,
                _ => !uri.is_empty() && self.bindings.get(prefix).is_none_or(|all| may_bind(uri, all)),
            })
    }

    fn content(&self, element: usize) -> Content {
        self.grammar.elements[element].content
    }

    fn is_child(&self, parent: usize, child: usize) -> bool {
        self.content(parent) == Content::Any || self.children[parent].binary_search(&child).is_ok()
    }

    fn is_descendant(&self, ancestor: usize, descendant: usize) -> bool {
        let bits = fork::once(&self.descendants[ancestor], || {
            let (mut bits, mut pending) = (vec![0; self.every.len().div_ceil(64)], vec![ancestor]);
            while let Some(parent) = pending.pop() {
                if self.content(parent) == Content::Any {
                    return vec![u64::MAX; bits.len()];
                }
                for &child in &self.children[parent] {
                    pending.extend((bits[child / 64] >> (child % 64) & 1 == 0).then_some(child));
                    bits[child / 64] |= 1 << (child % 64);
                }
            }
            bits
        });
        bits[descendant / 64] >> (descendant % 64) & 1 == 1
    }

    /// The most children that an element can have which pass one of these tests.
    fn most_children(&self, parent: usize, names: &[&Name]) -> u64 {
        let passes =
            |child: usize| names.iter().any(|name| self.may_pass(name, &self.grammar.elements[child].name, true));
        let mut counts = vec![if self.content(parent) == Content::Any { u64::MAX } else { 0 }];
        for particle in &self.models[parent] {
            let count = match *particle {
                Particle::Name(child) => child.is_some_and(passes).into(),
                Particle::Sequence(parts) => counts.drain(counts.len() - parts..).fold(0, u64::saturating_add),
                Particle::Choice(parts) => counts.drain(counts.len() - parts..).fold(0, u64::max),
                Particle::Repeated => counts.pop().unwrap_or(0).saturating_mul(u64::MAX),
            };
            counts.push(count);
        }
        counts.pop().unwrap_or(0)
    }
}

#[derive(Clone, Copy)]
enum Node<'a> {
    Document,
    Element(usize),
    Attribute(&'a Attribute),
    /// The white space between the children of an element that can have no other text.
    Space,
    Unknown,
}

struct Search<'a> {
    dtd: &'a Dtd,
    rules: &'a Rules,
    steps: usize,
    /// Whether an element can be the one that a step leads to.
    known: HashMap<(&'a Tree, usize), bool>,
}

impl<'a> Search<'a> {
    fn allows(&mut self, tree: &'a Tree, node: Node<'a>) -> bool {
        let rules = self.rules;
        self.steps += 1;
        match (&tree.op, node) {
            _ if self.steps > MOST_STEPS => true,
            (Op::Any, _) => tree.below.iter().any(|one| self.allows(one, node)),
            (Op::All | Op::First, _) => self.allows_all(&tree.below, node),
            (Op::Step(Axis::Attribute, name), Node::Element(element)) => {
                let declared = rules.grammar.attributes.get(&rules.grammar.elements[element].name);
                self.steps += declared.map_or(0, Vec::len);
                let attributes = declared.into_iter().flatten().filter(|one| bound_prefix(&one.name).is_none());
                let mut named = attributes.filter(|one| rules.may_pass(name, &one.name, false));
                named.any(|one| self.allows_all(&tree.below, Node::Attribute(one)))
            }
            (Op::Step(Axis::Text, _), Node::Element(element)) => match rules.content(element) {
                Content::Empty => false,
                Content::Elements => self.allows_all(&tree.below, Node::Space),
                Content::Any | Content::Mixed => true,
            },
            (Op::Step(Axis::Property | Axis::Attribute | Axis::Text | Axis::Flat, _), _) => true,
            (Op::Step(Axis::Document, _), _) => self.allows_all(&tree.below, Node::Document),
            (Op::Step(Axis::Above, _), _) => self.allows_all(&tree.below, Node::Unknown),
            (Op::Step(axis, name), _) => self.allows_step(tree, *axis, name, node),
            (Op::Children(_, least), Node::Document) => *least <= 1,
            (Op::Children(name, least), Node::Element(element)) => self.most_children(element, &[name]) >= *least,
            (_, Node::Element(element)) if rules.content(element) == Content::Empty => {
                tree.holds_for("") != Some(false)
            }
            (Op::Text(Match::Equals, value), Node::Attribute(attribute)) => attribute.allows(value),
            // Spaces around a value do not change its number.
            (Op::Range(..), Node::Attribute(Attribute { values, .. })) => {
                values.is_empty() || values.iter().any(|value| tree.holds_for(value) != Some(false))
            }
            (Op::Text(_, text), Node::Space) => text.chars().all(is_space),
            (Op::Range(..), Node::Space) => false,
            _ => true,
        }
    }

    fn allows_all(&mut self, parts: &'a [Tree], node: Node<'a>) -> bool {
        // Children of different names are different children, and a choice may have room for only one.
        let mut names: Vec<_> = (parts.iter())
            .filter_map(
                |part| if let Op::Step(Axis::Child, name @ Name(Some(_))) = &part.op { Some(name) } else { None },
            )
            .collect();
        names.dedup_by_key(|name| name.0.as_ref().map(|named| &named.local));
        names.truncate(MOST_TOGETHER);
        let mut pairs =
            names.iter().enumerate().flat_map(|(at, &one)| names[..at].iter().map(move |&other| [one, other]));
        let has_room = match node {
            Node::Document => names.len() <= 1,
            Node::Element(element) => pairs.all(|pair| self.most_children(element, &pair) >= 2),
            _ => true,
        };
        has_room && parts.iter().all(|part| self.allows(part, node))
    }

    fn most_children(&mut self, parent: usize, names: &[&Name]) -> u64 {
        self.steps += self.rules.models[parent].len();
        if self.steps > MOST_STEPS { u64::MAX } else { self.rules.most_children(parent, names) }
    }

    fn allows_step(&mut self, step: &'a Tree, axis: Axis, name: &Name, from: Node) -> bool {
        let (rules, root) = (self.rules, self.dtd.root);
        let place = match step.split_position().0.first().map(|position| &position.op) {
            Some(&Op::Position(_, place)) => place,
            _ => 0,
        };
        let candidates = match (&name.0, axis, from) {
            (Some(named), ..) => rules.by_local_name.get(&*named.local).map_or(&[][..], |elements| elements),
            (None, Axis::Child, Node::Element(parent)) if rules.content(parent) != Content::Any => {
                &rules.children[parent]
            }
            _ => &rules.every,
        };
        let has_place = match (axis, from) {
            (Axis::Child, Node::Document) => place <= 1,
            (Axis::Child, Node::Element(parent)) => place <= 1 || self.most_children(parent, &[name]) >= place,
            _ => true,
        };
        let is_reached = |to: usize| match (axis, from) {
            (Axis::Child, Node::Document) => root.is_none_or(|root| root == to),
            (Axis::Child, Node::Element(from)) => rules.is_child(from, to),
            (Axis::Descendant, Node::Element(from)) => rules.is_descendant(from, to),
            (Axis::Parent, Node::Element(from)) => rules.is_child(to, from),
            (Axis::Ancestor, Node::Element(from)) => rules.is_descendant(to, from),
            _ => root.is_none_or(|root| root == to || rules.is_descendant(root, to)),
        };
        has_place
            && candidates.iter().any(|&to| {
                self.steps += 1;
                let is_named = || rules.may_pass(name, &rules.grammar.elements[to].name, true);
                self.steps > MOST_STEPS || is_reached(to) && is_named() && self.allows_at(step, to)
            })
    }

    fn allows_at(&mut self, step: &'a Tree, element: usize) -> bool {
        if let Some(&known) = self.known.get(&(step, element)) {
            return known;
        }
        let is_allowed = self.allows_all(&step.below, Node::Element(element));
        self.known.insert((step, element), is_allowed);
        is_allowed
    }
}
