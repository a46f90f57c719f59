//! The open elements, with the namespaces that they declare.

use std::ops::Range;

use memchr::memmem;

use super::markup::declarations;
use crate::document::{Tape, len_before};
use crate::stream::context::Element;
use crate::stream::judge::Judge;
use crate::stream::path::{START, State};
use crate::stream::walk::{Event, Walk};

/// A search through more would be slow.
const MOST_BINDINGS: usize = 256;

#[derive(Default)]
pub(super) struct Spine {
    /// The prolog if it has a subset, and the start tags.
    text: Vec<u8>,
    open: Vec<Open>,
    /// Prefixes and URIs in `text`, innermost last.
    bindings: Vec<[Range<usize>; 2]>,
    /// The DTD may add elements or namespaces, which only the scanner can tell.
    is_opaque: bool,
    /// An entity may hold elements.
    pub(super) has_markup: bool,
}

struct Open {
    /// In the spine's text, after the `<` of its tag.
    name: Range<usize>,
    state: State,
    /// How many bindings there are before its own.
    bindings_len: usize,
}

impl Spine {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.open.clear();
        self.bindings.clear();
        (self.is_opaque, self.has_markup) = (false, false);
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.open.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    fn state(&self) -> State {
        self.open.last().map_or(START, |open| open.state)
    }

    pub(super) fn set_prolog(&mut self, prolog: &[u8]) {
        self.text.extend_from_slice(prolog);
        self.has_markup |= memmem::find_iter(prolog, "&#").any(|at| may_start_markup(&prolog[at + 2..]));
        self.is_opaque =
            self.has_markup || ["xmlns", "&#"].iter().any(|sign| memmem::find(prolog, sign.as_bytes()).is_some());
    }

    /// Opens the element whose tag stands at `start`, even if it is empty. Returns whether the path picks it, and
    /// its name.
    pub(super) fn open(
        &mut self,
        tag: &[u8],
        name: &[u8],
        may_declare: bool,
        start: usize,
        walk: &mut Walk,
    ) -> Result<(bool, Element), Event> {
        let (parent, own, bindings_len) = (self.state(), self.text.len(), self.bindings.len());
        self.text.extend_from_slice(tag);
        if may_declare {
            let range_of = |part: &[u8]| {
                let start = own + part.as_ptr().addr() - tag.as_ptr().addr();
                start..start + part.len()
            };
            let declared = declarations(&tag[1 + name.len()..]);
            self.bindings.extend(declared.map(|(prefix, uri)| [range_of(prefix), range_of(uri)]));
        }
        let colon = name.iter().position(|&byte| byte == b':');
        let (prefix, local) = colon.map_or((&[][..], name), |colon| (&name[..colon], &name[colon + 1..]));
        let is_exact = walk.path.needs_uri(parent, local);
        // To tell namesakes apart, the declarations in the tags will do. A DTD's are the same for all of them.
        let plain = match is_exact || walk.context.is_kept() && self.bindings.len() <= MOST_BINDINGS {
            true if is_exact && self.is_opaque => None,
            true => self.plain_uri(prefix).or((!is_exact && self.is_opaque).then_some(prefix)),
            false => Some(&[][..]),
        };
        let uri = match plain {
            Some(uri) => uri,
            None => {
                let end_tag = if tag.ends_with(b"/>") { Vec::new() } else { [b"</", name, b">"].concat() };
                let tape = self.ask(&end_tag, start, &mut walk.judge)?.ok_or(Event::Stuck(start + tag.len() - 1))?;
                tape.names().uri(tape.elements()[self.depth() + 1].name).as_bytes()
            }
        };
        let (state, element) = (walk.trail.follow(&walk.path, parent, uri, local), walk.context.element(uri, local));
        self.open.push(Open { name: own + 1..own + 1 + name.len(), state, bindings_len });
        Ok((walk.path.ends_at(state), element))
    }

    /// The URI that the tags give a prefix, if it can be read as it is written.
    fn plain_uri(&self, prefix: &[u8]) -> Option<&[u8]> {
        if self.bindings.len() > MOST_BINDINGS {
            return None;
        }
        match self.bindings.iter().rfind(|[bound, _]| self.text[bound.clone()] == *prefix) {
            Some([_, uri]) => Some(&self.text[uri.clone()]).filter(|uri| is_plain(uri)),
            None => prefix.is_empty().then_some(&[]),
        }
    }

    /// Whether a text has an entity that may expand to elements.
    pub(super) fn may_hold_elements(&self, text: &[u8]) -> bool {
        self.has_markup && text.contains(&b'&')
    }

    /// Refuses a text whose entities hold an element that the path picks, as that has no place to be cut at.
    pub(super) fn check_entities(&self, text: &[u8], start: usize, walk: &mut Walk) -> Result<(), Event> {
        if self.state() == 0 {
            return Ok(());
        }
        let tape = self.ask(text, start, &mut walk.judge)?.ok_or(Event::Faulty)?;
        let mut states = vec![self.state(); self.depth() + 1];
        for element in &tape.elements()[states.len()..] {
            let [uri, local] = [tape.names().uri(element.name), tape.names().local(element.name)].map(str::as_bytes);
            let state = walk.trail.follow(&walk.path, states[element.parent as usize], uri, local);
            if walk.path.ends_at(state) {
                let cause = "an entity here holds an element that the path picks; expand the entities first";
                return Err(Event::Refused(start, cause));
            }
            states.push(state);
        }
        Ok(())
    }

    /// Scans the spine with `content` in it, to learn about the piece at `start`. A fault gives no tape.
    #[cold]
    fn ask<'a>(&self, content: &[u8], start: usize, judge: &'a mut Judge) -> Result<Option<Tape<'a>>, Event> {
        if judge.is_tired() {
            let cause = "the DTD or the namespace declarations make it too costly to follow the path past here";
            return Err(Event::Refused(start, cause));
        }
        self.closing(judge.write(&self.text, content));
        Ok(judge.scan().ok())
    }

    /// Closes the innermost element if it has this name, and returns whether it has.
    pub(super) fn close(&mut self, name: &[u8]) -> bool {
        let is_named = self.open.last().is_some_and(|open| self.text[open.name.clone()] == *name);
        if is_named {
            self.pop();
        }
        is_named
    }

    pub(super) fn pop(&mut self) {
        if let Some(open) = self.open.pop() {
            self.text.truncate(open.name.start - 1);
            self.bindings.truncate(open.bindings_len);
        }
    }

    pub(super) fn closing(&self, out: &mut Vec<u8>) {
        for open in self.open.iter().rev() {
            out.extend_from_slice(b"</");
            out.extend_from_slice(&self.text[open.name.clone()]);
            out.push(b'>');
        }
    }
}

/// Whether the character reference that goes on with `rest` gives `<`, or the `&` of another reference that may.
fn may_start_markup(rest: &[u8]) -> bool {
    let (digits, codes) = match rest.strip_prefix(b"x") {
        Some(digits) => (digits, [b"3c;", b"26;"]),
        None => (rest, [b"60;", b"38;"]),
    };
    let zeros = digits.iter().take_while(|&&digit| digit == b'0').count();
    digits.get(zeros..zeros + 3).is_some_and(|code| codes.iter().any(|known| code.eq_ignore_ascii_case(*known)))
}

fn is_plain(uri: &[u8]) -> bool {
    len_before(uri, *b"& \t\n\r") == uri.len()
}
