//! Applies the edits that a trace proposes until the expression matches, and writes the explanation.

use super::source::{Edit, Source};
use super::trace::{Finding, Row, RowKind, Trace};
use super::wording::{code, counted, cut_at, number, page, printable, quoted};
use super::{Explanation, Suggestion, Verdict};
use crate::expression::Type;
use crate::expression::eval::probe::{Node, Probe};

const MOST_EDITS: usize = 12;
const MOST_FINDINGS: usize = 5;
/// An edit may bring in no longer text from the message.
const LONGEST_EDIT: usize = 500;
const LONGEST_SHOWN_SUGGESTION: usize = 2000;

pub(super) fn explain(source: &Source, verdict: Verdict, probe: &mut Probe) -> Explanation {
    let mut trace = Trace::of(source, probe, verdict == Verdict::NoMatch);
    let selected = (verdict == Verdict::Match).then(|| selection(&mut trace)).flatten();
    let Trace { rows, findings, stopped_at, is_cut, .. } = trace;
    let heading = match verdict {
        Verdict::Match => "Match.",
        Verdict::NoMatch => "No match.",
        Verdict::Undecided => "Undecided: it may or may not match.",
    };
    let mut paragraphs = vec![vec![heading.to_owned()], table(&rows, is_cut)];
    let (mut told, mut suggestion) = (Told::default(), None);
    match verdict {
        Verdict::Match => {
            paragraphs.extend(selected.map(|line| vec![line]));
            told.add(findings.iter().filter(|finding| finding.is_news), None);
            let slips = findings.iter().filter(|finding| finding.edit.is_some());
            told.add(slips, Some("It matches, but one part may not do what you meant:"));
        }
        Verdict::NoMatch => {
            told.add(findings.iter().filter(|finding| finding.is_decisive), None);
            suggestion = suggest(source, findings, probe, &mut told);
        }
        Verdict::Undecided => paragraphs.push(vec![
            format!("It needs more than its work budget, which is {} steps on this message.", number(probe.limit)),
            "The usual cause is a predicate that goes through much of the message again for each node.".into(),
            "Narrow the steps before it, or raise the limit (work_budget).".into(),
        ]),
    }
    paragraphs.extend(stopped_at.map(|part| vec![format!("The work ran out at `{part}`, so the counts end there.")]));
    paragraphs.extend(told.paragraphs);
    paragraphs.extend(suggestion.as_ref().map(offer));
    let text = page(paragraphs);
    Explanation { verdict, steps: rows.into_iter().map(|row| row.step).collect(), suggestion, text }
}

fn table(rows: &[Row], is_cut: bool) -> Vec<String> {
    let width = rows.iter().map(|row| 2 * row.step.depth + row.step.text.chars().count()).max().unwrap_or(0);
    let line = |Row { step, kind, is_loss }: &Row| {
        let count = match kind {
            RowKind::Step => counted(step.kept, "node"),
            RowKind::Predicate => format!("keeps {} of {}", number(step.kept), number(step.given)),
            RowKind::Condition if step.given == 1 => (step.kept == 1).to_string(),
            RowKind::Condition => format!("true for {} of {}", number(step.kept), number(step.given)),
        };
        let mark = match kind {
            _ if !is_loss => "",
            RowKind::Condition => "  <- fails here",
            _ => "  <- lost here",
        };
        format!("  {:width$}  {count}{mark}", "  ".repeat(step.depth) + &step.text)
    };
    rows.iter().map(line).chain(is_cut.then(|| "  (other parts are not shown)".into())).collect()
}

/// What a path that matches has found.
fn selection(trace: &mut Trace) -> Option<String> {
    let tree = Some(&trace.source.tree).filter(|tree| tree.type_of(tree.root()) == Type::Nodes)?;
    let nodes = trace.probe.select(tree, tree.root(), &[Node::DOCUMENT]).ok()?;
    let (first, probe) = (*nodes.first()?, &trace.probe);
    let shown = match probe.name(first) {
        Some(_) if probe.has_child_elements(first) => trace.location(first),
        Some(_) => format!("{}, with the value {}", trace.location(first), quoted(probe.value(first))),
        None if first == Node::DOCUMENT => "the whole message".into(),
        None => format!("the value {}", quoted(probe.value(first))),
    };
    Some(match nodes.len() {
        1 => format!("It selects {shown}."),
        count => format!("It selects {}. The first is {shown}.", counted(count, "node")),
    })
}

