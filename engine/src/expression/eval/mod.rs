//! Runs one expression on one message. This defines the answer that every index must give.
//!
//! A run starts out plain, which is quickest for the usual few nodes. Once it has done some work it
//! starts to remember: `memo` keeps the values that many contexts share, `table` lists the nodes of a
//! step that is walked over and over, and `join` files those by value. They change only how soon the
//! answer comes.
//!
//! Each of the four types of XPath 1.0 has a method that gives it: `boolean`, `number`, `string` and `select`. A fifth,
//! `items`, gives a sequence. Any of them takes any expression, and asks another for one that is not its own.

pub(crate) mod allowance;
mod approximate;
mod axis;
mod bindings;
mod budget;
mod buffers;
mod call;
mod compare;
mod compute;
mod forms;
mod goal;
mod hashed;
mod hop;
mod inner;
mod items;
mod join;
mod language;
mod memo;
mod node;
mod pairs;
mod path;
mod plain;
pub(crate) mod probe;
mod results;
mod route;
mod scalar;
mod screen;
mod search;
mod sequence;
mod shared;
mod step;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod typed;

use budget::Budget;
pub(crate) use budget::{Bounds, OverBudget, Steps};
use buffers::Spares;
pub(crate) use compute::{Focus, Output, Value};
pub(crate) use node::Node;
use node::Tree;

use crate::Options;
use crate::document::Document;
use crate::expression::text::Searcher;
use crate::expression::{Expression, with_stack_for};
use crate::parse::InnerScanner;

type Outcome<T> = Result<T, OverBudget>;

/// One thread's memory for evaluating. Between runs it holds a few megabytes at most, compiled patterns and the
/// scanners of strings.
pub(crate) struct Evaluator {
    pub(crate) bounds: Bounds,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    approximate: approximate::Memory,
    lists: Spares<Vec<Node>>,
    strings: Spares<String>,
    numbers: Spares<Vec<f64>>,
    texts: Spares<Vec<(u64, Node)>>,
    lines: Spares<Vec<route::Line>>,
    joins: Spares<Vec<table::Entry>>,
    replacements: Spares<Vec<text::Replacement>>,
    items: Spares<Vec<sequence::Item>>,
    item_texts: Spares<String>,
    places: Spares<Vec<(u64, usize)>>,
    /// Those in scope, innermost last.
    variables: Vec<bindings::Variable>,
    shared: shared::SharedParts,
    /// Seeded at random. Values whose hashes collide all the same are paid for from the budget.
    hasher: foldhash::fast::RandomState,
    /// One for each subexpression and one for each step, and empty until the run starts to remember.
    memos: Vec<memo::Memo>,
    uses: Vec<table::Use>,
    /// Of the function `lang()`.
    languages: table::Use,
    /// The addresses of the lists of namespaces that the run has paid for.
    scopes: foldhash::HashSet<usize>,
    searcher: Searcher,
    /// For XML and for JSON.
    scanners: [Option<Box<InnerScanner>>; 2],
}

impl Evaluator {
    pub(crate) fn new(options: &Options) -> Self {
        let bounds = Bounds { work_budget: options.work_budget, deadline: None, scanning: options.for_scanner() };
        Self { bounds, memory: Memory::default() }
    }

    /// Whether `boolean(expression)` is true at the document node. It has the whole budget to itself.
    pub(crate) fn matches(&mut self, expression: &Expression, document: &Document) -> Outcome<bool> {
        self.measure(expression, document, Steps::Whole).0
    }

    /// As [`Self::matches`], within so many steps, and with those that it took.
    #[inline]
    pub(crate) fn measure(
        &mut self,
        expression: &Expression,
        document: &Document,
        steps: Steps,
    ) -> (Outcome<bool>, u64) {
        let mut budget = Budget::new(&self.bounds, steps, expression, document);
        (self.run(expression, document, &mut budget), budget.spent)
    }

    fn run(&mut self, expression: &Expression, document: &Document, budget: &mut Budget) -> Outcome<bool> {
        let mut run = Run::new(expression, document, budget, &mut self.memory);
        let answer =
            with_stack_for(expression.depth(), || run.boolean(expression.root(), Context::alone(Node::DOCUMENT)));
        run.forget();
        answer
    }
}

impl Default for Evaluator {
    fn default() -> Self {
        Self::new(&Options::default())
    }
}

/// One evaluation. Its lists and strings come from `memory`, and grow only through `budget`.
struct Run<'r, 'd> {
    expression: &'r Expression,
    tree: Tree<'r, 'd>,
    budget: &'r mut Budget,
    memory: &'r mut Memory,
    /// The steps of the depth-first searches that are under way.
    searched_steps: usize,
    /// What `Function::Given` stands for.
    given: &'r str,
    /// The context node of the innermost `for`, `some` or `every`, which is the same for all its items.
    looping_at: Node,
    /// It has moved into an inner document.
    is_within: bool,
}

impl<'r, 'd> Run<'r, 'd> {
    #[inline]
    fn new(
        expression: &'r Expression,
        document: &'r Document<'d>,
        budget: &'r mut Budget,
        memory: &'r mut Memory,
    ) -> Self {
        Self {
            expression,
            tree: Tree::new(document),
            budget,
            memory,
            searched_steps: 0,
            given: "",
            looping_at: Node::NONE,
            is_within: false,
        }
    }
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
