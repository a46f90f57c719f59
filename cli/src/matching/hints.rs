//! Advice for the commonest slips: a wrong namespace, a JSON key that XPath spells in another way, and
//! several messages read as one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use xsieve::{Matcher, NamespaceHint};

/// Looking for a hint is slow, so only the first few messages get it.
const MOST_EXAMINED: usize = 8;

#[derive(Default)]
pub(super) struct Hints {
    has_matched: AtomicBool,
    examined: AtomicUsize,
    no_match: OnceLock<String>,
    has_told_no_match: AtomicBool,
    has_suggested_lines: AtomicBool,
    has_told_miss: AtomicBool,
}

impl Hints {
    #[inline]
    pub(super) fn note_match(&self) {
        // Reading first keeps the cache line shared between the cores.
        if !self.has_matched.load(Relaxed) {
            self.has_matched.store(true, Relaxed);
        }
    }

    #[inline]
    pub(super) fn note_no_match(&self, matcher: &mut Matcher, message: &[u8]) {
        if self.examined.load(Relaxed) < MOST_EXAMINED && !self.has_matched.load(Relaxed) {
            self.examine(matcher, message);
        }
    }

    #[cold]
    fn examine(&self, matcher: &mut Matcher, message: &[u8]) {
        self.examined.fetch_add(1, Relaxed);
        if self.no_match.get().is_none()
            && let Some(hint) = matcher.key_hint(message).or_else(|| matcher.namespace_hint(message).map(with_remedy))
        {
            _ = self.no_match.set(hint);
        }
    }

    /// Why nothing has matched, and how to mend it, if a name explains it. It is given once.
    pub(super) fn take_for_no_match(&self) -> Option<String> {
        let hint = self.no_match.get()?;
        (!self.has_matched.load(Relaxed) && !self.has_told_no_match.swap(true, Relaxed)).then(|| hint.clone())
    }

    /// The hint for a line that has no element at the path. Only the first such line gets one.
    pub(super) fn for_line(&self, hint: impl FnOnce() -> Option<String>) -> Option<String> {
        (!self.has_told_miss.load(Relaxed)).then(hint)?.filter(|_| !self.has_told_miss.swap(true, Relaxed))
    }

    /// Whether this is the first refused message whose first two lines are messages by themselves.
    pub(super) fn holds_several(&self, matcher: &mut Matcher, message: &[u8], line_end: u8) -> bool {
        let lines = message.split(|&byte| byte == line_end).filter(|line| !line.trim_ascii().is_empty());
        let first_two: Vec<_> = lines.take(2).collect();
        first_two.len() == 2
            && first_two.iter().all(|line| matcher.matches(line).is_ok())
            && !self.has_suggested_lines.swap(true, Relaxed)
    }
}

fn with_remedy(hint: NamespaceHint) -> String {
    let uri = shell_quoted(&hint.in_message);
    let remedy = match (&*hint.in_message, &*hint.in_subscriptions) {
        (_, "") => format!("add --default-namespace {uri}"),
        ("", _) => "write the name without a prefix or default namespace".to_owned(),
        _ => format!("bind its prefix, or the default namespace, to {uri}"),
    };
    format!("{hint}; {remedy}, or add --ignore-namespaces")
}

/// A message's text, safe to show on a terminal and to paste into a shell.
pub(crate) fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace(char::is_control, "\u{FFFD}").replace('\'', r"'\''"))
}
