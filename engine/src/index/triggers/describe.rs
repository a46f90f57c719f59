//! Reads the triggers back out of an index, for `explain`.

use foldhash::HashMap;

use super::lists;
use super::paths::{Paths, Step};
use super::tables::Triggers;
use crate::index::deferred::Target;
use crate::plan::Symbol;
use crate::plan::twig::Kind;

/// One step on the way to a trigger's value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Link {
    Child(Symbol),
    Descendant(Symbol),
    Attribute(Symbol),
    Key(Symbol, Box<[u8]>),
    Text,
    Computed(u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Trigger {
    /// From the document on. With none, the twig is tested for every message.
    pub(crate) path: Vec<Link>,
    /// `All` if the node need only be there, and `AtLeast` for any range.
    pub(crate) kind: Kind,
    /// The string, or the bytes of the number, that the value is tested for.
    pub(crate) constant: Vec<u8>,
}

impl Triggers {
    /// Reports each posting.
    pub(crate) fn describe(&self, mut report: impl FnMut(Target, Trigger)) {
        let mut nodes = HashMap::default();
        for (number, node) in (0..).zip(&self.paths.nodes[..self.paths.links.len()]) {
            nodes.extend((node.modes != [0; 2]).then_some(((node.field, node.slot), number)));
            for (kind, checks) in self.paths.checks(number).into_iter().enumerate() {
                for check in checks.filter(|&check| self.checks.note(check).is_none()) {
                    let (kind, text) = self.checks.describe(check, kind);
                    let path = self.path(number, self.checks.is_for_text(check));
                    let target = self.checks.postings[check as usize].answer.target(&self.lists);
                    report(target, Trigger { path, kind, constant: text.into() });
                }
            }
        }
        for (number, field) in (0..).zip(&self.fields) {
            let prefixes = field.prefixes.iter().flat_map(|all| all.iter()).map(|entry| (Kind::StartsWith, entry));
            let suffixes = field.suffixes.iter().flat_map(|all| all.iter()).map(|entry| (Kind::EndsWith, entry));
            let needles = field.needles.iter().flat_map(|all| all.iter()).map(|entry| (Kind::Contains, entry));
            let wholes = field.substrings.iter().flat_map(|all| all.iter()).map(|entry| (Kind::Within, entry));
            let others = field.lists.iter().filter_map(|&list| {
                let test = lists::key(&self.lists, list).1;
                let constant =
                    if test.kind() == Kind::NumberIs { bytemuck::cast_slice(test.body()) } else { test.text() };
                (test.kind() != Kind::All || list == field.present).then(|| (test.kind(), (constant.to_vec(), list)))
            });
            for (kind, (constant, list)) in
                prefixes.chain(suffixes).chain(needles).chain(wholes).chain(others).filter(|own| own.1.1 != 0)
            {
                self.visit_list(list, |slot, has_range, target| {
                    let kind = if kind == Kind::All && has_range { Kind::AtLeast } else { kind };
                    let path = self.path(nodes[&(number, slot / 2)], slot % 2 == 1);
                    report(target, Trigger { path, kind, constant: constant.clone() });
                });
            }
        }
    }

    fn path(&self, mut node: u32, is_text: bool) -> Vec<Link> {
        let mut path = Vec::new();
        while node != Paths::DOCUMENT {
            let step;
            (node, step) = self.paths.links[node as usize];
            path.push(match step {
                Step::Child(symbol) => Link::Child(symbol),
                Step::Descendant(symbol) => Link::Descendant(symbol),
                Step::Attribute(symbol) => Link::Attribute(symbol),
                Step::Key(key) => Link::Key(self.paths.keys[key as usize].0, self.paths.keys[key as usize].1.clone()),
                Step::Computed(value) => Link::Computed(value),
            });
        }
        if is_text {
            path.insert(usize::from(matches!(path.first(), Some(Link::Computed(_)))), Link::Text);
        }
        path.reverse();
        path
    }
}
