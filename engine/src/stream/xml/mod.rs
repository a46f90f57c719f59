//! Walks XML: a piece at a time outside the picked elements, and from one tag of its own name to the next within one.

mod markup;
mod spine;

use fearless_simd::dispatch;

use super::kernels::find_namesake;
use super::walk::{Event, Walk, Walker};
use crate::scan::UTF8_MARK;
use markup::{Kind, Piece, ends_name, name_in};
use spine::Spine;

#[derive(Default)]
pub(super) struct XmlWalker {
    /// The piece at the walk's offset, if it is known.
    piece: Option<Piece>,
    spine: Spine,
    has_subset: bool,
    has_root: bool,
    /// So many of the open elements hold a record.
    holders: usize,
    /// The name of the last picked element, as written.
    name: Vec<u8>,
    /// In a picked element, how many of that name are open.
    namesakes: Option<usize>,
    /// Here a tag of that name is picked too, unless it declares a namespace.
    repeats: bool,
}

impl Walker for XmlWalker {
    fn restart(&mut self) {
        self.spine.clear();
        (self.piece, self.namesakes, self.holders) = (None, None, 0);
        (self.has_subset, self.has_root, self.repeats) = (false, false, false);
    }

    #[inline]
    fn walk(&mut self, text: &[u8], walk: &mut Walk) -> Event {
        if self.namesakes.is_some() {
            return self.pass_picked(text, walk).unwrap_or(Event::Starved);
        }
        loop {
            if self.piece.is_none()
                && self.spine.is_empty()
                && let Some(stuck) = self.pass_margin(text, walk)
            {
                return stuck;
            }
            let start = walk.at;
            let Some(kind) = self.pass_piece(text, walk) else { return Event::Starved };
            if let Err(event) = self.take(kind, &text[..walk.at], start, walk) {
                return event;
            }
            if walk.at >= walk.pause_at && self.has_root && !matches!(kind, Kind::Text) {
                return Event::Pause;
            }
        }
    }

    fn stand_in(&self, out: &mut Vec<u8>) {
        if self.spine.is_empty() { self.placeholder(out) } else { out.extend_from_slice(self.spine.text()) }
    }

    fn placeholder(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"<_/>");
    }

    fn closing(&self, out: &mut Vec<u8>) {
        self.spine.closing(out);
    }
}

impl XmlWalker {
    #[inline(always)]
    fn pass_piece(&mut self, text: &[u8], walk: &mut Walk) -> Option<Kind> {
        let rest = &text[walk.at..];
        let mut piece = self.piece.take().or_else(|| Piece::starting(rest))?;
        let Some(len) = piece.len(walk.judge.level, rest) else {
            self.piece = Some(piece);
            return None;
        };
        walk.at += len;
        Some(piece.kind)
    }

    /// Passes white space outside the root, where no other text may stand but in a DTD.
    fn pass_margin(&self, text: &[u8], walk: &mut Walk) -> Option<Event> {
        if !self.has_root && walk.at == 0 && text.starts_with(UTF8_MARK) {
            walk.at = UTF8_MARK.len();
        }
        walk.at = text.len() - text[walk.at..].trim_ascii_start().len();
        let is_text = text.get(walk.at).is_some_and(|&byte| byte != b'<');
        (is_text && (self.has_root || !self.has_subset)).then_some(Event::Stuck(walk.at))
    }

    #[inline(always)]
    fn pass_picked(&mut self, text: &[u8], walk: &mut Walk) -> Option<Event> {
        while let Some(open @ 1..) = self.namesakes {
            if self.piece.is_none() {
                let found = dispatch!(walk.judge.level, simd => find_namesake(simd, text, walk.at, &self.name));
                walk.at = found.unwrap_or_else(|unseen| unseen);
                let rest = &text[found.ok()? + 1..];
                let is_end = rest[0] == b'/';
                match rest[usize::from(is_end)..].strip_prefix(&self.name[..]) {
                    Some([b'>', ..]) if is_end => {
                        (walk.at, self.namesakes) = (walk.at + "</>".len() + self.name.len(), Some(open - 1));
                        continue;
                    }
                    Some(&[after, ..]) if ends_name(after) => {}
                    _ if matches!(rest[0], b'!' | b'?') => {}
                    _ => {
                        walk.at += 1;
                        continue;
                    }
                }
            }
            self.namesakes = Some(match self.pass_piece(text, walk)? {
                Kind::Start(_) if text[walk.at - 2] != b'/' => open + 1,
                Kind::End => open - 1,
                _ => open,
            });
        }
        self.namesakes = None;
        Some(Event::End)
    }

