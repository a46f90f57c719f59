//! Passes over an element by the tags of its own name, however little of it comes at a time.
//!
//! Within `<a><b><a>x</a></b><!-- </a> --></a>` it looks only at the three later tags of `a`, and at the comment, which
//! could hide one.

use fearless_simd::{Level, Simd};

use super::markup::{Kind, Piece, ends_name, is_declaration};
use crate::stream::kernels::Name;

#[derive(Default)]
pub(in crate::stream) struct Skipper {
    /// The piece that starts where it has stopped, if that is known.
    pub(in crate::stream) piece: Option<Piece>,
    pub(in crate::stream) name: Name,
    /// Within the element, how many of its name are open.
    pub(super) namesakes: Option<usize>,
}

impl Skipper {
    /// Starts on the element of its name, whose start tag has just been passed.
    pub(in crate::stream) fn enter(&mut self, tag: &[u8]) {
        self.namesakes = Some(usize::from(!tag.ends_with(b"/>")));
    }

    /// Moves `at` past one piece, if all of it has come.
    pub(in crate::stream) fn pass_piece(&mut self, level: Level, text: &[u8], at: &mut usize) -> Option<Kind> {
        let rest = &text[*at..];
        let mut piece = self.piece.take().or_else(|| Piece::starting(rest))?;
        let Some(len) = piece.len(level, rest) else {
            self.piece = Some(piece);
            return None;
        };
        *at += len;
        Some(piece.kind)
    }

    /// Moves `at` past the element's end, or as far as it can until more has come. In a stream of documents, an element
    /// that was cut off also ends before the next XML declaration.
    #[inline(always)]
    pub(in crate::stream) fn pass_element<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        at: &mut usize,
        is_in_stream: bool,
    ) -> Option<()> {
        while let Some(open @ 1..) = self.namesakes {
            if self.piece.is_none() {
                let found = self.name.find(simd, text, *at);
                *at = found.unwrap_or_else(|unseen| unseen);
                let rest = &text[found.ok()? + 1..];
                let is_end = rest[0] == b'/';
                match self.name.followed_by(&rest[usize::from(is_end)..]) {
                    Some(b'>') if is_end => {
                        (*at, self.namesakes) = (*at + "</>".len() + self.name.len(), Some(open - 1));
                        continue;
                    }
                    Some(byte) if ends_name(byte) => {}
                    _ if matches!(rest[0], b'!' | b'?') => {}
                    _ => {
                        *at += 1;
                        continue;
                    }
                }
            }
            let start = *at;
            self.namesakes = Some(match self.pass_piece(simd.level(), text, at)? {
                Kind::Start(_) if text[*at - 2] != b'/' => open + 1,
                Kind::End => open - 1,
                Kind::Instruction if is_in_stream && is_declaration(&text[start..*at]) => {
                    *at = start;
                    0
                }
                _ => open,
            });
        }
        Some(())
    }
}
