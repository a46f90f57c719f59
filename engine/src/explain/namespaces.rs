//! Says that a name is in another namespace, and writes names with the prefixes that they need.

use foldhash::HashSet;

use super::names::Name;
use super::source::{Edit, Span};
use super::trace::{Finding, Outcome, Trace};
use super::wording::{code, cut_at, literal};
use crate::engine::hint;
use crate::expression::eval::probe::Node;
use crate::expression::{Axis, Expr, ExprId, NodeTest};
use crate::results::Spelling;

impl<'d> Trace<'_, '_, 'd> {
    /// A name test for `name`. A prefix that it needs is added to `edit`.
    pub(super) fn spell(&self, name: Name, edit: &mut Edit) -> String {
        let (Name { uri, local, .. }, bound) = (name, &self.source.namespaces);
        let prefixes = Some(bound).filter(|_| !self.source.options.ignore_namespaces);
        match Spelling::of(uri, local, name.is_attribute, prefixes) {
            Spelling::Key => return format!("?{}", literal(local)),
            Spelling::Local => return local.into(),
            Spelling::Prefixed(prefix) => return format!("{prefix}:{local}"),
            Spelling::Unbound if uri.is_empty() => return format!("Q{{}}{local}"),
            Spelling::Unbound => {}
        }
        let added = edit.bindings.iter().map(|(prefix, uri)| (&**prefix, &**uri));
        let known: Vec<_> = bound.iter().chain(added).chain(bound.get("xml").map(|uri| ("xml", uri))).collect();
        if let Some((prefix, _)) = known.iter().find(|known| !known.0.is_empty() && known.1 == uri) {
            return format!("{prefix}:{local}");
        }
        let own = name.written.split_once(':').map(|(prefix, _)| prefix.to_owned());
        let mut prefixes = own.into_iter().chain(["ns".into()]).chain((2..).map(|number| format!("ns{number}")));
        let prefix = prefixes.find(|prefix| known.iter().all(|known| known.0 != prefix)).unwrap_or_default();
        edit.bindings.push((prefix.clone(), uri.into()));
        format!("{prefix}:{local}")
    }

    pub(super) fn other_namespace(&mut self, found: Name<'d>, wanted: &str, span: Span) -> Outcome<Finding> {
        let written = &self.source.text[span.clone()];
        let mut lines = vec![
            format!("The message has {}, but in {}.", code(&found.shown()), place(found.uri)),
            format!("The expression's {} looks for it in {}.", code(written), place(wanted)),
        ];
        lines.push(match (wanted, found.uri) {
            _ if self.is_json(found.node) => {
                "JSON has no namespaces, so its names take no prefix and no default namespace.".into()
            }
            (_, "") if found.is_attribute => {
                "An attribute without a prefix is in no namespace, whatever its element is in.".into()
            }
            (_, "") => "A prefix, or a default namespace, finds only names that are in that namespace.".into(),
            ("", _) => format!(
                "A namespace, which the message sets with xmlns, is part of a name. Bind it, or write {} for any.",
                code(&format!("{}*:{}", if found.is_attribute { "@" } else { "" }, found.local))
            ),
            _ => "The two URIs must be the same, letter for letter. The prefixes need not be.".into(),
        });
        let edit = self.edit_namespace(found, wanted, span)?;
        Ok(Finding { namespace: Some(found.uri.into()), ..Finding::new(lines, Some(edit)) })
    }

    /// Mends the name test at `span`, and its fellows: one under `not()` or `or` would stay wrong unnoticed.
    fn edit_namespace(&mut self, found: Name<'d>, wanted: &str, span: Span) -> Outcome<Edit> {
        let (written, mut edit) = (&self.source.text[span.clone()], Edit::default());
        let all = if found.is_attribute { Vec::new() } else { self.names_at("//*", &[Node::DOCUMENT])? };
        let has: HashSet<_> = all.iter().flat_map(|name| [(None, name.local), (Some(name.uri), name.local)]).collect();
        let has = |uri: Option<&str>, local: &str| has.contains(&(uri, local));
        let fellows: Vec<_> = self.element_tests(wanted).filter(|_| !found.is_attribute).collect();
        let is_unused = !found.is_attribute && all.iter().all(|name| name.uri != wanted);
        let can_move = |local| !has(Some(wanted), local) && (has(Some(found.uri), local) || !has(None, local));
        let all_move = !found.is_attribute && fellows.iter().all(|(local, _)| can_move(local));
        let can_bind = match written.split_once(':') {
            _ if written.starts_with("Q{") => None,
            Some((prefix, _)) => (is_unused && !found.uri.is_empty()).then_some(prefix),
            None if found.written != found.local => None,
            None => (all_move && self.source.namespaces.iter().all(|bound| bound.1 != found.uri)).then_some(""),
        };
        if let Some(prefix) = can_bind {
            edit.bindings.push((prefix.into(), found.uri.into()));
            return Ok(edit);
        }
        let moves = |local| !has(Some(wanted), local) && (has(Some(found.uri), local) || all_move);
        for (local, span) in fellows.into_iter().filter(|(local, _)| moves(local)).chain([(found.local, span)]) {
            let spelt = self.spell(Name { local, ..found }, &mut edit);
            edit.replacements.push((span, spelt));
        }
        Ok(edit)
    }

    /// The local name and the place of each test for an element in the namespace `wanted`.
    fn element_tests(&self, wanted: &str) -> impl Iterator<Item = (&str, Span)> {
        let (source, tree) = (self.source, &self.source.tree);
        let steps = (0..tree.expr_count() as u32).flat_map(|id| match *tree.expr(ExprId(id)) {
            Expr::Path(_, steps) => tree.steps(steps),
            _ => &[],
        });
        steps.filter(|step| !matches!(step.axis, Axis::Attribute | Axis::Namespace)).filter_map(move |step| {
            let NodeTest::Name { uri: Some(uri), local: Some(local) } = step.test else { return None };
            Some((tree.str(local), source.name_span(local)?)).filter(|_| tree.str(uri) == wanted)
        })
    }
}

pub(super) fn place(uri: &str) -> String {
    hint::place(&cut_at(uri, 200))
}
