//! Unicode words. Plain ASCII is split here, and whatever has a rule of its own goes to the segmenter.

use unicode_segmentation::UnicodeSegmentation;

use super::case::push_folded;

const BLOCK: usize = 64;
/// In place of a byte that needs the segmenter, and of one that is neither in a word nor right after one.
const STOP: u8 = u8::MAX;
const DROPPED: u8 = 0;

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
        // A mark makes one word with the spaces before it, and a narrow no-break space with the word beside it.
        let is_replaced = |character| character == '’' || is_invisible(character);
        for piece in
            word.trim_matches(|end: char| end.is_whitespace() || is_invisible(end)).split_inclusive(is_replaced)
        {
            push_folded(piece.trim_end_matches(is_replaced), out);
            out.extend(piece.ends_with('’').then_some('\''));
        }
        out.push(' ');
    }
}

/// The soft hyphen, the word joiners and the marks of direction.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Goes on up to the first byte that needs the segmenter, and gives its offset.
fn push_plain(text: &[u8], out: &mut String) -> Option<usize> {
    let (mut padded, mut written) = ([b' '; BLOCK + 2], [0; BLOCK]);
    for start in (0..text.len()).step_by(BLOCK) {
        let known = &text[start.saturating_sub(1)..text.len().min(start + BLOCK + 1)];
        let window = known.try_into().unwrap_or_else(|_| {
            padded.fill(b' ');
            padded[usize::from(start == 0)..][..known.len()].copy_from_slice(known);
            &padded
        });
        let stop = translate(window, &mut written).then(|| written.iter().position(|&byte| byte == STOP)).flatten();
        let (mut packed, mut length) = ([0; BLOCK], 0);
        let mut pack = |&byte: &u8| {
            packed[length % BLOCK] = byte;
            length += usize::from(byte != DROPPED);
        };
        match stop {
            None => written.iter().for_each(&mut pack),
            Some(stop) => written[..stop].iter().for_each(&mut pack),
        }
        out.push_str(&simdutf8::basic::from_utf8(&packed).expect("it is ASCII")[..length]);
        if let Some(stop) = stop {
            return Some(start + stop);
        }
    }
    None
}

/// Gives what each byte of a block becomes, and whether any is a [`STOP`]. The window has a byte more on each side.
// On its own, this is compiled to vector instructions.
#[inline(never)]
fn translate(window: &[u8; BLOCK + 2], written: &mut [u8; BLOCK]) -> bool {
    let mut all = 0;
    for at in 0..BLOCK {
        let (before, byte, after) = (window[at], window[at + 1], window[at + 2]);
        let is_special = is_unusual(byte) | (may_join(byte) & (is_plain(after) | is_unusual(after)));
        // A space has the bit that lowers a capital, and so has every digit.
        written[at] = (u8::from(is_plain(byte)) * (byte | b' '))
            | (u8::from(is_plain(before)) * b' ')
            | (u8::from(is_special) * STOP);
        all |= written[at];
    }
    !all.is_ascii()
}

/// The ASCII bytes that may each need a call of the segmenter.
pub(super) fn count_joiners(text: &str) -> usize {
    let count = |block: &[u8]| block.iter().map(|&byte| u8::from(may_join(byte) | (byte == b'_'))).sum::<u8>();
    text.as_bytes().chunks(2 * BLOCK).map(|block| usize::from(count(block))).sum()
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
