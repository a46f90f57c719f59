//! The text of a context, written from its log a token at a time: all of it, or only what subscriptions can read.
//!
//! A start tag is written at once, as its element may turn out to hold a record. If the element closes with nothing in
//! it that is read, it is taken back. For `/feed/group/title`, the log `<feed><group><id/><title/></group><group><id/>
//! </group>` gives `<feed><group><title/></group>`.

use super::log::{Kind, Log, Mark};
use crate::plan::reach::{Name, Pattern, Reach, Uses};
use crate::support::memory::trim;

#[derive(Default)]
pub(super) struct View {
    pub(super) text: Vec<u8>,
    pub(super) is_json: bool,
    /// Without one, all is shown.
    reach: Option<Reach>,
    /// The document, and then each open node.
    open: Vec<Open>,
    /// Those of each open node, one after another.
    states: Vec<Pattern>,
    /// The offset in `text` of the first node that is read and stands for lost ones.
    lost_at: Option<usize>,
}

#[derive(Clone, Copy)]
struct Open {
    in_log: Mark,
    in_text: usize,
    /// Where the states of the nearest element start, and how many there were before this node's.
    states: usize,
    states_before: usize,
    uses: Uses,
    holds_read: bool,
    holds_hidden: bool,
}

impl View {
    /// Writes the text anew.
    pub(super) fn replay(&mut self, log: &mut Log, reach: Option<Reach>) {
        self.text.clear();
        self.open.clear();
        self.states.clear();
        let uses = reach.as_ref().map_or(Uses::VALUE, |reach| reach.start(&mut self.states));
        let (in_log, holds_read, holds_hidden) = (Mark::default(), false, false);
        self.open.push(Open { in_log, in_text: 0, states: 0, states_before: 0, uses, holds_read, holds_hidden });
        (self.reach, self.lost_at) = (reach, None);
        let mut mark = Mark::default();
        while mark.token < log.tokens.len() {
            self.take(log, mark);
            mark = log.after(mark);
        }
    }

    pub(super) fn reach(&self) -> Option<&Reach> {
        self.reach.as_ref()
    }

    /// Goes on with another reach, which must read no more than the last.
    pub(super) fn narrow(&mut self, reach: Reach) {
        self.reach = Some(reach);
    }

    pub(super) fn lacks_what_is_read(&self) -> bool {
        self.lost_at.is_some()
    }

    /// The first token of each open node.
    pub(super) fn open_tokens(&self) -> Vec<usize> {
        self.open[1..].iter().map(|open| open.in_log.token).collect()
    }

    /// The depth of the open node, or 0 for the document, within which the text passes this length.
    pub(super) fn depth_at(&self, offset: usize) -> usize {
        self.open[1..].iter().take_while(|open| open.in_text <= offset).count()
    }

    /// Takes the token at `mark`, which must follow the last.
    pub(super) fn take(&mut self, log: &mut Log, mark: Mark) {
        let token = &mut log.tokens[mark.token];
        token.is_hidden = false;
        if token.kind == Kind::End {
            return self.close(log, mark);
        }
        let (token, parent) = (*token, *self.open.last().expect("the document is open"));
        let (states_before, in_text) = (self.states.len(), self.text.len());
        let (uses, states) = match (&self.reach, token.kind) {
            _ if parent.uses == Uses::VALUE => (Uses::VALUE, parent.states),
            (None, _) | (_, Kind::Opaque) => (Uses::VALUE, parent.states),
            (_, Kind::Group) => (Uses::NONE, parent.states),
            (Some(reach), _) => (reach.step(&mut self.states, parent.states, token.name), states_before),
        };
        let mut is_read = uses != Uses::NONE;
        if let (false, Some(reach), Kind::Empty, true) = (is_read, &self.reach, token.kind, self.is_json) {
            // A scalar comes as one token with its text node.
            is_read = reach.step(&mut self.states, states, Name::ANY) != Uses::NONE;
        }
        if is_read || token.opens() {
            self.write(log, mark, is_read);
        }
        if token.opens() {
            let (holds_read, holds_hidden) = (is_read, false);
            return self.open.push(Open {
                in_log: mark,
                in_text,
                states,
                states_before,
                uses,
                holds_read,
                holds_hidden,
            });
        }
        self.states.truncate(states_before);
        log.tokens[mark.token].is_hidden = !is_read;
        self.tell_parent(is_read, !is_read);
    }

    /// Takes back the innermost open node, and returns where it starts in the log.
    pub(super) fn cancel(&mut self) -> Mark {
        let open = self.pop();
        self.truncate(open.in_text);
        open.in_log
    }

    pub(super) fn trim(&mut self) {
        trim(&mut self.text);
    }

    fn close(&mut self, log: &mut Log, end: Mark) {
        let mut open = self.pop();
        // A result shows all that it holds. That had to wait, as an ancestor of records can be a result too.
        if open.uses.has(Uses::RESULT) && std::mem::take(&mut open.holds_hidden) {
            self.truncate(open.in_text);
            let mut mark = open.in_log;
            while mark.token < end.token {
                log.tokens[mark.token].is_hidden = false;
                self.write(log, mark, true);
                mark = log.after(mark);
            }
        }
        if open.holds_read {
            self.write(log, end, false);
        } else {
            self.truncate(open.in_text);
            log.tokens[open.in_log.token].is_hidden = true;
        }
        self.tell_parent(open.holds_read, open.holds_hidden || !open.holds_read);
    }

    fn write(&mut self, log: &Log, mark: Mark, is_read: bool) {
        let (token, text) = (log.tokens[mark.token], log.text_at(mark));
        if is_read && token.stands_for_lost {
            self.lost_at.get_or_insert(self.text.len());
        }
        if self.is_json {
            self.text.pop_if(|last| token.kind == Kind::End && *last == b',');
        } else if matches!(self.text.last(), Some(b']' | b'\r')) && !text.starts_with(b"<") {
            // With an element gone from between them, two texts must not join into `]]>` or CRLF.
            self.text.extend_from_slice(b"<![CDATA[]]>");
        }
        self.text.extend_from_slice(text);
    }

    fn pop(&mut self) -> Open {
        let open = self.open.pop().expect("a node is open");
        self.states.truncate(open.states_before);
        open
    }

    fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.lost_at.take_if(|at| *at >= len);
    }

    fn tell_parent(&mut self, is_read: bool, is_hidden: bool) {
        let parent = self.open.last_mut().expect("the document is open");
        (parent.holds_read, parent.holds_hidden) = (parent.holds_read | is_read, parent.holds_hidden | is_hidden);
    }
}
