//! Walks JSON: a token at a time outside the picked elements, and by counting brackets within one.

use fearless_simd::dispatch;

use super::context::{Element, Kind};
use super::kernels::Brackets;
use super::path::{START, State};
use super::walk::{Event, Walk, Walker};
use crate::document::len_before;
use crate::parse::UTF8_MARK;

#[derive(Default)]
pub(super) struct JsonWalker {
    open: Vec<Open>,
    next: Next,
    /// The last key as it is written, and its element.
    key: Vec<u8>,
    member: Member,
    /// That member is picked, and its key is in the context only for as long as its record is in use.
    is_member_picked: bool,
    /// The scalar at the walk's offset does not end within so many bytes.
    seen: usize,
    picked: Option<Picked>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Next {
    #[default]
    Value,
    ValueOrEnd,
    Key,
    KeyOrEnd,
    Colon,
    CommaOrEnd,
}

#[derive(Clone, Copy, Default)]
struct Member {
    state: State,
    element: Element,
}

struct Open {
    closer: u8,
    /// An object's own element, or that of each item of an array.
    inner: Member,
}

enum Picked {
    Scalar,
    Container(Brackets),
}

impl Walker for JsonWalker {
    fn restart(&mut self) {
        self.open.clear();
        (self.next, self.is_member_picked, self.seen, self.picked) = (Next::Value, false, 0, None);
    }

    #[inline]
    fn walk(&mut self, text: &[u8], walk: &mut Walk) -> Event {
        if self.picked.is_some() {
            return self.pass_picked(text, walk).err().unwrap_or(Event::End);
        }
        while let Some(&byte) = text.get(walk.at) {
            match (self.next, byte, self.open.last()) {
                (_, b' ' | b'\n' | b'\r' | b'\t', _) => walk.at += 1,
                (Next::CommaOrEnd, 0, None) => walk.at += 1,
                (Next::CommaOrEnd, b',', Some(open)) => {
                    (self.next, walk.at) = (if open.closer == b']' { Next::Value } else { Next::Key }, walk.at + 1);
                }
                (Next::Value | Next::ValueOrEnd, _, Some(open))
                    if open.closer == b']' && walk.path.ends_at(open.inner.state) && starts_value(byte) =>
                {
                    return self.begin(byte, walk);
                }
                _ => {
                    if let Err(event) = self.take(byte, text, walk) {
                        return event;
                    }
                    walk.is_dirty = true;
                    if walk.at >= walk.pause_at && self.next == Next::CommaOrEnd && !self.open.is_empty() {
                        return Event::Pause;
                    }
                }
            }
        }
        Event::Starved
    }

    fn has_closed(&self) -> bool {
        self.open.is_empty() && self.next == Next::CommaOrEnd
    }

