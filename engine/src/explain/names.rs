//! Looks at what the message has where a step finds nothing.

use foldhash::HashSet;

use super::namespaces::place;
use super::source::{Edit, Span};
use super::trace::{At, Finding, Loss, Outcome, Trace};
use super::wording::{code, cut, listed, literal, misspelt, quoted, slip};
use crate::engine::hint;
use crate::expression::eval::probe::Node;
use crate::expression::{Axis, NodeTest, Step, Text, is_space};

const MOST_LISTED: usize = 12;
/// Only so many distinct names are compared for their spelling.
const MOST_COMPARED: usize = 5000;

/// The name of an element or an attribute, and the first node that has it.
#[derive(Clone, Copy)]
pub(super) struct Name<'d> {
    pub(super) uri: &'d str,
    pub(super) local: &'d str,
    pub(super) written: &'d str,
    pub(super) is_attribute: bool,
    pub(super) node: Node,
}

impl Name<'_> {
    pub(super) fn shown(&self) -> String {
        format!("{}{}", if self.is_attribute { "@" } else { "" }, cut(self.written))
    }
}

impl<'d> Trace<'_, '_, 'd> {
    /// Whether the document of a node is JSON.
    pub(super) fn is_json(&self, node: Node) -> bool {
        self.probe.tape_of(node).is_json()
    }

