//! Scans the text of a document that no matcher will see, with a scanner that it borrows from the engine.

use std::sync::Arc;

use fearless_simd::Level;

use crate::document::{Span, Tape};
use crate::engine::Core;
use crate::parse::{MessageError, ScanOptions, Scanner};
use crate::support::fork;
use crate::support::memory::trim;

/// How much may be scanned between two records only to learn names.
const MOST_ASKED_BYTES: usize = 64 << 20;

pub(super) struct Judge {
    engine: Arc<Core>,
    pub(super) level: Level,
    pub(super) options: ScanOptions,
    scanner: Option<Box<Scanner>>,
    message: Vec<u8>,
    pub(super) asked_bytes: usize,
}

impl Judge {
    pub(super) fn new(engine: &Arc<Core>) -> Self {
        let mut options = engine.options.for_scanner();
        options.max_message_bytes = options.max_message_bytes.min(Span::MAX_TEXT);
        let (engine, level) = (Arc::clone(engine), engine.level);
        Self { engine, level, options, scanner: None, message: Vec::new(), asked_bytes: 0 }
    }

    /// Starts a message.
    pub(super) fn write(&mut self, opening: &[u8], text: &[u8]) -> &mut Vec<u8> {
        crate::files::recycle(&mut self.message);
        self.message.extend_from_slice(opening);
        self.message.extend_from_slice(text);
        &mut self.message
    }

    pub(super) fn scan(&mut self) -> Result<Tape<'_>, MessageError> {
        // What is held is within the limit already, and a stand-in is no part of it.
        let options = ScanOptions { max_message_bytes: usize::MAX, ..self.options };
        let scanner = self.scanner.get_or_insert_with(|| {
            let spare = fork::lock(&self.engine.spare_scanners).pop();
            spare.unwrap_or_else(|| Box::new(Scanner::new(self.level, options)))
        });
        scanner.give_back_if_due();
        let tape = scanner.scan_piece(&self.message)?;
        self.asked_bytes = self.asked_bytes.saturating_add(self.message.len().max(tape.message_len()));
        Ok(tape)
    }

    pub(super) fn is_tired(&self) -> bool {
        self.asked_bytes > MOST_ASKED_BYTES
    }

    /// Gives back the scanner and the room of the last message.
    pub(super) fn trim(&mut self) {
        if let Some(mut scanner) = self.scanner.take() {
            scanner.give_back_if_due();
            fork::lock(&self.engine.spare_scanners).push(scanner);
        }
        self.message.clear();
        trim(&mut self.message);
    }
}
