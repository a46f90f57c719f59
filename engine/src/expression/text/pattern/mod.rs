//! The regular expressions of `matches()`, `replace()` and `tokenize()`.
//!
//! When a pattern is added, `dialect` rewrites it into the syntax of the regex crates, and `survey` checks and measures
//! it. `needs` then finds the literals by which the index wakes it, and `program` writes a small pattern as a few bytes
//! that run by backtracking. For what a program cannot answer, `search` compiles an automaton in each thread.
//! A long `list` of literals needs none.

mod beyond;
mod dialect;
mod list;
mod needs;
mod part;
mod program;
mod replacement;
mod search;
mod survey;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use list::List;
use needs::Needs;
use program::Program;
pub(crate) use replacement::Piece;
pub(crate) use search::{Groups, Searcher};
use survey::{Size, Survey};

const USUAL_BYTES: usize = 512;
/// No byte of a literal is measured at more, and a list may grow so many times as it is written out.
const MOST_PER_LITERAL_BYTE: usize = 256;
const LIST_GROWTH: usize = 16;

/// A pattern that is known to compile, or to need no compiling.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// The program if there is one, then the source, then the needs. One allocation takes few cache misses to fetch.
    bytes: Arc<[u8]>,
    program_len: u16,
    source_len: u32,
    flags: Flags,
    size: Size,
    /// Whether any part of the pattern ignores case.
    is_folded: bool,
    can_be_empty: bool,
    /// A list that is too large to compile has nothing else, and a size of 0.
    list: Option<Arc<List>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Flags {
    dot_takes_all: bool,
    is_multi_line: bool,
    ignores_case: bool,
    ignores_space: bool,
    is_quoted: bool,
}

#[derive(Debug)]
pub(crate) enum PatternError {
    /// A cause, and its offset in the pattern.
    Invalid(String, usize),
    TooLarge,
}

impl Flags {
    /// Fails with the offset of a letter that is no flag.
    pub(crate) fn parse(letters: &str) -> Result<Self, usize> {
        let mut flags = Self::default();
        for (offset, letter) in letters.char_indices() {
            match letter {
                's' => flags.dot_takes_all = true,
                'm' => flags.is_multi_line = true,
                'i' => flags.ignores_case = true,
                'x' => flags.ignores_space = true,
                'q' => flags.is_quoted = true,
                _ => return Err(offset),
            }
        }
        Ok(flags)
    }
}

impl Pattern {
    /// Takes time in proportion to `most_bytes` and to its own length at worst.
    pub(crate) fn new(source: &str, flags: Flags, most_bytes: usize) -> Result<Self, PatternError> {
        let may_be_list = source.len() > 2 * list::FEW
            && source.matches('|').count() >= list::FEW.max(8 * source.matches('(').count());
        let most_surveyed = most_bytes.max(if may_be_list { MOST_PER_LITERAL_BYTE * source.len() } else { 0 });
        let Survey { whole, size, ignores_case } = Survey::new(source, flags, most_surveyed)?;
        let can_be_empty = whole.can_be_empty();
        let list =
            may_be_list.then(|| List::of(&whole, ignores_case, LIST_GROWTH * source.len())).flatten().map(Arc::new);
        if size.bytes > most_bytes {
            let (bytes, size, list) = (Arc::default(), Size::default(), Some(list.ok_or(PatternError::TooLarge)?));
            return Ok(Self {
                bytes,
                program_len: 0,
                source_len: 0,
                flags,
                size,
                is_folded: ignores_case,
                can_be_empty,
                list,
            });
        }
        let source_len = u32::try_from(source.len()).map_err(|_| PatternError::TooLarge)?;
        let mut bytes = Vec::with_capacity(USUAL_BYTES);
        program::write(&whole, &mut bytes);
        let program_len = bytes.len() as u16;
        bytes.extend(source.as_bytes());
        needs::write(&whole, ignores_case, &mut bytes);
        Ok(Self {
            bytes: bytes.into(),
            program_len,
            source_len,
            flags,
            size,
            is_folded: ignores_case,
            can_be_empty,
            list,
        })
    }

    /// If not, it is a long list of literals, which can only say whether a text has one.
    pub(crate) fn can_compile(&self) -> bool {
        self.list.is_none() || self.size.bytes > 0
    }

    /// Whether a match of it may have no character.
    pub(crate) fn can_be_empty(&self) -> bool {
        self.can_be_empty
    }

    /// Its literals, if it is only a long list of those.
    pub(crate) fn list(&self) -> Option<&List> {
        self.list.as_deref()
    }

    fn program(&self) -> Option<Program<'_>> {
        Program::read(&self.bytes[..self.program_len.into()])
    }

    fn source(&self) -> &[u8] {
        &self.bytes[self.program_len.into()..][..self.source_len as usize]
    }

    /// Estimates the bytes that the pattern takes once it is compiled.
    pub(crate) fn compiled_bytes(&self) -> usize {
        self.size.bytes
    }

    /// The bytes that the pattern holds on the heap.
    pub(crate) fn memory(&self) -> usize {
        self.bytes.len() + self.list().map_or(0, List::memory)
    }

    /// The literals that every matching text has.
    pub(crate) fn needs(&self) -> Needs {
        Needs::read(&self.bytes[usize::from(self.program_len) + self.source_len as usize..], self.is_folded)
    }
}

/// Runs one level of a recursion over a pattern, on a temporary stack if little of the thread's own is left.
fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(32 << 10, 512 << 10, level)
}
