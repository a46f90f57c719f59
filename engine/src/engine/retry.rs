//! Gives the subscriptions that their granted steps have left undecided a share of the message's allowance.

use foldhash::HashMap;

use crate::Options;
use crate::document::Document;
use crate::expression::eval::Evaluator;
use crate::expression::eval::allowance::Allowance;
use crate::store::{Layout, View};

/// Takes those that it can answer out of `undecided`, and returns the ones that match.
pub(super) fn retry(
    view: &View,
    options: &Options,
    document: &Document,
    evaluator: &mut Evaluator,
    undecided: &mut Vec<u32>,
) -> Vec<u32> {
    let (mut parser, mut allowance) = (Layout::new(options, 1).parser(), Allowance::default());
    // Subscriptions with the same expression are one run.
    let (mut numbers, mut expressions, mut runs) = (HashMap::default(), Vec::new(), Vec::new());
    for &id in &*undecided {
        if evaluator.bounds.is_late() {
            return Vec::new();
        }
        let ((text, namespaces), details) = view.get(id);
        let run = *numbers.entry((text, namespaces)).or_insert_with(|| {
            let expression = parser.parse(text, namespaces, options.ignore_namespaces).expect("it parsed before");
            expressions.push(expression.clone());
            allowance.add(&evaluator.bounds, expression, document)
        });
        allowance.claim(details.owner, run);
        runs.push(run);
    }
    let mut answers = vec![None; expressions.len()];
    allowance.share(|run, steps| {
        let (answer, spent) = evaluator.measure(&expressions[run], document, steps);
        answers[run] = answer.ok();
        (answer.is_ok(), spent)
    });
    let answered: Vec<_> = undecided.drain(..).zip(runs).map(|(id, run)| (id, answers[run])).collect();
    undecided.extend(answered.iter().filter(|(_, answer)| answer.is_none()).map(|&(id, _)| id));
    answered.iter().filter(|(_, answer)| *answer == Some(true)).map(|&(id, _)| id).collect()
}
