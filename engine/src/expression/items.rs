//! Where a value of XPath 1.0 meets one of XPath 2.0, the parser writes the conversion into the tree.
//!
//! `0.1 + 0.2` is a sum of doubles, as it always was. In `xs:decimal(a) = 0.1 + 0.2` it stands beside a decimal, and
//! becomes the sum of `Exact(0.1)` and `Exact(0.2)`. So the evaluator never asks where a number came from.

use super::parser::{Parsed, Reader};
use super::{Arithmetic, Comparison, Expr, ExprId, Function, Kinds, Type, decimal};

impl Reader<'_> {
    /// An expression as a sequence or a typed value takes it.
    pub(super) fn item(&mut self, id: ExprId) -> Parsed<ExprId> {
        let tree = self.tree();
        match (*tree.expr(id), tree.type_of(id)) {
            (Expr::Sequence(members), _) => {
                for place in members.start as usize..members.end as usize {
                    self.parser.tree.lists[place] = self.item(self.tree().lists[place])?;
                }
                self.replace(id, Expr::Sequence(members))
            }
            (Expr::Call(function, arguments), Type::Date) => {
                self.restore_date(tree.list(arguments)[0])?;
                let function = if function == Function::Date { Function::ReadDate } else { Function::ReadDateTime };
                self.replace(id, Expr::Call(function, arguments))?;
                // `xs:dateTime(xs:date(a))` has become one call.
                let mut written = self.cursor;
                written.offset = self.start_of(id);
                let has_time = function == Function::ReadDate && written.qualified_name().ends_with("Time");
                if has_time { self.wrap(Function::ToDateTime, id) } else { Ok(id) }
            }
            (Expr::Call(Function::True | Function::False, _), _) => self.wrap(Function::ToBoolean, id),
            _ if self.is_exact(id) => self.exact(id),
            _ => Ok(id),
        }
    }

    /// Whether it is a double of XPath 1.0 that XPath 2.0 would have as an integer or a decimal.
    fn is_exact(&self, id: ExprId) -> bool {
        use Function::*;
        let tree = self.tree();
        match *tree.expr(id) {
            _ if tree.type_of(id) != Type::Number => false,
            Expr::Number(_) => decimal::parse(self.digits(id)).is_some(),
            Expr::Call(Count | Last | Position | StringLength, _) => true,
            Expr::Call(Ceiling | Floor | Round, arguments) => self.is_exact(tree.list(arguments)[0]),
            Expr::Arithmetic(_, left, right) => self.is_exact(left) && self.is_exact(right),
            Expr::Negate(operand) => self.is_exact(operand),
            _ => false,
        }
    }

    /// `id` is [exact](Self::is_exact).
    fn exact(&mut self, id: ExprId) -> Parsed<ExprId> {
        let expr = match *self.tree().expr(id) {
            Expr::Arithmetic(operator, left, right) => {
                Expr::Arithmetic(operator, self.exact(left)?, self.exact(right)?)
            }
            Expr::Negate(operand) => Expr::Negate(self.exact(operand)?),
            call @ Expr::Call(Function::Ceiling | Function::Floor | Function::Round, arguments) => {
                self.parser.tree.lists[arguments.start as usize] = self.exact(self.tree().list(arguments)[0])?;
                call
            }
            // A double has lost some of its digits.
            Expr::Number(value) if !decimal::parse(self.digits(id)).is_some_and(decimal::is_short) => {
                let text = format!("{}{}", if value < 0.0 { "-" } else { "" }, self.digits(id));
                let text = self.parser.tree.push_text(&text);
                self.replace(id, Expr::Literal(text))?;
                return self.wrap(Function::ToDecimal, id);
            }
            _ => return self.wrap(Function::Exact, id),
        };
        self.replace(id, expr)
    }

    /// A number literal as it is written, without its sign.
    pub(super) fn digits(&self, id: ExprId) -> &str {
        let mut written = self.cursor;
        written.offset = self.start_of(id);
        while matches!(written.peek(), b'-' | b'+' | b'(') {
            written.offset += 1;
        }
        let start = written.offset;
        written.number();
        &written.text[start..written.offset]
    }

    /// An expression as a node-set, for the operator or function that `user` names.
    pub(super) fn node_set(&mut self, id: ExprId, user: &str) -> Parsed<ExprId> {
        let tree = self.tree();
        let are_paths = |members: &[ExprId]| members.iter().all(|&member| tree.type_of(member) == Type::Nodes);
        match (*tree.expr(id), tree.type_of(id)) {
            (_, Type::Nodes) => Ok(id),
            (Expr::Sequence(members), _) if !members.is_empty() && are_paths(tree.list(members)) => {
                self.replace(id, Expr::Union(members))
            }
            (_, Type::Items(kinds)) if kinds.has(Kinds::NODE) || kinds == Kinds::NONE => {
                self.item(id).and_then(|items| self.wrap(Function::NodeSet, items))
            }
            _ => Err(self.no_path(id, user)),
        }
    }

    pub(super) fn calculate(&mut self, operator: Arithmetic, left: ExprId, right: ExprId) -> Parsed<ExprId> {
        let start = self.start_of(left);
        if !self.is_typed(left) && !self.is_typed(right) {
            return self.add(Expr::Arithmetic(operator, left, right), start);
        }
        let (left, right) = (self.item(left)?, self.item(right)?);
        let id = self.add(Expr::Arithmetic(operator, left, right), start)?;
        self.check_operands(id, &[left, right])
    }

    /// Whether XPath 1.0 has no way to read it as a number or a string.
    pub(super) fn is_typed(&self, id: ExprId) -> bool {
        matches!(self.tree().type_of(id), Type::Items(_) | Type::Date)
    }

    /// Whether `side` has values that a comparison with `other` reads as a type which XPath 1.0 lacks.
    pub(super) fn needs_items(&self, side: ExprId, other: ExprId) -> bool {
        match self.tree().type_of(side) {
            Type::Nodes => self.types_text(other),
            own_type => own_type.is_items(),
        }
    }

    /// Whether a path that is compared with it has its text read as a date or a boolean.
    pub(super) fn types_text(&self, id: ExprId) -> bool {
        use Function::*;
        matches!(self.tree().expr(id), Expr::Call(Date | DateTime | False | True, _))
    }

    /// A general comparison, item by item.
    #[cold]
    pub(super) fn compare_items(&mut self, comparison: Comparison, sides: [ExprId; 2], start: usize) -> Parsed<ExprId> {
        let mut items = [self.item(sides[0])?, self.item(sides[1])?];
        for (side, other) in [(0, 1), (1, 0)] {
            if self.tree().type_of(sides[other]) == Type::Nodes {
                items[other] = self.dates_of(items[other], items[side])?;
            }
        }
        self.add(Expr::Compare(comparison, items[0], items[1]), start)
    }

    /// `eq`, `lt` and the like.
    #[cold]
    pub(super) fn compare_values(&mut self, comparison: Comparison, left: ExprId, right: ExprId) -> Parsed<ExprId> {
        self.check_value_comparison(comparison, left, right)?;
        let is_typed = self.is_typed(left) || self.is_typed(right);
        let (left, right) = if is_typed { (self.item(left)?, self.item(right)?) } else { (left, right) };
        self.add(Expr::CompareValues(comparison, left, right), self.start_of(left))
    }

    /// Reads `cast as` or `castable as`, and the type.
    #[cold]
    pub(super) fn cast(&mut self, value: ExprId) -> Parsed<ExprId> {
        let only_tests = self.cursor.name() == "castable";
        if !self.cursor.eat_word("as") {
            return Err(self.cursor.expected("`as` and a type"));
        }
        self.cursor.peek();
        let (start, name) = (self.cursor.offset, self.cursor.qualified_name());
        let function = match super::functions::Signature::named(name, self.namespaces).map(|known| known.function) {
            Some(Function::Date) => Function::ToDate,
            Some(Function::DateTime) => Function::ToDateTime,
            Some(function) if function.casts() => function,
            _ => {
                let cause = format!(
                    "`{}` is no supported type; use xs:string, xs:boolean, xs:integer, xs:decimal, xs:double, xs:date, \
                     xs:dateTime or xs:dayTimeDuration",
                    super::shown(name)
                );
                return Err(self.cursor.error(start, cause));
            }
        };
        let (may_be_empty, value) = (self.cursor.eat(b'?'), self.item(value)?);
        let cast = self.add_call_of(function, &[value], self.start_of(value))?;
        if !only_tests {
            return Ok(cast);
        }
        self.add_flagged_call(Function::Castable, cast, may_be_empty)
    }

    /// Adds a call that has `true()` as a second argument if the flag is set.
    pub(super) fn add_flagged_call(&mut self, function: Function, argument: ExprId, flag: bool) -> Parsed<ExprId> {
        let start = self.start_of(argument);
        let flag = flag.then(|| self.add_call_of(Function::True, &[], start)).transpose()?;
        self.add_call_of(function, &Vec::from_iter([argument].into_iter().chain(flag)), start)
    }
}
