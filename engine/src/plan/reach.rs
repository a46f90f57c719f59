//! The *reach* of some subscriptions: the parts of a document that their answers can depend on.
//!
//! Each path of an expression becomes a *pattern* of local names, `*` and `//`, with a note of what is read there.
//! `/osm/way[tag/@k = ../note]` gives three:
//!
//! | Pattern | What is read |
//! |---|---|
//! | `/osm/way` | The element as a result |
//! | `/osm/way/tag` | That it is there, with its attributes |
//! | `/osm/note` | All that it holds |
//!
//! So `/osm/node` and `/osm/node/tag` are out of reach, and taking them from a document changes no answer. Where a
//! pattern cannot be exact it takes in more: it ignores namespaces, and a step to text counts as `*`.
//!
//! A pattern is stored as the hash of its steps, and so is each of its prefixes. That makes a set of patterns a trie,
//! which [`Reach::step`] runs as an automaton, and lets several sets run as one.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::expression::{
    Axis, Binder, Expr, ExprId, Expression, Field, Function, Kinds, NodeTest, Start, Step, with_stack_for,
};

/// The hash of a local name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name(u32);

impl Name {
    /// In a pattern it stands for any child. In a document it names text, comments and processing instructions.
    pub(crate) const ANY: Self = Self(0);
    /// No child has it, so a pattern that ends in it finds nothing.
    const ATTRIBUTE: Self = Self(1);

    pub(crate) fn of(local: &[u8]) -> Self {
        Self(FixedState::default().hash_one(local) as u32 | 2)
    }
}

/// The hash of a pattern's steps. It is odd if the last one is `//`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Pattern(u64);

impl Pattern {
    const DOCUMENT: Self = Self(0);

    fn child(self, name: Name) -> Self {
        Self(FixedState::default().hash_one((self, name)) & !1)
    }

    /// These nodes and all their descendants.
    fn and_below(self) -> Self {
        Self(self.0 | 1)
    }

    fn descends(self) -> bool {
        self.0 & 1 == 1
    }
}

/// What is read of the nodes at a pattern, as a set of bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Uses(u8);

impl Uses {
    /// The pattern only leads to others.
    pub(crate) const NONE: Self = Self(0);
    /// That the node is there, with its name and attributes.
    pub(crate) const NODE: Self = Self(1);
    /// The node is a result, which shows what it holds but decides no match by that.
    pub(crate) const RESULT: Self = Self(1 | 2);
    /// All that the node holds.
    pub(crate) const VALUE: Self = Self(1 | 2 | 4);

    pub(crate) fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The patterns of some expressions.
#[derive(Default)]
pub(crate) struct Patterns(HashMap<Pattern, Uses>);

impl Patterns {
    /// Adds those of an expression, and of the fields of its map if it has one.
    pub(crate) fn add(&mut self, tree: &Expression, fields: Option<&[Field]>) {
        let mut reader = Reader { tree, patterns: self, parents: HashMap::default(), variables: Vec::new() };
        let document = [Pattern::DOCUMENT];
        with_stack_for(tree.depth(), || match fields {
            None => reader.read(tree.root(), &document, Uses::RESULT),
            Some(fields) => {
                let nodes = reader.nodes(tree.root(), &document);
                fields.iter().for_each(|field| reader.read(field.value, &nodes, Uses::VALUE));
            }
        });
    }

    fn note(&mut self, pattern: Pattern, uses: Uses) -> Pattern {
        let known = self.0.entry(pattern).or_default();
        *known = known.with(uses);
        pattern
    }
}

/// Several sets of patterns, run as one. The *states* of a node are the patterns that lead to it.
#[derive(Clone, Default)]
pub(crate) struct Reach(pub(crate) Vec<Arc<Patterns>>);

impl Reach {
    /// Appends the states of the document node, and returns what is read of it.
    pub(crate) fn start(&self, states: &mut Vec<Pattern>) -> Uses {
        states.push(Pattern::DOCUMENT);
        self.uses(Pattern::DOCUMENT).unwrap_or_default().with(self.enter(Pattern::DOCUMENT.and_below(), states))
    }

    /// Appends the states of a child of the node whose own are those from `parent` on. Returns what is read of it.
    pub(crate) fn step(&self, states: &mut Vec<Pattern>, parent: usize, name: Name) -> Uses {
        let (own, mut uses) = (states.len(), Uses::NONE);
        // Those that end in `//` are inherited. They come first, so that none is entered a second time below.
        for at in parent..own {
            if states[at].descends() {
                uses = uses.with(self.enter(states[at], states));
            }
        }
        for at in parent..own {
            for &name in &[Name::ANY, name][usize::from(name == Name::ANY)..] {
                let (child, before) = (states[at].child(name), states.len());
                uses = uses.with(self.enter(child, states));
                if states.len() > before && !states[own..before].contains(&child.and_below()) {
                    uses = uses.with(self.enter(child.and_below(), states));
                }
            }
        }
        uses
    }

