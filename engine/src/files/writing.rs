//! Writes a subscriptions file.

use std::io::{self, ErrorKind, Write};

use super::subscriptions::has_label_without_tab;
use crate::expression::Language;
use crate::{Namespaces, Subscription};

/// Writes each subscription below the bindings that it needs, with its name as its label.
///
/// # Errors
/// If writing fails, or with [`ErrorKind::InvalidInput`] if a subscription has what no file can hold, such as a
/// line break in quotes. Nothing is written then.
pub fn write_subscriptions<'a>(
    subscriptions: impl IntoIterator<Item = Subscription<'a>>,
    mut writer: impl Write,
) -> io::Result<()> {
    let refuse = |text: &str| {
        let cause = "a subscriptions file cannot hold a line break or NUL in quotes, a line break after `--`, \
                     or a URI with both kinds of quote";
        io::Error::new(ErrorKind::InvalidInput, format!("{cause}: {:?}", text.chars().take(80).collect::<String>()))
    };
    let (none, mut bound, mut file) = (Namespaces::new(), Namespaces::new(), String::new());
    for (number, Subscription { xpath, namespaces, name, .. }) in (1..).zip(subscriptions) {
        let namespaces = namespaces.unwrap_or(&none);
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
        if let Some(name) = name {
            if !is_label(name) {
                return Err(io::Error::new(ErrorKind::InvalidInput, format!("{name:?} would not read as a label")));
            }
            file += &format!("{name}\t");
        } else if text.contains('\t')
            || text.starts_with('\u{FEFF}')
            || text.starts_with("xmlns")
            || has_label_without_tab(&text)
        {
            // After a label, nothing is taken for a label or a binding.
            file += &format!("line-{number}\t");
        }
        // One character is both white space, which is trimmed, and a letter of names.
        file += &if text.trim() == text { text + "\n" } else { format!("({text})\n") };
    }
    writer.write_all(file.as_bytes())
}

fn is_label(name: &str) -> bool {
    let after_xmlns = name.strip_prefix("xmlns").unwrap_or_default().trim_start();
    let is_other_line = name.starts_with(['#', '\u{FEFF}']) || after_xmlns.starts_with([':', '=']);
    let is_id = name.bytes().all(|byte| byte.is_ascii_digit());
    name.trim() == name && !name.contains(char::is_control) && !is_other_line && !is_id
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
