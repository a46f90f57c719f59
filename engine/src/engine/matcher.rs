//! One thread's way in.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Core;
use super::hint::{self, NamespaceHint};
use super::properties::{self, Properties};
use super::state::State;
use super::{Message, Subscription};
use crate::document::{Span, Tape};
use crate::index::Matches;
use crate::parse::{MessageError, Original, Scanner};
use crate::results::{Collector, Origin, Results, Selection, Sent};
use crate::store::View;

/// One thread's working memory and caches. Make one with [`Engine::matcher`](crate::Engine::matcher), and keep it.
///
/// It keeps its engine alive, and sees every change that returned before a match began.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.add(1, "//level = 'high'")?;
///
/// let mut matcher = engine.matcher();
/// let worker = std::thread::spawn(move || {
///     let messages = ["<level>high</level>", r#"{"level": "low"}"#, "<level>"];
///     messages.map(|message| matcher.matches_str(message).ok().map(|matches| matches.ids().len()))
/// });
/// assert_eq!(worker.join().unwrap(), [Some(1), Some(0), None]);
/// # Ok::<(), xsieve::SubscriptionError>(())
/// ```
pub struct Matcher {
    scanner: Scanner,
    state: State,
    /// Empty between messages.
    properties: Properties<'static>,
    /// Made when results are first asked for.
    collector: Option<Box<Collector>>,
}

impl Matcher {
    pub(super) fn new(engine: Arc<Core>) -> Self {
        let scanner = Scanner::new(engine.level, engine.options.for_scanner());
        Self { scanner, state: State::new(engine), properties: Vec::new(), collector: None }
    }

    /// If not, the calling thread matches every shard itself.
    pub(crate) fn spread_over_workers(&mut self, spreads: bool) {
        self.state.spreads = spreads;
    }

    pub(crate) fn engine(&self) -> &Arc<Core> {
        &self.state.engine
    }

    /// What [`set_scope`](Self::set_scope) has set.
    #[inline]
    pub fn scope(&self) -> Option<&str> {
        self.state.scope()
    }

    /// What [`set_timeout`](Self::set_timeout) has set.
    pub fn timeout(&self) -> Option<Duration> {
        self.state.timeout
    }

    /// From now on its messages meet the subscriptions of this scope, and those that have none. With `None`, as at
    /// first, they meet only the latter.
    #[inline]
    pub fn set_scope(&mut self, scope: Option<&str>) {
        self.state.set_scope(scope);
    }

