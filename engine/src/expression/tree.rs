//! An expression, and the small copy of it that an index keeps.
//!
//! Subscriptions that come from one template differ in little but their text. Their copies share one shape,
//! which takes no memory of theirs and stays in the processor's cache.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::{Discriminant, discriminant};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::{Approximation, Expr, ExprId, Lengths, NodeTest, Shape, Start, Step, Text};
use crate::expression::text::Pattern;

/// A parsed and checked expression. Its prefixes are resolved, and its abbreviations spelled out:
/// `//` is a `descendant-or-self::node()` step, `.` is `self::node()`, and parentheses leave no trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expression {
    shape: Held,
    pub(super) strings: String,
    /// Those of the calls that take one, ascending.
    pub(super) patterns: SmallVec<[(ExprId, Pattern); 1]>,
}

#[derive(Clone, Debug)]
enum Held {
    Alone(Box<Shape>),
    Shared(Arc<Shape>),
}

impl Default for Held {
    fn default() -> Self {
        Self::Alone(Box::default())
    }
}

impl Deref for Expression {
    type Target = Shape;

    #[inline(always)]
    fn deref(&self) -> &Shape {
        match &self.shape {
            Held::Alone(shape) => shape,
            Held::Shared(shape) => shape,
        }
    }
}

impl DerefMut for Expression {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Shape {
        match &mut self.shape {
            Held::Alone(shape) => shape,
            Held::Shared(_) => unreachable!("only the parser's own expression changes"),
        }
    }
}

impl Expression {
    pub(crate) fn str(&self, text: Text) -> &str {
        &self.strings[text.start as usize..text.end as usize]
    }

    #[inline(always)]
    pub(crate) fn bytes(&self, text: Text) -> &[u8] {
        &self.strings.as_bytes()[text.span()]
    }

    pub(super) fn push_text(&mut self, text: &str) -> Text {
        let start = self.strings.len() as u32;
        self.strings.push_str(text);
        Text { start, end: self.strings.len() as u32 }
    }

    pub(super) fn clear(&mut self) {
        let Shape { exprs, traits, lists, steps, choices, approximations, .. } = &mut **self;
        exprs.clear();
        traits.clear();
        lists.clear();
        steps.clear();
        choices.clear();
        approximations.clear();
        self.patterns.clear();
        self.strings.clear();
    }

    /// Whether both are the same property, or the same path of names with no predicate.
    pub(crate) fn is_same_bare_path(&self, one: ExprId, other: ExprId) -> bool {
        let spelling = |step: &Step| match step.test {
            _ if !self.list(step.predicates).is_empty() => None,
            NodeTest::Name { uri, local } => {
                Some((step.axis, None, [uri, local].map(|text| text.map(|text| self.str(text)))))
            }
            NodeTest::Instruction(_) => None,
            test => Some((step.axis, Some(test), [None; 2])),
        };
        match (*self.expr(one), *self.expr(other)) {
            (Expr::Property(one), Expr::Property(other)) => self.str(one) == self.str(other),
            (Expr::Path(Start::Context, one), Expr::Path(Start::Context, other))
            | (Expr::Path(Start::Document, one), Expr::Path(Start::Document, other)) => {
                let (one, other) = (self.steps(one), self.steps(other));
                one.len() == other.len()
                    && one.iter().zip(other).all(|(a, b)| spelling(a).is_some_and(|a| Some(a) == spelling(b)))
            }
            _ => false,
        }
    }

    pub(crate) fn has_constants(&self) -> bool {
        self.exprs.iter().any(|expr| matches!(expr, Expr::Literal(_) | Expr::Number(_)))
    }

    /// The same for copies that differ only in their literals and numbers.
    pub(crate) fn hash_without_constants(&self, hasher: &impl BuildHasher) -> u64 {
        let mut state = hasher.build_hasher();
        for expr in &self.exprs {
            match *expr {
                Expr::Literal(_) | Expr::Number(_) => {}
                Expr::Property(name) => self.str(name).hash(&mut state),
                expr => expr.hash(&mut state),
            }
        }
        for Step { axis, test, predicates } in &self.steps {
            let local = if let NodeTest::Name { local: Some(local), .. } = *test { self.str(local) } else { "" };
            (axis, local, predicates).hash(&mut state);
        }
        state.finish()
    }

    /// What tells copies apart. Their patterns follow from their text.
    pub(crate) fn identity(&self) -> impl PartialEq + Hash {
        (self.outline(), &self.strings)
    }

    /// The text that it was parsed from, given its length.
    pub(crate) fn written(&self, len: usize) -> &str {
        &self.strings[..len]
    }

    /// The length of its names and literals.
    pub(crate) fn text_len(&self) -> usize {
        self.strings.len()
    }

    /// The pattern of a call of `matches()`, `replace()` or `tokenize()`.
    pub(crate) fn pattern(&self, call: ExprId) -> Option<&Pattern> {
        self.patterns.binary_search_by_key(&call, |&(id, _)| id).ok().map(|place| &self.patterns[place].1)
    }

    /// Its bytes, with its share of those of its shape.
    pub(crate) fn memory(&self) -> usize {
        let sharers = if let Held::Shared(shape) = &self.shape { Arc::strong_count(shape) } else { 1 };
        let spilled = if self.patterns.spilled() { size_of_val(&self.patterns[..]) } else { 0 };
        size_of::<Self>()
            + (size_of::<Shape>() + Shape::memory(self)).div_ceil(sharers)
            + self.strings.capacity()
            + spilled
            + self.patterns.iter().map(|(_, pattern)| pattern.memory()).sum::<usize>()
    }
}

