//! A match that also gives what matched.

use super::{Matcher, unlocked};
use crate::results::{Collector, Results};
use crate::{Message, MessageError};

impl Matcher {
    /// Matches a message, and gives each match's results: the records of its `! map{...}`, or else the nodes that it
    /// selects, its number or string, or the cost of its approximate twig. Any other condition has none.
    ///
    /// ```
    /// let engine = xsieve::Engine::new();
    /// engine.add(1, "//item[price > 3]/title")?;
    /// engine.add(2, "//item ! map{'name': title, 'dear': price > 3}")?;
    ///
    /// let mut matcher = engine.matcher();
    /// let results = matcher.results("<item><title>Tea</title><price>4</price></item>")?;
    /// let mut found = Vec::new();
    /// for (id, items) in results.iter() {
    ///     found.extend(items?.iter().map(|item| (id, item.text)));
    /// }
    /// assert_eq!(found, [(1, "<title>Tea</title>"), (2, r#"{"name":"Tea","dear":true}"#)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the message is malformed or past a limit.
    pub fn results<'a>(&mut self, message: impl Into<Message<'a>>) -> Result<Results<'_>, MessageError> {
        self.results_with::<str, str>(message, [])
    }

    /// As [`results`](Self::results), with properties as for [`matches_with`](Self::matches_with).
    ///
    /// # Errors
    /// If the message is malformed or past a limit, or a property is not UTF-8.
    pub fn results_with<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: impl Into<Message<'a>>,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
    ) -> Result<Results<'_>, MessageError> {
        let outcome = self.with_properties(message.into(), properties, Self::collect);
        self.finish(outcome)?;
        Ok(self.collector.as_ref().expect("a message was collected").results())
    }

    fn collect(&mut self, message: Message, properties: &[(&str, &str)]) -> Result<(), MessageError> {
        let Self { scanner, state, collector, .. } = self;
        let tape = super::scan(scanner, message)?;
        state.run(tape, properties);
        let collector = collector.get_or_insert_with(|| Box::new(Collector::new(state.engine.options())));
        collector.start(state.answers());
        let (document, evaluator) = unlocked(&mut state.shards[0]).reread(tape);
        let written = if let Message::Absent = message { b"{}" } else { message.as_bytes() };
        let message = (&document.with_properties(properties), written);
        collector.collect(&state.version, state.engine.options(), message, evaluator);
        Ok(())
    }
}
