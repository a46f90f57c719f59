//! A short stand-in for many subscriptions: covers, exact merging, and lossy aggregation.

mod dtd;
mod forest;
mod index;
mod keys;
mod lossy;
mod merge;
mod normal;
mod proof;
mod read;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::fmt;
use std::num::NonZeroUsize;

use hashbrown::HashMap;

use crate::{Message, MessageError, Namespaces, Options, OptionsError, SubscriptionError};
pub use dtd::Dtd;
use forest::Forest;
use merge::Merger;
use read::Reader;

/// Whether every message that matches `specific` is proved to match `general`. False means only "not proved".
///
/// ```
/// let none = xsieve::Namespaces::new();
/// assert!(xsieve::covers("//price > 10", "/quote[symbol='TEA'][price > 50]", &none)?);
/// assert!(!xsieve::covers("/a[b[. > 1 and . < 5]]", "/a[b > 1 and b < 5]", &none)?);
/// # Ok::<(), xsieve::SubscriptionError>(())
/// ```
///
/// # Errors
/// If an engine would refuse either expression.
pub fn covers(general: &str, specific: &str, namespaces: &Namespaces) -> Result<bool, SubscriptionError> {
    Summary::new().covers(general, specific, namespaces)
}

/// A subscription that stands for some of those in a [`Summary`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SummaryLine {
    /// Names the line in [`SummaryChanges::removed`]. One summary never gives it to another text.
    pub key: u64,
    /// An expression that an engine with the summary's options accepts.
    pub xpath: String,
    /// The prefixes that it uses, and its default namespace.
    pub namespaces: Namespaces,
}

/// How the lines of a [`Summary`] have changed. Add before removing, and no match is lost in between.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SummaryChanges {
    /// The lines that are new.
    pub added: Vec<SummaryLine>,
    /// The keys of the lines that are gone.
    pub removed: Vec<u64>,
}

/// A sample message that was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("sample {index}: {error}")]
#[non_exhaustive]
pub struct SampleError {
    /// Its place among the samples, from 0.
    pub index: usize,
    /// Why.
    pub error: MessageError,
}

/// A few lines that together match just the messages that any of its subscriptions matches, kept current.
///
/// ```
/// let (mut summary, none) = (xsieve::Summary::new(), xsieve::Namespaces::new());
/// summary.add(1, "/quote[symbol='TEA']", &none)?;
/// summary.add(2, "/quote[symbol='TEA'][price>100]", &none)?;
/// summary.add(3, "/quote[symbol='JAM']", &none)?;
/// let first = summary.take_changes().added;
/// assert_eq!(first[0].xpath, "/quote/symbol=('JAM','TEA')");
///
/// summary.remove(1);
/// let changes = summary.take_changes();
/// assert_eq!((changes.added.len(), changes.removed), (2, vec![first[0].key]));
/// # Ok::<(), xsieve::SubscriptionError>(())
/// ```
pub struct Summary {
    options: Options,
    reader: Reader,
    dtd: Option<Dtd>,
    /// The slot in the forest of each id, unless it can match nothing.
    slots: HashMap<u32, Option<u32>>,
    forest: Forest,
    merger: Merger,
}

impl Summary {
    /// An empty summary for an engine with the default options.
    pub fn new() -> Self {
        Self::with_checked(Options::default())
    }

    /// An empty summary for an engine with these options.
    ///
    /// # Errors
    /// If a limit is zero or too high.
    pub fn with_options(options: Options) -> Result<Self, OptionsError> {
        options.checked().map(Self::with_checked)
    }

    fn with_checked(options: Options) -> Self {
        let (slots, forest, merger) = Default::default();
        Self { reader: Reader::new(&options), options, dtd: None, slots, forest, merger }
    }

    /// From now on, a subscription that is added is left out of the lines if no XML that is valid by `dtd` can match
    /// it.
    pub fn set_dtd(&mut self, dtd: Dtd) {
        self.dtd = Some(dtd);
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Adds a subscription.
    ///
    /// # Errors
    /// If the id is in use, or an engine would refuse the expression.
    pub fn add(&mut self, id: u32, xpath: &str, namespaces: &Namespaces) -> Result<(), SubscriptionError> {
        if self.contains(id) {
            return Err(SubscriptionError::id_in_use(id));
        }
        let source = self.reader.source(xpath, namespaces).map_err(|error| error.with_id(id))?;
        let can_match = !source.tree.is_never() && self.dtd.as_ref().is_none_or(|dtd| dtd.allows(&source.tree));
        self.slots.insert(id, can_match.then(|| self.forest.add(source)));
        Ok(())
    }

    /// Removes a subscription, and brings back what only it covered. Returns whether it was there.
    pub fn remove(&mut self, id: u32) -> bool {
        let Some(slot) = self.slots.remove(&id) else { return false };
        slot.into_iter().for_each(|slot| self.forest.release(slot));
        true
    }

    /// Whether `id` is in use.
    pub fn contains(&self, id: u32) -> bool {
        self.slots.contains_key(&id)
    }

    /// The number of subscriptions.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether it has no subscription.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// As [`covers`], under this summary's options.
    ///
    /// # Errors
    /// If an engine would refuse either expression.
    pub fn covers(
        &mut self,
        general: &str,
        specific: &str,
        namespaces: &Namespaces,
    ) -> Result<bool, SubscriptionError> {
        let (general, specific) = (self.reader.source(general, namespaces)?, self.reader.source(specific, namespaces)?);
        let is_proved = general.is_exact && proof::covers(&general.tree, &specific.tree);
        Ok(is_proved || specific.tree.is_never() || general.is_like(&specific))
    }

    /// The lines as they are now, with the keys that [`take_changes`](Self::take_changes) gives them.
    pub fn lines(&mut self) -> Vec<SummaryLine> {
        self.merger.refresh(&mut self.forest, &mut self.reader);
        self.merger.lines().cloned().collect()
    }

    /// The lines that have appeared and vanished since the last call.
    pub fn take_changes(&mut self) -> SummaryChanges {
        self.merger.refresh(&mut self.forest, &mut self.reader);
        self.merger.take_changes()
    }

    /// As [`lines`](Self::lines), but merged lines cover and merge in their turn, so there may be fewer.
    /// The keys count from 0, and mean nothing to other calls.
    pub fn compacted(&mut self) -> Vec<SummaryLine> {
        let (mut lines, mut goes_on) = (self.lines(), self.merger.has_merged());
        while goes_on {
            let mut again = Self::with_checked(self.options.clone());
            for (id, line) in (0..).zip(&lines) {
                again.add(id, &line.xpath, &line.namespaces).expect("a line is accepted");
            }
            let fewer = again.lines();
            // Each round must save an eighth to earn another, so all of them take linear time.
            goes_on = again.merger.has_merged() && 8 * fewer.len() < 7 * lines.len();
            lines = if fewer.len() < lines.len() { fewer } else { lines };
        }
        (0..).zip(lines).map(|(key, line)| SummaryLine { key, ..line }).collect()
    }

    /// At most `max` lines, each about as long as a subscription, that lose no match but may add some.
    /// It chooses those that add the fewest among `samples`, which may be empty.
    /// The keys count from 0, and mean nothing to other calls.
    ///
    /// # Errors
    /// If a sample is malformed.
    pub fn reduced(&mut self, max: NonZeroUsize, samples: &[Message]) -> Result<Vec<SummaryLine>, SampleError> {
        lossy::reduce(self, max.get(), samples)
    }
}

impl Default for Summary {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Summary").field("subscriptions", &self.len()).field("options", &self.options).finish()
    }
}