/// The distinct shapes of the copies that it has made, each with its hash.
#[derive(Default)]
pub(crate) struct Shapes {
    known: HashTable<(u64, Arc<Shape>)>,
    hasher: RandomState,
}

impl Shapes {
    /// A copy that can be evaluated, but not planned.
    pub(crate) fn keep(&mut self, expression: &Expression) -> Expression {
        let wanted = expression.outline();
        let hash = self.hasher.hash_one(&wanted);
        let entry = self.known.entry(hash, |known| known.0 == hash && known.1.outline() == wanted, |known| known.0);
        let entry = entry.or_insert_with(|| (hash, Arc::new(expression.without_implied())));
        Expression {
            shape: Held::Shared(Arc::clone(&entry.get().1)),
            strings: expression.strings.clone(),
            patterns: expression.patterns.clone(),
        }
    }
}

/// All that the evaluator reads of a shape, apart from what follows from this.
#[derive(PartialEq, Hash)]
struct Outline<'s> {
    exprs: &'s [Expr],
    lists: &'s [ExprId],
    steps: &'s [Step],
    choices: &'s [ExprId],
    approximations: &'s [Approximation],
    root: ExprId,
    part_count: u32,
}

impl Shape {
    fn outline(&self) -> Outline<'_> {
        let Lengths { exprs, lists, steps } = self.evaluated;
        Outline {
            exprs: &self.exprs[..exprs],
            lists: &self.lists[..lists],
            steps: &self.steps[..steps],
            choices: &self.choices,
            approximations: &self.approximations,
            root: self.root,
            part_count: self.part_count,
        }
    }

    fn without_implied(&self) -> Self {
        let Outline { exprs, lists, steps, choices, approximations, .. } = self.outline();
        Self {
            exprs: exprs.into(),
            traits: self.traits[..exprs.len()].into(),
            lists: lists.into(),
            steps: steps.into(),
            choices: choices.into(),
            approximations: approximations.into(),
            ..*self
        }
    }
}

impl Expr {
    /// Numbers count by their bits, since `1 div 0` is not `1 div -0`.
    fn identity(self) -> (Discriminant<Self>, [u64; 2]) {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let fields = match self {
            Self::Or(list) | Self::And(list) | Self::Union(list) | Self::Sequence(list) => {
                [0, pair(list.start, list.end)]
            }
            Self::Compare(comparison, left, right) | Self::CompareValues(comparison, left, right) => {
                [comparison as u64, pair(left.0, right.0)]
            }
            Self::If(condition, then, otherwise) => [condition.0.into(), pair(then.0, otherwise.0)],
            Self::Bind(binder, domain, body) => [binder as u64, pair(domain.0, body.0)],
            // Its type follows from its binding.
            Self::Variable(between, _) => [0, between.into()],
            Self::Arithmetic(operator, left, right) => [operator as u64, pair(left.0, right.0)],
            Self::Negate(operand) => [0, operand.0.into()],
            Self::Literal(text) | Self::Property(text) => [0, pair(text.start, text.end)],
            Self::Number(number) => [0, number.to_bits()],
            Self::Call(function, list) => [function as u64, pair(list.start, list.end)],
            Self::Filter(nodes, list) => [nodes.0.into(), pair(list.start, list.end)],
            Self::Path(Start::Document, steps) => [0, pair(steps.start, steps.end)],
            Self::Path(Start::Context, steps) => [1, pair(steps.start, steps.end)],
            Self::Path(Start::Nodes(nodes), steps) => [pair(1, nodes.0), pair(steps.start, steps.end)],
        };
        (discriminant(&self), fields)
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (kind, [first, second]) = self.identity();
        (kind, first, second).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expression::{Namespaces, Parser};

    fn share_a_shape(one: &str, other: &str) -> bool {
        let mut parser = Parser::default().with_costs(&"delete b 0.5".parse().unwrap());
        let mut shapes = Shapes::default();
        let [one, other] = [one, other].map(|text| shapes.keep(parser.parse(text, &Namespaces::new(), false).unwrap()));
        std::ptr::eq::<Shape>(&*one, &*other)
    }

    #[test]
    fn copies_share_a_shape_if_only_their_text_differs() {
        assert!(share_a_shape("/a[matches(b, 'x+')]", "/c[matches(d, '^y')]"));
        assert!(share_a_shape("approximately(/a[b='x']/c, 1)", "approximately(/a[b='y']/c, 1)"));
        for (one, other) in [
            ("1 div  0 > /a", "1 div -0 > /a"),
            ("/a + 1", "/a - 1"),
            ("/a < 1", "/a > 1"),
            (" a", "/a"),
            ("/a/ b", "/a/@b"),
            ("round(/a)", "floor(/a)"),
            ("approximately(/a[b]/c, 1)", "approximately(/a[d]/c, 1)"),
        ] {
            assert!(!share_a_shape(one, other), "{one} is not {other}");
        }
    }

    #[test]
    fn a_copy_leaves_out_what_is_implied() {
        let mut parser = Parser::default();
        let whole = parser.parse("approximately(/a[b='x']/c, 1) and /d", &Namespaces::new(), false).unwrap();
        let copy = Shapes::default().keep(whole);
        assert!(copy.expr_count() <= whole.approximations[0].implied.0 as usize);
        assert_eq!((copy.step_count(), copy.part_count()), (5, whole.part_count()));
    }
}
