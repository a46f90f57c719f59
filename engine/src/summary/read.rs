//! From a subscription's text, by way of the planner's twig, to a tree.

use std::hash::Hash;
use std::sync::Arc;

use super::tree::{Axis, Match, Name, Op, Rank, Tree, Trees, hash};
use crate::expression::text::Form;
use crate::expression::{Limits, Parser};
use crate::plan::twig::{Kind, Twig};
use crate::plan::{Planner, Purpose, Symbol};
use crate::{Namespaces, Options, SubscriptionError};

/// Past this many, the planner's names are forgotten. Trees hold their own.
const MOST_SYMBOLS: usize = 1 << 14;

/// A subscription as a summary keeps it.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) xpath: Box<str>,
    pub(super) namespaces: Arc<Namespaces>,
    /// It holds for every message that the subscription matches.
    pub(super) tree: Tree,
    /// And for no other.
    pub(super) is_exact: bool,
}

impl Source {
    /// Whether they are known to match the same messages. Then their trees are equal.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let is_copy = || self.xpath == other.xpath && self.namespaces == other.namespaces;
        self.tree == other.tree && (self.is_exact && other.is_exact || is_copy())
    }

    pub(super) fn hash(&self) -> u64 {
        if self.is_exact { self.tree.hash } else { hash((&self.xpath, &self.namespaces)) }
    }
}

pub(super) struct Reader {
    parser: Parser,
    pub(super) ignore_namespaces: bool,
    planner: Planner,
    code: Vec<u64>,
    builder: Builder,
    namespaces: Recent<Arc<Namespaces>>,
}

impl Reader {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            parser: Parser::new(Limits::of(options)).with_costs(&options.costs),
            ignore_namespaces: options.ignore_namespaces,
            planner: Planner::new(Purpose::Summary),
            code: Vec::new(),
            builder: Builder { names: vec![Name::default()], forms: Vec::new(), trees: Recent::default() },
            namespaces: Recent::default(),
        }
    }

    pub(super) fn source(&mut self, xpath: &str, namespaces: &Namespaces) -> Result<Source, SubscriptionError> {
        let (tree, is_exact) = self.tree(xpath, namespaces)?;
        // A map changes nothing about what matches.
        let may_have_map = xpath.trim_ascii_end().ends_with('}');
        let parsed = may_have_map.then(|| self.parser.parse_with_map(xpath, namespaces, self.ignore_namespaces));
        let xpath = parsed.transpose()?.and_then(|(_, map)| map).map_or(xpath, |map| &xpath[..map.start]);
        let namespaces = self.namespaces.share(Arc::new(namespaces.used_by(xpath)));
        Ok(Source { xpath: xpath.trim_ascii().into(), namespaces, tree, is_exact })
    }

    /// Also returns whether the tree is exact.
    pub(super) fn tree(&mut self, xpath: &str, namespaces: &Namespaces) -> Result<(Tree, bool), SubscriptionError> {
        if self.planner.symbols().len() + self.planner.symbols().computed.len() > MOST_SYMBOLS {
            self.planner = Planner::new(Purpose::Summary);
            self.builder.names.truncate(1);
            self.builder.forms.clear();
        }
        self.code.clear();
        let expression = self.parser.parse(xpath, namespaces, self.ignore_namespaces)?;
        let (fit, symbols) = (self.planner.plan(expression, &mut self.code), self.planner.symbols());
        for symbol in self.builder.names.len()..symbols.len() {
            let (uri, local) = symbols.name(Symbol(symbol as u32));
            self.builder.names.push(Name::new(uri, local));
        }
        let new_values = self.builder.forms.len()..symbols.computed.len();
        self.builder.forms.extend(new_values.map(|number| symbols.computed.get(number as u32).form()));
        let (tree, is_exact) = match self.builder.tree(Twig::at(&self.code, 0), true) {
            Some(tree) if !fit.inverted => (tree, fit.exact),
            Some(tree) if fit.exact => (Tree::of(Op::Not, [tree]), true),
            // The opposite of a twig that holds too often would hold too seldom.
            _ => (Tree::always(), false),
        };
        Ok((if fit.is_flat { Tree::of(Op::Step(Axis::Flat, Name::default()), [tree]) } else { tree }, is_exact))
    }
}

