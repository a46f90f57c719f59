//! The structural index: where the delimiters of tokens stand, in one window of the text.
//!
//! One pass marks the delimiters in bit masks, and a second lists their positions. Neighbours are then paired, and each
//! pair is taken for a token without a look at the bytes between. A wrong pair, as a `>` in text makes, is no token
//! that the parser has taught, so it only ends the fast path.
//!
//! ```text
//! text       <a b="1">x</a>
//! positions  1    6 89 11 14
//! tokens     <a b="   ">   </a>
//! ```

use std::ops::Range;

use fearless_simd::{mask8x64, prelude::*, u8x64, u16x8};

use crate::support::simd::can_compress;

/// Small enough for a window and its index to stay in the first-level cache.
pub(super) const WINDOW: usize = 4096;
const BLOCK: usize = 64;
/// This many bytes can be read from any position in the index.
pub(super) const READ_AHEAD: usize = 64;

/// For each kind of quote, the delimiter that has each low nibble, or a byte that does not have it.
const DELIMITERS: [[u8; 16]; 2] = [*b"\x01\0\"\0\0\0&\0\0\0\0\0<\0>\0", *b"\x01\0\0\0\0\0&'\0\0\0\0<\0>\0"];
/// This many tags with the other kind of quote change the kind that the next window is indexed for.
const STRAY_TAGS: u32 = 4;

/// The numbers of the set bits of each byte.
static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bits, mut count) = (byte as u8, 0);
        while bits != 0 {
            table[byte][count] = bits.trailing_zeros() as u8;
            (bits, count) = (bits & (bits - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// The positions of `<`, `>`, `&` and one kind of quote. Whatever stands between two neighbours is well-formed both as
/// text and as an attribute's value.
pub(super) struct Index {
    /// Offsets from `base`. The one before `next` is just before where the reader stands; from `len` on they are stale.
    positions: Box<[u16; 1 + WINDOW + BLOCK]>,
    marks: Box<[[u8; 8]; WINDOW / BLOCK]>,
    next: usize,
    len: usize,
    /// The offset of the byte before the window.
    base: usize,
    /// A padded copy of the window, if the text ends too soon after it.
    copy: Vec<u8>,
    quote: u8,
    stray_tags: u32,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            positions: Box::new([0; _]),
            marks: Box::new([[0; _]; _]),
            next: 1,
            len: 1,
            base: 0,
            copy: Vec::new(),
            quote: b'"',
            stray_tags: 0,
        }
    }
}

impl Index {
    pub(super) fn clear(&mut self) {
        (self.next, self.len, self.base) = (1, 1, 0);
    }

    /// Hears of the quote in a tag that the parser had to read. The root's is taken to be the message's.
    #[inline]
    pub(super) fn note_quote(&mut self, quote: u8, is_root: bool) {
        if is_root {
            (self.quote, self.stray_tags) = (quote, 0);
        }
        self.stray_tags += u32::from(quote != self.quote);
    }

    /// Indexes the window that starts at `start`, which must be in content.
    #[inline(always)]
    pub(super) fn fill<S: Simd>(&mut self, simd: S, text: &str, start: usize) {
        let rest = &text.as_bytes()[start..];
        if std::mem::take(&mut self.stray_tags) >= STRAY_TAGS {
            self.quote = if self.quote == b'"' { b'\'' } else { b'"' };
        }
        self.copy.clear();
        let window = if rest.len() >= WINDOW + READ_AHEAD {
            &rest[..WINDOW]
        } else {
            let len = rest.len().min(WINDOW);
            self.copy.extend_from_slice(&rest[..len]);
            self.copy.extend_from_slice(&[b' '; BLOCK + READ_AHEAD]);
            &self.copy[..len.next_multiple_of(BLOCK)]
        };

        let blocks = window.as_chunks().0;
        let marks = &mut self.marks[..blocks.len()];
        mark(simd, blocks, self.quote, marks);
        let [first, listed @ ..] = &mut *self.positions;
        *first = 0;
        let len = 1 + if can_compress(simd) {
            list_by_compress(simd, marks, listed)
        } else {
            list_by_table(simd, marks, listed)
        };
        (self.next, self.len, self.base) = (1, len, start - 1);
    }

    /// Goes on from `at`, which must be in content, and returns how many tokens are left.
    #[inline(always)]
    pub(super) fn seek(&mut self, at: usize) -> usize {
        let last_read = at - 1 - self.base;
        let unread = &self.positions[self.next..self.len];
        self.next += unread.iter().take_while(|&&position| usize::from(position) <= last_read).count();
        self.positions[self.next - 1] = last_read as u16;
        (self.len - self.next) / 2
    }

    /// Passes `count` tokens, and returns the offset after the last.
    #[inline(always)]
    pub(super) fn advance(&mut self, count: usize) -> usize {
        self.next += 2 * count;
        self.base + usize::from(self.positions[self.next - 1]) + 1
    }

    /// `text` must be the one that was indexed.
    #[inline(always)]
    pub(super) fn window<'a>(&'a self, text: &'a str) -> Window<'a> {
        let bytes =
            if self.copy.is_empty() { &text.as_bytes()[self.base + 1..][..WINDOW + READ_AHEAD] } else { &self.copy };
        let end = self.len - (self.len - self.next) % 2;
        Window { bytes, base: self.base, positions: &self.positions[self.next - 1..=end] }
    }
}

/// Sets a bit for each byte that belongs in the index.
#[inline(always)]
fn mark<S: Simd>(simd: S, blocks: &[[u8; BLOCK]], quote: u8, marks: &mut [[u8; 8]]) {
    let delimiters = &DELIMITERS[usize::from(quote == b'\'')];
    let delimiters = u8x64::from_fn(simd, |lane| delimiters[lane % 16]);
    for (block, mark) in blocks.iter().zip(marks) {
        let block = u8x64::from_slice(simd, block);
        *mark = delimiters.swizzle_dyn_within_blocks(block & 0x0F).simd_eq(block).to_bitmask().to_le_bytes();
    }
}

/// Writes the numbers of the set bits, counting from 1, and returns how many there are.
#[inline(always)]
fn list_by_table<S: Simd>(simd: S, marks: &[[u8; 8]], positions: &mut [u16]) -> usize {
    assert!(marks.len() * BLOCK + BLOCK <= positions.len());
    let (mut offset, mut len) = (u16x8::splat(simd, 1), 0);
    for mark in marks {
        for bits in mark {
            let set = &SET_BITS[usize::from(*bits)];
            let found = u16x8::from_fn(simd, |lane| set[lane].into()) + offset;
            // SAFETY: `len` is at most the number of bits seen, and there is room for a block more than all of them.
            found.store_slice(unsafe { positions.get_unchecked_mut(len..len + 8) });
            len += bits.count_ones() as usize;
            offset += 8;
        }
    }
    len
}

/// The same as [`list_by_table`], with a few instructions a block where [`can_compress`].
#[inline(always)]
fn list_by_compress<S: Simd>(simd: S, marks: &[[u8; 8]], positions: &mut [u16; WINDOW + BLOCK]) -> usize {
    let (lanes, mut len) = (u8x64::from_fn(simd, |lane| lane as u8), 0);
    for (block, mark) in marks.iter().enumerate() {
        let (bits, offset) = (u64::from_le_bytes(*mark), (1 + block * BLOCK) as u16);
        let (low, high) = simd.widen_u8x64(lanes.compress(mask8x64::from_bitmask(simd, bits)));
        (low + offset).store_slice(&mut positions[len..len + BLOCK / 2]);
        if bits.count_ones() as usize > BLOCK / 2 {
            (high + offset).store_slice(&mut positions[len + BLOCK / 2..len + BLOCK]);
        }
        len += bits.count_ones() as usize;
    }
    len
}

/// The part of an index that is still to be read. Each pair of positions may be a token.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    bytes: &'a [u8],
    base: usize,
    /// The pairs, and one more position on either side.
    positions: &'a [u16],
}

