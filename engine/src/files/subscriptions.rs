//! Loads a subscriptions file into an engine.

use std::fmt;
use std::io::{self, Read};

use super::labels::Labels;
use super::lines::{Line, LineChunk, LineReader};
use crate::{ChangesError, Engine, Namespaces, Subscription, SubscriptionError};

/// A line may be this much longer than the longest expression.
const LABEL_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// Why a subscriptions file or a costs file was not loaded.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// It could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Every line that is wrong, in order. They display one to a line.
    #[error("{}", .0.iter().map(BadLine::to_string).collect::<Vec<_>>().join("\n"))]
    BadLines(Vec<BadLine>),
}

/// A refused line of a subscriptions file or a costs file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadLine {
    /// Counts from 1.
    pub number: u64,
    /// The place in the line, in characters from 1.
    pub column: Option<usize>,
    /// What is wrong and what to write instead.
    pub cause: String,
    /// Two lines: the expression, and a caret under the place.
    pub excerpt: Option<String>,
}

impl BadLine {
    pub(super) fn new(number: u64, cause: String) -> Self {
        Self { number, column: None, cause, excerpt: None }
    }
}

impl fmt::Display for BadLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "line {}", self.number)?;
        if let Some(column) = self.column {
            write!(formatter, ", column {column}")?;
        }
        write!(formatter, ": {}", self.cause)
    }
}

impl FileError {
    fn of_lines(errors: Vec<SubscriptionError>) -> Self {
        let bad_line = |error: SubscriptionError| BadLine {
            column: error.column(),
            excerpt: error.excerpt().map(String::from),
            ..BadLine::new(error.line().unwrap_or_default(), error.cause().into())
        };
        Self::BadLines(errors.into_iter().map(bad_line).collect())
    }
}

impl From<ChangesError> for FileError {
    fn from(error: ChangesError) -> Self {
        Self::of_lines(error.0)
    }
}

/// Adds each subscription of a file to `engine`, and returns the labels. It is short for
/// [`Changes::add_file`](crate::Changes::add_file) and a commit.
///
/// The file is read in chunks, and `reader` needs no buffer. Its subscriptions arrive in one step, once all of it is
/// read.
///
/// # Errors
/// If the file cannot be read or has bad lines. Nothing is added then.
pub fn load_subscriptions(engine: &Engine, reader: impl Read) -> Result<Labels, FileError> {
    let mut changes = engine.changes();
    let labels = changes.add_file(reader, None, None)?;
    changes.commit()?;
    Ok(labels)
}

/// Gives `add` the line's number, the label, the expression and the prefixes of each subscription of a file.
///
/// # Errors
/// If the file cannot be read, has bad lines, or has lines that `add` refuses.
pub fn read_subscriptions(
    reader: impl Read,
    namespaces: Namespaces,
    max_expression_bytes: usize,
    mut add: impl FnMut(u32, Option<&str>, &str, &Namespaces) -> Result<(), SubscriptionError>,
) -> Result<Labels, FileError> {
    let add = |line, _, own: Subscription| add(line, own.name, own.xpath, own.namespaces.expect("a file has prefixes"));
    let (labels, faults) = read_entries(reader, namespaces, max_expression_bytes, add)?;
    if faults.is_empty() { Ok(labels) } else { Err(FileError::of_lines(faults)) }
}

/// Gives `add` each subscription, with the number of its line and the characters before its expression there. Returns
/// the labels, and the bad lines.
pub(crate) fn read_entries(
    reader: impl Read,
    namespaces: Namespaces,
    max_expression_bytes: usize,
    add: impl FnMut(u32, usize, Subscription) -> Result<(), SubscriptionError>,
) -> io::Result<(Labels, Vec<SubscriptionError>)> {
    let mut loader = Loader { add, labels: Labels::default(), max_expression_bytes };
    loader.labels.namespaces = namespaces;
    let faults = read_lines(reader, max_expression_bytes + LABEL_BYTES, |line| loader.take(line))?;
    Ok((loader.labels, faults))
}

struct Loader<Add> {
    add: Add,
    labels: Labels,
    max_expression_bytes: usize,
}

/// Goes on after a bad line, so that all are reported.
pub(super) fn read_lines<E>(
    reader: impl Read,
    max_bytes: usize,
    mut take: impl FnMut(Line) -> Result<(), E>,
) -> io::Result<Vec<E>> {
    let mut reader = LineReader::new(reader, max_bytes);
    let (mut chunk, mut faults) = (LineChunk::default(), Vec::new());
    while reader.read(&mut chunk, CHUNK_BYTES)? {
        faults.extend(chunk.lines().filter_map(|line| take(line).err()));
    }
    Ok(faults)
}

