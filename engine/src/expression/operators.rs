//! Operators, by precedence climbing.
//!
//! In `a + b * c = d`, the reading of `+` asks for a right side with nothing that binds less tightly than `*`. It gets
//! `b * c`, and leaves the `=` to its own caller.

use super::cursor::Operator;
use super::parser::{Parsed, Reader};
use super::{Binder, Comparison, Expr, ExprId, Function};

impl Reader<'_> {
    /// Reads operands joined by operators of precedence `lowest` or more, and the white space after them.
    pub(super) fn expression(&mut self, lowest: u8) -> Parsed<ExprId> {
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
            self.set_start(operand, start);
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
}
