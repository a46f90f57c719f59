//! Location paths: steps, node tests and predicates.

use super::error::shown;
use super::parser::{Parsed, Parser, Reader};
use super::{Axis, Expr, ExprId, List, NodeTest, Start, Step, Steps, Text, advice};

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

fn any_node(axis: Axis) -> Step {
    Step { axis, test: NodeTest::Node, predicates: List::default() }
}

impl Reader<'_> {
    pub(super) fn location_path(&mut self) -> Parsed<ExprId> {
        let start = self.cursor.offset;
        if self.cursor.ahead(0) != b'/' {
            if !self.at_step() {
                return Err(self.cursor.expected("a path or a value"));
            }
            return self.path(Start::Context, start);
        }
        if self.cursor.ahead(1) != b'/' {
            self.cursor.offset += 1;
            if !self.at_step() && !self.cursor.ahead(0).is_ascii_digit() {
                return self.add(Expr::Path(Start::Document, Steps::default()), start);
            }
            self.cursor.offset = start;
        }
        self.path(Start::Document, start)
    }

    /// Reads the predicates and steps that follow a primary expression.
    pub(super) fn filtered(&mut self, mut nodes: ExprId, start: usize) -> Parsed<ExprId> {
        if self.cursor.peek() == b'[' {
            self.check_nodes(nodes, "[...]")?;
            let predicates = self.predicates()?;
            nodes = self.add(Expr::Filter(nodes, predicates), start)?;
        }
        match self.cursor.peek() {
            b'/' => self.check_nodes(nodes, "/")?,
            b'?' => self.check_nodes(nodes, "?")?,
            _ => return Ok(nodes),
        }
        self.path(Start::Nodes(nodes), start)
    }

    pub(super) fn context_node(&mut self, start: usize) -> Parsed<ExprId> {
        let first = self.parser.open_steps.len();
        self.parser.open_steps.push(any_node(Axis::Itself));
        self.close_path(Start::Context, first, start)
    }

    fn at_step(&mut self) -> bool {
        matches!(self.cursor.peek(), b'.' | b'@' | b'*' | b'?') || self.cursor.at_name()
    }

    fn path(&mut self, from: Start, start: usize) -> Parsed<ExprId> {
        let first = self.parser.open_steps.len();
        self.separator();
        loop {
            let index = self.parser.open_steps.len();
            self.step()?;
            if self.cursor.peek() == b'[' {
                self.parser.open_steps[index].predicates = self.predicates()?;
            }
            if !self.separator() && self.cursor.peek() != b'?' {
                return self.close_path(from, first, start);
            }
        }
    }

    /// Reads `/` or `//`, if one is next.
    fn separator(&mut self) -> bool {
        let found = self.cursor.eat(b'/');
        if found && self.cursor.ahead(0) == b'/' {
            self.cursor.offset += 1;
            self.parser.open_steps.push(any_node(Axis::DescendantOrSelf));
        }
        found
    }

    fn close_path(&mut self, from: Start, first: usize, start: usize) -> Parsed<ExprId> {
        let Parser { tree, open_steps, .. } = &mut *self.parser;
        let steps = Steps { start: tree.steps.len() as u32, end: (tree.steps.len() + open_steps.len() - first) as u32 };
        tree.steps.extend(open_steps.drain(first..));
        self.add(Expr::Path(from, steps), start)
    }

    fn predicates(&mut self) -> Parsed<List> {
        let first = self.parser.open_lists.len();
        while self.cursor.eat(b'[') {
            let open = self.cursor.offset - 1;
            let predicate = self.nested(0)?;
            self.parser.open_lists.push(predicate);
            self.close(open, b']', "an operator or `]`")?;
        }
        Ok(self.close_list(first))
    }

    /// Reads a step up to its predicates.
    fn step(&mut self) -> Parsed<()> {
        let step = if self.cursor.eat(b'.') {
            if self.cursor.ahead(0) == b'.' {
                self.cursor.offset += 1;
                any_node(Axis::Parent)
            } else {
                any_node(Axis::Itself)
            }
        } else if self.cursor.eat(b'?') {
            self.member()?
        } else {
            let mut axis = if self.cursor.eat(b'@') { Axis::Attribute } else { Axis::Child };
            let mut word = self.word()?;
            let end = self.cursor.offset;
            if axis == Axis::Child && self.cursor.peek() == b':' && self.cursor.ahead(1) == b':' {
                axis = self.axis(word)?;
                self.cursor.offset += 2;
                word = self.word()?;
            } else {
                self.cursor.offset = end;
            }
            Step { axis, test: self.node_test(axis, word)?, predicates: List::default() }
        };
        self.parser.open_steps.push(step);
        Ok(())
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

    /// Reads the rest of the node test that starts with `word`.
    #[inline(always)]
    fn node_test(&mut self, axis: Axis, word: Text) -> Parsed<NodeTest> {
        let text = self.cursor.text.as_bytes();
        let named = |word: Text| (text[word.start as usize] != b'*').then_some(word);
        let (uri, local) = match self.cursor.ahead(0) {
            b':' => {
                self.cursor.offset += 1;
                let local = self.word()?;
                (named(word).map_or(Ok(None), |prefix| self.resolve(prefix))?, local)
            }
            b'{' if self.tree().str(word) == "Q" => (Some(self.cursor.enclosed(b'}')?), self.word()?),
            _ if named(word).is_none() => (None, word),
            _ if self.cursor.peek() == b'(' => return self.kind_test(word),
            _ if matches!(axis, Axis::Attribute | Axis::Namespace) => (Some(Text::default()), word),
            _ => (Some(self.copy_uri("").unwrap_or_default()), word),
        };
        Ok(NodeTest::Name { uri: self.namespaces.and(uri), local: named(local) })
    }

    fn kind_test(&mut self, word: Text) -> Parsed<NodeTest> {
        self.cursor.offset += 1;
        let test = match &self.cursor.text[word.start as usize..word.end as usize] {
            "node" => NodeTest::Node,
            "text" => NodeTest::Text,
            "comment" => NodeTest::Comment,
            "processing-instruction" => NodeTest::Instruction(match self.cursor.peek() {
                b'\'' | b'"' => Some(self.quoted()?),
                _ => None,
            }),
            name => {
                let cause = format!(
                    "`{}()` cannot be a step; call a function on the path, as in `count(a/b)`, \
                     or in a predicate, as in `a[contains(., 'x')]`",
                    shown(name)
                );
                return Err(self.cursor.error(word.start as usize, cause));
            }
        };
        if self.cursor.eat(b')') { Ok(test) } else { Err(self.cursor.expected("`)`")) }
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
