//! Scans the messages that stand inside a message's strings.
//!
//! All their tapes are read side by side, while the scanner goes on to learn names. So each tape gets a copy of the
//! names. One copy serves until a new name turns up, which in a stream of like messages is seldom.

use std::sync::Arc;

use super::{Format, ScanOptions, Scanner};
use crate::document::{Names, Tape};
use crate::support::simd;

/// Each byte that is scanned pays for copying so many bytes of names. Where keys are ever new that does not suffice,
/// and the scanner forgets its names.
const CREDIT_PER_BYTE: isize = 16;
const MOST_CREDIT: isize = 4 << 20;

pub(crate) struct InnerScanner {
    scanner: Scanner,
    copy: Option<Arc<Names>>,
    credit: isize,
}

impl InnerScanner {
    pub(crate) fn new(options: ScanOptions, format: Format) -> Self {
        let scanner = Scanner::new(simd::level_or_best(), ScanOptions { format, ..options });
        Self { scanner, copy: None, credit: MOST_CREDIT }
    }

    /// Gives nothing if the text is malformed, or past a limit.
    pub(crate) fn scan<'a>(&'a mut self, text: &'a str) -> Option<(Tape<'a>, Arc<Names>)> {
        self.scanner.give_back_if_due();
        self.credit = MOST_CREDIT.min(self.credit + CREDIT_PER_BYTE * text.len() as isize);
        if self.credit < 0 {
            self.scanner.start_afresh();
            self.credit = 0;
        }
        let tape = self.scanner.scan_str(text).ok()?;
        self.copy
            .take_if(|copy| (copy.generation(), copy.bytes()) != (tape.names().generation(), tape.names().bytes()));
        let copy = self.copy.get_or_insert_with(|| {
            self.credit -= tape.names().bytes() as isize;
            Arc::new(tape.names().clone())
        });
        Some((tape, Arc::clone(copy)))
    }
}
