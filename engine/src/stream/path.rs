//! The path that picks the elements, and the hint for one that picks none.

use std::fmt::Write;

use crate::expression::{Axis, Expr, Limits, NodeTest, Parser, Start, shown};
use crate::{Namespaces, Options, SubscriptionError};

const MOST_STEPS: usize = 63;
const MOST_NAMES_SHOWN: usize = 8;

/// Bit N is set at an element if the path's first N steps lead to it, or to an ancestor and `//` follows.
pub(super) type State = u64;
/// The state of the document node.
pub(super) const START: State = 1;

#[derive(Clone)]
pub(super) struct Path {
    text: String,
    steps: Vec<Step>,
    /// The steps that follow a `//`.
    descending: State,
}

/// `None` stands for any.
#[derive(Clone)]
struct Step {
    uri: Option<String>,
    local: Option<String>,
}

impl Path {
    pub(super) fn parse(text: &str, namespaces: &Namespaces, options: &Options) -> Result<Self, SubscriptionError> {
        let refuse = |what: &str| {
            let advice = "write names or * joined by / or //, as in /feed/entry or //*:item";
            Err(SubscriptionError::new(format!("the path {what}; {advice}")))
        };
        let mut parser = Parser::new(Limits::of(options));
        let tree = parser.parse_as_written(text, namespaces, options.ignore_namespaces)?;
        let Expr::Path(Start::Document | Start::Context, steps) = *tree.expr(tree.root()) else {
            return refuse("cannot be a union, a comparison, a call or a value");
        };
        // The tree leaves out a map.
        if text.trim_end().ends_with('}') {
            return refuse("cannot have a map");
        }
        let mut path = Self { text: text.trim().into(), steps: Vec::new(), descending: 0 };
        for step in tree.steps(steps) {
            if !tree.list(step.predicates).is_empty() {
                return refuse("cannot have a predicate (a subscription can test that)");
            }
            if path.steps.len() == MOST_STEPS {
                return refuse(&format!("has more than {MOST_STEPS} steps"));
            }
            match (step.axis, step.test) {
                (Axis::Itself, NodeTest::Node) => {}
                (Axis::DescendantOrSelf, NodeTest::Node) => path.descending |= 1 << path.steps.len(),
                (Axis::Child | Axis::Descendant, NodeTest::Name { uri, local }) => {
                    path.descending |= State::from(step.axis == Axis::Descendant) << path.steps.len();
                    let [uri, local] = [uri, local].map(|part| part.map(|part| tree.str(part).into()));
                    path.steps.push(Step { uri, local });
                }
                _ => return refuse("must lead down to elements"),
            }
        }
        if path.steps.is_empty() || path.ends_at(path.descending) {
            return refuse("must end in an element");
        }
        Ok(path)
    }

    #[inline]
    pub(super) fn ends_at(&self, state: State) -> bool {
        state >> self.steps.len() != 0
    }

    /// Whether the state of a child with this local name depends on its namespace.
    pub(super) fn needs_uri(&self, parent: State, local: &[u8]) -> bool {
        self.steps_to(parent, local).any(|(_, step)| step.uri.is_some())
    }

    fn child(&self, parent: State, uri: &[u8], local: &[u8]) -> State {
        let taken = self.steps_to(parent, local).filter(|(_, step)| fits(step.uri.as_deref(), uri));
        taken.fold(parent & self.descending, |state, (number, _)| state | 2 << number)
    }

    fn steps_to(&self, parent: State, local: &[u8]) -> impl Iterator<Item = (usize, &Step)> {
        let steps = self.steps.iter().enumerate();
        steps.filter(move |(number, step)| parent >> number & 1 == 1 && fits(step.local.as_deref(), local))
    }
}

fn fits(wanted: Option<&str>, found: &[u8]) -> bool {
    wanted.is_none_or(|wanted| wanted.as_bytes() == found)
}

/// How far the path has come in a document, and what stands where its next step looks.
#[derive(Default)]
pub(super) struct Trail {
    steps_taken: usize,
    /// The first few distinct local names, and one more if there are others.
    names: Vec<Box<[u8]>>,
    /// The local name and the URI of an element that is only in the wrong namespace.
    near_miss: Option<[String; 2]>,
}

impl Trail {
    /// The state of an element. `uri` counts only if the path [needs it](Path::needs_uri).
    pub(super) fn follow(&mut self, path: &Path, parent: State, uri: &[u8], local: &[u8]) -> State {
        let state = path.child(parent, uri, local);
        if state >> self.steps_taken > 1 {
            *self = Self { steps_taken: self.steps_taken + 1, ..Self::default() };
        } else if parent >> self.steps_taken == 1 && !path.ends_at(parent) {
            if self.near_miss.is_none() && fits(path.steps[self.steps_taken].local.as_deref(), local) {
                self.near_miss = Some([local, uri].map(readable));
            }
            if self.names.len() <= MOST_NAMES_SHOWN && !self.names.iter().any(|name| **name == *local) {
                self.names.push(local.into());
            }
        }
        state
    }

    /// Why the path has picked nothing.
    pub(super) fn hint(&self, path: &Path) -> String {
        let mut hint = format!("no element is at {}: ", shown(&path.text));
        let Some(step) = path.steps.get(self.steps_taken) else { return hint + "the array there is empty" };
        let namespace =
            |uri: &str| if uri.is_empty() { "no namespace".into() } else { format!("the namespace {uri:?}") };
        if let Some([local, uri]) = &self.near_miss {
            let (found, wanted) = (namespace(uri), namespace(step.uri.as_deref().unwrap_or_default()));
            let other_way = if uri.is_empty() { "" } else { ", or use a prefix that is bound to its namespace" };
            _ = write!(hint, "the document has {local:?} in {found}, but the path looks for it in {wanted}; ");
            return hint + &format!("write *:{local}{other_way}");
        }
        let wanted = step.local.as_deref().unwrap_or("*");
        _ = write!(hint, "step {} looks for {wanted:?}, where the document has ", self.steps_taken + 1);
        let names = self.names.iter().take(MOST_NAMES_SHOWN).map(|name| format!("{:?}", readable(name)));
        hint += &names.collect::<Vec<_>>().join(", ");
        match self.names.len() {
            0 => hint + "no element",
            1..=MOST_NAMES_SHOWN => hint,
            _ => hint + " and more",
        }
    }
}

fn readable(bytes: &[u8]) -> String {
    shown(&String::from_utf8_lossy(bytes))
}
