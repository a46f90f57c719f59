//! Counts lines and columns, for errors and for the locations of results.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{MessageError, UTF8_MARK};
use crate::support::blocks::{BLOCK, block_at};

/// A line ends at LF, CR or CRLF, and a column is a character. A byte-order mark at the start is none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    lines_before: usize,
    characters_before: usize,
    follows_return: bool,
}

impl Position {
    /// The position after `text`, which stands here.
    pub(crate) fn after(self, level: Level, mut text: &[u8]) -> Self {
        if (self.lines_before, self.characters_before) == (0, 0) {
            text = text.strip_prefix(UTF8_MARK).unwrap_or(text);
        }
        dispatch!(level, simd => self.count(simd, text))
    }

    #[inline(always)]
    fn count<S: Simd>(mut self, simd: S, text: &[u8]) -> Self {
        let mut follows_return = u64::from(self.follows_return);
        for at in (0..text.len()).step_by(BLOCK) {
            let block = block_at(simd, text, at);
            let mut starts = u64::MAX >> (BLOCK - (text.len() - at).min(BLOCK));
            // Most blocks of a long line, and those of most short ones, are passed with one test.
            if (block - u8x64::splat(simd, b' ')).simd_gt(0x7F - b' ').any_true() {
                let (returns, feeds) = (block.simd_eq(b'\r').to_bitmask(), block.simd_eq(b'\n').to_bitmask());
                starts &= !(block & u8x64::splat(simd, 0xC0)).simd_eq(0x80).to_bitmask();
                self.lines_before += (returns | feeds & !(returns << 1 | follows_return)).count_ones() as usize;
                follows_return = returns >> 63;
                starts &= !u64::MAX.unbounded_shr((returns | feeds).leading_zeros());
                self.characters_before *= usize::from(returns | feeds == 0);
            } else {
                follows_return = 0;
            }
            self.characters_before += starts.count_ones() as usize;
        }
        self.follows_return = text.last().map_or(self.follows_return, |&last| last == b'\r');
        self
    }

    pub(crate) fn line(self) -> usize {
        self.lines_before + 1
    }

    pub(crate) fn column(self) -> usize {
        self.characters_before + 1
    }

    pub(crate) fn error(self, cause: impl Into<String>) -> MessageError {
        MessageError::at(self.line(), self.column(), cause.into())
    }

    /// Moves an error to the stream from a message: `opening`, and then the text that stands here.
    #[cold]
    pub(crate) fn trace(self, level: Level, opening: &[u8], error: &MessageError) -> MessageError {
        let start = Self::default().after(level, opening);
        let (lines_before, characters_before) = (error.line() - 1, error.column() - 1);
        let place = match lines_before.checked_sub(start.lines_before) {
            None => self,
            Some(0) => {
                let characters = characters_before.saturating_sub(start.characters_before);
                Self { characters_before: self.characters_before + characters, ..self }
            }
            Some(lines) => Self { lines_before: self.lines_before + lines, characters_before, ..self },
        };
        error.moved_to(place.line(), place.column())
    }
}
