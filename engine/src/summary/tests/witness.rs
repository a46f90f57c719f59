//! Messages that are built to match a tree. They often do, and often only just.

use fastrand::Rng;

use crate::summary::tree::{Axis, Match, Name, Op, Rank, Tree};

#[derive(Default)]
struct Node {
    name: String,
    attributes: Vec<(String, String)>,
    text: String,
    children: Vec<Node>,
}

pub(super) type Message = (String, Vec<(String, String)>);

/// XML, and its properties.
pub(super) fn witness(tree: &Tree, rng: &mut Rng) -> Message {
    let mut document = Node::default();
    satisfy(tree, &mut document, rng);
    // XML has one root, so the others move into the first.
    let mut roots = document.children.into_iter();
    let mut root = roots.next().unwrap_or(Node { name: "a".into(), ..Node::default() });
    for other in roots {
        if other.name == root.name { root.children.extend(other.children) } else { root.children.push(other) }
    }
    root.attributes.push(("xmlns:q".into(), "urn:p".into()));
    (xml(&root), document.attributes)
}

fn xml(node: &Node) -> String {
    let mut attributes = node.attributes.clone();
    attributes.sort_by(|one, other| one.0.cmp(&other.0));
    attributes.dedup_by(|one, other| one.0 == other.0);
    let attributes: String = attributes.iter().map(|(name, value)| format!(" {name}=\"{value}\"")).collect();
    format!("<{0}{attributes}>{1}{2}</{0}>", node.name, node.text, node.children.iter().map(xml).collect::<String>())
}

fn named(name: &Name, others: [&str; 2], rng: &mut Rng) -> Node {
    let name = match name.0.as_ref().filter(|named| !named.local.is_empty() && !named.local.contains(':')) {
        None => others[rng.usize(..2)].into(),
        Some(named) if named.uri.as_ref().map_or(rng.bool(), |uri| **uri == *"urn:p") => format!("q:{}", named.local),
        Some(named) => named.local.to_string(),
    };
    Node { name, ..Node::default() }
}

fn satisfy(tree: &Tree, node: &mut Node, rng: &mut Rng) {
    let all = |node: &mut Node, rng: &mut Rng| tree.below.iter().for_each(|part| satisfy(part, node, rng));
    match &tree.op {
        Op::All | Op::First | Op::As(_) => all(node, rng),
        Op::Not if rng.u8(..4) == 0 => all(node, rng),
        Op::Any if !tree.below.is_empty() => satisfy(&tree.below[rng.usize(..tree.below.len())], node, rng),
        Op::Text(Match::Equals, text) => node.text = text.to_string(),
        Op::Text(Match::EndsWith | Match::Contains, text) => {
            node.text += &format!("{}{text}", ["", "y"][rng.usize(..2)])
        }
        Op::Text(_, text) => node.text = format!("{text}{}", ["", " "][rng.usize(..2)]),
        Op::Range(least, most) => {
            let near = [*least, *most, Rank(least.0 - 1), Rank(most.0 + 1), Rank::of(least.number() + 0.5)];
            let finite: Vec<_> = near.iter().map(|end| end.number()).filter(|end| end.is_finite()).collect();
            node.text = format!("{:e}", rng.choice(finite).unwrap_or(0.0));
        }
        Op::Children(name, count) => node.children.extend((0..*count.min(&100)).map(|_| named(name, ["a", "b"], rng))),
        Op::Step(Axis::Text, _) => {
            node.text = "x".into();
            all(node, rng);
        }
        Op::Step(Axis::Attribute | Axis::Property, name) => {
            let mut attribute = named(name, ["k", "l"], rng);
            all(&mut attribute, rng);
            node.attributes.push((attribute.name, attribute.text));
        }
        Op::Step(axis @ (Axis::Child | Axis::Descendant), name) => {
            let mut child = named(name, ["a", "d"], rng);
            all(&mut child, rng);
            if let Some(&Op::Position(_, place @ 2..4)) = tree.below.first().map(|first| &first.op) {
                node.children.extend((1..place).map(|_| Node { name: child.name.clone(), ..Node::default() }));
            }
            if *axis == Axis::Descendant && rng.bool() {
                child = Node { name: "d".into(), children: vec![child], ..Node::default() };
            }
            node.children.push(child);
        }
        _ => {}
    }
}
