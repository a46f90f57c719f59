//! Hands the jobs' findings to a sink in turn, in whatever order they are finished.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::jobs::Source;
use super::report::Findings;

/// Past this, a worker that is ahead waits for its turn.
const MOST_PARKED_BYTES: usize = 16 << 20;
/// What a parked job costs beside its findings, which may be none.
const PARKING_BYTES: usize = 256;

pub(super) trait Sink {
    fn take(&mut self, findings: &Findings) -> io::Result<()>;
}

pub(super) struct OrderedOutput<W> {
    state: Mutex<State<W>>,
    turn_passed: Condvar,
}

struct State<W> {
    sink: W,
    turn: u64,
    /// The findings of jobs that were finished before their turn.
    parked: BTreeMap<u64, (Arc<Source>, Findings)>,
    parked_bytes: usize,
    failure: Option<(ErrorKind, String)>,
}

impl<W: Sink> OrderedOutput<W> {
    pub(super) fn new(sink: W) -> Self {
        let state = State { sink, turn: 0, parked: BTreeMap::new(), parked_bytes: 0, failure: None };
        Self { state: Mutex::new(state), turn_passed: Condvar::new() }
    }

    /// Takes some of a job's findings, or the last of them. After one failure, every call fails.
    pub(super) fn write(&self, turn: u64, source: &Arc<Source>, findings: &Findings, is_last: bool) -> io::Result<()> {
        let cost = findings.size() + PARKING_BYTES;
        let must_wait = |state: &mut State<W>| {
            let can_park = is_last && state.parked_bytes + cost <= MOST_PARKED_BYTES;
            state.turn != turn && !can_park && state.failure.is_none()
        };
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = self.turn_passed.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        if let Some((kind, cause)) = state.failure.clone() {
            return Err(io::Error::new(kind, cause));
        }
        if state.turn != turn {
            state.parked.insert(turn, (Arc::clone(source), findings.clone()));
            state.parked_bytes += cost;
            return Ok(());
        }
        let written = state.write(source, findings, is_last);
        state.failure = written.as_ref().err().map(|error| (error.kind(), error.to_string()));
        self.turn_passed.notify_all();
        written
    }

    pub(super) fn with_sink<T>(&self, work: impl FnOnce(&mut W) -> T) -> T {
        work(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner).sink)
    }
}

impl<W: Sink> State<W> {
    fn write(&mut self, source: &Source, findings: &Findings, is_last: bool) -> io::Result<()> {
        let mut write_unless_void = |source: &Source, findings: &Findings| {
            if source.has_failed.load(Relaxed) { Ok(()) } else { self.sink.take(findings) }
        };
        write_unless_void(source, findings)?;
        self.turn += u64::from(is_last);
        while let Some((source, parked)) = self.parked.remove(&self.turn) {
            write_unless_void(&source, &parked)?;
            self.parked_bytes -= parked.size() + PARKING_BYTES;
            self.turn += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl<W: io::Write> Sink for W {
        fn take(&mut self, findings: &Findings) -> io::Result<()> {
            self.write_all(&findings.text)
        }
    }

    fn text(text: &[u8]) -> Findings {
        Findings { text: text.into(), ..Findings::default() }
    }

    fn source() -> Arc<Source> {
        Arc::new(Source { path: "-".into(), is_last: false, has_failed: false.into() })
    }

    #[test]
    fn answers_come_out_in_turn_whether_they_park_or_wait() {
        let (output, huge) = (OrderedOutput::new(Vec::new()), vec![b'd'; MOST_PARKED_BYTES]);
        output.write(1, &source(), &text(b"c"), true).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                output
                    .write(3, &source(), &text(b"e"), false)
                    .and_then(|()| output.write(3, &source(), &text(b"f"), true))
                    .unwrap()
            });
            scope.spawn(|| output.write(2, &source(), &text(&huge), true).unwrap());
            output.write(0, &source(), &text(b"a"), false).unwrap();
            assert_eq!(output.state.lock().unwrap().parked.len(), 1);
            output.write(0, &source(), &text(b"b"), true).unwrap();
        });
        assert!(output.state.into_inner().unwrap().sink == [b"abc", &huge[..], b"ef"].concat());
    }

    #[test]
    fn a_failure_releases_those_that_wait() {
        let output = OrderedOutput::new(&mut [][..]);
        std::thread::scope(|scope| {
            scope.spawn(|| output.write(1, &source(), &text(b"b"), false).unwrap_err());
            output.write(0, &source(), &text(b"a"), true).unwrap_err();
        });
    }
}
