//! The third argument of `replace()`: text, in which `$1` stands for a group, and `\$` and `\\` for those signs.

use super::Pattern;

pub(crate) enum Piece<'t> {
    Text(&'t str),
    /// Group 0 is the whole match.
    Group(usize),
}

impl Pattern {
    /// The pieces of a replacement, with `None` for a fault. Further digits belong to a group's number as long as the
    /// pattern has so many `groups`.
    pub(crate) fn pieces<'t>(&self, mut rest: &'t str, groups: usize) -> impl Iterator<Item = Option<Piece<'t>>> {
        let is_quoted = self.flags.is_quoted;
        std::iter::from_fn(move || {
            let (piece, length) = match rest.as_bytes() {
                [] => return None,
                _ if is_quoted => (Some(Piece::Text(rest)), rest.len()),
                [b'\\', b'\\' | b'$', ..] => (Some(Piece::Text(&rest[1..2])), 2),
                [b'$', first @ b'0'..=b'9', more @ ..] => {
                    let (mut group, mut length) = (usize::from(first - b'0'), 2);
                    for digit in more.iter().take_while(|byte| byte.is_ascii_digit()) {
                        match 10 * group + usize::from(digit - b'0') {
                            longer if longer <= groups => (group, length) = (longer, length + 1),
                            _ => break,
                        }
                    }
                    (Some(Piece::Group(group)), length)
                }
                [b'\\' | b'$', ..] => (None, rest.len()),
                _ => {
                    let length = rest.find(['\\', '$']).unwrap_or(rest.len());
                    (Some(Piece::Text(&rest[..length])), length)
                }
            };
            rest = &rest[length..];
            Some(piece)
        })
    }
}
