//! The parser's state, and how it adds to the tree. The grammar is in `operators`, `primary`, `path` and `binding`,
//! each a part of the one [`Reader`].

use super::binding::{Binding, Surroundings, Variable};
use super::cursor::Cursor;
use super::eval::Evaluator;
use super::limits::{Limits, SHALLOW, with_stack_for};
use super::map::Map;
use super::translate::{Language, Translation};
use super::{Expr, ExprId, Expression, Function, Lengths, List, Namespaces, Step, SubscriptionError, Text};
use crate::tuning::Mechanism;

pub(super) type Parsed<T> = Result<T, SubscriptionError>;

/// Parses one expression after another in the same memory.
#[derive(Default)]
pub(crate) struct Parser {
    pub(super) limits: Limits,
    pub(super) costs: crate::Costs,
    pub(super) tree: Expression,
    /// One for each expression of the tree.
    notes: Vec<Note>,
    /// The members of the lists and paths that are still open, innermost last.
    pub(super) open_lists: Vec<ExprId>,
    pub(super) open_steps: Vec<Step>,
    /// Those in scope, innermost last.
    pub(super) variables: Vec<Variable>,
    pub(super) bindings: Vec<Binding>,
    /// The literals that have become the numbers of dates, ascending.
    pub(super) dates: Vec<(ExprId, Text)>,
    /// The last expression has a form that [`simplify`](super::simplify) may rewrite, and this is the run for that.
    pub(super) can_simplify: bool,
    pub(super) simplifies: bool,
    /// For each namespace binding, the last run that copied its URI into a tree, and where to.
    pub(super) copied_uris: Vec<(u64, Text)>,
    pub(super) run: u64,
    map: Option<Map>,
    /// The last pattern or selector, and after it its XPath.
    translated: String,
    /// Some operator or call of the tree has only constants below it.
    can_fold: bool,
    evaluator: Option<Box<Evaluator>>,
}

#[derive(Clone, Copy, Debug)]
struct Note {
    start: u32,
    end: u32,
    /// Levels of expressions below it.
    height: u32,
    /// It reads nothing of a message.
    is_constant: bool,
}

impl Parser {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub(crate) fn with_costs(self, costs: &crate::Costs) -> Self {
        Self { costs: costs.clone(), ..self }
    }

    /// Where each part of the last expression was read, by its id. That may lack opening parentheses.
    pub(crate) fn spans(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.notes.iter().map(|note| note.start as usize..note.end as usize)
    }

    /// As [`Self::parse_as_written`], and simplifies the tree and folds its constants.
    pub(crate) fn parse(
        &mut self,
        text: &str,
        namespaces: &Namespaces,
        ignore_namespaces: bool,
    ) -> Parsed<&Expression> {
        self.parse_as_written(text, namespaces, ignore_namespaces)?;
        if self.can_simplify && Mechanism::Simplifying.is_used() {
            self.simplifies = true;
            let is_refused = self.parse_as_written(text, namespaces, ignore_namespaces).is_err();
            self.simplifies = false;
            // The simpler tree may be past a limit that the first was within.
            if is_refused {
                self.parse_as_written(text, namespaces, ignore_namespaces)?;
            }
        }
        // An approximate twig has been taken apart already, and its costs go by how it is written.
        if self.can_fold && self.tree.approximations.is_empty() && Mechanism::ComputedValues.is_on() {
            self.tree.fold(|id| self.notes[id.0 as usize].is_constant, self.evaluator.get_or_insert_default());
        }
        Ok(&self.tree)
    }

    /// Parses and checks `text`. With `ignore_namespaces`, every name test takes any namespace.
    /// A `! map{...}` is checked, and leaves no trace: the tree is that of its left side.
    pub(crate) fn parse_as_written(
        &mut self,
        text: &str,
        namespaces: &Namespaces,
        ignore_namespaces: bool,
    ) -> Parsed<&Expression> {
        if let (_, Some(Map { start, .. })) = self.parse_with_map(text, namespaces, ignore_namespaces)? {
            self.parse_with_map(&text[..start], namespaces, ignore_namespaces)?;
        }
        Ok(&self.tree)
    }

