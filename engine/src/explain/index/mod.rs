//! How an engine's subscriptions are indexed, and what they cost on sample messages.

mod text;

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use super::Reader;
use crate::engine::hint;
use crate::expression::eval::Evaluator;
use crate::files::Labels;
use crate::index::answers::{Answers, Trace};
use crate::index::deferred::{Effect, Target};
use crate::index::search::{Scratch, Search};
use crate::index::triggers::Trigger;
use crate::index::{Index, Live};
use crate::plan::Symbols;
use crate::store::{Part, Version};
use crate::{Engine, Message, MessageError, NamespaceHint};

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
    /// The entry of each id, in each segment.
    numbers: Vec<HashMap<u32, usize>>,
    /// The least id of each expression, if one is left, in each segment.
    least_ids: Vec<Vec<Option<u32>>>,
    labels: Labels,
    reader: Reader,
    /// One for each index of each segment.
    searches: Vec<Vec<Search>>,
    scratch: Scratch,
    answers: Answers,
    messages: usize,
    hint: Option<NamespaceHint>,
}

/// One distinct expression of one segment. Its counts are of messages.
#[derive(Default)]
struct Entry {
    xpath: Box<str>,
    least_id: u32,
    /// That of the least id.
    name: Option<Box<str>>,
    subscriptions: usize,
    /// Those of its segment.
    symbols: Arc<Symbols>,
    has_lane: bool,
    triggers: Vec<Trigger>,
    /// What it does that its twig holds, unless that is simply a match. A group's members presume.
    effect: Option<Effect>,
    needs_evaluator: bool,
    woken: usize,
    matched: usize,
    evaluated: usize,
    undecided: usize,
    steps: u64,
}

impl Engine {
    /// Reads from the index how the subscriptions are filed. Later changes to the engine are not seen.
    pub fn explain_index(&self) -> IndexExplanation {
        let (version, options) = (self.store().index_all(), self.options());
        let (mut entries, mut numbers, mut least_ids) = (Vec::new(), Vec::new(), Vec::new());
        for part @ Part { segment, .. } in version.all_parts() {
            let (mut own, mut least) = (HashMap::default(), Vec::new());
            for (xpath, ids) in part.expressions() {
                let live: Vec<_> = ids.iter().copied().filter(|&id| part.has(id)).collect();
                least.push(live.iter().min().copied());
                let Some(&Some(least_id)) = least.last() else { continue };
                own.insert(least_id, entries.len());
                let (xpath, symbols) = (xpath.into(), Arc::clone(&segment.indexes[0].symbols));
                let name = part.details(least_id).and_then(|details| details.name).map(Box::from);
                entries.push(Entry { xpath, least_id, name, subscriptions: live.len(), symbols, ..Entry::default() });
            }
            segment.indexes.iter().for_each(|index| describe(index, &own, &mut entries));
            numbers.push(own);
            least_ids.push(least);
        }
        let searches = version.all_parts().map(|Part { segment, .. }| {
            let share = segment.index_bytes as f64 / version.index_bytes as f64 / segment.indexes.len() as f64;
            let cache_bytes = (options.cache_bytes_for(version.index_bytes) as f64 * share) as usize;
            segment.indexes.iter().map(|index| Search::new(index, cache_bytes)).collect()
        });
        let (evaluator, trace) = (Evaluator::new(options), Some(Box::default()));
        IndexExplanation {
            searches: searches.collect(),
            engine: self.clone(),
            version,
            entries,
            numbers,
            least_ids,
            labels: Labels::default(),
            reader: Reader::new(self),
            scratch: Scratch::default(),
            answers: Answers { evaluator, trace, ..Answers::default() },
            messages: 0,
            hint: None,
        }
    }
}

/// The entries that some ids stand for. `numbers` has one id of each.
fn entries_of<'a>(numbers: &'a HashMap<u32, usize>, ids: &'a [u32]) -> impl Iterator<Item = usize> {
    ids.iter().filter_map(|id| numbers.get(id).copied())
}

/// The ids whose own trigger a target is. A member of a group has that where it is tested singly.
fn woken_ids<'a>(index: &'a Index, target: Target<'a>) -> &'a [u32] {
    match target {
        Target::Ids(ids) => ids,
        Target::Deferred(entry) if index.deferred.is_in_group(entry) => &[],
        Target::Deferred(entry) => index.deferred.ids(&index.deferred.entries[entry as usize]),
    }
}