    /// Takes the piece from `start` to the end of `text`.
    #[inline(always)]
    fn take(&mut self, kind: Kind, text: &[u8], start: usize, walk: &mut Walk) -> Result<(), Event> {
        let piece = &text[start..];
        let follows_record = self.holders == self.spine.depth();
        match kind {
            Kind::Start(tag) if self.repeats && !tag.may_declare && self.has_picked_name(piece) => {
                Err(self.begin(piece, start))
            }
            Kind::Text if follows_record && piece.iter().all(|byte| b" \n\r\t".contains(byte)) => Ok(()),
            _ => self.take_other(kind, text, start, walk),
        }
    }

    #[inline(always)]
    fn has_picked_name(&self, tag: &[u8]) -> bool {
        matches!(tag[1..].strip_prefix(&self.name[..]), Some(&[after, ..]) if ends_name(after))
    }

    #[inline(always)]
    fn begin(&mut self, tag: &[u8], start: usize) -> Event {
        (self.namesakes, self.holders) = (Some(usize::from(!tag.ends_with(b"/>"))), self.spine.depth());
        Event::Begin(start)
    }

    fn take_other(&mut self, kind: Kind, text: &[u8], start: usize, walk: &mut Walk) -> Result<(), Event> {
        let (piece, stuck) = (&text[start..], Event::Stuck(text.len() - 1));
        let is_in_root = !self.spine.is_empty();
        let follows_record = self.has_root && self.holders == self.spine.depth();
        match kind {
            Kind::Start(_) if self.has_root && !is_in_root => return Err(stuck),
            Kind::Start(tag) => self.start_tag(text, start, tag.may_declare, walk)?,
            Kind::End => {
                let context_len = self.spine.close(name_in(&piece[2..])).ok_or(stuck)?;
                if follows_record {
                    walk.context.bytes.truncate(context_len);
                    self.holders -= 1;
                } else {
                    walk.context.push(piece);
                }
                self.repeats = false;
            }
            Kind::Text | Kind::Cdata if is_in_root => {
                if matches!(kind, Kind::Text) {
                    self.spine.check_entities(piece, start, walk)?;
                }
                // With a record gone from between them, two texts must not join into `]]>` or CRLF.
                if follows_record && matches!(walk.context.bytes.last(), Some(b']' | b'\r')) {
                    walk.context.push(b"<![CDATA[]]>");
                }
                walk.context.push(piece);
            }
            Kind::Text => {}
            Kind::Declaration { has_markup, .. } if !self.has_root => {
                self.has_subset |= piece.ends_with(b"[");
                self.spine.is_opaque |= has_markup;
            }
            Kind::Cdata | Kind::Declaration { .. } => return Err(stuck),
            Kind::Instruction if name_in(&piece[2..]) == b"xml" => {}
            Kind::Comment | Kind::Instruction if follows_record => {}
            Kind::Comment | Kind::Instruction => walk.context.push(piece),
        }
        walk.is_dirty = true;
        Ok(())
    }

    fn start_tag(&mut self, text: &[u8], start: usize, may_declare: bool, walk: &mut Walk) -> Result<(), Event> {
        let (tag, name) = (&text[start..], name_in(&text[start + 1..]));
        if name.is_empty() || self.spine.depth() >= walk.judge.options.max_depth {
            return Err(Event::Stuck(text.len() - 1));
        }
        // Without a subset, the declarations change no tree, and a message is scanned faster without them.
        if !std::mem::replace(&mut self.has_root, true) && self.has_subset {
            self.spine.set_prolog(&text[..start]);
            walk.context.bytes.clear();
            walk.context.push(&text[..start]);
        }
        let is_picked = self.spine.open(tag, name, may_declare, start, walk)?;
        if is_picked || tag.ends_with(b"/>") {
            self.spine.pop();
        }
        self.repeats = is_picked && !may_declare && !self.spine.is_empty();
        if is_picked {
            name.clone_into(&mut self.name);
            return Err(self.begin(tag, start));
        }
        walk.context.push(tag);
        Ok(())
    }
}
