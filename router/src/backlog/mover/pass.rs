//! One reading of some pages of the backlog.
//!
//! Say that bob's cursor is on page 3 and carol's on page 5, and both have room. A pass starts on page 3 with bob, and
//! carol joins it on page 5. If a copy on page 6 finds that bob has no more room, his cursor stays on that copy, and
//! the pass goes on for carol alone. It ends when it serves nobody, or has read its share of bytes.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::TryStreamExt;

use super::Mover;
use crate::backlog::ledger::Cursor;
use crate::backlog::missed::{MISSED, Missed};
use crate::backlog::page::{self, Page};
use crate::backlog::parts::{self, Whole};
use crate::error::{Result, warn};
use crate::names::Recipient;
use crate::nats::streams::Stream;
use crate::output::copies::Outgoing;

/// About how much a pass asks for at a time.
const AHEAD_BYTES: u64 = 1 << 20;

#[derive(Default)]
struct Pass {
    /// Those that it serves.
    served: HashSet<Recipient>,
    /// Whether its pages must go.
    is_forced: bool,
    /// Whether a copy was moved or dropped, or a recipient began to lag.
    is_eventful: bool,
}

impl Mover {
    /// Reads about `bytes` of these pages, and serves those of `due` whose cursors it meets, whom it takes out of `due`.
    /// Returns whether anything has happened.
    pub(super) async fn pass(
        &mut self,
        pages: RangeInclusive<u64>,
        mut bytes: u64,
        due: &mut BTreeSet<(u64, Recipient)>,
        is_forced: bool,
    ) -> Result<bool> {
        let (start, end) = (self.backlog.first.max(*pages.start()), *pages.end());
        let (mut pass, is_scan) = (Pass { is_forced, ..Pass::default() }, end > self.ledger.scanned);
        // A scan that ends early goes on in the next round, but what another pass does not find counts as lost.
        let patience = if is_scan { Duration::ZERO } else { parts::PATIENCE };
        let ahead = (AHEAD_BYTES * self.backlog.count / self.backlog.fill.used.max(1)).clamp(2, 256) as usize;
        let mut wholes = std::pin::pin!(parts::read(&self.nats, Stream::Backlog, start..=end, ahead, patience));
        let mut join = |pass: &mut Pass, page: u64| {
            while due.first().is_some_and(|(own, _)| *own <= page) {
                pass.served.extend(due.pop_first().map(|(_, recipient)| recipient));
            }
        };
        join(&mut pass, start);
        let mut read = start - 1;
        while is_scan || is_forced || !pass.served.is_empty() {
            let Some(whole) = wholes.try_next().await? else {
                read = end;
                break;
            };
            // A forced pass must not drop a page that may stay, and any pass must get past its first page.
            let size = (whole.bytes.len() + parts::HEADER_BYTES) as u64;
            if size > bytes && read >= start {
                break;
            }
            self.confirm_office().await?;
            (read, bytes) = (whole.last, bytes.saturating_sub(size));
            join(&mut pass, whole.first);
            self.serve(whole, &mut pass).await;
        }
        if read >= self.ledger.scanned && !pass.served.is_empty() {
            // Their pages are gone. If that is because another mover has dealt with them, this fails.
            self.save().await?;
        }
        for recipient in std::mem::take(&mut pass.served) {
            let Some(lag) = self.ledger.recipients.get_mut(&recipient) else { continue };
            lag.next.iter_mut().for_each(|next| next.place = next.place.max((read + 1, 0)));
            self.is_changed = true;
            if read >= self.ledger.scanned {
                // Someone has deleted or damaged the pages that held these.
                let lost = std::mem::take(&mut lag.waiting);
                lag.next = None;
                self.miss(&recipient, Missed::unknown(lost), lost);
            }
        }
        Ok(pass.is_eventful)
    }

    async fn serve(&mut self, whole: Whole, pass: &mut Pass) {
        let is_new = whole.first > self.ledger.scanned;
        if is_new {
            (self.ledger.scanned, self.is_changed) = (whole.last, true);
        }
        let mut page = match page::decode::<Page>(&whole.bytes) {
            Ok(page) => page,
            Err(error) => return warn(error.within(format_args!("page {} of the backlog is left out", whole.first))),
        };
        let (time, purged) = (page.time, std::mem::take(&mut page.purged));
        let copies = page.into_copies();
        let cursor =
            |index, copy: &Outgoing| Cursor { place: (whole.first, index), time, bytes: copy.original.bytes() as u64 };
        if is_new {
            for recipient in purged {
                self.ledger.recipients.remove(&recipient);
                pass.served.remove(&recipient);
            }
            for (index, copy) in copies.iter().enumerate() {
                let Some(recipient) = copy.recipient() else { continue };
                let lag = self.ledger.recipients.entry(recipient.clone()).or_default();
                lag.waiting += 1;
                if lag.next.is_none() {
                    lag.next = Some(cursor(index, copy));
                    pass.served.insert(recipient.clone());
                    pass.is_eventful = true;
                }
            }
        }
        for (index, copy) in copies.into_iter().enumerate() {
            let Some(recipient) = copy.recipient().filter(|own| pass.served.contains(own)).cloned() else { continue };
            let here = cursor(index, &copy);
            if !self.serve_copy(&recipient, copy, here, pass).await {
                pass.served.remove(&recipient);
            }
        }
    }

    /// Publishes or drops a copy, unless it must wait. Returns whether the pass goes on for its recipient.
    async fn serve_copy(&mut self, recipient: &Recipient, copy: Outgoing, here: Cursor, pass: &mut Pass) -> bool {
        let is_expired = self.is_expired(recipient, here.time);
        let Some(lag) = self.ledger.recipients.get_mut(recipient) else { return false };
        if lag.next.is_none_or(|next| here.place < next.place) {
            return lag.next.is_some();
        }
        let refused = match is_expired {
            true => Some(copy),
            false => self.outbox.offer_after(copy, || lag.take_notice(recipient)).await,
        };
        if refused.is_some() && !is_expired && !pass.is_forced {
            self.is_changed |= lag.next.replace(here) != Some(here);
            let waiting = lag.waiting;
            self.laggards
                .tell(format_args!("{recipient} lags behind, and {waiting} of its copies wait in the backlog"));
            return false;
        }
        lag.waiting -= 1;
        lag.next = (lag.waiting > 0).then_some(Cursor { place: (here.place.0, here.place.1 + 1), ..here });
        (self.is_changed, pass.is_eventful) = (true, true);
        let goes_on = lag.next.is_some();
        if let Some(Outgoing { original, .. }) = refused {
            let is_notice = original.marks.iter().any(|(name, _)| AsRef::<str>::as_ref(name) == MISSED);
            match is_notice.then(|| Missed::read(&original.payload)).flatten() {
                Some(told) => self.miss(recipient, told, 0),
                None => {
                    self.miss(recipient, Missed::one(original.id.as_deref(), Some(&original.subject), here.time), 1)
                }
            }
        }
        goes_on
    }
}
