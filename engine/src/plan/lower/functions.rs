//! Functions that test text, as tests of a node's value or of a value that is computed from it.

use super::computed::Subject;
use super::values::{Constant, Test};
use super::{Lowering, Place};
use crate::expression::text::{Form, Network, Pattern, Wildcards};
use crate::expression::{Comparison, Expr, ExprId, Function, Interval};
use crate::plan::twig::{Kind, Write};

impl Lowering<'_> {
    /// A call of `function`, which gives a boolean. A twig can say it if it compares some text with a constant.
    pub(super) fn text_test(
        &mut self,
        call: ExprId,
        function: Function,
        arguments: &[ExprId],
        negated: bool,
        place: Place,
    ) -> bool {
        let &[text, other, ..] = arguments else { return self.unknown(place) };
        let part = match (self.constant(text), self.constant(other)) {
            (_, Some(Constant::Text(part))) => part,
            (Some(Constant::Text(whole)), None) => return self.part_test(function, whole, other, negated, place),
            _ => return self.unknown(place),
        };
        let through = |function| Subject { id: text, function: Some(function), unknown: None };
        let mut code = Vec::new();
        let (subject, test) = match function {
            Function::Matches => {
                let pattern = self.expression.pattern(call).expect("the parser files a pattern for each call");
                return self.pattern(pattern, text, negated, place);
            }
            Function::SubjectMatches => return self.topic(Wildcards::Nats, text, part, negated, place),
            Function::TopicMatches => return self.topic(Wildcards::Mqtt, text, part, negated, place),
            Function::ContainsToken => return self.has_token(text, part, negated, place),
            Function::ContainsWord => {
                let mut words = String::new();
                Form::Words.write(part, &mut words);
                // A folded phrase can be without a word, and is then in no text.
                return match &*words {
                    " " => negated,
                    words => {
                        self.value_test(through(Function::Words), Test::text(Kind::Contains, words, negated), place)
                    }
                };
            }
            Function::InCidr => {
                let Some(network) = Network::parse(part) else { return negated };
                if let Some([least, greatest]) = network.ipv4_range() {
                    let addresses = Interval { least: least.into(), greatest: greatest.into() };
                    return self.is_in(through(Function::Ipv4), addresses, negated, place);
                }
                write_network(&network.prefixes().collect::<Vec<_>>(), &mut code);
                (through(Function::Ipv6), Test::written(Kind::StartsWith, &code, negated))
            }
            Function::Contains | Function::StartsWith | Function::EndsWith if part.is_empty() => return !negated,
            Function::Contains => (Subject::of(text), Test::text(Kind::Contains, part, negated)),
            Function::StartsWith => (Subject::of(text), Test::text(Kind::StartsWith, part, negated)),
            Function::EndsWith => (Subject::of(text), Test::text(Kind::EndsWith, part, negated)),
            _ => return self.unknown(place),
        };
        self.value_test(subject, test, place)
    }

    /// A topic that is masked by the shape of `filter` equals it. Where few filters have that shape, and in a summary,
    /// the levels before the first wildcard tell more.
    fn topic(&mut self, kind: Wildcards, masked: ExprId, filter: &str, negated: bool, place: Place) -> bool {
        let equals = Test::text(Kind::Equals, filter, negated);
        let Expr::Call(_, arguments) = *self.expression.expr(masked) else { return self.unknown(place) };
        let &[topic, shape] = self.expression.list(arguments) else { return self.unknown(place) };
        let Some(Constant::Text(shape)) = self.constant(shape) else { return self.unknown(place) };
        let Some(prefix) = kind.prefix(filter, shape) else {
            return self.value_test(Subject::of(topic), equals, place);
        };
        let starts = Test::text(Kind::StartsWith, prefix, false);
        self.value_test(Subject::of(masked), equals, place)
            && (negated
                || prefix.is_empty()
                || self.implied(place, |this, place| this.value_test(Subject::of(topic), starts, place)))
    }

    /// The constant comes first, as in `contains('tea coffee', drink)`.
    fn part_test(&mut self, function: Function, whole: &str, part: ExprId, negated: bool, place: Place) -> bool {
        // Every text has the empty string. As a test of its own, that wakes all twigs through one posting list.
        let mut code = Vec::new();
        write_all(Kind::Any, [(Kind::Within, whole), (Kind::Equals, "")], &mut code);
        let test = Test::written(Kind::Within, &code, false);
        let is_within = |this: &mut Self, place| this.value_test(Subject::of(part), test, place);
        match function {
            _ if !self.is_for_index() => self.unknown(place),
            Function::Contains => self.not_if(negated, place, is_within),
            Function::StartsWith | Function::EndsWith => {
                self.not_if(negated, place, |this, place| this.unknown(place) && is_within(this, place))
            }
            _ => self.unknown(place),
        }
    }

    /// A list is its literals. Any other pattern is left to the evaluator, and woken by the literals that it needs.
    fn pattern(&mut self, pattern: &Pattern, text: ExprId, negated: bool, place: Place) -> bool {
        let subject =
            |is_folded: bool| Subject { id: text, function: is_folded.then_some(Function::Folded), unknown: None };
        if let Some(list) = pattern.list()
            && self.takes_long_choice(negated, place)
        {
            let kind = match (list.at_start, list.at_end) {
                (true, true) => Kind::Equals,
                (true, false) => Kind::StartsWith,
                (false, true) => Kind::EndsWith,
                (false, false) => Kind::Contains,
            };
            return self.any(&list.literals, place.inside(place.node), |this, literal, place| {
                this.value_test(subject(list.is_folded), Test::text(kind, literal, false), place)
            });
        }
        if !self.unknown(place) || negated {
            return !place.negative;
        }
        let (needs, mut code) = (pattern.needs(), Vec::new());
        let all = code.open(Kind::All, 0);
        for literals in &needs.all {
            let kind = |is_prefix| if is_prefix { Kind::StartsWith } else { Kind::Contains };
            write_all(Kind::Any, literals.iter().map(|literal| (kind(literal.is_prefix), &*literal.text)), &mut code);
        }
        code.close(all);
        needs.all.is_empty()
            || self.value_test(subject(needs.is_folded), Test::written(Kind::Contains, &code, false), place)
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
        if comparison != Comparison::NotEqual {
            return self.is_in(Subject::of(date), Interval::of(comparison, instant), negated, place);
        }
        self.differs(Subject::of(date), instant, negated, place)
    }

    /// The number of `subject` is above or below this one, and so is not NaN.
    pub(super) fn differs(&mut self, subject: Subject, number: f64, negated: bool, place: Place) -> bool {
        let mut code = Vec::new();
        let any = code.open(Kind::Any, 0);
        code.put(Kind::AtMost, 0, number.next_down().to_bits());
        code.put(Kind::AtLeast, 0, number.next_up().to_bits());
        code.close(any);
        self.value_test(subject, Test::written(Kind::AtLeast, &code, negated), place)
    }
}

/// Writes the tests under an `All` or `Any`, or a single one by itself.
pub(super) fn write_all<'t>(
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
