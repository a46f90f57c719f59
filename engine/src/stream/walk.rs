//! What the walkers of XML and JSON share.

use super::context::Context;
use super::judge::Judge;
use super::path::{Path, State, Trail};

/// Why a walker has stopped.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// It needs more text.
    Starved,
    /// An element that the path picks begins at this offset.
    Begin(usize),
    /// That element has ended.
    End,
    /// Both at once, straight after another.
    Whole(usize),
    /// It has passed [`Walk::pause_at`], and stands where the text so far can be checked.
    Pause,
    /// The document is malformed at this offset, or before it.
    Stuck(usize),
    /// The text that it has just passed is malformed, or something before it is.
    Faulty,
    /// The document cannot be cut, though it may be well-formed.
    Refused(usize, &'static str),
}

/// Finds the elements in one format. Its events depend only on the text, never on how much of it came at a time.
pub(super) trait Walker {
    fn restart(&mut self);

    fn walk(&mut self, text: &[u8], walk: &mut Walk) -> Event;

    /// Whether it has passed the end of the outermost element or value.
    fn has_closed(&self) -> bool;

    /// Writes a short text after which a parser is in the same state as after the last pause or picked element.
    fn stand_in(&self, out: &mut Vec<u8>);

    /// Writes the least that can take the place of the element that has just begun.
    fn placeholder(&self, out: &mut Vec<u8>);

    /// Writes the ends of all that is open, outside a picked element.
    fn closing(&self, out: &mut Vec<u8>);
}

pub(super) struct Walk {
    pub(super) path: Path,
    pub(super) trail: Trail,
    /// All before it has been passed.
    pub(super) at: usize,
    pub(super) pause_at: usize,
    /// Since the last check it has passed more than can stand between any two records.
    pub(super) is_dirty: bool,
    pub(super) context: Context,
    pub(super) judge: Judge,
}

impl Walk {
    pub(super) fn follow(&mut self, parent: State, uri: &[u8], local: &[u8]) -> State {
        self.trail.follow(&self.path, parent, uri, local)
    }
}
