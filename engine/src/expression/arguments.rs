//! Checks the arguments of a call, and reads the constants that must be a date, a network, a phrase, a filter or a
//! pattern.

use super::error::shown;
use super::functions::Signature;
use super::parser::{Parsed, Reader};
use super::{Expr, ExprId, Function, Kinds, SubscriptionError, Text, Type};
use crate::expression::text::{Flags, Form, Moment, Network, Pattern, PatternError, Wildcards};

impl Reader<'_> {
    /// The arguments are the open list from `first` on. Gives the function that is to be called with them.
    pub(super) fn check_arguments(&mut self, signature: &Signature, first: usize) -> Parsed<Function> {
        use Function::*;
        let &Signature { name, function, .. } = signature;
        self.convert_arguments(signature, first)?;
        match (function, &self.parser.open_lists[first..]) {
            (Approximately | Flattened, &[test, ..]) if self.tree().reads_variable(test) => {
                return Err(self.refuse(test, format!("{name}() cannot read a variable or a value from outside it")));
            }
            (Replace, &[_, pattern, replacement, ref flags @ ..]) => {
                self.read_pattern(name, pattern, flags.first().copied())?;
                self.check_separator(name, pattern, Some(replacement))?;
            }
            (Tokenize, &[_, pattern, ref flags @ ..]) => {
                self.read_pattern(name, pattern, flags.first().copied())?;
                self.check_separator(name, pattern, None)?;
            }
            (Date | DateTime, &[text]) => return self.read_date(signature, text, first),
            (ContainsWord, &[_, phrase]) => self.check_phrase(phrase)?,
            (InCidr, &[address, network]) => self.check_address(address).and(self.check_network(network))?,
            (Matches, &[_, pattern, ref flags @ ..]) => self.read_pattern(name, pattern, flags.first().copied())?,
            (SubjectMatches, &[_, filter]) => self.read_filter(Wildcards::Nats, MaskedSubject, filter, first)?,
            (TopicMatches, &[_, filter]) => self.read_filter(Wildcards::Mqtt, MaskedTopic, filter, first)?,
            _ => {}
        }
        Ok(function)
    }

    /// Makes each argument what the function takes there: a condition, a node-set, items or one value.
    fn convert_arguments(&mut self, &Signature { name, function, .. }: &Signature, first: usize) -> Parsed<()> {
        use Function::*;
        let Some(&argument) = self.parser.open_lists.get(first) else { return Ok(()) };
        let tree = self.tree();
        let is_test = matches!(tree.expr(argument), Expr::Compare(..) | Expr::And(_) | Expr::Or(_));
        let is_text = matches!(tree.expr(argument), Expr::Literal(_));
        let has_more = self.parser.open_lists.len() > first + 1;
        match function {
            Approximately | Boolean | Flattened | Not => self.check_conditions(first),
            Count | Empty | Exists | Sum if is_test => Err(self.no_path(argument, name)),
            Count | Sum if is_text => Err(self.no_path(argument, name)),
            Empty | Exists | Date | DateTime if !self.is_list(argument) => Ok(()),
            Id if !self.is_typed(argument) => Ok(()),
            _ if function.takes_nodes() => self.convert_each(first, |this, nodes| this.node_set(nodes, name)),
            Ceiling | Floor | Round if !has_more => self.convert_each(first, Self::single_value),
            Abs | Round | RoundHalfToEven => self.convert_each(first, Self::item),
            _ if function.takes_sequence() || function.casts() => self.convert_each(first, Self::item),
            _ => self.convert_each(first, Self::single_value),
        }
    }

    /// The same for an operator that is a call.
    pub(super) fn convert_operands(&mut self, function: Function, first: usize) -> Parsed<()> {
        let name = match function {
            Function::Concat => return self.convert_each(first, Self::single_value),
            Function::IntegerDivide | Function::Range => return self.convert_each(first, Self::item),
            Function::Except => "except",
            Function::Intersect => "intersect",
            Function::IsAfter => ">>",
            Function::IsBefore => "<<",
            _ => "is",
        };
        self.convert_each(first, |this, operand| this.node_set(operand, name))
    }

    fn literal(&self, id: ExprId) -> Option<&str> {
        let Expr::Literal(text) = *self.tree().expr(id) else { return None };
        Some(self.tree().str(text))
    }

    pub(super) fn refuse(&self, id: ExprId, cause: impl Into<String>) -> SubscriptionError {
        self.cursor.error(self.start_of(id), cause)
    }

    /// A constant becomes its number.
    fn read_date(&mut self, signature: &Signature, mut argument: ExprId, first: usize) -> Parsed<Function> {
        let mut function = signature.function;
        // A date of a date reads the same text, and drops the time if either does.
        if let Expr::Call(inner @ (Function::Date | Function::DateTime), arguments) = *self.tree().expr(argument) {
            function = if inner == Function::Date { inner } else { function };
            argument = self.tree().list(arguments)[0];
            self.restore_date(argument)?;
            self.parser.open_lists[first] = argument;
        }
        if matches!(self.tree().type_of(argument), Type::Number | Type::Boolean) {
            let name = signature.name;
            return Err(self.refuse(argument, format!("{name}() needs a path or a string, as in {name}('2026-03-01')")));
        }
        if let Some(text) = self.literal(argument) {
            let Some(moment) = Moment::parse(text) else {
                let cause =
                    format!("'{}' is not a date; write it as '2026-03-01' or '2026-03-01T09:30:00Z'", shown(text));
                return Err(self.refuse(argument, cause));
            };
            let instant = if function == Function::Date { moment.day() } else { moment.instant() };
            if let Expr::Literal(text) = *self.tree().expr(argument) {
                self.parser.dates.push((argument, text));
            }
            self.replace(argument, Expr::Number(instant))?;
        }
        Ok(function)
    }

    /// If the argument of a date has become a number, gives it its text back.
    pub(super) fn restore_date(&mut self, argument: ExprId) -> Parsed<()> {
        match self.parser.dates.binary_search_by_key(&argument, |&(id, _)| id) {
            Ok(place) => self.replace(argument, Expr::Literal(self.parser.dates[place].1)).map(drop),
            Err(_) => Ok(()),
        }
    }

    fn check_phrase(&self, phrase: ExprId) -> Parsed<()> {
        let Some(text) = self.literal(phrase).filter(|text| !text.bytes().any(|byte| byte.is_ascii_alphanumeric()))
        else {
            return Ok(());
        };
        let mut words = String::new();
        Form::Words.write(text, &mut words);
        if words == " " {
            return Err(
                self.refuse(phrase, format!("'{}' has no word in it; use contains() to find signs", shown(text)))
            );
        }
        Ok(())
    }

    fn check_address(&self, address: ExprId) -> Parsed<()> {
        if self.literal(address).is_some_and(|text| text.contains('/') && Network::around(text).is_some()) {
            return Err(self.refuse(address, "the network comes second, as in in-cidr(/source, '10.0.0.0/8')"));
        }
        Ok(())
    }

    fn check_network(&self, network: ExprId) -> Parsed<()> {
        const EXAMPLES: &str = "write it as '10.0.0.0/8' or '2001:db8::/32'";
        let cause = match self.literal(network) {
            None if self.tree().kinds_of(network).has(Kinds::TEXTUAL) => return Ok(()),
            None => format!("this is not a network; {EXAMPLES}"),
            Some(text) if Network::parse(text).is_some() => return Ok(()),
            Some(text) => match Network::around(text) {
                Some(meant) => format!("'{}' has bits set past its length; write '{meant}'", shown(text)),
                None => format!("'{}' is not a network; {EXAMPLES}", shown(text)),
            },
        };
        Err(self.refuse(network, cause))
    }

    /// Has the topic masked by the filter's shape, after which it only needs to equal the filter.
    fn read_filter(&mut self, kind: Wildcards, mask: Function, filter: ExprId, first: usize) -> Parsed<()> {
        let Some(text) = self.literal(filter) else {
            return Err(self.refuse(filter, "the filter comes second, and must be one string in quotes"));
        };
        let shape =
            kind.shape(text).map_err(|why| self.refuse(filter, format!("'{}' is no filter: {why}", shown(text))))?;
        let (topic, shape) = (self.parser.open_lists[first], self.parser.tree.push_text(&shape));
        let shape = self.add(Expr::Literal(shape), self.start_of(filter))?;
        self.parser.open_lists.extend([topic, shape]);
        let arguments = self.close_list(first + 2);
        self.parser.open_lists[first] = self.add(Expr::Call(mask, arguments), self.start_of(topic))?;
        Ok(())
    }

    /// An error at an offset within a literal. One with doubled quotes is not as it is written, and gets it at its
    /// start.
    fn refuse_within(&self, id: ExprId, text: Text, offset: usize, cause: impl Into<String>) -> SubscriptionError {
        let is_as_written = text.span().end <= self.cursor.text.len();
        self.cursor.error(if is_as_written { text.span().start + offset } else { self.start_of(id) }, cause)
    }

    /// Checks the last pattern as one that cuts a text, and a constant that replaces what it finds.
    fn check_separator(&mut self, name: &str, written: ExprId, replacement: Option<ExprId>) -> Parsed<()> {
        let (_, pattern) = self.tree().patterns.last().expect("it has been filed");
        if !pattern.can_compile() {
            return Err(self.refuse(written, format!("this pattern is too large for {name}(); shorten it")));
        }
        if pattern.can_be_empty() {
            return Err(
                self.refuse(written, format!("the pattern of {name}() must not match empty text; write `+` for `*`"))
            );
        }
        match replacement.and_then(|id| Some((id, self.literal(id)?))) {
            Some((id, text)) if pattern.pieces(text, 0).any(|piece| piece.is_none()) => Err(self.refuse(
                id,
                "in a replacement, `$` comes before a group's number; write `\\$` and `\\\\` for the signs",
            )),
            _ => Ok(()),
        }
    }

    /// Files the pattern under the call, which is the next expression to be added.
    fn read_pattern(&mut self, name: &str, pattern: ExprId, flags: Option<ExprId>) -> Parsed<()> {
        let quoted = |id, what| match *self.tree().expr(id) {
            Expr::Literal(text) => Ok(text),
            _ => Err(self.refuse(id, format!("the {what} of {name}() must be one string in quotes"))),
        };
        let (source, letters) =
            (quoted(pattern, "pattern")?, flags.map_or(Ok(Text::default()), |id| quoted(id, "flags"))?);
        let flags = Flags::parse(self.tree().str(letters)).map_err(|offset| {
            let cause = "this is no flag; the flags are i, m, q, s and x";
            self.refuse_within(flags.unwrap_or(pattern), letters, offset, cause)
        })?;
        let limit = self.parser.limits.pattern_bytes;
        let read = Pattern::new(self.tree().str(source), flags, limit - self.pattern_bytes).map_err(|error| match error {
            PatternError::Invalid(cause, offset) => {
                self.refuse_within(pattern, source, offset, format!("in this pattern, {cause}"))
            }
            PatternError::TooLarge => self.refuse(
                pattern,
                format!(
                    "the patterns would compile to more than {limit} bytes; write smaller counts, or `[a-z]` for `\\w`, \
                     or raise the limit (max_pattern_bytes)"
                ),
            ),
        })?;
        self.pattern_bytes += read.compiled_bytes();
        let call = ExprId(self.tree().expr_count() as u32);
        self.parser.tree.patterns.push((call, read));
        Ok(())
    }
}
