//! The structural index: where the delimiters of tokens stand, in one window of the text.

use fearless_simd::{prelude::*, u8x32, u8x64, u32x8};

use super::characters::Checked;

/// Small enough for a window and its index to stay in the first-level cache.
const WINDOW: usize = 4096;
const BLOCK: usize = 64;
/// This many bytes can be read from any position in the index.
pub(super) const READ_AHEAD: usize = 64;

/// The delimiter that has each low nibble, or a byte that does not have it.
const DELIMITERS: [u8; 16] = [1, 0, b'"', 0, 0, 0, b'&', 0, 0, 0, 0, 0, b'<', 0, b'>', 0];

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

/// The positions of `<`, `>`, `"` and `&`, and of each tab or line end that follows a quote with none of those between.
/// So whatever stands between two neighbours is plain text, and after a quote also a plain attribute value.
pub(super) struct Index {
    /// The first is left to the reader. Those from `len` on are stale.
    pub(super) positions: Box<[u32; 1 + WINDOW + 8]>,
    pub(super) len: usize,
    start: usize,
    /// A padded copy of the window, if the text ends too soon after it.
    copy: Vec<u8>,
}

impl Default for Index {
    fn default() -> Self {
        Self { positions: Box::new([0; _]), len: 0, start: 0, copy: Vec::new() }
    }
}

impl Index {
    /// Indexes the window that starts at `start`, which must be outside any tag.
    #[inline(always)]
    pub(super) fn fill<S: Simd>(&mut self, simd: S, checked: Checked, start: usize) {
        let rest = &checked.text.as_bytes()[start..];
        self.start = start;
        self.copy.clear();
        let window = if rest.len() >= WINDOW + READ_AHEAD {
            &rest[..WINDOW]
        } else {
            let len = rest.len().min(WINDOW);
            self.copy.extend_from_slice(&rest[..len]);
            self.copy.extend_from_slice(&[b' '; BLOCK + READ_AHEAD]);
            &self.copy[..len.next_multiple_of(BLOCK)]
        };

        let delimiters = u8x64::from_fn(simd, |lane| DELIMITERS[lane % 16]);
        let mut offset = u32x8::splat(simd, start as u32);
        let (mut len, mut after_quote) = (1, false);
        for block in window.as_chunks::<BLOCK>().0 {
            let block = u8x64::from_slice(simd, block);
            let mut found = delimiters.swizzle_dyn_within_blocks(block & 0x0F).simd_eq(block).to_bitmask();
            if checked.has_controls {
                // Adding a bit after each quote carries through, and so clears, the gap that follows it.
                let (quotes, gaps) = (block.simd_eq(b'"').to_bitmask(), !found);
                let (sum, carried) = gaps.overflowing_add(quotes << 1 | u64::from(after_quote));
                after_quote = carried | (quotes >> 63 != 0);
                found |= block.simd_lt(b' ').to_bitmask() & gaps & !sum;
            }
            for bits in found.to_le_bytes() {
                let set = &SET_BITS[usize::from(bits)];
                let positions = u32x8::from_fn(simd, |lane| set[lane].into()) + offset;
                // SAFETY: `len` is at most one more than the bytes seen, and the array has 8 more than a window.
                positions.store_slice(unsafe { self.positions.get_unchecked_mut(len..len + 8) });
                len += bits.count_ones() as usize;
                offset += 8;
            }
        }
        self.len = len;
    }

    /// Where the bytes of the window can be read: a position is an offset from this pointer.
    #[inline(always)]
    pub(super) fn origin(&self, text: &str) -> *const u8 {
        if self.copy.is_empty() { text.as_ptr() } else { self.copy.as_ptr().wrapping_sub(self.start) }
    }
}

/// The first `len` of the 32 bytes, then zeros.
#[inline(always)]
pub(super) fn keep_first<S: Simd>(bytes: u8x32<S>, len: usize) -> u8x32<S> {
    #[repr(align(64))]
    struct Aligned([u8; 64]);
    static MASKS: Aligned = {
        let mut masks = [0; 64];
        masks.split_at_mut(32).0.copy_from_slice(&[0xFF; 32]);
        Aligned(masks)
    };
    bytes & u8x32::from_slice(bytes.simd, &MASKS.0[32 - len..][..32])
}
