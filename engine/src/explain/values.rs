//! Looks at the values where a comparison or a function is false.

use super::source::{Edit, Span};
use super::trace::{At, Finding, Outcome, Trace, is_context};
use super::wording::{code, counted, cut, listed, literal, misspelt, quoted, slip};
use crate::document::JsonType;
use crate::expression::eval::probe::Node;
use crate::expression::text::{Moment, Network};
use crate::expression::{Comparison, Expr, ExprId, Function, Start, Type, is_space, number};

pub(super) const MOST_LISTED: usize = 5;
/// So many values are read in search of a near one, or of what is wrong with them.
const MOST_READ: usize = 1000;
/// Longer text is not read as a number, a date or an address here, with the white space around it.
const LONGEST_NUMBER: usize = 400;

/// A comparison or a call that is false.
struct Test<'p> {
    span: Span,
    /// The first path that it reads, with its nodes.
    path: ExprId,
    nodes: &'p [Node],
    /// It is a comparison of the path itself, and so tries each node.
    reads_each: bool,
    /// `count()` or `sum()` takes all of its nodes at once.
    is_totalled: bool,
    comparison: Option<Comparison>,
    function: Option<Function>,
    /// The strings that the path is tested against.
    literals: Vec<(Span, &'p str)>,
}

impl Trace<'_, '_, '_> {
    /// `paths` are those that the test reads, and the findings from `known` on are theirs.
    pub(super) fn explain_test(&mut self, id: ExprId, paths: &[(ExprId, Vec<Node>)], known: usize, at: At) -> Outcome {
        let (source, tree) = (self.source, &self.source.tree);
        let (sides, comparison, function) = self.sides(id);
        if let Some(&(missing, _)) = paths.iter().find(|(_, nodes)| nodes.is_empty()) {
            let is_compared = comparison.is_some() && sides.contains(&missing);
            if is_compared && paths.len() == 2 && sides.last() == Some(&missing) && self.is_bare_word(missing, known) {
                let (word, span) = (source.written(missing), source.span(missing));
                let line = format!(
                    "Without quotes, {} is the name of an element. For text, write {}.",
                    code(word),
                    quoted(word)
                );
                self.findings.pop();
                self.note(at, Finding::new([line], Some(Edit::of(span, literal(word)))));
            } else if let Some(finding) = self.findings[known..].last_mut().filter(|finding| finding.edit.is_none())
                && is_compared
                && comparison == Some(Comparison::NotEqual)
            {
                finding
                    .lines
                    .push("Even `!=` is false for what is absent. To allow that, write not(... = ...).".into());
            }
            return Ok(());
        }
        let mut lines = vec![format!("{} is false.", code(source.written(id)))];
        for &side in sides.iter().filter(|&&side| tree.constant(side).is_none()).take(2) {
            lines.extend(self.describe(side, paths, at)?);
        }
        let mut edit = None;
        // An edit is tried by itself, where a variable would have no value.
        if let Some((path, nodes)) = paths.first().filter(|_| !tree.reads_variable(id)) {
            let literals = sides.iter().filter_map(|&side| match *tree.expr(side) {
                Expr::Literal(text) => Some((source.span(side), tree.str(text))),
                _ => None,
            });
            let (reads_each, literals) = (comparison.is_some() && sides.contains(path), literals.take(20).collect());
            let is_totalled = (0..tree.expr_count() as u32).any(|id| match *tree.expr(ExprId(id)) {
                Expr::Call(Function::Count | Function::Sum, list) => tree.list(list) == [*path],
                _ => false,
            });
            let span = source.span(id);
            let test = Test { span, path: *path, nodes, reads_each, is_totalled, comparison, function, literals };
            // Where the path finds nothing, a function around it gives '', which is none of the message's values.
            let contexts = self.probe.filter(tree, *path, at.contexts)?;
            let at = at.among(&contexts);
            lines.extend(self.range(&test));
            let below = self.steps_below(nodes)?;
            let mended = match self.mend_by_a_step(&test, &below, at)? {
                None => self.mend(&test, at)?,
                mended => mended,
            };
            match mended {
                Some((line, found)) => {
                    lines.extend(self.no_value(&test, below).filter(|_| self.is_json(nodes[0])).map(|told| told.0));
                    lines.push(line);
                    edit = Some(found);
                }
                None => lines.extend(
                    self.no_value(&test, below)
                        .map(|(why, next)| why + " " + &next)
                        .or_else(|| self.unreadable(&test, &sides)),
                ),
            }
        }
        self.note(at, Finding::new(lines, edit));
        Ok(())
    }

    /// What is compared or passed. A list gives its subject once, and all its values.
    fn sides(&self, id: ExprId) -> (Vec<ExprId>, Option<Comparison>, Option<Function>) {
        let tree = &self.source.tree;
        match *tree.expr(id) {
            Expr::Compare(comparison, left, right) | Expr::CompareValues(comparison, left, right) => {
                (vec![left, right], Some(comparison), None)
            }
            Expr::Call(function, list) if tree.type_of(id) == Type::Boolean => {
                (tree.list(list).to_vec(), None, Some(function))
            }
            Expr::Or(list) => {
                let mut operands = tree.list(list).iter().map(|&operand| self.sides(operand));
                let (mut sides, comparison, _) = operands.next().unwrap_or_default();
                sides.extend(operands.filter_map(|(own, ..)| own.last().copied()));
                (sides, comparison, None)
            }
            _ => (vec![id], None, None),
        }
    }

    /// Whether it is a lone name that is no slip for another.
    fn is_bare_word(&self, id: ExprId, known: usize) -> bool {
        matches!(self.source.tree.expr(id), Expr::Path(Start::Context, _))
            && self.source.written(id).chars().all(|character| character.is_alphanumeric() || "-_.".contains(character))
            && self.findings[known..].last().is_some_and(|finding| finding.edit.is_none())
    }

    /// Says what one side of a test comes to.
    fn describe(&mut self, mut id: ExprId, paths: &[(ExprId, Vec<Node>)], at: At) -> Outcome<Option<String>> {
        let (source, tree) = (self.source, &self.source.tree);
        if let Expr::Call(Function::Date | Function::DateTime | Function::MaskedSubject | Function::MaskedTopic, list) =
            *tree.expr(id)
        {
            id = tree.list(list)[0];
        }
        let (name, count, values) = match paths.iter().find(|path| path.0 == id) {
            Some((_, nodes)) => {
                let values = nodes.iter().take(MOST_READ).map(|&node| quoted(self.probe.value(node))).collect();
                (self.path_name(id, nodes), nodes.len(), values)
            }
            None if tree.type_of(id) == Type::Nodes => return Ok(None),
            None if tree.type_of(id).is_items() => return self.describe_items(id, at),
            None => {
                let show = if tree.type_of(id) == Type::String { quoted } else { cut };
                let contexts = &at.contexts[..at.contexts.len().min(MOST_READ)];
                (code(source.written(id)), at.contexts.len(), self.probe.strings(tree, id, contexts, show)?)
            }
        };
        // Values that are cut short may differ further on.
        let are_alike = count <= MOST_READ && values.iter().all(|value| *value == values[0] && !value.contains("..."));
        Ok(Some(match (count, listed(values, MOST_LISTED)) {
            (1, value) => format!("{name} is {value}."),
            (_, value) if are_alike => format!("{name} has {}, all {value}.", counted(count, "value")),
            (_, values) if count > MOST_READ => {
                format!("{name} has {}, among them {values}.", counted(count, "value"))
            }
            (_, values) => format!("{name} has {}: {values}.", counted(count, "value")),
        }))
    }

    fn path_name(&self, id: ExprId, nodes: &[Node]) -> String {
        match nodes.first() {
            Some(&node) if is_context(self.source, id) && self.probe.name(node).is_some() => self.location(node),
            _ if is_context(self.source, id) => "`.`".into(),
            _ => code(self.source.written(id)),
        }
    }

    /// The least and the greatest number, where an ordering has too many values to list.
    fn range(&self, test: &Test) -> Option<String> {
        test.comparison
            .filter(|comparison| test.reads_each && !comparison.is_equality() && test.nodes.len() > MOST_LISTED)?;
        let values =
            test.nodes.iter().map(|&node| self.probe.value(node)).filter(|value| value.len() <= LONGEST_NUMBER);
        let numbers = values.map(number::parse).filter(|number| !number.is_nan()).map(|number| (number, number));
        let (least, most) = numbers.reduce(|range, next| (range.0.min(next.0), range.1.max(next.1)))?;
        Some(format!("The numbers run from {} to {}.", cut(&least.to_string()), cut(&most.to_string())))
    }

    /// Tries the test on what is inside the path's nodes, or for `text()` on all of the element's text.
    fn mend_by_a_step(&mut self, test: &Test, below: &[(String, Edit)], at: At) -> Outcome<Option<(String, Edit)>> {
        let (source, path) = (self.source, self.source.written(test.path));
        let before = if path == "." { String::new() } else { format!("{path}/") };
        let steps = below.iter().map(|(shown, step)| {
            let line = format!("The value that you look for is one step further, in {}.", code(shown));
            (line, format!("{before}{}", step.replacements[0].1), step.bindings.clone())
        });
        let whole = path.strip_suffix("text()").map(|element| {
            let line = "text() is only the text directly in an element, piece by piece. The element itself has it all.";
            (line.into(), element.strip_suffix('/').unwrap_or(".").into(), Vec::new())
        });
        let is_telling =
            !test.literals.is_empty() && test.comparison.is_none_or(|comparison| comparison == Comparison::Equal);
        for (line, subject, bindings) in steps.chain(whole).filter(|_| is_telling) {
            let Some(text) = source.replaced(test.span.clone(), &[(source.span(test.path), subject)]) else { break };
            let edit = Edit { bindings, ..Edit::of(test.span.clone(), text) };
            if self.holds(&edit, at.contexts)? {
                return Ok(Some((line, edit)));
            }
        }
        Ok(None)
    }

    /// Says so if the path ends at elements that have no value of their own, and where it could go on to.
    fn no_value(&self, test: &Test, below: Vec<(String, Edit)>) -> Option<(String, String)> {
        let (first, inside) = (*test.nodes.first()?, listed(below.into_iter().map(|step| step.0), 8));
        let all = |is: &dyn Fn(Node) -> bool| test.nodes.iter().take(MOST_READ).all(|&node| is(node));
        let why = match () {
            () if inside.is_empty() || !test.reads_each && test.function.is_none() => return None,
            () if all(&|node| self.probe.has_child_elements(node)) => match self.probe.json_type(first) {
                Some(JsonType::Object) => "is an object, so its value is the text of all its members joined",
                _ => "has others inside it, so its value is all their text joined",
            },
            () if all(&|node| self.probe.value(node).is_empty()) => "has no text",
            () => return None,
        };
        Some((format!("{} {why}.", self.location(first)), format!("One more step would reach {inside}.")))
    }

    /// The first small change that makes the test true, and why it does.
    fn mend(&mut self, test: &Test, at: At) -> Outcome<Option<(String, Edit)>> {
        let source = self.source;
        let (path_span, path) = (source.span(test.path), source.written(test.path));
        let (mut trials, is_self) = (self.trials(test), is_context(source, test.path));
        let hides_nodes = !test.reads_each && !test.is_totalled && !is_self && test.nodes.len() > 1;
        if hides_nodes {
            let line =
                "A function reads only the first node of a path. To try each, test `.` in a predicate on the path.";
            trials.insert(0, (line.into(), None, Vec::new()));
        }
        for (line, wrapper, changes) in trials {
            // A function around the path would read only its first node.
            let may_try_each = hides_nodes || wrapper.is_some() && !is_self && test.nodes.len() > 1;
            let is_first_enough = !(test.reads_each && may_try_each);
            for tries_each in
                [false, true].into_iter().filter(|&each| if each { may_try_each } else { is_first_enough })
            {
                let subject = if tries_each { "." } else { path };
                let subject = wrapper.map_or(subject.into(), |wrapper| format!("{wrapper}({subject})"));
                let changes = [&changes[..], &[(path_span.clone(), subject)]].concat();
                let Some(mut text) = source.replaced(test.span.clone(), &changes) else { continue };
                if tries_each {
                    let is_union = matches!(source.tree.expr(test.path), Expr::Union(_));
                    text = if is_union { format!("({path})[{text}]") } else { format!("{path}[{text}]") };
                }
                let edit = Edit::of(test.span.clone(), text);
                if self.holds(&edit, at.contexts)? {
                    return Ok(Some((line, edit)));
                }
            }
        }
        if let ([(span, wanted)], Some(Comparison::Equal), true) =
            (&test.literals[..], test.comparison, test.reads_each)
            && wanted.len() > 2
        {
            let word = &source.text[span.clone()];
            let text = if test.nodes.len() > 1 {
                format!("{path}[contains(., {word})]")
            } else {
                format!("contains({path}, {word})")
            };
            let edit = Edit::of(test.span.clone(), text);
            if self.holds(&edit, at.contexts)? {
                let line = "`=` compares the whole text. To look for a part of it, use contains().";
                return Ok(Some((line.into(), edit)));
            }
        }
        Ok(None)
    }

    /// Each has its reason, a function to put around the path, and other replacements.
    fn trials(&self, test: &Test) -> Vec<Trial> {
        let mut trials = Vec::new();
        if test.literals.is_empty() || test.comparison.is_some_and(|comparison| comparison != Comparison::Equal) {
            return trials;
        }
        let spaces = "White space counts: the text has spaces or line breaks that normalize-space() removes.";
        trials.push((spaces.into(), Some("normalize-space"), Vec::new()));
        let values = || test.nodes.iter().take(MOST_READ).map(|&node| self.probe.value(node));
        for (span, wanted) in test.literals.iter().filter(|_| test.reads_each) {
            let mut try_as = |line: String, text: String| trials.push((line, None, vec![(span.clone(), text)]));
            if !number::parse(wanted).is_nan() {
                try_as(
                    "In quotes, a number is compared as text. Without them it is compared as a number.".into(),
                    wanted.to_string(),
                );
            } else if *wanted == "null" && self.is_json(test.nodes[0]) {
                try_as("JSON's null reads as empty text.".into(), "''".into());
            } else if let Some((_, found)) = values().filter_map(|found| Some((slip(wanted, found)?, found))).min() {
                try_as(misspelt(wanted, found, quoted), literal(found));
            }
        }
        match (test.function, &test.literals[..]) {
            (Some(Function::Matches), [(pattern, _)]) => {
                let line = "Letter case matters, unless matches() has the flag 'i'.";
                trials.push((line.into(), None, vec![(pattern.end..pattern.end, ", 'i'".into())]));
            }
            (Some(Function::Matches), _) => {}
            (_, literals) => {
                let lowered: Vec<_> =
                    literals.iter().map(|(span, text)| (span.clone(), literal(&text.to_lowercase()))).collect();
                let line = "Letter case matters. To ignore it, compare lower-case() of the text with small letters.";
                if !test.reads_each && self.source.text[test.span.clone()].contains("lower-case(") {
                    trials.push((line.into(), None, lowered));
                } else {
                    trials.push((line.into(), Some("lower-case"), lowered));
                }
            }
        }
        trials
    }

    /// Says so if the path's text is not the kind of value that the test needs.
    fn unreadable(&self, test: &Test, sides: &[ExprId]) -> Option<String> {
        let tree = &self.source.tree;
        let has = |wanted: Type| sides.iter().any(|&side| tree.type_of(side) == wanted);
        let values = || test.nodes.iter().take(MOST_READ).map(|&node| self.probe.value(node));
        let first =
            |is_bad: &dyn Fn(&str) -> bool| values().find(|value| value.len() <= LONGEST_NUMBER && is_bad(value));
        let is_ordered = test.comparison.is_some_and(|comparison| !comparison.is_equality());
        let is_calculated = sides.iter().any(|&side| {
            matches!(tree.expr(side), Expr::Arithmetic(..) | Expr::Call(Function::Number | Function::Sum, _))
        });
        if has(Type::Date) {
            let value = first(&|value| Moment::parse(value).is_none())?;
            let advice = if number::parse(value).is_nan() {
                "A date looks like 2026-03-01T09:30:00Z."
            } else {
                "Compare it as a number."
            };
            Some(format!("{} is not a date. {advice}", quoted(value)))
        } else if test.function == Some(Function::InCidr) {
            let value = first(&|value| value.contains('/') || Network::around(value).is_none())?;
            Some(format!("{} is not an IP address.", quoted(value)))
        } else if is_calculated || test.reads_each && (is_ordered || has(Type::Number)) {
            let value = first(&|value| number::parse(value).is_nan())?;
            let advice = match value.trim_matches(is_space) {
                _ if Moment::parse(value).is_some() => "Compare dates with xs:dateTime() on both sides.",
                "" => "Empty text does not count as 0.",
                "true" | "false" => "Compare it with 'true' or 'false'.",
                _ => "A number has no unit, currency sign or comma.",
            };
            Some(format!("{} is not a number. {advice}", quoted(value)))
        } else {
            None
        }
    }
}

type Trial = (String, Option<&'static str>, Vec<(Span, String)>);
