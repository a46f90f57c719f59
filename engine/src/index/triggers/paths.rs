//! The paths that lead to watched values, as a trie. Matchers run it as the automaton in `states`.
//!
//! `/a/b = 1`, `//b/@k = 2` and `/a/b[@k = 'x'][. = 3]` give:
//!
//! ```text
//! document ─ /a ─ /b ─ key @k = 'x'
//!          └ //b ─ @k
//! ```
//!
//! A *key* is an attribute that tells elements of one name apart, as in `Data[@Name = 'User']`. Many nodes are active
//! at once, so the edges are stored by their label and not by their parent: those for `b` have a mask of the parents
//! that they leave from, for each 64 of them. One AND with the active nodes then finds all that `b` leads to.

use std::ops::Range;

use foldhash::HashMap;
use hashbrown::HashTable;

use super::keys::{self, KeyFilter};
use crate::plan::Symbol;
use crate::plan::twig::Kind;
use crate::support::grouping::Groups;
use crate::support::memory::bytes;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Child(Symbol),
    Descendant(Symbol),
    Attribute(Symbol),
    /// Stays at the element, if that has the key with this number.
    Key(u32),
    /// Leads to the computed value with this number.
    Computed(u32),
}

impl Step {
    /// What a message must have for it to be taken. That is the same for both steps to an element.
    #[inline(always)]
    pub(super) fn label(self) -> u32 {
        match self {
            Self::Child(symbol) | Self::Descendant(symbol) => 4 * symbol.0,
            Self::Attribute(symbol) => 4 * symbol.0 + 1,
            Self::Key(key) => 4 * key + 2,
            Self::Computed(value) => 4 * value + 3,
        }
    }
}

/// What to look up for a value, as bits.
pub(super) mod mode {
    /// That it is there is a fact.
    pub(in super::super) const PRESENT: u8 = 1;
    /// That it is there is a trigger.
    pub(in super::super) const WAKES: u8 = 2;
    pub(in super::super) const EQUALS: u8 = 4;
    /// It starts with a text, or the rest of a text starts with it.
    pub(in super::super) const PREFIX: u8 = 8;
    pub(in super::super) const SUFFIX: u8 = 16;
    pub(in super::super) const NUMBER: u8 = 32;
    pub(in super::super) const NORMALIZED: u8 = 64;
    pub(in super::super) const CONTAINS: u8 = 128;
    /// These may read a value to its end, however long it is.
    pub(in super::super) const READS_ALL: u8 = NUMBER | NORMALIZED | CONTAINS;
}

/// Which values are computed at a node, as bits.
pub(super) mod computes {
    pub(in super::super) const SOME: u8 = 1;
    /// One of them reads the node's string.
    pub(in super::super) const FROM_TEXT: u8 = 2;
}

/// What goes on from a node or is read at it, as bits.
pub(super) mod flag {
    pub(in super::super) const CHILDREN: u8 = 1;
    pub(in super::super) const DESCENDANTS: u8 = 2;
    pub(in super::super) const ATTRIBUTES: u8 = 4;
    pub(in super::super) const KEYS: u8 = 8;
    /// Its value is read, or its text nodes are.
    pub(in super::super) const WATCHED: u8 = 16;
    pub(in super::super) const TEXT: u8 = 32;
}

/// An element's value and its text nodes share a node and a field, since they are nearly always the same string.
/// The arrays of two here are for the one and for the other.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub(super) field: u32,
    /// Its *slot*, which is its number among the paths to its field. A posting names twice that, plus one for text.
    pub(super) slot: u32,
    /// The nodes after `/*` and after `//*`, or 0.
    pub(super) stars: [u32; 2],
    /// Where its checks of each kind start. The last ones end where those of the next node start.
    pub(super) checks: [u32; 3],
    pub(super) modes: [u8; 2],
    pub(super) computes: [u8; 2],
}

/// The edges with one label that leave from one word of the active nodes.
#[derive(Clone, Copy, Default)]
struct Edges {
    parents: u64,
    word: u32,
    /// Where their targets start, in the order of their parents.
    first: u32,
}