    /// Whether it reads nothing that `other` does not.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        let new = self.0.iter().filter(|own| !other.0.iter().any(|known| Arc::ptr_eq(own, known)));
        new.flat_map(|own| &own.0).all(|(&pattern, &uses)| other.uses(pattern).is_some_and(|known| known.has(uses)))
    }

    fn enter(&self, pattern: Pattern, states: &mut Vec<Pattern>) -> Uses {
        self.uses(pattern).inspect(|_| states.push(pattern)).unwrap_or_default()
    }

    fn uses(&self, pattern: Pattern) -> Option<Uses> {
        self.0.iter().filter_map(|patterns| patterns.0.get(&pattern).copied()).reduce(Uses::with)
    }
}

/// Unions and `descendant-or-self` multiply patterns. More than so many are taken for any node at all.
const MOST_PATTERNS: usize = 16;

/// Evaluates one expression with patterns in place of nodes.
struct Reader<'a> {
    tree: &'a Expression,
    patterns: &'a mut Patterns,
    /// Of the patterns that end in a child.
    parents: HashMap<Pattern, Pattern>,
    /// The patterns of the nodes that each variable in scope may hold, innermost last.
    variables: Vec<Vec<Pattern>>,
}

impl Reader<'_> {
    /// Notes what an expression reads. If its value is nodes, `uses` says what is read of those.
    fn read(&mut self, id: ExprId, context: &[Pattern], uses: Uses) {
        let tree = self.tree;
        if tree.kinds_of(id).has(Kinds::NODE) {
            let nodes = self.nodes(id, context);
            // That the nodes are there has been noted.
            return if uses != Uses::NODE {
                self.note(&nodes, uses)
            };
        }
        use Function::*;
        match *tree.expr(id) {
            Expr::Or(list)
            | Expr::And(list)
            | Expr::Call(Boolean | Not | Count | Empty | Exists | LocalName | Name | NamespaceUri, list) => {
                self.read_each(tree.list(list), context, Uses::NODE);
            }
            // Its paths also match other names, and at other depths.
            Expr::Call(function, _) if function.rereads() => self.note(&[Pattern::DOCUMENT], Uses::VALUE),
            Expr::Call(_, list) => self.read_each(tree.list(list), context, Uses::VALUE),
            Expr::Compare(_, left, right) | Expr::CompareValues(_, left, right) | Expr::Arithmetic(_, left, right) => {
                self.read_each(&[left, right], context, Uses::VALUE);
            }
            Expr::Negate(operand) => self.read(operand, context, Uses::VALUE),
            Expr::Literal(_) | Expr::Number(_) => {}
            Expr::Sequence(_) | Expr::If(..) | Expr::Variable(..) | Expr::Bind(..) => {
                _ = self.nodes_of_items(id, context)
            }
            Expr::Union(_) | Expr::Filter(..) | Expr::Path(..) | Expr::Property(_) => unreachable!("these are nodes"),
        }
    }

    fn read_each(&mut self, ids: &[ExprId], context: &[Pattern], uses: Uses) {
        ids.iter().for_each(|&id| self.read(id, context, uses));
    }

    /// The patterns of the nodes that an expression selects. Those nodes are then in reach, as its context must be.
    fn nodes(&mut self, id: ExprId, context: &[Pattern]) -> Vec<Pattern> {
        let tree = self.tree;
        match *tree.expr(id) {
            Expr::Property(_) => Vec::new(),
            Expr::Union(list) => {
                let all = tree.list(list).iter().flat_map(|&member| self.nodes(member, context)).collect();
                self.few(all)
            }
            Expr::Filter(primary, predicates) => {
                let nodes = self.nodes(primary, context);
                self.read_each(tree.list(predicates), &nodes, Uses::NODE);
                nodes
            }
            Expr::Path(start, steps) => {
                let start = match start {
                    Start::Document => vec![Pattern::DOCUMENT],
                    Start::Context => context.to_vec(),
                    Start::Nodes(primary) => self.nodes(primary, context),
                };
                self.path(start, tree.steps(steps))
            }
            Expr::Call(Function::ParseJson | Function::ParseXml, arguments) => {
                self.read_each(tree.list(arguments), context, Uses::VALUE);
                Vec::new()
            }
            // `id()` can give any element.
            Expr::Call(Function::Id, _) => {
                self.note(&[Pattern::DOCUMENT], Uses::VALUE);
                vec![self.anywhere()]
            }
            _ => self.nodes_of_items(id, context),
        }
    }

    /// The patterns of the nodes among any expression's items.
    fn nodes_in(&mut self, id: ExprId, context: &[Pattern]) -> Vec<Pattern> {
        if self.tree.kinds_of(id).has(Kinds::NODE) {
            return self.nodes(id, context);
        }
        self.read(id, context, Uses::VALUE);
        Vec::new()
    }

    /// For the forms of XPath 2.0, which only hand on the nodes of their parts.
    fn nodes_of_items(&mut self, id: ExprId, context: &[Pattern]) -> Vec<Pattern> {
        let tree = self.tree;
        let parts = match *tree.expr(id) {
            Expr::Variable(between, _) => {
                return self.variables[self.variables.len() - 1 - usize::from(between)].clone();
            }
            Expr::Bind(binder, domain, body) => {
                let (nodes, count) = (self.nodes_in(domain, context), self.variables.len());
                self.variables.extend(tree.binds_variable(binder, domain).then(|| nodes.clone()));
                let found = self.nodes_in(body, if binder.moves_focus() { &nodes } else { context });
                self.variables.truncate(count);
                return if binder == Binder::Filter { nodes } else { found };
            }
            Expr::If(condition, then, otherwise) => {
                self.read(condition, context, Uses::NODE);
                &[then, otherwise]
            }
            Expr::Call(Function::Root, arguments) => {
                self.read_each(tree.list(arguments), context, Uses::NODE);
                return vec![Pattern::DOCUMENT];
            }
            Expr::Call(Function::Subsequence, arguments) => {
                self.read_each(&tree.list(arguments)[1..], context, Uses::VALUE);
                &tree.list(arguments)[..1]
            }
            Expr::Sequence(list) | Expr::Call(_, list) => tree.list(list),
            _ => unreachable!("nothing else gives nodes"),
        };
        let all = parts.iter().flat_map(|&part| self.nodes_in(part, context)).collect();
        self.few(all)
    }

    /// A node that a path only passes on its way down is not noted. If it leads to no node that is, it changes nothing.
    fn path(&mut self, mut nodes: Vec<Pattern>, steps: &[Step]) -> Vec<Pattern> {
        let (tree, mut are_noted) = (self.tree, true);
        for step in steps {
            let predicates = tree.list(step.predicates);
            let goes_down = matches!(step.axis, Axis::Child | Axis::Descendant | Axis::DescendantOrSelf | Axis::Itself);
            if !goes_down && !are_noted {
                self.note(&nodes, Uses::NODE);
            }
            are_noted = match step.axis {
                Axis::Itself => are_noted,
                // These come with the node that the step starts from.
                Axis::Parent | Axis::Ancestor | Axis::AncestorOrSelf | Axis::Attribute | Axis::Namespace => true,
                _ => false,
            };
            let next = nodes.iter().flat_map(|&from| self.step(from, step)).flatten().collect();
            nodes = self.few(next);
            if !are_noted && predicates.iter().any(|&predicate| tree.is_positional(predicate)) {
                self.note(&nodes, Uses::NODE);
                are_noted = true;
            }
            self.read_each(predicates, &nodes, Uses::NODE);
        }
        if !are_noted {
            self.note(&nodes, Uses::NODE);
        }
        nodes
    }

    fn step(&mut self, from: Pattern, step: &Step) -> [Option<Pattern>; 2] {
        let name = match step.test {
            NodeTest::Name { local: Some(local), .. } => Name::of(self.tree.str(local).as_bytes()),
            _ => Name::ANY,
        };
        let (parent, name) = match step.axis {
            Axis::Itself => return [Some(from), None],
            Axis::Parent => return [Some(self.parent(from)), None],
            Axis::Ancestor | Axis::AncestorOrSelf if name == Name::ANY => return [Some(self.anywhere()), None],
            Axis::DescendantOrSelf if name == Name::ANY => return [Some(self.and_below(from)), None],
            Axis::Child => (from, name),
            Axis::Attribute | Axis::Namespace => (from, Name::ATTRIBUTE),
            Axis::Descendant | Axis::DescendantOrSelf => (self.and_below(from), name),
            Axis::FollowingSibling | Axis::PrecedingSibling => (self.parent(from), name),
            Axis::Ancestor | Axis::AncestorOrSelf | Axis::Following | Axis::Preceding => (self.anywhere(), name),
        };
        let child = self.patterns.note(parent.child(name), Uses::NONE);
        self.parents.insert(child, parent);
        [Some(child), (step.axis == Axis::DescendantOrSelf).then_some(from)]
    }

    fn few(&mut self, mut patterns: Vec<Pattern>) -> Vec<Pattern> {
        patterns.sort_unstable();
        patterns.dedup();
        if patterns.len() > MOST_PATTERNS { vec![self.anywhere()] } else { patterns }
    }

    fn parent(&mut self, pattern: Pattern) -> Pattern {
        self.parents.get(&pattern).copied().unwrap_or_else(|| self.anywhere())
    }

    fn anywhere(&mut self) -> Pattern {
        self.and_below(Pattern::DOCUMENT)
    }

    fn and_below(&mut self, pattern: Pattern) -> Pattern {
        self.patterns.note(pattern.and_below(), Uses::NONE)
    }

    fn note(&mut self, patterns: &[Pattern], uses: Uses) {
        patterns.iter().for_each(|&pattern| _ = self.patterns.note(pattern, uses));
    }
}
