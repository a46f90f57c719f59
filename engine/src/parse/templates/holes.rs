//! Finds and checks the value in a hole of a template. The fast path for JSON reads its values the same way.

use fearless_simd::{Level, i8x32, prelude::*, u8x32};

use crate::document::Span;
use crate::parse::json::EXACT_DIGITS;
use crate::parse::xml::{self, Checked};

pub(super) const WIDTH: usize = 32;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Hole {
    /// The literal goes on in the next step.
    #[default]
    None,
    /// Text that ends at the first of these bytes. The other two, like all but printable ASCII, call for a closer look.
    Text([u8; 3]),
    /// A JSON number without an exponent.
    Number,
    Boolean,
    /// The message ends.
    End,
}

const CONTENT: [u8; 3] = *b"<&>";
const CDATA: [u8; 3] = *b"]]]";
pub(in crate::parse) const STRING: [u8; 3] = *b"\"\\\\";

impl Hole {
    /// The hole that `value` fills in `message`, or none if it is too odd to fit one.
    pub(super) fn of(message: &[u8], value: Span, is_json: bool) -> Option<Self> {
        let written = &message[value.range()];
        Some(match (is_json, message[..value.range().start].last()) {
            (true, Some(b'"')) => Self::Text(STRING),
            (true, _) if written[0].is_ascii_alphabetic() => Self::Boolean,
            (true, _) if written.len() < WIDTH && written.iter().all(|&byte| byte <= b'9') => Self::Number,
            (false, Some(b'>')) if !written.contains(&b'<') => Self::Text(CONTENT),
            (false, Some(b'[')) => Self::Text(CDATA),
            (false, Some(&quote @ (b'"' | b'\''))) => Self::Text([quote, b'<', b'&']),
            _ => return None,
        })
    }
}

/// Where a value ends, and whether it is encoded.
pub(in crate::parse) type Filling = (usize, bool);

/// A message that reads as if zeros followed it. No literal or hole takes those in.
#[derive(Clone, Copy)]
pub(in crate::parse) struct Input<'a> {
    message: &'a [u8],
    /// The offsets below this have [`WIDTH`] bytes of the message after them.
    direct: usize,
    /// Its last [`WIDTH`] bytes, and zeros.
    tail: &'a [u8; 2 * WIDTH],
}

impl<'a> Input<'a> {
    #[inline(always)]
    pub(in crate::parse) fn new(message: &'a [u8], zeros: &'a mut [u8; 2 * WIDTH]) -> Self {
        match message.last_chunk::<WIDTH>() {
            Some(last) => zeros[..WIDTH].copy_from_slice(last),
            None => zeros[WIDTH - message.len()..WIDTH].copy_from_slice(message),
        }
        Self { message, direct: message.len().saturating_sub(WIDTH - 1), tail: zeros }
    }

    #[inline(always)]
    pub(in crate::parse) fn bytes(self, at: usize) -> &'a [u8] {
        if at < self.direct {
            // SAFETY: `direct` leaves room for this.
            unsafe { self.message.get_unchecked(at..at + WIDTH) }
        } else {
            &self.tail[at + WIDTH - self.message.len()..][..WIDTH]
        }
    }

    #[inline(always)]
    pub(in crate::parse) fn text<S: Simd>(
        self,
        simd: S,
        start: usize,
        stops: &[u8; 3],
        closer: &mut CloserLook,
    ) -> Option<Filling> {
        let mut at = start;
        loop {
            let bytes = u8x32::from_slice(simd, self.bytes(at));
            let unusual =
                bytes.bitcast::<i8x32<S>>().simd_lt(b' ' as i8) | bytes.simd_eq(stops[1]) | bytes.simd_eq(stops[2]);
            let (ends, unusual) = (bytes.simd_eq(stops[0]).to_bitmask() as u32, unusual.to_bitmask() as u32);
            if unusual & (ends ^ ends.wrapping_sub(1)) != 0 {
                return closer.text(start, stops).map(|value| (value.range().end, value.is_encoded()));
            }
            if ends != 0 {
                return Some((at + ends.trailing_zeros() as usize, false));
            }
            at += WIDTH;
        }
    }

    #[inline(always)]
    pub(in crate::parse) fn number<S: Simd>(self, simd: S, start: usize) -> Option<Filling> {
        let written = self.bytes(start);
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
        let needs_rewriting = (point != 0) & ((zeros & last != 0) | (len > EXACT_DIGITS + 1));
        is_valid.then_some((start + len, needs_rewriting))
    }

    #[inline(always)]
    pub(in crate::parse) fn boolean(self, start: usize) -> Option<Filling> {
        // Without a branch, as the value is often as good as random.
        let written = self.bytes(start);
        let is_false = usize::from(written[0] == b'f');
        (written[is_false..][..4] == [*b"true", *b"alse"][is_false]).then_some((start + 4 + is_false, false))
    }
}

/// Reads the values that are not just printable ASCII. The characters of the whole message are checked once for them.
pub(in crate::parse) struct CloserLook<'a> {
    message: &'a [u8],
    level: Level,
    checked: Option<Checked<'a>>,
    is_utf8: bool,
}

impl<'a> CloserLook<'a> {
    #[inline(always)]
    pub(in crate::parse) fn new(level: Level, message: &'a [u8]) -> Self {
        Self { message, level, checked: None, is_utf8: false }
    }

    #[cold]
    fn text(&mut self, start: usize, stops: &[u8; 3]) -> Option<Span> {
        if *stops == STRING {
            self.is_utf8 = self.is_utf8 || simdutf8::basic::from_utf8(self.message).is_ok();
            let rest = &self.message[start..];
            let len = memchr::memchr2(b'"', b'\\', rest)?;
            let has_controls = rest[..len].iter().fold(false, |any, &byte| any | (byte < b' '));
            return (self.is_utf8 && !has_controls).then_some(Span::plain(start..start + len));
        }
        if self.checked.is_none() {
            self.checked = xml::check(self.level, self.message).ok();
        }
        match *stops {
            CONTENT => xml::content_at(self.checked?, start),
            CDATA => xml::cdata_at(self.checked?, start),
            _ => xml::attribute_value_at(self.checked?, start),
        }
    }
}
