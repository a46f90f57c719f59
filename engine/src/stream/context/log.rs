//! The tokens of a document that may be context for a later record, in order.
//!
//! `<a><b>x</b><c/>` is `Start`, `Start`, `Text`, `End` and `Empty`. The JSON `{"a":[1,{}` is `Group`, `Group`,
//! `Empty`, `Start` and `End`, with the texts `{`, `"a":[`, `1,`, `{` and `},`. A comma follows each value, so that any
//! of them can be taken out.

use std::ops::Range;

use foldhash::HashMap;

use crate::plan::reach::Name;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::stream) enum Kind {
    /// Opens an element.
    Start,
    /// Opens what is no element itself: JSON's outermost value, or a key with an array or a record.
    Group,
    /// Closes the last of those two.
    End,
    /// A whole element with no child elements.
    Empty,
    Text,
    /// A comment, a processing instruction or blank text.
    Filler,
    /// A DTD, or text whose entities may hold elements. Nothing is known of what reads it.
    Opaque,
}

/// The hash of the names from the root down to a node. Namesakes at one level have the same.
pub(super) type Label = u64;

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) len: u32,
    pub(super) name: Name,
    pub(super) label: Label,
    /// The view leaves the node out.
    pub(super) is_hidden: bool,
    /// Later nodes with its label were thinned out, so a subscription that reads it cannot be answered.
    pub(super) stands_for_lost: bool,
}

impl Token {
    pub(super) fn opens(self) -> bool {
        matches!(self.kind, Kind::Start | Kind::Group)
    }
}

/// Where a token stands: its number, and the offset of its text.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub(super) token: usize,
    pub(super) text: usize,
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) tokens: Vec<Token>,
    pub(super) text: Vec<u8>,
}

impl Log {
    pub(super) fn end(&self) -> Mark {
        Mark { token: self.tokens.len(), text: self.text.len() }
    }

    pub(super) fn after(&self, mark: Mark) -> Mark {
        Mark { token: mark.token + 1, text: mark.text + self.tokens[mark.token].len as usize }
    }

    pub(super) fn text_at(&self, mark: Mark) -> &[u8] {
        &self.text[mark.text..self.after(mark).text]
    }

    pub(super) fn truncate(&mut self, mark: Mark) {
        self.tokens.truncate(mark.token);
        self.text.truncate(mark.text);
    }

    /// The tokens of each closed child of an open node, with the depth of that node, where the document's is 0.
    /// `open` has the first token of each open node, outermost first.
    pub(super) fn children(&self, open: &[usize]) -> Vec<(usize, Range<usize>)> {
        let (mut children, mut level, mut first, mut depth) = (Vec::new(), 0, 0, 0);
        for (number, token) in self.tokens.iter().enumerate() {
            if open.get(level) == Some(&number) {
                (level, first) = (level + 1, number + 1);
                continue;
            }
            depth = depth + usize::from(token.opens()) - usize::from(token.kind == Kind::End);
            if depth == 0 {
                children.push((level, std::mem::replace(&mut first, number + 1)..number + 1));
            }
        }
        children
    }

    /// Keeps the tokens for which `keeps` is true.
    pub(super) fn retain(&mut self, keeps: &[bool]) {
        let (mut from, mut to) = (0, Mark::default());
        for (number, &is_kept) in keeps.iter().enumerate() {
            let (token, len) = (self.tokens[number], self.tokens[number].len as usize);
            if is_kept {
                self.tokens[to.token] = token;
                self.text.copy_within(from..from + len, to.text);
                to = self.after(to);
            }
            from += len;
        }
        self.truncate(to);
    }

    /// Takes out hidden nodes, but for those in the last `recent` bytes. With `leaves_trace`, the first of each label
    /// under each open node stays too, and stands for the others. Of a million `<node><tag/></node>` that leaves one.
    pub(super) fn thin_out(&mut self, open: &[usize], recent: usize, leaves_trace: bool) {
        let (mut keeps, mut starts) = (vec![true; self.tokens.len()], Vec::new());
        let (mut firsts, mut level, mut rest) = (HashMap::default(), 0, self.text.len());
        for number in 0..self.tokens.len() {
            let token = self.tokens[number];
            rest -= token.len as usize;
            if open.get(level) == Some(&number) {
                level += 1;
            } else if token.kind == Kind::End {
                let start = starts.pop().expect("a node ends after it starts");
                keeps[start] |= rest < recent;
                keeps[number] = keeps[start];
            } else if token.is_hidden && rest >= recent {
                let first = leaves_trace.then(|| *firsts.entry((level, token.label, token.kind)).or_insert(number));
                keeps[number] = first == Some(number);
                if let Some(first) = first.filter(|&first| first != number) {
                    self.tokens[first].stands_for_lost = true;
                }
            }
            if let Some(&parent) = starts.last() {
                keeps[parent] |= keeps[number];
            }
            if token.opens() {
                starts.push(number);
            }
        }
        self.retain(&keeps);
    }
}
