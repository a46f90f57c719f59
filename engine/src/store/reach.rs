//! What the subscriptions of a version can read. It is worked out from their text when it is first asked for.

use std::sync::Arc;

use super::{Layout, Segment, Version};
use crate::Options;
use crate::expression::Namespaces;
use crate::plan::reach::{Patterns, Reach};
use crate::support::fork;

impl Version {
    /// A removed subscription counts until its segment is merged.
    pub(crate) fn reach(&self, options: &Options) -> Reach {
        let texts = self.buffer.added.iter().map(|(_, added)| (&*added.text, &added.namespaces));
        let of_buffer = fork::once(&self.buffer_patterns, || patterns(&Layout::new(options, 1), texts));
        Reach(self.segments.iter().map(|segment| segment.patterns()).chain([of_buffer]).cloned().collect())
    }
}

impl Segment {
    fn patterns(&self) -> &Arc<Patterns> {
        let (texts, ids) = (&self.sources.texts, &self.sources.ids);
        let in_use = (0..texts.len() as u32).filter(|&number| !ids.get(number as usize).is_empty());
        fork::once(&self.patterns, || patterns(&self.layout, in_use.map(|number| texts.with_namespaces(number))))
    }
}

fn patterns<'a>(layout: &Layout, texts: impl Iterator<Item = (&'a str, &'a Arc<Namespaces>)>) -> Arc<Patterns> {
    let (mut parser, mut patterns) = (layout.parser(), Patterns::default());
    for (text, namespaces) in texts {
        let (tree, map) = parser.parse_with_map(text, namespaces, layout.ignore_namespaces).expect("it parsed before");
        patterns.add(tree, map.as_ref().map(|map| &*map.fields));
    }
    Arc::new(patterns)
}
