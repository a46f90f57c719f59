//! One match, with the keywords that all ways to match take.

use std::ops::Range;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use xsieve::{Matcher, Message, Origin};

use crate::engine::Engine;
use crate::message::HeldMessage;
use crate::properties::Properties;
use crate::{answers, entry, results};

/// A message this long is taken to be slow, whatever those before it were.
const LONG_MESSAGE: usize = 32 << 10;

pub(crate) struct Request<'a, 'py> {
    pub(crate) message: Bound<'py, PyAny>,
    pub(crate) properties: Option<&'a Bound<'py, PyAny>>,
    pub(crate) scope: Option<&'a Bound<'py, PyAny>>,
    pub(crate) timeout: Option<f64>,
}

/// What a match is to give.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    Ids,
    Names,
    Owners,
}

impl<'py> Request<'_, 'py> {
    /// Lends `run` a matcher in the scope, the message, its properties, and whether it looks slow.
    #[inline(always)]
    fn lend<T>(
        self,
        engine: &Engine,
        run: impl FnOnce(&mut Matcher, Message, Option<(&Properties, Range<usize>)>, bool) -> PyResult<T>,
    ) -> PyResult<T> {
        let refusal =
            |seconds| PyValueError::new_err(format!("timeout must be a number of seconds from 0, not {seconds}"));
        let timeout = self.timeout.filter(|&seconds| seconds != f64::INFINITY);
        let timeout =
            timeout.map(|seconds| Duration::try_from_secs_f64(seconds).map_err(|_| refusal(seconds))).transpose()?;
        let scope = entry::scope(self.scope)?;
        let held = if self.properties.is_some() {
            HeldMessage::or_absent(self.message)
        } else {
            HeldMessage::new(self.message)
        }?;
        let with_matcher = |properties: Option<(&Properties, _)>| {
            engine.engine.with_matcher(|matcher| {
                matcher.set_scope(scope.as_deref());
                matcher.set_timeout(timeout);
                let bytes = held.view().as_bytes().len() + properties.as_ref().map_or(0, |(all, _)| all.bytes());
                let looks_slow = bytes >= LONG_MESSAGE || !matcher.is_current();
                run(matcher, held.view(), properties, looks_slow)
            })
        };
        let Some(given) = self.properties else { return with_matcher(None) };
        Properties::with_spare(|all| {
            let row = all.read(given)?;
            with_matcher(Some((all, row)))
        })
    }

    #[inline(always)]
    pub(crate) fn answer(self, engine: &Engine, wanted: Wanted) -> PyResult<Bound<'py, PyList>> {
        let py = self.message.py();
        self.lend(engine, |matcher, message, properties, looks_slow| {
            let answer = engine.pace.run(py, looks_slow, || match &properties {
                Some((all, row)) => matcher.matches_with(message, all.get(row)),
                None => message.match_on(matcher),
            });
            let matches = answer.map_err(|error| answers::message_error(&error))?;
            let undecided = matches.undecided().to_vec();
            let list = match wanted {
                Wanted::Ids => answers::ascending(py, matches.ids()),
                Wanted::Names => PyList::new(py, matcher.names()),
                Wanted::Owners => PyList::new(py, matcher.owners()),
            };
            answers::unless_undecided(list?, &undecided)
        })
    }

    /// They have locations if there is an origin to count them from.
    pub(crate) fn results(self, engine: &Engine, origin: Option<Origin>) -> PyResult<Bound<'py, PyDict>> {
        let py = self.message.py();
        self.lend(engine, |matcher, message, properties, looks_slow| {
            let found = engine.pace.run(py, looks_slow, || match (&properties, origin) {
                (Some((all, row)), None) => matcher.results_with(message, all.get(row)),
                (None, None) => matcher.results(message),
                (Some((all, row)), Some(origin)) => matcher.locate_with(message, all.get(row), origin),
                (None, Some(origin)) => matcher.locate_with::<str, str>(message, [], origin),
            });
            results::to_dict(py, found.map_err(|error| answers::message_error(&error))?, origin.is_some())
        })
    }
}
