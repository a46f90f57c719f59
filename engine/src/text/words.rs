//! Unicode words. Plain ASCII is split here, and whatever has a rule of its own goes to the segmenter.

use unicode_segmentation::UnicodeSegmentation;

use super::case::push_folded;

const BLOCK: usize = 256;

/// A byte needs the segmenter if its `needs` share a bit with the next byte's `offers`.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Class {
    /// In lower case, or a space if it is no part of a word.
    written: u8,
    is_word: u8,
    needs: u8,
    offers: u8,
}

const ANYTHING: u8 = 1;
const MORE_WORD: u8 = 2;

static CLASSES: [Class; 256] = {
    let mut table = [Class { written: b' ', is_word: 0, needs: 0, offers: ANYTHING }; 256];
    let mut index = 0;
    while index < table.len() {
        let (byte, class) = (index as u8, &mut table[index]);
        match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
                *class =
                    Class { written: byte.to_ascii_lowercase(), is_word: 1, needs: 0, offers: ANYTHING | MORE_WORD }
            }
            // These may stand inside a word, as in `don't` and `3.14`.
            b'.' | b',' | b';' | b':' | b'\'' => class.needs = MORE_WORD,
            b'_' | 0x80.. => (class.needs, class.offers) = (ANYTHING, ANYTHING | MORE_WORD),
            _ => {}
        }
        index += 1;
    }
    table
};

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
    let (mut buffer, mut was_word) = ([0; BLOCK], 0);
    let mut class = CLASSES[usize::from(*text.first()?)];
    let mut passed = 0;
    for block in text[1..].chunks(BLOCK).chain([&b" "[..]]) {
        let mut length = 0;
        let stop = block.iter().position(|&next| {
            let next = CLASSES[usize::from(next)];
            if class.needs & next.offers != 0 {
                return true;
            }
            buffer[length % BLOCK] = class.written;
            length += usize::from(class.is_word | was_word);
            (was_word, class) = (class.is_word, next);
            false
        });
        out.push_str(str::from_utf8(&buffer[..length]).expect("the table holds only ASCII"));
        if let Some(stop) = stop {
            return Some(passed + stop);
        }
        passed += block.len();
    }
    None
}
