//! The regular expressions of `matches()`. A pattern is only checked and measured when it is added.
//! Most never run, so each thread compiles those that it needs.

mod dialect;
mod needs;
mod search;
mod sketch;
#[cfg(test)]
mod tests;

pub(crate) use needs::{Literal, Needs};
pub(crate) use search::Searcher;
use sketch::{Size, Sketch};

/// A pattern that is known to compile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    source: Box<str>,
    flags: Flags,
    size: Size,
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
        let size = Sketch::new(source, flags, most_bytes)?.size;
        Ok(Self { source: source.into(), flags, size })
    }

    /// About what it takes once it is compiled.
    pub(crate) fn compiled_bytes(&self) -> usize {
        self.size.bytes
    }

    /// Bytes on the heap.
    pub(crate) fn memory(&self) -> usize {
        self.source.len()
    }

    /// What every text that it matches has.
    pub(crate) fn needs(&self) -> Needs {
        Sketch::new(&self.source, self.flags, usize::MAX).ok().and_then(Needs::of).unwrap_or_default()
    }
}

/// Runs one level of a recursion over a pattern, on a temporary stack if little of the thread's own is left.
fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(32 << 10, 512 << 10, level)
}