    /// The root is still the left side of a map, but the tree has the map's values too.
    pub(crate) fn parse_with_map(
        &mut self,
        text: &str,
        namespaces: &Namespaces,
        ignore_namespaces: bool,
    ) -> Parsed<(&Expression, Option<Map>)> {
        let Limits { depth, bytes, .. } = self.limits;
        if text.len() > bytes {
            return Err(SubscriptionError::new(format!(
                "the expression has {} bytes, and the limit is {bytes}; split it into several subscriptions, \
                 or raise the limit (max_expression_bytes)",
                text.len()
            )));
        }
        let namespaces = (!ignore_namespaces).then_some(namespaces);
        // The depth is not known beforehand, and few expressions need more stack than the caller has.
        if self.read(text, namespaces, depth.min(SHALLOW)).is_err() {
            with_stack_for(depth.min(text.len()), || self.read(text, namespaces, depth))?;
        }
        Ok((&self.tree, self.map.take()))
    }

    #[inline]
    fn read(&mut self, text: &str, namespaces: Option<&Namespaces>, max_depth: usize) -> Parsed<()> {
        let Some(language) = Language::of(text) else { return self.read_xpath(text, 0, namespaces, max_depth) };
        // A tree starts with the text that it was made from.
        let mut whole = std::mem::take(&mut self.translated);
        text.clone_into(&mut whole);
        let mut out = Translation::new(text, whole, max_depth, self.limits.bytes);
        language.translate(&mut out)?;
        // Each must be whole by itself, so that it cannot close the brackets around it.
        for (xpath, quote) in &out.embedded {
            self.read_xpath(xpath, 0, namespaces, max_depth).map_err(|error| out.in_embedded(*quote, &error))?;
            if let Some(Map { start, .. }) = self.map {
                let error = SubscriptionError::at(xpath, start, "there can be no map, as a selector gives no results");
                return Err(out.in_embedded(*quote, &error));
            }
        }
        let outcome =
            self.read_xpath(&out.xpath, text.len(), namespaces, max_depth).map_err(|error| out.in_source(&error));
        self.translated = out.xpath;
        outcome
    }

    /// Reads `text` from `offset` on.
    fn read_xpath(
        &mut self,
        text: &str,
        offset: usize,
        namespaces: Option<&Namespaces>,
        max_depth: usize,
    ) -> Parsed<()> {
        self.reset(text);
        let cursor = Cursor { text, offset };
        let mut reader = Reader {
            parser: self,
            cursor,
            namespaces,
            levels: 0,
            parentheses: 0,
            max_depth,
            pairs: 0,
            twig_pairs: 0,
            pattern_bytes: 0,
            last_listed: None,
            surroundings: Surroundings::default(),
            has_inner_documents: false,
            reread_bytes: 0,
            has_reread: false,
        };
        let mut root = reader.expression(0)?;
        let map = match reader.cursor.offset < text.len() {
            true if reader.cursor.at_map() => {
                root = reader.node_set(root, "! map")?;
                Some(reader.map()?)
            }
            true => return Err(reader.cursor.expected_operator("an operator")),
            false => None,
        };
        reader.check_condition(root)?;
        let tree = &mut *reader.parser.tree;
        tree.evaluated = Lengths { exprs: tree.exprs.len(), lists: tree.lists.len(), steps: tree.steps.len() };
        if !tree.approximations.is_empty() {
            reader.add_implied()?;
        }
        let tree = &mut *self.tree;
        let height = |id: ExprId| self.notes[id.0 as usize].height;
        let values = map.iter().flat_map(|map| &map.fields).map(|field| height(field.value));
        (tree.root, tree.depth) = (root, values.fold(height(root), u32::max));
        self.map = map;
        tree.part_count = (tree.exprs.len() + tree.steps.len()) as u32;
        Ok(())
    }

    fn reset(&mut self, text: &str) {
        self.tree.clear();
        (self.can_fold, self.can_simplify) = (false, false);
        // One copy of the whole text serves every name and literal.
        self.tree.strings.push_str(text);
        self.notes.clear();
        self.open_lists.clear();
        self.open_steps.clear();
        self.variables.clear();
        self.bindings.clear();
        self.dates.clear();
        self.run += 1;
    }
}

/// The state of one run of the parser.
pub(super) struct Reader<'p> {
    pub(super) parser: &'p mut Parser,
    pub(super) cursor: Cursor<'p>,
    /// `None` if they are ignored.
    pub(super) namespaces: Option<&'p Namespaces>,
    /// What is open around the cursor. Together these bound the parser's own recursion.
    pub(super) levels: usize,
    pub(super) parentheses: usize,
    pub(super) max_depth: usize,
    /// The comparisons that lists have made so far, and what the patterns will compile to.
    pub(super) pairs: usize,
    pub(super) pattern_bytes: usize,
    /// The comparisons that approximate twigs have written out.
    pub(super) twig_pairs: usize,
    /// Where the latest comparison with a list starts.
    pub(super) last_listed: Option<usize>,
    pub(super) surroundings: Surroundings,
    /// A call of `parse-json()` or `parse-xml()` has been read.
    pub(super) has_inner_documents: bool,
    /// What it has cost to put values in the place of their variables.
    pub(super) reread_bytes: usize,
    /// Some parts have their text elsewhere than where they stand.
    pub(super) has_reread: bool,
}

