//! What a record is seen after: its ancestors, and those of their earlier children that belong to all its siblings.
//!
//! With the path `/shop/order/line`, the context of the line in
//!
//! ```text
//! <shop><name>Tea</name><order><to>a</to></order><order><to>b</to><line/></order></shop>
//! ```
//!
//! is `<shop><name>Tea</name><order><to>b</to>`. The first order is a *namesake* of one of the line's ancestors, and
//! its fields are its own. That shows only once the second order holds a record. So the walker's tokens go to a
//! [`Log`], from which the [`View`], the text that a record is matched with, can be written again.
//!
//! A long context would make each record slow, so its view shows only what subscriptions can read. The log still has
//! the rest, for a subscription that is added later, until that is too much to keep. A record whose subscriptions read
//! what is gone has a context that is too long. So leaving out never changes an answer.

mod log;
mod view;

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use crate::Matcher;
use crate::engine::Core;
use crate::plan::reach::{Name, Reach};
use crate::support::memory::trim;
pub(super) use log::Kind;
use log::{Label, Log, Mark, Token};
use view::View;

/// A context up to this long is shown whole, so that a record's message has its header whoever reads it.
const SHOWN_WHOLE: usize = 8 << 10;
/// So many labels are remembered beyond those in the log.
const SPARE_LABELS: usize = 4096;

/// The name of an element, as the context knows it.
#[derive(Clone, Copy)]
pub(super) struct Element {
    local: Name,
    expanded: u64,
}

/// The document, or an open element or group.
#[derive(Clone, Copy, Default)]
struct Level {
    /// Nodes are numbered as they open, and the document is 0.
    number: u64,
    label: Label,
    /// The label that those of its children derive from. A group passes on its parent's.
    scope: Label,
    /// A child has been left out, and so is the filler from here on.
    has_gap: bool,
    overflow: Overflow,
}

/// Which children of a node were too long to keep.
#[derive(Clone, Copy, Default, PartialEq)]
enum Overflow {
    #[default]
    None,
    /// Those with one label. Nothing is lost if they turn out to be namesakes of a record's ancestor.
    Namesakes(Label),
    /// Any later record in the node has too long a context, so nothing more in it is kept.
    Any,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The log may have a closed node with this label. The last was a child of the node with this number.
    Context { parent: u64 },
    /// A node with this label has held a record.
    Ancestor,
}

#[derive(Default)]
pub(super) struct Context {
    /// Without one nothing is kept, as for `until`.
    engine: Option<Arc<Core>>,
    /// The scope that records are matched in, if that is known.
    scope: Option<Option<Box<str>>>,
    limit: usize,
    shown_whole: usize,
    log: Log,
    view: View,
    levels: Vec<Level>,
    /// The number of the node that opened last.
    opened: u64,
    /// So many of the levels hold a record.
    holders: usize,
    /// So many nodes are open within a level that keeps nothing more.
    skipped: usize,
    roles: HashMap<Label, Role>,
    hasher: RandomState,
    /// That of the subscriptions which the view was last made for.
    epoch: Option<u64>,
    thinned: Thinned,
    /// How much hidden text the last thinning left. One long token can keep that above any bound for a while.
    left_hidden: usize,
}

/// What the log has lost of the nodes that no subscription could read.
#[derive(Clone, Copy, Default, PartialEq)]
enum Thinned {
    #[default]
    No,
    /// A node of each label stands for the lost ones.
    WithTrace,
    /// There were too many labels for that, so any new path may lead to a lost node.
    WithoutTrace,
}

impl Context {
    pub(super) fn new(engine: &Arc<Core>, limit: usize) -> Self {
        let mut context = Self { engine: Some(Arc::clone(engine)), ..Self::default() };
        context.set_limit(limit);
        context
    }

    pub(super) fn set_limit(&mut self, bytes: usize) {
        (self.limit, self.shown_whole) = (bytes.min(usize::MAX / 4), bytes.min(SHOWN_WHOLE));
    }