#[derive(Default)]
pub(super) struct Paths {
    /// One more follows the last, to end its checks.
    pub(super) nodes: Vec<Node>,
    pub(super) flags: Vec<u8>,
    pub(super) filters: Vec<KeyFilter>,
    /// The parent of each node but the document, and the step from there.
    pub(super) links: Vec<(u32, Step)>,
    /// By node, the computed values that steps lead on to.
    pub(super) computed: Groups<u32>,
    edges: Groups<Edges>,
    labels: u32,
    targets: Vec<u32>,
    /// The attribute and the value of each key.
    pub(super) keys: Vec<(Symbol, Box<[u8]>)>,
    key_numbers: HashTable<u32>,
}

fn hash_of_key(attribute: Symbol, value: &[u8]) -> u64 {
    keys::hash(attribute.0.into(), Kind::Equals, keys::digest(value))
}

impl Paths {
    pub(super) const DOCUMENT: u32 = 0;

    /// The words of a set of nodes.
    pub(super) fn words(&self) -> usize {
        self.flags.len().div_ceil(64)
    }

    /// Appends the nodes that a label leads to. `parents` is two sets: of the nodes that are active at the parent, and
    /// of those at any ancestor. The nodes after `*` are not among the edges, but are linked from their parents.
    #[inline]
    pub(super) fn follow(&self, label: u32, parents: &[u64], active: &mut Vec<u32>) {
        for edges in if label < self.labels { self.edges.get(label as usize) } else { &[] } {
            let mut taken = edges.parents & parents[edges.word as usize];
            while taken != 0 {
                let earlier = edges.parents & (taken - 1) & !taken;
                active.push(self.targets[(edges.first + earlier.count_ones()) as usize]);
                taken &= taken - 1;
            }
        }
    }

    #[inline]
    pub(super) fn key(&self, attribute: Symbol, value: &[u8]) -> Option<u32> {
        let is_same = |&key: &u32| (self.keys[key as usize].0, &*self.keys[key as usize].1) == (attribute, value);
        self.key_numbers.find(hash_of_key(attribute, value), is_same).copied()
    }

    #[inline(always)]
    pub(super) fn checks(&self, node: u32) -> [Range<u32>; 3] {
        let ([ranges, affixes, needles], end) =
            (self.nodes[node as usize].checks, self.nodes[node as usize + 1].checks[0]);
        [ranges..affixes, affixes..needles, needles..end]
    }

    pub(super) fn memory(&self) -> usize {
        let keys: usize = self.keys.iter().map(|(_, value)| value.len()).sum();
        let nodes = bytes(&self.nodes) + bytes(&self.flags) + bytes(&self.filters) + bytes(&self.links);
        nodes
            + self.edges.memory()
            + self.computed.memory()
            + bytes(&self.targets)
            + keys
            + bytes(&self.keys)
            + self.key_numbers.allocation_size()
    }
}

/// The trie while paths are added. Its nodes are numbered anew at the end.
pub(super) struct PathsBuilder {
    pub(super) paths: Paths,
    children: HashMap<(u32, Step), u32>,
}

impl PathsBuilder {
    pub(super) fn new() -> Self {
        let mut this = Self { paths: Paths::default(), children: HashMap::default() };
        Self::push(&mut this.paths, (Paths::DOCUMENT, Step::Child(Symbol::ANY)));
        this
    }

    fn push(paths: &mut Paths, link: (u32, Step)) -> u32 {
        paths.nodes.push(Node::default());
        paths.flags.push(0);
        paths.filters.push(KeyFilter::default());
        paths.links.push(link);
        paths.links.len() as u32 - 1
    }

    /// The node one step on from `node`.
    pub(super) fn extend(&mut self, node: u32, step: Step) -> u32 {
        self.paths.flags[node as usize] |= match step {
            Step::Child(_) => flag::CHILDREN,
            Step::Descendant(_) => flag::DESCENDANTS,
            Step::Attribute(_) => flag::ATTRIBUTES,
            Step::Key(_) => flag::KEYS,
            Step::Computed(_) => 0,
        };
        *self.children.entry((node, step)).or_insert_with(|| Self::push(&mut self.paths, (node, step)))
    }

