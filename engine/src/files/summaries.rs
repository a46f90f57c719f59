//! Reads a subscriptions file into a summary, and writes a summary's lines as such a file.

use std::io::{self, ErrorKind, Read, Write};

use super::subscriptions::{FileError, has_label_without_tab, read_subscriptions};
use crate::expression::Language;
use crate::{Namespaces, Summary, SummaryLine};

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

/// Writes the lines as a subscriptions file, each below the bindings that it needs.
///
/// # Errors
/// If writing fails, or with [`ErrorKind::InvalidInput`] if a line has what no file can hold, such as a line break
/// in quotes. Nothing is written then.
pub fn write_summary(lines: &[SummaryLine], mut writer: impl Write) -> io::Result<()> {
    let refuse = |text: &str| {
        let cause = "a subscriptions file cannot hold a line break or NUL in quotes, a line break after `--`, \
                     or a URI with both kinds of quote";
        io::Error::new(ErrorKind::InvalidInput, format!("{cause}: {:?}", text.chars().take(80).collect::<String>()))
    };
    let (mut bound, mut file) = (Namespaces::new(), String::new());
    for (number, SummaryLine { xpath, namespaces, .. }) in (1..).zip(lines) {
        let no_default = namespaces.get("").is_none().then_some(("", ""));
        for (prefix, uri) in no_default.into_iter().chain(namespaces.iter()) {
            if bound.get(prefix).unwrap_or("") != uri {
                let quote = ['"', '\''].into_iter().find(|&quote| !uri.contains([quote, '\n', '\r', '\0']));
                let (quote, colon) = (quote.ok_or_else(|| refuse(uri))?, if prefix.is_empty() { "" } else { ":" });
                file += &format!("xmlns{colon}{prefix}={quote}{uri}{quote}\n");
                bound.bind(prefix, uri).map_err(io::Error::other)?;
            }
        }
        let text = on_one_line(xpath).ok_or_else(|| refuse(xpath))?;
        // After a label, nothing is taken for a label or a binding.
        if text.contains('\t')
            || text.starts_with('\u{FEFF}')
            || text.starts_with("xmlns")
            || has_label_without_tab(&text)
        {
            file += &format!("line-{number}\t");
        }
        // One character is both white space, which is trimmed, and a letter of names.
        file += &if text.trim() == text { text + "\n" } else { format!("({text})\n") };
    }
    writer.write_all(file.as_bytes())
}

/// Turns tabs and line breaks into spaces, except between quotes and in the braces of `Q{uri}`.
fn on_one_line(xpath: &str) -> Option<String> {
    match Language::of(xpath) {
        // JSON has none of those within its strings.
        Some(Language::Pattern) => return Some(xpath.replace(['\t', '\n', '\r'], " ")),
        // A line break may be what ends a comment.
        Some(Language::Selector) if xpath.contains("--") && xpath.contains(['\n', '\r']) => return None,
        _ => {}
    }
    let mut closer = None;
    let spell = |character| match (character, closer) {
        ('\t' | '\n' | '\r', None) => Some(' '),
        ('\n' | '\r' | '\0', _) => None,
        (_, None) => {
            closer = [('\'', '\''), ('"', '"'), ('{', '}')].iter().find(|pair| pair.0 == character).map(|pair| pair.1);
            Some(character)
        }
        _ => {
            closer = closer.filter(|&closer| closer != character);
            Some(character)
        }
    };
    xpath.chars().map(spell).collect()
}
