//! Lets vector loads run past the end of a message, which its owner has not padded.

/// The bytes in one load.
pub(super) const WIDTH: usize = 32;

/// A message that reads as if zeros followed it. No literal or value may hold a zero, so every search stops there.
#[derive(Clone, Copy)]
pub(super) struct Padded<'a> {
    message: &'a [u8],
    /// The offsets below this one have [`WIDTH`] bytes of the message after them.
    direct: usize,
    /// The last [`WIDTH`] bytes of the message, and then zeros.
    tail: &'a [u8; 2 * WIDTH],
}

impl<'a> Padded<'a> {
    #[inline(always)]
    pub(super) fn new(message: &'a [u8], zeros: &'a mut [u8; 2 * WIDTH]) -> Self {
        match message.last_chunk::<WIDTH>() {
            Some(last) => zeros[..WIDTH].copy_from_slice(last),
            None => zeros[WIDTH - message.len()..WIDTH].copy_from_slice(message),
        }
        Self { message, direct: message.len().saturating_sub(WIDTH - 1), tail: zeros }
    }

    #[inline(always)]
    pub(super) fn message(self) -> &'a [u8] {
        self.message
    }

    /// The [`WIDTH`] bytes from `at` on, which may be the end of the message but no further.
    #[inline(always)]
    pub(super) fn bytes(self, at: usize) -> &'a [u8] {
        if at < self.direct {
            // SAFETY: `direct` leaves room for this.
            unsafe { self.message.get_unchecked(at..at + WIDTH) }
        } else {
            &self.tail[at + WIDTH - self.message.len()..][..WIDTH]
        }
    }
}

/// Where a checked value ends, and whether it must be decoded before it is read.
pub(super) type ValueEnd = (usize, bool);
