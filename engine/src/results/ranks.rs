//! The position of each node among those of its siblings that the same step selects.
//!
//! The children of `<a><b/><c/><b/></a>` have the ranks 1, `ONLY` and 2. Counting back from each node would be
//! quadratic, so all the children of a parent are ranked when the first of them is asked for.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::hash::Hash;

use foldhash::HashMap;

use crate::document::{Document, NameId, UriId};

const UNKNOWN: u32 = 0;
/// The step selects no other node, and so needs no position.
const ONLY: u32 = u32::MAX;

/// Each list is empty until one of its nodes is asked for.
pub(super) struct Ranks<'r, 'd> {
    document: &'r Document<'d>,
    ignore_namespaces: bool,
    elements: Vec<u32>,
    attributes: Vec<u32>,
    leaves: Vec<u32>,
}

impl<'r, 'd> Ranks<'r, 'd> {
    pub(super) fn new(document: &'r Document<'d>, ignore_namespaces: bool) -> Self {
        Self { document, ignore_namespaces, elements: Vec::new(), attributes: Vec::new(), leaves: Vec::new() }
    }

    pub(super) fn of_element(&mut self, element: u32) -> Option<u32> {
        let (elements, test) = (self.document.tape().elements(), self.name_test());
        let parent = elements[element as usize].parent as usize;
        let children = std::iter::successors(Some(parent + 1), |&child| {
            Some(elements[child].end).filter(|&next| next < elements[parent].end).map(|next| next as usize)
        });
        rank(&mut self.elements, elements.len(), element as usize, children.map(|at| (at, test(elements[at].name))))
    }

    pub(super) fn of_attribute(&mut self, element: u32, attribute: usize) -> Option<u32> {
        // Otherwise no two attributes of an element have the same name.
        if !self.ignore_namespaces {
            return None;
        }
        let (tape, test) = (self.document.tape(), self.name_test());
        let own = tape.attributes_of(element).map(|at| (at as usize, test(tape.attributes()[at as usize].name)));
        rank(&mut self.attributes, tape.attributes().len(), attribute, own)
    }

    /// The leaves of one parent are not linked, so all are ranked at once.
    pub(super) fn of_leaf(&mut self, leaf: usize) -> Option<u32> {
        let leaves = self.document.leaves();
        let tests = leaves.iter().map(|leaf| (leaf.parent, leaf.kind as u8, leaf.target));
        rank(&mut self.leaves, leaves.len(), leaf, tests.enumerate())
    }

    /// What a step looks at in a name. Names that differ in their prefix or their JSON type pass the same test.
    fn name_test(&self) -> impl Fn(NameId) -> (u32, &'d str) + use<'d> {
        let (names, ignore_namespaces) = (self.document.tape().names(), self.ignore_namespaces);
        move |name| (if ignore_namespaces { UriId::NONE } else { names.uri_id(name) }.0, names.local(name))
    }
}

/// The rank of `wanted`, one of `count` nodes. If it is not known yet, `siblings` are ranked, each by its test.
fn rank<T: Hash + Eq>(
    ranks: &mut Vec<u32>,
    count: usize,
    wanted: usize,
    siblings: impl Iterator<Item = (usize, T)>,
) -> Option<u32> {
    ranks.resize(count, UNKNOWN);
    if ranks[wanted] == UNKNOWN {
        let mut latest = HashMap::default();
        for (node, test) in siblings {
            ranks[node] = match latest.entry(test) {
                Vacant(entry) => {
                    entry.insert(node);
                    ONLY
                }
                Occupied(mut entry) => {
                    let previous = &mut ranks[entry.insert(node)];
                    if *previous == ONLY {
                        *previous = 1;
                    }
                    *previous + 1
                }
            };
        }
    }
    Some(ranks[wanted]).filter(|&rank| rank != ONLY)
}
