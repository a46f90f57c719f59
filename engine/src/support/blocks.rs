//! Loads a text into SIMD registers, 64 bytes at a time.

use fearless_simd::{prelude::*, u8x64};

pub(crate) const BLOCK: usize = 64;

/// The bytes from `at` on, and zeros past the end.
#[inline(always)]
pub(crate) fn block_at<S: Simd>(simd: S, text: &[u8], at: usize) -> u8x64<S> {
    match text[at..].first_chunk::<BLOCK>() {
        Some(block) => u8x64::from_slice(simd, block),
        None => u8x64::from_slice(simd, &padded(&text[at..])),
    }
}

#[cold]
fn padded(tail: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    block[..tail.len()].copy_from_slice(tail);
    block
}
