//! Walks JSON: a token at a time outside the picked elements, and by counting brackets within one.

use fearless_simd::dispatch;

use super::kernels::Brackets;
use super::path::{START, State};
use super::walk::{Event, Walk, Walker};
use crate::scan::UTF8_MARK;
use crate::tape::len_before;

#[derive(Default)]
pub(super) struct JsonWalker {
    open: Vec<Open>,
    next: Next,
    /// The last key's element.
    member: Member,
    /// So many of the open containers hold a record.
    holders: usize,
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
    /// The length of the context before it and its key.
    context_len: usize,
    /// Its key is in the context only for as long as its record is in use.
    is_picked: bool,
}

struct Open {
    closer: u8,
    /// The state of an object's own element, or of each item of an array.
    state: State,
    /// The length of the context before it and its key.
    context_len: usize,
    /// For an array under a key, which is no element itself, the length of the context before its items.
    items_from: Option<usize>,
}

enum Picked {
    Scalar,
    Container(Brackets),
}

impl Walker for JsonWalker {
    fn restart(&mut self) {
        self.open.clear();
        self.member = Member::default();
        (self.next, self.holders, self.seen, self.picked) = (Next::Value, 0, 0, None);
    }

    #[inline]
    fn walk(&mut self, text: &[u8], walk: &mut Walk) -> Event {
        if self.picked.is_some() {
            return self.pass_picked(text, walk).err().unwrap_or(Event::End);
        }
        while let Some(&byte) = text.get(walk.at) {
            match (self.next, byte, self.open.last()) {
                (_, b' ' | b'\n' | b'\r' | b'\t', _) => walk.at += 1,
                (Next::CommaOrEnd, b',', Some(open)) => {
                    (self.next, walk.at) = (if open.closer == b']' { Next::Value } else { Next::Key }, walk.at + 1);
                }
                (Next::Value | Next::ValueOrEnd, _, Some(open))
                    if open.closer == b']' && walk.path.ends_at(open.state) && starts_value(byte) =>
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
        (self.holders, self.next) = (self.open.len(), Next::CommaOrEnd);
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
        if std::mem::take(&mut self.member.is_picked) {
            walk.context.bytes.truncate(self.member.context_len);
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
        let parent = self.open.last().map_or(START, |open| open.state);
        let state = if parent != 0 && quoted.contains(&b'\\') {
            walk.judge.write(b"{", quoted).extend_from_slice(b":0}");
            let tape = walk.judge.scan().map_err(|_| Event::Stuck(walk.at - 1))?;
            walk.trail.follow(&walk.path, parent, b"", tape.names().local(tape.elements()[1].name).as_bytes())
        } else {
            walk.follow(parent, b"", &quoted[1..quoted.len() - 1])
        };
        self.member = Member { state, context_len: walk.context.bytes.len(), is_picked: false };
        self.next = Next::Colon;
        walk.context.push(quoted);
        walk.context.push(b":");
        Ok(())
    }

    /// Takes a value's first token, unless it is a picked item of an array.
    fn value(&mut self, first: u8, text: &[u8], walk: &mut Walk) -> Result<(), Event> {
        let has_key = self.open.last().is_some_and(|open| open.closer == b'}');
        let (mut state, context_len) = match self.open.last() {
            _ if has_key => (self.member.state, self.member.context_len),
            outer => (outer.map_or(START, |array| array.state), walk.context.bytes.len()),
        };
        if first != b'[' && walk.path.ends_at(state) {
            self.member.is_picked = true;
            return Err(self.begin(first, walk));
        }
        if !matches!(first, b'{' | b'[') {
            let scalar = self.pass_scalar(text, walk)?;
            walk.context.push(scalar);
            walk.context.push(b",");
            self.next = Next::CommaOrEnd;
            return Ok(());
        }
        if self.open.len() >= walk.judge.options.max_depth {
            return Err(Event::Stuck(walk.at));
        }
        if first == b'[' && !has_key {
            state = walk.follow(state, b"", b"item");
        }
        walk.context.push(&[first]);
        let items_from = (first == b'[' && has_key).then_some(walk.context.bytes.len());
        let (closer, next) = if first == b'[' { (b']', Next::ValueOrEnd) } else { (b'}', Next::KeyOrEnd) };
        self.open.push(Open { closer, state, context_len, items_from });
        (self.next, walk.at) = (next, walk.at + 1);
        Ok(())
    }

    /// In the context, a comma follows each value.
    fn close(&mut self, walk: &mut Walk) {
        let Some(open) = self.open.pop() else { return };
        let context = &mut walk.context;
        let keeps_items = open.items_from.is_some_and(|start| context.bytes.len() > start);
        if self.holders > self.open.len() && !keeps_items {
            context.bytes.truncate(open.context_len);
        } else if !context.is_too_long() {
            context.bytes.pop_if(|last| *last == b',');
            context.push(&[open.closer, b',']);
        }
        (self.holders, self.next, walk.at) = (self.holders.min(self.open.len()), Next::CommaOrEnd, walk.at + 1);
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
