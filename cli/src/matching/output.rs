//! Writes the jobs' answers in turn, in whatever order they are finished.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::jobs::Source;

/// Past this, a worker that is ahead waits for its turn.
const MOST_PARKED_BYTES: usize = 16 << 20;
/// What a parked job costs beside its answers, which may be none.
const PARKING_BYTES: usize = 128;

pub(super) struct OrderedOutput<W> {
    state: Mutex<State<W>>,
    turn_passed: Condvar,
}

struct State<W> {
    writer: W,
    turn: u64,
    /// The answers of jobs that were finished before their turn.
    parked: BTreeMap<u64, (Arc<Source>, Box<[u8]>)>,
    parked_bytes: usize,
    failure: Option<ErrorKind>,
}

impl<W: Write> OrderedOutput<W> {
    pub(super) fn new(writer: W) -> Self {
        let state = State { writer, turn: 0, parked: BTreeMap::new(), parked_bytes: 0, failure: None };
        Self { state: Mutex::new(state), turn_passed: Condvar::new() }
    }

    /// Takes some of a job's answers, or the last of them. After one failure, every call fails.
    pub(super) fn write(&self, turn: u64, source: &Arc<Source>, answers: &[u8], is_last: bool) -> io::Result<()> {
        let cost = answers.len() + PARKING_BYTES;
        let must_wait = |state: &mut State<W>| {
            let can_park = is_last && state.parked_bytes + cost <= MOST_PARKED_BYTES;
            state.turn != turn && !can_park && state.failure.is_none()
        };
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = self.turn_passed.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        if let Some(kind) = state.failure {
            return Err(kind.into());
        }
        if state.turn != turn {
            state.parked.insert(turn, (Arc::clone(source), answers.into()));
            state.parked_bytes += cost;
            return Ok(());
        }
        let written = state.write(source, answers, is_last);
        state.failure = written.as_ref().err().map(io::Error::kind);
        self.turn_passed.notify_all();
        written
    }
}

impl<W: Write> State<W> {
    fn write(&mut self, source: &Source, answers: &[u8], is_last: bool) -> io::Result<()> {
        let mut write_unless_void = |source: &Source, answers: &[u8]| {
            if source.has_failed.load(Relaxed) { Ok(()) } else { self.writer.write_all(answers) }
        };
        write_unless_void(source, answers)?;
        self.turn += u64::from(is_last);
        while let Some((source, parked)) = self.parked.remove(&self.turn) {
            write_unless_void(&source, &parked)?;
            self.parked_bytes -= parked.len() + PARKING_BYTES;
            self.turn += 1;
        }
        self.writer.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source() -> Arc<Source> {
        Arc::new(Source { path: "-".into(), is_last: false, has_failed: false.into() })
    }

    #[test]
    fn answers_come_out_in_turn_whether_they_park_or_wait() {
        let (output, huge) = (OrderedOutput::new(Vec::new()), vec![b'd'; MOST_PARKED_BYTES]);
        output.write(1, &source(), b"c", true).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                output.write(3, &source(), b"e", false).and_then(|()| output.write(3, &source(), b"f", true)).unwrap()
            });
            scope.spawn(|| output.write(2, &source(), &huge, true).unwrap());
            output.write(0, &source(), b"a", false).unwrap();
            assert_eq!(output.state.lock().unwrap().parked.len(), 1);
            output.write(0, &source(), b"b", true).unwrap();
        });
        assert!(output.state.into_inner().unwrap().writer == [b"abc", &huge[..], b"ef"].concat());
    }

    #[test]
    fn a_failure_releases_those_that_wait() {
        let output = OrderedOutput::new(&mut [][..]);
        std::thread::scope(|scope| {
            scope.spawn(|| output.write(1, &source(), b"b", false).unwrap_err());
            output.write(0, &source(), b"a", true).unwrap_err();
        });
    }
}
