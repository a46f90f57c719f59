//! Location paths: steps, node tests and predicates.

use super::binding::Surroundings;
use super::error::shown;
use super::parser::{Parsed, Parser, Reader};
use super::{Axis, Binder, Expr, ExprId, Kinds, List, NodeTest, Start, Step, Steps, Text, Type, advice};

const AXES: [(&str, Axis); 13] = [
    ("ancestor", Axis::Ancestor),
    ("ancestor-or-self", Axis::AncestorOrSelf),
    ("attribute", Axis::Attribute),
    ("child", Axis::Child),
    ("descendant", Axis::Descendant),
    ("descendant-or-self", Axis::DescendantOrSelf),
    ("following", Axis::Following),
    ("following-sibling", Axis::FollowingSibling),
    ("namespace", Axis::Namespace),
    ("parent", Axis::Parent),
    ("preceding", Axis::Preceding),
    ("preceding-sibling", Axis::PrecedingSibling),
    ("self", Axis::Itself),
];

impl Step {
    pub(crate) fn any_node(axis: Axis) -> Self {
        Self { axis, test: NodeTest::Node, predicates: List::default() }
    }
}

impl Reader<'_> {
    pub(super) fn location_path(&mut self) -> Parsed<ExprId> {
        let start = self.cursor.offset;
        if self.cursor.ahead(0) != b'/' {
            if !self.at_step() {
                return Err(self.cursor.expected("a path or a value"));
            }
            let Some(focus) = self.surroundings.focus else { return self.path(Start::Context, start) };
            let item = self.variable_at(focus, start)?;
            let cause = "a step starts from a node, but here `.` is a value; bind the node with `let` or `for`";
            let nodes = self.node_set(item, "/").map_err(|_| self.cursor.error(start, cause))?;
            return self.path(Start::Nodes(nodes), start);
        }
        if self.cursor.ahead(1) != b'/' {
            self.cursor.offset += 1;
            if !self.at_step() && !matches!(self.cursor.ahead(0), b'0'..=b'9' | b'(' | b'$') {
                return self.add(Expr::Path(Start::Document, Steps::default()), start);
            }
            self.cursor.offset = start;
        }
        self.path(Start::Document, start)
    }

    /// Reads the predicates and steps that follow a primary expression.
    pub(super) fn filtered(&mut self, primary: ExprId, start: usize) -> Parsed<ExprId> {
        let value = self.with_predicates(primary, start)?;
        let nodes = match self.cursor.peek() {
            b'/' => self.origin_of_steps(value)?,
            b'?' => self.node_set(value, "?")?,
            _ => return Ok(value),
        };
        self.path(Start::Nodes(nodes), start)
    }

    /// A sequence of nodes is put in order only for an axis step, as a step that gives values keeps order and repeats.
    fn origin_of_steps(&mut self, value: ExprId) -> Parsed<ExprId> {
        if self.tree().kinds_of(value).single() == Kinds::NODE { self.item(value) } else { self.node_set(value, "/") }
    }

    fn with_predicates(&mut self, mut value: ExprId, start: usize) -> Parsed<ExprId> {
        while self.cursor.peek() == b'[' {
            value = if self.tree().type_of(value) == Type::Nodes {
                let predicates = self.predicates()?;
                self.add(Expr::Filter(value, predicates), start)?
            } else {
                let items = self.item(value)?;
                self.bind(Binder::Filter, None, items, start, Self::predicate)?
            };
        }
        Ok(value)
    }

    pub(super) fn context_node(&mut self, start: usize) -> Parsed<ExprId> {
        let first = self.parser.open_steps.len();
        self.parser.open_steps.push(Step::any_node(Axis::Itself));
        self.close_path(Start::Context, first, start)
    }

    pub(super) fn context_item(&mut self, start: usize) -> Parsed<ExprId> {
        match self.surroundings.focus {
            Some(focus) => self.variable_at(focus, start),
            None => self.context_node(start),
        }
    }

    fn at_step(&mut self) -> bool {
        matches!(self.cursor.peek(), b'.' | b'@' | b'*' | b'?') || self.cursor.at_name()
    }

    fn path(&mut self, mut from: Start, start: usize) -> Parsed<ExprId> {
        let (first, mut end) = (self.parser.open_steps.len(), self.cursor.offset);
        self.separator();
        loop {
            let (index, before) = (self.parser.open_steps.len(), self.cursor.offset);
            // Further on, a number is far more likely meant as a position or a key.
            let is_number = self.cursor.peek().is_ascii_digit() && index == first && matches!(from, Start::Document);
            if is_number || !self.step()? {
                self.cursor.offset = before;
                let value = self.expression_as_step(from, first, start..end)?;
                if !matches!(self.cursor.peek(), b'/' | b'?') {
                    return Ok(value);
                }
                from = Start::Nodes(self.origin_of_steps(value)?);
            } else if self.cursor.peek() == b'[' {
                self.parser.open_steps[index].predicates = self.predicates()?;
            }
            end = self.cursor.offset;
            if !self.separator() && self.cursor.peek() != b'?' {
                return self.close_path(from, first, start);
            }
        }
    }

    /// Reads a step that is no axis step. The path so far has the open steps from `first` on, and the text at `span`.
    #[cold]
    fn expression_as_step(&mut self, from: Start, first: usize, span: std::ops::Range<usize>) -> Parsed<ExprId> {
        let nodes = match from {
            Start::Nodes(nodes) if self.parser.open_steps.len() == first => nodes,
            // Only a name such as `*:f` has not been taken for a call already.
            Start::Context if self.parser.open_steps.len() == first => {
                return Err(self.cursor.expected("a function's name"));
            }
            _ => self.close_path(from, first, span.start).inspect(|&path| self.set_end(path, span.end))?,
        };
        self.cursor.peek();
        self.bind(Binder::Step, None, nodes, span.start, |this| {
            this.deeper(|this| {
                let start = this.cursor.offset;
                let primary = this.primary()?.ok_or_else(|| this.cursor.expected("a step"))?;
                this.with_predicates(primary, start)
            })
        })
    }

    /// Reads `/` or `//`, if one is next.
    fn separator(&mut self) -> bool {
        let found = self.cursor.eat(b'/');
        if found && self.cursor.ahead(0) == b'/' {
            self.cursor.offset += 1;
            self.parser.open_steps.push(Step::any_node(Axis::DescendantOrSelf));
        }
        found
    }

    fn close_path(&mut self, from: Start, first: usize, start: usize) -> Parsed<ExprId> {
        let from = if let Start::Nodes(nodes) = from { Start::Nodes(self.node_set(nodes, "/")?) } else { from };
        let Parser { tree, open_steps, .. } = &mut *self.parser;
        let steps = Steps { start: tree.steps.len() as u32, end: (tree.steps.len() + open_steps.len() - first) as u32 };
        tree.steps.extend(open_steps.drain(first..));
        self.add(Expr::Path(from, steps), start)
    }

    fn predicates(&mut self) -> Parsed<List> {
        let (first, outer) = (self.parser.open_lists.len(), self.surroundings);
        self.surroundings = Surroundings { focus: None, loops: outer.loops + 1 };
        while self.cursor.peek() == b'[' {
            let predicate = self.predicate()?;
            self.parser.open_lists.push(predicate);
        }
        self.surroundings = outer;
        Ok(self.close_list(first))
    }

    #[inline]
    fn predicate(&mut self) -> Parsed<ExprId> {
        let open = self.cursor.offset;
        self.cursor.offset += 1;
        let predicate = self.nested(0)?;
        self.check_condition(predicate)?;
        self.close(open, b']', "an operator or `]`")?;
        Ok(predicate)
    }

    /// Reads an axis step up to its predicates. Returns false if something else stands here, such as a call.
    fn step(&mut self) -> Parsed<bool> {
        let step = if self.cursor.eat(b'.') {
            if self.cursor.ahead(0) == b'.' {
                self.cursor.offset += 1;
                Step::any_node(Axis::Parent)
            } else {
                Step::any_node(Axis::Itself)
            }
        } else if self.cursor.eat(b'?') {
            self.member()?
        } else if matches!(self.cursor.ahead(0), b'(' | b'$') {
            return Ok(false);
        } else {
            let mut axis = if self.cursor.eat(b'@') { Axis::Attribute } else { Axis::Child };
            let mut word = self.word()?;
            let (end, mut is_abbreviated) = (self.cursor.offset, axis == Axis::Child);
            if axis == Axis::Child && self.cursor.peek() == b':' && self.cursor.ahead(1) == b':' {
                (axis, is_abbreviated) = (self.axis(word)?, false);
                self.cursor.offset += 2;
                word = self.word()?;
            } else {
                self.cursor.offset = end;
            }
            match self.node_test(axis, word)? {
                Some(test) => Step { axis, test, predicates: List::default() },
                None if is_abbreviated => return Ok(false),
                None => {
                    return Err(self.cursor.error(word.start as usize, advice::no_node_test(self.tree().str(word))));
                }
            }
        };
        self.parser.open_steps.push(step);
        Ok(true)
    }

    /// Reads the key after a `?`, which is the whole name of a child in no namespace.
    fn member(&mut self) -> Parsed<Step> {
        let key = match (self.cursor.peek(), self.cursor.offset) {
            (b'\'' | b'"', _) => self.quoted()?,
            (_, start) if !self.cursor.name().is_empty() => self.cursor.since(start),
            (b'(', _) => return Err(self.cursor.expected("a key (a filter needs no `?(...)`; write `[price > 3]`)")),
            _ => return Err(self.cursor.expected("a key in quotes, as in `?'unit price'`")),
        };
        let test = NodeTest::Name { uri: self.namespaces.map(|_| Text::default()), local: Some(key) };
        Ok(Step { axis: Axis::Child, test, predicates: List::default() })
    }

    /// Reads a name without a colon, or `*`.
    #[inline(always)]
    fn word(&mut self) -> Parsed<Text> {
        if self.cursor.eat(b'*') {
            return Ok(self.cursor.since(self.cursor.offset - 1));
        }
        let start = self.cursor.offset;
        if self.cursor.name().is_empty() {
            return Err(self.cursor.expected(match self.cursor.ahead(0) {
                b'0'..=b'9' => "a name (for a position write `[1]`, and for a key that is no name `?'1'`)",
                _ => "a name",
            }));
        }
        Ok(self.cursor.since(start))
    }

    fn axis(&self, word: Text) -> Parsed<Axis> {
        let name = self.tree().str(word);
        AXES.iter().find(|(known, _)| *known == name).map(|&(_, axis)| axis).ok_or_else(|| {
            self.cursor.error(word.start as usize, advice::unknown("axis", name, AXES.iter().map(|&(name, _)| name)))
        })
    }

    /// Reads the rest of the node test that starts with `word`, unless a call does.
    #[inline(always)]
    fn node_test(&mut self, axis: Axis, word: Text) -> Parsed<Option<NodeTest>> {
        let text = self.cursor.text.as_bytes();
        let named = |word: Text| (text[word.start as usize] != b'*').then_some(word);
        let (uri, local) = match self.cursor.ahead(0) {
            b':' => {
                self.cursor.offset += 1;
                let local = self.word()?;
                if { self.cursor }.peek() == b'(' {
                    return Ok(None);
                }
                (named(word).map_or(Ok(None), |prefix| self.resolve(prefix))?, local)
            }
            b'{' if self.tree().str(word) == "Q" => (Some(self.cursor.enclosed(b'}')?), self.word()?),
            _ if named(word).is_none() => (None, word),
            _ if self.cursor.peek() == b'(' => return self.kind_test(word),
            _ if matches!(axis, Axis::Attribute | Axis::Namespace) => (Some(Text::default()), word),
            _ => (Some(self.copy_uri("").unwrap_or_default()), word),
        };
        Ok(Some(NodeTest::Name { uri: self.namespaces.and(uri), local: named(local) }))
    }

    fn kind_test(&mut self, word: Text) -> Parsed<Option<NodeTest>> {
        self.cursor.offset += 1;
        let test = match &self.cursor.text[word.start as usize..word.end as usize] {
            "node" => NodeTest::Node,
            "text" => NodeTest::Text,
            "comment" => NodeTest::Comment,
            "processing-instruction" => NodeTest::Instruction(match self.cursor.peek() {
                b'\'' | b'"' => Some(self.quoted()?),
                _ => None,
            }),
            _ => return Ok(None),
        };
        if self.cursor.eat(b')') { Ok(Some(test)) } else { Err(self.cursor.expected("`)`")) }
    }

    fn resolve(&mut self, prefix: Text) -> Parsed<Option<Text>> {
        let name = &self.cursor.text[prefix.start as usize..prefix.end as usize];
        let uri = self.copy_uri(name);
        if uri.is_none() && self.namespaces.is_some() {
            if name.eq_ignore_ascii_case("selector") {
                return Err(self.cursor.error(
                    prefix.start as usize,
                    "a JMS selector starts with `selector: `, in small letters and with the space",
                ));
            }
            let cause = format!(
                "the prefix `{}` is not bound; bind it to its namespace URI, or write `*:` for any namespace, \
                 or ?'{}' for a JSON key",
                shown(name),
                shown(&self.cursor.text[prefix.start as usize..self.cursor.offset])
            );
            return Err(self.cursor.error(prefix.start as usize, cause));
        }
        Ok(uri)
    }

    /// The URI of `prefix` in the tree, which holds it once however often it is used.
    #[inline(always)]
    fn copy_uri(&mut self, prefix: &str) -> Option<Text> {
        let (number, uri) = self.namespaces?.numbered(prefix)?;
        let Parser { tree, copied_uris, run, .. } = &mut *self.parser;
        if copied_uris.len() <= number {
            copied_uris.resize(number + 1, Default::default());
        }
        if copied_uris[number].0 != *run {
            let start = tree.strings.len() as u32;
            tree.strings.push_str(uri);
            copied_uris[number] = (*run, Text { start, end: tree.strings.len() as u32 });
        }
        Some(copied_uris[number].1)
    }
}
