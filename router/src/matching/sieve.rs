//! Matches one message, and makes its copies.
//!
//! A subscriber gets one copy of the message for all its subscriptions that match, and one copy with results for all
//! those that ask for them. The [outlet](crate::link::outlet) makes the copies for links.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use xsieve::{Matcher, MessageError};

use crate::backlog::missed::Missed;
use crate::error::{Warning, warn};
use crate::input::original::Original;
use crate::link::answers::Match;
use crate::link::outlet::Outlet;
use crate::matching::cut::{Cut, Cutter};
use crate::matching::hit::{Hit, RESULTS};
use crate::matching::results::{Arrays, arrays_of, copy_results};
use crate::names::{LINK, Recipient};
use crate::output::copies::Outgoing;
use crate::router::Router;

/// A site upstream may cut each of its inputs in another way. Past this many ways, their cutters are made anew.
const MAX_CUTTERS: usize = 64;
const CHUNK_BYTES: usize = 64 << 10;

type Emit<'a> = &'a mut dyn FnMut(Outgoing);

/// One thread's working memory.
pub(crate) struct Sieve {
    addresser: Addresser,
    cutters: HashMap<Cut, Cutter>,
    /// Every partition gets what publishers send, so only the first reports a malformed message. A link serves one.
    reports_malformed: bool,
    /// How an input's messages are cut. Those of a link each say that themselves.
    cut: Option<Arc<Cut>>,
    hints: Warning,
}

/// Finds who gets a message or a record.
struct Addresser {
    router: Arc<Router>,
    matcher: Matcher,
    ids: Vec<u32>,
    undecided: Vec<u32>,
    results: Arrays,
    /// Whether the last message needed results. It is the guess for the next, which is matched twice if it is wrong.
    expects_results: bool,
    links: Outlet,
}

impl Sieve {
    pub(crate) fn new(router: &Arc<Router>, is_link: bool) -> Self {
        let (ids, undecided, results, links) = Default::default();
        let (router, matcher) = (Arc::clone(router), router.engine.matcher());
        Self {
            reports_malformed: is_link || router.settings.partition.is_first(),
            cut: router.settings.cut.clone().filter(|_| !is_link).map(Arc::new),
            addresser: Addresser { router, matcher, ids, undecided, results, expects_results: false, links },
            cutters: HashMap::new(),
            hints: Warning::default(),
        }
    }

    pub(crate) fn route(&mut self, original: &Arc<Original>, emit: Emit) {
        if let Some(missed) = original.is_notice.then(|| Missed::read(&original.payload)).flatten() {
            return self.pass_on(original, missed, emit);
        }
        let own_cut = self.cut.clone();
        let cut = own_cut.as_deref().or(original.cut.as_deref());
        let outcome = match (original.fault, cut) {
            (Some(fault), _) => Err(fault.into()),
            (None, Some(cut)) => self.route_part(original, cut, emit),
            (None, None) => self.addresser.route_whole(original, &original.payload, emit),
        };
        let Addresser { router, matcher, links, .. } = &mut self.addresser;
        if !links.is_empty() {
            links.send(original, cut, matcher, router.nats.client.max_payload(), emit);
        }
        if let Some(cause) = outcome.err().filter(|_| self.reports_malformed) {
            emit(Outgoing::malformed(original, &cause));
        }
    }

    /// Tells every recipient that the site has missed messages from upstream.
    fn pass_on(&self, notice: &Original, mut missed: Missed, emit: Emit) {
        let router = &self.addresser.router;
        warn(format_args!("this site has missed {} messages past its retention upstream", missed.missed));
        router.metrics.missed_upstream.add(missed.missed);
        missed.upstream = true;
        let recipients = router.roster().recipients.clone();
        recipients.into_iter().for_each(|own| emit(missed.notice(notice.id.as_deref().unwrap_or_default(), own)));
    }

    fn route_part(&mut self, original: &Arc<Original>, cut: &Cut, emit: Emit) -> Result<(), String> {
        let Self { addresser, cutters, hints, .. } = self;
        if !cutters.contains_key(cut) {
            if cutters.len() == MAX_CUTTERS {
                cutters.clear();
            }
            cutters.insert(cut.clone(), Cutter::new(&addresser.router.engine, cut).map_err(|error| error.to_string())?);
        }
        let hint = match cutters.get_mut(cut).expect("it was just inserted") {
            Cutter::Until(until) => {
                addresser.route_whole(
                    original,
                    until.cut(&*original.payload).map_err(|error| error.to_string())?,
                    emit,
                )?;
                until.hint()
            }
            Cutter::Records(tools) => {
                let ((records, chunk, lifter), mut rest) = (&mut **tools, &*original.payload);
                records.restart();
                while records.read(&mut rest, chunk, CHUNK_BYTES).map_err(|error| error.to_string())? {
                    let mut fault = None;
                    let routed = chunk.for_each_placed(|number, message, own| {
                        if fault.is_none() && addresser.find(original, message)? {
                            match lifter.lift(message, Some(own)) {
                                Ok(alone) => addresser.make_copies(&record(original, number, alone), emit),
                                Err(cause) => fault = Some(format!("record {number}: {cause}")),
                            }
                        }
                        Ok(())
                    });
                    fault.map_or(routed.map_err(|error| error.to_string()), Err)?;
                }
                records.hint()
            }
        };
        hint.into_iter().for_each(|hint| hints.tell(format_args!("a message on {}: {hint}", original.subject)));
        Ok(())
    }
}

