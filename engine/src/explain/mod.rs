//! Says why an expression matches a message or not, and how subscriptions are indexed.
//!
//! Nothing here decides a match. `trace` has the evaluator run an expression a part at a time; `names` and `values`
//! look at what the message has where a part fails, and propose edits; `mend` applies them and runs it again. A
//! pattern or a selector is run by its `clauses` instead.

mod bindings;
mod clauses;
mod conditions;
mod index;
mod mend;
mod names;
mod namespaces;
mod source;
#[cfg(test)]
mod tests;
mod trace;
mod values;
mod wording;

use std::fmt;

use crate::document::{Decoded, Document, Span};
use crate::engine::properties;
use crate::expression::eval::Evaluator;
use crate::expression::eval::probe::Probe;
use crate::parse::Scanner;
use crate::{Engine, Message, MessageError, Namespaces, SubscriptionError};
pub use index::IndexExplanation;
use source::Source;

/// Why an expression matches a message, or does not. It displays as text for a person, whose wording may change.
#[derive(Clone, Debug)]
pub struct Explanation {
    verdict: Verdict,
    steps: Vec<ExplainedStep>,
    suggestion: Option<Suggestion>,
    text: String,
}

/// What matching answers for one subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It matches.
    Match,
    /// It does not.
    NoMatch,
    /// It ran out of its work budget.
    Undecided,
}

/// A step, a predicate or a condition, with what it kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExplainedStep {
    /// As it is written, cut short if it is long.
    pub text: String,
    /// The number of predicates and conditions around it.
    pub depth: usize,
    /// The nodes that it was applied to.
    pub given: usize,
    /// The nodes that a step led to, or those of `given` that a predicate or a condition holds for.
    pub kept: usize,
}

/// The expression with its likely slips corrected.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Suggestion {
    /// The whole expression.
    pub xpath: String,
    /// The prefixes and URIs to bind for it, on top of those given. The empty prefix is the default namespace.
    pub bindings: Vec<(String, String)>,
    /// Whether the evaluator found that it matches the message.
    pub matches: bool,
}

/// There is nothing to explain, since matching would refuse the input too.
#[derive(Debug, thiserror::Error)]
pub enum ExplainError {
    /// The expression is refused.
    #[error(transparent)]
    Subscription(#[from] SubscriptionError),
    /// The message is malformed or past a limit.
    #[error(transparent)]
    Message(#[from] MessageError),
}

impl Explanation {
    /// The answer that matching gives.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Whether the verdict is [`Verdict::Match`].
    pub fn matched(&self) -> bool {
        self.verdict == Verdict::Match
    }

    /// The parts of the expression in the order written. Those after a step that keeps nothing are left out.
    pub fn steps(&self) -> &[ExplainedStep] {
        &self.steps
    }

    /// What may have been meant, if it does not match.
    pub fn suggestion(&self) -> Option<&Suggestion> {
        self.suggestion.as_ref()
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Engine {
    /// Explains an expression on a message, with the engine's options and prefixes. It adds no subscription.
    ///
    /// ```
    /// let explanation = xsieve::Engine::new().explain("/order/Total > 100", "<order><total>120</total></order>")?;
    /// assert!(!explanation.matched());
    /// assert_eq!(explanation.suggestion().unwrap().xpath, "/order/total > 100");
    /// println!("{explanation}");
    /// # Ok::<(), xsieve::ExplainError>(())
    /// ```
    ///
    /// # Errors
    /// If [`add`](Self::add) would refuse the expression, or a matcher the message.
    pub fn explain<'a>(&self, xpath: &str, message: impl Into<Message<'a>>) -> Result<Explanation, ExplainError> {
        self.explain_with::<str, str>(xpath, &self.namespaces(), message, [])
    }

    /// As [`explain`](Self::explain), with these prefixes in place of the engine's, and with properties.
    ///
    /// # Errors
    /// If [`add`](Self::add) would refuse the expression, or a matcher the message or a property.
    pub fn explain_with<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &self,
        xpath: &str,
        namespaces: &Namespaces,
        message: impl Into<Message<'a>>,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
    ) -> Result<Explanation, ExplainError> {
        let source = Source::parse(xpath, namespaces, self.options())?;
        let (message, properties) = (message.into(), properties.into_iter());
        let mut properties = properties.map(|(name, value)| (name.as_ref(), value.as_ref()));
        Ok(Reader::new(self).read(message, &mut properties, |document| self.explain_on(&source, message, document))?)
    }

    fn explain_on(&self, source: &Source, message: Message, document: &Document) -> Explanation {
        let mut evaluator = Evaluator::new(self.options());
        let verdict = match evaluator.matches(&source.tree, document) {
            Ok(true) => Verdict::Match,
            Ok(false) => Verdict::NoMatch,
            Err(_) => self.verdict_of_index(source, message, document).unwrap_or(Verdict::Undecided),
        };
        mend::explain(source, verdict, &mut Probe::new(evaluator, &source.tree, document))
    }

    /// An index answers some expressions that the evaluator has too small a budget for.
    fn verdict_of_index(&self, source: &Source, message: Message, document: &Document) -> Option<Verdict> {
        let alone = Self::with_level(crate::Options { shards: 1, ..self.options().clone() }, self.level());
        alone.add_with(0, &source.text, &source.namespaces).ok()?;
        alone.prepare();
        let mut matcher = alone.matcher();
        let matches = matcher.matches_with(message, document.properties().iter().copied()).ok()?;
        matches.undecided().is_empty().then(|| if matches.ids().is_empty() { Verdict::NoMatch } else { Verdict::Match })
    }
}

/// Reads messages as a matcher does.
struct Reader {
    scanner: Scanner,
    decoded: Decoded,
    max_bytes: usize,
}

impl Reader {
    fn new(engine: &Engine) -> Self {
        let scanner = Scanner::new(engine.level(), engine.options().for_scanner());
        Self { scanner, decoded: Decoded::default(), max_bytes: engine.options().max_message_bytes.min(Span::MAX_TEXT) }
    }

    fn read<'a, T>(
        &mut self,
        message: Message,
        properties: &mut dyn Iterator<Item = (&'a [u8], &'a [u8])>,
        work: impl FnOnce(&Document) -> T,
    ) -> Result<T, MessageError> {
        let mut checked = Vec::new();
        properties::check(&mut checked, properties, message.as_bytes().len(), self.max_bytes)?;
        let tape = match message {
            Message::Bytes(bytes) => self.scanner.scan(bytes),
            Message::Text(text) => self.scanner.scan_str(text),
            Message::Absent => Ok(self.scanner.scan_nothing()),
        };
        Ok(work(&Document::new(tape?, &mut self.decoded).with_properties(&checked)))
    }
}