    fn name(&self, node: Node) -> Option<Name<'d>> {
        let (names, (id, is_attribute)) = (self.probe.tape_of(node).names(), self.probe.name(node)?);
        Some(Name { uri: names.uri(id), local: names.local(id), written: names.qualified(id), is_attribute, node })
    }

    /// The distinct names of what `path` selects.
    pub(super) fn names_at(&mut self, path: &str, origins: &[Node]) -> Outcome<Vec<Name<'d>>> {
        let (nodes, mut seen) = (self.select(path, origins)?, HashSet::default());
        let firsts = nodes
            .into_iter()
            .filter(|&node| seen.insert((self.probe.tape_of(node).names().generation(), self.probe.name(node))));
        Ok(firsts.filter_map(|node| self.name(node)).collect())
    }

    /// The names from below the nearest of `origins` down to `node`.
    fn way_to(&self, node: Node, origins: &[Node]) -> Vec<Name<'d>> {
        let above = |&node: &Node| self.probe.parent(node).filter(|parent| origins.binary_search(parent).is_err());
        let mut way: Vec<_> = std::iter::successors(Some(node), above).filter_map(|node| self.name(node)).collect();
        way.reverse();
        way
    }

    /// Where a node is, in the message's own spelling.
    pub(super) fn location(&self, node: Node) -> String {
        let mut steps: Vec<_> = self.way_to(node, &[]).iter().map(Name::shown).collect();
        if steps.is_empty() && node != Node::DOCUMENT && self.probe.is_top(node) {
            return "that document".into();
        } else if steps.len() > 10 {
            steps.splice(3..steps.len() - 5, ["...".into()]);
        }
        format!("/{}", steps.join("/"))
    }

    /// Writes `before` and the steps of `way` in place of `span`.
    fn edit_to(&self, span: Span, before: &str, way: &[Name]) -> Option<Edit> {
        let mut edit = Edit::default();
        let mut step =
            |name: &Name| ["", "@"][usize::from(name.is_attribute)].to_owned() + &self.spell(*name, &mut edit);
        let steps: Vec<_> = way.iter().take(MOST_LISTED).map(&mut step).collect();
        edit.replacements.push((span, format!("{before}{}", steps.join("/"))));
        (way.len() <= MOST_LISTED).then_some(edit)
    }

    pub(super) fn explain_loss(&mut self, loss: &Loss, at: At) -> Outcome {
        let (source, piece) = (self.source, &self.source.text[loss.piece.clone()]);
        let step = piece.trim_start_matches('/');
        let is_glued = piece.starts_with('?') && loss.piece.start > loss.path_start;
        let slashes = if is_glued { "/" } else { &piece[..piece.len() - step.len()] };
        let place = match loss.origins {
            [Node::DOCUMENT] if slashes == "//" => "in the message".into(),
            [Node::DOCUMENT] => "at the top of the message".into(),
            _ if matches!(loss.step.axis, Axis::Child | Axis::Attribute) => {
                format!("in {}", self.location(loss.origins[0]))
            }
            _ => format!("from {}", self.location(loss.origins[0])),
        };
        let mut lines = vec![format!("There is no {} {place}.", code(step))];
        let axis = match step.split_once("::") {
            _ if loss.step.axis == Axis::Attribute => "@".into(),
            Some((axis, _)) if loss.step.axis != Axis::Child => format!("{axis}::"),
            _ => String::new(),
        };
        let from = if slashes == "//" { ".//" } else { "" };
        let there = self.names_at(&format!("{from}{axis}*"), loss.origins)?;
        if let Some(finding) = self.other_key(loss, step.trim(), slashes)? {
            lines.extend(finding.lines);
            self.note(at, Finding::new(lines, finding.edit));
            return Ok(());
        }
        if let NodeTest::Name { uri, local: Some(local) } = loss.step.test
            && let Some(span) = source.name_span(local)
        {
            let (uri, local) = (uri.map(|uri| source.tree.str(uri)), source.tree.str(local));
            if let Some(hint) = hint::between([(uri, local)], there.iter().map(|name| (name.uri, name.local)))
                && let Some(&found) = there.iter().find(|name| name.local == local)
            {
                let finding = self.other_namespace(found, &hint.in_subscriptions, span)?;
                self.note(at, finding);
                return Ok(());
            }
            let finding = match self.other_notation(loss, local, span.clone(), at)? {
                None => self.other_name_or_place(loss, local, span, slashes, &there)?,
                finding => finding,
            };
            if let Some(finding) = finding {
                lines.extend(finding.lines);
                self.note(at, Finding::new(lines, finding.edit));
                return Ok(());
            }
        }
        lines.extend(self.what_is_there(loss, &there)?);
        let edit = self.through_text(loss).map(|(line, edit)| (lines.push(line), edit).1);
        self.note(at, Finding::new(lines, edit));
        Ok(())
    }

    /// The path goes on from a string that looks like a message.
    fn through_text(&self, loss: &Loss) -> Option<(String, Edit)> {
        let is_text = |&&origin: &&Node| !self.probe.has_child_elements(origin) && loss.step.axis == Axis::Child;
        let mut texts = loss.origins.iter().filter(is_text).map(|&origin| self.probe.value(origin).trim_start());
        let text = texts.find(|text| text.starts_with(['{', '[', '<']))?;
        let function = if text.starts_with('<') { "parse-xml" } else { "parse-json" };
        let before = loss.path_start..loss.piece.start;
        let call = if before.is_empty() { "(.)/".into() } else { format!("({})", &self.source.text[before.clone()]) };
        let mut line = format!("A path leads into text only through {function}()");
        line += if loss.origins.len() > 1 {
            ", which reads the first node. To try each, call it in a predicate."
        } else {
            "."
        };
        Some((line, Edit::of(before, format!("{function}{call}"))))
    }

    /// A JSON key that the step spells but XPath reads in another way, or one that a key after `?` is a slip for.
    fn other_key(&mut self, loss: &Loss, step: &str, slashes: &str) -> Outcome<Option<Finding>> {
        let NodeTest::Name { local: Some(local), .. } = loss.step.test else { return Ok(None) };
        if !self.is_json(loss.origins[0]) || !step.contains(['?', '@', ':']) {
            return Ok(None);
        }
        let keys = self.names_at(if slashes == "//" { ".//*" } else { "*" }, loss.origins)?;
        let (wanted, mut keys) = (self.source.tree.str(local), keys.into_iter().take(MOST_COMPARED));
        let found = if step.starts_with('?') {
            let nearest = keys.filter_map(|key| Some((slip(wanted, key.local)?, key))).min_by_key(|near| near.0);
            nearest.map(|(_, key)| (misspelt(wanted, key.local, code), key))
        } else {
            let sign = if step.starts_with('@') { "`@` as an attribute" } else { "a colon as the end of a prefix" };
            let line = format!("The message has that key, but XPath reads {sign}. Write the key in quotes, after `?`.");
            keys.find(|key| key.local == step).map(|key| (line, key))
        };
        Ok(found.map(|(line, key)| Finding::new([line], self.edit_to(loss.piece.clone(), slashes, &[key]))))
    }

    fn what_is_there(&mut self, loss: &Loss, there: &[Name]) -> Outcome<Vec<String>> {
        let (are_several, mut lines) = (loss.origins.len() > 1, Vec::new());
        let text = || {
            let mut values = loss.origins.iter().map(|&origin| self.probe.value(origin).trim_start_matches(is_space));
            values.find(|value| !value.is_empty())
        };
        if let NodeTest::Name { uri: Some(uri), local: None } = loss.step.test
            && let Some(other) = there.first()
        {
            let [wanted, found] = [self.source.tree.str(uri), other.uri].map(place);
            lines.push(format!("The step looks in {wanted}, and {} is in {found}.", code(other.written)));
        } else if loss.step.test == NodeTest::Text && !there.is_empty() {
            lines.push(
                "text() is only the text directly in an element. The element itself has all the text inside it.".into(),
            );
        } else if !there.is_empty() {
            lines.push(format!("What is there: {}.", listed(there.iter().map(Name::shown), MOST_LISTED)));
        } else if loss.step.axis == Axis::Attribute {
            lines.push(
                if self.is_json(loss.origins[0]) { "JSON has no attributes." } else { "It has no attributes." }.into(),
            );
        } else if loss.step.axis != Axis::Child {
            return Ok(lines);
        } else if let Some(text) = text() {
            let subject = if are_several { "They hold only text, such as" } else { "It holds only the text" };
            lines.push(format!("{subject} {}.", quoted(text)));
            return Ok(lines);
        } else {
            let subject = if are_several { "They are" } else { "It is" };
            let is_member = self.is_json(loss.origins[0]) && !self.probe.is_top(loss.origins[0]);
            lines.push(format!("{subject} {}.", if is_member { "null or empty" } else { "empty" }));
        }
        if self.is_json(loss.origins[0]) && loss.step.axis == Axis::Child {
            lines.push("(An empty array counts as absent.)".into());
        }
        Ok(lines)
    }

    /// The steps to the children and attributes of `nodes`, each as it is shown, and as an edit that writes it.
    pub(super) fn steps_below(&mut self, nodes: &[Node]) -> Outcome<Vec<(String, Edit)>> {
        let names = self.names_at("* | @*", &nodes[..nodes.len().min(100)])?;
        let step = |name: &Name| Some((name.shown(), self.edit_to(0..0, "", &[*name])?));
        Ok(names.iter().take(2 * MOST_LISTED).filter_map(step).collect())
    }

    /// Dots for slashes, or a slash too many at the start of a predicate.
    fn other_notation(&mut self, loss: &Loss, local: &str, span: Span, at: At) -> Outcome<Option<Finding>> {
        let piece = &self.source.text[loss.piece.clone()];
        let is_restart =
            loss.piece.start == loss.path_start && span.start == loss.piece.start + 1 && piece.starts_with('/');
        let (line, edit, origins) = if local.contains('.') {
            ("Steps are joined with `/`, not with dots.", Edit::of(span, local.replace('.', "/")), loss.origins)
        } else if is_restart && at.contexts != loss.origins {
            let line = "In a predicate, a path that starts with `/` starts again at the top. Leave the `/` out.";
            (line, Edit::of(loss.piece.clone(), &piece[1..]), at.contexts)
        } else {
            return Ok(None);
        };
        Ok(self.holds(&edit, origins)?.then(|| Finding::new([line.into()], Some(edit))))
    }

    /// Tries the likelier slips first.
    fn other_name_or_place(
        &mut self,
        loss: &Loss,
        local: &str,
        span: Span,
        slashes: &str,
        there: &[Name<'d>],
    ) -> Outcome<Option<Finding>> {
        let distances = there.iter().take(MOST_COMPARED).filter_map(|name| Some((slip(local, name.local)?, *name)));
        let nearest = distances.min_by_key(|(distance, _)| *distance).map(|(distance, name)| {
            let mut edit = Edit::default();
            let spelt = self.spell(name, &mut edit);
            edit.replacements.push((span, spelt));
            (distance, Finding::new([misspelt(local, name.local, code)], Some(edit)))
        });
        let (is_attribute, is_plain) =
            (loss.step.axis == Axis::Attribute, matches!(loss.step.axis, Axis::Child | Axis::Attribute));
        if let Some((0, finding)) = nearest {
            return Ok(Some(finding));
        }
        let named = |path: &str| format!("{path}*:{local}");
        if is_plain {
            let other = named(["@", "", ".//@", ".//"][usize::from(is_attribute) + 2 * usize::from(slashes == "//")]);
            if let Some(&name) = self.names_at(&other, loss.origins)?.first() {
                let line = match (is_attribute, self.is_json(loss.origins[0])) {
                    (true, true) => "JSON has no attributes: write a member's name without `@`.".into(),
                    (true, false) => {
                        format!("{} is an element there, not an attribute: write it without `@`.", code(local))
                    }
                    (false, _) => {
                        format!("{} is an attribute there, not an element: write `@` before it.", code(local))
                    }
                };
                return Ok(Some(Finding::new([line], self.edit_to(loss.piece.clone(), slashes, &[name]))));
            }
            let below = self.select(&format!("{} | {}", named(".//"), named(".//@")), loss.origins)?;
            let ways = below.iter().take(100).map(|&node| self.way_to(node, loss.origins));
            if let Some(way) = ways.min_by_key(Vec::len).filter(|way| way.len() > 1) {
                let mut lines = vec![format!("It is deeper down, at {}.", self.location(way[way.len() - 1].node))];
                lines.push(if self.is_json(loss.origins[0]) && way[0].local == "item" {
                    "The items of an array that has no key are named `item`.".into()
                } else {
                    "A step goes down one level. Name each level, or write `//` for any number of them.".into()
                });
                // A near name on the spot is likelier than the same name far away.
                if nearest.is_none() || way.len() == 2 {
                    return Ok(Some(Finding::new(lines, self.edit_to(loss.piece.clone(), slashes, &way))));
                }
            }
        }
        if let Some((_, finding)) = nearest {
            return Ok(Some(finding));
        }
        if let Some(finding) = self.step_too_many(loss, local, there) {
            return Ok(Some(finding));
        }
        let top = self.probe.tops_of(&loss.origins[..1]);
        let elsewhere = self.names_at(&named(if is_attribute { "//@" } else { "//" }), &top)?;
        let Some(name) = elsewhere.first() else { return Ok(None) };
        let mut lines = self.what_is_there(loss, there)?;
        let searched = self.location(loss.origins[0]);
        lines.push(match self.probe.parent(name.node).filter(|_| is_plain) {
            Some(parent) if self.location(parent) == searched => {
                format!("Another {searched} has one, but the steps before this one do not keep it.")
            }
            _ => format!("The message has one elsewhere, at {}.", self.location(name.node)),
        });
        Ok(Some(Finding::new(lines, None)))
    }

    /// The step after it would find something without it.
    fn step_too_many(&self, loss: &Loss, local: &str, there: &[Name]) -> Option<Finding> {
        let (tree, is_top) = (&self.source.tree, loss.origins == [Node::DOCUMENT]);
        let next: Option<Text> = match loss.next {
            Some(Step { axis: Axis::Child, test: NodeTest::Name { local, .. }, .. }) => local,
            _ => None,
        };
        let is_next_there = next.is_some_and(|next| there.iter().any(|name| name.local == tree.str(next)));
        let is_item = self.is_json(loss.origins[0]) && local == "item" && !is_top;
        let has_predicates = !tree.list(loss.step.predicates).is_empty();
        let line = match () {
            () if loss.step.axis != Axis::Child => return None,
            () if is_item => "A JSON array is its key, repeated for each item. It has no level for the items.".into(),
            () if !is_next_there => return None,
            () if self.is_json(loss.origins[0]) && is_top => {
                "JSON has no root element: a path starts with a top-level key.".into()
            }
            // Two roots, as of RSS and Atom, are two formats.
            () if is_top => return None,
            () => format!("{} is directly there, so this step is one too many.", code(tree.str(next?))),
        };
        let is_first = loss.piece.start == loss.path_start;
        let dropped = if is_first && !self.source.text[loss.piece.clone()].starts_with('/') { "." } else { "" };
        Some(Finding::new([line], (is_item || !has_predicates).then(|| Edit::of(loss.piece.clone(), dropped))))
    }

    pub(super) fn explain_property(&mut self, wanted: &str, span: Span, at: At) {
        let passed = || self.probe.document().properties().iter().take(MOST_COMPARED).map(|&(name, _)| name);
        let nearest = passed().filter_map(|name| Some((slip(wanted, name)?, name))).min();
        let edit = nearest.map(|(_, name)| {
            Edit::of(
                span,
                if name.chars().all(char::is_alphabetic) { format!("${name}") } else { format!("${}", literal(name)) },
            )
        });
        self.note(at, Finding::new(self.no_property(wanted), edit));
    }

    pub(super) fn no_property(&self, wanted: &str) -> Vec<String> {
        let passed = self.probe.document().properties();
        let others = match passed {
            [] => format!("Pass it with --property {}=VALUE, or in a library call's properties.", cut(wanted)),
            _ => format!(
                "What was passed: {}.",
                listed(passed.iter().take(MOST_COMPARED).map(|own| code(own.0)), MOST_LISTED)
            ),
        };
        vec![format!("No property {} was passed beside the message.", code(wanted)), others]
    }
}
