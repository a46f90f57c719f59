//! Operators, literals and calls, by precedence climbing. Paths are in `path`, and `if`, `for` and their like in `binding`.

use super::binding::{Binding, Surroundings, Variable};
use super::cursor::{Cursor, Operator};
use super::eval::Evaluator;
use super::functions::{Arity, Signature};
use super::limits::{Limits, SHALLOW, with_stack_for};
use super::map::Map;
use super::translate::{Language, Translation};
use super::{
    Binder, Comparison, Expr, ExprId, Expression, Function, Lengths, List, Namespaces, Step, SubscriptionError, Text,
    advice,
};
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
    levels: usize,
    parentheses: usize,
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

    pub(super) fn set_end(&mut self, id: ExprId, end: usize) {
        self.parser.notes[id.0 as usize].end = end as u32;
    }

    /// Reads operands joined by operators of precedence `lowest` or more, and the white space after them.
    fn expression(&mut self, lowest: u8) -> Parsed<ExprId> {
        let mut left = if matches!(self.cursor.peek(), b'-' | b'+') { self.signed()? } else { self.operand()? };
        while let Some((operator, length)) = self.cursor.operator()
            && operator.precedence() >= lowest
        {
            if operator == Operator::Cast {
                left = self.cast(left)?;
                continue;
            }
            let first = self.parser.open_lists.len();
            self.parser.open_lists.push(left);
            loop {
                self.cursor.offset += length;
                let right = self.nested(operator.precedence() + 1)?;
                self.parser.open_lists.push(right);
                let is_flat = matches!(
                    operator,
                    Operator::Or | Operator::And | Operator::Union | Operator::Call(Function::Concat)
                );
                if !is_flat || self.cursor.operator() != Some((operator, length)) {
                    break;
                }
            }
            left = self.join(operator, first)?;
        }
        Ok(left)
    }

    /// Reads an expression that will stand one level down in the tree.
    #[inline]
    pub(super) fn nested(&mut self, lowest: u8) -> Parsed<ExprId> {
        self.deeper(|this| this.expression(lowest))
    }

    #[inline(always)]
    pub(super) fn deeper(&mut self, read: impl FnOnce(&mut Self) -> Parsed<ExprId>) -> Parsed<ExprId> {
        if self.levels == self.max_depth {
            return Err(self.too_deep(self.cursor.offset));
        }
        self.levels += 1;
        let id = read(self);
        self.levels -= 1;
        id
    }

    fn join(&mut self, operator: Operator, first: usize) -> Parsed<ExprId> {
        let (left, right) = (self.parser.open_lists[first], self.parser.open_lists[first + 1]);
        if matches!(operator, Operator::Compare(_) | Operator::CompareValues(_) | Operator::Arithmetic(_)) {
            self.parser.open_lists.truncate(first);
        }
        let expr = match operator {
            Operator::Or => {
                self.check_conditions(first)?;
                self.sort_choice(first);
                Expr::Or(self.close_list(first))
            }
            Operator::And => {
                self.check_conditions(first)?;
                Expr::And(self.close_list(first))
            }
            Operator::Union => {
                self.convert_each(first, |this, operand| this.node_set(operand, "|"))?;
                Expr::Union(self.close_list(first))
            }
            Operator::Compare(comparison) if self.is_list(left) || self.is_list(right) => {
                return self.compare_lists(comparison, left, right);
            }
            Operator::Compare(comparison) => return self.compare(comparison, left, right, self.start_of(left)),
            Operator::CompareValues(comparison) => return self.compare_values(comparison, left, right),
            Operator::Arithmetic(arithmetic) => return self.calculate(arithmetic, left, right),
            Operator::Call(function) => {
                self.convert_operands(function, first)?;
                Expr::Call(function, self.close_list(first))
            }
            Operator::Cast => unreachable!("a cast has one operand"),
        };
        self.add(expr, self.start_of(left))
    }

    /// Converts the members of the open list from `first` on.
    #[inline]
    pub(super) fn convert_each(
        &mut self,
        first: usize,
        convert: impl Fn(&mut Self, ExprId) -> Parsed<ExprId>,
    ) -> Parsed<()> {
        for place in first..self.parser.open_lists.len() {
            self.parser.open_lists[place] = convert(self, self.parser.open_lists[place])?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: ExprId,
        right: ExprId,
        start: usize,
    ) -> Parsed<ExprId> {
        self.check_comparison(comparison, left, right)?;
        if self.needs_items(left, right) || self.needs_items(right, left) {
            return self.compare_items(comparison, [left, right], start);
        }
        self.add(Expr::Compare(comparison, left, right), start)
    }

    /// Reads a minus or a plus sign, and its operand.
    fn signed(&mut self) -> Parsed<ExprId> {
        let (start, is_minus) = (self.cursor.offset, self.cursor.ahead(0) == b'-');
        self.cursor.offset += 1;
        let operand = self.nested(Operator::Union.precedence())?;
        if let Expr::Number(value) = &mut self.parser.tree.exprs[operand.0 as usize] {
            *value = if is_minus { -*value } else { *value };
            self.parser.notes[operand.0 as usize].start = start as u32;
            return Ok(operand);
        }
        let operand = if self.is_typed(operand) { self.item(operand)? } else { operand };
        let negated = self.add(Expr::Negate(operand), start)?;
        self.check_operands(negated, &[operand])?;
        // A plus sign only makes a number of its operand.
        if is_minus { Ok(negated) } else { self.add(Expr::Negate(negated), start) }
    }

    /// Reads paths and values that are joined by `!`.
    #[inline]
    fn operand(&mut self) -> Parsed<ExprId> {
        let start = self.cursor.offset;
        let mut left = self.path_or_value()?;
        while self.cursor.peek() == b'!' && self.cursor.ahead(1) != b'=' && !self.cursor.at_map() {
            self.cursor.offset += 1;
            self.cursor.peek();
            left = self.item(left)?;
            left = self.bind(Binder::Map, None, left, start, |this| this.deeper(Self::path_or_value))?;
        }
        Ok(left)
    }

    #[inline]
    fn path_or_value(&mut self) -> Parsed<ExprId> {
        let start = self.cursor.offset;
        let Some(primary) = self.primary()? else { return self.location_path() };
        if matches!(self.cursor.peek(), b'[' | b'/' | b'?') { self.filtered(primary, start) } else { Ok(primary) }
    }

    /// Reads whatever is here, unless that is a location path.
    #[inline]
    pub(super) fn primary(&mut self) -> Parsed<Option<ExprId>> {
        let start = self.cursor.offset;
        match (self.cursor.ahead(0), self.cursor.ahead(1), self.surroundings.focus) {
            (b'\'' | b'"' | b'0'..=b'9', ..) | (b'.', b'0'..=b'9', _) => self.constant(),
            (b'(', ..) => self.parenthesized(),
            (b'$', ..) => self.property(),
            (b'.', next, Some(focus)) if next != b'.' => {
                self.cursor.offset += 1;
                self.variable_at(focus, start)
            }
            _ => return self.named(),
        }
        .map(Some)
    }

    fn constant(&mut self) -> Parsed<ExprId> {
        let start = self.cursor.offset;
        let expr = match self.cursor.ahead(0) {
            b'\'' | b'"' => Expr::Literal(self.quoted()?),
            _ => Expr::Number(self.cursor.number()),
        };
        self.add(expr, start)
    }

    /// Reads the string in quotes that starts here. Within it, two of those quotes stand for one.
    #[inline]
    pub(super) fn quoted(&mut self) -> Parsed<Text> {
        let quote = self.cursor.ahead(0);
        let first = self.cursor.enclosed(quote)?;
        if self.cursor.ahead(0) != quote {
            return Ok(first);
        }
        let mut whole = self.parser.tree.push_text(&self.cursor.text[first.span()]);
        while self.cursor.ahead(0) == quote {
            let next = self.cursor.enclosed(quote)?.span();
            whole.end = self.parser.tree.push_text(&self.cursor.text[next.start - 1..next.end]).end;
        }
        Ok(whole)
    }

    /// Reads a variable, which is a property unless the expression binds it.
    fn property(&mut self) -> Parsed<ExprId> {
        let start = self.cursor.offset;
        self.cursor.offset += 1;
        if !self.parser.variables.is_empty() {
            let name = self.cursor.qualified_name();
            if let Some(variable) = self.variable(name, start) {
                return variable;
            }
            self.cursor.offset = start + 1;
        }
        let name = match self.cursor.ahead(0) {
            b'\'' | b'"' => self.quoted()?,
            b'.' | b'[' => return Err(self.cursor.json_path(start)),
            _ if self.cursor.name().is_empty() || matches!(self.cursor.ahead(0), b':' | b'{') => {
                let cause =
                    "expected a property's name after `$`; put one with other signs in quotes, as in $'unit price'";
                return Err(self.cursor.error(start, cause));
            }
            _ => self.cursor.since(start + 1),
        };
        self.add(Expr::Property(name), start)
    }

    fn parenthesized(&mut self) -> Parsed<ExprId> {
        let open = self.cursor.offset;
        if self.cursor.ahead(1) == b':' {
            return Err(self.cursor.unclosed_comment());
        }
        if self.parentheses == self.max_depth {
            return Err(self.too_deep(open));
        }
        self.cursor.offset += 1;
        if self.cursor.peek() == b')' {
            return self.list(open, None);
        }
        self.parentheses += 1;
        let inner = self.expression(0)?;
        self.parentheses -= 1;
        if self.cursor.peek() == b',' {
            return self.list(open, Some(inner));
        }
        self.close(open, b')', "an operator or `)`")?;
        Ok(inner)
    }

    /// Reads a call, or what starts with a keyword. Any other name starts a path.
    #[inline]
    fn named(&mut self) -> Parsed<Option<ExprId>> {
        let (start, mut ahead) = (self.cursor.offset, self.cursor);
        let name = ahead.qualified_name();
        let next = ahead.peek();
        if !matches!(next, b'(' | b'$') || matches!(name, "" | "text" | "node" | "comment" | "processing-instruction") {
            return Ok(None);
        }
        let before = std::mem::replace(&mut self.cursor, ahead);
        match (name, next) {
            ("if", b'(') => self.conditional(start),
            ("for", b'$') => self.binding(Binder::For, start),
            ("let", b'$') => self.binding(Binder::Let, start),
            ("some", b'$') => self.binding(Binder::Some, start),
            ("every", b'$') => self.binding(Binder::Every, start),
            (_, b'$') => {
                self.cursor = before;
                return Ok(None);
            }
            _ if ahead.ahead(1) == b':' => Err(ahead.unclosed_comment()),
            _ => match Signature::named(name, self.namespaces) {
                Some(signature) => self.call(signature, start),
                None => Err(self.cursor.error(start, advice::unknown_function(name))),
            },
        }
        .map(Some)
    }

    fn call(&mut self, signature: &Signature, start: usize) -> Parsed<ExprId> {
        let (open, first) = (self.cursor.offset, self.parser.open_lists.len());
        self.cursor.offset += 1;
        let mut more = self.cursor.peek() != b')';
        while more {
            let argument = self.nested(0)?;
            self.parser.open_lists.push(argument);
            more = self.cursor.eat(b',');
        }
        self.close(open, b')', "an operator, `,` or `)`")?;
        self.add_call(signature, first, start)
    }

    fn add_call(&mut self, signature: &Signature, first: usize, start: usize) -> Parsed<ExprId> {
        let &Signature { name, arity, parameters, .. } = signature;
        let count = self.parser.open_lists.len() - first;
        if !arity.allows(count) {
            let plural = if count == 1 { "" } else { "s" };
            let cause = format!("{name}() does not take {count} argument{plural}; write {name}({parameters})");
            return Err(self.cursor.error(start, cause));
        }
        if count == 0 && arity == Arity::Defaulted {
            let context = self.context_item(start)?;
            self.parser.open_lists.push(context);
        }
        self.has_inner_documents |= matches!(signature.function, Function::ParseJson | Function::ParseXml);
        let function = self.check_arguments(signature, first)?;
        if let (Function::Approximately, &[twig, limit]) = (function, &self.parser.open_lists[first..]) {
            self.approximate(twig, limit, start)?;
        }
        let arguments = self.close_list(first);
        let call = self.add(Expr::Call(function, arguments), start)?;
        if function.result().is_none() {
            self.check_operands(call, &[self.tree().list(arguments)[0]])
        } else {
            Ok(call)
        }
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
    fn too_deep(&self, offset: usize) -> SubscriptionError {
        let cause = format!(
            "operators, calls and brackets are nested more than {} deep; flatten or split the expression, \
             or raise the limit (max_expression_depth)",
            self.max_depth
        );
        self.cursor.error(offset, cause)
    }
}
