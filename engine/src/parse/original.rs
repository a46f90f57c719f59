//! Leads from the text of a tape back to the message as it was sent.

use super::error::Fault;

/// A message in UTF-8, before its DTD was applied. Decoding moves no line and no column.
#[derive(Clone, Copy)]
pub(crate) struct Original<'a> {
    pub(crate) text: &'a [u8],
    /// Pairs of an offset in the tape's text and its offset in `text`, ascending. Without a DTD there are none.
    pub(super) marks: &'a [(u32, u32)],
}

impl<'a> Original<'a> {
    /// A message that is the text of its tape.
    #[inline(always)]
    pub(crate) fn unchanged(text: &'a [u8]) -> Self {
        Self { text, marks: &[] }
    }

    /// The offset in the message of the node that starts at `start` in the tape's text. Every node within the root has
    /// a mark of its own, and what stands around the root is copied as it is.
    pub(crate) fn offset_of(&self, start: usize) -> usize {
        let (mark, origin) = self.mark_before(start);
        origin + (start - mark)
    }

    /// Moves a fault in the tape's text to the tag or the attribute that has it in the message.
    pub(super) fn trace(&self, mut fault: Box<Fault>) -> Box<Fault> {
        fault.at = self.mark_before(fault.at).1;
        fault
    }

    /// The last mark that is not after `offset` in the tape's text.
    fn mark_before(&self, offset: usize) -> (usize, usize) {
        let before = &self.marks[..self.marks.partition_point(|&(mark, _)| mark as usize <= offset)];
        before.last().map_or((0, 0), |&(mark, origin)| (mark as usize, origin as usize))
    }
}
