//! Turns values as they are written into what they mean. The scanner has checked them already.

use memchr::memchr;

use super::{find_end, len_before};

pub(crate) fn predefined_entity(name: &str) -> Option<char> {
    match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => None,
    }
}

/// Splits `text` after the first `end`, which is dropped.
#[inline(always)]
pub(crate) fn split_at<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    match find_end(text.as_bytes(), end) {
        Some(at) => (&text[..at], &text[at + end.len()..]),
        None => (text, ""),
    }
}

/// Appends the character that the reference at the start of `text` stands for, and returns the rest.
fn push_reference<'a>(out: &mut String, text: &'a str) -> &'a str {
    let end = text.bytes().position(|byte| byte == b';').unwrap_or(text.len() - 1);
    let code = |digits, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    out.extend(match text.as_bytes() {
        [_, b'#', b'x', ..] => code(&text[3..end], 16),
        [_, b'#', ..] => code(&text[2..end], 10),
        _ => predefined_entity(&text[1..end]),
    });
    &text[end + 1..]
}

/// Skips the CR or CRLF at the start of `text`.
fn after_line_end(text: &str) -> &str {
    text.strip_prefix("\r\n").unwrap_or(&text[1..])
}

/// Appends `text` with CR and CRLF turned into LF.
pub(crate) fn push_lines(out: &mut String, mut text: &str) {
    while let Some(at) = memchr(b'\r', text.as_bytes()) {
        out.push_str(&text[..at]);
        out.push('\n');
        text = after_line_end(&text[at..]);
    }
    out.push_str(text);
}

/// Appends the text and CDATA sections at the start of `text`, and returns the rest, from the first other markup.
pub(crate) fn push_text<'a>(out: &mut String, mut text: &'a str) -> &'a str {
    loop {
        let at = len_before(text.as_bytes(), *b"&\r<");
        out.push_str(&text[..at]);
        text = &text[at..];
        text = if text.starts_with('&') {
            push_reference(out, text)
        } else if text.starts_with('\r') {
            out.push('\n');
            after_line_end(text)
        } else if let Some(section) = text.strip_prefix("<![CDATA[") {
            let (data, rest) = split_at(section, "]]>");
            push_lines(out, data);
            rest
        } else {
            return text;
        };
    }
}

/// Appends the text of an element that has no child elements. True if that is all it has.
pub(super) fn push_content(out: &mut String, content: &str) -> bool {
    let mut rest = push_text(out, content);
    let only_text = rest.is_empty();
    while !rest.is_empty() {
        let (_, after) = rest.strip_prefix("<!--").map_or_else(|| split_at(rest, "?>"), |body| split_at(body, "-->"));
        rest = push_text(out, after);
    }
    only_text
}

/// Appends an attribute's value, with references resolved and each line end or tab turned into a space.
pub(crate) fn push_attribute_value(out: &mut String, mut text: &str) {
    while let Some(at) = text.bytes().position(|byte| byte == b'&' || byte < b' ') {
        out.push_str(&text[..at]);
        text = &text[at..];
        text = if text.starts_with('&') {
            push_reference(out, text)
        } else {
            out.push(' ');
            after_line_end(text)
        };
    }
    out.push_str(text);
}

/// Appends a JSON float as XPath's `string()` writes it.
pub(super) fn push_float(out: &mut String, text: &str) {
    use std::fmt::Write;
    // Adding zero turns a negative zero into a positive one. Writing to a string cannot fail.
    let _ = write!(out, "{}", text.parse::<f64>().unwrap_or(f64::NAN) + 0.0);
}