/// A record as a message of its own, with the headers of its document.
fn record(document: &Original, number: u64, alone: &[u8]) -> Arc<Original> {
    let mut record = document.derive(&number.to_string(), Bytes::copy_from_slice(alone));
    record.headers = document.headers.clone();
    Arc::new(record.marked("Xsieve-Record", number.to_string()))
}

impl Addresser {
    /// Matches `text`, which is the message or its start, and makes copies of the whole.
    fn route_whole(&mut self, original: &Arc<Original>, text: &[u8], emit: Emit) -> Result<(), String> {
        if self.find(original, text).map_err(|error| error.to_string())? {
            self.make_copies(original, emit);
        }
        Ok(())
    }

    /// Matches `text` with the message's properties, and returns whether any subscription matches or is undecided.
    fn find(&mut self, original: &Original, text: &[u8]) -> Result<bool, MessageError> {
        let Self { matcher, ids, undecided, results, .. } = self;
        let asks = |name: Option<&str>| name.is_some_and(|name| name.starts_with(RESULTS));
        results.clear();
        if let Some(matches) = &original.matches {
            for Match { members, results: array } in matches {
                results
                    .extend(array.iter().flat_map(|array| members.iter().map(|own| (own.id, Ok(Arc::clone(array))))));
            }
            undecided.clear();
            return Ok(true);
        }
        if !self.expects_results {
            let matches = matcher.matches_with(text, original.properties())?;
            matches.ids().clone_into(ids);
            matches.undecided().clone_into(undecided);
            // Read after the match, the flag covers every subscription that the match has seen.
            self.expects_results = self.router.has_results.load(Ordering::SeqCst)
                && ids.iter().any(|&id| asks(matcher.subscription(id).and_then(|own| own.name)));
        }
        if self.expects_results {
            let mut is_asked = false;
            let found = matcher.selected_results(text, original.properties(), |own| {
                is_asked |= asks(own.name);
                asks(own.name)
            })?;
            found.matches().ids().clone_into(ids);
            found.matches().undecided().clone_into(undecided);
            *results = arrays_of(&found);
            self.expects_results = is_asked;
        }
        Ok(!ids.is_empty() || !undecided.is_empty())
    }

    /// Makes the subscribers' copies for what [`find`](Self::find) has found, and notes the links.
    fn make_copies(&mut self, original: &Arc<Original>, emit: Emit) {
        let Self { router, matcher, ids, undecided, results, links, .. } = self;
        let hit = |id: u32| {
            let own = matcher.subscription(id)?;
            Some(Hit::new(id, own.name?, own.owner?))
        };
        // The site downstream decides for itself.
        let (for_links, open): (Vec<_>, Vec<_>) =
            undecided.iter().filter_map(|&id| hit(id)).partition(|hit| hit.key.starts_with(LINK));
        let mut hits: Vec<_> = match &original.matches {
            Some(matches) => Hit::all_of(matches).map(|(hit, _)| hit).collect(),
            None => ids.iter().filter_map(|&id| hit(id)).collect(),
        };
        hits.extend(for_links.into_iter().map(|hit| Hit { is_decided: false, ..hit }));
        // Results stand in the order of their names, so that every router writes the same bytes.
        hits.sort_unstable_by_key(|hit| (hit.copy, hit.copy.0.then_some(hit.key)));
        for own in hits.chunk_by(|one, next| one.copy == next.copy) {
            let recipient = Recipient::named(own[0].key.split_once('.').unwrap_or_default().0);
            if recipient.is_link() {
                links.note(recipient, own.iter().map(|hit| hit.is_decided.then_some(hit.key)));
            } else if !own[0].copy.0 {
                emit(Outgoing::for_subscriber(
                    original,
                    recipient,
                    Vec::from_iter(own.iter().map(Hit::name)).join(","),
                ));
            } else {
                copy_results(original, recipient, own, results, router.nats.client.max_payload(), emit);
            }
        }
        if !open.is_empty() {
            let keys = Vec::from_iter(open.iter().map(|hit| hit.key)).join(",");
            emit(Outgoing::undecided(original, &router.settings.partition.token(), keys));
        }
    }
}
