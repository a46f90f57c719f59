//! Explains a pattern or a selector by its own clauses, each of which is run by itself.

use super::source::Source;
use super::trace::{Finding, NO_OBJECT, Outcome, Row, RowKind, Trace};
use super::wording::{code, cut, listed, misspelt, printable, quoted, slip};
use super::{ExplainedStep, names};
use crate::document::JsonType;
use crate::expression::eval::OverBudget;
use crate::expression::eval::probe::Node;
use crate::expression::{Clause, Language, normalize_space, number, push_literal, with_stack_for};

const MOST_LISTED: usize = 5;
/// So many values of a field are looked at.
const MOST_READ: usize = 1000;

impl Trace<'_, '_, '_> {
    pub(super) fn clauses(&mut self, language: Language, most: usize, is_miss: bool) -> Outcome {
        let source = self.source;
        let (depth, bytes) = (source.options.max_expression_depth, source.options.max_expression_bytes);
        let (clauses, are_all) =
            with_stack_for(depth.min(source.text.len()), || language.clauses(&source.text, most, bytes));
        self.is_cut = !are_all;
        // For each depth, whether the miss comes from the clause that is open there.
        let mut are_decisive = vec![is_miss];
        for clause in &clauses {
            let words: Vec<_> = normalize_space(&source.text[clause.span.clone()]).collect();
            let text = printable(&cut(&words.join(" ")));
            self.stopped_at = Some(text.clone());
            let holds = self.is_true(&clause.xpath)?;
            are_decisive.truncate(clause.depth + 1);
            let is_decisive = !holds && are_decisive[clause.depth];
            are_decisive.push(is_decisive);
            let step = ExplainedStep { text, depth: clause.depth, given: 1, kept: holds.into() };
            self.rows.push(Row { step, kind: RowKind::Condition, is_loss: is_decisive && !clause.subjects.is_empty() });
            if is_decisive {
                let lines = match language {
                    Language::Pattern => self.fields(clause)?,
                    Language::Selector => self.properties(clause),
                };
                self.findings.extend((!lines.is_empty()).then(|| Finding { is_decisive, ..Finding::new(lines, None) }));
            }
        }
        if is_miss && self.findings.is_empty() && !self.is_cut {
            let line = match language {
                Language::Pattern => {
                    "Each part holds by itself, but the fields under one array must hold on the same item."
                }
                Language::Selector => {
                    "What fails tests no property. To see into an XPATH, explain its expression alone."
                }
            };
            self.findings.push(Finding { is_decisive: true, ..Finding::new([line.into()], None) });
        }
        Ok(())
    }

    fn is_true(&mut self, xpath: &str) -> Outcome<bool> {
        self.probe.pay(xpath.len())?;
        let Source { tree, .. } = self.source.beside(xpath).ok_or(OverBudget)?;
        Ok(!self.probe.filter(&tree, tree.root(), &[Node::DOCUMENT])?.is_empty())
    }

    /// Says what the event has for a field that fails.
    fn fields(&mut self, clause: &Clause) -> Outcome<Vec<String>> {
        let Some(event) = self.probe.flattened()? else {
            return Ok(vec![NO_OBJECT.into()]);
        };
        let Some(name) = clause.subjects.first() else { return Ok(Vec::new()) };
        let (mut nodes, mut above) = (vec![event], None);
        for key in name.split('.') {
            let mut step = String::from("?");
            push_literal(&mut step, key);
            let found = self.select(&step, &nodes)?;
            if found.is_empty() {
                return self.missing_key(above, key, &nodes);
            }
            (nodes, above) = (found, Some(&name[..above.map_or(0, |above: &str| above.len() + 1) + key.len()]));
        }
        nodes.truncate(MOST_READ);
        let types = || nodes.iter().filter_map(|&node| self.probe.json_type(node));
        let values = nodes.iter().map(|&node| match (self.probe.json_type(node), self.probe.value(node)) {
            (Some(JsonType::String), text) => serde_json::Value::from(cut(text)).to_string(),
            (Some(JsonType::Object), _) => "an object".into(),
            (Some(JsonType::Null), _) => "null".into(),
            (_, text) => cut(text),
        });
        let mut lines = vec![format!("{} is {}.", code(name), listed(values, MOST_LISTED))];
        if types().all(|own| own == JsonType::Object) {
            lines.push("A list of values matches no object, and neither does `exists`. Name a key inside it.".into());
        } else if let [wanted, ..] = clause.types[..]
            && let Some(found) = types().next().filter(|_| types().all(|own| !clause.types.contains(&own)))
        {
            lines.push(format!("Types count: that is of type {}, not {}.", found.name(), wanted.name()));
        }
        Ok(lines)
    }

    fn missing_key(&mut self, above: Option<&str>, key: &str, parents: &[Node]) -> Outcome<Vec<String>> {
        let place = above.map_or("at the top of the message".into(), |above| format!("in {}", code(above)));
        let (there, mut lines) = (self.names_at("*", parents)?, vec![format!("There is no {} {place}.", code(key))]);
        let nearest = there.iter().take(MOST_READ).filter_map(|name| Some((slip(key, name.local)?, name.local))).min();
        lines.extend(match nearest {
            Some((_, found)) => Some(misspelt(key, found, code)),
            None if there.is_empty() => None,
            None => Some(format!("What is there: {}.", listed(there.iter().map(names::Name::shown), 12))),
        });
        Ok(lines)
    }

    /// Says what was passed for the properties of a condition that is not true.
    fn properties(&self, clause: &Clause) -> Vec<String> {
        let (passed, mut lines) = (self.probe.document().properties(), Vec::new());
        for name in clause.subjects.iter().take(MOST_LISTED) {
            let values = || passed.iter().filter(|own| own.0 == name).take(MOST_READ).map(|own| own.1);
            let own = if values().next().is_none() {
                let mut own = self.no_property(name);
                own.push(
                    "A comparison with a missing property is unknown, and so is NOT of it. IS NULL tests for that."
                        .into(),
                );
                own
            } else if clause.types.contains(&JsonType::Number) && values().all(|value| number::parse(value).is_nan()) {
                vec![format!("{} is {}, which is no number.", code(name), listed(values().map(quoted), MOST_LISTED))]
            } else {
                vec![format!("{} is {}.", code(name), listed(values().map(quoted), MOST_LISTED))]
            };
            own.into_iter().for_each(|line| lines.extend((!lines.contains(&line)).then_some(line)));
        }
        lines
    }
}
