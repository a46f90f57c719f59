//! The regular expressions of `matches()`.
//!
//! When a pattern is added, `dialect` rewrites it into the syntax of the regex crates, and `survey` checks and measures
//! it. `needs` then finds the literals by which the index wakes it, and `program` writes a small pattern as a few bytes
//! that run by backtracking. For what a program cannot answer, `search` compiles an automaton in each thread.

mod beyond;
mod dialect;
mod needs;
mod part;
mod program;
mod search;
mod survey;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use needs::Needs;
use program::Program;
pub(crate) use search::Searcher;
use survey::{Size, Survey};

const USUAL_BYTES: usize = 512;

/// A pattern that is known to compile.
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
    /// Takes time in proportion to `most_bytes` at worst.
    pub(crate) fn new(source: &str, flags: Flags, most_bytes: usize) -> Result<Self, PatternError> {
        let Survey { whole, size, ignores_case } = Survey::new(source, flags, most_bytes)?;
        let source_len = u32::try_from(source.len()).map_err(|_| PatternError::TooLarge)?;
        let mut bytes = Vec::with_capacity(USUAL_BYTES);
        program::write(&whole, &mut bytes);
        let program_len = bytes.len() as u16;
        bytes.extend(source.as_bytes());
        needs::write(&whole, ignores_case, &mut bytes);
        Ok(Self { bytes: bytes.into(), program_len, source_len, flags, size, is_folded: ignores_case })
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
        self.bytes.len()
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
