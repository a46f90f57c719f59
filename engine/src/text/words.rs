//! Unicode words. Plain ASCII is split here, and whatever has a rule of its own goes to the segmenter.

use unicode_segmentation::UnicodeSegmentation;

use super::case::push_folded;

const BLOCK: usize = 64;

pub(super) fn push_words(mut text: &str, out: &mut String) {
    out.push(' ');
    while let Some(stop) = push_plain(text.as_bytes(), out) {
        // The segmenter takes the word that was begun, and the byte before it, to which a mark may belong.
        let (before, after) = text.as_bytes().split_at(stop);
        let begun = before.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        out.truncate(out.len() - begun);
        let end = stop + after.iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
        push_segmented(&text[(stop - begun).saturating_sub(1)..end], out);
        text = &text[end..];
    }
    if !out.ends_with(' ') {
        out.push(' ');
    }
}

/// Appends each word and a space.
pub(super) fn push_segmented(text: &str, out: &mut String) {
    for word in text.unicode_words() {
        // A mark that follows spaces makes one word with them.
        push_folded(word.trim_start(), out);
        out.push(' ');
    }
}

/// Goes on up to the first byte that needs the segmenter, and gives its offset.
fn push_plain(text: &[u8], out: &mut String) -> Option<usize> {
    for start in (0..text.len()).step_by(BLOCK) {
        // The block, with a byte on each side.
        let mut window = [b' '; BLOCK + 2];
        let known = &text[start.saturating_sub(1)..text.len().min(start + BLOCK + 1)];
        window[usize::from(start == 0)..][..known.len()].copy_from_slice(known);
        // The compiler makes vector instructions of this loop.
        let (mut written, mut is_kept, mut is_special) = ([0; BLOCK], [0u8; BLOCK], [false; BLOCK]);
        for at in 0..BLOCK {
            let (before, byte, after) = (window[at], window[at + 1], window[at + 2]);
            // A space has the bit that lowers a capital, and so has every digit.
            written[at] = b' ' | if is_plain(byte) { byte } else { 0 };
            is_kept[at] = u8::from(is_plain(before) | is_plain(byte));
            is_special[at] = is_unusual(byte) | (may_join(byte) & (is_plain(after) | is_unusual(after)));
        }
        let has_special = is_special.iter().fold(false, |any, &is_special| any | is_special);
        let stop = if has_special { is_special.iter().position(|&is_special| is_special) } else { None };
        let (mut packed, mut length) = ([0; BLOCK], 0);
        for (&byte, &is_kept) in written.iter().zip(&is_kept).take(stop.unwrap_or(BLOCK)) {
            packed[length % BLOCK] = byte;
            length += usize::from(is_kept);
        }
        out.push_str(&simdutf8::basic::from_utf8(&packed).expect("it is ASCII")[..length]);
        if let Some(stop) = stop {
            return Some(start + stop);
        }
    }
    None
}

fn is_plain(byte: u8) -> bool {
    ((byte | b' ').wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10)
}

fn is_unusual(byte: u8) -> bool {
    (byte == b'_') | !byte.is_ascii()
}

/// These may stand inside a word, as in `don't` and `3.14`.
fn may_join(byte: u8) -> bool {
    (byte == b'.') | (byte == b',') | (byte == b';') | (byte == b':') | (byte == b'\'')
}
