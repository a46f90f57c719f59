//! A segment is the read-only index of the changes of one stretch of time, with their text.

use std::sync::{Arc, OnceLock};

use super::Layout;
use super::lookup::TextNumbers;
use super::prefilter::Prefilter;
use super::sources::Sources;
use crate::document::Document;
use crate::index::Index;
use crate::index::answers::Answers;
use crate::plan::reach::Patterns;

pub(crate) struct Segment {
    pub(crate) sources: Sources,
    /// There is one for each shard, or just one if the segment is small.
    pub(crate) indexes: Vec<Index>,
    /// A short-lived segment has one if each of its expressions needs a value. Most messages then skip the segment.
    pub(super) prefilter: Option<Prefilter>,
    pub(crate) index_bytes: usize,
    pub(super) layout: Layout,
    /// The number of each id's text. It is seldom needed, so it is worked out on demand.
    pub(super) by_id: OnceLock<TextNumbers>,
    /// What the subscriptions can read, which is also worked out on demand.
    pub(super) patterns: OnceLock<Arc<Patterns>>,
}

impl Segment {
    /// Each text, with the ids that had it when the segment was built.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = (&str, &[u32])> {
        let Sources { texts, ids, .. } = &self.sources;
        (0..texts.len()).map(|number| (texts.get(number as u32).0, ids.get(number)))
    }

    /// Has the evaluator answer what its index has left to it. That index's ids and undecided ids start at these
    /// places.
    #[cold]
    pub(crate) fn evaluate_fallbacks(&self, answers: &mut Answers, document: &Document, starts: [usize; 2]) {
        let mut left = std::mem::take(&mut answers.fallbacks.ids);
        left.sort_unstable();
        left.dedup();
        for (ids, start) in [&mut answers.ids, &mut answers.undecided].into_iter().zip(starts) {
            ids.extract_if(start.., |id| left.binary_search(id).is_ok()).for_each(drop);
        }
        let mut parser = self.layout.parser();
        for id in left {
            let number = self.text_number(id).expect("the segment has its own ids");
            let (group, (text, namespaces)) =
                (self.sources.ids.get(number as usize), self.sources.texts.with_namespaces(number));
            // Ids with the same text are answered together, at the first of them.
            if group[0] == id {
                let expression = parser.parse(text, namespaces, self.layout.ignore_namespaces);
                answers.evaluate(expression.expect("it parsed before"), document, group);
            }
        }
    }
}
