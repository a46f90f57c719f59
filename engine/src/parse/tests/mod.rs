mod agreement;
mod content;
mod errors;
mod limits;
mod memory;

use super::{MessageError, ScanOptions, Scanner};
use crate::document::{Decoded, Document};
use crate::testing::judges::outline;

fn scanner() -> Scanner {
    Scanner::new(crate::support::simd::level().unwrap(), ScanOptions::default())
}

fn read<T>(message: impl AsRef<[u8]>, look: impl FnOnce(&Document) -> T) -> T {
    look(&Document::new(scanner().scan(message.as_ref()).unwrap(), &mut Decoded::default()))
}

fn refusal(message: impl AsRef<[u8]>) -> MessageError {
    scanner().scan(message.as_ref()).map(outline).unwrap_err()
}
