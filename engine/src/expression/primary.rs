//! What stands between operators and is no path: literals, variables, parentheses and calls.

use super::functions::{Arity, Signature};
use super::parser::{Parsed, Reader};
use super::{Binder, Expr, ExprId, Function, Text, advice};

impl Reader<'_> {
    #[inline]
    pub(super) fn path_or_value(&mut self) -> Parsed<ExprId> {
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
}
