//! The progress bar of a long run.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::input;

const FOR_FILES: &str = "{wide_bar} {percent}%  {msg}  {bytes_per_sec}  {eta} left";
const FOR_STREAMS: &str = "{spinner} {msg}  {bytes}  {bytes_per_sec}";

/// Counts what is done, and shows nothing until it is drawn.
pub(super) struct Progress {
    bar: ProgressBar,
    is_wanted: bool,
    messages: AtomicU64,
    bytes: AtomicU64,
}

impl Progress {
    pub(super) fn new(files: &[PathBuf], is_allowed: bool, has_output: bool) -> Self {
        // Answers that scroll by on the terminal show progress themselves, and would tear the bar.
        let is_wanted = is_allowed && io::stderr().is_terminal() && !(has_output && io::stdout().is_terminal());
        let total = if is_wanted { files.iter().map(|path| input::size(path)).sum() } else { None };
        let style = ProgressStyle::with_template(if total.is_some() { FOR_FILES } else { FOR_STREAMS });
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        let bar = bar.with_style(style.expect("the templates are well formed"));
        Self { bar, is_wanted, messages: AtomicU64::new(0), bytes: AtomicU64::new(0) }
    }

    pub(super) fn advance(&self, messages: u64, bytes: usize) {
        self.messages.fetch_add(messages, Relaxed);
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn draw(&self) {
        if self.is_wanted {
            if self.bar.is_hidden() {
                self.bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            self.bar.set_message(format!("{} messages", HumanCount(self.messages.load(Relaxed))));
            self.bar.set_position(self.bytes.load(Relaxed));
        }
    }

    /// Writes a line to standard error, above the bar.
    pub(super) fn tell(&self, news: impl Display) {
        self.bar.suspend(|| crate::tell(news));
    }

    pub(super) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
