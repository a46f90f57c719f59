//! Searches that mostly end within a few bytes, where a call to `memchr` costs more than the search.

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

pub(super) const CHUNK: usize = 32;

/// The place of the first of `stops` in a chunk, or [`CHUNK`].
#[inline(always)]
pub(super) fn first_stop<const N: usize>(chunk: &[u8; CHUNK], stops: [u8; N]) -> usize {
    dispatch!(Level::baseline(), simd => {
        let bytes = u8x32::from_slice(simd, chunk);
        let mut found = bytes.simd_eq(stops[0]);
        for &stop in &stops[1..] {
            found |= bytes.simd_eq(stop);
        }
        (found.to_bitmask() as u32).trailing_zeros() as usize
    })
}

/// How many bytes come before the first of `stops`, or the end.
#[inline(always)]
pub(crate) fn len_before<const N: usize>(bytes: &[u8], stops: [u8; N]) -> usize {
    let mut len = 0;
    while let Some(chunk) = bytes[len..].first_chunk() {
        match first_stop(chunk, stops) {
            CHUNK => len += CHUNK,
            place => return len + place,
        }
    }
    len + bytes[len..].iter().take_while(|byte| stops.iter().all(|stop| stop != *byte)).count()
}

/// Where `end`, a few bytes of punctuation, first stands. Setting up `memmem` takes longer than most searches.
#[inline(always)]
pub(crate) fn find_end(bytes: &[u8], end: &str) -> Option<usize> {
    memchr::memchr_iter(end.as_bytes()[0], bytes).find(|&at| bytes[at..].starts_with(end.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_stop_is_found_at_every_place() {
        for (len, place) in (0..100).flat_map(|len| (0..=len).map(move |place| (len, place))) {
            let bytes = "v".repeat(place) + &"&<".repeat(len);
            assert_eq!(len_before(&bytes.as_bytes()[..len], *b"<&"), place);
        }
    }
}
