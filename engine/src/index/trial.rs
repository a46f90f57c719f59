//! Runs one index outside any engine, to see what its twigs answer before the evaluator is asked.

use fearless_simd::Level;

use super::answers::Answers;
use super::search::{Scratch, Search};
use crate::document::Document;
use crate::index::Index;

pub(crate) struct Trial {
    search: Search,
    scratch: Scratch,
    answers: Answers,
}

impl Trial {
    pub(crate) fn new(index: &Index, cache_bytes: usize) -> Self {
        Self { search: Search::new(index, cache_bytes), scratch: Scratch::default(), answers: Answers::default() }
    }

    /// The ids whose twigs hold, and those that the index gave up on, ascending. `index` is the one given to `new`.
    pub(crate) fn run(&mut self, index: &Index, document: &Document, level: Level) -> (&[u32], &[u32]) {
        self.answers.clear();
        self.answers.doubts.ids.clear();
        self.search.run(index, document, level, &mut self.scratch, &mut self.answers);
        let Answers { ids, doubts, .. } = &mut self.answers;
        doubts.ids.sort_unstable();
        doubts.ids.dedup();
        ids.retain(|id| doubts.ids.binary_search(id).is_err());
        (ids, &doubts.ids)
    }
}
