//! The read-only arrays of the triggers, which all matchers share.

use super::affixes::Affixes;
use super::boxes::Boxes;
use super::checks::Checks;
use super::keys::KeyTable;
use super::lists::PostingList;
use super::needles::Needles;
use super::paths::Paths;
use super::substrings::Substrings;
use crate::index::deferred::Target;
use crate::support::memory::bytes;

pub(crate) struct Triggers {
    pub(super) paths: Paths,
    pub(super) fields: Vec<Field>,
    pub(super) checks: Checks,
    /// Finds the posting list of an equality.
    pub(super) table: KeyTable,
    /// The posting lists, each known by its offset. 0 is none.
    pub(super) lists: Vec<u64>,
    /// Residual tests and views, as twigs. Offset 0 is the test that always holds.
    pub(super) code: Vec<u64>,
    pub(super) boxes: Vec<Boxes>,
    /// How many twigs have a mark, by which they are answered only once for a message.
    pub(super) marks: usize,
    /// How many facts there are, hashed and exact.
    pub(super) facts: usize,
    /// Whether any string stands for the `or` that it is a part of.
    pub(super) has_notes: bool,
    pub(super) has_batches: bool,
    /// A state then tells the whole path to its node.
    pub(super) has_whole_paths: bool,
}

/// A kind of value, wherever it stands: that of the elements with one name, of one attribute of theirs, or of those
/// among them that have a key; as it is written or as one value computed there. `/a/price` and `//price` are two paths
/// to one field.
#[derive(Default)]
pub(super) struct Field {
    /// Goes into the hash of each test on it.
    pub(super) salt: u64,
    /// No longer value is tested for equality.
    pub(super) longest: u32,
    /// How many of the paths to it have a slot.
    pub(super) slots: u32,
    /// The list that any node of the field wakes.
    pub(super) present: u32,
    /// All its lists, and how many postings they hold.
    pub(super) lists: Vec<u32>,
    pub(super) postings: u32,
    pub(super) prefixes: Option<Box<Affixes>>,
    pub(super) suffixes: Option<Box<Affixes>>,
    pub(super) needles: Option<Box<Needles>>,
    pub(super) substrings: Option<Box<Substrings>>,
}

impl Triggers {
    pub(in crate::index) fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.checks.postings.is_empty()
    }

    /// Reports all that a list holds: its slot, whether it is filed by a range too, and its target.
    pub(super) fn visit_list<'a>(&'a self, list: u32, mut visit: impl FnMut(u32, bool, Target<'a>)) {
        let list = PostingList::at(&self.lists, list);
        let boxed = self.boxes[list.boxes()].iter().flat_map(Boxes::postings).map(|posting| (posting, true));
        for (posting, has_range) in list.postings.iter().map(|posting| (posting, false)).chain(boxed) {
            posting.answer.targets(&self.lists).for_each(|target| visit(posting.guard.slot, has_range, target));
        }
        for thresholds in list.threshold_lists() {
            visit(thresholds.guard.slot, true, Target::Ids(thresholds.all_ids(&self.lists)));
        }
    }

    pub(in crate::index) fn memory(&self) -> usize {
        let fields = self.fields.iter().map(|field| {
            let affixes: usize = field.prefixes.iter().chain(&field.suffixes).map(|affixes| affixes.memory()).sum();
            let substrings = field.substrings.as_deref().map_or(0, Substrings::memory);
            bytes(&field.lists) + affixes + substrings + field.needles.as_deref().map_or(0, Needles::memory)
        });
        let parts: usize = fields.chain(self.boxes.iter().map(Boxes::memory)).sum();
        let arrays = bytes(&self.fields) + bytes(&self.lists) + bytes(&self.code);
        parts + arrays + self.paths.memory() + self.checks.memory() + self.table.memory()
    }
}
