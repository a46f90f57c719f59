//! Matches XML and JSON messages against XPath subscriptions.

mod tape;
mod xpath;
