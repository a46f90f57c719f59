//! Functions that test text, as tests of one form of a node's value.

use super::values::{Constant, Test};
use super::{Lowering, Place};
use crate::expression::text::{Form, Network};
use crate::expression::{Comparison, Expr, ExprId, Function};
use crate::plan::twig::{Kind, Write};

impl Lowering<'_> {
    /// A call of `function` on some text and a constant.
    pub(super) fn text_test(
        &mut self,
        call: ExprId,
        function: Function,
        arguments: &[ExprId],
        negated: bool,
        place: Place,
    ) -> bool {
        let Some(constant @ Constant::Text(text)) = self.constant(arguments[1]) else { return self.unknown(place) };
        let mut code = Vec::new();
        let form = match function {
            Function::Matches => return self.unknown(place) && (negated || self.pattern(call, arguments[0], place)),
            Function::ContainsWord => {
                let mut words = String::new();
                Form::Words.write(text, &mut words);
                code.put_text(Kind::Contains, words.as_bytes());
                Some(Form::Words)
            }
            Function::InCidr => {
                let Some(network) = Network::parse(text) else { return self.unknown(place) };
                if let Some(range) = network.ipv4_range() {
                    return self.not_if(negated, place, |this, place| this.in_ipv4_range(arguments[0], range, place));
                }
                write_network(&network.prefixes().collect::<Vec<_>>(), &mut code);
                Some(Form::Ipv6)
            }
            _ if text.is_empty() => return !negated,
            _ => {
                let kind = match function {
                    Function::Contains => Kind::Contains,
                    Function::StartsWith => Kind::StartsWith,
                    _ => Kind::EndsWith,
                };
                return self.first(arguments[0], Test { form: None, kind, constant, negated }, place);
            }
        };
        self.spend(code.len());
        self.first(arguments[0], Test::written(form, &code, negated), place)
    }

    fn in_ipv4_range(&mut self, subject: ExprId, [least, greatest]: [u32; 2], place: Place) -> bool {
        let tests = [(Kind::AtLeast, least), (Kind::AtMost, greatest)];
        let tests = if least == greatest { &[(Kind::NumberIs, least)] } else { &tests[..] };
        tests.iter().all(|&(kind, limit)| {
            let constant = Constant::Number(limit.into());
            self.first(subject, Test { form: Some(Form::Ipv4), kind, constant, negated: false }, place)
        })
    }

    /// The literals that a pattern needs.
    fn pattern(&mut self, call: ExprId, subject: ExprId, place: Place) -> bool {
        let Some(needs) = self.expression.pattern(call).map(|pattern| pattern.needs()) else { return true };
        let mut code = Vec::new();
        let all = code.open(Kind::All, 0);
        for literals in &needs.all {
            let kind = |is_prefix| if is_prefix { Kind::StartsWith } else { Kind::Contains };
            write_all(Kind::Any, literals.iter().map(|literal| (kind(literal.is_prefix), &*literal.text)), &mut code);
        }
        code.close(all);
        let test = Test::written(needs.is_folded.then_some(Form::Folded), &code, false);
        needs.all.is_empty() || self.first(subject, test, place)
    }

    /// `date <comparison> instant`, where text that is no date passes no comparison.
    pub(super) fn date_test(
        &mut self,
        date: ExprId,
        comparison: Comparison,
        instant: f64,
        negated: bool,
        place: Place,
    ) -> bool {
        let Expr::Call(function @ (Function::Date | Function::DateTime), arguments) = *self.expression.expr(date)
        else {
            return self.unknown(place);
        };
        let form = Some(if function == Function::Date { Form::Date } else { Form::DateTime });
        let mut code = Vec::new();
        let test = match Test::comparing(comparison, Constant::Number(instant)) {
            Some(test) if !test.negated => Test { form, negated, ..test },
            Some(_) => {
                let any = code.open(Kind::Any, 0);
                code.put(Kind::AtMost, 0, instant.next_down().to_bits());
                code.put(Kind::AtLeast, 0, instant.next_up().to_bits());
                code.close(any);
                Test::written(form, &code, negated)
            }
            None => return self.unknown(place),
        };
        self.first(self.expression.list(arguments)[0], test, place)
    }
}

/// Writes the tests under an `All` or `Any`, or a single one by itself.
fn write_all<'t>(
    kind: Kind,
    tests: impl IntoIterator<Item = (Kind, &'t str), IntoIter: ExactSizeIterator>,
    code: &mut Vec<u64>,
) {
    let tests = tests.into_iter();
    let at = (tests.len() != 1).then(|| code.open(kind, 0));
    tests.for_each(|(kind, text)| code.put_text(kind, text.as_bytes()));
    at.into_iter().for_each(|at| code.close(at));
}

/// The prefixes differ in their last digit, so what they share is the one key, and the digit is tested after.
fn write_network(prefixes: &[String], code: &mut Vec<u64>) {
    let all = code.open(Kind::All, 0);
    if let [first, _, ..] = prefixes {
        code.put_text(Kind::StartsWith, &first.as_bytes()[..first.len() - 1]);
    }
    write_all(Kind::Any, prefixes.iter().map(|prefix| (Kind::StartsWith, &**prefix)), code);
    code.close(all);
}
