//! The answers for many messages, in flat arrays.

use crate::{Matches, MessageError};

/// The answers for a list of messages, as compressed sparse rows: message `i` matches
/// `ids()[offsets()[i]..offsets()[i + 1]]`.
///
/// A refused message has an empty row, so look at [`errors`](Self::errors), or read rows with [`get`](Self::get).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    offsets: Vec<i64>,
    ids: Vec<u32>,
    errors: Vec<(usize, MessageError)>,
    undecided: Vec<(usize, Box<[u32]>)>,
}

impl Batch {
    /// The answers for no messages, to give to [`Engine::extend_batch`](crate::Engine::extend_batch).
    pub fn new() -> Self {
        Self { offsets: vec![0], ids: Vec::new(), errors: Vec::new(), undecided: Vec::new() }
    }

    /// The number of messages.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether it has no messages.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where each message's ids start, and lastly where they all end. They are signed, as in SciPy and Arrow.
    pub fn offsets(&self) -> &[i64] {
        &self.offsets
    }

    /// The ids that match, message after message, and within one in no set order.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The refused messages, by ascending index.
    pub fn errors(&self) -> &[(usize, MessageError)] {
        &self.errors
    }

    /// The messages that left subscriptions undecided, by ascending index, with those subscriptions' ids.
    pub fn undecided(&self) -> &[(usize, Box<[u32]>)] {
        &self.undecided
    }

    /// What [`Matcher::matches`](crate::Matcher::matches) gave for a message, or `None` past the last one.
    pub fn get(&self, index: usize) -> Option<Result<Matches<'_>, &MessageError>> {
        let &[start, end] = self.offsets.get(index..)?.first_chunk()?;
        if let Some(error) = find(&self.errors, index) {
            return Some(Err(error));
        }
        let undecided = find(&self.undecided, index).map_or(&[][..], |ids| ids);
        Some(Ok(Matches::new(&self.ids[start as usize..end as usize], undecided)))
    }

    /// What [`get`](Self::get) gives for each message.
    pub fn iter(&self) -> impl Iterator<Item = Result<Matches<'_>, &MessageError>> {
        (0..).map_while(|index| self.get(index))
    }

    /// Forgets the messages, and keeps the memory.
    pub fn clear(&mut self) {
        self.offsets.truncate(1);
        self.ids.clear();
        self.errors.clear();
        self.undecided.clear();
    }

    #[inline]
    pub(super) fn push(&mut self, answer: Result<Matches, MessageError>) {
        match answer {
            Ok(matches) => {
                self.ids.extend_from_slice(matches.ids());
                if !matches.undecided().is_empty() {
                    self.undecided.push((self.len(), matches.undecided().into()));
                }
            }
            Err(error) => self.errors.push((self.len(), error)),
        }
        self.offsets.push(self.ids.len() as i64);
    }

    /// Moves the rows of `later` to the end.
    pub(super) fn append(&mut self, later: &mut Self) {
        let (rows, ids) = (self.len(), self.ids.len() as i64);
        self.offsets.extend(later.offsets.drain(1..).map(|offset| ids + offset));
        self.ids.append(&mut later.ids);
        self.errors.extend(later.errors.drain(..).map(|(index, error)| (rows + index, error)));
        self.undecided.extend(later.undecided.drain(..).map(|(index, undecided)| (rows + index, undecided)));
    }
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

fn find<T>(entries: &[(usize, T)], index: usize) -> Option<&T> {
    entries.binary_search_by_key(&index, |entry| entry.0).ok().map(|at| &entries[at].1)
}
