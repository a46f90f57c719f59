//! Puts counts, lists and a message's text into short sentences that are safe to print.

const LONGEST: usize = 70;

pub(super) fn cut_at(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

pub(super) fn cut(text: &str) -> String {
    cut_at(text, LONGEST)
}

/// A name or a part of an expression.
pub(super) fn code(text: &str) -> String {
    format!("`{}`", cut(text))
}

pub(super) fn quoted(value: &str) -> String {
    literal(&cut(value))
}

/// As an XPath string.
pub(super) fn literal(value: &str) -> String {
    let mut literal = String::new();
    crate::expression::push_literal(&mut literal, value);
    literal
}

/// Spells out the characters that a terminal would obey or hide.
pub(super) fn printable(text: &str) -> String {
    let (mut out, mut escaped) = (String::new(), text.escape_debug().peekable());
    while let Some(character) = escaped.next() {
        out.push(escaped.next_if(|next| character == '\\' && "'\"\\".contains(*next)).unwrap_or(character));
    }
    out
}

pub(super) fn number(count: impl ToString) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// The first `most` distinct items.
pub(super) fn listed(items: impl IntoIterator<Item = String>, most: usize) -> String {
    joined(items, most, "and")
}

pub(super) fn joined(items: impl IntoIterator<Item = String>, most: usize, word: &str) -> String {
    let mut shown = Vec::new();
    for item in items {
        if !shown.contains(&item) {
            if shown.len() == most {
                return format!("{} {word} more", shown.join(", "));
            }
            shown.push(item);
        }
    }
    let last = shown.pop().unwrap_or_default();
    if shown.is_empty() { last } else { format!("{} {word} {last}", shown.join(", ")) }
}

/// How far `found` is from `wanted`, if that could be a slip. Letter case and separators count for nothing.
pub(super) fn slip(wanted: &str, found: &str) -> Option<usize> {
    if wanted.len().max(found.len()) > LONGEST || wanted == found {
        return None;
    }
    let [wanted, found] = [wanted, found].map(|text| text.to_lowercase().replace(['-', '_', ' '], ""));
    let digits = |text: &str| text.replace(|character: char| !character.is_ascii_digit(), "");
    let distance = strsim::osa_distance(&wanted, &found);
    (distance <= (wanted.chars().count() / 4).min(2) && digits(&wanted) == digits(&found)).then_some(distance)
}

/// The sentence for a [`slip`].
pub(super) fn misspelt(wanted: &str, found: &str, show: fn(&str) -> String) -> String {
    let why = if wanted.to_lowercase() == found.to_lowercase() { "Letter case matters" } else { "Check the spelling" };
    format!("{why}: the message has {}, not {}.", show(found), show(wanted))
}

/// Paragraphs of lines, made [`printable`].
pub(super) fn page(paragraphs: impl IntoIterator<Item = Vec<String>>) -> String {
    let lines = |lines: Vec<String>| lines.iter().map(|line| printable(line) + "\n").collect::<String>();
    paragraphs.into_iter().filter(|lines| !lines.is_empty()).map(lines).collect::<Vec<_>>().join("\n")
}
