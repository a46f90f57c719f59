//! `if`, and the expressions that bind a variable or the focus: `for`, `let`, `some`, `every`, `!`, a step that is no
//! axis step, and a predicate on a sequence.
//!
//! The evaluator's context is always a node. Where the focus may be something else, as in `(1, 2)[. > 1]`, it is a
//! variable with no name, and the parser writes that variable for `.`.

use super::parser::{Parsed, Reader};
use super::{Binder, Expr, ExprId, Text, Type};

/// The values of variables may be read again for so many times the length of the text, or of a short one.
const REREADS: usize = 4;
const FEW_BYTES: usize = 1024;

/// A variable that is in scope.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    /// `None` for a focus.
    pub(super) name: Option<Text>,
    own_type: Type,
    /// What `let` has given it, and where that was read.
    pub(super) value: Option<(ExprId, Surroundings)>,
}

/// A variable that has been read, whether or not it is still in scope.
pub(super) struct Binding {
    pub(super) name: Text,
    pub(super) domain: ExprId,
    /// Where the domain starts, with any parentheses.
    pub(super) start: usize,
}

/// What the meaning and the cost of a piece of text depend on, apart from the variables.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Surroundings {
    /// The place among the variables of the one that `.` stands for.
    pub(super) focus: Option<usize>,
    /// The predicates and bodies around it, which may each be evaluated many times.
    pub(super) loops: usize,
}

impl Reader<'_> {
    /// Reads from the `(` after an `if`.
    #[cold]
    pub(super) fn conditional(&mut self, start: usize) -> Parsed<ExprId> {
        let open = self.cursor.offset;
        self.cursor.offset += 1;
        let condition = self.nested(0)?;
        self.check_condition(condition)?;
        self.close(open, b')', "an operator or `)`")?;
        let mut branch = |word| {
            self.keyword(word)?;
            let value = self.nested(0)?;
            self.item(value)
        };
        let expr = Expr::If(condition, branch("then")?, branch("else")?);
        self.add(expr, start)
    }

    fn keyword(&mut self, word: &str) -> Parsed<()> {
        if self.cursor.eat_word(word) { Ok(()) } else { Err(self.cursor.expected_operator(&format!("`{word}`"))) }
    }

    /// Reads from the `$` of a variable to the end of the body. Each further variable is a binding within the last.
    #[cold]
    pub(super) fn binding(&mut self, binder: Binder, start: usize) -> Parsed<ExprId> {
        if !self.cursor.eat(b'$') || !self.cursor.at_name() {
            return Err(self.cursor.expected("a variable, such as `$line`"));
        }
        let name_start = self.cursor.offset;
        self.cursor.qualified_name();
        let name = self.cursor.since(name_start);
        if binder != Binder::Let {
            self.keyword("in")?;
        } else if !(self.cursor.eat(b':') && self.cursor.eat(b'=')) {
            return Err(self.cursor.expected("`:=`"));
        }
        self.cursor.peek();
        let written = self.cursor.offset;
        let domain = self.nested(0)?;
        let domain = self.item(domain)?;
        self.parser.bindings.push(Binding { name, domain, start: written });
        self.bind(binder, Some(name), domain, start, |this| {
            if this.cursor.eat(b',') {
                this.cursor.peek();
                return this.deeper(|this| this.binding(binder, this.cursor.offset));
            }
            this.keyword(if matches!(binder, Binder::For | Binder::Let) { "return" } else { "satisfies" })?;
            this.nested(0)
        })
    }

    /// Reads the body of a binding, whose domain is in the tree as [items](Self::item).
    pub(super) fn bind(
        &mut self,
        binder: Binder,
        name: Option<Text>,
        domain: ExprId,
        start: usize,
        read_body: impl FnOnce(&mut Self) -> Parsed<ExprId>,
    ) -> Parsed<ExprId> {
        let (outer, count, first) = (self.surroundings, self.parser.variables.len(), self.tree().expr_count());
        let (own_type, is_let) = (self.tree().type_of(domain), binder == Binder::Let);
        let has_variable = self.tree().binds_variable(binder, domain);
        if count == usize::from(u16::MAX) {
            return Err(self.cursor.error(start, format!("no more than {count} variables can be in scope")));
        }
        let own_type = if is_let { own_type } else { own_type.of_one() };
        self.parser.variables.extend(has_variable.then_some(Variable {
            name,
            own_type,
            value: is_let.then_some((domain, outer)),
        }));
        self.surroundings.loops += usize::from(!is_let);
        if binder.moves_focus() {
            self.surroundings.focus = has_variable.then_some(count);
        }
        let body = read_body(self)?;
        self.surroundings = outer;
        self.parser.variables.truncate(count);
        let body = match binder {
            Binder::Some | Binder::Every | Binder::Filter => self.check_condition(body).map(|()| body)?,
            Binder::Let | Binder::For | Binder::Map | Binder::Step => self.item(body)?,
        };
        match self.simplified(binder, domain, (body, first), start)? {
            Some(simpler) => Ok(simpler),
            None => self.add(Expr::Bind(binder, domain, body), start),
        }
    }

    /// The variable of this name, which has just been read, if one is in scope.
    pub(super) fn variable(&mut self, name: &str, start: usize) -> Option<Parsed<ExprId>> {
        let is_named = |variable: &Variable| variable.name.is_some_and(|own| self.tree().str(own) == name);
        let place = self.parser.variables.iter().rposition(is_named)?;
        // A string can then stand where a constant must, as the pattern of `matches()` does.
        if let Some(literal @ Expr::Literal(text)) =
            self.parser.variables[place].value.map(|(value, _)| *self.tree().expr(value))
            && self.may_reread(text.span().len())
        {
            return Some(self.add(literal, start));
        }
        Some(self.inlined(place).unwrap_or_else(|| self.variable_at(place, start)))
    }

    /// Counts the work of putting a value in the place of its variable, which must stay in proportion to the text.
    pub(super) fn may_reread(&mut self, bytes: usize) -> bool {
        self.reread_bytes += bytes;
        self.reread_bytes <= REREADS * self.cursor.text.len().max(FEW_BYTES)
    }

    pub(super) fn variable_at(&mut self, place: usize, start: usize) -> Parsed<ExprId> {
        let variables = &self.parser.variables;
        self.add(Expr::Variable((variables.len() - 1 - place) as u16, variables[place].own_type), start)
    }
}
