//! The parsed forms of the subscriptions that one matcher has given results for.
//!
//! They go by their text, so no change to the engine can make one stale.

use std::sync::Arc;

use hashbrown::HashTable;

use crate::Options;
use crate::expression::{Expression, Field, Limits, Namespaces, Parser, Shapes};
use crate::store::Source;

pub(super) struct Parsed {
    hash: u64,
    text_len: usize,
    namespaces: Arc<Namespaces>,
    pub(super) expression: Expression,
    pub(super) map: Option<Vec<Field>>,
}

impl Parsed {
    fn source(&self) -> Source<'_> {
        (self.expression.written(self.text_len), &self.namespaces)
    }

    fn memory(&self) -> usize {
        // A table may be half empty.
        2 * size_of::<Self>() + self.expression.memory() + self.map.as_deref().map_or(0, size_of_val)
    }
}

pub(super) struct Cache {
    parser: Parser,
    ignore_namespaces: bool,
    known: HashTable<Parsed>,
    shapes: Shapes,
    bytes: usize,
}

impl Cache {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            parser: Parser::new(Limits::of(options)).with_costs(&options.costs),
            ignore_namespaces: options.ignore_namespaces,
            known: HashTable::new(),
            shapes: Shapes::default(),
            bytes: 0,
        }
    }

    /// `hash` is that of the source. A cache that holds more than `most_bytes` is emptied before it takes more.
    pub(super) fn get(&mut self, hash: u64, source: Source, most_bytes: usize) -> &Parsed {
        if let Some(index) = self.known.find_bucket_index(hash, |known| known.source() == source) {
            return self.known.get_bucket(index).expect("it was just found");
        }
        if self.bytes > most_bytes {
            (self.known, self.shapes, self.bytes) = Default::default();
        }
        let (text, namespaces) = source;
        let (tree, map) =
            self.parser.parse_with_map(text, namespaces, self.ignore_namespaces).expect("it parsed before");
        let (expression, map) = (self.shapes.keep(tree), map.map(|map| map.fields));
        let parsed = Parsed { hash, text_len: text.len(), namespaces: Arc::clone(namespaces), expression, map };
        self.bytes += parsed.memory();
        self.known.insert_unique(hash, parsed, |known| known.hash).into_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_parses_once_and_keeps_to_its_size() {
        let (mut cache, namespaces) = (Cache::new(&Options::default()), Arc::default());
        for hash in (0..50).cycle().take(500) {
            cache.get(hash, (&format!("/a{hash} ! map{{'b': b}}"), &namespaces), 1 << 20);
        }
        assert_eq!(cache.known.len(), 50);
        for hash in 50..5000 {
            cache.get(hash, (&format!("/a{hash}"), &namespaces), 20_000);
            assert!(cache.known.len() <= 20_000 / size_of::<Parsed>());
        }
    }
}
