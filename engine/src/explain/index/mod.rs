//! How an engine's subscriptions are indexed, and what they cost on sample messages.

mod text;

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use super::Reader;
use super::source::Source;
use crate::engine::hint;
use crate::expression::eval::Evaluator;
use crate::expression::{Limits, Parser, with_stack_for};
use crate::files::Labels;
use crate::index::Plans;
use crate::index::placement::Placements;
use crate::index::trial::Trial;
use crate::store::Version;
use crate::{Engine, Message, MessageError, NamespaceHint, Namespaces};

const MOST_EXAMINED_FOR_NAMESPACES: usize = 8;

/// How an engine's subscriptions are indexed, and which cost most on the messages that it has measured.
/// It displays as text for a person, whose wording may change.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.add_many(&[(1, "/order[sku = 'tea']"), (2, "sum(//price) > 100")])?;
/// let mut explanation = engine.explain_index();
/// explanation.measure::<str, str>("<order><price>7</price></order>", [])?;
/// assert_eq!(explanation.costliest()[0].0, 2);
/// println!("{explanation}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct IndexExplanation {
    engine: Engine,
    version: Arc<Version>,
    entries: Vec<Entry>,
    placements: Placements,
    labels: Labels,
    reader: Reader,
    trial: Trial,
    evaluator: Evaluator,
    messages: usize,
    hint: Option<NamespaceHint>,
}

/// One distinct expression. Its counts are of messages.
struct Entry {
    xpath: Box<str>,
    namespaces: Arc<Namespaces>,
    least_id: u32,
    subscriptions: usize,
    woken: usize,
    /// Its twig held.
    held: usize,
    evaluated: usize,
    undecided: usize,
    steps: u64,
}

impl Engine {
    /// Works out how the subscriptions are indexed. That takes a few times as long as adding them did.
    /// Later changes to the engine are not seen.
    pub fn explain_index(&self) -> IndexExplanation {
        let (version, options) = (self.store().index_all(), self.options());
        let mut parser = Parser::new(Limits::of(options)).with_costs(&options.costs);
        let (mut plans, mut entries) = (Plans::default(), Vec::new());
        version.list(|xpath, namespaces, ids| {
            let tree = parser.parse(xpath, namespaces, options.ignore_namespaces).expect("it parsed before");
            with_stack_for(tree.depth(), || plans.push(tree));
            let (xpath, namespaces, least_id) = (xpath.into(), Arc::clone(namespaces), *ids.iter().min().unwrap_or(&0));
            let subscriptions = ids.len();
            entries.push(Entry {
                xpath,
                namespaces,
                least_id,
                subscriptions,
                woken: 0,
                held: 0,
                evaluated: 0,
                undecided: 0,
                steps: 0,
            });
        });
        let placements = plans.placements();
        IndexExplanation {
            trial: Trial::new(&placements.wakes, options.cache_bytes_for(placements.wakes.memory())),
            engine: self.clone(),
            version,
            entries,
            placements,
            labels: Labels::default(),
            reader: Reader::new(self),
            evaluator: Evaluator::new(options.work_budget),
            messages: 0,
            hint: None,
        }
    }
}

impl IndexExplanation {
    /// Has the text name subscriptions by these labels, where they have one.
    pub fn set_labels(&mut self, labels: Labels) {
        self.labels = labels;
    }

    /// Adds what a message, with its properties, costs each subscription.
    ///
    /// # Errors
    /// If a matcher would refuse it. It then counts for nothing.
    pub fn measure<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: impl Into<Message<'a>>,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
    ) -> Result<(), MessageError> {
        let mut properties = properties.into_iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
        self.reader.read(message.into(), &mut properties, |document| {
            self.messages += 1;
            if self.hint.is_none() && self.messages <= MOST_EXAMINED_FOR_NAMESPACES {
                self.hint = hint::find(&self.version, document.tape());
            }
            let (held, doubted) = self.trial.run(&self.placements.wakes, document, self.engine.level());
            for (&id, is_doubted) in held.iter().map(|id| (id, false)).chain(doubted.iter().map(|id| (id, true))) {
                let (entry, placement) = (&mut self.entries[id as usize / 2], &self.placements.each[id as usize / 2]);
                if id % 2 == 0 {
                    entry.woken += 1;
                    continue;
                }
                entry.held += 1;
                let parse = || Source::parse(&entry.xpath, &entry.namespaces, self.engine.options()).ok();
                let parsed = is_doubted.then(parse).flatten().map(|source| source.tree);
                if let Some(tree) = placement.expression.as_deref().or(parsed.as_ref()) {
                    let (answer, steps) = self.evaluator.measure(tree, document);
                    entry.evaluated += 1;
                    entry.undecided += usize::from(answer.is_err());
                    entry.steps = entry.steps.saturating_add(steps);
                }
            }
        })
    }

    /// The subscriptions that the evaluator ran for, each with its steps on all messages, the most first.
    /// Of those that share an expression, and so its cost, only the least id is given.
    pub fn costliest(&self) -> Vec<(u32, u64)> {
        let entries = self.ranked(|number| self.entries[number].steps).into_iter().map(|number| &self.entries[number]);
        entries.map(|entry| (entry.least_id, entry.steps)).collect()
    }

    /// The numbers of the entries with a weight, the heaviest first.
    fn ranked(&self, weight: impl Fn(usize) -> u64) -> Vec<usize> {
        let mut numbers: Vec<_> = (0..self.entries.len()).filter(|&number| weight(number) > 0).collect();
        numbers.sort_by_cached_key(|&number| (Reverse(weight(number)), self.entries[number].least_id));
        numbers
    }
}

impl fmt::Debug for IndexExplanation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("IndexExplanation").field("messages", &self.messages).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::tests::STYLES;
    use crate::testing::agreement::Generator;

    #[test]
    fn a_twig_holds_only_if_it_is_woken_and_when_its_subscription_matches() {
        for (seed, style) in (0..).zip(STYLES) {
            let (engine, mut generator) = (Engine::new(), Generator::new(seed, style));
            (0..400).for_each(|id| _ = engine.add(id, &generator.subscription()));
            let (mut explanation, mut matcher, mut matches) = (engine.explain_index(), engine.matcher(), [0; 400]);
            for message in (0..20).map(|_| generator.message(20)) {
                explanation.measure::<str, str>(&message, []).unwrap();
                matcher.matches_str(&message).unwrap().ids().iter().for_each(|&id| matches[id as usize] += 1);
            }
            let filed = explanation.entries.iter().zip(&explanation.placements.each);
            for (entry, placement) in filed.filter(|(_, placement)| placement.triggers.is_some()) {
                let matched = matches[entry.least_id as usize];
                let held = if placement.fit.inverted { 20 - matched } else { matched };
                assert!(entry.held == held || entry.held > held && !placement.fit.exact, "{}", entry.xpath);
                assert!(entry.woken >= entry.held || placement.is_grouped, "{}", entry.xpath);
            }
            assert!(explanation.to_string().contains("On 20 messages"));
        }
    }
}