    #[cfg(test)]
    pub(super) fn set_shown_whole(&mut self, bytes: usize) {
        self.shown_whole = bytes;
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn is_kept(&self) -> bool {
        self.engine.is_some()
    }

    pub(super) fn restart(&mut self) {
        if self.is_kept() {
            self.log.truncate(Mark::default());
            self.view.replay(&mut self.log, None);
            self.levels.clear();
            self.levels.push(Level::default());
            self.roles.clear();
            (self.holders, self.skipped, self.thinned, self.left_hidden) = (0, 0, Thinned::No, 0);
        }
    }

    pub(super) fn set_json(&mut self, is_json: bool) {
        self.view.is_json = is_json;
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.view.text
    }

    pub(super) fn element(&self, uri: &[u8], local: &[u8]) -> Element {
        match &self.engine {
            None => Element::NONE,
            Some(engine) => {
                let uri = if engine.options.ignore_namespaces { b"" } else { uri };
                Element { local: Name::of(local), expanded: self.hasher.hash_one((uri, local)) }
            }
        }
    }

    /// Whether the innermost open node keeps no more filler.
    #[inline]
    pub(super) fn has_gap(&self) -> bool {
        self.levels.last().is_some_and(|level| level.has_gap)
    }

    /// Takes a token that is not an end. Its text comes in parts.
    pub(super) fn add(&mut self, kind: Kind, element: Element, text: &[&[u8]]) {
        let Some(&parent) = self.levels.last() else { return };
        let opens = matches!(kind, Kind::Start | Kind::Group);
        if parent.overflow == Overflow::Any {
            return self.skipped += usize::from(opens);
        }
        let label = self.hasher.hash_one((parent.scope, element.expanded));
        if opens {
            let scope = if kind == Kind::Group { parent.scope } else { label };
            self.opened += 1;
            self.levels.push(Level { number: self.opened, label, scope, ..Level::default() });
        } else if kind == Kind::Empty && !self.admits(label) {
            return;
        }
        self.push(kind, element.local, label, text);
    }

    /// Ends the innermost open node.
    pub(super) fn close(&mut self, text: &[&[u8]]) {
        if self.skipped > 0 {
            return self.skipped -= 1;
        }
        let Some(level) = self.levels.pop() else { return };
        let held_record = self.holders > self.levels.len();
        self.holders = self.holders.min(self.levels.len());
        let is_context = !held_record && self.admits(level.label);
        if is_context && level.overflow == Overflow::None {
            return self.push(Kind::End, Name::ANY, level.label, text);
        }
        self.log.truncate(self.view.cancel());
        let parent = self.levels.last_mut().expect("the document is open");
        parent.has_gap = true;
        if is_context {
            parent.overflow = parent.overflow.with(level.label);
        }
    }

    /// Notes that the open nodes hold a record, or an empty array where records would be.
    #[inline]
    pub(super) fn hold_record(&mut self) {
        if self.holders < self.levels.len() {
            self.make_ancestors();
        }
    }

    fn make_ancestors(&mut self) {
        let mut has_namesakes = false;
        for depth in self.holders.max(1)..self.levels.len() {
            let label = self.levels[depth].label;
            // One in an earlier parent goes with that parent, so a pass over the log for each such label is spared.
            if let Some(Role::Context { parent }) = self.roles.insert(label, Role::Ancestor) {
                has_namesakes |= parent >= self.levels[depth - 1].number;
            }
            if self.levels[depth - 1].overflow == Overflow::Namesakes(label) {
                self.levels[depth - 1].overflow = Overflow::None;
            }
        }
        self.holders = self.levels.len();
        self.levels[self.holders - 1].has_gap = true;
        if has_namesakes {
            let ancestors: HashSet<_> = self.levels.iter().map(|level| level.label).collect();
            self.drop_children(|_, label| ancestors.contains(&label));
        }
        self.forget_labels();
    }

    /// Whether the context of a record that begins here is whole and within the limit.
    pub(super) fn fits(&mut self) -> bool {
        if self.view.reach().is_some() && self.log.text.len() <= self.shown_whole && self.thinned == Thinned::No {
            self.view.replay(&mut self.log, None);
        }
        let is_whole = self.levels.iter().all(|level| level.overflow == Overflow::None);
        is_whole && !self.view.lacks_what_is_read() && self.view.text.len() <= self.limit
    }

    /// From now on the view is for the subscriptions that this matcher's messages meet.
    #[inline]
    pub(super) fn follow(&mut self, matcher: &Matcher) {
        if !self.engine.as_ref().is_some_and(|own| Arc::ptr_eq(own, matcher.engine()))
            || self.scope.as_ref().is_none_or(|own| own.as_deref() != matcher.scope())
        {
            let scope = matcher.scope().map(Box::from);
            (self.engine, self.scope, self.epoch) = (Some(Arc::clone(matcher.engine())), Some(scope), None);
        }
    }

    /// From now on the view is for the subscriptions of all scopes, as the matcher is not known.
    #[inline]
    pub(super) fn follow_all_scopes(&mut self) {
        if self.scope.take().is_some() {
            self.epoch = None;
        }
    }

    /// Shows what new subscriptions read. Returns whether the text may have changed.
    #[inline]
    pub(super) fn catch_up(&mut self) -> bool {
        let epoch = || self.engine.as_ref().map(|engine| engine.store.epoch());
        self.view.reach().is_some() && self.epoch != epoch() && self.follow_changes()
    }

    #[cold]
    fn follow_changes(&mut self) -> bool {
        let reach = self.current_reach();
        if self.view.reach().is_some_and(|known| reach.is_within(known)) {
            self.view.narrow(reach);
            return false;
        }
        self.view.replay(&mut self.log, Some(reach));
        if self.thinned == Thinned::WithoutTrace {
            self.give_up(0);
        }
        true
    }

    /// Gives back spare room, while the document waits for more bytes.
    pub(super) fn trim(&mut self) {
        trim(&mut self.log.tokens);
        trim(&mut self.log.text);
        self.view.trim();
    }

    fn current_reach(&mut self) -> Reach {
        let engine = self.engine.as_ref().expect("a context that is kept has an engine");
        let (epoch, version) = engine.store.version();
        self.epoch = Some(epoch);
        match &self.scope {
            Some(scope) => version.view(scope.as_deref()).reach(&engine.options),
            None => version.reach(&engine.options),
        }
    }

    /// Whether a child of the innermost open node that closes without a record is context.
    fn admits(&mut self, label: Label) -> bool {
        self.forget_labels();
        let parent = self.levels.last_mut().expect("the document is open");
        let context = Role::Context { parent: parent.number };
        let role = self.roles.entry(label).or_insert(context);
        if *role != Role::Ancestor {
            *role = context;
        }
        let is_context = *role == context && parent.overflow != Overflow::Namesakes(label);
        parent.has_gap |= !is_context;
        is_context
    }

    /// An endless document may have ever new names, as JSON has where keys are ids.
    fn forget_labels(&mut self) {
        if self.roles.len() > SPARE_LABELS + 2 * self.log.tokens.len() {
            let in_log: HashSet<_> = self.log.tokens.iter().map(|token| token.label).collect();
            self.roles.retain(|label, _| in_log.contains(label));
        }
    }

    fn push(&mut self, kind: Kind, name: Name, label: Label, text: &[&[u8]]) {
        let mark = self.log.end();
        text.iter().for_each(|part| self.log.text.extend_from_slice(part));
        let len = (self.log.text.len() - mark.text) as u32;
        self.log.tokens.push(Token { kind, len, name, label, is_hidden: false, stands_for_lost: false });
        self.view.take(&mut self.log, mark);
        if self.log.text.len() > self.shown_whole {
            self.keep_within_bounds();
        }
    }

    /// Each bound is twice the limit, so that the work of getting back under it is spread over as much text again.
    fn keep_within_bounds(&mut self) {
        if self.view.reach().is_none() {
            let reach = self.current_reach();
            self.view.replay(&mut self.log, Some(reach));
        }
        if self.view.text.len() > 2 * self.limit {
            self.shed_shown();
        }
        let hidden = |context: &Self| context.log.text.len().saturating_sub(context.view.text.len());
        self.left_hidden = self.left_hidden.min(hidden(self));
        if hidden(self) > (2 * self.limit).max(self.left_hidden + self.limit / 2) {
            self.thin_out(Thinned::WithTrace);
            if hidden(self) > self.limit + self.limit / 2 {
                self.thin_out(Thinned::WithoutTrace);
            }
            self.left_hidden = hidden(self);
        }
    }

    fn thin_out(&mut self, how: Thinned) {
        self.log.thin_out(&self.view.open_tokens(), self.limit, how == Thinned::WithTrace);
        if self.thinned != Thinned::WithoutTrace {
            self.thinned = how;
        }
        self.replay();
    }

    /// The view is too long for any record as it stands. But a long run of orders without lines is no context at all
    /// once an order has some, so a label that is too long by itself is dropped alone.
    fn shed_shown(&mut self) {
        let mut lengths = HashMap::<_, usize>::default();
        for (depth, child) in self.log.children(&self.view.open_tokens()) {
            let tokens = &self.log.tokens[child];
            if !tokens[0].is_hidden {
                let len: usize = tokens.iter().map(|token| token.len as usize).sum();
                *lengths.entry((depth, tokens[0].label)).or_default() += len;
            }
        }
        match lengths.into_iter().max_by_key(|&((depth, _), len)| (len, depth)) {
            Some(((depth, label), len)) if len > self.limit && self.levels[depth].overflow == Overflow::None => {
                self.levels[depth].overflow = Overflow::Namesakes(label);
                self.drop_children(|at, other| (at, other) == (depth, label));
            }
            _ => self.give_up(self.view.depth_at(self.limit)),
        }
    }

    /// Keeps nothing more of the open node at this depth.
    fn give_up(&mut self, depth: usize) {
        while self.levels.len() > depth + 1 {
            self.levels.pop();
            self.log.truncate(self.view.cancel());
            self.skipped += 1;
        }
        self.levels[depth].overflow = Overflow::Any;
        self.holders = self.holders.min(depth + 1);
    }

    /// Drops the closed children of open nodes that `is_dropped` picks by the node's depth and their own label, and the
    /// filler after them.
    fn drop_children(&mut self, is_dropped: impl Fn(usize, Label) -> bool) {
        let (mut keeps, mut last_gap) = (vec![true; self.log.tokens.len()], None);
        for (depth, child) in self.log.children(&self.view.open_tokens()) {
            let first = self.log.tokens[child.start];
            if is_dropped(depth, first.label) || (first.kind == Kind::Filler && last_gap == Some(depth)) {
                keeps[child].fill(false);
                (self.levels[depth].has_gap, last_gap) = (true, Some(depth));
            }
        }
        self.log.retain(&keeps);
        self.replay();
    }

    fn replay(&mut self) {
        let reach = self.view.reach().cloned();
        self.view.replay(&mut self.log, reach);
    }
}

impl Element {
    /// For a token that is no element.
    pub(super) const NONE: Self = Self { local: Name::ANY, expanded: 0 };
}

impl Default for Element {
    fn default() -> Self {
        Self::NONE
    }
}

impl Overflow {
    fn with(self, label: Label) -> Self {
        if self == Self::None { Self::Namesakes(label) } else { Self::Any }
    }
}