impl<Add: FnMut(u32, usize, Subscription) -> Result<(), SubscriptionError>> Loader<Add> {
    fn take(&mut self, Line { number, message, .. }: Line) -> Result<(), SubscriptionError> {
        let bad = |cause: String| SubscriptionError::new(cause).in_line(number, 0);
        let bytes = message.map_err(|_| {
            let most = self.max_expression_bytes;
            bad(format!("the line is far longer than the limit of {most} bytes (max_expression_bytes)"))
        })?;
        let line = line_text(bytes).map_err(bad)?;
        let content = line.trim_start();
        if content.is_empty() || content.starts_with('#') || bind(content, &mut self.labels.namespaces).map_err(bad)? {
            return Ok(());
        }
        let id = u32::try_from(number).map_err(|_| bad("the line's number does not fit a 32-bit id".into()))?;
        let (name, xpath) = split_label(content).map_err(bad)?;
        name.into_iter().for_each(|label| self.labels.push(id, label));
        let (indent, namespaces) = (line[..line.len() - xpath.len()].chars().count(), Some(&self.labels.namespaces));
        let subscription = Subscription { name, namespaces, ..Subscription::new(xpath) };
        (self.add)(id, indent, subscription).map_err(|error| error.in_line(number, indent))
    }
}

/// A line's label, if it has one, and its expression.
fn split_label(content: &str) -> Result<(Option<&str>, &str), String> {
    let Some(tab) = memchr::memchr(b'\t', content.as_bytes()) else {
        return if has_label_without_tab(content) { Err(MISSING_TAB.into()) } else { Ok((None, content)) };
    };
    let label = content[..tab].trim_end();
    if label.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("a label of digits alone would read as an id; put a letter in it".into());
    }
    Ok((Some(label), content[tab..].trim_start()))
}

const BINDING_FORM: &str =
    r#"write a binding as xmlns:prefix="uri" or xmlns="uri", with straight quotes, alone on its line"#;
const MISSING_TAB: &str =
    "a label ends with a tab, not with spaces; if the first word is a step of the path, remove the spaces after it";

pub(super) fn line_text(line: &[u8]) -> Result<&str, String> {
    let text = simdutf8::compat::from_utf8(line).map_err(|error| {
        format!("the byte 0x{:02X} is not UTF-8; save the file as UTF-8", line[error.valid_up_to()])
    })?;
    // Either would let a comment swallow the lines after it, or make nonsense of each.
    match memchr::memchr2(b'\0', b'\r', line.trim_ascii_end()).map(|at| line[at]) {
        Some(b'\0') => Err("the line has a NUL byte, as UTF-16 does; save the file as UTF-8".into()),
        Some(_) => Err("the line has a CR inside it; end lines with LF or CRLF".into()),
        None => Ok(text.trim_start_matches('\u{FEFF}').trim_end()),
    }
}

/// Returns whether the line is a binding.
pub(super) fn bind(line: &str, namespaces: &mut Namespaces) -> Result<bool, String> {
    let Some(binding) = line.strip_prefix("xmlns").filter(|rest| rest.trim_start().starts_with([':', '='])) else {
        return Ok(false);
    };
    let (prefix, uri) = prefix_and_uri(binding).ok_or(BINDING_FORM)?;
    namespaces.bind(prefix, uri).map(|()| true).map_err(|error| error.cause().into())
}

/// Reads what follows `xmlns`.
fn prefix_and_uri(binding: &str) -> Option<(&str, &str)> {
    let (name, value) = binding.split_once('=')?;
    let prefix = match name.trim() {
        "" => "",
        name => name.strip_prefix(':').map(str::trim_start).filter(|prefix| !prefix.is_empty())?,
    };
    let unquoted =
        |quote| value.trim_start().strip_prefix(quote)?.strip_suffix(quote).filter(|uri| !uri.contains(quote));
    Some((prefix, unquoted('"').or_else(|| unquoted('\''))?))
}

/// Editors turn tabs into spaces, and XPath would read `storms //event` as one path, which never matches.
pub(super) fn has_label_without_tab(content: &str) -> bool {
    if !content.starts_with(char::is_alphabetic) {
        return false;
    }
    let rest = content.trim_start_matches(|letter: char| letter.is_alphanumeric() || "-_.".contains(letter));
    let after_slash = rest.strip_prefix(' ').and_then(|rest| rest.trim_start().strip_prefix('/'));
    after_slash.is_some_and(|path| !path.trim_start_matches('/').starts_with(' '))
}
