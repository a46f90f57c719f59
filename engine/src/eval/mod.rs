//! Runs one expression on one message. This defines the answer that every index must give.
//!
//! A run starts out plain, which is quickest for the usual few nodes. Once it has done some work it
//! starts to remember: `memo` keeps the values that many contexts share, and `table` lists the nodes
//! of a step that is walked over and over. Both change only how soon the answer comes.

mod axis;
mod budget;
mod compare;
mod memo;
mod node;
mod path;
mod scalar;
mod search;
mod step;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;

use budget::Budget;
pub(crate) use budget::OverBudget;
use node::{Node, Tree};

use crate::tape::Document;
use crate::xpath::Expression;

type Outcome<T> = Result<T, OverBudget>;

/// Memory from messages up to this size is kept for good.
const SMALL_MESSAGE: usize = 1 << 20;

/// One thread's memory for evaluating.
#[derive(Default)]
pub(crate) struct Evaluator {
    node_lists: Vec<Vec<Node>>,
    strings: Vec<String>,
    value_sets: Vec<compare::ValueSet>,
    replacements: Vec<text::Replacement>,
    hasher: foldhash::fast::RandomState,
    /// One for each subexpression and one for each step, and empty until the run starts to remember.
    memos: Vec<memo::Memo>,
    uses: Vec<table::Use>,
    /// The tables of all steps, end to end.
    tables: Vec<Node>,
    largest_message: usize,
}

impl Evaluator {
    /// Whether `boolean(expression)` is true at the document node.
    pub(crate) fn matches(&mut self, expression: &Expression, document: &Document) -> Outcome<bool> {
        self.run(expression, document, &mut Budget::new(expression, document.tape()))
    }

    fn run(&mut self, expression: &Expression, document: &Document, budget: &mut Budget) -> Outcome<bool> {
        let message_len = document.tape().message_len();
        if self.largest_message > SMALL_MESSAGE && self.largest_message / 256 > message_len {
            *self = Self::default();
        }
        self.largest_message = self.largest_message.max(message_len);

        let mut run = Run { expression, tree: Tree::new(document), budget, memory: self, searched_steps: 0 };
        let answer = run.boolean(expression.root(), Context::alone(Node::DOCUMENT));
        match answer {
            Ok(_) => run.forget(),
            Err(OverBudget) => *self = Self::default(),
        }
        answer
    }
}

/// One evaluation. Lists and strings come from `memory`, and go back to it through the `release` methods.
struct Run<'r, 'd> {
    expression: &'r Expression,
    tree: Tree<'r, 'd>,
    budget: &'r mut Budget,
    memory: &'r mut Evaluator,
    /// The steps of the depth-first searches that are under way.
    searched_steps: usize,
}

#[derive(Clone, Copy)]
struct Context {
    node: Node,
    position: u32,
    size: u32,
}

impl Context {
    fn alone(node: Node) -> Self {
        Self { node, position: 1, size: 1 }
    }
}

impl Run<'_, '_> {
    fn new_list(&mut self) -> Vec<Node> {
        self.memory.node_lists.pop().unwrap_or_default()
    }

    #[inline(never)]
    fn release_list(&mut self, mut list: Vec<Node>) {
        list.clear();
        self.memory.node_lists.push(list);
    }

    fn new_string(&mut self) -> String {
        self.memory.strings.pop().unwrap_or_default()
    }

    fn append(&mut self, string: &mut String, text: &str) -> Outcome<()> {
        self.budget.spend(1 + text.len() / 8)?;
        self.budget.hold(text.len())?;
        string.push_str(text);
        Ok(())
    }

    #[inline(never)]
    fn release_text(&mut self, text: Cow<str>) {
        if let Cow::Owned(mut string) = text {
            self.budget.let_go(string.len());
            string.clear();
            self.memory.strings.push(string);
        }
    }
}
