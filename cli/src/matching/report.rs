//! What a run reports, and the findings that a worker gathers for that.

use std::path::PathBuf;

use clap::{Args, ValueHint};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Report {
    /// Add what each match selects: its nodes, the records of its ! map{...}, or its approximate cost
    #[arg(long, conflicts_with_all = ["print", "invert", "count", "split", "quiet"])]
    pub(super) results: bool,

    /// Add the line, column and path of each result's node
    #[arg(long, requires = "results")]
    pub(super) locations: bool,

    /// Leave out the answers that have no match, nothing undecided and no error
    #[arg(short, long, conflicts_with = "invert")]
    pub(super) only_matching: bool,

    /// Write the messages that match, in place of answers
    #[arg(long, conflicts_with_all = ["count", "no_message"])]
    pub(super) print: bool,

    /// Pick the messages that match nothing
    #[arg(short = 'v', long)]
    pub(super) invert: bool,

    /// Write how many messages each subscription matches, in place of answers
    #[arg(short, long)]
    pub(super) count: bool,

    /// Append each message to a file in this folder for each subscription that it matches
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with_all = ["invert", "no_message"])]
    pub(super) split: Option<PathBuf>,

    /// Write nothing, and exit with 0 at the first match, or else with 1, or 2 after an error
    #[arg(short, long, conflicts_with_all = ["print", "count", "split"])]
    pub(super) quiet: bool,
}

impl Report {
    /// Whether it is a JSON line for each message. If not, errors go to standard error.
    #[inline]
    pub(super) fn has_answers(&self) -> bool {
        !(self.copies_messages() || self.count || self.quiet)
    }

    /// Whether standard output gets text as the messages are matched.
    pub(super) fn writes_text(&self) -> bool {
        self.has_answers() || self.print
    }

    #[inline]
    pub(super) fn copies_messages(&self) -> bool {
        self.print || self.split.is_some()
    }
}

/// What some messages in a row have given. All of it waits for its turn, since a fault in an earlier record voids it.
#[derive(Clone, Default)]
pub(super) struct Findings {
    /// Answers, or the messages to copy.
    pub(super) text: Vec<u8>,
    /// For standard error.
    pub(super) notes: Vec<String>,
    /// How many messages were picked, unless there are answers.
    pub(super) picked: u64,
    /// For counts and files: the ids that each message matches, one for each label, and those that are undecided.
    pub(super) ids: Vec<u32>,
    pub(super) undecided: Vec<u32>,
    /// For files: where each message ends in `text` and in `ids`.
    pub(super) ends: Vec<[usize; 2]>,
}

impl Findings {
    /// About the bytes that it holds.
    #[inline]
    pub(super) fn size(&self) -> usize {
        const NOTE_BYTES: usize = 128;
        let ids = size_of_val(&*self.ids) + size_of_val(&*self.undecided);
        self.text.len() + NOTE_BYTES * self.notes.len() + ids + size_of_val(&*self.ends)
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.notes.clear();
        self.picked = 0;
        self.ids.clear();
        self.undecided.clear();
        self.ends.clear();
    }
}
