//! Says why a position, a negation or an approximate twig fails.

use super::source::{Edit, Span};
use super::trace::{At, Finding, Outcome, Trace};
use super::wording::{code, counted, quoted};
use crate::costs::Cost;
use crate::expression::eval::probe::Node;
use crate::expression::{Expr, ExprId, normalize_space};

/// The limit that an approximate twig is priced under.
const ANY_COST: &str = "1000";

impl Trace<'_, '_, '_> {
    pub(super) fn explain_position(&mut self, id: ExprId, piece: Span, path: (usize, &[Node]), at: At) -> Outcome {
        let (source, count, (path_start, origins)) = (self.source, at.contexts.len(), path);
        let shown = code(&normalize_space(&source.text[piece.clone()]).collect::<Vec<_>>().join(" "));
        let finding = match *source.tree.expr(id) {
            Expr::Number(0.0) => {
                let line = "Positions count from 1, so `[0]` keeps nothing. The first is `[1]`.";
                Finding::new([line.into()], Some(Edit::of(source.span(id), "1")))
            }
            Expr::Number(place) if place < 0.0 => {
                let line = format!("Positions count from 1, so {shown} keeps nothing. The last is `[last()]`.");
                Finding::new([line], (place == -1.0).then(|| Edit::of(source.span(id), "last()")))
            }
            Expr::Number(place) if place > count as f64 => {
                let line = format!("{shown} picks by position, and has only {} to pick from.", counted(count, "node"));
                Finding::new([line], None)
            }
            _ => {
                let mut lines =
                    vec![format!("{shown} goes by position, and keeps none of {}.", counted(count, "node"))];
                if count > 1 && !source.text[path_start..piece.start].starts_with('(') {
                    lines
                        .push("The count starts again for each node of the step before, as within each parent.".into());
                }
                let whole = format!("({}){}", &source.text[path_start..piece.start], &source.text[piece.clone()]);
                let edit = Edit::of(path_start..piece.end, whole);
                let edit = self.holds(&edit, origins)?.then_some(edit);
                lines
                    .extend(edit.as_ref().map(|_| "To count through all of them, put the path in parentheses.".into()));
                Finding::new(lines, edit)
            }
        };
        self.note(at, finding);
        Ok(())
    }

    /// `found` has the operand's nodes, if it is a path.
    pub(super) fn explain_negation(
        &mut self,
        id: ExprId,
        operand: ExprId,
        found: Option<Vec<Node>>,
        at: At,
    ) -> Outcome {
        let source = self.source;
        let reason = match found.as_deref() {
            Some([first, ..]) if self.probe.name(*first).is_some() => {
                format!("the message has {}", self.location(*first))
            }
            Some(_) => format!("{} is there", code(source.written(operand))),
            None => format!("{} is true", code(source.written(operand))),
        };
        let mut lines = vec![format!("{} is false, because {reason}.", code(source.written(id)))];
        if let Some([only]) = found.as_deref()
            && let value @ ("false" | "" | "0") = self.probe.value(*only)
        {
            lines.push(format!(
                "A path alone asks only whether it is there. To test its value, write = {}.",
                quoted(value)
            ));
        }
        self.note(at, Finding::new(lines, None));
        Ok(())
    }

    /// For `approximately(twig, limit)`.
    pub(super) fn explain_cost(&mut self, arguments: &[ExprId], holds: bool, at: At) -> Outcome {
        let (source, twig, limit) = (self.source, self.source.written(arguments[0]), self.source.written(arguments[1]));
        let unlimited = source.beside(&format!("approximately({twig}, {})", if holds { limit } else { ANY_COST }));
        let Some(tree) = unlimited.as_ref().map(|unlimited| &unlimited.tree) else { return Ok(()) };
        let Expr::Call(_, list) = *tree.expr(tree.root()) else { return Ok(()) };
        let finding = match self.probe.cheapest(tree, tree.list(list)[0], at.contexts)?.map(Cost::number) {
            Some(cost) if holds => {
                let line = format!(
                    "The cheapest edits that make {} fit cost {cost}, within the limit of {limit}.",
                    code(twig)
                );
                Finding { is_news: true, ..Finding::new([line], None) }
            }
            Some(cost) => Finding::new(
                [format!("The cheapest edits that make {} fit cost {cost}, and the limit is {limit}.", code(twig))],
                Some(Edit::of(source.span(arguments[1]), cost.to_string())),
            ),
            None => Finding::new([format!("No edits that cost up to {ANY_COST} make {} fit.", code(twig))], None),
        };
        self.note(at, finding);
        Ok(())
    }
}
