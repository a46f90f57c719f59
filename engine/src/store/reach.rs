//! What the subscriptions of a version can read. It is worked out from their text when it is first asked for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::part::{KnownPatterns, Part};
use super::segment::Layout;
use super::sources::Source;
use super::version::{Scope, Version};
use super::view::View;
use crate::Options;
use crate::plan::reach::{Patterns, Reach};
use crate::support::fork;

/// A segment's patterns are worked out again after a removal. If that takes longer than `QUICK`, they are kept for
/// `KEPT_FOR` times as long first, and the removed subscription counts until then.
const QUICK: Duration = Duration::from_millis(1);
const KEPT_FOR: u32 = 100;

impl Version {
    /// That of all scopes.
    pub(crate) fn reach(&self, options: &Options) -> Reach {
        Reach(self.all_scopes().flat_map(|scope| scope.patterns(options)).collect())
    }
}

impl View {
    pub(crate) fn reach(&self, options: &Options) -> Reach {
        Reach(self.scopes.iter().flat_map(|scope| scope.patterns(options)).collect())
    }
}

impl Scope {
    fn patterns(&self, options: &Options) -> impl Iterator<Item = Arc<Patterns>> {
        let texts = self.buffer.entries.iter().map(|entry| (&*entry.added.text, &entry.added.namespaces));
        let of_buffer = || Arc::clone(fork::once(&self.buffer_patterns, || patterns(&Layout::new(options, 1), texts)));
        self.parts.iter().map(Part::patterns).chain((!self.buffer.entries.is_empty()).then(of_buffer))
    }
}

impl Part {
    fn patterns(&self) -> Arc<Patterns> {
        let (mut known, start) = (fork::lock(&self.known_patterns), Instant::now());
        known.take_if(|known| known.dead < self.dead && known.kept_until <= start);
        let known = known.get_or_insert_with(|| {
            let patterns = patterns(&self.segment.layout, self.list().map(|(source, _)| source));
            let taken = Some(start.elapsed()).filter(|&taken| taken > QUICK).unwrap_or_default();
            KnownPatterns { patterns, dead: self.dead, kept_until: start + taken * KEPT_FOR }
        });
        Arc::clone(&known.patterns)
    }
}

fn patterns<'a>(layout: &Layout, texts: impl Iterator<Item = Source<'a>>) -> Arc<Patterns> {
    let (mut parser, mut patterns) = (layout.parser(), Patterns::default());
    for (text, namespaces) in texts {
        let (tree, map) = parser.parse_with_map(text, namespaces, layout.ignore_namespaces).expect("it parsed before");
        patterns.add(tree, map.as_ref().map(|map| &*map.fields));
    }
    Arc::new(patterns)
}