impl<'a> Window<'a> {
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.positions.len() / 2 - 1
    }

    #[inline(always)]
    pub(super) fn part(self, tokens: Range<usize>) -> Self {
        Self { positions: &self.positions[2 * tokens.start..2 * tokens.end + 2], ..self }
    }

    /// The bytes from a token's start on, and the place of its last one among them.
    #[inline(always)]
    pub(super) fn token(self, number: usize) -> (&'a [u8], usize) {
        let pair: &[u16; 2] = &self.positions[1..].as_chunks().0[number];
        let (start, end) = (usize::from(pair[0]), usize::from(pair[1]));
        // SAFETY: the positions of a pair count from 1, in a window that has `READ_AHEAD` bytes after it.
        (unsafe { self.bytes.get_unchecked(start - 1..start - 1 + READ_AHEAD) }, end - start)
    }

    /// Whether a part of the text within the window has a tab or a line end.
    #[inline(always)]
    pub(super) fn has_controls_in<S: Simd>(self, simd: S, part: Range<usize>) -> bool {
        let (mut at, end) = (part.start - self.base - 1, part.end - self.base - 1);
        loop {
            let controls = u8x64::from_slice(simd, &self.bytes[at..at + READ_AHEAD]).simd_lt(b' ').to_bitmask();
            at += controls.trailing_zeros() as usize;
            if at >= end || controls != 0 {
                return at < end;
            }
        }
    }

    /// The offsets of the text between a token and the one before it.
    ///
    /// # Safety
    /// `number` must not be more than [`Self::len`].
    #[inline(always)]
    pub(super) unsafe fn gap_before(self, number: usize) -> Range<usize> {
        // SAFETY: there are twice as many positions as tokens, and two more.
        let [before, after] = unsafe { *self.positions.as_chunks().0.get_unchecked(number) };
        self.base + usize::from(before) + 1..self.base + usize::from(after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_list_the_set_bits() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (level, blocks) in
            crate::support::simd::levels().into_iter().flat_map(|level| (0..=64).map(move |n| (level, n)))
        {
            for density in [0, 1, 5, 10, 50, 90, 100] {
                let expected: Vec<u16> = (1..=(blocks * BLOCK) as u16).filter(|_| rng.u8(..100) < density).collect();
                let mut marks = vec![[0; 8]; blocks];
                for bit in expected.iter().map(|&position| usize::from(position) - 1) {
                    marks.as_flattened_mut()[bit / 8] |= 1 << (bit % 8);
                }
                let [mut by_table, mut by_compress] = [[0; _]; 2];
                let lens = fearless_simd::dispatch!(level, simd => [
                    list_by_table(simd, &marks, &mut by_table),
                    list_by_compress(simd, &marks, &mut by_compress),
                ]);
                assert_eq!([&by_table[..lens[0]], &by_compress[..lens[1]]], [&expected; 2]);
            }
        }
    }
}