    /// From now on each match has a deadline: this long after its message has been parsed. Any subscription that needs
    /// the evaluator after that is undecided. The index still answers the others.
    #[inline]
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.state.set_timeout(timeout);
    }

    /// The distinct owners of the subscriptions that the last message matched, ascending. They are from the same moment
    /// as the ids, whatever has changed since.
    pub fn owners(&mut self) -> &[u64] {
        let (view, matches, recipients) = self.state.last();
        recipients.owners(view, matches.ids())
    }

    /// As [`owners`](Self::owners), for their names, which sort by their bytes.
    pub fn names(&mut self) -> Vec<&str> {
        let (view, matches, recipients) = self.state.last();
        recipients.names(view, matches.ids())
    }

    /// A subscription that the last message met, as it was then. It tells whose an undecided id is, for example.
    pub fn subscription(&self, id: u32) -> Option<Subscription<'_>> {
        self.state.view.subscription(id)
    }

    /// The answers for the last message.
    pub(crate) fn last_matches(&mut self) -> Matches<'_> {
        self.state.answers()
    }

    /// Matches one XML or JSON message.
    ///
    /// # Errors
    /// If the message is malformed or past a limit. The next one is unaffected.
    #[inline]
    pub fn matches(&mut self, message: &[u8]) -> Result<Matches<'_>, MessageError> {
        let outcome = self.scanner.scan(message).map(|tape| self.state.run(tape, &[]));
        self.finish(outcome)
    }

    /// As [`matches`](Self::matches), for text that is already decoded: an encoding that it declares is ignored.
    ///
    /// # Errors
    /// If the message is malformed or past a limit.
    #[inline]
    pub fn matches_str(&mut self, message: &str) -> Result<Matches<'_>, MessageError> {
        let outcome = self.scanner.scan_str(message).map(|tape| self.state.run(tape, &[]));
        self.finish(outcome)
    }

    /// Matches a message with properties, the names and values that subscriptions read as `$name`.
    ///
    /// A name may repeat. The message is bytes, decoded text, or [`Message::Absent`].
    ///
    /// ```
    /// let engine = xsieve::Engine::new();
    /// engine.add(7, "$topic = 'orders' and /total > 100")?;
    /// assert_eq!(engine.matcher().matches_with(r#"{"total": 120}"#, [("topic", "orders")])?.ids(), [7]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the message is malformed or past a limit, or a property is not UTF-8. Each property counts toward
    /// `max_message_bytes`, with its name, its value and 8 bytes more.
    #[inline]
    pub fn matches_with<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: impl Into<Message<'a>>,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
    ) -> Result<Matches<'_>, MessageError> {
        let outcome = self.with_properties(message.into(), properties, Self::run_with);
        self.finish(outcome)
    }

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
        self.gather(message.into(), properties, None, None)
    }

    /// As [`results_with`](Self::results_with), for a broker in which only some subscriptions want results. The
    /// matches that `wants` rejects cost nothing more, and have none. `max_total_result_bytes` counts for each owner
    /// apart, so that one owner's results cannot crowd out another's.
    ///
    /// ```
    /// use xsieve::Subscription;
    ///
    /// let engine = xsieve::Engine::new();
    /// engine.subscribe(Some(1), Subscription { owner: Some(7), ..Subscription::new("/a/b") })?;
    /// engine.subscribe(Some(2), Subscription { owner: Some(8), ..Subscription::new("/a") })?;
    ///
    /// let mut matcher = engine.matcher();
    /// let results = matcher.selected_results("<a><b/></a>", [("topic", "t")], |own| own.owner == Some(7))?;
    /// let counts: Vec<_> = results.iter().map(|(id, items)| (id, items.unwrap().iter().len())).collect();
    /// assert_eq!(counts, [(1, 1), (2, 0)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the message is malformed or past a limit, or a property is not UTF-8.
    pub fn selected_results<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: impl Into<Message<'a>>,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
        mut wants: impl FnMut(Subscription) -> bool,
    ) -> Result<Results<'_>, MessageError> {
        self.gather(message.into(), properties, None, Some(&mut wants))
    }

    /// As [`results`](Self::results), and each result that is a node or a record also has its
    /// [location](crate::Items::locations). The locations count toward the limits on results.
    ///
    /// ```
    /// let engine = xsieve::Engine::new();
    /// engine.add(1, "//line[not(price)]/@id")?;
    ///
    /// let mut matcher = engine.matcher();
    /// let results = matcher.locate("<order>\n<line id='a'><price/></line>\n<line id='b'/>\n</order>")?;
    /// let locations: Vec<_> = results.get(1).unwrap()?.locations().flatten().collect();
    /// assert_eq!(locations, [xsieve::Location { line: 3, column: 7, path: "/order/line[2]/@id" }]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the message is malformed or past a limit.
    pub fn locate<'a>(&mut self, message: impl Into<Message<'a>>) -> Result<Results<'_>, MessageError> {
        self.locate_with::<str, str>(message, [], Origin::default())
    }

    /// As [`locate`](Self::locate), with properties as for [`matches_with`](Self::matches_with). Lines and columns
    /// count from `origin`, which is the default unless the message is a [record](crate::Records::origin).
    ///
    /// # Errors
    /// If the message is malformed or past a limit, or a property is not UTF-8.
    pub fn locate_with<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: impl Into<Message<'a>>,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
        origin: Origin,
    ) -> Result<Results<'_>, MessageError> {
        self.gather(message.into(), properties, Some(origin), None)
    }

    /// The results, which have locations if there is an origin to count them from.
    #[inline(always)]
    fn gather<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: Message,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
        origin: Option<Origin>,
        selection: Option<Selection>,
    ) -> Result<Results<'_>, MessageError> {
        let outcome = self
            .with_properties(message, properties, |this, message, list| this.collect(message, list, origin, selection));
        self.finish(outcome)?;
        Ok(self.collector.as_ref().expect("a message was collected").results())
    }

    fn collect(
        &mut self,
        message: Message,
        properties: &[(&str, &str)],
        origin: Option<Origin>,
        selection: Option<Selection>,
    ) -> Result<(), MessageError> {
        let Self { scanner, state, collector, .. } = self;
        let (tape, original) = match message {
            Message::Absent => (scanner.scan_nothing(), Original::unchanged(&[])),
            _ => scanner.scan_with_original(message.as_bytes(), matches!(message, Message::Text(_)))?,
        };
        let sent = origin.map(|origin| Sent { level: state.engine.level, original, origin });
        state.run(tape, properties);
        let collector = collector.get_or_insert_with(|| Box::new(Collector::new(&state.engine.options)));
        collector.start(state.answers());
        state.reread(tape, |view, options, document, evaluator| {
            collector.collect(view, options, &document.with_properties(properties), sent, selection, evaluator);
        });
        Ok(())
    }

    /// Checks the properties, and hands them to `run`.
    #[inline(always)]
    fn with_properties<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: Message,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
        run: impl FnOnce(&mut Self, Message, &[(&str, &str)]) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        let mut list = std::mem::take(&mut self.properties);
        let given = properties.into_iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
        let limit = self.state.engine.options.max_message_bytes.min(Span::MAX_TEXT);
        let checked = properties::check(&mut list, given, message.as_bytes().len(), limit);
        let outcome = checked.and_then(|()| run(self, message, &list));
        self.properties = properties::emptied(list);
        outcome
    }

    fn run_with(&mut self, message: Message, properties: &[(&str, &str)]) -> Result<(), MessageError> {
        scan(&mut self.scanner, message).map(|tape| self.state.run(tape, properties))
    }

    #[inline(always)]
    fn finish(&mut self, outcome: Result<(), MessageError>) -> Result<Matches<'_>, MessageError> {
        if let Some(weight) = self.scanner.give_back_if_due() {
            self.state.give_back(weight);
        }
        outcome.inspect_err(|_| self.state.refuse()).map(|()| self.state.answers())
    }

    /// Whether it has seen every change. If not, and no matcher has matched yet, its next match may first wait
    /// for them to be indexed.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.state.is_current()
    }

    /// Looks for an element that the subscriptions name only in another namespace. It is for
    /// explaining why nothing matched, and far slower than matching.
    pub fn namespace_hint(&mut self, message: &[u8]) -> Option<NamespaceHint> {
        self.examine(message, |view, tape| hint::find(view.parts(), tape))
    }

    /// The same for a JSON key that the subscriptions spell as XPath does not, such as `@type` or `order.state`. The
    /// hint is a sentence for a person, whose wording may change.
    pub fn key_hint(&mut self, message: &[u8]) -> Option<String> {
        self.examine(message, |view, tape| hint::for_keys(view.parts(), tape))
    }

    fn examine<T>(&mut self, message: &[u8], look: impl FnOnce(&View, Tape) -> Option<T>) -> Option<T> {
        let view = self.state.engine.store.index_all().view(self.scope());
        let hint = self.scanner.scan(message).ok().and_then(|tape| look(&view, tape));
        _ = self.finish(Ok(()));
        hint
    }
}

#[inline(always)]
fn scan<'a>(scanner: &'a mut Scanner, message: Message<'a>) -> Result<Tape<'a>, MessageError> {
    match message {
        Message::Bytes(bytes) => scanner.scan(bytes),
        Message::Text(text) => scanner.scan_str(text),
        Message::Absent => Ok(scanner.scan_nothing()),
    }
}

impl fmt::Debug for Matcher {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Matcher").finish_non_exhaustive()
    }
}
