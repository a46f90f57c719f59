//! Tells whether an expression asks for records, which a host that delivers whole messages must refuse.

use crate::expression::{Limits, Parser};
use crate::{Engine, Namespaces};

impl Engine {
    /// Whether the expression ends in `! map{...}`. Its prefixes need not be bound, and a malformed one has no map.
    ///
    /// A map changes only the [results](crate::Matcher::results), and not what matches. So a host that passes on whole
    /// messages would deliver the fields that the map leaves out, and should refuse such a subscription.
    ///
    /// ```
    /// let engine = xsieve::Engine::new();
    /// assert!(engine.has_map("//shop:item ! map{'name': shop:title}"));
    /// assert!(!engine.has_map("//item[note = '! map{}']"));
    /// assert!(!engine.has_map("//item ! map{"));
    /// ```
    pub fn has_map(&self, xpath: &str) -> bool {
        let (options, ignore_namespaces) = (self.options(), true);
        let mut parser = Parser::new(Limits::of(options)).with_costs(&options.costs);
        matches!(parser.parse_with_map(xpath, &Namespaces::new(), ignore_namespaces), Ok((_, Some(_))))
    }
}
