//! Sorts a batch of tokens into lists by what they do, without a branch.
//!
//! Each token adds to four running totals. The totals are written to the end of all three lists, but only a list that
//! the token belongs to grows, so the next token overwrites the other entries.
//!
//! ```text
//! token    elements  attributes  tokens  depth   stays in
//! <a b="   1         1           1       1       starts, attributes
//! ">       1         1           2       1
//! </a>     1         1           3       0       ends
//! ```

/// The most tokens that are looked up at once.
pub(super) const MAX_BATCH: usize = 256;

/// Four running totals in one word, so that one addition updates them all.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally(i64);

impl Tally {
    /// What one token adds.
    pub(super) fn of_token(opens: bool, has_attribute: bool, closes: bool) -> Self {
        let descent = i64::from(opens) - i64::from(closes);
        Self(i64::from(opens) + (i64::from(has_attribute) << 16) + (1 << 32) + (descent << 48))
    }

    /// One of the totals, counting from the low bits. From a list this is one narrow load, where a shift and a mask of
    /// the whole word would take up to three instructions more.
    #[inline(always)]
    fn total(&self, number: usize) -> usize {
        let totals: &[u16; 4] = bytemuck::cast_ref(&self.0);
        usize::from(totals[if cfg!(target_endian = "little") { number } else { 3 - number }])
    }

    #[inline(always)]
    pub(super) fn elements(&self) -> usize {
        self.total(0)
    }

    #[inline(always)]
    pub(super) fn attributes(&self) -> usize {
        self.total(1)
    }

    #[inline(always)]
    pub(super) fn tokens(&self) -> usize {
        self.total(2)
    }

    /// How many open elements may still be closed.
    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.total(3)
    }
}

/// The tally before each token that starts an element, and after each that starts an attribute or ends an element.
pub(super) struct Lists {
    starts: [Tally; MAX_BATCH],
    attributes: [Tally; MAX_BATCH],
    ends: [Tally; MAX_BATCH],
}

impl Default for Lists {
    fn default() -> Self {
        let empty = [Tally::default(); _];
        Self { starts: empty, attributes: empty, ends: empty }
    }
}

/// The lists of one batch.
pub(super) struct Sorted<'a> {
    lists: &'a mut Lists,
    ends: usize,
    pub(super) total: Tally,
}

impl<'a> Sorted<'a> {
    /// The tokens may close `depth` elements that are open already.
    #[inline(always)]
    pub(super) fn new(lists: &'a mut Lists, depth: usize) -> Self {
        Self { lists, ends: 0, total: Tally((depth.min(MAX_BATCH) as i64) << 48) }
    }

    /// Lends a copy, which a loop need not write back after every token.
    #[inline(always)]
    pub(super) fn in_registers(&mut self, push_all: impl FnOnce(&mut Sorted)) {
        let mut copy = Sorted { lists: self.lists, ends: self.ends, total: self.total };
        push_all(&mut copy);
        (self.ends, self.total) = (copy.ends, copy.total);
    }

    /// Refuses a token that closes too much. Each is written to all lists, and counted only in its own.
    ///
    /// # Safety
    /// There must be fewer than [`MAX_BATCH`] tokens so far.
    #[inline(always)]
    pub(super) unsafe fn push(&mut self, token: Tally, closes: bool) -> bool {
        let (before, after) = (self.total, Tally(self.total.0 + token.0));
        if after.0 < 0 {
            return false;
        }
        // SAFETY: no list is longer than the number of tokens.
        unsafe {
            *self.lists.starts.get_unchecked_mut(before.elements()) = before;
            *self.lists.attributes.get_unchecked_mut(before.attributes()) = after;
            *self.lists.ends.get_unchecked_mut(self.ends) = after;
        }
        (self.total, self.ends) = (after, self.ends + usize::from(closes));
        true
    }

    /// Takes back the last token, which closed nothing.
    #[inline(always)]
    pub(super) fn pop(&mut self, token: Tally) {
        self.total.0 -= token.0;
    }

    #[inline(always)]
    pub(super) fn starts(&self) -> &[Tally] {
        &self.lists.starts[..self.total.elements()]
    }

    #[inline(always)]
    pub(super) fn attributes(&self) -> &[Tally] {
        &self.lists.attributes[..self.total.attributes()]
    }

    #[inline(always)]
    pub(super) fn ends(&self) -> &[Tally] {
        &self.lists.ends[..self.ends]
    }
}
