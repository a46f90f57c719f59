//! Searches that pass over markup 64 bytes at a time. Each can stop at the end of the text and go on from there.

use fearless_simd::{prelude::*, u8x64};

use crate::support::blocks::{BLOCK, block_at};

/// The bits from each odd one of `quotes` up to the next.
#[inline(always)]
fn between(quotes: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |bits, shift| bits ^ bits << shift)
}

/// A start tag that is being read.
#[derive(Clone, Copy, Default)]
pub(super) struct Tag {
    /// The quote that is open, or 0.
    quote: u8,
    /// False only if it has no `xmlns`.
    pub(super) may_declare: bool,
}

impl Tag {
    /// The offset after its `>`.
    #[inline(always)]
    pub(super) fn end<S: Simd>(&mut self, simd: S, text: &[u8], mut at: usize) -> Option<usize> {
        while at < text.len() {
            let block = block_at(simd, text, at);
            let [doubles, singles, mut ends] =
                [block.simd_eq(b'"').to_bitmask(), block.simd_eq(b'\'').to_bitmask(), block.simd_eq(b'>').to_bitmask()];
            if self.quote == 0 && ends.trailing_zeros() < (doubles | singles).trailing_zeros() {
                return Some(at + ends.trailing_zeros() as usize + 1);
            }
            if singles == 0 && self.quote != b'\'' {
                let quoted = between(doubles ^ u64::from(self.quote != 0));
                (ends, self.quote) = (ends & !quoted, if quoted >> 63 == 1 { b'"' } else { 0 });
            } else {
                ends = self.pass_quotes(&text[at..], doubles | singles | ends);
            }
            let last = 1 << ((text.len() - at).min(BLOCK) - 1);
            let starts = block.simd_eq(b'x').to_bitmask() & (block.simd_eq(b'm').to_bitmask() >> 1 | last);
            self.may_declare |= starts.trailing_zeros() < ends.trailing_zeros();
            if ends != 0 {
                return Some(at + ends.trailing_zeros() as usize + 1);
            }
            at += BLOCK;
        }
        None
    }

    /// Returns the marks from the first `>` outside quotes on.
    fn pass_quotes(&mut self, block: &[u8], mut marks: u64) -> u64 {
        while marks != 0 {
            match (self.quote, block[marks.trailing_zeros() as usize]) {
                (0, b'>') => break,
                (0, opening) => self.quote = opening,
                (open, byte) if open == byte => self.quote = 0,
                _ => {}
            }
            marks &= marks - 1;
        }
        marks
    }
}

/// An element's name as it is written, ready to be searched for.
#[derive(Default)]
pub(super) struct Name {
    bytes: Vec<u8>,
    /// Its first bytes, and a mask for them. A call to `memcmp` would take a tenth of a small record's time.
    head: u128,
    mask: u128,
}

impl Name {
    /// It must not be empty.
    pub(super) fn set(&mut self, name: &[u8]) {
        name.clone_into(&mut self.bytes);
        let mut head = [0; 16];
        let len = name.len().min(head.len());
        head[..len].copy_from_slice(&name[..len]);
        (self.head, self.mask) = (u128::from_le_bytes(head), u128::MAX >> (128 - 8 * len));
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// The byte that follows it, if `rest` starts with it.
    #[inline(always)]
    pub(super) fn followed_by(&self, rest: &[u8]) -> Option<u8> {
        let is_there = match rest.first_chunk() {
            Some(&head) if self.len() <= 16 => u128::from_le_bytes(head) & self.mask == self.head,
            _ => rest.starts_with(&self.bytes),
        };
        rest.get(self.len()).copied().filter(|_| is_there)
    }

    /// Finds the next `<!`, `<?`, or tag that may have this name, with room after it for an end tag of the name.
    /// If there is none, gives the offset to go on from.
    #[inline(always)]
    pub(super) fn find<S: Simd>(&self, simd: S, text: &[u8], from: usize) -> Result<usize, usize> {
        let (len, mut at) = (self.len(), from);
        let (first, last, end) = (self.bytes[0], self.bytes[len - 1], text.len().saturating_sub(len + 2));
        while at < end {
            let (rest, second) = (&text[at..], block_at(simd, text, at + 1));
            let opens = second.simd_eq(first) & block_at(simd, rest, len).simd_eq(last);
            let closes = block_at(simd, rest, 2).simd_eq(first) & block_at(simd, rest, len + 1).simd_eq(last);
            let wanted = opens | (second.simd_eq(b'/') & closes) | second.simd_eq(b'!') | second.simd_eq(b'?');
            let found = (block_at(simd, rest, 0).simd_eq(b'<') & wanted).to_bitmask();
            if found != 0 {
                at += found.trailing_zeros() as usize;
                return if at < end { Ok(at) } else { Err(end) };
            }
            at += BLOCK;
        }
        Err(end.max(from))
    }
}

/// A JSON object or array that is being passed over.
#[derive(Clone, Copy, Default)]
pub(super) struct Brackets {
    depth: usize,
    is_in_string: bool,
    /// The next byte follows a backslash.
    is_escaped: bool,
}

impl Brackets {
    /// The offset after the bracket that closes the first.
    #[inline(always)]
    pub(super) fn end<S: Simd>(&mut self, simd: S, text: &[u8], mut at: usize) -> Option<usize> {
        while at < text.len() {
            let block = block_at(simd, text, at);
            let (mut quotes, backslashes) = (block.simd_eq(b'"').to_bitmask(), block.simd_eq(b'\\').to_bitmask());
            if backslashes != 0 || self.is_escaped {
                quotes &= !self.escaped(backslashes, (text.len() - at).min(BLOCK));
            }
            let quoted = between(quotes ^ u64::from(self.is_in_string));
            self.is_in_string = quoted >> 63 == 1;
            // Square and curly brackets differ in one bit.
            let curly = block | u8x64::splat(simd, 0x20);
            let opening = curly.simd_eq(b'{').to_bitmask() & !quoted;
            let all_closing = curly.simd_eq(b'}').to_bitmask() & !quoted;
            if all_closing != 0 && all_closing.count_ones() as usize >= self.depth {
                let (mut closing, mut closed) = (all_closing, 0);
                while closing != 0 {
                    closed += 1;
                    if self.depth + (opening & (closing ^ (closing - 1))).count_ones() as usize == closed {
                        return Some(at + closing.trailing_zeros() as usize + 1);
                    }
                    closing &= closing - 1;
                }
            }
            self.depth = self.depth + opening.count_ones() as usize - all_closing.count_ones() as usize;
            at += BLOCK;
        }
        None
    }

    /// The bytes that a backslash escapes, in a block of `len` bytes.
    fn escaped(&mut self, mut backslashes: u64, len: usize) -> u64 {
        let mut escaped = u128::from(self.is_escaped);
        backslashes &= !(escaped as u64);
        while backslashes != 0 {
            escaped |= 2 << backslashes.trailing_zeros();
            backslashes &= (backslashes - 1) & !(escaped as u64);
        }
        self.is_escaped = escaped >> len == 1;
        escaped as u64
    }
}