    /// Has the value or the text at `node` read.
    pub(super) fn watch(&mut self, node: u32, is_text: bool) {
        self.paths.flags[node as usize] |= flag::WATCHED | if is_text { flag::TEXT } else { 0 };
    }

    /// Has a value computed for the value or the text at `node`, and returns the node of the result.
    pub(super) fn compute(&mut self, node: u32, is_text: bool, value: u32, reads_text: bool) -> u32 {
        self.watch(node, is_text);
        self.paths.nodes[node as usize].computes[usize::from(is_text)] |=
            computes::SOME | if reads_text { computes::FROM_TEXT } else { 0 };
        self.extend(node, Step::Computed(value))
    }

    pub(super) fn key(&mut self, attribute: Symbol, value: &[u8]) -> u32 {
        self.paths.key(attribute, value).unwrap_or_else(|| {
            let Paths { keys, key_numbers, .. } = &mut self.paths;
            keys.push((attribute, value.into()));
            let hash = |&key: &u32| hash_of_key(keys[key as usize].0, &keys[key as usize].1);
            *key_numbers.insert_unique(hash_of_key(attribute, value), keys.len() as u32 - 1, hash).get()
        })
    }

    /// Also returns the new number of each node.
    pub(super) fn finish(self) -> (Paths, Vec<u32>) {
        let mut paths = self.paths;
        // Nodes that are active together end in the same name, and those after `*` follow the same one. In this order
        // they share words, so that a label has few groups of edges.
        let label = |node: u32| paths.links[node as usize].1.label();
        let mut order: Vec<u32> = (0..paths.links.len() as u32).collect();
        order[1..].sort_by_cached_key(|&node| (label(node), label(paths.links[node as usize].0)));
        let mut numbers = vec![0; order.len()];
        (0..).zip(&order).for_each(|(number, &node)| numbers[node as usize] = number);
        fn arranged<T: Copy>(items: &[T], order: &[u32]) -> Vec<T> {
            order.iter().map(|&node| items[node as usize]).collect()
        }
        paths.nodes = arranged(&paths.nodes, &[&order[..], &[Paths::DOCUMENT]].concat());
        (paths.flags, paths.filters) = (arranged(&paths.flags, &order), arranged(&paths.filters, &order));
        paths.links = arranged(&paths.links, &order);

        let (ancestors, mut edges) = (64 * paths.words() as u32, Vec::new());
        for (node, (parent, step)) in (0..).zip(&mut paths.links).skip(1) {
            *parent = numbers[*parent as usize];
            match *step {
                Step::Child(Symbol::ANY) => paths.nodes[*parent as usize].stars[0] = node,
                Step::Descendant(Symbol::ANY) => paths.nodes[*parent as usize].stars[1] = node,
                Step::Descendant(_) => edges.push((step.label(), ancestors + *parent, node)),
                _ => edges.push((step.label(), *parent, node)),
            }
        }
        let computed = paths.links.iter().filter_map(|&(parent, step)| match step {
            Step::Computed(value) => Some((parent, value)),
            _ => None,
        });
        paths.computed = Groups::new(paths.links.len(), computed);
        edges.sort_unstable();
        let mut groups = Vec::new();
        for alike in edges.chunk_by(|a, b| (a.0, a.1 / 64) == (b.0, b.1 / 64)) {
            let parents = alike.iter().fold(0, |parents, edge| parents | 1 << (edge.1 % 64));
            groups.push((alike[0].0, Edges { parents, word: alike[0].1 / 64, first: paths.targets.len() as u32 }));
            paths.targets.extend(alike.iter().map(|edge| edge.2));
        }
        paths.labels = edges.last().map_or(0, |edge| edge.0 + 1);
        paths.edges = Groups::new(paths.labels as usize, groups.iter().copied());
        (paths, numbers)
    }
}