struct Builder {
    /// By symbol.
    names: Vec<Name>,
    /// By computed value.
    forms: Vec<Option<Form>>,
    trees: Recent<Tree>,
}

impl Builder {
    /// None for an op that the planner does not write.
    fn tree(&mut self, twig: Twig, at_document: bool) -> Option<Tree> {
        let name = || self.names[twig.operand() as usize].clone();
        let step = |axis| Op::Step(axis, name());
        let text = |test| Some(Tree::leaf(Op::Text(test, str::from_utf8(twig.text()).ok()?.into())));
        let range = |least, most| Some(Tree::leaf(Op::Range(least, most)));
        let leaf = match twig.kind() {
            Kind::Equals => text(Match::Equals),
            Kind::Normalized => text(Match::Normalized),
            Kind::StartsWith => text(Match::StartsWith),
            Kind::Contains => text(Match::Contains),
            Kind::EndsWith => text(Match::EndsWith),
            Kind::NumberIs => range(Rank::of(twig.number()), Rank::of(twig.number())),
            Kind::AtLeast => range(Rank::of(twig.number()), Rank::GREATEST),
            Kind::AtMost => range(Rank::LEAST, Rank::of(twig.number())),
            Kind::Position => Some(Tree::leaf(Op::Position(name(), twig.body()[0]))),
            Kind::Children => Some(Tree::leaf(Op::Children(name(), twig.body()[0]))),
            _ => None,
        };
        if let Some(leaf) = leaf {
            return Some(self.trees.share(leaf));
        }
        let op = match twig.kind() {
            Kind::All => Op::All,
            Kind::Any => Op::Any,
            Kind::Not => Op::Not,
            Kind::First => Op::First,
            Kind::Computed => Op::As(self.forms[twig.operand() as usize]?),
            Kind::Child => step(Axis::Child),
            Kind::Descendant => step(Axis::Descendant),
            Kind::Attribute => step(if at_document { Axis::Property } else { Axis::Attribute }),
            Kind::Text => step(Axis::Text),
            Kind::FollowingSibling => step(Axis::FollowingSibling),
            Kind::PrecedingSibling => step(Axis::PrecedingSibling),
            Kind::Following => step(Axis::Following),
            Kind::Preceding => step(Axis::Preceding),
            Kind::Ancestor => step(Axis::Ancestor),
            Kind::Parent => step(Axis::Parent),
            Kind::Above => step(Axis::Above),
            Kind::AtDepth if twig.operand() == 0 => step(Axis::Document),
            _ => return None,
        };
        let at_document = if let Op::Step(axis, _) = op { axis == Axis::Document } else { at_document };
        let below: Option<Trees> = twig.children().map(|child| self.tree(child, at_document)).collect();
        Some(self.trees.share(Tree::of(op, below?)))
    }
}

/// Lets equal values share their memory if they come close together. It grows with its use, up to a fixed size.
struct Recent<T> {
    /// With its hash, since fetching a value that differs would take most of the time.
    slots: Vec<Option<(u64, T)>>,
    misses: usize,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), misses: 0 }
    }
}

impl<T: Clone + Eq + Hash> Recent<T> {
    const MOST: usize = 1 << 15;

    fn share(&mut self, value: T) -> T {
        if self.misses >= self.slots.len() && self.slots.len() < Self::MOST {
            self.slots.resize((8 * self.slots.len()).max(8), None);
        }
        let hash = hash(&value);
        let place = hash as usize & (self.slots.len() - 1);
        match &mut self.slots[place] {
            Some((other, known)) if *other == hash && *known == value => known.clone(),
            slot => {
                self.misses += 1;
                slot.insert((hash, value)).1.clone()
            }
        }
    }
}
