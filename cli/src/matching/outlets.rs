//! Where findings go once it is their turn: the standard streams, the counts and the files.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::Arc;

use xsieve::Engine;

use super::answers::Names;
use super::output::Sink;
use super::progress::Progress;
use super::report::{Findings, Report};
use super::split::Split;

pub(super) struct Outlets {
    progress: Arc<Progress>,
    writes_text: bool,
    stops_at_first: bool,
    keeps_counts: bool,
    pub(super) picked: u64,
    /// By id, the messages that it matches and those that leave it undecided.
    counts: Vec<[u64; 2]>,
    pub(super) split: Option<Split>,
}

impl Outlets {
    pub(super) fn new(report: &Report, progress: &Arc<Progress>, split: Option<Split>) -> Self {
        let (progress, writes_text) = (Arc::clone(progress), report.writes_text());
        let (stops_at_first, keeps_counts) = (report.quiet, report.count);
        Self { progress, writes_text, stops_at_first, keeps_counts, picked: 0, counts: Vec::new(), split }
    }

    /// Writes a line for each label, and for each subscription without one. Inverted, there is just one line.
    pub(super) fn write_counts(&self, engine: &Engine, names: &Names, invert: bool) -> io::Result<()> {
        let (mut out, mut name) = (BufWriter::new(io::stdout().lock()), Vec::new());
        if invert {
            return writeln!(out, r#"{{"subscription":null,"count":{}}}"#, self.picked).and_then(|()| out.flush());
        }
        for (id, _) in engine.subscriptions().iter().filter(|&(id, _)| names.first_with_label_of(id) == id) {
            let [count, undecided] = self.counts.get(id as usize).copied().unwrap_or_default();
            name.clear();
            names.push_list(&mut name, &[id]);
            out.write_all(br#"{"subscription":"#)?;
            out.write_all(&name[1..name.len() - 1])?;
            match undecided {
                0 => writeln!(out, r#","count":{count}}}"#)?,
                _ => writeln!(out, r#","count":{count},"undecided":{undecided}}}"#)?,
            }
        }
        out.flush()
    }
}

impl Sink for Outlets {
    fn take(&mut self, findings: &Findings) -> io::Result<()> {
        if let Some(split) = &mut self.split {
            split.take(findings)?;
        }
        if self.keeps_counts {
            for (column, ids) in [&findings.ids, &findings.undecided].into_iter().enumerate() {
                let len = ids.iter().max().map_or(0, |&id| id as usize + 1);
                self.counts.resize(self.counts.len().max(len), [0; 2]);
                ids.iter().for_each(|&id| self.counts[id as usize][column] += 1);
            }
        }
        if self.writes_text {
            let mut stdout = io::stdout().lock();
            match stdout.write_all(&findings.text).and_then(|()| stdout.flush()) {
                // The files are still wanted whole.
                Err(error) if error.kind() == ErrorKind::BrokenPipe && self.split.is_some() => self.writes_text = false,
                written => written?,
            }
        }
        findings.notes.iter().for_each(|note| self.progress.tell(note));
        self.picked += findings.picked;
        // It ends the run just as a reader does that has gone away.
        if self.stops_at_first && self.picked > 0 { Err(ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }
}