    fn stand_in(&self, out: &mut Vec<u8>) {
        for open in &self.open {
            out.extend_from_slice(if open.closer == b']' { b"[" } else { br#"{"":"# });
        }
        self.placeholder(out);
    }

    fn placeholder(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(br#""""#);
    }

    fn closing(&self, out: &mut Vec<u8>) {
        out.extend(self.open.iter().rev().map(|open| open.closer));
    }
}

impl JsonWalker {
    #[inline(always)]
    fn begin(&mut self, first: u8, walk: &Walk) -> Event {
        let is_container = matches!(first, b'{' | b'[');
        self.picked = Some(if is_container { Picked::Container(Brackets::default()) } else { Picked::Scalar });
        self.next = Next::CommaOrEnd;
        Event::Begin(walk.at)
    }

    #[inline(always)]
    fn pass_picked(&mut self, text: &[u8], walk: &mut Walk) -> Result<(), Event> {
        if let Some(Picked::Container(brackets)) = &mut self.picked {
            let from = std::mem::replace(&mut walk.at, text.len());
            walk.at = dispatch!(walk.judge.level, simd => brackets.end(simd, text, from)).ok_or(Event::Starved)?;
        } else {
            self.pass_scalar(text, walk)?;
        }
        self.picked = None;
        Ok(())
    }

    fn pass_scalar<'a>(&mut self, text: &'a [u8], walk: &mut Walk) -> Result<&'a [u8], Event> {
        let rest = &text[walk.at..];
        self.seen = self.seen.max(1);
        if rest[0] == b'"' {
            loop {
                self.seen += len_before(rest.get(self.seen..).ok_or(Event::Starved)?, *b"\"\\");
                if *rest.get(self.seen).ok_or(Event::Starved)? == b'"' {
                    break self.seen += 1;
                }
                self.seen += 2;
            }
        } else {
            self.seen += rest[self.seen..].iter().take_while(|&&byte| is_in_literal(byte)).count();
            rest.get(self.seen).ok_or(Event::Starved)?;
            // The error for a number that stops short names the byte after it.
            if !matches!(&rest[..self.seen], [.., b'0'..=b'9'] | b"true" | b"false" | b"null") {
                return Err(Event::Stuck(walk.at + self.seen));
            }
        }
        walk.at += self.seen;
        Ok(&rest[..std::mem::take(&mut self.seen)])
    }

    /// Takes the token that starts with `byte`.
    #[inline(never)]
    fn take(&mut self, byte: u8, text: &[u8], walk: &mut Walk) -> Result<(), Event> {
        let closer = self.open.last().map(|open| open.closer);
        if std::mem::take(&mut self.is_member_picked) {
            walk.context.close(&[]);
        }
        match self.next {
            Next::Value if walk.at == 0 && closer.is_none() && text.starts_with(UTF8_MARK) => walk.at = UTF8_MARK.len(),
            Next::ValueOrEnd | Next::KeyOrEnd | Next::CommaOrEnd if Some(byte) == closer => self.close(walk),
            Next::Value | Next::ValueOrEnd if starts_value(byte) => self.value(byte, text, walk)?,
            Next::Key | Next::KeyOrEnd if byte == b'"' => self.key(text, walk)?,
            Next::Colon if byte == b':' => (self.next, walk.at) = (Next::Value, walk.at + 1),
            _ => return Err(Event::Stuck(walk.at)),
        }
        Ok(())
    }

    fn key(&mut self, text: &[u8], walk: &mut Walk) -> Result<(), Event> {
        let quoted = self.pass_scalar(text, walk)?;
        let parent = self.open.last().map_or(START, |open| open.inner.state);
        let local = if quoted.contains(&b'\\') && (parent != 0 || walk.context.is_kept()) {
            walk.judge.write(b"{", quoted).extend_from_slice(b":0}");
            let tape = walk.judge.scan().map_err(|_| Event::Stuck(walk.at - 1))?;
            tape.names().local(tape.elements()[1].name).as_bytes()
        } else {
            &quoted[1..quoted.len() - 1]
        };
        let state = walk.trail.follow(&walk.path, parent, b"", local);
        (self.member, self.next) = (Member { state, element: walk.context.element(b"", local) }, Next::Colon);
        if walk.context.is_kept() {
            crate::files::recycle(&mut self.key);
            self.key.extend(quoted.iter().chain(b":"));
        }
        Ok(())
    }

    /// Takes a value's first token, unless it is a picked item of an array.
    fn value(&mut self, first: u8, text: &[u8], walk: &mut Walk) -> Result<(), Event> {
        let has_key = self.open.last().is_some_and(|open| open.closer == b'}');
        let own = match self.open.last() {
            _ if has_key => self.member,
            outer => outer.map_or(Member { state: START, element: Element::NONE }, |array| array.inner),
        };
        let key_len = if has_key { self.key.len() } else { 0 };
        if first != b'[' && walk.path.ends_at(own.state) {
            walk.context.add(Kind::Group, own.element, &[&self.key]);
            walk.context.hold_record();
            self.is_member_picked = true;
            return Err(self.begin(first, walk));
        }
        if !matches!(first, b'{' | b'[') {
            let scalar = self.pass_scalar(text, walk)?;
            walk.context.add(Kind::Empty, own.element, &[&self.key[..key_len], scalar, b","]);
            self.next = Next::CommaOrEnd;
            return Ok(());
        }
        if self.open.len() >= walk.judge.options.max_depth {
            return Err(Event::Stuck(walk.at));
        }
        // An array under a key is no element: each of its items is one, named by the key.
        let is_element = !self.open.is_empty() && (first == b'{' || !has_key);
        walk.context.add(
            if is_element { Kind::Start } else { Kind::Group },
            own.element,
            &[&self.key[..key_len], &[first]],
        );
        let inner = match first == b'[' && !has_key {
            true => Member { state: walk.follow(own.state, b"", b"item"), element: walk.context.element(b"", b"item") },
            false => own,
        };
        if walk.path.ends_at(inner.state) {
            walk.context.hold_record();
        }
        let (closer, next) = if first == b'[' { (b']', Next::ValueOrEnd) } else { (b'}', Next::KeyOrEnd) };
        self.open.push(Open { closer, inner });
        (self.next, walk.at) = (next, walk.at + 1);
        Ok(())
    }

    fn close(&mut self, walk: &mut Walk) {
        let Some(open) = self.open.pop() else { return };
        walk.context.close(&[&[open.closer, b',']]);
        (self.next, walk.at) = (Next::CommaOrEnd, walk.at + 1);
    }
}

#[inline(always)]
fn starts_value(byte: u8) -> bool {
    matches!(byte, b'{' | b'[' | b'"') || is_in_literal(byte)
}

#[inline(always)]
fn is_in_literal(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}
