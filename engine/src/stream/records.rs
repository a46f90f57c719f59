//! A document of any length, read as one message for each record.

use std::fmt;
use std::ops::Range;

use super::cutter::Cutter;
use crate::support::memory::is_roomy;
use crate::{Engine, Matcher, Matches, MessageError, Namespaces, Origin, SubscriptionError};

/// Cuts one XML or JSON document into records, from chunks that may be split at any byte.
///
/// A record is seen inside its ancestors, with their earlier children, but for those that hold records or are named
/// like one that does. Of a context over 8 KiB, a record's message has only what the engine's subscriptions can read.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.add(7, "/feed[title='Tea']/entry[price<3]")?;
///
/// let (mut records, mut matcher) = (engine.records("/feed/entry")?, engine.matcher());
/// records.feed(b"<feed><title>Tea</title><entry><price>2</price></entry><en");
/// assert_eq!(records.next_matches(&mut matcher)?.unwrap().ids(), [7]);
/// assert!(records.next_matches(&mut matcher)?.is_none());
///
/// records.feed(b"try><price>4</price></entry></feed>");
/// records.finish();
/// while let Some(matches) = records.next_matches(&mut matcher)? {
///     assert!(matches.ids().is_empty());
/// }
/// assert_eq!((records.count(), records.hint()), (2, None));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Records {
    pub(super) cutter: Cutter,
    message: Assembly,
    /// Where the last record starts in the cutter's text, until that may have moved.
    pub(super) last_start: Option<usize>,
}

impl Engine {
    /// Starts a document whose records are the outermost elements at `path`.
    ///
    /// # Errors
    /// If the path is more than names and wildcards joined by `/` and `//`, or has an unbound prefix.
    pub fn records(&self, path: &str) -> Result<Records, SubscriptionError> {
        self.records_with(path, &self.namespaces())
    }

    /// As [`records`](Self::records), with these prefixes in place of the engine's.
    pub fn records_with(&self, path: &str, namespaces: &Namespaces) -> Result<Records, SubscriptionError> {
        let cutter = Cutter::new(self, path, namespaces, Some(Records::DEFAULT_MAX_CONTEXT_BYTES))?;
        Ok(Records { cutter, message: Assembly::default(), last_start: None })
    }
}

impl Records {
    /// 1 MiB.
    pub const DEFAULT_MAX_CONTEXT_BYTES: usize = 1 << 20;

    /// Sets how much of a record's context subscriptions may read, and starts the document anew. A record with more
    /// is a fault. Each record costs the time to match that context too.
    #[must_use]
    pub fn with_max_context_bytes(mut self, bytes: usize) -> Self {
        self.cutter.context().set_limit(bytes);
        self.restart();
        self
    }

    /// Forgets the document, to read another.
    pub fn restart(&mut self) {
        self.last_start = None;
        self.cutter.restart(false);
    }

    /// Takes a copy of the next bytes of the document. After its end or a fault they are ignored.
    pub fn feed(&mut self, chunk: &[u8]) {
        if self.cutter.outcome.is_none() && !self.cutter.source.has_ended {
            self.last_start = None;
            self.cutter.let_go();
            self.cutter.source.push(chunk);
        }
    }

    /// Says that no more bytes will come. Ask for the next record once more: a document that is cut off is a fault.
    pub fn finish(&mut self) {
        self.cutter.source.finish();
    }

