//! Reads a subscriptions file into a summary, and writes a summary's lines as such a file.

use std::io::{self, Read, Write};

use super::subscriptions::{FileError, read_subscriptions};
use super::writing::write_subscriptions;
use crate::{Namespaces, Subscription, Summary, SummaryLine};

/// Adds each subscription of a file to `summary`, with its line number as its id. The file starts with `namespaces`.
///
/// # Errors
/// If the file cannot be read or has bad lines. Nothing is added then.
pub fn load_summary(summary: &mut Summary, namespaces: &Namespaces, reader: impl Read) -> Result<(), FileError> {
    let mut added = Vec::new();
    let read = read_subscriptions(
        reader,
        namespaces.clone(),
        summary.options().max_expression_bytes,
        |id, _, xpath, namespaces| summary.add(id, xpath, namespaces).map(|()| added.push(id)),
    );
    read.map(drop).inspect_err(|_| added.into_iter().for_each(|id| _ = summary.remove(id)))
}

/// Writes the lines as a subscriptions file.
///
/// # Errors
/// As for [`write_subscriptions`].
pub fn write_summary(lines: &[SummaryLine], writer: impl Write) -> io::Result<()> {
    let lines = lines.iter().map(|line| Subscription { namespaces: Some(&line.namespaces), ..(&line.xpath).into() });
    write_subscriptions(lines, writer)
}
