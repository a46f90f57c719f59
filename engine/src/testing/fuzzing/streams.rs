//! The target for records and `until`.

use crate::parse::{ScanOptions, Scanner};
use crate::testing::judges::describe;
use crate::{Engine, MessageError, RecordChunk, Records};

/// Paths, each with an expression for the outermost elements there.
const PATHS: [(&str, &str); 6] = [
    ("/*", "/*"),
    ("/*/*", "/*/*"),
    ("//a", "//a[not(ancestor::a)]"),
    ("/*//*:b", "/*//*:b[not(ancestor::*:b/parent::*)]"),
    ("//Q{u}*/*", "//Q{u}*/*[not(ancestor::*/parent::Q{u}*)]"),
    ("//item/item", "//item/item[not(ancestor::item/parent::item)]"),
];

/// The tree of each record, and the hint or the fault at the end.
pub(crate) type Reading = (Vec<String>, Result<Option<String>, MessageError>);

/// Reads documents as records, with a scanner in place of a matcher.
pub(crate) struct Reader {
    pub(crate) records: Records,
    pub(crate) scanner: Scanner,
}

impl Reader {
    pub(crate) fn new(engine: &Engine, path: &str) -> Self {
        Self { records: engine.records(path).unwrap(), scanner: Scanner::new(engine.level(), ScanOptions::default()) }
    }

    pub(crate) fn fed<'a>(&mut self, chunks: impl IntoIterator<Item = &'a [u8]>) -> Reading {
        self.records.restart();
        let mut trees = Vec::new();
        let ending = chunks.into_iter().map(Some).chain([None]).try_for_each(|chunk| {
            match chunk {
                Some(chunk) => self.records.feed(chunk),
                None => self.records.finish(),
            }
            while let Some(tree) = self.records.next_with(|message| self.scanner.scan(message).map(describe))? {
                trees.push(tree);
            }
            Ok(())
        });
        assert_eq!(self.records.count(), trees.len() as u64);
        (trees, ending.map(|()| self.records.hint()))
    }

    pub(crate) fn read(&mut self, mut document: &[u8], step: usize) -> Reading {
        self.records.restart();
        let (mut trees, mut chunk, mut ending) = (Vec::new(), RecordChunk::default(), Ok(()));
        while ending.is_ok() && self.records.read(&mut document, &mut chunk, step).unwrap() {
            ending = chunk.for_each(|number, message| {
                trees.push(self.scanner.scan(message).map(describe)?);
                assert_eq!(number, trees.len() as u64);
                Ok(())
            });
        }
        (trees, ending.map(|()| self.records.hint()))
    }
}

/// However a document is split, it must give the same records and the same fault. It must be refused just if it is as
/// one message, and have as many records as the evaluator finds. `until` must end with the first record.
pub fn records(input: &[u8]) {
    let [choice, document @ ..] = input else { return };
    let ((path, outermost), step) = (PATHS[usize::from(*choice) % PATHS.len()], 2 + usize::from(*choice) / 3);
    let engine = Engine::new();
    let mut reader = Reader::new(&engine, path);
    let whole = reader.fed([document]);
    assert_eq!(reader.fed(document.chunks(1)), whole, "a byte at a time");
    assert_eq!(reader.fed(document.chunks(step)), whole, "{step} bytes at a time");
    assert_eq!(reader.read(document, step), whole, "from a reader");

    let (trees, ending) = whole;
    let mut until = engine.until(path).unwrap();
    let start = until.cut(document).map(|start| reader.fed([start]).0);
    // The limits on entities grow with the message.
    let is_limit = |error: &MessageError| error.cause().contains("entit");
    if let Some(first) = trees.first().filter(|_| !start.as_ref().is_err_and(is_limit)) {
        assert_eq!(start.as_deref(), Ok(std::slice::from_ref(first)), "until");
    }
    engine.add(1, &format!("count({outermost}) = {}", trees.len())).unwrap();
    match (engine.matcher().matches(document), ending) {
        (Ok(matches), Ok(hint)) => assert_eq!((matches.ids(), hint.is_some()), (&[1][..], trees.is_empty())),
        (Err(error), Ok(_)) | (Ok(_), Err(error)) => assert!(is_limit(&error), "only one way refuses: {error}"),
        (Err(_), Err(_)) => {}
    }
}
