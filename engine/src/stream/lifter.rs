//! Takes a record out of its context, so that it can be passed on alone.

use std::ops::Range;

use crate::{Engine, Matcher, Namespaces, Options, SubscriptionError};

/// Makes a record stand alone, as a result does: with the namespaces that it inherits, and its entities expanded.
///
/// ```
/// let mut lifter = xsieve::Engine::new().lifter("/*/*", &xsieve::Namespaces::new())?;
/// let record = lifter.lift(br#"<feed xmlns="urn:f"><entry/></feed>"#, None)?;
/// assert_eq!(record, br#"<entry xmlns="urn:f"/>"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Lifter(Matcher);

impl Engine {
    /// Working memory for one thread to lift the records that [`records_with`](Self::records_with) cuts at this path.
    ///
    /// # Errors
    /// As for `records_with`.
    pub fn lifter(&self, path: &str, namespaces: &Namespaces) -> Result<Lifter, SubscriptionError> {
        self.records_with(path, namespaces)?;
        // The limits on messages stay. Those on subscriptions and results are not meant for this expression.
        let usual = Options::default();
        let engine = Self::with_options(Options {
            shards: 1,
            max_result_bytes: usize::MAX,
            max_total_result_bytes: usize::MAX,
            max_expression_bytes: usual.max_expression_bytes,
            max_expression_depth: usual.max_expression_depth,
            work_budget: usual.work_budget,
            ..self.options().clone()
        });
        let engine = engine.expect("an engine has these options");
        // No element of a record's context is at the path.
        engine.add_with(0, &format!("({path})[1]"), namespaces)?;
        Ok(Lifter(engine.matcher()))
    }
}

impl Lifter {
    /// The record alone, from its message. `own` is the record's place in the message, if that is known, which
    /// usually saves a scan.
    ///
    /// # Errors
    /// With the cause, if the message is not a well-formed record in its context.
    pub fn lift<'a>(&'a mut self, message: &'a [u8], own: Option<Range<usize>>) -> Result<&'a [u8], String> {
        let lends_something = |before: &[u8]| {
            memchr::memchr2_iter(b'x', b'<', before)
                .any(|at| before[at..].starts_with(b"xmlns") || before[at..].starts_with(b"<!D"))
        };
        if let Some(own) = own.filter(|own| !lends_something(&message[..own.start])) {
            return Ok(&message[own]);
        }
        let results = self.0.results(message).map_err(|error| error.to_string())?;
        let items = results.get(0).transpose().map_err(|error| error.to_string())?;
        let record = items.and_then(|items| items.iter().next());
        record.map(|record| record.text.as_bytes()).ok_or_else(|| "the record cannot be told from its context".into())
    }
}