    /// Matches the next record, or returns `None` if none has closed yet or the document has ended.
    ///
    /// # Errors
    /// At the first fault of the document, with its line and column there, and for every call after that.
    #[inline]
    pub fn next_matches<'m>(&mut self, matcher: &'m mut Matcher) -> Result<Option<Matches<'m>>, MessageError> {
        let next = self.next_on(matcher, |matcher, message| matcher.matches(message).map(drop))?;
        Ok(next.map(|(_, matches)| matches))
    }

    /// As [`next_matches`](Self::next_matches), with [properties](Matcher::matches_with). It also gives the record in
    /// its context, as an ordinary message.
    ///
    /// # Errors
    /// As for `next_matches`.
    #[inline]
    pub fn next_record<'m, 'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        matcher: &'m mut Matcher,
        properties: impl IntoIterator<Item = (&'a N, &'a V)> + Clone,
    ) -> Result<Option<(&[u8], Matches<'m>)>, MessageError> {
        self.next_on(matcher, |matcher, message| {
            let properties = properties.clone().into_iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
            matcher.matches_with::<[u8], [u8]>(message, properties).map(drop)
        })
    }

    #[inline(always)]
    fn next_on<'m>(
        &mut self,
        matcher: &'m mut Matcher,
        run: impl Fn(&mut Matcher, &[u8]) -> Result<(), MessageError>,
    ) -> Result<Option<(&[u8], Matches<'m>)>, MessageError> {
        self.cutter.context().follow(matcher);
        let Some(cut) = self.next_cut()? else { return Ok(None) };
        loop {
            self.answer(cut.clone(), |message| run(matcher, message))?;
            // The matcher may have met a subscription that was added after the record was cut, and reads more of it.
            if !self.cutter.catch_up(Some(cut.start)).map_err(|error| self.cutter.refuse(error))? {
                return Ok(Some((&self.message.bytes, matcher.last_matches())));
            }
        }
    }

    /// As [`next_matches`](Self::next_matches), for another way to match. `answer` gets the record in its context as
    /// an ordinary message, and must pass it to a matcher, since only that checks it. A long context is cut down for
    /// the subscriptions that the engine has at this call, in any scope.
    ///
    /// # Errors
    /// As for `next_matches`. An error of `answer` is moved to its place in the document.
    #[inline]
    pub fn next_with<'a, T>(
        &'a mut self,
        answer: impl FnOnce(&'a [u8]) -> Result<T, MessageError>,
    ) -> Result<Option<T>, MessageError> {
        self.cutter.context().follow_all_scopes();
        self.next_cut()?.map(|cut| self.answer(cut, answer)).transpose()
    }

    /// As [`next_with`](Self::next_with), and `answer` also gets the record's [origin](Self::origin).
    ///
    /// # Errors
    /// As for `next_with`.
    pub fn next_with_origin<'a, T>(
        &'a mut self,
        answer: impl FnOnce(&'a [u8], Origin) -> Result<T, MessageError>,
    ) -> Result<Option<T>, MessageError> {
        self.cutter.context().follow_all_scopes();
        let Some(cut) = self.next_cut()? else { return Ok(None) };
        let origin = self.origin_at(cut.start);
        self.answer(cut, |message| answer(message, origin)).map(Some)
    }

    /// Where the record that was just given stands in the document. With it, [`Matcher::locate_with`] gives the lines
    /// and columns of the document for the record's message. There is none once more bytes have been fed.
    pub fn origin(&mut self) -> Option<Origin> {
        self.last_start.filter(|_| self.cutter.outcome.is_none()).map(|start| self.origin_at(start))
    }

    fn origin_at(&mut self, start: usize) -> Origin {
        let level = self.cutter.level();
        Origin::new(self.cutter.opening().len(), self.cutter.source.text.count_to(level, start))
    }

    #[inline(always)]
    fn next_cut(&mut self) -> Result<Option<Range<usize>>, MessageError> {
        let cut = self.cutter.next();
        self.last_start = cut.as_ref().map(|cut| cut.start);
        if cut.is_none() && self.cutter.outcome.clone().transpose()?.is_none() {
            self.trim();
        }
        Ok(cut)
    }

    /// Gives back what is not needed while it waits for more bytes.
    #[inline(never)]
    fn trim(&mut self) {
        self.cutter.trim();
        if is_roomy(self.message.bytes.capacity(), self.cutter.opening().len()) {
            self.message = Assembly::default();
        }
    }

    #[inline(always)]
    fn answer<'a, T>(
        &'a mut self,
        cut: Range<usize>,
        answer: impl FnOnce(&'a [u8]) -> Result<T, MessageError>,
    ) -> Result<T, MessageError> {
        let cutter = &mut self.cutter;
        let record = &cutter.source.text.bytes()[cut.clone()];
        answer(self.message.join(cutter.frame, cutter.opening(), record, &cutter.closing))
            .map_err(|error| cutter.refuse(cutter.trace(cutter.opening(), cut.start, &error)))
    }

    /// How many records it has given, which is the number of the last one.
    pub fn count(&self) -> u64 {
        self.cutter.count
    }

    /// Once a well-formed document has ended without a record, what it has where the path fails.
    pub fn hint(&self) -> Option<String> {
        self.cutter.hint()
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Records").field("count", &self.count()).finish_non_exhaustive()
    }
}

/// The message of the last record. Its opening stays for the next of the same frame.
#[derive(Debug, Default)]
pub(super) struct Assembly {
    bytes: Vec<u8>,
    pub(super) frame: Option<u64>,
}

impl Assembly {
    #[inline]
    pub(super) fn join(&mut self, frame: u64, opening: &[u8], record: &[u8], closing: &[u8]) -> &[u8] {
        if self.frame.replace(frame) != Some(frame) || crate::files::is_oversized(&self.bytes) {
            crate::files::recycle(&mut self.bytes);
            self.bytes.extend_from_slice(opening);
        }
        self.bytes.truncate(opening.len());
        self.bytes.extend_from_slice(record);
        self.bytes.extend_from_slice(closing);
        &self.bytes
    }
}
