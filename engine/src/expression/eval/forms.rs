//! The functions that read a text as words, a date, an address or a topic, change its case, or search it with a
//! pattern.

use std::borrow::Cow;

use super::{Context, Outcome, OverBudget, Run};
use crate::expression::text::{Form, Moment, Network, Searcher, Wildcards};
use crate::expression::{Expr, ExprId, Function, is_space};

/// The work of reading a date or an address.
const PARSING: usize = 32;

impl<'r> Run<'r, '_> {
    pub(super) fn in_form(&mut self, form: Form, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        let text = self.string(id, context)?;
        self.write_form(form, text)
    }

    /// The string of `id`, or if that has more than `longest` bytes, perhaps another that has too.
    /// Long text need then not change its case, so ancestors are cheap to test.
    pub(super) fn string_up_to(&mut self, longest: usize, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        let (form, arguments) = match *self.expression.expr(id) {
            // A value that contexts share is better made once, and kept.
            _ if self.is_shared(id) => return self.string(id, context),
            Expr::Call(Function::LowerCase, arguments) => (Form::Lower, arguments),
            Expr::Call(Function::UpperCase, arguments) => (Form::Upper, arguments),
            _ => return self.string(id, context),
        };
        let text = self.string(self.expression.list(arguments)[0], context)?;
        // Each character leaves a byte at least.
        if text.len() / char::MAX.len_utf8() > longest {
            let end = text.ceil_char_boundary(longest + 1);
            return self.slice(text, 0..end);
        }
        self.write_form(form, text)
    }

    fn write_form(&mut self, form: Form, text: Cow<'r, str>) -> Outcome<Cow<'r, str>> {
        let (work, most_bytes) = form.cost(&text);
        self.budget.spend(work)?;
        let mut out = self.new_string();
        self.budget.reserve(&mut out, most_bytes)?;
        form.write(&text, &mut out);
        self.release_text(text);
        Ok(Cow::Owned(out))
    }

    pub(super) fn contains_word(&mut self, arguments: &[ExprId], context: Context) -> Outcome<bool> {
        let words = self.in_form(Form::Words, arguments[0], context)?;
        let phrase = self.in_form(Form::Words, arguments[1], context)?;
        // A text with no word has the form " ", which every other has in it.
        let holds = phrase != " " && self.locate(&words, &phrase)?.is_some();
        self.release_text(phrase);
        self.release_text(words);
        Ok(holds)
    }

    /// NaN if the text is no date.
    pub(super) fn date(&mut self, function: Function, id: ExprId, context: Context) -> Outcome<f64> {
        if let Expr::Number(instant) = *self.expression.expr(id) {
            return Ok(instant);
        }
        let text = self.string(id, context)?;
        let moment = Moment::parse(self.trimmed(&text)?);
        self.release_text(text);
        Ok(moment.map_or(f64::NAN, if function == Function::Date { Moment::day } else { Moment::instant }))
    }

    pub(super) fn in_cidr(&mut self, arguments: &[ExprId], context: Context) -> Outcome<bool> {
        let (address, network) = (self.string(arguments[0], context)?, self.string(arguments[1], context)?);
        let holds = match Network::parse(self.trimmed(&network)?) {
            Some(network) => network.contains(self.trimmed(&address)?),
            None => false,
        };
        self.release_text(network);
        self.release_text(address);
        Ok(holds)
    }

    /// The arguments are a topic and the shape of a filter.
    pub(super) fn masked(&mut self, kind: Wildcards, arguments: &[ExprId], context: Context) -> Outcome<Cow<'r, str>> {
        let (topic, shape) = (self.string(arguments[0], context)?, self.string(arguments[1], context)?);
        let mut out = self.new_string();
        self.budget.spend(2 * shape.len() + topic.len() / 8)?;
        self.budget.reserve(&mut out, topic.len() + shape.len() + 1)?;
        kind.mask(&topic, &shape, &mut out);
        self.release_text(topic);
        Ok(Cow::Owned(out))
    }

    /// NaN if the text is no IPv4 address.
    pub(super) fn ipv4(&mut self, id: ExprId, context: Context) -> Outcome<f64> {
        let text = self.string(id, context)?;
        let number = Network::ipv4_number(self.trimmed(&text)?);
        self.release_text(text);
        Ok(number.map_or(f64::NAN, f64::from))
    }

    /// Pays for reading a value. Long text is turned down at once, so only the white space around it counts.
    fn trimmed<'t>(&mut self, text: &'t str) -> Outcome<&'t str> {
        let trimmed = text.trim_matches(is_space);
        self.budget.spend(PARSING + (text.len() - trimmed.len()) / 2)?;
        Ok(trimmed)
    }

    pub(super) fn matches_pattern(&mut self, call: ExprId, text: ExprId, context: Context) -> Outcome<bool> {
        let pattern = self.expression.pattern(call).expect("the parser files a pattern for each call");
        let text = self.string(text, context)?;
        let found = self.with_searcher(|searcher, credit| searcher.is_match(pattern, &text, credit));
        self.release_text(text);
        found
    }

    /// `search` takes its work from the credit that it is given.
    #[inline]
    pub(super) fn with_searcher<T>(&mut self, search: impl FnOnce(&mut Searcher, &mut u64) -> Option<T>) -> Outcome<T> {
        if let Some(work_budget) = self.budget.before_searching.take() {
            self.memory.searcher.start_run(work_budget);
        }
        let allowed = self.budget.credit();
        let mut credit = allowed;
        let found = search(&mut self.memory.searcher, &mut credit);
        self.budget.spent += allowed - credit;
        found.ok_or(OverBudget)
    }
}
