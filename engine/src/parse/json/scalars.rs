//! Checks one JSON string, number or boolean and finds its end, for the quick reader and for the holes of templates.
//!
//! Each function turns 32 bytes into bit masks and works on those. It returns `None` for whatever it does not vouch
//! for, and simd-json then decides. A string's escapes are checked here, but decoded only if the value is read:
//!
//! ```text
//! bytes        C:\\a \"b\"\n",
//! backslashes  ..11..1..1.1...
//! escaped      ...1...1..1.1..
//! stops        ............11.   the `n` is checked by itself, and the quote ends the string
//! ```

use fearless_simd::{i8x32, prelude::*, u8x32};

use crate::document::json_escape;
use crate::parse::padded::{Padded, ValueEnd, WIDTH};

/// A decimal of this many digits survives the round trip through a double.
pub(super) const EXACT_DIGITS: usize = 15;

/// The end is the closing quote. `is_utf8` remembers that the whole message has been checked, which the first byte
/// beyond ASCII calls for.
#[inline(always)]
pub(in crate::parse) fn string<S: Simd>(simd: S, input: Padded, mut at: usize, is_utf8: &mut bool) -> Option<ValueEnd> {
    loop {
        let bytes = u8x32::from_slice(simd, input.bytes(at));
        // As signed numbers, the bytes beyond ASCII are below a space too.
        let unusual = bytes.bitcast::<i8x32<S>>().simd_lt(b' ' as i8) | bytes.simd_eq(b'\\');
        let (quotes, unusual) = (bytes.simd_eq(b'"').to_bitmask() as u32, unusual.to_bitmask() as u32);
        if unusual & (quotes ^ quotes.wrapping_sub(1)) != 0 {
            return rest_of_string(simd, input, at, is_utf8);
        }
        if quotes != 0 {
            return Some((at + quotes.trailing_zeros() as usize, false));
        }
        at += WIDTH;
    }
}

/// Goes on in a string that holds more than printable ASCII. It stands apart to keep the usual loop small.
#[inline(never)]
fn rest_of_string<S: Simd>(simd: S, input: Padded, mut at: usize, is_utf8: &mut bool) -> Option<ValueEnd> {
    simd.vectorize(
        #[inline(always)]
        move || {
            let (message, mut has_escapes) = (input.message(), false);
            loop {
                let bytes = u8x32::from_slice(simd, input.bytes(at));
                let (quotes, backslashes) = (bytes.simd_eq(b'"').to_bitmask(), bytes.simd_eq(b'\\').to_bitmask());
                let escaped = escaped_bytes(backslashes);
                let stops = (quotes ^ escaped) & !backslashes | bytes.simd_lt(b' ').to_bitmask();
                let len = (stops | 1 << WIDTH).trailing_zeros() as usize;
                let passed = (1 << len) - 1;
                if !*is_utf8 && bytes.simd_gt(0x7F).to_bitmask() & passed != 0 {
                    *is_utf8 = simdutf8::basic::from_utf8(message).map(|_| true).ok()?;
                }
                has_escapes |= backslashes & passed != 0;
                at += len;
                if escaped >> len & 1 != 0 {
                    at += json_escape(&message[at - 1..])?.1 - 1;
                } else if len < WIDTH {
                    return (quotes >> len & 1 != 0).then_some((at, has_escapes));
                }
            }
        },
    )
}

/// The bytes that a backslash escapes: the second, the fourth and so on from the start of each run of backslashes.
#[inline(always)]
fn escaped_bytes(backslashes: u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let starts = backslashes & !(backslashes << 1);
    // Adding its first bit to a run carries through the run, and so clears it.
    let from_odd = (backslashes + (starts & EVEN)) & backslashes;
    let from_even = backslashes ^ from_odd;
    (from_even & EVEN | from_odd & !EVEN) << 1
}

/// Takes numbers that have no exponent and fewer than [`WIDTH`] bytes.
#[inline(always)]
pub(in crate::parse) fn number<S: Simd>(simd: S, input: Padded, start: usize) -> Option<ValueEnd> {
    let written = input.bytes(start);
    let bytes = u8x32::from_slice(simd, written);
    let len = (!(bytes - b'-').simd_le(b'9' - b'-').to_bitmask()).trailing_zeros() as usize;
    let (digits, zeros) = ((bytes - b'0').simd_le(9).to_bitmask(), bytes.simd_eq(b'0').to_bitmask());
    let all = (1 << len) - 1;
    let (sign, point) = (u64::from(written[0] == b'-'), bytes.simd_eq(b'.').to_bitmask() & all);
    let (first, last) = (1 << sign, 1 << len >> 1);
    let is_valid = ((digits | point | sign) & all == all)
        & (digits & first != 0)
        & (digits & last != 0)
        & (point & point.wrapping_sub(1) == 0)
        & (zeros & digits >> 1 & first == 0)
        & (len < WIDTH);
    // XPath writes 1.50 as 1.5, and rounds a decimal that a double cannot hold.
    let needs_rewriting = (point != 0) & ((zeros & last != 0) | (len > EXACT_DIGITS + 1));
    is_valid.then_some((start + len, needs_rewriting))
}

/// It has no branch on the value, which is often as good as random.
#[inline(always)]
pub(in crate::parse) fn boolean(input: Padded, start: usize) -> Option<ValueEnd> {
    let written = input.bytes(start);
    let is_false = usize::from(written[0] == b'f');
    (written[is_false..][..4] == [*b"true", *b"alse"][is_false]).then_some((start + 4 + is_false, false))
}
