//! Walks XML: a piece at a time outside the picked elements, and from one tag of its own name to the next within one.

pub(super) mod markup;
pub(super) mod skipper;
mod spine;

use fearless_simd::{Simd, dispatch};

use super::context::{self, Element};
use super::kernels::Tag;
use super::walk::{Event, Walk, Walker};
use crate::parse::UTF8_MARK;
use markup::{Kind, ends_name, is_declaration, is_space, name_in};
use skipper::Skipper;
use spine::Spine;

#[derive(Default)]
pub(super) struct XmlWalker {
    /// Its name is that of the last picked element.
    skipper: Skipper,
    spine: Spine,
    has_subset: bool,
    has_root: bool,
    /// A sibling of that name is picked too, unless it declares a namespace.
    repeats: bool,
    /// Such a sibling may come next, and has not been looked for.
    follows_picked: bool,
}

impl Walker for XmlWalker {
    fn restart(&mut self) {
        self.spine.clear();
        (self.skipper.piece, self.skipper.namesakes) = (None, None);
        (self.has_subset, self.has_root, self.follows_picked) = (false, false, false);
    }

    #[inline(always)]
    fn walk(&mut self, text: &[u8], walk: &mut Walk) -> Event {
        let quick = dispatch!(walk.judge.level, simd => self.walk_among_picked(simd, text, walk));
        quick.unwrap_or_else(|| self.walk_outside(text, walk))
    }

    fn has_closed(&self) -> bool {
        self.has_root && self.spine.is_empty() && self.skipper.namesakes.is_none()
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
    /// Goes on within a picked element, or into one that follows another closely. Most of a document is passed here.
    #[inline(always)]
    fn walk_among_picked<S: Simd>(&mut self, simd: S, text: &[u8], walk: &mut Walk) -> Option<Event> {
        let mut begun = None;
        if self.skipper.namesakes.is_none() {
            if !std::mem::take(&mut self.follows_picked) {
                return None;
            }
            let start = walk.at + text[walk.at..].iter().take_while(|&&byte| is_space(byte)).count();
            let (after_name, mut tag) = (start + 1 + self.skipper.name.len(), Tag::default());
            let end = match self.skipper.name.followed_by(text[start..].strip_prefix(b"<")?)? {
                b'>' => after_name + 1,
                byte if ends_name(byte) => tag.end(simd, text, after_name).filter(|_| !tag.may_declare)?,
                _ => return None,
            };
            (walk.at, self.skipper.namesakes) = (end, Some(usize::from(text[end - 2] != b'/')));
            begun = Some(start);
        }
        if self.skipper.pass_element(simd, text, &mut walk.at, false).is_none() {
            return Some(begun.map_or(Event::Starved, Event::Begin));
        }
        (self.skipper.namesakes, self.follows_picked) = (None, self.repeats);
        Some(begun.map_or(Event::End, Event::Whole))
    }

    #[inline(never)]
    fn walk_outside(&mut self, text: &[u8], walk: &mut Walk) -> Event {
        loop {
            if self.skipper.piece.is_none()
                && self.spine.is_empty()
                && let Some(stuck) = self.pass_margin(text, walk)
            {
                return stuck;
            }
            let start = walk.at;
            let Some(kind) = self.skipper.pass_piece(walk.judge.level, text, &mut walk.at) else {
                return Event::Starved;
            };
            if let Err(event) = self.take(kind, &text[..walk.at], start, walk) {
                return event;
            }
            if walk.at >= walk.pause_at && self.has_root && !matches!(kind, Kind::Text) {
                return Event::Pause;
            }
        }
    }

    /// Passes white space outside the root, where no other text may stand but in a DTD.
    fn pass_margin(&self, text: &[u8], walk: &mut Walk) -> Option<Event> {
        if !self.has_root && walk.at == 0 && text.starts_with(UTF8_MARK) {
            walk.at = UTF8_MARK.len();
        }
        let is_blank = |&&byte: &&u8| byte.is_ascii_whitespace() || byte == 0 && self.has_root;
        walk.at += text[walk.at..].iter().take_while(is_blank).count();
        let is_text = text.get(walk.at).is_some_and(|&byte| byte != b'<');
        (is_text && (self.has_root || !self.has_subset)).then_some(Event::Stuck(walk.at))
    }

    /// Takes the piece from `start` to the end of `text`.
    fn take(&mut self, kind: Kind, text: &[u8], start: usize, walk: &mut Walk) -> Result<(), Event> {
        let (piece, stuck) = (&text[start..], Event::Stuck(text.len() - 1));
        let is_in_root = !self.spine.is_empty();
        let (has_gap, is_blank) = (walk.context.has_gap(), piece.iter().all(|&byte| is_space(byte)));
        let mut keep = |kind| walk.context.add(kind, Element::NONE, &[piece]);
        match kind {
            Kind::Start(_) if self.has_root && !is_in_root => return Err(stuck),
            Kind::Start(tag) => self.start_tag(text, start, tag.may_declare, walk)?,
            Kind::End if self.spine.close(name_in(&piece[2..])) => walk.context.close(&[piece]),
            Kind::End => return Err(stuck),
            Kind::Text if is_blank && has_gap => return Ok(()),
            Kind::Text if is_in_root && self.spine.may_hold_elements(piece) => {
                keep(context::Kind::Opaque);
                self.spine.check_entities(piece, start, walk)?;
            }
            Kind::Text if is_in_root && is_blank => keep(context::Kind::Filler),
            Kind::Text | Kind::Cdata if is_in_root => keep(context::Kind::Text),
            Kind::Text => {}
            Kind::Declaration { has_markup, .. } if !self.has_root => {
                self.has_subset |= piece.ends_with(b"[");
                self.spine.has_markup |= has_markup;
            }
            Kind::Cdata | Kind::Declaration { .. } => return Err(stuck),
            Kind::Instruction if is_declaration(piece) => {}
            Kind::Comment | Kind::Instruction if has_gap => {}
            Kind::Comment | Kind::Instruction => keep(context::Kind::Filler),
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
            walk.context.restart();
            walk.context.add(context::Kind::Opaque, Element::NONE, &[&text[..start]]);
        }
        let (is_picked, element) = self.spine.open(tag, name, may_declare, start, walk)?;
        if is_picked || tag.ends_with(b"/>") {
            self.spine.pop();
        }
        if is_picked {
            self.repeats = !may_declare && !self.spine.is_empty();
            self.skipper.name.set(name);
            self.skipper.enter(tag);
            walk.context.hold_record();
            return Err(Event::Begin(start));
        }
        walk.context.add(
            if tag.ends_with(b"/>") { context::Kind::Empty } else { context::Kind::Start },
            element,
            &[tag],
        );
        Ok(())
    }
}