impl Reader<'_> {
    pub(super) fn tree(&self) -> &Expression {
        &self.parser.tree
    }

    pub(super) fn start_of(&self, id: ExprId) -> usize {
        self.parser.notes[id.0 as usize].start as usize
    }

    pub(super) fn end_of(&self, id: ExprId) -> usize {
        self.parser.notes[id.0 as usize].end as usize
    }

    pub(super) fn set_start(&mut self, id: ExprId, start: usize) {
        self.parser.notes[id.0 as usize].start = start as u32;
    }

    pub(super) fn set_end(&mut self, id: ExprId, end: usize) {
        self.parser.notes[id.0 as usize].end = end as u32;
    }

    /// Adds a call that needs no checks.
    pub(super) fn add_call_of(&mut self, function: Function, arguments: &[ExprId], start: usize) -> Parsed<ExprId> {
        let first = self.parser.open_lists.len();
        self.parser.open_lists.extend_from_slice(arguments);
        let arguments = self.close_list(first);
        self.add(Expr::Call(function, arguments), start)
    }

    /// Adds a call that has no text but that of its one argument.
    pub(super) fn wrap(&mut self, function: Function, argument: ExprId) -> Parsed<ExprId> {
        let call = self.add_call_of(function, &[argument], self.start_of(argument))?;
        self.set_end(call, self.end_of(argument));
        Ok(call)
    }

    /// Reads the bracket that closes the one at `open`.
    pub(super) fn close(&mut self, open: usize, bracket: u8, wanted: &str) -> Parsed<()> {
        if self.cursor.eat(bracket) {
            Ok(())
        } else if self.cursor.rest().is_empty() {
            Err(self.cursor.unclosed(open, bracket))
        } else {
            Err(self.cursor.expected_operator(wanted))
        }
    }

    #[inline(always)]
    pub(super) fn close_list(&mut self, first: usize) -> List {
        let Parser { tree, open_lists, .. } = &mut *self.parser;
        let start = tree.lists.len() as u32;
        tree.lists.extend(open_lists.drain(first..));
        List { start, end: tree.lists.len() as u32 }
    }

    /// Puts an expression whose parts are in the tree into it too.
    #[inline(always)]
    pub(super) fn add(&mut self, expr: Expr, start: usize) -> Parsed<ExprId> {
        let note = self.note(expr, start, self.cursor.offset)?;
        let Parser { tree, notes, can_fold, .. } = &mut *self.parser;
        notes.push(note);
        let id = tree.push(expr);
        *can_fold |= note.is_constant && note.height > 0 && tree.instant(id).is_none() && !tree.type_of(id).is_items();
        Ok(id)
    }

    /// Puts an expression in the place of one that is no part of another yet, or whose whole is replaced next.
    pub(super) fn replace(&mut self, id: ExprId, expr: Expr) -> Parsed<ExprId> {
        self.parser.notes[id.0 as usize] = self.note(expr, self.start_of(id), self.end_of(id))?;
        self.parser.tree.replace(id, expr);
        Ok(id)
    }

    #[inline(always)]
    fn note(&self, expr: Expr, start: usize, end: usize) -> Parsed<Note> {
        let (mut height, mut is_constant) = (0, Expression::is_pure(expr));
        self.tree().for_each_part(expr, |part, _| {
            let below = self.parser.notes[part.0 as usize];
            (height, is_constant) = (height.max(below.height + 1), is_constant & below.is_constant);
        });
        if height as usize > self.max_depth {
            return Err(self.too_deep(start));
        }
        Ok(Note { start: start as u32, end: end as u32, height, is_constant })
    }

    #[cold]
    pub(super) fn too_deep(&self, offset: usize) -> SubscriptionError {
        let cause = format!(
            "operators, calls and brackets are nested more than {} deep; flatten or split the expression, \
             or raise the limit (max_expression_depth)",
            self.max_depth
        );
        self.cursor.error(offset, cause)
    }
}