fn describe(index: &Index, numbers: &HashMap<u32, usize>, entries: &mut [Entry]) {
    entries_of(numbers, index.lanes.all_ids()).for_each(|number| entries[number].has_lane = true);
    for (at, deferred) in (0..).zip(&index.deferred.entries) {
        let effect = if index.deferred.is_in_group(at) { Effect::Presumes } else { deferred.effect };
        for number in entries_of(numbers, index.deferred.ids(deferred)) {
            (entries[number].effect, entries[number].needs_evaluator) = (Some(effect), deferred.expression.is_some());
        }
    }
    index.triggers.describe(|target, trigger| {
        entries_of(numbers, woken_ids(index, target)).for_each(|number| entries[number].triggers.push(trigger.clone()));
    });
}

/// Adds the trace and the answers of one index for one message to the counts.
fn count(
    index: &Index,
    numbers: &HashMap<u32, usize>,
    least_ids: &[Option<u32>],
    answers: &mut Answers,
    entries: &mut [Entry],
) {
    let Trace { mut woken, mut evaluated, computed } =
        *answers.trace.replace(Box::default()).expect("the search was traced");
    woken.ids.extend(woken.entries.iter().flat_map(|&entry| woken_ids(index, Target::Deferred(entry))));
    woken.ids.sort_unstable();
    woken.ids.dedup();
    entries_of(numbers, &woken.ids).for_each(|number| entries[number].woken += 1);
    entries_of(numbers, &answers.ids).for_each(|number| entries[number].matched += 1);
    entries_of(numbers, &answers.undecided).for_each(|number| entries[number].undecided += 1);
    let payer = |value| least_ids[index.symbols.computed.get(value).first_user as usize];
    evaluated.extend(computed.into_iter().filter_map(|(value, steps)| Some((payer(value)?, steps))));
    evaluated.sort_unstable();
    for runs in evaluated.chunk_by(|one, other| one.0 == other.0) {
        let steps = runs.iter().map(|&(_, steps)| steps).sum();
        if let Some(entry) = numbers.get(&runs[0].0).map(|&number| &mut entries[number]) {
            (entry.evaluated, entry.steps) = (entry.evaluated + 1, entry.steps.saturating_add(steps));
        }
    }
}

impl IndexExplanation {
    /// Has the text call subscriptions by these labels, in place of their names.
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
                self.hint = hint::find(self.version.all_parts(), document.tape());
            }
            let (answers, entries) = (&mut self.answers, &mut self.entries);
            for (place, (part, searches)) in self.version.all_parts().zip(&mut self.searches).enumerate() {
                for (index, search) in part.segment.indexes.iter().zip(searches) {
                    answers.clear();
                    search.run(index, document, self.engine.level(), part.as_live(), &mut self.scratch, answers);
                    part.evaluate_fallbacks(answers, document, [0; 2]);
                    count(index, &self.numbers[place], &self.least_ids[place], answers, entries);
                }
            }
        })
    }

    /// The subscriptions that the evaluator ran for, each with its steps on all messages, the most first.
    /// Of those that share an expression, and so its cost, only the least id is given. A computed value is
    /// charged to the first subscription that has it.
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
    fn a_subscription_is_woken_at_least_as_often_as_it_matches() {
        for (seed, style) in (0..).zip(STYLES) {
            let (engine, mut generator) = (Engine::new(), Generator::new(seed, style));
            (0..400).for_each(|id| _ = engine.add(id, &generator.subscription()));
            let (mut explanation, mut matcher, mut matches) = (engine.explain_index(), engine.matcher(), [0; 400]);
            for message in (0..20).map(|_| generator.message(20)) {
                explanation.measure::<str, str>(&message, []).unwrap();
                matcher.matches_str(&message).unwrap().ids().iter().for_each(|&id| matches[id as usize] += 1);
            }
            for entry in &explanation.entries {
                assert_eq!(entry.matched, matches[entry.least_id as usize], "{}", entry.xpath);
                let is_woken_often_enough = match entry.effect {
                    _ if entry.has_lane => entry.woken == 0,
                    Some(Effect::Presumes) => true,
                    // A message that is no JSON object matches no flat twig, and wakes none.
                    Some(Effect::Strikes) if entry.xpath.starts_with(['{', 'f']) => true,
                    Some(Effect::Strikes) => entry.woken >= 20 - entry.matched,
                    _ => entry.woken >= entry.matched,
                };
                assert!(is_woken_often_enough && (entry.woken == 0 || !entry.triggers.is_empty()), "{}", entry.xpath);
            }
            assert!(explanation.to_string().contains("On 20 messages"));
        }
    }
}