/// The findings to print, each once.
#[derive(Default)]
struct Told {
    paragraphs: Vec<Vec<String>>,
    /// The first line of each, or its namespace.
    keys: Vec<String>,
}

impl Told {
    fn add<'f>(&mut self, findings: impl IntoIterator<Item = &'f Finding>, mut heading: Option<&str>) {
        for finding in findings {
            let key = finding.namespace.as_ref().unwrap_or(&finding.lines[0]);
            if !self.keys.contains(key) && self.keys.len() < MOST_FINDINGS {
                self.keys.push(key.clone());
                self.paragraphs
                    .push(heading.take().map(String::from).into_iter().chain(finding.lines.clone()).collect());
            }
        }
    }
}

/// Whether what it brings in can be shown as it is, so that the reader types what was checked.
fn can_show(edit: &Edit, source: &Source) -> bool {
    let hidden = |text: &str| printable(text).len().abs_diff(text.len());
    let adds_little = |old: &str, new: &str| new.len() <= old.len() + LONGEST_EDIT && hidden(new) <= hidden(old);
    edit.replacements.iter().all(|(old, new)| adds_little(&source.text[old.clone()], new))
        && edit.bindings.iter().all(|(prefix, uri)| adds_little("", prefix) && adds_little("", uri))
}

fn matches(source: &Source, probe: &mut Probe) -> Option<bool> {
    Some(!probe.filter(&source.tree, source.tree.root(), &[Node::DOCUMENT]).ok()?.is_empty())
}

fn suggest(original: &Source, mut findings: Vec<Finding>, probe: &mut Probe, told: &mut Told) -> Option<Suggestion> {
    const NEXT: Option<&str> = Some("With that corrected:");
    let mut mended: Option<(Source, bool)> = None;
    for _ in 0..MOST_EDITS {
        let source = mended.as_ref().map_or(original, |(source, _)| source);
        findings.retain(|finding| finding.is_decisive);
        let next = findings.iter().find_map(|finding| {
            Some((finding, source.edited(finding.edit.as_ref().filter(|edit| can_show(edit, source))?)?))
        });
        let Some((finding, next)) = next else {
            told.add(&findings, NEXT);
            break;
        };
        let Some(holds) = matches(&next, probe) else { break };
        told.add([finding], NEXT);
        findings = if holds { Vec::new() } else { Trace::of(&next, probe, true).findings };
        mended = Some((next, holds));
    }
    let (mended, matches) = mended?;
    let (old, new) = (&original.namespaces, &mended.namespaces);
    let cleared = (old.get("").is_some() && new.get("").is_none()).then_some(("", ""));
    let changed = cleared.into_iter().chain(new.iter().filter(|&(prefix, uri)| old.get(prefix) != Some(uri)));
    let bindings = changed.map(|(prefix, uri)| (prefix.into(), uri.into())).collect();
    Some(Suggestion { xpath: mended.text, bindings, matches })
}

fn offer(suggestion: &Suggestion) -> Vec<String> {
    let heading = if suggestion.matches { "This matches:" } else { "This is corrected, but still does not match:" };
    let mut lines = vec![heading.to_owned()];
    let xpath = cut_at(&suggestion.xpath, LONGEST_SHOWN_SUGGESTION);
    lines.extend(xpath.lines().map(|line| format!("  {}", line.replace('\t', " "))));
    lines.extend(suggestion.bindings.iter().map(|binding| match (&*binding.0, &*binding.1) {
        ("", "") => "  with no default namespace".into(),
        ("", uri) => format!("  with the default namespace {uri}"),
        (prefix, uri) => format!("  with the prefix {} bound to {uri}", code(prefix)),
    }));
    lines
}
