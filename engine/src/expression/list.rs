//! Sequences in parentheses, and comparisons with them. `a = ('x', 'y')` becomes an `or` of comparisons, which the
//! index and the evaluator can look up. Where that would be too large, or has typed values, they are compared item by
//! item.

use super::parser::{Parsed, Reader};
use super::{Comparison, Constant, Expr, ExprId, Kinds, List, Type, number};

/// Two lists may make this many comparisons, or one for each byte of the expression.
const FEW_PAIRS: usize = 256;
/// And this many if neither is all constants.
const FEW_MIXED_PAIRS: usize = 64;

impl Reader<'_> {
    /// Reads the rest of the list that opens at `open`.
    pub(super) fn list(&mut self, open: usize, first_item: Option<ExprId>) -> Parsed<ExprId> {
        let first = self.parser.open_lists.len();
        self.parser.open_lists.extend(first_item);
        while self.cursor.eat(b',') {
            let item = self.nested(0)?;
            self.parser.open_lists.push(item);
        }
        self.close(open, b')', "an operator, `,` or `)`")?;
        let items = self.close_list(first);
        self.add(Expr::Sequence(items), open)
    }

    pub(super) fn is_list(&self, id: ExprId) -> bool {
        matches!(self.tree().expr(id), Expr::Sequence(_))
    }

    /// What is no list is its own one member.
    fn members(&self, side: ExprId) -> Vec<ExprId> {
        match *self.tree().expr(side) {
            Expr::Sequence(list) => self.tree().list(list).to_vec(),
            _ => vec![side],
        }
    }

    /// A comparison of which one side or both are lists.
    #[cold]
    pub(super) fn compare_lists(&mut self, comparison: Comparison, left: ExprId, right: ExprId) -> Parsed<ExprId> {
        let start = self.start_of(left);
        let [lefts, rights] = [left, right].map(|side| self.members(side));
        let needs_items = |side: &[ExprId], other: &[ExprId]| {
            let types = || side.iter().map(|&member| self.tree().type_of(member));
            types().any(Type::is_items)
                || types().any(|own| own == Type::Nodes) && other.iter().any(|&member| self.types_text(member))
        };
        if needs_items(&lefts, &rights) || needs_items(&rights, &lefts) {
            return self.compare(comparison, left, right, start);
        }
        let (rights, lefts) = (self.united(right, rights)?, self.united(left, lefts)?);
        let are_constant =
            |this: &Self, items: &[ExprId]| items.iter().all(|&item| this.tree().constant(item).is_some());
        let holds_a_list = self.last_listed.replace(start) >= Some(start);
        let (comparison, subjects, values) = match (&lefts[..], &rights[..]) {
            _ if are_constant(self, &rights) => (comparison, lefts, rights),
            _ if are_constant(self, &lefts) => (comparison.mirrored(), rights, lefts),
            (&[left], &[right]) => return self.compare(comparison, left, right, start),
            // Each side is evaluated once for each item of the other, so nesting would multiply the work.
            _ if holds_a_list || lefts.len() * rights.len() > FEW_MIXED_PAIRS => {
                return self.compare_long_lists(comparison, left, right);
            }
            _ => return self.compare_in_pairs(comparison, &lefts, &rights, start),
        };
        let pairs = subjects.len().saturating_mul(values.len());
        if self.pairs.saturating_add(pairs) > FEW_PAIRS.max(self.cursor.text.len()) {
            return self.compare_long_lists(comparison, left, right);
        }
        self.pairs += pairs;
        let first = self.parser.open_lists.len();
        for subject in subjects {
            let any = self.compare_with_constants(comparison, subject, &values, start)?;
            self.parser.open_lists.push(any);
        }
        self.close_or(first, start)
    }

    /// Item by item, which gives the same answer as in pairs unless there is a boolean.
    fn compare_long_lists(&mut self, comparison: Comparison, left: ExprId, right: ExprId) -> Parsed<ExprId> {
        if [left, right].iter().any(|&side| self.tree().kinds_of(side).has(Kinds::BOOLEAN)) {
            return Err(self
                .refuse(left, "true or false is too much for so large a comparison of lists; join several with `or`"));
        }
        self.compare(comparison, left, right, self.start_of(left))
    }

    /// The members of a side, or their union if it is a list of paths.
    fn united(&mut self, side: ExprId, items: Vec<ExprId>) -> Parsed<Vec<ExprId>> {
        let Expr::Sequence(list) = *self.tree().expr(side) else { return Ok(items) };
        if items.is_empty() || items.iter().any(|&item| self.tree().type_of(item) != Type::Nodes) {
            return Ok(items);
        }
        items.iter().try_for_each(|&item| self.check_comparison(Comparison::Equal, item, item))?;
        Ok(vec![self.add(Expr::Union(list), self.start_of(side))?])
    }

    fn compare_in_pairs(
        &mut self,
        comparison: Comparison,
        lefts: &[ExprId],
        rights: &[ExprId],
        start: usize,
    ) -> Parsed<ExprId> {
        let first = self.parser.open_lists.len();
        for (&left, &right) in lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right))) {
            self.check_comparison(comparison, left, right)?;
            let (left, right) = (self.own_use(left)?, self.own_use(right)?);
            let operand = self.add(Expr::Compare(comparison, left, right), start)?;
            self.parser.open_lists.push(operand);
        }
        self.close_or(first, start)
    }

    /// The evaluator remembers what a search of a path was for. Behind a filter, a path is only ever selected whole.
    fn own_use(&mut self, side: ExprId) -> Parsed<ExprId> {
        match self.tree().type_of(side) {
            Type::Nodes => self.add(Expr::Filter(side, List::default()), self.start_of(side)),
            _ => Ok(side),
        }
    }

    /// The comparisons share their subject. They make a choice, so that it is evaluated once for all.
    fn compare_with_constants(
        &mut self,
        comparison: Comparison,
        subject: ExprId,
        values: &[ExprId],
        start: usize,
    ) -> Parsed<ExprId> {
        values.iter().try_for_each(|&value| self.check_item(comparison, subject, value, values.len()))?;
        let first = self.parser.open_lists.len();
        for value in self.deciding(comparison, values) {
            let operand = self.add(Expr::Compare(comparison, subject, value), start)?;
            self.parser.open_lists.push(operand);
        }
        if self.parser.open_lists.len() > first + 1 {
            self.note_choice();
        }
        self.close_or(first, start)
    }

    fn check_item(&self, comparison: Comparison, subject: ExprId, value: ExprId, count: usize) -> Parsed<()> {
        self.check_comparison(comparison, subject, value)?;
        let cause = match (self.tree().type_of(subject), self.tree().type_of(value)) {
            (Type::Boolean, _) if count > 1 => "true or false cannot be compared with a list",
            (Type::Number, Type::String) if count > 1 => "a number is compared with this list; write it without quotes",
            _ => return Ok(()),
        };
        Err(self.cursor.error(self.start_of(value), cause))
    }

    /// The values that the answer depends on, in the order of a choice.
    fn deciding(&self, comparison: Comparison, values: &[ExprId]) -> Vec<ExprId> {
        let tree = self.tree();
        let as_number = |value: &ExprId| match tree.constant(*value) {
            Some(Constant::Text(text)) => number::parse(text),
            Some(Constant::Number(number)) => number,
            None => f64::NAN,
        };
        if !comparison.is_equality() {
            let is_laxer =
                |one, other| as_number(&other).is_nan() || comparison.holds(as_number(&other), as_number(&one));
            let laxest = values.iter().copied().reduce(|best, value| if is_laxer(value, best) { value } else { best });
            return laxest.into_iter().collect();
        }
        let mut values = values.to_vec();
        values.sort_unstable_by(|&one, &other| Constant::order(tree.constant(one), tree.constant(other)));
        values.dedup_by_key(|&mut value| tree.constant(value));
        if comparison == Comparison::NotEqual {
            // Nothing equals two strings, or two numbers.
            let kinds = values.chunk_by(|&one, &other| tree.type_of(one) == tree.type_of(other));
            return kinds.flat_map(|kind| kind.iter().take(2).copied()).collect();
        }
        values
    }

    fn close_or(&mut self, first: usize, start: usize) -> Parsed<ExprId> {
        if let [only] = self.parser.open_lists[first..] {
            self.parser.open_lists.truncate(first);
            return Ok(only);
        }
        let operands = self.close_list(first);
        self.add(Expr::Or(operands), start)
    }
}
